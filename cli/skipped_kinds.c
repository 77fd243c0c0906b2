/* Says what is wrong with an object of a kind that monoq does not read, or what it loses by that.
 */
#include <ctype.h>

#include "base/k8s/field.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "conf/packaging/packaging.h"
#include "shim/kinds/configured.h"
#include "shim/shim.h"

static void warn_once(struct inputs *inputs, const struct tree *at, const char *what,
                      const char *consequence)
{
    atom_t atom = atom_new(what);
    if (!atoms_have(&inputs->skipped_kinds, atom)) {
        fault_warn(&inputs->faults, at, "this version of monoq does not read %s; %s", what,
                   consequence);
        atoms_add(&inputs->skipped_kinds, what);
    }
    atom_drop(atom);
}

static void note_kueue_kind(struct inputs *inputs, const struct tree *at, const char *name)
{
    struct suggestion suggestion = {.word = name};
    for (enum kind kind = KIND_PROVISIONING_CONFIG; kind <= KIND_LOCAL_QUEUE; kind++)
        suggestion_offer(&suggestion, kinds[kind].name);
    suggestion_offer(&suggestion, kinds[KIND_WORKLOAD].name);
    if (suggestion.best)
        fault(&inputs->faults, at, "\"%.64s\" is unknown; did you mean %s?", name, suggestion.best);
    else if (text_equal(name, "Configuration"))
        fault(&inputs->faults, at,
              "is not in this API group; write apiVersion: config." KUEUE_GROUP "/v1beta2");
    else
        warn_once(inputs, at, name, "it admits jobs to one cluster, with no MultiKueue");
}

static bool is_kind_name(const char *name)
{
    while (isalnum((unsigned char)*name) || *name == '-')
        name++;
    return !*name;
}

bool api_group_is_custom(const char *api_version)
{
    return strchr(api_version, '.') && !strstr(api_version, ".k8s.io/") &&
           !strstr(api_version, "monoq.dev");
}

void inputs_note_skipped(struct inputs *inputs, const struct tree *object, const char *api_version,
                         const char *name)
{
    const struct tree *at = tree_get(object, "kind");
    bool is_custom = api_group_is_custom(api_version);
    if (text_starts(api_version, "config." KUEUE_GROUP "/")) {
        fault(&inputs->faults, at, "\"%.64s\" is unknown; did you mean Configuration?", name);
        return;
    }
    if (strstr(api_version, KUEUE_GROUP "/") && is_kind_name(name)) {
        note_kueue_kind(inputs, at, name);
        return;
    }
    if (words_find(WORDS("ResourceQuota", "ReplicationController"), name) >= 0) {
        warn_once(inputs, at, name, "objects of this kind are skipped");
        return;
    }
    if (text_starts(api_version, "scheduling.run.ai/") && text_equal(name, "PodGroup")) {
        warn_once(inputs, at, "KAI's PodGroup",
                  "label the job monoq.dev/gang: \"true\", or use another PodGroup");
        return;
    }
    if (text_starts(api_version, "scheduling.k8s.io/") && text_equal(name, "CompositePodGroup")) {
        SCOPED_TEXT char *what = xasprintf("%s of %.64s", name, api_version);
        warn_once(inputs, at, what, "pods that depend on one wait as Unsupported");
        return;
    }
    if (strstr(api_version, "monoq.dev/")) {
        fault(&inputs->faults, at, "\"%.64s\" is unknown; did you mean %s?", name,
              text_starts(api_version, "sim.") ? "NodePool" : "Application");
        return;
    }
    struct suggestion suggestion = {.word = name};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        /* A custom group may have kinds that monoq does not know, but none that differs only in
         * case. */
        if (kind == KIND_EVENT || !kind_is_defined(kind) ||
            (is_custom && (strcasecmp(name, kinds[kind].name) != 0 ||
                           kind_find(api_version, kinds[kind].name) != kind)))
            continue;
        suggestion_offer(&suggestion, kinds[kind].name);
        if (text_equal(kinds[kind].name, name)) {
            fault(&inputs->faults, tree_get(object, "apiVersion"), "%.64s has no %s; write %s",
                  api_version, name, kinds[kind].api_version);
            return;
        }
    }
    if (suggestion.best)
        fault(&inputs->faults, at, "\"%.64s\" is unknown; did you mean %s?", name, suggestion.best);
    else if (!is_kind_name(name))
        fault(&inputs->faults, at, "\"%.64s\" is not a kind; use ASCII letters and digits", name);
    else if (others_advise(api_version, name))
        warn_once(inputs, at, name, others_advise(api_version, name));
    else
        others_note_embedded(object, &inputs->faults);
}

void inputs_note_unknown_job(struct inputs *inputs, const struct tree *object)
{
    const struct tree *at = tree_get(object, "kind");
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++) {
        if (kind_is_defined(kind) && !strcasecmp(kinds[kind].name, at->text) &&
            api_group_equal(kinds[kind].api_version, tree_text_at(object, "apiVersion"))) {
            fault(&inputs->faults, at, "\"%.64s\" is unknown; did you mean %s?", at->text,
                  kinds[kind].name);
            return;
        }
    }
    if (object_label(object, KUEUE_GROUP "/queue-name") || object_label(object, "monoq.dev/queue"))
        warn_once(inputs, at, at->text,
                  "it is skipped; to queue it, describe it in job_kinds in monoq.conf");
}

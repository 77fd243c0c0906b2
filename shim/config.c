/* Where the policy comes from, and changing it while running. */
#include "base/log.h"
#include "base/text.h"
#include "shim/application.h"
#include "shim/conduct.h"
#include "shim/kueue.h"

struct config_map {
    struct object object;
    struct tree *facts; /* The whole object; there are few. */
};

int shim_config_map_rank(const char *name)
{
    return words_find(WORDS("descheduler", "descheduler-policy-configmap", "yunikorn-defaults",
                            "yunikorn-configs", "monoq-configs"),
                      name);
}

bool shim_is_config_map_name(const char *name)
{
    return shim_config_map_rank(name) >= 0;
}

static void read_config_map(const struct reading *reading, void *facts)
{
    *(struct tree **)facts = tree_add_copy(NULL, NULL, reading->object);
}

static void clear_config_map(void *facts)
{
    tree_free(*(struct tree **)facts);
}

static void apply_config_map(struct shim *shim, struct object *object UNUSED)
{
    shim->config_changed = true;
}

const struct handler config_map_handler = {HANDLER_OF(struct config_map), read_config_map,
                                           clear_config_map, apply_config_map};

static bool hides(const struct config_map *a, const struct config_map *b)
{
    int order = COMPARE(shim_config_map_rank(a->object.name), shim_config_map_rank(b->object.name));
    return order ? order > 0 : strcmp(a->object.key, b->object.key) < 0;
}

static const struct config_map *config_map_for(const struct shim *shim, enum dialect dialect)
{
    const struct config_map *best = NULL;
    MAP_EACH (each, &shim->store.objects[KIND_CONFIG_MAP], struct config_map) {
        if (conf_configmap_has(each->facts, dialect) && (!best || hides(each, best)))
            best = each;
    }
    return best;
}

static void report_refusal(struct shim *shim, const struct object *about,
                           const struct faults *faults)
{
    const char *outcome = shim->policy ? "the previous one stays in force"
                                       : "nothing is scheduled until it is corrected";
    journal_note_reload(shim, false);
    log_faults(faults);
    log_say(LOG_ERROR, "the configuration has %zu error%s; %s", faults->errors,
            plural(faults->errors), outcome);
    outbox_event(shim, about, EVENT_WARNING, "InvalidConfiguration",
                 "The configuration was refused, and %s: %s", outcome, faults_first_error(faults));
}

void shim_report_bad_files(struct shim *shim, const struct faults *faults)
{
    report_refusal(shim, NULL, faults);
    shim->config_hash = 0; /* Undoing the edit is then announced as a reload. */
}

void shim_set_files(struct shim *shim, const conf_sources_t *files)
{
    conf_sources_clear(&shim->files);
    conf_sources_extend(&shim->files, files);
    shim->config_changed = true;
}

static void adopt(struct shim *shim, struct policy *policy)
{
    bool takes_other_pods =
        shim->policy && !atoms_equal(&shim->policy->scheduler_names, &policy->scheduler_names);
    policy_free(shim->policy);
    shim->policy = policy;
    shim->policy_version++;
    conduct_resolve_priorities(shim, &policy->core.moves);
    IN_CORE(shim, core_set_policy(shim->core, &policy->core));
    applications_touch_all(shim);
    if (takes_other_pods)
        store_touch_all(&shim->store, KIND_POD);
    store_touch_all(&shim->store, KIND_JOB); /* A new default LocalQueue takes suspended ones. */
    kueue_note_change(shim);
    shim->kueue_changed = false;
}

static struct policy *load(const struct shim *shim, const conf_sources_t *sources,
                           struct faults *faults)
{
    conf_sources_t all = {0}; /* Borrows everything. */
    VEC_EACH (source, sources)
        VEC_PUSH(&all, *source);
    kueue_lend_objects(shim, &all);
    struct policy *policy = policy_load(
        &all, &(struct policy_defaults){shim->options.simulated || shim->options.admits}, faults);
    VEC_CLEAR(&all);
    return policy;
}

/* A simulation has shown its warnings while reading its files. */
static void log_warnings(struct shim *shim, const struct faults *faults, bool only_new)
{
    atoms_t warnings = {0};
    VEC_EACH (each, &faults->kept) {
        atoms_add(&warnings, each->text);
        if (!shim->options.simulated &&
            !(only_new && atoms_have(&shim->warnings, warnings.items[warnings.count - 1])))
            log_say(LOG_WARNING, "%s", each->text);
    }
    atoms_clear(&shim->warnings);
    shim->warnings = warnings;
}

static void reload_objects(struct shim *shim)
{
    SCOPED(faults_clear) struct faults faults = {0};
    struct policy *policy = load(shim, &shim->in_force, &faults);
    log_warnings(shim, &faults, true);
    shim->kueue_changed = false;
    if (policy)
        adopt(shim, policy);
}

static void reload_sources(struct shim *shim)
{
    shim->config_changed = false;
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    const struct object *about = NULL;
    conf_sources_extend(&sources, &shim->files);
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        const struct config_map *config_map = config_map_for(shim, dialect);
        if (config_map) {
            conf_add_configmap(&sources, config_map->facts, dialect, &faults);
            about = &config_map->object;
        }
    }
    uint64_t hash = faults.errors ? 0 : conf_sources_hash(&sources);
    if (hash && hash == shim->config_hash)
        return;
    shim->config_hash = hash;
    struct policy *policy = hash ? load(shim, &sources, &faults) : NULL;
    if (!policy) {
        report_refusal(shim, about, &faults);
        return;
    }
    journal_note_reload(shim, true);
    conf_sources_clear(&shim->in_force);
    conf_sources_extend(&shim->in_force, &sources);
    log_warnings(shim, &faults, false);
    if (!shim->options.simulated) {
        log_say(LOG_INFO, "configuration %s: %u queue%s, %u placement rule%s",
                shim->policy ? "reloaded" : "loaded", policy->core.queues.count,
                plural(policy->core.queues.count), policy->placement.rules.count,
                plural(policy->placement.rules.count));
    }
    if (shim->policy)
        outbox_event(shim, about, EVENT_NORMAL, "ConfigurationReloaded",
                     "The new configuration is in force, with %zu warning%s", faults.warnings,
                     plural(faults.warnings));
    adopt(shim, policy);
}

static void follow_amendments(struct shim *shim)
{
    atoms_t *amended = &shim->policy->directory.amended;
    SCOPED(counts_clear) struct counts namespaces = {0};
    VEC_EACH (name, amended)
        counts_add(&namespaces, *name, 1);
    applications_judge_afresh(shim, &namespaces);
    store_touch_namespaces(&shim->store, KIND_JOB, &namespaces);
    kueue_note_change(shim);
    atoms_clear(amended);
}

void config_reload(struct shim *shim)
{
    if (shim->config_changed)
        reload_sources(shim);
    if (shim->kueue_changed && shim->policy)
        reload_objects(shim);
    if (shim->policy && shim->policy->directory.amended.count)
        follow_amendments(shim);
}

#include "shim/config/config.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/apps/governance.h"
#include "shim/apps/kueue.h"
#include "shim/config/job_kinds.h"
#include "shim/config/queue_objects.h"
#include "shim/config/removed_queues.h"
#include "shim/pods/cleanup.h"
#include "shim/pods/disruption.h"

/* For each dialect, the ConfigMap that it is read from, or NULL. */
struct chosen_maps {
    const struct tree *of[DIALECT_COUNT];
};

int shim_config_map_rank(const char *name)
{
    return words_find(WORDS(KUEUE_CONFIG_MAP, "descheduler", "descheduler-policy-configmap",
                            "yunikorn-defaults", "yunikorn-configs", "monoq-configs"),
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

static void apply_config_map(struct shim *shim, struct object *object)
{
    enum checkpoint_name checkpoint = checkpoint_find(shim, object->namespace, object->name);
    if (checkpoint == CHECKPOINT_COUNT)
        shim->config_changed = true;
    else
        checkpoint_review(shim, checkpoint);
    /* A replica that started without a good configuration takes up the leader's. */
    if (checkpoint == CHECKPOINT_CONFIG && !shim->policy) {
        shim->config_changed = true;
        shim->config_hash = 0;
    }
}

const struct handler config_map_handler = {HANDLER_OF(struct config_map), read_config_map,
                                           clear_config_map, apply_config_map};

static const char *name_of(const struct tree *config_map)
{
    return text_or(tree_text_at(config_map, "metadata.name"), "");
}

static const char *namespace_of(const struct tree *config_map)
{
    return text_or(tree_text_at(config_map, "metadata.namespace"), "default");
}

static bool hides(const struct tree *a, const struct tree *b)
{
    int order = COMPARE(shim_config_map_rank(name_of(b)), shim_config_map_rank(name_of(a)));
    order = order ? order : strcmp(namespace_of(a), namespace_of(b));
    return (order ? order : strcmp(name_of(a), name_of(b))) < 0;
}

static void offer(struct chosen_maps *chosen, const struct tree *config_map)
{
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        if (conf_configmap_has(config_map, dialect) &&
            (!chosen->of[dialect] || hides(config_map, chosen->of[dialect])))
            chosen->of[dialect] = config_map;
    }
}

static const struct tree *kueues_own(const struct shim *shim)
{
    const struct config_map *found =
        store_find(&shim->store, KIND_KUEUE_CONFIG_MAP, KUEUE_NAMESPACE, KUEUE_CONFIG_MAP);
    return found ? found->facts : NULL;
}

/* Whoever may write in Kueue's namespace has a say in Kueue's settings, and in nothing else. */
static void offer_kueues_own(const struct shim *shim, struct chosen_maps *chosen)
{
    if (!chosen->of[DIALECT_KUEUE_SETTINGS] &&
        conf_configmap_has(kueues_own(shim), DIALECT_KUEUE_SETTINGS))
        chosen->of[DIALECT_KUEUE_SETTINGS] = kueues_own(shim);
}

/* Chooses among the cluster's ConfigMaps, leaving out the one that is named `except`. */
static struct chosen_maps choose(const struct shim *shim, const char *except)
{
    struct chosen_maps chosen = {0};
    MAP_EACH (each, &shim->store.objects[KIND_CONFIG_MAP], struct config_map) {
        if (!text_equal(each->object.name, except))
            offer(&chosen, each->facts);
    }
    offer_kueues_own(shim, &chosen);
    return chosen;
}

static void gather(const struct shim *shim, const struct chosen_maps *chosen,
                   conf_sources_t *sources, struct faults *faults)
{
    conf_sources_extend(sources, &shim->files);
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        if (chosen->of[dialect])
            conf_add_configmap(sources, chosen->of[dialect], dialect, faults);
    }
}

/* Returns the ConfigMap that Events about the configuration refer to, or NULL. */
static const struct object *subject_of(const struct shim *shim)
{
    struct chosen_maps chosen = choose(shim, NULL);
    for (enum dialect dialect = DIALECT_KUBE_SCHEDULER; dialect-- > 0;) {
        const struct tree *config_map = chosen.of[dialect];
        if (config_map)
            return store_find(&shim->store, KIND_CONFIG_MAP, namespace_of(config_map),
                              name_of(config_map));
    }
    return NULL;
}

static const char *outcome_of_refusal(const struct shim *shim)
{
    return shim->policy ? "the previous one stays in force"
                        : "nothing is scheduled until it is corrected";
}

char *config_describe_refusal(const struct shim *shim, const char *why)
{
    return xasprintf("The configuration was refused, and %s: %s", outcome_of_refusal(shim), why);
}

static void announce_refusal(struct shim *shim, const struct object *about)
{
    SCOPED_TEXT char *text = config_describe_refusal(shim, shim->config_fault);
    outbox_event(shim, about, EVENT_WARNING, "InvalidConfiguration", "%s", text);
}

static void report_refusal(struct shim *shim, const struct object *about,
                           const struct faults *faults)
{
    journal_note_reload(shim, false);
    log_faults(faults);
    log_say(LOG_ERROR, "the configuration has %zu error%s; %s", faults->errors,
            plural(faults->errors), outcome_of_refusal(shim));
    text_assign(&shim->config_fault, faults_first_error(faults));
    announce_refusal(shim, about);
}

void shim_report_bad_files(struct shim *shim, const struct faults *faults)
{
    report_refusal(shim, NULL, faults);
    shim->config_hash = 0; /* Undoing the edit will then be announced as a reload. */
}

void shim_set_files(struct shim *shim, const conf_sources_t *files)
{
    conf_sources_clear(&shim->files);
    conf_sources_extend(&shim->files, files);
    shim->config_changed = true;
}

static void announce_takeover(const struct policy *old, const struct policy *policy)
{
    if (policy->awaits_kueue && !(old && old->awaits_kueue))
        log_say(LOG_INFO,
                "leaving admission to Kueue until its MutatingWebhookConfiguration is gone");
    if (policy->replaces_kueue && !(old && old->replaces_kueue))
        log_say(LOG_INFO, "taking over from Kueue");
}

static void adopt(struct shim *shim, struct policy *policy)
{
    bool takes_other_pods =
        shim->policy && (!atoms_equal(&shim->policy->scheduler_names, &policy->scheduler_names) ||
                         shim->policy->replaces_kueue != policy->replaces_kueue ||
                         shim->policy->kueue_settings_hash != policy->kueue_settings_hash);
    announce_takeover(shim->policy, policy);
    bool is_first = !shim->policy;
    struct policy *old = shim->policy;
    shim->policy = policy;
    shim->policy_version++;
    job_kinds_adopt(shim, is_first);
    disruption_resolve_priorities(shim, &policy->core.moves);
    IN_CORE(shim, core_set_policy(shim->core, &policy->core));
    policy_free(old);
    if (is_first)
        removed_queues_restore(shim);
    removed_queues_store(shim);
    applications_touch_all(shim);
    cleanup_reconsider(shim);
    if (takes_other_pods) {
        for (enum kind kind = KIND_PROVISIONING_CONFIG; kind <= KIND_CLUSTER_QUEUE; kind++)
            store_touch_all(&shim->store, kind);
        store_touch_all(&shim->store, KIND_WORKLOAD);
        store_touch_all(&shim->store, KIND_POD);
    }
    store_touch_all(&shim->store, KIND_VOLCANO_POD_GROUP);
    kueue_note_change(shim);
    shim->kueue_changed = false;
}

static struct policy *load(const struct shim *shim, const conf_sources_t *sources,
                           struct faults *faults)
{
    conf_sources_t all = {0}; /* This list borrows all its sources. */
    VEC_EACH (source, sources)
        VEC_PUSH(&all, *source);
    kueue_lend_objects(shim, &all);
    queue_objects_lend(shim, &all);
    const struct shim_options *options = &shim->options;
    struct policy_defaults defaults = {options->simulated || options->admits,
                                       .is_live = !options->simulated && !options->dry_run};
    defaults.kueue_runs = defaults.is_live && shim_sees_kueue(shim);
    struct policy *policy = policy_load(&all, &defaults, faults);
    VEC_CLEAR(&all);
    return policy;
}

/* A simulation has shown its warnings while reading its files. */
static void log_warnings(struct shim *shim, const struct faults *faults, bool only_new)
{
    atoms_t warnings = {0};
    VEC_EACH (each, &faults->kept) {
        atoms_add(&warnings, each->text);
        SCOPED_TEXT char *text = fault_unmarked(each->text);
        if (!shim->options.simulated &&
            !(only_new && atoms_have(&shim->warnings, warnings.items[warnings.count - 1])))
            log_say(LOG_WARNING, "%s", text);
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

static void put_in_force(struct shim *shim, struct policy *policy, const conf_sources_t *sources,
                         const struct faults *faults)
{
    conf_sources_clear(&shim->in_force);
    conf_sources_extend(&shim->in_force, sources);
    log_warnings(shim, faults, false);
    if (!shim->options.simulated) {
        log_say(LOG_INFO, "configuration %s: %u queue%s, %u placement rule%s",
                shim->policy ? "reloaded" : "loaded", policy->core.queues.count,
                plural(policy->core.queues.count), policy->placement.rules.count,
                plural(policy->placement.rules.count));
    }
    adopt(shim, policy);
}

static void store_last_good(struct shim *shim, const struct chosen_maps *chosen)
{
    SCOPED_TREE struct tree *record = checkpoint_new_record();
    struct tree *list = tree_add_list(record, "configMaps");
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        const struct tree *config_map = chosen->of[dialect];
        enum dialect first = 0;
        while (chosen->of[first] != config_map)
            first++;
        /* Kueue's own is never the cause of a refusal, so a restart reads it afresh. */
        if (!config_map || first != dialect || config_map == kueues_own(shim))
            continue;
        struct tree *copy = tree_add_map(list, NULL), *metadata = tree_add_map(copy, "metadata");
        tree_add_text(metadata, "namespace", namespace_of(config_map));
        tree_add_text(metadata, "name", name_of(config_map));
        tree_add_copy(copy, "data", tree_get(config_map, "data"));
        tree_add_copy(copy, "binaryData", tree_get(config_map, "binaryData"));
    }
    checkpoint_write(shim, CHECKPOINT_CONFIG, CHECKPOINT_KEY, record, NULL);
}

static void fall_back_on_last_good(struct shim *shim)
{
    SCOPED_TREE struct tree *record = checkpoint_read(shim, CHECKPOINT_CONFIG, CHECKPOINT_KEY);
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    const struct tree *list = tree_get(record, "configMaps");
    struct chosen_maps chosen = {0};
    /* A damaged record must not be taken for the built-in policy, which has no limits. */
    bool is_whole = tree_is(list, TREE_LIST);
    TREE_EACH (config_map, list) {
        struct chosen_maps alone = {0}, none = {0};
        offer(&alone, config_map);
        is_whole &= memcmp(&alone, &none, sizeof none) != 0;
        offer(&chosen, config_map);
    }
    offer_kueues_own(shim, &chosen);
    gather(shim, &chosen, &sources, &faults);
    struct policy *policy = is_whole && !faults.errors ? load(shim, &sources, &faults) : NULL;
    if (!policy) {
        if (record)
            log_say(LOG_WARNING, "the last good configuration cannot be used: %s",
                    text_or(faults_first_error(&faults), "its record is damaged"));
        return;
    }
    log_say(LOG_WARNING, "starting with the last good configuration");
    put_in_force(shim, policy, &sources, &faults);
    store_last_good(shim, &chosen);
}

static void reload_sources(struct shim *shim)
{
    shim->config_changed = false;
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    struct chosen_maps chosen = choose(shim, NULL);
    gather(shim, &chosen, &sources, &faults);
    /* A peer's settings that do not parse leave no source, but only a warning. */
    uint64_t hash = faults.errors ? 0 : conf_sources_hash(&sources) + faults.warnings;
    if (hash && hash == shim->config_hash)
        return;
    shim->config_hash = hash;
    struct policy *policy = hash ? load(shim, &sources, &faults) : NULL;
    if (!policy) {
        if (!shim->policy)
            fall_back_on_last_good(shim);
        report_refusal(shim, subject_of(shim), &faults);
        return;
    }
    journal_note_reload(shim, true);
    text_assign(&shim->config_fault, NULL);
    if (shim->policy)
        outbox_event(shim, subject_of(shim), EVENT_NORMAL, "ConfigurationReloaded",
                     "The new configuration is in force, with %zu warning%s", faults.warnings,
                     plural(faults.warnings));
    put_in_force(shim, policy, &sources, &faults);
    store_last_good(shim, &chosen);
}

static char *find_errors(const struct shim *shim, const struct chosen_maps *chosen)
{
    enum { SHOWN_MAX = 10 };
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    gather(shim, chosen, &sources, &faults);
    if (!faults.errors)
        policy_free(load(shim, &sources, &faults));
    struct buffer text = {0};
    size_t shown = 0;
    VEC_EACH (each, &faults.kept) {
        if (!each->is_warning && shown++ < SHOWN_MAX)
            buffer_printf(&text, "\n%s", each->text);
    }
    return faults.errors ? buffer_take(&text) : NULL;
}

char *config_predict(const struct shim *shim, const struct tree *config_map)
{
    /* First check the ConfigMap alone, since a key that another one hides today may count
     * tomorrow. */
    struct chosen_maps alone = {0};
    offer(&alone, config_map);
    char *errors = find_errors(shim, &alone);
    struct chosen_maps others = choose(shim, name_of(config_map)), all = others;
    offer(&all, config_map);
    if (errors || !(errors = find_errors(shim, &all)) || !shim->config_fault)
        return errors;
    /* If another ConfigMap is bad too, allow this one, or neither could be corrected. */
    SCOPED_TEXT char *errors_of_others = find_errors(shim, &others);
    if (errors_of_others)
        text_assign(&errors, NULL);
    return errors;
}

void config_take_over(struct shim *shim)
{
    if (shim->config_fault)
        announce_refusal(shim, subject_of(shim));
    checkpoint_review(shim, CHECKPOINT_CONFIG);
    checkpoint_review(shim, CHECKPOINT_QUEUES);
}

void config_clear(struct shim *shim)
{
    conf_sources_clear(&shim->files);
    conf_sources_clear(&shim->in_force);
    atoms_clear(&shim->warnings);
    atoms_clear(&shim->removed_queues.paths);
    free(shim->config_fault);
    policy_free(shim->policy);
}

static void follow_amendments(struct shim *shim)
{
    atoms_t *amended = &shim->policy->directory.amended;
    SCOPED(counts_clear) struct counts namespaces = {0};
    VEC_EACH (name, amended)
        counts_add(&namespaces, *name, 1);
    applications_place_again(shim, &namespaces);
    /* A default LocalQueue decides whether a job that names no queue is queued whole. */
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++)
        store_touch_namespaces(&shim->store, kind, &namespaces);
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
    removed_queues_review(shim);
    queue_objects_review(shim);
}

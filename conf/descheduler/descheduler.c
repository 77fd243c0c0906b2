#include "conf/descheduler/descheduler.h"

#include "base/k8s/field_match.h"
#include "base/map.h"
#include "conf/common/moves.h"
#include "conf/descheduler/reader.h"

enum { PROFILES_MAX = 100 };

static void read_percentages(struct faults *faults, const struct tree *at, const struct tree *args,
                             const char *key, resources_t *amounts)
{
    resources_clear(amounts);
    field_resources(faults, args, key, amounts);
    moves_check_percentages(faults, tree_get(args, key), amounts);
    if (!amounts->count)
        fault(faults, args ? args : at, "has no %s; add some, like {cpu: 20, memory: 20}", key);
}

static void match_thresholds(struct faults *faults, const struct tree *args,
                             struct thresholds *thresholds)
{
    SCOPED(resources_clear) resources_t high = {0};
    VEC_EACH (target, &thresholds->high) {
        const struct resource *low = resources_find(&thresholds->low, target->name);
        const struct tree *at = tree_get(tree_get(args, "targetThresholds"), target->name);
        /* Early releases of the descheduler required `pods`, and took 0 to mean no target. */
        if (!low && !target->amount)
            fault_warn(faults, at, "is 0 and not among the thresholds, so monoq ignores it");
        else if (low && low->amount > target->amount && !thresholds->from_mean)
            fault(faults, at, "is below its threshold; raise it, or lower that");
        else
            resources_set(&high, target->name, target->amount);
    }
    resources_copy(&thresholds->high, &high);
}

static struct thresholds *read_utilization(struct reader *reader, const struct tree *at,
                                           const struct tree *params, const struct tree *args,
                                           enum move_kind kind)
{
    struct faults *faults = reader->faults;
    struct thresholds *thresholds = &evictor_add_rule(reader, kind, params)->thresholds;
    read_percentages(faults, at, args, "thresholds", &thresholds->low);
    thresholds->idle_nodes = field_int(faults, args, "numberOfNodes", 0, INT32_MAX, 0);
    field_warn_if_set(faults, args, "metricsUtilization", "monoq goes by requests, not by metrics");
    return thresholds;
}

static void read_high(struct reader *reader, const struct tree *at, const struct tree *params)
{
    const struct tree *args = own_args(reader->faults, params, "nodeResourceUtilizationThresholds");
    read_utilization(reader, at, params, args, MOVE_PACK);
    field_warn_if_set(reader->faults, args, "evictionModes",
                      "a node is emptied whole or not at all");
}

static void read_low(struct reader *reader, const struct tree *at, const struct tree *params)
{
    struct faults *faults = reader->faults;
    const struct tree *args = own_args(faults, params, "nodeResourceUtilizationThresholds");
    struct thresholds *thresholds = read_utilization(reader, at, params, args, MOVE_SPREAD);
    thresholds->from_mean = field_bool(faults, args, "useDeviationThresholds", false);
    read_percentages(faults, at, args, "targetThresholds", &thresholds->high);
    match_thresholds(faults, args, thresholds);
    int64_t per_node = field_int(faults, field_map(faults, args, "evictionLimits"), "node", 0,
                                 INT32_MAX, INT32_MAX);
    reader->moves->per_node = MIN(reader->moves->per_node, per_node);
}

static void read_duplicates(struct reader *reader, const struct tree *at UNUSED,
                            const struct tree *params)
{
    field_atoms(reader->faults, own_args(reader->faults, params, "removeDuplicates"),
                "excludeOwnerKinds",
                &evictor_add_rule(reader, MOVE_DUPLICATES, params)->spared_owner_kinds);
}

static void read_node_affinity(struct reader *reader, const struct tree *at,
                               const struct tree *params)
{
    const char *const *types = WORDS("requiredDuringSchedulingIgnoredDuringExecution",
                                     "preferredDuringSchedulingIgnoredDuringExecution");
    const struct tree *list = field_list(reader->faults, params, "nodeAffinityType");
    /* Some releases of the descheduler's own chart enable it without arguments. */
    if (!tree_first(list))
        (params ? fault : fault_warn)(reader->faults, params ? params : at,
                                      "has no nodeAffinityType, so it moves nothing; add [%s]",
                                      types[0]);
    TREE_EACH (item, list) {
        if (words_find(types, tree_text(item)) < 0)
            fault_warn(reader->faults, item, "is unknown, so it has no effect; use %s or %s",
                       types[0], types[1]);
    }
    if (lists(list, types[0]))
        evictor_add_rule(reader, MOVE_NODE_AFFINITY, params);
    if (lists(list, types[1]))
        evictor_add_rule(reader, MOVE_PREFERENCE, params);
}

static void read_taints(struct reader *reader, const struct tree *at UNUSED,
                        const struct tree *params)
{
    struct move_rule *rule = evictor_add_rule(reader, MOVE_TAINT, params);
    field_atoms(reader->faults, params, "includedTaints", &rule->only_taints);
    field_atoms(reader->faults, params, "excludedTaints", &rule->ignored_taints);
    if (field_bool(reader->faults, params, "includePreferNoSchedule", false))
        evictor_add_rule(reader, MOVE_PREFERENCE, params);
}

static void read_anti_affinity(struct reader *reader, const struct tree *at UNUSED,
                               const struct tree *params)
{
    evictor_add_rule(reader, MOVE_POD_AFFINITY, params);
}

static void read_skew(struct reader *reader, const struct tree *at UNUSED,
                      const struct tree *params)
{
    const struct tree *constraints = field_list(reader->faults, params, "constraints");
    field_ignore(params, WORDS("topologyBalanceNodeFit"));
    if (!tree_first(constraints) || lists(constraints, "DoNotSchedule"))
        evictor_add_rule(reader, MOVE_SKEW, params);
    if (field_bool(reader->faults, params, "includeSoftConstraints", false) ||
        lists(constraints, "ScheduleAnyway"))
        evictor_add_rule(reader, MOVE_NEIGHBOURS, params);
}

static const struct plugin {
    const char *name;
    void (*read)(struct reader *, const struct tree *at, const struct tree *params);
} plugins[] = {
    {"LowNodeUtilization", read_low},
    {"HighNodeUtilization", read_high},
    {"RemoveDuplicates", read_duplicates},
    {"RemovePodsViolatingNodeAffinity", read_node_affinity},
    {"RemovePodsViolatingNodeTaints", read_taints},
    {"RemovePodsViolatingInterPodAntiAffinity", read_anti_affinity},
    {"RemovePodsViolatingTopologySpreadConstraint", read_skew},
    {"PodLifeTime", health_read_lifetime},
    {"RemovePodsHavingTooManyRestarts", health_read_restarts},
    {"RemoveFailedPods", health_read_failed},
};

/* The arguments of every plugin, in both formats. A misspelt one is an error, since without its
 * filter a plugin would evict more than was meant. */
#define ARGUMENTS                                                                                  \
    WORDS("namespaces", "evictableNamespaces", "labelSelector", "nodeFit", "thresholdPriority",    \
          "thresholdPriorityClassName", "nodeResourceUtilizationThresholds", "thresholds",         \
          "targetThresholds", "useDeviationThresholds", "numberOfNodes", "evictionLimits",         \
          "metricsUtilization", "evictionModes", "removeDuplicates", "excludeOwnerKinds",          \
          "nodeAffinityType", "includedTaints", "excludedTaints", "includePreferNoSchedule",       \
          "constraints", "includeSoftConstraints", "topologyBalanceNodeFit", "podLifeTime",        \
          "maxPodLifeTimeSeconds", "states", "podStatusPhases", "conditions", "exitCodes",         \
          "ownerKinds", "includingInitContainers", "includingEphemeralContainers",                 \
          "podsHavingTooManyRestarts", "podRestartThreshold", "failedPods",                        \
          "minPodLifetimeSeconds", "reasons", "apiVersion", "kind")

static void read_plugin(struct reader *reader, const struct tree *at, const char *name,
                        const struct tree *params)
{
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < ARRAY_COUNT(plugins); i++) {
        suggestion_offer(&suggestion, plugins[i].name);
        if (!text_equal(name, plugins[i].name))
            continue;
        /* The descheduler itself passes over unknown keys in the older format. */
        (*at->key ? field_check_spelling : field_check_keys)(reader->faults, params, ARGUMENTS);
        field_ignore(params, WORDS("apiVersion", "kind"));
        plugins[i].read(reader, at, params);
        return;
    }
    tree_mark_used(params);
    if (suggestion.best)
        fault_warn(reader->faults, at, "%.100s is unknown, so it has no effect; did you mean %s?",
                   name, suggestion.best);
    else
        fault_warn(reader->faults, at,
                   "%.100s has no effect: it is none of the descheduler's own plugins", name);
}

static void read_profile(struct reader *reader, const struct tree *profile)
{
    struct faults *faults = reader->faults;
    const struct tree *configs = field_maps(faults, profile, "pluginConfig"),
                      *points = field_map(faults, profile, "plugins");
    field_ignore(profile, WORDS("name"));
    field_check_spelling(faults, profile, WORDS("name", "pluginConfig", "plugins"));
    evictor_read(reader, field_map(faults, tree_find(configs, "name", "DefaultEvictor"), "args"));
    /* Thresholds then count only these nodes too. */
    if (tree_count(profile->parent) == 1)
        selector_extend(&reader->moves->nodes, &reader->evictor.nodes);
    if (profile == profile->parent->first)
        evictor_add_rule(reader, MOVE_MAKE_ROOM, NULL);
    struct map enabled = {0};
    map_put(&enabled, "DefaultEvictor", reader);
    TREE_EACH (point, points) {
        TREE_EACH (item, field_list(faults, value_map(faults, point), "enabled")) {
            const char *name = text_or(value_text(faults, item), "");
            if (!map_get(&enabled, name))
                read_plugin(reader, item, name,
                            field_map(faults, tree_find(configs, "name", name), "args"));
            map_put(&enabled, name, reader);
        }
    }
    TREE_EACH (config, configs) {
        const char *name = field_required(faults, config, "name");
        if (map_get(&enabled, name))
            continue;
        tree_mark_used(config);
        fault_warn(faults, config, "%.100s has no effect, as it is not enabled under plugins",
                   name);
    }
    map_clear(&enabled);
}

static void read_strategy(struct reader *reader, const struct tree *entry)
{
    struct faults *faults = reader->faults;
    const struct tree *strategy = field_map(faults, entry->parent, entry->key);
    field_check_spelling(faults, strategy, WORDS("enabled", "weight", "params"));
    field_ignore(strategy, WORDS("weight"));
    if (field_bool(faults, strategy, "enabled", false)) {
        read_plugin(reader, entry, entry->key, field_map(faults, strategy, "params"));
        return;
    }
    tree_mark_used(entry);
    if (!tree_get(strategy, "enabled"))
        fault_warn(faults, entry, "has no effect, as it is not enabled; add enabled: true");
}

static int64_t read_limit(struct faults *faults, const struct tree *document, const char *key,
                          int64_t fallback)
{
    int64_t limit = field_int(faults, document, key, 0, INT32_MAX, fallback);
    /* In the first releases of the older format, 0 meant no limit. */
    return !limit && tree_get(document, "strategies") ? fallback : limit;
}

void descheduler_read(const struct tree *document, struct move_policy *moves, struct faults *faults)
{
    struct reader reader = {faults, moves, .least_replicas = moves->rules[0].least_replicas};
    atoms_copy(&reader.spared_namespaces, &moves->rules[0].spared_namespaces);
    for (enum move_kind kind = 0; kind < MOVE_KINDS; kind++)
        reader.least_age_ms[kind] = moves->rules[kind].least_age_ms;
    field_choice(faults, document, "apiVersion",
                 WORDS("descheduler/v1alpha1", "descheduler/v1alpha2"), -1);
    field_check_spelling(faults, document,
                         WORDS("apiVersion", "kind", "metadata", "strategies", "profiles",
                               "nodeSelector", "maxNoOfPodsToEvictPerNode",
                               "maxNoOfPodsToEvictPerNamespace", "maxNoOfPodsToEvictTotal",
                               "evictLocalStoragePods", "ignorePvcPods", "evictSystemCriticalPods",
                               "evictDaemonSetPods", "evictFailedBarePods"));
    field_ignore(document, WORDS("kind", "metadata", "evictionFailureEventNotification"));
    field_selector_text(faults, document, "nodeSelector", &moves->nodes);
    moves->per_node = read_limit(faults, document, "maxNoOfPodsToEvictPerNode", moves->per_node);
    moves->per_namespace =
        read_limit(faults, document, "maxNoOfPodsToEvictPerNamespace", moves->per_namespace);
    int64_t total = read_limit(faults, document, "maxNoOfPodsToEvictTotal", moves->per_minute);
    moves->per_minute = MIN(moves->per_minute, total);
    field_warn_if_set(faults, document, "gracePeriodSeconds", "each pod gets its own grace period");
    field_warn_if_set(faults, document, "metricsProviders",
                      "monoq goes by requests, not by metrics");

    evictor_read_protections(&reader, document);
    const struct tree *profiles = field_maps(faults, document, "profiles");
    if (tree_count(profiles) > PROFILES_MAX) {
        fault(faults, profiles, "has more than %d profiles; merge some", PROFILES_MAX);
        profiles = NULL;
    }
    if (!tree_first(profiles))
        evictor_add_rule(&reader, MOVE_MAKE_ROOM, NULL);
    TREE_EACH (entry, field_bounded_map(faults, document, "strategies", PROFILES_MAX))
        read_strategy(&reader, entry);
    TREE_EACH (profile, profiles)
        read_profile(&reader, profile);
    move_rule_clear(&reader.evictor);
    atoms_clear(&reader.spared_namespaces);
    fault_unread(faults, document);
}

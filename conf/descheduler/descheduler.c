#include "conf/descheduler/descheduler.h"

#include "base/k8s/field.h"
#include "base/k8s/field_match.h"
#include "base/text.h"
#include "conf/common/moves.h"

#define PLUGINS                                                                                    \
    WORDS("LowNodeUtilization", "HighNodeUtilization", "RemoveDuplicates",                         \
          "RemovePodsViolatingNodeAffinity", "RemovePodsViolatingNodeTaints",                      \
          "RemovePodsViolatingInterPodAntiAffinity",                                               \
          "RemovePodsViolatingTopologySpreadConstraint")
enum plugin { LOW, HIGH, DUPLICATES, NODE_AFFINITY, TAINTS, ANTI_AFFINITY, SKEW, PLUGIN_COUNT };

struct reader {
    struct faults *faults;
    struct move_policy *moves;
    struct move_rule evictor; /* The evictor settings of the profile that is being read. */
    bool seen[PLUGIN_COUNT];
};

static void warn_of(struct faults *faults, const struct tree *at, const char *why)
{
    if (at && !text_equal(tree_text(at), "false"))
        fault_warn(faults, at, "has no effect: %s", why);
}

static bool lists(const struct tree *list, const char *word)
{
    TREE_EACH (item, list) {
        if (text_equal(tree_text(item), word))
            return true;
    }
    return false;
}

static void read_priority(struct faults *faults, const struct tree *map, const char *value_key,
                          const char *name_key, struct move_rule *rule)
{
    const char *class = text_or(field_text(faults, map, name_key), NULL);
    if (class && tree_get(map, value_key))
        fault(faults, map, "has both %s and %s; keep one", value_key, name_key);
    if (class)
        atom_assign(&rule->priority_class, class);
    rule->has_priority_limit |= class || tree_get(map, value_key);
    rule->priority_limit =
        (int32_t)field_int(faults, map, value_key, INT32_MIN, INT32_MAX, rule->priority_limit);
}

/* These settings have the same names at the top of v1alpha1 as in the arguments of v1alpha2's
 * evictor. */
static void read_protections(struct faults *faults, const struct tree *args, struct move_rule *rule)
{
    const struct tree *protections = field_map(faults, args, "podProtections");
    const struct tree *disabled = field_list(faults, protections, "defaultDisabled"),
                      *extra = field_list(faults, protections, "extraEnabled");
    const char *never = "monoq never moves bare, DaemonSet or system-critical pods";
    rule->takes_local_storage = field_bool(faults, args, "evictLocalStoragePods", false) ||
                                lists(disabled, "PodsWithLocalStorage");
    rule->spares_pvcs =
        field_bool(faults, args, "ignorePvcPods", false) || lists(extra, "PodsWithPVC");
    rule->spares_unbudgeted =
        field_bool(faults, args, "ignorePodsWithoutPDB", false) || lists(extra, "PodsWithoutPDB");
    for (const char *const *key =
             WORDS("evictDaemonSetPods", "evictSystemCriticalPods", "evictFailedBarePods");
         *key; key++)
        warn_of(faults, tree_get(args, *key), never);
    TREE_EACH (item, disabled)
        warn_of(faults, text_equal(tree_text(item), "PodsWithLocalStorage") ? NULL : item, never);
}

static void add_selector(struct faults *faults, const struct tree *map, const char *key,
                         struct selector *selector)
{
    if (tree_get(map, key))
        field_selector(faults, map, key, selector);
}

static void move_rule_copy(struct move_rule *to, const struct move_rule *from)
{
    struct move_rule copy = {.priority_class = atom_hold(from->priority_class)};
    atoms_copy(&copy.only_namespaces, &from->only_namespaces);
    atoms_copy(&copy.spared_namespaces, &from->spared_namespaces);
    atoms_copy(&copy.spared_owner_kinds, &from->spared_owner_kinds);
    selector_extend(&copy.labels, &from->labels);
    selector_extend(&copy.namespace_labels, &from->namespace_labels);
    copy.on = from->on;
    copy.takes_local_storage = from->takes_local_storage;
    copy.spares_pvcs = from->spares_pvcs;
    copy.spares_unbudgeted = from->spares_unbudgeted;
    copy.has_priority_limit = from->has_priority_limit;
    copy.priority_limit = from->priority_limit;
    copy.least_replicas = from->least_replicas;
    copy.least_age_ms = from->least_age_ms;
    move_rule_clear(to);
    *to = copy;
}

static void read_evictor(struct reader *reader, const struct tree *args)
{
    struct faults *faults = reader->faults;
    struct move_rule *rule = &reader->evictor;
    field_check_keys(faults, args,
                     WORDS("evictLocalStoragePods", "evictDaemonSetPods", "evictSystemCriticalPods",
                           "evictFailedBarePods", "ignorePvcPods", "ignorePodsWithoutPDB",
                           "podProtections", "labelSelector", "namespaceLabelSelector",
                           "priorityThreshold", "nodeFit", "nodeSelector", "minReplicas",
                           "minPodAge", "noEvictionPolicy"));
    move_rule_clear(rule);
    read_protections(faults, args, rule);
    add_selector(faults, args, "labelSelector", &rule->labels);
    add_selector(faults, args, "namespaceLabelSelector", &rule->namespace_labels);
    read_priority(faults, field_map(faults, args, "priorityThreshold"), "value", "name", rule);
    rule->least_replicas = field_int(faults, args, "minReplicas", 0, INT32_MAX, 0);
    rule->least_age_ms = field_duration(faults, args, "minPodAge", 0);
    field_selector_text(faults, args, "nodeSelector", &reader->moves->nodes);
}

/* `params` has the filters. In v1alpha1, the plugin's own arguments may be nested within it. */
static struct move_rule *enable(struct reader *reader, enum move_kind kind,
                                const struct tree *params)
{
    struct faults *faults = reader->faults;
    struct move_rule *rule = &reader->moves->rules[kind];
    /* Keep the protections that monoq.conf has set. */
    int64_t least_age_ms = rule->least_age_ms, least_replicas = rule->least_replicas;
    SCOPED(atoms_clear) atoms_t spared = {0};
    atoms_copy(&spared, &rule->spared_namespaces);
    move_rule_copy(rule, &reader->evictor);
    atoms_copy(&rule->spared_namespaces, &spared);
    rule->on = true;
    rule->least_replicas = MAX(rule->least_replicas, least_replicas);
    rule->least_age_ms = rule->least_age_ms ? rule->least_age_ms : least_age_ms;
    for (const char *const *key = WORDS("namespaces", "evictableNamespaces"); *key; key++) {
        const struct tree *namespaces = field_map(faults, params, *key);
        field_check_keys(faults, namespaces, WORDS("include", "exclude"));
        field_atoms(faults, namespaces, "include", &rule->only_namespaces);
        field_atoms(faults, namespaces, "exclude", &rule->spared_namespaces);
    }
    add_selector(faults, params, "labelSelector", &rule->labels);
    read_priority(faults, params, "thresholdPriority", "thresholdPriorityClassName", rule);
    return rule;
}

static const struct tree *own_args(struct faults *faults, const struct tree *params,
                                   const char *key)
{
    return tree_get(params, key) ? field_map(faults, params, key) : params;
}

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

static void read_utilization(struct reader *reader, const struct tree *at,
                             const struct tree *params, enum move_kind kind)
{
    struct faults *faults = reader->faults;
    const struct tree *args = own_args(faults, params, "nodeResourceUtilizationThresholds");
    struct thresholds *thresholds =
        kind == MOVE_PACK ? &reader->moves->pack : &reader->moves->spread;
    enable(reader, kind, params);
    read_percentages(faults, at, args, "thresholds", &thresholds->low);
    thresholds->idle_nodes = field_int(faults, args, "numberOfNodes", 0, INT32_MAX, 0);
    warn_of(faults, tree_get(args, "metricsUtilization"), "monoq goes by requests, not by metrics");
    warn_of(faults, tree_get(args, "evictionModes"), "a node is emptied whole or not at all");
    if (kind == MOVE_PACK)
        return;
    thresholds->from_mean = field_bool(faults, args, "useDeviationThresholds", false);
    read_percentages(faults, at, args, "targetThresholds", &thresholds->high);
    match_thresholds(faults, args, thresholds);
    int64_t per_node = field_int(faults, field_map(faults, args, "evictionLimits"), "node", 0,
                                 INT32_MAX, INT32_MAX);
    reader->moves->per_node = MIN(reader->moves->per_node, per_node);
}

static void read_node_affinity(struct reader *reader, const struct tree *at,
                               const struct tree *params)
{
    const char *const *types = WORDS("requiredDuringSchedulingIgnoredDuringExecution",
                                     "preferredDuringSchedulingIgnoredDuringExecution");
    const struct tree *list = field_list(reader->faults, params, "nodeAffinityType");
    if (!tree_first(list))
        fault(reader->faults, params ? params : at, "has no nodeAffinityType; add [%s]", types[0]);
    TREE_EACH (item, list) {
        int type = words_find(types, tree_text(item));
        if (type < 0)
            fault(reader->faults, item, "is unknown; use %s or %s", types[0], types[1]);
        else
            enable(reader, type ? MOVE_PREFERENCE : MOVE_NODE_AFFINITY, params);
    }
}

static void read_taints(struct reader *reader, const struct tree *params)
{
    enable(reader, MOVE_TAINT, params);
    field_atoms(reader->faults, params, "includedTaints", &reader->moves->only_taints);
    field_atoms(reader->faults, params, "excludedTaints", &reader->moves->ignored_taints);
    if (field_bool(reader->faults, params, "includePreferNoSchedule", false))
        enable(reader, MOVE_PREFERENCE, params);
}

static void read_skew(struct reader *reader, const struct tree *params)
{
    const struct tree *constraints = field_list(reader->faults, params, "constraints");
    if (!tree_first(constraints) || lists(constraints, "DoNotSchedule"))
        enable(reader, MOVE_SKEW, params);
    if (lists(constraints, "ScheduleAnyway") ||
        field_bool(reader->faults, params, "includeSoftConstraints", false))
        enable(reader, MOVE_NEIGHBOURS, params);
}

static void read_plugin(struct reader *reader, const struct tree *at, const char *name,
                        const struct tree *params)
{
    struct faults *faults = reader->faults;
    int plugin = words_find(PLUGINS, name);
    if (plugin < 0 || reader->seen[plugin]) {
        struct suggestion suggestion = {.word = name};
        for (const char *const *each = PLUGINS; plugin < 0 && *each; each++)
            suggestion_offer(&suggestion, *each);
        if (suggestion.best)
            fault_warn(faults, at, "%.100s is unknown, so it has no effect; did you mean %s?", name,
                       suggestion.best);
        else
            fault_warn(faults, at, "%.100s has no effect: %s", name,
                       plugin < 0 ? "monoq evicts only to move a pod somewhere better"
                                  : "an earlier profile has it, and that one counts");
        return;
    }
    reader->seen[plugin] = true;
    field_check_keys(
        faults, params,
        WORDS("namespaces", "evictableNamespaces", "labelSelector", "nodeFit", "thresholdPriority",
              "thresholdPriorityClassName", "nodeResourceUtilizationThresholds", "thresholds",
              "targetThresholds", "useDeviationThresholds", "numberOfNodes", "evictionLimits",
              "metricsUtilization", "evictionModes", "removeDuplicates", "excludeOwnerKinds",
              "nodeAffinityType", "includedTaints", "excludedTaints", "includePreferNoSchedule",
              "constraints", "includeSoftConstraints", "topologyBalanceNodeFit"));
    if (plugin == LOW || plugin == HIGH)
        read_utilization(reader, at, params, plugin == LOW ? MOVE_SPREAD : MOVE_PACK);
    else if (plugin == DUPLICATES)
        field_atoms(faults, own_args(faults, params, "removeDuplicates"), "excludeOwnerKinds",
                    &enable(reader, MOVE_DUPLICATES, params)->spared_owner_kinds);
    else if (plugin == NODE_AFFINITY)
        read_node_affinity(reader, at, params);
    else if (plugin == TAINTS)
        read_taints(reader, params);
    else if (plugin == SKEW)
        read_skew(reader, params);
    else
        enable(reader, MOVE_POD_AFFINITY, params);
}

static void read_profile(struct reader *reader, const struct tree *profile)
{
    struct faults *faults = reader->faults;
    const struct tree *configs = field_maps(faults, profile, "pluginConfig"),
                      *points = field_map(faults, profile, "plugins");
    field_check_keys(faults, profile, WORDS("name", "pluginConfig", "plugins"));
    read_evictor(reader, field_map(faults, tree_find(configs, "name", "DefaultEvictor"), "args"));
    if (profile == profile->parent->first)
        enable(reader, MOVE_MAKE_ROOM, NULL);
    TREE_EACH (point, points) {
        TREE_EACH (item, field_list(faults, field_map(faults, points, point->key), "enabled")) {
            const char *name = text_or(value_text(faults, item), "");
            if (!text_equal(name, "DefaultEvictor"))
                read_plugin(reader, item, name,
                            field_map(faults, tree_find(configs, "name", name), "args"));
        }
    }
    TREE_EACH (config, configs) {
        const char *name = field_required(faults, config, "name");
        bool enabled = text_equal(name, "DefaultEvictor");
        TREE_EACH (point, points)
            enabled |= lists(tree_get(point, "enabled"), name);
        if (!enabled)
            fault_warn(faults, config, "%.100s has no effect, as it is not enabled under plugins",
                       name);
    }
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
    struct reader reader = {faults, moves};
    field_choice(faults, document, "apiVersion",
                 WORDS("descheduler/v1alpha1", "descheduler/v1alpha2"), -1);
    field_check_keys(faults, document,
                     WORDS("apiVersion", "kind", "metadata", "strategies", "profiles",
                           "nodeSelector", "maxNoOfPodsToEvictPerNode",
                           "maxNoOfPodsToEvictPerNamespace", "maxNoOfPodsToEvictTotal",
                           "evictLocalStoragePods", "ignorePvcPods", "evictSystemCriticalPods",
                           "evictDaemonSetPods", "evictFailedBarePods", "gracePeriodSeconds",
                           "metricsProviders", "metricsCollector",
                           "evictionFailureEventNotification"));
    field_selector_text(faults, document, "nodeSelector", &moves->nodes);
    moves->per_node = read_limit(faults, document, "maxNoOfPodsToEvictPerNode", moves->per_node);
    moves->per_namespace =
        read_limit(faults, document, "maxNoOfPodsToEvictPerNamespace", moves->per_namespace);
    int64_t total = read_limit(faults, document, "maxNoOfPodsToEvictTotal", moves->per_minute);
    moves->per_minute = MIN(moves->per_minute, total);
    warn_of(faults, tree_get(document, "gracePeriodSeconds"), "each pod gets its own grace period");
    warn_of(faults, tree_get(document, "metricsProviders"),
            "monoq goes by requests, not by metrics");

    read_protections(faults, document, &reader.evictor);
    const struct tree *strategies = field_map(faults, document, "strategies"),
                      *profiles = field_maps(faults, document, "profiles");
    if (!tree_first(profiles))
        enable(&reader, MOVE_MAKE_ROOM, NULL);
    TREE_EACH (entry, strategies) {
        const struct tree *strategy = field_map(faults, strategies, entry->key);
        field_check_keys(faults, strategy, WORDS("enabled", "weight", "params"));
        if (field_bool(faults, strategy, "enabled", false))
            read_plugin(&reader, entry, entry->key, field_map(faults, strategy, "params"));
        else if (!tree_get(strategy, "enabled"))
            fault_warn(faults, entry, "has no effect, as it is not enabled; add enabled: true");
    }
    TREE_EACH (profile, profiles)
        read_profile(&reader, profile);
    move_rule_clear(&reader.evictor);
}

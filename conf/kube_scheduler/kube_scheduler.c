#include "conf/kube_scheduler/kube_scheduler.h"

#include "base/text.h"

#define DEFAULT_NAME "default-scheduler"

/* monoq always does what these do. */
#define BUILT_IN                                                                                   \
    WORDS("PrioritySort", "SchedulingGates", "NodeUnschedulable", "NodeName", "TaintToleration",   \
          "NodeAffinity", "NodePorts", "NodeResourcesFit", "VolumeRestrictions",                   \
          "NodeVolumeLimits", "VolumeBinding", "VolumeZone", "PodTopologySpread",                  \
          "InterPodAffinity", "DefaultPreemption", "DynamicResources", "DefaultBinder",            \
          "Coscheduling")
/* It never does what these do, so turning them off changes nothing. */
#define ABSENT                                                                                     \
    WORDS("ImageLocality", "NodeResourcesBalancedAllocation", "NodeResourcesLeastAllocated")

/* Returns 1 if fuller nodes score higher, -1 if they score lower, and otherwise 0. */
static int read_slope(struct faults *faults, const struct tree *ratio)
{
    bool rises = false, falls = false;
    int64_t before = -1;
    TREE_EACH (point, field_maps(faults, ratio, "shape")) {
        int64_t score = field_int(faults, point, "score", 0, 100, 0);
        field_int(faults, point, "utilization", 0, 100, 0);
        rises |= before >= 0 && score > before;
        falls |= score < before;
        before = score;
    }
    return rises - falls;
}

static void read_weights(struct faults *faults, const struct tree *holder, struct draft *draft)
{
    struct tree *resources = field_maps(faults, holder, "resources");
    TREE_EACH (item, value_bounded(faults, resources, FIELD_RESOURCES_MAX)) {
        const char *name = field_required(faults, item, "name");
        int64_t weight = field_int(faults, item, "weight", 0, INT32_MAX, 1);
        draft_check_resource_name(faults, tree_get_or(item, "name"), name);
        resources_set(&draft->node_weights, name, MAX(weight, 1) * AMOUNT_ONE);
    }
}

static void read_strategy(struct faults *faults, const struct tree *strategy, struct draft *draft)
{
    enum { LEAST, MOST, RATIO };
    int type =
        field_choice(faults, strategy, "type",
                     WORDS("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"), LEAST);
    const struct tree *ratio =
        type == RATIO ? field_map(faults, strategy, "requestedToCapacityRatio") : NULL;
    int slope = type == RATIO ? read_slope(faults, ratio) : type == MOST ? 1 : -1;
    if (!slope) {
        tree_mark_used(strategy);
        fault_warn(faults, strategy,
                   "has no effect, since its shape neither only rises nor only falls; "
                   "monoq either packs nodes or spreads over them");
        return;
    }
    draft->nodes_at = strategy;
    draft->binpacking = slope > 0;
    read_weights(faults, strategy, draft);
}

static void read_enabled(struct faults *faults, const struct tree *plugin, struct draft *draft)
{
    const char *name = field_required(faults, plugin, "name");
    /* Before v1beta2, packing was a plugin of its own. */
    bool packs = text_equal(name, "NodeResourcesMostAllocated");
    if (packs && !draft->nodes_at) {
        draft->nodes_at = plugin;
        draft->binpacking = true;
    }
    if (packs || words_find(BUILT_IN, name) >= 0) {
        field_warn_if_set(faults, plugin, "weight",
                          "monoq ranks nodes by a fixed order of keys, not by a weighted sum");
        return;
    }
    tree_mark_used(plugin);
    fault_warn(faults, plugin, "has no effect: monoq has no such plugin");
}

static void read_point(struct faults *faults, const struct tree *point, struct draft *draft)
{
    const struct tree *enabled = field_maps(faults, point, "enabled");
    TREE_EACH (plugin, enabled)
        read_enabled(faults, plugin, draft);
    TREE_EACH (plugin, field_maps(faults, point, "disabled")) {
        const char *name = field_required(faults, plugin, "name");
        tree_mark_used(plugin);
        if (words_find(ABSENT, name) < 0)
            fault_warn(faults, plugin,
                       "has no effect: none of monoq's filters or scores can be turned off");
    }
}

static void read_profile(struct faults *faults, const struct tree *profile, struct draft *draft)
{
    field_ignore(profile, WORDS("percentageOfNodesToScore"));
    TREE_EACH (config, field_maps(faults, profile, "pluginConfig")) {
        const char *name = field_required(faults, config, "name");
        const struct tree *args = field_map(faults, config, "args");
        if (text_equal(name, "NodeResourcesFit") && tree_get(args, "scoringStrategy"))
            read_strategy(faults, field_map(faults, args, "scoringStrategy"), draft);
        else if (text_equal(name, "NodeResourcesMostAllocated"))
            read_weights(faults, args, draft);
        field_ignore(args, WORDS("apiVersion", "kind"));
    }
    const struct tree *points = field_map(faults, profile, "plugins");
    TREE_EACH (point, points)
        read_point(faults, value_map(faults, point), draft);
}

static const char *name_of(const struct tree *profile)
{
    return text_or(tree_text(tree_get(profile, "schedulerName")), DEFAULT_NAME);
}

static int rank_of(const struct tree *profile, const atoms_t *scheduler_names)
{
    return VEC_ANY(name, scheduler_names, text_equal(*name, name_of(profile)))
               ? 2
               : text_equal(name_of(profile), DEFAULT_NAME);
}

void kube_scheduler_read(const struct tree *document, const atoms_t *scheduler_names,
                         struct draft *draft, struct faults *faults)
{
    field_ignore(document,
                 WORDS("apiVersion", "kind", "metadata", "leaderElection", "clientConnection",
                       "parallelism", "percentageOfNodesToScore", "enableProfiling",
                       "enableContentionProfiling", "podInitialBackoffSeconds",
                       "podMaxBackoffSeconds", "delayCacheUntilActive", "healthzBindAddress",
                       "metricsBindAddress"));
    const struct tree *profiles = field_maps(faults, document, "profiles"),
                      *chosen = tree_first(profiles);
    TREE_EACH (profile, profiles)
        chosen =
            rank_of(profile, scheduler_names) > rank_of(chosen, scheduler_names) ? profile : chosen;
    TREE_EACH (profile, profiles) {
        if (!rank_of(profile, scheduler_names))
            fault_warn(faults, tree_get(profile, "schedulerName"),
                       "monoq takes the pods that name %.100s only if scheduler_names in "
                       "monoq.conf lists it",
                       name_of(profile));
        if (profile == chosen) {
            read_profile(faults, profile, draft);
        } else if (tree_first(tree_get(profile, "plugins")) ||
                   tree_first(tree_get(profile, "pluginConfig"))) {
            tree_mark_used(profile);
            fault_warn(
                faults, profile,
                "has no effect: monoq has one node policy for all pods, and takes that of %.100s",
                name_of(chosen));
        }
    }
    field_warn_if_set(faults, document, "extenders", "monoq calls no extenders");
    fault_unread(faults, document);
}

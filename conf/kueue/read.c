/* Reads one Kueue object by itself, with the checks of Kueue's schema and webhooks. */
#include "base/k8s/field.h"
#include "base/k8s/field_match.h"
#include "base/text.h"
#include "conf/common/draft.h"
#include "conf/kueue/kueue.h"

enum { GROUPS_MAX = 16, FLAVORS_MAX = 64 };

/* This stands for a weight of 0, with which any borrowing counts as more than that of all other
 * queues. */
#define NO_WEIGHT 1e-100

const char *const kueue_kind_names[] = {"ProvisioningRequestConfig",
                                        "AdmissionCheck",
                                        "Topology",
                                        "ResourceFlavor",
                                        "WorkloadPriorityClass",
                                        "Cohort",
                                        "ClusterQueue",
                                        "LocalQueue",
                                        NULL};

void kueue_check_keys(struct faults *faults, const struct tree *map, const char *const *known)
{
    if (faults->file)
        field_check_keys(faults, map, known);
}

const struct tree *kueue_read_section(struct faults *faults, const struct tree *map,
                                      const char *key, const char *const *known)
{
    const struct tree *section = field_map(faults, map, key);
    kueue_check_keys(faults, section, known);
    return section;
}

static const char *read_either(struct faults *faults, const struct tree *spec, const char *key,
                               const char *older_key)
{
    const char *text = text_or(field_text(faults, spec, key), NULL),
               *older = text_or(field_text(faults, spec, older_key), NULL);
    if (text && older && !text_equal(text, older))
        fault(faults, tree_get(spec, older_key), "differs from %s; keep one", key);
    return text ? text : older;
}

static void read_topology(struct kueue_object *object, struct faults *faults)
{
    const struct tree *levels = field_maps(faults, object->spec, "levels");
    TREE_EACH (level, levels)
        atoms_add(&object->flavor.levels, field_required(faults, level, "nodeLabel"));
    draft_check_levels(faults, levels ? levels : object->at, &object->flavor.levels);
}

static void read_flavor(struct kueue_object *object, struct faults *faults)
{
    const struct tree *spec = object->spec;
    kueue_check_keys(faults, spec,
                     WORDS("nodeLabels", "nodeTaints", "tolerations", "topologyName"));
    object->flavor.name = atom_new(object->name);
    field_labels(faults, spec, "nodeLabels", &object->flavor.node_labels);
    field_taints(faults, spec, "nodeTaints", &object->flavor.taints);
    field_tolerations(faults, spec, &object->flavor.tolerations);
    object->parent = atom_new(text_or(field_text(faults, spec, "topologyName"), NULL));
}

static amount_t read_limit(const struct kueue_object *object, struct faults *faults,
                           const struct tree *at, const char *key, resources_t *limits)
{
    if (at && !object->parent)
        fault(faults, at, "has no meaning without a %s; set one, or remove this",
              object->kind == KUEUE_COHORT ? "parentName" : "cohortName");
    amount_t amount = at ? value_quantity(faults, at) : 0;
    if (at)
        resources_set(limits, key, amount);
    return amount;
}

static void read_quotas(struct kueue_object *object, struct faults *faults,
                        const struct tree *flavor, const char *name, const atoms_t *covered)
{
    const struct tree *list = field_maps(faults, flavor, "resources");
    bool same = tree_count(list) == covered->count;
    VEC_EACH (resource, covered)
        same = same && tree_find(list, "name", *resource);
    if (!same) {
        fault(faults, tree_get_or(flavor, "resources"),
              "must have one entry for each of coveredResources; make the two lists agree");
        return;
    }
    TREE_EACH (entry, list) {
        kueue_check_keys(faults, entry,
                         WORDS("name", "nominalQuota", "borrowingLimit", "lendingLimit"));
        SCOPED_TEXT char *key = xasprintf("%s@%s", tree_text(tree_get(entry, "name")), name);
        const struct tree *nominal = tree_get(entry, "nominalQuota"),
                          *lending = tree_get(entry, "lendingLimit");
        amount_t amount = nominal ? value_quantity(faults, nominal) : 0;
        resources_set(&object->queue.quota.guaranteed, key, amount);
        read_limit(object, faults, tree_get(entry, "borrowingLimit"), key, &object->borrowing);

        if (read_limit(object, faults, lending, key, &object->lending) > amount &&
            object->kind == KUEUE_CLUSTER_QUEUE)
            fault(faults, lending, "is above nominalQuota; lower it");
    }
}

static void read_groups(struct kueue_object *object, struct faults *faults)
{
    const struct tree *groups = field_maps(faults, object->spec, "resourceGroups");
    if (tree_count(groups) > GROUPS_MAX) {
        fault(faults, groups, "has more than %d groups; use fewer", GROUPS_MAX);
        return;
    }
    TREE_EACH (at, groups) {
        struct resource_group group = {0};
        const struct tree *flavors = field_maps(faults, at, "flavors");
        kueue_check_keys(faults, at, WORDS("coveredResources", "flavors"));
        field_atoms(faults, at, "coveredResources", &group.resources);
        bool bounded =
            group.resources.count <= FIELD_RESOURCES_MAX && tree_count(flavors) <= FLAVORS_MAX;
        TREE_EACH (flavor, bounded ? flavors : NULL) {
            const char *name = field_required(faults, flavor, "name");
            kueue_check_keys(faults, flavor, WORDS("name", "resources"));
            atoms_add(&group.flavors, name);
            read_quotas(object, faults, flavor, name, &group.resources);
        }
        VEC_PUSH(&object->queue.groups, group);
        if (bounded)
            draft_check_last_group(faults, at, &object->queue.groups);
        else
            fault(faults, at, "has more than %d resources or flavors; use fewer", FLAVORS_MAX);
    }
}

static void read_weight(struct kueue_object *object, struct faults *faults)
{
    const struct tree *weight = tree_get(
        kueue_read_section(faults, object->spec, "fairSharing", WORDS("weight")), "weight");
    amount_t amount = weight ? value_quantity(faults, weight) : AMOUNT_ONE;
    object->queue.traits.weight = amount ? amount_to_double(amount) / 1000 : NO_WEIGHT;
}

static void read_cohort(struct kueue_object *object, struct faults *faults)
{
    kueue_check_keys(faults, object->spec,
                     WORDS("parentName", "parent", "resourceGroups", "fairSharing"));
    object->parent = atom_new(read_either(faults, object->spec, "parentName", "parent"));
    read_groups(object, faults);
    read_weight(object, faults);
    draft_read_prefixed_times(faults, tree_at(object->at, "metadata.annotations"),
                              &object->queue.traits.times);
}

static void read_preemption(struct faults *faults, const struct tree *spec,
                            struct preemption *preemption)
{
    static const enum reclaim reclaims[] = {RECLAIM_NOTHING, RECLAIM_LOWER, RECLAIM_ANY};
    const struct tree *section = kueue_read_section(
        faults, spec, "preemption",
        WORDS("withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort"));
    const struct tree *borrow = kueue_read_section(faults, section, "borrowWithinCohort",
                                                   WORDS("policy", "maxPriorityThreshold"));
    int within = field_choice(faults, section, "withinClusterQueue",
                              WORDS("Never", "LowerPriority", "LowerOrNewerEqualPriority"), 0);
    *preemption = (struct preemption){
        .reclaim = reclaims[field_choice(faults, section, "reclaimWithinCohort",
                                         WORDS("Never", "LowerPriority", "Any"), 0)],
        .reach = within ? REACH_OWN_QUEUE : REACH_NOWHERE,
        .newer_equal = within == 2,
        .while_borrowing =
            field_choice(faults, borrow, "policy", WORDS("Never", "LowerPriority"), 0),
        .borrow_threshold = (int32_t)field_int(faults, borrow, "maxPriorityThreshold", INT32_MIN,
                                               INT32_MAX, INT32_MAX),
    };
    if (preemption->while_borrowing && preemption->reclaim == RECLAIM_NOTHING)
        fault(faults, borrow, "needs reclaimWithinCohort; set that to LowerPriority or Any");
}

static void read_fungibility(struct faults *faults, const struct tree *spec,
                             struct fungibility *fungibility)
{
    const struct tree *section = kueue_read_section(
        faults, spec, "flavorFungibility", WORDS("whenCanBorrow", "whenCanPreempt", "preference"));
    *fungibility = (struct fungibility){
        .avoids_borrowing = !field_choice(faults, section, "whenCanBorrow",
                                          WORDS("TryNextFlavor", "MayStopSearch", "Borrow"), 1),
        .stops_at_eviction = field_choice(faults, section, "whenCanPreempt",
                                          WORDS("TryNextFlavor", "MayStopSearch", "Preempt"), 0),
        .prefers_eviction =
            field_choice(faults, section, "preference",
                         WORDS("BorrowingOverPreemption", "PreemptionOverBorrowing"), 0),
    };
    if (tree_get(section, "preference") &&
        (!fungibility->avoids_borrowing || fungibility->stops_at_eviction))
        fault(faults, tree_get(section, "preference"),
              "needs whenCanBorrow and whenCanPreempt to be TryNextFlavor; set both, or remove it");
}

static enum stop read_stop(struct faults *faults, const struct tree *spec)
{
    return field_choice(faults, spec, "stopPolicy", WORDS("None", "Hold", "HoldAndDrain"), 0);
}

static void read_cluster_queue(struct kueue_object *object, struct faults *faults)
{
    const struct tree *spec = object->spec;
    struct queue_traits *traits = &object->queue.traits;
    kueue_check_keys(faults, spec,
                     WORDS("cohortName", "cohort", "resourceGroups", "queueingStrategy",
                           "namespaceSelector", "flavorFungibility", "preemption", "stopPolicy",
                           "fairSharing", "admissionChecks", "admissionChecksStrategy",
                           "admissionScope", "concurrentAdmissionPolicy"));
    object->parent = atom_new(read_either(faults, spec, "cohortName", "cohort"));
    read_groups(object, faults);
    read_weight(object, faults);
    read_preemption(faults, spec, &traits->preemption);
    read_fungibility(faults, spec, &traits->fungibility);
    traits->strict =
        field_choice(faults, spec, "queueingStrategy", WORDS("BestEffortFIFO", "StrictFIFO"), 0);
    traits->stop = read_stop(faults, spec);
    traits->prefer_wait_ms = field_duration(faults, tree_at(object->at, "metadata.annotations"),
                                            "monoq.dev/prefer-wait", 0);
    draft_read_prefixed_times(faults, tree_at(object->at, "metadata.annotations"), &traits->times);
    field_selector(faults, spec, "namespaceSelector", &object->namespaces);
    if (!tree_get(spec, "namespaceSelector"))
        fault_warn(faults, spec ? spec : object->at,
                   "has no namespaceSelector, so no namespace may use it; write {} for all");
    kueue_read_queue_checks(object, faults);
    traits->by_local_queue = field_choice(
        faults, kueue_read_section(faults, spec, "admissionScope", WORDS("admissionMode")),
        "admissionMode", WORDS("NoAdmissionFairSharing", "UsageBasedAdmissionFairSharing"), 0);
    field_warn_if_set(faults, spec, "concurrentAdmissionPolicy",
                      "monoq has no concurrent admission");
}

static void read_local_queue(struct kueue_object *object, struct faults *faults)
{
    const struct tree *spec = object->spec ? object->spec : object->at;
    kueue_check_keys(faults, object->spec, WORDS("clusterQueue", "stopPolicy", "fairSharing"));
    object->parent = atom_new(field_required(faults, spec, "clusterQueue"));
    object->queue.traits.stop = read_stop(faults, spec);
    read_weight(object, faults);
}

static void read_priority_class(struct kueue_object *object, struct faults *faults)
{
    field_required(faults, object->at, "value");
    object->priority = (int32_t)field_int(faults, object->at, "value", INT32_MIN, INT32_MAX, 0);
}

void kueue_read(struct kueue_object *object, struct faults *faults)
{
    static void (*const readers[KUEUE_KINDS])(struct kueue_object *,
                                              struct faults *) = {kueue_read_provisioning_config,
                                                                  kueue_read_admission_check,
                                                                  read_topology,
                                                                  read_flavor,
                                                                  read_priority_class,
                                                                  read_cohort,
                                                                  read_cluster_queue,
                                                                  read_local_queue};
    readers[object->kind](object, faults);
}

void kueue_object_clear(struct kueue_object *object)
{
    free(object->key);
    free(object->fault);
    atom_drop(object->parent);
    queue_spec_clear(&object->queue);
    resources_clear(&object->borrowing);
    resources_clear(&object->lending);
    selector_clear(&object->namespaces);
    queue_checks_clear(&object->checks);
    provisioning_config_clear(&object->provisioning);
    flavor_clear(&object->flavor);
}

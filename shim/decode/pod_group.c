#include "shim/decode/pod_group.h"

#include "base/text.h"

static struct gang_facts *add_gang(struct pod_group_facts *group, const char *name, int64_t least)
{
    VEC_PUSH(&group->gangs, {atom_new(name)});
    struct gang_facts *gang = &group->gangs.items[group->gangs.count - 1].gang;
    if (least)
        VEC_PUSH(&gang->pod_sets, {.name = atom_new(""), .least = least});
    return gang;
}

static void read_coscheduling(const struct reading *reading, struct pod_group_facts *group)
{
    add_gang(group, NULL, field_int(reading->faults, reading->spec, "minMember", 0, INT32_MAX, 0));
}

/* Moves each task's minimum out of the first pod set. As in Volcano, they are ignored if their sum
 * is above minMember. */
static void read_tasks(struct faults *faults, const struct tree *spec, int64_t least,
                       struct gang_facts *gang)
{
    const struct tree *tasks = field_bounded_map(faults, spec, "minTaskMember", POD_SETS_MAX - 1);
    int64_t sum = 0;
    size_t errors_before = faults->errors;
    TREE_EACH (task, tasks)
        sum += field_int(faults, tasks, task->key, 0, INT32_MAX, 0);
    if (!least || sum > least || faults->errors > errors_before)
        return;
    TREE_EACH (task, tasks) {
        int64_t own = field_int(faults, tasks, task->key, 0, INT32_MAX, 0);
        if (!own || !*task->key)
            continue;
        gang->pod_sets.items[0].least -= own;
        VEC_PUSH(&gang->pod_sets, {.name = atom_new(task->key), .least = own});
    }
}

static bool is_hard(struct faults *faults, const struct tree *holder)
{
    const struct tree *topology = field_map(faults, holder, "networkTopology");
    return topology && field_choice(faults, topology, "mode", WORDS("hard", "soft"), 0) == 0;
}

static void read_volcanos_constraints(struct faults *faults, const struct tree *spec,
                                      struct pod_group_facts *group)
{
#define ADVICE "; remove it, and annotate the pods with " KUEUE "podset-required-topology"
    TREE_EACH (policy, field_maps(faults, spec, "subGroupPolicy")) {
        group->ignored = "spec.subGroupPolicy, so pods above minMember start one by one";
        if (is_hard(faults, policy))
            group->unsupported = "a hard networkTopology in spec.subGroupPolicy" ADVICE;
    }
    if (is_hard(faults, spec))
        group->unsupported = "a hard spec.networkTopology" ADVICE;
    else if (tree_get(spec, "networkTopology"))
        group->ignored = "a soft spec.networkTopology, so the pods may be far apart";
}

static void read_volcano(const struct reading *reading, struct pod_group_facts *group)
{
    struct faults *faults = reading->faults;
    const struct tree *spec = reading->spec;
    field_check_spelling(faults, spec,
                         WORDS("minMember", "minTaskMember", "queue", "priorityClassName",
                               "minResources", "networkTopology", "subGroupPolicy"));
    int64_t least = field_int(faults, spec, "minMember", 0, INT32_MAX, 0);
    struct gang_facts *gang = add_gang(group, NULL, least);
    read_tasks(faults, spec, least, gang);
    /* Volcano's controller makes such a group for every service, whose pods a gang could not move.
     */
    if (least == 1 && gang->pod_sets.count == 1)
        gang_facts_clear(gang);
    group->queue = atom_new(text_or(field_text(faults, spec, "queue"), NULL));
    group->priority_class = atom_new(text_or(field_text(faults, spec, "priorityClassName"), NULL));
    field_resources(faults, spec, "minResources", &group->min_resources);
    read_volcanos_constraints(faults, spec, group);
}

/* Returns 0 for the basic policy. */
static int64_t read_policy(struct faults *faults, const struct tree *holder, const char *key)
{
    const struct tree *policy = field_map(faults, holder, key),
                      *gang = field_map(faults, policy, "gang");
    if (!gang == !tree_get(policy, "basic"))
        fault(faults, policy ? policy : holder, "%s needs either basic: {} or gang.minCount", key);
    if (gang)
        field_required(faults, gang, "minCount");
    return field_int(faults, gang, "minCount", 1, INT32_MAX, 0);
}

/* Kubernetes 1.36 has a word here, and later versions a map. */
static bool is_disrupted_whole(struct faults *faults, const struct tree *spec)
{
    const struct tree *mode = tree_get(spec, "disruptionMode");
    if (!tree_is(mode, TREE_MAP))
        return field_choice(faults, spec, "disruptionMode", WORDS("Pod", "PodGroup"), 0);
    field_check_keys(faults, mode, WORDS("single", "all"));
    return tree_get(mode, "all");
}

static void read_native(const struct reading *reading, struct pod_group_facts *group)
{
    struct faults *faults = reading->faults;
    const struct tree *spec = reading->spec ? reading->spec : reading->object;
    const struct tree *topology =
        field_maps(faults, field_map(faults, spec, "schedulingConstraints"), "topology");
    if (tree_first(topology))
        group->topology_key = atom_new(field_required(faults, tree_first(topology), "key"));
    if (tree_count(topology) > 1)
        group->unsupported = "more than one key in spec.schedulingConstraints.topology; keep one";
    if (!text_is_empty(field_text(faults, spec, "parentCompositePodGroupName")))
        group->unsupported = "spec.parentCompositePodGroupName; put the pods in one PodGroup";
    bool indivisible = is_disrupted_whole(faults, spec);
    int64_t least = read_policy(faults, spec, "schedulingPolicy");
    /* Only a gang's members keep to one domain, or are evicted together. */
    add_gang(group, NULL, MAX(least, indivisible || group->topology_key))->indivisible =
        indivisible;
    group->priority_class = atom_new(text_or(field_text(faults, spec, "priorityClassName"), NULL));
    group->priority = (int32_t)field_int(faults, spec, "priority", INT32_MIN, INT32_MAX, 0);
    /* The API server writes 0 into a group that names no class. Its pods then keep their own. */
    group->has_priority = group->priority || (group->priority_class && tree_get(spec, "priority"));
    group->never_preempts = text_equal(field_text(faults, spec, "preemptionPolicy"), "Never");
    bool is_alpha2 =
        text_ends(text_or(tree_text(tree_get(reading->object, "apiVersion")), ""), "/v1alpha2");
    group->condition = is_alpha2 ? "PodGroupScheduled" : "PodGroupInitiallyScheduled";
}

static void read_workload(const struct reading *reading, struct pod_group_facts *group)
{
    TREE_EACH (each, field_maps(reading->faults, reading->spec, "podGroups")) {
        if (group->gangs.count == POD_SETS_MAX) {
            fault(reading->faults, each, "is past the limit of %d; use fewer", POD_SETS_MAX);
            return;
        }
        add_gang(group, field_required(reading->faults, each, "name"),
                 read_policy(reading->faults, each, "policy"));
    }
}

void pod_group_read(const struct reading *reading, void *facts)
{
    static void (*const readers[KIND_COUNT])(const struct reading *, struct pod_group_facts *) = {
        [KIND_POD_GROUP] = read_coscheduling,
        [KIND_VOLCANO_POD_GROUP] = read_volcano,
        [KIND_NATIVE_POD_GROUP] = read_native,
        [KIND_NATIVE_WORKLOAD] = read_workload,
    };
    struct pod_group_facts *group = facts;
    readers[reading->kind](reading, group);
    owner_reference_read(reading->object, &group->owner);
    group->generation =
        field_int(reading->faults, reading->metadata, "generation", 0, INT64_MAX, 0);
    group->status = tree_add_copy(NULL, NULL, reading->status);
    declared_limit_read(reading, &group->limit);
    int64_t values[] = {(int64_t)tree_hash(reading->spec),
                        (int64_t)tree_hash(object_controller(reading->object)), group->limit.ms,
                        group->limit.kueue_ms, (intptr_t)group->limit.fault};
    group->hash = hash_bytes(values, sizeof values) | 1;
    if (group->unsupported || group->ignored)
        fault_warn(reading->faults, reading->spec, "monoq cannot honour %s",
                   text_or(group->unsupported, group->ignored));
}

void pod_group_clear(void *facts)
{
    struct pod_group_facts *group = facts;
    VEC_EACH (each, &group->gangs) {
        atom_drop(each->name);
        gang_facts_clear(&each->gang);
    }
    VEC_CLEAR(&group->gangs);
    atom_drop(group->queue);
    atom_drop(group->limit.fault);
    atom_drop(group->topology_key);
    atom_drop(group->priority_class);
    resources_clear(&group->min_resources);
    owner_reference_clear(&group->owner);
    tree_free(group->status);
}

int64_t gang_facts_least(const struct gang_facts *gang)
{
    int64_t least = 0;
    VEC_EACH (pod_set, &gang->pod_sets)
        least += pod_set->least;
    return least;
}

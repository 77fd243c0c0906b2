#include "base/doc/json.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/decode/pod.h"

#define GROUP_KEYS                                                                                 \
    WORDS("name", "minMember", "minResource", "nodeSelector", "tolerations", "affinity",           \
          "topologySpreadConstraints", "labels", "annotations")

static bool is_extended_resource(const char *name)
{
    return strchr(name, '/') && !strstr(name, "kubernetes.io/");
}

/* The API server's ExtendedResourceToleration plugin adds these tolerations to the real members, so
 * users do not write them in task groups. */
static void tolerate_extended_resources(struct tree *group, const resources_t *request)
{
    VEC_EACH (resource, request) {
        if (!is_extended_resource(resource->name))
            continue;
        if (!tree_is(tree_get(group, "tolerations"), TREE_LIST))
            tree_unset(group, "tolerations");
        struct tree *toleration = tree_add_map(tree_ensure(group, "tolerations", TREE_LIST), NULL);
        tree_add_text(toleration, "key", resource->name);
        tree_add_text(toleration, "operator", "Exists");
        tree_add_text(toleration, "effect", "NoSchedule");
    }
}

/* A task group spells its constraints as a pod's spec does, so it is read as one. */
static struct requirements *read_size(const struct reading *reading, const struct tree *group,
                                      const labels_t *labels)
{
    SCOPED(resources_clear) resources_t request = {0};
    field_resources(reading->faults, group, "minResource", &request);
    if (!request.count)
        return NULL;
    resources_set(&request, "pods", AMOUNT_ONE);
    resources_round(&request);
    struct reading as_pod = *reading;
    as_pod.spec = group;
    /* Read the original once for its faults, since only it knows its place in the file. */
    requirements_drop(pod_read_requirements(&as_pod, labels, &request));

    SCOPED(faults_clear) struct faults known = {0};
    SCOPED_TREE struct tree *admitted = tree_add_copy(NULL, NULL, group);
    tolerate_extended_resources(admitted, &request);
    as_pod.spec = admitted;
    as_pod.faults = as_pod.excess = &known;
    return pod_read_requirements(&as_pod, labels, &request);
}

void gang_read_task_groups(const struct reading *reading, const struct tree *groups,
                           struct gang_facts *gang)
{
    struct faults *faults = reading->faults;
    if (tree_count(groups) > POD_SETS_MAX) {
        fault(faults, groups, "has more than %d task groups; use fewer", POD_SETS_MAX);
        return;
    }
    TREE_EACH (group, groups) {
        struct pod_set_spec pod_set = {.name = atom_new(field_required(faults, group, "name"))};
        field_check_spelling(faults, group, GROUP_KEYS);
        field_required(faults, group, "minMember");
        pod_set.least = field_int(faults, group, "minMember", 1, INT32_MAX, 1);
        field_labels(faults, group, "labels", &pod_set.labels);
        pod_set.requirements = read_size(reading, group, &pod_set.labels);
        if (tree_find(groups, "name", pod_set.name) != group)
            fault(faults, group, "has the name of an earlier task group; rename one");
        VEC_PUSH(&gang->pod_sets, pod_set);
    }
}

static void respell_keys(struct tree *group)
{
    TREE_EACH (entry, group) {
        for (const char *const *key = GROUP_KEYS; *key; key++) {
            if (strcasecmp(entry->key, *key) == 0)
                memcpy(entry->key, *key, strlen(*key));
        }
    }
}

static void read_parameters(const char *text, struct gang_facts *gang)
{
    const char *timeout = "placeholderTimeoutInSeconds=";
    SCOPED_TEXT char *copy = xstrdup(text);
    gang->style = GANG_SOFT;
    for (char *rest = copy, *pair = NULL; (pair = strsep(&rest, " "));) {
        int64_t seconds = 0;
        if (text_equal(pair, "gangSchedulingStyle=Hard"))
            gang->style = GANG_HARD;
        else if (text_starts(pair, timeout) && text_to_int(pair + strlen(timeout), &seconds) &&
                 seconds > 0)
            gang->timeout_ms = MIN(seconds, INT32_MAX) * SECOND_MS;
    }
}

void gang_read_annotations(const struct reading *reading, struct gang_facts *gang)
{
    const struct tree *annotations = tree_get(reading->metadata, "annotations"),
                      *at = tree_get(annotations, YUNIKORN "task-groups");
    if (text_is_empty(tree_text(at)))
        return;
    /* As in YuniKorn, pods with a bad annotation are scheduled singly instead of being refused. */
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED_TREE struct tree *groups = json_parse_text(at->text);
    struct reading apart = *reading;
    apart.faults = &faults;
    TREE_EACH (group, groups)
        respell_keys(group);
    if (tree_is(groups, TREE_LIST))
        gang_read_task_groups(&apart, groups, gang);
    else
        fault(&faults, NULL, "it is not a JSON array");
    read_parameters(tree_text(tree_get(annotations, YUNIKORN "schedulingPolicyParameters")), gang);
    if (faults.errors) {
        gang_facts_clear(gang);
        gang->problem = atom_new(faults_first_error(&faults));
        fault_warn(reading->faults, at, "is ignored, so the pods do not form a gang: %s",
                   gang->problem);
    }
}

bool gang_read_pod_group(const struct reading *reading, struct requirements *requirements,
                         const labels_t *labels, struct gang_facts *gang)
{
    const struct tree *annotations = tree_get(reading->metadata, "annotations");
    const char *count = tree_text(tree_get(annotations, KUEUE "pod-group-total-count"));
    bool named = tree_get(annotations, KUEUE "pod-group-name") ||
                 labels_lookup(labels, KUEUE "pod-group-name");
    struct pod_set_spec pod_set = {0};
    if (!count || !named || gang->pod_sets.count)
        return true;
    if (!text_to_int(count, &pod_set.least) || pod_set.least < 1 || pod_set.least > INT32_MAX)
        return false;
    pod_set.name = atom_new("");
    if (text_equal(tree_text(tree_get(annotations, KUEUE "pod-group-fast-admission")), "true")) {
        shared_hold(&requirements->shared);
        pod_set.requirements = requirements;
        labels_copy(&pod_set.labels, labels);
    }
    VEC_PUSH(&gang->pod_sets, pod_set);
    gang->is_pod_group = true;
    return true;
}

bool gang_facts_equal(const struct gang_facts *a, const struct gang_facts *b)
{
    bool equal = a->pod_sets.count == b->pod_sets.count && a->style == b->style &&
                 a->is_pod_group == b->is_pod_group && a->timeout_ms == b->timeout_ms &&
                 a->problem == b->problem;
    for (size_t i = 0; equal && i < a->pod_sets.count; i++) {
        const struct pod_set_spec *ours = &a->pod_sets.items[i], *theirs = &b->pod_sets.items[i];
        equal = ours->name == theirs->name && ours->least == theirs->least &&
                ours->succeeded == theirs->succeeded &&
                ours->requirements == theirs->requirements &&
                labels_equal(&ours->labels, &theirs->labels);
    }
    return equal;
}

void gang_facts_clear(struct gang_facts *gang)
{
    VEC_EACH (pod_set, &gang->pod_sets) {
        atom_drop(pod_set->name);
        labels_clear(&pod_set->labels);
        requirements_drop(pod_set->requirements);
    }
    VEC_CLEAR(&gang->pod_sets);
    atom_assign(&gang->problem, NULL);
}

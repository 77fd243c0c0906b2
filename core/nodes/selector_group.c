#include "core/nodes/selector_group.h"

/* Once a selector has used a label, pods are kept in buckets by it for good, hence this limit. */
enum { BUCKET_KEYS_MAX = 32 };

/* The pods, and the groups, that have or require one value of one label. */
struct bucket {
    struct shared shared;
    struct list postings, groups;
};

/* A pod's entry in a bucket. */
struct posting {
    struct list_link link;
    struct bucket *bucket;
    struct footprint *pod;
    struct posting *next; /* Of the same pod. */
};

struct namespace
{
    atom_t name;
    labels_t labels;
};

/* Returns a reference. A NULL namespace gives the index of all pods. */
static struct namespace_index *index_for(struct selector_groups *groups, atom_t namespace)
{
    if (!namespace)
        return &groups->all;
    struct namespace_index *index =
        SHARED_ENSURE(&groups->indexes, namespace, struct namespace_index);
    if (!index->namespace)
        index->namespace = atom_hold(namespace);
    return index;
}

static void index_drop(struct namespace_index *index)
{
    if (!index->namespace || !shared_drop(&index->shared))
        return;
    atoms_clear(&index->bucket_keys);
    atom_drop(index->namespace);
    free(index);
}

/* The pods of the bucket or, if that is NULL, of the whole index. The caller clears the list. */
static footprints_t list_pods(const struct selector_groups *groups,
                              const struct namespace_index *index, const struct bucket *bucket)
{
    footprints_t pods = {0};
    if (bucket) {
        LIST_EACH (posting, &bucket->postings, struct posting, link)
            VEC_PUSH(&pods, posting->pod);
    } else if (index->namespace) {
        LIST_EACH (pod, &index->pods, struct footprint, in_namespace)
            VEC_PUSH(&pods, pod);
    } else {
        LIST_EACH (pod, &groups->pods, struct footprint, enrolled)
            VEC_PUSH(&pods, pod);
    }
    return pods;
}

static struct bucket *bucket_for(struct selector_groups *groups,
                                 const struct namespace_index *index, struct label label)
{
    const void *key[] = {index, label.key, label.value};
    return SHARED_ENSURE(&groups->buckets, key, struct bucket);
}

static void bucket_drop(struct bucket *bucket)
{
    if (bucket && shared_drop(&bucket->shared))
        free(bucket);
}

struct pod_selection *selection_ensure(struct footprint *pod)
{
    if (!pod->selection)
        pod->selection = xcalloc(1, sizeof *pod->selection);
    return pod->selection;
}

/* The bucket that the pod is now in, or NULL. */
static struct bucket *post(struct selector_groups *groups, const struct namespace_index *index,
                           struct footprint *pod, atom_t key)
{
    atom_t value = labels_get(pod->labels, key);
    if (!value)
        return NULL;
    struct posting *posting = xmalloc(sizeof *posting);
    *posting = (struct posting){.bucket = bucket_for(groups, index, (struct label){key, value}),
                                .pod = pod,
                                .next = selection_of(pod)->postings};
    list_append(&posting->bucket->postings, &posting->link);
    selection_ensure(pod)->postings = posting;
    return posting->bucket;
}

const labels_t *groups_namespace_labels(const struct selector_groups *groups, atom_t name)
{
    static const labels_t none;
    const struct namespace *namespace = map_get(&groups->namespaces, name);
    return namespace ? &namespace->labels : &none;
}

/* For a pod's own required terms, kube-scheduler 1.34 also tries the namespace selector on no
 * labels at all, so one such as `env NotIn (prod)` takes in every namespace. The result borrows. */
static struct pod_filter filter_of(const struct pod_rule *rule, enum rule_use use)
{
    struct pod_filter filter = rule->pods;
    if (use == FOR_ITS_POD && rule->kind != RULE_PREFERENCE &&
        selector_matches(&filter.namespace_selector, &(labels_t){0}))
        filter.namespace_selector = (struct selector){0};
    return filter;
}

static bool filter_matches(const struct selector_groups *groups, const struct pod_filter *filter,
                           const struct footprint *pod)
{
    return pod->namespace && selector_matches(&filter->selector, pod->labels) &&
           (atoms_have(&filter->namespaces, pod->namespace) ||
            selector_matches(&filter->namespace_selector,
                             groups_namespace_labels(groups, pod->namespace)));
}

bool groups_rule_counts(const struct selector_groups *groups, const struct pod_rule *rule,
                        const struct footprint *pod)
{
    struct pod_filter filter = filter_of(rule, FOR_ITS_POD);
    return filter_matches(groups, &filter, pod);
}

static void admit_if_matching(const struct selector_groups *groups, struct selector_group *group,
                              struct footprint *pod)
{
    if (!VEC_ALL(filter, &group->filters, filter_matches(groups, filter, pod)))
        return;
    struct pod_selection *selection = selection_ensure(pod);
    size_t at = selection->groups.count;
    while (at > 0 && selection->groups.items[at - 1]->id > group->id)
        at--;
    VEC_INSERT(&selection->groups, at, group);
}

static void meet_groups(struct selector_groups *groups, const struct namespace_index *index,
                        struct footprint *pod)
{
    VEC_EACH (key, &index->bucket_keys) {
        const struct bucket *bucket = post(groups, index, pod, *key);
        if (!bucket)
            continue;
        LIST_EACH (group, &bucket->groups, struct selector_group, link)
            admit_if_matching(groups, group, pod);
    }
    LIST_EACH (group, &index->unbucketed, struct selector_group, link)
        admit_if_matching(groups, group, pod);
}

void groups_enrol(struct selector_groups *groups, struct footprint *pod)
{
    list_append(&groups->pods, &pod->enrolled);
    meet_groups(groups, &groups->all, pod);
    if (!pod->namespace)
        return;
    struct namespace_index *index = index_for(groups, pod->namespace);
    list_append(&index->pods, &pod->in_namespace);
    meet_groups(groups, index, pod);
}

static void leave_groups(struct pod_selection *selection)
{
    if (!selection)
        return;
    for (struct posting *posting; (posting = selection->postings);) {
        selection->postings = posting->next;
        list_remove(&posting->link);
        bucket_drop(posting->bucket);
        free(posting);
    }
    VEC_CLEAR(&selection->groups);
}

void groups_withdraw(struct footprint *pod)
{
    struct list *neighbours = pod->in_namespace.list;
    list_remove(&pod->enrolled);
    list_remove(&pod->in_namespace);
    leave_groups(pod->selection);
    if (neighbours)
        index_drop(CONTAINER_OF(neighbours, struct namespace_index, pods));
}

static void namespace_free(struct namespace *namespace)
{
    atom_drop(namespace->name);
    labels_clear(&namespace->labels);
    free(namespace);
}

bool groups_set_namespace(struct selector_groups *groups, atom_t name, const labels_t *labels)
{
    struct namespace *namespace = map_get(&groups->namespaces, name);
    if (namespace && labels && labels_equal(&namespace->labels, labels))
        return false;
    if (namespace) {
        map_remove(&groups->namespaces, name);
        namespace_free(namespace);
    }
    if (labels) {
        namespace = xcalloc(1, sizeof *namespace);
        namespace->name = atom_hold(name);
        labels_copy(&namespace->labels, labels);
        map_put(&groups->namespaces, name, namespace);
    }
    return groups->namespace_selectors > 0;
}

void groups_clear(struct selector_groups *groups)
{
    MAP_EACH (namespace, &groups->namespaces, struct namespace)
        namespace_free(namespace);
    map_clear(&groups->namespaces);
    map_clear(&groups->by_key);
    map_clear(&groups->buckets);
    map_clear(&groups->indexes);
    atoms_clear(&groups->all.bucket_keys);
    buffer_clear(&groups->key);
}

static bool bucket_by(struct selector_groups *groups, struct namespace_index *index, atom_t key)
{
    if (atoms_have(&index->bucket_keys, key))
        return true;
    if (index->bucket_keys.count == BUCKET_KEYS_MAX)
        return false;
    atoms_add(&index->bucket_keys, key);
    SCOPED_VEC footprints_t pods = list_pods(groups, index, NULL);
    VEC_EACH (pod, &pods)
        post(groups, index, *pod, key);
    return true;
}

/* The smallest bucket that holds all of the selector's pods, or NULL. */
static struct bucket *smallest_bucket(struct selector_groups *groups, struct namespace_index *index,
                                      const struct selector *selector)
{
    struct bucket *best = NULL;
    VEC_EACH (requirement, &selector->requirements) {
        if (requirement->op != OP_IN || requirement->values.count != 1 ||
            !bucket_by(groups, index, requirement->key))
            continue;
        struct bucket *bucket = bucket_for(
            groups, index, (struct label){requirement->key, requirement->values.items[0]});
        bool smaller = !best || bucket->postings.count < best->postings.count;
        bucket_drop(smaller ? best : bucket);
        best = smaller ? bucket : best;
    }
    return best;
}

struct selector_group *selector_group_for(struct selector_groups *groups,
                                          const struct requirements *requirements,
                                          const struct pod_rule *rule, enum rule_use use)
{
    struct buffer *key = &groups->key;
    buffer_truncate(key, 0);
    VEC_EACH (other, &requirements->pod_rules) {
        struct pod_filter filter = filter_of(other, use);
        if (pod_rule_goes_with(rule, other))
            pod_filter_key(&filter, key);
    }
    struct selector_group *group =
        SHARED_FIND(&groups->by_key, key->data, key->size, struct selector_group);
    if (group)
        return group;
    group = xmalloc(sizeof *group);
    struct namespace_index *index = index_for(groups, pod_filter_namespace(&rule->pods));
    *group =
        (struct selector_group){.id = ++groups->last_id,
                                .index = index,
                                .bucket = smallest_bucket(groups, index, &rule->pods.selector)};
    shared_add(&group->shared, &groups->by_key, key->data, key->size);
    VEC_EACH (other, &requirements->pod_rules) {
        if (!pod_rule_goes_with(rule, other))
            continue;
        struct pod_filter filter = filter_of(other, use), copy = {0};
        selector_extend(&copy.selector, &filter.selector);
        selector_extend(&copy.namespace_selector, &filter.namespace_selector);
        atoms_copy(&copy.namespaces, &filter.namespaces);
        groups->namespace_selectors += copy.namespace_selector.requirements.count;
        VEC_PUSH(&group->filters, copy);
    }
    list_append(group->bucket ? &group->bucket->groups : &index->unbucketed, &group->link);
    SCOPED_VEC footprints_t pods = list_pods(groups, index, group->bucket);
    VEC_EACH (pod, &pods)
        admit_if_matching(groups, group, *pod);
    return group;
}

void selector_group_drop(struct selector_groups *groups, struct selector_group *group)
{
    if (!shared_drop(&group->shared))
        return;
    SCOPED_VEC footprints_t pods = list_pods(groups, group->index, group->bucket);
    VEC_EACH (pod, &pods) {
        if ((*pod)->selection)
            VEC_REMOVE(&(*pod)->selection->groups, group);
    }
    list_remove(&group->link);
    bucket_drop(group->bucket);
    index_drop(group->index);
    VEC_EACH (filter, &group->filters) {
        groups->namespace_selectors -= filter->namespace_selector.requirements.count;
        pod_filter_clear(filter);
    }
    VEC_CLEAR(&group->filters);
    VEC_CLEAR(&group->domain_counts);
    free(group);
}

bool selector_group_has(const struct selector_group *group, const struct footprint *pod)
{
    return VEC_ANY(own, &selection_of(pod)->groups, *own == group);
}

footprints_t selector_group_members(const struct selector_groups *groups,
                                    const struct selector_group *group)
{
    footprints_t pods = list_pods(groups, group->index, group->bucket);
    uint32_t count = 0;
    VEC_EACH (pod, &pods) {
        if (selector_group_has(group, *pod))
            pods.items[count++] = *pod;
    }
    pods.count = count;
    return pods;
}

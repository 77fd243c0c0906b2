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
};

struct namespace
{
    atom_t name;
    labels_t labels;
};

static struct namespace_index *namespace_index_for(struct selector_groups *groups, atom_t namespace)
{
    struct namespace_index *index =
        namespace ? map_get_bytes(&groups->namespace_indexes, &namespace, sizeof namespace)
                  : &groups->all;
    if (!index) {
        index = xcalloc(1, sizeof *index);
        index->namespace = atom_hold(namespace);
        index->table = &groups->namespace_indexes;
        map_put_bytes(&groups->namespace_indexes, &index->namespace, sizeof namespace, index);
    }
    return index;
}

static void namespace_index_tidy(struct namespace_index *index)
{
    if (!index->namespace || index->pods.count || index->groups)
        return;
    map_remove_bytes(index->table, &index->namespace, sizeof index->namespace);
    atoms_clear(&index->bucket_keys);
    atom_drop(index->namespace);
    free(index);
}

static void namespace_index_visit(const struct selector_groups *groups,
                                  const struct namespace_index *index, footprint_visitor *visit,
                                  void *context)
{
    if (index->namespace) {
        LIST_EACH (pod, &index->pods, struct footprint, in_namespace)
            visit(pod, context);
    } else {
        LIST_EACH (pod, &groups->pods, struct footprint, enrolled)
            visit(pod, context);
    }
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

/* The bucket that the pod is now in, or NULL. */
static struct bucket *post(struct selector_groups *groups, const struct namespace_index *index,
                           struct footprint *pod, atom_t key)
{
    atom_t value = labels_get(pod->labels, key);
    if (!value)
        return NULL;
    struct posting *posting = xmalloc(sizeof *posting);
    *posting = (struct posting){.bucket = bucket_for(groups, index, (struct label){key, value}),
                                .pod = pod};
    list_append(&posting->bucket->postings, &posting->link);
    VEC_PUSH(&pod->postings, posting);
    return posting->bucket;
}

const labels_t *groups_namespace_labels(const struct selector_groups *groups, atom_t name)
{
    static const labels_t none;
    const struct namespace *namespace = map_get(&groups->namespaces, name);
    return namespace ? &namespace->labels : &none;
}

static bool in_namespaces(const struct selector_groups *groups, const struct pod_filter *filter,
                          atom_t name)
{
    if (!name || atoms_have(&filter->namespaces, name))
        return name != NULL;
    return selector_matches(&filter->namespace_selector, groups_namespace_labels(groups, name));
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
    return selector_matches(&filter->selector, pod->labels) &&
           in_namespaces(groups, filter, pod->namespace);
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
    VEC_EACH (filter, &group->filters) {
        if (!filter_matches(groups, filter, pod))
            return;
    }
    size_t at = pod->groups.count;
    while (at > 0 && pod->groups.items[at - 1]->id > group->id)
        at--;
    VEC_INSERT(&pod->groups, at, group);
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
    struct namespace_index *index = namespace_index_for(groups, pod->namespace);
    list_append(&index->pods, &pod->in_namespace);
    meet_groups(groups, index, pod);
}

void groups_withdraw(struct footprint *pod)
{
    struct namespace_index *index =
        pod->in_namespace.list ? CONTAINER_OF(pod->in_namespace.list, struct namespace_index, pods)
                               : NULL;
    list_remove(&pod->enrolled);
    list_remove(&pod->in_namespace);
    VEC_EACH (posting, &pod->postings) {
        list_remove(&(*posting)->link);
        bucket_drop((*posting)->bucket);
        free(*posting);
    }
    VEC_CLEAR(&pod->postings);
    VEC_CLEAR(&pod->groups);
    if (index)
        namespace_index_tidy(index);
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
    map_clear(&groups->namespace_indexes);
    atoms_clear(&groups->all.bucket_keys);
    buffer_clear(&groups->key);
}

struct sorting {
    struct selector_groups *groups;
    const struct namespace_index *index;
    atom_t key;
};

static void sort_into_bucket(struct footprint *pod, void *context)
{
    const struct sorting *sorting = context;
    post(sorting->groups, sorting->index, pod, sorting->key);
}

static bool bucket_by(struct selector_groups *groups, struct namespace_index *index, atom_t key)
{
    if (atoms_have(&index->bucket_keys, key))
        return true;
    if (index->bucket_keys.count == BUCKET_KEYS_MAX)
        return false;
    atoms_add(&index->bucket_keys, key);
    namespace_index_visit(groups, index, sort_into_bucket, &(struct sorting){groups, index, key});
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

static void visit_candidates(const struct selector_groups *groups,
                             const struct selector_group *group, footprint_visitor *visit,
                             void *context)
{
    if (group->bucket) {
        LIST_EACH (posting, &group->bucket->postings, struct posting, link)
            visit(posting->pod, context);
    } else {
        namespace_index_visit(groups, group->index, visit, context);
    }
}

struct founding {
    const struct selector_groups *groups;
    struct selector_group *group;
};

static void consider(struct footprint *pod, void *context)
{
    const struct founding *founding = context;
    admit_if_matching(founding->groups, founding->group, pod);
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
    struct namespace_index *index = namespace_index_for(groups, pod_filter_namespace(&rule->pods));
    *group =
        (struct selector_group){.id = ++groups->last_id,
                                .index = index,
                                .bucket = smallest_bucket(groups, index, &rule->pods.selector)};
    index->groups++;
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
    visit_candidates(groups, group, consider, &(struct founding){groups, group});
    return group;
}

static void dismiss(struct footprint *pod, void *group)
{
    VEC_REMOVE(&pod->groups, group);
}

void selector_group_drop(struct selector_groups *groups, struct selector_group *group)
{
    if (!shared_drop(&group->shared))
        return;
    visit_candidates(groups, group, dismiss, group);
    list_remove(&group->link);
    bucket_drop(group->bucket);
    group->index->groups--;
    namespace_index_tidy(group->index);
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
    VEC_EACH (own, &pod->groups) {
        if (*own == group)
            return true;
    }
    return false;
}

struct member_visit {
    const struct selector_group *group;
    footprint_visitor *visit;
    void *context;
};

static void visit_if_member(struct footprint *pod, void *context)
{
    const struct member_visit *members = context;
    if (selector_group_has(members->group, pod))
        members->visit(pod, members->context);
}

void selector_group_visit(const struct selector_groups *groups, const struct selector_group *group,
                          footprint_visitor *visit, void *context)
{
    visit_candidates(groups, group, visit_if_member, &(struct member_visit){group, visit, context});
}

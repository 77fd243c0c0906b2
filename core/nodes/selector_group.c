#include "core/nodes/selector_group.h"

/* A label that earns buckets keeps them, so their number must be bounded. */
enum { BUCKET_KEYS_MAX = 32 };

struct bucket {
    struct shared shared;
    struct list postings, groups;
};

struct posting {
    struct list_link link;
    struct bucket *bucket;
    struct ask *ask;
};

struct namespace
{
    atom_t name;
    labels_t labels;
};

static struct ward *ward_for(struct groups *groups, atom_t namespace)
{
    struct ward *ward =
        namespace ? map_get_bytes(&groups->wards, &namespace, sizeof namespace) : &groups->all;
    if (!ward) {
        ward = xcalloc(1, sizeof *ward);
        ward->namespace = atom_hold(namespace);
        ward->table = &groups->wards;
        map_put_bytes(&groups->wards, &ward->namespace, sizeof namespace, ward);
    }
    return ward;
}

static void ward_tidy(struct ward *ward)
{
    if (!ward->namespace || ward->asks.count || ward->groups)
        return;
    map_remove_bytes(ward->table, &ward->namespace, sizeof ward->namespace);
    atoms_clear(&ward->bucket_keys);
    atom_drop(ward->namespace);
    free(ward);
}

static void ward_visit(const struct groups *groups, const struct ward *ward,
                       void (*visit)(struct ask *ask, void *context), void *context)
{
    if (ward->namespace) {
        LIST_EACH (ask, &ward->asks, struct ask, in_ward)
            visit(ask, context);
    } else {
        LIST_EACH (ask, &groups->asks, struct ask, enrolled)
            visit(ask, context);
    }
}

static struct bucket *bucket_for(struct groups *groups, const struct ward *ward, struct label label)
{
    const void *key[] = {ward, label.key, label.value};
    struct bucket *bucket = SHARED_FIND(&groups->buckets, key, sizeof key, struct bucket);
    if (!bucket) {
        bucket = xcalloc(1, sizeof *bucket);
        shared_add(&bucket->shared, &groups->buckets, key, sizeof key);
    }
    return bucket;
}

static void bucket_drop(struct bucket *bucket)
{
    if (bucket && shared_drop(&bucket->shared))
        free(bucket);
}

/* The bucket that the ask is now in, or NULL. */
static struct bucket *post(struct groups *groups, const struct ward *ward, struct ask *ask,
                           atom_t key)
{
    atom_t value = labels_get(ask->labels, key);
    if (!value)
        return NULL;
    struct posting *posting = xmalloc(sizeof *posting);
    *posting = (struct posting){.bucket = bucket_for(groups, ward, (struct label){key, value}),
                                .ask = ask};
    list_append(&posting->bucket->postings, &posting->link);
    VEC_PUSH(&ask->postings, posting);
    return posting->bucket;
}

const labels_t *groups_namespace_labels(const struct groups *groups, atom_t name)
{
    static const labels_t none;
    const struct namespace *namespace = map_get(&groups->namespaces, name);
    return namespace ? &namespace->labels : &none;
}

static bool in_namespaces(const struct groups *groups, const struct pod_filter *filter, atom_t name)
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

static bool filter_matches(const struct groups *groups, const struct pod_filter *filter,
                           const struct ask *ask)
{
    return selector_matches(&filter->selector, ask->labels) &&
           in_namespaces(groups, filter, ask->namespace);
}

bool groups_rule_counts(const struct groups *groups, const struct pod_rule *rule,
                        const struct ask *ask)
{
    struct pod_filter filter = filter_of(rule, FOR_ITS_POD);
    return filter_matches(groups, &filter, ask);
}

static void admit_if_matching(const struct groups *groups, struct group *group, struct ask *ask)
{
    VEC_EACH (filter, &group->filters) {
        if (!filter_matches(groups, filter, ask))
            return;
    }
    size_t at = ask->groups.count;
    while (at > 0 && ask->groups.items[at - 1]->id > group->id)
        at--;
    VEC_INSERT(&ask->groups, at, group);
}

static void meet_groups(struct groups *groups, const struct ward *ward, struct ask *ask)
{
    VEC_EACH (key, &ward->bucket_keys) {
        const struct bucket *bucket = post(groups, ward, ask, *key);
        if (!bucket)
            continue;
        LIST_EACH (group, &bucket->groups, struct group, link)
            admit_if_matching(groups, group, ask);
    }
    LIST_EACH (group, &ward->unanchored, struct group, link)
        admit_if_matching(groups, group, ask);
}

void groups_enrol(struct groups *groups, struct ask *ask)
{
    list_append(&groups->asks, &ask->enrolled);
    meet_groups(groups, &groups->all, ask);
    if (!ask->namespace)
        return;
    struct ward *ward = ward_for(groups, ask->namespace);
    list_append(&ward->asks, &ask->in_ward);
    meet_groups(groups, ward, ask);
}

void groups_withdraw(struct ask *ask)
{
    struct ward *ward =
        ask->in_ward.list ? CONTAINER_OF(ask->in_ward.list, struct ward, asks) : NULL;
    list_remove(&ask->enrolled);
    list_remove(&ask->in_ward);
    VEC_EACH (posting, &ask->postings) {
        list_remove(&(*posting)->link);
        bucket_drop((*posting)->bucket);
        free(*posting);
    }
    VEC_CLEAR(&ask->postings);
    VEC_CLEAR(&ask->groups);
    if (ward)
        ward_tidy(ward);
}

static void namespace_free(struct namespace *namespace)
{
    atom_drop(namespace->name);
    labels_clear(&namespace->labels);
    free(namespace);
}

bool groups_set_namespace(struct groups *groups, atom_t name, const labels_t *labels)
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

void groups_clear(struct groups *groups)
{
    MAP_EACH (namespace, &groups->namespaces, struct namespace)
        namespace_free(namespace);
    map_clear(&groups->namespaces);
    map_clear(&groups->by_key);
    map_clear(&groups->buckets);
    map_clear(&groups->wards);
    atoms_clear(&groups->all.bucket_keys);
    buffer_clear(&groups->key);
}

struct sorting {
    struct groups *groups;
    const struct ward *ward;
    atom_t key;
};

static void sort_into_bucket(struct ask *ask, void *context)
{
    const struct sorting *sorting = context;
    post(sorting->groups, sorting->ward, ask, sorting->key);
}

static bool bucket_by(struct groups *groups, struct ward *ward, atom_t key)
{
    if (atoms_have(&ward->bucket_keys, key))
        return true;
    if (ward->bucket_keys.count == BUCKET_KEYS_MAX)
        return false;
    atoms_add(&ward->bucket_keys, key);
    ward_visit(groups, ward, sort_into_bucket, &(struct sorting){groups, ward, key});
    return true;
}

/* The smallest bucket that holds all of the selector's pods, or NULL. */
static struct bucket *anchor(struct groups *groups, struct ward *ward,
                             const struct selector *selector)
{
    struct bucket *best = NULL;
    VEC_EACH (requirement, &selector->requirements) {
        if (requirement->op != OP_IN || requirement->values.count != 1 ||
            !bucket_by(groups, ward, requirement->key))
            continue;
        struct bucket *bucket = bucket_for(
            groups, ward, (struct label){requirement->key, requirement->values.items[0]});
        bool smaller = !best || bucket->postings.count < best->postings.count;
        bucket_drop(smaller ? best : bucket);
        best = smaller ? bucket : best;
    }
    return best;
}

static void visit_candidates(const struct groups *groups, const struct group *group,
                             void (*visit)(struct ask *ask, void *context), void *context)
{
    if (group->bucket) {
        LIST_EACH (posting, &group->bucket->postings, struct posting, link)
            visit(posting->ask, context);
    } else {
        ward_visit(groups, group->ward, visit, context);
    }
}

struct founding {
    const struct groups *groups;
    struct group *group;
};

static void consider(struct ask *ask, void *context)
{
    const struct founding *founding = context;
    admit_if_matching(founding->groups, founding->group, ask);
}

struct group *group_for(struct groups *groups, const struct needs *needs,
                        const struct pod_rule *rule, enum rule_use use)
{
    struct buffer *key = &groups->key;
    buffer_truncate(key, 0);
    VEC_EACH (other, &needs->pod_rules) {
        struct pod_filter filter = filter_of(other, use);
        if (pod_rule_goes_with(rule, other))
            pod_filter_key(&filter, key);
    }
    struct group *group = SHARED_FIND(&groups->by_key, key->data, key->size, struct group);
    if (group)
        return group;
    group = xmalloc(sizeof *group);
    struct ward *ward = ward_for(groups, pod_filter_namespace(&rule->pods));
    *group = (struct group){.id = ++groups->last_id,
                            .ward = ward,
                            .bucket = anchor(groups, ward, &rule->pods.selector)};
    ward->groups++;
    shared_add(&group->shared, &groups->by_key, key->data, key->size);
    VEC_EACH (other, &needs->pod_rules) {
        if (!pod_rule_goes_with(rule, other))
            continue;
        struct pod_filter filter = filter_of(other, use), copy = {0};
        selector_extend(&copy.selector, &filter.selector);
        selector_extend(&copy.namespace_selector, &filter.namespace_selector);
        atoms_copy(&copy.namespaces, &filter.namespaces);
        groups->namespace_selectors += copy.namespace_selector.requirements.count;
        VEC_PUSH(&group->filters, copy);
    }
    list_append(group->bucket ? &group->bucket->groups : &ward->unanchored, &group->link);
    visit_candidates(groups, group, consider, &(struct founding){groups, group});
    return group;
}

static void dismiss(struct ask *ask, void *group)
{
    VEC_REMOVE(&ask->groups, group);
}

void group_drop(struct groups *groups, struct group *group)
{
    if (!shared_drop(&group->shared))
        return;
    visit_candidates(groups, group, dismiss, group);
    list_remove(&group->link);
    bucket_drop(group->bucket);
    group->ward->groups--;
    ward_tidy(group->ward);
    VEC_EACH (filter, &group->filters) {
        groups->namespace_selectors -= filter->namespace_selector.requirements.count;
        pod_filter_clear(filter);
    }
    VEC_CLEAR(&group->filters);
    VEC_CLEAR(&group->tallies);
    free(group);
}

bool group_has(const struct group *group, const struct ask *ask)
{
    VEC_EACH (own, &ask->groups) {
        if (*own == group)
            return true;
    }
    return false;
}

struct member_visit {
    const struct group *group;
    void (*visit)(struct ask *member, void *context);
    void *context;
};

static void visit_if_member(struct ask *ask, void *context)
{
    const struct member_visit *members = context;
    if (group_has(members->group, ask))
        members->visit(ask, members->context);
}

void group_visit(const struct groups *groups, const struct group *group,
                 void (*visit)(struct ask *member, void *context), void *context)
{
    visit_candidates(groups, group, visit_if_member, &(struct member_visit){group, visit, context});
}

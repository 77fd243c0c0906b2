#include "shim/store/namespace_limit.h"

#include "base/k8s/pod_request.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/store/state.h"

enum {
    /* Each extended resource adds an entry to the usage of every queue up to root. */
    RESOURCES_MAX = 256,
    RULES_MAX = 10000, /* Each affinity or spread rule keeps a count for every topology domain. */
    RULES_OF_LABEL_MAX = 256, /* Each rule is compared with every pod that has its label. */
    QUEUES_MAX = 10000,       /* One pod can make a placement rule create 32 queues. */
    CALL_BACK_AFTER_MS = SECOND_MS,
};

static const struct {
    int most;
    const char *what;
} amount_limits[AMOUNT_KINDS] = {
    [GANG_MEMBERS] = {GANG_SIZE_MAX, "members in the minimums of its gangs"},
    [DEMAND_PODS] = {2000, "demand pods for absent members of gangs"},
    [BUDGET_VALUES] = {10000, "values in the selectors of its disruption budgets"},
};

enum use_kind {
    USE_REQUIREMENTS,
    USE_RESOURCE,
    USE_COUNT,
    USE_RULE,
    USE_LABEL,
    USE_QUEUE,
    USE_KINDS
};

/* One reference-counted thing that a namespace uses, which holds references to its parts. The parts
 * of requirements are resources and counts, that of a count is its rule, that of a rule is the
 * label that it selects by, and that of a queue is its parent. */
struct use {
    struct shared shared;
    VEC(struct use *) parts;
};

struct namespace_limits {
    atom_t namespace;
    struct map uses[USE_KINDS];
    int64_t amounts[AMOUNT_KINDS];
    size_t usage_count;
    struct map shared_usages; /* By their requirements; see `is_shareable`. */
    struct list refused;
    struct timer timer;
};

struct limit_usage {
    size_t holders;
    bool is_shared;
    struct namespace_limits *limits;
    /* These references keep alive the atoms in the uses' keys. */
    VEC(struct requirements *) requirements;
    VEC(struct use *) uses;
    int64_t amounts[AMOUNT_KINDS];
    bool has_queue;
    atom_t refusal;
    struct list_link refused;
    void (*call_back)(struct shim *shim, void *holder);
    void *holder;
};

/* Returns true if that was the last reference. */
static bool use_drop(struct use *use)
{
    if (!shared_drop(&use->shared))
        return false;
    VEC_EACH (part, &use->parts)
        use_drop(*part);
    VEC_CLEAR(&use->parts);
    free(use);
    return true;
}

static struct use *use_for(struct namespace_limits *limits, enum use_kind kind, const void *key,
                           size_t size)
{
    struct use *use = SHARED_FIND(&limits->uses[kind], key, size, struct use);
    if (!use) {
        use = xcalloc(1, sizeof *use);
        shared_add(&use->shared, &limits->uses[kind], key, size);
    }
    return use;
}

static bool is_new(const struct use *use)
{
    return use->shared.references == 1;
}

static uint32_t rules_of(const struct namespace_limits *limits, struct label label)
{
    const struct shared *use = map_get_bytes(&limits->uses[USE_LABEL], &label, sizeof label);
    return use ? use->references : 0;
}

/* Returns the label that a rule is counted under: of those that it requires, the one with the
 * fewest rules so far. A rule that requires none, or that reaches other namespaces, counts under
 * the empty label. */
static struct label label_of(const struct namespace_limits *limits, const struct pod_rule *rule)
{
    struct label best = {0};
    if (pod_filter_namespace(&rule->pods) != limits->namespace)
        return best;
    VEC_EACH (requirement, &rule->pods.selector.requirements) {
        if (requirement->op != OP_IN || requirement->values.count != 1)
            continue;
        struct label label = {requirement->key, requirement->values.items[0]};
        if (!best.key || rules_of(limits, label) < rules_of(limits, best))
            best = label;
    }
    return best;
}

static bool refuse_label(struct label label, struct error *err)
{
    if (!label.key)
        return error_set(
            err,
            "%d different pod affinity terms and spread constraints that reach other namespaces or "
            "require no label to have one value; use matchLabels within the namespace",
            RULES_OF_LABEL_MAX);
    return error_set(err,
                     "%d different pod affinity terms and spread constraints that select by "
                     "%.320s=%.64s; use fewer, or add a rarer label to their matchLabels",
                     RULES_OF_LABEL_MAX, label.key, label.value);
}

static bool add_rule(struct namespace_limits *limits, struct use *whole,
                     const struct requirements *requirements, const struct pod_rule *rule,
                     struct error *err)
{
    SCOPED_BUFFER struct buffer key = {0};
    BUFFER_VALUE(&key, rule->kind);
    BUFFER_VALUE(&key, rule->topology_key);
    VEC_EACH (other, &requirements->pod_rules) {
        if (pod_rule_goes_with(rule, other))
            pod_filter_key(&other->pods, &key);
    }
    size_t rule_size = key.size;
    /* A spread constraint has separate counts for each set of eligible nodes. */
    if (rule->kind == RULE_SPREAD || rule->kind == RULE_SOFT_SPREAD) {
        uintptr_t scope[] = {(uintptr_t)requirements->nodes, rule->honor_affinity,
                             rule->honor_taints};
        BUFFER_VALUE(&key, scope);
        VEC_EACH (other, &requirements->pod_rules) {
            if (other->kind == rule->kind)
                BUFFER_VALUE(&key, other->topology_key);
        }
    }
    struct use *count = use_for(limits, USE_COUNT, key.data, key.size);
    VEC_PUSH(&whole->parts, count);
    if (!is_new(count))
        return true;
    if (limits->uses[USE_COUNT].count > RULES_MAX)
        return error_set(err, "%d different pod affinity terms and spread constraints; use fewer",
                         RULES_MAX);
    struct use *own = use_for(limits, USE_RULE, key.data, rule_size);
    VEC_PUSH(&count->parts, own);
    if (!is_new(own))
        return true;
    struct label label = label_of(limits, rule);
    VEC_PUSH(&own->parts, use_for(limits, USE_LABEL, &label, sizeof label));
    return rules_of(limits, label) <= RULES_OF_LABEL_MAX || refuse_label(label, err);
}

static bool add_requirements(struct limit_usage *limit_usage,
                             const struct requirements *requirements, struct error *err)
{
    struct namespace_limits *limits = limit_usage->limits;
    const void *key[] = {requirements};
    struct use *whole = use_for(limits, USE_REQUIREMENTS, key, sizeof key);
    VEC_PUSH(&limit_usage->uses, whole);
    if (!is_new(whole))
        return true;
    VEC_EACH (entry, &requirements->request) {
        if (!resource_is_basic(entry->name))
            VEC_PUSH(&whole->parts, use_for(limits, USE_RESOURCE, &entry->name, sizeof(atom_t)));
    }
    if (limits->uses[USE_RESOURCE].count > RESOURCES_MAX)
        return error_set(err, "%d different extended resources in its requests; use fewer",
                         RESOURCES_MAX);
    VEC_EACH (rule, &requirements->pod_rules) {
        if (!add_rule(limits, whole, requirements, rule, err))
            return false;
    }
    return true;
}

static struct use *use_of_queue(struct namespace_limits *limits, const char *path, size_t size)
{
    struct use *use = use_for(limits, USE_QUEUE, path, size);
    const char *dot = memrchr(path, '.', size);
    if (is_new(use) && dot)
        VEC_PUSH(&use->parts, use_of_queue(limits, path, (size_t)(dot - path)));
    return use;
}

static bool add_queue(struct limit_usage *limit_usage, const char *path, struct error *err)
{
    limit_usage->has_queue = true;
    VEC_PUSH(&limit_usage->uses, use_of_queue(limit_usage->limits, path, strlen(path)));
    return limit_usage->limits->uses[USE_QUEUE].count <= QUEUES_MAX ||
           error_set(err, "%d queues that rules create, with those above them; use fewer",
                     QUEUES_MAX);
}

static bool add_all(struct limit_usage *limit_usage, struct error *err)
{
    struct namespace_limits *limits = limit_usage->limits;
    for (enum amount_kind kind = 0; kind < AMOUNT_KINDS; kind++)
        limits->amounts[kind] += limit_usage->amounts[kind];
    for (enum amount_kind kind = 0; kind < AMOUNT_KINDS; kind++) {
        if (limits->amounts[kind] > amount_limits[kind].most)
            return error_set(err, "%d %s; use fewer", amount_limits[kind].most,
                             amount_limits[kind].what);
    }
    VEC_EACH (requirements, &limit_usage->requirements) {
        if (!add_requirements(limit_usage, *requirements, err))
            return false;
    }
    return true;
}

/* Returns true if the namespace now uses less of something. */
static bool remove_all(struct limit_usage *limit_usage)
{
    bool frees = false;
    for (enum amount_kind kind = 0; kind < AMOUNT_KINDS; kind++) {
        frees |= limit_usage->amounts[kind] > 0;
        limit_usage->limits->amounts[kind] -= limit_usage->amounts[kind];
    }
    VEC_EACH (use, &limit_usage->uses)
        frees |= use_drop(*use);
    VEC_CLEAR(&limit_usage->uses);
    return frees;
}

static void call_back(struct timer *timer, void *context)
{
    LIST_EACH (limit_usage, &CONTAINER_OF(timer, struct namespace_limits, timer)->refused,
               struct limit_usage, refused)
        limit_usage->call_back(context, limit_usage->holder);
}

static struct namespace_limits *limits_for(struct shim *shim, atom_t namespace)
{
    struct namespace_limits *limits = map_get(&shim->store.namespace_limits, namespace);
    if (!limits) {
        limits = xcalloc(1, sizeof *limits);
        limits->namespace = atom_hold(namespace);
        map_put(&shim->store.namespace_limits, namespace, limits);
    }
    limits->usage_count++;
    return limits;
}

static void limits_drop(struct shim *shim, struct namespace_limits *limits)
{
    if (--limits->usage_count)
        return;
    map_remove(&shim->store.namespace_limits, limits->namespace);
    timer_cancel(&shim->timers, &limits->timer);
    for (enum use_kind kind = 0; kind < USE_KINDS; kind++)
        map_clear(&limits->uses[kind]);
    map_clear(&limits->shared_usages);
    atom_drop(limits->namespace);
    free(limits);
}

static size_t key_size(size_t requirements_count)
{
    return requirements_count * sizeof(struct requirements *);
}

void namespace_limit_release(struct shim *shim, struct limit_usage **limit_usage)
{
    struct limit_usage *old = *limit_usage;
    if (!old)
        return;
    *limit_usage = NULL;
    if (--old->holders)
        return;
    struct namespace_limits *limits = old->limits;
    if (old->is_shared)
        map_remove_bytes(&limits->shared_usages, old->requirements.items,
                         key_size(old->requirements.count));
    list_remove(&old->refused);
    /* A timer batches many releases into one retry, since a retry walks all who were refused. */
    if (!old->refusal && remove_all(old) && limits->refused.count && !timer_is_set(&limits->timer))
        timer_set(&shim->timers, &limits->timer, shim->now_ms + CALL_BACK_AFTER_MS, call_back);
    limits_drop(shim, limits);
    VEC_EACH (requirements, &old->requirements)
        requirements_drop(*requirements);
    VEC_CLEAR(&old->requirements);
    atom_drop(old->refusal);
    free(old);
}

static bool is_ordinary(const struct requirements *requirements)
{
    VEC_EACH (entry, &requirements->request) {
        if (!resource_is_basic(entry->name))
            return false;
    }
    return !requirements->pod_rules.count;
}

/* Whether a second holder would use no more, so that one usage serves all who were given it. */
static bool is_shareable(const struct limit_request *request)
{
    return !request->created_queue &&
           memcmp(request->amounts, (int64_t[AMOUNT_KINDS]){0}, sizeof request->amounts) == 0;
}

static struct limit_usage *find_shared(const struct shim *shim, const struct limit_request *request)
{
    const struct namespace_limits *limits =
        map_get(&shim->store.namespace_limits, request->namespace);
    return limits && is_shareable(request)
               ? map_get_bytes(&limits->shared_usages, request->requirements,
                               key_size(request->requirements_count))
               : NULL;
}

static bool costs_nothing(const struct limit_request *request)
{
    for (size_t i = 0; i < request->requirements_count; i++) {
        if (!is_ordinary(request->requirements[i]))
            return false;
    }
    return is_shareable(request);
}

static bool fulfils(const struct limit_usage *limit_usage, const struct limit_request *request)
{
    bool same = !limit_usage->refusal && !limit_usage->has_queue && !request->created_queue &&
                memcmp(limit_usage->amounts, request->amounts, sizeof request->amounts) == 0 &&
                limit_usage->requirements.count == request->requirements_count;
    for (size_t i = 0; same && i < request->requirements_count; i++)
        same = limit_usage->requirements.items[i] == request->requirements[i];
    return same;
}

bool namespace_limit_request(struct shim *shim, struct limit_usage **limit_usage,
                             const struct limit_request *request)
{
    if (*limit_usage && fulfils(*limit_usage, request))
        return true;
    namespace_limit_release(shim, limit_usage);
    if (costs_nothing(request))
        return true;
    if ((*limit_usage = find_shared(shim, request))) {
        (*limit_usage)->holders++;
        return true;
    }
    struct limit_usage *fresh = *limit_usage = xmalloc(sizeof *fresh);
    *fresh = (struct limit_usage){.holders = 1,
                                  .limits = limits_for(shim, request->namespace),
                                  .call_back = request->call_back,
                                  .holder = request->holder};
    memcpy(fresh->amounts, request->amounts, sizeof request->amounts);
    for (size_t i = 0; i < request->requirements_count; i++) {
        shared_hold(&request->requirements[i]->shared);
        VEC_PUSH(&fresh->requirements, request->requirements[i]);
    }
    struct error err;
    if (add_all(fresh, &err) &&
        (!request->created_queue || add_queue(fresh, request->created_queue, &err))) {
        if ((fresh->is_shared = is_shareable(request)))
            map_put_bytes(&fresh->limits->shared_usages, fresh->requirements.items,
                          key_size(fresh->requirements.count), fresh);
        return true;
    }
    remove_all(fresh);
    SCOPED_TEXT char *refusal =
        xasprintf("namespace %s may have at most %s, or wait until others are gone",
                  request->namespace, err.text);
    fresh->refusal = atom_new(refusal);
    list_append(&fresh->limits->refused, &fresh->refused);
    return false;
}

const char *namespace_limit_refusal(const struct limit_usage *limit_usage)
{
    return limit_usage ? limit_usage->refusal : NULL;
}

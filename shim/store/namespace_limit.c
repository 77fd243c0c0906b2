#include "shim/store/namespace_limit.h"

#include "base/k8s/pod_request.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/store/state.h"

enum {
    RESOURCES_MAX = 256,      /* Each is one more entry in the usage of every queue up to root. */
    RULES_MAX = 10000,        /* Each has counts for every domain. */
    RULES_OF_LABEL_MAX = 256, /* Each is compared with every pod that has the label. */
    QUEUES_MAX = 10000,       /* One pod can have a rule create 32. */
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

enum use_kind { USE_NEEDS, USE_RESOURCE, USE_COUNT, USE_RULE, USE_LABEL, USE_QUEUE, USE_KINDS };

/* Something that a namespace has. Needs hold resources and counts, a count holds its rule, and a
 * rule the label that it goes by. A queue holds its parent. */
struct use {
    struct shared shared;
    VEC(struct use *) parts;
};

struct allowance {
    atom_t namespace;
    struct map uses[USE_KINDS];
    int64_t amounts[AMOUNT_KINDS];
    size_t grants;
    struct list refused;
    struct timer timer;
};

struct grant {
    struct allowance *allowance;
    VEC(struct requirements *) requirements; /* They keep alive the atoms in the uses' keys. */
    VEC(struct use *) uses;
    int64_t amounts[AMOUNT_KINDS];
    bool has_queue;
    atom_t refusal;
    struct list_link refused;
    void (*call_back)(struct shim *shim, void *holder);
    void *holder;
};

/* True if that was the last of it. */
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

static struct use *use_for(struct allowance *allowance, enum use_kind kind, const void *key,
                           size_t size)
{
    struct use *use = SHARED_FIND(&allowance->uses[kind], key, size, struct use);
    if (!use) {
        use = xcalloc(1, sizeof *use);
        shared_add(&use->shared, &allowance->uses[kind], key, size);
    }
    return use;
}

static bool is_new(const struct use *use)
{
    return use->shared.references == 1;
}

static uint32_t rules_of(const struct allowance *allowance, struct label label)
{
    const struct shared *use = map_get_bytes(&allowance->uses[USE_LABEL], &label, sizeof label);
    return use ? use->references : 0;
}

/* Of the labels that the rule requires, the one that the fewest go by. Rules that require none, or
 * that reach other tenants' pods, all go by the empty label. */
static struct label label_of(const struct allowance *allowance, const struct pod_rule *rule)
{
    struct label best = {0};
    if (pod_filter_namespace(&rule->pods) != allowance->namespace)
        return best;
    VEC_EACH (requirement, &rule->pods.selector.requirements) {
        if (requirement->op != OP_IN || requirement->values.count != 1)
            continue;
        struct label label = {requirement->key, requirement->values.items[0]};
        if (!best.key || rules_of(allowance, label) < rules_of(allowance, best))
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

static bool add_rule(struct allowance *allowance, struct use *whole,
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
    /* A spread is counted apart for each set of nodes. */
    if (rule->kind == RULE_SPREAD || rule->kind == RULE_SOFT_SPREAD) {
        uintptr_t scope[] = {(uintptr_t)requirements->nodes, rule->honor_affinity,
                             rule->honor_taints};
        BUFFER_VALUE(&key, scope);
        VEC_EACH (other, &requirements->pod_rules) {
            if (other->kind == rule->kind)
                BUFFER_VALUE(&key, other->topology_key);
        }
    }
    struct use *count = use_for(allowance, USE_COUNT, key.data, key.size);
    VEC_PUSH(&whole->parts, count);
    if (!is_new(count))
        return true;
    if (allowance->uses[USE_COUNT].count > RULES_MAX)
        return error_set(err, "%d different pod affinity terms and spread constraints; use fewer",
                         RULES_MAX);
    struct use *own = use_for(allowance, USE_RULE, key.data, rule_size);
    VEC_PUSH(&count->parts, own);
    if (!is_new(own))
        return true;
    struct label label = label_of(allowance, rule);
    VEC_PUSH(&own->parts, use_for(allowance, USE_LABEL, &label, sizeof label));
    return rules_of(allowance, label) <= RULES_OF_LABEL_MAX || refuse_label(label, err);
}

static bool add_needs(struct grant *grant, const struct requirements *requirements,
                      struct error *err)
{
    struct allowance *allowance = grant->allowance;
    const void *key[] = {requirements};
    struct use *whole = use_for(allowance, USE_NEEDS, key, sizeof key);
    VEC_PUSH(&grant->uses, whole);
    if (!is_new(whole))
        return true;
    VEC_EACH (entry, &requirements->request) {
        if (!resource_is_basic(entry->name))
            VEC_PUSH(&whole->parts, use_for(allowance, USE_RESOURCE, &entry->name, sizeof(atom_t)));
    }
    if (allowance->uses[USE_RESOURCE].count > RESOURCES_MAX)
        return error_set(err, "%d different extended resources in its requests; use fewer",
                         RESOURCES_MAX);
    VEC_EACH (rule, &requirements->pod_rules) {
        if (!add_rule(allowance, whole, requirements, rule, err))
            return false;
    }
    return true;
}

static struct use *use_of_queue(struct allowance *allowance, const char *path, size_t size)
{
    struct use *use = use_for(allowance, USE_QUEUE, path, size);
    const char *dot = memrchr(path, '.', size);
    if (is_new(use) && dot)
        VEC_PUSH(&use->parts, use_of_queue(allowance, path, (size_t)(dot - path)));
    return use;
}

static bool add_queue(struct grant *grant, const char *path, struct error *err)
{
    grant->has_queue = true;
    VEC_PUSH(&grant->uses, use_of_queue(grant->allowance, path, strlen(path)));
    return grant->allowance->uses[USE_QUEUE].count <= QUEUES_MAX ||
           error_set(err, "%d queues that rules create, with those above them; use fewer",
                     QUEUES_MAX);
}

static bool add_all(struct grant *grant, struct error *err)
{
    struct allowance *allowance = grant->allowance;
    for (enum amount_kind kind = 0; kind < AMOUNT_KINDS; kind++)
        allowance->amounts[kind] += grant->amounts[kind];
    for (enum amount_kind kind = 0; kind < AMOUNT_KINDS; kind++) {
        if (allowance->amounts[kind] > amount_limits[kind].most)
            return error_set(err, "%d %s; use fewer", amount_limits[kind].most,
                             amount_limits[kind].what);
    }
    VEC_EACH (requirements, &grant->requirements) {
        if (!add_needs(grant, *requirements, err))
            return false;
    }
    return true;
}

/* True if the namespace now has less. */
static bool remove_all(struct grant *grant)
{
    bool frees = false;
    for (enum amount_kind kind = 0; kind < AMOUNT_KINDS; kind++) {
        frees |= grant->amounts[kind] > 0;
        grant->allowance->amounts[kind] -= grant->amounts[kind];
    }
    VEC_EACH (use, &grant->uses)
        frees |= use_drop(*use);
    VEC_CLEAR(&grant->uses);
    return frees;
}

static void call_back(struct timer *timer, void *context)
{
    LIST_EACH (grant, &CONTAINER_OF(timer, struct allowance, timer)->refused, struct grant, refused)
        grant->call_back(context, grant->holder);
}

static struct allowance *allowance_for(struct shim *shim, atom_t namespace)
{
    struct allowance *allowance = map_get(&shim->store.allowances, namespace);
    if (!allowance) {
        allowance = xcalloc(1, sizeof *allowance);
        allowance->namespace = atom_hold(namespace);
        map_put(&shim->store.allowances, namespace, allowance);
    }
    allowance->grants++;
    return allowance;
}

static void allowance_drop(struct shim *shim, struct allowance *allowance)
{
    if (--allowance->grants)
        return;
    map_remove(&shim->store.allowances, allowance->namespace);
    timer_cancel(&shim->timers, &allowance->timer);
    for (enum use_kind kind = 0; kind < USE_KINDS; kind++)
        map_clear(&allowance->uses[kind]);
    atom_drop(allowance->namespace);
    free(allowance);
}

void allowance_release(struct shim *shim, struct grant **grant)
{
    struct grant *old = *grant;
    if (!old)
        return;
    *grant = NULL;
    struct allowance *allowance = old->allowance;
    list_remove(&old->refused);
    /* One call for many releases, since each walks all who wait. */
    if (!old->refusal && remove_all(old) && allowance->refused.count &&
        !timer_is_set(&allowance->timer))
        timer_set(&shim->timers, &allowance->timer, shim->now_ms + CALL_BACK_AFTER_MS, call_back);
    allowance_drop(shim, allowance);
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

static bool costs_nothing(const struct wish *wish)
{
    for (size_t i = 0; i < wish->needs_count; i++) {
        if (!is_ordinary(wish->requirements[i]))
            return false;
    }
    return !wish->created_queue &&
           memcmp(wish->amounts, (int64_t[AMOUNT_KINDS]){0}, sizeof wish->amounts) == 0;
}

static bool fulfils(const struct grant *grant, const struct wish *wish)
{
    bool same = !grant->refusal && !grant->has_queue && !wish->created_queue &&
                memcmp(grant->amounts, wish->amounts, sizeof wish->amounts) == 0 &&
                grant->requirements.count == wish->needs_count;
    for (size_t i = 0; same && i < wish->needs_count; i++)
        same = grant->requirements.items[i] == wish->requirements[i];
    return same;
}

bool allowance_ask(struct shim *shim, struct grant **grant, const struct wish *wish)
{
    if (*grant && fulfils(*grant, wish))
        return true;
    allowance_release(shim, grant);
    if (costs_nothing(wish))
        return true;
    struct grant *fresh = *grant = xmalloc(sizeof *fresh);
    *fresh = (struct grant){.allowance = allowance_for(shim, wish->namespace),
                            .call_back = wish->call_back,
                            .holder = wish->holder};
    memcpy(fresh->amounts, wish->amounts, sizeof wish->amounts);
    for (size_t i = 0; i < wish->needs_count; i++) {
        shared_hold(&wish->requirements[i]->shared);
        VEC_PUSH(&fresh->requirements, wish->requirements[i]);
    }
    struct error err;
    if (add_all(fresh, &err) &&
        (!wish->created_queue || add_queue(fresh, wish->created_queue, &err)))
        return true;
    remove_all(fresh);
    SCOPED_TEXT char *refusal =
        xasprintf("namespace %s may have at most %s, or wait until others are gone",
                  wish->namespace, err.text);
    fresh->refusal = atom_new(refusal);
    list_append(&fresh->allowance->refused, &fresh->refused);
    return false;
}

const char *grant_refusal(const struct grant *grant)
{
    return grant ? grant->refusal : NULL;
}

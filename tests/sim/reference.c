#include "tests/sim/reference.h"

static atom_t domain_of(const struct node *node, const struct pod_rule *rule)
{
    return labels_get(&node->spec.labels, rule->topology_key);
}

static bool share_domain(const struct node *a, const struct node *b, const struct pod_rule *rule)
{
    return domain_of(a, rule) && domain_of(a, rule) == domain_of(b, rule);
}

/* Leaves out the quirk of selectors that match an unlabelled namespace; none is drawn. */
static bool is_about(const struct core *core, const struct pod_rule *rule,
                     const struct footprint *pod)
{
    return pod->namespace && selector_matches(&rule->pods.selector, pod->labels) &&
           (atoms_have(&rule->pods.namespaces, pod->namespace) ||
            selector_matches(
                &rule->pods.namespace_selector,
                groups_namespace_labels(&core->nodes.topology.groups, pod->namespace)));
}

static amount_t taken_by_others(const struct footprint *pod, const struct node *node,
                                atom_t resource)
{
    amount_t sum = 0;
    EACH_ON_NODE (other, node)
        sum += other == pod ? 0 : resources_get(&other->requirements->request, resource);
    return sum;
}

static bool ports_clash(const struct footprint *pod, const struct footprint *other)
{
    VEC_EACH (a, &pod->requirements->ports) {
        VEC_EACH (b, &other->requirements->ports) {
            if (a->number == b->number && a->protocol == b->protocol &&
                (!a->ip || !b->ip || a->ip == b->ip))
                return true;
        }
    }
    return false;
}

static void add_volumes(const struct footprint *pod, atom_t driver, struct counts *volumes)
{
    for (size_t i = 0; pod->storage && i < pod->storage->attachments.count; i++) {
        if (pod->storage->attachments.items[i].driver == driver)
            counts_add(volumes, pod->storage->attachments.items[i].volume, 1);
    }
}

static bool is_claimed(const struct core *core, const struct footprint *pod, atom_t claim)
{
    LIST_EACH (other, &core->nodes.topology.groups.pods, struct footprint, enrolled) {
        if (other != pod && other->node && other->storage &&
            atoms_have(&other->storage->exclusive_pvcs, claim))
            return true;
    }
    return false;
}

static bool has_volumes(const struct core *core, const struct footprint *pod,
                        const struct node *node)
{
    const struct storage *storage = pod->storage;
    VEC_EACH (claim, &storage->exclusive_pvcs) {
        if (is_claimed(core, pod, *claim))
            return false;
    }
    VEC_EACH (limit, &node->spec.volume_limits) {
        SCOPED(counts_clear) struct counts volumes = {0};
        EACH_ON_NODE (other, node) {
            if (other != pod)
                add_volumes(other, limit->name, &volumes);
        }
        uint32_t before = volumes.size;
        add_volumes(pod, limit->name, &volumes);
        if (volumes.size > before && volumes.size * AMOUNT_ONE > limit->amount)
            return false;
    }
    return !storage->obstacle;
}

static bool is_spread(const struct pod_rule *rule)
{
    return rule->kind == RULE_SPREAD || rule->kind == RULE_SOFT_SPREAD;
}

static bool is_in_scope(const struct footprint *pod, const struct pod_rule *rule,
                        const struct node *node)
{
    if (!is_spread(rule))
        return domain_of(node, rule) != NULL;
    VEC_EACH (other, &pod->requirements->pod_rules) {
        if (other->kind == rule->kind && !domain_of(node, other))
            return false;
    }
    const struct node_rules *rules = pod->requirements->nodes;
    return (!rule->honor_affinity || node_rules_select(rules, node)) &&
           (!rule->honor_taints || !taints_barring(&node->spec.taints, &rules->tolerations));
}

/* Room that is reserved for another application's pod meets no affinity for other kinds of pods. */
static bool is_too_unsure(const struct core *core, const struct footprint *pod,
                          const struct pod_rule *rule, const struct footprint *other)
{
    return rule->kind == RULE_AFFINITY && other->kind == FOOTPRINT_RESERVATION &&
           other->app != pod->app && !is_about(core, rule, pod);
}

/* The pods that the rule is about, in the domain or, if that is NULL, in any. */
static int64_t count_near(const struct core *core, const struct footprint *pod,
                          const struct pod_rule *rule, atom_t domain)
{
    int64_t count = 0;
    VEC_EACH (node, &core->nodes.sorted) {
        if (!(*node)->footprints.count || (domain && domain_of(*node, rule) != domain) ||
            !is_in_scope(pod, rule, *node))
            continue;
        EACH_ON_NODE (other, *node)
            count += other != pod && !(is_spread(rule) && other->terminating) &&
                     !is_too_unsure(core, pod, rule, other) && is_about(core, rule, other);
    }
    return count;
}

static bool keeps_spread(const struct core *core, const struct footprint *pod,
                         const struct pod_rule *rule, const struct node *node)
{
    SCOPED(counts_clear) struct counts domains = {0};
    int64_t least = INT64_MAX;
    VEC_EACH (other, &core->nodes.sorted) {
        if (!is_in_scope(pod, rule, *other) || counts_get(&domains, domain_of(*other, rule)))
            continue;
        counts_add(&domains, domain_of(*other, rule), 1);
        int64_t count = least ? count_near(core, pod, rule, domain_of(*other, rule)) : 0;
        least = MIN(least, count);
    }
    if (!domains.size || domains.size < rule->min_domains)
        least = 0;
    return count_near(core, pod, rule, domain_of(node, rule)) + is_about(core, rule, pod) - least <=
           rule->max_skew;
}

/* A pod is drawn with one term of required affinity at most. */
static const char *own_rule_failure(const struct core *core, const struct footprint *pod,
                                    const struct pod_rule *rule, const struct node *node)
{
    atom_t domain = domain_of(node, rule);
    if (rule->kind == RULE_ANTI_AFFINITY)
        return domain && count_near(core, pod, rule, domain) ? "anti-affinity" : NULL;
    if (rule->kind != RULE_AFFINITY && rule->kind != RULE_SPREAD)
        return NULL;
    if (!domain)
        return "topology label";
    if (rule->kind == RULE_SPREAD)
        return keeps_spread(core, pod, rule, node) ? NULL : "spread";
    bool is_first = is_about(core, rule, pod) && !count_near(core, pod, rule, NULL);
    return is_first || count_near(core, pod, rule, domain) ? NULL : "affinity";
}

/* Of the rules of this kind by which pods around the node mean the pod: their weights, or count. */
static int64_t weigh_others_rules(const struct core *core, const struct footprint *pod,
                                  const struct node *node, enum pod_rule_kind kind)
{
    int64_t sum = 0;
    LIST_EACH (other, &core->nodes.topology.groups.pods, struct footprint, enrolled) {
        VEC_EACH (rule, &other->requirements->pod_rules) {
            if (rule->kind == kind && other != pod && other->node &&
                share_domain(other->node, node, rule) && is_about(core, rule, pod))
                sum += kind == RULE_PREFERENCE ? rule->weight : 1;
        }
    }
    return sum;
}

const char *reference_failure(const struct core *core, const struct footprint *pod,
                              const struct node *node)
{
    VEC_EACH (wanted, &pod->requirements->request) {
        if (taken_by_others(pod, node, wanted->name) + wanted->amount >
            resources_get(&node->spec.allocatable, wanted->name))
            return "room";
    }
    if (node_rules_judge(pod->requirements->nodes, node).cause)
        return "taints or node affinity";
    EACH_ON_NODE (other, node) {
        if (other != pod && ports_clash(pod, other))
            return "host ports";
    }
    if (reference_fallbacks(core, pod, node) < 0)
        return "devices";
    if (pod->storage && !has_volumes(core, pod, node))
        return "volumes";
    VEC_EACH (rule, &pod->requirements->pod_rules) {
        const char *failure = own_rule_failure(core, pod, rule, node);
        if (failure)
            return failure;
    }
    if (weigh_others_rules(core, pod, node, RULE_ANTI_AFFINITY))
        return "others' anti-affinity";
    const struct storage *storage = pod->storage;
    return storage && storage->find_volumes &&
                   storage->find_volumes(storage->context, &node->spec.labels, node->name)
               ? OUT_OF_REACH
               : NULL;
}

static amount_t presumed_use(const struct node *node, atom_t resource)
{
    amount_t sum = 0, absent = 0;
    if (strcmp(resource, "cpu") == 0)
        absent = AMOUNT_ONE / 10;
    else if (strcmp(resource, "memory") == 0)
        absent = AMOUNT_ONE * (200 << 20);
    EACH_ON_NODE (pod, node) {
        amount_t own = resources_get(&pod->requirements->request, resource);
        sum += own || !pod->namespace ? own : absent;
    }
    return sum;
}

static double fullness_of(const struct core_policy *policy, const struct node *node)
{
    double sum = 0, weights = 0;
    VEC_EACH (weight, &policy->node_weights) {
        amount_t capacity = resources_get(&node->spec.allocatable, weight->name);
        if (!capacity)
            continue;
        sum += (double)weight->amount * (double)presumed_use(node, weight->name) / (double)capacity;
        weights += (double)weight->amount;
    }
    return weights > 0 ? sum / weights : 0;
}

/* Lower is better, and each key only breaks the ties of those before it. */
enum key {
    PREFERENCE,
    AFFINITY,
    SPREAD,
    ALL_ON_NODE,
    LOSS,
    FREE,
    IN_ZONE,
    ON_NODE,
    FULLNESS,
    KEYS
};

static void rank(const struct core *core, const struct core_policy *policy,
                 const struct footprint *pod, const struct node *node, double keys[KEYS])
{
    keys[PREFERENCE] = -(double)node_rules_preference(pod->requirements->nodes, node);
    keys[AFFINITY] = -(double)weigh_others_rules(core, pod, node, RULE_PREFERENCE);
    keys[AFFINITY] += 100 * reference_fallbacks(core, pod, node);
    VEC_EACH (rule, &pod->requirements->pod_rules) {
        atom_t domain = domain_of(node, rule);
        if (rule->kind == RULE_PREFERENCE)
            keys[AFFINITY] -=
                domain ? (double)(rule->weight * count_near(core, pod, rule, domain)) : 0;
        else if (rule->kind == RULE_SOFT_SPREAD)
            keys[SPREAD] +=
                is_in_scope(pod, rule, node) ? (double)count_near(core, pod, rule, domain) : 1e9;
    }
    keys[FULLNESS] = fullness_of(policy, node) * (policy->binpacking ? -1 : 1);
    struct stranding stranding = reference_stranding(core, pod, node);
    keys[LOSS] = stranding.loss;
    keys[FREE] = (double)stranding.free;
    if (policy->binpacking || !footprint_controller(pod))
        return;
    double replicas = 0;
    LIST_EACH (other, &core->nodes.topology.groups.pods, struct footprint, enrolled) {
        if (footprint_controller(other) != footprint_controller(pod) || !other->node)
            continue;
        replicas += other->node->present;
        keys[ON_NODE] += other->node == node;
        keys[IN_ZONE] += other->node->present && other->node->spec.zone == node->spec.zone;
    }
    keys[ALL_ON_NODE] = pod->is_replica && replicas > 0 && keys[ON_NODE] == replicas;
}

bool reference_prefers(const struct core *core, const struct core_policy *policy,
                       const struct footprint *pod, const struct node *a, const struct node *b)
{
    double left[KEYS] = {0}, right[KEYS] = {0};
    rank(core, policy, pod, a, left);
    rank(core, policy, pod, b, right);
    for (enum key key = 0; key < KEYS; key++) {
        if (key == LOSS && reference_has_all_pools_taken(core))
            return false;
        /* Rounding may decide between nodes that are all but equal in loss or fullness. */
        if (left[key] != right[key])
            return left[key] < right[key] - 1e-9;
    }
    return strcmp(a->name, b->name) < 0;
}

static bool includes(const struct payer *payer, const struct app *app)
{
    const struct queue *queue = app->queue;
    while (queue && queue != payer->queue)
        queue = queue->parent;
    if (!queue || payer->kind == ACCOUNT_QUEUE)
        return queue != NULL;
    return payer->name == (payer->kind == ACCOUNT_USER
                               ? app->submitter->user
                               : account_group_of(app->queue, &app->submitter->groups));
}

void reference_add_usage(const struct core *core, const struct payer *payer,
                         enum reservations reservations, resources_t *sum)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        if (!includes(payer, app))
            continue;
        EACH_PLACED (pod, app) {
            if (is_paid(pod) && (reservations == WITH_RESERVATIONS || as_pod(pod)))
                resources_add(sum, requirements_charge(pod->requirements), 1);
        }
    }
}

/* That its pods have run and now all wait is history, which no recount can tell. */
static bool is_running(const struct app *app)
{
    EACH_PLACED (pod, app) {
        if (as_pod(pod) && (pod->priority >= 0 || !pod->disruption->leaves_by_ms))
            return true;
    }
    return app->running &&
           (app->pod_count || app_placed(app)->count || app_progress(app)->vacancies);
}

int64_t reference_running(const struct core *core, const struct payer *payer)
{
    SCOPED(counts_clear) struct counts revision_groups = {0};
    LIST_EACH (app, &core->apps, struct app, link) {
        if (is_running(app) && includes(payer, app))
            counts_add(&revision_groups,
                       app_progress(app)->revision_group ? app_progress(app)->revision_group
                                                         : app->name,
                       1);
    }
    return revision_groups.size;
}

#include "core/nodes/fit.h"

#include "base/text.h"
#include "core/pending/state.h"

#define FITS ((struct filter_failure){.cause = CAUSE_NONE})
/* Worse than any count of pods. */
#define UNLABELLED_PENALTY (INT64_C(1) << 32)

struct probe {
    const struct core *core;
    const struct shape *shape;
    const struct pod_info *pod;
    const struct index_memo *memo; /* Of the search that found the node, or NULL. */
};

static struct filter_failure judge_ports(const struct requirements *requirements,
                                         const struct node *node)
{
    VEC_EACH (wanted, &requirements->ports) {
        VEC_EACH (each, &node->ports) {
            const struct host_port *used = *each;
            if (used->number == wanted->number && used->protocol == wanted->protocol &&
                (!used->ip || !wanted->ip || used->ip == wanted->ip))
                return (struct filter_failure){CAUSE_PORT, wanted->protocol,
                                               (uint64_t)wanted->number};
        }
    }
    return FITS;
}

static struct filter_failure judge_room(const struct requirements *requirements,
                                        const struct node *node)
{
    struct filter_failure failure = FITS;
    for (size_t i = 0; i < requirements->request.count; i++) {
        const struct resource *wanted = &requirements->request.items[i];
        if (wanted->amount > node_free_amount(node, wanted->name)) {
            failure.cause = CAUSE_ROOM;
            failure.number |= i < 64 ? UINT64_C(1) << i : 0;
        }
    }
    return failure;
}

static struct filter_failure judge_storage(const struct nodes *nodes, const struct storage *storage,
                                           const struct node *node)
{
    VEC_EACH (claim, &storage->exclusive_pvcs) {
        if (counts_get(&nodes->exclusive_pvcs, *claim))
            return (struct filter_failure){.cause = CAUSE_PVC_IN_USE, .subject = *claim};
    }
    atom_t driver = atoms_first_missing(&node->spec.volume_drivers, &storage->drivers);
    if (driver)
        return (struct filter_failure){.cause = CAUSE_VOLUME_DRIVER, .subject = driver};
    VEC_EACH (limit, &node->spec.volume_limits) {
        int64_t added = 0;
        VEC_EACH (attachment, &storage->attachments)
            added += attachment->driver == limit->name &&
                     !counts_get(&node->volumes, attachment->volume);
        if (added && (added + counts_get(&node->volumes_per_driver, limit->name)) * AMOUNT_ONE >
                         limit->amount)
            return (struct filter_failure){.cause = CAUSE_VOLUME_LIMIT, .subject = limit->name};
    }
    atom_t claim = storage->find_volumes
                       ? storage->find_volumes(storage->context, &node->spec.labels, node->name)
                       : NULL;
    return claim ? (struct filter_failure){.cause = CAUSE_VOLUME_REACH, .subject = claim} : FITS;
}

static int64_t least_in_scope(struct domain_counts *counts)
{
    return counts_least(&counts->by_domain, counts->scope->domains.size);
}

static bool keeps_spread(const struct check *check, const struct pod_info *pod, atom_t domain)
{
    struct domain_counts *counts = check->counts;
    int64_t least =
        counts->scope->domains.size < check->rule->min_domains ? 0 : least_in_scope(counts);
    return counts_get(&counts->by_domain, domain) + selector_group_has(counts->group, pod) -
               least <=
           check->rule->max_skew;
}

/* The first of a set of pods that want each other must be allowed somewhere. */
static bool is_first_of_its_kind(const struct probe *probe)
{
    VEC_EACH (check, &probe->shape->checks) {
        if (check->rule->kind == RULE_AFFINITY &&
            (check->counts->by_domain.size ||
             !selector_group_has(check->counts->group, probe->pod)))
            return false;
    }
    return true;
}

static enum cause judge_check(const struct probe *probe, const struct check *check,
                              const struct node *node)
{
    enum pod_rule_kind kind = check->rule->kind;
    if (kind == RULE_ANTI_AFFINITY)
        return domain_count_at(check->counts, node) ? CAUSE_ANTI_AFFINITY : CAUSE_NONE;
    if (kind != RULE_SPREAD && kind != RULE_AFFINITY)
        return CAUSE_NONE;
    atom_t domain = labels_get(&node->spec.labels, check->rule->topology_key);
    if (!domain)
        return CAUSE_TOPOLOGY_LABEL;
    if (kind == RULE_SPREAD)
        return keeps_spread(check, probe->pod, domain) ? CAUSE_NONE : CAUSE_SPREAD;
    return counts_get(&check->counts->by_domain, domain) || is_first_of_its_kind(probe)
               ? CAUSE_NONE
               : CAUSE_AFFINITY;
}

static struct filter_failure judge_neighbours(const struct probe *probe, const struct node *node)
{
    VEC_EACH (check, &probe->shape->checks) {
        enum cause cause = judge_check(probe, check, node);
        if (cause)
            return (struct filter_failure){.cause = cause, .subject = check->rule->topology_key};
    }
    VEC_EACH (group, &probe->pod->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if ((*counts)->kind == COUNT_ANTI_AFFINITY && domain_count_at(*counts, node))
                return (struct filter_failure){.cause = CAUSE_REPELLED,
                                               .subject = (*counts)->topology_key};
        }
    }
    return FITS;
}

/* The filters whose verdict changes as pods come and go. */
static struct filter_failure judge_occupancy(const struct probe *probe, const struct node *node)
{
    const struct shape *shape = probe->shape;
    struct filter_failure failure = judge_ports(shape->requirements, node);
    if (!failure.cause && !(probe->memo && probe->memo->is_whole))
        failure = judge_room(shape->requirements, node);
    if (!failure.cause && shape->storage)
        failure = judge_storage(&probe->core->nodes, shape->storage, node);
    return failure.cause ? failure : judge_neighbours(probe, node);
}

static bool waits_for_pvc(const struct shape *shape)
{
    return shape->storage && shape->storage->obstacle;
}

struct filter_failure fit_judge(const struct core *core, const struct shape *shape,
                                const struct pod_info *pod, const struct node *node)
{
    if (waits_for_pvc(shape))
        return (struct filter_failure){.cause = CAUSE_PVC, .subject = shape->storage->obstacle};
    struct filter_failure failure = node_rules_judge(shape->requirements->nodes, node);
    return failure.cause ? failure : judge_occupancy(&(struct probe){core, shape, pod}, node);
}

static void count_failures_in(const struct probe *probe, const struct tier *tier,
                              failure_counts_t *failures)
{
    const struct core *core = probe->core;
    const struct requirements *requirements = probe->shape->requirements;
    struct index_gauge gauge;
    /* Most nodes lack room, which the index can tell without a look at the node. */
    bool is_gauged = !requirements->ports.count &&
                     node_index_gauge(&core->index, &requirements->request, &gauge);
    for (size_t slot = 0; (slot = bitmap_next(&tier->nodes, slot)) != SIZE_MAX; slot++) {
        struct filter_failure failure = {CAUSE_ROOM};
        failure.number = is_gauged ? node_index_lacks(&core->index, &gauge, slot) : 0;
        if (!failure.number)
            failure = judge_occupancy(probe, core->nodes.slots.items[slot]);
        /* Or the shape overslept. Volumes are looked up in the shim, which may know more by now. */
        assert(failure.cause || probe->shape->storage);
        if (failure.cause)
            failure_counts_add(failures, &failure, node_index_name_order(&core->index, slot));
    }
}

void fit_count_failures(struct core *core, const struct shape *shape, const struct pod_info *pod,
                        failure_counts_t *failures)
{
    if (waits_for_pvc(shape)) {
        if (core->nodes.sorted.count)
            VEC_PUSH(failures, {{CAUSE_PVC, shape->storage->obstacle}, core->nodes.sorted.count});
        return;
    }
    node_index_refresh(&core->index, &core->nodes);
    core->work += (uint64_t)core->nodes.sorted.count * (1 + shape->checks.count);
    VEC_EACH (tier, &shape->cache->tiers)
        count_failures_in(&(struct probe){core, shape, pod}, tier, failures);
    const failure_counts_t *barred = filter_cache_barred(shape->cache, &core->nodes);
    VEC_EACH (entry, barred)
        VEC_PUSH(failures, *entry);
}

bool fit_is_possible(const struct shape *shape, const struct node *node)
{
    return !waits_for_pvc(shape) && filter_cache_allow(shape->cache, node) &&
           !judge_room(shape->requirements, node).cause;
}

/* Replicas in the zone matter more than those on the node. */
static int64_t replica_penalty(int64_t on_node, int64_t in_zone)
{
    return in_zone << 32 | on_node;
}

/* NULL if they are not spread out. */
static struct replicas *replicas_of(const struct probe *probe)
{
    return probe->core->index.binpacking ? NULL : probe->pod->replicas;
}

static void rank_neighbours(const struct probe *probe, const struct node *node, struct rank *rank)
{
    rank->affinity = rank->spread = 0;
    VEC_EACH (check, &probe->shape->checks) {
        if (check->rule->kind == RULE_PREFERENCE)
            rank->affinity -= check->rule->weight * domain_count_at(check->counts, node);
        else if (check->rule->kind == RULE_SOFT_SPREAD)
            rank->spread += bitmap_has(&check->counts->scope->nodes, node->slot)
                                ? domain_count_at(check->counts, node)
                                : UNLABELLED_PENALTY;
    }
    VEC_EACH (group, &probe->pod->groups) {
        VEC_EACH (counts, &(*group)->domain_counts)
            rank->affinity -=
                (*counts)->kind == COUNT_PREFERENCES ? domain_count_at(*counts, node) : 0;
    }
}

static bool judge_and_rank(const struct node *node, struct rank *rank, const void *context)
{
    const struct probe *probe = context;
    if (judge_occupancy(probe, node).cause)
        return false;
    rank_neighbours(probe, node, rank);
    const struct replicas *replicas = replicas_of(probe);
    if (replicas)
        rank->replicas = replica_penalty(counts_get(&replicas->per_node, node),
                                         counts_get(&replicas->per_zone, node->spec.zone));
    return true;
}

static struct rank best_possible(const struct probe *probe)
{
    struct rank floor = {0};
    VEC_EACH (check, &probe->shape->checks) {
        if (check->rule->kind == RULE_PREFERENCE && check->rule->weight > 0)
            floor.affinity -= check->rule->weight * counts_most(&check->counts->by_domain);
        else if (check->rule->kind == RULE_SOFT_SPREAD)
            floor.spread += least_in_scope(check->counts);
    }
    VEC_EACH (group, &probe->pod->groups) {
        VEC_EACH (counts, &(*group)->domain_counts)
            floor.affinity -=
                (*counts)->kind == COUNT_PREFERENCES ? counts_most(&(*counts)->by_domain) : 0;
    }
    struct replicas *replicas = replicas_of(probe);
    const struct nodes *nodes = &probe->core->nodes;
    if (replicas)
        floor.replicas = replica_penalty(counts_least(&replicas->per_node, nodes->sorted.count),
                                         counts_least(&replicas->per_zone, nodes->zones.size));
    return floor;
}

struct filter_failure fit_judge_neighbours(const struct core *core, const struct shape *shape,
                                           const struct pod_info *pod, const struct node *node)
{
    return judge_neighbours(&(struct probe){core, shape, pod}, node);
}

/* Lists the domains that have such pods, or for a spread those that have too many. */
static void require_domains(const struct probe *probe, const struct domain_counts *counts,
                            const struct check *spread, enum operator_kind op,
                            struct selector *selector)
{
    if (op == OP_NOT_IN && text_equal(counts->topology_key, HOST_LABEL))
        return;
    count_list_t domains = counts_rank(&counts->by_domain);
    struct requirement *requirement = NULL;
    VEC_EACH (domain, &domains) {
        if (spread && keeps_spread(spread, probe->pod, domain->key))
            continue;
        requirement =
            requirement ? requirement : selector_require(selector, counts->topology_key, op);
        atoms_add(&requirement->values, domain->key);
    }
    VEC_CLEAR(&domains);
}

void fit_require_domains(const struct core *core, const struct shape *shape,
                         const struct pod_info *pod, struct selector *selector)
{
    struct probe probe = {core, shape, pod};
    VEC_EACH (check, &shape->checks) {
        enum pod_rule_kind kind = check->rule->kind;
        if (kind == RULE_ANTI_AFFINITY || kind == RULE_SPREAD)
            require_domains(&probe, check->counts, kind == RULE_SPREAD ? check : NULL, OP_NOT_IN,
                            selector);
        else if (kind == RULE_AFFINITY && check->counts->by_domain.size)
            require_domains(&probe, check->counts, NULL, OP_IN, selector);
        else if (kind == RULE_AFFINITY && !is_first_of_its_kind(&probe))
            selector->matches_nothing = true;
    }
    VEC_EACH (group, &pod->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if ((*counts)->kind == COUNT_ANTI_AFFINITY)
                require_domains(&probe, *counts, NULL, OP_NOT_IN, selector);
        }
    }
}

struct node_score fit_score(const struct core *core, const struct shape *shape,
                            const struct pod_info *pod, const struct node *node)
{
    struct rank rank;
    rank_neighbours(&(struct probe){core, shape, pod}, node, &rank);
    return (struct node_score){node_rules_score(shape->requirements->nodes, node), rank.affinity,
                               rank.spread};
}

struct node_score fit_best_score(const struct core *core, const struct shape *shape,
                                 const struct pod_info *pod)
{
    struct rank floor = best_possible(&(struct probe){core, shape, pod});
    return (struct node_score){0, floor.affinity, floor.spread};
}

int64_t fit_count(const struct node *node, const resources_t *request, const resources_t *taken)
{
    amount_t count = INT32_MAX;
    VEC_EACH (wanted, request) {
        amount_t room =
            node_free_amount(node, wanted->name) - (taken ? resources_get(taken, wanted->name) : 0);
        count = MIN(count, room < wanted->amount ? 0 : room / wanted->amount);
    }
    return (int64_t)count;
}

static int64_t rivals_displaced(const struct shape *shape, const struct shape *rival,
                                const struct node *node)
{
    if (!rival || !filter_cache_allow(rival->cache, node))
        return 0;
    return fit_count(node, &rival->requirements->request, NULL) -
           fit_count(node, &rival->requirements->request, &shape->requirements->request);
}

struct node *fit_choose_tightest(struct core *core, const struct shape *shape,
                                 const struct pod_info *pod, const struct bitmap *within,
                                 const struct shape *rival)
{
    struct node *best = NULL;
    double best_fill = -1;
    int64_t fewest = INT64_MAX;
    core->work += (uint64_t)core->nodes.sorted.count * WORK_TO_JUDGE;
    VEC_EACH (node, &core->nodes.sorted) {
        double fill = 0;
        if (within && !bitmap_has(within, (*node)->slot))
            continue;
        VEC_EACH (wanted, &shape->requirements->request) {
            amount_t room = node_free_amount(*node, wanted->name);
            fill = MAX(fill, amount_to_double(wanted->amount) / amount_to_double(MAX(room, 1)));
        }
        if (fill > 1)
            continue;
        int64_t displaced = rivals_displaced(shape, rival, *node);
        if ((displaced != fewest ? displaced < fewest : fill > best_fill) &&
            !fit_judge(core, shape, pod, *node).cause) {
            fewest = displaced;
            best = *node;
            best_fill = fill;
        }
    }
    return best;
}

struct node *fit_choose(struct core *core, struct shape *shape, const struct pod_info *pod,
                        const struct bitmap *within)
{
    if (waits_for_pvc(shape))
        return NULL;
    struct probe probe = {core, shape, pod};
    struct node_query query = {.request = &shape->requirements->request,
                               .within = within,
                               .floor = best_possible(&probe),
                               .judge = judge_and_rank,
                               .context = &probe};
    for (size_t i = 0; i < shape->cache->tiers.count; i++) {
        if (i == shape->memos.count)
            VEC_PUSH(&shape->memos, {0});
        query.among = &shape->cache->tiers.items[i].nodes;
        probe.memo = query.memo = &shape->memos.items[i];
        struct node *node = node_index_search(&core->index, &core->nodes, &query);
        core->work += core->index.examined * (1 + shape->checks.count);
        if (node)
            return node;
    }
    return NULL;
}

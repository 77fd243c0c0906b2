#include "core/nodes/fit.h"

#include "base/text.h"
#include "core/pending/state.h"

#define FITS ((struct misfit){.cause = CAUSE_NONE})
/* Worse than any count of pods. */
#define UNLABELLED_PENALTY (INT64_C(1) << 32)

struct probe {
    const struct core *core;
    const struct shape *shape;
    const struct ask *ask;
    const struct index_memo *memo; /* Of the search that found the node, or NULL. */
};

static struct misfit judge_ports(const struct needs *needs, const struct node *node)
{
    VEC_EACH (wanted, &needs->ports) {
        VEC_EACH (each, &node->ports) {
            const struct host_port *used = *each;
            if (used->number == wanted->number && used->protocol == wanted->protocol &&
                (!used->ip || !wanted->ip || used->ip == wanted->ip))
                return (struct misfit){CAUSE_PORT, wanted->protocol, (uint64_t)wanted->number};
        }
    }
    return FITS;
}

static struct misfit judge_room(const struct needs *needs, const struct node *node)
{
    struct misfit misfit = FITS;
    for (size_t i = 0; i < needs->request.count; i++) {
        const struct resource *wanted = &needs->request.items[i];
        if (wanted->amount > node_free_amount(node, wanted->name)) {
            misfit.cause = CAUSE_ROOM;
            misfit.number |= i < 64 ? UINT64_C(1) << i : 0;
        }
    }
    return misfit;
}

static struct misfit judge_storage(const struct fleet *fleet, const struct storage *storage,
                                   const struct node *node)
{
    VEC_EACH (claim, &storage->exclusive_claims) {
        if (counts_get(&fleet->exclusive_claims, *claim))
            return (struct misfit){.cause = CAUSE_CLAIM_IN_USE, .subject = *claim};
    }
    atom_t driver = atoms_first_missing(&node->spec.volume_drivers, &storage->drivers);
    if (driver)
        return (struct misfit){.cause = CAUSE_VOLUME_DRIVER, .subject = driver};
    VEC_EACH (limit, &node->spec.volume_limits) {
        int64_t added = 0;
        VEC_EACH (attachment, &storage->attachments)
            added += attachment->driver == limit->name &&
                     !counts_get(&node->volumes, attachment->volume);
        if (added && (added + counts_get(&node->volumes_per_driver, limit->name)) * AMOUNT_ONE >
                         limit->amount)
            return (struct misfit){.cause = CAUSE_VOLUME_LIMIT, .subject = limit->name};
    }
    atom_t claim = storage->find_volumes
                       ? storage->find_volumes(storage->context, &node->spec.labels, node->name)
                       : NULL;
    return claim ? (struct misfit){.cause = CAUSE_VOLUME_REACH, .subject = claim} : FITS;
}

static int64_t least_in_scope(struct tally *tally)
{
    return counts_least(&tally->counts, tally->scope->domains.size);
}

static bool keeps_spread(const struct check *check, const struct ask *ask, atom_t domain)
{
    struct tally *tally = check->tally;
    int64_t least =
        tally->scope->domains.size < check->rule->min_domains ? 0 : least_in_scope(tally);
    return counts_get(&tally->counts, domain) + group_has(tally->group, ask) - least <=
           check->rule->max_skew;
}

/* The first of a set of pods that want each other must be allowed somewhere. */
static bool is_first_of_its_kind(const struct probe *probe)
{
    VEC_EACH (check, &probe->shape->checks) {
        if (check->rule->kind == RULE_AFFINITY &&
            (check->tally->counts.size || !group_has(check->tally->group, probe->ask)))
            return false;
    }
    return true;
}

static enum cause judge_check(const struct probe *probe, const struct check *check,
                              const struct node *node)
{
    enum pod_rule_kind kind = check->rule->kind;
    if (kind == RULE_ANTI_AFFINITY)
        return tally_at(check->tally, node) ? CAUSE_ANTI_AFFINITY : CAUSE_NONE;
    if (kind != RULE_SPREAD && kind != RULE_AFFINITY)
        return CAUSE_NONE;
    atom_t domain = labels_get(&node->spec.labels, check->rule->topology_key);
    if (!domain)
        return CAUSE_TOPOLOGY_LABEL;
    if (kind == RULE_SPREAD)
        return keeps_spread(check, probe->ask, domain) ? CAUSE_NONE : CAUSE_SPREAD;
    return counts_get(&check->tally->counts, domain) || is_first_of_its_kind(probe)
               ? CAUSE_NONE
               : CAUSE_AFFINITY;
}

static struct misfit judge_neighbours(const struct probe *probe, const struct node *node)
{
    VEC_EACH (check, &probe->shape->checks) {
        enum cause cause = judge_check(probe, check, node);
        if (cause)
            return (struct misfit){.cause = cause, .subject = check->rule->topology_key};
    }
    VEC_EACH (group, &probe->ask->groups) {
        VEC_EACH (tally, &(*group)->tallies) {
            if ((*tally)->kind == TALLY_REPEL && tally_at(*tally, node))
                return (struct misfit){.cause = CAUSE_REPELLED, .subject = (*tally)->topology_key};
        }
    }
    return FITS;
}

/* The filters whose verdict changes as pods come and go. */
static struct misfit judge_occupancy(const struct probe *probe, const struct node *node)
{
    const struct shape *shape = probe->shape;
    struct misfit misfit = judge_ports(shape->needs, node);
    if (!misfit.cause && !(probe->memo && probe->memo->is_whole))
        misfit = judge_room(shape->needs, node);
    if (!misfit.cause && shape->storage)
        misfit = judge_storage(&probe->core->fleet, shape->storage, node);
    return misfit.cause ? misfit : judge_neighbours(probe, node);
}

static bool is_blocked(const struct shape *shape)
{
    return shape->storage && shape->storage->obstacle;
}

struct misfit fit_judge(const struct core *core, const struct shape *shape, const struct ask *ask,
                        const struct node *node)
{
    if (is_blocked(shape))
        return (struct misfit){.cause = CAUSE_CLAIM, .subject = shape->storage->obstacle};
    struct misfit misfit = node_rules_judge(shape->needs->nodes, node);
    return misfit.cause ? misfit : judge_occupancy(&(struct probe){core, shape, ask}, node);
}

static void survey_tier(const struct probe *probe, const struct tier *tier, findings_t *findings)
{
    const struct core *core = probe->core;
    const struct needs *needs = probe->shape->needs;
    struct index_gauge gauge;
    /* Most nodes lack room, which the index can tell without a look at the node. */
    bool is_gauged = !needs->ports.count && node_index_gauge(&core->index, &needs->request, &gauge);
    for (size_t slot = 0; (slot = bitmap_next(&tier->nodes, slot)) != SIZE_MAX; slot++) {
        struct misfit misfit = {CAUSE_ROOM};
        misfit.number = is_gauged ? node_index_lacks(&core->index, &gauge, slot) : 0;
        if (!misfit.number)
            misfit = judge_occupancy(probe, core->fleet.slots.items[slot]);
        /* Or the shape overslept. Volumes are looked up in the shim, which may know more by now. */
        assert(misfit.cause || probe->shape->storage);
        if (misfit.cause)
            findings_add(findings, &misfit, node_index_name_order(&core->index, slot));
    }
}

void fit_survey(struct core *core, const struct shape *shape, const struct ask *ask,
                findings_t *findings)
{
    if (is_blocked(shape)) {
        if (core->fleet.sorted.count)
            VEC_PUSH(findings, {{CAUSE_CLAIM, shape->storage->obstacle}, core->fleet.sorted.count});
        return;
    }
    node_index_refresh(&core->index, &core->fleet);
    core->work += (uint64_t)core->fleet.sorted.count * (1 + shape->checks.count);
    VEC_EACH (tier, &shape->verdicts->tiers)
        survey_tier(&(struct probe){core, shape, ask}, tier, findings);
    const findings_t *barred = verdicts_barred(shape->verdicts, &core->fleet);
    VEC_EACH (finding, barred)
        VEC_PUSH(findings, *finding);
}

bool fit_is_possible(const struct shape *shape, const struct node *node)
{
    return !is_blocked(shape) && verdicts_allow(shape->verdicts, node) &&
           !judge_room(shape->needs, node).cause;
}

/* Replicas in the zone matter more than those on the node. */
static int64_t replica_penalty(int64_t on_node, int64_t in_zone)
{
    return in_zone << 32 | on_node;
}

/* NULL if they are not spread out. */
static struct replicas *replicas_of(const struct probe *probe)
{
    return probe->core->index.binpacking ? NULL : probe->ask->replicas;
}

static void rank_neighbours(const struct probe *probe, const struct node *node, struct rank *rank)
{
    rank->affinity = rank->spread = 0;
    VEC_EACH (check, &probe->shape->checks) {
        if (check->rule->kind == RULE_PREFERENCE)
            rank->affinity -= check->rule->weight * tally_at(check->tally, node);
        else if (check->rule->kind == RULE_SOFT_SPREAD)
            rank->spread += bitmap_has(&check->tally->scope->nodes, node->slot)
                                ? tally_at(check->tally, node)
                                : UNLABELLED_PENALTY;
    }
    VEC_EACH (group, &probe->ask->groups) {
        VEC_EACH (tally, &(*group)->tallies)
            rank->affinity -= (*tally)->kind == TALLY_ATTRACT ? tally_at(*tally, node) : 0;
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
            floor.affinity -= check->rule->weight * counts_most(&check->tally->counts);
        else if (check->rule->kind == RULE_SOFT_SPREAD)
            floor.spread += least_in_scope(check->tally);
    }
    VEC_EACH (group, &probe->ask->groups) {
        VEC_EACH (tally, &(*group)->tallies)
            floor.affinity -= (*tally)->kind == TALLY_ATTRACT ? counts_most(&(*tally)->counts) : 0;
    }
    struct replicas *replicas = replicas_of(probe);
    const struct fleet *fleet = &probe->core->fleet;
    if (replicas)
        floor.replicas = replica_penalty(counts_least(&replicas->per_node, fleet->sorted.count),
                                         counts_least(&replicas->per_zone, fleet->zones.size));
    return floor;
}

struct misfit fit_judge_neighbours(const struct core *core, const struct shape *shape,
                                   const struct ask *ask, const struct node *node)
{
    return judge_neighbours(&(struct probe){core, shape, ask}, node);
}

/* Lists the domains that have such pods, or for a spread those that have too many. */
static void require_domains(const struct probe *probe, const struct tally *tally,
                            const struct check *spread, enum operator_kind op,
                            struct selector *selector)
{
    if (op == OP_NOT_IN && text_equal(tally->topology_key, HOST_LABEL))
        return;
    count_list_t domains = counts_rank(&tally->counts);
    struct requirement *requirement = NULL;
    VEC_EACH (domain, &domains) {
        if (spread && keeps_spread(spread, probe->ask, domain->key))
            continue;
        requirement =
            requirement ? requirement : selector_require(selector, tally->topology_key, op);
        atoms_add(&requirement->values, domain->key);
    }
    VEC_CLEAR(&domains);
}

void fit_require_domains(const struct core *core, const struct shape *shape, const struct ask *ask,
                         struct selector *selector)
{
    struct probe probe = {core, shape, ask};
    VEC_EACH (check, &shape->checks) {
        enum pod_rule_kind kind = check->rule->kind;
        if (kind == RULE_ANTI_AFFINITY || kind == RULE_SPREAD)
            require_domains(&probe, check->tally, kind == RULE_SPREAD ? check : NULL, OP_NOT_IN,
                            selector);
        else if (kind == RULE_AFFINITY && check->tally->counts.size)
            require_domains(&probe, check->tally, NULL, OP_IN, selector);
        else if (kind == RULE_AFFINITY && !is_first_of_its_kind(&probe))
            selector->matches_nothing = true;
    }
    VEC_EACH (group, &ask->groups) {
        VEC_EACH (tally, &(*group)->tallies) {
            if ((*tally)->kind == TALLY_REPEL)
                require_domains(&probe, *tally, NULL, OP_NOT_IN, selector);
        }
    }
}

struct merit fit_merit(const struct core *core, const struct shape *shape, const struct ask *ask,
                       const struct node *node)
{
    struct rank rank;
    rank_neighbours(&(struct probe){core, shape, ask}, node, &rank);
    return (struct merit){node_rules_liking(shape->needs->nodes, node), rank.affinity, rank.spread};
}

struct merit fit_best_merit(const struct core *core, const struct shape *shape,
                            const struct ask *ask)
{
    struct rank floor = best_possible(&(struct probe){core, shape, ask});
    return (struct merit){0, floor.affinity, floor.spread};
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
    if (!rival || !verdicts_allow(rival->verdicts, node))
        return 0;
    return fit_count(node, &rival->needs->request, NULL) -
           fit_count(node, &rival->needs->request, &shape->needs->request);
}

struct node *fit_choose_tightest(struct core *core, const struct shape *shape,
                                 const struct ask *ask, const struct bitmap *within,
                                 const struct shape *rival)
{
    struct node *best = NULL;
    double best_fill = -1;
    int64_t fewest = INT64_MAX;
    core->work += (uint64_t)core->fleet.sorted.count * WORK_TO_JUDGE;
    VEC_EACH (node, &core->fleet.sorted) {
        double fill = 0;
        if (within && !bitmap_has(within, (*node)->slot))
            continue;
        VEC_EACH (wanted, &shape->needs->request) {
            amount_t room = node_free_amount(*node, wanted->name);
            fill = MAX(fill, amount_to_double(wanted->amount) / amount_to_double(MAX(room, 1)));
        }
        if (fill > 1)
            continue;
        int64_t displaced = rivals_displaced(shape, rival, *node);
        if ((displaced != fewest ? displaced < fewest : fill > best_fill) &&
            !fit_judge(core, shape, ask, *node).cause) {
            fewest = displaced;
            best = *node;
            best_fill = fill;
        }
    }
    return best;
}

struct node *fit_choose(struct core *core, struct shape *shape, const struct ask *ask,
                        const struct bitmap *within)
{
    if (is_blocked(shape))
        return NULL;
    struct probe probe = {core, shape, ask};
    struct node_query query = {.request = &shape->needs->request,
                               .within = within,
                               .floor = best_possible(&probe),
                               .judge = judge_and_rank,
                               .context = &probe};
    for (size_t i = 0; i < shape->verdicts->tiers.count; i++) {
        if (i == shape->memos.count)
            VEC_PUSH(&shape->memos, {0});
        query.among = &shape->verdicts->tiers.items[i].nodes;
        probe.memo = query.memo = &shape->memos.items[i];
        struct node *node = node_index_search(&core->index, &core->fleet, &query);
        core->work += core->index.examined * (1 + shape->checks.count);
        if (node)
            return node;
    }
    return NULL;
}

/* The scheduling step: wake what recent changes could help, then try lanes in order.
 *
 * If trying them all takes several budgets, each new change would wake the first ones again, and
 * the last would never have a turn. So the core is then *behind*, and wakes nobody until it has
 * been through the line or has made some placements. */
#include "core/cycle/attempt.h"
#include "core/cycle/rebalance.h"
#include "core/nodes/fit.h"
#include "core/pending/service.h"
#include "core/pending/strict.h"
#include "core/quota/cohort.h"

/* With more freed nodes than this, searching again is cheaper than looking at each. */
enum { FREED_NODES_EXAMINED_MAX = 32 };
enum { BEHIND_PLACEMENTS = 256 };

static int64_t rests_until_ms(const struct lane *lane)
{
    const struct party *party = lane_first(lane)->party;
    return party ? party->rests_until_ms : 0;
}

int64_t core_wake_ms(const struct core *core)
{
    int64_t wake_ms = core->wake_ms;
    LIST_EACH (berth, &core->resting, struct berth, link)
        wake_ms = MIN(wake_ms, rests_until_ms(berth->lane));
    return wake_ms;
}

static void wake(struct core *core, struct shape *shape)
{
    list_remove(&shape->asleep);
    line_unpark_all(core, &shape->parked);
}

static bool may_now_fit(const struct core *core, const struct shape *shape)
{
    if (core->fleet.freed.count > FREED_NODES_EXAMINED_MAX ||
        (core->shapes.disentangle && shape->entangled))
        return true;
    LIST_EACH (node, &core->fleet.freed, struct node, freed) {
        if (fit_is_possible(shape, node))
            return true;
    }
    return false;
}

static void wake_shapes(struct core *core)
{
    if (core->fleet.freed.count || core->shapes.disentangle) {
        core->work += core->shapes.asleep.count * WORK_TO_JUDGE;
        LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep) {
            if (may_now_fit(core, shape))
                wake(core, shape);
        }
        LIST_EACH (node, &core->fleet.freed, struct node, freed)
            list_remove(&node->freed);
        core->shapes.disentangle = false;
    }
    LIST_EACH (tally, &core->census.grown, struct tally, grown) {
        list_remove(&tally->grown);
        VEC_EACH (shape, &tally->dependents)
            wake(core, *shape);
    }
}

static void file_asks(struct core *core)
{
    for (;;) {
        LIST_EACH (ask, &core->unfiled, struct ask, news)
            gang_touch(core, ask->app);
        if (!core->stale_gangs.count)
            break;
        while (core->stale_gangs.count)
            gang_review(core, LIST_FIRST(&core->stale_gangs, struct party, stale));
    }
    LIST_EACH (ask, &core->unfiled, struct ask, news)
        ask_file(core, ask);
}

static void try_again(struct core *core, struct lane *lane)
{
    if (rests_until_ms(lane) > core->now_ms)
        list_append(&core->resting, &lane->berth.link);
    else
        line_unpark(core, lane);
}

/* Something happened that could make a plan work, or a time has come. True if it acted. */
static bool reconsider(struct core *core)
{
    core->wake_ms = INT64_MAX;
    core->work += (core->parties.count + core->lanes.count) * WORK_TO_JUDGE;
    vacancies_review(core);
    bool moved = moves_advance(core);
    LIST_EACH (party, &core->parties, struct party, link)
        attempt_expire(core, party);
    file_asks(core);
    core->prospects_version += core->prospects_changed;
    core->prospects_changed = false;
    while (core->parked_parties.count)
        try_again(core, LIST_FIRST(&core->parked_parties, struct berth, link)->lane);
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        if (lane->parked && lane->obstacle != OBSTACLE_ORDER && attempt_is_due(core, lane))
            try_again(core, lane);
    }
    return attempt_trim(core) || moved;
}

static void catch_up(struct core *core)
{
    if (core->capacity_changed) {
        LIST_EACH (lane, &core->lanes, struct lane, link)
            line_reorder(core, lane_first(lane)->app);
        core->capacity_changed = false;
    }
    vacancies_review(core);
    file_asks(core);
}

static void wake_lanes(struct core *core)
{
    LIST_EACH (account, &core->ledger.relieved, struct account, relief) {
        list_remove(&account->relief);
        line_unpark_all(core, &account->parked);
    }
    wake_shapes(core);
    for (struct list_link *link = core->resting.first; link;) {
        struct lane *lane = CONTAINER_OF(link, struct berth, link)->lane;
        bool has_rested = rests_until_ms(lane) <= core->now_ms;
        if (has_rested)
            line_unpark(core, lane);
        /* Unparking one can unpark others. */
        link = has_rested ? core->resting.first : link->next;
    }
}

static bool was_overtaken(const struct core *core, const struct lane *lane, const struct ask *first)
{
    if (lane->obstacle != OBSTACLE_NODES || lane->parked_after == core->recent.placements ||
        core->recent.youngest_ms < first->queued_ms)
        return false;
    VEC_EACH (choice, &lane->choices) {
        VEC_EACH (tier, &choice->shape->verdicts->tiers) {
            if (!choice->refusal.account && bitmap_meets(&tier->nodes, &core->recent.nodes))
                return true;
        }
    }
    return false;
}

static void note_overtaking(struct core *core)
{
    if (!core->recent.nodes.words.count)
        return;
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        struct ask *first = lane_first(lane);
        int64_t *overtaken_ms = party_overtaken_ms(first);
        if (!*overtaken_ms && was_overtaken(core, lane, first)) {
            *overtaken_ms = core->now_ms;
            core_wake_at(core, core->now_ms + core->overtake_patience_ms);
        }
    }
    core->recent.nodes.words.count = 0;
    core->recent.youngest_ms = 0;
}

static struct node *find_node(struct core *core, struct shape *shape, const struct ask *ask)
{
    if (shape->asleep.list)
        return NULL;
    struct node *node = fit_choose(core, shape, ask, NULL);
    if (!node) {
        list_append(&core->shapes.asleep, &shape->asleep);
        atom_assign(&shape->diagnosis.text, NULL);
    }
    return node;
}

/* Whether the queue would take this choice without weighing it against any other. */
static bool is_obvious(const struct lane *lane, const struct choice *choice)
{
    const struct fungibility *policy = &lane->queue->spec.traits.fungibility;
    return (choice == lane->choices.items || !fungibility_may_evict_early(policy)) &&
           (!policy->avoids_borrowing || !cohort_height(lane->queue, choice_charge(choice)));
}

/* For a lane that is no party's. True if it acted; else `obstacle` says why not. */
static bool place_head(struct core *core, struct lane *lane)
{
    struct ask *ask = lane->head;
    bool has_room = false;
    lane->obstacle = lane->choices.count ? OBSTACLE_QUOTA : OBSTACLE_FLAVOR;
    VEC_EACH (choice, &lane->choices) {
        if (!strict_admits(ask, choice_charge(choice), &choice->refusal))
            continue;
        choice->refusal = (struct refusal){0};
        lane->obstacle = OBSTACLE_NODES;
        struct node *node = find_node(core, choice->shape, ask);
        has_room |= node != NULL;
        if (node && is_obvious(lane, choice)) {
            ask_wear(ask, choice->shape->needs);
            ask_bind(core, ask, node);
            return true;
        }
    }
    if (lane->obstacle == OBSTACLE_QUOTA)
        lane->refusal = lane->choices.items[0].refusal;
    return (has_room || attempt_is_due(core, lane)) && attempt_lane(core, lane, has_room);
}

/* True if it acted; else the lane is parked. */
static bool try_lane(struct core *core, struct lane *lane)
{
    uint64_t before = core->work;
    bool has_party = lane->head->party != NULL;
    core->changed = true;
    core->work += WORK_TO_TRY;
    lane->would_evict = false;
    if (strict_holds_back(core, lane))
        return false;
    if (has_party ? attempt_lane(core, lane, true) : place_head(core, lane))
        return true;
    lane->parked_after = core->recent.placements;
    line_park(core, lane, has_party ? &core->parked_parties : NULL);
    strict_note_stall(core, lane);
    core->wasted += core->work - before;
    return false;
}

/* A restart forgets what strict heads had claimed, so they have a turn before any borrower. */
static bool restore_claims(struct core *core, struct queue *queue)
{
    ORDERED_EACH (child, &queue->children, struct queue, sibling) {
        if (restore_claims(core, child))
            return true;
    }
    struct lane *lane = ORDERED_FIRST(&queue->ready_lanes, struct lane, ready);
    return lane && queue->spec.traits.strict && queue_is_in_cohort(queue) && !queue->stalled &&
           attempt_lacks_quota(core, lane) && try_lane(core, lane);
}

static enum progress decide(struct core *core, uint64_t work_limit)
{
    bool is_behind = core->recent.placements < core->behind_until;
    if (!is_behind && (core->prospects_changed || core->now_ms >= core->wake_ms) &&
        reconsider(core))
        return PROGRESS_DECIDED;
    catch_up(core);
    if (!is_behind)
        wake_lanes(core);
    for (struct party *party; (party = LIST_FIRST(&core->urgent, struct party, urgent));) {
        if (core->work >= work_limit)
            return PROGRESS_MORE;
        list_remove(&party->urgent);
        if (attempt_recovery(core, party))
            return PROGRESS_DECIDED;
    }
    if (!core->has_recovered && restore_claims(core, core->queues.root))
        return PROGRESS_DECIDED;
    core->has_recovered = true;
    for (struct lane *lane; (lane = line_next(core));) {
        if (core->work >= work_limit)
            return PROGRESS_MORE;
        if (try_lane(core, lane))
            return PROGRESS_DECIDED;
    }
    note_overtaking(core);
    core->behind_until = core->wasted = 0;
    bool has_news =
        is_behind || core->unfiled.count || core->stale_gangs.count || core->ledger.relieved.count;
    return has_news || rebalance(core) ? PROGRESS_DECIDED : PROGRESS_IDLE;
}

enum progress core_schedule(struct core *core, int64_t now_ms, int64_t *budget,
                            action_receiver *act, void *context)
{
    core->now_ms = now_ms;
    core->act = act;
    core->act_context = context;
    if (!core->has_scheduled) {
        apps_restore_running(core);
        services_restore(core);
    }
    core->has_scheduled = true;
    if (now_ms >= core->demand_turn_ms) {
        core->demand_turn_ms = INT64_MAX;
        core->changed = core->prospects_changed = true;
    }
    if (core->moves.unmarked_ms && core_has_come(core, core->moves.unmarked_ms)) {
        core->moves.unmarked_ms = 0;
        core->prospects_changed = true;
    }
    uint64_t before = core->work;
    enum progress progress = *budget > 0 ? decide(core, before + (uint64_t)*budget) : PROGRESS_MORE;
    *budget -= (int64_t)(core->work - before);
    if (progress == PROGRESS_MORE && core->wasted > PASS_BUDGET / 2) {
        core->behind_until = core->recent.placements + BEHIND_PLACEMENTS;
        core->wasted = 0;
    }
    return progress;
}

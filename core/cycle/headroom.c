/* A rehearsal plays the real order with the real accounts as if every node had room, and is then
 * undone, so headroom is spent once across the tree and by those who would really get it. */
#include "core/cycle/demand.h"

#include "core/cycle/attempt.h"
#include "core/pending/service.h"

struct step {
    const struct ask *ask;
    const resources_t *charge;
    bool started_app;
};

struct rehearsal {
    struct core *core;
    int64_t now_ms;
    VEC(struct step) steps;
};

static size_t count_open_choices(const struct lane *lane)
{
    size_t count = 0;
    VEC_EACH (choice, &lane->choices)
        count += !choice->refusal.account;
    return count;
}

/* What the ask would be charged for the choice whose turn it is, or else for the next that lacks
 * only a node; or NULL. */
static const resources_t *admitted_charge(const struct rehearsal *rehearsal, struct lane *lane,
                                          struct ask *ask)
{
    if (ask->party)
        return account_admits(ask->app, &ask->party->request, &lane->refusal) ? &ask->party->request
                                                                              : NULL;
    size_t passed = demand_turn(rehearsal->core, ask, count_open_choices(lane), rehearsal->now_ms);
    size_t count = lane->choices.count;
    for (size_t i = 0; i < 2 * count; i++) {
        const struct choice *choice = &lane->choices.items[i < count ? i : i - count];
        if (choice->refusal.account)
            continue;
        if (passed) {
            passed--;
        } else if (account_admits(ask->app, choice_charge(choice), &lane->refusal)) {
            ask->demand_choice = (uint32_t)(choice - lane->choices.items);
            return choice_charge(choice);
        }
    }
    return NULL;
}

static void pretend(struct rehearsal *rehearsal, const struct ask *ask, const resources_t *charge)
{
    struct app *app = ask->app;
    VEC_PUSH(&rehearsal->steps, {ask, charge, !app->running});
    account_set_running(app, true);
    account_charge(app, charge, 1);
    /* An app that only pretends to start stays in a shared lane, so its share must stay 0. */
    if (app->share > 0)
        line_reorder(rehearsal->core, app);
}

static void undo(struct rehearsal *rehearsal)
{
    while (rehearsal->steps.count) {
        const struct step *step = &rehearsal->steps.items[--rehearsal->steps.count];
        struct app *app = step->ask->app;
        account_charge(app, step->charge, -1);
        account_set_running(app, !step->started_app);
        if (app->share > 0)
            line_reorder(rehearsal->core, app);
    }
    VEC_CLEAR(&rehearsal->steps);
}

bool demand_is_rationed(const struct lane *lane)
{
    return lane->choices.count > 1 || payer_is_limited(lane->payer);
}

/* Holds are charged already. */
static bool is_demand(const struct lane *lane)
{
    return lane->obstacle == OBSTACLE_NODES && !ask_has_holds(lane_first(lane)) &&
           demand_is_rationed(lane);
}

static void join(struct core *core, struct lane *lane)
{
    if (is_demand(lane) && lane_first(lane) != lane->first_refused)
        line_set_head(core, lane, lane_first(lane));
}

/* Plays the lanes that have joined. Asks unschedulable since before that time spend nothing. */
static void rehearse(struct rehearsal *rehearsal, int64_t impatient_before_ms)
{
    struct core *core = rehearsal->core;
    for (struct lane *lane; (lane = line_next(core));) {
        struct ask *ask = lane->head, *next = ORDERED_NEXT(ask, struct ask, in_lane);
        bool spends = !ask->unschedulable || ask->unschedulable_since_ms >= impatient_before_ms;
        const resources_t *charge = spends ? admitted_charge(rehearsal, lane, ask) : NULL;
        if (spends && !charge)
            next = lane->first_refused = ask;
        else if (spends)
            pretend(rehearsal, ask, charge);
        line_set_head(core, lane, next == lane->first_refused ? NULL : next);
    }
    undo(rehearsal);
}

/* Unschedulable asks stand at the front of their lanes, behind any that have just come. */
static bool is_impatient(const struct shape *shape, int64_t before_ms)
{
    LIST_EACH (berth, &shape->parked, struct berth, link) {
        const struct lane *lane = berth->lane;
        if (!demand_is_rationed(lane))
            continue;
        ORDERED_EACH (ask, &lane->asks, struct ask, in_lane) {
            if (ask->unschedulable && ask->unschedulable_since_ms < before_ms)
                return true;
            if (!ask->unschedulable && !ask->news.list)
                break;
        }
    }
    return false;
}

static const struct needs *needs_of(const struct lane *lane)
{
    return needs_base(lane_first(lane)->needs);
}

/* The units do not matter, as long as a larger request has a larger sum. */
static double size_of(const struct lane *lane)
{
    double sum = 0;
    VEC_EACH (entry, &needs_of(lane)->request)
        sum += amount_to_double(entry->amount);
    return sum;
}

/* By the nodes that they ask for, then so that none comes before a smaller one. */
static int compare_exposed(const void *left, const void *right)
{
    const struct lane *a = *(struct lane *const *)left, *b = *(struct lane *const *)right;
    int order = COMPARE((uintptr_t)needs_of(a)->nodes, (uintptr_t)needs_of(b)->nodes);
    if (!order)
        order = COMPARE(size_of(a), size_of(b));
    return order ? order : line_compare_age(lane_first(a), lane_first(b));
}

static bool is_out_of_patience(const struct rehearsal *rehearsal, const struct ask *ask)
{
    return ask->unschedulable_since_ms + rehearsal->core->demand_patience_ms <= rehearsal->now_ms;
}

/* A lane that is not exposed only spends, for the asks that are being shown. */
static void rehearse_lane(struct rehearsal *rehearsal, struct lane *lane)
{
    for (struct ask *ask = lane_first(lane); ask != lane->first_refused;
         ask = ORDERED_NEXT(ask, struct ask, in_lane)) {
        const resources_t *charge = admitted_charge(rehearsal, lane, ask);
        if (!lane->is_exposed && (!ask->unschedulable || is_out_of_patience(rehearsal, ask)))
            return;
        if (!charge) {
            lane->first_refused = lane->is_exposed ? ask : lane->first_refused;
            return;
        }
        pretend(rehearsal, ask, charge);
    }
}

/* Lanes that ask for the same nodes are split into runs of growing size, each with a headroom of
 * its own. The last run takes all that are left, which bounds both the cost and the demand. */
static void rehearse_exposed(struct rehearsal *rehearsal, struct lane **lanes, size_t count)
{
    enum { RUNS_MAX = 4 };
    for (int run = 1; count; run++) {
        const struct lane *last = NULL;
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            if (last && run < RUNS_MAX &&
                !resources_within(&needs_of(last)->request, &needs_of(lanes[i])->request)) {
                lanes[left++] = lanes[i];
                continue;
            }
            rehearse_lane(rehearsal, lanes[i]);
            last = lanes[i];
        }
        undo(rehearsal);
        count = left;
    }
}

static void measure_exposed(struct rehearsal *rehearsal)
{
    VEC(struct lane *) lanes = {0};
    bool has_exposed = false;
    LIST_EACH (lane, &rehearsal->core->lanes, struct lane, link) {
        has_exposed |= lane->is_exposed;
        if (lane->is_exposed || (is_demand(lane) && lane_first(lane)->unschedulable))
            VEC_PUSH(&lanes, lane);
    }
    lanes.count = has_exposed ? lanes.count : 0;
    VEC_SORT(&lanes, compare_exposed);
    for (size_t first = 0, end = 0; first < lanes.count; first = end) {
        while (end < lanes.count &&
               needs_of(lanes.items[end])->nodes == needs_of(lanes.items[first])->nodes)
            end++;
        rehearse_exposed(rehearsal, lanes.items + first, end - first);
    }
    VEC_CLEAR(&lanes);
}

static bool is_guaranteed(const struct queue *queue, const resources_t *charge)
{
    bool is_listed = false;
    VEC_EACH (entry, &queue->spec.quota.guaranteed) {
        amount_t wanted = resources_get(charge, entry->name);
        if (wanted && resources_get(&queue->account.usage, entry->name) + wanted > entry->amount)
            return false;
        is_listed |= wanted > 0;
    }
    return is_listed;
}

/* Nothing is evicted for a pod that has no node, so it must be shown before it has its quota: as
 * many as its queue is guaranteed, or else the queue's first. */
static void measure_evicting(struct rehearsal *rehearsal)
{
    SCOPED(counts_clear) struct counts shown = {0};
    LIST_EACH (lane, &rehearsal->core->lanes, struct lane, link) {
        if (!lane->would_evict || !attempt_is_due(rehearsal->core, lane))
            continue;
        struct ask *ask = lane_first(lane);
        const resources_t *charge =
            ask->party ? &ask->party->request
                       : choice_charge(&lane->choices.items[lane->evicting_choice]);
        for (; ask && (!counts_get(&shown, lane->queue) || is_guaranteed(lane->queue, charge));
             ask = ORDERED_NEXT(ask, struct ask, in_lane)) {
            ask->demand_choice = lane->evicting_choice;
            counts_add(&shown, lane->queue, 1);
            pretend(rehearsal, ask, charge);
        }
        lane->first_refused = ask;
    }
    undo(rehearsal);
}

static int64_t exposure_ms(const struct core *core, const struct lane *lane)
{
    return MAX(lane->hidden_ms, lane->hidden_in->served_ms) + core->demand_patience_ms;
}

static void prepare(const struct rehearsal *rehearsal, struct lane *lane)
{
    lane->first_refused = lane->obstacle == OBSTACLE_QUOTA ? lane_first(lane) : NULL;
    if (!lane->hidden_ms)
        return;
    /* A queue that is really full hides nothing. */
    if (!is_demand(lane) || !admitted_charge(rehearsal, lane, lane_first(lane)))
        lane->hidden_ms = lane->is_exposed = 0;
    else
        lane->is_exposed |= exposure_ms(rehearsal->core, lane) <= rehearsal->now_ms;
}

/* Returns when the lane, or those ahead of it, may run out of patience. */
static int64_t note_hiding(const struct rehearsal *rehearsal, struct lane *lane)
{
    struct refusal refusal = lane->refusal;
    if (lane->is_exposed)
        return INT64_MAX;
    bool is_hidden = lane->first_refused && is_demand(lane) &&
                     admitted_charge(rehearsal, lane, lane_first(lane));
    lane->refusal = refusal;
    /* A restart must not renew the patience, and nothing says how much of it is left. */
    int64_t since_ms = rehearsal->core->has_measured
                           ? rehearsal->now_ms
                           : MIN(MAX(lane_first(lane)->created_ms, 1), rehearsal->now_ms);
    if (!is_hidden || !lane->hidden_ms)
        lane->hidden_ms = is_hidden ? since_ms : 0;
    lane->hidden_in = refusal.account;
    return is_hidden ? MAX(exposure_ms(rehearsal->core, lane), rehearsal->now_ms + 1) : INT64_MAX;
}

/* When the first of those that spend headroom will stop doing so against other shapes. */
static int64_t patience_ends_ms(const struct core *core, const struct lane *lane, int64_t now_ms)
{
    int64_t first_ms = INT64_MAX;
    for (const struct ask *ask = lane_first(lane); is_demand(lane) && ask != lane->first_refused;
         ask = ORDERED_NEXT(ask, struct ask, in_lane)) {
        int64_t ends_ms =
            (ask->unschedulable ? ask->unschedulable_since_ms : now_ms) + core->demand_patience_ms;
        first_ms = ends_ms > now_ms ? MIN(first_ms, ends_ms) : first_ms;
    }
    return first_ms;
}

int64_t demand_measure(struct core *core, int64_t now_ms)
{
    struct rehearsal rehearsal = {core, now_ms};
    LIST_EACH (lane, &core->lanes, struct lane, link)
        prepare(&rehearsal, lane);
    /* Asks that have waited long still spend headroom against their own shape. */
    int64_t impatient_before_ms = now_ms - core->demand_patience_ms + 1;
    LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep) {
        if (!is_impatient(shape, impatient_before_ms))
            continue;
        LIST_EACH (berth, &shape->parked, struct berth, link)
            join(core, berth->lane);
        rehearse(&rehearsal, INT64_MIN);
    }
    measure_exposed(&rehearsal);
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        if (!lane->is_exposed)
            join(core, lane);
    }
    rehearse(&rehearsal, impatient_before_ms);
    measure_evicting(&rehearsal);

    bool is_contended = false;
    int64_t next_ms = INT64_MAX;
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        int64_t exposed_ms = note_hiding(&rehearsal, lane);
        next_ms = MIN(next_ms, exposed_ms);
        is_contended |= lane->first_refused && lane->obstacle == OBSTACLE_NODES;
    }
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        int64_t ends_ms = is_contended ? patience_ends_ms(core, lane, now_ms) : INT64_MAX;
        next_ms = MIN(next_ms, ends_ms);
    }
    core->has_measured = true;
    return next_ms;
}

void demand_note_binding(struct core *core, struct ask *ask)
{
    demand_show(ask, NULL);
    for (size_t i = 0; ask->unschedulable && i < ask->app->payer->accounts.count; i++)
        ask->app->payer->accounts.items[i]->served_ms = core->now_ms;
}

/* Tells each waiting ask why, and only when the cause changes. */
#include "core/cycle/attempt.h"
#include "core/cycle/demand.h"
#include "core/explain/describe.h"
#include "core/nodes/fit.h"
#include "core/pending/unit.h"

enum { CHOICES_SHOWN_MAX = 4, SUGGESTIONS_MAX = 20 };

struct telling {
    struct core *core;
    int64_t now_ms;
    reason_receiver *receive;
    void *context;
};

struct reason {
    enum wait_reason kind;
    uint64_t cause;
    atom_t message;
};

static bool is_refused(const struct ask *ask)
{
    const struct ask *first_refused = ask->lane->first_refused;
    return first_refused && !line_ask_before(ask, first_refused);
}

/* What the ask was refused: for a lone one, in the choice that the lane's refusal is about. */
static const resources_t *refused_charge(const struct ask *ask)
{
    const struct lane *lane = ask->lane;
    if (ask->party)
        return &ask->party->request;
    VEC_EACH (choice, &lane->choices) {
        if (resources_find(choice_charge(choice), lane->refusal.resource))
            return choice_charge(choice);
    }
    return choice_charge(lane->choices.items);
}

static struct reason reason_in_words(enum wait_reason kind, const char *text)
{
    return (struct reason){kind, hash_bytes(text, strlen(text)), atom_new(text)};
}

static struct reason reason_of_diagnosis(const struct diagnosis *diagnosis)
{
    return (struct reason){diagnosis->reason, diagnosis->causes, atom_hold(diagnosis->text)};
}

static struct reason reason_of_refusal(const struct refusal *refusal, const resources_t *charge,
                                       const struct ask *ask)
{
    SCOPED_BUFFER struct buffer text = {0};
    describe_refusal(refusal, charge, party_is_gang(ask->party) ? "gang" : "pod", &text);
    return reason_in_words(refusal->claimed ? WAIT_IN_LINE : WAIT_OVER_QUOTA, text.data);
}

static struct reason reason_of_choice(struct core *core, const struct choice *choice,
                                      const struct ask *ask)
{
    if (choice->refusal.account)
        return reason_of_refusal(&choice->refusal, choice_charge(choice), ask);
    diagnose(core, choice->shape, ask, "", "", &choice->shape->diagnosis);
    return reason_of_diagnosis(&choice->shape->diagnosis);
}

/* Each flavor has its own obstacle. The kind is that of the one nearest to being overcome. */
static struct reason reason_of_choices(struct core *core, const struct ask *ask)
{
    static const int nearness[] = {
        [WAIT_OVER_QUOTA] = 0, [WAIT_IN_LINE] = 1, [WAIT_UNSCHEDULABLE] = 2};
    const struct lane *lane = ask->lane;
    struct reason all = {WAIT_OVER_QUOTA};
    SCOPED_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < lane->choices.count; i++) {
        const struct choice *choice = &lane->choices.items[i];
        struct reason one = reason_of_choice(core, choice, ask);
        all.kind = nearness[one.kind] > nearness[all.kind] ? one.kind : all.kind;
        all.cause = all.cause * 31 + one.cause;
        if (i < CHOICES_SHOWN_MAX) {
            buffer_add(&text, i ? "; " : "");
            if (!choice->refusal.account) {
                buffer_add(&text, "in ");
                variant_describe(choice->shape->needs, &text);
                buffer_add(&text, ", ");
            }
            buffer_add(&text, one.message);
        }
        atom_drop(one.message);
    }
    if (lane->choices.count > CHOICES_SHOWN_MAX)
        buffer_printf(&text, "; and %u more in other flavors",
                      lane->choices.count - CHOICES_SHOWN_MAX);
    all.message = atom_new(text.data);
    return all;
}

/* The caller drops the message. */
static struct reason reason_for(struct core *core, const struct ask *ask)
{
    const struct lane *lane = ask->lane;
    if (lane->obstacle == OBSTACLE_ORDER) {
        SCOPED_TEXT char *text = xasprintf(
            "queue %s is strict, and an earlier pod in it still waits", lane->queue->spec.path);
        return reason_in_words(WAIT_IN_LINE, text);
    }
    if (lane->would_evict && !is_refused(ask))
        return reason_in_words(WAIT_UNSCHEDULABLE, "no node can take it, even with evictions; once "
                                                   "one can, it will get its quota by preemption");
    if (is_refused(ask) && (ask->party || lane->obstacle == OBSTACLE_NODES))
        return reason_of_refusal(&lane->refusal, refused_charge(ask), ask);
    if (ask->party)
        return reason_of_diagnosis(&ask->party->diagnosis);
    if (lane->why_no_choice)
        return reason_in_words(WAIT_OVER_QUOTA, lane->why_no_choice);
    return lane->choices.items[0].shape->needs->flavors.count
               ? reason_of_choices(core, ask)
               : reason_of_choice(core, lane->choices.items, ask);
}

/* False if the ask has stood in this lane since it was last told the same. */
static bool tell(const struct telling *telling, struct ask *ask, const struct reason *reason)
{
    const struct needs *shown = ask->demand;
    if (reason->kind == WAIT_UNSCHEDULABLE)
        demand_choose(telling->core, ask);
    else
        demand_show(ask, NULL);
    bool was_filed = ask->news.list != NULL,
         is_news = ask->told != reason->cause || ask->demand != shown;
    list_remove(&ask->news);
    ask->told = reason->cause;
    if (reason->kind == WAIT_UNSCHEDULABLE && !ask->unschedulable)
        ask->unschedulable_since_ms = telling->now_ms;
    ask->unschedulable = reason->kind == WAIT_UNSCHEDULABLE;
    if (is_news)
        telling->receive(ask->owner, reason->kind, reason->message, telling->context);
    return is_news || was_filed;
}

/* Asks that were told their reason before form the tail of the stretch, so the walk ends at the
 * first of them. New ones behind it are in the untold list. */
static void tell_tail(const struct telling *telling, struct ask *ask)
{
    struct reason reason = reason_for(telling->core, ask);
    while (ask && tell(telling, ask, &reason))
        ask = ORDERED_NEXT(ask, struct ask, in_lane);
    atom_drop(reason.message);
}

static void tell_within_headroom(const struct telling *telling, struct lane *lane, struct ask *ask)
{
    struct reason reason = reason_for(telling->core, ask);
    for (; ask != lane->first_refused; ask = ORDERED_NEXT(ask, struct ask, in_lane))
        tell(telling, ask, &reason);
    atom_drop(reason.message);
}

static void tell_gang(const struct telling *telling, const struct ask *leader)
{
    struct reason reason = reason_for(telling->core, leader);
    LIST_EACH (ask, &leader->app->waiting, struct ask, member) {
        if (ask->party == leader->party)
            tell(telling, ask, &reason);
    }
    atom_drop(reason.message);
}

static void tell_lane(const struct telling *telling, struct lane *lane)
{
    struct ask *first = lane_first(lane);
    if (!demand_is_rationed(lane))
        tell_tail(telling, first);
    else if (first != lane->first_refused)
        tell_within_headroom(telling, lane, first);
    if (lane->first_refused)
        tell_tail(telling, lane->first_refused);
    if (party_is_gang(first->party))
        tell_gang(telling, first);
}

bool core_explain(struct core *core, int64_t now_ms, int64_t *budget, reason_receiver *receive,
                  void *context)
{
    assert(!core->unfiled.count && line_stands_still(core));
    struct telling telling = {core, now_ms, receive, context};
    core->deadline_ms = demand_measure(core, now_ms);
    demand_keep_nodes(core);
    uint64_t before = core->work;
    size_t left = core->lanes.count;
    /* Each goes to the back once it is told, so the next call begins with the others. */
    for (; left > 0 && (int64_t)(core->work - before) < *budget; left--) {
        struct lane *lane = LIST_FIRST(&core->lanes, struct lane, link);
        tell_lane(&telling, lane);
        list_remove(&lane->link);
        list_append(&core->lanes, &lane->link);
    }
    while (!left && core->untold.count)
        tell_tail(&telling, LIST_FIRST(&core->untold, struct ask, news));
    *budget -= (int64_t)(core->work - before);
    core->changed = left > 0;
    return !left;
}

int64_t core_deadline_ms(const struct core *core)
{
    return core->changed ? 0 : core->deadline_ms;
}

/* Counts afresh, and puts what is free into the diagnosis until the caller drops it. */
static void diagnose_in_detail(struct core *core, struct shape *shape)
{
    const struct berth *berth = LIST_FIRST(&shape->parked, struct berth, link);
    atom_assign(&shape->diagnosis.text, NULL);
    if (!berth)
        return;
    SCOPED_BUFFER struct buffer room = {0};
    describe_free_room(core, shape, &room);
    diagnose(core, shape, lane_first(berth->lane), "", buffer_text(&room), &shape->diagnosis);
}

void core_describe_waiting(struct core *core, detail_receiver *receive, void *context)
{
    VEC(struct ask *) asks = {0};
    LIST_EACH (app, &core->apps, struct app, link) {
        LIST_EACH (ask, &app->waiting, struct ask, member)
            VEC_PUSH(&asks, ask);
    }
    VEC_SORT(&asks, line_compare_asks);
    LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep)
        diagnose_in_detail(core, shape);
    size_t place = 0, searches = core->moves.policy.rules[MOVE_MAKE_ROOM].on ? 0 : SUGGESTIONS_MAX;
    VEC_EACH (each, &asks) {
        const struct ask *ask = (*each)->party ? (*each)->party->leader : *each;
        place = each > asks.items && each[-1]->app->queue == ask->app->queue ? place + 1 : 1;
        struct reason reason = reason_for(core, ask);
        SCOPED_BUFFER struct buffer text = {0};
        buffer_add(&text, reason.message);
        if (reason.kind == WAIT_OVER_QUOTA && is_refused(ask) && ask->lane->choices.count == 1)
            describe_headroom(&ask->lane->refusal, refused_charge(ask), &text);
        if (ask->lane->obstacle == OBSTACLE_ORDER)
            buffer_printf(&text, ": %s", lane_first(ask->lane->queue->stalled)->name);
        if (searches && reason.kind == WAIT_UNSCHEDULABLE &&
            ask->lane->obstacle == OBSTACLE_NODES && *each == lane_first(ask->lane)) {
            attempt_suggest_moves(core, ask->lane, &text);
            searches--;
        }
        atom_assign(&reason.message, text.data);
        receive((*each)->owner, reason.kind, reason.message, place, context);
        atom_drop(reason.message);
    }
    LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep)
        atom_assign(&shape->diagnosis.text, NULL);
    VEC_CLEAR(&asks);
}

void core_judge_nodes(struct core *core, const struct ask_spec *spec, verdict_receiver *receive,
                      void *context)
{
    struct ask *ask = ask_new(core, spec);
    struct shape *shape = shape_for(core, ask);
    VEC_EACH (node, &core->fleet.sorted) {
        struct misfit misfit = fit_judge(core, shape, ask, *node);
        SCOPED_BUFFER struct buffer text = {0};
        if (misfit.cause)
            misfit_describe(&misfit, ask->needs, 1, &text);
        receive((*node)->name, text.data, context);
    }
    shape_drop(core, shape);
    ask_delete(core, ask);
}

/* Tells each waiting ask why, and only when the cause changes. */
#include "core/demand.h"
#include "core/diagnosis.h"
#include "core/fit.h"
#include "core/party.h"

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

/* The caller drops the message. */
static struct reason reason_for(struct core *core, const struct ask *ask)
{
    struct lane *lane = ask->lane;
    if (!is_refused(ask)) {
        const struct diagnosis *diagnosis =
            ask->party ? &ask->party->diagnosis : &lane->shape->diagnosis;
        if (!ask->party)
            diagnose(core, lane->shape, ask, "", "", &lane->shape->diagnosis);
        return (struct reason){diagnosis->reason, diagnosis->causes, atom_hold(diagnosis->text)};
    }
    SCOPED_BUFFER struct buffer text = {0};
    describe_refusal(&lane->refusal, request_of(ask), party_is_gang(ask->party) ? "gang" : "pod",
                     &text);
    return (struct reason){WAIT_OVER_QUOTA, hash_bytes(text.data, text.size), atom_new(text.data)};
}

/* False if the ask has stood in this lane since it was last told the same. */
static bool tell(const struct telling *telling, struct ask *ask, const struct reason *reason)
{
    bool was_filed = ask->news.list != NULL, is_news = ask->told != reason->cause;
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
    int64_t *deadline_ms = &telling->core->deadline_ms;
    for (; ask != lane->first_refused; ask = ORDERED_NEXT(ask, struct ask, in_lane)) {
        tell(telling, ask, &reason);
        int64_t patience_ends_ms = ask->unschedulable_since_ms + telling->core->demand_patience_ms;
        if (patience_ends_ms > telling->now_ms)
            *deadline_ms = MIN(*deadline_ms, patience_ends_ms);
    }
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

void core_explain(struct core *core, int64_t now_ms, reason_receiver *receive, void *context)
{

    assert(!core->unfiled.count && !line_next(core));
    struct telling telling = {core, now_ms, receive, context};
    core->changed = false;
    core->deadline_ms = INT64_MAX;
    bool contended = demand_measure(core, now_ms);
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        struct ask *first = ORDERED_FIRST(&lane->asks, struct ask, in_lane);
        if (!payer_is_limited(lane->payer))
            tell_tail(&telling, first);
        else if (first != lane->first_refused)
            tell_within_headroom(&telling, lane, first);
        if (lane->first_refused)
            tell_tail(&telling, lane->first_refused);
        if (party_is_gang(first->party))
            tell_gang(&telling, first);
    }
    while (core->untold.count)
        tell_tail(&telling, LIST_FIRST(&core->untold, struct ask, news));
    if (!contended)
        core->deadline_ms = INT64_MAX;
}

int64_t core_deadline_ms(const struct core *core)
{
    return core->changed ? 0 : core->deadline_ms;
}

/* The counts are taken afresh, and what is free goes into the diagnosis until the caller drops it.
 */
static void diagnose_in_detail(struct core *core, struct shape *shape)
{
    const struct lane *lane = LIST_FIRST(&shape->parked, struct lane, parked);
    atom_assign(&shape->diagnosis.text, NULL);
    if (!lane)
        return;
    SCOPED_BUFFER struct buffer room = {0};
    describe_free_room(core, shape, &room);
    diagnose(core, shape, ORDERED_FIRST(&lane->asks, struct ask, in_lane), "", buffer_text(&room),
             &shape->diagnosis);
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
    size_t place = 0;
    VEC_EACH (each, &asks) {
        const struct ask *ask = (*each)->party ? (*each)->party->leader : *each;
        place = each > asks.items && each[-1]->app->queue == ask->app->queue ? place + 1 : 1;
        struct reason reason = reason_for(core, ask);
        SCOPED_BUFFER struct buffer text = {0};
        buffer_add(&text, reason.message);
        if (reason.kind == WAIT_OVER_QUOTA)
            describe_headroom(&ask->lane->refusal, request_of(ask), &text);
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

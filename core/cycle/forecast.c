/* Plays the future in one trial; see core/expected_start.h. It uses the cycle's own order, planner
 * and backfill, on the real classes, whose `front` moves past the pods that it has started. */
#include "core/cycle/backfill.h"
#include "core/cycle/shortfall.h"
#include "core/expected_start.h"
#include "core/pending/ends.h"
#include "core/plan/endings.h"

/* So many of the latest ends are searched for those that a start waited for. */
enum { ENDS_EXAMINED_MAX = 256 };

/* A class, as it was and as it fares. */
struct waiter {
    struct equivalence_class *eclass;
    struct {
        enum reason_code reason;
        uint64_t held_by, failed_generation;
        int64_t reserves_after_ms;
        bool is_in_line;
    } real;
    bool is_playing; /* Only room or its turn is in its way, and it has pods left. */
    bool needs_node; /* It need not be tried until a node that it could use has gained room. */
    struct refusal refusal;
    const struct account *lacked; /* The last that has refused it. */
    struct expected_start rest;   /* For the pods that never start. */
};

struct answer {
    struct pod_info *pod;
    struct expected_start start;
};

struct forecast {
    struct core *core;
    uint64_t work_limit;
    const struct start_question *question;
    pods_t asked; /* Those of the question that may have no answer yet. */
    VEC(struct waiter) waiters;
    struct counts waiter_of; /* By class, from 1. */
    struct counts answer_of; /* By footprint that it has started, from 1. */
    struct counts stalled;   /* The strict queues that are, in this pass. */
    VEC(struct answer) answers;
    endings_t endings;
    footprints_t ended;
    size_t ended_before; /* How many had, before this pass. */
    size_t playing;
    bool has_several_queues;
};

static bool has_budget(const struct forecast *forecast)
{
    return forecast->core->nodes.work < forecast->work_limit;
}

static struct waiter *waiter_of(const struct forecast *forecast,
                                const struct equivalence_class *eclass)
{
    return &forecast->waiters.items[counts_get(&forecast->waiter_of, eclass) - 1];
}

/* Returns the class in which the pod or its gang's leader has yet to start, or NULL. */
static const struct equivalence_class *class_to_start(const struct pod_info *pod)
{
    const struct pod_info *leader = pod->eclass || !pod->unit ? pod : pod->unit->leader;
    return leader && !leader->is_foreseen && !pod->is_foreseen ? leader->eclass : NULL;
}

static bool is_asked_about(const struct forecast *forecast, const struct pod_info *pod)
{
    const struct start_question *question = forecast->question;
    return !question || (question->owners && counts_get(question->owners, pod->owner));
}

static bool has_answered(struct forecast *forecast)
{
    const struct start_question *question = forecast->question;
    for (pods_t *asked = &forecast->asked; asked->count; asked->count--) {
        const struct equivalence_class *eclass = class_to_start(asked->items[asked->count - 1]);
        if (eclass && waiter_of(forecast, eclass)->is_playing)
            return false;
    }
    return question && forecast->answers.count >= question->least &&
           question->until_ms < (forecast->endings.count ? forecast->endings.items[0].key : NEVER);
}

/* NULL for what has no name that a user could look up. */
static void *owner_of(const struct forecast *forecast, const struct footprint *placed)
{
    int64_t answer = counts_get(&forecast->answer_of, placed);
    if (answer)
        return forecast->answers.items[answer - 1].pod->owner;
    if (core_app_job(placed->app))
        return core_app_job(placed->app)->owner;
    return as_pod(placed) && placed->namespace ? as_pod(placed)->owner : NULL;
}

static void add_awaited(const struct forecast *forecast, const struct footprint *placed,
                        struct counts *seen, struct expected_start *start)
{
    const void *key = placed->app ? (const void *)placed->app : placed;
    void *owner = counts_get(seen, key) ? NULL : owner_of(forecast, placed);
    if (!owner)
        return;
    counts_add(seen, key, 1);
    if (start->awaited_count++ < AWAITED_LISTED_MAX)
        start->awaited[start->awaited_listed++] = owner;
}

/* The latest to end on its nodes, or in the account that had refused it. Failing that, it waited
 * for the work that was ahead of it, and so for whatever ended last. */
static void find_awaited(const struct forecast *forecast, const struct plan *plan,
                         const struct account *account, struct expected_start *start)
{
    SCOPED(counts_clear) struct counts seen = {0}, nodes = {0};
    const footprints_t *ended = &forecast->ended;
    VEC_EACH (member, &plan->members)
        counts_add(&nodes, member->node, 1);
    for (size_t back = 1; back <= MIN(ended->count, ENDS_EXAMINED_MAX); back++) {
        const struct footprint *gone = ended->items[ended->count - back];
        bool is_latest = ended->count - back >= forecast->ended_before;
        if (!is_latest && (account || nodes.size == 1 || seen.size > AWAITED_LISTED_MAX))
            break;
        if (counts_get(&nodes, gone->node) || (gone->app && chain_has(gone->app->chain, account)))
            add_awaited(forecast, gone, &seen, start);
    }
    if (!seen.size && ended->count)
        add_awaited(forecast, ended->items[ended->count - 1], &seen, start);
}

static void add_ending(struct forecast *forecast, struct footprint *placed)
{
    int64_t end_ms = ending_ms(forecast->core, placed);
    if (end_ms != NEVER)
        endings_push(&forecast->endings, (struct ending){end_ms, placed});
}

static void place_member(struct forecast *forecast, const struct plan *plan,
                         const struct member *member, int64_t end_ms)
{
    struct core *core = forecast->core;
    /* The members of a gang that is no job have limits of their own. */
    if (as_pod(member->pod) && !core_app_job(plan->leader->footprint.app))
        end_ms = time_limit_end_ms(&member->pod->limit, core->now_ms);
    member->pod->awaited_by = advances_after(core, end_ms);
    struct footprint *copy =
        try_place_copy(core, member->pod, member->shape->requirements, member->node);
    member->pod->awaited_by = 0;
    copy->limit = (struct time_limit){.stops_at_ms = end_ms == NEVER ? 0 : end_ms};
    footprint_disruption_ensure(copy)->never_ends = member->pod->disruption->never_ends;
    VEC_PUSH(&core->advances.started, copy);
    counts_add(&forecast->answer_of, copy, forecast->answers.count);
    add_ending(forecast, copy);
}

static void leave_line(struct forecast *forecast, struct waiter *waiter, struct pod_info *pod)
{
    struct equivalence_class *eclass = waiter->eclass;
    pod->is_foreseen = true;
    while (eclass->front && eclass->front->is_foreseen)
        eclass->front = NEXT_IN_ECLASS(eclass->front);
    while (eclass->shortest && eclass->shortest->is_foreseen)
        eclass->shortest = eclass_next_shortest(eclass, eclass->shortest);
    line_update(forecast->core, eclass, false);
    waiter->is_playing = eclass->front != NULL;
    forecast->playing -= !waiter->is_playing;
}

static void start(struct forecast *forecast, struct waiter *waiter, const struct plan *plan)
{
    struct core *core = forecast->core;
    struct pod_info *pod = plan->leader;
    struct answer answer = {pod, {START_KNOWN, core->now_ms}};
    if (is_asked_about(forecast, pod) ||
        VEC_ANY(member, &plan->members,
                as_pod(member->pod) && is_asked_about(forecast, as_pod(member->pod))))
        find_awaited(forecast, plan, waiter->lacked, &answer.start);
    advance_end(core, pod_info_rare(pod)->advance);
    for (size_t i = 0; pod->unit && i < unit_reservations(pod->unit)->count; i++) {
        if (!unit_reservations(pod->unit)->items[i]->footprint.is_removed)
            try_remove(core, &unit_reservations(pod->unit)->items[i]->footprint, REMOVE_ONLY);
    }
    try_set_running(core, pod->footprint.app, true);
    /* It has its quota then, but nothing says how long its admission checks take. */
    if (plan_needs_no_nodes(plan))
        answer.start = (struct expected_start){START_NOT_BY_WAITING};
    VEC_PUSH(&forecast->answers, answer);
    int64_t end_ms = waiter_end_ms(pod, core->now_ms);
    VEC_EACH (member, &plan->members) {
        if (answer.start.outlook == START_KNOWN)
            place_member(forecast, plan, member, end_ms);
        else
            try_charge(core, pod->footprint.app, requirements_charge(member->shape->requirements),
                       1);
        if (as_pod(member->pod) && as_pod(member->pod) != pod) {
            as_pod(member->pod)->is_foreseen = true;
            VEC_PUSH(&forecast->answers, {as_pod(member->pod), answer.start});
        }
    }
    leave_line(forecast, waiter, pod);
    backfill_foresee(core);
}

static bool try_start(struct forecast *forecast, struct waiter *waiter, struct pod_info *pod)
{
    SCOPED(plan_clear) struct plan plan;
    forecast->core->nodes.work += WORK_TO_TRY;
    if (!plan_init(&plan, forecast->core, pod->unit, pod))
        return false;
    do {
        if (!plan_choose(&plan, AIM_FORESEE, AIM_FORESEE)) {
            if (pod != waiter->eclass->front)
                return false;
            waiter->refusal = plan.refusal;
            waiter->needs_node = plan.combinations == 1 && plan.sets.count == 1 &&
                                 !plan.refusal.account && !forecast->core->nodes.refused_by &&
                                 !plan.members.items[0].shape->is_cross_node;
            return false;
        }
    } while (backfill_reserve_before_plan(&plan));
    start(forecast, waiter, &plan);
    return true;
}

/* False only where one look tells: it has a single choice, and no reservation to give up. */
static bool may_have_quota(struct waiter *waiter)
{
    const struct equivalence_class *eclass = waiter->eclass;
    const struct scheduling_unit *unit = eclass_unit(eclass);
    if (eclass->choices.count != 1 ||
        (unit &&
         (unit_reservations(unit)->count || (as_gang(unit) && as_gang(unit)->pod_sets.count > 1))))
        return true;
    waiter->refusal = (struct refusal){0};
    return account_admits(eclass->front->footprint.app,
                          unit ? eclass_unit_charge(eclass) : choice_charge(eclass->choices.items),
                          &waiter->refusal);
}

static void try_class(struct forecast *forecast, struct waiter *waiter)
{
    struct core *core = forecast->core;
    struct equivalence_class *eclass = waiter->eclass;
    core->nodes.work += WORK_TO_CHARGE;
    core->nodes.refused_by = 0;
    bool is_stalled = counts_get(&forecast->stalled, eclass->queue);
    bool starts = !is_stalled && may_have_quota(waiter) && !waiter->needs_node &&
                  try_start(forecast, waiter, eclass->front);
    if (!starts && !is_stalled) {
        eclass->held_by = core->nodes.refused_by;
        eclass->reason = waiter->refusal.account ? WHY_QUOTA : WHY_NO_NODE;
        backfill_note_failure(core, eclass, eclass->reason);
        struct pod_info *shorter = backfill_shorter(core, eclass);
        starts = shorter && try_start(forecast, waiter, shorter);
        if (eclass->queue->spec.traits.strict)
            counts_add(&forecast->stalled, eclass->queue, 1);
    }
    pending_set_head(core, eclass, starts ? eclass->front : NULL);
}

static bool has_gained_room(const struct forecast *forecast, const struct equivalence_class *eclass)
{
    for (size_t i = forecast->ended_before; i < forecast->ended.count; i++) {
        const struct node *node = forecast->ended.items[i]->node;
        forecast->core->nodes.work++;
        if (node->present && filter_may_pass(eclass->choices.items[0].shape, node))
            return true;
    }
    return false;
}

static bool has_gained_quota(const struct forecast *forecast, const struct account *account)
{
    for (size_t i = forecast->ended_before; i < forecast->ended.count; i++) {
        const struct app *app = forecast->ended.items[i]->app;
        forecast->core->nodes.work++;
        if (app && chain_has(app->chain, account))
            return true;
    }
    return false;
}

/* A queue's turn depends on its first class that is ready, even one that cannot start. So if there
 * are several queues, the same classes must be ready as in the cycle. */
static bool wakes(const struct forecast *forecast, struct waiter *waiter)
{
    struct equivalence_class *eclass = waiter->eclass;
    forecast->core->nodes.work += WORK_TO_JUDGE;
    waiter->lacked = waiter->refusal.account ? waiter->refusal.account : waiter->lacked;
    waiter->needs_node = waiter->needs_node && !has_gained_room(forecast, eclass);
    if (eclass->queue->spec.traits.strict)
        return true;
    if (eclass->reason == WHY_QUOTA && eclass_unit(eclass) && !eclass->head &&
        shortfall_is_foreseen(forecast->core, eclass, &waiter->refusal) &&
        !backfill_shorter(forecast->core, eclass))
        return false;
    if (!ordered_linked(&eclass->in_line))
        return true;
    if (!forecast->has_several_queues)
        return !waiter->needs_node && may_have_quota(waiter);
    if (eclass_unit(eclass) || eclass->held_by || eclass->choices.count > 1)
        return true;
    return waiter->refusal.account ? has_gained_quota(forecast, waiter->refusal.account)
                                   : !waiter->needs_node;
}

static void wake_all(struct forecast *forecast)
{
    counts_clear(&forecast->stalled);
    VEC_EACH (waiter, &forecast->waiters) {
        if (waiter->is_playing && wakes(forecast, waiter))
            pending_set_head(forecast->core, waiter->eclass, waiter->eclass->front);
    }
}

static void pass(struct forecast *forecast)
{
    struct core *core = forecast->core;
    wake_all(forecast);
    for (struct equivalence_class *eclass; (eclass = pending_next(core));) {
        uint64_t changes = core->advances.changes;
        if (has_budget(forecast))
            try_class(forecast, waiter_of(forecast, eclass));
        else
            pending_set_head(core, eclass, NULL);
        if (core->advances.changes != changes)
            wake_all(forecast);
    }
}

static void end_next(struct forecast *forecast)
{
    struct core *core = forecast->core;
    endings_t *endings = &forecast->endings;
    core->now_ms = endings->items[0].key;
    forecast->ended_before = forecast->ended.count;
    while (endings->count && endings->items[0].key == core->now_ms) {
        struct footprint *placed = endings_pop(endings).footprint;
        if (placed->is_removed)
            continue;
        try_end(core, placed);
        VEC_PUSH(&forecast->ended, placed);
    }
    backfill_foresee(core);
    VEC_EACH (waiter, &forecast->waiters) {
        struct equivalence_class *eclass = waiter->eclass;
        if (waiter->is_playing && eclass->reserves_after_ms &&
            eclass->reserves_after_ms <= core->now_ms) {
            eclass->reserves_after_ms = 0;
            backfill_note_failure(core, eclass, eclass->reason);
        }
    }
}

/* All that is left has no limit, and has been removed. */
static void explain_rest(struct forecast *forecast, struct waiter *waiter, const footprints_t *left)
{
    struct pod_info *pod = waiter->eclass->front;
    SCOPED(plan_clear) struct plan plan;
    bool is_complete = plan_init(&plan, forecast->core, pod->unit, pod);
    plan.ignores_advances = true;
    waiter->rest.outlook = START_NOT_BY_WAITING;
    if (!is_complete || !plan_choose(&plan, AIM_FORESEE, AIM_FORESEE))
        return;
    SCOPED(reach_clear) struct reach reach;
    SCOPED(counts_clear) struct counts seen = {0};
    reach_init(&reach, &plan);
    forecast->core->nodes.work += (uint64_t)left->count * WORK_TO_JUDGE;
    VEC_EACH (placed, left) {
        bool is_own_gang = as_gang(pod->unit) && (*placed)->app == pod->footprint.app;
        if (!is_own_gang && reach_has(&reach, *placed))
            add_awaited(forecast, *placed, &seen, &waiter->rest);
    }
    waiter->rest.outlook = seen.size ? START_AFTER_UNLIMITED : START_NOT_BY_WAITING;
}

static void explain_all_the_rest(struct forecast *forecast)
{
    SCOPED_VEC footprints_t placed = {0}, left = {0};
    endings_list_placed(forecast->core, &placed);
    VEC_EACH (each, &placed) {
        if (!is_critical(*each) && (!as_reservation(*each) || is_settled(*each)))
            VEC_PUSH(&left, *each);
    }
    VEC_SORT(&left, footprints_compare_ages);
    VEC_EACH (each, &left)
        try_end(forecast->core, *each);
    VEC_EACH (waiter, &forecast->waiters) {
        if (waiter->is_playing && has_budget(forecast))
            explain_rest(forecast, waiter, &left);
    }
}

static void leave_the_rest(struct forecast *forecast)
{
    VEC_EACH (waiter, &forecast->waiters) {
        if (waiter->is_playing)
            waiter->rest.outlook = START_NOT_ASKED;
    }
}

static void list_asked(struct forecast *forecast)
{
    if (!forecast->question || !forecast->question->owners)
        return;
    LIST_EACH (app, &forecast->core->apps, struct app, link) {
        EACH_WAITING (pod, app) {
            if (is_asked_about(forecast, pod))
                VEC_PUSH(&forecast->asked, pod);
        }
    }
}

static void begin(struct forecast *forecast)
{
    struct core *core = forecast->core;
    advances_begin_forecast(core);
    EACH_ECLASS (eclass, core) {
        enum reason_code reason = eclass->reason;
        bool plays =
            eclass->choices.count && (reason == WHY_QUOTA || reason == WHY_NO_NODE ||
                                      reason == WHY_STRICT_ORDER || reason == WHY_VICTIMS_STOPPING);
        VEC_PUSH(&forecast->waiters,
                 {eclass,
                  {reason, eclass->held_by, eclass->failed_generation, eclass->reserves_after_ms,
                   ordered_linked(&eclass->in_line)},
                  plays,
                  .refusal = reason == WHY_QUOTA ? eclass->refusal : (struct refusal){0},
                  .rest = {plays ? START_TOO_FAR : START_NOT_BY_WAITING}});
        counts_add(&forecast->waiter_of, eclass, forecast->waiters.count);
        forecast->playing += plays;
        forecast->has_several_queues |= eclass->queue != forecast->waiters.items[0].eclass->queue;
    }
    SCOPED_VEC footprints_t placed = {0};
    if (forecast->playing)
        endings_list_placed(core, &placed);
    VEC_EACH (each, &placed)
        add_ending(forecast, *each);
}

static void restore(struct forecast *forecast)
{
    struct core *core = forecast->core;
    advances_end_forecast(core);
    undo_to(core, 0);
    VEC_EACH (waiter, &forecast->waiters) {
        struct equivalence_class *eclass = waiter->eclass;
        eclass->reason = waiter->real.reason;
        eclass->held_by = waiter->real.held_by;
        eclass->reserves_after_ms = waiter->real.reserves_after_ms;
        eclass->failed_generation = waiter->real.failed_generation;
        eclass->front = eclass_first(eclass);
        eclass->shortest = eclass_next_shortest(eclass, NULL);
        line_update(core, eclass, false);
    }
    VEC_EACH (waiter, &forecast->waiters)
        line_update(core, waiter->eclass, waiter->real.is_in_line);
    pending_next(core);
}

static void report(const struct forecast *forecast, start_receiver *receive, void *context)
{
    static const struct expected_start too_far = {START_TOO_FAR};
    LIST_EACH (app, &forecast->core->apps, struct app, link) {
        EACH_WAITING (pod, app) {
            const struct equivalence_class *eclass = class_to_start(pod);
            if (!pod->is_foreseen)
                receive(pod->owner, eclass ? &waiter_of(forecast, eclass)->rest : &too_far,
                        context);
        }
    }
    VEC_EACH (answer, &forecast->answers) {
        answer->pod->is_foreseen = false;
        receive(answer->pod->owner, &answer->start, context);
    }
}

bool core_expect_starts(struct core *core, int64_t now_ms, const struct start_question *question,
                        int64_t budget, start_receiver *receive, void *context)
{
    if (core->incoming.count || core->stale_gangs.count || pending_next(core))
        return false;
    struct forecast forecast = {core, core->nodes.work + (uint64_t)MAX(budget, 0), question};
    int64_t real_ms = core->now_ms;
    core->now_ms = MAX(now_ms, real_ms);
    begin(&forecast);
    list_asked(&forecast);
    while (forecast.playing && forecast.endings.count && has_budget(&forecast) &&
           !has_answered(&forecast)) {
        end_next(&forecast);
        pass(&forecast);
    }
    if (has_budget(&forecast) && has_answered(&forecast))
        leave_the_rest(&forecast);
    else if (forecast.playing && has_budget(&forecast))
        explain_all_the_rest(&forecast);
    restore(&forecast);
    core->now_ms = real_ms;
    report(&forecast, receive, context);
    VEC_CLEAR(&forecast.asked);
    VEC_CLEAR(&forecast.waiters);
    VEC_CLEAR(&forecast.answers);
    VEC_CLEAR(&forecast.endings);
    VEC_CLEAR(&forecast.ended);
    counts_clear(&forecast.waiter_of);
    counts_clear(&forecast.answer_of);
    counts_clear(&forecast.stalled);
    return true;
}

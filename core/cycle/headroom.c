/* A rehearsal plays the real order with the real accounts as if every node had room, and is then
 * undone, so headroom is spent once across the tree and by those who would really get it. */
#include "core/cycle/demand.h"

#include "core/cycle/attempt.h"
#include "core/pending/service.h"

struct step {
    const struct pod_info *pod;
    const resources_t *charge;
    bool started_app;
};

struct rehearsal {
    struct core *core;
    int64_t now_ms;
    VEC(struct step) steps;
};

static size_t count_open_choices(const struct equivalence_class *eclass)
{
    size_t count = 0;
    VEC_EACH (choice, &eclass->choices)
        count += !choice->refusal.account;
    return count;
}

/* What the ask would be charged for the choice whose turn it is, or else for the next that lacks
 * only a node; or NULL. */
static const resources_t *admitted_charge(const struct rehearsal *rehearsal,
                                          struct equivalence_class *eclass, struct pod_info *pod)
{
    if (pod->unit)
        return account_admits(pod->app, &pod->unit->request, &eclass->refusal) ? &pod->unit->request
                                                                               : NULL;
    size_t passed =
        demand_turn(rehearsal->core, pod, count_open_choices(eclass), rehearsal->now_ms);
    size_t count = eclass->choices.count;
    for (size_t i = 0; i < 2 * count; i++) {
        const struct choice *choice = &eclass->choices.items[i < count ? i : i - count];
        if (choice->refusal.account)
            continue;
        if (passed) {
            passed--;
        } else if (account_admits(pod->app, choice_charge(choice), &eclass->refusal)) {
            pod->demand_choice = (uint32_t)(choice - eclass->choices.items);
            return choice_charge(choice);
        }
    }
    return NULL;
}

static void pretend(struct rehearsal *rehearsal, const struct pod_info *pod,
                    const resources_t *charge)
{
    struct app *app = pod->app;
    VEC_PUSH(&rehearsal->steps, {pod, charge, !app->running});
    account_set_running(app, true);
    account_charge(app, charge, 1);
    /* An app that only pretends to start stays in a shared lane, so its share must stay 0. */
    if (app->share > 0)
        pending_reorder(rehearsal->core, app);
}

static void undo(struct rehearsal *rehearsal)
{
    while (rehearsal->steps.count) {
        const struct step *step = &rehearsal->steps.items[--rehearsal->steps.count];
        struct app *app = step->pod->app;
        account_charge(app, step->charge, -1);
        account_set_running(app, !step->started_app);
        if (app->share > 0)
            pending_reorder(rehearsal->core, app);
    }
    VEC_CLEAR(&rehearsal->steps);
}

bool demand_is_rationed(const struct equivalence_class *eclass)
{
    return eclass->choices.count > 1 || chain_is_limited(eclass->chain);
}

/* Holds are charged already. */
static bool is_demand(const struct equivalence_class *eclass)
{
    return eclass->obstacle == OBSTACLE_NODES && !pod_info_has_reservations(eclass_first(eclass)) &&
           demand_is_rationed(eclass);
}

static void join(struct core *core, struct equivalence_class *eclass)
{
    if (is_demand(eclass) && eclass_first(eclass) != eclass->first_refused)
        pending_set_head(core, eclass, eclass_first(eclass));
}

/* Plays the lanes that have joined. Asks unschedulable since before that time spend nothing. */
static void rehearse(struct rehearsal *rehearsal, int64_t impatient_before_ms)
{
    struct core *core = rehearsal->core;
    for (struct equivalence_class *eclass; (eclass = pending_next(core));) {
        struct pod_info *pod = eclass->head, *next = ORDERED_NEXT(pod, struct pod_info, in_eclass);
        bool spends = !pod->unschedulable || pod->unschedulable_since_ms >= impatient_before_ms;
        const resources_t *charge = spends ? admitted_charge(rehearsal, eclass, pod) : NULL;
        if (spends && !charge)
            next = eclass->first_refused = pod;
        else if (spends)
            pretend(rehearsal, pod, charge);
        pending_set_head(core, eclass, next == eclass->first_refused ? NULL : next);
    }
    undo(rehearsal);
}

/* Unschedulable asks stand at the front of their lanes, behind any that have just come. */
static bool is_impatient(const struct shape *shape, int64_t before_ms)
{
    LIST_EACH (wait_entry, &shape->blocked, struct wait_entry, link) {
        const struct equivalence_class *eclass = wait_entry->eclass;
        if (!demand_is_rationed(eclass))
            continue;
        ORDERED_EACH (pod, &eclass->pods, struct pod_info, in_eclass) {
            if (pod->unschedulable && pod->unschedulable_since_ms < before_ms)
                return true;
            if (!pod->unschedulable && !pod->news.list)
                break;
        }
    }
    return false;
}

static const struct requirements *requirements_of(const struct equivalence_class *eclass)
{
    return requirements_base(eclass_first(eclass)->requirements);
}

/* The units do not matter, as long as a larger request has a larger sum. */
static double size_of(const struct equivalence_class *eclass)
{
    double sum = 0;
    VEC_EACH (entry, &requirements_of(eclass)->request)
        sum += amount_to_double(entry->amount);
    return sum;
}

/* By the nodes that they ask for, then so that none comes before a smaller one. */
static int compare_exposed(const void *left, const void *right)
{
    const struct equivalence_class *a = *(struct equivalence_class *const *)left,
                                   *b = *(struct equivalence_class *const *)right;
    int order = COMPARE((uintptr_t)requirements_of(a)->nodes, (uintptr_t)requirements_of(b)->nodes);
    if (!order)
        order = COMPARE(size_of(a), size_of(b));
    return order ? order : pending_compare_age(eclass_first(a), eclass_first(b));
}

static bool is_out_of_patience(const struct rehearsal *rehearsal, const struct pod_info *pod)
{
    return pod->unschedulable_since_ms + rehearsal->core->demand_patience_ms <= rehearsal->now_ms;
}

/* A lane that is not exposed only spends, for the asks that are being shown. */
static void rehearse_eclass(struct rehearsal *rehearsal, struct equivalence_class *eclass)
{
    for (struct pod_info *pod = eclass_first(eclass); pod != eclass->first_refused;
         pod = ORDERED_NEXT(pod, struct pod_info, in_eclass)) {
        const resources_t *charge = admitted_charge(rehearsal, eclass, pod);
        if (!eclass->is_exposed && (!pod->unschedulable || is_out_of_patience(rehearsal, pod)))
            return;
        if (!charge) {
            eclass->first_refused = eclass->is_exposed ? pod : eclass->first_refused;
            return;
        }
        pretend(rehearsal, pod, charge);
    }
}

/* Lanes that ask for the same nodes are split into runs of growing size, each with a headroom of
 * its own. The last run takes all that are left, which bounds both the cost and the demand. */
static void rehearse_exposed(struct rehearsal *rehearsal, struct equivalence_class **eclasses,
                             size_t count)
{
    enum { RUNS_MAX = 4 };
    for (int run = 1; count; run++) {
        const struct equivalence_class *last = NULL;
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            if (last && run < RUNS_MAX &&
                !resources_within(&requirements_of(last)->request,
                                  &requirements_of(eclasses[i])->request)) {
                eclasses[left++] = eclasses[i];
                continue;
            }
            rehearse_eclass(rehearsal, eclasses[i]);
            last = eclasses[i];
        }
        undo(rehearsal);
        count = left;
    }
}

static void measure_exposed(struct rehearsal *rehearsal)
{
    VEC(struct equivalence_class *) eclasses = {0};
    bool has_exposed = false;
    LIST_EACH (eclass, &rehearsal->core->eclasses, struct equivalence_class, link) {
        has_exposed |= eclass->is_exposed;
        if (eclass->is_exposed || (is_demand(eclass) && eclass_first(eclass)->unschedulable))
            VEC_PUSH(&eclasses, eclass);
    }
    eclasses.count = has_exposed ? eclasses.count : 0;
    VEC_SORT(&eclasses, compare_exposed);
    for (size_t first = 0, end = 0; first < eclasses.count; first = end) {
        while (end < eclasses.count && requirements_of(eclasses.items[end])->nodes ==
                                           requirements_of(eclasses.items[first])->nodes)
            end++;
        rehearse_exposed(rehearsal, eclasses.items + first, end - first);
    }
    VEC_CLEAR(&eclasses);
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
    LIST_EACH (eclass, &rehearsal->core->eclasses, struct equivalence_class, link) {
        if (!eclass->would_evict || !attempt_is_due(rehearsal->core, eclass))
            continue;
        struct pod_info *pod = eclass_first(eclass);
        const resources_t *charge =
            pod->unit ? &pod->unit->request
                      : choice_charge(&eclass->choices.items[eclass->evicting_choice]);
        for (; pod && (!counts_get(&shown, eclass->queue) || is_guaranteed(eclass->queue, charge));
             pod = ORDERED_NEXT(pod, struct pod_info, in_eclass)) {
            pod->demand_choice = eclass->evicting_choice;
            counts_add(&shown, eclass->queue, 1);
            pretend(rehearsal, pod, charge);
        }
        eclass->first_refused = pod;
    }
    undo(rehearsal);
}

static int64_t exposure_ms(const struct core *core, const struct equivalence_class *eclass)
{
    return MAX(eclass->hidden_ms, eclass->hidden_in->served_ms) + core->demand_patience_ms;
}

static void prepare(const struct rehearsal *rehearsal, struct equivalence_class *eclass)
{
    eclass->first_refused = eclass->obstacle == OBSTACLE_QUOTA ? eclass_first(eclass) : NULL;
    if (!eclass->hidden_ms)
        return;
    /* A queue that is really full hides nothing. */
    if (!is_demand(eclass) || !admitted_charge(rehearsal, eclass, eclass_first(eclass)))
        eclass->hidden_ms = eclass->is_exposed = 0;
    else
        eclass->is_exposed |= exposure_ms(rehearsal->core, eclass) <= rehearsal->now_ms;
}

/* Returns when the lane, or those ahead of it, may run out of patience. */
static int64_t note_hiding(const struct rehearsal *rehearsal, struct equivalence_class *eclass)
{
    struct refusal refusal = eclass->refusal;
    if (eclass->is_exposed)
        return INT64_MAX;
    bool is_hidden = eclass->first_refused && is_demand(eclass) &&
                     admitted_charge(rehearsal, eclass, eclass_first(eclass));
    eclass->refusal = refusal;
    /* A restart must not renew the patience, and nothing says how much of it is left. */
    int64_t since_ms = rehearsal->core->has_measured
                           ? rehearsal->now_ms
                           : MIN(MAX(eclass_first(eclass)->created_ms, 1), rehearsal->now_ms);
    if (!is_hidden || !eclass->hidden_ms)
        eclass->hidden_ms = is_hidden ? since_ms : 0;
    eclass->hidden_in = refusal.account;
    return is_hidden ? MAX(exposure_ms(rehearsal->core, eclass), rehearsal->now_ms + 1) : INT64_MAX;
}

/* When the first of those that spend headroom will stop doing so against other shapes. */
static int64_t patience_ends_ms(const struct core *core, const struct equivalence_class *eclass,
                                int64_t now_ms)
{
    int64_t first_ms = INT64_MAX;
    for (const struct pod_info *pod = eclass_first(eclass);
         is_demand(eclass) && pod != eclass->first_refused;
         pod = ORDERED_NEXT(pod, struct pod_info, in_eclass)) {
        int64_t ends_ms =
            (pod->unschedulable ? pod->unschedulable_since_ms : now_ms) + core->demand_patience_ms;
        first_ms = ends_ms > now_ms ? MIN(first_ms, ends_ms) : first_ms;
    }
    return first_ms;
}

int64_t demand_measure(struct core *core, int64_t now_ms)
{
    struct rehearsal rehearsal = {core, now_ms};
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link)
        prepare(&rehearsal, eclass);
    /* Asks that have waited long still spend headroom against their own shape. */
    int64_t impatient_before_ms = now_ms - core->demand_patience_ms + 1;
    LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep) {
        if (!is_impatient(shape, impatient_before_ms))
            continue;
        LIST_EACH (wait_entry, &shape->blocked, struct wait_entry, link)
            join(core, wait_entry->eclass);
        rehearse(&rehearsal, INT64_MIN);
    }
    measure_exposed(&rehearsal);
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        if (!eclass->is_exposed)
            join(core, eclass);
    }
    rehearse(&rehearsal, impatient_before_ms);
    measure_evicting(&rehearsal);

    bool is_contended = false;
    int64_t next_ms = INT64_MAX;
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        int64_t exposed_ms = note_hiding(&rehearsal, eclass);
        next_ms = MIN(next_ms, exposed_ms);
        is_contended |= eclass->first_refused && eclass->obstacle == OBSTACLE_NODES;
    }
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        int64_t ends_ms = is_contended ? patience_ends_ms(core, eclass, now_ms) : INT64_MAX;
        next_ms = MIN(next_ms, ends_ms);
    }
    core->has_measured = true;
    return next_ms;
}

void demand_note_binding(struct core *core, struct pod_info *pod)
{
    demand_show(pod, NULL);
    for (size_t i = 0; pod->unschedulable && i < pod->app->chain->accounts.count; i++)
        pod->app->chain->accounts.items[i]->served_ms = core->now_ms;
}

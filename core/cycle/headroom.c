/* Finds which of the pods that wait for nodes are within their queues' headroom; see demand.h.
 *
 * A trial admits them in the real order, against the real accounts, as if every node had room. So
 * headroom is spent once across the tree, and by the pods that would really get it. Subtrees share
 * no quota, so each is measured alone, and only when it has changed. */
#include "core/cycle/attempt.h"
#include "core/cycle/demand.h"
#include "core/pending/service.h"
#include "core/quota/cohort.h"

enum { BORROWERS_SHOWN_MAX = 4 };

struct measure {
    struct core *core;
    struct subtree *subtree;
    int64_t next_ms; /* When time alone may change the result. */
};

/* What the pod would be charged for the choice whose turn it is, or else for the next one that
 * lacks only a node. NULL if quota admits none. */
static const resources_t *admitted_charge(struct measure *measure, struct equivalence_class *eclass,
                                          struct pod_info *pod)
{
    const struct app *app = pod->footprint.app;
    if (pod->unit) {
        const resources_t *request = &unit_failure(eclass_unit(eclass))->request;
        return account_admits(app, request, &eclass->refusal) ? request : NULL;
    }
    size_t count = eclass->choices.count, open = 0;
    VEC_EACH (choice, &eclass->choices)
        open += !choice->refusal.account;
    size_t passed = demand_turn(measure->core, pod, open, &measure->next_ms);
    for (size_t i = 0; i < 2 * count; i++) {
        const struct choice *choice = &eclass->choices.items[i < count ? i : i - count];
        if (choice->refusal.account)
            continue;
        if (passed) {
            passed--;
        } else if (account_admits(app, choice_charge(choice), &eclass->refusal)) {
            pod->demand_choice = (uint16_t)(choice - eclass->choices.items);
            return choice_charge(choice);
        }
    }
    return NULL;
}

/* Pods with reservations are charged already. */
static bool needs_headroom(const struct equivalence_class *eclass)
{
    return eclass->reason == WHY_NO_NODE && !pod_has_reservations(eclass_first(eclass)) &&
           eclass->is_limited;
}

static void join_line(struct core *core, struct equivalence_class *eclass)
{
    if (needs_headroom(eclass) && eclass_first(eclass) != eclass->first_refused)
        pending_set_head(core, eclass, eclass_first(eclass));
}

static int64_t patience_ends_ms(const struct core *core, const struct pod_info *pod)
{
    return (pod->unschedulable ? pod->unschedulable_since_ms : core->now_ms) +
           core->policy->patience.demand_ms;
}

static bool is_out_of_patience(const struct core *core, const struct pod_info *pod)
{
    return pod->unschedulable && patience_ends_ms(core, pod) <= core->now_ms;
}

/* Goes through the classes that have joined the line, which leaves it empty again. */
static void admit_in_order(struct measure *measure, bool charges_all)
{
    struct core *core = measure->core;
    for (struct equivalence_class *eclass; (eclass = pending_next(core));) {
        struct pod_info *pod = eclass->head, *next = NEXT_IN_ECLASS(pod);
        if (charges_all || !is_out_of_patience(core, pod)) {
            const resources_t *charge = admitted_charge(measure, eclass, pod);
            if (charge)
                try_admit(core, pod->footprint.app, charge);
            else
                next = eclass->first_refused = pod;
        }
        pending_set_head(core, eclass, next == eclass->first_refused ? NULL : next);
    }
    undo_to(core, 0);
}

/* Unschedulable pods are at the front of their classes, behind any that have just come. */
static bool has_impatient_pod(const struct core *core, const struct equivalence_class *eclass)
{
    ORDERED_EACH (pod, &eclass->pods, struct pod_info, in_eclass) {
        if (is_out_of_patience(core, pod))
            return true;
        if (!pod->unschedulable && !pod->news.position)
            break;
    }
    return false;
}

static bool waits_for_shape(const struct choice *choice)
{
    return choice->entry.link.list == &choice->shape->blocked;
}

/* Pods that are out of patience still spend headroom against their own shape. */
static void measure_impatient(struct measure *measure)
{
    SCOPED(counts_clear) struct counts numbers = {0}; /* Of their shapes, from 1. */
    LIST_EACH (eclass, &measure->subtree->measured, struct equivalence_class, measured) {
        bool is_impatient = has_impatient_pod(measure->core, eclass);
        VEC_EACH (choice, &eclass->choices) {
            if (is_impatient && waits_for_shape(choice) && !counts_get(&numbers, choice->shape))
                counts_add(&numbers, choice->shape, (int64_t)numbers.size + 1);
        }
    }
    if (!numbers.size)
        return;
    VEC(struct equivalence_class *) *by_shape = xcalloc(numbers.size, sizeof *by_shape);
    LIST_EACH (eclass, &measure->subtree->measured, struct equivalence_class, measured) {
        VEC_EACH (choice, &eclass->choices) {
            int64_t number = waits_for_shape(choice) ? counts_get(&numbers, choice->shape) : 0;
            if (number)
                VEC_PUSH(&by_shape[number - 1], eclass);
        }
    }
    for (size_t i = 0; i < numbers.size; i++) {
        VEC_EACH (eclass, &by_shape[i])
            join_line(measure->core, *eclass);
        admit_in_order(measure, true);
        VEC_CLEAR(&by_shape[i]);
    }
    free(by_shape);
}

/* The units do not matter, as long as a larger request has a larger sum. */
static double size_of(const struct requirements *requirements)
{
    double sum = 0;
    VEC_EACH (entry, &requirements->request)
        sum += amount_to_double(entry->amount);
    return sum;
}

/* By the nodes that they ask for, and then so that none comes before a smaller one. */
static int compare_exposed(const void *left, const void *right)
{
    const struct equivalence_class *a = *(void *const *)left, *b = *(void *const *)right;
    const struct requirements *x = a->shape->requirements, *y = b->shape->requirements;
    return FIRST_DIFFERENCE(COMPARE((uintptr_t)x->nodes, (uintptr_t)y->nodes),
                            COMPARE(size_of(x), size_of(y)),
                            pending_compare_age(eclass_first(a), eclass_first(b)));
}

/* A class that is not exposed only spends headroom, for those of its pods that are being shown. */
static void admit_class(struct measure *measure, struct equivalence_class *eclass)
{
    for (struct pod_info *pod = eclass_first(eclass); pod != eclass->first_refused;
         pod = NEXT_IN_ECLASS(pod)) {
        const resources_t *charge = admitted_charge(measure, eclass, pod);
        if (!eclass->is_exposed && (!pod->unschedulable || is_out_of_patience(measure->core, pod)))
            return;
        if (!charge) {
            eclass->first_refused = eclass->is_exposed ? pod : eclass->first_refused;
            return;
        }
        try_admit(measure->core, pod->footprint.app, charge);
    }
}

/* Classes that ask for the same nodes are split into runs of growing size, each with a headroom of
 * its own. The last run takes all that are left, which bounds both the cost and the demand. */
static void admit_in_runs(struct measure *measure, struct equivalence_class **all, size_t count)
{
    enum { RUNS_MAX = 4 };
    for (int run = 1; count; run++) {
        const resources_t *last = NULL;
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            const resources_t *request = &all[i]->shape->requirements->request;
            if (last && run < RUNS_MAX && !resources_within(last, request)) {
                all[left++] = all[i];
                continue;
            }
            admit_class(measure, all[i]);
            last = request;
        }
        undo_to(measure->core, 0);
        count = left;
    }
}

static void measure_exposed(struct measure *measure)
{
    SCOPED_VEC VEC(struct equivalence_class *) all = {0};
    bool has_exposed = false;
    LIST_EACH (eclass, &measure->subtree->measured, struct equivalence_class, measured) {
        has_exposed |= eclass->is_exposed;
        if (eclass->is_exposed || (needs_headroom(eclass) && eclass_first(eclass)->unschedulable))
            VEC_PUSH(&all, eclass);
    }
    if (!has_exposed)
        return;
    VEC_SORT(&all, compare_exposed);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end]->shape->requirements->nodes ==
                                      all.items[first]->shape->requirements->nodes)
            end++;
        admit_in_runs(measure, all.items + first, end - first);
    }
}

/* Nothing is evicted for a pod that has no node, so it must be shown before it has its quota. As
 * many are shown as their queue is guaranteed, and at least the queue's first. Under fair sharing
 * the queues that borrow all count on the same victims, so that holds only for a few of them. */
static void measure_evicting(const struct measure *measure)
{
    struct core *core = measure->core;
    SCOPED(counts_clear) struct counts shown = {0};
    size_t borrowers = 0;
    LIST_EACH (eclass, &measure->subtree->measured, struct equivalence_class, measured) {
        if (!eclass->would_evict || !attempt_may_preempt(core, eclass, &(int64_t){NEVER}))
            continue;
        const struct queue *queue = eclass->queue;
        struct pod_info *pod = eclass_first(eclass);
        const resources_t *charge =
            pod->unit ? &unit_failure(pod->unit)->request
                      : choice_charge(&eclass->choices.items[eclass->evicting_choice]);
        if (core->policy->fair_sharing && queue_is_in_cohort(queue) && !counts_get(&shown, queue) &&
            !cohort_contains(queue, queue, charge) && borrowers++ >= BORROWERS_SHOWN_MAX)
            continue;
        for (; pod &&
               (!counts_get(&shown, queue) ||
                queue_guarantee_fit(queue, &queue->account.usage, charge, 1) == GUARANTEE_HOLDS);
             pod = NEXT_IN_ECLASS(pod)) {
            if (!pod->is_job)
                pod->demand_choice = eclass->evicting_choice;
            counts_add(&shown, queue, 1);
            try_admit(core, pod->footprint.app, charge);
        }
        eclass->first_refused = pod;
    }
    undo_to(core, 0);
}

static int64_t exposure_ms(const struct core *core, const struct equivalence_class *eclass)
{
    return MAX(eclass->hidden_ms, eclass->hidden_in->served_ms) + core->policy->patience.demand_ms;
}

static void reset_refused(struct equivalence_class *eclass)
{
    eclass->first_refused = eclass->reason == WHY_QUOTA ? eclass_first(eclass) : NULL;
}

static void prepare(struct measure *measure, struct equivalence_class *eclass)
{
    reset_refused(eclass);
    if (!eclass->hidden_ms)
        return;
    /* A queue that is really full hides nothing. */
    if (!needs_headroom(eclass) || !admitted_charge(measure, eclass, eclass_first(eclass)))
        eclass->hidden_ms = eclass->is_exposed = 0;
    else
        eclass->is_exposed |= exposure_ms(measure->core, eclass) <= measure->core->now_ms;
}

/* A class is hidden if quota would admit its first pod, but for the headroom that others take. */
static void note_hiding(struct measure *measure, struct equivalence_class *eclass)
{
    const struct core *core = measure->core;
    struct refusal refusal = eclass->refusal;
    struct pod_info *first = eclass_first(eclass);
    bool is_hidden =
        eclass->first_refused && needs_headroom(eclass) && admitted_charge(measure, eclass, first);
    eclass->refusal = refusal;
    eclass->hidden_in = refusal.account;
    /* A restart must not renew the patience, and nothing says how much of it is left. */
    int64_t since_ms = core->startup == STARTUP_DONE
                           ? core->now_ms
                           : MIN(MAX(first->footprint.created_ms, 1), core->now_ms);
    if (!is_hidden || !eclass->hidden_ms)
        eclass->hidden_ms = is_hidden ? since_ms : 0;
    if (is_hidden)
        measure->next_ms = MIN(measure->next_ms, MAX(exposure_ms(core, eclass), core->now_ms + 1));
}

static void measure_subtree(struct measure *measure)
{
    struct core *core = measure->core;
    LIST_EACH (eclass, &measure->subtree->measured, struct equivalence_class, measured)
        prepare(measure, eclass);
    measure_impatient(measure);
    measure_exposed(measure);
    LIST_EACH (eclass, &measure->subtree->measured, struct equivalence_class, measured) {
        if (!eclass->is_exposed)
            join_line(core, eclass);
    }
    admit_in_order(measure, false);
    measure_evicting(measure);

    bool is_contended = false;
    LIST_EACH (eclass, &measure->subtree->measured, struct equivalence_class, measured) {
        if (!eclass->is_exposed)
            note_hiding(measure, eclass);
        is_contended |= eclass->first_refused && eclass->reason == WHY_NO_NODE;
    }
    /* Each pod that runs out of patience may leave its headroom to another. */
    LIST_EACH (eclass, &measure->subtree->measured, struct equivalence_class, measured) {
        const struct pod_info *pod =
            is_contended && needs_headroom(eclass) ? eclass_first(eclass) : eclass->first_refused;
        for (; pod != eclass->first_refused; pod = NEXT_IN_ECLASS(pod))
            time_has_come(core, patience_ends_ms(core, pod), &measure->next_ms);
    }
}

struct result {
    struct equivalence_class *eclass;
    const struct pod_info *first_refused;
    struct refusal refusal;
};

/* The flavors that its pods are shown in may have changed too. */
static bool may_differ(const struct result *old)
{
    const struct equivalence_class *eclass = old->eclass;
    const struct refusal *refusal = &eclass->refusal;
    return eclass->choices.count > 1 || old->first_refused != eclass->first_refused ||
           (eclass->first_refused && (old->refusal.account != refusal->account ||
                                      old->refusal.resource != refusal->resource ||
                                      old->refusal.is_reserved != refusal->is_reserved));
}

void headroom_measure(struct core *core)
{
    LIST_EACH (eclass, &core->outdated.untold, struct equivalence_class, untold) {
        if (!eclass->measured.list) {
            reset_refused(eclass);
            eclass->hidden_ms = eclass->is_exposed = 0;
        }
    }
    SCOPED_VEC VEC(struct result) results = {0};
    LIST_EACH (subtree, &core->outdated.unmeasured_subtrees, struct subtree, unmeasured) {
        struct measure measure = {core, subtree, NEVER};
        list_remove(&subtree->unmeasured);
        results.count = 0;
        LIST_EACH (eclass, &subtree->measured, struct equivalence_class, measured)
            VEC_PUSH(&results, {eclass, eclass->first_refused, eclass->refusal});
        measure_subtree(&measure);
        outdated_measure_at(core, subtree, measure.next_ms);
        VEC_EACH (old, &results) {
            if (may_differ(old))
                outdated_note_class(core, old->eclass);
        }
    }
}

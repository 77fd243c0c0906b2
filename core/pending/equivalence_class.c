#include "core/pending/ends.h"
#include "core/pending/job.h"
#include "core/pending/set_template.h"
#include "core/pending/state.h"
#include "core/pending/strict.h"
#include "core/pending/unit_waitlist.h"

static void follow_first(struct core *core, struct equivalence_class *eclass)
{
    if (!eclass->blocked && eclass->head != eclass_first(eclass))
        pending_set_head(core, eclass, eclass_first(eclass));
}

static void stop_waiting(struct core *core, struct equivalence_class *eclass)
{
    timer_cancel(&core->timers, &eclass->backoff);
    unit_waitlists_leave(core, eclass);
    list_remove(&eclass->entry.link);
    VEC_EACH (choice, &eclass->choices) {
        list_remove(&choice->entry.link);
        waitlist_leave(choice);
    }
}

static void wait_for_refusal(struct core *core, struct choice *choice)
{
    const struct refusal *refusal = &choice->refusal;
    choice->has_waited_for_node = !refusal->account;
    /* A new revision needs no place of its own once an older one runs. */
    bool is_revision =
        app_progress(eclass_first(choice->entry.eclass)->footprint.app)->revision_group;
    if (refusal->account && (refusal->is_reserved || (!refusal->resource && is_revision))) {
        list_append(&refusal->account->blocked, &choice->entry.link);
        return;
    }
    waitlist_join(core, choice);
    if (!refusal->account)
        list_append(&choice->shape->blocked, &choice->entry.link);
}

void eclass_block(struct core *core, struct equivalence_class *eclass, struct list *blocked)
{
    stop_waiting(core, eclass);
    eclass->blocked = true;
    if (blocked)
        list_append(blocked, &eclass->entry.link);
    for (size_t i = 0; !blocked && i < eclass->choices.count; i++)
        wait_for_refusal(core, &eclass->choices.items[i]);
    advances_note_held(core, eclass, eclass->held_by);
    outdated_note_blocked(core, eclass);
    pending_set_head(core, eclass, NULL);
}

void eclass_unblock(struct core *core, struct equivalence_class *eclass)
{
    stop_waiting(core, eclass);
    eclass->blocked = false;
    follow_first(core, eclass);
    strict_note_unblocked(core, eclass);
}

void eclass_unblock_all(struct core *core, struct list *blocked)
{
    while (blocked->count)
        eclass_unblock(core, LIST_FIRST(blocked, struct wait_entry, link)->eclass);
}

static void end_backoff(struct timer *timer, void *core)
{
    eclass_unblock(core, CONTAINER_OF(timer, struct equivalence_class, backoff));
}

void eclass_retry(struct core *core, struct equivalence_class *eclass)
{
    const struct workload *gang = as_gang(eclass_first(eclass)->unit);
    list_remove(&eclass->entry.link);
    list_append(&core->outdated.unreviewed, &eclass->unreviewed);
    if (gang && gang_progress(gang)->backoff_until_ms > core->now_ms)
        timer_set(&core->timers, &eclass->backoff, gang_progress(gang)->backoff_until_ms,
                  end_backoff);
    else
        eclass_unblock(core, eclass);
}

bool eclass_depends_on_running(const struct app *app)
{
    return app->queue->spec.traits.order == ORDER_FAIR || chain_counts_applications(app->chain);
}

/* Its innermost slice, counted from 1; or 0. */
static uintptr_t slice_of(const struct footprint *pod)
{
    const slice_layers_t *layers = &pod->requirements->topology.slices;
    return layers->count && pod->rank != NO_RANK
               ? 1 + (uintptr_t)(pod->rank / layers->items[layers->count - 1].size)
               : 0;
}

static void find_job_charge(struct core *core, const struct workload *gang, resources_t *charge)
{
    VEC_EACH (set, &gang->pod_sets) {
        SCOPED(choices_clear) choices_t choices = {0};
        struct footprint member = set_template_example(gang, set);
        choices_find(&core->flavors, &member, &choices, NULL);
        if (choices.count)
            resources_add(charge, choice_charge(choices.items),
                          (int)MIN(set->least, GANG_SIZE_MAX));
    }
}

const resources_t *eclass_unit_charge(const struct equivalence_class *eclass)
{
    const resources_t *planned = &unit_failure(eclass_unit(eclass))->request;
    return planned->count ? planned : &eclass->job_charge;
}

static struct equivalence_class *eclass_for(struct core *core, struct pod_info *waiting)
{
    const struct footprint *pod = &waiting->footprint;
    struct app *app = pod->app;
    struct shape *shape = shape_for(&core->nodes, pod, pod->requirements);
    bool is_new = !app->running && eclass_depends_on_running(app);
    bool is_like_others = job_is_interchangeable(waiting);
    /* A new revision does not count against max_applications while an older one runs, and a running
     * app has a share of its own. So neither can share a class with another app, but for the jobs
     * of one application. */
    bool alone = is_new ? app_progress(app)->revision_group && !is_like_others
                        : app->queue->spec.traits.order == ORDER_FAIR;
    alone |= choices_follow_gang(pod) && !is_like_others;
    /* Each pod set, and each slice, may be tied to a domain of its own. */
    const struct topology_request *topology = &pod->requirements->topology;
    /* If a pod's victims are overdue, its reservation binds even those that are ahead of it. */
    uintptr_t flags = is_new | pod->disruption->never_preempts << 1 | pod->disruption->daemon << 2 |
                      pod->waits_for_preferred << 3 | is_system(pod) << 4 |
                      waiting->victims_are_overdue << 5;
    uintptr_t key[] = {(uintptr_t)shape,
                       (uintptr_t)app->chain,
                       alone ? (uintptr_t)app
                             : (uintptr_t)(is_new ? app_progress(app)->revision_group : NULL),
                       (uint32_t)pod->priority,
                       flags,
                       is_like_others ? 0 : (uintptr_t)waiting->unit,
                       topology->mode && app->gang ? (uintptr_t)pod->pod_set : 0,
                       slice_of(pod)};
    SCOPED_BUFFER struct buffer longer = {0};
    if (is_like_others) {
        buffer_append(&longer, key, sizeof key);
        job_add_key(as_gang(waiting->unit), &longer);
    }
    struct equivalence_class *eclass =
        shared_ensure(&core->eclasses_by_key, longer.size ? (void *)longer.data : key,
                      longer.size ? longer.size : sizeof key, sizeof *eclass);
    if (eclass->shape) {
        shape_drop(&shape);
        return eclass;
    }
    *eclass = (struct equivalence_class){
        eclass->shared, .queue = app->queue,       .chain = app->chain,
        .shape = shape, .app = alone ? app : NULL, .entry.eclass = eclass};
    choices_find(&core->flavors, pod, &eclass->choices, NULL);
    VEC_EACH (choice, &eclass->choices) {
        choice->shape = shape_for(&core->nodes, pod, choice->assignment);
        choice->entry.eclass = eclass;
    }
    if (waiting->is_job)
        find_job_charge(core, app->gang, &eclass->job_charge);
    list_append(&core->eclasses, &eclass->link);
    outdated_add_class(core, eclass, waiting->unit);
    if (alone)
        VEC_PUSH(&app_progress_ensure(app)->eclasses, eclass);
    return eclass;
}

static bool pod_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return pending_before(CONTAINER_OF(a, struct pod_info, in_eclass),
                          CONTAINER_OF(b, struct pod_info, in_eclass));
}

static bool is_shorter(const struct ordered_link *a_link, const struct ordered_link *b_link)
{
    const struct span *a = CONTAINER_OF(a_link, struct span, link),
                      *b = CONTAINER_OF(b_link, struct span, link);
    return a->ms != b->ms ? a->ms < b->ms : pending_before(a->pod, b->pod);
}

static void follow_front(struct core *core, struct equivalence_class *eclass)
{
    eclass->shortest = eclass_next_shortest(eclass, NULL);
    if (eclass->front == eclass_first(eclass))
        return;
    eclass->front = eclass_first(eclass);
    unit_waitlists_leave(core, eclass);
    if (ordered_linked(&eclass->in_line))
        line_update(core, eclass, eclass->front && eclass->blocked);
}

void eclass_add(struct core *core, struct pod_info *pod)
{
    eclass_remove(core, pod);
    pod->eclass = eclass_for(core, pod);
    ordered_insert(&pod->eclass->pods, &pod->in_eclass, pod_before);
    int64_t end_ms = waiter_end_ms(pod, core->now_ms);
    if (end_ms != NEVER) {
        pod->span = xmalloc(sizeof *pod->span);
        *pod->span = (struct span){.pod = pod, .ms = end_ms - core->now_ms};
        ordered_insert(&pod->eclass->by_span, &pod->span->link, is_shorter);
    }
    follow_first(core, pod->eclass);
    follow_front(core, pod->eclass);
    bool is_first = eclass_first(pod->eclass) == pod;
    outdated_note_pods(core, pod->eclass);
    /* What holds back the others may not bind it, and its place in a waitlist has changed. */
    if ((is_first && pod->eclass->queue->spec.traits.strict) ||
        ((is_first || pod->eclass->shortest == pod) &&
         (pod->eclass->held_by || waitlist_has(pod->eclass))))
        eclass_unblock(core, pod->eclass);
}

void eclass_remove(struct core *core, struct pod_info *pod)
{
    struct equivalence_class *eclass = pod->eclass;
    if (!eclass)
        return;
    pod->eclass = NULL;
    bool was_first = eclass_first(eclass) == pod;
    ordered_remove(&eclass->pods, &pod->in_eclass);
    if (pod->span)
        ordered_remove(&eclass->by_span, &pod->span->link);
    free(pod->span);
    pod->span = NULL;
    follow_first(core, eclass);
    follow_front(core, eclass);
    /* Only the first job of a class has been planned, and knows why it waits. */
    if (was_first && (eclass->queue->stalled == eclass || pod->is_job || waitlist_has(eclass)))
        eclass_unblock(core, eclass);
    if (was_first)
        waitlists_note_turn(core, eclass);
    if (eclass->first_refused == pod)
        eclass->first_refused = NULL;
    outdated_note_pods(core, eclass);
    advance_end(core, pod_info_rare(pod)->advance);
    if (!shared_drop(&eclass->shared))
        return;
    stop_waiting(core, eclass);
    list_remove(&eclass->link);
    list_remove(&eclass->held);
    outdated_remove_class(core, eclass);
    VEC_EACH (choice, &eclass->choices)
        waitlist_forget(core, choice);
    choices_clear(&eclass->choices);
    resources_clear(&eclass->job_charge);
    if (eclass->app)
        VEC_REMOVE(&eclass->app->progress->eclasses, eclass);
    shape_drop(&eclass->shape);
    free(eclass);
}

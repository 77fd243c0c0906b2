#include "shim/report/schedule_view.h"

#include "base/text.h"
#include "core/standing.h"
#include "shim/apps/job.h"
#include "shim/report/time_view.h"

/* So many starts are worked out however late they are, so only a long line is cut short. */
enum { STARTS_LEAST = 1000 };

struct span_key {
    const void *work; /* The job, or the application. */
    int64_t state, start_ms;
};

struct keyed_span {
    struct span span; /* This comes first, so that freeing the span frees the whole. */
    struct span_key key;
};

struct gathering {
    struct schedule_view *view;
    bool takes_waiting; /* Or else what runs. */
    struct time_views *times;
    struct map by_key;
    VEC(struct reservation_view) reservations;
};

/* A pod of a job that is queued whole is shown as part of that job. */
static const struct job *whole_job_of(const struct shim *shim, const struct pod *pod)
{
    const struct job *job = job_of(shim, pod);
    return job && job->application && job_is_active(job) && !job->application->has_groups ? job
                                                                                          : NULL;
}

static const struct object *work_of(const struct shim *shim, const struct object *owner)
{
    const struct job *job = as_job(owner) ? NULL : whole_job_of(shim, (const struct pod *)owner);
    return job ? &job->object : owner;
}

static struct work_name name_of(const struct object *object)
{
    return (struct work_name){object->kind, object->namespace, object->name, object->key};
}

static void keep_reservation(const struct reservation_view *view, void *context)
{
    struct gathering *gathering = context;
    VEC_PUSH(&gathering->reservations, *view);
    gathering->reservations.items[gathering->reservations.count - 1].owner =
        (void *)work_of(gathering->view->shim, view->owner);
}

static bool is_wanted(const struct gathering *gathering, const char *namespace, const char *queue)
{
    const struct schedule_view *view = gathering->view;
    return queue && (!view->queue || queue_path_is_within(queue, view->queue)) &&
           (!view->namespace || text_equal(namespace, view->namespace));
}

/* Adds the draft to the span that has this key, which is made if need be. */
static struct span *add_span(struct gathering *gathering, struct span_key key,
                             const struct span *draft)
{
    struct keyed_span *keyed = map_get_bytes(&gathering->by_key, &key, sizeof key);
    if (!keyed) {
        keyed = xmalloc(sizeof *keyed);
        *keyed = (struct keyed_span){*draft, key};
        map_put_bytes(&gathering->by_key, &keyed->key, sizeof key, keyed);
        VEC_PUSH(&gathering->view->spans, &keyed->span);
        return &keyed->span;
    }
    struct span *span = &keyed->span;
    span->pods += draft->pods;
    span->start_ms = MIN(span->start_ms, draft->start_ms);
    span->end_ms = MAX(span->end_ms, draft->end_ms);
    span->reserved_nodes += draft->reserved_nodes;
    if (strcmp(draft->subject.name, span->subject.name) < 0) {
        span->subject = draft->subject;
        span->passed = draft->passed;
    }
    return span;
}

/* Returns false, and counts it, if nothing is known of its start. */
static bool time_waiter(struct gathering *gathering, const struct object *waiter,
                        struct time_view time, struct span *draft)
{
    const struct reservation_view *reservation =
        VEC_FIND(each, &gathering->reservations, each->owner == waiter);
    if (!reservation && !time.start_ms) {
        ++*(time.outlook == START_NOT_ASKED ? &gathering->view->later_starts
                                            : &gathering->view->unknown_starts);
        return false;
    }
    draft->state = reservation ? SPAN_RESERVED : SPAN_EXPECTED;
    draft->reserved_nodes = reservation ? reservation->nodes : 0;
    draft->start_ms = time.start_ms || !reservation ? time.start_ms : reservation->start_ms;
    draft->end_ms =
        draft->start_ms != NEVER && time.limit_ms ? draft->start_ms + time.limit_ms : NEVER;
    return true;
}

static void note_backfill(const struct gathering *gathering, const struct pod *pod,
                          const struct started_work *work, struct span *draft)
{
    const struct object *passed = pod->info ? core_passed_reservation(pod->info, work) : NULL;
    if (!passed)
        return;
    draft->state = SPAN_BACKFILL;
    if (visibility_includes(gathering->view->visibility, passed->namespace))
        draft->passed = name_of(work_of(gathering->view->shim, passed));
}

static void add_job(const struct job_view *view, void *context)
{
    struct gathering *gathering = context;
    const struct job *job = as_job(view->job);
    if (view->is_admitted == gathering->takes_waiting ||
        !is_wanted(gathering, view->namespace, view->queue) || job->application->has_groups)
        return;
    struct time_view time = time_view_of_job(gathering->times, view->job);
    struct span draft = {name_of(view->job), view->application, view->queue, .pods = view->pods};
    if (view->is_admitted) {
        struct started_work work = {view->name, view->priority,
                                    MAX(view->created_ms, job_progress(job)->queued_ms),
                                    job->stage_since_ms};
        draft.start_ms = work.started_ms;
        draft.end_ms = time.stops_at_ms ? time.stops_at_ms : NEVER;
        for (const struct pod *pod = NULL; !draft.passed.name && (pod = job_next_pod(job, pod));)
            note_backfill(gathering, pod, &work, &draft);
    } else if (!time_waiter(gathering, view->job, time, &draft)) {
        return;
    }
    job_view_add_request(view, &add_span(gathering, (struct span_key){job}, &draft)->request);
}

/* Only a gang's leader has the reservation, which is for all its members. */
static void share_reservations(struct gathering *gathering, const struct pod *pod,
                               struct span *draft)
{
    VEC_EACH (each, &gathering->reservations) {
        const struct pod *leader = as_job(each->owner) ? NULL : each->owner;
        if (leader && leader != pod && leader->application == pod->application &&
            pod->application->is_gang && draft->state == SPAN_EXPECTED &&
            time_view_of_pod(gathering->times, leader).start_ms == draft->start_ms)
            draft->state = SPAN_RESERVED;
    }
}

static void add_pod(const struct pod_view *view, void *context)
{
    struct gathering *gathering = context;
    const struct pod *pod = view->pod;
    if (!view->application || !view->node != gathering->takes_waiting ||
        !is_wanted(gathering, view->namespace, view->queue) ||
        whole_job_of(gathering->view->shim, pod))
        return;
    struct time_view time = time_view_of_pod(gathering->times, pod);
    struct span draft = {name_of(&pod->object), view->application, view->queue, .pods = 1};
    if (view->node) {
        struct started_work work = {view->name, view->priority, view->created_ms,
                                    MAX(view->bound_ms, view->created_ms)};
        draft.start_ms = work.started_ms;
        draft.end_ms = time.stops_at_ms ? time.stops_at_ms : NEVER;
        if (view->is_terminating)
            draft.end_ms = MIN(draft.end_ms, pod->facts.deleted_ms);
        note_backfill(gathering, pod, &work, &draft);
    } else if (time_waiter(gathering, &pod->object, time, &draft)) {
        share_reservations(gathering, pod, &draft);
    } else {
        return;
    }
    struct span_key key = {pod->application, draft.state, view->node ? 0 : draft.start_ms};
    resources_add(&add_span(gathering, key, &draft)->request, view->request, 1);
}

static bool waits(const struct span *span)
{
    return span->state >= SPAN_RESERVED;
}

int64_t span_next_ms(const struct span *span)
{
    return waits(span) ? MIN(span->start_ms, NEVER - 1) : span->end_ms;
}

/* What ends comes before what starts in its room. Work that never ends comes last of all. */
static int compare_spans(const void *left, const void *right)
{
    const struct span *a = *(void *const *)left, *b = *(void *const *)right;
    return FIRST_DIFFERENCE(COMPARE(span_next_ms(a), span_next_ms(b)), COMPARE(a->state, b->state),
                            COMPARE(a->start_ms, b->start_ms),
                            strcmp(a->subject.key, b->subject.key),
                            COMPARE(a->subject.kind, b->subject.kind));
}

static void gather(struct schedule_view *view, bool takes_waiting, int64_t until_ms)
{
    SCOPED(time_views_drop)
    struct time_views *times = time_views_new(view->shim, view->visibility, view->now_ms);
    time_views_ask_until(times, until_ms, STARTS_LEAST);
    struct gathering gathering = {view, takes_waiting, times};
    core_visit_reservations(view->shim->core, keep_reservation, &gathering);
    shim_each_job(view->shim, view->visibility, add_job, &gathering);
    shim_each_pod(view->shim, view->visibility, add_pod, &gathering);
    VEC_SORT(&view->spans, compare_spans);
    map_clear(&gathering.by_key);
    VEC_CLEAR(&gathering.reservations);
}

static void span_free(struct span *span)
{
    resources_clear(&span->request);
    free(span);
}

void schedule_view_add_running(struct schedule_view *view)
{
    gather(view, false, 0);
}

void schedule_view_add_waiting(struct schedule_view *view, int64_t until_ms)
{
    uint32_t kept = 0;
    VEC_EACH (span, &view->spans) {
        if (waits(*span))
            span_free(*span);
        else
            view->spans.items[kept++] = *span;
    }
    view->spans.count = kept;
    view->unknown_starts = view->later_starts = 0;
    gather(view, true, until_ms);
}

void schedule_view_clear(struct schedule_view *view)
{
    VEC_EACH (span, &view->spans)
        span_free(*span);
    VEC_CLEAR(&view->spans);
}

#include "shim/pods/time_limit.h"

#include "base/text.h"
#include "shim/apps/time_terms.h"

static struct countdown *countdown_of(const struct pod *pod, int which)
{
    return pod->time ? pod->time->in[which].countdown : NULL;
}

static const char *queue_of(const struct pod *pod)
{
    return text_or(pod->charged_queue, pod->application ? pod->application->record->queue : NULL);
}

static void join(struct shim *shim, struct pod *pod, int which, struct countdown *countdown,
                 const struct time_terms *terms)
{
    if (!pod->time && countdown) {
        pod->time = xcalloc(1, sizeof *pod->time);
        pod->time->writes.object = &pod->object;
        for (int each = 0; each < POD_COUNTDOWNS; each++)
            pod->time->in[each].pod = pod;
    }
    if (pod->time)
        countdown_join(shim, &pod->time->in[which], countdown, terms);
}

static void leave_all(struct shim *shim, struct pod *pod)
{
    if (!pod->time)
        return;
    for (int each = 0; each < POD_COUNTDOWNS; each++)
        join(shim, pod, each, NULL, NULL);
    time_writes_end(shim, &pod->time->writes);
    free(pod->time);
    pod->time = NULL;
}

/* Only one step of launching is followed, since owner references may form a loop. */
static struct countdown *launchers_countdown(const struct shim *shim, const struct pod *pod)
{
    const struct pod *owner =
        pod_is_controlled_by_pod(pod)
            ? owner_find(&shim->store, pod->object.namespace, &pod->facts.common->owner)
            : NULL;
    if (!owner || !pod_node(owner) || pod_is_controlled_by_pod(owner) ||
        owner->application != pod->application)
        return NULL;
    struct countdown *own = countdown_of(owner, COUNTDOWN_OWN);
    return own ? own : countdown_of(owner, COUNTDOWN_ABOVE);
}

static struct countdown *find_above(const struct shim *shim, const struct pod *pod,
                                    const struct job *job)
{
    struct countdown *found = job && job_time(job)->countdown ? job_time(job)->countdown
                                                              : launchers_countdown(shim, pod),
                     *old = countdown_of(pod, COUNTDOWN_ABOVE);
    /* A pod whose owner has gone, or that was taken from it, keeps the stop that it had. */
    return pod_node(pod) && countdown_has_started(old) ? old : found;
}

/* A gang of one may be a PodGroup that stands for a long row of pods, as Volcano makes them. */
static struct gang_state *gang_of(const struct pod *pod, const struct job *job, bool is_service)
{
    if (is_service || (job && job_is_limited_whole(job)) || !pod_set_name_of(pod))
        return NULL;
    struct gang_state *gang = gang_state_of(pod);
    return gang->further || pod->application->gang_pods > 1 ? gang : NULL;
}

static struct countdown *find_own(struct shim *shim, const struct pod *pod, struct gang_state *gang,
                                  bool has_terms)
{
    struct countdown *old = countdown_of(pod, COUNTDOWN_OWN);
    if (countdown_is_over(old) || (pod_node(pod) && countdown_has_started(old)))
        return old;
    if (gang && !gang->countdown && has_terms) {
        gang->countdown = countdown_new(shim);
        gang->countdown->gang = gang;
        application_touch_pods(shim, pod->application);
    }
    if (gang || !has_terms)
        return gang ? gang->countdown : NULL;
    return old && !old->gang && !countdown_has_started(old) ? old : countdown_new(shim);
}

/* What is left for the pod's own countdown to keep, beside the one above and the kubelet's. */
static struct time_terms own_terms(const struct shim *shim, const struct pod *pod,
                                   const struct time_request *request,
                                   const struct countdown *above)
{
    bool is_covered = above && (above->job ? job_is_limited_whole(above->job) : true) &&
                      !countdown_has_started(countdown_of(pod, COUNTDOWN_OWN));
    struct time_terms terms = time_terms_of(shim, request, is_covered ? NULL : queue_of(pod));
    if (above && above->terms.own_ms && above->terms.own_ms <= terms.own_ms && is_covered)
        terms.own_ms = 0;
    if (terms.deadline_ms && terms.deadline_ms <= terms.queue_ms && !pod_set_name_of(pod))
        terms.queue_ms = 0;
    terms.deadline_ms = 0;
    return terms;
}

static void join_kubelets(struct shim *shim, struct pod *pod, int64_t deadline_ms)
{
    struct countdown *countdown = countdown_of(pod, COUNTDOWN_KUBELETS);
    if (!deadline_ms)
        return;
    if (!countdown || (!pod_node(pod) && countdown_has_started(countdown))) {
        countdown = countdown_new(shim);
        countdown->is_kubelets = true;
    }
    join(shim, pod, COUNTDOWN_KUBELETS, countdown, &(struct time_terms){0, deadline_ms});
}

/* Returns true if the pod has got another countdown of its own, which others may have to join. */
static bool review(struct shim *shim, struct pod *pod)
{
    if (!pod_is_live(pod) || !pod->application) {
        leave_all(shim, pod);
        return false;
    }
    struct job *job = NULL;
    struct time_request request = pod_time_request(shim, pod, &job);
    if (job)
        application_note_job(shim, pod->application, job);
    struct countdown *above = find_above(shim, pod, job), *old = countdown_of(pod, COUNTDOWN_OWN);
    struct time_terms terms = own_terms(shim, pod, &request, above);
    /* A service's pod may outlive its owner while it stops, and gets no limit for that. */
    bool has_terms = time_terms_are_set(&terms) && !pod->facts.terminating;
    struct time_record record;
    bool is_recorded = pod->facts.node && (!old || shim->options.standby) &&
                       time_record_parse(pod->facts.time_record, pod->object.uid, &record);
    /* A pod may have run for a moment before its Deployment was known. */
    struct countdown *own =
        request.is_service && !terms.own_ms && !request.fault
            ? NULL
            : find_own(shim, pod, gang_of(pod, job, request.is_service), has_terms || is_recorded);
    join(shim, pod, COUNTDOWN_ABOVE, above, &(struct time_terms){0});
    join(shim, pod, COUNTDOWN_OWN, own, &terms);
    join_kubelets(shim, pod, request.deadline_ms);
    if (pod->time)
        pod->time->is_service = request.is_service && !job;
    if (own && is_recorded)
        countdown_restore(shim, own, &record);
    if (!own || own == old)
        return false;
    dependents_touch(shim, KIND_POD, pod->object.namespace, pod->object.uid);
    return own->gang || dependents_find(shim, KIND_POD, pod->object.namespace, pod->object.uid);
}

static bool review_dirty_pods(struct shim *shim)
{
    bool has_news = false;
    /* A review may append more dirty pods, and this loop must reach those too. */
    WORKLIST_EACH_GROWING (pod, &shim->store.dirty[KIND_POD], struct pod, object.dirty)
        has_news |= review(shim, pod);
    return has_news;
}

void pods_review_time(struct shim *shim)
{
    do {
        shim->countdowns.has_ended_run = false;
        if (review_dirty_pods(shim))
            review_dirty_pods(shim);
        countdowns_review(shim);
    } while (shim->countdowns.has_ended_run);
    WORKLIST_EACH (application, &shim->dirty_applications, struct application, dirty) {
        if (application->has_new_time_limit)
            gang_apply(shim, application);
        application->has_new_time_limit = false;
    }
}

void pod_time_start(struct shim *shim, struct pod *pod)
{
    for (int each = 0; pod->time && each < POD_COUNTDOWNS; each++) {
        struct countdown_member *member = &pod->time->in[each];
        if (!member->countdown)
            continue;
        countdown_join(shim, member, member->countdown, &member->terms);
        countdown_update(shim, member->countdown);
    }
}

const struct countdown *pod_expired_countdown(const struct pod *pod)
{
    const struct countdown *above = countdown_of(pod, COUNTDOWN_ABOVE),
                           *own = countdown_of(pod, COUNTDOWN_OWN);
    if (countdown_is_over(own))
        return own;
    return countdown_is_over(above) ? above : NULL;
}

void pod_time_apply(struct shim *shim, struct pod *pod)
{
    bool is_over = pod_expired_countdown(pod) != NULL;
    if (is_over && !pod->time->is_service)
        pod->application->is_out_of_time = true;
    if (pod->facts.node && (is_over || countdown_of(pod, COUNTDOWN_OWN)))
        time_writes_queue(shim, &pod->time->writes);
}

enum reason pod_time_check(const struct shim *shim, struct pod *pod, struct buffer *message)
{
    if (pod_expired_countdown(pod)) {
        buffer_add(message, "the work that it belongs to has reached its time limit, and was "
                            "stopped; submit that again");
        return REASON_APPLICATION_REJECTED;
    }
    struct job *job = NULL;
    struct time_request request = pod_time_request(shim, pod, &job);
    /* An edit does not keep a job that is under way from its pods. */
    pod->has_bad_limit = !(job && job->stage == JOB_ADMITTED) &&
                         !time_request_check(shim, &request, queue_of(pod), message);
    return pod->has_bad_limit ? REASON_APPLICATION_REJECTED : REASON_NONE;
}

static int64_t stop_ms_of(const struct countdown *countdown, int64_t start_ms)
{
    struct time_limit limit = countdown_limit(countdown);
    return time_limit_stop_ms(&limit, start_ms);
}

const struct countdown *pod_first_countdown(const struct pod *pod, int64_t now_ms)
{
    const struct countdown *first = NULL;
    for (int each = 0; !pod->has_bad_limit && each < POD_COUNTDOWNS; each++) {
        if (stop_ms_of(countdown_of(pod, each), now_ms) < stop_ms_of(first, now_ms))
            first = countdown_of(pod, each);
    }
    return first;
}

struct time_limit pod_time_limit(const struct shim *shim, const struct pod *pod)
{
    struct time_limit limit = {0};
    /* A service's replacement takes over the pod's room, so nobody may count on that. */
    if (!pod->time || pod->time->is_service)
        return limit;
    for (int each = 0; each < POD_COUNTDOWNS; each++) {
        struct time_limit one = countdown_limit(countdown_of(pod, each));
        if (one.run_ms && !pod_node(pod))
            limit.run_ms = limit.run_ms ? MIN(limit.run_ms, one.run_ms) : one.run_ms;
        if (one.stops_at_ms)
            limit.stops_at_ms = MIN(one.stops_at_ms, limit.stops_at_ms ? limit.stops_at_ms : NEVER);
    }
    if (limit.run_ms || limit.stops_at_ms)
        limit.grace_ms = time_limit_grace_ms(shim, pod->facts.common, queue_of(pod));
    return limit;
}

char *pod_time_record(const struct pod *pod)
{
    const struct countdown *own = countdown_of(pod, COUNTDOWN_OWN);
    return countdown_has_started(own) && !countdown_is_over(own)
               ? time_record_format(&own->state, pod->object.uid)
               : NULL;
}

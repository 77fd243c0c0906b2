#include "shim/apps/countdown.h"

#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/store/journal.h"

/* The warning comes when a tenth of the time is left, and no sooner than this before the stop. */
#define WARNING_MAX_MS (15 * MINUTE_MS)

#define EACH_MEMBER(member, countdown)                                                             \
    ORDERED_EACH (member, &(countdown)->members, struct countdown_member, link)

struct countdown *countdown_new(struct shim *shim)
{
    struct countdown *countdown = xcalloc(1, sizeof *countdown);
    shim->countdowns.count++;
    countdown_touch(shim, countdown);
    return countdown;
}

struct countdown *job_countdown(struct shim *shim, struct job *job)
{
    struct job_time *time = job_time_ensure(job);
    if (!time->countdown) {
        time->countdown = countdown_new(shim);
        time->countdown->job = job;
        time->writes = xcalloc(1, sizeof *time->writes);
        time->writes->object = &job->object;
    }
    return time->countdown;
}

void countdown_touch(struct shim *shim, struct countdown *countdown)
{
    if (countdown)
        list_append(&shim->countdowns.dirty, &countdown->dirty);
}

void time_writes_queue(struct shim *shim, struct time_writes *writes)
{
    list_append(&shim->countdowns.unsent, &writes->unsent);
}

void time_writes_end(struct shim *shim, struct time_writes *writes)
{
    list_remove(&writes->unsent);
    timer_cancel(&shim->timers, &writes->timer);
}

/* A gang has the shortest limit that a member declares, and its queue's only if none does. */
static bool has_say_before(const struct ordered_link *left, const struct ordered_link *right)
{
    const struct time_terms *a = &CONTAINER_OF(left, struct countdown_member, link)->terms,
                            *b = &CONTAINER_OF(right, struct countdown_member, link)->terms;
    return FIRST_DIFFERENCE(COMPARE(a->own_ms ? a->own_ms : NEVER, b->own_ms ? b->own_ms : NEVER),
                            COMPARE(b->queue_ms, a->queue_ms)) < 0;
}

static void leave(struct shim *shim, struct countdown_member *member)
{
    if (!member->countdown)
        return;
    ordered_remove(&member->countdown->members, &member->link);
    member->countdown->running -= member->runs;
    countdown_touch(shim, member->countdown);
}

void countdown_join(struct shim *shim, struct countdown_member *member, struct countdown *countdown,
                    const struct time_terms *terms)
{
    const struct pod *pod = member->pod;
    leave(shim, member);
    member->countdown = countdown;
    if (!countdown)
        return;
    member->terms = *terms;
    member->runs = pod_node(pod) && !pod->facts.terminating;
    ordered_insert(&countdown->members, &member->link, has_say_before);
    countdown->running += member->runs;
    countdown_touch(shim, countdown);
    int64_t bound_ms = pod->facts.node ? MAX(pod->facts.bound_ms, pod->facts.created_ms) : 0;
    if (member->runs && bound_ms &&
        (!countdown->first_bound_ms || bound_ms < countdown->first_bound_ms))
        countdown->first_bound_ms = bound_ms;
}

void countdown_restore(struct shim *shim, struct countdown *countdown,
                       const struct time_record *record)
{
    struct time_record *state = &countdown->state;
    bool has_state = state->since_ms || state->used_ms || state->is_over;
    struct time_record read = *record;
    read.since_ms = MIN(read.since_ms, shim->now_ms);
    if (!has_state || shim->options.standby)
        *state = read;
    else if (read.since_ms && state->since_ms)
        state->stops_at_ms = MIN(state->stops_at_ms, read.stops_at_ms);
    countdown_touch(shim, countdown);
}

/* How long a run may last by one of the terms, or NEVER. */
static int64_t left_of(int64_t limit_ms, int64_t used_ms)
{
    return limit_ms ? MAX(limit_ms - used_ms, 0) : NEVER;
}

static int64_t deadline_left_ms(const struct countdown *countdown)
{
    int64_t counts_from_ms = countdown->terms.deadline_since_ms;
    return left_of(countdown->terms.deadline_ms,
                   counts_from_ms ? MAX(countdown->state.since_ms - counts_from_ms, 0) : 0);
}

static int64_t own_left_ms(const struct countdown *countdown)
{
    return MIN(left_of(countdown->terms.own_ms, countdown->state.used_ms),
               deadline_left_ms(countdown));
}

static int64_t queue_left_ms(const struct countdown *countdown)
{
    return left_of(countdown->terms.queue_ms, countdown->state.used_ms);
}

static int64_t left_ms(const struct countdown *countdown)
{
    return MIN(own_left_ms(countdown), queue_left_ms(countdown));
}

static int64_t after(int64_t start_ms, int64_t length_ms)
{
    return length_ms == NEVER ? NEVER : start_ms + length_ms;
}

/* The stop that its terms would give it, had they held from its start. */
static int64_t wanted_stop_ms(const struct countdown *countdown)
{
    return after(countdown->state.since_ms, left_ms(countdown));
}

struct time_limit countdown_limit(const struct countdown *countdown)
{
    if (countdown_has_started(countdown) && countdown->state.stops_at_ms != NEVER)
        return (struct time_limit){.stops_at_ms = countdown->state.stops_at_ms};
    if (!countdown || countdown_has_started(countdown) || left_ms(countdown) == NEVER)
        return (struct time_limit){0};
    return (struct time_limit){MAX(left_ms(countdown), 1)};
}

char *countdown_describe(const struct countdown *countdown)
{
    const struct time_terms *terms = &countdown->terms;
    int64_t least_ms = left_ms(countdown);
    if (least_ms == NEVER || (countdown_has_started(countdown) &&
                              wanted_stop_ms(countdown) > countdown->state.stops_at_ms))
        return xstrdup("the time limit that it started with");
    if (least_ms == left_of(terms->own_ms, countdown->state.used_ms))
        return xasprintf("its time limit of %s", duration_format(terms->own_ms).text);
    if (least_ms == deadline_left_ms(countdown))
        return xasprintf("its activeDeadlineSeconds of %s",
                         duration_format(terms->deadline_ms).text);
    return xasprintf("its queue's time limit of %s", duration_format(terms->queue_ms).text);
}

/* What its Events are about: its job, or else one of its pods. */
static const struct object *subject_of(const struct countdown *countdown)
{
    const struct countdown_member *first =
        ORDERED_FIRST(&countdown->members, struct countdown_member, link);
    return countdown->job ? &countdown->job->object : &first->pod->object;
}

static const char *noun_of(const struct countdown *countdown)
{
    if (countdown->job)
        return kinds[countdown->job->object.kind].name;
    return countdown->members.count > 1 ? "pod, like all that share its limit," : "pod";
}

static bool should_run(const struct countdown *countdown)
{
    const struct job *job = countdown->job;
    if (!job)
        return countdown->running || countdown_has_started(countdown);
    /* An ended job may get more pods, and its record is no longer written, so its stop stands. */
    if (job->facts.ending && countdown_has_started(countdown) && !countdown->terms.deadline_ms)
        return true;
    return job->stage == JOB_ADMITTED ||
           (countdown->running && !(job->mode == JOB_PODLESS && job_is_active(job)));
}

static void start(const struct shim *shim, struct countdown *countdown)
{
    const struct job *job = countdown->job;
    int64_t since_ms = job && job->mode == JOB_PODLESS && job->stage == JOB_ADMITTED
                           ? job->stage_since_ms
                           : countdown->first_bound_ms;
    countdown->state.since_ms = since_ms ? MIN(since_ms, shim->now_ms) : shim->now_ms;
    countdown->state.stops_at_ms = NEVER;
}

static void pause_run(const struct shim *shim, struct countdown *countdown)
{
    struct time_record *state = &countdown->state;
    *state = (struct time_record){state->used_ms + MAX(shim->now_ms - state->since_ms, 0)};
    countdown->first_bound_ms = 0;
}

static void touch_members(struct shim *shim, const struct countdown *countdown)
{
    EACH_MEMBER(member, countdown)
    store_touch(&shim->store, &member->pod->object);
}

/* Pods that come from now on are another run of the gang. */
static void leave_gang(struct shim *shim, struct countdown *countdown)
{
    if (!countdown->gang)
        return;
    countdown->gang->countdown = NULL;
    countdown->gang = NULL;
    shim->countdowns.has_ended_run |= countdown->members.count > 0;
    touch_members(shim, countdown);
}

static void tell_changes(struct shim *shim, struct countdown *countdown)
{
    struct time_limit limit = countdown_limit(countdown);
    if (countdown->job)
        time_writes_queue(shim, countdown->job->time->writes);
    if (time_limit_equal(&limit, &countdown->told))
        return;
    countdown->told = limit;
    touch_members(shim, countdown);
    if (countdown->gang) {
        countdown->gang->application->has_new_time_limit = true;
        application_touch(shim, countdown->gang->application);
    }
    if (countdown->job && job_is_active(countdown->job))
        store_touch(&shim->store, &countdown->job->object);
}

static void take_terms(struct countdown *countdown, const struct time_terms *terms)
{
    struct time_record *state = &countdown->state;
    if (countdown->gang && state->since_ms && terms->own_ms)
        state->gang_limit_ms = terms->own_ms;
    countdown->terms =
        state->gang_limit_ms && !terms->own_ms ? (struct time_terms){state->gang_limit_ms} : *terms;
}

/* A job's controller may be the first to find that its activeDeadlineSeconds have passed. */
static bool has_met_deadline(const struct shim *shim, const struct countdown *countdown)
{
    return countdown->terms.deadline_ms && shim->now_ms >= countdown->state.stops_at_ms &&
           countdown->job->facts.ending != JOB_SUCCEEDED && countdown->job->stage != JOB_WAITING;
}

void countdown_update(struct shim *shim, struct countdown *countdown)
{
    struct time_record *state = &countdown->state;
    const struct countdown_member *first =
        ORDERED_FIRST(&countdown->members, struct countdown_member, link);
    countdown_touch(shim, countdown);
    if (state->is_over)
        return;
    if (should_run(countdown) && !state->since_ms)
        start(shim, countdown);
    else if (!should_run(countdown) && state->since_ms && !has_met_deadline(shim, countdown))
        pause_run(shim, countdown);
    if (!countdown->job && first && first != &first->pod->time->in[COUNTDOWN_ABOVE])
        take_terms(countdown, &first->terms);
    if (state->since_ms) {
        state->stops_at_ms =
            MIN(state->stops_at_ms, after(state->since_ms, own_left_ms(countdown)));
        state->stops_at_ms = MIN(state->stops_at_ms, after(shim->now_ms, queue_left_ms(countdown)));
    }
    if (state->since_ms && !countdown->running)
        leave_gang(shim, countdown);
    tell_changes(shim, countdown);
}

static void mark_over(struct shim *shim, struct countdown *countdown)
{
    countdown->state.is_over = true;
    countdown->over_since_ms = shim->now_ms;
    countdown_touch(shim, countdown);
    leave_gang(shim, countdown);
    touch_members(shim, countdown);
    if (countdown->job)
        store_touch(&shim->store, &countdown->job->object);
}

/* A job would only replace the pod, so it is stopped too. */
static void stop_jobs_above(struct shim *shim, const struct countdown *countdown, const char *limit)
{
    EACH_MEMBER(member, countdown)
    {
        struct job *job = member->pod->time->is_service ? NULL : job_above(shim, member->pod);
        if (!job || job->facts.ending || countdown_is_over(job_time(job)->countdown))
            continue;
        outbox_event(shim, &job->object, EVENT_WARNING, "TimeLimitReached",
                     "The %s is stopped, since its pod %s has reached %s",
                     kinds[job->object.kind].name, member->pod->object.name, limit);
        mark_over(shim, job_countdown(shim, job));
    }
}

static void expire(struct shim *shim, struct countdown *countdown)
{
    SCOPED_TEXT char *limit = countdown_describe(countdown);
    if (!countdown->job || countdown->job->facts.ending != JOB_SUCCEEDED || countdown->running) {
        outbox_event(shim, subject_of(countdown), EVENT_WARNING, "TimeLimitReached",
                     "The %s is stopped, since it has reached %s", noun_of(countdown), limit);
        journal_note_time_limit(shim);
    }
    mark_over(shim, countdown);
    if (!countdown->job && !countdown->is_kubelets)
        stop_jobs_above(shim, countdown, limit);
}

static void warn(struct shim *shim, struct countdown *countdown)
{
    int64_t stop_ms = countdown->state.stops_at_ms;
    SCOPED_TEXT char *limit = countdown_describe(countdown);
    countdown->warned_ms = stop_ms;
    outbox_event(shim, subject_of(countdown), EVENT_WARNING, "TimeLimitNear",
                 "The %s will be stopped in %s, at %s, when it reaches %s", noun_of(countdown),
                 duration_format((stop_ms - shim->now_ms + 500) / SECOND_MS * SECOND_MS).text,
                 timestamp_format(stop_ms).text, limit);
}

static void wake(struct timer *timer, void *context)
{
    countdown_touch(context, CONTAINER_OF(timer, struct countdown, timer));
}

/* A standby only waits for the leader's record, or to become the leader. */
static void watch_stop(struct shim *shim, struct countdown *countdown)
{
    int64_t stop_ms = countdown->state.stops_at_ms,
            warning_ms = stop_ms - MIN((stop_ms - countdown->state.since_ms) / 10, WARNING_MAX_MS);
    if (shim->now_ms < warning_ms) {
        timer_set(&shim->timers, &countdown->timer, warning_ms, wake);
    } else if (shim->now_ms < stop_ms || shim->options.standby) {
        if (countdown->warned_ms != stop_ms && !shim->options.standby)
            warn(shim, countdown);
        timer_set(&shim->timers, &countdown->timer,
                  shim->now_ms < stop_ms ? stop_ms : shim->now_ms + SECOND_MS, wake);
    } else {
        expire(shim, countdown);
    }
}

/* The kubelet's countdown says nothing more once monoq has stopped the pod through it. */
static bool is_overtaken(const struct countdown *countdown)
{
    if (!countdown->is_kubelets)
        return false;
    const struct pod_time *time = ((const struct pod *)subject_of(countdown))->time;
    return countdown_is_over(time->in[COUNTDOWN_ABOVE].countdown) ||
           countdown_is_over(time->in[COUNTDOWN_OWN].countdown);
}

static void review(struct shim *shim, struct countdown *countdown)
{
    const struct time_record *state = &countdown->state;
    const struct job *job = countdown->job;
    countdown_update(shim, countdown);
    if (state->is_over || is_overtaken(countdown) ||
        (job && job->facts.ending && !countdown->members.count &&
         !has_met_deadline(shim, countdown)))
        return;
    /* A job that has ended may still have pods, but its terms are no longer read. */
    if (state->since_ms && wanted_stop_ms(countdown) > state->stops_at_ms &&
        !(job && job->facts.ending) && !countdown->terms.is_unreadable && !countdown->is_kubelets)
        list_append(&shim->countdowns.wanting_more, &countdown->wants_more);
    if (state->since_ms && state->stops_at_ms != NEVER)
        watch_stop(shim, countdown);
    else if (job && job->stage == JOB_WAITING && !left_ms(countdown) && !shim->options.standby)
        expire(shim, countdown);
}

void countdowns_review(struct shim *shim)
{
    for (struct countdown *each;
         (each = LIST_FIRST(&shim->countdowns.dirty, struct countdown, dirty));) {
        timer_cancel(&shim->timers, &each->timer);
        list_remove(&each->wants_more);
        bool is_used = each->job || each->members.count;
        if (is_used && !shim->closing)
            review(shim, each);
        if (each->state.is_over && !each->over_since_ms)
            each->over_since_ms = shim->now_ms;
        list_remove(&each->dirty);
        if (!is_used) {
            leave_gang(shim, each);
            shim->countdowns.count--;
            free(each);
        }
    }
}

static void extend(struct shim *shim, struct countdown *countdown, int64_t stop_ms)
{
    countdown->state.stops_at_ms = stop_ms;
    outbox_event(shim, subject_of(countdown), EVENT_NORMAL, "TimeLimitExtended", "The %s %s%s",
                 noun_of(countdown),
                 stop_ms == NEVER ? "has no time limit any more" : "may now run until ",
                 stop_ms == NEVER ? "" : timestamp_format(stop_ms).text);
    countdown_touch(shim, countdown);
}

void countdowns_extend(struct shim *shim, int64_t promised_ms)
{
    LIST_EACH (each, &shim->countdowns.wanting_more, struct countdown, wants_more) {
        int64_t stop_ms = wanted_stop_ms(each);
        if (each->dirty.list)
            continue;
        if (promised_ms < each->state.stops_at_ms) {
            extend(shim, each, stop_ms);
        } else if (each->refused_ms != stop_ms) {
            each->refused_ms = stop_ms;
            outbox_event(shim, subject_of(each), EVENT_WARNING, "TimeLimitKept",
                         "The %s will still be stopped at %s, since work that waits counts on "
                         "that. It gets the longer time if that changes before then",
                         noun_of(each), timestamp_format(each->state.stops_at_ms).text);
        }
    }
}

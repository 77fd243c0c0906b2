#include "shim/report/time_view.h"

#include "shim/apps/expected_start.h"
#include "shim/apps/job_gang.h"
#include "shim/pods/time_limit.h"

struct time_views {
    struct shim *shim;
    const struct visibility *visibility;
    int64_t now_ms;
    bool has_asked;
    struct counts owners;
    struct start_question question; /* It counts once it has `owners`. */
    struct expected_starts starts;
};

struct time_views *time_views_new(struct shim *shim, const struct visibility *visibility,
                                  int64_t now_ms)
{
    struct time_views *views = xmalloc(sizeof *views);
    *views = (struct time_views){shim, visibility, now_ms};
    return views;
}

void time_views_free(struct time_views *views)
{
    if (!views)
        return;
    expected_starts_clear(&views->starts);
    counts_clear(&views->owners);
    free(views);
}

void time_views_ask_about(struct time_views *views, struct time_subject subject)
{
    views->question.owners = &views->owners;
    if (subject.pod)
        counts_add(&views->owners, subject.pod, 1);
    else if (subject.job)
        start_owners_of_job(as_job(subject.job), &views->owners);
    else
        start_owners_of_application(subject.application, &views->owners);
}

void time_views_ask_until(struct time_views *views, int64_t until_ms, size_t least)
{
    views->question = (struct start_question){&views->owners, until_ms, least};
}

/* A large cluster answers from a forked copy, which may take its time. */
static const struct expected_starts *starts_of(struct time_views *views)
{
    if (!views->has_asked)
        expected_starts_find(&views->starts, views->shim, views->now_ms,
                             views->question.owners ? &views->question : NULL,
                             INT64_C(10) * PASS_BUDGET);
    views->has_asked = true;
    return &views->starts;
}

static struct time_view view_of(const struct time_views *views, const struct countdown *countdown,
                                const struct expected_start *start)
{
    struct time_limit limit = countdown_limit(countdown);
    struct time_view view = {limit.run_ms, limit.stops_at_ms, start != NULL};
    if (!start)
        return view;
    view.outlook = start->outlook;
    view.start_ms = start->outlook == START_KNOWN ? start->at_ms : 0;
    for (size_t i = 0; i < start->awaited_listed; i++) {
        const struct object *each = expected_start_awaited(views->shim, start, i);
        if (!views->visibility || visibility_includes(views->visibility, each->namespace))
            view.awaited[view.awaited_listed++] =
                (struct awaited_view){each->kind, each->namespace, each->name};
    }
    view.awaited_others = start->awaited_count - view.awaited_listed;
    return view;
}

struct time_view time_view_of(struct time_views *views, struct time_subject subject)
{
    if (subject.pod)
        return time_view_of_pod(views, subject.pod);
    return subject.job ? time_view_of_job(views, subject.job)
                       : time_view_of_application(views, subject.application);
}

struct time_view time_view_of_pod(struct time_views *views, const struct pod *pod)
{
    return view_of(views, pod_first_countdown(pod, views->now_ms),
                   pod_node(pod) ? NULL : expected_start_of_pod(starts_of(views), pod));
}

struct time_view time_view_of_job(struct time_views *views, const struct object *job)
{
    const struct job *own = as_job(job);
    return view_of(views, job_shown_countdown(own),
                   own->stage == JOB_ADMITTED ? NULL
                                              : expected_start_of_job(starts_of(views), own));
}

struct time_view time_view_of_application(struct time_views *views,
                                          const struct application *application)
{
    const struct job *job = application_job(application);
    const struct pod *leader = application_leader(application);
    const struct countdown *countdown = leader ? pod_first_countdown(leader, views->now_ms) : NULL;
    bool may_wait = (job || leader) && !application_count_of(application, CATEGORY_RUNNING);
    return view_of(views, job && job_time(job)->countdown ? job_shown_countdown(job) : countdown,
                   may_wait ? expected_start_of_application(starts_of(views), application) : NULL);
}

/* shim/report/time_view.h: read-only views of time limits and expected starts. Their strings are
 * only lent. */
#pragma once

#include "core/expected_start.h"
#include "shim/report/job_view.h"

struct time_view {
    int64_t limit_ms;    /* How long it may run once it starts, or 0. */
    int64_t stops_at_ms; /* If it runs and has a limit, or 0. */

    bool is_in_line; /* The rest is set only if this is. */
    enum start_outlook outlook;
    int64_t start_ms; /* 0 unless it is known. */
    /* Those that it waits for, as far as the caller may see them, and how many more there are. */
    struct awaited_view {
        enum kind kind;
        const char *namespace, *name;
    } awaited[AWAITED_LISTED_MAX];
    size_t awaited_listed, awaited_others;
};

/* Plays the future once, when the first view needs it, so make one for a whole list. It is valid
 * until the shim changes. */
struct time_views;

struct time_views *time_views_new(struct shim *shim, const struct visibility *visibility,
                                  int64_t now_ms);
void time_views_free(struct time_views *views);

static inline void time_views_drop(struct time_views **views)
{
    time_views_free(*views);
}

/* Exactly one is set. */
struct time_subject {
    const struct pod *pod;
    const struct object *job;
    const struct application *application;
};

/* By default every start is worked out. Call these before the first view to ask for less: only the
 * subjects that will be viewed, or only the starts up to a time, without what they wait for. */
void time_views_ask_about(struct time_views *views, struct time_subject subject);
void time_views_ask_until(struct time_views *views, int64_t until_ms, size_t least);

struct time_view time_view_of(struct time_views *views, struct time_subject subject);
struct time_view time_view_of_pod(struct time_views *views, const struct pod *pod);
struct time_view time_view_of_job(struct time_views *views, const struct object *job);
/* An application has the limit of its oldest job, or else of its oldest pod. */
struct time_view time_view_of_application(struct time_views *views,
                                          const struct application *application);

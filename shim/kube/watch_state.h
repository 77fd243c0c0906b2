/* shim/kube/watch_state.h: what watch.c and list.c share. */
#pragma once

#include "shim/kube/discovery.h"
#include "shim/kube/ping.h"
#include "shim/kube/watch.h"

enum { FAILED_LISTS_MAX = 3 }; /* After this many, an optional kind is no longer waited for. */

struct watch {
    struct watches *all;
    enum kind kind;
    struct request request;
    struct timer timer;
    char *version;           /* The resourceVersion to resume from, or NULL if a list is needed. */
    char *next_page;         /* The continue token, while listing. */
    size_t scanned;          /* How many bytes of the answer are known to hold no newline. */
    unsigned failures;       /* Failures in a row. */
    unsigned failed_resumes; /* Those of the failures that `version` may have caused. */
    unsigned early_lists;    /* Lists in a row whose watch soon needed another list. */
    unsigned expired_pages;  /* Continue tokens that have expired since the last complete list. */
    bool absent, broken, has_heard;
    bool rests; /* The kind is absent, and is not being asked for. */
    bool said_forbidden;
    bool in_older_version; /* The kind is served in its older version, as far as we know. */
    /* The list in the usual version has just failed, with `first_status`. */
    bool tries_other_version;
    int first_status;
    unsigned failed_lists; /* Lists in a row that failed because of this kind alone. */
    bool has_listed;
    bool has_heard_page; /* Since the patience was last tested. */
    bool awaits_server;  /* The last request got no answer. */
    bool is_vouched_for; /* The server allowed us another list just before this one. */
    int broken_status;   /* The status of the error event, if one broke the watch. */
    int64_t sent_ms, listed_ms, failed_ms;
    struct error problem; /* Set if the watch is `broken`. */
};

struct watches {
    struct loop *loop;
    struct channel *busy, *quiet;
    struct cluster_listener listener;
    char *namespace;
    struct watch each[KIND_WATCHED_COUNT];
    struct ping pings[2];
    struct timer patience_timer;
    struct discovery discovery;
};

static inline struct channel *channel_of(const struct watch *watch)
{
    return watch->kind == KIND_POD ? watch->all->busy : watch->all->quiet;
}

/* Other pods are scheduled whatever becomes of such a kind. */
static inline bool is_only_for_jobs(enum kind kind)
{
    return kinds[kind].flags & CUSTOM &&
           (kind_is_job(kind) || (kind >= KIND_RUNTIME_CLASS && kind <= KIND_TRAINING_RUNTIME));
}

/* shim/kube/watch.c */

/* Sends the kind's next request, a page or a watch, after the delay. */
void watch_proceed_after(struct watch *watch, int64_t delay_ms);
void watch_back_off(struct watch *watch, const char *verb, const char *message,
                    int64_t retry_after_ms);
void watch_note_failure(struct watch *watch, const char *verb, const struct response *response);

/* shim/kube/list.c */

/* Fills in the watch's request but for its method and path, and appends its query to `path`. */
void list_prepare_page(struct watch *watch, struct buffer *path);
void list_note_absent(struct watch *watch, const struct response *response);
void lists_follow_discovery(struct discovery *discovery);
/* Limits how long the first lists of the kinds that only jobs need are waited for. */
void lists_begin_patience(struct watches *watches);

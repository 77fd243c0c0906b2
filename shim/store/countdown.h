/* shim/store/countdown.h: all that the shim keeps of time limits.
 *
 * A *countdown* is the time that a job, a gang or a single pod has left. Work with no limit has
 * none, and costs nothing. shim/apps/countdown.h says how one runs. */
#pragma once

#include "base/ordered.h"
#include "core/model/time_limit.h"
#include "shim/decode/time_record.h"
#include "shim/store/store.h"

/* The limits that apply to some work, of which the first to be reached counts. 0 is none. */
struct time_terms {
    int64_t own_ms;            /* For all its runs together. */
    int64_t deadline_ms;       /* Its activeDeadlineSeconds, which is for each run. */
    int64_t queue_ms;          /* Its queue's default or, if it has a limit of its own, the max. */
    bool is_unreadable;        /* It asks for a limit that cannot be read. */
    int64_t deadline_since_ms; /* If its controller began to count before it had a node; or 0. */
};

/* The writes that a pod's or a job's limit needs; see shim/jobs/time_writer.h. */
struct time_writes {
    struct list_link unsent;
    struct object *object;
    struct timer timer;
    uint64_t sent; /* A hash of the last write, and of the version that it was made for. */
    unsigned failures;
    bool is_writing;
};

struct countdown {
    struct time_terms terms;
    struct time_record state;
    struct time_limit told;  /* What its pods were last touched for. */
    struct ordered members;  /* The first of those that have terms sets the countdown's. */
    size_t running;          /* Its members that have a node and are not stopping. */
    int64_t first_bound_ms;  /* Of any member, or 0. */
    int64_t warned_ms;       /* The stop that an Event has warned of. */
    int64_t refused_ms;      /* The later stop that an Event has refused. */
    int64_t over_since_ms;   /* When this process found that it is over. */
    struct job *job;         /* Set for a job's, while that exists. */
    struct gang_state *gang; /* Set for a gang's, while new members may join. */
    bool is_kubelets;        /* It is a pod's activeDeadlineSeconds, which monoq only watches. */
    struct list_link dirty, wants_more;
    struct timer timer;
};

struct countdown_member {
    struct countdown *countdown; /* Or NULL. */
    struct ordered_link link;
    struct pod *pod;
    struct time_terms terms; /* None if it only follows its job or the pod that launched it. */
    bool runs;
};

enum {
    COUNTDOWN_ABOVE, /* That of its job, or of the pod that launched it. */
    COUNTDOWN_OWN,   /* Which it may share with its gang. */
    COUNTDOWN_KUBELETS,
    POD_COUNTDOWNS
};

struct pod_time {
    struct countdown_member in[POD_COUNTDOWNS];
    struct time_writes writes;
    bool is_service;
};

struct countdowns {
    struct list dirty, wanting_more, unsent;
    size_t count;
    bool has_ended_run; /* Of a gang, whose waiting members must now join another countdown. */
    bool has_news;      /* These four are for shim/jobs/start_notes.h. */
    int64_t reviewed_ms;
    uint64_t reviewed_policy_version;
    struct timer review_timer;
    uint64_t policy_version, queues_hash; /* The hash is 0 if no queue has a time limit. */
};

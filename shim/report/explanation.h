/* shim/report/explanation.h: builds the tree of an explanation, for the files that implement
 * shim/report/explain.h. */
#pragma once

#include "core/explain.h"
#include "shim/apps/job.h"
#include "shim/report/explain.h"
#include "shim/report/job_view.h"

enum { LINES_LISTED_MAX = 10 };

struct explanation {
    const struct explain_query *query;
    struct tree *tree;
    const char *const *titles; /* The section title for each of the core's topics. */
};

struct link {
    const char *kind, *namespace, *name; /* A NULL `kind` means no link. */
    enum kind workload; /* Of a job or another controller, whose `kind` is then such as "RayJob". */
};

#define NO_LINK ((struct link){0})
#define QUEUE_LINK(path) ((struct link){"queue", NULL, path})
#define NODE_LINK(name) ((struct link){"node", NULL, name})
/* These are for a pod, a job or another controller. */
struct link link_to(enum kind kind, const char *namespace, const char *name);
struct link object_link(const struct object *object);
void link_write(struct tree *map, struct link link);

#define ADVICE_TITLE "What would help"
#define OWNER_TITLE "Its job"
#define POD_SETS_TITLE "Pod sets"
#define QUEUE_TITLE "Queue"
#define TIME_TITLE "Time"
#define WAITING_PODS_TITLE "Waiting pods"
#define RUNNING_PODS_TITLE "Running pods"
#define DECISIONS_TITLE "Recent decisions"

/* The titles for what the core says of a pod or job that waits; and in order, without the advice.
 */
extern const char *const wait_titles[TOPIC_COUNT];
#define TITLES_OF_WAIT                                                                             \
    wait_titles[TOPIC_QUOTA], wait_titles[TOPIC_LINE], wait_titles[TOPIC_NODES],                   \
        wait_titles[TOPIC_MOVES], wait_titles[TOPIC_PREEMPTION]

/* How long ago that was, to the second. */
struct time_text explanation_age(const struct explain_query *query, int64_t at_ms);
/* Returns words such as "was bound to n1 5s ago, in queue root.a". The caller frees them. */
char *decision_describe(const struct decision *decision, const struct explain_query *query);

/* Sections come in the order of `order`, which ends with NULL. */
struct explanation explanation_begin(const struct explain_query *query, struct link subject,
                                     const char *const *order);
void explanation_summarise(struct explanation *explanation, const char *format, ...) PRINTF(2, 3);
/* Adds a line to a section. Advice that the section already has is not repeated. */
void explanation_add(struct explanation *explanation, const char *title, struct link link,
                     const char *format, ...) PRINTF(4, 5);
/* Adds a line that starts with the subject's name, or with a placeholder if the caller may not see
 * it. */
void explanation_add_about(struct explanation *explanation, const char *title, struct link subject,
                           const char *text);
/* Receives the core's notes. The context is the explanation. */
note_receiver explanation_add_note;
/* Adds the latest decisions about the subject, evictions and suspensions first. Returns the
 * newest, or NULL. */
const struct decision *explanation_add_decisions(struct explanation *explanation,
                                                 struct link subject);
/* Drops the empty sections and returns the tree, which the caller frees. */
struct tree *explanation_end(struct explanation *explanation);

/* shim/report/explain_devices.c. `devices` may be NULL. */
void explanation_add_devices(struct explanation *explanation, const char *title,
                             const struct node_devices *devices);

/* shim/report/waiting.c */

/* A pod or job that waits. */
struct waiter {
    struct link link;
    const char *key, *reason, *message;
    int64_t created_ms;
};

struct waiting_group {
    size_t count;
    struct waiter oldest;
};

/* Waiting pods, or jobs, counted by their reason. */
struct waiting_counts {
    VEC(struct waiting_group) groups;
    size_t waiting, running;
};

/* A pod_visitor whose context is a `struct waiting_counts`. */
void waiting_counts_add(const struct pod_view *pod, void *context);
/* An admitted job counts as running. */
void waiting_counts_add_job(struct waiting_counts *counts, const struct job_view *job);
/* Adds a line for each reason, and empties the groups. */
void explanation_add_waiting(struct explanation *explanation, const char *title,
                             struct waiting_counts *counts);

/* Fills the sections of waiting and of running pods. */
struct pod_listing {
    struct explanation *explanation;
    struct waiting_counts counts;
};

pod_visitor pod_listing_add;
void pod_listing_end(struct pod_listing *listing);

/* shim/report/explain_application.c */

void explanation_add_placement(struct explanation *explanation, const char *title,
                               const struct application *application);

/* shim/report/explain_pod.c */

/* Adds what keeps a pod waiting, under `wait_titles`. Returns its place in line, or 0. */
size_t explanation_add_pod_wait(struct explanation *explanation, const struct pod *pod);

/* shim/report/explain_job.c */

/* The same for a job that is queued whole and has not ended. */
size_t explanation_add_job_wait(struct explanation *explanation, const struct job *job);
/* Adds a line that names the job and says how it stands. */
void explanation_add_job(struct explanation *explanation, const char *title, const struct job *job);
/* Gives the explanation of a job its summary, and all but the sections on its pods. */
void explain_job(struct explanation *explanation, const struct job *job);

/* shim/report/explain_time.c */

/* `countdown` may be NULL. */
void explanation_add_limit(struct explanation *explanation, const struct countdown *countdown);
/* For a pod or a job that waits. */
void explanation_add_start(struct explanation *explanation, const struct object *waiter);
void explanation_add_queue_times(struct explanation *explanation, const char *path);

/* shim/report/job_standing.c */

/* Returns words such as "waiting as OverQuota: ...". The caller frees them. */
char *job_describe_standing(const struct explain_query *query, const struct job *job);
/* Why a top job is not queued whole, or has pods while it waits, as a clause. */
const char *job_describe_mode(struct shim *shim, const struct job *job);
/* Returns the topmost job above this one, or NULL. */
const struct job *job_parent(const struct shim *shim, const struct job *job);

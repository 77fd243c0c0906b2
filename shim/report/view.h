/* shim/report/view.h: read-only views of the scheduler's state. Their strings are only lent, and
 * are NULL where they do not apply. */
#pragma once

#include "core/explain.h"
#include "core/view.h"
#include "shim/report/visibility.h"
#include "shim/shim.h"
#include "shim/store/journal.h"

/* Kubernetes' own reason, which monoq shows and never writes. */
#define GATED_REASON "SchedulingGated"
#define GATED_MESSAGE "the pod has scheduling gates; whoever set them must remove them"

struct pod;
struct application;

struct pod_view {
    const char *namespace, *name, *uid;
    const char *application, *queue;
    const char *reason, *message;
    const labels_t *flavors;
    bool rejected;
    /* The pod's position among the waiting pods, from 1, or 0 if it has none. */
    size_t place_in_line;

    const struct pod *pod;
    const char *key, *node, *pod_set;
    const resources_t *request;
    int32_t priority;
    int64_t created_ms, bound_ms;
    bool is_being_evicted, is_terminating;
};

struct application_view {
    const char *namespace, *name, *queue, *phase, *message;

    const struct application *application;
    const char *key, *cluster_queue;
    const struct identity *who;
    const resources_t *usage;
    size_t running, waiting;
    int64_t started_ms;

    const struct object *job; /* The job that it is, or its oldest; or NULL. */
    const char *job_uid;
    bool has_waiting_job; /* That job is not admitted, and has not ended. */
    int64_t job_created_ms;
    /* Why it waits, as for pods, and in what words. NULL if any of its pods has a node. */
    const char *reason, *waiting_message;
    int64_t gang_pods; /* How many must start together, or 0, and the sum of their requests. */
    const resources_t *requests;
};

/* Why it has failed, or NULL if it has not. `*reason` then gets a constant word for that. */
char *application_view_failure(const struct application_view *view, const char **reason);

struct shim_visitor {
    void *context;
    void (*pod)(const struct pod_view *pod, void *context);
    void (*application)(const struct application_view *application, void *context);
};

/* Visits every pod and application, in no order. A waiting pod is visited a second time, with its
 * up-to-date message and position. Call it after a step that bound nothing. */
void shim_visit(struct shim *shim, const struct shim_visitor *visitor);
const struct core *shim_core(const struct shim *shim);
/* Runs the filters on every node for the pod with this key. A pod that monoq cannot honour passes
 * none. */
void shim_judge_nodes(struct shim *shim, const char *key, filter_result_receiver *receive,
                      void *context);
/* The same for a pod that need not be stored. */
void pod_judge_nodes(struct shim *shim, struct pod *pod, filter_result_receiver *receive,
                     void *context);

struct pod_view pod_view(const struct pod *pod);
struct application_view application_view(const struct application *application);
/* Returns the view of an application that is ending. */
struct application_view application_final_view(const struct application *application);
typedef void pod_visitor(const struct pod_view *pod, void *context);
typedef void application_visitor(const struct application_view *application, void *context);

/* These may be called at any time, change nothing, and visit in no order. The pods are the live
 * ones that monoq schedules or that are on a node. */
void shim_each_pod(const struct shim *shim, const struct visibility *visibility, pod_visitor *visit,
                   void *context);
void shim_each_application(const struct shim *shim, const struct visibility *visibility,
                           application_visitor *visit, void *context);
void shim_each_namespace(const struct shim *shim, void (*visit)(atom_t name, void *context),
                         void *context);
/* Visits the application's live pods, oldest first. */
void application_each_pod(const struct application *application, pod_visitor *visit, void *context);
/* Visits queues depth first. A queue that a rule created is often named after a namespace or a
 * user, so it is shown only to those who see an application in it. */
void shim_each_queue(const struct shim *shim, const struct visibility *visibility,
                     void (*visit)(const struct queue_view *queue, void *context), void *context);
/* Returns false if the queue does not exist or shim_each_queue would hide it. */
bool shim_find_queue(const struct shim *shim, const struct visibility *visibility, const char *path,
                     struct queue_view *view);

/* Returns the number of pods, jobs and nodes that the shim knows. */
size_t shim_size(const struct shim *shim);
/* Returns NULL until a policy has loaded. */
const struct policy *shim_policy(const struct shim *shim);
const conf_sources_t *shim_configuration(const struct shim *shim);
/* Returns the reason for a decision, without naming a pod or job that the caller may not see. The
 * caller frees it. */
char *decision_message(const struct decision *decision, const struct visibility *visibility);

/* Whether `path` is the queue `top` or one below it. NULL is in no queue. */
bool queue_path_is_within(const char *path, const char *top);

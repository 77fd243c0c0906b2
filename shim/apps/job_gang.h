/* shim/apps/job_gang.h: the gangs within an application. Each job that is queued whole is one, as
 * is each group of a job that has groups, and each further gang (see shim/apps/gang.h). The core
 * knows one gang for each app, so one that is not the whole application gets an app of its own. */
#pragma once

#include "shim/apps/application.h"

struct job_gang_pods {
    uint32_t all, members;
    uint32_t early;           /* Live pods that started before the job was seen. */
    uint32_t staying;         /* Live pods that are not terminating. */
    struct ordered live;      /* Oldest first. */
    struct counts succeeded;  /* By pod set. */
    struct gang_state *state; /* NULL unless it is a further gang. */
};

/* The pods of one job in one application. If `job.kind` is KIND_POD, these are instead the pods
 * that were launched under one id. */
struct job_gang {
    struct application *application;
    /* As in `struct owner_reference`. This and `group` are its key in the application. */
    struct {
        atom_t name, uid;
        enum kind kind;
    } job;
    atom_t group;               /* NULL unless the job has groups. */
    struct job *object;         /* The job, if this is the gang that it keeps in being. */
    struct job_gang_pods *pods; /* NULL until it has had one; see job_gang_pods. */
    int64_t created_ms;         /* The job's age, by which all its pods are ordered in the queue. */
    int32_t priority;
    bool is_active;   /* Its `object` has not ended, as of the last touch. */
    bool is_gang;     /* Its pods are in the pod sets of a job. */
    bool is_declared; /* One of the launched pods has declared a gang. */
    bool has_changed; /* It is due for a review. Thousands of jobs may share an application. */
    struct app *app;  /* NULL if the pods use the application's app. */
    struct limit_usage *limit_usage;
};

/* Returns the application's gangs in the order in which they were made, and then NULL. */
struct job_gang *job_gang_at(const struct application *application, size_t index);
/* The same for its jobs that have not ended, oldest first. */
struct job *application_job_at(const struct application *application, size_t index);

#define EACH_JOB_GANG(item, application) EACH_AT_(struct job_gang, item, job_gang_at, application)
#define EACH_ACTIVE_JOB(item, application)                                                         \
    EACH_AT_(struct job, item, application_job_at, application)
#define EACH_AT_(type, item, at, application)                                                      \
    for (size_t item##_index = 0; !item##_index;)                                                  \
        for (type * item; ((item) = at(application, item##_index++));)

/* Finds or makes the gang. */
struct job_gang *job_gang_for(struct application *application, const struct owner_reference *job,
                              const char *group);
/* Returns the job, if the gang has one that is queued whole, or else NULL. */
struct job *job_of_gang(const struct shim *shim, const struct job_gang *gang);
/* Call it after the pod has joined its application or has become inactive in it. */
void job_gang_count(const struct shim *shim, struct pod *pod);
/* Call it before the pod leaves its application. */
void job_gang_leave(struct pod *pod);
/* How many pods of the set run in another queue than the job's. The core's gang lacks them, and
 * must keep no room for them. */
int64_t job_gang_count_elsewhere(const struct job_gang *gang, atom_t pod_set);
/* Has the gang reviewed, and not the application's other jobs. Call it when its job has changed. */
void job_gang_touch(struct shim *shim, struct job_gang *gang);
void job_gang_touch_pods(struct shim *shim, struct job_gang *gang);
/* Whether the gang uses the application's own app. */
bool job_gang_is_whole(const struct job_gang *gang);
/* Returns the oldest of the application's jobs that have not ended, or NULL. */
struct job *application_job(const struct application *application);
/* Whether the pod's job is admitted, and has no more pods than it was admitted with. */
bool pod_is_admitted_with_job(const struct pod *pod);
/* Retires the gangs' apps, which must be replaced whenever the application's is. */
void job_gangs_retire_apps(struct application *application);
/* Frees the entries that have no pods and no job. Call it after the application's pods were
 * applied. */
void job_gangs_settle(struct shim *shim, struct application *application);

static inline const struct job_gang_pods *job_gang_pods(const struct job_gang *gang)
{
    static const struct job_gang_pods none;
    return gang->pods ? gang->pods : &none;
}

/* Returns the gang of the pod's job, or NULL. */
static inline const struct job_gang *pod_job_gang(const struct pod *pod)
{
    return pod->job_gang && pod->job_gang->is_gang ? pod->job_gang : NULL;
}

/* Returns its oldest live pod, or NULL. */
static inline struct pod *job_gang_leader(const struct job_gang *gang)
{
    return ORDERED_FIRST(&job_gang_pods(gang)->live, struct pod, in_job_gang);
}

/* NULL while the application has no queue. */
static inline struct app *job_gang_app(const struct job_gang *gang)
{
    return job_gang_is_whole(gang) ? gang->application->app : gang->app;
}

/* shim/apps/job_gang.h: makes a gang of each Job in a LocalQueue. The core knows one gang for each
 * app, so a Job that shares its application with others, through an application id, gets an app of
 * its own. So does a further gang (see shim/apps/gang.h). */
#pragma once

#include "shim/apps/application.h"

/* The pods of one Job in one application. If `job.kind` is KIND_POD, these are instead the pods
 * that were launched under one id. */
struct job_gang {
    struct owner_reference job;
    size_t pods, members, succeeded;
    atom_t pod_set; /* NULL while the pods are no gang. */
    /* The Job's creation time, by which all its pods are ordered in the queue. */
    int64_t created_ms;
    struct app *app; /* NULL if the pods use the application's app. */
    struct limit_usage *limit_usage;
    bool is_declared;        /* One of the launched pods has declared a gang. */
    struct gang_state state; /* In use only if `state.further` is set. */
};

/* Call it after the pod has joined its application or has become inactive in it. */
void job_gang_count(const struct shim *shim, struct pod *pod);
/* Call it before the pod leaves its application. */
void job_gang_leave(struct pod *pod);
/* Tells the core of the application's Jobs. Returns true if one of them is the gang of the
 * application's own app. */
bool job_gangs_apply(struct shim *shim, struct application *application, bool may_be_gangs);
/* Retires the Jobs' apps, which must be replaced whenever the application's is. */
void job_gangs_retire_apps(struct application *application);
/* Frees the entries that have no pods left. Call it after the application's pods were applied. */
void job_gangs_settle(struct shim *shim, struct application *application);

/* Returns the gang of the pod's Job, or NULL. */
static inline const struct job_gang *pod_job_gang(const struct pod *pod)
{
    return pod->job_gang && pod->job_gang->pod_set ? pod->job_gang : NULL;
}

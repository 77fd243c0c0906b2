/* shim/apps/job_gang.h: a Job in a LocalQueue is a gang. The core knows one gang for each app, so a
 * Job that shares its application with others, through an id, gets an app of its own. So does a
 * further gang that one of its pods launched; see shim/apps/gang.h. */
#pragma once

#include "shim/apps/application.h"

/* The pods of one Job in one application; or with the kind Pod, those launched under one id. */
struct job_gang {
    struct owner_reference job;
    size_t pods, members, succeeded;
    atom_t pod_set;     /* NULL while they are no gang. */
    int64_t created_ms; /* The Job's, which all its pods have in line. */
    struct app *app;    /* NULL if it is the application's. */
    struct limit_usage *limit_usage;
    bool is_declared;        /* One of the launched pods has declared a gang, */
    struct gang_state state; /* which is a further one if this says so. */
};

/* After the pod has joined or withdrawn from its application. */
void job_gang_count(const struct shim *shim, struct pod *pod);
/* Before it leaves. */
void job_gang_leave(struct pod *pod);
/* Tells the core of the application's Jobs. True if one of them is the gang of its own app. */
bool job_gangs_apply(struct shim *shim, struct application *application, bool may_be_gangs);
/* Their apps go with the application's. */
void job_gangs_retire_apps(struct application *application);
/* After its pods were applied: forgets the Jobs that have none. */
void job_gangs_settle(struct shim *shim, struct application *application);

/* The gang of its Job, or NULL. */
static inline const struct job_gang *pod_job_gang(const struct pod *pod)
{
    return pod->job_gang && pod->job_gang->pod_set ? pod->job_gang : NULL;
}

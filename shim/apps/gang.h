/* shim/apps/gang.h: finds out which gang an application is, and tells the core. A gang is declared
 * by an Application's task groups, by YuniKorn's or Kueue's annotations on its leading pod, by a
 * PodGroup that this pod names, or by a job that is queued whole.
 *
 * Pods that a pod controls (*launches*) are in that pod's application, whatever application id they
 * carry. If they declare gangs under several ids, the first is the application's gang, and each of
 * the others is a *further* gang. */
#pragma once

#include "shim/store/application.h"

/* Call it after the pod has joined its application or has become inactive in it. */
void gang_enrol(const struct shim *shim, struct pod *pod);
/* Returns the pod's further gang if it is in one, and otherwise its application's gang. The pod
 * must have joined that application. */
struct gang_state *gang_state_of(const struct pod *pod);
/* Makes `*state` if it is NULL. `further` is NULL for the application's own gang. */
void gang_state_ensure(struct gang_state **state, struct application *application,
                       const struct job_gang *further);
/* NULL is allowed. */
void gang_state_free(struct shim *shim, struct gang_state *state);
/* Returns the name of the pod's pod set, or NULL. */
atom_t pod_set_name_of(const struct pod *pod);
/* Whether the pod's own annotations or labels declare a gang. */
bool pod_declares_gang(const struct pod *pod);
/* Returns the pod whose declaration counts: the oldest, unless that declares no gang and a launched
 * pod does. Returns NULL if there are no pods. */
const struct pod *gang_leader(const struct gang_state *state);
/* Returns the gang's declaration, or NULL if there is none, as for a Job. */
const struct gang_facts *gang_declared(const struct shim *shim, const struct gang_state *state);
/* Tells the core what gang the application is, if any. */
void gang_apply(struct shim *shim, struct application *application);
/* Gives the gang to the core, unless it exceeds its namespace's limits. Its pods then wait in the
 * shim. */
void gang_give_to_core(struct shim *shim, struct application *application, struct app *app,
                       struct limit_usage **limit_usage, const struct gang_spec *spec);
/* Returns the message for the pods of a Hard gang that timed out. The caller frees it. */
char *gang_describe_failure(const struct application *application);

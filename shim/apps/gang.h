/* shim/apps/gang.h: the ways to declare a gang: an Application's task groups, YuniKorn's or Kueue's
 * annotations on its leading pod, a PodGroup of its name, and a Job in a LocalQueue.
 *
 * Pods that a pod controls are in its application whatever their id. If they declare gangs under
 * several ids, the first is the application's gang, and each other is a *further* one. */
#pragma once

#include "shim/store/application.h"

/* After the pod has joined or withdrawn from its application. */
void gang_enrol(const struct shim *shim, struct pod *pod);
/* That of the pod's further gang, else its application's. */
struct gang_state *gang_state_of(const struct pod *pod);
void gang_state_clear(struct shim *shim, struct gang_state *state);
/* Its task group, or NULL. */
atom_t pod_role(const struct pod *pod);
/* Whether its own annotations or labels declare one. */
bool pod_declares_gang(const struct pod *pod);
/* The pod that speaks for the gang: the oldest, unless that declares none and a pod that it
 * controls does. NULL if there are no pods. */
const struct pod *gang_leader(const struct gang_state *state);
/* NULL for a Job, and for no gang. */
const struct gang_facts *gang_declared(const struct shim *shim, const struct gang_state *state);
/* Tells the core what gang the application is, if any. */
void gang_apply(struct shim *shim, struct application *application);
/* The core gets no gang that its namespace cannot have, and the pods then wait in the shim. */
void gang_give_to_core(struct shim *shim, struct application *application, struct app *app,
                       struct limit_usage **limit_usage, const struct gang_spec *spec);
/* Why a Hard gang's pods are failed. The caller frees it. */
char *gang_describe_failure(const struct application *application);

/* shim/apps/gang.h: the ways to declare a gang: an Application's task groups, YuniKorn's or Kueue's
 * annotations on its leading pod, a PodGroup of its name, and a Job in a LocalQueue.
 *
 * Pods that a pod controls are in its application whatever their id. If they declare gangs under
 * several ids, the first is the application's gang, and each other is a *further* one. */
#pragma once

#include "base/ordered.h"
#include "base/timers.h"
#include "core/core.h"
#include "shim/decode/naming.h"

struct application;
struct grant;
struct job_gang;
struct pod;

enum { ROLES_MAX = 64 };

enum gang_style { GANG_STRICT, GANG_SOFT, GANG_HARD };

struct gang_facts {
    role_specs_t roles; /* Empty if it declares no gang. */
    enum gang_style style;
    bool is_pod_group;  /* Of Kueue's. */
    int64_t timeout_ms; /* 0 for the default. */
    atom_t problem;     /* Why the annotations are ignored. */
};

/* What is kept for a declared gang: an application's, or a further one that its pods launched. */
struct gang_state {
    struct application *application;
    const struct job_gang *further; /* NULL for the application's own. */
    struct ordered declarers;       /* The members that declare a gang and that a pod controls. */
    atom_t default_role;
    atom_t group;       /* The name that its members bear, if it is a pod group. */
    int64_t ungated_ms; /* NEVER while it is gated. */
    bool timed_out, failed, warned;
    struct timer timer;
};

void gang_read_task_groups(const struct reading *reading, const struct tree *groups,
                           struct gang_facts *gang);
void gang_read_annotations(const struct reading *reading, struct gang_facts *gang);
/* False if Kueue's count is there, but is no count. */
bool gang_read_pod_group(const struct reading *reading, struct needs *needs, const labels_t *labels,
                         struct gang_facts *gang);
bool gang_facts_equal(const struct gang_facts *a, const struct gang_facts *b);
void gang_facts_clear(struct gang_facts *gang);

/* After the pod has joined or withdrawn from its application. */
void gang_enrol(const struct shim *shim, struct pod *pod);
/* That of the pod's further gang, else its application's. */
struct gang_state *gang_state_of(const struct pod *pod);
void gang_state_clear(struct shim *shim, struct gang_state *state);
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
                       struct grant **grant, const struct gang_spec *spec);
/* Why a Hard gang's pods are failed. The caller frees it. */
char *gang_describe_failure(const struct application *application);

/* sim/sim.h: the embedded cluster. It plays the API server, the workload controllers, the
 * operators of jobs, the volume controllers and the kubelets, in simulated time. Equal input gives
 * equal output. */
#pragma once

#include "base/atom.h"
#include "base/doc/faults.h"
#include "shim/seam.h"

/* Simulated time starts in 2100, so objects from a real cluster are older than all that follows. */
#define SIM_EPOCH_MS INT64_C(4102444800000)
/* The annotation that says when the objects of a real cluster were dumped. */
#define SIM_DUMPED_AT "sim.monoq.dev/dumped-at"

/* The namespace in which a simulated monoq runs. */
#define SIM_NAMESPACE "monoq"

/* The objects are those other than pods that CronJobs and operators make. */
enum { SIM_REPLICAS_MAX = 500000, SIM_PODS_MAX = 1000000, SIM_OBJECTS_MAX = 200000 };

struct sim;

struct sim *sim_new(void);
void sim_free(struct sim *sim);

/* Finds the faults of an object, as whoever reads it later would. */
typedef void sim_checker(enum kind kind, const struct tree *object, struct faults *faults);
/* Takes over a manifest, to be applied at its time, which counts from now. A workload's template is
 * given to `check` as a pod. */
void sim_add(struct sim *sim, enum kind kind, struct tree *object, sim_checker *check,
             struct faults *faults);
/* Finds what only shows once all manifests are in, such as a missing PriorityClass. */
void sim_check_references(struct sim *sim, struct faults *faults);
/* Prepares for `try`. From now on StatefulSets make all their pods at once, so that they are
 * scheduled together, a CronJob that is applied runs at once, and a real cluster's workloads are
 * updated as `kubectl apply` would. */
void sim_begin_trial(struct sim *sim);
/* Says that most of a real cluster's pods are missing here, so their claims must not be freed. */
void sim_hold_only_a_part(struct sim *sim);

/* The calls that the API server makes to monoq's webhook. Trees are only lent. */
struct sim_webhook {
    void *context;
    /* Hears at once of each change to an object other than a pod. May be NULL. */
    void (*observe)(void *context, enum kind kind, const struct tree *object, bool is_removed);
    /* May change a job that is being applied, or a pod that is being made for an operator's job.
     * `old` is NULL if the object is new. */
    void (*mutate)(void *context, enum kind kind, struct tree *object, const struct tree *old,
                   int64_t now_ms);
};

/* Until this is called, jobs are stored as they are given. */
void sim_set_webhook(struct sim *sim, const struct sim_webhook *webhook);

struct cluster *sim_cluster(struct sim *sim);
/* Lists every object to a new listener, and drops what had not been delivered to the last one. */
void sim_connect(struct sim *sim, const struct cluster_listener *listener);
/* Applies all that is due and lets the controllers settle. Returns true if the scheduler is to
 * restart. */
bool sim_advance(struct sim *sim, int64_t now_ms);
/* Lets the controllers settle, and then delivers changes and replies to the listener. Returns false
 * if there were none. */
bool sim_deliver(struct sim *sim);
/* Returns when something next happens by itself, or NEVER. */
int64_t sim_next_ms(const struct sim *sim);

/* The following types hold the simulation's history. Their times count from its start. */

enum sim_state { SIM_PENDING, SIM_RUNNING, SIM_SUCCEEDED, SIM_FAILED, SIM_EVICTED, SIM_DELETED };

/* The topmost owner of an object, or the object itself if it has none. */
struct sim_workload {
    atom_t kind, name;
};

struct sim_job {
    enum kind kind;
    atom_t namespace, name, uid;
    struct sim_workload workload;
    bool is_child; /* Another job controls it. */
    bool is_over;  /* It has ended or is gone. */
};

struct sim_pod {
    atom_t namespace, node;
    struct sim_workload workload;
    char *name, *uid;
    enum sim_state state;
    bool gated;
    int32_t job; /* The position in the history of the topmost job above it, or -1. */
    int64_t created_ms, bound_ms;
    /* When the pod first was Ready, and when it began to terminate or ended. Each may be -1. */
    int64_t ready_ms, ended_ms;
};

struct sim_action {
    int64_t at_ms;
    bool evicts; /* Otherwise the action is a Binding. */
    const struct sim_pod *pod;
    atom_t message;
};

/* Any Event but the routine Scheduled and FailedScheduling. */
struct sim_event {
    int64_t at_ms;
    atom_t kind, namespace, name, type, reason, note;
};

struct sim_history {
    VEC(struct sim_pod *) pods;
    VEC(struct sim_job) jobs;
    atoms_t nodes;
    VEC(struct sim_action) actions;
    VEC(struct sim_event) events;
};

const struct sim_history *sim_history(const struct sim *sim);

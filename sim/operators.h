/* sim/operators.h: the operators of the kinds of job. Each makes the objects that the real one
 * does, with the same owners and the labels that name a pod's set. Like the controllers, each
 * counts the children that came from a manifest, so a dump replays without duplicates. */
#pragma once

#include "shim/kinds/job_kind.h"
#include "sim/controllers.h"

/* Reconciles a job of any kind. */
void operator_reconcile(struct sim *sim, struct entry *job);

/* A job that is being reconciled, and has not ended. */
struct operation {
    struct sim *sim;
    struct entry *job;
    const struct tree *spec;
    bool is_suspended;
    struct job_layout layout; /* A batch Job's is not read. */
};

typedef void operator_fn(struct operation *operation);

operator_fn app_wrapper_operate, batch_job_operate, job_set_operate, leader_worker_set_operate,
    mpi_job_operate, plain_job_operate, ray_cluster_operate, ray_job_operate, ray_service_operate,
    spark_operate, train_job_operate, volcano_job_operate;

/* sim/operator.c */
/* Writes the ending into the job's status. */
void operator_end(const struct operation *operation, enum job_ending ending);
/* Returns how a child job or pod has ended. NULL has not. */
enum job_ending ending_of(const struct entry *child);
/* Notes whether the job runs now, and writes status.startTime when it starts or is resumed. Returns
 * true once it has run for the number of seconds at `path` in its spec. */
bool operator_is_overdue(const struct operation *operation, const char *path);
/* Whether this part of the job differs from what it was at the last call. */
bool operator_notes_change(struct entry *job, const struct tree *part);
/* Deletes what the job controls. Its pods do not count as failures. */
void operator_delete_children(struct sim *sim, struct entry *job, enum sim_state outcome);
/* Stops the active pods below the job, at any depth. They do not count as failures. */
void operator_stop_pods(struct sim *sim, struct entry *job, enum sim_state outcome);
/* Returns the owner's first child of this kind, or NULL. */
struct entry *operator_child(const struct sim *sim, const struct entry *owner, enum kind kind);
/* Takes over the manifest of a child. Returns NULL if the API server would refuse it. */
struct entry *operator_create(struct sim *sim, struct entry *job, enum kind kind,
                              struct tree *manifest);
/* Makes a batch Job that runs one pod of this set to its end. */
struct entry *operator_create_job(const struct operation *operation, const char *name,
                                  const struct job_pod_set *set, int64_t backoff_limit);
void operator_set_suspended(struct sim *sim, struct entry *child, bool suspended);
/* Returns NULL if the job has no such set. */
const struct job_pod_set *operator_pod_set(const struct operation *operation, const char *name);

/* sim/pod_sets.c: for the pods that an operator makes itself. */

/* What has become of a set's pods. */
struct tally {
    const struct job_pod_set *set;
    entries_t active, finished;
    int64_t ready, stopping, succeeded, failed;
};

typedef VEC(struct tally) tallies_t;

/* Returns a tally for each set of the layout. The job's pods are those that it or one of them
 * controls. Pods of a set that the job no longer has are stopped. */
tallies_t tallies_count(const struct operation *operation);
void tallies_clear(tallies_t *tallies);
/* Returns NULL if the job has no such set. */
struct tally *tallies_find(const tallies_t *tallies, const char *name);
/* Whether the sets that come first are Ready, so that the later ones may be made. */
bool tallies_are_ready(const tallies_t *tallies);
/* Deletes the set's finished pods, or only the failed ones, so that they are replaced. */
void tally_discard(struct sim *sim, struct tally *tally, bool only_failed);

/* Makes or stops pods until the set has its count, finished ones included. With an `index_label`,
 * pods are named and labelled by their index, so a replacement waits until the old pod is gone. */
void tally_fill(const struct operation *operation, const struct tally *tally,
                const struct entry *owner, const char *index_label);

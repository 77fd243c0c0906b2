/* shim/jobs/job.h: the life of a job that is queued whole.
 *
 * It waits suspended while the core keeps its place in line. Admission reserves quota and nodes,
 * and then resumes it. Eviction suspends it again. The shim's `stage` is the truth at each moment,
 * and the cluster is brought to agree with it; see shim/jobs/record.h for what a restart reads
 * back. */
#pragma once

#include "shim/apps/job.h"
#include "shim/pods/pod.h"

/* shim/jobs/job.c */

/* Touches every job if the policy has changed, or with `always`. */
void jobs_reconsider(struct shim *shim, bool always);

/* shim/jobs/review.c */

/* Moves the application's jobs on, and tells the core of them. Call it once the application has its
 * queue, and before its pods are applied. */
void jobs_review(struct shim *shim, struct application *application);

/* shim/jobs/stages.c */

/* Carries out ACTION_CHECK, ACTION_ADMIT or ACTION_SUSPEND. */
void job_act(struct shim *shim, const struct action *action);
/* Suspends the job and takes away what it has. It waits again, with its age. `reason` is Kueue's,
 * such as "Preempted", and `message` follows the word "Suspended". */
void job_evict(struct shim *shim, struct job *job, const char *reason, const char *message);
/* Admits a job whose pods run, and evicts one that must give up what it has. */
void job_advance_stage(struct shim *shim, struct job *job);
/* Admits it without asking the core, as for a job that has started as a gang of pending pods. */
void job_admit_as_it_is(struct shim *shim, struct job *job);
/* Sees to it that the pods of a job that has lost its admission go. True if some have yet to. */
bool job_stop_pods(struct shim *shim, struct job *job);
/* A job that has groups is never admitted as a whole. If it is held, this stops one group. */
void job_stop_group(struct shim *shim, const struct job *job, const struct job_gang *group);

/* shim/jobs/reason.c */

/* Sets why it waits, and says so in an Event. */
void job_set_reason(struct shim *shim, struct job *job, enum reason reason, const char *message);
void job_take_reason(struct shim *shim, struct job *job, enum wait_reason wait, atom_t message);

/* shim/jobs/facts.c */

void job_read(const struct reading *reading, void *facts);
void job_facts_clear(void *facts);
/* Returns a new tree of a source that the job has or had, which is JSON without the job's name. */
struct tree *job_source_parse(const struct job *job, atom_t source);

/* shim/jobs/pod_sets.c */

/* Reads the pod sets again if their source or the defaults have changed, or with `always`. Returns
 * true if it did. */
bool job_read_sets(struct shim *shim, struct job *job, bool always);
/* Returns the templates of its pod sets, in their order and without the API server's defaults, as
 * a new list. Each is `{metadata, spec}`. It costs as much as reading the job. */
struct tree *job_templates(const struct job *job);
/* Works out what the claims of its templates add, after a change to the job or to one of those. */
void job_refresh_claims(struct shim *shim, struct job *job);
/* What the core gets for each pod of the set. They are lent. */
struct requirements *job_set_requirements(const struct job_set *set);
/* `shim` may be NULL for a job that the core never had. */
void job_clear_sets(struct shim *shim, struct job *job);
/* How many of the set's pods have yet to succeed. */
int64_t job_set_left(const struct job *job, const struct job_set *set);
/* How many of the set must run together now. `*most` is set to how many may. */
int64_t job_set_least(const struct job *job, const struct job_set *set, int64_t *most);
/* Gives the core the gang of the job's pod sets. `job_spec` is NULL for a gang of pending pods, and
 * `job` is NULL for none. */
void job_gang_give(struct shim *shim, struct job_gang *gang, struct job *job,
                   const struct job_spec *job_spec);

/* shim/jobs/mode.c */

/* Whether its pods are members of a gang that may have others, and so must exist to be counted. */
bool job_is_part_of_gang(const struct job *job);
/* Decides `mode` and `is_ours`. It reads the pod sets if it needs them. */
void job_choose_mode(struct shim *shim, struct job *job);
/* Says what would start a job that Kueue has left suspended, if monoq does not queue it. */
void job_warn_if_stranded(struct shim *shim, struct job *job);
/* Reads the facts of a job that is not to be stored. It borrows the namespace and the manifest. */
void job_read_manifest(struct shim *shim, enum kind kind, atom_t namespace,
                       const struct tree *manifest, struct job *job);
void job_clear_manifest(struct job *job);
/* Whether a top job with this manifest is queued whole, so that it is to be suspended if its kind
 * and spec allow that. It need not be stored. */
bool job_manifest_is_queued_whole(struct shim *shim, enum kind kind, atom_t namespace,
                                  const struct tree *manifest);

enum job_mode_cause {
    /* For JOB_BY_POD. */
    MODE_OTHER_MANAGER,
    MODE_LEFT_TO_KUEUE,
    MODE_NOT_ASKED,
    MODE_OTHER_SCHEDULER,
    MODE_OWN_GANG,
    MODE_NO_POD_SETS,
    /* For JOB_AS_GANG. */
    MODE_OF_POD_GROUP,
    MODE_CANNOT_SUSPEND,
    MODE_HAS_GATES,
    MODE_NAMES_NODE,
    MODE_UNKNOWN_OWNER,
};

/* Why a top job that has not ended is not JOB_PODLESS, for explanations. */
enum job_mode_cause job_mode_cause(struct shim *shim, const struct job *job);
/* Whether it is meant to have no pods until it is admitted. */
bool job_is_suspended(const struct job *job);

/* shim/jobs/held_back.c */

/* Returns why the job may not even stand in line, or REASON_NONE. */
enum reason job_find_obstacle(struct shim *shim, struct job *job, struct buffer *message);
/* Returns why a job that has been given something must give it up, as Kueue's reason, or NULL. */
const char *job_find_cause_to_stop(struct shim *shim, struct job *job, struct buffer *message);

/* shim/jobs/suspension.c */

/* Queues a write if the job's suspend field or annotations are not as they should be. */
void job_note_unwritten(struct shim *shim, struct job *job);
void jobs_send(struct shim *shim);
struct tree *job_compose_patch(struct shim *shim, struct object *object);

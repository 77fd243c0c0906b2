/* sim/controllers.h: the workload controllers. Each counts the pods that name it as their
 * controller, whether it made them or they came from a manifest, so a dump of a real cluster
 * replays without duplicates. */
#pragma once

#include "sim/state.h"

#define EXCLUSIVE_TOPOLOGY "alpha.jobset.sigs.k8s.io/exclusive-topology"
#define NODE_SELECTOR_STRATEGY "alpha.jobset.sigs.k8s.io/node-selector"
#define JOB_KEY "jobset.sigs.k8s.io/job-key"

void controllers_settle(struct sim *sim);
/* Has the entry reconciled again, if it is not NULL and has a controller. */
void controller_wake(struct sim *sim, struct entry *entry);
/* Whether the time has come. If not, the entry is reconciled again by then. */
bool controller_is_due(struct sim *sim, struct entry *entry, int64_t at_ms);

void deployment_reconcile(struct sim *sim, struct entry *deployment);
void replica_set_reconcile(struct sim *sim, struct entry *set);
void stateful_set_reconcile(struct sim *sim, struct entry *set);
void daemon_set_reconcile(struct sim *sim, struct entry *set);
void budget_reconcile(struct sim *sim, struct entry *budget);
void cron_job_reconcile(struct sim *sim, struct entry *cron_job);
/* The first pod takes a domain where no pod has another value of its label `key`, and the others
 * select the domain of that pod, which must be placed. */
void exclusive_lead(struct tree *pod, const char *level, const char *key, bool in_all_namespaces);
void exclusive_follow(const struct sim *sim, struct tree *pod, const char *level,
                      const struct entry *leader);
/* Gives a StatefulSet's new pod its group or index, if it belongs to a LeaderWorkerSet. */
void leader_worker_set_label(struct tree *pod, const char *ordinal);

/* Returns a pod from the owner's template, for the caller to adjust and give to controller_create.
 * With a NULL name it is named after the owner. */
struct tree *controller_draft(struct sim *sim, struct entry *owner, const char *name);
/* Takes over the pod. Returns NULL if it is refused. */
struct entry *controller_create(struct sim *sim, struct entry *owner, struct tree *pod);
/* Gives a new child those of its owner's run-for, ready-after and stuck-for that it lacks. */
void controller_pass_on_timing(const struct entry *owner, struct tree *child);
/* Records a FailedCreate Event, unless the owner's last attempt was refused too. */
void controller_note_refusal(struct sim *sim, struct entry *owner, const char *format, ...)
    PRINTF(3, 4);
/* Returns the owner's current pods. The caller clears the list. */
entries_t controller_pods(const struct sim *sim, const struct entry *owner);
/* Stops the `count` active pods that are least worth keeping. */
void controller_shed(struct sim *sim, struct entry *owner, size_t count, enum sim_state outcome);
/* Returns the controller-revision-hash of the current template. Pods from manifests count as
 * current. */
atom_t controller_revision(const struct sim *sim, struct entry *owner, const char *prefix);
bool controller_is_outdated(const struct entry *owner, const struct entry *pod);

void set_label(struct tree *object, const char *key, const char *value);
void annotate(struct tree *object, const char *key, const char *value);
/* Parses a count, or a percentage of `total`. Returns -1 if the text is neither. */
int64_t portion_of(const char *text, int64_t total, bool round_up);

struct hash_text {
    char text[8];
};

struct hash_text hash_format(uint64_t hash);

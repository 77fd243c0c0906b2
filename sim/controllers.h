/* sim/controllers.h: the workload controllers. Each counts the pods that name it as their
 * controller, whether it made them or they came from a manifest, so a dump of a real cluster
 * replays without duplicates. */
#pragma once

#include "sim/state.h"

void controllers_settle(struct sim *sim);

void deployment_reconcile(struct sim *sim, struct entry *deployment);
void replica_set_reconcile(struct sim *sim, struct entry *set);
void stateful_set_reconcile(struct sim *sim, struct entry *set);
void daemon_set_reconcile(struct sim *sim, struct entry *set);
void budget_reconcile(struct sim *sim, struct entry *budget);
void job_reconcile(struct sim *sim, struct entry *job);

/* Returns a pod from the owner's template, for the caller to adjust and give to controller_create.
 * With a NULL name it is named after the owner. */
struct tree *controller_draft(struct sim *sim, struct entry *owner, const char *name);
/* Returns false if the pod is refused. */
bool controller_create(struct sim *sim, struct entry *owner, struct tree *pod);
/* Returns the owner's current pods. The caller clears the list. */
entries_t controller_pods(const struct sim *sim, const struct entry *owner);
/* Stops the `count` active pods that are least worth keeping. */
void controller_shed(struct sim *sim, struct entry *owner, size_t count, enum sim_state outcome);
/* Returns the controller-revision-hash of the current template. Pods from manifests count as
 * current. */
atom_t controller_revision(const struct sim *sim, struct entry *owner, const char *prefix);
bool controller_is_outdated(const struct entry *owner, const struct entry *pod);

void set_label(struct tree *object, const char *key, const char *value);
/* Parses a count, or a percentage of `total`. Returns -1 if the text is neither. */
int64_t portion_of(const char *text, int64_t total, bool round_up);

struct hash_text {
    char text[8];
};

struct hash_text hash_format(uint64_t hash);

/* shim/report/diagnosis.h: turns what a scheduler has made of a cluster into findings. Call these
 * once it has nothing more to do. */
#pragma once

#include "shim/report/findings.h"
#include "shim/shim.h"

struct diagnosis {
    struct findings findings;
    /* The scheduler cannot know the following, so the caller finds them out. */
    const char *namespace; /* monoq's own. */
    bool is_installed, has_config_map, kueue_runs, has_autoscaler;
    atoms_t running_schedulers; /* The names of those whose Deployments have replicas. */
};

/* Whether this is the schedulerName of YuniKorn, Volcano or KAI. */
bool scheduler_is_peer(const char *name);
/* Returns the command with which to write `setting` into monoq.conf. */
char *diagnosis_set(const struct diagnosis *diagnosis, const char *setting);

/* shim/report/diagnose_work.c: pods and jobs that nobody would start. */
void diagnose_work(struct diagnosis *diagnosis, struct shim *shim);
/* Takes an Event that the scheduler would create. */
void diagnose_event(struct diagnosis *diagnosis, const struct shim *shim, const struct tree *event);

/* shim/report/diagnose_policy.c: the configuration, the queues and their quota. */
void diagnose_policy(struct diagnosis *diagnosis, const struct shim *shim);

/* core/advice/line_trial.h: one pass of the scheduling cycle in a trial, up to one pod's turn.
 *
 * Those ahead of that subject start, preempt and reserve by the cycle's own order and planner. The
 * subject stands in line apart from its class, so its priority, age and requirements may be changed
 * between line_trial_begin and line_trial_play. */
#pragma once

#include "core/plan/plan.h"

/* Whom the changes could help besides the subject. The others are known not to start. */
enum woken { WAKE_NOBODY, WAKE_OVER_QUOTA, WAKE_ALL };

struct line_trial {
    struct core *core;
    struct pod_info *subject; /* Of a gang, its leader. */
    uint64_t work_limit;

    /* These may be set before it is played. */
    enum woken woken;
    bool moves_for_all;   /* Pods are moved to make room, whatever the policy says. */
    bool others_finish;   /* What starts ahead and ends by itself takes no room. */
    bool is_resubmitted;  /* The subject gives up its advance reservation. */
    bool renews_advances; /* Those of others are made afresh, when they are needed. */
    /* Classes, as keys, that are woken only if they could start first; or NULL. */
    const struct counts *doubtful;

    /* The result. */
    struct plan plan; /* The subject's last, if it had its turn. */
    bool had_turn, is_complete;
    bool is_held_up;       /* One that is ahead in its strict queue cannot start. */
    size_t ahead;          /* How many started before it. */
    struct counts in_vain; /* The classes that were woken, and started nothing. */
    bool has_other_queues; /* Than the subject's, among those that were woken. */

    VEC(struct saved_class) saved;
    footprints_t victims;  /* Of those ahead. */
    struct counts stalled; /* The strict queues whose first cannot start. */
};

/* Has so many pods of the set count in the mix, if it has a template. */
void try_count_set_as(struct core *core, struct pod_set *set, int64_t pods);
/* Takes a waiting pod or job out of the mix. */
void try_uncount(struct core *core, struct pod_info *pod);

/* The undo log must be empty. */
void line_trial_begin(struct line_trial *trial, struct core *core, struct pod_info *subject,
                      uint64_t work_limit);
/* Returns whether the subject starts, and leaves the core as it is at the subject's turn. Waiting
 * pods that are marked `is_foreseen` take no part. */
bool line_trial_play(struct line_trial *trial);
/* Undoes all that was tried since it began. */
void line_trial_end(struct line_trial *trial);

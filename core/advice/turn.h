/* core/advice/turn.h: one class's turn in a trial of the line. line_trial.c says who has one. */
#pragma once

#include "core/advice/line_trial.h"

/* What the order and backfill change in a class, outside the undo log. */
struct saved_class {
    struct equivalence_class *eclass;
    struct pod_info *head;
    enum reason_code reason;
    uint64_t held_by, failed_generation;
    int64_t reserves_after_ms;
    bool is_in_line;
};

/* Moves the class's `front` past the pods that have left the line. */
void turn_skip_foreseen(struct core *core, struct equivalence_class *eclass);
void turn_leave_line(struct core *core, struct pod_info *pod);
/* Whether it may move or evict others now. */
bool turn_may_disrupt(const struct core *core, const struct pod_info *pod);
/* Whether one that is ahead in its strict queue cannot start. */
bool turn_is_held_up(const struct line_trial *trial, const struct pod_info *pod);

/* These two change nothing. */
bool turn_has_free_room(struct core *core, struct pod_info *pod);
bool turn_could_start(struct core *core, const struct equivalence_class *eclass);

/* It may make advance reservations for work that the plan would pass. */
bool turn_find_plan(const struct line_trial *trial, struct plan *plan);
/* `*is_complete` is cleared for a gang that lacks members. */
bool turn_start(struct line_trial *trial, struct pod_info *pod, bool *is_complete);
/* Starts the class's next pod, or else blocks the class. */
void turn_take(struct line_trial *trial, struct equivalence_class *eclass);
/* Returns a pod that would at once reclaim what the subject's plan borrows, or NULL. Such a pod is
 * behind the subject if the first of its own queue borrows too. */
struct pod_info *turn_find_reclaimer(struct line_trial *trial);

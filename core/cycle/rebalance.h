/* core/cycle/rebalance.h: the moves that nobody waits for, found by a survey of the whole cluster.
 *
 * None undoes another. Only a broken rule moves a pod to a node that it likes less. Spreading
 * strictly lowers what nodes have above their threshold, and packing empties a node without raising
 * that. Moves for what other pods do can go round in circles, so they spare replacements. */
#pragma once

#include "core/plan/move.h"
#include "core/plan/plan.h"

struct survey {
    struct plan plan;
    int64_t allowance;      /* Moves that may still be added. */
    int64_t budget;         /* That is left for landings. */
    move_receiver *receive; /* NULL unless it is only to explain. */
    void *context;
};

/* Call it when nothing more can be placed. It looks again only after a change, and at most every
 * few seconds. True if it acted. */
bool rebalance(struct core *core);

void survey_note(const struct survey *survey, struct move_note note, const char *format, ...)
    PRINTF(3, 4);
/* Adds the move, and says whether it has landed. */
bool survey_land(struct survey *survey, struct pod_info *pod, enum move_kind kind,
                 const struct landing *landing);
/* Adds the move if the guards allow it and it lands; else notes why not. `aim` finishes "it would
 * move". */
bool survey_try(struct survey *survey, struct pod_info *pod, enum move_kind kind,
                const struct landing *landing, const char *aim);

/* core/cycle/rebalance_rules.c: broken rules, preferences and duplicates. */
void survey_pods(struct survey *survey, const bool kinds[MOVE_KINDS]);
/* core/cycle/rebalance_load.c */
void survey_spread(struct survey *survey);
void survey_pack(struct survey *survey);

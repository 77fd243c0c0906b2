/* core/pending/undo.h: trials. A question such as "would this gang fit if those pods were gone?" is
 * answered on the live state, with these functions and no others, and then undone:
 *
 *     size_t mark = undo_mark(core);
 *     try_remove(core, victim, REMOVE_AS_VICTIM);
 *     bool fits = !filter_node(shape, pod, node).cause;
 *     undo_to(core, mark);
 *
 * They change sums and counts, but no list. They wake nobody and set no timer. Marks nest, and the
 * log is empty between decisions. */
#pragma once

#include "core/core.h"
#include "core/model/footprint.h"

typedef VEC(struct undo_entry) undo_log_t;

enum removal {
    REMOVE_ONLY,      /* Frees its room and quota. */
    REMOVE_DISRUPTED, /* Also draws on its disruption budgets. */
    REMOVE_AS_VICTIM, /* Also counts it as taken from its gang. */
};

size_t undo_mark(const struct core *core);
/* Reverses, last first, all that was tried since the mark. */
void undo_to(struct core *core, size_t mark);

void try_remove(struct core *core, struct footprint *footprint, enum removal how);
/* Puts back what was removed in that way, whatever has been tried since. */
void try_restore(struct core *core, struct footprint *footprint, enum removal how);
/* The same, if the next call is for `next` or is undo_to. `next` may be NULL. Pods that are alike,
 * as a job's are, then change their accounts once, with the last of them. */
void try_remove_before(struct core *core, struct footprint *footprint, const struct footprint *next,
                       enum removal how);
void try_restore_before(struct core *core, struct footprint *footprint,
                        const struct footprint *next, enum removal how);
/* Puts a pod that is on no node on this one, with these requirements. */
void try_place(struct core *core, struct footprint *pod, struct requirements *requirements,
               struct node *node);
/* The same for a copy of `like`, which lives until it is undone. */
struct footprint *try_place_copy(struct core *core, const struct footprint *like,
                                 struct requirements *requirements, struct node *node);
/* Finds other devices on its node for a pod that the trial has placed. False if there are none. */
bool try_reallocate(struct core *core, struct footprint *pod);
/* Keeps the volumes that a placed pod would get from the pods that are placed after it. */
void try_borrow_volumes(struct core *core, struct footprint *pod);
/* Charges quota alone or, with -1, gives it back. `amount` must outlive the entry. */
void try_charge(struct core *core, struct app *app, const resources_t *amount, int sign);
/* Takes room on a node, and nothing else. `amount` must outlive the entry. */
void try_charge_node(struct core *core, struct node *node, const resources_t *amount);
/* Makes the app count against max_applications, or not. */
void try_set_running(struct core *core, struct app *app, bool running);
/* Charges quota as if a pod had started, so the app also counts as running and moves in line. */
void try_admit(struct core *core, struct app *app, const resources_t *amount);
/* Has it stand for so many pods in the mix; see core/nodes/mix.h. */
void try_count_as(struct core *core, struct footprint *footprint, int64_t pods);
/* Changes a number or flag, for a question such as "what if its priority were higher?". */
#define TRY_SET(core, field, value) (try_save(core, &(field), sizeof(field)), (field) = (value))
void try_save(struct core *core, void *field, size_t size);

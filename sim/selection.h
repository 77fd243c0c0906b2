/* sim/selection.h: which pods a selector matches, and which disruption budgets and ReplicaSets
 * select a pod. Pods are filed only from the first question on, since most inputs have no budget.
 */
#pragma once

#include "sim/state.h"

/* Files a pod under its labels, or takes out one that is removed. Its old and new budgets wake. */
void selection_note_pod(struct sim *sim, struct entry *pod);
/* The same for a budget or a ReplicaSet. Its memory takes over the selector. */
void selection_note_selector(struct sim *sim, struct entry *entry, struct selector selector);
void selection_forget(struct entry *entry);

/* The caller clears these lists. The pods are in no order, and the others are oldest first. */
entries_t selection_find_pods(struct sim *sim, atom_t namespace, const struct selector *selector);
entries_t selection_find_selecting(const struct sim *sim, enum kind kind, const struct entry *pod);
/* Has the budgets that select the pod reconciled again. */
void selection_wake_budgets(struct sim *sim, const struct entry *pod);

/* core/plan/slices.h: the ranks of a plan's members, and the placing of slices.
 *
 * A slice that has a member on a node stays in that domain. Any other goes where the counts of room
 * suggest, and if it does not fit there after all, to the next best domain. */
#pragma once

#include "core/plan/plan.h"

/* Ranks the members of each set that has a `topology`. A pod keeps its own rank if it can. The
 * others take the free ones, and first those that the pod set has lost. */
void members_assign_ranks(struct plan *plan);
/* For pointers to members: by pod set, and then by rank. */
int members_compare_ranks(const void *left, const void *right);
/* Places the members that are due and have slices, within their sets' domains. If it cannot, it
 * returns one whose slice found no room, and leaves the slices before that placed. */
const struct member *slices_place(struct plan *plan);

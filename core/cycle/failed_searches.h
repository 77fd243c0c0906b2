/* core/cycle/failed_searches.h: a search for moves or for victims walks over the whole cluster, and
 * one that fails for a lone pod fails for any larger one that has the same rights. So while nothing
 * changes, only the smallest of many unlike pods are searched for. */
#pragma once

#include "core/plan/plan.h"

/* These are plan_choose for the class's head, with AIM_MOVE and with AIM_PREEMPT. */
bool search_for_moves(struct plan *plan, const struct equivalence_class *eclass);
bool search_for_victims(struct plan *plan, const struct equivalence_class *eclass);

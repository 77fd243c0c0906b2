/* core/fit.h: the filters, which give exactly kube-scheduler's feasible set, and the choice among
 * the nodes that pass them. */
#pragma once

#include "core/shape.h"

/* Every filter, uncached. `shape` is the ask's. */
struct misfit fit_judge(const struct core *core, const struct shape *shape, const struct ask *ask,
                        const struct node *node);
/* False if the node surely cannot take the shape; cheap. */
bool fit_is_possible(const struct shape *shape, const struct node *node);
/* The best node that passes every filter, or NULL. With no `within`, it may be any node. */
struct node *fit_choose(struct core *core, const struct shape *shape, const struct ask *ask,
                        const struct bitmap *within);

/* core/quota/budget.h: PodDisruptionBudgets. A trial draws on them as it takes victims, so that
 * they hold for a plan as a whole. They cover only pods, and no other footprint. */
#pragma once

#include "base/counts.h"
#include "base/multimap.h"
#include "core/model/footprint.h"

struct budgets {
    struct map by_name;
    struct multimap by_label; /* See base/k8s/label_index.h. */
    struct counts keys;       /* How many are filed under each label's key. */
};

/* A NULL selector removes the budget. False if nothing changed. */
bool budgets_set(struct budgets *budgets, atom_t namespace, const char *name,
                 const struct selector *selector, struct budget_status status);
/* Like the API server, it also refuses to evict a pod that two budgets select. */
bool budgets_allow(const struct budgets *budgets, const struct footprint *pod);
/* Whether it would allow the eviction once the pod's replacement is Ready too. */
bool budgets_allow_surge(const struct budgets *budgets, const struct footprint *pod);
bool budgets_cover(const struct budgets *budgets, const struct footprint *pod);
/* Draws one disruption or, with -1, gives it back. */
void budgets_draw(const struct budgets *budgets, const struct footprint *pod, int sign);
void budgets_clear(struct budgets *budgets);

/* core/quota/budget.h: disruption budgets. A plan draws on them as it takes victims, so they are
 * counted over the whole plan. */
#pragma once

#include "core/model/pod_info.h"

struct budgets {
    struct map by_namespace;
};

/* A NULL selector removes it. False if nothing changed. */
bool budgets_set(struct budgets *budgets, atom_t namespace, const char *name,
                 const struct selector *selector, struct budget_status status);
/* The API server also refuses to evict a pod that two budgets select. */
bool budgets_allow(const struct budgets *budgets, const struct pod_info *pod);
bool budgets_cover(const struct budgets *budgets, const struct pod_info *pod);
/* Draws one disruption or, with -1, gives it back. */
void budgets_draw(const struct budgets *budgets, const struct pod_info *pod, int sign);
void budgets_clear(struct budgets *budgets);

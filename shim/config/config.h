/* shim/config/config.h: where the policy comes from, and changing it while running. */
#pragma once

#include "shim/store/store.h"

struct config_map {
    struct object object;
    struct tree *facts; /* The whole object; there are few. */
};

/* Why the configuration would not load with this ConfigMap in place of its namesake, or NULL if it
 * would. The caller frees it. */
char *config_foresee(const struct shim *shim, const struct tree *config_map);
/* Does what only a leader may: it says if the configuration is bad, and stores the good one. */
void config_take_over(struct shim *shim);
void config_clear(struct shim *shim);

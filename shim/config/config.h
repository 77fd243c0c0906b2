/* shim/config/config.h: where the policy comes from, and changing it while running. */
#pragma once

#include "shim/store/checkpoint.h"

/* Why the configuration would not load with this ConfigMap in place of its namesake, or NULL if it
 * would. The caller frees it. */
char *config_predict(const struct shim *shim, const struct tree *config_map);
/* Loads the policy again if one of its sources changed. */
void config_reload(struct shim *shim);
/* A sentence that says that the latest configuration was refused, and what is in force instead. The
 * caller frees it. */
char *config_describe_refusal(const struct shim *shim, const char *why);
/* Does what only a leader may: it says if the configuration is bad, and stores the good one. */
void config_take_over(struct shim *shim);
void config_clear(struct shim *shim);

/* shim/config/config.h: finds the sources of the policy, and reloads it while monoq runs. */
#pragma once

#include "shim/store/checkpoint.h"

/* Returns why the configuration would not load if this ConfigMap were stored, or NULL if it would.
 * The caller frees it. */
char *config_predict(const struct shim *shim, const struct tree *config_map);
/* Loads the policy again if one of its sources changed. */
void config_reload(struct shim *shim);
/* Returns a sentence that says that the latest configuration was refused, and what is in force
 * instead. The caller frees it. */
char *config_describe_refusal(const struct shim *shim, const char *why);
/* Does what only a leader may do: it announces a bad configuration, and stores the good one. */
void config_take_over(struct shim *shim);
void config_clear(struct shim *shim);

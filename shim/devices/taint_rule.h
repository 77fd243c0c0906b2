/* shim/devices/taint_rule.h: DeviceTaintRules, by which an administrator taints devices. */
#pragma once

#include "shim/devices/state.h"

/* Evaluates the rules' selectors, after a change to a rule or a class. */
void taint_rules_review(struct shim *shim);
/* Adds the taints of the rules that select a device which is being published. */
void taint_rules_apply(const struct shim *shim, struct device *device);

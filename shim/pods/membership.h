/* shim/pods/membership.h: decides which application a pod is in. A bound pod stays where its record
 * says. A pod that another pod controls follows that pod. Any other goes by its labels or its
 * controller.
 *
 * This is worked out for other schedulers' pods too, since the pods that they control may be
 * ours. */
#pragma once

#include "shim/apps/application.h"

/* Updates `pod->app_ref`. Pods that follow this one join again if it has changed. */
void membership_update(struct shim *shim, struct pod *pod);
/* Call it once the pod is deleted. */
void membership_end(struct shim *shim, struct pod *pod);
/* Returns the application that a pod would join, if it exists. The pod need not be in the store. */
struct application *membership_predict(const struct shim *shim, const struct pod *pod);

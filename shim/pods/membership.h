/* shim/pods/membership.h: which application a pod is in. A bound pod stays where its record says.
 * One that another pod controls follows that pod, and any other goes by its labels or its
 * controller.
 *
 * Another scheduler's pod has an affiliation too, since the pods that it controls may be ours. */
#pragma once

#include "shim/apps/application.h"

/* Brings `pod->affiliation` up to date, and has the pods that this overtakes join again. */
void membership_update(struct shim *shim, struct pod *pod);
/* Once the pod is gone. */
void membership_end(struct shim *shim, struct pod *pod);
/* The application that a pod would join, if that exists. The pod need not be in the store. */
struct application *membership_predict(const struct shim *shim, const struct pod *pod);

/* shim/decode/flavors.h: a pod's flavors, as they are recorded on it, and the tolerations that they
 * add.
 */
#pragma once

#include "shim/pods/pod.h"

#define ASSIGNED_FLAVORS MONOQ "assigned-flavors"

/* As "cpu=spot,memory=spot". The caller frees it. */
char *flavors_format(const labels_t *flavors);
/* NULL is allowed, and what is malformed is skipped. */
void flavors_parse(const char *text, labels_t *flavors);
/* A JSON patch that adds the tolerations of its flavors that the pod lacks, or NULL. Without them
 * it would be evicted from a tainted node. */
struct tree *flavors_toleration_patch(const struct shim *shim, const struct pod *pod);

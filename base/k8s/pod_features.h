/* base/k8s/pod_features.h: the features that a node must list in `status.declaredFeatures` to run a
 * pod.
 */
#pragma once

#include "base/k8s/field.h"

/* Adds the features that the pod's spec implies, always in the same order. */
void pod_read_features(struct faults *faults, const struct tree *spec, atoms_t *features);
/* Changes a pod's spec so that it implies these features. The spec must have a container. */
void pod_write_features(const atoms_t *features, struct tree *spec);

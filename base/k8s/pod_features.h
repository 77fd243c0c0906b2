/* base/k8s/pod_features.h: the features that a node must list in `status.declaredFeatures` to run a
 * pod.
 */
#pragma once

#include "base/k8s/field.h"

/* Adds those that the pod's spec implies, always in the same order. */
void pod_read_features(struct faults *faults, const struct tree *spec, atoms_t *features);
/* Makes the spec of a pod that has a container imply these. */
void pod_write_features(const atoms_t *features, struct tree *spec);

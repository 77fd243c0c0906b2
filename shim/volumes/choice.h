/* shim/volumes/choice.h: works out which volume each of a pod's PVCs would get on a node, as
 * kube-scheduler does. It changes nothing, and serves both the filter and the reservation. */
#pragma once

#include "shim/volumes/objects.h"

struct volume_choice {
    struct pvc *pvc;
    struct volume *volume; /* NULL if a volume is to be provisioned. */
};

typedef VEC(struct volume_choice) volume_plan_t;

/* Adds a choice for each unbound PVC. Returns the name of a PVC that can have no volume on the
 * node, or NULL. O(PVCs * free volumes). */
atom_t volume_plan_make(const struct shim *shim, const struct pod *pod, atom_t node,
                        const labels_t *node_labels, volume_plan_t *plan);
void volume_plan_clear(volume_plan_t *plan);
bool volume_reaches(const struct volume *volume, const labels_t *node_labels);
struct pvc *pvc_of(const struct shim *shim, const struct pod *pod, const struct pod_pvc *wanted);
const struct storage_class *pvc_class(const struct shim *shim, const struct pvc *pvc);

/* core/model/transformation.h: rules by which a cohort's queue charges for other resources than a
 * pod requests, such as credits for GPUs. Nodes still see the request. */
#pragma once

#include "base/k8s/resources.h"

/* Factors are in billionths, which is as fine as Kubernetes' quantities go. */
#define FACTOR_ONE ((amount_t)1000000000)

struct transformation {
    atom_t input;
    atom_t multiplier; /* A resource whose amount, if it is requested, scales the input; or NULL. */
    bool replaces;     /* The input itself is not charged. */
    resources_t factors; /* For each output, what one unit of input costs. It may be negative. */
};

typedef VEC(struct transformation) transformations_t;

/* Returns `request` if no transformation applies. Otherwise it fills `scratch`, which must be
 * empty, and returns that. Outputs may cancel each other, but never lower what is requested. */
const resources_t *transformations_apply(const transformations_t *all, const resources_t *request,
                                         resources_t *scratch);
void transformation_clear(struct transformation *transformation);

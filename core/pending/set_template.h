/* core/pending/set_template.h: what a pod set declares of its absent members.
 *
 * A sweep has thousands of pod sets that differ at most in their labels, so those of one queue
 * share one footprint. It stands for them all in the mix, and keeps the counts of their affinity
 * terms between plans. */
#pragma once

#include "core/pending/workload.h"

/* Gives the set its template and labels, if the spec declares a size. */
void set_template_assign(struct core *core, struct pod_set *set, const struct queue *queue,
                         const struct pod_set_spec *spec);
void set_template_release(struct core *core, struct pod_set *set);
/* Has so many pods of the set count in the mix. It does nothing to a set with no template. */
void set_template_count_in_mix(struct core *core, struct pod_set *set, int64_t pods);
/* A member of a set that has a template. The result borrows, and no selector has found it, so the
 * filters need a copy from pod_template_like. */
struct footprint set_template_example(const struct workload *gang, const struct pod_set *set);

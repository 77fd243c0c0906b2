/* Reads how past usage counts. */
#include <math.h>

#include "base/text.h"
#include "base/times.h"
#include "conf/native/native.h"

static void read_weight(struct faults *faults, const struct tree *at, const char *name,
                        const char *value, void *weights)
{
    char *end = NULL;
    double weight = strtod(value, &end);
    draft_check_resource_name(faults, at, name);
    if (end == value || *end || !isfinite(weight) || weight < 0)
        fault(faults, at, "\"%.64s\" is not a weight; write a number from 0 up, like 2 or 1e-9",
              value);
    else if (VEC_ANY(each, (totals_t *)weights, text_equal(each->name, name)))
        fault(faults, at, "names %.64s twice; keep one", name);
    else
        totals_add_one(weights, name, weight);
}

void native_read_usage(struct faults *faults, const struct tree *document,
                       struct core_policy *policy)
{
    policy->usage_half_life_ms = field_duration(faults, document, "usage_half_life", 0);
    const struct tree *group =
        native_read_group(faults, document, "admission_fair_sharing",
                          WORDS("half_life", "sampling_interval", "resource_weights"));
    if (!group)
        return;
    struct admission_fair_sharing *sharing = &policy->admission_fair_sharing;
    size_t errors = faults->errors;
    sharing->half_life_ms = field_duration(faults, group, "half_life", policy->usage_half_life_ms);
    if (!sharing->half_life_ms && faults->errors == errors)
        fault(faults, tree_get_or(group, "half_life"),
              "needs a half-life above 0; write half_life = \"168h\", or remove "
              "admission_fair_sharing");
    sharing->sampling_interval_ms = field_duration(faults, group, "sampling_interval", 0);
    native_read_pairs(faults, tree_get(group, "resource_weights"), read_weight,
                      &sharing->resource_weights);
}

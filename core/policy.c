#include "core/policy.h"

void quota_copy(struct quota *to, const struct quota *from)
{
    resources_copy(&to->guaranteed, &from->guaranteed);
    resources_copy(&to->max, &from->max);
    to->max_applications = from->max_applications;
}

void quota_clear(struct quota *quota)
{
    quota_copy(quota, &(struct quota){0});
}

bool quota_equal(const struct quota *a, const struct quota *b)
{
    return resources_equal(&a->guaranteed, &b->guaranteed) && resources_equal(&a->max, &b->max) &&
           a->max_applications == b->max_applications;
}

void limit_clear(struct limit *limit)
{
    atoms_clear(&limit->users);
    atoms_clear(&limit->groups);
    quota_clear(&limit->quota);
}

void queue_spec_copy(struct queue_spec *to, const struct queue_spec *from)
{
    queue_spec_clear(to);
    *to = (struct queue_spec){
        .path = xstrdup(from->path),
        .is_parent = from->is_parent,
        .traits = from->traits,
        .has_template = from->has_template,
        .template_traits = from->template_traits,
    };
    quota_copy(&to->quota, &from->quota);
    quota_copy(&to->template_quota, &from->template_quota);
    VEC_EACH (limit, &from->limits) {
        struct limit copy = {0};
        atoms_copy(&copy.users, &limit->users);
        atoms_copy(&copy.groups, &limit->groups);
        quota_copy(&copy.quota, &limit->quota);
        VEC_PUSH(&to->limits, copy);
    }
}

void queue_spec_clear(struct queue_spec *spec)
{
    free(spec->path);
    spec->path = NULL;
    quota_clear(&spec->quota);
    quota_clear(&spec->template_quota);
    VEC_EACH (limit, &spec->limits)
        limit_clear(limit);
    VEC_CLEAR(&spec->limits);
}

void core_policy_clear(struct core_policy *policy)
{
    VEC_EACH (spec, &policy->queues)
        queue_spec_clear(spec);
    VEC_CLEAR(&policy->queues);
    resources_clear(&policy->node_weights);
}

/* conf/common/draft.h: what a dialect's reader makes of one source: policy that still knows its
 * lines, so that one set of checks serves every dialect. For conf/ only. */
#pragma once

#include "base/k8s/field.h"
#include "conf/common/policy.h"

/* Where each part of a quota stands; the enclosing value if it is absent. */
struct quota_at {
    const struct tree *guaranteed, *max, *max_applications;
};

struct limit_at {
    const struct tree *entry;
    struct quota_at quota;
};

struct draft_queue {
    struct queue_spec spec;
    struct acl acl;
    const char *name;      /* As written. */
    bool marked_parent;    /* In so many words, rather than by having children. */
    bool has_own_template; /* Root always has one, if only of its dialect's defaults. */
    const struct tree *at;
    struct quota_at quota_at;
    VEC(struct limit_at) limits_at;
    struct draft_queue *parent;
    VEC(struct draft_queue *) children;
};

struct draft_rule {
    struct rule *rule;
    const struct tree *at;
};

struct draft {
    struct draft_queue *root; /* NULL if the source has no queues. */
    VEC(struct draft_rule) rules;
    const struct tree *nodes_at;
    bool binpacking;
    bool preemption_off, quota_preemption;
    resources_t node_weights;
};

/* Every dialect reclaims from lower or equal priority after 30 s; they differ in these two. */
struct queue_traits default_traits(enum leaf_order order, enum priority_reach reach);
/* Adds a queue that inherits its parent's order and preemption, but for a fence. With no parent it
 * is root. */
struct draft_queue *draft_add_queue(struct faults *faults, struct draft_queue *parent,
                                    const struct tree *at);
/* The list's one entry if that is root itself, else NULL. */
struct tree *draft_explicit_root(const struct tree *queues);
/* Warns of a name that no pod can request, such as `mem`. */
void draft_check_resource_name(struct faults *faults, const struct tree *at, const char *name);
/* Gives a fixed rule its value, and checks that. */
void draft_set_fixed(struct faults *faults, struct rule *rule, const struct tree *at,
                     const char *value);
void draft_clear(struct draft *draft);

/* A topology has 1 to 16 different levels. */
void draft_check_levels(struct faults *faults, const struct tree *at, const atoms_t *levels);
/* It has resources and flavors, and shares none with an earlier group. */
void draft_check_last_group(struct faults *faults, const struct tree *at,
                            const resource_groups_t *groups);
/* `tolerations` is the list that the flavor's were read from. */
void policy_add_flavor(struct policy *policy, const struct flavor *flavor,
                       const struct tree *tolerations);
void policy_add_topology(struct policy *policy, const atoms_t *levels);

/* Names are unique, and every quota and limit fits within those above it. */
void draft_check_queues(const struct draft_queue *root, struct faults *faults);
/* Warns of queues that no rule reaches or nobody may use. */
void draft_check_reach(const struct draft *draft, const struct policy *policy,
                       struct faults *faults);

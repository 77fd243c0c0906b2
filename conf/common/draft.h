/* conf/common/draft.h: a *draft* is what a dialect's reader makes of one source. It is policy that
 * still knows its place in the file, so that one set of checks serves every dialect. For conf/
 * only. */
#pragma once

#include "base/k8s/field.h"
#include "conf/common/policy.h"

/* The place of each part of a quota in the file, or the enclosing value if the part is absent. */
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
    const char *name;   /* The name as it was written. */
    bool marked_parent; /* The queue is declared a parent, not just one by having children. */
    /* The source gave a template. Root always has one, if only its dialect's defaults. */
    bool has_own_template;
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

/* Returns a dialect's default traits. It reclaims from any priority after 30 s, since a tenant can
 * choose its own priority, and must not keep another queue's guarantee by that. */
struct queue_traits default_traits(enum leaf_order order, enum priority_reach reach);
/* Adds a queue that inherits its parent's order and preemption settings, except for a fence. With a
 * NULL parent it is root. */
struct draft_queue *draft_add_queue(struct faults *faults, struct draft_queue *parent,
                                    const struct tree *at);
/* Returns the path of the queue that an object stands for. A long name is cut, and ends in a hash.
 * The caller frees it. */
char *draft_object_path(const char *above, const char *object_name, const char *suffix);
/* Returns the list's only entry if that is root itself, and otherwise NULL. */
struct tree *draft_explicit_root(const struct tree *queues);
/* Warns of a name that no pod can request, such as `mem`. */
void draft_check_resource_name(struct faults *faults, const struct tree *at, const char *name);
/* Checks the value and gives it to a fixed rule. */
void draft_set_fixed(struct faults *faults, struct rule *rule, const struct tree *at,
                     const char *value);
void draft_clear(struct draft *draft);

#define DEFAULT_TIME_LIMIT_KEY "monoq.dev/default-time-limit"
#define MAX_TIME_LIMIT_KEY "monoq.dev/max-time-limit"
#define MIN_RUN_TIME_KEY "monoq.dev/min-run-time"

/* Reads `time_limit` and `min_run_time` from a group in monoq.conf. */
void draft_read_times(struct faults *faults, const struct tree *group, struct queue_times *times);
/* Reads the keys above from an object's annotations, or from a queue's properties. */
void draft_read_prefixed_times(struct faults *faults, const struct tree *map,
                               struct queue_times *times);

/* Checks that a topology has 1 to 16 different levels. */
void draft_check_levels(struct faults *faults, const struct tree *at, const atoms_t *levels);
/* Checks that the last group has resources and flavors, and shares none with an earlier group. */
void draft_check_last_group(struct faults *faults, const struct tree *at,
                            const resource_groups_t *groups);
/* `tolerations` is the list that the flavor's tolerations were read from. */
void policy_add_flavor(struct policy *policy, const struct flavor *flavor,
                       const struct tree *tolerations);
void policy_add_topology(struct policy *policy, const atoms_t *levels);

/* Checks that names are unique, and that every quota and limit fits within those above it. */
void draft_check_queues(const struct draft_queue *root, struct faults *faults);
/* Warns of queues that no rule reaches or nobody may use. */
void draft_check_reach(const struct draft *draft, const struct policy *policy,
                       struct faults *faults);

/* conf/volcano/volcano.h: maps Volcano's Queues, and KAI's, which are much like them, onto the one
 * queue tree. For conf/ only.
 *
 * A Queue is `root.NAME`, below its parent. One that cannot be used is in the tree all the same,
 * but holds its subtree, so that what runs in it stays charged and nothing passes its limits. */
#pragma once

#include "conf/common/policy.h"

/* One Queue, wherever it was written. The strings and trees are borrowed. */
struct queue_object {
    const struct conf_source *source;
    const char *name, *parent; /* `parent` is NULL below root. */
    struct queue_spec spec;
    const char *state; /* Its state, if that closes it; or NULL. */
    /* Something that it requires and monoq cannot provide, as a clause; or NULL. */
    const char *unsupported;
    char *fault;

    /* conf/volcano/tree.c */
    struct queue_object *above;
    VEC(struct queue_object *) children;
    bool is_added;
};

/* These fill in `parent`, `spec`, `state` and `unsupported`. */
void volcano_read(struct queue_object *queue, struct faults *faults);
void kai_read(struct queue_object *queue, struct faults *faults);

/* Adds the sources' Queues to a policy that already has all its other queues. `has_queues` says
 * whether a configuration file defines any. */
void volcano_load(const conf_sources_t *sources, const struct policy_defaults *defaults,
                  bool has_queues, struct policy *policy, struct faults *faults);

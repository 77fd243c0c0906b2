/* core/view.h: reading the core's state. Everything is lent until the core next changes. */
#pragma once

#include "core/core.h"

struct queue_view {
    const struct queue_spec *spec;
    const char *name;
    size_t depth;
    bool is_last_child, has_children;
    enum queue_origin origin;
    const resources_t *usage;
    const resources_t *ceiling;    /* In a cohort, the most that it could be given. */
    const resources_t *kept_below; /* What the queues in it keep and do not use. */
    size_t running_applications;
    double borrowed_share; /* In a cohort, by weight, out of 1000. */
};

typedef void queue_visitor(const struct queue_view *queue, void *context);
bool core_find_queue(const struct core *core, const char *path, struct queue_view *view);
/* Depth first, siblings by name. */
void core_visit_queues(const struct core *core, queue_visitor *visit, void *context);
/* The same, for those that the policy has. */
void core_visit_configured_queues(const struct core *core, queue_visitor *visit, void *context);

/* Those that hold in the queue, which need not exist yet. In the result, 0 is none. */
struct queue_times core_queue_times(const struct core *core, const char *path);

/* Whether any pod or job stands in line. */
bool core_has_waiters(const struct core *core);

/* The group whose limits an application of these groups answers to in that queue, or NULL. */
atom_t core_group_charged(const struct core *core, const char *path, const atoms_t *groups);
/* What that queue itself allows a user or group, or NULL. */
const struct quota *core_limit_of(const struct core *core, const char *path, const char *name,
                                  bool is_group);

struct node_view {
    atom_t name;
    const struct node_spec *spec;
    const resources_t *usage; /* With its reservations. */
    size_t pods, reservations;
};

bool core_find_node(const struct core *core, const char *name, struct node_view *view);
size_t core_node_count(const struct core *core);
/* In order of name. */
struct node_view core_node_at(const struct core *core, size_t index);
/* The sum of every node's allocatable resources. */
const resources_t *core_capacity(const struct core *core);
/* NULL for a node that is not there. */
const labels_t *core_node_labels(const struct core *core, const char *name);
bool core_node_is_unreachable(const struct core *core, const char *name);

/* The free accelerators of one kind that pods could not use. It is a mean over the pods that run
 * and wait, weighted by how many each asks for, and so is seldom a whole number. */
struct stranded {
    atom_t accelerator;
    amount_t free, total;
    resources_t by_cause; /* A cause is the resource that lacks, or one of these: */
};

#define STRANDED_BY_SIZE "size"        /* Too few are left on the node. */
#define STRANDED_BY_RULES "node_rules" /* No pod that asks for them may run there. */

typedef VEC(struct stranded) stranded_list_t;

/* Has an entry for each accelerator of the cluster. It is about the node of that name or, with
 * NULL, all nodes. */
stranded_list_t core_stranded(const struct core *core, const char *name);
void stranded_list_clear(stranded_list_t *list);

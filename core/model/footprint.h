/* core/model/footprint.h: what takes room on a node and quota in a queue, or would.
 *
 * Nodes, filters and quota see only footprints. So they treat a pod, the room that is reserved for
 * one, and the template of one that does not exist yet all alike; core/pending tells them apart. */
#pragma once

#include "base/counts.h"
#include "base/shared.h"
#include "core/model/app.h"
#include "core/model/disruption.h"
#include "core/model/requirements.h"
#include "core/model/time_limit.h"

/* One of a pod's own affinity terms, which acts on later pods once that pod is on a node. */
struct counted_term {
    struct domain_counts *counts;
    int64_t weight;
    bool is_first; /* No other pod had such a term when this one came. */
};

/* A footprint's part in pod affinity and spread, which most have none of. */
struct pod_selection {
    VEC(struct selector_group *) groups;
    VEC(struct counted_term) terms;
    struct posting *postings; /* The first of a chain. */
};

/* The footprints of one controller, and how many of them are on each node and in each zone. */
struct replicas {
    struct shared shared;
    atom_t controller;
    struct counts per_node, per_zone;
};

enum { NO_RANK = -1 };

enum footprint_kind { FOOTPRINT_POD, FOOTPRINT_RESERVATION, FOOTPRINT_TEMPLATE, FOOTPRINT_OF_SETS };

struct footprint {
    enum footprint_kind kind : 2;
    bool is_replica : 1;      /* Of a service, and in no gang. */
    bool has_outlasted : 1;   /* No advance reservation waits for its unknown end any more. */
    bool owns_disruption : 1; /* That has an allocation of its own. */
    bool terminating;
    bool waits_for_preferred;
    bool is_removed;     /* A trial has taken it off its node for now. */
    int32_t stands_for;  /* How many pods of the mix; see core/nodes/mix.h. */
    uint64_t awaited_by; /* The advance reservations that count on it to end before they start. */
    struct node *node;   /* Or NULL. */
    struct requirements *requirements; /* On a node, these include its flavors. */
    struct storage *storage;
    /* The devices that it holds on its node, or NULL. A footprint that is about to come to a node
     * may be given those that a trial found for it. */
    struct allocations *allocations;
    atom_t namespace, pod_set;
    const char *name;
    const labels_t *labels;
    const struct disruption *disruption; /* A job's is `no_disruption` for as long as it can be. */
    struct time_limit limit;             /* A pod's own; see core/pending/ends.h. */
    int64_t created_ms;
    int64_t won_ms;  /* When a plan won it its place, or 0; see core/plan/preemption_rules.h. */
    uint64_t serial; /* The last tie-break. */
    /* `in_app` links one with no app among the core's nominees, or nowhere. */
    struct list_link on_node, in_app;

    /* For core/nodes. */
    struct replicas *replicas; /* NULL with no controller. */
    struct list_link enrolled, in_namespace;
    struct pod_selection *selection; /* Or NULL. */
    struct mix_entry *in_mix;

    struct app *app; /* NULL for another scheduler's pod. */
    int32_t priority;
    int32_t rank; /* Its number in a pod set that asks for a topology, from 0; or NO_RANK. */
};

/* What equal pod sets of one queue's gangs declare; see core/pending/set_template.h. */
struct set_template {
    struct footprint footprint; /* It has no app, namespace or labels. */
    const struct queue *queue;
    struct shared shared;
};

typedef VEC(struct footprint *) footprints_t;

#define EACH_ON_NODE(item, node) LIST_EACH (item, &(node)->footprints, struct footprint, on_node)
#define ANY_ON_NODE(item, node, ...)                                                               \
    LIST_ANY(item, &(node)->footprints, struct footprint, on_node, __VA_ARGS__)
#define EACH_PLACED(item, app) LIST_EACH (item, app_placed(app), struct footprint, in_app)

/* NULL for another scheduler's pod. */
static inline const struct queue *footprint_queue(const struct footprint *footprint)
{
    if (footprint->kind == FOOTPRINT_OF_SETS)
        return ((const struct set_template *)footprint)->queue;
    return footprint->app ? footprint->app->queue : NULL;
}

/* For reading. It is empty if the footprint has none. */
static inline const struct pod_selection *selection_of(const struct footprint *footprint)
{
    static const struct pod_selection none;
    return footprint->selection ? footprint->selection : &none;
}

/* As in `struct pod_info_spec`. */
static inline atom_t footprint_controller(const struct footprint *footprint)
{
    return footprint->replicas ? footprint->replicas->controller : NULL;
}

static inline const resources_t *request_of(const struct footprint *footprint)
{
    return &footprint->requirements->request;
}

static inline const resources_t *charge_of(const struct footprint *footprint)
{
    return requirements_charge(footprint->requirements);
}

/* The older comes first, and no two are equal. */
static inline int footprint_compare_age(const struct footprint *a, const struct footprint *b)
{
    if (a->created_ms != b->created_ms)
        return COMPARE(a->created_ms, b->created_ms);
    return FIRST_DIFFERENCE(strcmp(a->name, b->name), COMPARE(a->serial, b->serial));
}

/* A critical pod overrides reservations, and preempts under every policy. */
static inline bool is_critical(const struct footprint *pod)
{
    return (pod->disruption->daemon && pod->priority >= 0) ||
           pod->priority >= SYSTEM_CRITICAL_PRIORITY;
}

/* A system pod may even take a queue's guarantee, and is never a victim. */
static inline bool is_system(const struct footprint *pod)
{
    return pod->disruption->in_system_namespace && is_critical(pod);
}

/* footprint_compare_age, for sorting pointers to footprints. */
static inline int footprints_compare_ages(const void *left, const void *right)
{
    return footprint_compare_age(*(struct footprint *const *)left,
                                 *(struct footprint *const *)right);
}

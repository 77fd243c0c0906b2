/* core/model/pod_info.h: asks and apps, as the parts of the core share them. */
#pragma once

#include "base/counts.h"
#include "base/ordered.h"
#include "core/core.h"

struct app {
    struct list_link link, in_queue;
    struct queue *queue;
    struct scheduling_unit *gang; /* Or NULL. */
    struct account_chain *chain;
    atom_t revision_group, user;
    atoms_t groups;
    int64_t created_ms;

    /* From its first placed ask until it has no ask left: what max_applications counts. */
    bool running;
    bool has_run;     /* More than its holds have had a node. */
    size_t pod_count; /* Without its holds. */
    size_t vacancies; /* It outlives core_app_free until these have ended. */
    bool is_released;
    struct list waiting, placed;
    resources_t usage;
    double share;                             /* Kept only in a fair leaf. */
    VEC(struct equivalence_class *) eclasses; /* Those that are its alone. */

    int64_t cascade_ms, replaced_until_ms; /* Its next pods replace victims of that cascade. */
    char name[];
};

/* The asks of one controller, and where they are. */
struct replicas {
    struct shared shared;
    struct counts per_node, per_zone;
};

/* One of an ask's own rules, which acts on later pods once the ask is on a node. */
struct counted_term {
    struct domain_counts *counts;
    int64_t weight;
};

struct pod_info {
    struct node *node;
    struct requirements *requirements;
    struct storage *storage;
    atom_t namespace;
    const labels_t *labels;
    void *owner;
    struct list_link member; /* In its node's asks, or its app's waiting ones. */

    struct list_link in_app; /* While on a node; with no app, among the nominees or nowhere. */
    uint64_t serial;
    int64_t created_ms;

    /* For plans; see core/pending/unit.h. */
    struct disruption disruption;
    atom_t pod_set, nominated;
    struct scheduling_unit *unit; /* That it waits with or, for a hold, belongs to. */
    struct pod_info *counterpart; /* From a waiting ask to its hold, and back. */
    atom_t controller;
    struct replicas *replicas; /* NULL with no controller. */
    struct move *move;
    struct service *service; /* These three are for core/pending/service.h. */
    struct vacancy *vacancy;
    struct list_link in_service;
    bool is_reservation, lifted, waits_for_preferred, terminating;
    bool is_unpaid;           /* The hold of a queued move, whose pod still has the quota. */
    bool was_moved;           /* It replaces a pod that was. */
    struct list_link leaving; /* Or among the unwanted. */
    int64_t overtaken_ms;
    int64_t cascade_ms,
        won_ms; /* See core/plan/preemption_rules.h; 0 if it has no part in any eviction. */

    /* For core/nodes/topology_counts.c. */
    struct list_link enrolled, in_namespace;
    VEC(struct selector_group *) groups;
    VEC(struct counted_term) terms;
    VEC(struct posting *) postings;

    /* While it waits. */

    struct list_link news; /* In the asks to be filed, and then in those to be told a reason. */
    uint64_t told;         /* Stands for the cause that was last reported. */
    bool unschedulable;
    int64_t unschedulable_since_ms;
    uint32_t demand_choice; /* These two are for core/cycle/demand.h. */
    struct requirements *demand;
    struct equivalence_class *eclass;

    /* Side by side, since a search of the line reads these and nothing else. */
    struct ordered_link in_eclass;
    struct app *app;
    int64_t queued_ms; /* Its age in line, which a replacement inherits. */
    int32_t priority;
    char name[];
};

typedef VEC(struct pod_info *) pods_t;

/* It overrides holds, and preempts under every policy; see core/plan/preemption_rules.h. Filler
 * never does. */
static inline bool pod_info_is_critical(const struct pod_info *pod)
{
    return (pod->disruption.daemon && pod->priority >= 0) ||
           pod->priority >= SYSTEM_CRITICAL_PRIORITY;
}

/* It may even take a queue's guarantee, and is never a victim. */
static inline bool pod_info_is_system(const struct pod_info *pod)
{
    return pod->disruption.in_system_namespace && pod_info_is_critical(pod);
}

/* core/pending/pod_info.h: the three things that have a footprint, and their lives. */
#pragma once

#include "base/ordered.h"
#include "base/worklist.h"
#include "core/core.h"
#include "core/model/footprint.h"

/* What most pods never need. It is allocated by the first write, and kept until the pod is gone. */
struct pod_info_rare {
    struct pod_info *pod;
    struct move *move;
    int64_t cascade_ms;       /* See core/plan/preemption_rules.h; 0 if it is in none. */
    struct list_link leaving; /* In the core's `leaving` or `unwanted`. */

    /* While it waits. */
    struct vacancy *vacancy; /* These two are for core/pending/service.h. */
    struct list_link in_service;
    struct reservation *reservation;
    atom_t nominated;        /* The node that was promised to it, before a restart or a timeout. */
    struct advance *advance; /* Or NULL. */
};

/* A pod that exists, waiting or on a node; or a job's place in line (core/pending/job.h). */
struct pod_info {
    struct footprint footprint;
    struct ordered_link in_eclass;
    int64_t queued_ms; /* Its age in line, which a replacement inherits. */
    void *owner;
    struct pod_info_rare *rare; /* Or NULL. */
    struct service *service;    /* See core/pending/service.h. */

    /* While it waits. */
    struct equivalence_class *eclass;
    struct scheduling_unit *unit; /* That it is planned with, or NULL. */
    struct span *span;            /* NULL unless it is in a class and has a time limit. */
    struct work_mark news;        /* In the core's incoming pods, and then its unreported ones. */
    bool is_foreseen;             /* The forecast that is under way has started it. */
    bool victims_are_overdue : 1; /* So it may reserve at once, or their replacements take the room.
                                   */
    bool unschedulable : 1;
    bool is_job : 1;
    bool was_moved : 1;     /* It replaces a pod that was moved. */
    uint16_t demand_choice; /* These two are for core/cycle/demand.h. */
    struct requirements *demand;
    uint64_t reported; /* A hash of the cause that was last reported. */
    int64_t unschedulable_since_ms;
};

/* Room on a node, and quota, that is kept for one pod. */
struct reservation {
    struct footprint footprint;
    struct scheduling_unit *unit;
    struct pod_info *reserved_for; /* NULL if it is for any pod that is like it. */
    bool is_unpaid;                /* It is for a queued move, whose pod still has the quota. */
};

/* What a pod that does not exist yet is taken to be. Only a trial puts one on a node. */
struct pod_template {
    struct footprint footprint;
};

typedef VEC(struct pod_info *) pods_t;

#define EACH_WAITING(pod, app) LIST_EACH (pod, &(app)->waiting, struct pod_info, footprint.in_app)

/* These give NULL for a footprint of another kind. */
static inline struct pod_info *as_pod(const struct footprint *footprint)
{
    return footprint->kind == FOOTPRINT_POD ? (struct pod_info *)footprint : NULL;
}

static inline struct reservation *as_reservation(const struct footprint *footprint)
{
    return footprint->kind == FOOTPRINT_RESERVATION ? (struct reservation *)footprint : NULL;
}

/* For reading. It gives zeros if the pod has none. */
static inline const struct pod_info_rare *pod_info_rare(const struct pod_info *pod)
{
    static const struct pod_info_rare none;
    return pod->rare ? pod->rare : &none;
}

/* core/pending/footprint.c */

/* These return a zeroed object of that kind, which is on no node and in no app's lists. */
void *footprint_new(struct core *core, enum footprint_kind kind, const struct pod_info_spec *spec);
void *footprint_new_like(struct core *core, enum footprint_kind kind, const struct footprint *like,
                         struct requirements *requirements);
/* The template has the pod's own requirements, without flavors. */
struct pod_template *pod_template_like(struct core *core, const struct footprint *like);
extern const struct disruption no_disruption;
/* Returns its disruption, to be changed. */
struct disruption *footprint_disruption_ensure(struct footprint *footprint);
void footprint_set_disruption(struct footprint *footprint, const struct disruption *disruption);
/* Frees the whole object. */
void footprint_free(struct core *core, struct footprint *footprint);
/* Gives a footprint that is about to come to the node the devices that are free there now, unless
 * it has been given some of that node's already. */
void footprint_choose_devices(struct core *core, struct footprint *footprint,
                              const struct requirements *requirements, const struct node *node);
/* Adds or, with -1, removes what it takes of its node and of quota. Nobody is woken. */
void footprint_charge(struct core *core, const struct footprint *footprint, int sign);
/* Only the quota, for so many footprints like this one. */
void footprint_charge_quota(struct core *core, const struct footprint *like, int times);
/* These put it on a node and take it off for real, and wake those whom that concerns. */
void footprint_occupy(struct core *core, struct footprint *footprint, struct node *node);
void footprint_vacate(struct core *core, struct footprint *footprint);

/* core/pending/pod_info.c */

struct pod_info_rare *pod_info_ensure_rare(struct pod_info *pod);
/* NULL withdraws the nomination. */
void pod_info_nominate(struct pod_info *pod, atom_t node);
void pod_info_set_cascade(struct pod_info *pod, int64_t cascade_ms);
/* Puts it among the core's `incoming` or `unreported` pods or, with NULL, in neither. */
void pod_info_set_news(struct core *core, struct pod_info *pod, struct worklist *list);
/* Puts a waiting pod in its equivalence class. */
void pod_info_enqueue(struct core *core, struct pod_info *pod);
/* Takes it out of its class. The scheduling cycle enqueues it afresh. */
void pod_info_requeue(struct core *core, struct pod_info *pod);
void pod_info_set_age(struct core *core, struct pod_info *pod, int64_t queued_ms);
/* Puts a waiting pod on the node, in these flavors, and tells the shim to bind it. */
void pod_info_bind(struct core *core, struct pod_info *pod, struct requirements *assignment,
                   struct node *node);
/* Marks it as leaving, and tells the shim to evict it. `action` needs no kind, owner or node. */
void pod_info_evict(struct core *core, struct pod_info *victim, struct action action);

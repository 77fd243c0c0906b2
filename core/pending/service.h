/* core/pending/service.h: a service's replacement inherits the room, quota and age of the pod that
 * it replaces.
 *
 * When a pod goes and leaves its service short, a vacancy keeps these for a short while, with a
 * reservation. One of the service's waiting pods is its replacement. That pod is planned with the
 * reservation removed, so it still goes to the node that scores best. */
#pragma once

#include "core/pending/unit.h"

struct service {
    struct shared shared; /* One reference for each pod and vacancy. */
    atom_t namespace, name;
    int64_t placed;      /* Its pods that are on nodes, and not stopping. */
    int64_t queued_ms;   /* The age of its oldest pod that came with a node. */
    int restored;        /* Its pods that have passed for replacements after a restart. */
    struct list waiting; /* Those that have no vacancy. */
    struct list vacancies;
};

struct vacancy {
    struct list_link link, in_service;
    struct service *service;
    struct app *app;
    struct scheduling_unit *unit; /* That has its reservation; NULL once that is gone. */
    struct pod_info *replacement;
    int64_t queued_ms;
    int64_t until_ms; /* 0 until the core next knows the time. */
};

/* For a pod that has its app and, if it is on one, its node. `name` may be NULL. */
void service_join(struct core *core, struct pod_info *pod, atom_t name);
/* NULL if it has no pod. */
const struct service *service_find(const struct core *core, const char *namespace,
                                   const char *name);
void service_note_binding(struct core *core, struct pod_info *pod);
void service_leave(struct core *core, struct pod_info *pod);
/* Whether a plan has promised the waiting pod a node, so that it needs no vacancy. */
bool service_pod_is_nominated(const struct core *core, const struct pod_info *pod);
/* Adds the reservations whose room the vacancy's replacement may use. */
void vacancy_find_usable(const struct vacancy *vacancy, footprints_t *usable);
/* The replacement has a node, or reservations of its own. */
void vacancy_fill(struct core *core, struct vacancy *vacancy);
/* Ends the vacancies whose time is up, and finds replacements for the rest. */
void vacancies_review(struct core *core);
/* Opens one again after a restart, for a pod like this one of its service. */
struct vacancy *vacancy_restore(struct core *core, const struct pod_info *like, int64_t queued_ms,
                                int64_t until_ms);
/* Gives it back its room. `node` is NULL if it had only quota. */
void vacancy_reserve_again(struct core *core, struct vacancy *vacancy, const struct pod_info *like,
                           struct node *node);
/* The node on which it has room, or NULL. */
const struct node *vacancy_node(const struct vacancy *vacancy);
/* A pod may have gone while there was no leader to open a vacancy. So after a restart, a few new
 * pods of each service that has none pass for replacements. */
void services_restore(struct core *core);
void vacancies_clear(struct core *core);

/* Whether its queue is charged for the waiting pod already. */
static inline bool pod_has_reservations(const struct pod_info *pod)
{
    return (pod->unit && unit_reservations(pod->unit)->count) ||
           (pod_info_rare(pod)->vacancy && pod_info_rare(pod)->vacancy->unit);
}

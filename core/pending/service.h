/* core/pending/service.h: a service's replacement inherits the room, quota and age of the pod that
 * it replaces.
 *
 * When a pod goes and its service is left short, a *vacancy* keeps these for a short while, with a
 * hold. One of the service's waiting pods is its replacement, and is planned with the hold set
 * aside, so it still goes to the node that it likes best. */
#pragma once

#include "core/pending/unit.h"

struct service {
    struct shared shared; /* One reference for each ask and vacancy. */
    atom_t name;
    int64_t placed;    /* Its pods that are on nodes, and not stopping. */
    int64_t queued_ms; /* The age of the oldest that came with a node. */
    int restored;
    struct list waiting; /* Those that have no vacancy. */
    struct list vacancies;
};

struct vacancy {
    struct list_link link, in_service;
    struct service *service;
    struct app *app;
    struct scheduling_unit *unit; /* That has its hold; NULL once that is gone. */
    struct pod_info *replacement;
    int64_t queued_ms, until_ms; /* The latter is 0 until the core next knows the time. */
};

/* For an ask that has its app and, if it is on one, its node. `name` may be NULL. */
void service_join(struct core *core, struct pod_info *pod, atom_t name);
void service_note_binding(struct core *core, struct pod_info *pod);
void service_leave(struct core *core, struct pod_info *pod);
/* Adds the holds that the replacement may use: its own, and a few of its service's others, since it
 * may be larger than the pod that it replaces. */
void vacancy_find_reservations(const struct vacancy *vacancy, pods_t *reservations);
/* Adds the collectors' holds that overlap its own, if the replacement is no larger than that. */
void vacancy_find_collectors(const struct vacancy *vacancy, pods_t *reservations);
/* The replacement has a node, or holds of its own. */
void vacancy_fill(struct core *core, struct vacancy *vacancy);
/* Ends the vacancies whose time is up, and finds replacements for the rest. */
void vacancies_review(struct core *core);
/* A restart forgets vacancies, so then a few new pods of each service that runs pass for
 * replacements. */
void services_restore(struct core *core);
void vacancies_clear(struct core *core);

/* Whether its queue is charged for it already. */
static inline bool pod_info_has_reservations(const struct pod_info *pod)
{
    return (pod->unit && pod->unit->reservations.count) || (pod->vacancy && pod->vacancy->unit);
}

/* core/model/app.h: an application, which is what its pods' quota is charged through. */
#pragma once

#include "base/k8s/resources.h"
#include "base/list.h"

struct app {
    struct list_link link, in_queue;
    struct queue *queue;
    struct workload *gang; /* Or NULL. */
    struct account_chain *chain;
    atom_t revision_group, user;
    atoms_t groups;
    atom_t local_queue; /* Or NULL; see core/usage.h. */
    double local_weight;
    int64_t created_ms;

    /* What max_applications counts: from its first footprint on a node to its last pod. */
    bool running;
    bool has_run; /* A pod of it has had a node, and not only a reservation. */
    bool is_released;
    size_t pod_count;
    size_t vacancies;            /* It outlives core_app_free until these have ended. */
    struct list waiting, placed; /* Of footprints; the second includes its reservations. */
    resources_t usage;
    double share;                             /* Kept only in a leaf that is ordered by share. */
    VEC(struct equivalence_class *) eclasses; /* Those that no other app's pods can join. */

    /* Pods that it creates until then replace victims of the cascade that began at `cascade_ms`. */
    int64_t replaced_until_ms, cascade_ms;
    char name[];
};

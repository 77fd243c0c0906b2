/* core/model/app.h: an application, which is what its pods' quota is charged through. */
#pragma once

#include "base/k8s/resources.h"
#include "base/shared.h"
#include "base/text.h"

/* Whose accounts an app is charged to. Equal ones exist once, and never change. */
struct submitter {
    struct shared shared;
    atom_t user;
    atoms_t groups;
    atom_t local_queue; /* Or NULL; see core/usage.h. */
    double local_weight;
};

/* All of an app that a job does without while it only stands in line. */
struct app_progress {
    atom_t revision_group;
    size_t vacancies;   /* It outlives core_app_free until these have ended. */
    struct list placed; /* Of footprints, which include its reservations. */
    resources_t usage;
    double share;                             /* Kept only in a leaf that is ordered by share. */
    VEC(struct equivalence_class *) eclasses; /* Those that no other app's pods can join. */

    /* Pods that it creates until then replace victims of the cascade that began at `cascade_ms`. */
    int64_t replaced_until_ms, cascade_ms;
};

struct app {
    struct list_link link, in_queue;
    struct queue *queue;
    struct workload *gang; /* Or NULL. */
    struct account_chain *chain;
    struct submitter *submitter;
    int64_t created_ms;
    atom_t uid;                    /* As in `struct app_spec`, like `name`. */
    struct list waiting;           /* Of footprints. */
    struct app_progress *progress; /* NULL until app_progress_ensure. */
    uint32_t pod_count;

    /* What max_applications counts: from its first footprint on a node to its last pod. */
    bool running;
    bool has_run; /* A pod of it has had a node, and not only a reservation. */
    bool is_released;
    char name[];
};

static inline int app_compare_names(const struct app *a, const struct app *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(text_or(a->uid, ""), text_or(b->uid, ""));
}

/* It is empty for an app that has made none. */
static inline const struct app_progress *app_progress(const struct app *app)
{
    static const struct app_progress none;
    return app->progress ? app->progress : &none;
}

/* The same, to be filled in. It lasts as long as the app. */
static inline struct app_progress *app_progress_ensure(struct app *app)
{
    if (!app->progress)
        app->progress = xcalloc(1, sizeof *app->progress);
    return app->progress;
}

static inline const struct list *app_placed(const struct app *app)
{
    return &app_progress(app)->placed;
}

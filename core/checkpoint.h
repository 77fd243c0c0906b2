/* core/checkpoint.h: what the core knows that no pod shows, as plain data, so that it can outlast a
 * restart: moves, rests, the rate of moves, cascades, and the room that is held for replacements.
 *
 * It is only a hint of where things stood. What it names may have gone, and each move takes up at
 * the step that its pods show. Its texts are borrowed, from the core or from the stored record. */
#pragma once

#include "core/core.h"

/* The most pods and applications that are kept. The latest come first. */
enum { CHECKPOINT_ENTRIES_MAX = 1000 };

/* A job's place in line has an empty name. A StatefulSet's pods differ only in `created_ms`. */
struct saved_ref {
    const char *app, *name;
    int64_t created_ms;
};

struct saved_move {
    struct saved_ref pod, waiter; /* Of these, only the pod's `app` is never NULL. */
    enum move_kind kind;
    bool surges;
    const char *controller, *group, *source, *destination;
    int64_t ready_replicas, started_ms, deadline_ms;
};

struct saved_rest {
    const char *group;
    int64_t until_ms;
};

struct saved_start {
    const char *node, *namespace;
    int64_t at_ms;
};

/* See core/plan/preemption_rules.h. */
struct saved_pod {
    struct saved_ref pod;
    int64_t won_ms, cascade_ms;
    bool was_moved;
};

struct saved_app {
    const char *app;
    int64_t cascade_ms, replaced_until_ms;
};

/* See core/pending/service.h. It is filled once its service has `replicas` pods that are on nodes
 * or nominated. */
struct saved_vacancy {
    const char *namespace, *service, *node; /* The node is NULL if it has only quota. */
    int64_t replicas, queued_ms, until_ms;
    bool has_only_age; /* Its room and quota were taken, or could not be kept. */
};

/* A gang's lost member. Its pod set had `present` members left. */
struct saved_loss {
    const char *app, *pod_set;
    int64_t present, until_ms;
};

/* A job's pod set that comes later, and has been whole since the job was admitted. Its pods alone
 * cannot show whether those that it lacks have gone or are yet to come. */
struct saved_arrival {
    const char *app, *pod_set;
    int64_t admitted_ms;
};

struct core_checkpoint {
    VEC(struct saved_move) moves;
    VEC(struct saved_rest) rests;
    VEC(struct saved_start) starts;
    VEC(struct saved_pod) pods;
    VEC(struct saved_app) apps;
    VEC(struct saved_vacancy) vacancies;
    VEC(struct saved_loss) losses;
    VEC(struct saved_arrival) arrivals;
    atoms_t app_names; /* Those that the core has put together for the above. */
};

/* These rise when a move begins, takes a step or ends, and when a cascade or the room that is held
 * for replacements changes. */
uint64_t core_moves_version(const struct core *core);
uint64_t core_cascades_version(const struct core *core);
/* The result is valid until the core changes. It looks at each application and each waiting
 * pod, but not at all that run. */
struct core_checkpoint core_save(const struct core *core);
/* Call it once, when the core has all pods and has made no decision yet. It sorts the lists. */
void core_restore(struct core *core, int64_t now_ms, struct core_checkpoint *checkpoint);
void core_checkpoint_clear(struct core_checkpoint *checkpoint);

/* cli/simulation.h: the scheduler joined to the embedded cluster, and what came of it. */
#pragma once

#include "base/map.h"
#include "cli/inputs.h"
#include "web/site.h"

/* What the scheduler last knew of a pod. */
struct pod_outcome {
    atom_t application, queue, message;
    const char *reason;
    labels_t flavors;
    bool rejected;
    size_t place_in_line;
    char uid[];
};

struct application_outcome {
    atom_t namespace, name, queue, message;
    const char *phase;
    char *key;
};

struct simulation {
    struct sim *sim;
    struct shim *shim;
    struct inputs inputs;
    struct shim_observer observer;
    int64_t now_ms, core_cpu_ns;
    bool cut_short; /* More would have happened after the time limit. */
    struct journal *journal;
    bool keeps_timeline, profiles;
    int64_t longest_pass_ns; /* Of CPU time; only if it profiles. */
    struct timeline timeline;

    /* For cli/trial.h. */
    size_t first_submitted;
    int64_t epoch_ms;                    /* Pods' times are given from here. */
    const struct visibility *visibility; /* If it is set, messages name only what it may see. */

    struct map pods, applications_by_key;
    VEC(struct application_outcome *) applications; /* By key, once concluded. */
};

/* With an empty cluster. It must not move. */
void simulation_init(struct simulation *simulation);
/* False, after saying why, if the files are bad. Clear it either way. It must not move. */
bool simulation_load(struct simulation *simulation, const atoms_t *paths);
/* Until nothing more can happen, or for `duration_ms`. */
void simulation_run(struct simulation *simulation, int64_t duration_ms);
/* Brings the outcomes up to date. */
void simulation_conclude(struct simulation *simulation);
/* Its state as it is now, for the routes, but with no `try`. */
struct site simulation_site(struct simulation *simulation);
void simulation_clear(struct simulation *simulation);

/* One pod's row in a report. Texts are lent. */
struct pod_row {
    const struct sim_pod *pod;
    const char *state, *application, *queue, *reason, *message;
    labels_t flavors;
    size_t place_in_line;
    int64_t start_ms; /* To be added to the pod's times. */
};

struct pod_row simulation_pod(const struct simulation *simulation, const struct sim_pod *pod);

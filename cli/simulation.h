/* cli/simulation.h: the scheduler joined to the embedded cluster, and what came of it. */
#pragma once

#include "base/map.h"
#include "cli/inputs.h"
#include "shim/view.h"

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

    struct map pods, applications_by_key;
    VEC(struct application_outcome *) applications; /* By key, once concluded. */
};

/* False, after saying why, if the files are bad. Clear it either way. It must not move. */
bool simulation_load(struct simulation *simulation, const atoms_t *paths);
/* Until nothing more can happen, or for `duration_ms`. */
void simulation_run(struct simulation *simulation, int64_t duration_ms);
/* Brings the outcomes up to date. */
void simulation_conclude(struct simulation *simulation);
void simulation_clear(struct simulation *simulation);

/* One pod's row in a report. Texts are lent. */
struct pod_row {
    const struct sim_pod *pod;
    const char *state, *application, *queue, *reason, *message;
    labels_t flavors;
    size_t place_in_line;
};

struct pod_row simulation_pod(const struct simulation *simulation, const struct sim_pod *pod);

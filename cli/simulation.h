/* cli/simulation.h: joins the scheduler to the embedded cluster, runs both, and keeps the
 * outcome. */
#pragma once

#include "base/map.h"
#include "cli/inputs.h"
#include "cli/waits.h"
#include "shim/simulated_webhook.h"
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
    const char *reason;  /* Why it waits, or NULL. */
    const char *failure; /* Why it has failed, as one word, or NULL. `message` then says more. */
    atom_t waiting_message, job_uid;
    int64_t gang_pods;
    resources_t requests;

    /* simulation_conclude finds these in the cluster's history. */
    struct sim_workload workload;
    int64_t started_ms;        /* When its first pod was bound, or -1. */
    int64_t expected_start_ms; /* Or -1. */
    bool has_waiting_pod;
};

struct simulation {
    struct sim *sim;
    struct shim *shim;
    struct simulated_webhook webhook;
    struct inputs inputs;
    struct shim_observer observer;
    int64_t now_ms, core_cpu_ns;
    bool cut_short; /* More would have happened after the time limit. */
    struct journal *journal;
    bool keeps_timeline, profiles;
    /* The CPU time of the longest step. Measured only if `profiles` is set. */
    int64_t longest_pass_ns;
    struct timeline timeline;
    struct wait_statistics waits;

    /* For cli/trial.h. */
    size_t first_submitted_pod, first_submitted_job;
    int64_t epoch_ms;                    /* Pods' times are reported relative to this. */
    const struct visibility *visibility; /* If this is set, messages name only what is visible. */

    struct map pods, applications_by_key;
    VEC(struct application_outcome *) applications; /* Sorted by key after simulation_conclude. */
};

/* Starts with an empty cluster. The simulation must not move in memory. */
void simulation_init(struct simulation *simulation);
/* If the files are bad, it logs why and returns false. Clear the simulation either way. It must not
 * move in memory. */
bool simulation_load(struct simulation *simulation, const atoms_t *paths);
/* Runs until nothing more can happen, or for at most `duration_ms`. */
void simulation_run(struct simulation *simulation, int64_t duration_ms);
/* Brings the outcomes up to date. */
void simulation_conclude(struct simulation *simulation);
/* Returns the simulation's current state for the REST routes, without `try`. */
struct site simulation_site(struct simulation *simulation);
void simulation_clear(struct simulation *simulation);

/* One pod's row in a report. Its strings are lent. */
struct pod_row {
    const struct sim_pod *pod;
    const char *state, *application, *queue, *reason, *message;
    labels_t flavors;
    size_t place_in_line;
    int64_t start_ms; /* Add this to the pod's times. */
};

struct pod_row simulation_pod(const struct simulation *simulation, const struct sim_pod *pod);

/* shim/store/state.h: the definition of `struct shim`, which only the shim's own files may see. The
 * comments in it name the file that changes each group of fields. */
#pragma once

#include "base/multimap.h"
#include "base/os/meter.h"
#include "base/times.h"
#include "core/view.h"
#include "shim/shim.h"
#include "shim/store/checkpoint.h"
#include "shim/store/countdown.h"
#include "shim/store/handlers.h"
#include "shim/store/journal.h"
#include "shim/store/outbox.h"
#include "shim/store/refusals.h"

struct shim {
    struct cluster *cluster;
    struct shim_options options;
    struct core *core;
    struct store store;
    struct outbox outbox;
    struct list overdue; /* Pods that are past their grace period. */
    struct checkpoint checkpoints[CHECKPOINT_COUNT];
    struct refusals refusals;
    struct timers timers; /* These timers get the shim as their context. */
    int64_t now_ms, explain_after_ms;
    struct meter core_meter; /* The meter runs only in a simulation. */
    bool stopping, closing, is_diverted;

    /* shim/config/config.c */
    conf_sources_t files;
    conf_sources_t in_force; /* The files and ConfigMaps that last loaded. */
    atoms_t warnings;        /* The warnings of the policy in force. */
    bool config_changed, kueue_changed, said_kueue_runs;
    struct timer kueue_timer;
    uint64_t config_hash;
    char *config_fault;    /* The first error of the latest configuration, if that was refused. */
    struct policy *policy; /* NULL until one has loaded. */
    uint32_t policy_version;

    struct timer queue_objects_timer; /* shim/config/queue_objects.c */

    /* shim/config/removed_queues.c */
    struct removed_queues {
        atoms_t paths;      /* The removed queues that are still draining. */
        struct timer timer; /* Set while restored queues wait for their applications. */
    } removed_queues;

    struct counts governed;       /* shim/apps/governance.c; it holds a reference to each name. */
    struct map default_queues;    /* shim/pods/unreadable.c */
    struct device_state *devices; /* shim/devices/ */

    /* shim/jobs/workload_writer.c and shim/jobs/pods_ready.c */
    struct workloads {
        struct worklist urgent, unsent;
        size_t in_flight;
        size_t unready;          /* The admitted jobs whose pods are awaited. */
        const char *versions[2]; /* Of Workloads and ProvisioningRequests, as last seen. */
        uint64_t generation;     /* It rises when those change. */
    } workloads;

    struct usage *usage; /* shim/usage/usage.c; NULL until this process leads. */

    /* shim/admission/promises.c */
    struct map promises;
    int64_t promises_doubted_until_ms;

    /* shim/apps/application.c */
    struct map applications;
    size_t evictions_decided;
    size_t running_pods;       /* The sum over all applications. */
    int64_t deciding_since_ms; /* When this process first applied pods as the leader. */
    struct worklist dirty_applications;
    struct counts unpinned; /* By namespace, the applications whose queue may still change. */

    /* shim/store/template.c */
    uint32_t defaults_version; /* Rises when a job's templates may have to be read again. */
    struct map limit_ranges;   /* By namespace. */
    struct counts reshaped;    /* The namespaces whose jobs are yet to be touched for that. */
    bool all_reshaped;

    /* shim/jobs/ */
    struct list unwritten_jobs;
    uint64_t jobs_policy_version;

    struct countdowns countdowns; /* shim/apps/countdown.c */

    /* shim/store/dependents.c */
    struct map dependents;

    /* shim/volumes/pod_volumes.c */
    struct map pvc_users, volume_users;
    struct multimap free_volumes, claimed_volumes; /* See shim/volumes/objects.h. */
    struct list pods_with_unbound_pvcs; /* Waiting pods with a PVC that has no volume yet. */
    uint64_t storage_version;

    /* shim/pods/preference.c and shim/pods/demand_pod.c */
    struct map prefer_backoffs, demand_pods;
    struct list unsent_demand_pods;

    /* shim/pods/cleanup.c */
    struct cleanup {
        bool is_on; /* The policy has a health filter. */
        struct timer timer;
        int64_t rests_until_ms;
    } cleanup;

    /* shim/pods/move_record.c */
    struct move_record {
        bool is_restored;
        bool is_outdated; /* A cascade or a backoff may have changed. */
        uint64_t moves_version, cascades_version;
        int64_t pause_until_ms;
        struct timer timer;
    } move_record;

    /* shim/pods/binding.c */
    struct list ready_to_bind, unannounced;
    /* shim/pods/eviction.c */
    struct list ready_to_nominate, ready_to_evict;
    /* Other schedulers whose pods a simulation or dry run takes, so that each is logged once. */
    atoms_t foreign_schedulers;
};

/* Wraps a call into the core, so that a simulation can measure the core's CPU time. */
#define IN_CORE(shim, ...)                                                                         \
    do {                                                                                           \
        meter_enter(&(shim)->core_meter);                                                          \
        __VA_ARGS__;                                                                               \
        meter_leave(&(shim)->core_meter);                                                          \
    } while (0)

/* Whether monoq schedules the pods that have this schedulerName. */
bool shim_takes_scheduler(struct shim *shim, atom_t scheduler);

/* shim/shim.h: the scheduler, above the seam: Kubernetes objects in, Bindings and reports out.
 *
 * Objects are decoded as they arrive and only marked dirty. A step then applies them all, so the
 * order of arrival decides nothing, and asks the core for as many decisions as the cluster has room
 * for. Conditions, statuses and Events follow once there is nothing to bind. */
#pragma once

#include "conf/common/policy.h"
#include "shim/seam.h"

struct shim;
struct application;
struct journal;
struct pod;

/* Is told of each pod and application just before the shim forgets it. */
struct shim_observer {
    void *context;
    void (*pod_gone)(const struct pod *pod, void *context);
    void (*application_ended)(const struct application *application, void *context);
};

struct shim_options {
    /* Take other schedulers' pods and any ConfigMap with queues, and trust user annotations. */
    bool simulated;
    bool dry_run; /* Take other schedulers' pods too; the cluster drops every write. */
    bool standby; /* Only keep up with the cluster, until shim_take_over. */
    bool admits;  /* A webhook stamps user annotations, so by default they are trusted. */
    struct journal *journal;              /* Or NULL. */
    const char *namespace, *instance;     /* Name this process in Events. */
    const struct shim_observer *observer; /* Or NULL. */
};

/* Borrows the cluster and what the options point to. */
struct shim *shim_new(struct cluster *cluster, const struct shim_options *options);
/* The cluster must have stopped calling the listener. */
void shim_free(struct shim *shim);
struct cluster_listener shim_listener(struct shim *shim);

/* Replaces the configuration that comes from files, at the next step. A policy that does not load
 * leaves the last good one in force; with none, nothing is scheduled. */
void shim_set_files(struct shim *shim, const conf_sources_t *files);
/* Says that the files could not even be parsed. */
void shim_report_bad_files(struct shim *shim, const struct faults *faults);
/* A key in a ConfigMap of higher rank hides the same key in others. -1 for a name that a real
 * cluster's policy never comes from. */
int shim_config_map_rank(const char *name);
bool shim_is_config_map_name(const char *name);

/* Does all that is due, and returns when it is next needed if nothing arrives: a time or NEVER. */
int64_t shim_step(struct shim *shim, int64_t now_ms);
/* Later steps decide and write. The caller has seen all that the last leader bound. */
void shim_take_over(struct shim *shim);
bool shim_is_standby(const struct shim *shim);
/* Later steps only carry out what is decided. Reasons and statuses are left to the next process. */
void shim_stop_deciding(struct shim *shim);
/* Only applies what has arrived; decides and writes nothing. */
void shim_catch_up(struct shim *shim, int64_t now_ms);
/* Only writes what needs no decision, such as resuming a Job. Once it stops deciding, that is just
 * the Events, which no later process could make up for. */
void shim_report(struct shim *shim);
/* For a forked copy of the process: later writes go to another cluster. */
void shim_divert(struct shim *shim, struct cluster *cluster);
/* Every first list is complete, and the configuration has been tried. Even with none in force it
 * can lead and answer, and so say what is wrong. */
bool shim_has_listed(const struct shim *shim);
/* Every first list is complete and a policy is in force. */
bool shim_is_ready(const struct shim *shim);
/* CPU time that a simulation's steps spent inside the core. */
int64_t shim_core_cpu_ns(const struct shim *shim);

/* Reads an object as the scheduler would, only to find its faults. */
void shim_check(enum kind kind, const struct tree *object, struct faults *faults);

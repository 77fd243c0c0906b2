/* shim/shim.h: the scheduler as its callers see it. Kubernetes objects go in, and Bindings,
 * evictions, statuses and Events come out.
 *
 * Objects are decoded as they arrive and only marked dirty. A step then applies them all, so the
 * order of arrival decides nothing, and asks the core for as many decisions as the cluster can take
 * writes. Conditions, statuses and Events follow once there is nothing to bind. */
#pragma once

#include "conf/common/policy.h"
#include "shim/seam.h"

struct shim;
struct application;
struct journal;
struct pod;

/* An observer is told of each pod and application just before the shim forgets it. */
struct shim_observer {
    void *context;
    void (*pod_gone)(const struct pod *pod, void *context);
    void (*application_ended)(const struct application *application, void *context);
    /* May be NULL, and so may `queue`. See shim/usage/usage.h. */
    void (*wait_ended)(const char *queue, int64_t waited_ms, bool has_started, void *context);
};

struct shim_options {
    /* In a simulation the shim also takes other schedulers' pods, reads any ConfigMap that has
     * queues, and trusts user annotations. */
    bool simulated;
    bool dry_run; /* The shim also takes other schedulers' pods, and its writes are dropped. */
    bool standby; /* The shim only keeps up with the cluster, until shim_take_over. */
    bool admits;  /* A webhook stamps user annotations, so by default they are trusted. */
    struct journal *journal;              /* Or NULL. */
    const char *namespace, *instance;     /* These name this process in Events. */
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
/* Tells the shim that the configuration files could not even be parsed. */
void shim_report_bad_files(struct shim *shim, const struct faults *faults);
/* A key in a ConfigMap of higher rank hides the same key in others. Returns -1 for a ConfigMap that
 * is no source of the policy on a real cluster. */
int shim_config_map_rank(const char *name);
bool shim_is_config_map_name(const char *name);

/* Does all the work that is due. Returns the time at which to call it again if no object arrives
 * before, or NEVER. */
int64_t shim_step(struct shim *shim, int64_t now_ms);
/* Ends standby, so that later steps decide and write. The caller must have seen every Binding that
 * the last leader made. */
void shim_take_over(struct shim *shim);
bool shim_is_standby(const struct shim *shim);
/* Later steps only send what is already decided. Reasons and statuses are left to the next
 * process. */
void shim_stop_deciding(struct shim *shim);
/* Applies the objects that have arrived, but decides and writes nothing. */
void shim_catch_up(struct shim *shim, int64_t now_ms);
/* Sends only the writes that need no decision, such as resuming a Job. After shim_stop_deciding it
 * sends only Events, since no later process could recreate those. */
void shim_report(struct shim *shim);
/* Stores the usage history. A simulation does so only here, which it calls before a restart. */
void shim_store_usage(struct shim *shim, int64_t now_ms);
/* Sends later writes to another cluster. A forked copy of the process uses this to try things
 * out. */
void shim_divert(struct shim *shim, struct cluster *cluster);
/* Whether every first list is complete and the configuration has been read, even if it was refused.
 * Without a policy the shim can still lead and answer, and so say what is wrong. */
bool shim_has_listed(const struct shim *shim);
/* Whether every first list is complete and a policy is in force. */
bool shim_is_ready(const struct shim *shim);
/* Returns how many pods the core has chosen to evict, whether or not that was carried out. */
size_t shim_evictions_decided(const struct shim *shim);
/* Returns the CPU time that a simulation's steps have spent inside the core. */
int64_t shim_core_cpu_ns(const struct shim *shim);

/* Reads an object as the scheduler would, only to find its faults. */
void shim_check(enum kind kind, const struct tree *object, struct faults *faults);

/* shim/store/journal.h: keeps the scheduler's recent decisions, and counters of all that it has
 * done. The journal is bounded in size, and outlives a simulated restart. */
#pragma once

#include "base/counts.h"
#include "core/core.h"
#include "shim/seam.h"

/* This many of each kind of decision are kept, so that a burst of Bindings does not push out the
 * evictions. */
enum { DECISIONS_KEPT = 1000 };
enum { ENDINGS_KEPT = 1000, MINUTES_KEPT = 24 * 60, WAIT_BUCKETS = 14, UID_SIZE = 40 };

/* A pod's Binding or eviction, or a job's admission or suspension. */
struct decision {
    uint64_t order;  /* Among all decisions, from 1. */
    uint64_t serial; /* Among those about pods, from 1; else 0. */
    int64_t at_ms;
    enum kind kind; /* Of the pod or job. */
    bool evicts;
    char uid[UID_SIZE];
    atom_t namespace, name, node, queue, application; /* A job has no node. */
    atom_t cause; /* Why it was evicted or suspended. The text may name the beneficiary. */
    /* The pod or job that this made room for, or NULL. */
    atom_t beneficiary_namespace, beneficiary;
    enum kind beneficiary_kind;
    const char *rule; /* The rule behind an eviction or a preemption, in one word. */
};

struct decisions {
    struct decision ring[DECISIONS_KEPT];
    uint64_t total;
};

/* An application that started and has ended. */
struct ending {
    atom_t namespace, name, queue, user;
    int64_t started_ms, ended_ms;
};

/* How much was running at the end of a minute in which something changed. */
struct minute {
    int64_t number; /* Minutes since 1970. */
    int64_t applications, pods;
};

/* Why the webhook refused a request. */
enum refusal_cause {
    REFUSED_MISMATCH,
    REFUSED_REJECTED,
    REFUSED_OVER_QUOTA,
    REFUSED_CONFIGURATION,
    REFUSAL_CAUSES
};

/* A histogram of how long things have waited. The last bucket has no bound. */
struct waits {
    uint64_t buckets[WAIT_BUCKETS + 1];
    int64_t total_ms;
};

struct suspension_count {
    atom_t reason; /* Kueue's, such as "Preempted". */
    uint64_t total;
};

struct journal {
    struct decisions bindings, evictions, admissions, suspensions;
    struct ending endings[ENDINGS_KEPT]; /* This and `minutes` are ring buffers. */
    struct minute minutes[MINUTES_KEPT + 1];
    uint64_t ending_total, minute_total;
    struct counts evictions_by_rule; /* By the `rule` of a decision. */
    VEC(struct suspension_count) suspensions_by_reason;
    struct waits pod_waits, job_waits; /* Until a Binding, and until an admission. */
    uint64_t api_errors[600];          /* Indexed by HTTP status, with 0 for no answer. */
    uint64_t refusals[REFUSAL_CAUSES];
    uint64_t time_limits_reached, surges, surge_withdrawals[SURGE_NOT_EVICTED + 1];
    uint64_t reloads, failed_reloads;
    bool last_reload_failed;
};

extern const int64_t wait_bounds_ms[WAIT_BUCKETS];

struct journal *journal_new(void);
void journal_free(struct journal *journal);
/* Visits the decisions, newest first. */
void journal_visit(const struct journal *journal,
                   void (*visit)(const struct decision *decision, void *context), void *context);
/* Returns that of the job with this uid, or NULL if none is kept. */
const struct decision *journal_last_suspension(const struct journal *journal, const char *uid);
/* These return the nth newest entry, counting from 0, or NULL if it is no longer kept. */
const struct ending *journal_ending(const struct journal *journal, uint64_t n);
const struct minute *journal_minute(const struct journal *journal, uint64_t n);
/* Returns the name of an eviction rule, or NULL if the number is past the last rule. */
const char *journal_rule_name(size_t rule);

/* The shim records with the following functions. They do nothing if it has no journal. */
struct shim;
struct object;
struct pod;
struct application;
void journal_note_binding(const struct shim *shim, const struct pod *pod);
void journal_note_eviction(const struct shim *shim, const struct pod *victim);
void journal_note_admission(const struct shim *shim, const struct object *job,
                            const struct application *application, int64_t waiting_since_ms);

struct suspension {
    atom_t reason, cause;
    const struct object *beneficiary; /* The pod or job that it is for, by `rule`; or NULL. */
    enum eviction_rule rule;
};

void journal_note_suspension(const struct shim *shim, const struct object *job,
                             const struct application *application, const struct suspension *why);
void journal_note_ending(const struct shim *shim, const struct application *application);
/* Call it after pods may have started or ended. O(1). */
void journal_note_totals(const struct shim *shim);
void journal_note_time_limit(const struct shim *shim);
/* A surge begins or, with a failure, is withdrawn. */
void journal_note_surge(const struct shim *shim, enum surge_failure failure);
void journal_note_reload(const struct shim *shim, bool succeeded);
void journal_note_refusal(const struct shim *shim, enum refusal_cause cause);
void journal_note_status(const struct shim *shim, int status);

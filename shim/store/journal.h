/* shim/store/journal.h: keeps the scheduler's recent decisions, and counters of all that it has
 * done. The journal is bounded in size, and outlives a simulated restart. */
#pragma once

#include "base/counts.h"
#include "core/core.h"

/* This many Bindings and this many evictions are kept, so that a burst of Bindings does not push
 * out the evictions. */
enum { DECISIONS_KEPT = 1000 };
enum { ENDINGS_KEPT = 1000, MINUTES_KEPT = 24 * 60, WAIT_BUCKETS = 14, UID_SIZE = 40 };

struct decision {
    uint64_t serial;
    int64_t at_ms;
    bool evicts;
    char uid[UID_SIZE];
    atom_t namespace, pod, node, queue, application;
    atom_t cause; /* Why the pod was evicted. The text may name the beneficiary. */
    /* The pod that an eviction made room for, or NULL. */
    atom_t beneficiary_namespace, beneficiary;
    const char *rule; /* The rule behind an eviction, in one word. */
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

struct journal {
    struct decisions bindings, evictions;
    struct ending endings[ENDINGS_KEPT]; /* This and `minutes` are ring buffers. */
    struct minute minutes[MINUTES_KEPT + 1];
    uint64_t ending_total, minute_total;
    struct counts evictions_by_rule; /* By the `rule` of a decision. */
    /* A histogram of the time from creation to Binding. The last bucket has no bound. */
    uint64_t waits[WAIT_BUCKETS + 1];
    int64_t waited_ms;
    uint64_t api_errors[600]; /* Indexed by HTTP status, with 0 for no answer. */
    uint64_t refusals[REFUSAL_CAUSES];
    uint64_t reloads, failed_reloads;
    bool last_reload_failed;
};

extern const int64_t wait_bounds_ms[WAIT_BUCKETS];

struct journal *journal_new(void);
void journal_free(struct journal *journal);
/* Visits the decisions, newest first. */
void journal_visit(const struct journal *journal,
                   void (*visit)(const struct decision *decision, void *context), void *context);
/* These return the nth newest entry, counting from 0, or NULL if it is no longer kept. */
const struct ending *journal_ending(const struct journal *journal, uint64_t n);
const struct minute *journal_minute(const struct journal *journal, uint64_t n);
/* Returns the name of an eviction rule, or NULL if the number is past the last rule. */
const char *journal_rule_name(size_t rule);

/* The shim records with the following functions. They do nothing if it has no journal. */
struct shim;
struct pod;
struct application;
void journal_note_binding(const struct shim *shim, const struct pod *pod);
void journal_note_eviction(const struct shim *shim, const struct pod *victim);
void journal_note_ending(const struct shim *shim, const struct application *application);
/* Call it after pods may have started or ended. O(1). */
void journal_note_totals(const struct shim *shim);
void journal_note_reload(const struct shim *shim, bool succeeded);
void journal_note_refusal(const struct shim *shim, enum refusal_cause cause);
void journal_note_status(const struct shim *shim, int status);

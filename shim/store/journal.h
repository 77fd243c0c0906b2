/* shim/store/journal.h: what the scheduler has done lately, and counts of all that it has done. It
 * is bounded, and outlives a simulated restart. */
#pragma once

#include "base/counts.h"
#include "core/core.h"

/* Of each verb, so that a burst of Bindings leaves the evictions alone. */
enum { DECISIONS_KEPT = 1000 };
enum { ENDINGS_KEPT = 1000, MINUTES_KEPT = 24 * 60, WAIT_BUCKETS = 14, UID_SIZE = 40 };

struct decision {
    uint64_t serial;
    int64_t at_ms;
    bool evicts;
    char uid[UID_SIZE];
    atom_t namespace, pod, node, queue, application;
    atom_t cause;                              /* Of an eviction; it may name the beneficiary. */
    atom_t beneficiary_namespace, beneficiary; /* Or NULL. */
    const char *rule;                          /* Of an eviction, in one word. */
};

struct decisions {
    struct decision ring[DECISIONS_KEPT];
    uint64_t total;
};

/* An application that started, and is no more. */
struct ending {
    atom_t namespace, name, queue, user;
    int64_t started_ms, ended_ms;
};

/* What ran at the end of a minute in which something changed. */
struct minute {
    int64_t number; /* Since 1970. */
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
    struct ending endings[ENDINGS_KEPT]; /* Rings, like the decisions. */
    struct minute minutes[MINUTES_KEPT + 1];
    uint64_t ending_total, minute_total;
    struct counts evictions_by_rule;  /* By the `rule` of a decision. */
    uint64_t waits[WAIT_BUCKETS + 1]; /* From creation to Binding; the last has no bound. */
    int64_t waited_ms;
    uint64_t api_errors[600]; /* By HTTP status; 0 is no answer. */
    uint64_t refusals[REFUSAL_CAUSES];
    uint64_t reloads, failed_reloads;
    bool last_reload_failed;
};

extern const int64_t wait_bounds_ms[WAIT_BUCKETS];

struct journal *journal_new(void);
void journal_free(struct journal *journal);
/* Newest first. */
void journal_visit(const struct journal *journal,
                   void (*visit)(const struct decision *decision, void *context), void *context);
/* From 0, the newest; NULL past the last that is kept. */
const struct ending *journal_ending(const struct journal *journal, uint64_t n);
const struct minute *journal_minute(const struct journal *journal, uint64_t n);
/* The word for a rule; NULL past the last. */
const char *journal_rule_name(size_t rule);

/* For the shim. These do nothing if it has no journal. */
struct shim;
struct pod;
struct application;
void journal_note_binding(const struct shim *shim, const struct pod *pod);
void journal_note_eviction(const struct shim *shim, const struct pod *victim);
void journal_note_ending(const struct shim *shim, const struct application *application);
/* After pods may have started or ended. O(1). */
void journal_note_totals(const struct shim *shim);
void journal_note_reload(const struct shim *shim, bool succeeded);
void journal_note_refusal(const struct shim *shim, enum refusal_cause cause);
void journal_note_status(const struct shim *shim, int status);

/* core/quota/past_usage.h: what queues and local queues have used, as an average in which each
 * half-life counts half as much as the next.
 *
 * The average follows every change, so a short job counts in full. The order reads only *samples*
 * of it, since an ordered set needs stable keys; core/pending/sampling.c takes those. An entry
 * outlives its queue, or a queue that is created on demand would lose its past when it is empty. */
#pragma once

#include "base/map.h"
#include "base/ordered.h"
#include "base/timers.h"
#include "core/model/app.h"
#include "core/model/policy.h"

/* Of the entries that are not in use, only this many of the largest are kept. */
enum { IDLE_USAGES_MAX = 2000 };

struct past_usage {
    struct past_usages *all;
    char *key;
    atom_t path, local_queue; /* The second is NULL for the queue as a whole. */
    totals_t average, sampled;
    int64_t at_ms;       /* The time of the average. */
    resources_t present; /* What it has used since then. */
    bool was_in_use;     /* It is restored, and `present` is yet to be found. */
    struct list_link changed;
    double size; /* Only for sorting. */

    /* The rest is for a local queue. */
    size_t chains;
    struct queue *queue; /* NULL while no chain leads here. */
    resources_t charged;
    double weight, rank; /* The lowest rank goes first. */
    /* Only its first ready class is among those of the queue, so a new rank moves just that. */
    struct equivalence_class *first_ready;
    struct ordered other_ready;
};

struct past_usages {
    const struct core_policy *policy;
    const resources_t *capacity;
    struct map by_key;
    struct list changed;
    /* When queues and local queues were last sampled, or 0 if that is due. */
    int64_t sampled_ms, locals_sampled_ms;
    struct timer timer;
    int64_t wakes_until_ms;
};

typedef VEC(struct past_usage *) past_usages_t;

/* Makes a sample due. */
void past_usages_set_policy(struct past_usages *all, const struct core_policy *policy);
/* 0 if past usage does not count. */
int64_t past_usage_half_life_ms(const struct past_usages *all, bool is_local);
int64_t past_usage_interval_ms(const struct past_usages *all, bool is_local);
bool queue_orders_by_local_queue(const struct past_usages *all, const struct queue *queue);

struct past_usage *past_usage_find(const struct past_usages *all, const char *path,
                                   const char *local_queue);
struct past_usage *past_usage_ensure(struct past_usages *all, const char *path,
                                     const char *local_queue);
/* These count the chains that lead to the app's local queue. */
struct past_usage *past_usage_join(struct past_usages *all, const struct app *app);
void past_usage_leave(struct past_usage *usage);
/* Call it after the app's usage has changed. */
void past_usage_note_change(struct past_usages *all, const struct app *app);

/* Brings the average up to now, from which time on `present` is in use. */
void past_usage_advance(const struct past_usages *all, struct past_usage *usage,
                        const resources_t *present, int64_t now_ms);
/* Charges a local queue for its growth as if that had already run for one interval. Otherwise the
 * one that is first could start any number of jobs before the next sample. */
void past_usage_add_entry_penalty(const struct past_usages *all, struct past_usage *usage);
/* What the local queue's rank should be, by its sample and weight. */
double past_usage_rank(const struct past_usages *all, const struct past_usage *usage);
/* Sets the queue's `past_share` from its sample. */
void past_usage_set_share(const struct past_usages *all, struct queue *queue);

/* The caller frees the list. */
past_usages_t past_usages_largest_first(const struct past_usages *all);
/* Forgets the entries that no longer count, and the smallest if too many are idle. */
void past_usages_trim(struct past_usages *all);
void past_usages_clear(struct past_usages *all);

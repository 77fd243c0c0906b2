/* core/plan/endings.h: what runs, in the order in which it is expected to end, for trials that look
 * ahead. Known ends come first. Of the rest the youngest does, since work that has run for long
 * tends to go on for long. */
#pragma once

#include "core/plan/plan.h"

/* The keys of unknown ends begin here. A known end's key is its time. */
#define END_UNKNOWN (INT64_C(1) << 61)

struct ending {
    int64_t key;
    struct footprint *footprint;
};

typedef VEC(struct ending) endings_t; /* A heap. */

/* Like footprint_end_ms, also for what a forecast has started. One that is long overdue has none.
 */
int64_t ending_ms(const struct core *core, const struct footprint *placed);
int64_t ending_started_ms(const struct core *core, const struct footprint *placed);
/* Lists all that has room or quota now, in the trial that is under way. O(pods). */
void endings_list_placed(struct core *core, footprints_t *placed);
void endings_list_on(const struct node *node, footprints_t *placed);

void endings_push(endings_t *endings, struct ending ending);
struct ending endings_pop(endings_t *endings);
/* Removes it in a trial, and with its app's last pod also the app from max_applications. */
void try_end(struct core *core, struct footprint *placed);
/* The same, by try_remove_before. */
void try_end_before(struct core *core, struct footprint *placed, const struct footprint *next);

/* The nodes on which, and the accounts in which, an end could help a plan. */
struct reach {
    struct bitmap nodes;
    const struct account_chain *chain;
    bool is_cross_node;
};

void reach_init(struct reach *reach, const struct plan *plan);
bool reach_has(const struct reach *reach, const struct footprint *placed);
void reach_clear(struct reach *reach);

/* core/state.h: the core's parts, for its own files only. */
#pragma once

#include "core/line.h"
#include "core/node_index.h"

struct core {
    struct queue_tree queues;
    struct ledger ledger;
    struct list apps;

    struct fleet fleet;
    struct node_index index;
    struct census census;

    struct shapes shapes;
    struct map lanes_by_key;
    struct list lanes;
    struct list unfiled;   /* Waiting asks that need a lane, or another one. */
    struct list untold;    /* Filed since reasons were last reported. */
    bool capacity_changed; /* Shares are out of date. */

    bool changed; /* Since reasons were last reported. */
    int64_t deadline_ms, demand_patience_ms;
};

/* Moves a waiting ask, or a new one, onto a node and charges it. */
void ask_occupy(struct core *core, struct ask *ask, struct node *node);
/* Sends a waiting ask to be filed afresh. */
void ask_refile(struct core *core, struct ask *ask);
void app_refile(struct core *core, struct app *app);
/* Counts or, with -1, uncounts an ask wherever its node's labels matter. */
void ask_count_topology(struct core *core, const struct ask *ask, int sign);
/* An ask that is in the census and nowhere else. */
struct ask *ask_new(struct core *core, const struct ask_spec *spec);
void ask_delete(struct core *core, struct ask *ask);

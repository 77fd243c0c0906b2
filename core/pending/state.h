/* core/pending/state.h: the core's parts, for its own files only. */
#pragma once

#include "core/nodes/node_index.h"
#include "core/pending/order.h"
#include "core/plan/move.h"
#include "core/quota/budget.h"
#include "core/quota/flavor.h"

/* What more than a glance at a node or pod costs of a budget. */
enum { WORK_TO_JUDGE = 4, WORK_TO_WEIGH = 16, WORK_TO_TRY = 64 };

struct core {
    struct queue_tree queues;
    struct accounts accounts;
    struct flavors flavors;
    struct list apps;

    struct nodes nodes;
    struct node_index index;
    struct topology_counts topology;
    struct map replicas; /* By controller. */

    struct shapes shapes;
    struct map eclasses_by_key;
    struct list eclasses;
    struct list unranked; /* Queues whose place among their siblings is to be found again. */
    struct list unfiled;  /* Waiting asks that need a lane, or another one. */
    struct list untold;   /* Filed since reasons were last reported. */

    /* For plans. */
    struct list units, stale_gangs, blocked_units;
    struct list resting; /* Lanes of gangs that are to be tried again once they have rested. */
    struct map efforts;
    struct list urgent;  /* Parties that may have something to recover, ahead of the line. */
    struct list leaving; /* Asks that are stopping. */
    struct list unwanted;
    struct list nominees; /* Other schedulers' pods, on the nodes that those mean to give them. */
    struct map services;
    struct list vacancies; /* Oldest first. */
    struct moves moves;
    uint64_t generation; /* How often they have changed. */
    struct budgets budgets;
    struct counts priorities; /* Of the asks that could be victims. */
    struct counts reservation_priorities;
    int64_t now_ms, wake_ms, overtake_patience_ms, collect_patience_ms;
    int64_t budget_patience_ms, gang_recovery_ms;
    struct {
        uint64_t placements;
        struct bitmap nodes;
        int64_t youngest_ms;
    } recent; /* What was placed since the line last stood still. */
    action_receiver *act;
    void *act_context;
    uint64_t last_serial;

    int64_t deadline_ms, demand_patience_ms, demand_turn_ms;

    /* Nodes and pods looked at: in all, and in the failed tries of late. */
    uint64_t work, wasted;
    uint64_t behind_until; /* In placements; see core/cycle/schedule.c. */

    bool fair_sharing, has_scheduled, has_recovered, has_measured, has_awaited_nodes;
    bool has_offsets;      /* Priorities cannot be compared as they stand. */
    bool changed;          /* Since reasons were last reported. */
    bool capacity_changed; /* Shares are out of date. */
    bool plans_outdated;   /* A plan that failed might now work. */
    bool vacancies_changed;
};

static inline const void *priority_key(int32_t priority)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only a key.
    return (const void *)(uintptr_t)(uint32_t)priority;
}

void core_act(const struct core *core, const struct action *action);
void core_wake_at(struct core *core, int64_t at_ms);
/* If the time is still to come, the core wakes for it. */
bool core_has_come(struct core *core, int64_t at_ms);

/* core/pending/app.c */

/* Sends its waiting asks to be filed afresh. */
void app_refile(struct core *core, struct app *app);
void app_set_running(struct core *core, struct app *app, bool running);
/* After a restart: those that had started, and whose pods all wait, get their place back. */
void apps_restore_running(struct core *core);
/* It counts as never having run. */
void app_stop(struct core *core, struct app *app);

/* core/pending/pod_info.c */

/* Places a waiting ask, and tells the shim to bind it. */
void pod_info_bind(struct core *core, struct pod_info *pod, struct node *node);
/* For an ask that is on no node: puts on a variant of its needs, or their base. */
void pod_info_wear(struct pod_info *pod, struct requirements *requirements);
/* Marks it as leaving, and tells the shim. `why` need not have a kind, owner or node. */
void pod_info_evict(struct core *core, struct pod_info *victim, const struct action *why);
void pod_info_vacate(struct core *core, struct pod_info *pod);
/* For trials: adds or, with -1, removes an ask's weight on its node, quota and counts, and wakes
 * nobody. Lifting is the same for an ask that really is there, with 1 to take it away. */
void pod_info_weigh(struct core *core, struct pod_info *pod, int sign);
void pod_info_lift(struct core *core, struct pod_info *pod, int sign);
/* A hold that is not yet on a node. */
struct pod_info *pod_info_new_like(struct core *core, const struct pod_info *like);
/* Moves a waiting ask, or a new one, onto a node and charges it. */
void pod_info_occupy(struct core *core, struct pod_info *pod, struct node *node);
/* Gives a waiting ask another place in line. */
void pod_info_set_age(struct core *core, struct pod_info *pod, int64_t queued_ms);
void pod_info_file(struct core *core, struct pod_info *pod);
/* Sends a waiting ask to be filed afresh. */
void pod_info_refile(struct core *core, struct pod_info *pod);
/* Counts or, with -1, uncounts an ask wherever its node's labels matter. */
void pod_info_count_topology(const struct pod_info *pod, int sign);
/* An ask that is in the census and nowhere else. */
struct pod_info *pod_info_new(struct core *core, const struct pod_info_spec *spec);
void pod_info_delete(struct core *core, struct pod_info *pod);

/* core/pending/state.h: all the state of a core, and its timers. Only core/ sees it. */
#pragma once

#include "base/timers.h"
#include "core/nodes/nodes.h"
#include "core/pending/advance.h"
#include "core/pending/failed_search.h"
#include "core/pending/move.h"
#include "core/pending/order.h"
#include "core/pending/outdated.h"
#include "core/pending/undo.h"
#include "core/pending/waitlist.h"
#include "core/pending/workload.h"
#include "core/quota/budget.h"
#include "core/quota/flavor.h"

/* A new core rebuilds from its pods what the last one knew, in these steps. */
enum startup { STARTUP_LOADING, STARTUP_RECOVERING, STARTUP_FIRST_PASS, STARTUP_DONE };

/* Whatever waits for a time sets one each time that it is looked at, so the earliest will do. */
enum core_timer {
    TIMER_REVIEW,    /* The cycle looks again at all reservations and moves. */
    TIMER_RETRY,     /* The same, and searches that failed are made again too. */
    TIMER_REBALANCE, /* Another rebalancing pass is due. */
    TIMER_COUNT
};

struct core {
    struct queue_tree queues;
    struct accounts accounts;
    struct flavors flavors;
    struct budgets budgets;
    struct nodes nodes;
    struct list apps;
    struct moves moves;
    struct advances advances;
    undo_log_t undo;

    /* Pods that wait. */
    struct map eclasses_by_key;
    struct list eclasses;
    struct waitlists waitlists;
    struct outdated outdated;
    struct failed_searches failed_searches;
    struct list node_costs;      /* Kept from searches for victims, the latest last. */
    struct list unranked;        /* Queues whose rank among their siblings must be found again. */
    struct worklist incoming;    /* Pods that need an equivalence class, or another one. */
    struct worklist unreported;  /* Pods that have got one since reasons were last reported. */
    struct list units;           /* All but those of jobs that only wait. */
    struct list unsettled_units; /* Those of them that time or a node's change may affect. */
    struct list preemptors;
    struct worklist stale_gangs;
    struct map submitters;
    struct list blocked_units; /* Their classes, which any change may help. */
    struct list unit_waitlists;
    struct map unit_waitlists_by_key;
    struct list urgent; /* Units that may have something to recover, ahead of the line. */
    struct map backoffs, services, set_templates;
    struct list vacancies; /* Oldest first. */

    /* Pods on nodes. */
    struct list leaving, unwanted;
    struct list nominees; /* Other schedulers' pods, on the nodes that they are nominated to. */
    struct counts priorities, reservation_priorities; /* Of what could be a victim. */
    uint64_t placements;                              /* Of pods and jobs, ever. */

    const struct core_policy *policy;
    bool has_offsets; /* Priorities in different queues cannot be compared as they stand. */

    int64_t now_ms;
    struct timers timers;
    struct timer timer[TIMER_COUNT];
    action_receiver *act;
    void *act_context;
    enum startup startup;
    uint64_t last_serial;
    uint64_t reviewed_placements;  /* The `placements` that blocked units have been told of. */
    uint64_t reviewed_nodes;       /* The nodes' version, when reservations were last checked. */
    uint64_t generation;           /* Rises at each review that finds `plans_outdated`. */
    uint64_t wasted, behind_until; /* See core/cycle/schedule.c. */
    bool has_autoscaler, has_awaited_nodes, admissions_paused;

    /* What has happened since the scheduling cycle last looked. */
    bool review_is_due;
    bool plans_outdated;  /* A plan that failed might now work. */
    bool has_new_victims; /* So might one that evicts, but that can wait for the end of the line. */
    bool reasons_outdated, shares_outdated, vacancies_changed;
};

static inline const void *priority_key(int32_t priority)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only a key.
    return (const void *)(uintptr_t)(uint32_t)priority;
}

/* Whether the time has come. If not, `*next_ms` is lowered to it. A trial sets no timer, so this is
 * how it tells its caller when the answer may change. */
static inline bool time_has_come(const struct core *core, int64_t at_ms, int64_t *next_ms)
{
    *next_ms = at_ms > core->now_ms ? MIN(*next_ms, at_ms) : *next_ms;
    return at_ms <= core->now_ms;
}

/* Makes the timer fire by then at the latest. It is an error in a trial. */
void core_wake_by(struct core *core, enum core_timer timer, int64_t at_ms);
/* Makes it fire then and no sooner or, with NEVER, not at all. */
void core_wake_at(struct core *core, enum core_timer timer, int64_t at_ms);
/* Whether the time has come. If not, it asks for a review then. */
bool core_wait_until(struct core *core, int64_t at_ms);

/* core/pending/app.c */

void app_requeue(struct core *core, struct app *app);
/* The caller sees to its accounts. */
void app_set_local_queue(struct core *core, struct app *app, const char *name, double weight);
void app_set_running(struct core *core, struct app *app, bool running);
/* Makes it count as never having run. */
void app_stop(struct core *core, struct app *app);
/* After a restart, apps that had started and whose pods all wait count as running again. */
void apps_restore_running(struct core *core);

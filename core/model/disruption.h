/* core/model/disruption.h: what may evict or move a pod, and what keeps it where it is. */
#pragma once

#include "base/alloc.h"

/* How long the room of a pod that is lost is kept for its replacement. */
#define REPLACEMENT_MS INT64_C(60000)
/* How long past its grace period a pod that is stopping is still expected to go. */
#define LEAVING_SLACK_MS INT64_C(30000)

enum { SYSTEM_CRITICAL_PRIORITY = 2000000000 };

/* Of a PodDisruptionBudget. */
struct budget_status {
    int64_t allowed;
    bool lets_unready_go; /* A pod that is not Ready is evicted without drawing on the budget. */
    bool allows_surge;    /* It is met, and is not one that forbids every eviction. */
};

enum eviction_rule {
    EVICT_NEVER,
    EVICT_RECLAIM,
    EVICT_PRIORITY,
    EVICT_CRITICAL,
    EVICT_OVER_MAX,
    EVICT_PARTIAL_GANG,
    EVICT_FAIR_SHARE,
    EVICT_UNWANTED,
    EVICT_MOVE,
};

/* Why a pod does not move. core/explain/moves.c has the words. */
// clang-format off
enum stay_reason {
    STAY_NONE,
    /* What it is. */
    STAY_MARKED, STAY_OVER_LIMIT, STAY_JOB_WOULD_FAIL, STAY_FOREIGN, STAY_OWNED_BY_NODE,
    STAY_NO_CONTROLLER, STAY_IN_GANG, STAY_CRITICAL, STAY_EXEMPT_QUEUE, STAY_LOCAL_STORAGE,
    /* Why no second pod can run beside it. That keeps only a service's last Ready replica. */
    STAY_LONE_NO_DEPLOYMENT, STAY_LONE_STRATEGY, STAY_LONE_VOLUME, STAY_LONE_QUOTA, STAY_LONE_ROOM,
    /* What the policy leaves out. */
    STAY_NAMESPACE, STAY_LABELS, STAY_OWNER_KIND, STAY_PRIORITY, STAY_HAS_PVC, STAY_NO_BUDGET,
    STAY_HAS_CLAIMS, STAY_FEW_REPLICAS, STAY_NODE, STAY_ZERO_LIMIT, STAY_MOVED_ONCE,
    STAY_OTHER_QUEUE,
    /* What passes with time. */
    STAY_QUEUE_STOPPED, STAY_LEAVING, STAY_NOT_EVICTABLE, STAY_BACKOFF, STAY_REPLICA_MOVES, STAY_REPLICA_UNREADY,
    STAY_BUDGET, STAY_DO_NOT_DISRUPT, STAY_TOO_YOUNG, STAY_RATE_LIMIT, STAY_NOT_EXAMINED,
    /* Where it could go. */
    STAY_NO_OTHER_NODE, STAY_NO_SUITABLE_NODE, STAY_NO_BETTER_NODE, STAY_NO_FULLER_NODE,
    STAY_WOULD_STRAND,
    STAY_REASON_COUNT
};
// clang-format on

/* Why a surge is given up; see core/pending/move.h. */
enum surge_failure {
    SURGE_GOES_ON,
    SURGE_NOT_WANTED,
    SURGE_NOT_DETACHED,
    SURGE_NO_REPLACEMENT,
    SURGE_REPLACEMENT_LOST,
    SURGE_ROOM_LOST,
    SURGE_NOT_READY,
    SURGE_NOT_EVICTED,
};

/* What plans may do with a pod, and for it. */
struct disruption {
    bool never_preempts, in_system_namespace; /* A trial may set these, so they are not bits. */
    bool daemon : 1;
    bool has_started : 1;    /* Its app counted against max_applications before a restart. */
    bool has_lost_peers : 1; /* Its gang was whole before a restart, and then lost members. */
    bool never_ends : 1;     /* It runs until someone stops it. */
    bool evictable : 1;      /* The API server shows it bound, and has not just refused that. */
    bool goes_last : 1;      /* It is a victim only as a last resort. */
    bool cannot_bind : 1;    /* Its Bindings keep failing, so its gang must not count on it. */
    bool unready : 1,
        starting : 1; /* No disruption budget protects a pod that is still starting. */
    bool has_local_storage : 1, has_claims : 1;
    bool wants_moving : 1; /* It is annotated as movable, which overrides the policy's protections.
                            */
    bool is_static : 1;    /* A static pod, which comes and goes with its node. */
    bool unwanted : 1;     /* It is to be evicted as soon as budgets allow. */
    bool is_deleted : 1;   /* It is stopping, and not because monoq evicted it. */
    bool is_detached : 1;  /* A surge has taken it from its controller. */
    bool may_stop_first : 1; /* It may move before a replacement is Ready, even if no other is. */
    enum stay_reason unmovable_reason : 8; /* If the shim knows of one. */
    enum stay_reason surge_obstacle : 8;   /* If the shim knows of one. */
    uint32_t health_filters;               /* The bits of those that pick it now. */
    int32_t replicas;                      /* That its service should have, if it is deleted. */
    int64_t min_ready_ms;                  /* For which its replacement must be Ready in a surge. */
    int64_t grace_ms, started_ms;
    int64_t stays_until_ms;   /* It is not moved before then. */
    int64_t real_created_ms;  /* The pod's real creation time; `created_ms` may be its Job's. */
    int64_t leaves_by_ms;     /* If it is stopping or being evicted; else 0. */
    int64_t backoff_until_ms; /* Raising it abandons the pod's plan, and it makes none till then. */
};

/* core/model/why_not.h: reasons as data. The code that refuses a pod fills these in, and only
 * core/explain makes words of them, so the reason that a user reads is the one that decided. */
#pragma once

#include "core/model/requirements.h"

/* Why a node cannot take a pod, in the order in which the filters run; then why a flavor cannot. */
enum cause {
    CAUSE_NONE,
    CAUSE_PVC,
    CAUSE_CLAIM,
    CAUSE_CORDON,
    CAUSE_TAINT,
    CAUSE_SELECTOR,
    CAUSE_NODE_AFFINITY,
    CAUSE_FEATURE,
    CAUSE_PORT,
    CAUSE_ROOM,
    CAUSE_PVC_IN_USE,
    CAUSE_VOLUME_DRIVER,
    CAUSE_VOLUME_LIMIT,
    CAUSE_VOLUME_REACH,
    CAUSE_TOPOLOGY_LABEL,
    CAUSE_SPREAD,
    CAUSE_AFFINITY,
    CAUSE_ANTI_AFFINITY,
    CAUSE_REPELLED,
    CAUSE_RESERVED,
    CAUSE_CLAIM_ELSEWHERE,
    CAUSE_CLAIM_AWAITED,
    CAUSE_PLUGIN_ROOM,
    /* These name a request for devices. Of two that hold, the later says more. */
    CAUSE_DEVICES_OVER_CHARGE,
    CAUSE_NO_DEVICE,
    CAUSE_DEVICES_TOO_FEW,
    CAUSE_DEVICE_CAPACITY,
    CAUSE_DEVICE_TAINT,
    CAUSE_DEVICES_IN_USE,
    CAUSE_DEVICE_COUNTERS,
    CAUSE_DEVICE_CONSTRAINT,
    CAUSE_DEVICES_TOO_MANY,
    CAUSE_DEVICE_SEARCH,
    CAUSE_DEVICE_POOL,
    /* One of these three, on any node, keeps the pod off all. */
    CAUSE_SELECTOR_ERROR,
    CAUSE_ALL_POOL,
    CAUSE_ALL_CONSTRAINT,
    CAUSE_FLAVOR_MISSING,
    CAUSE_FLAVOR_TAINT,
    CAUSE_FLAVOR_LABELS,
    CAUSE_FLAVOR_DISJOINT,
    CAUSE_FLAVOR_ONLY_TOPOLOGY,
    CAUSE_FLAVOR_LEVEL,
    CAUSE_FLAVOR_LEVEL_ORDER,
    CAUSE_FLAVOR_NO_TOPOLOGY,
    CAUSE_FLAVOR_NOT_GIVEN, /* Its job was admitted in another. */
    CAUSE_FLAVOR_CHECKED,
    CAUSE_FLAVOR_CLOSED,
};

struct filter_failure {
    enum cause cause;
    atom_t subject; /* The taint, feature, topology key, PVC, driver, protocol or flavor. */
    /* The port; a bit for each entry of the request that lacks room; or which claim it is. */
    uint64_t number;
};

/* Whether the cause passes when other pods leave the node. */
static inline bool cause_is_lack_of_room(enum cause cause)
{
    return cause == CAUSE_ROOM || cause == CAUSE_PLUGIN_ROOM || cause == CAUSE_DEVICES_IN_USE ||
           cause == CAUSE_DEVICE_COUNTERS;
}

static inline bool filter_failure_equal(const struct filter_failure *a,
                                        const struct filter_failure *b)
{
    return a->cause == b->cause && a->subject == b->subject && a->number == b->number;
}

/* How many nodes fail in the same way. It has a reference to the failure's subject. */
struct failure_count {
    struct filter_failure failure;
    size_t nodes;
    size_t first; /* The first such node's place in the order of names. */
};

typedef VEC(struct failure_count) failure_counts_t;

void failure_counts_append(failure_counts_t *failures, struct failure_count entry);
/* Counts one more node. Past some dozens of different failures, it ignores new ones. */
void failure_counts_add(failure_counts_t *failures, const struct filter_failure *failure,
                        size_t name_order);
/* The commonest come first. */
void failure_counts_sort(failure_counts_t *failures);
void failure_counts_clear(failure_counts_t *failures);

/* The limit in the way: an amount of `resource` or, if that is NULL, the count of applications. */
struct refusal {
    struct account *account;
    atom_t resource;
    bool is_reserved; /* There is room, but an advance reservation needs it. */
};

static inline bool refusal_equal(const struct refusal *a, const struct refusal *b)
{
    return a->account == b->account && a->resource == b->resource &&
           a->is_reserved == b->is_reserved;
}

enum reason_code {
    WHY_NONE,
    WHY_QUOTA,
    WHY_STRICT_ORDER,
    WHY_ADMISSIONS_PAUSED,
    WHY_NO_NODE,            /* `failures` counts the nodes. */
    WHY_NO_DOMAIN,          /* No domain holds the gang, or its pod set `subject`. */
    WHY_NO_NODE_TO_PREEMPT, /* Evictions would free its quota, but it has no node to use. */
    WHY_NO_FLAVOR,          /* `failures` lists some flavors. */
    WHY_NOT_COVERED,        /* Its queue has no quota for the resource `subject`. */
    WHY_VICTIMS_STOPPING,
    WHY_MEMBERS_MISSING,
    WHY_MEMBER_CANNOT_BIND, /* `subject` is that member's name. */
    WHY_GANG_TOO_LARGE,
    WHY_TOO_MANY_DOMAINS,
    /* Only a pod that names its own node gets these; see core/promise.h. */
    WHY_QUEUE_STOPPED,
    WHY_NODE_IN_NO_FLAVOR, /* For the resource `subject`, like the next. */
    WHY_NODE_RESERVED,
    WHY_COUNT
};

/* Why a pod or gang cannot start. It has references to its atoms and requirements. */
struct why_not {
    enum reason_code code;
    struct refusal quota;
    atom_t subject;
    atom_t pod_set; /* Of the member that found no node or no flavor; or NULL. */
    failure_counts_t failures;
    size_t size, placed; /* Of a gang that has yet to start: its members, and those that fit. */

    /* For WHY_NO_DOMAIN, where `size` and `placed` count only the pods that share the domain. */
    struct topology_request topology;
    bool is_beside_others; /* The room is what other pod sets have left. */
    bool joins_others;     /* Members that run have fixed the domain. */

    /* For WHY_NO_NODE. */
    atom_t node;                       /* One that only others' reservations keep it from. */
    struct requirements *requirements; /* Of the pod that found no node. */
    struct requirements *declared;     /* Of its pod set, if that declares another size. */
    resources_t most_free;             /* On any eligible node, while details are wanted. */
    size_t node_count;
    bool is_held_back; /* An advance reservation kept it off some node. */
    uint64_t nodes_version, reservations_version; /* When the nodes were counted. */
};

/* Forgets the last reason. `subject` may be NULL. */
void why_not_set(struct why_not *why, enum reason_code code, const char *subject);
void why_not_clear(struct why_not *why);

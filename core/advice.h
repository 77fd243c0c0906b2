/* core/advice.h: changes that would let a waiting pod, gang or job start, as data.
 *
 * Nothing is advised that has not been tried. A trial makes the changes, lets all that is ahead in
 * line start first, and must then see the planner place the subject. It assumes no new arrivals. */
#pragma once

#include "core/core.h"

/* The comments say what `amount` and `subject` are. */
enum change_kind {
    /* Waiting. */
    CHANGE_WAIT,       /* Seconds, after which it may preempt. */
    CHANGE_END,        /* That many `works` end. */
    CHANGE_AWAIT_TURN, /* All that ends by itself does, also what is ahead in line. */
    CHANGE_ANY_NODE,   /* It stops waiting for the nodes that it prefers. */
    /* To the cluster, its configuration or other work. */
    CHANGE_MAX,             /* The new limit of a resource or, with no subject, of applications. */
    CHANGE_NOMINAL_QUOTA,   /* The new quota of a resource. */
    CHANGE_BORROWING_LIMIT, /* The new limit of a resource. */
    CHANGE_ADD_NODES,       /* That many, like the node `subject` or else like `new_node`. */
    CHANGE_UNCORDON,        /* That many `nodes`. */
    CHANGE_REPAIR_NODES,    /* That many `nodes` lose the taints of their conditions. */
    CHANGE_DELETE_AHEAD,    /* That many `works`, which wait ahead of it in a strict queue. */
    CHANGE_CREATE_MEMBERS,  /* That many. */
    CHANGE_MAKE_ROOM,
    CHANGE_BUDGETS,
    CHANGE_SYSTEM_NAMESPACE, /* The namespace. */
    /* To its own manifest. It is taken to be submitted again, and so to lose its age in line. */
    CHANGE_RESTART_GANG,
    CHANGE_REQUEST,      /* What each pod asks of a resource. */
    CHANGE_POD_COUNT,    /* Of `pod_set`. */
    CHANGE_DEVICE_COUNT, /* Of its only request for devices. */
    CHANGE_PRIORITY,
    CHANGE_PREEMPTION_POLICY,
    CHANGE_TIME_LIMIT,    /* Seconds. */
    CHANGE_TOLERATION,    /* The taint's key. */
    CHANGE_NODE_SELECTOR, /* The key that is removed. */
    CHANGE_NODE_AFFINITY,
    CHANGE_HOST_PORTS,
    CHANGE_SPREAD,
    CHANGE_POD_AFFINITY,
    CHANGE_POD_ANTI_AFFINITY,
    CHANGE_TOPOLOGY, /* The level that is no longer required. */
    CHANGE_DEVICE_CONSTRAINTS,
    CHANGE_KINDS
};

static inline bool change_resubmits(enum change_kind kind)
{
    return kind >= CHANGE_RESTART_GANG;
}

/* A pod, or a whole gang or job. */
struct work {
    struct footprint *footprint;
    void *owner;     /* Of the job, or else of a pod. */
    bool is_gang;    /* It stands for its whole application. */
    bool never_ends; /* It runs until someone stops it. */
    bool is_replica; /* A controller would replace it. */
};

/* It owns nothing. */
struct change {
    enum change_kind kind;
    amount_t amount;
    atom_t subject;
    atom_t pod_set;          /* NULL for all its pods. */
    struct account *account; /* These four say whose limit it is. */
    const char *queue, *user, *group;
    const struct work *works;
    const atom_t *nodes;
    const struct node_spec *new_node;
    atom_t level, domain; /* Where added nodes must be, for a required topology; or NULL. */
};

enum { CHANGES_MAX = 10 };

/* Changes that are enough together. */
struct advice {
    struct change changes[CHANGES_MAX];
    size_t count;
    enum { FOR_POD, FOR_GANG, FOR_JOB } subject;
    bool has_pod_sets;     /* The subject has more than one. */
    size_t ahead;          /* How many pods or jobs would start before it. */
    size_t victims, moves; /* How many pods it would preempt, or have moved. */
    bool needs_checks;     /* It would get quota, and then wait for its admission checks. */
};

enum advice_outcome {
    ADVICE_NOT_NEEDED, /* It is not in line, or room is already being made for it. */
    ADVICE_STARTS,     /* It starts without any change, when its turn comes. */
    ADVICE_GIVEN,
    ADVICE_NONE_KNOWN,
    ADVICE_TOO_COSTLY, /* The budget ran out before anything was found. */
};

/* `advice` and all that it points to are lent. */
typedef void advice_receiver(const struct advice *advice, void *context);

/* Reports what would let the pod's gang, the job or the lone pod start, single changes first. It
 * costs about `budget`, which counts as PASS_BUDGET does. It disturbs the core's caches, so a
 * running scheduler asks a forked copy. */
enum advice_outcome core_advise(struct core *core, struct pod_info *pod, int64_t now_ms,
                                int64_t budget, advice_receiver *receive, void *context);

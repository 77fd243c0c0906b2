/* shim/devices/state.h: what the shim keeps for devices. The comments name the file that changes
 * each group of fields. */
#pragma once

#include "shim/store/state.h"

struct device_state {
    /* pools.c */
    struct map devices, pools;
    struct map local_pools;   /* By node. */
    struct list remote_pools; /* Those that more than one node may reach. */
    struct list stale_pools;
    size_t skipped_pools;
    uint64_t version;

    /* selection.c */
    VEC(struct device *) slots; /* The published devices; NULL where free. */
    VEC(uint32_t) free_slots;
    struct bitmap remote, shareable;
    struct map selections;
    struct list ordered_selections; /* Each comes after the one that it narrows. */
    uint64_t cost_in_step;          /* Of the selections that this step has made. */

    /* class.c and taint_rule.c */
    struct map suppliers; /* The class of each extended resource. */
    VEC(struct device_class *) classes;
    labels_t class_resources; /* A copy of the policy's. */
    uint64_t policy_version;  /* The last that the classes were compared with. */
    bool classes_changed, taint_rules_changed;

    /* claim_spec.c */
    struct map specs;
    size_t specs_kept; /* By the last sweep. */

    /* claim.c and claim_user.c */
    struct list stale_claims, unclean_claims, users;
    struct list deferred_users; /* A spec of theirs is to be evaluated in the next step. */
    struct map claims;
};

/* core/model/devices.h: devices, claims for them, and allocations, as plain data.
 *
 * The shim has already evaluated every selector into a set of devices. A device is in use for as
 * long as a footprint on a node holds an allocation of it. So a trial that removes a claim's last
 * pod frees its devices, and a reservation keeps devices as it keeps room. */
#pragma once

#include "base/bitmap.h"
#include "base/k8s/resources.h"
#include "base/k8s/selector.h"
#include "base/k8s/taints.h"
#include "base/shared.h"

/* Kubernetes' limits for one claim. */
enum { CLAIM_DEVICES_MAX = 32, CLAIM_CONSTRAINTS_MAX = 32 };

struct device_capacity {
    atom_t name;
    amount_t value;
    /* The rest is its request policy, which only a device that allows shares has. */
    amount_t unrequested;    /* What a request consumes that does not name it. */
    amount_t min, max, step; /* A `step` of 0 allows any amount. */
    VEC(amount_t) valid_values;
};

/* What a driver says of a device. */
struct device_spec {
    labels_t attributes; /* By full name. Equal values are of the same type too. */
    VEC(struct device_capacity) capacities;
    atom_t node;        /* The one node that reaches it, or NULL if `reach` says which do. */
    node_terms_t reach; /* At most one term. */
    bool allows_shares, binds_to_node;
};

/* What a device takes of a counter while it is in use, as a MIG part does of its GPU's memory. */
struct counter_draw {
    amount_t *left;
    amount_t amount;
};

/* One for each driver, pool and name. An allocation can outlast the device's slice. */
struct device {
    struct shared shared;
    atom_t driver, pool, name;
    /* The shim sets these between decisions, and then sets the nodes that reach the device. */
    const struct device_spec *spec; /* NULL unless it can be allocated. The rest is then empty. */
    uint32_t slot;                  /* Its bit in every set of devices. */
    taints_t taints;
    VEC(struct counter_draw) draws;
    bool is_local;    /* Only pods on its own node can use it, or draw on its counters. */
    int32_t recorded; /* The claims that the API server shows to have it whole. */

    /* A reservation may overlap the pods that it waits for, so a device can have two owners. */
    int32_t owners, shares;
    resources_t consumed; /* By its shares. */
};

/* The devices that pass some selectors. The shim keeps it up to date. */
struct device_set {
    size_t references;
    struct bitmap members;
    struct bitmap failed; /* On these, a selector has an error. */
    atom_t error;
};

/* The devices that a node reaches, in the order in which they are tried. It never changes. */
struct node_devices {
    size_t references;
    VEC(struct device *) devices;
    atom_t skipped_pool; /* One in reach that is incomplete or invalid, or NULL. */
    uint64_t version;    /* Of the pool that changed last. */
    resources_t counts;  /* The part of the node's `allocatable` that counts these devices. */
};

/* Another class that has some of a request's devices, and whose name a queue limits. */
struct class_overlap {
    atom_t quota_name;
    struct bitmap devices;
};
typedef VEC(struct class_overlap) class_overlaps_t;

/* A request, or one of its alternatives. */
struct device_request {
    atom_t name;           /* "request", or "request/alternative". */
    atom_t request;        /* The first part of that. */
    uint32_t alternatives; /* How many of the request's there are, from this one on. */
    uint32_t constraints;  /* A bit for each of the claim's that applies. */
    struct device_set *set;
    int64_t count; /* 0 is all. */
    bool is_admin;
    taints_t tolerations;
    resources_t capacity;
    /* The shim keeps the rest up to date. */
    struct resource size;      /* The most that one device is charged, under its class's name. */
    class_overlaps_t overlaps; /* These are charged as much under the other name too. */
};

struct device_constraint {
    atom_t attribute;
    bool is_distinct; /* Else the values must be equal. */
};

/* A claim's spec. Equal specs share one. */
struct claim_rules {
    size_t references;
    VEC(struct device_request) requests;
    VEC(struct device_constraint) constraints;
    /* Each request is named for an extended resource, and is dropped on a node that has that from
     * a device plugin. */
    bool is_extended;
};

struct device_result {
    struct device *device;
    atom_t request;
    bool is_admin, is_share;
    resources_t consumed;
};

/* Stands for a claim that several pods use. */
struct shared_claim {
    size_t references;
    struct allocation *planned; /* What the core chose for it, while a footprint holds that. */
};

/* The devices of one claim. Only `holders` changes. */
struct allocation {
    size_t references;
    int32_t holders;
    VEC(struct device_result) results;
    atom_t node; /* The one node that reaches them, or NULL if `reach` says which do. */
    node_terms_t reach;
    struct shared_claim *shared; /* Or NULL. */
};

/* All of one footprint's. If the core chose them, there is one for each claim, in order. */
struct allocations {
    size_t references;
    atom_t node;
    VEC(struct allocation *) of_claims;
};

/* One of a pod's claims. A claim that only this pod uses has no identity here, so that replicas
 * share their requirements. */
struct claim {
    atom_t name; /* In the pod's spec. */
    struct claim_rules *rules;
    struct shared_claim *shared;   /* Or NULL. */
    struct allocation *allocation; /* If it has one that the pod must keep to; else NULL. */
};

/* What claims add to a pod's requirements. Equal ones are interned into one object. */
struct claims {
    struct shared shared;
    VEC(struct claim) all;
    atom_t obstacle;      /* Completes "waits for", if something keeps the pod off every node. */
    resources_t counted;  /* The part of the pod's request that counts its devices. */
    resources_t replaced; /* The extended resources that were taken out of it for that. */
    resources_t shared_charge; /* The part of its charge that is for claims which others use too. */
    /* What alternatives and `All` are charged depends on what they get. `charge` is the most for
     * the claims that are the pod's own and not yet allocated. Each option is the same claims with
     * a lower one, which the allocator keeps within; the most preferred comes first. */
    resources_t charge;
    VEC(struct claims *) options;
    bool is_option, lacks_options; /* The second says that there were too many to list. */
    bool is_cross_node;            /* Pods on one node can take what it needs on another. */
    bool may_have_error;           /* A search may end in an error, which holds for all nodes. */
    bool has_alternatives;
};

/* Returns a reference. The device is made, unpublished, if the table lacks it. */
struct device *device_intern(struct map *table, const char *driver, const char *pool,
                             const char *name);
/* Takes over the draft's contents, and returns a reference. */
struct claims *claims_intern(struct map *table, struct claims *draft);

/* Returns a reference to the draft's claims as an option with that charge. */
struct claims *claims_option(struct map *table, const struct claims *draft,
                             const resources_t *charge);

/* A new object of any of these types has one reference. NULL is allowed throughout. */
#define COUNTED_NEW(type) ((type *)must(counted_hold(xcalloc(1, sizeof(type)))))
static inline void *counted_hold(void *counted)
{
    if (counted)
        ++*(size_t *)counted;
    return counted;
}
void device_drop(struct device *device);
void device_set_drop(struct device_set *set);
void node_devices_drop(struct node_devices *devices);
void claim_rules_drop(struct claim_rules *rules);
void shared_claim_drop(struct shared_claim *shared);
void allocation_drop(struct allocation *allocation);
void allocations_drop(struct allocations *allocations);
void claims_drop(struct claims *claims);
/* Makes `*slot` a reference to `value`, and drops what it was. */
void allocations_set(struct allocations **slot, struct allocations *value);
bool allocations_equal(const struct allocations *a, const struct allocations *b);
bool node_devices_equal(const struct node_devices *a, const struct node_devices *b);
void device_spec_clear(struct device_spec *spec);
void class_overlaps_clear(class_overlaps_t *overlaps);
/* Whether the request is charged under the same names for either device. */
bool device_request_charges_alike(const struct device_request *request, const struct device *a,
                                  const struct device *b);
/* Whether the claims are charged under that name only since their classes overlap another. */
bool claims_only_overlap(const struct claims *claims, atom_t quota_name);

static inline bool device_is_in_use(const struct device *device)
{
    return device->owners || device->shares;
}

static inline bool reach_has_node(atom_t only, const node_terms_t *reach, atom_t node,
                                  const labels_t *labels)
{
    return only ? only == node : node_terms_match(reach, node, labels);
}

/* What a request would consume of the capacity. It is more than there is if the policy forbids
 * it. */
amount_t capacity_consumed(const struct device_capacity *capacity, const resources_t *requested);
/* Whether the device has the requested capacities, beside `taken`. */
bool device_has_capacity(const struct device *device, const resources_t *requested,
                         const resources_t *taken);
/* Takes the result's device or, with -1, gives it back. */
void device_result_charge(const struct device_result *result, int sign);
/* The same for a footprint's allocations. Those that it shares with others are taken once. */
void allocations_charge(const struct allocations *allocations, int sign);
/* Whether an allocation that is held overlaps another, or has lost a device. */
bool allocation_is_contested(const struct allocation *allocation);
/* Whether pods on other nodes could use what these hold. NULL is allowed. */
bool allocations_are_cross_node(const struct allocations *allocations);

/* shim/surroundings.h: the objects around a pod that bear on its application: its namespace, its
 * owners and its PodGroup. */
#pragma once

#include "shim/gang.h"

struct namespace_object {
    struct object object;
    struct namespace_facts {
        labels_t labels;
        atom_t parent_queue;
        struct quota quota;
        uint64_t hash; /* Of all that is read. */
    } facts;
    uint64_t applied_hash;
};

struct owner {
    struct object object;
    struct owner_facts {
        struct queue_request request;
        struct owner_reference owner;
    } facts;
    uint64_t applied_hash;
};

struct pod_group {
    struct object object;
    struct gang_facts facts;
};

/* What the nearest owner that names a queue names, or NULL. Sets `*missing` if the chain ends at an
 * owner that has not been delivered. */
const struct queue_request *owners_request(const struct store *store, atom_t namespace,
                                           const struct owner_reference *first, bool *missing);

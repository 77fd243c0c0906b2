/* shim/devices/claim_facts.h: reads ResourceClaims. */
#pragma once

#include "shim/decode/reading.h"

#define CLAIM_FINALIZER "resource.kubernetes.io/delete-protection"
#define EXTENDED_CLAIM_ANNOTATION "resource.kubernetes.io/extended-resource-claim"

enum { CLAIM_CONSUMERS_MAX = 256 };

struct recorded_result {
    atom_t driver, pool, device, request;
    bool is_admin, is_share;
    resources_t consumed;
};

/* An entry of status.reservedFor. */
struct consumer {
    atom_t api_group, resource, name, uid;
};

struct claim_facts {
    atom_t spec; /* See shim/devices/claim_spec.h. */
    atom_t owner_uid;
    atoms_t finalizers;
    bool terminating, is_extended, is_allocated;
    VEC(struct recorded_result) results;
    node_terms_t reach;
    VEC(struct consumer) consumers;
    /* A binding condition that is not yet true, and a failure condition that is; each with its
     * device, or NULL. */
    atom_t awaited, failure;
};

void claim_facts_read(const struct reading *reading, void *facts);
void claim_facts_clear(void *facts);
bool claim_facts_reserve(const struct claim_facts *claim, const char *uid);

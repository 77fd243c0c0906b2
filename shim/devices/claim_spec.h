/* shim/devices/claim_spec.h: turns the spec of a claim or template into the core's rules. Objects
 * keep their spec as JSON, and equal ones are compiled once. */
#pragma once

#include "shim/devices/device_cost.h"
#include "shim/devices/state.h"

struct claim_spec {
    atom_t text;
    struct tree *tree;
    struct claim_rules *rules;
    atoms_t classes;        /* Of each request in the rules. */
    VEC(atoms_t) selectors; /* Likewise. */
    atom_t obstacle;        /* Completes "waits for", or is NULL. The rules are then of no use. */
    atom_t unsupported;     /* The same for "monoq cannot honour". */
    bool is_deferred;       /* The obstacle is that this step has evaluated enough selectors. */
    /* These follow the published devices. */
    struct device_cost cost; /* Until it is allocated. */
    bool is_cross_node, may_have_error, has_alternatives;
};

/* Checks the `devices` of a claim's spec, and returns it as an atom of JSON. */
atom_t claim_spec_read(struct faults *faults, const struct tree *spec);
/* The same for the claim that stands for these amounts of extended resources. */
atom_t claim_spec_of_resources(const struct shim *shim, const resources_t *amounts);
/* The result is lent until the next review. */
const struct claim_spec *claim_spec_for(struct shim *shim, atom_t text);
/* The tree of the request or alternative that has this name in an allocation, or NULL. */
const struct tree *claim_spec_request(const struct claim_spec *spec, const char *name);
/* Takes in a change to the devices. Returns true if that changed what any spec gives a pod. */
bool claim_specs_review(struct shim *shim);
/* Forgets the specs that no pod uses or, with `all`, every one. */
void claim_specs_sweep(struct device_state *state, bool all);

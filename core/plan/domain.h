/* core/plan/domain.h: keeps a gang together in one domain of a topology, such as a zone or rack.
 *
 * Domains are tried tightest first. Inside one, the roomiest parts are filled in turn, and the
 * remainder goes to the tightest part that holds it. */
#pragma once

#include "core/plan/plan.h"

struct domain_search {
    struct topology_request request;
    const atoms_t *levels; /* Widest first; NULL if there is only the request's level. */
    /* Places every member, within its set's domain and by its hint, or leaves all as it was. */
    bool (*place)(struct plan *plan);
    bool by_affinity; /* Pod affinity keeps them together, and each picks its own node. */
};

/* Finds a domain for the plan's sets that have this search. A preferred level gives way to wider
 * ones, and evicts nobody. O(nodes log nodes). */
bool domain_place(struct plan *plan, const struct domain_search *search);

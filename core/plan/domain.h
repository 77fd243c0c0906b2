/* core/plan/domain.h: keeps some of a gang's members in one topology domain, such as a zone or
 * rack. Domains are tried tightest first. */
#pragma once

#include "core/plan/domain_room.h"

/* Each domain costs a trial of its members, whenever room is freed. */
enum { DOMAINS_TRIED_MAX = 32 };

struct domain_search {
    const struct topology_request *request;
    /* Goes on with the members' sets confined to the domain, or leaves all as it was. */
    bool (*place)(struct plan *plan, struct domain_search *search);
    void *context;
    bool by_affinity; /* Pod affinity keeps them together, and each picks its own node. */
    bool gives_up;    /* `place` sets this if no other domain is to be tried. */
    int64_t most;     /* Raised to how many fit in each domain that is too small to try. */
};

/* Finds a domain for the plan's sets that have this search. A preferred level gives way to wider
 * ones, and evicts nobody. O(nodes log nodes), and the cost of `place`. */
bool domain_place(struct plan *plan, struct domain_search *search);

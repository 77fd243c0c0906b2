/* shim/store/namespace_limit.h: what one namespace may have at once of the things that cost monoq
 * more than their size, so that no tenant can slow down the others.
 *
 * Equal needs, rules and names count once however many pods have them. Whoever is refused is called
 * back soon after something in its namespace is given up. */
#pragma once

#include "core/model/requirements.h"

struct shim;
struct limit_usage;

enum amount_kind { GANG_MEMBERS, DEMAND_PODS, BUDGET_VALUES, AMOUNT_KINDS };

struct limit_request {
    atom_t namespace;
    struct requirements *const *requirements;
    size_t needs_count;
    const char *created_queue; /* Or NULL. Each queue above it counts too. */
    int64_t amounts[AMOUNT_KINDS];
    void (*call_back)(struct shim *shim, void *holder);
    void *holder;
};

/* Trades `*grant`, which starts as NULL, for what is wished now. False if that is refused, and the
 * holder then has nothing. O(the needs' size), and far less for ordinary or unchanged ones. */
bool namespace_limit_request(struct shim *shim, struct limit_usage **limit_usage,
                             const struct limit_request *request);
/* Gives it up, or stops waiting for it, and leaves NULL. */
void namespace_limit_release(struct shim *shim, struct limit_usage **limit_usage);
/* Which limit is in the way and what to do, or NULL if the grant is NULL or was given. */
const char *namespace_limit_refusal(const struct limit_usage *limit_usage);

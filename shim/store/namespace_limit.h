/* shim/store/namespace_limit.h: limits how much one namespace may have of the things that are
 * costly for monoq, such as affinity rules and created queues, so that no tenant can slow down the
 * others.
 *
 * Equal requirements, rules and names count once, however many pods have them. A holder that is
 * refused is called back soon after something in its namespace is released. */
#pragma once

#include "core/model/requirements.h"

struct shim;
struct limit_usage;

enum amount_kind { GANG_MEMBERS, DEMAND_PODS, BUDGET_VALUES, AMOUNT_KINDS };

struct limit_request {
    atom_t namespace;
    struct requirements *const *requirements;
    size_t requirements_count;
    const char *created_queue; /* A queue that a rule creates, or NULL. Its ancestors count too. */
    int64_t amounts[AMOUNT_KINDS];
    void (*call_back)(struct shim *shim, void *holder);
    void *holder;
};

/* Replaces `*limit_usage`, which starts as NULL, with what is now requested. Returns false if that
 * is over a limit, and the holder then uses nothing. The cost is linear in the size of the
 * requirements, and far less for ordinary or unchanged ones. */
bool namespace_limit_request(struct shim *shim, struct limit_usage **limit_usage,
                             const struct limit_request *request);
/* Releases the usage, or stops waiting for it, and sets `*limit_usage` to NULL. */
void namespace_limit_release(struct shim *shim, struct limit_usage **limit_usage);
/* Says which limit refused the request and what to do. Returns NULL if nothing was refused. */
const char *namespace_limit_refusal(const struct limit_usage *limit_usage);

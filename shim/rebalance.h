/* shim/rebalance.h: what would move now and what keeps the rest, whether moves are on or not. */
#pragma once

#include "shim/shim.h"

/* Texts are lent for the call, and NULL where they do not apply. */
struct rebalance_note {
    const char *setting; /* Under `rebalance` in monoq.conf, such as "make_room". */
    bool is_on, under_way;
    const char *namespace, *pod; /* NULL if it is about a node, or the whole cluster. */
    const char *node;
    const char *destination;               /* NULL if nothing moves. */
    const char *waiter_namespace, *waiter; /* For whom it makes room. */
    const char *text;                      /* The gain, or why it stays. */
};

typedef void rebalance_receiver(const struct rebalance_note *note, void *context);

/* It changes nothing. O(pods), for each kind of move and each of up to 50 waiting shapes. */
void shim_explain_rebalance(struct shim *shim, rebalance_receiver *receive, void *context);

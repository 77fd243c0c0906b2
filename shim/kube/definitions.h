/* shim/kube/definitions.h: watches the CustomResourceDefinitions, only to say that one may have
 * changed. It reads none of them. */
#pragma once

#include "shim/kube/channel.h"

struct definitions {
    struct loop *loop;
    struct channel *channel;
    /* Is also called whenever a watch ends, since a change may be missed before the next begins. */
    void (*changed)(struct definitions *definitions);

    struct request request;
    struct timer timer;
    char *version; /* To watch from, or NULL if a list is needed. */
    unsigned failures;
    int64_t sent_ms;
};

/* The first three fields must be set, and the rest zeroed. */
void definitions_start(struct definitions *definitions);
/* Whether a change would be noticed now. */
bool definitions_are_watched(const struct definitions *definitions);
/* The channel must have been freed. */
void definitions_clear(struct definitions *definitions);

/* shim/kube/discovery.h: learns which kinds the API server lacks, so that none of them has to be
 * asked for again and again. It is one request for all, whose answer is empty while nothing has
 * changed. */
#pragma once

#include "shim/kube/channel.h"

struct discovery {
    struct loop *loop;
    struct channel *channel;
    void (*changed)(struct discovery *discovery);
    /* All are false before the first answer, and if the server has no aggregated discovery. */
    bool lacks[KIND_WATCHED_COUNT];
    bool has_finished; /* The first request is over, whatever came of it. */

    struct request request;
    struct timer timer;
    char *etag;
    unsigned failures;
};

/* The first three fields must be set, and the rest zeroed. */
void discovery_start(struct discovery *discovery);
/* Call this when the kind's definition has changed. */
void discovery_forget(struct discovery *discovery, enum kind kind);
/* The channel must have been freed. */
void discovery_clear(struct discovery *discovery);

/* shim/kube/discovery.h: learns which kinds the API server lacks, so that none of them has to be
 * asked for again and again. It is one request for all, whose answer is empty while nothing has
 * changed. It is repeated ever more seldom while no definition changes. */
#pragma once

#include "shim/kube/definitions.h"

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
    unsigned calm_answers; /* Since a definition last changed. */
    struct definitions definitions;
};

/* The first three fields must be set, and the rest zeroed. Definitions are watched on `quiet`. */
void discovery_start(struct discovery *discovery, struct channel *quiet);
/* Call this when the kind's definition has changed. */
void discovery_forget(struct discovery *discovery, enum kind kind);
/* The channels must have been freed. */
void discovery_clear(struct discovery *discovery);

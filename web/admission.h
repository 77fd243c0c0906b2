/* web/admission.h: the admission webhook, POST /admit. Like any webhook it asks for no token, so it
 * has a listener of its own that serves nothing else. */
#pragma once

#include "web/server.h"

struct webhook {
    struct loop *loop;
    struct shim *shim;
    const atoms_t *trusted;
    struct list waiting; /* Calls about a pod whose Application has not been seen yet. */
    struct timer timer;
    struct router router;
    struct server *server;
};

/* Takes the address and the PEM pair from `options`. */
bool webhook_start(struct webhook *webhook, struct server_options options, struct error *err);
/* Whether or not it has started. */
void webhook_stop(struct webhook *webhook);

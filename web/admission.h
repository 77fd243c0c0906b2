/* web/admission.h: the admission webhooks, POST /admit and /validate. Like any webhook it asks for
 * no token, so it has a listener of its own that serves nothing else. */
#pragma once

#include "base/counts.h"
#include "web/server.h"

struct webhook {
    struct loop *loop;
    struct shim *shim;
    const atoms_t *trusted;
    struct list waiting; /* Calls about a pod whose Application or owner has not been seen yet. */
    struct timer timer;
    atoms_t deferred;        /* The uids of the reviews that this standby has lately deferred. */
    struct counts deferrals; /* How often each of them was deferred. */
    struct timer forgetting;
    struct router router;
    struct server *server;
};

/* Takes the address and the PEM pair from `options`. */
bool webhook_start(struct webhook *webhook, struct server_options options, struct error *err);
/* It may be called even if the webhook has not started. */
void webhook_stop(struct webhook *webhook);

/* shim/kube/credentials.h: the token and client certificate of the moment. Token files are read
 * again every minute, and an exec plugin runs, without blocking, when its answer has expired. */
#pragma once

#include "base/os/loop.h"
#include "shim/kube/kubeconfig.h"

struct credentials;

/* Lent until the next call. */
struct proof {
    const char *token; /* Or NULL. */
    struct pem certificate, key;
};

enum credentials_state { CREDENTIALS_READY, CREDENTIALS_PENDING, CREDENTIALS_FAILED };

struct credentials *credentials_new(struct loop *loop, const struct kubeconfig *config);
void credentials_free(struct credentials *credentials);
/* While it is pending, ask again shortly. A failure has been logged. */
enum credentials_state credentials_get(struct credentials *credentials, struct proof *proof);
/* The server refused them, so they are fetched again. */
void credentials_refused(struct credentials *credentials);

/* shim/kube/credentials.h: keeps the current token and client certificate. A token file is read
 * again every minute. An exec plugin is run, without blocking, when its answer has expired. */
#pragma once

#include "base/os/loop.h"
#include "shim/kube/kubeconfig.h"

struct credentials;

/* What a request authenticates with. It is lent until the next call of credentials_get. */
struct proof {
    const char *token; /* Or NULL. */
    struct pem certificate, key;
};

enum credentials_state { CREDENTIALS_READY, CREDENTIALS_PENDING, CREDENTIALS_FAILED };

struct credentials *credentials_new(struct loop *loop, const struct kubeconfig *config);
void credentials_free(struct credentials *credentials);
/* If the result is CREDENTIALS_PENDING, ask again shortly. A failure has already been logged. */
enum credentials_state credentials_get(struct credentials *credentials, struct proof *proof);
/* Call it when the server has refused the credentials, so that they are fetched again. */
void credentials_refused(struct credentials *credentials);

/* shim/kube/client.h: single requests to the API server, on a connection apart from the
 * scheduler's, so that they never take a Binding's turn. */
#pragma once

#include "base/doc/json.h"
#include "base/os/loop.h"
#include "shim/kube/kubeconfig.h"
#include "shim/seam.h"

struct client;

/* Borrows the loop and the configuration. */
struct client *client_new(struct loop *loop, const struct kubeconfig *config);
/* Requests that are under way get no answer. */
void client_free(struct client *client);

/* `answer` is lent, and NULL if there is none; `problem` then says why. */
typedef void answer_receiver(const struct tree *answer, const char *problem, void *context);
void client_post(struct client *client, const char *path, const struct tree *body,
                 answer_receiver *receive, void *context);

/* Turns the loop until every object of the kind, in `namespace` if given, has been handed over,
 * with its apiVersion and kind. A custom kind that is not served, or not to us, has none. */
typedef void object_receiver(enum kind kind, struct tree *object, void *context);
bool client_list(struct client *client, enum kind kind, const char *namespace,
                 object_receiver *receive, void *context, struct error *err);

/* shim/kube/client.h: single requests to the API server. They use a connection apart from the
 * scheduler's, so that they never delay a Binding. */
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

/* `answer` is lent. If it is NULL, `problem` says why. */
typedef void answer_receiver(const struct tree *answer, const char *problem, void *context);
/* `method` must be a constant, and `body` may be NULL. */
void client_send(struct client *client, const char *method, const char *path,
                 const struct tree *body, answer_receiver *receive, void *context);

/* client_list runs the loop until it has handed over every object of the kind, in `namespace` if
 * that is given, with apiVersion and kind set. A custom kind that is not served or is forbidden
 * counts as empty. */
typedef void object_receiver(enum kind kind, struct tree *object, void *context);
bool client_list(struct client *client, enum kind kind, const char *namespace,
                 object_receiver *receive, void *context, struct error *err);
/* Like client_list, but it leaves every failure to the caller, and returns the HTTP status. */
int client_try_list(struct client *client, enum kind kind, const char *namespace,
                    object_receiver *receive, void *context, struct error *err);

/* Runs the loop until a GET, or with `body` a POST, is answered. Returns the answer, which the
 * caller frees, or NULL. `*status` is 0 if the server was not reached. */
struct tree *client_ask(struct client *client, const char *path, const struct tree *body,
                        int *status, struct error *err);

/* A request whose answer is wanted as it is, whatever its status. */
struct round_trip {
    const char *header, *body; /* Each may be NULL. With a body, in YAML or JSON, it is a POST. */
    /* Is called once, and never from inside client_begin. It may free the trip or begin it again.
     */
    void (*finish)(struct round_trip *trip);
    int status; /* 0 if the server was not reached. */
    struct buffer answer;
    struct error problem; /* If it failed. */
};

/* Borrows the trip and its header until it is finished, and copies the body. */
void client_begin(struct client *client, const char *path, struct round_trip *trip);

static inline struct tree *client_get(struct client *client, const char *path, int *status,
                                      struct error *err)
{
    return client_ask(client, path, NULL, status, err);
}

/* cli/proxy.h: asks the installed monoq through the API server's proxy for its Service, as the user
 * of a kubeconfig. It finds the leader, and logs in as often as that takes (web/login.h). */
#pragma once

#include "cli/command.h"
#include "web/call.h"

struct proxy;

/* Loads the kubeconfig and finds monoq. If it cannot, it logs why and returns NULL. */
struct proxy *proxy_new(const struct arguments *arguments);
/* NULL is allowed. */
void proxy_free(struct proxy *proxy);
/* Returns the namespace of -n, or else that of the context. */
const char *proxy_namespace(const struct proxy *proxy);
/* Sends a POST if there is a body, and otherwise a GET. It blocks until it has answered `call`,
 * either as monoq did or with an error in the same form. */
void proxy_ask(struct proxy *proxy, const char *target, const char *body, struct call *call);

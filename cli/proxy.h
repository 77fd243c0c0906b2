/* cli/proxy.h: asks the installed monoq through the API server's proxy for its Service, as the user
 * of a kubeconfig. It finds the leader, and logs in as often as that takes (web/login.h). */
#pragma once

#include "base/os/loop.h"
#include "cli/command.h"
#include "web/call.h"

struct proxy;

/* Borrows the loop. If it cannot load the kubeconfig or find monoq, it logs why and returns NULL.
 */
struct proxy *proxy_new(struct loop *loop, const struct arguments *arguments);
/* Calls that are under way get no answer. NULL is allowed. */
void proxy_free(struct proxy *proxy);
/* Returns the namespace of -n, or else that of the context. */
const char *proxy_namespace(const struct proxy *proxy);
/* Sends a POST if there is a body, which it borrows, and otherwise a GET. It answers `call` as
 * monoq did, or with an error in the same form. Unless it does so at once, it then resumes the
 * call. */
void proxy_send(struct proxy *proxy, const char *target, const char *body, struct call *call);
/* The same, but it runs the loop until the call is answered. */
void proxy_ask(struct proxy *proxy, const char *target, const char *body, struct call *call);

/* web/server.h: /healthz and /readyz, on libmicrohttpd in the event loop. */
#pragma once

#include "base/error.h"
#include "base/loop.h"

struct server;

/* Why monoq is not ready, or NULL if it is. */
typedef const char *readiness_probe(void *context);

/* `address` is HOST:PORT, with an IPv6 host in brackets; an empty host is every address. */
struct server *server_new(struct loop *loop, const char *address, readiness_probe *probe,
                          void *context, struct error *err);
void server_free(struct server *server);

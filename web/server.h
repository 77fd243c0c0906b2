/* web/server.h: HTTP on libmicrohttpd, in the event loop. It never blocks on a client, and bounds
 * the size, the time and the number of requests. */
#pragma once

#include "web/authorizer.h"
#include "web/site.h"

enum { BODY_SIZE_MAX = 1 << 20 };

/* How a standby's refusal begins. */
#define STANDING_BY "this instance stands by"

struct server;

struct server_options {
    const char *address;
    const char *certificate_file, *key_file; /* Both or neither. */
    bool always_wants_tokens;                /* Even on loopback. */
    bool is_webhook; /* It has only open routes, and the API server for a client. */
    const struct router *router;
    const struct site *site;
    struct reviewer reviewer; /* With none, it refuses to listen where tokens are needed. */
};

/* Borrows what the options point to. */
struct server *server_new(struct loop *loop, const struct server_options *options,
                          struct error *err);
/* The reviewer must answer no more. */
void server_free(struct server *server);
/* Such as http://127.0.0.1:9080. */
const char *server_url(const struct server *server);

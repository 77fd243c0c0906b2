/* web/server.h: an HTTP server on libmicrohttpd, in the event loop. It never blocks on a client,
 * and limits the size, duration and number of requests. */
#pragma once

#include "web/authorizer.h"
#include "web/site.h"

enum { BODY_SIZE_MAX = 1 << 20 };

/* The start of a standby's refusal. */
#define STANDING_BY "this instance stands by"

struct server;

struct server_options {
    const char *address;
    const char *certificate_file, *key_file; /* Give both or neither. */
    bool always_wants_tokens;                /* Tokens are required even on loopback. */
    bool is_webhook; /* The server has only open routes, and the API server is its client. */
    const struct router *router;
    const struct site *site; /* May be NULL on loopback, if no route has flags. */
    /* Without a reviewer, the server refuses to listen where tokens are needed. */
    struct reviewer reviewer;
};

/* Borrows what the options point to. */
struct server *server_new(struct loop *loop, const struct server_options *options,
                          struct error *err);
/* The reviewer must not answer after this. */
void server_free(struct server *server);
/* Returns a URL such as http://127.0.0.1:9080. */
const char *server_url(const struct server *server);

/* web/call.h: one request with its answer, and the table that routes it to a handler. Nothing here
 * knows of sockets, so the commands can send requests to a simulation in the same way. */
#pragma once

#include "base/k8s/labels.h"
#include "base/list.h"
#include "shim/report/view.h"

enum { CAPTURES_MAX = 4 };

struct call;
typedef void route_handler(struct call *call, void *context);

enum route_flag {
    ROUTE_OPEN = 1 << 0,    /* The route needs no token. */
    ROUTE_METRICS = 1 << 1, /* Only for callers who may get /metrics, or who see every namespace. */
    ROUTE_ADMIN = 1 << 2,   /* Only for callers who see every namespace. */
    ROUTE_SCANS = 1 << 3,   /* It costs O(pods), so on a large cluster a forked copy answers. */
    /* A forked copy always answers, and the handler may change its state. */
    ROUTE_ON_COPY = 1 << 4,
    ROUTE_YUNIKORN = 1 << 5, /* Errors have YuniKorn's fields. */
    ROUTE_LEADER = 1 << 6,   /* It shows reasons or decisions, which a standby does not have. */
    /* It gives expected starts, so a forked copy answers if much could be waiting. */
    ROUTE_FORESEES = 1 << 7,
};

struct route {
    /* In the pattern, `*` captures one segment, and a final `**` the rest of the path. */
    const char *method, *pattern;
    route_handler *handle;
    unsigned flags;
};

struct routing {
    const struct route *route;
    void *context;
};

struct router {
    VEC(struct routing) entries;
};

struct call {
    char *path; /* The path is still percent-encoded. */
    labels_t query;
    struct buffer body;
    struct visibility visibility;

    const struct route *route;
    void *context;
    char *captures[CAPTURES_MAX];

    unsigned status;          /* 0 until the call is answered. */
    const char *content_type; /* This must be a constant string. */
    struct buffer answer;

    /* These are for whatever the call waits for, which calls `resume` when it is done. */
    struct list_link waiting;
    const char *token, *login; /* web/login.h describes the latter. */
    int64_t patient_until_ms;
    void (*resume)(struct call *call);
};

/* Borrows the routes. The first that matches wins. */
void router_add(struct router *router, const struct route *routes, size_t count, void *context);
void router_clear(struct router *router);

/* `target` is a path and a query, as on the wire. */
void call_init(struct call *call, const char *target);
void call_clear(struct call *call);
/* Finds the call's route. If there is none, it answers the call and returns false. */
bool call_route(struct call *call, const struct router *router, const char *method);
/* Returns NULL if the query parameter is absent or empty. */
const char *call_parameter(const struct call *call, const char *name);

void call_answer(struct call *call, unsigned status, const char *content_type, const char *text);
/* Takes over the tree. */
void call_answer_json(struct call *call, struct tree *json);
void call_fail(struct call *call, unsigned status, const char *format, ...) PRINTF(3, 4);

/* %00 stays as it is, so that it cannot cut a name short. The caller frees it. */
char *url_unescape(const char *text, size_t size, bool plus_is_space);

/* web/call.h: one request and its answer, and the table that leads it to a handler. Nothing here
 * knows of sockets, so the commands put their questions to a simulation the same way. */
#pragma once

#include "base/k8s/labels.h"
#include "base/list.h"
#include "shim/report/view.h"

enum { CAPTURES_MAX = 4 };

struct call;
typedef void route_handler(struct call *call, void *context);

enum route_flag {
    ROUTE_OPEN = 1 << 0,     /* Needs no token. */
    ROUTE_METRICS = 1 << 1,  /* For those who may get /metrics, or see every namespace. */
    ROUTE_ADMIN = 1 << 2,    /* For those who see every namespace. */
    ROUTE_SCANS = 1 << 3,    /* O(pods), so on a large cluster it is answered from a copy. */
    ROUTE_ON_COPY = 1 << 4,  /* Always answered from a copy of the process, which it may change. */
    ROUTE_YUNIKORN = 1 << 5, /* Errors have YuniKorn's fields. */
    ROUTE_LEADER = 1 << 6,   /* It tells of reasons or decisions, which a standby does not have. */
};

struct route {
    /* In the pattern, `*` captures one segment, and a final `**` all that is left. */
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
    char *path; /* Still escaped. */
    labels_t query;
    struct buffer body;
    struct visibility visibility;

    const struct route *route;
    void *context;
    char *captures[CAPTURES_MAX];

    unsigned status;          /* 0 until it is answered. */
    const char *content_type; /* A constant. */
    struct buffer answer;

    /* For whoever it waits for, who calls `resume` when done. */
    struct list_link waiting;
    const char *token;
    int64_t patient_until_ms;
    void (*resume)(struct call *call);
};

/* Borrows the routes. The first that matches wins. */
void router_add(struct router *router, const struct route *routes, size_t count, void *context);
void router_clear(struct router *router);

/* `target` is a path and a query, as on the wire. */
void call_init(struct call *call, const char *target);
void call_clear(struct call *call);
/* Finds its route, or else answers it and returns false. */
bool call_route(struct call *call, const struct router *router, const char *method);
/* NULL if it is absent or empty. */
const char *call_parameter(const struct call *call, const char *name);

void call_answer(struct call *call, unsigned status, const char *content_type, const char *text);
/* Takes over the tree. */
void call_answer_json(struct call *call, struct tree *json);
void call_fail(struct call *call, unsigned status, const char *format, ...) PRINTF(3, 4);

/* Appends text as one segment of a path, or one value of a query. */
void url_add_escaped(struct buffer *url, const char *text);

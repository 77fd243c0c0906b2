/* web/site.h: monoq's routes, and the state that they read. */
#pragma once

#include "web/call.h"
#include "web/timeline.h"

/* The one cause of unreadiness with which monoq can still answer. */
#define NO_CONFIGURATION "no valid configuration"

struct site {
    struct shim *shim;
    const struct journal *journal;
    const struct timeline *timeline; /* Or NULL. */
    bool simulated, dry_run;
    int64_t started_ms; /* A simulation's times count from here. */
    int64_t ended_ms;   /* When a simulation ended. */

    void *context;
    /* Returns why monoq is not ready, or NULL if it is. May be NULL. */
    const char *(*why_not_ready)(void *context);
    /* Returns who leads, or NULL if that is not known. It is called only on a standby. */
    const char *(*leader)(void *context);
    /* Answers POST /api/v1/try, in a forked copy of the process. */
    route_handler *try;
};

/* Adds every route. Borrows the site. */
void site_add_routes(struct site *site, struct router *router);

/* On a standby, returns the leader's name or "unknown". Otherwise, or with no site, NULL. */
const char *site_other_leader(const struct site *site);
/* Answers with the page's file at a path such as /app.js. */
void site_answer_asset(struct call *call, const char *path);

/* The rest is for the files that implement the routes. */

int64_t site_now_ms(const struct site *site);
const char *site_obstacle(const struct site *site);
/* Adds a time in seconds since 1970, or since the simulation began. */
void site_add_time(const struct site *site, struct tree *map, const char *key, int64_t at_ms);
/* Adds `configuration_error`, if the latest configuration was refused. */
void site_add_bad_config(const struct call *call, struct tree *map);

void api_add_routes(struct site *site, struct router *router);
void explain_add_routes(struct site *site, struct router *router);
void metrics_add_routes(struct site *site, struct router *router);
void usage_add_routes(struct site *site, struct router *router);
void yunikorn_add_routes(struct site *site, struct router *router);
/* Adds a queue's allocated, guaranteed, max, kept, flavors and draining. */
void api_write_quota(const struct queue_view *queue, struct tree *row);

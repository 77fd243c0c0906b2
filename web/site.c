#include "web/site.h"

#include "base/os/clock.h"
#include "base/text.h"
#include "shim/report/explain.h"
#include "web/assets.h"

int64_t site_now_ms(const struct site *site)
{
    return site->simulated ? site->ended_ms : clock_now_ms();
}

const char *site_obstacle(const struct site *site)
{
    return site->why_not_ready ? site->why_not_ready(site->context) : NULL;
}

const char *site_other_leader(const struct site *site)
{
    return site && shim_is_standby(site->shim) ? text_or(site->leader(site->context), "unknown")
                                               : NULL;
}

void site_add_time(const struct site *site, struct tree *map, const char *key, int64_t at_ms)
{
    SCOPED_TEXT char *text =
        xasprintf("%.15g", (double)(at_ms - (site->simulated ? site->started_ms : 0)) / 1000);
    tree_add(map, key, TREE_NUMBER, text);
}

void site_add_bad_config(const struct call *call, struct tree *map)
{
    const struct site *site = call->context;
    SCOPED_TEXT char *text = shim_describe_bad_config(site->shim, &call->visibility);
    if (text)
        tree_add_text(map, "configuration_error", text);
}

static void get_health(struct call *call, void *context UNUSED)
{
    call_answer(call, 200, "text/plain; charset=utf-8", "ok\n");
}

static void get_readiness(struct call *call, void *site)
{
    const char *obstacle = site_obstacle(site);
    /* A bad configuration may be excluded, since the Service must still reach the webhook, and
     * users must be able to ask what is wrong. */
    if (text_equal(obstacle, NO_CONFIGURATION) &&
        text_equal(call_parameter(call, "exclude"), "configuration"))
        obstacle = NULL;
    SCOPED_TEXT char *line = xasprintf("%s\n", text_or(obstacle, "ok"));
    call_answer(call, obstacle ? 503 : 200, "text/plain; charset=utf-8", line);
}

static const char *content_type_of(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(types); i++) {
        if (text_ends(path, types[i][0]))
            return types[i][1];
    }
    return "application/json";
}

void site_answer_asset(struct call *call, const char *path)
{
    path = text_equal(path, "/") ? "/index.html" : path;
    const struct asset *asset = assets;
    while (asset->path && !text_equal(asset->path, path))
        asset++;
    if (asset->path)
        call_answer(call, 200, content_type_of(path), asset->text);
    else
        call_fail(call, 404, "there is no such route; /openapi.json lists them");
}

static void get_asset(struct call *call, void *context UNUSED)
{
    site_answer_asset(call, call->path);
}

void site_add_routes(struct site *site, struct router *router)
{
    static const struct route routes[] = {
        {"GET", "/healthz", get_health, ROUTE_OPEN},
        {"GET", "/readyz", get_readiness, ROUTE_OPEN},
        {"GET", "/", get_asset, ROUTE_OPEN},
        {"GET", "/*", get_asset, ROUTE_OPEN},
    };
    api_add_routes(site, router);
    explain_add_routes(site, router);
    metrics_add_routes(site, router);
    usage_add_routes(site, router);
    yunikorn_add_routes(site, router);
    router_add(router, routes, ARRAY_COUNT(routes), site);
}

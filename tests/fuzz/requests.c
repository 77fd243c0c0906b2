/* Fuzzes HTTP requests. Each must be answered, and never with a server error. */
#include "base/doc/encoding.h"
#include "base/doc/json.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/trial.h"
#include "tests/fuzz/fuzz.h"
#include "web/admission.h"

/* Most requests change nothing, and share one cluster. */
static struct simulation *shared_cluster(void)
{
    static struct simulation simulation;
    if (!simulation.sim)
        cluster_start(&simulation);
    return &simulation;
}

static void require_answer(const struct call *call)
{
    REQUIRE(call->status >= 200 && call->status < 500 && call->content_type);
    if (text_equal(call->content_type, "application/json"))
        require_json(call->answer.data);
}

static void resume(struct call *call UNUSED)
{
}

void fuzz_admission(const char *text, size_t size)
{
    SCOPED(atoms_clear) atoms_t trusted = {0};
    atoms_add(&trusted, "operator");
    struct webhook webhook = {loop_new(), shared_cluster()->shim, &trusted};
    webhook_start(&webhook, (struct server_options){0}, &(struct error){0});
    SCOPED(call_clear) struct call call;
    call_init(&call, "/admit");
    buffer_append(&call.body, text, size);
    call.resume = resume;
    REQUIRE(call_route(&call, &webhook.router, "POST"));
    call.route->handle(&call, call.context);
    outside_now_ms += MINUTE_MS;
    loop_turn(webhook.loop, outside_now_ms);
    require_answer(&call);
    webhook_stop(&webhook);
    loop_free(webhook.loop);

    SCOPED_TREE struct tree *review = json_parse_text(call.answer.data);
    const char *patch = tree_text_at(review, "response.patch");
    SCOPED_BUFFER struct buffer steps = {0};
    if (patch) {
        REQUIRE(base64_decode(patch, &steps));
        require_json(steps.data);
    }
}

/* Returns false, and does nothing, if the route may change the cluster and that is not allowed. */
static bool ask(struct simulation *simulation, const char *text, size_t size, bool may_change)
{
    size_t line_size = strcspn(text, "\n"), body_at = MIN(line_size + 1, size);
    SCOPED_TEXT char *line = xstrndup(text, line_size);
    char *rest = line;
    const char *method = strsep(&rest, " "), *target = strsep(&rest, " ");
    struct site site = simulation_site(simulation);
    site.try = trial_answer;
    SCOPED(router_clear) struct router router = {0};
    site_add_routes(&site, &router);
    SCOPED(call_clear) struct call call;
    call_init(&call, text_or(target, ""));
    buffer_append(&call.body, text + body_at, size - body_at);
    call.visibility.sees_all = !rest;
    atom_t namespace = atom_new(rest);
    if (namespace)
        visibility_add(&call.visibility, namespace);
    atom_drop(namespace);
    if (call_route(&call, &router, method)) {
        if (call.route->flags & ROUTE_ON_COPY && !may_change)
            return false;
        if (may_change && !cluster_is_small(buffer_text(&call.body)))
            return true;
        call.route->handle(&call, call.context);
    }
    require_answer(&call);
    return true;
}

/* `METHOD TARGET [the one namespace that the caller may see]`, and from the next line the body. */
void fuzz_rest(const char *text, size_t size)
{
    if (ask(shared_cluster(), text, size, false))
        return;
    SCOPED(simulation_clear) struct simulation copy;
    cluster_start(&copy);
    ask(&copy, text, size, true);
}

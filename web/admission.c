#include "web/admission.h"

#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "shim/admission/admission.h"

/* A review may wait for an object. One `kubectl apply` creates a pod moments after its Application,
 * and the watch takes about as long. */
enum { RETRY_MS = 20, PATIENCE_MS = 1000 };
/* The API server retries a review up to ten times, which leaves room for two standbys to defer
 * it. */
enum { DEFERRALS_MAX = 4, DEFERRALS_KEPT_MS = 30 * 1000 };

/* A standby keeps the uids that it defers, and anyone may send one. The API server's have 36 bytes.
 */
enum { UID_SIZE_MAX = 128 };

#define REVIEW_VERSION "admission.k8s.io/v1"

static void forget_deferrals(struct timer *timer, void *context UNUSED)
{
    struct webhook *webhook = CONTAINER_OF(timer, struct webhook, forgetting);
    counts_clear(&webhook->deferrals);
    atoms_clear(&webhook->deferred);
}

static bool is_for_leader(const struct webhook *webhook, const struct tree *request)
{
    return shim_is_standby(webhook->shim) &&
           !text_equal(tree_text_at(request, "kind.kind"), "ConfigMap");
}

/* Two replicas could give the same quota away. A standby therefore makes the API server retry on a
 * new connection, for which the Service picks a replica anew. If the leader is never picked, the
 * standby answers. */
static bool defers_to_leader(struct webhook *webhook, const struct tree *request, const char *uid)
{
    if (!is_for_leader(webhook, request))
        return false;
    atoms_add(&webhook->deferred, uid);
    atom_t key = webhook->deferred.items[webhook->deferred.count - 1];
    counts_add(&webhook->deferrals, key, 1);
    if (!timer_is_set(&webhook->forgetting))
        loop_after(webhook->loop, &webhook->forgetting, DEFERRALS_KEPT_MS, forget_deferrals);
    return counts_get(&webhook->deferrals, key) <= DEFERRALS_MAX;
}

static void answer(struct call *call, struct webhook *webhook)
{
    SCOPED_TREE struct tree *review = json_parse_text(call->body.data);
    const struct tree *request = tree_get(review, "request");
    const char *uid = tree_text(tree_get(request, "uid"));
    if (!uid || strlen(uid) > UID_SIZE_MAX ||
        !text_equal(tree_text(tree_get(review, "apiVersion")), REVIEW_VERSION)) {
        call_fail(call, 400, "the body is not an AdmissionReview of " REVIEW_VERSION);
        return;
    }
    if (!shim_has_listed(webhook->shim)) {
        call_fail(call, 503, "monoq is not ready");
        return;
    }
    bool validates = text_equal(call->route->pattern, "/validate");
    if (validates && !call->waiting.list && defers_to_leader(webhook, request, uid)) {
        call_fail(call, 429, "this replica stands by; ask again");
        return;
    }
    /* A standby waits before it answers, so that its watch shows what the leader admitted of the
     * same burst. */
    if (validates && is_for_leader(webhook, request) && clock_now_ms() < call->patient_until_ms)
        return;
    shim_catch_up(webhook->shim, clock_now_ms());
    struct tree *reply = tree_add_map(NULL, NULL);
    tree_add_text(reply, "apiVersion", REVIEW_VERSION);
    tree_add_text(reply, "kind", "AdmissionReview");
    struct tree *response = tree_add_map(reply, "response");
    tree_add_text(response, "uid", uid);
    struct admission_options options = {webhook->trusted, clock_now_ms() >= call->patient_until_ms,
                                        validates};
    if (shim_admit(webhook->shim, request, &options, response))
        call_answer_json(call, reply);
    else
        tree_free(reply);
}

static void try_again(struct timer *timer, void *context UNUSED)
{
    struct webhook *webhook = CONTAINER_OF(timer, struct webhook, timer);
    LIST_EACH (call, &webhook->waiting, struct call, waiting) {
        answer(call, webhook);
        if (call->status) {
            list_remove(&call->waiting);
            call->resume(call);
        }
    }
    if (webhook->waiting.count)
        loop_after(webhook->loop, timer, RETRY_MS, try_again);
}

static void post_review(struct call *call, void *context)
{
    struct webhook *webhook = context;
    call->patient_until_ms = clock_now_ms() + PATIENCE_MS;
    answer(call, webhook);
    if (call->status)
        return;
    list_append(&webhook->waiting, &call->waiting);
    if (!timer_is_set(&webhook->timer))
        loop_after(webhook->loop, &webhook->timer, RETRY_MS, try_again);
}

bool webhook_start(struct webhook *webhook, struct server_options options, struct error *err)
{
    static const struct route routes[] = {{"POST", "/admit", post_review, ROUTE_OPEN},
                                          {"POST", "/validate", post_review, ROUTE_OPEN}};
    router_add(&webhook->router, routes, ARRAY_COUNT(routes), webhook);
    options.router = &webhook->router;
    options.is_webhook = true;
    webhook->server = server_new(webhook->loop, &options, err);
    return webhook->server;
}

void webhook_stop(struct webhook *webhook)
{
    loop_cancel(webhook->loop, &webhook->timer);
    loop_cancel(webhook->loop, &webhook->forgetting);
    forget_deferrals(&webhook->forgetting, NULL);
    if (webhook->server)
        server_free(webhook->server);
    router_clear(&webhook->router);
}

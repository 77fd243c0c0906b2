#include "shim/admission/promises.h"

#include "base/text.h"
#include "shim/store/state.h"

/* A promise expires, since a request can still fail after the webhook and its pod then never
 * comes. */
enum { KEPT_MS = 10 * SECOND_MS };
/* The watch may only be late, so one with a node counts against other promises for this long. */
enum { REMEMBERED_MS = MINUTE_MS };
/* Anyone who reaches the webhook can cause a promise. So after a pod that never came, promises
 * count only against each other for this long, and cannot keep the scheduler's own pods waiting. */
enum { DOUBT_MS = 10 * MINUTE_MS };

struct pod_promise {
    char *uid;
    struct promise *promise;
    bool has_node;
    /* The promise is charged all the time, not just while another promise is being checked. */
    bool is_firm;
    uint64_t before_version; /* For a resize, the pod's resourceVersion without it; else 0. */
    struct timer timer;
};

static void end(struct shim *shim, struct pod_promise *made)
{
    if (!made)
        return;
    map_remove(&shim->promises, made->uid);
    timer_cancel(&shim->timers, &made->timer);
    core_promise_free(shim->core, made->promise);
    free(made->uid);
    free(made);
}

static void forget(struct timer *timer, void *context)
{
    end(context, CONTAINER_OF(timer, struct pod_promise, timer));
}

static void expire(struct timer *timer, void *context)
{
    struct shim *shim = context;
    struct pod_promise *made = CONTAINER_OF(timer, struct pod_promise, timer);
    if (!made->has_node) {
        end(shim, made);
        return;
    }
    shim->promises_doubted_until_ms = shim->now_ms + DOUBT_MS;
    made->is_firm = false;
    core_promise_set_charged(shim->core, made->promise, false);
    timer_set(&shim->timers, timer, shim->now_ms + REMEMBERED_MS - KEPT_MS, forget);
}

static uint64_t version_of(const struct tree *pod)
{
    return strtoull(text_or(tree_text_at(pod, "metadata.resourceVersion"), "0"), NULL, 10);
}

static void charge_others(struct shim *shim, const struct promise_spec *spec, bool is_charged)
{
    MAP_EACH (made, &shim->promises, struct pod_promise) {
        if (!made->is_firm && (made->has_node || !spec->node))
            core_promise_set_charged(shim->core, made->promise, is_charged);
    }
}

bool promises_make(struct shim *shim, const char *uid, const struct tree *old,
                   const struct promise_spec *spec, struct buffer *why_not)
{
    struct pod_promise *earlier = uid ? map_get(&shim->promises, uid) : NULL;
    charge_others(shim, spec, true);
    if (earlier)
        core_promise_set_charged(shim->core, earlier->promise, false);
    struct promise *promise = core_promise_new(shim->core, spec);
    bool is_admitted = !core_promise_is_refused(promise, why_not);
    if (earlier)
        core_promise_set_charged(shim->core, earlier->promise, earlier->is_firm);
    charge_others(shim, spec, false);
    if (!is_admitted || !uid) {
        core_promise_free(shim->core, promise);
        return is_admitted;
    }
    end(shim, earlier);
    struct pod_promise *made = xmalloc(sizeof *made);
    *made = (struct pod_promise){xstrdup(uid), promise, spec->node != NULL,
                                 spec->node && shim->now_ms >= shim->promises_doubted_until_ms,
                                 version_of(old)};
    map_put(&shim->promises, made->uid, made);
    core_promise_set_charged(shim->core, promise, made->is_firm);
    timer_set(&shim->timers, &made->timer, shim->now_ms + KEPT_MS, expire);
    return true;
}

void promises_observe(struct shim *shim, const struct tree *pod, bool is_gone)
{
    struct pod_promise *made =
        shim->promises.count
            ? map_get(&shim->promises, text_or(tree_text_at(pod, "metadata.uid"), ""))
            : NULL;
    /* An earlier change to a pod that is resized may still have been on its way. */
    if (made && (is_gone || (!text_is_empty(tree_text_at(pod, "spec.nodeName")) &&
                             (!made->before_version || version_of(pod) > made->before_version))))
        end(shim, made);
}

void promises_clear(struct shim *shim)
{
    VEC(struct pod_promise *) all = {0};
    MAP_EACH (made, &shim->promises, struct pod_promise)
        VEC_PUSH(&all, made);
    VEC_EACH (made, &all)
        end(shim, *made);
    VEC_CLEAR(&all);
    map_clear(&shim->promises);
}

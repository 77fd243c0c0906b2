#include "web/login_sweeper.h"

#include "base/text.h"
#include "base/times.h"
#include "web/login.h"

enum {
    AT_ONCE = 200,
    SWEEP_EVERY_MS = MINUTE_MS,
    /* With login.enabled=false each sweep is refused, which is no fault. */
    AFTER_REFUSAL_MS = 10 * MINUTE_MS,
};

static review_receiver on_swept;

static void sweep(struct timer *timer, void *context UNUSED)
{
    struct login_sweeper *sweeper = CONTAINER_OF(timer, struct login_sweeper, timer);
    SCOPED_TEXT char *path =
        xasprintf(LOGINS_PATH "?limit=%d&fieldSelector=spec.signerName%%3D" LOGIN_SIGNER, AT_ONCE);
    sweeper->reviewer->send(sweeper->reviewer->context, "DELETE", path, NULL, on_swept, sweeper);
}

static void on_swept(const struct tree *deleted, const char *problem UNUSED, void *context)
{
    struct login_sweeper *sweeper = context;
    int64_t rest_ms = deleted ? SWEEP_EVERY_MS : AFTER_REFUSAL_MS;
    bool has_more = tree_count(tree_get(deleted, "items")) >= AT_ONCE;
    loop_after(sweeper->loop, &sweeper->timer, has_more ? SECOND_MS / 10 : rest_ms, sweep);
}

void login_sweeper_start(struct login_sweeper *sweeper, struct loop *loop,
                         const struct reviewer *reviewer)
{
    *sweeper = (struct login_sweeper){loop, reviewer};
    loop_after(loop, &sweeper->timer, 0, sweep);
}

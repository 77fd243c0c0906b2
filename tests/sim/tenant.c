/* Makes `monoq simulate --serve` ask for tokens, for tests/sim/leaks.py. It stands in for the API
 * server's reviews alone: a token is the name of the one namespace in which its user may list pods,
 * and the token "admin" may do anything. */
#include "base/text.h"
#include "web/server.h"

struct review {
    struct timer timer;
    struct tree *answer;
    review_receiver *receive;
    void *context;
};

static void deliver(struct timer *timer, void *context UNUSED)
{
    struct review *review = CONTAINER_OF(timer, struct review, timer);
    review->receive(review->answer, NULL, review->context);
    tree_free(review->answer);
    free(review);
}

static void send_review(void *loop, const char *method UNUSED, const char *path UNUSED,
                        const struct tree *body, review_receiver *receive, void *context)
{
    const char *token = tree_text_at(body, "spec.token"), *user = tree_text_at(body, "spec.user");
    struct review *review = xmalloc(sizeof *review);
    *review = (struct review){.answer = tree_add_map(NULL, NULL), receive, context};
    struct tree *status = tree_add_map(review->answer, "status");
    tree_add_bool(status, "authenticated", token != NULL);
    tree_add_text(tree_add_map(status, "user"), "username", token);
    tree_add_bool(status, "allowed",
                  text_equal(user, "admin") ||
                      text_equal(user, tree_text_at(body, "spec.resourceAttributes.namespace")));
    loop_after(loop, &review->timer, 0, deliver);
}

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(server_new) __real_server_new, __wrap_server_new;

struct server *__wrap_server_new(struct loop *loop, const struct server_options *options,
                                 struct error *err)
{
    struct server_options guarded = *options;
    guarded.always_wants_tokens = true;
    guarded.reviewer = (struct reviewer){loop, send_review};
    return __real_server_new(loop, &guarded, err);
}
// NOLINTEND(bugprone-reserved-identifier)

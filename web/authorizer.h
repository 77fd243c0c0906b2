/* web/authorizer.h: who is calling, and which namespaces they may see. The API server says both,
 * through a TokenReview and SubjectAccessReviews; its answers are kept for a minute. */
#pragma once

#include "base/os/loop.h"
#include "web/call.h"

/* `answer` is lent, and NULL if there is none; `problem` then says why. */
typedef void review_receiver(const struct tree *answer, const char *problem, void *context);

struct reviewer {
    void *context;
    /* It calls `receive` later, never from inside. */
    void (*post)(void *context, const char *path, const struct tree *body, review_receiver *receive,
                 void *receiver_context);
};

struct authorizer;

struct authorizer *authorizer_new(const struct reviewer *reviewer, const struct shim *shim);
/* No call may be waiting. NULL is allowed. */
void authorizer_free(struct authorizer *authorizer);
/* Sets the call's audience or refuses it, now or later, and then resumes it. */
void authorizer_check(struct authorizer *authorizer, struct call *call);

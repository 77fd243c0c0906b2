/* web/authorizer.h: finds out who is calling, and which namespaces they may see. The API server
 * answers both, through a TokenReview or a login (web/login.h), and SubjectAccessReviews. Its
 * answers are kept for a minute. */
#pragma once

#include "base/os/loop.h"
#include "web/call.h"

/* `answer` is lent. If it is NULL, `problem` says why. */
typedef void review_receiver(const struct tree *answer, const char *problem, void *context);

struct reviewer {
    void *context;
    /* This must call `receive` later, never before it returns. `body` may be NULL. */
    void (*send)(void *context, const char *method, const char *path, const struct tree *body,
                 review_receiver *receive, void *receiver_context);
};

struct authorizer;

struct authorizer *authorizer_new(const struct reviewer *reviewer, const struct shim *shim);
/* No call may be waiting. NULL is allowed. */
void authorizer_free(struct authorizer *authorizer);
/* Sets the call's visibility or refuses the call, now or later, and then resumes it. */
void authorizer_check(struct authorizer *authorizer, struct call *call);

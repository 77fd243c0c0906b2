/* shim/apps/queue_request.h: the queue that an object's labels, and its owners', ask for. */
#pragma once

#include "shim/store/application.h"

struct inheritance;

void queue_request_copy(struct queue_request *to, const struct queue_request *from);

/* The request that counts, if there is one, and then one for each call those that it outranks.
 * `*cursor` starts at 0. */
struct queue_request queue_request_next(const struct shim *shim, const struct queue_labels *own,
                                        const struct inheritance *owners, size_t *cursor);
struct queue_request queue_request_choose(const struct shim *shim, const struct queue_labels *own,
                                          const struct inheritance *owners);
/* Such as "label queue of Job train names etl". */
void queue_request_describe(const struct queue_request *request, struct buffer *out);

/* shim/apps/queue_request.h: chooses among the queues that the labels of an object and of its
 * owners ask for. */
#pragma once

#include "shim/store/application.h"

struct inheritance;

/* The first call returns the request that counts, and each later call the next one in precedence.
 * The name is NULL at the end. `*cursor` starts at 0. */
struct queue_request queue_request_next(const struct shim *shim, const struct queue_labels *own,
                                        const struct inheritance *owners, size_t *cursor);
struct queue_request queue_request_choose(const struct shim *shim, const struct queue_labels *own,
                                          const struct inheritance *owners);
/* Returns the LocalQueue that the object or an owner names, even if that does not count. */
atom_t queue_request_find_kueues_label(const struct queue_labels *own,
                                       const struct inheritance *owners);
/* Returns the request for one of Volcano's or KAI's Queues. It has no name if those do not count.
 */
struct queue_request queue_request_for_object(const struct shim *shim, enum queue_api api,
                                              atom_t name, const char *spelling);
/* Whether a rule may create a queue for the request. Where there are Queue objects it may not, or a
 * misspelt name would have no limits. */
bool queue_request_may_create(const struct shim *shim, const struct queue_request *request,
                              struct error *err);
/* Appends text such as "label queue of Job train names etl". */
void queue_request_describe(const struct queue_request *request, struct buffer *out);

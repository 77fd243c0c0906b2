/* shim/apps/queue_request.h: the queue that an object's labels, and its owners', ask for. */
#pragma once

#include "shim/decode/naming.h"

struct inheritance;

/* By precedence. */
enum queue_spelling {
    QUEUE_OF_MONOQ,
    QUEUE_OF_YUNIKORN,
    QUEUE_ANNOTATION,
    QUEUE_BARE,
    QUEUE_OF_KUEUE,
    QUEUE_SPELLINGS
};

/* All that one object says, since which of it counts depends on the policy and on its owners. */
struct queue_labels {
    atom_t names[QUEUE_SPELLINGS];
    bool has_yunikorn_id;
};

/* It borrows its name, unless it was copied. */
struct queue_request {
    atom_t name;          /* NULL if it names none. */
    const char *spelling; /* Such as "label monoq.dev/queue". */
    bool is_local_queue;  /* Kueue's label names a LocalQueue rather than a queue. */
    bool is_bare;
    const struct object *owner; /* The one that has the label, if it is inherited. Never copied. */
    atom_t outranked_local_queue; /* What Kueue's label names, if it comes later. Never copied. */
};

void queue_labels_read(const struct tree *metadata, struct queue_labels *labels);
void queue_labels_clear(struct queue_labels *labels);
void queue_request_copy(struct queue_request *to, const struct queue_request *from);

/* The request that counts, if there is one, and then one for each call those that it outranks.
 * `*cursor` starts at 0. */
struct queue_request queue_request_next(const struct shim *shim, const struct queue_labels *own,
                                        const struct inheritance *owners, size_t *cursor);
struct queue_request queue_request_choose(const struct shim *shim, const struct queue_labels *own,
                                          const struct inheritance *owners);
/* Such as "label queue of Job train names etl". */
void queue_request_describe(const struct queue_request *request, struct buffer *out);

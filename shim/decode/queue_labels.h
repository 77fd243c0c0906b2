/* shim/decode/queue_labels.h: the labels and annotations by which an object names a queue. */
#pragma once

#include "shim/decode/naming.h"

/* The spellings, in order of precedence. */
enum queue_spelling {
    QUEUE_OF_MONOQ,
    QUEUE_OF_YUNIKORN,
    QUEUE_ANNOTATION,
    QUEUE_BARE,
    QUEUE_OF_KUEUE,
    /* These name a Queue object, and yield to the others on any owner. */
    QUEUE_OF_VOLCANO,
    QUEUE_VOLCANO_ANNOTATION,
    QUEUE_OF_KAI,
    QUEUE_SPELLINGS
};

/* Every queue name that one object gives. All are kept, since which one counts depends on the
 * policy and on the object's owners. */
struct queue_labels {
    atom_t names[QUEUE_SPELLINGS];
    bool has_yunikorn_id;
};

extern const struct spelling queue_spellings[QUEUE_SPELLINGS];

void queue_labels_read(const struct tree *metadata, struct queue_labels *labels);
void queue_labels_clear(struct queue_labels *labels);
/* Reads the same into a copy that all equal ones share. `volcano_queue`, unless it is NULL, takes
 * the place of Volcano's label. */
const struct queue_labels *queue_labels_share(struct sharing *sharing, const struct tree *metadata,
                                              const char *volcano_queue);
void queue_labels_hold(const struct queue_labels *labels);
/* NULL is allowed. */
void queue_labels_unshare(const struct queue_labels *labels);

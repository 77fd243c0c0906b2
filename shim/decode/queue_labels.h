/* shim/decode/queue_labels.h: the labels and annotations by which an object names a queue. */
#pragma once

#include "shim/decode/naming.h"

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

extern const struct spelling queue_spellings[QUEUE_SPELLINGS];

void queue_labels_read(const struct tree *metadata, struct queue_labels *labels);
void queue_labels_clear(struct queue_labels *labels);

#include "shim/decode/queue_labels.h"

#include "base/shared.h"

const struct spelling queue_spellings[QUEUE_SPELLINGS] = {
    [QUEUE_OF_MONOQ] = LABEL(MONOQ "queue"),
    [QUEUE_OF_YUNIKORN] = LABEL(YUNIKORN "queue"),
    [QUEUE_ANNOTATION] = ANNOTATION(YUNIKORN "queue"),
    [QUEUE_BARE] = LABEL("queue"),
    [QUEUE_OF_KUEUE] = LABEL(KUEUE "queue-name"),
    [QUEUE_OF_VOLCANO] = LABEL("volcano.sh/queue-name"),
    [QUEUE_VOLCANO_ANNOTATION] = ANNOTATION("scheduling.volcano.sh/queue-name"),
    [QUEUE_OF_KAI] = LABEL("kai.scheduler/queue"),
};

void queue_labels_read(const struct tree *metadata, struct queue_labels *labels)
{
    for (enum queue_spelling i = 0; i < QUEUE_SPELLINGS; i++)
        labels->names[i] = atom_new(spelling_read(metadata, &queue_spellings[i]));
    labels->has_yunikorn_id = labels->names[QUEUE_BARE] && has_yunikorn_id(metadata);
}

void queue_labels_clear(struct queue_labels *labels)
{
    for (enum queue_spelling i = 0; i < QUEUE_SPELLINGS; i++)
        atom_drop(labels->names[i]);
}

struct shared_queue_labels {
    struct shared shared;
    struct queue_labels labels;
};

const struct queue_labels *queue_labels_share(struct sharing *sharing, const struct tree *metadata,
                                              const char *volcano_queue)
{
    struct queue_labels read;
    queue_labels_read(metadata, &read);
    if (volcano_queue)
        atom_assign(&read.names[QUEUE_OF_VOLCANO], volcano_queue);
    size_t unpadded_size = offsetof(struct queue_labels, has_yunikorn_id) + sizeof(bool);
    struct shared_queue_labels *copy =
        shared_ensure(&sharing->queue_labels, &read, unpadded_size, sizeof *copy);
    queue_labels_clear(&copy->labels);
    copy->labels = read;
    return &copy->labels;
}

void queue_labels_hold(const struct queue_labels *labels)
{
    shared_hold(&CONTAINER_OF(labels, struct shared_queue_labels, labels)->shared);
}

void queue_labels_unshare(const struct queue_labels *labels)
{
    struct shared_queue_labels *copy =
        link_owner(labels, offsetof(struct shared_queue_labels, labels));
    if (!copy || !shared_drop(&copy->shared))
        return;
    queue_labels_clear(&copy->labels);
    free(copy);
}

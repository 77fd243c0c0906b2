#include "shim/decode/queue_labels.h"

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

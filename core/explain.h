/* core/explain.h: all that the core can say about one waiting ask, or one node.
 *
 * It runs the accounts, filters, rights and planner that decide, and commits nothing. That costs
 * O(asks + nodes) and disturbs the core's caches, so it is for a copy of the core. */
#pragma once

#include "core/core.h"

enum topic {
    TOPIC_QUOTA,
    TOPIC_LINE,
    TOPIC_NODES,
    TOPIC_PREEMPTION,
    TOPIC_MOVES,
    TOPIC_ADVICE,
    TOPIC_COUNT
};

struct note {
    enum topic topic;
    const char *text;
    /* If one of these is set, the text goes on from the name of that ask, or of its application. */
    void *pod, *application_of;
    const char *queue; /* What else it is about, or NULL. */
    atom_t node;
};

typedef void note_receiver(const struct note *note, void *context);

/* Whether every waiting ask has been tried since the last change. */
bool core_is_at_rest(const struct core *core);
/* Returns its place in its queue's line, from 1. */
size_t core_explain_pod(struct core *core, struct pod_info *pod, note_receiver *receive,
                        void *context);
/* Says what a queue's pods may displace, and in which order they go. */
void core_explain_queue(const struct core *core, const char *path, note_receiver *receive,
                        void *context);
/* Says what is held on a node, and what it has against the first pod of each waiting shape. */
void core_explain_node(struct core *core, const char *name, note_receiver *receive, void *context);

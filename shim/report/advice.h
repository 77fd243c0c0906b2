/* shim/report/advice.h: the core's checked advice (core/advice.h), as sentences and as JSON. */
#pragma once

#include "core/advice.h"
#include "shim/report/explanation.h"

/* What waits, as its sentences need it. */
struct advised {
    struct explanation *explanation;
    int64_t any_node_ms; /* When it stops waiting for the nodes that it prefers. */
    /* These two are for the line that is being made. */
    const struct advice *advice;
    struct link link;
};

/* shim/report/advice.c */

/* Explains what the core has in line for a pod or job, and returns its place there, or 0. */
size_t explanation_add_wait(struct explanation *explanation, struct pod_info *info,
                            int64_t any_node_ms);
/* For what keeps a pod or job out of line. No trial can check that this alone is enough. */
void explanation_add_first_step(struct explanation *explanation, const char *step);

/* shim/report/advice_words.c */

/* Appends an order such as "raise the max of cpu in queue root.a to 7", and fills in its fields. */
void change_describe(struct advised *advised, const struct change *change, struct buffer *out,
                     struct tree *fields);

/* core/explain/notes.h: what the parts of an inquiry share. */
#pragma once

#include "core/explain.h"
#include "core/pending/unit.h"

enum { REMARKS_LISTED_MAX = 8 };

struct inquiry {
    struct core *core;
    struct ask *ask; /* The one that stands in line: of a gang, its leader. */
    remark_receiver *receive;
    void *context;
};

/* Sends `about`, with this text. */
void remark(const struct inquiry *inquiry, struct remark about, const char *format, ...)
    PRINTF(3, 4);
#define SAY(inquiry, topic, ...) remark(inquiry, (struct remark){topic}, __VA_ARGS__)

/* These two return whether they found something in the way. */
bool inquire_quota(const struct inquiry *inquiry);
bool inquire_nodes(const struct inquiry *inquiry);
void inquire_moves(const struct inquiry *inquiry);
void inquire_preemption(const struct inquiry *inquiry);
void remark_on_preemption_policy(const struct inquiry *inquiry, const struct queue *queue);

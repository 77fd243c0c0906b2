/* core/explain/notes.h: the parts of one pod's explanation, and what they share. */
#pragma once

#include "base/duration.h"
#include "base/text.h"
#include "core/explain/describe.h"

enum { NOTES_LISTED_MAX = 8 };

struct explainer {
    struct core *core;
    struct pod_info *pod; /* The one that stands in line: of a gang, its leader. */
    note_receiver *receive;
    void *context;
    const struct footprint *member; /* The pod or template that nodes are being judged for. */
};

/* Sends `about`, with this text. */
void note(const struct explainer *explainer, struct note about, const char *format, ...)
    PRINTF(3, 4);
#define SAY(explainer, topic, ...) note(explainer, (struct note){topic}, __VA_ARGS__)

/* These two return whether they found something in the way. */
bool explain_quota(const struct explainer *explainer);
bool explain_nodes(const struct explainer *explainer);
/* Its own advance reservation, and those that hold it back; or those on a node. */
void explain_advances(const struct explainer *explainer);
void explain_advances_on(const struct explainer *explainer, const struct node *node);
/* For a unit for which pods are moving. */
void explain_own_moves(const struct explainer *explainer, const struct scheduling_unit *unit);
void explain_moves(const struct explainer *explainer);
/* The explainer has a pod only if that waits in the queue. */
void explain_past_usage(const struct explainer *explainer, const struct core *core,
                        const struct queue *queue);
void explain_preemption(const struct explainer *explainer);
/* Says where room is held for it, if anywhere. */
void explain_reservations(const struct explainer *explainer, const struct scheduling_unit *unit);
void explain_preemption_policy(const struct explainer *explainer, const struct queue *queue);
/* Whether it has room on a node, and not just quota. `unit` may be NULL. */
bool unit_holds_nodes(const struct core *core, const struct scheduling_unit *unit);
/* Whether every waiting pod has been tried since the last change. */
bool core_is_at_rest(const struct core *core);

/* In whole seconds, rounded up, and 0s once the time has come. */
static inline struct time_text time_until(const struct core *core, int64_t at_ms)
{
    return duration_format((MAX(at_ms - core->now_ms, 0) + 999) / 1000 * 1000);
}

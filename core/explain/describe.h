/* core/explain/describe.h: the words for why an ask waits. */
#pragma once

#include "core/pending/state.h"

/* For an ask that fits no node: "0/40 nodes: 30 lack cpu, 10 have taint gpu; ...", between the two
 * given texts. O(nodes), unless the diagnosis is up to date. */
void diagnose(struct core *core, const struct shape *shape, const struct pod_info *pod,
              const char *before, const char *after, struct diagnosis *diagnosis);
void diagnosis_say(struct diagnosis *diagnosis, enum wait_reason reason, const char *text);
/* Appends the most room that any one eligible node has. */
void describe_free_room(const struct core *core, const struct shape *shape, struct buffer *out);
/* Appends the limit and the need, which stay the same while the cause does. */
void describe_refusal(const struct refusal *refusal, const resources_t *request, const char *who,
                      struct buffer *out);
/* Appends what is in use and what is free under that limit. */
void describe_headroom(const struct refusal *refusal, const resources_t *request,
                       struct buffer *out);

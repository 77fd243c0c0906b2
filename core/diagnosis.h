/* core/diagnosis.h: the words for why an ask waits. */
#pragma once

#include "core/state.h"

/* Fills in the shape's `diagnosis` ("0/40 nodes: 30 lack cpu, 10 have taint gpu; ...") and its
 * `causes`, which ignores the counts. O(nodes), unless it is up to date. */
void diagnose_nodes(const struct core *core, struct shape *shape, const struct ask *ask);
/* Appends the most room that any one eligible node has. */
void describe_free_room(const struct core *core, const struct shape *shape, struct buffer *out);
/* Appends the limit and the need, which stay the same while the cause does. */
void describe_refusal(const struct refusal *refusal, const struct needs *needs, struct buffer *out);
/* Appends what is in use and what is free under that limit. */
void describe_headroom(const struct refusal *refusal, const struct needs *needs,
                       struct buffer *out);

/* core/demand.h: which of the asks that fit no node quota would admit if they had one. Only those
 * may be called unschedulable, since that is what makes autoscalers buy nodes. */
#pragma once

#include "core/state.h"

/* Sets `first_refused` and `refusal` on every lane; all must be parked. True if some ask was
 * refused only for headroom that other waiting asks would take. O(lanes + asks within headroom). */
bool demand_measure(struct core *core, int64_t now_ms);

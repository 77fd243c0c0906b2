/* base/os/meter.h: the CPU time that one part of the program takes, when it is entered too often to
 * read the CPU clock each time. That clock is read around a batch of work, and the batch's time is
 * shared out by the monotonic clock, which costs a fortieth as much. A zeroed meter is off. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct meter {
    bool is_on;
    int64_t cpu_ns; /* The total so far. */
    int64_t began_cpu_ns, began_ns, inside_ns;
};

void meter_begin(struct meter *meter);
void meter_enter(struct meter *meter);
void meter_leave(struct meter *meter);
void meter_end(struct meter *meter);

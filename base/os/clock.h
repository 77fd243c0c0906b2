/* base/os/clock.h: the real clocks. */
#pragma once

#include <stdint.h>

/* Returns milliseconds since 1970. The wall clock is read only at the first call, so the result
 * never goes back. */
int64_t clock_now_ms(void);
/* Returns the CPU time of this process. A call costs up to a microsecond. */
int64_t clock_cpu_ns(void);
int64_t clock_monotonic_ns(void);

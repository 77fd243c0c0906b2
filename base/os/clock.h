/* base/os/clock.h: the real clocks. */
#pragma once

#include <stdint.h>

/* Milliseconds since 1970, as of the first call; from there on it only moves forward. */
int64_t clock_now_ms(void);
/* CPU time of this process. A read costs up to a microsecond. */
int64_t clock_cpu_ns(void);
int64_t clock_monotonic_ns(void);

/* tests/sim/violation.h: how every check fails. */
#pragma once

#include "base/alloc.h"

/* Sets the simulated time that the message gives. */
void violation_set_time(int64_t now_ms);
/* Prints the message, and ends the process. */
_Noreturn void violation(const char *format, ...) PRINTF(1, 2);

/* tests/sim/violation.h: how every check fails. */
#pragma once

#include "base/alloc.h"

/* For the message. */
void violation_set_time(int64_t now_ms);
/* Ends the process. */
_Noreturn void violation(const char *format, ...) PRINTF(1, 2);

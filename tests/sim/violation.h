/* tests/sim/violation.h: how every check fails. */
#pragma once

#include "base/alloc.h"

/* Sets the simulated time that the message gives. */
void violation_set_time(int64_t now_ms);
/* The hook is called before the message is printed. */
void violation_set_hook(void (*hook)(void *context), void *context);
/* Prints the message, and ends the process. */
_Noreturn void violation(const char *format, ...) PRINTF(1, 2);
/* A check does not apply to this seed. tests/sim/search.py counts the reasons, and fails if one is
 * too common. */
void skip(const char *what_and_why);

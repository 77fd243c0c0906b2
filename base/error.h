/* base/error.h: one way to fail. Return false, fill the trailing `struct error *`, and leave the
 * outputs alone. Readers of users' files, which report many things at once, use base/doc/faults.h.
 */
#pragma once

#include "base/alloc.h"

struct error {
    char text[768];
};

void error_format(struct error *err, const char *format, ...) PRINTF(2, 3);

/* Yields false, for `return error_set(...)`. */
#define error_set(err, ...) (error_format(err, __VA_ARGS__), false)

/* tests/sim/audit_decision.h: judges each of the core's decisions by what the core knew then, which
 * the server cannot do once events are late. The linker puts it around core_schedule. */
#pragma once

#include <stddef.h>

size_t audit_bindings_seen(void);

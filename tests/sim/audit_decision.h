/* tests/sim/audit_decision.h: judges each of the core's decisions by what the core knew then, which
 * the server cannot do once events are late. The linker puts it around core_schedule. */
#pragma once

#include <stddef.h>

size_t audit_bindings_seen(void);
/* The pods and reservations that plans have taken, as tests/sim/audit_evictions.c has judged them.
 */
size_t audit_victims_seen(void);

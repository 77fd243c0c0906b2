/* shim/config/queue_record.h: writes and reads a queue's limits and traits as JSON, whichever
 * dialect gave them. Zero values are left out. Later releases must keep reading this format. */
#pragma once

#include "base/doc/faults.h"
#include "core/model/policy.h"

void queue_record_write(const struct queue_spec *spec, struct tree *map);
/* Fills a zeroed spec, which the caller clears even after a fault. */
void queue_record_read(struct faults *faults, const struct tree *map, struct queue_spec *spec);

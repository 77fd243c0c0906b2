/* shim/usage/record.h: the usage history and the core's past usage, as one checkpoint record. */
#pragma once

#include "base/doc/tree.h"
#include "core/usage.h"
#include "shim/usage/history.h"

/* As JSON, before it is compressed. A ConfigMap holds 1 MiB. */
enum { USAGE_RECORD_SIZE_MAX = 900 << 10 };

/* Returns the record, which the caller frees. If names are so long that it would be too large, the
 * history is trimmed further. */
struct tree *usage_record_write(struct usage_history *history, const struct core *core);
/* Fills an empty history, and restores the core's past usage. If the record is damaged, it leaves
 * both alone and says why in `err`. */
bool usage_record_read(const struct tree *record, int64_t now_ms, struct usage_history *history,
                       struct core *core, struct error *err);

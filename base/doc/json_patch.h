/* base/doc/json_patch.h: the difference between two trees, as a JSON Patch. */
#pragma once

#include "base/doc/tree.h"

/* Returns the list of steps that turn `before` into `after`, which the caller frees. Values that
 * are the same in both are not in it, so it does not harm those that were not read whole. If
 * `after` is an edited copy of `before`, it costs O(size) for each edit. */
struct tree *json_patch_between(const struct tree *before, const struct tree *after);

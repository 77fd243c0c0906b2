/* conf/common/libconfig_tree.h: reads libconfig text into a tree. */
#pragma once

#include "base/doc/faults.h"

/* Returns NULL after a fault. */
struct tree *libconfig_read(const char *text, size_t first_line, struct faults *faults);

/* shim/decode/flavors.h: the annotation that records a pod's flavors. */
#pragma once

#include "shim/decode/naming.h"

#define ASSIGNED_FLAVORS MONOQ "assigned-flavors"

/* Returns text such as "cpu=spot,memory=spot". The caller frees it. */
char *flavors_format(const labels_t *flavors);
/* `text` may be NULL. Malformed entries are skipped. */
void flavors_parse(const char *text, labels_t *flavors);

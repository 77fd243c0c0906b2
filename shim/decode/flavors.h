/* shim/decode/flavors.h: a pod's flavors, as they are recorded on it. */
#pragma once

#include "shim/decode/naming.h"

#define ASSIGNED_FLAVORS MONOQ "assigned-flavors"

/* As "cpu=spot,memory=spot". The caller frees it. */
char *flavors_format(const labels_t *flavors);
/* NULL is allowed, and what is malformed is skipped. */
void flavors_parse(const char *text, labels_t *flavors);

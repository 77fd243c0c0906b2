/* base/k8s/units.h: amounts for people to compare. They are rounded, and so not for manifests. */
#pragma once

#include "base/k8s/resources.h"

/* Formats the amount in the unit that suits `largest`, such as "0.5Gi" beside "64Gi". */
struct quantity_text resource_format_beside(const char *resource, amount_t amount,
                                            amount_t largest);

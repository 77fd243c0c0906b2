#include "base/k8s/units.h"

#include <stdio.h>

struct quantity_text resource_format_beside(const char *resource, amount_t amount, amount_t largest)
{
    static const char *const units[] = {"Ki", "Mi", "Gi", "Ti", "Pi"};
    double size = amount_to_double(largest) / 1000 / 1024, value = amount_to_double(amount) / 1000;
    struct quantity_text result;
    if (!resource_is_bytes(resource) || !amount || size < 1) {
        snprintf(result.text, sizeof result.text, "%.15g", value);
        return result;
    }
    size_t unit = 0;
    /* 1280Gi says more than 1.3Ti. */
    for (; unit + 1 < ARRAY_COUNT(units) && size >= (unit < 2 ? 1024 : 10240); unit++) {
        size /= 1024;
        value /= 1024;
    }
    value /= 1024;
    snprintf(result.text, sizeof result.text, "%.*g%s", value < 1 ? 2 : (value < 100 ? 4 : 6),
             MAX(value, 0.0001), units[unit]);
    return result;
}

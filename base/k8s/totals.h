/* base/k8s/totals.h: real numbers by resource name, sorted by name, for averages and sums over
 * time. They are in whole units, such as CPUs or bytes. A zeroed set is empty. */
#pragma once

#include "base/k8s/resources.h"

struct total {
    atom_t name;
    double value;
};

typedef VEC(struct total) totals_t;

static inline double amount_to_units(amount_t amount)
{
    return amount_to_double(amount) / AMOUNT_ONE;
}

static inline double totals_get(const totals_t *totals, atom_t name)
{
    const struct total *found = VEC_FIND(total, totals, total->name == name);
    return found ? found->value : 0;
}

void totals_add_one(totals_t *totals, const char *name, double value);
void totals_add(totals_t *totals, const totals_t *other, double times);
void totals_add_amounts(totals_t *totals, const resources_t *amounts, double times);
/* Multiplies each value, and drops those that are then below `least`. */
void totals_scale(totals_t *totals, double times, double least);
/* The largest part that `totals` has of a resource in `whole`, flavors aside. */
double totals_share(const totals_t *totals, const totals_t *whole);
void totals_clear(totals_t *totals);

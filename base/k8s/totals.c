#include "base/k8s/totals.h"

void totals_add_one(totals_t *totals, const char *name, double value)
{
    struct total *found = VEC_FIND(total, totals, total->name == name);
    size_t at = 0;
    while (!found && at < totals->count && strcmp(totals->items[at].name, name) < 0)
        at++;
    if (!found && at < totals->count && strcmp(totals->items[at].name, name) == 0)
        found = &totals->items[at];
    if (found)
        found->value += value;
    else
        VEC_INSERT(totals, at, {atom_new(name), value});
}

void totals_add(totals_t *totals, const totals_t *other, double times)
{
    VEC_EACH (total, other)
        totals_add_one(totals, total->name, total->value * times);
}

void totals_add_amounts(totals_t *totals, const resources_t *amounts, double times)
{
    VEC_EACH (entry, amounts)
        totals_add_one(totals, entry->name, amount_to_units(entry->amount) * times);
}

void totals_scale(totals_t *totals, double times, double least)
{
    uint32_t kept = 0;
    VEC_EACH (total, totals) {
        total->value *= times;
        if (total->value >= least)
            totals->items[kept++] = *total;
        else
            atom_drop(total->name);
    }
    totals->count = kept;
}

double totals_share(const totals_t *totals, const totals_t *whole)
{
    double share = 0;
    VEC_EACH (total, totals) {
        double all = resource_flavor(total->name) ? 0 : totals_get(whole, total->name);
        share = all > 0 ? MAX(share, total->value / all) : share;
    }
    return share;
}

void totals_clear(totals_t *totals)
{
    VEC_EACH (total, totals)
        atom_drop(total->name);
    VEC_CLEAR(totals);
}

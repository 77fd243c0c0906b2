/* core/model/spare.h: what a node or an account will have left beside an advance reservation, when
 * that starts. Work that would still run by then must fit in it. See core/pending/advance.h. */
#pragma once

#include "base/k8s/resources.h"

struct spare {
    uint64_t advance;    /* The reservation's bit. */
    resources_t amounts; /* Only of the resources that it needs there. They may be negative. */
    const struct footprint *holder;
};

typedef VEC(struct spare) spares_t;

/* Takes `amounts` from each spare but those of `except` or, with -1, gives them back. */
static inline void spares_charge(const spares_t *spares, uint64_t except,
                                 const resources_t *amounts, int sign)
{
    VEC_EACH (spare, spares) {
        if (spare->advance & except)
            continue;
        VEC_EACH (left, &spare->amounts)
            left->amount -= sign * resources_get(amounts, left->name);
    }
}

/* A resource of which the request wants more than is spare, or NULL. */
static inline const struct resource *spare_lacking(const struct spare *spare,
                                                   const resources_t *request)
{
    return VEC_FIND(left, &spare->amounts,
                    resources_get(request, left->name) > MAX(left->amount, 0));
}

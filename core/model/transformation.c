#include "core/model/transformation.h"

/* It saturates so low that a sum of all outputs cannot wrap. */
static amount_t multiply(amount_t a, amount_t b)
{
    const amount_t most = AMOUNT_MAX * FACTOR_ONE;
    return b && a > most / b ? most : a * b;
}

static amount_t divide_up(amount_t amount, amount_t by)
{
    return MIN((amount + by - 1) / by, AMOUNT_MAX);
}

static void add_outputs(const struct transformation *transformation, const resources_t *request,
                        resources_t *outputs)
{
    amount_t input = resources_get(request, transformation->input),
             multiplier = resources_get(request, transformation->multiplier);
    if (multiplier)
        input = divide_up(multiply(input, multiplier), AMOUNT_ONE);
    VEC_EACH (factor, &transformation->factors) {
        amount_t cost = factor->amount < 0 ? -multiply(input, -factor->amount)
                                           : multiply(input, factor->amount);
        resources_set(outputs, factor->name, resources_get(outputs, factor->name) + cost);
    }
}

const resources_t *transformations_apply(const transformations_t *all, const resources_t *request,
                                         resources_t *scratch)
{
    if (!VEC_ANY(each, all, resources_find(request, each->input)))
        return request;
    VEC_EACH (entry, request) {
        if (!VEC_ANY(each, all, each->replaces && each->input == entry->name))
            resources_set(scratch, entry->name, entry->amount);
    }
    SCOPED(resources_clear) resources_t outputs = {0};
    VEC_EACH (each, all)
        add_outputs(each, request, &outputs);
    VEC_EACH (output, &outputs)
        output->amount = divide_up(MAX(output->amount, 0), FACTOR_ONE);
    resources_round(&outputs);
    resources_add(scratch, &outputs, 1);
    return scratch;
}

void transformation_clear(struct transformation *transformation)
{
    atom_drop(transformation->input);
    atom_drop(transformation->multiplier);
    resources_clear(&transformation->factors);
}

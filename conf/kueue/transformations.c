/* Reads `resources.transformations` of Kueue's Configuration. */
#include <math.h>

#include "base/k8s/field.h"
#include "base/text.h"
#include "conf/kueue/kueue.h"

/* A factor may be negative, or finer than the thousandths that an amount keeps. */
static amount_t read_factor(struct faults *faults, const struct tree *value)
{
    const char *text = text_or(value_text(faults, value), "");
    char *suffix = NULL;
    long double number = strtold(text, &suffix);
    /* The thousandths in a million of the suffix are the billionths in one. */
    SCOPED_TEXT char *million = xasprintf("1000000%s", suffix);
    amount_t unit = 0;
    if (suffix == text || !isfinite(number) || strspn(suffix, ".0123456789") ||
        !quantity_parse(million, &unit, &(struct error){0})) {
        fault(faults, value, "\"%.64s\" is not a quantity; write one such as 5G or 0.5", text);
        return 0;
    }
    long double size = fminl(roundl(fabsl(number) * (long double)unit), (long double)AMOUNT_MAX);
    return number < 0 ? -(amount_t)size : (amount_t)size;
}

bool kueue_check_resource_name(struct faults *faults, const struct tree *at, const char *name)
{
    if (*name && !strpbrk(name, "@ ,="))
        return true;
    fault(faults, at, "is no resource's name; write one such as nvidia.com/gpu");
    return false;
}

static void read_transformation(struct faults *faults, const struct tree *item,
                                struct core_policy *policy)
{
    size_t errors_before = faults->errors;
    const char *multiplier = text_or(field_text(faults, item, "multiplyBy"), "");
    struct transformation read = {
        .input = atom_new(field_required(faults, item, "input")),
        .multiplier =
            *multiplier && !core_policy_excludes(policy, multiplier) ? atom_new(multiplier) : NULL,
        .replaces = field_choice(faults, item, "strategy", WORDS("Retain", "Replace"), 0)};
    TREE_EACH (output, field_bounded_map(faults, item, "outputs", FIELD_RESOURCES_MAX)) {
        if (kueue_check_resource_name(faults, output, output->key))
            resources_set(&read.factors, output->key, read_factor(faults, output));
    }
    if (VEC_ANY(other, &policy->transformations, other->input == read.input))
        fault(faults, tree_get_or(item, "input"), "%.100s is transformed twice; keep one",
              read.input);
    /* Kueue drops excluded resources first, and does not count pods as a request. */
    if (faults->errors == errors_before && !core_policy_excludes(policy, read.input) &&
        !text_equal(read.input, "pods"))
        VEC_PUSH(&policy->transformations, read);
    else
        transformation_clear(&read);
}

void kueue_read_transformations(struct faults *faults, const struct tree *resources,
                                struct core_policy *policy)
{
    struct tree *list = field_maps(faults, resources, "transformations");
    TREE_EACH (item, value_bounded(faults, list, FIELD_RESOURCES_MAX))
        read_transformation(faults, item, policy);
}

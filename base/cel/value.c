/* Makes and compares values, and keeps the account of an evaluation's cost. */
#include <math.h>

#include "base/cel/program.h"

enum { BYTES_FOR_ONE = 10 };

bool cel_charge(struct evaluation *evaluation, uint64_t cost)
{
    evaluation->cost = MIN(evaluation->cost + MIN(cost, CEL_COST_MAX + 1), CEL_COST_MAX + 1);
    return evaluation->cost <= CEL_COST_MAX;
}

static void *keep(struct evaluation *evaluation, void *block)
{
    VEC_PUSH(&evaluation->blocks, block);
    return block;
}

char *cel_new_text(struct evaluation *evaluation, size_t size)
{
    return cel_charge(evaluation, size / BYTES_FOR_ONE) ? keep(evaluation, xcalloc(size + 1, 1))
                                                        : NULL;
}

struct value *cel_new_items(struct evaluation *evaluation, size_t count)
{
    return cel_charge(evaluation, count)
               ? keep(evaluation, xcalloc(MAX(count, 1), sizeof(struct value)))
               : NULL;
}

struct value cel_too_costly(void)
{
    static const char text[] = "it costs more than the limit of 1000000";
    return (struct value){VALUE_ERROR, .size = sizeof text - 1, .text = text};
}

struct value cel_fail(struct evaluation *evaluation, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = keep(evaluation, xvasprintf(format, args));
    va_end(args);
    size_t size = strlen(text);
    cel_charge(evaluation, size / BYTES_FOR_ONE);
    return (struct value){VALUE_ERROR, .size = size, .text = text};
}

struct value cel_optional(struct evaluation *evaluation, const struct value *value)
{
    if (!value)
        return (struct value){VALUE_OPTIONAL};
    struct value *copy = cel_new_items(evaluation, 1);
    if (!copy)
        return cel_too_costly();
    *copy = *value;
    return (struct value){VALUE_OPTIONAL, .size = 1, .items = copy};
}

int cel_shown_size(struct value text)
{
    enum { SHOWN_MAX = 100 };
    return (int)(text.size > SHOWN_MAX ? text_fit(text.text, SHOWN_MAX) : text.size);
}

const char *cel_type_name(struct value value)
{
    static const char *const names[] = {"error", "null", "bool",     "int",      "double", "string",
                                        "list",  "map",  "optional", "quantity", "version"};
    size_t at = 0;
    while (names[at][0] != (char)value.type)
        at++;
    return names[at];
}

static bool is_number(struct value value)
{
    return value.type == VALUE_INT || value.type == VALUE_DOUBLE;
}

static double real_of(struct value number)
{
    return number.type == VALUE_INT ? (double)number.number : number.real;
}

struct value cel_order(struct evaluation *evaluation, struct value a, struct value b)
{
    if (a.type == b.type && (a.type == VALUE_INT || a.type == VALUE_BOOL))
        return INT_VALUE(COMPARE(a.number, b.number));
    if (is_number(a) && is_number(b))
        return isnan(real_of(a)) || isnan(real_of(b))
                   ? cel_fail(evaluation, "NaN values cannot be ordered")
                   : INT_VALUE(COMPARE(real_of(a), real_of(b)));
    if (a.type != VALUE_STRING || b.type != VALUE_STRING) {
        bool is_measure = a.type == VALUE_QUANTITY || a.type == VALUE_VERSION;
        return cel_fail(evaluation, "no such overload: %s and %s have no order%s", cel_type_name(a),
                        cel_type_name(b), is_measure ? "; use compareTo()" : "");
    }
    size_t common = MIN(a.size, b.size);
    if (!cel_charge(evaluation, common / BYTES_FOR_ONE))
        return cel_too_costly();
    int order = FIRST_DIFFERENCE(memcmp(a.text, b.text, common), COMPARE(a.size, b.size));
    return INT_VALUE(COMPARE(order, 0));
}

/* As in Kubernetes, items that cannot be compared do not make two containers differ. */
static bool differ(struct evaluation *evaluation, const struct value *a, const struct value *b)
{
    if (!b || !cel_charge(evaluation, 1))
        return true;
    struct value equal = cel_equal(evaluation, *a, *b);
    return equal.type == VALUE_BOOL && !equal.number;
}

static bool contents_equal(struct evaluation *evaluation, struct value a, struct value b)
{
    for (size_t i = 0; a.size == b.size && i < a.size; i++) {
        if (a.type == VALUE_MAP ? differ(evaluation, &a.items[2 * i + 1],
                                         cel_map_find(evaluation, b, a.items[2 * i]))
                                : differ(evaluation, &a.items[i], &b.items[i]))
            return false;
    }
    return a.size == b.size;
}

struct value cel_equal(struct evaluation *evaluation, struct value a, struct value b)
{
    if (a.type == VALUE_NULL || b.type == VALUE_NULL)
        return BOOL_VALUE(a.type == b.type);
    if (a.type == VALUE_QUANTITY || a.type == VALUE_VERSION) {
        struct value order = cel_compare_measures(evaluation, a, b);
        return order.type == VALUE_ERROR ? order : BOOL_VALUE(!order.number);
    }
    if (is_number(a) && is_number(b) && (a.type == VALUE_DOUBLE || b.type == VALUE_DOUBLE))
        return BOOL_VALUE(real_of(a) == real_of(b));
    if (a.type != b.type)
        return BOOL_VALUE(false);
    if (a.type == VALUE_STRING)
        return BOOL_VALUE(a.size == b.size && cel_charge(evaluation, a.size / BYTES_FOR_ONE) &&
                          !memcmp(a.text, b.text, a.size));
    if (a.type == VALUE_INT || a.type == VALUE_BOOL)
        return BOOL_VALUE(a.number == b.number);
    return BOOL_VALUE(contents_equal(evaluation, a, b));
}

const struct value *cel_map_find(struct evaluation *evaluation, struct value map, struct value key)
{
    for (size_t i = 0; i < map.size && cel_charge(evaluation, i % 8 == 7); i++) {
        if (cel_is_true(cel_equal(evaluation, map.items[2 * i], key)))
            return &map.items[2 * i + 1];
    }
    return NULL;
}

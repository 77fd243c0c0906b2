/* The operators that evaluate all their operands, and the functions of lists and optionals. */
#include "base/cel/program.h"

enum { LESS = 1, SAME = 2, GREATER = 4 };

static struct value compare(const struct call *call)
{
    struct value order = cel_order(call->evaluation, call->args[0], call->args[1]);
    return order.type == VALUE_ERROR ? order : BOOL_VALUE(call->variant & 1 << (order.number + 1));
}

static struct value equal(const struct call *call)
{
    return cel_equal(call->evaluation, call->args[0], call->args[1]);
}

/* What `==` cannot compare is unequal. */
static struct value unequal(const struct call *call)
{
    return BOOL_VALUE(!cel_is_true(equal(call)));
}

static struct value calculate(const struct call *call)
{
    int64_t a = call->count > 1 ? call->args[0].number : 0, b = call->args[call->count - 1].number,
            result = 0;
    bool overflows = false;
    if (call->variant == '+')
        overflows = __builtin_add_overflow(a, b, &result);
    else if (call->variant == '-')
        overflows = __builtin_sub_overflow(a, b, &result);
    else if (call->variant == '*')
        overflows = __builtin_mul_overflow(a, b, &result);
    else if (!b)
        return cel_fail(call->evaluation, "division by zero");
    else if (!(overflows = a == INT64_MIN && b == -1))
        result = call->variant == '/' ? a / b : a % b;
    return overflows ? cel_fail(call->evaluation, "integer overflow") : INT_VALUE(result);
}

static struct value calculate_real(const struct call *call)
{
    double a = call->args[0].real, b = call->args[call->count - 1].real;
    if (call->variant == '-')
        return DOUBLE_VALUE(call->count > 1 ? a - b : -a);
    return DOUBLE_VALUE(call->variant == '+' ? a + b : call->variant == '*' ? a * b : a / b);
}

static struct value join_strings(const struct call *call)
{
    struct value a = call->args[0], b = call->args[1];
    char *text = cel_new_text(call->evaluation, a.size + b.size);
    if (!text)
        return cel_too_costly();
    memcpy(mempcpy(text, a.text, a.size), b.text, b.size);
    return STRING_VALUE(text, a.size + b.size);
}

static struct value join_lists(const struct call *call)
{
    struct value a = call->args[0], b = call->args[1];
    struct value *items = cel_new_items(call->evaluation, a.size + b.size);
    if (!items)
        return cel_too_costly();
    memcpy(mempcpy(items, a.items, a.size * sizeof *items), b.items, b.size * sizeof *items);
    return LIST_VALUE(items, a.size + b.size);
}

static struct value negate(const struct call *call)
{
    return BOOL_VALUE(!call->args[0].number);
}

static struct value is_in_list(const struct call *call)
{
    struct value list = call->args[1];
    for (size_t i = 0; i < list.size && cel_charge(call->evaluation, 1); i++) {
        if (cel_is_true(cel_equal(call->evaluation, call->args[0], list.items[i])))
            return BOOL_VALUE(true);
    }
    return BOOL_VALUE(false);
}

static struct value is_in_map(const struct call *call)
{
    return BOOL_VALUE(cel_map_find(call->evaluation, call->args[1], call->args[0]));
}

static struct value make_optional(const struct call *call)
{
    return cel_optional(call->evaluation, call->count ? call->args : NULL);
}

static struct value has_value(const struct call *call)
{
    return BOOL_VALUE(call->args[0].size);
}

static struct value value_of(const struct call *call)
{
    return call->args[0].size ? call->args[0].items[0]
                              : cel_fail(call->evaluation, "value() of an empty optional");
}

const struct function cel_operators[] = {
    {"==", "**", equal},
    {"!=", "**", unequal},
    {"<", "**", compare, LESS},
    {"<=", "**", compare, LESS | SAME},
    {">", "**", compare, GREATER},
    {">=", "**", compare, GREATER | SAME},
    {"in", "*l", is_in_list},
    {"in", "*m", is_in_map},
    {"!", "b", negate},
    {"+", "ii", calculate, '+'},
    {"+", "dd", calculate_real, '+'},
    {"+", "ss", join_strings},
    {"+", "ll", join_lists},
    {"-", "i", calculate, '-'},
    {"-", "ii", calculate, '-'},
    {"-", "d", calculate_real, '-'},
    {"-", "dd", calculate_real, '-'},
    {"*", "ii", calculate, '*'},
    {"*", "dd", calculate_real, '*'},
    {"/", "ii", calculate, '/'},
    {"/", "dd", calculate_real, '/'},
    {"%", "ii", calculate, '%'},
    {"optional.of", "*", make_optional},
    {"optional.none", "", make_optional},
    {".hasValue", "o", has_value},
    {".value", "o", value_of},
    {0},
};

/* Kubernetes' two additions to the types: quantities and semantic versions. */
#include <ctype.h>

#include "base/buffer.h"
#include "base/cel/program.h"

#define DIGITS "0123456789"
#define IDENTIFIER DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-"
#define QUANTITY_VALUE(milli) ((struct value){VALUE_QUANTITY, .amount = (milli)})

enum { MAKE, TEST };

static bool is_numeric(const char *part, size_t size)
{
    return strspn(part, DIGITS) >= size;
}

/* Returns the end of these dotted identifiers, or NULL if one is malformed. */
static const char *skip_identifiers(const char *at, bool allows_zeros)
{
    for (;; at++) {
        size_t size = strspn(at, IDENTIFIER);
        if (!size || (!allows_zeros && size > 1 && *at == '0' && is_numeric(at, size)))
            return NULL;
        if (*(at += size) != '.')
            return at;
    }
}

/* A version's text always ends with a NUL. */
static bool is_version(const char *at)
{
    for (int part = 0; part < 3; part++) {
        size_t size = strspn(at, DIGITS);
        if (!size || size > 18 || (size > 1 && *at == '0') || (part < 2 && at[size] != '.'))
            return false;
        at += size + (part < 2);
    }
    if (*at == '-')
        at = skip_identifiers(at + 1, false);
    if (at && *at == '+')
        at = skip_identifiers(at + 1, true);
    return at && !*at;
}

/* Numbers have no leading zeros, and come before words. */
static int compare_parts(const char *a, size_t a_size, const char *b, size_t b_size)
{
    bool a_numeric = is_numeric(a, a_size), b_numeric = is_numeric(b, b_size);
    return FIRST_DIFFERENCE(COMPARE(b_numeric, a_numeric), a_numeric ? COMPARE(a_size, b_size) : 0,
                            memcmp(a, b, MIN(a_size, b_size)), COMPARE(a_size, b_size));
}

static int compare_versions(const char *a, const char *b)
{
    for (int part = 0;; part++, a++, b++) {
        size_t a_size = strspn(a, part < 3 ? DIGITS : IDENTIFIER),
               b_size = strspn(b, part < 3 ? DIGITS : IDENTIFIER);
        int order = compare_parts(a, a_size, b, b_size);
        a += a_size;
        b += b_size;
        bool a_ends = !*a || *a == '+', b_ends = !*b || *b == '+';
        /* A release follows its pre-releases, and a longer pre-release follows a shorter one. */
        if (order || a_ends || b_ends)
            return order ? COMPARE(order, 0) : (part == 2 ? 1 : -1) * COMPARE(a_ends, b_ends);
    }
}

static struct value refuse_version(struct evaluation *evaluation, struct value text)
{
    return cel_fail(evaluation, "\"%.*s\" is not a version; write it like 1.2.0", SHOWN(text));
}

struct value cel_compare_measures(struct evaluation *evaluation, struct value a, struct value b)
{
    if (a.type != b.type)
        return cel_fail(evaluation, "no such overload: %s and %s cannot be compared; use %s()",
                        cel_type_name(a), cel_type_name(b),
                        a.type == VALUE_VERSION ? "semver" : "quantity");
    if (a.type == VALUE_QUANTITY)
        return INT_VALUE(COMPARE(a.amount, b.amount));
    if (!cel_charge(evaluation, (a.size + b.size) / 10))
        return cel_too_costly();
    if (!is_version(a.text) || !is_version(b.text))
        return refuse_version(evaluation, is_version(a.text) ? b : a);
    return INT_VALUE(compare_versions(a.text, b.text));
}

/* The variant is the order that makes it true, or 0 to give the order itself. */
static struct value compare(const struct call *call)
{
    struct value order = cel_compare_measures(call->evaluation, call->args[0], call->args[1]);
    return order.type == VALUE_ERROR || !call->variant ? order
                                                       : BOOL_VALUE(order.number == call->variant);
}

/* Drops a leading "v" and leading zeros, and adds the parts that are missing. */
static void normalize(const char *at, struct buffer *out)
{
    at += *at == 'v';
    for (int part = 0; part < 3; part++) {
        if (!at) {
            buffer_add(out, ".0");
            continue;
        }
        while (*at == '0' && isdigit((unsigned char)at[1]))
            at++;
        size_t size = part < 2 ? strcspn(at, ".") : strlen(at);
        buffer_printf(out, "%s%.*s", part ? "." : "", (int)size, at);
        at = at[size] ? at + size + 1 : NULL;
    }
}

static struct value parse_version(const struct call *call)
{
    struct value string = call->args[0];
    SCOPED_TEXT char *given = xstrndup(string.text, string.size);
    SCOPED_BUFFER struct buffer text = {0};
    if (call->count > 1 && call->args[1].number)
        normalize(given, &text);
    else
        buffer_add(&text, given);
    bool is_valid = strlen(given) == string.size && is_version(buffer_text(&text));
    if (call->variant == TEST)
        return BOOL_VALUE(is_valid);
    if (!is_valid)
        return refuse_version(call->evaluation, string);
    char *kept = cel_new_text(call->evaluation, text.size);
    return kept ? (struct value){VALUE_VERSION, .size = text.size,
                                 .text = memcpy(kept, text.data, text.size)}
                : cel_too_costly();
}

static struct value version_part(const struct call *call)
{
    const char *at = call->args[0].text;
    if (!is_version(at))
        return refuse_version(call->evaluation, call->args[0]);
    for (int part = 0; part < call->variant; part++)
        at += strspn(at, DIGITS) + 1;
    return INT_VALUE(strtoll(at, NULL, 10));
}

static struct value parse_quantity(const struct call *call)
{
    struct value string = call->args[0];
    SCOPED_TEXT char *text = xstrndup(string.text, string.size);
    bool is_negative = *text == '-';
    if (is_negative)
        *text = '+';
    amount_t amount = 0;
    bool is_valid =
        strlen(text) == string.size && quantity_parse(text, &amount, &(struct error){0});
    if (call->variant == TEST)
        return BOOL_VALUE(is_valid);
    return is_valid ? QUANTITY_VALUE(is_negative ? -amount : amount)
                    : cel_fail(call->evaluation, "\"%.*s\" is not a quantity; write it like 40Gi",
                               SHOWN(string));
}

static struct value add(const struct call *call)
{
    struct value other = call->args[1];
    amount_t term = other.type == VALUE_INT ? other.number * AMOUNT_ONE : other.amount, sum = 0;
    bool overflows = call->variant > 0 ? __builtin_add_overflow(call->args[0].amount, term, &sum)
                                       : __builtin_sub_overflow(call->args[0].amount, term, &sum);
    return overflows ? cel_fail(call->evaluation, "quantity overflow") : QUANTITY_VALUE(sum);
}

static struct value as_integer(const struct call *call)
{
    amount_t amount = call->args[0].amount;
    bool is_whole = amount % AMOUNT_ONE == 0 && amount < AMOUNT_MAX && amount > -AMOUNT_MAX;
    if (call->variant == TEST)
        return BOOL_VALUE(is_whole);
    return is_whole ? INT_VALUE((int64_t)(amount / AMOUNT_ONE))
                    : cel_fail(call->evaluation, "cannot convert the quantity to an integer");
}

static struct value as_double(const struct call *call)
{
    return DOUBLE_VALUE(amount_to_double(call->args[0].amount) / AMOUNT_ONE);
}

const struct function cel_measure_functions[] = {
    {".compareTo", "q*", compare},
    {".compareTo", "v*", compare},
    {".isGreaterThan", "q*", compare, 1},
    {".isGreaterThan", "v*", compare, 1},
    {".isLessThan", "q*", compare, -1},
    {".isLessThan", "v*", compare, -1},
    {"quantity", "s", parse_quantity, MAKE},
    {"isQuantity", "s", parse_quantity, TEST},
    {".add", "qq", add, 1},
    {".add", "qi", add, 1},
    {".sub", "qq", add, -1},
    {".sub", "qi", add, -1},
    {".asInteger", "q", as_integer, MAKE},
    {".isInteger", "q", as_integer, TEST},
    {".asApproximateFloat", "q", as_double},
    {"semver", "s", parse_version, MAKE},
    {"semver", "sb", parse_version, MAKE},
    {"isSemver", "s", parse_version, TEST},
    {"isSemver", "sb", parse_version, TEST},
    {".major", "v", version_part, 0},
    {".minor", "v", version_part, 1},
    {".patch", "v", version_part, 2},
    {0},
};

/* The functions that turn a value into one of another type. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "base/cel/program.h"

static struct value same(const struct call *call)
{
    return call->args[0];
}

static struct value refuse(const struct call *call, const char *type)
{
    return cel_fail(call->evaluation, "\"%.*s\" is not %s", SHOWN(call->args[0]), type);
}

/* The C library would skip white space, and stop at a NUL. The caller frees the copy. */
static char *strict_copy(struct value string)
{
    bool is_plain = string.size && !isspace((unsigned char)*string.text) &&
                    !memchr(string.text, 0, string.size);
    return xstrndup(string.text, is_plain ? string.size : 0);
}

static struct value parse_int(const struct call *call)
{
    SCOPED_TEXT char *text = strict_copy(call->args[0]);
    int64_t number = 0;
    return text_to_int(text, &number) ? INT_VALUE(number) : refuse(call, "an int");
}

static struct value parse_double(const struct call *call)
{
    SCOPED_TEXT char *text = strict_copy(call->args[0]);
    char *end = NULL;
    double real = strtod(text, &end);
    /* Go wants an exponent in a hexadecimal number, and refuses one that overflows. */
    bool is_odd = (strpbrk(text, "xX") && !strpbrk(text, "pP")) || strchr(text, '(') ||
                  (isinf(real) && !strpbrk(text, "iI"));
    return *text && !*end && !is_odd ? DOUBLE_VALUE(real) : refuse(call, "a double");
}

static struct value parse_bool(const struct call *call)
{
    static const char *const words[] = {"false", "true", "False", "True", "FALSE", "TRUE",
                                        "f",     "t",    "F",     "T",    "0",     "1"};
    SCOPED_TEXT char *text = strict_copy(call->args[0]);
    for (size_t i = 0; i < ARRAY_COUNT(words); i++) {
        if (text_equal(text, words[i]))
            return BOOL_VALUE(i % 2);
    }
    return refuse(call, "a bool");
}

static struct value truncate_double(const struct call *call)
{
    double real = call->args[0].real;
    return real > -0x1p63 && real < 0x1p63 ? INT_VALUE((int64_t)real)
                                           : cel_fail(call->evaluation, "integer overflow");
}

static struct value widen_int(const struct call *call)
{
    return DOUBLE_VALUE((double)call->args[0].number);
}

static struct value format_int(const struct call *call)
{
    enum { DIGITS_MAX = 20 };
    char *text = cel_new_text(call->evaluation, DIGITS_MAX);
    if (!text)
        return cel_too_costly();
    snprintf(text, DIGITS_MAX + 1, "%lld", (long long)call->args[0].number);
    return STRING_VALUE(text, strlen(text));
}

static struct value format_bool(const struct call *call)
{
    const char *text = call->args[0].number ? "true" : "false";
    return STRING_VALUE(text, strlen(text));
}

/* Releases of Kubernetes do not agree on the text. */
static struct value format_double(const struct call *call)
{
    return cel_fail(call->evaluation, "string() of a double is not supported");
}

const struct function cel_conversions[] = {
    {"dyn", "*", same},
    {"int", "i", same},
    {"int", "s", parse_int},
    {"int", "d", truncate_double},
    {"double", "d", same},
    {"double", "s", parse_double},
    {"double", "i", widen_int},
    {"bool", "b", same},
    {"bool", "s", parse_bool},
    {"string", "s", same},
    {"string", "i", format_int},
    {"string", "b", format_bool},
    {"string", "d", format_double},
    {0},
};

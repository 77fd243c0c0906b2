#include "base/k8s/quantity.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

static const struct suffix {
    const char *text;
    int power_of_ten, power_of_two;
} suffixes[] = {
    {"", 0, 0},    {"m", -3, 0},  {"Ki", 0, 10}, {"Mi", 0, 20}, {"Gi", 0, 30}, {"Ti", 0, 40},
    {"Pi", 0, 50}, {"Ei", 0, 60}, {"k", 3, 0},   {"M", 6, 0},   {"G", 9, 0},   {"T", 12, 0},
    {"P", 15, 0},  {"E", 18, 0},  {"u", -6, 0},  {"n", -9, 0},
};

/* The value is digits * 10^exponent, and a little more if `inexact`. */
struct decimal {
    amount_t digits;
    int64_t exponent;
    bool inexact;
};

/* This leaves room for one more multiplication by 1,024. */
#define DIGITS_MAX ((amount_t)1 << 112)

static const char *read_digits(const char *at, struct decimal *number)
{
    for (bool fraction = false; isdigit((unsigned char)*at) || (*at == '.' && !fraction); at++) {
        if (*at == '.') {
            fraction = true;
        } else if (number->digits < DIGITS_MAX / 10) {
            number->digits = number->digits * 10 + (*at - '0');
            number->exponent -= fraction;
        } else {
            number->exponent += !fraction;
            number->inexact |= *at != '0';
        }
    }
    return at;
}

static void drop_digit(struct decimal *number)
{
    number->inexact |= number->digits % 10 != 0;
    number->digits /= 10;
    number->exponent++;
}

static bool apply_suffix(const char *text, struct decimal *number)
{
    int64_t exponent = 0;
    if ((*text == 'e' || *text == 'E') && text_to_int(text + 1, &exponent)) {
        number->exponent += MAX(MIN(exponent, INT32_MAX), INT32_MIN);
        return true;
    }
    for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++) {
        if (*text != *suffixes[i].text || !text_equal(text, suffixes[i].text))
            continue;
        number->exponent += suffixes[i].power_of_ten;
        for (int bits = 0; bits < suffixes[i].power_of_two; bits += 10) {
            while (number->digits >= DIGITS_MAX)
                drop_digit(number);
            number->digits *= 1024;
        }
        return true;
    }
    return false;
}

bool quantity_parse(const char *text, amount_t *amount, struct error *err)
{
    struct decimal number = {.exponent = 3};
    const char *suffix = read_digits(text + (*text == '+' || *text == '-'), &number);
    if (!*text || !apply_suffix(suffix, &number))
        return error_set(err, "\"%.64s\" is not a quantity; write it like 2, 500m, 1.5Gi or 4G",
                         text);
    if (*text == '-' && number.digits)
        return error_set(err, "%.64s is negative; use 0 or more", text);
    for (; number.exponent > 0 && number.digits && number.digits < AMOUNT_MAX; number.exponent--)
        number.digits *= 10;
    while (number.exponent < 0 && number.digits)
        drop_digit(&number);
    *amount = MIN(number.digits + number.inexact, AMOUNT_MAX);
    return true;
}

amount_t amount_round_up(amount_t amount)
{
    return (amount + AMOUNT_ONE - 1) / AMOUNT_ONE * AMOUNT_ONE;
}

struct quantity_text quantity_format(amount_t amount, bool binary)
{
    amount = MIN(MAX(amount, 0), AMOUNT_MAX);
    if (amount % AMOUNT_ONE && amount > INT64_MAX)
        amount = amount_round_up(amount);
    bool whole = amount % AMOUNT_ONE == 0;
    long long number = (long long)(whole ? amount / AMOUNT_ONE : amount), shown = number;
    const char *suffix = whole ? "" : "m";
    for (size_t i = 0; binary && whole && i < ARRAY_COUNT(suffixes); i++) {
        long long unit = 1LL << suffixes[i].power_of_two;
        for (int power = 0; power < suffixes[i].power_of_ten; power++)
            unit *= 10;
        if (number % unit == 0 && number / unit < shown) {
            shown = number / unit;
            suffix = suffixes[i].text;
        }
    }
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, "%lld%s", shown, suffix);
    return result;
}

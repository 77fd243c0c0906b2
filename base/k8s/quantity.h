/* base/k8s/quantity.h: Kubernetes quantities, as thousandths of a unit.
 *
 * One quantity saturates at 2^63-1 units, as the API server's do. An amount is wide enough for any
 * sum of them, so totals never wrap and subtraction undoes addition exactly. */
#pragma once

#include "base/error.h"

/* Its natural alignment would pad each resource from 24 bytes to 32. */
typedef __int128 amount_t __attribute__((aligned(8)));

#define AMOUNT_ONE ((amount_t)1000)
#define AMOUNT_MAX (INT64_MAX * AMOUNT_ONE)

/* Rounds up to a thousandth. Negative quantities are refused. */
bool quantity_parse(const char *text, amount_t *amount, struct error *err);
amount_t amount_round_up(amount_t amount);

/* The nearest amount from 0 to INT64_MAX. */
static inline int64_t amount_narrow(amount_t amount)
{
    return amount >> 63 == 0 ? (int64_t)amount : amount < 0 ? 0 : INT64_MAX;
}

static inline double amount_to_double(amount_t amount)
{
    /* Avoid converting the 128-bit type where possible, since that is a library call. */
    return amount == (int64_t)amount ? (double)(int64_t)amount : (double)amount;
}

/* This is returned by value, so `quantity_format(...).text` lasts to the end of the statement. */
struct quantity_text {
    char text[48];
};

/* Formats the amount exactly, as in "1500m" or "3", or with `binary` as in "1536Mi". */
struct quantity_text quantity_format(amount_t amount, bool binary);

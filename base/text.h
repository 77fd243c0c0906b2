/* base/text.h: small string helpers. Upper and lower case mean ASCII only. */
#pragma once

#include <string.h>

#include "base/alloc.h"

/* NULL equals only NULL. */
static inline bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_is_empty(const char *text)
{
    return !text || !*text;
}

static inline const char *text_or(const char *text, const char *fallback)
{
    return text_is_empty(text) ? fallback : text;
}

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

bool text_ends(const char *text, const char *suffix);
/* These change the text in place, and return the result. */
char *text_lower(char *text);
char *text_trim(char *text);
/* Makes `*slot` own a copy of `text`. Returns true if that changed it. */
bool text_assign(char **slot, const char *text);
/* Parses a whole decimal number with an optional sign, and nothing else. */
bool text_to_int(const char *text, int64_t *number);
/* Returns the size of the longest prefix of at most `most` bytes that does not cut a UTF-8
 * character. */
size_t text_fit(const char *text, size_t most);

/* Finds the likeliest thing meant by a misspelt word: offer each candidate, then read `best`,
 * which stays NULL unless one is close. */
struct suggestion {
    const char *word, *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

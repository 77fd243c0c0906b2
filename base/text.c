#include "base/text.h"

#include <ctype.h>
#include <errno.h>

enum { SUGGESTION_LENGTH_MAX = 80 };

bool text_ends(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

char *text_lower(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t size = strlen(text); size > 0 && isspace((unsigned char)text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

bool text_assign(char **slot, const char *text)
{
    if (text_equal(*slot, text))
        return false;
    char *copy = xstrdup(text);
    free(*slot);
    *slot = copy;
    return true;
}

bool text_to_int(const char *text, int64_t *number)
{
    if (!isdigit((unsigned char)text[*text == '-' || *text == '+']))
        return false;
    char *end = NULL;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || *end)
        return false;
    *number = parsed;
    return true;
}

size_t text_fit(const char *text, size_t most)
{
    size_t size = strnlen(text, most);
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours each cost one. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t cost[SUGGESTION_LENGTH_MAX + 1][SUGGESTION_LENGTH_MAX + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = i + j;
            if (i && j) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1U;
                best = MIN(best, cost[i - 1][j - 1] + (size_t)!same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_size][b_size];
}

/* Returns a bit for each character in the text, whatever its case. */
static uint32_t alphabet_of(const char *text)
{
    uint32_t bits = 0;
    for (; *text; text++)
        bits |= UINT32_C(1) << (*text & 31);
    return bits;
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t size = strlen(suggestion->word), candidate_size = strlen(candidate);
    size_t allowed = size < 6 ? 1 : 2, longer = MAX(size, candidate_size);
    if (longer > SUGGESTION_LENGTH_MAX || longer - MIN(size, candidate_size) > allowed)
        return;
    /* A cheap test first, since every key of every manifest comes this way. One edit brings at most
     * one new character. */
    uint32_t ours = alphabet_of(suggestion->word), theirs = alphabet_of(candidate);
    if ((size_t)MAX(__builtin_popcount(ours & ~theirs), __builtin_popcount(theirs & ~ours)) >
        allowed)
        return;
    size_t distance = edit_distance(suggestion->word, size, candidate, candidate_size);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

/* Regular expressions. Kubernetes uses RE2, whose syntax PCRE2 reads alike once all that RE2 lacks
 * is refused. PCRE2 backtracks, so each of its steps is charged for. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

#include "base/cel/program.h"

enum { STEPS_FOR_ONE = 4, HEAP_KIB_MAX = 4096 };

struct regex {
    pcre2_code *code;
    size_t size;
};

/* `rest` follows an opening parenthesis. */
static bool opens_plain_group(const char *rest)
{
    if (*rest != '?')
        return *rest != '*';
    if (text_starts(rest, "?P<") || (rest[1] == '<' && !strchr("=!*", rest[2])))
        return true;
    rest += 1 + strspn(rest + 1, "imsU-");
    return *rest == ':' || *rest == ')';
}

/* Returns the first thing that RE2 lacks or reads differently, or NULL. */
static const char *find_extension(const char *pattern)
{
    const char *class = NULL; /* The first member of the class that is open. */
    for (const char *at = pattern; *at; at++) {
        if (text_starts(at, "\\Q")) {
            if (!(at = strstr(at, "\\E")))
                return NULL;
            at++;
        } else if (*at == '\\' && at[1]) {
            if (isalnum((unsigned char)*++at) && !strchr("AbBdDsSwWzpPafnrtx0", *at))
                return at - 1;
        } else if (class && text_starts(at, "[:") && strstr(at, ":]")) {
            at = strstr(at, ":]") + 1;
        } else if (class) {
            class = *at == ']' && at > class ? NULL : class;
        } else if (*at == '[') {
            class = at + 1 + (at[1] == '^');
        } else if ((*at == '(' && !opens_plain_group(at + 1)) || text_starts(at, "{,") ||
                   (strchr("*+?", *at) && at[1] == '+')) {
            return at;
        }
    }
    return NULL;
}

struct regex *cel_regex_new(struct value pattern, struct error *err)
{
    SCOPED_TEXT char *text = xstrndup(pattern.text, pattern.size);
    const char *extension = strlen(text) < pattern.size ? "\\0" : find_extension(text);
    if (extension) {
        error_format(err, "%.*s in a regular expression is not supported",
                     *extension == '(' ? (int)text_fit(extension, 3) : 2, extension);
        return NULL;
    }
    int problem = 0;
    PCRE2_SIZE offset = 0;
    struct regex regex = {
        pcre2_compile((PCRE2_SPTR)text, pattern.size,
                      PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX | PCRE2_AUTO_CALLOUT,
                      &problem, &offset, NULL)};
    if (!regex.code) {
        PCRE2_UCHAR message[160];
        pcre2_get_error_message(problem, message, sizeof message);
        error_format(err, "\"%.*s\" is not a regular expression (%s)", SHOWN(pattern),
                     (const char *)message);
        return NULL;
    }
    pcre2_pattern_info(regex.code, PCRE2_INFO_SIZE, &regex.size);
    return memcpy(xmalloc(sizeof regex), &regex, sizeof regex);
}

void cel_regex_free(struct regex *regex)
{
    if (regex)
        pcre2_code_free(regex->code);
    free(regex);
}

struct matching {
    struct evaluation *evaluation;
    uint64_t steps;
};

/* One step may scan the whole subject. */
static int count_step(pcre2_callout_block *block, void *context)
{
    struct matching *matching = context;
    matching->steps += 1 + block->subject_length / 64;
    bool may_go_on = cel_charge(matching->evaluation, matching->steps / STEPS_FOR_ONE);
    matching->steps %= STEPS_FOR_ONE;
    return may_go_on ? 0 : PCRE2_ERROR_MATCHLIMIT;
}

static struct value search(const struct call *call, const struct regex *regex)
{
    struct value subject = call->args[0], result;
    pcre2_match_context *limits = must(pcre2_match_context_create(NULL));
    pcre2_match_data *match = must(pcre2_match_data_create(1, NULL));
    struct matching matching = {call->evaluation};
    pcre2_set_callout(limits, count_step, &matching);
    pcre2_set_heap_limit(limits, HEAP_KIB_MAX);
    int status =
        pcre2_match(regex->code, (PCRE2_SPTR)subject.text, subject.size, 0, 0, match, limits);
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(match);
    if (status < 0 && status != PCRE2_ERROR_NOMATCH)
        result = cel_fail(call->evaluation, "\"%.*s\" cannot be searched", SHOWN(subject));
    else if (!call->variant)
        result = BOOL_VALUE(status >= 0);
    else
        result = status < 0 ? STRING_VALUE("", 0)
                            : STRING_VALUE(subject.text + ends[0], ends[1] - ends[0]);
    pcre2_match_data_free(match);
    pcre2_match_context_free(limits);
    return result;
}

struct value cel_regex_search(const struct call *call)
{
    if (call->expr->regex)
        return search(call, call->expr->regex);
    struct error err;
    if (call->args[1].size > CEL_LENGTH_MAX)
        return cel_fail(call->evaluation, "a regular expression is over %d bytes", CEL_LENGTH_MAX);
    struct regex *regex = cel_regex_new(call->args[1], &err);
    cel_charge(call->evaluation, call->args[1].size + (regex ? regex->size / 10 : 0));
    struct value result = regex ? search(call, regex) : cel_fail(call->evaluation, "%s", err.text);
    cel_regex_free(regex);
    return result;
}

#include "placement/filter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* This is far more than a sane expression needs for a name, and takes about a millisecond. */
enum { MATCH_STEPS_MAX = 100000, MATCH_HEAP_KIB_MAX = 4096 };
/* PCRE2 restarts its count at each position of each name, so the whole filter has a limit too. */
enum { FILTER_STEPS_MAX = 1000000 };

struct matching {
    size_t steps;
    bool gave_up;
};

static int count_step(pcre2_callout_block *block UNUSED, void *context)
{
    return ++((struct matching *)context)->steps > FILTER_STEPS_MAX ? PCRE2_ERROR_MATCHLIMIT : 0;
}

struct pattern {
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *scratch;
};

bool names_set_pattern(struct names *names, const char *expression, struct error *err)
{
    int problem = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED,
                      PCRE2_DOLLAR_ENDONLY | PCRE2_AUTO_CALLOUT, &problem, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR text[160];
        pcre2_get_error_message(problem, text, sizeof text);
        return error_set(
            err, "\"%.100s\" is not a regular expression (%s); correct it near character %zu",
            expression, (const char *)text, (size_t)offset + 1);
    }
    names->given = true;
    names->pattern = xmalloc(sizeof *names->pattern);
    *names->pattern = (struct pattern){code, must(pcre2_match_context_create(NULL)),
                                       must(pcre2_match_data_create(1, NULL))};
    pcre2_set_match_limit(names->pattern->limits, MATCH_STEPS_MAX);
    pcre2_set_heap_limit(names->pattern->limits, MATCH_HEAP_KIB_MAX);
    return true;
}

static bool names_match(const struct names *names, atom_t name, struct matching *matching)
{
    const struct pattern *pattern = names->pattern;
    if (!name || !pattern)
        return name && atoms_have(&names->exact, name);
    pcre2_set_callout(pattern->limits, count_step, matching);
    int result = pcre2_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0,
                             pattern->scratch, pattern->limits);
    matching->gave_up |= result < 0 && result != PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

static bool person_matches(const struct filter *filter, const struct identity *who,
                           struct matching *matching)
{
    if ((!filter->users.given && !filter->groups.given) ||
        names_match(&filter->users, who->user, matching))
        return true;
    VEC_EACH (group, &who->groups) {
        if (names_match(&filter->groups, *group, matching) || matching->gave_up)
            return true;
    }
    return !who->groups.count && names_match(&filter->groups, who->user, matching);
}

bool filter_passes(const struct filter *filter, const struct placement_input *input, bool *passes,
                   struct error *err)
{
    struct matching matching = {0};
    bool matches = person_matches(filter, input->who, &matching) &&
                   (!filter->namespaces.given ||
                    names_match(&filter->namespaces, input->namespace, &matching)) &&
                   (!filter->service_accounts.given ||
                    names_match(&filter->service_accounts, input->service_account, &matching)) &&
                   selector_matches(&filter->labels, input->labels) &&
                   selector_matches(&filter->namespace_labels, input->namespace_labels);
    if (matching.gave_up)
        return error_set(
            err, "its filter's expression takes too long on this name, and must be simplified");
    *passes = matches != filter->deny;
    return true;
}

static void names_clear(struct names *names)
{
    atoms_clear(&names->exact);
    if (!names->pattern)
        return;
    pcre2_match_data_free(names->pattern->scratch);
    pcre2_match_context_free(names->pattern->limits);
    pcre2_code_free(names->pattern->code);
    free(names->pattern);
}

void filter_clear(struct filter *filter)
{
    names_clear(&filter->users);
    names_clear(&filter->groups);
    names_clear(&filter->namespaces);
    names_clear(&filter->service_accounts);
    selector_clear(&filter->labels);
    selector_clear(&filter->namespace_labels);
}

#include "shim/decode/health.h"

#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"

/* Each line starts with one of these. A condition's line has its type, status and reason, each
 * followed by a tab. */
enum tag {
    TAG_PHASE = 'p',
    TAG_STATE = 's',
    TAG_INIT_STATE = 'i',
    TAG_EPHEMERAL_STATE = 'e',
    TAG_EXIT = 'x',
    TAG_INIT_EXIT = 'y',
    TAG_CONDITION = 'c',
    TAG_NONE = '-',
};

static void add_word(struct buffer *lines, const struct tree *value, const char *end)
{
    const char *text = text_or(tree_text(value), "");
    buffer_append(lines, text, strcspn(text, "\t\n"));
    buffer_add(lines, end);
}

static void add_line(struct buffer *lines, enum tag tag, const struct tree *value)
{
    if (!value)
        return;
    buffer_append(lines, &(char){(char)tag}, 1);
    add_word(lines, value, "\n");
}

/* Returns the sum of their restarts. */
static int32_t read_containers(struct buffer *lines, const struct tree *containers, enum tag state,
                               enum tag exit)
{
    int64_t restarts = 0;
    TREE_EACH (container, containers) {
        int64_t count = 0;
        const struct tree *ended = tree_at(container, "state.terminated");
        add_line(lines, state, tree_at(container, "state.waiting.reason"));
        add_line(lines, state, tree_get(ended, "reason"));
        add_line(lines, exit, tree_get(ended, "exitCode"));
        if (text_to_int(text_or(tree_text(tree_get(container, "restartCount")), "0"), &count))
            restarts += MIN(MAX(count, 0), INT32_MAX);
    }
    return (int32_t)MIN(restarts, INT32_MAX);
}

void health_read(const struct tree *status, struct pod_health *health)
{
    SCOPED_BUFFER struct buffer lines = {0};
    add_line(&lines, TAG_PHASE, tree_get(status, "phase"));
    add_line(&lines, TAG_STATE, tree_get(status, "reason"));
    health->restarts =
        read_containers(&lines, tree_get(status, "containerStatuses"), TAG_STATE, TAG_EXIT);
    health->init_restarts = read_containers(&lines, tree_get(status, "initContainerStatuses"),
                                            TAG_INIT_STATE, TAG_INIT_EXIT);
    read_containers(&lines, tree_get(status, "ephemeralContainerStatuses"), TAG_EPHEMERAL_STATE,
                    TAG_NONE);
    size_t place = 0;
    TREE_EACH (condition, tree_get(status, "conditions")) {
        const char *time = tree_text(tree_get(condition, "lastTransitionTime"));
        int64_t changed_ms = 0;
        if (time && timestamp_parse(time, &changed_ms) && changed_ms > 0)
            health->changed_s[place] =
                (uint32_t)MAX(health->changed_s[place], MIN(changed_ms / SECOND_MS, UINT32_MAX));
        place += place < HEALTH_TIMES_MAX - 1;
        buffer_append(&lines, &(char){TAG_CONDITION}, 1);
        add_word(&lines, tree_get(condition, "type"), "\t");
        add_word(&lines, tree_get(condition, "status"), "\t");
        add_word(&lines, tree_get(condition, "reason"), "\t\n");
    }
    health->lines = atom_new(buffer_text(&lines));
}

void health_clear(struct pod_health *health)
{
    atom_drop(health->lines);
}

#define EACH_LINE(line, health)                                                                    \
    for (const char *line = text_or((health)->lines, ""); *(line); (line) = strchr(line, '\n') + 1)

static bool starts_with_word(const char *text, const char *word)
{
    size_t size = strcspn(text, "\t\n");
    return strlen(word) == size && memcmp(text, word, size) == 0;
}

/* `tags` are those of the lines that count. */
static bool has_any(const struct pod_health *health, const char *tags, const atoms_t *words)
{
    EACH_LINE(line, health)
    {
        if (strchr(tags, *line) && VEC_ANY(word, words, starts_with_word(line + 1, *word)))
            return true;
    }
    return !words->count;
}

static bool is_condition(const char *line, const struct condition_filter *filter)
{
    if (*line++ != TAG_CONDITION)
        return false;
    atom_t wanted[] = {filter->type, filter->status, filter->reason};
    for (size_t i = 0; i < ARRAY_COUNT(wanted); i++, line = strchr(line, '\t') + 1) {
        if (wanted[i] && !starts_with_word(line, wanted[i]))
            return false;
    }
    return true;
}

static int64_t conditions_met_ms(const struct pod_health *health,
                                 const struct health_filter *filter)
{
    int64_t earliest_ms = filter->conditions.count ? NEVER : 0;
    size_t place = 0;
    EACH_LINE(line, health)
    {
        int64_t changed_ms = health->changed_s[place] * SECOND_MS;
        VEC_EACH (wanted, &filter->conditions) {
            if (is_condition(line, wanted) && (wanted->least_ms < 0 || changed_ms))
                earliest_ms =
                    MIN(earliest_ms, wanted->least_ms < 0 ? 0 : changed_ms + wanted->least_ms);
        }
        place += *line == TAG_CONDITION && place < HEALTH_TIMES_MAX - 1;
    }
    return earliest_ms;
}

int64_t health_picked_ms(const struct pod_health *health, int64_t created_ms,
                         const struct health_filter *filter)
{
    const char states[] = {TAG_STATE, filter->with_phase ? TAG_PHASE : TAG_STATE,
                           filter->with_init ? TAG_INIT_STATE : TAG_STATE,
                           filter->with_ephemeral ? TAG_EPHEMERAL_STATE : TAG_STATE, '\0'};
    const char exits[] = {TAG_EXIT, filter->with_init ? TAG_INIT_EXIT : TAG_EXIT, '\0'};
    int64_t restarts = (int64_t)health->restarts + (filter->with_init ? health->init_restarts : 0);
    if (restarts < filter->least_restarts || !has_any(health, states, &filter->states) ||
        !has_any(health, exits, &filter->exit_codes))
        return NEVER;
    return MAX(created_ms + filter->least_age_ms, conditions_met_ms(health, filter));
}

/* Puts the times of objects that were dumped from a cluster on the simulated clock. The simulation
 * begins just after the dump was taken, so everything keeps its age, and nothing else needs to know
 * that there are two clocks. */
#include <ctype.h>

#include "sim/state.h"

/* Later times are on the simulated clock already. */
#define REAL_UNTIL_MS (SIM_EPOCH_MS - HOUR_MS * 24 * 3650)

enum { DATE_AND_TIME_SIZE = sizeof "2026-01-01T00:00:00" - 1 };

typedef void visitor(struct sim *sim, struct tree *text);

static bool is_real(int64_t ms)
{
    return ms > 0 && ms < REAL_UNTIL_MS;
}

/* Of the annotations, only monoq's own count. */
static bool may_have_times(const struct tree *text)
{
    return tree_is(text->parent, TREE_MAP) &&
           (!text_equal(text->parent->key, "annotations") || text_starts(text->key, "monoq.dev/") ||
            text_equal(text->key, SIM_DUMPED_AT));
}

static void visit_texts(struct sim *sim, struct tree *tree, visitor *visit)
{
    /* A text that the visitor replaces goes to the end, and must not be visited twice. */
    struct tree *child = tree_first(tree);
    for (size_t left = tree_count(tree); left; left--) {
        struct tree *next = child->next;
        visit_texts(sim, child, visit);
        child = next;
    }
    if (tree_is(tree, TREE_TEXT) && may_have_times(tree))
        visit(sim, tree);
}

/* Templates are left alone, since their hashes must hold. */
static void visit_object(struct sim *sim, enum kind kind, struct tree *object, visitor *visit)
{
    visit_texts(sim, tree_at(object, "metadata.creationTimestamp"), visit);
    visit_texts(sim, tree_at(object, "metadata.deletionTimestamp"), visit);
    visit_texts(sim, tree_get(object, "status"), visit);
    visit_texts(sim, tree_at(object, "metadata.annotations"), visit);
    if (kind == KIND_NODE || kind == KIND_RESOURCE_SLICE || kind == KIND_DEVICE_TAINT_RULE)
        visit_texts(sim, tree_get(object, "spec"), visit);
}

/* Other times, such as a deletionTimestamp, may lie after the dump. */
static void note_past_time(struct sim *sim, struct tree *text)
{
    const char *const *past =
        WORDS(SIM_DUMPED_AT, "creationTimestamp", "lastTransitionTime", "lastHeartbeatTime",
              "startTime", "startedAt", "finishedAt", "timeAdded");
    int64_t ms = 0;
    if (isdigit((unsigned char)*text->text) && words_find(past, text->key) >= 0 &&
        timestamp_parse(text->text, &ms) && is_real(ms))
        sim->dumped_ms = MAX(sim->dumped_ms, (ms / SECOND_MS + 1) * SECOND_MS);
}

/* The fraction and the zone that follow stay as they are. */
static bool move_time(const struct sim *sim, char *at)
{
    struct time_text time = {""};
    int64_t ms = 0;
    if (strnlen(at, DATE_AND_TIME_SIZE) < DATE_AND_TIME_SIZE || at[4] != '-' || at[10] != 'T')
        return false;
    memcpy(time.text, at, DATE_AND_TIME_SIZE);
    time.text[DATE_AND_TIME_SIZE] = 'Z';
    if (!timestamp_parse(time.text, &ms) || !is_real(ms))
        return false;
    time = timestamp_format(ms + SIM_EPOCH_MS - sim->dumped_ms);
    memcpy(at, time.text, DATE_AND_TIME_SIZE);
    return true;
}

/* A text is a time, or one of monoq's records, which has its times in quotes. */
static void move_times(struct sim *sim, struct tree *text)
{
    if (!isdigit((unsigned char)*text->text) && *text->text != '{')
        return;
    SCOPED_TEXT char *copy = xstrdup(text->text), *key = xstrdup(text->key);
    bool has_moved = move_time(sim, copy);
    for (char *quote = strchr(copy, '"'); quote; quote = strchr(quote + 1, '"'))
        has_moved |= move_time(sim, quote + 1);
    if (has_moved)
        tree_set_text(text->parent, key, copy);
}

void dump_note_times(struct sim *sim, enum kind kind, struct tree *object)
{
    if (!sim->is_partial)
        visit_object(sim, kind, object, note_past_time);
}

void dump_move_times(struct sim *sim, enum kind kind, struct tree *object)
{
    if (sim->dumped_ms)
        visit_object(sim, kind, object, move_times);
}

int64_t dump_start_ms(const struct entry *entry, int64_t start_ms)
{
    int64_t ms = 0;
    return timestamp_parse(text_or(tree_text_at(entry_tree(entry), "status.startTime"), ""), &ms) &&
                   ms < SIM_EPOCH_MS && start_ms >= SIM_EPOCH_MS
               ? ms
               : start_ms;
}

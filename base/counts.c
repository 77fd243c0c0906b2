#include "base/counts.h"

static void grow(struct counts *counts)
{
    struct counts old = *counts;
    counts->capacity = old.capacity ? old.capacity * 2 : 4;
    counts->entries = xcalloc(counts->capacity, sizeof *counts->entries);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entries[i].value)
            *counts_probe(counts, old.entries[i].key) = old.entries[i];
    }
    free(old.entries);
}

/* The entries after a hole may have probed past it, so each is inserted again. */
static void close_hole(struct counts *counts, const struct count *hole)
{
    size_t mask = counts->capacity - 1;
    for (size_t i = (size_t)(hole - counts->entries) + 1; counts->entries[i & mask].value; i++) {
        struct count moved = counts->entries[i & mask];
        counts->entries[i & mask].value = 0;
        *counts_probe(counts, moved.key) = moved;
    }
}

static void note_value(struct counts *counts, int64_t value)
{
    if (value && value < counts->least) {
        counts->least = value;
        counts->least_keys = 1;
    } else if (value && value == counts->least) {
        counts->least_keys++;
    }
}

void counts_add(struct counts *counts, const void *key, int64_t delta)
{
    if (!delta)
        return;
    if (counts->size * 2 >= counts->capacity)
        grow(counts);
    struct count *entry = counts_probe(counts, key);
    int64_t before = entry->value;
    *entry = (struct count){key, before + delta};
    if (counts->least_keys) {
        counts->least_keys -= before == counts->least;
        if (counts->least_keys)
            note_value(counts, entry->value);
    }
    counts->size += !before;
    if (!entry->value) {
        counts->size--;
        close_hole(counts, entry);
    }
}

int64_t counts_least(struct counts *counts, size_t universe)
{
    if (!counts->size || counts->size < universe)
        return 0;
    if (!counts->least_keys) {
        counts->least = INT64_MAX;
        for (size_t i = 0; i < counts->capacity; i++)
            note_value(counts, counts->entries[i].value);
    }
    return counts->least;
}

int64_t counts_most(const struct counts *counts)
{
    int64_t most = 0;
    for (size_t i = 0; i < counts->capacity; i++)
        most = MAX(most, counts->entries[i].value);
    return most;
}

void counts_clear(struct counts *counts)
{
    free(counts->entries);
    *counts = (struct counts){0};
}

static int compare_ranks(const void *left, const void *right)
{
    const struct count *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : strcmp(a->key, b->key);
}

count_list_t counts_rank(const struct counts *counts)
{
    count_list_t list = {0};
    for (size_t i = 0; i < counts->capacity; i++) {
        if (counts->entries[i].value)
            VEC_PUSH(&list, counts->entries[i]);
    }
    VEC_SORT(&list, compare_ranks);
    return list;
}

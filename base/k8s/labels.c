#include "base/k8s/labels.h"

#include "base/map.h"

atom_t labels_lookup(const labels_t *labels, const char *key)
{
    VEC_EACH (label, labels) {
        if (strcmp(label->key, key) == 0)
            return label->value;
    }
    return NULL;
}

bool labels_is_first_with_value(const labels_t *labels, const struct label *label)
{
    const struct label *first = labels->items;
    while (first->value != label->value)
        first++;
    return first == label;
}

void labels_add(labels_t *labels, const char *key, const char *value)
{
    VEC_PUSH(labels, {atom_new(key), atom_new(value)});
}

bool labels_equal(const labels_t *a, const labels_t *b)
{
    if (a == b)
        return true;
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        const struct label *label = &a->items[i];
        equal = label->value ==
                (label->key == b->items[i].key ? b->items[i].value : labels_get(b, label->key));
    }
    return equal;
}

void labels_copy(labels_t *to, const labels_t *from)
{
    labels_t copy = {0};
    VEC_RESERVE(&copy, from->count);
    VEC_EACH (label, from)
        VEC_PUSH(&copy, {atom_hold(label->key), atom_hold(label->value)});
    labels_clear(to);
    *to = copy;
}

void labels_clear(labels_t *labels)
{
    VEC_EACH (label, labels) {
        atom_drop(label->key);
        atom_drop(label->value);
    }
    VEC_CLEAR(labels);
}

struct shared_labels {
    labels_t labels;
    size_t references;
    struct label items[];
};

static struct map table;

const labels_t *labels_share(const labels_t *labels)
{
    static const labels_t none;
    size_t size = labels->count * sizeof(struct label);
    if (!size)
        return &none;
    struct shared_labels *shared = map_get_bytes(&table, labels->items, size);
    if (!shared) {
        shared = xmalloc(sizeof *shared + size);
        *shared = (struct shared_labels){{shared->items, labels->count}};
        for (size_t i = 0; i < labels->count; i++)
            shared->items[i] =
                (struct label){atom_hold(labels->items[i].key), atom_hold(labels->items[i].value)};
        map_put_bytes(&table, shared->items, size, shared);
    }
    shared->references++;
    return &shared->labels;
}

void labels_unshare(const labels_t *labels)
{
    struct shared_labels *shared = (struct shared_labels *)labels;
    if (!labels || !labels->count || --shared->references)
        return;
    map_remove_bytes(&table, shared->items, labels->count * sizeof(struct label));
    VEC_EACH (label, labels) {
        atom_drop(label->key);
        atom_drop(label->value);
    }
    free(shared);
    if (!table.count)
        map_clear(&table);
}

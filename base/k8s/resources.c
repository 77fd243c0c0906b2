#include "base/k8s/resources.h"

#include "base/shared.h"
#include "base/text.h"

enum { USUAL_COUNT = 3 }; /* Most sets have just cpu, memory and pods. */

static struct resource *entry_for(resources_t *set, atom_t name)
{
    struct resource *entry = resources_find(set, name);
    if (entry)
        return entry;
    size_t at = 0;
    while (at < set->count && strcmp(set->items[at].name, name) < 0)
        at++;
    VEC_RESERVE(set, USUAL_COUNT);
    VEC_INSERT(set, at, {.name = atom_hold(name)});
    return &set->items[at];
}

static void erase(resources_t *set, struct resource *entry)
{
    atom_drop(entry->name);
    VEC_ERASE(set, entry);
}

void resources_set(resources_t *set, const char *name, amount_t amount)
{
    atom_t atom = atom_new(name);
    entry_for(set, atom)->amount = amount;
    atom_drop(atom);
}

/* Nearly every sum is of pods with the same resource names. Returns how many entries it has added.
 */
static size_t add_to_same_names(resources_t *set, const resources_t *other, int times)
{
    size_t i = 0, kept = 0;
    struct resource *items = set->items;
    for (size_t both = MIN(set->count, other->count);
         i < both && items[i].name == other->items[i].name; i++) {
        amount_t sum = items[i].amount + other->items[i].amount * times;
        if (sum)
            items[kept++] = (struct resource){items[i].name, sum};
        else
            atom_drop(items[i].name);
    }
    if (kept < i) {
        memmove(items + kept, items + i, (set->count - i) * sizeof *items);
        set->count -= (uint32_t)(i - kept);
    }
    return i;
}

void resources_add(resources_t *set, const resources_t *other, int times)
{
    size_t i = add_to_same_names(set, other, times);
    /* The first sum is a copy, and needs no search for each name's place. */
    if (!set->count && times) {
        VEC_RESERVE(set, other->count);
        for (; i < other->count && other->items[i].amount; i++)
            set->items[set->count++] =
                (struct resource){atom_hold(other->items[i].name), other->items[i].amount * times};
    }
    for (; i < other->count; i++) {
        struct resource *entry = entry_for(set, other->items[i].name);
        entry->amount += other->items[i].amount * times;
        if (!entry->amount)
            erase(set, entry);
    }
}

void resources_raise(resources_t *set, const resources_t *other)
{
    VEC_EACH (floor, other) {
        struct resource *entry = entry_for(set, floor->name);
        entry->amount = MAX(entry->amount, floor->amount);
    }
}

void resources_round(resources_t *set)
{
    for (size_t i = set->count; i-- > 0;) {
        struct resource *entry = &set->items[i];
        if (!entry->amount)
            erase(set, entry);
        else if (!text_equal(entry->name, "cpu"))
            entry->amount = amount_round_up(entry->amount);
    }
}

bool resources_any_positive(const resources_t *set)
{
    VEC_EACH (entry, set) {
        if (entry->amount > 0)
            return true;
    }
    return false;
}

bool resources_within(const resources_t *set, const resources_t *limit)
{
    VEC_EACH (entry, set) {
        if (entry->amount > resources_get(limit, entry->name))
            return false;
    }
    return true;
}

bool resources_equal(const resources_t *a, const resources_t *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = a->items[i].name == b->items[i].name && a->items[i].amount == b->items[i].amount;
    return equal;
}

void resources_key(const resources_t *set, struct buffer *key)
{
    BUFFER_VALUE(key, set->count);
    VEC_EACH (entry, set) {
        BUFFER_VALUE(key, entry->name);
        BUFFER_VALUE(key, entry->amount);
    }
}

void resources_copy(resources_t *to, const resources_t *from)
{
    resources_t copy = {0};
    VEC_RESERVE(&copy, from->count);
    VEC_EACH (entry, from)
        VEC_PUSH(&copy, {atom_hold(entry->name), entry->amount});
    resources_clear(to);
    *to = copy;
}

void resources_clear(resources_t *set)
{
    VEC_EACH (entry, set)
        atom_drop(entry->name);
    VEC_CLEAR(set);
}

char *resource_kind(const char *name)
{
    return xstrndup(name, (size_t)resource_kind_size(name));
}

bool resource_same_kind(const char *a, const char *b)
{
    return strncmp(a, b, (size_t)resource_kind_size(a) + 1) == 0;
}

void resources_set_flavored(resources_t *set, const char *name, const char *flavor, amount_t amount)
{
    SCOPED_TEXT char *flavored = xasprintf("%s@%s", name, flavor);
    resources_set(set, flavored, amount);
}

bool resource_is_bytes(const char *name)
{
    size_t size = (size_t)resource_kind_size(name), end = strlen("storage");
    return (size == strlen("memory") && text_starts(name, "memory")) ||
           (size >= end && text_starts(name + size - end, "storage")) ||
           text_starts(name, "hugepages-");
}

struct quantity_text resource_format(const char *name, amount_t amount)
{
    return quantity_format(amount, resource_is_bytes(name));
}

void resources_describe(const resources_t *set, const char *except, struct buffer *out)
{
    const char *separator = "";
    VEC_EACH (entry, set) {
        if (text_equal(entry->name, except))
            continue;
        buffer_printf(out, "%s%s %s", separator, entry->name,
                      resource_format(entry->name, entry->amount).text);
        separator = ", ";
    }
}

struct shared_resources {
    struct shared shared;
    resources_t set;
};

static struct map table;

const resources_t *resources_share(const resources_t *set)
{
    SCOPED_BUFFER struct buffer key = {0};
    resources_key(set, &key);
    struct shared_resources *copy =
        shared_ensure(&table, buffer_text(&key), key.size, sizeof *copy);
    if (copy->shared.references == 1)
        resources_copy(&copy->set, set);
    return &copy->set;
}

void resources_unshare(const resources_t *set)
{
    struct shared_resources *copy = link_owner(set, offsetof(struct shared_resources, set));
    if (!copy || !shared_drop(&copy->shared))
        return;
    resources_clear(&copy->set);
    free(copy);
    if (!table.count)
        map_clear(&table);
}

/* libFuzzer's entry points, for the target that $MONOQ_FUZZ names. Most changes to bytes only break
 * the syntax, so readers of trees mostly get changes to values. */
#include "base/doc/json.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t size_max, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

enum { TEXT_SIZE_MAX = 4096, PLACES = 1024, WISHES_MAX = 32, CANDIDATES = 6, INSTANTS_MAX = 8 };

static const struct target *target;
static unsigned dice;

/* What is known of the values under one key, wherever they are. */
static struct place {
    size_t changes;
    char wishes[WISHES_MAX][64]; /* Keys that a reader looked for there and did not find. */
} places[PLACES];
static bool is_listening;

static const char *const edges[] = {
    "",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1m",
    "100%",
    "0%",
    "2147483647",
    "0s",
    "1ms",
    "1s",
    "1h",
    "876000h",
    "8Ei",
    "1e99",
    "true",
    "false",
    "9223372036854775807",
    "root",
    "root.",
    "a/b",
    "*",
    ".",
    "é",
    "%s",
    "default",
    "pods",
    "-9223372036854775808",
    "0001-01-01T00:00:00Z",
    "9999-12-31T23:59:59Z",
    "-2147483648",
    "4294967296",
};

static struct place *place_of(const struct tree *tree)
{
    const char *key = *tree->key || !tree->parent ? tree->key : tree->parent->key;
    return &places[hash_bytes(key, strlen(key)) % PLACES];
}

struct tree *real_tree_entry(const struct tree *map, const char *key,
                             size_t size) __asm__("__real_tree_entry");
struct tree *wrap_tree_entry(const struct tree *map, const char *key,
                             size_t size) __asm__("__wrap_tree_entry");

/* Notes the keys that readers look for, so that they teach the mutator their schema. */
struct tree *wrap_tree_entry(const struct tree *map, const char *key, size_t size)
{
    struct tree *found = real_tree_entry(map, key, size);
    if (!found && is_listening && tree_is(map, TREE_MAP)) {
        /* Keys take turns in a slot, so that none is crowded out for good. */
        char *wish = place_of(map)->wishes[(hash_bytes(key, size) + dice) % WISHES_MAX];
        snprintf(wish, sizeof places[0].wishes[0], "%.*s", (int)size, key);
    }
    return found;
}

struct tree *real_tree_at(const struct tree *map, const char *path) __asm__("__real_tree_at");
struct tree *wrap_tree_at(const struct tree *map, const char *path) __asm__("__wrap_tree_at");
const char *wrap_tree_text_at(const struct tree *map,
                              const char *path) __asm__("__wrap_tree_text_at");

struct tree *wrap_tree_at(const struct tree *map, const char *path)
{
    struct tree *found = real_tree_at(map, path);
    if (!found && is_listening) {
        SCOPED_TEXT char *keys = xstrdup(path);
        for (char *rest = keys, *key; map && (key = strsep(&rest, "."));)
            map = wrap_tree_entry(map, key, strlen(key));
    }
    return found;
}

const char *wrap_tree_text_at(const struct tree *map, const char *path)
{
    return tree_text(wrap_tree_at(map, path));
}

int LLVMFuzzerInitialize(int *count UNUSED, char ***arguments UNUSED)
{
    target = target_find(getenv("MONOQ_FUZZ"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    is_listening = target->reads_trees && dice % 8 == 0;
    target_run(target, data, size);
    is_listening = false;
    return 0;
}

static size_t roll(size_t sides)
{
    return (size_t)rand_r(&dice) % sides;
}

/* Returns the documents as one list, or NULL if there are none. */
static struct tree *parse(const uint8_t *data, size_t size)
{
    SCOPED_TEXT char *text = xstrndup((const char *)data, size);
    SCOPED(documents_clear) documents_t documents = {0};
    if (!target->reads_trees || !documents_read(text, &documents) || !documents.count)
        return NULL;
    struct tree *all = tree_add_list(NULL, NULL);
    VEC_EACH (document, &documents)
        tree_add_copy(all, NULL, *document);
    return all;
}

/* Returns 0 if the text does not fit. */
static size_t print(const struct tree *all, uint8_t *out, size_t size_max)
{
    SCOPED_BUFFER struct buffer text = {0};
    TREE_EACH (document, all) {
        buffer_add(&text, text.size ? "\n---\n" : "");
        json_write(document, &text);
    }
    if (text.size > size_max)
        return 0;
    memcpy(out, buffer_text(&text), text.size);
    return text.size;
}

static void sample(const struct tree *tree, const char *key, struct tree **chosen, size_t *seen)
{
    TREE_EACH (child, tree) {
        if ((!key || text_equal(child->key, key)) && roll(++*seen) == 0)
            *chosen = child;
        sample(child, key, chosen, seen);
    }
}

/* Picks any value below `tree`, with this key if one is given. Returns NULL if there is none. */
static struct tree *pick(const struct tree *tree, const char *key)
{
    struct tree *chosen = NULL;
    sample(tree, key, &chosen, &(size_t){0});
    return chosen;
}

static void graft(struct tree *parent, const char *key, const struct tree *value)
{
    SCOPED_TREE struct tree *copy = tree_add_copy(NULL, key, value);
    if (parent->kind == TREE_MAP)
        tree_set_copy(parent, copy->key, copy);
    else if (parent->kind == TREE_LIST)
        tree_add_copy(parent, NULL, copy);
}

static char *mutate_text(const char *text)
{
    char *bytes = xcalloc(TEXT_SIZE_MAX + 1, 1);
    size_t size = strnlen(text, TEXT_SIZE_MAX);
    memcpy(bytes, text, size);
    bytes[LLVMFuzzerMutate((uint8_t *)bytes, MAX(size, 1), MIN(size + 64, TEXT_SIZE_MAX))] = '\0';
    return bytes;
}

static struct tree *new_value(const struct tree *all, const struct tree *old)
{
    const struct tree *other = roll(2) ? pick(all, old->key) : NULL;
    switch (roll(8)) {
    case 0:
        return tree_add(NULL, NULL, (enum tree_kind[]){TREE_NULL, TREE_LIST, TREE_MAP}[roll(3)],
                        NULL);
    case 1:
    case 2:
        return tree_add_copy(NULL, NULL, other ? other : pick(all, NULL));
    case 3:
    case 4:
    case 5:
        return tree_add_text(NULL, NULL, edges[roll(ARRAY_COUNT(edges))]);
    default: {
        SCOPED_TEXT char *text = mutate_text(text_or(tree_text(old), ""));
        return tree_add_text(NULL, NULL, text);
    }
    }
}

/* Prefers rarely changed keys. Otherwise most changes would go to the names and kinds that every
 * object has. */
static struct tree *pick_neglected(const struct tree *all)
{
    struct tree *best = pick(all, NULL);
    for (size_t left = roll(2 * (size_t)CANDIDATES); left; left--) {
        struct tree *other = pick(all, NULL);
        best = place_of(other)->changes < place_of(best)->changes ? other : best;
    }
    place_of(best)->changes++;
    return best;
}

static bool grant_wish(const struct tree *all, struct tree *map)
{
    const char *key = place_of(map)->wishes[roll(WISHES_MAX)];
    if (map->kind != TREE_MAP || !*key)
        return false;
    SCOPED_TREE struct tree *blank = tree_add_map(NULL, key);
    SCOPED_TREE struct tree *value = roll(4) ? new_value(all, blank) : tree_add_list(NULL, NULL);
    if (tree_is(value, TREE_LIST) && !value->first)
        tree_add_map(value, NULL);
    graft(map, key, value);
    return true;
}

static void mutate(struct tree *all);

/* Records are JSON inside a string. Returns false if the value is not. */
static bool mutate_inside(struct tree *value)
{
    const char *text = text_or(tree_text(value), "");
    SCOPED_TREE struct tree *inner = *text && strchr("{[", *text) ? json_parse_text(text) : NULL;
    if (!tree_first(inner))
        return false;
    mutate(inner);
    SCOPED_BUFFER struct buffer written = {0};
    json_write(inner, &written);
    SCOPED_TREE struct tree *replacement = tree_add_text(NULL, NULL, written.data);
    graft(value->parent, value->key, replacement);
    return true;
}

static void mutate(struct tree *all)
{
    struct tree *old = pick_neglected(all), *parent = old->parent;
    if (roll(8) && mutate_inside(old))
        return;
    if (roll(3) == 0 && grant_wish(all, old->kind == TREE_MAP ? old : parent))
        return;
    size_t way = roll(8);
    if (way == 0) {
        tree_free(old);
        return;
    }
    SCOPED_TREE struct tree *value = new_value(all, old);
    SCOPED_TEXT char *key = way == 1 ? mutate_text(roll(2) ? old->key : "") : xstrdup(old->key);
    if (way > 2)
        tree_free(old);
    graft(parent, key, value);
}

/* Replaces manifests by the objects that they lead to, or as many as fit. Returns 0 if none does.
 */
static size_t replace_by_state(uint8_t *data, size_t size, size_t size_max)
{
    SCOPED_TEXT char *text = xstrndup((const char *)data, size);
    SCOPED_TREE struct tree *all = cluster_dump(text, 1 + roll(INSTANTS_MAX));
    size_t printed = 0;
    while (tree_first(all) && !(printed = print(all, data, size_max))) {
        struct tree *object = pick(all, NULL);
        while (object->parent != all)
            object = object->parent;
        tree_free(object);
    }
    return printed;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    dice = seed;
    bool is_state = memmem(data, size, "resourceVersion", strlen("resourceVersion"));
    size_t replaced =
        target->reads_state && !is_state && !roll(8) ? replace_by_state(data, size, size_max) : 0;
    if (replaced)
        return replaced;
    SCOPED_TREE struct tree *all = roll(8) ? parse(data, size) : NULL;
    if (all)
        mutate(all);
    size_t printed = all ? print(all, data, size_max) : 0;
    return printed ? printed : LLVMFuzzerMutate(data, size, size_max);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t size_max, unsigned seed)
{
    dice = seed;
    SCOPED_TREE struct tree *all = parse(data, size);
    SCOPED_TREE struct tree *donor = all ? parse(other, other_size) : NULL;
    if (!donor) {
        size_t head = roll(MIN(size, size_max) + 1),
               tail = roll(MIN(other_size, size_max - head) + 1);
        memcpy(out, data, head);
        memcpy(out + head, other + other_size - tail, tail);
        return head + tail;
    }
    /* A value goes under a key of the same name as its old parent's, so that features of two inputs
     * meet. */
    const struct tree *value = pick(donor, NULL);
    while (value->parent != donor && (!*value->parent->key || !roll(3)))
        value = value->parent;
    struct tree *home = value->parent == donor ? NULL : pick(all, value->parent->key);
    while (!home && value->parent != donor)
        value = value->parent;
    graft(home ? home : all, value->key, value);
    return print(all, out, size_max);
}

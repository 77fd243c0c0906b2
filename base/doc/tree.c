#include "base/doc/tree.h"

#include "base/map.h"
#include "base/text.h"

/* Freed values are kept for reuse, since trees are made and freed in bursts that are larger than
 * malloc's own caches. That saves about 7 % of a simulation's instructions. Under the sanitizer
 * nothing is kept, so that it sees every use after a free. */
#ifdef __SANITIZE_ADDRESS__
enum { SPARES_MAX = 0 };
#else
enum { SPARES_MAX = 256 };
#endif
enum { SIZE_STEP = 16, SIZE_CLASSES = 10, MALLOC_OVERHEAD = 8, KEY_TAG_MAX = UINT8_MAX };

static struct {
    struct tree *first;
    int count;
} spares[SIZE_CLASSES];

static struct tree *allocate(size_t size, uint8_t *size_class)
{
    size_t steps = (size + MALLOC_OVERHEAD + SIZE_STEP - 1) / SIZE_STEP;
    *size_class = steps < SIZE_CLASSES && SPARES_MAX ? (uint8_t)steps : 0;
    struct tree *spare = spares[*size_class].first;
    if (!spare)
        return xmalloc(*size_class ? steps * SIZE_STEP - MALLOC_OVERHEAD : size);
    spares[*size_class].first = spare->next;
    spares[*size_class].count--;
    return spare;
}

static void release(struct tree *tree)
{
    if (!tree->size_class || spares[tree->size_class].count == SPARES_MAX) {
        free(tree);
        return;
    }
    tree->next = spares[tree->size_class].first;
    spares[tree->size_class].first = tree;
    spares[tree->size_class].count++;
}

/* Most keys are so short that a call of memcmp costs more than two overlapping words. */
static bool bytes_equal(const char *a, const char *b, size_t size)
{
    if (size >= 8 && size <= 16)
        return memcmp(a, b, 8) == 0 && memcmp(a + size - 8, b + size - 8, 8) == 0;
    if (size >= 4 && size < 8)
        return memcmp(a, b, 4) == 0 && memcmp(a + size - 4, b + size - 4, 4) == 0;
    return memcmp(a, b, size) == 0;
}

static size_t key_size_of(const struct tree *tree)
{
    return tree->key_tag < KEY_TAG_MAX ? tree->key_tag : strlen(tree->key);
}

struct tree *tree_entry(const struct tree *map, const char *key, size_t size)
{
    if (!tree_is(map, TREE_MAP))
        return NULL;
    size_t tag = MIN(size, KEY_TAG_MAX);
    TREE_EACH (child, map) {
        if (child->key_tag == tag && child->key[0] == key[0] &&
            (tag < KEY_TAG_MAX || strlen(child->key) == size) &&
            bytes_equal(child->key, key, size)) {
            child->is_read = true;
            return child;
        }
    }
    return NULL;
}

void tree_mark_used(const struct tree *tree)
{
    if (tree)
        ((struct tree *)tree)->is_used = true;
}

const struct tree *tree_get_or(const struct tree *map, const char *key)
{
    const struct tree *value = tree_get(map, key);
    return value ? value : map;
}

struct tree *tree_at(const struct tree *map, const char *path)
{
    for (const char *end; map; path = end + 1) {
        end = strchrnul(path, '.');
        struct tree *value = tree_entry(map, path, (size_t)(end - path));
        if (!*end)
            return tree_is(value, TREE_NULL) ? NULL : value;
        map = value;
    }
    return NULL;
}

const char *tree_text_at(const struct tree *map, const char *path)
{
    return tree_text(tree_at(map, path));
}

struct tree *tree_find(const struct tree *list, const char *key, const char *text)
{
    TREE_EACH (item, list) {
        if (text_equal(tree_text(tree_get(item, key)), text))
            return item;
    }
    return NULL;
}

size_t tree_count(const struct tree *tree)
{
    size_t count = 0;
    TREE_EACH (child, tree)
        count++;
    return count;
}

static void copy_terminated(char *to, const char *from, size_t size)
{
    if (size)
        memcpy(to, from, size);
    to[size] = '\0';
}

struct tree *tree_add_sized(struct tree *parent, const char *key, size_t key_size,
                            enum tree_kind kind, const char *text, size_t text_size)
{
    uint8_t size_class = 0;
    struct tree *tree =
        allocate(sizeof *tree + key_size + 1 + (text ? text_size + 1 : 0), &size_class);
    *tree = (struct tree){.parent = parent,
                          .text = text ? tree->key + key_size + 1 : NULL,
                          .line = parent ? parent->line : 0,
                          .kind = kind,
                          .key_tag = (uint8_t)MIN(key_size, KEY_TAG_MAX),
                          .size_class = size_class};
    copy_terminated(tree->key, key, key_size);
    if (text)
        copy_terminated(tree->key + key_size + 1, text, text_size);
    if (parent && !parent->first && (parent->kind < TREE_LIST || key_size)) {
        parent->kind = key ? TREE_MAP : TREE_LIST;
        parent->last = NULL; /* The union held the scalar's text. */
    }
    if (parent) {
        *(parent->last ? &parent->last->next : &parent->first) = tree;
        parent->last = tree;
    }
    return tree;
}

struct tree *tree_add_int(struct tree *parent, const char *key, int64_t number)
{
    char text[24] = "", *at = &text[sizeof text - 1];
    for (uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number; rest || !*at;
         rest /= 10)
        *--at = (char)('0' + rest % 10);
    if (number < 0)
        *--at = '-';
    return tree_add(parent, key, TREE_NUMBER, at);
}

struct tree *tree_add_real(struct tree *parent, const char *key, double number)
{
    SCOPED_TEXT char *text = xasprintf("%.10g", number);
    return tree_add(parent, key, TREE_NUMBER, text);
}

struct tree *tree_add_bool(struct tree *parent, const char *key, bool value)
{
    return tree_add(parent, key, TREE_BOOL, value ? "true" : "false");
}

static struct tree *copy_sized(struct tree *parent, const char *key, size_t key_size,
                               const struct tree *from)
{
    const char *text = tree_text(from);
    struct tree *copy =
        tree_add_sized(parent, key, key_size, from->kind, text, text ? strlen(text) : 0);
    copy->line = from->line;
    copy->is_block = from->is_block;
    TREE_EACH (child, from)
        copy_sized(copy, child->key, key_size_of(child), child);
    return copy;
}

struct tree *tree_add_copy(struct tree *parent, const char *key, const struct tree *from)
{
    return from ? copy_sized(parent, key, key ? strlen(key) : 0, from) : NULL;
}

struct tree *tree_ensure(struct tree *map, const char *path, enum tree_kind kind)
{
    size_t size = strcspn(path, ".");
    enum tree_kind wanted = path[size] ? TREE_MAP : kind;
    struct tree *child = tree_entry(map, path, size);
    if (!tree_is(child, wanted)) {
        SCOPED_TEXT char *key = xstrndup(path, size);
        tree_free(child);
        child = tree_add(map, key, wanted, NULL);
    }
    return path[size] ? tree_ensure(child, path + size + 1, kind) : child;
}

/* The setters add before they free, since the new value may point into the old. */
void tree_set_text(struct tree *map, const char *key, const char *text)
{
    struct tree *old = tree_entry(map, key, strlen(key));
    tree_add_text(map, key, text);
    tree_free(old);
}

void tree_set_int(struct tree *map, const char *key, int64_t number)
{
    tree_unset(map, key);
    tree_add_int(map, key, number);
}

void tree_set_copy(struct tree *map, const char *key, const struct tree *from)
{
    struct tree *old = tree_entry(map, key, strlen(key));
    tree_add_copy(map, key, from);
    tree_free(old);
}

void tree_unset(struct tree *map, const char *key)
{
    tree_free(tree_entry(map, key, strlen(key)));
}

uint64_t tree_hash(const struct tree *tree)
{
    return tree_hash_without(tree, NULL);
}

uint64_t tree_hash_without(const struct tree *tree, const char *key)
{
    const char *text = tree_text(tree);
    uint64_t hash = text ? hash_bytes(text, strlen(text)) : 0, position = 0;
    TREE_EACH (child, tree) {
        bool in_list = tree->kind == TREE_LIST;
        uint64_t pair[] = {in_list ? position++ : hash_bytes(child->key, key_size_of(child)),
                           tree_hash_without(child, key)};
        if (in_list || (pair[1] && !text_equal(child->key, key)))
            hash += hash_bytes(pair, sizeof pair);
    }
    return hash;
}

void tree_describe_path(const struct tree *tree, struct buffer *out)
{
    if (!tree || !tree->parent)
        return;
    tree_describe_path(tree->parent, out);
    const char *name = tree_text(tree_get(tree, "name"));
    if (tree->parent->kind == TREE_MAP) {
        buffer_printf(out, "%s%.*s", tree->parent->parent ? "." : "", (int)text_fit(tree->key, 100),
                      tree->key);
    } else if (!text_is_empty(name)) {
        buffer_printf(out, "[%.*s]", (int)text_fit(name, 70), name);
    } else {
        size_t position = 0;
        for (const struct tree *item = tree->parent->first; item != tree; item = item->next)
            position++;
        buffer_printf(out, "[%zu]", position);
    }
}

struct tree *tree_detach(struct tree *tree)
{
    struct tree *parent = tree->parent, *previous = NULL;
    if (!parent)
        return tree;
    for (struct tree *child = parent->first; child != tree; child = child->next)
        previous = child;
    *(previous ? &previous->next : &parent->first) = tree->next;
    if (parent->last == tree)
        parent->last = previous;
    tree->parent = tree->next = NULL;
    return tree;
}

static void free_detached(struct tree *tree)
{
    for (struct tree *child = tree->first, *next = NULL; child; child = next) {
        next = child->next;
        free_detached(child);
    }
    release(tree);
}

void tree_free(struct tree *tree)
{
    if (tree)
        free_detached(tree_detach(tree));
}

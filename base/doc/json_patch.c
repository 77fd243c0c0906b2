#include "base/doc/json_patch.h"

#include "base/text.h"

struct patch {
    struct tree *steps;
    struct buffer path;
};

/* Appends a key to the path, and returns the size at which to cut it off again. */
static size_t enter(struct patch *patch, const char *key)
{
    size_t size = patch->path.size;
    buffer_add(&patch->path, "/");
    for (; *key; key++) {
        if (*key == '~' || *key == '/')
            buffer_add(&patch->path, *key == '~' ? "~0" : "~1");
        else
            buffer_append(&patch->path, key, 1);
    }
    return size;
}

static void add_step(struct patch *patch, const char *op, const struct tree *value)
{
    struct tree *step = tree_add_map(patch->steps, NULL);
    tree_add_text(step, "op", op);
    tree_add_text(step, "path", buffer_text(&patch->path));
    tree_add_copy(step, "value", value);
}

static void compare(struct patch *patch, const struct tree *before, const struct tree *after);

static void compare_at(struct patch *patch, const char *key, const struct tree *before,
                       const struct tree *after)
{
    size_t size = enter(patch, key);
    compare(patch, before, after);
    buffer_truncate(&patch->path, size);
}

/* A copy keeps the order of its keys, so only those that were edited are searched for. */
static void compare_maps(struct patch *patch, const struct tree *before, const struct tree *after)
{
    const struct tree *next = after->first;
    TREE_EACH (old, before) {
        bool is_in_step = next && text_equal(next->key, old->key);
        compare_at(patch, old->key, old,
                   is_in_step ? next : tree_entry(after, old->key, strlen(old->key)));
        if (is_in_step)
            next = next->next;
    }
    for (; next; next = next->next) {
        if (!tree_entry(before, next->key, strlen(next->key)))
            compare_at(patch, next->key, NULL, next);
    }
}

static void compare_lists(struct patch *patch, const struct tree *before, const struct tree *after)
{
    const struct tree *old = before->first;
    size_t index = 0;
    TREE_EACH (item, after) {
        SCOPED_TEXT char *key = xasprintf("%zu", index++);
        compare_at(patch, key, old, item);
        old = old ? old->next : NULL;
    }
    /* Each removal moves the next item to the same index. */
    for (; old; old = old->next) {
        SCOPED_TEXT char *key = xasprintf("%zu", index);
        compare_at(patch, key, old, NULL);
    }
}

static void compare(struct patch *patch, const struct tree *before, const struct tree *after)
{
    if (!before || !after)
        add_step(patch, after ? "add" : "remove", after);
    else if (before->kind != after->kind || !text_equal(tree_text(before), tree_text(after)))
        add_step(patch, "replace", after);
    else if (before->kind == TREE_MAP)
        compare_maps(patch, before, after);
    else if (before->kind == TREE_LIST)
        compare_lists(patch, before, after);
}

struct tree *json_patch_between(const struct tree *before, const struct tree *after)
{
    struct patch patch = {tree_add_list(NULL, NULL)};
    compare(&patch, before, after);
    buffer_clear(&patch.path);
    return patch.steps;
}

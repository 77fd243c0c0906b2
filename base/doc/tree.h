/* base/doc/tree.h: the one tree that YAML, JSON and libconfig are read into. Each value remembers
 * its line and its parent, so a message can name both line and field. Scalars keep their text.
 *
 * Lookups accept NULL and then return NULL, so a path can be followed without checks. They treat an
 * explicit null as absent, and cost O(keys). */
#pragma once

#include <string.h>

#include "base/buffer.h"

enum { TREE_DEPTH_MAX = 128 };

enum tree_kind { TREE_NULL, TREE_BOOL, TREE_NUMBER, TREE_TEXT, TREE_LIST, TREE_MAP };

struct tree {
    struct tree *parent, *next, *first;
    union {
        struct tree *last; /* The last child of a list or map. */
        const char *text;  /* The text of a scalar. */
    };
    uint32_t line;
    uint8_t kind;
    /* A reader has looked it up or taken its value, or has dealt with all of it; see fault_unread.
     */
    bool is_read : 1, is_used : 1;
    bool is_block : 1; /* The text is a literal block, so its lines are the file's next lines. */
    uint8_t key_tag; /* The key's length, up to 255, so that a lookup can skip most keys unread. */
    uint8_t size_class; /* For base/doc/tree.c. */
    char key[];         /* Empty outside a map. */
};

#define SCOPED_TREE SCOPED(drop_tree)
#define TREE_EACH(child, parent)                                                                   \
    for (struct tree *child = tree_first(parent); child; (child) = (child)->next)

static inline struct tree *tree_first(const struct tree *tree)
{
    return tree ? tree->first : NULL;
}

static inline bool tree_is(const struct tree *tree, enum tree_kind kind)
{
    return tree && tree->kind == kind;
}

/* Returns a scalar's text, and NULL for anything else. */
static inline const char *tree_text(const struct tree *tree)
{
    return tree && tree->kind != TREE_NULL && tree->kind < TREE_LIST ? tree->text : NULL;
}

/* Returns the value whose key is the first `size` bytes of `key`, even if it is null. */
struct tree *tree_entry(const struct tree *map, const char *key, size_t size);

/* This is inline, since the key is nearly always a literal and the map is often absent. */
static inline struct tree *tree_get(const struct tree *map, const char *key)
{
    struct tree *value = map ? tree_entry(map, key, strlen(key)) : NULL;
    return tree_is(value, TREE_NULL) ? NULL : value;
}
/* Returns the value at `key`, or the map if that is absent, as the place for a message. */
const struct tree *tree_get_or(const struct tree *map, const char *key);
/* Follows keys separated by dots. */
struct tree *tree_at(const struct tree *map, const char *path);
const char *tree_text_at(const struct tree *map, const char *path);
/* Returns the first map in `list` whose value at `key` is `text`. */
struct tree *tree_find(const struct tree *list, const char *key, const char *text);
/* Says that a reader has dealt with the value and all below it, so that none of it is reported as
 * unread. */
void tree_mark_used(const struct tree *tree);
size_t tree_count(const struct tree *tree);

/* These append a value to `parent` and lend it to the caller. With a NULL parent the caller owns
 * it. `key` is NULL in a list, and must be new to a map. Input may have a scalar where a map or
 * list belongs, or `[]` for `{}`; such a parent is converted. */
struct tree *tree_add_sized(struct tree *parent, const char *key, size_t key_size,
                            enum tree_kind kind, const char *text, size_t text_size);

static inline struct tree *tree_add(struct tree *parent, const char *key, enum tree_kind kind,
                                    const char *text)
{
    return tree_add_sized(parent, key, key ? strlen(key) : 0, kind, text, text ? strlen(text) : 0);
}

static inline struct tree *tree_add_map(struct tree *parent, const char *key)
{
    return tree_add(parent, key, TREE_MAP, NULL);
}

static inline struct tree *tree_add_list(struct tree *parent, const char *key)
{
    return tree_add(parent, key, TREE_LIST, NULL);
}

/* A NULL text adds a null. */
static inline struct tree *tree_add_text(struct tree *parent, const char *key, const char *text)
{
    return tree_add(parent, key, text ? TREE_TEXT : TREE_NULL, text);
}

struct tree *tree_add_int(struct tree *parent, const char *key, int64_t number);
/* It keeps ten digits. The number must be finite. */
struct tree *tree_add_real(struct tree *parent, const char *key, double number);
struct tree *tree_add_bool(struct tree *parent, const char *key, bool value);
/* Adds nothing if `from` is NULL. */
struct tree *tree_add_copy(struct tree *parent, const char *key, const struct tree *from);

/* Returns the map or list at a dotted path, and creates it if need be. */
struct tree *tree_ensure(struct tree *map, const char *path, enum tree_kind kind);
/* These replace what the key held. */
void tree_set_text(struct tree *map, const char *key, const char *text);
void tree_set_int(struct tree *map, const char *key, int64_t number);
void tree_set_copy(struct tree *map, const char *key, const struct tree *from);
void tree_unset(struct tree *map, const char *key);

/* The hash is the same for trees that differ only in key order, quoting, and keys whose values are
 * null or empty. */
uint64_t tree_hash(const struct tree *tree);
/* Leaves out one key, at any depth. */
uint64_t tree_hash_without(const struct tree *tree, const char *key);
/* Appends the path from the root, such as `spec.containers[main].image`. */
void tree_describe_path(const struct tree *tree, struct buffer *out);

/* Takes the tree out of its parent. The caller then owns it. */
struct tree *tree_detach(struct tree *tree);
void tree_free(struct tree *tree);

static inline void drop_tree(struct tree **tree)
{
    tree_free(*tree);
}

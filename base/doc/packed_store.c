/* A packed value is a tag, its line if that differs from its parent's, its key, and then either its
 * text or its children and an end mark. Each key and text is preceded by its size. A list or map
 * two levels down, such as spec.containers, is packed separately as a shared *branch*, and only a
 * reference stands in its place. */
#include "base/doc/packed_store.h"

#include "base/shared.h"
#include "base/vec.h"

/* A pod changes several times as it starts, and many start together. */
enum { OPEN_MAX = 256, OPENINGS_MAX = 8, BRANCH_DEPTH = 2 };

enum tag {
    TAG_KIND = 7,
    TAG_BLOCK = 8,
    TAG_LINE = 16, /* The line's distance from the parent's line follows. */
    TAG_NO_LINE = 32,
    TAG_BRANCH = 64,
    TAG_END = 128,
};

/* The addresses of the branches are followed by the bytes of the root. */
struct packed {
    struct packed_store *packed_store;
    uint32_t branch_count;
    struct shared *branches[];
};

typedef VEC(struct shared *) branches_t;

static void add_byte(struct buffer *out, unsigned byte)
{
    buffer_append(out, &(unsigned char){(unsigned char)byte}, 1);
}

/* Writes seven bits at a time, the lowest first. */
static void add_number(struct buffer *out, size_t number)
{
    for (; number > 0x7f; number >>= 7)
        add_byte(out, (unsigned)number | 0x80);
    add_byte(out, (unsigned)number);
}

static void add_text(struct buffer *out, const char *text, size_t size)
{
    add_number(out, size);
    buffer_append(out, text, size);
}

static struct shared *share_branch(struct packed_store *packed_store, const struct tree *tree);

/* If `branches` is NULL, the tree is packed in one piece. */
static void pack_value(struct packed_store *packed_store, const struct tree *tree, size_t depth,
                       branches_t *branches)
{
    struct buffer *out = branches ? &packed_store->root_bytes : &packed_store->branch_bytes;
    if (branches && depth == BRANCH_DEPTH && tree->first) {
        VEC_PUSH(branches, share_branch(packed_store, tree));
        add_byte(out, TAG_BRANCH);
        return;
    }
    uint32_t distance = tree->line - (tree->parent ? tree->parent->line : 0);
    unsigned line_tag = !distance ? 0 : tree->line ? TAG_LINE : TAG_NO_LINE;
    add_byte(out, tree->kind | (tree->is_block ? TAG_BLOCK : 0) | line_tag);
    if (line_tag == TAG_LINE)
        add_number(out, distance);
    add_text(out, tree->key, tree->key_tag < UINT8_MAX ? tree->key_tag : strlen(tree->key));
    if (tree_text(tree))
        add_text(out, tree->text, strlen(tree->text));
    TREE_EACH (child, tree)
        pack_value(packed_store, child, depth + 1, branches);
    if (tree->kind >= TREE_LIST)
        add_byte(out, TAG_END);
}

static struct shared *share_branch(struct packed_store *packed_store, const struct tree *tree)
{
    struct buffer *bytes = &packed_store->branch_bytes;
    buffer_truncate(bytes, 0);
    pack_value(packed_store, tree, BRANCH_DEPTH, NULL);
    struct shared *branch = shared_find(&packed_store->branches, bytes->data, bytes->size);
    if (!branch) {
        branch = xmalloc(sizeof *branch);
        shared_add(branch, &packed_store->branches, bytes->data, bytes->size);
    }
    return branch;
}

static struct packed *pack(struct packed_store *packed_store, const struct tree *tree)
{
    branches_t branches = {0};
    buffer_truncate(&packed_store->root_bytes, 0);
    pack_value(packed_store, tree, 0, &branches);
    struct packed *packed =
        xmalloc(sizeof *packed + branches.count * sizeof(void *) + packed_store->root_bytes.size);
    *packed = (struct packed){packed_store, (uint32_t)branches.count};
    for (size_t i = 0; i < branches.count; i++)
        packed->branches[i] = branches.items[i];
    memcpy(packed->branches + branches.count, packed_store->root_bytes.data,
           packed_store->root_bytes.size);
    VEC_CLEAR(&branches);
    return packed;
}

static void packed_free(struct packed *packed)
{
    for (size_t i = 0; packed && i < packed->branch_count; i++) {
        if (shared_drop(packed->branches[i]))
            free(packed->branches[i]);
    }
    free(packed);
}

struct cursor {
    const char *at;
    struct shared *const *branch;
};

static size_t take_number(struct cursor *cursor)
{
    size_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*cursor->at++;
        number |= (size_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

static const char *take_text(struct cursor *cursor, size_t *size)
{
    *size = take_number(cursor);
    cursor->at += *size;
    return cursor->at - *size;
}

/* Returns NULL at an end mark. */
static struct tree *unpack_value(struct cursor *cursor, struct tree *parent)
{
    unsigned tag = (unsigned char)*cursor->at++;
    if (tag == TAG_END)
        return NULL;
    if (tag == TAG_BRANCH) {
        const struct shared *branch = *cursor->branch++;
        return unpack_value(&(struct cursor){branch->key, cursor->branch}, parent);
    }
    uint32_t distance = tag & TAG_LINE ? (uint32_t)take_number(cursor) : 0;
    enum tree_kind kind = tag & TAG_KIND;
    size_t key_size = 0, text_size = 0;
    const char *key = take_text(cursor, &key_size);
    const char *text = kind != TREE_NULL && kind < TREE_LIST ? take_text(cursor, &text_size) : NULL;
    struct tree *tree = tree_add_sized(parent, key, key_size, kind, text, text_size);
    tree->line = tag & TAG_NO_LINE ? 0 : tree->line + distance;
    tree->is_block = tag & TAG_BLOCK;
    while (kind >= TREE_LIST && unpack_value(cursor, tree))
        continue;
    return tree;
}

static struct tree *unpack(const struct packed *packed)
{
    const char *root = (const char *)(packed->branches + packed->branch_count);
    return unpack_value(&(struct cursor){root, packed->branches}, NULL);
}

void packed_tree_put(struct packed_tree *packed_tree, struct packed_store *packed_store,
                     struct tree *tree)
{
    packed_tree_clear(packed_tree);
    packed_tree->tree = tree;
    if (packed_store && tree)
        list_append(&packed_store->open, &packed_tree->link);
}

struct tree *packed_tree_get(const struct packed_tree *packed_tree)
{
    struct packed *packed = packed_tree->packed;
    if (!packed)
        return packed_tree->tree;
    /* Casting away const is safe, since unpacking does not change the tree's value. */
    struct packed_tree *opened = (struct packed_tree *)packed_tree;
    opened->tree = unpack(packed);
    opened->packed = NULL;
    if (++opened->openings < OPENINGS_MAX)
        list_append(&packed->packed_store->open, &opened->link);
    packed_free(packed);
    return opened->tree;
}

struct tree *packed_tree_copy(const struct packed_tree *packed_tree)
{
    return packed_tree->packed ? unpack(packed_tree->packed) : NULL;
}

struct tree *packed_tree_take(struct packed_tree *packed_tree)
{
    struct tree *tree = packed_tree_get(packed_tree);
    packed_tree->tree = NULL;
    packed_tree_clear(packed_tree);
    return tree;
}

void packed_tree_clear(struct packed_tree *packed_tree)
{
    list_remove(&packed_tree->link);
    tree_free(packed_tree->tree);
    packed_free(packed_tree->packed);
    *packed_tree = (struct packed_tree){0};
}

void packed_store_compact(struct packed_store *packed_store)
{
    while (packed_store->open.count > OPEN_MAX) {
        struct packed_tree *oldest = LIST_FIRST(&packed_store->open, struct packed_tree, link);
        list_remove(&oldest->link);
        oldest->packed = pack(packed_store, oldest->tree);
        tree_free(oldest->tree);
        oldest->tree = NULL;
    }
}

void packed_store_clear(struct packed_store *packed_store)
{
    map_clear(&packed_store->branches);
    buffer_clear(&packed_store->root_bytes);
    buffer_clear(&packed_store->branch_bytes);
}

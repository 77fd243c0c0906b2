/* base/doc/packed_store.h: holds trees that are kept for long and seldom read. All but the last few
 * that were used are packed into bytes, with equal branches shared, in about a tenth of the memory.
 * A tree that is used again and again stays unpacked. A zeroed store is empty. */
#pragma once

#include "base/doc/tree.h"
#include "base/list.h"
#include "base/map.h"

struct packed_store {
    struct list open; /* The unpacked trees that may be packed, oldest first. */
    struct map branches;
    struct buffer root_bytes, branch_bytes;
};

/* A zeroed one holds nothing. */
struct packed_tree {
    struct tree *tree; /* NULL while the tree is packed. */
    struct packed *packed;
    struct list_link link;
    unsigned openings;
};

/* Takes over the tree, and frees the one that was there. With a NULL store it is never packed. */
void packed_tree_put(struct packed_tree *packed_tree, struct packed_store *packed_store,
                     struct tree *tree);
/* Lends the tree, to read or change, until the next packed_store_compact. */
struct tree *packed_tree_get(const struct packed_tree *packed_tree);
/* Returns a copy, which the caller frees, and leaves the tree packed. Returns NULL if the tree is
 * not packed. */
struct tree *packed_tree_copy(const struct packed_tree *packed_tree);
/* Returns the tree, which the caller then owns, and leaves `packed_tree` empty. */
struct tree *packed_tree_take(struct packed_tree *packed_tree);
void packed_tree_clear(struct packed_tree *packed_tree);

void packed_store_compact(struct packed_store *packed_store);
/* The store must be empty. */
void packed_store_clear(struct packed_store *packed_store);

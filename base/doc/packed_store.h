/* base/doc/packed_store.h: trees that are kept for long and seldom read. All but the last few that
 * were used lie packed, with equal branches shared, in about a tenth of the memory. One that is
 * wanted again and again stays open. A zeroed shelf is empty. */
#pragma once

#include "base/doc/tree.h"
#include "base/list.h"
#include "base/map.h"

struct packed_store {
    struct list open; /* Those that may be packed, oldest first. */
    struct map branches;
    struct buffer root_bytes, branch_bytes;
};

/* A zeroed one holds nothing. */
struct packed_tree {
    struct tree *tree; /* NULL while it is packed. */
    struct packed *packed;
    struct list_link link;
    unsigned openings;
};

/* Takes over the tree, and frees what was there. With no shelf it is never packed. */
void packed_tree_put(struct packed_tree *packed_tree, struct packed_store *packed_store,
                     struct tree *tree);
/* Lends the tree, to read or change, until the shelf is next tidied. */
struct tree *packed_tree_get(const struct packed_tree *packed_tree);
/* For one look that leaves it packed: a copy, which the caller frees. NULL if it is open. */
struct tree *packed_tree_copy(const struct packed_tree *packed_tree);
/* Hands the tree over, and leaves nothing. */
struct tree *packed_tree_take(struct packed_tree *packed_tree);
void packed_tree_clear(struct packed_tree *packed_tree);

void packed_store_compact(struct packed_store *packed_store);
/* Once it is empty. */
void packed_store_clear(struct packed_store *packed_store);

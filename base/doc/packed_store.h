/* base/doc/packed_store.h: trees that are kept for long and seldom read. All but the last few that
 * were used lie packed, with equal branches shared, in about a tenth of the memory. One that is
 * wanted again and again stays open. A zeroed shelf is empty. */
#pragma once

#include "base/doc/tree.h"
#include "base/list.h"
#include "base/map.h"

struct shelf {
    struct list open; /* Those that may be packed, oldest first. */
    struct map branches;
    struct buffer root_bytes, branch_bytes;
};

/* A zeroed one holds nothing. */
struct shelved {
    struct tree *tree; /* NULL while it is packed. */
    struct packed *packed;
    struct list_link link;
    unsigned openings;
};

/* Takes over the tree, and frees what was there. With no shelf it is never packed. */
void shelved_put(struct shelved *shelved, struct shelf *shelf, struct tree *tree);
/* Lends the tree, to read or change, until the shelf is next tidied. */
struct tree *shelved_tree(const struct shelved *shelved);
/* For one look that leaves it packed: a copy, which the caller frees. NULL if it is open. */
struct tree *shelved_copy(const struct shelved *shelved);
/* Hands the tree over, and leaves nothing. */
struct tree *shelved_take(struct shelved *shelved);
void shelved_clear(struct shelved *shelved);

void shelf_tidy(struct shelf *shelf);
/* Once it is empty. */
void shelf_clear(struct shelf *shelf);

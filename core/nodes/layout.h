/* core/nodes/layout.h: the nodes in the order of their topology domains, and how many pods of one
 * shape the roomiest domain could take at most. */
#pragma once

#include "core/nodes/shape.h"
#include "core/quota/flavor.h"

/* The nodes that have all the levels, sorted by their values and then by name. */
struct layout {
    struct levels levels;
    uint64_t nodes_version;
    VEC(struct node *) nodes;
    VEC(uint32_t) slots; /* Theirs, so that a walk can skip nodes unread. */
    VEC(atom_t) values;  /* One for each level of each node, lent by the node. */
};

struct layouts {
    VEC(struct layout) recent; /* The last to be used comes first. */
    struct map room_bounds;
};

/* It lasts until the next call. O(1), unless the nodes have changed or these levels are new. */
const struct layout *layout_for(struct nodes *nodes, const struct levels *levels);
void layouts_clear(struct layouts *layouts);

static inline const atom_t *layout_values(const struct layout *layout, size_t position)
{
    return layout->values.items + position * layout->levels.count;
}

/* It goes by node rules and requests alone, so the filters may allow fewer. */
struct room_bound {
    struct shared shared;
    struct shape *shape;
    struct levels levels; /* Down to that of the domains; none for the whole cluster. */
    struct {
        int64_t pods;
        uint64_t counted; /* One more than the `when` for which it was counted. */
    } free, empty;
};

/* Returns a reference. */
struct room_bound *room_bound_for(struct shape *shape, const struct levels *levels);
/* NULL is allowed. */
void room_bound_drop(struct room_bound *bound);
/* In the room that is free. It is counted again, in O(nodes), only if `when` differs from the last
 * call's, so that must change whenever room is freed. */
int64_t room_bound_free(struct room_bound *bound, uint64_t when);
/* If nothing at all were on the nodes. */
int64_t room_bound_empty(struct room_bound *bound);

/* Holds what the index says of full nodes against the nodes themselves, also during trials. The
 * linker sends the planner's calls here. */
#include "core/nodes/nodes.h"
#include "tests/sim/violation.h"

typedef void full_finder(struct nodes *nodes, const resources_t *request, struct bitmap *full);
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
full_finder __real_node_index_find_full, __wrap_node_index_find_full;

void __wrap_node_index_find_full(struct nodes *nodes, const resources_t *request,
                                 struct bitmap *full)
{
    __real_node_index_find_full(nodes, request, full);
    VEC_EACH (node, &nodes->sorted) {
        if (bitmap_has(full, (*node)->slot) && node_room_for(*node, request, NULL))
            violation("the index takes %s for full, but it has room", (*node)->name);
    }
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

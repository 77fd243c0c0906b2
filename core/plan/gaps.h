/* core/plan/gaps.h: a single pod in a topology fills the smallest gap, so that
 * whole nodes and racks stay free for the jobs that need them. */
#pragma once

#include "core/plan/place.h"

/* Whether the pod is planned alone, and asks for a topology or has a flavor with one. */
bool gaps_are_filled_by(const struct placing *placing, const struct shape *shape);
/* Like score_best_node, but the room in each domain takes the place of the replicas' spread and the
 * node policy. A level that the pod names comes before packing too. O(nodes log nodes), or O(nodes)
 * while one node is being filled. */
struct node *gaps_find_node(const struct placing *placing, struct shape *shape);

/* core/plan/domain_room.h: how many pods of one kind each topology domain has room for.
 *
 * The counts only say where to try first. They are exact for like pods that need nothing but room.
 */
#pragma once

#include "core/plan/plan.h"

/* A node, and how many of the pods it could take. */
struct spot {
    struct node *node;
    int64_t room;
    size_t levels;
    atom_t values[TOPOLOGY_LEVELS_MAX + 1]; /* Its domain at each level, and last its name. */
};

struct domain {
    const struct spot *first, *end;
    size_t depth;  /* Its spots agree in so many values. */
    int64_t pods;  /* That it has room for. */
    int64_t room;  /* For pods in whole slices of `size`. */
    int64_t size;  /* 1 if no slices are counted at or below its level. */
    int64_t fails; /* It is known not to take this many pods; else 0. */
};

typedef VEC(struct domain) domains_t;
typedef VEC(struct member *) member_list_t;

struct census {
    struct plan *plan;
    const struct member *member;
    struct levels levels;
    slice_layers_t slices;       /* Lent. */
    const struct bitmap *within; /* NULL for all nodes. */
    bool even_full;              /* Nodes without room are listed too. */
    bool fills_gaps;             /* The pods may be far apart, and so take the smallest gaps. */

    VEC(struct spot) spots; /* These two are the result. The spots are sorted by their values. */
    struct domain all;
};

/* O(nodes). */
void census_take(struct census *census);
void census_clear(struct census *census);
/* Adds the parts of `whole` that differ in their first `depth` values. */
void census_split(const struct census *census, const struct domain *whole, size_t depth,
                  domains_t *parts);
/* The part that the node is in, or NULL. `node` may be NULL. O(log parts). */
struct domain *census_find(const struct census *census, const domains_t *parts,
                           const struct node *node);
/* Hints a node for each member, in their order, that is in a whole slice. The roomiest parts of the
 * domain are filled in turn, and the remainder goes to the tightest part that holds it. */
void census_hint(const struct census *census, const struct domain *domain,
                 const member_list_t *members);
/* False if the domain could not take so many pods even if the plan removed all that it may. */
bool census_may_clear(const struct census *census, const struct domain *domain, int64_t count);

static inline bool domain_holds(const struct domain *domain, int64_t count)
{
    return domain->pods >= count && domain->room + domain->size > count;
}

/* Whether it is still worth a try for so many pods. `domain` may be NULL. */
static inline bool domain_is_open(const struct domain *domain, int64_t count)
{
    return domain && (!domain->fails || count < domain->fails);
}

/* Of those that are open for `count`, the tightest that holds `wanted`, or else the roomiest. */
struct domain *domains_best(const domains_t *domains, int64_t count, int64_t wanted);
void domain_list_nodes(const struct domain *domain, struct bitmap *nodes);

/* Holds the search for a node's victims against one that keeps nothing and tries every node. The
 * linker sends the planner's calls here. */
#include "core/plan/node_costs.h"
#include "core/plan/victims.h"
#include "tests/sim/violation.h"

typedef struct node_costs *costs_taker(const struct plan *plan, const struct member *member,
                                       bool by_own_pods);
typedef struct node *node_finder(struct plan *plan, const struct member *member,
                                 struct node_search **kept);
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
costs_taker __real_node_costs_take, __wrap_node_costs_take;
node_finder __real_victims_for_node, __wrap_victims_for_node;

/* A plain search changes every node, so after it nothing that was kept is put to the test. */
enum { PLAIN_EVERY = 3 };

static bool is_plain;

/* What is found for a topology domain is never kept. */
static struct node_costs *take_afresh(const struct plan *plan, const struct member *member,
                                      bool by_own_pods)
{
    struct member_set *set = member_set_of(plan, member);
    const struct bitmap *within = set->within;
    struct bitmap all = {0};
    VEC_EACH (tier, &member->shape->cache->tiers)
        bitmap_add_all(&all, &tier->nodes);
    uint64_t work = plan->core->nodes.work;
    set->within = within ? within : &all;
    struct node_costs *costs = __real_node_costs_take(plan, member, by_own_pods);
    set->within = within;
    plan->core->nodes.work = work;
    bitmap_clear(&all);
    return costs;
}

struct node_costs *__wrap_node_costs_take(const struct plan *plan, const struct member *member,
                                          bool by_own_pods)
{
    if (is_plain)
        return take_afresh(plan, member, false);
    struct node_costs *kept = __real_node_costs_take(plan, member, by_own_pods),
                      *fresh = take_afresh(plan, member, by_own_pods);
    const struct candidate_node *a = node_costs_first(kept), *b = node_costs_first(fresh);
    while (a && b && a->node == b->node && memcmp(&a->bound, &b->bound, sizeof a->bound) == 0) {
        a = ORDERED_NEXT(a, struct candidate_node, link);
        b = ORDERED_NEXT(b, struct candidate_node, link);
    }
    if (a || b)
        violation("the kept order of nodes for %s is out of date", member->pod->name);
    node_costs_return(fresh);
    return kept;
}

/* Leaves the plan and the core as they were. */
static struct node *find_plainly(struct plan *plan, const struct member *member)
{
    struct nodes *nodes = &plan->core->nodes;
    uint64_t work = nodes->work, refused_by = nodes->refused_by;
    bool met_budget = plan->met_budget;
    int64_t review_ms = plan->review_ms;
    struct plan_mark mark = plan_mark(plan);
    SCOPED(node_search_free) struct node_search *search = NULL;
    is_plain = true;
    struct node *node = __real_victims_for_node(plan, member, &search);
    is_plain = false;
    plan_undo_to(plan, mark);
    plan->met_budget = met_budget;
    plan->review_ms = review_ms;
    nodes->work = work;
    nodes->refused_by = refused_by;
    return node;
}

struct node *__wrap_victims_for_node(struct plan *plan, const struct member *member,
                                     struct node_search **kept)
{
    static unsigned searches;
    /* A gang's later members go by the costs that were found for the earlier ones. */
    if (*kept || searches++ % PLAIN_EVERY)
        return __real_victims_for_node(plan, member, kept);
    const struct node *expected = find_plainly(plan, member);
    struct node *found = __real_victims_for_node(plan, member, kept);
    if (found != expected)
        violation("the search for victims for %s finds %s, and a plain one %s", member->pod->name,
                  found ? found->name : "no node", expected ? expected->name : "none");
    return found;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

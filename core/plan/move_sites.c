#include "core/plan/move_sites.h"

#include "core/plan/relocation.h"

/* For any other pod, where it fits depends on more than its requirements. */
static bool is_plain(const struct footprint *pod)
{
    return as_pod(pod) && pod->app && !pod->requirements->base && !pod->storage &&
           !selection_of(pod)->groups.count && !pod->requirements->pod_rules.count;
}

static bool has_destination(struct sites *sites, const struct footprint *pod)
{
    const struct requirements *failed = sites->unplaceable;
    if (failed && failed->nodes == pod->requirements->nodes &&
        resources_within(&failed->request, request_of(pod)))
        return false;
    SCOPED(shape_drop)
    struct shape *shape = shape_for(&sites->plan->core->nodes, pod, pod->requirements);
    if (score_best_node(shape, pod, &sites->destinations))
        return true;
    /* What is larger then has none either. */
    if (shape_needs_only_room(shape))
        sites->unplaceable = pod->requirements;
    return false;
}

/* Storage and others' rules only narrow where a pod fits, so a plain one speaks for them too. Until
 * one is met, the kind is taken to have a destination. */
static struct pod_kind kind_of(struct sites *sites, const struct node *node,
                               const struct requirements *requirements)
{
    int64_t number = counts_get(&sites->kind_numbers, requirements);
    if (number)
        return sites->kinds.items[number - 1];
    struct pod_kind kind = {dominant_share(sites->plan->core, &requirements->request, NULL), true};
    EACH_ON_NODE (pod, node) {
        if (pod->requirements != requirements || !is_plain(pod))
            continue;
        kind.has_destination = has_destination(sites, pod);
        VEC_PUSH(&sites->kinds, kind);
        counts_add(&sites->kind_numbers, requirements, sites->kinds.count);
        break;
    }
    return kind;
}

/* A move is an eviction, so it crosses no fence, and a borrower moves no pod that is guaranteed. */
static bool is_fair(const struct plan *plan, const struct footprint *pod)
{
    const struct queue *ours = plan->leader->footprint.app->queue, *theirs = pod->app->queue;
    if (ours == theirs)
        return true;
    const struct queue *our_side = queue_facing(ours, theirs);
    for (const struct queue *queue = ours; queue != our_side->parent; queue = queue->parent) {
        if (queue->spec.traits.preemption.fence)
            return false;
    }
    return queue_can_spare(queue_facing(theirs, ours), charge_of(pod)) ||
           (our_side->spec.quota.guaranteed.count &&
            queue_guarantee_fit(our_side, &our_side->account.usage, &plan->request,
                                !plan->placed) != GUARANTEE_EXCEEDED);
}

static enum stay_reason why_stays(struct sites *sites, const struct footprint *pod)
{
    if (is_plain(pod) && !kind_of(sites, pod->node, pod->requirements).has_destination)
        return STAY_NO_OTHER_NODE;
    enum stay_reason reason = move_guard(sites->plan, as_pod(pod), MOVE_MAKE_ROOM);
    return reason || !pod->app || is_fair(sites->plan, pod) ? reason : STAY_OTHER_QUEUE;
}

static int compare_movable(const void *left, const void *right)
{
    const struct movable *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->size, a->size),
                            COMPARE(b->pod->created_ms, a->pod->created_ms),
                            footprint_compare_age(a->pod, b->pod));
}

void site_judge(struct sites *sites, struct site *site)
{
    if (site->is_judged)
        return;
    site->is_judged = true;
    struct plan *plan = sites->plan;
    const struct shape *shape = sites->member->shape;
    plan->core->nodes.work += site->node->footprints.count * WORK_TO_CHARGE;
    node_find_shortage(site->node, &shape->requirements->request, &site->short_of);
    EACH_ON_NODE (pod, site->node) {
        if (!as_pod(pod) || pod->is_removed ||
            (shape_needs_only_room(shape) &&
             !VEC_ANY(lack, &site->short_of, resources_get(request_of(pod), lack->name))))
            continue;
        enum stay_reason reason = why_stays(sites, pod);
        if (reason)
            plan->stays[reason]++;
        else
            VEC_PUSH(&site->movable, {pod, dominant_share(plan->core, request_of(pod), NULL)});
    }
    VEC_SORT(&site->movable, compare_movable);
}

/* Raises the bounds to what it takes to mend this one shortage. False if nothing can. */
static bool bound_by(struct sites *sites, struct site *site, struct resource lack)
{
    amount_t freed = 0, largest = 0;
    double smallest = 1;
    sites->plan->core->nodes.work += site->node->footprints.count;
    VEC_EACH (pod, node_pods_by_age(site->node)) {
        struct pod_kind kind = kind_of(sites, site->node, pod->requirements);
        if (!kind.has_destination)
            continue;
        amount_t own = resources_get(&pod->requirements->request, lack.name);
        freed += own;
        largest = MAX(largest, own);
        smallest = MIN(smallest, kind.size);
    }
    if (freed < lack.amount || !largest)
        return false;
    size_t count = lack.amount <= largest ? 1 : (size_t)((lack.amount + largest - 1) / largest);
    double size = dominant_share(sites->plan->core, &(resources_t){&lack, 1}, NULL);
    site->least_pods = MAX(site->least_pods, count);
    site->least_size = MAX(site->least_size, MAX(size, (double)count * smallest));
    return true;
}

/* Returns the resource that moves cannot free enough of, or NULL. */
static const struct resource *find_bounds(struct sites *sites, struct site *site)
{
    const struct plan *plan = sites->plan;
    const struct node *node = site->node;
    VEC_EACH (wanted, &sites->member->shape->requirements->request) {
        /* Reservations do not move, though a unit's own are set aside. */
        amount_t reserved = plan->unit ? 0 : resources_get(&node->reserved, wanted->name),
                 whole = resources_get(&node->spec.allocatable, wanted->name),
                 lack = wanted->amount - whole + resources_get(&node->used, wanted->name);
        if (wanted->amount + reserved > whole ||
            (lack > 0 && plan->skips_sites &&
             !bound_by(sites, site, (struct resource){wanted->name, lack})))
            return wanted;
    }
    return NULL;
}

static void add_site(struct sites *sites, struct node *node)
{
    const struct requirements *requirements = sites->member->shape->requirements;
    struct site site = {node, node_rules_preference(requirements->nodes, node)};
    sites->plan->core->nodes.work += WORK_TO_JUDGE;
    const struct resource *unmet = find_bounds(sites, &site);
    VEC_EACH (wanted, &requirements->request) {
        if (!resources_find(&sites->lacked, wanted->name) &&
            (unmet ? wanted == unmet : wanted->amount > node_free_amount(node, wanted->name)))
            resources_set(&sites->lacked, wanted->name, wanted->amount);
    }
    if (unmet)
        return;
    if (!sites->plan->skips_sites)
        site_judge(sites, &site);
    VEC_PUSH(&sites->all, site);
}

void sites_find(struct sites *sites, struct plan *plan, const struct member *member)
{
    *sites = (struct sites){plan, member};
    const struct bitmap *within = member_placing(plan, member).within;
    move_find_destinations(plan, &sites->destinations);
    VEC_EACH (node, &plan->core->nodes.sorted) {
        if (filter_cache_allows(member->shape->cache, *node) &&
            (!within || bitmap_has(within, (*node)->slot)))
            add_site(sites, *node);
    }
}

void sites_clear(struct sites *sites)
{
    VEC_EACH (site, &sites->all) {
        resources_clear(&site->short_of);
        VEC_CLEAR(&site->movable);
    }
    VEC_CLEAR(&sites->all);
    VEC_CLEAR(&sites->kinds);
    bitmap_clear(&sites->destinations);
    counts_clear(&sites->kind_numbers);
    resources_clear(&sites->lacked);
}

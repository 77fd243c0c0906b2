#include "core/pending/accelerator_guarantee.h"
#include "core/pending/state.h"
#include "core/quota/cohort.h"

double dominant_share(const struct core *core, const resources_t *usage,
                      const resources_t *guaranteed)
{
    double share = 0;
    VEC_EACH (used, usage) {
        const struct resource *listed = guaranteed ? resources_find(guaranteed, used->name) : NULL;
        if (!listed && resource_flavor(used->name))
            continue;
        amount_t whole = listed ? listed->amount : resources_get(&core->nodes.capacity, used->name);
        share = MAX(share, whole ? amount_to_double(used->amount) / amount_to_double(whole) : 1);
    }
    return share;
}

int pending_compare_age(const struct pod_info *a, const struct pod_info *b)
{
    if (a->queued_ms != b->queued_ms)
        return COMPARE(a->queued_ms, b->queued_ms);
    int order = strcmp(a->footprint.name, b->footprint.name);
    return order ? order : strcmp(a->footprint.namespace, b->footprint.namespace);
}

static int compare_apps(const struct app *a, const struct app *b)
{
    if (a == b || a->queue->spec.traits.order == ORDER_AGE)
        return 0;
    int by_share = COMPARE(app_progress(a)->share, app_progress(b)->share);
    if (by_share)
        return by_share;
    return a->created_ms != b->created_ms ? COMPARE(a->created_ms, b->created_ms)
                                          : app_compare_names(a, b);
}

static double local_rank(const struct pod_info *pod)
{
    const struct past_usage *local_queue = pod->footprint.app->chain->local_queue;
    return local_queue ? local_queue->rank : 0;
}

bool pending_before(const struct pod_info *a, const struct pod_info *b)
{
    const struct queue_traits *traits = &a->footprint.app->queue->spec.traits;
    if (traits->by_local_queue && local_rank(a) != local_rank(b))
        return local_rank(a) < local_rank(b);
    int by_priority = COMPARE(b->footprint.priority, a->footprint.priority);
    if (by_priority && !traits->priority_last)
        return by_priority < 0;
    int order = compare_apps(a->footprint.app, b->footprint.app);
    if (!order && traits->order == ORDER_AGE)
        order = COMPARE(a->queued_ms, b->queued_ms);
    order = order ? order : by_priority;
    return (order ? order : pending_compare_age(a, b)) < 0;
}

int pending_compare(const void *left, const void *right)
{
    const struct pod_info *a = *(struct pod_info *const *)left,
                          *b = *(struct pod_info *const *)right;
    if (a->footprint.app->queue != b->footprint.app->queue)
        return strcmp(a->footprint.app->queue->spec.path, b->footprint.app->queue->spec.path);
    return pending_before(b, a) - pending_before(a, b);
}

static bool eclass_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return pending_before(CONTAINER_OF(a, struct equivalence_class, ready)->head,
                          CONTAINER_OF(b, struct equivalence_class, ready)->head);
}

static bool queue_before(const struct ordered_link *a_link, const struct ordered_link *b_link)
{
    const struct queue *a = CONTAINER_OF(a_link, struct queue, ready),
                       *b = CONTAINER_OF(b_link, struct queue, ready);
    int by_priority = COMPARE(b->priority, a->priority),
        by_share = FIRST_DIFFERENCE(COMPARE(b->is_within_guarantee, a->is_within_guarantee),
                                    COMPARE(a->share, b->share));
    const struct queue_traits *traits = &a->parent->spec.traits;
    bool share_decides = by_share && (!by_priority || traits->priority_last || traits->cohort);
    int order = share_decides ? by_share : by_priority;
    order = a->height != b->height ? COMPARE(a->height, b->height) : order;
    return (order ? order : pending_compare_age(a->head, b->head)) < 0;
}

static struct equivalence_class *first_ready(const struct queue *queue)
{
    return ORDERED_FIRST(&queue->ready_eclasses, struct equivalence_class, ready);
}

/* What the head would be charged, by quota alone. To look at nodes here would cost too much. */
static const resources_t *likely_charge(const struct equivalence_class *eclass)
{
    const struct pod_info *head = eclass->head;
    if (head->unit && eclass_unit_charge(eclass)->count)
        return eclass_unit_charge(eclass);
    if (eclass->choices.count <= 1)
        return eclass->choices.count ? choice_charge(eclass->choices.items)
                                     : charge_of(&head->footprint);
    const resources_t *admitted = NULL;
    VEC_EACH (choice, &eclass->choices) {
        const resources_t *charge = choice_charge(choice);
        if (cohort_contains(eclass->queue, eclass->queue, charge))
            return charge;
        if (admitted || !account_admits(head->footprint.app, charge, NULL))
            continue;
        if (!eclass->queue->spec.traits.fungibility.avoids_borrowing)
            return charge;
        admitted = charge;
    }
    return admitted ? admitted : choice_charge(eclass->choices.items);
}

/* In a cohort, the head that borrows least goes first. With fair sharing, a head that borrows
 * nothing goes first, and then the one whose queue would have the lowest share. */
static void rank_in_cohort(const struct core *core, struct queue *queue, const struct queue *child)
{
    const struct equivalence_class *eclass = first_ready(queue);
    const struct queue *leaf = queue->head->footprint.app->queue;
    if (!eclass && child->height != INT32_MAX && !core->policy->fair_sharing)
        queue->height = child->height;
    else if (!cohort_contains(queue, leaf, queue->head_charge))
        queue->height = INT32_MAX;
    else if (!core->policy->fair_sharing)
        queue->height = (int)(leaf->depth - queue->depth);
    queue->share =
        core->policy->fair_sharing ? cohort_share(queue, leaf, queue->head_charge, 1) : 0;
}

/* If so, the queue's guarantee gives the pod no right to go before those of its siblings. */
static bool borrows_accelerator(const struct core *core, const struct queue *queue,
                                const struct pod_info *pod, const resources_t *charge)
{
    return accelerator_is_borrowed(
        accelerator_guarantee_of(core, pod->footprint.app->queue, charge), queue->depth, charge);
}

/* A pod that may reclaim from any priority goes before the borrowers of its queue's siblings, or
 * one of them would start only to be evicted. System pods stay ahead of it, for the same reason. */
static int height_outside_cohort(const struct core *core, const struct queue *queue,
                                 const struct pod_info *pod, const resources_t *charge)
{
    const struct footprint *head = &pod->footprint;
    const struct queue *leaf = head->app->queue;
    if (leaf->spec.traits.cohort || leaf->spec.traits.preemption.reclaim != RECLAIM_ANY)
        return 0;
    bool reclaims = !head->disruption->never_preempts &&
                    queue_reclaimable_depths(leaf, charge, false) >> queue->depth & 1 &&
                    !borrows_accelerator(core, queue, pod, charge);
    return reclaims || is_system(head) ? -1 : 0;
}

/* A guarantee is owed whatever the past. In a cohort the height sees to that, and only a head that
 * would borrow goes by shares. */
static void add_past_share(const struct core *core, struct queue *queue, const struct queue *child)
{
    if (queue_is_in_cohort(queue)) {
        const struct queue *leaf = queue->head->footprint.app->queue;
        queue->is_within_guarantee = queue->height != INT32_MAX;
        if (!queue->is_within_guarantee)
            queue->share = cohort_share(queue, leaf, queue->head_charge, 1) + queue->past_share;
        return;
    }
    const struct equivalence_class *eclass = first_ready(queue);
    enum guarantee_fit fit =
        queue_guarantee_fit(queue, &queue->account.usage, queue->head_charge, 1);
    queue->is_within_guarantee =
        fit == GUARANTEE_NONE
            ? !eclass && child->is_within_guarantee
            : fit == GUARANTEE_HOLDS &&
                  !borrows_accelerator(core, queue, queue->head, queue->head_charge);
    queue->share += queue->past_share;
}

/* One Binding changes a queue's head and then its share, so it is ranked again only when asked. */
static void unrank_path(struct core *core, struct queue *queue)
{
    for (; queue->parent && !queue->unranked.list; queue = queue->parent) {
        ordered_remove(&queue->parent->ready_children, &queue->ready);
        list_append(&core->unranked, &queue->unranked);
    }
}

/* Gives the queue and each ancestor its rank among its siblings. */
static void rank_path(const struct core *core, struct queue *queue)
{
    for (; queue->parent; queue = queue->parent) {
        list_remove(&queue->unranked);
        ordered_remove(&queue->parent->ready_children, &queue->ready);
        const struct equivalence_class *eclass = first_ready(queue);
        const struct queue *child = ORDERED_FIRST(&queue->ready_children, struct queue, ready);
        if (!eclass && !child)
            continue;
        queue->head = eclass ? eclass->head : child->head;
        queue->priority =
            queue_seen_priority(queue, eclass ? eclass->head->footprint.priority : child->priority);
        queue->height = 0;
        queue->head_charge = eclass ? likely_charge(eclass) : child->head_charge;
        if (queue_is_in_cohort(queue)) {
            rank_in_cohort(core, queue, child);
        } else {
            queue->height = height_outside_cohort(core, queue, queue->head, queue->head_charge);
            queue->share =
                dominant_share(core, &queue->account.usage, &queue->spec.quota.guaranteed) /
                queue->spec.traits.weight;
        }
        queue->is_within_guarantee = false;
        if (core->policy->usage_half_life_ms)
            add_past_share(core, queue, child);
        ordered_insert(&queue->parent->ready_children, &queue->ready, queue_before);
    }
}

/* One of two pods, as the common ancestor of their queues sees it. */
struct side {
    const struct queue *queue;
    int64_t priority;
};

static void find_sides(const struct pod_info *a, const struct pod_info *b, struct side sides[2])
{
    sides[0] = (struct side){a->footprint.app->queue, a->footprint.priority};
    sides[1] = (struct side){b->footprint.app->queue, b->footprint.priority};
    for (const struct queue *at[] = {sides[0].queue, sides[1].queue}; at[0] != at[1];) {
        size_t deeper = at[1]->depth > at[0]->depth;
        sides[deeper] =
            (struct side){at[deeper], queue_seen_priority(at[deeper], sides[deeper].priority)};
        at[deeper] = at[deeper]->parent;
    }
}

int pending_compare_priority(const struct pod_info *a, const struct pod_info *b)
{
    struct side sides[2];
    find_sides(a, b, sides);
    return COMPARE(sides[0].priority, sides[1].priority);
}

/* The side's queue as it would be ranked with this pod at its head. */
static void rank_side(const struct core *core, const struct side *side, const struct pod_info *pod,
                      const resources_t *charge, struct queue *ranked)
{
    const struct queue *queue = side->queue, *leaf = pod->footprint.app->queue;
    bool has_past = core->policy->usage_half_life_ms;
    ranked->parent = queue->parent;
    ranked->head = pod;
    ranked->priority = side->priority;
    if (queue_is_in_cohort(queue)) {
        bool borrows = !cohort_contains(queue, leaf, charge);
        ranked->height = borrows;
        ranked->is_within_guarantee = false;
        ranked->share = core->policy->fair_sharing || (has_past && borrows)
                            ? cohort_share(queue, leaf, charge, 1) + borrows * queue->past_share
                            : 0;
        return;
    }
    const resources_t *usage = &queue->account.usage;
    ranked->height = height_outside_cohort(core, queue, pod, charge);
    ranked->is_within_guarantee = has_past &&
                                  queue_guarantee_fit(queue, usage, charge, 1) == GUARANTEE_HOLDS &&
                                  !borrows_accelerator(core, queue, pod, charge);
    ranked->share =
        dominant_share(core, usage, &queue->spec.quota.guaranteed) / queue->spec.traits.weight +
        (has_past ? queue->past_share : 0);
}

bool pending_precedes(const struct core *core, const struct pod_info *a, const resources_t *of_a,
                      const struct pod_info *b, const resources_t *of_b)
{
    const struct queue *own = a->footprint.app->queue, *other = b->footprint.app->queue;
    if (own == other)
        return pending_before(a, b);
    struct side sides[2];
    find_sides(a, b, sides);
    /* A queue's own pods go before those of its children. */
    if (sides[0].queue->parent != sides[1].queue->parent)
        return own->depth < other->depth;
    struct queue ranked[2];
    rank_side(core, &sides[0], a, of_a, &ranked[0]);
    rank_side(core, &sides[1], b, of_b, &ranked[1]);
    return queue_before(&ranked[0].ready, &ranked[1].ready);
}

/* Takes the local queue's first class out of its queue's line, back among its others. */
static void withdraw_first(struct past_usage *local_queue)
{
    struct equivalence_class *first = local_queue->first_ready;
    if (!first)
        return;
    ordered_remove(&first->queue->ready_eclasses, &first->ready);
    ordered_insert(&local_queue->other_ready, &first->ready, eclass_before);
    local_queue->first_ready = NULL;
}

static void offer_first(struct past_usage *local_queue)
{
    struct equivalence_class *first = local_queue->first_ready =
        ORDERED_FIRST(&local_queue->other_ready, struct equivalence_class, ready);
    if (!first)
        return;
    ordered_remove(&local_queue->other_ready, &first->ready);
    ordered_insert(&first->queue->ready_eclasses, &first->ready, eclass_before);
}

void pending_set_head(struct core *core, struct equivalence_class *eclass, struct pod_info *head)
{
    struct past_usage *local_queue = eclass->chain->local_queue;
    struct ordered *ready =
        local_queue ? &local_queue->other_ready : &eclass->queue->ready_eclasses;
    if (local_queue)
        withdraw_first(local_queue);
    ordered_remove(ready, &eclass->ready);
    eclass->head = head;
    prefetch(head, sizeof *head);
    if (head)
        ordered_insert(ready, &eclass->ready, eclass_before);
    if (local_queue)
        offer_first(local_queue);
    unrank_path(core, eclass->queue);
}

void pending_rank_local_queue(struct core *core, struct past_usage *local_queue, double rank)
{
    struct queue *queue = local_queue->queue;
    if (rank == local_queue->rank)
        return;
    withdraw_first(local_queue);
    local_queue->rank = rank;
    offer_first(local_queue);
    if (!queue)
        return;
    unrank_path(core, queue);
    /* In a strict queue, another may now be the first in line. */
    if (queue->stalled)
        eclass_unblock(core, queue->stalled);
}

bool pending_stands_still(const struct core *core)
{
    const struct queue *root = core->queues.root;
    return !core->unranked.count && !root->ready_children.count && !root->ready_eclasses.count;
}

struct equivalence_class *pending_next(struct core *core)
{
    while (core->unranked.count)
        rank_path(core, LIST_FIRST(&core->unranked, struct queue, unranked));
    const struct queue *queue = core->queues.root;
    while (!queue->ready_eclasses.count && queue->ready_children.count)
        queue = ORDERED_FIRST(&queue->ready_children, struct queue, ready);
    return first_ready(queue);
}

void pending_reorder(struct core *core, struct app *app)
{
    struct queue *queue = app->queue;
    past_usage_note_change(&core->accounts.past, app);
    /* An app that does not run shares its classes with others, so its share must stay 0. */
    bool has_share = queue->spec.traits.order == ORDER_FAIR && app->running;
    double share =
        has_share ? dominant_share(core, &app_progress(app)->usage, &queue->spec.quota.guaranteed)
                  : 0;
    if (share != app_progress(app)->share) {
        VEC_EACH (eclass, &app_progress(app)->eclasses)
            ordered_remove(&queue->ready_eclasses, &(*eclass)->ready);
        app_progress_ensure(app)->share = share;
        VEC_EACH (eclass, &app_progress(app)->eclasses) {
            if ((*eclass)->head)
                ordered_insert(&queue->ready_eclasses, &(*eclass)->ready, eclass_before);
        }
    }
    if (!pending_stands_still(core))
        unrank_path(core, queue);
}

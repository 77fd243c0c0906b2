#include "core/pending/order.h"

#include "core/pending/state.h"
#include "core/pending/strict.h"
#include "core/pending/unit.h"
#include "core/quota/cohort.h"

double dominant_share(const resources_t *usage, const resources_t *guaranteed,
                      const resources_t *capacity)
{
    double share = 0;
    VEC_EACH (used, usage) {
        const struct resource *listed = resources_find(guaranteed, used->name);
        if (!listed && resource_flavor(used->name))
            continue;
        amount_t whole = listed ? listed->amount : resources_get(capacity, used->name);
        share = MAX(share, whole ? amount_to_double(used->amount) / amount_to_double(whole) : 1);
    }
    return share;
}

int line_compare_age(const struct ask *a, const struct ask *b)
{
    if (a->queued_ms != b->queued_ms)
        return COMPARE(a->queued_ms, b->queued_ms);
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->namespace, b->namespace);
}

static int compare_apps(const struct app *a, const struct app *b)
{
    if (a == b || a->queue->spec.traits.order == ORDER_AGE)
        return 0;
    if (a->share != b->share)
        return COMPARE(a->share, b->share);
    return a->created_ms != b->created_ms ? COMPARE(a->created_ms, b->created_ms)
                                          : strcmp(a->name, b->name);
}

bool line_ask_before(const struct ask *a, const struct ask *b)
{
    const struct queue_traits *traits = &a->app->queue->spec.traits;
    int by_priority = COMPARE(b->priority, a->priority);
    if (by_priority && !traits->priority_last)
        return by_priority < 0;
    int order = compare_apps(a->app, b->app);
    if (!order && traits->order == ORDER_AGE)
        order = COMPARE(a->queued_ms, b->queued_ms);
    order = order ? order : by_priority;
    return (order ? order : line_compare_age(a, b)) < 0;
}

int line_compare_asks(const void *left, const void *right)
{
    const struct ask *a = *(struct ask *const *)left, *b = *(struct ask *const *)right;
    if (a->app->queue != b->app->queue)
        return strcmp(a->app->queue->spec.path, b->app->queue->spec.path);
    return line_ask_before(b, a) - line_ask_before(a, b);
}

static bool ask_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return line_ask_before(CONTAINER_OF(a, struct ask, in_lane),
                           CONTAINER_OF(b, struct ask, in_lane));
}

static bool lane_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return line_ask_before(CONTAINER_OF(a, struct lane, ready)->head,
                           CONTAINER_OF(b, struct lane, ready)->head);
}

static bool queue_before(const struct ordered_link *a_link, const struct ordered_link *b_link)
{
    const struct queue *a = CONTAINER_OF(a_link, struct queue, ready),
                       *b = CONTAINER_OF(b_link, struct queue, ready);
    int by_priority = COMPARE(b->priority, a->priority), by_share = COMPARE(a->share, b->share);
    const struct queue_traits *traits = &a->parent->spec.traits;
    int order = by_share && (!by_priority || traits->priority_last || traits->cohort) ? by_share
                                                                                      : by_priority;
    order = a->height != b->height ? COMPARE(a->height, b->height) : order;
    return (order ? order : line_compare_age(a->head, b->head)) < 0;
}

/* Going by quota alone, which is all that the order among queues can afford to look at. */
static const resources_t *likely_charge(const struct lane *lane)
{
    const struct ask *head = lane->head;
    if (head->party && head->party->request.count)
        return &head->party->request;
    if (lane->choices.count <= 1)
        return lane->choices.count ? choice_charge(lane->choices.items) : &head->needs->request;
    const resources_t *admitted = NULL;
    VEC_EACH (choice, &lane->choices) {
        const resources_t *charge = choice_charge(choice);
        if (cohort_contains(lane->queue, lane->queue, charge))
            return charge;
        if (admitted || !account_admits(head->app, charge, &(struct refusal){0}))
            continue;
        if (!lane->queue->spec.traits.fungibility.avoids_borrowing)
            return charge;
        admitted = charge;
    }
    return admitted ? admitted : choice_charge(lane->choices.items);
}

/* In a cohort, the head that borrows least goes first or, with fair sharing, one that borrows
 * nothing and then the one whose queue would have the lowest share. */
static void rank_in_cohort(const struct core *core, struct queue *queue, const struct lane *lane,
                           const struct queue *child)
{
    const struct queue *leaf = queue->head->app->queue;
    queue->head_charge = lane ? likely_charge(lane) : child->head_charge;
    if (!queue->head_charge)
        queue->head_charge = &queue->head->needs->request;
    if (!lane && child->height != INT32_MAX && !core->fair_sharing)
        queue->height = child->height;
    else if (!cohort_contains(queue, leaf, queue->head_charge))
        queue->height = INT32_MAX;
    else if (!core->fair_sharing)
        queue->height = (int)(leaf->depth - queue->depth);
    queue->share = core->fair_sharing ? cohort_share(queue, leaf, queue->head_charge, 1) : 0;
}

/* One placement changes a queue's head and then its share, so it is ranked only when asked. */
static void unrank_path(struct core *core, struct queue *queue)
{
    for (; queue->parent && !queue->unranked.list; queue = queue->parent) {
        ordered_remove(&queue->parent->ready_children, &queue->ready);
        list_append(&core->unranked, &queue->unranked);
    }
}

/* Gives the queue and each ancestor its place among its siblings. */
static void rank_path(const struct core *core, struct queue *queue)
{
    for (; queue->parent; queue = queue->parent) {
        list_remove(&queue->unranked);
        ordered_remove(&queue->parent->ready_children, &queue->ready);
        const struct lane *lane = ORDERED_FIRST(&queue->ready_lanes, struct lane, ready);
        const struct queue *child = ORDERED_FIRST(&queue->ready_children, struct queue, ready);
        if (!lane && !child)
            continue;
        const struct queue_traits *traits = &queue->spec.traits;
        int64_t inner = lane ? lane->head->priority : child->priority;
        queue->head = lane ? lane->head : child->head;
        queue->priority = (traits->priority_fence ? 0 : inner) + traits->priority_offset;
        queue->height = 0;
        queue->head_charge = NULL;
        if (queue_is_in_cohort(queue))
            rank_in_cohort(core, queue, lane, child);
        else
            queue->share = dominant_share(&queue->account.usage, &queue->spec.quota.guaranteed,
                                          &core->fleet.capacity) /
                           traits->weight;
        ordered_insert(&queue->parent->ready_children, &queue->ready, queue_before);
    }
}

void line_set_head(struct core *core, struct lane *lane, struct ask *head)
{
    ordered_remove(&lane->queue->ready_lanes, &lane->ready);
    lane->head = head;
    if (head)
        ordered_insert(&lane->queue->ready_lanes, &lane->ready, lane_before);
    unrank_path(core, lane->queue);
}

bool line_stands_still(const struct core *core)
{
    const struct queue *root = core->queues.root;
    return !core->unranked.count && !root->ready_children.count && !root->ready_lanes.count;
}

struct lane *line_next(struct core *core)
{
    while (core->unranked.count)
        rank_path(core, LIST_FIRST(&core->unranked, struct queue, unranked));
    const struct queue *queue = core->queues.root;
    while (!queue->ready_lanes.count && queue->ready_children.count)
        queue = ORDERED_FIRST(&queue->ready_children, struct queue, ready);
    return ORDERED_FIRST(&queue->ready_lanes, struct lane, ready);
}

static void follow_first(struct core *core, struct lane *lane)
{
    if (!lane->parked && lane->head != lane_first(lane))
        line_set_head(core, lane, lane_first(lane));
}

static void leave_berths(struct lane *lane)
{
    list_remove(&lane->berth.link);
    VEC_EACH (choice, &lane->choices)
        list_remove(&choice->berth.link);
}

void line_park(struct core *core, struct lane *lane, struct list *parked)
{
    leave_berths(lane);
    lane->parked = true;
    if (parked)
        list_append(parked, &lane->berth.link);
    for (size_t i = 0; !parked && i < lane->choices.count; i++) {
        struct choice *choice = &lane->choices.items[i];
        struct account *account = choice->refusal.account;
        list_append(account ? &account->parked : &choice->shape->parked, &choice->berth.link);
    }
    line_set_head(core, lane, NULL);
}

void line_unpark(struct core *core, struct lane *lane)
{
    leave_berths(lane);
    lane->parked = false;
    follow_first(core, lane);
    strict_note_release(core, lane);
}

void line_unpark_all(struct core *core, struct list *parked)
{
    while (parked->count)
        line_unpark(core, LIST_FIRST(parked, struct berth, link)->lane);
}

void line_reorder(struct core *core, struct app *app)
{
    struct queue *queue = app->queue;
    /* An app that does not run shares lanes with others, so its share must stay 0. */
    bool has_share = queue->spec.traits.order == ORDER_FAIR && app->running;
    double share = has_share ? dominant_share(&app->usage, &queue->spec.quota.guaranteed,
                                              &core->fleet.capacity)
                             : 0;
    if (share != app->share) {
        VEC_EACH (lane, &app->lanes)
            ordered_remove(&queue->ready_lanes, &(*lane)->ready);
        app->share = share;
        VEC_EACH (lane, &app->lanes) {
            if ((*lane)->head)
                ordered_insert(&queue->ready_lanes, &(*lane)->ready, lane_before);
        }
    }
    if (!line_stands_still(core))
        unrank_path(core, queue);
}

bool line_minds_running(const struct app *app)
{
    return app->queue->spec.traits.order == ORDER_FAIR || payer_counts_applications(app->payer);
}

static void add_choices(struct core *core, struct lane *lane, struct ask *ask)
{
    SCOPED(variants_clear) variants_t variants = {0};
    SCOPED_BUFFER struct buffer why_none = {0};
    variants_find(&core->flavors, ask, &variants, &why_none);
    lane->why_no_choice = atom_new(why_none.data);
    VEC_EACH (variant, &variants) {
        ask_wear(ask, *variant);
        VEC_PUSH(&lane->choices, {shape_for(core, ask), .berth.lane = lane});
    }
    ask_wear(ask, lane->shape->needs);
}

static struct lane *lane_for(struct core *core, struct ask *ask)
{
    struct app *app = ask->app;
    struct shape *shape = shape_for(core, ask);
    bool newcomer = !app->running && line_minds_running(app);
    /* A newcomer may ride on another revision of its workload; a fair share is the app's own. */
    bool alone = newcomer ? app->workload != NULL : app->queue->spec.traits.order == ORDER_FAIR;
    alone |= variants_follow_gang(ask);
    uintptr_t key[] = {(uintptr_t)shape,
                       (uintptr_t)app->payer,
                       alone ? (uintptr_t)app : 0,
                       (uint32_t)ask->priority,
                       newcomer | ask->conduct.never_preempts << 1 | ask->conduct.daemon << 2 |
                           ask->insists << 3 | ask_is_system(ask) << 4,
                       (uintptr_t)ask->party};
    struct lane *lane = SHARED_FIND(&core->lanes_by_key, key, sizeof key, struct lane);
    if (lane) {
        shape_drop(core, shape);
        return lane;
    }
    lane = xmalloc(sizeof *lane);
    *lane = (struct lane){.queue = app->queue,
                          .payer = app->payer,
                          .shape = shape,
                          .app = alone ? app : NULL,
                          .berth.lane = lane};
    add_choices(core, lane, ask);
    shared_add(&lane->shared, &core->lanes_by_key, key, sizeof key);
    list_append(&core->lanes, &lane->link);
    if (alone)
        VEC_PUSH(&app->lanes, lane);
    return lane;
}

void line_file(struct core *core, struct ask *ask)
{
    line_unfile(core, ask);
    ask->lane = lane_for(core, ask);
    ordered_insert(&ask->lane->asks, &ask->in_lane, ask_before);
    follow_first(core, ask->lane);
    if (ask->lane->queue->spec.traits.strict && lane_first(ask->lane) == ask)
        line_unpark(core, ask->lane);
}

void line_unfile(struct core *core, struct ask *ask)
{
    struct lane *lane = ask->lane;
    if (!lane)
        return;
    ask->lane = NULL;
    bool was_first = lane_first(lane) == ask;
    ordered_remove(&lane->asks, &ask->in_lane);
    follow_first(core, lane);
    if (was_first && lane->queue->stalled == lane)
        line_unpark(core, lane);
    strict_note_departure(core, ask);
    if (!shared_drop(&lane->shared))
        return;
    leave_berths(lane);
    list_remove(&lane->link);
    VEC_EACH (choice, &lane->choices)
        shape_drop(core, choice->shape);
    VEC_CLEAR(&lane->choices);
    atom_drop(lane->why_no_choice);
    if (lane->app)
        VEC_REMOVE(&lane->app->lanes, lane);
    shape_drop(core, lane->shape);
    free(lane);
}

#include "core/line.h"

#include "core/state.h"

double dominant_share(const resources_t *usage, const resources_t *guaranteed,
                      const resources_t *capacity)
{
    double share = 0;
    VEC_EACH (used, usage) {
        const struct resource *listed = resources_find(guaranteed, used->name);
        amount_t whole = listed ? listed->amount : resources_get(capacity, used->name);
        share = MAX(share, whole ? amount_to_double(used->amount) / amount_to_double(whole) : 1);
    }
    return share;
}

static int compare_age(const struct ask *a, const struct ask *b)
{
    if (a->created_ms != b->created_ms)
        return COMPARE(a->created_ms, b->created_ms);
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
        order = COMPARE(a->created_ms, b->created_ms);
    order = order ? order : by_priority;
    return (order ? order : compare_age(a, b)) < 0;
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
    int order =
        by_share && (!by_priority || a->parent->spec.traits.priority_last) ? by_share : by_priority;
    return (order ? order : compare_age(a->head, b->head)) < 0;
}

/* Gives the queue and each ancestor its place among its siblings. */
static void reorder_path(const struct core *core, struct queue *queue)
{
    for (; queue->parent; queue = queue->parent) {
        ordered_remove(&queue->parent->ready_children, &queue->ready);
        const struct lane *lane = ORDERED_FIRST(&queue->ready_lanes, struct lane, ready);
        const struct queue *child = ORDERED_FIRST(&queue->ready_children, struct queue, ready);
        if (!lane && !child)
            continue;
        const struct queue_traits *traits = &queue->spec.traits;
        int64_t inner = lane ? lane->head->priority : child->priority;
        queue->head = lane ? lane->head : child->head;
        queue->priority = (traits->priority_fence ? 0 : inner) + traits->priority_offset;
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
    reorder_path(core, lane->queue);
}

struct lane *line_next(const struct core *core)
{
    const struct queue *queue = core->queues.root;
    while (!queue->ready_lanes.count && queue->ready_children.count)
        queue = ORDERED_FIRST(&queue->ready_children, struct queue, ready);
    return ORDERED_FIRST(&queue->ready_lanes, struct lane, ready);
}

static void follow_first(struct core *core, struct lane *lane)
{
    struct ask *first = ORDERED_FIRST(&lane->asks, struct ask, in_lane);
    if (!lane->parked.list && lane->head != first)
        line_set_head(core, lane, first);
}

void line_park(struct core *core, struct lane *lane, struct list *parked)
{
    list_append(parked, &lane->parked);
    line_set_head(core, lane, NULL);
}

void line_unpark(struct core *core, struct lane *lane)
{
    list_remove(&lane->parked);
    follow_first(core, lane);
}

void line_unpark_all(struct core *core, struct list *parked)
{
    LIST_EACH (lane, parked, struct lane, parked)
        line_unpark(core, lane);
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
    if (core->queues.root->ready_children.count)
        reorder_path(core, queue);
}

bool line_minds_running(const struct app *app)
{
    return app->queue->spec.traits.order == ORDER_FAIR || payer_counts_applications(app->payer);
}

static struct lane *lane_for(struct core *core, const struct ask *ask)
{
    struct app *app = ask->app;
    struct shape *shape = shape_for(core, ask);
    bool newcomer = !app->running && line_minds_running(app);
    /* A newcomer may ride on another revision of its workload; a fair share is the app's own. */
    bool alone = newcomer ? app->workload != NULL : app->queue->spec.traits.order == ORDER_FAIR;
    uintptr_t key[] = {(uintptr_t)shape,
                       (uintptr_t)app->payer,
                       alone ? (uintptr_t)app : 0,
                       (uint32_t)ask->priority,
                       newcomer | ask->conduct.never_preempts << 1 | ask->conduct.daemon << 2,
                       (uintptr_t)ask->party};
    struct lane *lane = SHARED_FIND(&core->lanes_by_key, key, sizeof key, struct lane);
    if (lane) {
        shape_drop(core, shape);
        return lane;
    }
    lane = xmalloc(sizeof *lane);
    *lane = (struct lane){
        .queue = app->queue, .payer = app->payer, .shape = shape, .app = alone ? app : NULL};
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
}

void line_unfile(struct core *core, struct ask *ask)
{
    struct lane *lane = ask->lane;
    if (!lane)
        return;
    ask->lane = NULL;
    ordered_remove(&lane->asks, &ask->in_lane);
    follow_first(core, lane);
    if (!shared_drop(&lane->shared))
        return;
    list_remove(&lane->parked);
    list_remove(&lane->link);
    if (lane->app)
        VEC_REMOVE(&lane->app->lanes, lane);
    shape_drop(core, lane->shape);
    free(lane);
}

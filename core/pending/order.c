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

int pending_compare_age(const struct pod_info *a, const struct pod_info *b)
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

bool pending_pod_before(const struct pod_info *a, const struct pod_info *b)
{
    const struct queue_traits *traits = &a->app->queue->spec.traits;
    int by_priority = COMPARE(b->priority, a->priority);
    if (by_priority && !traits->priority_last)
        return by_priority < 0;
    int order = compare_apps(a->app, b->app);
    if (!order && traits->order == ORDER_AGE)
        order = COMPARE(a->queued_ms, b->queued_ms);
    order = order ? order : by_priority;
    return (order ? order : pending_compare_age(a, b)) < 0;
}

int pending_compare_pods(const void *left, const void *right)
{
    const struct pod_info *a = *(struct pod_info *const *)left,
                          *b = *(struct pod_info *const *)right;
    if (a->app->queue != b->app->queue)
        return strcmp(a->app->queue->spec.path, b->app->queue->spec.path);
    return pending_pod_before(b, a) - pending_pod_before(a, b);
}

static bool pod_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return pending_pod_before(CONTAINER_OF(a, struct pod_info, in_eclass),
                              CONTAINER_OF(b, struct pod_info, in_eclass));
}

static bool eclass_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return pending_pod_before(CONTAINER_OF(a, struct equivalence_class, ready)->head,
                              CONTAINER_OF(b, struct equivalence_class, ready)->head);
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
    return (order ? order : pending_compare_age(a->head, b->head)) < 0;
}

/* Going by quota alone, which is all that the order among queues can afford to look at. */
static const resources_t *likely_charge(const struct equivalence_class *eclass)
{
    const struct pod_info *head = eclass->head;
    if (head->unit && head->unit->request.count)
        return &head->unit->request;
    if (eclass->choices.count <= 1)
        return eclass->choices.count ? choice_charge(eclass->choices.items)
                                     : &head->requirements->request;
    const resources_t *admitted = NULL;
    VEC_EACH (choice, &eclass->choices) {
        const resources_t *charge = choice_charge(choice);
        if (cohort_contains(eclass->queue, eclass->queue, charge))
            return charge;
        if (admitted || !account_admits(head->app, charge, &(struct refusal){0}))
            continue;
        if (!eclass->queue->spec.traits.fungibility.avoids_borrowing)
            return charge;
        admitted = charge;
    }
    return admitted ? admitted : choice_charge(eclass->choices.items);
}

/* In a cohort, the head that borrows least goes first or, with fair sharing, one that borrows
 * nothing and then the one whose queue would have the lowest share. */
static void rank_in_cohort(const struct core *core, struct queue *queue,
                           const struct equivalence_class *eclass, const struct queue *child)
{
    const struct queue *leaf = queue->head->app->queue;
    queue->head_charge = eclass ? likely_charge(eclass) : child->head_charge;
    if (!queue->head_charge)
        queue->head_charge = &queue->head->requirements->request;
    if (!eclass && child->height != INT32_MAX && !core->fair_sharing)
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
        const struct equivalence_class *eclass =
            ORDERED_FIRST(&queue->ready_eclasses, struct equivalence_class, ready);
        const struct queue *child = ORDERED_FIRST(&queue->ready_children, struct queue, ready);
        if (!eclass && !child)
            continue;
        const struct queue_traits *traits = &queue->spec.traits;
        int64_t inner = eclass ? eclass->head->priority : child->priority;
        queue->head = eclass ? eclass->head : child->head;
        queue->priority = (traits->priority_fence ? 0 : inner) + traits->priority_offset;
        queue->height = 0;
        queue->head_charge = NULL;
        if (queue_is_in_cohort(queue))
            rank_in_cohort(core, queue, eclass, child);
        else
            queue->share = dominant_share(&queue->account.usage, &queue->spec.quota.guaranteed,
                                          &core->nodes.capacity) /
                           traits->weight;
        ordered_insert(&queue->parent->ready_children, &queue->ready, queue_before);
    }
}

void pending_set_head(struct core *core, struct equivalence_class *eclass, struct pod_info *head)
{
    ordered_remove(&eclass->queue->ready_eclasses, &eclass->ready);
    eclass->head = head;
    if (head)
        ordered_insert(&eclass->queue->ready_eclasses, &eclass->ready, eclass_before);
    unrank_path(core, eclass->queue);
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
    return ORDERED_FIRST(&queue->ready_eclasses, struct equivalence_class, ready);
}

static void follow_first(struct core *core, struct equivalence_class *eclass)
{
    if (!eclass->blocked && eclass->head != eclass_first(eclass))
        pending_set_head(core, eclass, eclass_first(eclass));
}

static void leave_berths(struct equivalence_class *eclass)
{
    list_remove(&eclass->wait_entry.link);
    VEC_EACH (choice, &eclass->choices)
        list_remove(&choice->wait_entry.link);
}

void pending_block(struct core *core, struct equivalence_class *eclass, struct list *blocked)
{
    leave_berths(eclass);
    eclass->blocked = true;
    if (blocked)
        list_append(blocked, &eclass->wait_entry.link);
    for (size_t i = 0; !blocked && i < eclass->choices.count; i++) {
        struct choice *choice = &eclass->choices.items[i];
        struct account *account = choice->refusal.account;
        list_append(account ? &account->blocked : &choice->shape->blocked,
                    &choice->wait_entry.link);
    }
    pending_set_head(core, eclass, NULL);
}

void pending_unblock(struct core *core, struct equivalence_class *eclass)
{
    leave_berths(eclass);
    eclass->blocked = false;
    follow_first(core, eclass);
    strict_note_release(core, eclass);
}

void pending_unblock_all(struct core *core, struct list *blocked)
{
    while (blocked->count)
        pending_unblock(core, LIST_FIRST(blocked, struct wait_entry, link)->eclass);
}

void pending_reorder(struct core *core, struct app *app)
{
    struct queue *queue = app->queue;
    /* An app that does not run shares lanes with others, so its share must stay 0. */
    bool has_share = queue->spec.traits.order == ORDER_FAIR && app->running;
    double share = has_share ? dominant_share(&app->usage, &queue->spec.quota.guaranteed,
                                              &core->nodes.capacity)
                             : 0;
    if (share != app->share) {
        VEC_EACH (eclass, &app->eclasses)
            ordered_remove(&queue->ready_eclasses, &(*eclass)->ready);
        app->share = share;
        VEC_EACH (eclass, &app->eclasses) {
            if ((*eclass)->head)
                ordered_insert(&queue->ready_eclasses, &(*eclass)->ready, eclass_before);
        }
    }
    if (!pending_stands_still(core))
        unrank_path(core, queue);
}

bool pending_minds_running(const struct app *app)
{
    return app->queue->spec.traits.order == ORDER_FAIR || chain_counts_applications(app->chain);
}

static void add_choices(struct core *core, struct equivalence_class *eclass, struct pod_info *pod)
{
    SCOPED(assignments_clear) assignments_t assignments = {0};
    SCOPED_BUFFER struct buffer why_none = {0};
    assignments_find(&core->flavors, pod, &assignments, &why_none);
    eclass->why_no_choice = atom_new(why_none.data);
    VEC_EACH (assignment, &assignments) {
        pod_info_wear(pod, *assignment);
        VEC_PUSH(&eclass->choices, {shape_for(core, pod), .wait_entry.eclass = eclass});
    }
    pod_info_wear(pod, eclass->shape->requirements);
}

static struct equivalence_class *eclass_for(struct core *core, struct pod_info *pod)
{
    struct app *app = pod->app;
    struct shape *shape = shape_for(core, pod);
    bool newcomer = !app->running && pending_minds_running(app);
    /* A newcomer may ride on another revision of its workload; a fair share is the app's own. */
    bool alone =
        newcomer ? app->revision_group != NULL : app->queue->spec.traits.order == ORDER_FAIR;
    alone |= assignments_follow_gang(pod);
    uintptr_t key[] = {(uintptr_t)shape,
                       (uintptr_t)app->chain,
                       alone ? (uintptr_t)app : 0,
                       (uint32_t)pod->priority,
                       newcomer | pod->disruption.never_preempts << 1 |
                           pod->disruption.daemon << 2 | pod->waits_for_preferred << 3 |
                           pod_info_is_system(pod) << 4,
                       (uintptr_t)pod->unit};
    struct equivalence_class *eclass =
        SHARED_FIND(&core->eclasses_by_key, key, sizeof key, struct equivalence_class);
    if (eclass) {
        shape_drop(core, shape);
        return eclass;
    }
    eclass = xmalloc(sizeof *eclass);
    *eclass = (struct equivalence_class){.queue = app->queue,
                                         .chain = app->chain,
                                         .shape = shape,
                                         .app = alone ? app : NULL,
                                         .wait_entry.eclass = eclass};
    add_choices(core, eclass, pod);
    shared_add(&eclass->shared, &core->eclasses_by_key, key, sizeof key);
    list_append(&core->eclasses, &eclass->link);
    if (alone)
        VEC_PUSH(&app->eclasses, eclass);
    return eclass;
}

void pending_add(struct core *core, struct pod_info *pod)
{
    pending_remove(core, pod);
    pod->eclass = eclass_for(core, pod);
    ordered_insert(&pod->eclass->pods, &pod->in_eclass, pod_before);
    follow_first(core, pod->eclass);
    if (pod->eclass->queue->spec.traits.strict && eclass_first(pod->eclass) == pod)
        pending_unblock(core, pod->eclass);
}

void pending_remove(struct core *core, struct pod_info *pod)
{
    struct equivalence_class *eclass = pod->eclass;
    if (!eclass)
        return;
    pod->eclass = NULL;
    bool was_first = eclass_first(eclass) == pod;
    ordered_remove(&eclass->pods, &pod->in_eclass);
    follow_first(core, eclass);
    if (was_first && eclass->queue->stalled == eclass)
        pending_unblock(core, eclass);
    strict_note_departure(core, pod);
    if (!shared_drop(&eclass->shared))
        return;
    leave_berths(eclass);
    list_remove(&eclass->link);
    VEC_EACH (choice, &eclass->choices)
        shape_drop(core, choice->shape);
    VEC_CLEAR(&eclass->choices);
    atom_drop(eclass->why_no_choice);
    if (eclass->app)
        VEC_REMOVE(&eclass->app->eclasses, eclass);
    shape_drop(core, eclass->shape);
    free(eclass);
}

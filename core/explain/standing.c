#include "core/standing.h"

#include "base/text.h"
#include "core/model/accelerator.h"
#include "core/pending/state.h"

bool core_is_accelerator(const struct core *core, atom_t resource)
{
    return resource_is_accelerator(resource) || atoms_have(&core->policy->accelerators, resource);
}

static void add_part(struct usage_parts *parts, const struct footprint *footprint,
                     const resources_t *amounts)
{
    if (as_reservation(footprint))
        resources_add(&parts->reserved, amounts, 1);
    else if (footprint->terminating || footprint->disruption->leaves_by_ms)
        resources_add(&parts->stopping, amounts, 1);
}

static void add_node(const struct node *node, struct usage_parts *parts)
{
    EACH_ON_NODE (footprint, node)
        add_part(parts, footprint, request_of(footprint));
}

void core_add_node_parts(const struct core *core, const char *name, struct usage_parts *parts)
{
    const struct node *only = name ? nodes_find(&core->nodes, name) : NULL;
    if (only)
        add_node(only, parts);
    for (size_t i = 0; !name && i < core->nodes.sorted.count; i++)
        add_node(core->nodes.sorted.items[i], parts);
}

amount_t usage_parts_rest(const struct usage_parts *parts, const resources_t *usage, atom_t name)
{
    amount_t rest = resources_get(usage, name) - resources_get(&parts->stopping, name) -
                    resources_get(&parts->reserved, name);
    return MAX(rest, 0);
}

void usage_parts_clear(struct usage_parts *parts)
{
    resources_clear(&parts->stopping);
    resources_clear(&parts->reserved);
}

static struct queue_standing *standing_of(const struct queue_standings *standings,
                                          const struct queue *queue)
{
    return map_get(&standings->by_path, queue->spec.path);
}

const struct queue_standing *queue_standing_of(const struct queue_standings *standings,
                                               const char *path)
{
    return map_get(&standings->by_path, path);
}

/* A max of 0 forbids a resource, and does not make a queue full. */
static double fullness_against(const resources_t *limits, const struct account *account)
{
    double most = 0;
    VEC_EACH (limit, limits) {
        if (limit->amount > 0)
            most = MAX(most, amount_to_double(account_charged(account, limit->name)) /
                                 amount_to_double(limit->amount));
    }
    return most;
}

static double fullness_of(const struct account *account, const struct quota *quota)
{
    double of_applications =
        quota->max_applications ? (double)account->running / (double)quota->max_applications : 0;
    double of_max = fullness_against(&quota->max, account);
    return MAX(of_applications, of_max);
}

/* Unlike resources_add, it keeps a guarantee of 0. */
static void add_guarantees(resources_t *sum, const resources_t *guaranteed)
{
    VEC_EACH (entry, guaranteed)
        resources_set(sum, entry->name, resources_get(sum, entry->name) + entry->amount);
}

static void add_own_parts(const struct queue *queue, struct usage_parts *parts)
{
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        EACH_PLACED (footprint, app) {
            if (!as_reservation(footprint) || !as_reservation(footprint)->is_unpaid)
                add_part(parts, footprint, charge_of(footprint));
        }
    }
}

static const struct queue_standing *sum_up(struct queue_standings *standings,
                                           const struct queue *queue)
{
    struct queue_standing *standing = xcalloc(1, sizeof *standing);
    map_put(&standings->by_path, queue->spec.path, standing);
    add_own_parts(queue, &standing->parts);
    ORDERED_EACH (child, &queue->children, struct queue, sibling) {
        const struct queue_standing *below = sum_up(standings, child);
        resources_add(&standing->parts.stopping, &below->parts.stopping, 1);
        resources_add(&standing->parts.reserved, &below->parts.reserved, 1);
        add_guarantees(&standing->guaranteed, &below->guaranteed);
    }
    VEC_EACH (own, &queue->spec.quota.guaranteed)
        resources_set(&standing->guaranteed, own->name,
                      MAX(own->amount, resources_get(&standing->guaranteed, own->name)));
    standing->fullness = fullness_of(&queue->account, &queue->spec.quota);
    if (queue_is_in_cohort(queue))
        standing->fullness =
            MAX(standing->fullness, fullness_against(&queue->ceiling, &queue->account));
    return standing;
}

static amount_t lendable_of(const struct queue_standing *standing, const struct queue *queue,
                            atom_t name)
{
    amount_t held =
        MAX(account_charged(&queue->account, name), resources_get(&queue->spec.quota.kept, name));
    return MAX(resources_get(&standing->guaranteed, name) - held, 0);
}

/* Divides `lent` among the children. It rounds the running sum, so whole devices stay whole. */
static void divide_loan(const struct queue_standings *standings, const struct queue *parent,
                        atom_t name, amount_t lent, amount_t lendable)
{
    amount_t unit = lent % AMOUNT_ONE ? 1 : AMOUNT_ONE, units = lent / unit, passed = 0, given = 0;
    ORDERED_EACH (child, &parent->children, struct queue, sibling) {
        struct queue_standing *standing = standing_of(standings, child);
        amount_t own = lendable_of(standing, child, name);
        passed += own;
        double share = amount_to_double(passed) / amount_to_double(lendable);
        amount_t due = unit * (amount_t)(share * amount_to_double(units) + 0.5);
        amount_t part = MIN(MIN(due, lent) - given, own);
        if (part > 0)
            resources_set(&standing->lent, name, part);
        given += MAX(part, 0);
    }
}

/* `whole` is what the parent has to hand out. */
static void share_resource(const struct queue_standings *standings, const struct queue *parent,
                           atom_t name, amount_t whole)
{
    const struct queue_standing *above = standing_of(standings, parent);
    amount_t borrowed = 0, lendable = 0, unassigned = whole;
    bool is_guaranteed = false;
    ORDERED_EACH (child, &parent->children, struct queue, sibling)
        is_guaranteed |= resources_find(&standing_of(standings, child)->guaranteed, name) != NULL;
    if (!is_guaranteed)
        return;
    ORDERED_EACH (child, &parent->children, struct queue, sibling) {
        struct queue_standing *standing = standing_of(standings, child);
        amount_t own = resources_get(&standing->guaranteed, name),
                 used = usage_parts_rest(&standing->parts, &child->account.usage, name);
        resources_set(&standing->borrowed, name, MAX(used - own, 0));
        borrowed += MAX(used - own, 0);
        lendable += lendable_of(standing, child, name);
        unassigned -= own;
    }
    amount_t lent = borrowed + resources_get(&above->lent, name) -
                    resources_get(&above->borrowed, name) - MAX(unassigned, 0);
    if (lent > 0 && lendable > 0)
        divide_loan(standings, parent, name, MIN(lent, lendable), lendable);
}

static void share_out(const struct core *core, const struct queue_standings *standings,
                      const struct queue *queue)
{
    VEC_EACH (entry, &standing_of(standings, queue)->guaranteed) {
        const struct resource *max = resources_find(&queue->spec.quota.max, entry->name);
        amount_t cluster = resources_get(&core->nodes.capacity, entry->name);
        amount_t of_root = max ? MIN(max->amount, cluster) : cluster;
        share_resource(standings, queue, entry->name, queue->parent ? entry->amount : of_root);
    }
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        share_out(core, standings, child);
}

static void add_limit(struct queue_standing *standing, const struct account *account)
{
    VEC_PUSH(&standing->limits,
             {account->name, account->kind == ACCOUNT_GROUP, account->quota, &account->usage,
              account->running, fullness_of(account, account->quota)});
}

/* A limit has no account while nobody is charged to it. */
static void add_idle_limits(struct queue_standing *standing, const struct limit *limit,
                            bool is_group, struct counts *listed)
{
    static const resources_t nothing;
    VEC_EACH (name, is_group ? &limit->groups : &limit->users) {
        if (!counts_get(listed, *name))
            VEC_PUSH(&standing->limits, {*name, is_group, &limit->quota, &nothing});
        counts_add(listed, *name, 1);
    }
}

static int compare_limits(const void *left, const void *right)
{
    const struct limit_standing *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->fullness, a->fullness), COMPARE(a->is_group, b->is_group),
                            strcmp(a->name, b->name));
}

static void finish_limits(struct queue_standing *standing, const struct queue *queue)
{
    for (int is_group = 0; is_group <= 1; is_group++) {
        SCOPED(counts_clear) struct counts listed = {0};
        VEC_EACH (limit, &standing->limits) {
            if (limit->is_group == is_group)
                counts_add(&listed, limit->name, 1);
        }
        VEC_EACH (limit, &queue->spec.limits)
            add_idle_limits(standing, limit, is_group, &listed);
    }
    VEC_SORT(&standing->limits, compare_limits);
}

void core_find_standings(const struct core *core, struct queue_standings *standings)
{
    *standings = (struct queue_standings){0};
    sum_up(standings, core->queues.root);
    share_out(core, standings, core->queues.root);
    MAP_EACH (account, &core->accounts.by_key, struct account)
        add_limit(standing_of(standings, account->queue), account);
    MAP_EACH (queue, &core->queues.by_path, struct queue)
        finish_limits(standing_of(standings, queue), queue);
}

void queue_standings_clear(struct queue_standings *standings)
{
    MAP_EACH (standing, &standings->by_path, struct queue_standing) {
        usage_parts_clear(&standing->parts);
        resources_clear(&standing->borrowed);
        resources_clear(&standing->lent);
        resources_clear(&standing->guaranteed);
        VEC_CLEAR(&standing->limits);
        free(standing);
    }
    map_clear(&standings->by_path);
}

void core_visit_reservations(const struct core *core,
                             void (*visit)(const struct reservation_view *view, void *context),
                             void *context)
{
    VEC_EACH (each, &core->advances.all) {
        struct reservation_view view = {(*each)->holder->owner, (*each)->terms.start_ms};
        VEC_EACH (stake, &(*each)->terms.stakes)
            view.nodes += stake->node != NULL;
        visit(&view, context);
    }
}

static bool was_behind(const struct started_work *work, const struct pod_info *holder)
{
    return FIRST_DIFFERENCE(COMPARE(holder->footprint.priority, work->priority),
                            COMPARE(work->queued_ms, holder->queued_ms),
                            strcmp(work->name, holder->footprint.name)) > 0;
}

/* A Binding's time is known only to the second. */
static void *find_passed(const spares_t *spares, const struct footprint *pod,
                         const struct started_work *work)
{
    VEC_EACH (spare, spares) {
        const struct pod_info *holder = as_pod(spare->holder);
        if (pod_info_rare(holder)->advance->made_ms / 1000 <= work->started_ms / 1000 &&
            was_behind(work, holder) &&
            VEC_ANY(needed, &spare->amounts,
                    resources_get(charge_of(pod), needed->name) &&
                        !text_equal(needed->name, "pods")))
            return holder->owner;
    }
    return NULL;
}

void *core_passed_reservation(const struct pod_info *pod, const struct started_work *work)
{
    const struct footprint *footprint = &pod->footprint;
    if (!footprint->node || !footprint->app)
        return NULL;
    void *owner = find_passed(&footprint->node->spares, footprint, work);
    VEC_EACH (account, &footprint->app->chain->accounts)
        owner = owner ? owner : find_passed(&(*account)->spares, footprint, work);
    return owner;
}

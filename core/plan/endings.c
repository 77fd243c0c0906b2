#include "core/plan/endings.h"

#include "core/pending/ends.h"

int64_t ending_ms(const struct core *core, const struct footprint *placed)
{
    int64_t end_ms = placed->kind == FOOTPRINT_TEMPLATE ? time_limit_end_ms(&placed->limit, 0)
                                                        : footprint_end_ms(placed);
    return end_ms <= core->now_ms - LEAVING_SLACK_MS ? NEVER : MAX(end_ms, core->now_ms);
}

int64_t ending_started_ms(const struct core *core, const struct footprint *placed)
{
    const struct workload *gang = placed->app ? placed->app->gang : NULL;
    int64_t started_ms = gang && gang->job && gang_progress(gang)->started_ms
                             ? gang_progress(gang)->started_ms
                             : placed->disruption->started_ms;
    return MIN(MAX(started_ms, placed->created_ms), core->now_ms);
}

void endings_list_on(const struct node *node, footprints_t *placed)
{
    EACH_ON_NODE (footprint, node) {
        if (!footprint->is_removed)
            VEC_PUSH(placed, footprint);
    }
}

void endings_list_placed(struct core *core, footprints_t *placed)
{
    MAP_EACH (node, &core->nodes.by_name, struct node)
        endings_list_on(node, placed);
    footprints_t *started = &core->advances.started;
    size_t kept = 0;
    VEC_EACH (footprint, started) {
        if (!(*footprint)->is_removed)
            VEC_PUSH(placed, started->items[kept++] = *footprint);
    }
    started->count = (uint32_t)kept;
    core->nodes.work += (uint64_t)placed->count * WORK_TO_JUDGE;
}

static bool ends_before(const struct ending *a, const struct ending *b)
{
    return a->key != b->key ? a->key < b->key : a->footprint->serial < b->footprint->serial;
}

void endings_push(endings_t *endings, struct ending ending)
{
    size_t at = endings->count;
    VEC_PUSH(endings, ending);
    for (; at && ends_before(&ending, &endings->items[(at - 1) / 2]); at = (at - 1) / 2)
        endings->items[at] = endings->items[(at - 1) / 2];
    endings->items[at] = ending;
}

struct ending endings_pop(endings_t *endings)
{
    struct ending *items = endings->items, first = items[0], last = items[--endings->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < endings->count; at = child) {
        child += child + 1 < endings->count && ends_before(&items[child + 1], &items[child]);
        if (!ends_before(&items[child], &last))
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return first;
}

void try_end(struct core *core, struct footprint *placed)
{
    try_end_before(core, placed, NULL);
}

void try_end_before(struct core *core, struct footprint *placed, const struct footprint *next)
{
    struct app *app = placed->app;
    try_remove_before(core, placed, next, REMOVE_ONLY);
    if (app && !app_progress(app)->usage.count && chain_counts_applications(app->chain) &&
        !LIST_ANY(pod, &app->waiting, struct pod_info, footprint.in_app, !pod->is_foreseen))
        try_set_running(core, app, false);
}

void reach_init(struct reach *reach, const struct plan *plan)
{
    *reach = (struct reach){.chain = plan->leader->footprint.app->chain};
    VEC_EACH (set, &plan->sets) {
        VEC_EACH (choice, &set->choices) {
            struct shape *shape = shape_for(&plan->core->nodes, set->first, choice->assignment);
            reach->is_cross_node |= shape->is_cross_node;
            VEC_EACH (tier, &shape->cache->tiers)
                bitmap_add_all(&reach->nodes, &tier->nodes);
            shape_drop(&shape);
        }
    }
}

static bool is_limited(const struct account *account)
{
    return account->quota->max.count || account->quota->max_applications;
}

bool reach_has(const struct reach *reach, const struct footprint *placed)
{
    return reach->is_cross_node ||
           (placed->node->present && bitmap_has(&reach->nodes, placed->node->slot)) ||
           (placed->app &&
            VEC_ANY(account, &reach->chain->accounts,
                    is_limited(*account) && chain_has(placed->app->chain, *account)));
}

void reach_clear(struct reach *reach)
{
    bitmap_clear(&reach->nodes);
}

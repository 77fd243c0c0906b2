#include "core/quota/past_usage.h"

#include <math.h>

#include "base/text.h"
#include "core/quota/cohort.h"

enum { QUEUE_INTERVAL_MS = 60 * 1000, LOCAL_INTERVAL_MS = 5 * 60 * 1000, LEAST_INTERVAL_MS = 1000 };
/* An average below this many units is forgotten. */
#define NEGLIGIBLE 1e-9

void past_usages_set_policy(struct past_usages *all, const struct core_policy *policy)
{
    all->policy = policy;
    all->sampled_ms = all->locals_sampled_ms = all->wakes_until_ms = 0;
}

int64_t past_usage_half_life_ms(const struct past_usages *all, bool is_local)
{
    int64_t own_ms = is_local ? all->policy->admission_fair_sharing.half_life_ms : 0;
    return own_ms ? own_ms : all->policy->usage_half_life_ms;
}

int64_t past_usage_interval_ms(const struct past_usages *all, bool is_local)
{
    int64_t given_ms = is_local ? all->policy->admission_fair_sharing.sampling_interval_ms : 0;
    int64_t usual_ms = MIN(is_local ? LOCAL_INTERVAL_MS : QUEUE_INTERVAL_MS,
                           past_usage_half_life_ms(all, is_local));
    return MAX(given_ms ? given_ms : usual_ms, LEAST_INTERVAL_MS);
}

bool queue_orders_by_local_queue(const struct past_usages *all, const struct queue *queue)
{
    return queue->spec.traits.by_local_queue && past_usage_half_life_ms(all, true);
}

struct past_usage *past_usage_find(const struct past_usages *all, const char *path,
                                   const char *local_queue)
{
    if (!local_queue)
        return map_get(&all->by_key, path);
    SCOPED_BUFFER struct buffer key = {0};
    buffer_printf(&key, "%s %s", path, local_queue);
    return map_get(&all->by_key, key.data);
}

struct past_usage *past_usage_ensure(struct past_usages *all, const char *path,
                                     const char *local_queue)
{
    struct past_usage *usage = past_usage_find(all, path, local_queue);
    if (usage)
        return usage;
    usage = xmalloc(sizeof *usage);
    *usage = (struct past_usage){
        all, local_queue ? xasprintf("%s %s", path, local_queue) : xstrdup(path), atom_new(path),
        atom_new(local_queue), .weight = 1};
    map_put(&all->by_key, usage->key, usage);
    return usage;
}

static void forget(struct past_usages *all, struct past_usage *usage)
{
    map_remove(&all->by_key, usage->key);
    list_remove(&usage->changed);
    atom_drop(usage->path);
    atom_drop(usage->local_queue);
    totals_clear(&usage->average);
    totals_clear(&usage->sampled);
    resources_clear(&usage->present);
    resources_clear(&usage->charged);
    free(usage->key);
    free(usage);
}

struct past_usage *past_usage_join(struct past_usages *all, const struct app *app)
{
    struct past_usage *usage =
        past_usage_ensure(all, app->queue->spec.path, app->submitter->local_queue);
    usage->chains++;
    usage->queue = app->queue;
    usage->weight = app->submitter->local_weight;
    list_append(&all->changed, &usage->changed);
    return usage;
}

void past_usage_leave(struct past_usage *usage)
{
    struct past_usages *all = usage->all;
    if (--usage->chains)
        return;
    usage->queue = NULL;
    if (usage->average.count || usage->present.count)
        list_append(&all->changed, &usage->changed);
    else
        forget(all, usage);
}

void past_usage_note_change(struct past_usages *all, const struct app *app)
{
    if (app->chain->local_queue)
        list_append(&all->changed, &app->chain->local_queue->changed);
    /* A sample that is due looks at every queue anyway. */
    if (!all->policy->usage_half_life_ms || !all->sampled_ms)
        return;
    for (const struct queue *queue = app->queue; queue->parent; queue = queue->parent)
        list_append(&all->changed, &past_usage_ensure(all, queue->spec.path, NULL)->changed);
}

/* How much of the average the last `span_ms` make up. */
static double weight_of_span(const struct past_usages *all, const struct past_usage *usage,
                             int64_t span_ms)
{
    int64_t half_life_ms = past_usage_half_life_ms(all, usage->local_queue);
    return half_life_ms ? -expm1(-M_LN2 * (double)span_ms / (double)half_life_ms) : 1;
}

void past_usage_advance(const struct past_usages *all, struct past_usage *usage,
                        const resources_t *present, int64_t now_ms)
{
    if (now_ms > usage->at_ms) {
        double recent = weight_of_span(all, usage, now_ms - usage->at_ms);
        totals_scale(&usage->average, 1 - recent, NEGLIGIBLE);
        totals_add_amounts(&usage->average, usage->was_in_use ? present : &usage->present, recent);
        usage->at_ms = now_ms;
    }
    usage->was_in_use = false;
    resources_copy(&usage->present, present);
}

void past_usage_add_entry_penalty(const struct past_usages *all, struct past_usage *usage)
{
    double part = weight_of_span(all, usage, past_usage_interval_ms(all, true));
    VEC_EACH (entry, &usage->charged) {
        amount_t growth = entry->amount - resources_get(&usage->present, entry->name);
        if (growth <= 0)
            continue;
        totals_add_one(&usage->average, entry->name, amount_to_units(growth) * part);
        totals_add_one(&usage->sampled, entry->name, amount_to_units(growth) * part);
    }
}

/* Like dominant_share, but a resource that no node has any longer does not count. */
static double share_of(const struct past_usages *all, const totals_t *used,
                       const resources_t *guaranteed)
{
    double share = 0;
    VEC_EACH (total, used) {
        amount_t whole = guaranteed ? resources_get(guaranteed, total->name) : 0;
        whole = whole ? whole : resources_get(all->capacity, total->name);
        share = whole ? MAX(share, total->value / amount_to_units(whole)) : share;
    }
    return share;
}

/* Only what the queue has quota in counts, and that is what has a flavor. */
static double weighted_sum(const totals_t *used, const totals_t *weights)
{
    double sum = 0;
    VEC_EACH (total, used) {
        SCOPED_TEXT char *kind = resource_kind(total->name);
        const struct total *weight = VEC_FIND(each, weights, text_equal(each->name, kind));
        sum += resource_flavor(total->name) ? total->value * (weight ? weight->value : 1) : 0;
    }
    return sum;
}

double past_usage_rank(const struct past_usages *all, const struct past_usage *usage)
{
    const struct admission_fair_sharing *policy = &all->policy->admission_fair_sharing;
    return (policy->half_life_ms ? weighted_sum(&usage->sampled, &policy->resource_weights)
                                 : share_of(all, &usage->sampled, NULL)) /
           usage->weight;
}

/* Like cohort_share. */
static double borrowed_share(const struct queue *queue, const totals_t *used)
{
    double share = 0, borrowed = 0;
    atom_t last = NULL;
    VEC_EACH (pool, &queue->parent->lendable) {
        double over = totals_get(used, pool->name) -
                      amount_to_units(resources_get(&queue->spec.quota.guaranteed, pool->name));
        borrowed = (last && resource_same_kind(last, pool->name) ? borrowed : 0) + MAX(over, 0);
        last = pool->name;
        if (pool->amount > 0)
            share = MAX(share, borrowed * 1000 / amount_to_units(pool->amount));
    }
    return share;
}

void past_usage_set_share(const struct past_usages *all, struct queue *queue)
{
    const struct past_usage *usage =
        all->policy->usage_half_life_ms ? past_usage_find(all, queue->spec.path, NULL) : NULL;
    if (!usage)
        queue->past_share = 0;
    else if (queue_is_in_cohort(queue))
        queue->past_share = borrowed_share(queue, &usage->sampled) / queue->spec.traits.weight;
    else
        queue->past_share = share_of(all, &usage->sampled, &queue->spec.quota.guaranteed) /
                            queue->spec.traits.weight;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct past_usage *a = *(void *const *)left, *b = *(void *const *)right;
    return FIRST_DIFFERENCE(COMPARE(b->size, a->size), strcmp(a->key, b->key));
}

past_usages_t past_usages_largest_first(const struct past_usages *all)
{
    past_usages_t sorted = {0};
    MAP_EACH (usage, &all->by_key, struct past_usage) {
        usage->size = share_of(all, &usage->average, NULL);
        VEC_PUSH(&sorted, usage);
    }
    VEC_SORT(&sorted, compare_sizes);
    return sorted;
}

static bool is_idle(const struct past_usage *usage)
{
    return !usage->chains && !usage->present.count;
}

void past_usages_trim(struct past_usages *all)
{
    SCOPED_VEC past_usages_t sorted = past_usages_largest_first(all);
    size_t idle = 0;
    VEC_EACH (each, &sorted) {
        struct past_usage *usage = *each;
        if (!past_usage_half_life_ms(all, usage->local_queue) ||
            (is_idle(usage) && (!usage->average.count || ++idle > IDLE_USAGES_MAX)))
            forget(all, usage);
    }
}

void past_usages_clear(struct past_usages *all)
{
    SCOPED_VEC past_usages_t sorted = past_usages_largest_first(all);
    VEC_EACH (usage, &sorted)
        forget(all, *usage);
    map_clear(&all->by_key);
}

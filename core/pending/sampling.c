#include "core/pending/sampling.h"

#include "core/usage.h"

/* After this many half-lives without a change, the order has all but settled. */
enum { HALF_LIVES_TO_SETTLE = 10 };

static const resources_t *present_usage(const struct core *core, const struct past_usage *usage)
{
    static const resources_t nothing;
    if (usage->local_queue)
        return &usage->charged;
    const struct queue *queue = map_get(&core->queues.by_path, usage->path);
    return queue ? &queue->account.usage : &nothing;
}

/* The order matters only when there is room to give, so a sample can wait for the next decision.
 * But a strict queue may get a first in line that fits, and a share may come to allow a victim. */
static bool time_alone_may_decide(const struct core *core, const struct past_usage *usage)
{
    return usage->local_queue ? usage->queue && usage->queue->spec.traits.strict
                              : core->policy->fair_sharing;
}

static void follow(struct core *core, struct past_usage *usage)
{
    struct past_usages *all = &core->accounts.past;
    const resources_t *present = present_usage(core, usage);
    if (time_alone_may_decide(core, usage) && !resources_equal(present, &usage->present))
        all->wakes_until_ms = MAX(
            all->wakes_until_ms,
            core->now_ms + HALF_LIVES_TO_SETTLE * past_usage_half_life_ms(all, usage->local_queue));
    past_usage_advance(all, usage, present, core->now_ms);
    /* However little is left of its past, it stands behind those with none until that has gone. */
    if (usage->local_queue && time_alone_may_decide(core, usage) && !present->count &&
        (usage->average.count || usage->sampled.count))
        all->wakes_until_ms =
            MAX(all->wakes_until_ms, core->now_ms + past_usage_interval_ms(all, true));
}

static void rank(struct core *core, struct past_usage *usage)
{
    if (usage->local_queue)
        pending_rank_local_queue(core, usage, past_usage_rank(usage->all, usage));
}

static void sample(struct core *core, bool of_local_queues)
{
    struct past_usages *all = &core->accounts.past;
    SCOPED_VEC past_usages_t sorted = past_usages_largest_first(all);
    VEC_EACH (each, &sorted) {
        struct past_usage *usage = *each;
        if (!usage->local_queue == of_local_queues)
            continue;
        follow(core, usage);
        totals_clear(&usage->sampled);
        totals_add(&usage->sampled, &usage->average, 1);
        rank(core, usage);
    }
    past_usages_trim(all);
}

static void sample_queues(struct core *core)
{
    struct past_usages *all = &core->accounts.past;
    MAP_EACH (queue, &core->queues.by_path, struct queue) {
        if (core->policy->usage_half_life_ms && queue->parent && queue->account.usage.count)
            past_usage_ensure(all, queue->spec.path, NULL);
    }
    sample(core, false);
    MAP_EACH (queue, &core->queues.by_path, struct queue)
        past_usage_set_share(all, queue);
    core->shares_outdated = true;
    core->plans_outdated |= core->policy->fair_sharing && core->policy->usage_half_life_ms;
}

static int64_t next_sample_ms(const struct past_usages *all, bool is_local)
{
    int64_t last_ms = is_local ? all->locals_sampled_ms : all->sampled_ms;
    if (!last_ms)
        return INT64_MIN;
    return past_usage_half_life_ms(all, is_local) ? last_ms + past_usage_interval_ms(all, is_local)
                                                  : NEVER;
}

void sampling_before_decision(struct core *core)
{
    struct past_usages *all = &core->accounts.past;
    LIST_EACH (usage, &all->changed, struct past_usage, changed) {
        follow(core, usage);
        list_remove(&usage->changed);
        rank(core, usage);
    }
    if (core->now_ms >= next_sample_ms(all, false)) {
        sample_queues(core);
        all->sampled_ms = MAX(core->now_ms, 1);
    }
    if (core->now_ms >= next_sample_ms(all, true)) {
        sample(core, true);
        all->locals_sampled_ms = MAX(core->now_ms, 1);
    }
}

/* Being woken is enough, since the sample comes before the decision. */
static void wake(struct timer *timer UNUSED, void *core UNUSED)
{
}

void sampling_after_decision(struct core *core)
{
    struct past_usages *all = &core->accounts.past;
    LIST_EACH (usage, &all->changed, struct past_usage, changed) {
        if (usage->local_queue) {
            past_usage_advance(all, usage, &usage->present, core->now_ms);
            past_usage_add_entry_penalty(all, usage);
        }
        follow(core, usage);
        /* A new rank may unblock a class, which must not happen as the core reports being idle. */
        if (!usage->local_queue || usage->rank == past_usage_rank(all, usage))
            list_remove(&usage->changed);
    }
    int64_t next_ms = all->changed.count ? core->now_ms : NEVER;
    if (!all->changed.count && core->eclasses.count && core->now_ms < all->wakes_until_ms)
        next_ms = MIN(next_sample_ms(all, false), next_sample_ms(all, true));
    if (next_ms != NEVER)
        timer_set(&core->timers, &all->timer, next_ms, wake);
}

void core_app_set_local_queue(struct core *core, struct app *app, const char *name, double weight)
{
    if (!app->submitter->local_queue || strcmp(app->submitter->local_queue, name) != 0) {
        app_requeue(core, app);
        account_close(app);
        app_set_local_queue(core, app, name, weight);
        account_open(&core->accounts, app);
    } else if (app->submitter->local_weight != weight) {
        app_set_local_queue(core, app, name, weight);
    }
    struct past_usage *usage = app->chain->local_queue;
    if (usage && usage->weight != weight) {
        usage->weight = weight;
        past_usage_note_change(&core->accounts.past, app);
    }
}

struct requirements *core_pod_charged(const struct pod_info *pod)
{
    return pod && pod->footprint.app ? pod->footprint.requirements : NULL;
}

void core_visit_past_usage(const struct core *core, int64_t now_ms, past_usage_visitor *visit,
                           void *context)
{
    SCOPED_VEC past_usages_t sorted = past_usages_largest_first(&core->accounts.past);
    VEC_EACH (each, &sorted) {
        struct past_usage *usage = *each;
        /* That changes no sample, and so no decision. */
        past_usage_advance(usage->all, usage, &usage->present, now_ms);
        struct past_usage_view view = {usage->path, usage->local_queue, &usage->average,
                                       usage->at_ms, usage->present.count > 0};
        if ((usage->average.count || view.is_in_use) && !visit(&view, context))
            return;
    }
}

void core_restore_past_usage(struct core *core, const struct past_usage_view *stored)
{
    struct past_usage *usage =
        past_usage_ensure(&core->accounts.past, stored->queue, stored->local_queue);
    totals_clear(&usage->average);
    totals_add(&usage->average, stored->average, 1);
    usage->at_ms = stored->at_ms;
    usage->was_in_use = stored->is_in_use;
}

bool core_find_local_usage(const struct core *core, const char *path, const char *local_queue,
                           struct past_usage_view *view)
{
    static const totals_t nothing;
    const struct past_usages *all = &core->accounts.past;
    const struct queue *queue = map_get(&core->queues.by_path, path);
    if (!queue || !all->locals_sampled_ms || !queue_orders_by_local_queue(all, queue))
        return false;
    const struct past_usage *usage = past_usage_find(all, path, local_queue);
    *view = (struct past_usage_view){path, local_queue, usage ? &usage->sampled : &nothing,
                                     all->locals_sampled_ms, usage && usage->present.count};
    return true;
}

/* The work whose end could help, as users know it: a gang or a job goes as a whole. */
#include "core/advice/changes.h"
#include "core/plan/endings.h"

static struct work work_of(struct footprint *footprint, void *owner)
{
    const struct workload *gang = footprint->app ? footprint->app->gang : NULL;
    bool is_gang = gang && (gang->job || pod_set_of(footprint));
    return (struct work){footprint, gang && gang->job ? gang->job->owner : owner, is_gang,
                         footprint->disruption->never_ends, footprint->is_replica};
}

static bool may_be_stopped(const struct footprint *placed, const struct pod_info *subject)
{
    if (!placed->namespace || is_critical(placed) || placed->disruption->is_static ||
        placed->disruption->daemon || !is_settled(placed) || (!placed->app && placed->in_app.list))
        return false;
    if (subject->footprint.app->gang && placed->app == subject->footprint.app)
        return false;
    return as_pod(placed) || core_app_job(placed->app);
}

/* Known ends come first, then the youngest, and last what never ends. */
static int64_t end_key(const struct core *core, const struct footprint *placed)
{
    int64_t end_ms = ending_ms(core, placed);
    if (end_ms != NEVER)
        return end_ms;
    return END_UNKNOWN * (1 + placed->disruption->never_ends) + core->now_ms -
           ending_started_ms(core, placed);
}

void works_list_running(struct core *core, const struct pod_info *subject, works_t *works)
{
    SCOPED_VEC footprints_t placed = {0};
    SCOPED_VEC endings_t endings = {0};
    SCOPED(counts_clear) struct counts gangs = {0};
    endings_list_placed(core, &placed);
    VEC_EACH (each, &placed) {
        if (may_be_stopped(*each, subject))
            endings_push(&endings, (struct ending){end_key(core, *each), *each});
    }
    while (endings.count) {
        struct ending ending = endings_pop(&endings);
        const struct pod_info *pod = as_pod(ending.footprint);
        struct work work = work_of(ending.footprint, pod ? pod->owner : NULL);
        work.never_ends &= ending.key >= END_UNKNOWN;
        if (work.is_gang && counts_get(&gangs, work.footprint->app))
            continue;
        if (work.is_gang)
            counts_add(&gangs, work.footprint->app, 1);
        VEC_PUSH(works, work);
    }
}

void works_list_ahead(const struct pod_info *subject, works_t *works)
{
    SCOPED_VEC pods_t ahead = {0};
    LIST_EACH (app, &subject->footprint.app->queue->apps, struct app, in_queue) {
        EACH_WAITING (pod, app) {
            if (pod->eclass && pod != subject && pending_before(pod, subject))
                VEC_PUSH(&ahead, pod);
        }
    }
    VEC_SORT(&ahead, pending_compare);
    VEC_EACH (pod, &ahead)
        VEC_PUSH(works, work_of(&(*pod)->footprint, (*pod)->owner));
}

static void end_waiting(struct core *core, struct pod_info *pod)
{
    TRY_SET(core, pod->is_foreseen, true);
    try_uncount(core, pod);
}

static void end_placed(struct core *core, struct footprint *placed)
{
    try_end(core, placed);
    try_count_as(core, placed, 0);
}

void work_try_end(struct core *core, const struct work *work)
{
    struct footprint *footprint = work->footprint;
    if (!footprint->node) {
        end_waiting(core, as_pod(footprint));
    } else if (!work->is_gang) {
        end_placed(core, footprint);
    } else {
        EACH_WAITING (pod, footprint->app)
            end_waiting(core, pod);
        EACH_PLACED (member, footprint->app) {
            if (is_settled(member))
                end_placed(core, member);
        }
    }
}

bool work_is_on(const struct work *work, const struct counts *nodes)
{
    if (!work->is_gang)
        return counts_get(nodes, work->footprint->node);
    return LIST_ANY(member, app_placed(work->footprint->app), struct footprint, in_app,
                    counts_get(nodes, member->node));
}

/* A gang's life, and the questions that are asked of it. workload_review.c keeps its counts. */
#include "core/pending/job.h"
#include "core/pending/set_template.h"
#include "core/pending/state.h"

void gang_touch(struct core *core, struct app *app)
{
    if (app && app->gang)
        worklist_append(&core->stale_gangs, &app->gang->stale);
}

struct pod_set *pod_set_find(const struct app *app, atom_t name)
{
    return app && app->gang ? VEC_FIND(set, &app->gang->pod_sets, set->name == name) : NULL;
}

struct pod_set *pod_set_of(const struct footprint *footprint)
{
    return pod_set_find(footprint->app, footprint->pod_set);
}

struct set_progress *set_progress_ensure(struct pod_set *set)
{
    if (!set->progress)
        set->progress = xcalloc(1, sizeof *set->progress);
    return set->progress;
}

/* job_set must have taken its assignment away. */
static void set_progress_free(struct set_progress *progress)
{
    if (!progress)
        return;
    VEC_CLEAR(&progress->losses);
    bitmap_clear(&progress->lost_ranks);
    free(progress);
}

static bool has_template_of(const struct pod_set *set, const struct pod_set_spec *wanted)
{
    const struct footprint *own = set->pod_template ? &set->pod_template->footprint : NULL;
    return (own ? own->requirements : NULL) == wanted->requirements &&
           (own ? own->storage : NULL) == wanted->storage;
}

/* A template changes when the first pod gets a claim or a volume that it shares with the others.
 * An admitted job must keep the room for those others. */
static void follow_templates(struct core *core, struct workload *gang, const struct gang_spec *spec)
{
    if (!job_is(gang, ADMISSION_DONE) || !spec->job || spec->job->admission != ADMISSION_DONE)
        return;
    for (size_t i = 0; i < MIN(gang->pod_sets.count, spec->pod_sets.count); i++) {
        struct pod_set *set = &gang->pod_sets.items[i];
        const struct pod_set_spec *wanted = &spec->pod_sets.items[i];
        if (set->name != wanted->name || !wanted->requirements || has_template_of(set, wanted))
            continue;
        set_template_release(core, set);
        set_template_assign(core, set, gang->unit.app->queue, wanted);
        gang_touch(core, gang->unit.app);
    }
}

static bool is_as_specified(const struct workload *gang, const struct gang_spec *spec)
{
    bool same = gang->pod_sets.count == spec->pod_sets.count;
    for (size_t i = 0; same && i < gang->pod_sets.count; i++) {
        const struct pod_set *set = &gang->pod_sets.items[i];
        const struct pod_set_spec *wanted = &spec->pod_sets.items[i];
        /* A job's minimum falls as its pods succeed, and it must keep its reservations. */
        same = set->name == wanted->name &&
               (set->least == wanted->least || (gang->job && spec->job)) &&
               has_template_of(set, wanted) &&
               (!set->pod_template || !spec->job || labels_equal(set->labels, &wanted->labels));
    }
    return same;
}

static struct workload *gang_new(struct core *core, struct app *app, const struct gang_spec *spec)
{
    struct workload *gang = xmalloc(sizeof *gang + spec->pod_sets.count * sizeof(struct pod_set));
    *gang = (struct workload){{.app = app, .is_gang = true}};
    if (!spec->job || spec->job->admission != ADMISSION_PENDING)
        list_append(&core->units, &unit_progress_ensure(&gang->unit)->link);
    gang->pod_sets.items = (struct pod_set *)(gang + 1);
    VEC_EACH (set, &spec->pod_sets) {
        struct pod_set *own = &gang->pod_sets.items[gang->pod_sets.count++];
        *own = (struct pod_set){atom_hold(set->name), .least = (int32_t)set->least};
        set_template_assign(core, own, app->queue, set);
    }
    return gang;
}

static void gang_free(struct core *core, struct workload *gang)
{
    job_set(core, gang, NULL);
    gang->unit.app->gang = NULL;
    VEC_EACH (set, &gang->pod_sets) {
        atom_drop(set->name);
        set_progress_free(set->progress);
        set_template_release(core, set);
    }
    atom_drop(gang_progress(gang)->namespace);
    worklist_remove(&core->stale_gangs, &gang->stale);
    plan_backoff_drop(gang_progress(gang)->backoff);
    unit_free(core, &gang->unit);
}

static void update_pod_set(struct core *core, struct app *app, struct pod_set *set,
                           const struct pod_set_spec *spec)
{
    if (set->succeeded != spec->succeeded || set->least != spec->least || set->most != spec->most)
        gang_touch(core, app);
    set->succeeded = (int32_t)spec->succeeded;
    set->least = (int32_t)spec->least;
    set->most = (uint32_t)spec->most;
    set->comes_later = spec->comes_later;
}

void core_app_set_gang(struct core *core, struct app *app, const struct gang_spec *spec)
{
    bool wanted = spec && spec->pod_sets.count;
    if (app->gang && wanted)
        follow_templates(core, app->gang, spec);
    if (app->gang ? !wanted || !is_as_specified(app->gang, spec) : wanted) {
        EACH_WAITING (pod, app) {
            pod_info_requeue(core, pod);
            unit_forget(core, pod);
            /* The gang's size may have changed, and with it what autoscalers are shown. */
            pod->reported = 0;
        }
        if (app->gang)
            gang_free(core, app->gang);
        app->gang = wanted ? gang_new(core, app, spec) : NULL;
        gang_touch(core, app);
    }
    if (!wanted)
        return;
    for (size_t i = 0; i < spec->pod_sets.count; i++)
        update_pod_set(core, app, &app->gang->pod_sets.items[i], &spec->pod_sets.items[i]);
    core->plans_outdated |= !time_limit_equal(&app->gang->limit, &spec->limit);
    app->gang->limit = spec->limit;
    app->gang->patience_ms = spec->patience_ms;
    app->gang->indivisible = spec->indivisible;
    app->gang->separates_sets = spec->separates_sets;
    if (!spec->job)
        atom_assign(&unit_progress_ensure(&app->gang->unit)->namespace, spec->namespace);
    job_set(core, app->gang, spec);
}

int64_t gang_absent(const struct workload *gang, const struct pod_set *set)
{
    return gang->unit.app->pod_count ? MAX(set->expected - set->waiting, 0) : 0;
}

int64_t core_app_absent_members(const struct app *app, atom_t name)
{
    const struct pod_set *set = pod_set_find(app, name);
    if (!set)
        return 0;
    return MAX(gang_absent(app->gang, set) - (job_has_only_quota(app->gang) ? 0 : set->reserved),
               0);
}

bool core_app_has_lost_members(const struct core *core, const struct app *app)
{
    const struct workload *gang = app->gang;
    return gang && !gang->indivisible &&
           core->now_ms < gang_progress(gang)->started_ms + gang->patience_ms &&
           VEC_ALL(set, &gang->pod_sets, set_progress(set)->most_present >= set->least) &&
           VEC_ANY(set, &gang->pod_sets, pod_set_lacking(set));
}

bool gang_has_begun(const struct workload *gang)
{
    return gang && VEC_ANY(set, &gang->pod_sets, set->placed || set->reserved);
}

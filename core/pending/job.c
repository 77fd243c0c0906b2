#include "core/pending/job.h"

#include "core/pending/set_template.h"
#include "core/pending/state.h"

/* Until a job may make its pods, its templates stand for them in the mix. */
static void count_in_mix(struct core *core, const struct workload *gang, bool has_no_pods)
{
    if (gang->job)
        mix_count_as(&core->nodes.packing.mix, &gang->job->footprint, 0);
    VEC_EACH (set, &gang->pod_sets)
        set_template_count_in_mix(core, set, has_no_pods ? set->least : 0);
}

/* A job that waits again has no place under max_applications, as it would have none at a restart.
 */
static void give_up_place(struct core *core, struct workload *gang)
{
    gang->unit.app->has_run = false;
    unit_release(core, &gang->unit);
}

static void set_admission(struct core *core, struct workload *gang, enum admission admission)
{
    count_in_mix(core, gang, admission != ADMISSION_DONE);
    struct pod_info *job = gang->job;
    bool is_in_line = admission == ADMISSION_PENDING || admission == ADMISSION_CHECKED;
    if (gang->admission == admission && is_in_line == (job->footprint.in_app.list != NULL))
        return;
    gang->admission = admission;
    gang_touch(core, gang->unit.app);
    if (admission == ADMISSION_PENDING)
        give_up_place(core, gang);
    if (is_in_line) {
        list_append(&gang->unit.app->waiting, &job->footprint.in_app);
        job->reported = 0;
        pod_info_requeue(core, job);
        return;
    }
    eclass_remove(core, job);
    unit_forget(core, job);
    pod_info_set_news(core, job, NULL);
    list_remove(&job->footprint.in_app);
    job->unschedulable = false;
}

static void keep_assignment(struct pod_set *set, const struct pod_set_spec *spec, bool restores)
{
    if (!set->progress && !spec->flavors && !spec->nodes)
        return;
    struct set_progress *progress = set_progress_ensure(set);
    labels_copy(&progress->flavors, spec->flavors ? spec->flavors : &(labels_t){0});
    VEC_EACH (entry, &progress->nodes)
        atom_drop(entry->node);
    VEC_CLEAR(&progress->nodes);
    for (size_t i = 0; restores && spec->nodes && i < spec->nodes->count; i++)
        VEC_PUSH(&progress->nodes,
                 {atom_hold(spec->nodes->items[i].node), spec->nodes->items[i].count});
}

void job_set(struct core *core, struct workload *gang, const struct gang_spec *spec)
{
    const struct job_spec *job = spec ? spec->job : NULL;
    for (size_t i = 0; i < gang->pod_sets.count; i++)
        keep_assignment(&gang->pod_sets.items[i],
                        job ? &spec->pod_sets.items[i] : &(struct pod_set_spec){0},
                        core->startup <= STARTUP_RECOVERING);
    struct pod_info *old = gang->job;
    if (!job) {
        gang->job = NULL;
        count_in_mix(core, gang, false);
        if (old)
            unit_drop_reservations(core, &gang->unit);
        core_pod_free(core, old);
        return;
    }
    const struct pod_set_spec *first = spec->pod_sets.items;
    /* A job that has waited since its creation needs no second age. */
    struct disruption disruption = {.never_preempts = job->never_preempts,
                                    .real_created_ms = job->admission == ADMISSION_PENDING &&
                                                               job->admitted_ms == job->created_ms
                                                           ? 0
                                                           : job->admitted_ms,
                                    .backoff_until_ms = job->backoff_until_ms};
    gang->job = core_pod_put(
        core, old,
        &(struct pod_info_spec){
            gang->unit.app, .namespace = spec->namespace, .name = job->name,
            .labels = &first->labels, .requirements = first->requirements,
            .storage = first->storage, .priority = job->priority, .created_ms = job->created_ms,
            .disruption = disruption, .is_job = true, .limit = spec->limit,
            .waits_for_preferred = job->waits_for_preferred, .owner = job->owner});
    if (gang->unit.progress || job->admission != ADMISSION_PENDING)
        unit_progress_ensure(&gang->unit)->admitted_ms = job->admitted_ms;
    /* The shim may have withdrawn the gang between the job's run and its wait. */
    if (!old && job->admission == ADMISSION_PENDING && gang->unit.app->has_run)
        give_up_place(core, gang);
    set_admission(core, gang, job->admission);
}

void job_advance(struct core *core, struct workload *gang, bool needs_checks)
{
    struct pod_info *job = gang->job;
    const struct app *app = gang->unit.app;
    VEC_EACH (each, unit_reservations(&gang->unit)) {
        const struct footprint *room = &(*each)->footprint;
        labels_copy(&set_progress_ensure(pod_set_of(room))->flavors, &room->requirements->flavors);
    }
    for (size_t i = 0; job->unschedulable && i < app->chain->accounts.count; i++)
        app->chain->accounts.items[i]->served_ms = core->now_ms;
    core->placements++;
    unit_progress_ensure(&gang->unit)->admitted_ms = core->now_ms;
    /* The quota that it held through its checks was no start. */
    if (gang_progress(gang)->started_ms)
        gang->unit.progress->started_ms = core->now_ms;
    if (!needs_checks)
        time_limit_start(&gang->limit, core->now_ms);
    set_admission(core, gang, needs_checks ? ADMISSION_IN_CHECKS : ADMISSION_DONE);
    core->act(&(struct action){needs_checks ? ACTION_CHECK : ACTION_ADMIT, job->owner},
              core->act_context);
}

void job_revoke(struct core *core, struct workload *gang, struct action action)
{
    if (!job_has_only_quota(gang) && !job_is(gang, ADMISSION_DONE))
        return;
    set_admission(core, gang, ADMISSION_REVOKED);
    action.kind = ACTION_SUSPEND;
    action.owner = gang->job->owner;
    core->act(&action, core->act_context);
}

bool job_is_interchangeable(const struct pod_info *pod)
{
    const struct workload *gang = as_gang(pod->unit);
    /* Affinity and spread go by labels, which differ from job to job. */
    return pod->is_job && job_is(gang, ADMISSION_PENDING) && !app_placed(gang->unit.app)->count &&
           !pod->footprint.disruption->backoff_until_ms &&
           VEC_ALL(set, &gang->pod_sets,
                   !set->pod_template->footprint.requirements->pod_rules.count);
}

void job_add_key(const struct workload *gang, struct buffer *key)
{
    VEC_EACH (set, &gang->pod_sets) {
        uintptr_t part[] = {(uintptr_t)set->name,
                            (uintptr_t)set->pod_template->footprint.requirements,
                            (uintptr_t)set->pod_template->footprint.storage, (uintptr_t)set->least,
                            (uintptr_t)set->most};
        buffer_append(key, part, sizeof part);
    }
}

struct pod_info *core_app_job(const struct app *app)
{
    return app && app->gang ? app->gang->job : NULL;
}

int64_t core_app_assignment(const struct app *app, atom_t pod_set, const labels_t **flavors,
                            node_counts_t *nodes)
{
    const struct pod_set *set = pod_set_find(app, pod_set);
    *flavors = NULL;
    if (!set)
        return 0;
    VEC_EACH (each, unit_reservations(&app->gang->unit)) {
        const struct node *node = (*each)->footprint.node;
        if ((*each)->footprint.pod_set != pod_set)
            continue;
        *flavors = &(*each)->footprint.requirements->flavors;
        if (!node->present)
            continue;
        if (!nodes->count || nodes->items[nodes->count - 1].node != node->name)
            VEC_PUSH(nodes, {node->name});
        nodes->items[nodes->count - 1].count++;
    }
    return set->least;
}

bool core_app_needs_checks(struct core *core, const struct app *app, atom_t pod_set)
{
    const struct pod_set *set = pod_set_find(app, pod_set);
    if (!set || !set->pod_template || !job_is(app->gang, ADMISSION_DONE) ||
        !app->queue->spec.checked_flavors.count)
        return false;
    SCOPED(choices_clear) choices_t choices = {0};
    SCOPED(why_not_clear) struct why_not why = {0};
    struct footprint member = set_template_example(app->gang, set);
    choices_find(&core->flavors, &member, &choices, &why);
    return VEC_ANY(entry, &why.failures, entry->failure.cause == CAUSE_FLAVOR_CHECKED);
}

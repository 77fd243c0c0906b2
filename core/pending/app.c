/* The life of an app: its place in a queue, and whether it counts as running there. */
#include "core/pending/state.h"

static struct submitter *submitter_for(struct core *core, const struct submitter *draft)
{
    SCOPED_BUFFER struct buffer key = {0};
    BUFFER_VALUE(&key, draft->user);
    BUFFER_VALUE(&key, draft->local_queue);
    BUFFER_VALUE(&key, draft->local_weight);
    VEC_EACH (group, &draft->groups)
        BUFFER_VALUE(&key, *group);
    struct submitter *own = shared_ensure(&core->submitters, key.data, key.size, sizeof *own);
    if (own->shared.references == 1) {
        own->user = atom_hold(draft->user);
        own->local_queue = atom_hold(draft->local_queue);
        own->local_weight = draft->local_weight;
        atoms_copy(&own->groups, &draft->groups);
    }
    return own;
}

static void submitter_drop(struct submitter *submitter)
{
    if (!shared_drop(&submitter->shared))
        return;
    atom_drop(submitter->user);
    atom_drop(submitter->local_queue);
    atoms_clear(&submitter->groups);
    free(submitter);
}

void app_set_local_queue(struct core *core, struct app *app, const char *name, double weight)
{
    struct submitter *old = app->submitter, draft = *old;
    draft.local_queue = atom_new(name);
    draft.local_weight = weight;
    app->submitter = submitter_for(core, &draft);
    atom_drop(draft.local_queue);
    submitter_drop(old);
}

struct app *core_app_new(struct core *core, const struct app_spec *spec)
{
    size_t name_size = strlen(spec->name) + 1;
    struct app *app = xmalloc(MAX(offsetof(struct app, name) + name_size, sizeof *app));
    *app = (struct app){
        .queue = queue_acquire(&core->queues, spec->queue, spec->restored),
        .submitter = submitter_for(
            core, &(struct submitter){.user = spec->user,
                                      .groups = spec->groups ? *spec->groups : (atoms_t){0}}),
        .created_ms = spec->created_ms,
        .uid = atom_hold(spec->uid),
    };
    memcpy(app->name, spec->name, name_size);
    if (spec->revision_group)
        app_progress_ensure(app)->revision_group = atom_hold(spec->revision_group);
    account_open(&core->accounts, app);
    for (struct queue *queue = app->queue; queue->parent; queue = queue->parent)
        past_usage_set_share(&core->accounts.past, queue);
    list_append(&core->apps, &app->link);
    list_append(&app->queue->apps, &app->in_queue);
    return app;
}

void core_app_free(struct core *core, struct app *app)
{
    if (!app)
        return;
    if (core_app_job(app))
        core_app_set_gang(core, app, NULL);
    assert(app->pod_count == 0);
    app->is_released = true;
    if (app_progress(app)->vacancies)
        return;
    moves_forget_app(core, app);
    core_app_set_gang(core, app, NULL);
    list_remove(&app->link);
    list_remove(&app->in_queue);
    account_close(app);
    queue_release(&core->queues, app->queue);
    submitter_drop(app->submitter);
    atom_drop(app->uid);
    if (app->progress) {
        atom_drop(app->progress->revision_group);
        resources_clear(&app->progress->usage);
        VEC_CLEAR(&app->progress->eclasses);
        free(app->progress);
    }
    free(app);
}

const resources_t *core_app_usage(const struct app *app)
{
    return &app_progress(app)->usage;
}

const struct queue_traits *core_app_traits(const struct app *app)
{
    return &app->queue->spec.traits;
}

const char *core_app_stopped_queue(const struct app *app)
{
    return queue_stopped_path(app->queue);
}

bool core_app_is_idle(const struct app *app)
{
    return !app->has_run && chain_counts_applications(app->chain);
}

bool core_app_has_predecessor(const struct app *app)
{
    if (!app_progress(app)->revision_group ||
        counts_get(&app->queue->account.revision_groups, app_progress(app)->revision_group) <=
            app->running)
        return false;
    return LIST_ANY(other, &app->queue->apps, struct app, in_queue,
                    app_progress(other)->revision_group == app_progress(app)->revision_group &&
                        other->running && other->created_ms < app->created_ms);
}

void app_requeue(struct core *core, struct app *app)
{
    EACH_WAITING (pod, app)
        pod_info_requeue(core, pod);
}

void app_set_running(struct core *core, struct app *app, bool running)
{
    if (app->running == running)
        return;
    account_set_running(app, running);
    outdated_note_usage(core, app->queue);
    if (eclass_depends_on_running(app))
        app_requeue(core, app);
    if (running && !app_progress(app)->revision_group)
        return;
    /* Gangs wait for a review, and not on the account. */
    account_relieve(&core->accounts, app);
    core->plans_outdated |= chain_counts_applications(app->chain);
}

/* Filler has a place only while it runs. */
void apps_restore_running(struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        if (!app->running &&
            LIST_ANY(pod, &app->waiting, struct footprint, in_app,
                     pod->disruption->has_started && pod->priority >= 0) &&
            account_has_place(app)) {
            app->has_run = true;
            app_set_running(core, app, true);
        }
    }
}

void app_stop(struct core *core, struct app *app)
{
    app->has_run = false;
    app_set_running(core, app, false);
}

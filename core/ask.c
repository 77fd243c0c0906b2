/* The life of apps and asks: what each charges as it comes, and frees as it goes. */
#include "core/state.h"

struct app *core_app_new(struct core *core, const struct app_spec *spec)
{
    size_t name_size = strlen(spec->name) + 1;
    struct app *app = xmalloc(sizeof *app + name_size);
    *app = (struct app){
        .queue = queue_acquire(&core->queues, spec->queue, spec->restored),
        .workload = atom_hold(spec->workload),
        .user = atom_hold(spec->user),
        .created_ms = spec->created_ms,
        .replicas = spec->replicas,
    };
    memcpy(app->name, spec->name, name_size);
    if (spec->groups)
        atoms_copy(&app->groups, spec->groups);
    account_open(&core->ledger, app);
    list_append(&core->apps, &app->link);
    return app;
}

void core_app_free(struct core *core, struct app *app)
{
    if (!app)
        return;
    assert(app->ask_count == 0);
    list_remove(&app->link);
    account_close(app);
    queue_release(&core->queues, app->queue);
    atom_drop(app->workload);
    atom_drop(app->user);
    atoms_clear(&app->groups);
    resources_clear(&app->usage);
    VEC_CLEAR(&app->lanes);
    counts_clear(&app->per_node);
    counts_clear(&app->per_zone);
    free(app);
}

const resources_t *core_app_usage(const struct app *app)
{
    return &app->usage;
}

void ask_refile(struct core *core, struct ask *ask)
{
    line_unfile(core, ask);
    list_append(&core->unfiled, &ask->news);
    core->changed = true;
}

void ask_count_topology(struct core *core, const struct ask *ask, int sign)
{
    const struct node *node = ask->node;
    census_count(&core->census, ask, sign);
    if (ask->app && ask->app->replicas && node->present) {
        counts_add(&ask->app->per_node, node, sign);
        counts_add(&ask->app->per_zone, node->spec.zone, sign);
    }
}

void app_refile(struct core *core, struct app *app)
{
    LIST_EACH (ask, &app->waiting, struct ask, member)
        ask_refile(core, ask);
}

static void start_app(struct core *core, struct app *app)
{
    account_set_running(app, true);
    if (!line_minds_running(app))
        return;
    app_refile(core, app);
    if (app->workload)
        account_relieve(&core->ledger, app);
}

static void charge(struct core *core, struct ask *ask, int sign)
{
    fleet_charge(&core->fleet, ask, sign);
    node_index_update(&core->index, ask->node);
    ask_count_topology(core, ask, sign);
    core->changed = true;
    if (!ask->app)
        return;
    if (!ask->app->running)
        start_app(core, ask->app);
    account_charge(ask->app, &ask->needs->request, sign);
    line_reorder(core, ask->app);
}

void ask_occupy(struct core *core, struct ask *ask, struct node *node)
{
    line_unfile(core, ask);
    list_remove(&ask->news);
    ask->node = node;
    charge(core, ask, 1);
}

static void vacate(struct core *core, struct ask *ask)
{
    charge(core, ask, -1);
    core->shapes.disentangle |= ask->groups.count || ask->stakes.count ||
                                (ask->storage && ask->storage->exclusive_claims.count);
    if (ask->app)
        account_relieve(&core->ledger, ask->app);
    fleet_tidy(&core->fleet, ask->node);
}

struct ask *ask_new(struct core *core, const struct ask_spec *spec)
{
    size_t name_size = strlen(spec->name) + 1;
    struct ask *ask = xmalloc(sizeof *ask + name_size);
    *ask = (struct ask){
        .needs = spec->needs,
        .storage = spec->storage,
        .namespace = atom_hold(spec->namespace),
        .priority = spec->priority,
        .terminating = spec->terminating,
        .created_ms = spec->created_ms,
        .owner = spec->owner,
        .unschedulable = spec->unschedulable_since_ms != 0,
        .unschedulable_since_ms = spec->unschedulable_since_ms,
    };
    memcpy(ask->name, spec->name, name_size);
    labels_copy(&ask->labels, spec->labels);
    shared_hold(&ask->needs->shared);
    if (ask->storage)
        shared_hold(&ask->storage->shared);
    census_enrol(&core->census, ask, &core->unfiled);
    return ask;
}

void ask_delete(struct core *core, struct ask *ask)
{
    census_withdraw(&core->census, ask);
    needs_drop(ask->needs);
    storage_drop(ask->storage);
    atom_drop(ask->namespace);
    labels_clear(&ask->labels);
    free(ask);
}

void core_ask_free(struct core *core, struct ask *ask)
{
    if (!ask)
        return;
    struct app *app = ask->app;
    if (ask->node)
        vacate(core, ask);
    line_unfile(core, ask);
    list_remove(&ask->news);
    list_remove(&ask->member);
    ask_delete(core, ask);
    core->changed = true;
    if (app && --app->ask_count == 0 && app->running) {
        account_set_running(app, false);
        account_relieve(&core->ledger, app);
    }
}

static bool is_as_specified(const struct ask *ask, const struct ask_spec *spec)
{
    return ask->app == spec->app && (ask->node ? ask->node->name : NULL) == spec->node &&
           ask->needs == spec->needs && ask->storage == spec->storage &&
           ask->priority == spec->priority && ask->terminating == spec->terminating &&
           labels_equal(&ask->labels, spec->labels);
}

struct ask *core_ask_put(struct core *core, struct ask *ask, const struct ask_spec *spec)
{
    if (ask && is_as_specified(ask, spec))
        return ask;
    /* The successor comes first, so that the app does not stop running in between. */
    struct ask *successor = ask_new(core, spec);
    successor->app = spec->app;
    if (spec->app)
        spec->app->ask_count++;
    if (spec->node) {
        ask_occupy(core, successor, fleet_node(&core->fleet, spec->node));
    } else {
        assert(spec->app);
        list_append(&spec->app->waiting, &successor->member);
        ask_refile(core, successor);
    }
    core_ask_free(core, ask);
    return successor;
}

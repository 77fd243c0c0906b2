/* The life of an ask: what it charges as it comes, and frees as it goes. */
#include "core/cycle/demand.h"
#include "core/pending/service.h"
#include "core/pending/state.h"

void ask_wear(struct ask *ask, struct needs *needs)
{
    shared_hold(&needs->shared);
    needs_drop(ask->needs);
    ask->needs = needs;
}

const labels_t *core_ask_flavors(const struct ask *ask)
{
    return &ask->needs->flavors;
}

void ask_refile(struct core *core, struct ask *ask)
{
    line_unfile(core, ask);
    list_append(&core->unfiled, &ask->news);
    core->changed = true;
}

void ask_set_age(struct core *core, struct ask *ask, int64_t queued_ms)
{
    if (ask->queued_ms != queued_ms)
        ask_refile(core, ask);
    ask->queued_ms = queued_ms;
}

void ask_file(struct core *core, struct ask *ask)
{
    if (ask->nominated && !ask->party)
        list_append(&core->urgent, &party_for_ask(core, ask)->urgent);
    line_file(core, ask);
    list_append(&core->untold, &ask->news);
}

void ask_count_topology(const struct ask *ask, int sign)
{
    const struct node *node = ask->node;
    census_count(ask, sign);
    if (ask->replicas && node->present) {
        counts_add(&ask->replicas->per_node, node, sign);
        counts_add(&ask->replicas->per_zone, node->spec.zone, sign);
    }
}

void ask_weigh(struct core *core, struct ask *ask, int sign)
{
    core->work += WORK_TO_WEIGH;
    fleet_charge(&core->fleet, ask, sign);
    node_index_update(&core->index, ask->node);
    ask_count_topology(ask, sign);
    if (ask->app && !ask->is_unpaid)
        account_charge(ask->app, needs_charge(ask->needs), sign);
}

void ask_lift(struct core *core, struct ask *ask, int sign)
{
    ask->lifted = sign > 0;
    ask_weigh(core, ask, -sign);
}

static void charge(struct core *core, struct ask *ask, int sign)
{
    ask_weigh(core, ask, sign);
    core->changed = true;
    if (!ask->app)
        return;
    if (!ask_is_system(ask))
        counts_add(ask->is_hold ? &core->hold_priorities : &core->priorities,
                   priority_key(ask->priority), sign);
    line_reorder(core, ask->app);
    if (sign > 0)
        gang_note_arrival(core, ask);
    else
        gang_touch(core, ask->app);
}

void ask_occupy(struct core *core, struct ask *ask, struct node *node)
{
    line_unfile(core, ask);
    list_remove(&ask->news);
    ask->node = node;
    fleet_add_ask(&core->fleet, ask);
    census_note_growth(&core->census, ask);
    if (ask->app) {
        list_append(&ask->app->placed, &ask->in_app);
        ask->app->has_run |= !ask->is_hold;
        app_set_running(core, ask->app, true);
    }
    charge(core, ask, 1);
}

void ask_bind(struct core *core, struct ask *ask, struct node *node)
{
    /* Stepping into its own hold frees nothing that another plan could use. */
    bool prospects_changed = core->prospects_changed || (ask->twin && ask->twin->node != node);
    /* It may be the first of its kind to settle, whose flavor the rest of its gang must follow. */
    if (ask->lane && ask->lane->choices.count > 1)
        gang_touch(core, ask->app);
    line_unfile(core, ask);
    party_forget(core, ask);
    core->prospects_changed = prospects_changed;
    ask_occupy(core, ask, node);
    service_note_binding(core, ask);
    demand_note_binding(core, ask);
    core->recent.placements++;
    core->recent.youngest_ms = MAX(core->recent.youngest_ms, ask->queued_ms);
    bitmap_add(&core->recent.nodes, node->slot);
    core_act(core, &(struct action){ACTION_BIND, ask->owner, node->name});
}

static void set_conduct(struct core *core, struct ask *ask, const struct conduct *conduct)
{
    const struct conduct old = ask->conduct;
    ask->conduct = *conduct;
    if (ask->node && conduct->leaves_by_ms)
        list_append(&core->leaving, &ask->leaving);
    else if (ask->node && conduct->unwanted)
        list_append(&core->unwanted, &ask->leaving);
    else
        list_remove(&ask->leaving);
    if (old.evictable == conduct->evictable && old.leaves_by_ms == conduct->leaves_by_ms &&
        old.blocked == conduct->blocked && old.unwanted == conduct->unwanted &&
        old.unready == conduct->unready && old.anchor == conduct->anchor &&
        old.starting == conduct->starting && old.never_ends == conduct->never_ends &&
        old.stays_until_ms == conduct->stays_until_ms &&
        old.rests_until_ms == conduct->rests_until_ms)
        return;
    core->prospects_changed = true;
    gang_touch(core, ask->app);
    if (conduct->rests_until_ms > old.rests_until_ms && ask->party &&
        ask->party->holding == HOLDING_VACATED)
        party_disband(core, ask->party);
}

void ask_evict(struct core *core, struct ask *victim, const struct action *why)
{
    struct conduct conduct = victim->conduct;
    conduct.leaves_by_ms =
        core->now_ms + (why->grace_ms ? why->grace_ms : conduct.grace_ms) + LEAVING_SLACK_MS;
    if (victim->terminating)
        conduct.leaves_by_ms = MIN(conduct.leaves_by_ms, victim->conduct.leaves_by_ms);
    set_conduct(core, victim, &conduct);
    struct action action = *why;
    action.kind = ACTION_EVICT;
    action.owner = victim->owner;
    action.node = victim->node->name;
    core_act(core, &action);
}

static void note_progress(const struct node *node)
{
    LIST_EACH (other, &node->asks, struct ask, member) {
        if (other->is_hold)
            other->party->progressed = true;
    }
}

void ask_vacate(struct core *core, struct ask *ask)
{
    charge(core, ask, -1);
    fleet_remove_ask(&core->fleet, ask);
    list_remove(&ask->in_app);
    list_remove(&ask->leaving);
    core->prospects_changed = true;
    core->shapes.disentangle |= ask->groups.count || ask->stakes.count ||
                                (ask->storage && ask->storage->exclusive_claims.count);
    if (ask->app)
        account_relieve(&core->ledger, ask->app);
    if (ask->node->hold_count && !ask->is_hold)
        note_progress(ask->node);
    fleet_tidy(&core->fleet, ask->node);
}

static struct replicas *replicas_for(struct core *core, atom_t controller)
{
    struct replicas *replicas =
        SHARED_FIND(&core->replicas, &controller, sizeof controller, struct replicas);
    if (!replicas) {
        replicas = xcalloc(1, sizeof *replicas);
        shared_add(&replicas->shared, &core->replicas, &controller, sizeof controller);
    }
    return replicas;
}

static void replicas_drop(struct replicas *replicas)
{
    if (!replicas || !shared_drop(&replicas->shared))
        return;
    counts_clear(&replicas->per_node);
    counts_clear(&replicas->per_zone);
    free(replicas);
}

struct ask *ask_new(struct core *core, const struct ask_spec *spec)
{
    size_t name_size = strlen(spec->name) + 1;
    struct ask *ask = xmalloc(sizeof *ask + name_size);
    *ask = (struct ask){
        .needs = spec->needs,
        .storage = spec->storage,
        .namespace = atom_hold(spec->namespace),
        .labels = labels_share(spec->labels),
        .role = atom_hold(spec->role),
        .nominated = atom_hold(spec->nominated),
        .controller = atom_hold(spec->controller),
        .replicas = spec->controller ? replicas_for(core, spec->controller) : NULL,
        .insists = spec->insists,
        .priority = spec->priority,
        .terminating = spec->terminating,
        .conduct = spec->conduct,
        .created_ms = spec->created_ms,
        .queued_ms = spec->created_ms,
        .serial = ++core->last_serial,
        .owner = spec->owner,
        .unschedulable = spec->unschedulable_since_ms != 0,
        .unschedulable_since_ms = spec->unschedulable_since_ms,
    };
    memcpy(ask->name, spec->name, name_size);
    shared_hold(&ask->needs->shared);
    if (ask->storage)
        shared_hold(&ask->storage->shared);
    census_enrol(&core->census, ask, &core->unfiled);
    return ask;
}

struct ask *ask_new_like(struct core *core, const struct ask *like)
{
    struct ask_spec spec = {
        .role = like->role,
        .namespace = like->namespace,
        .name = like->name,
        .labels = like->labels,
        .needs = like->needs,
        .storage = like->storage,
        .priority = like->priority,
        .controller = like->controller,
        .conduct = {.daemon = like->conduct.daemon,
                    .in_system_namespace = like->conduct.in_system_namespace,
                    .started_ms = core->now_ms},
        .created_ms = like->created_ms,
    };
    struct ask *hold = ask_new(core, &spec);
    hold->app = like->app;
    hold->won_ms = like->won_ms;
    hold->is_hold = true;
    return hold;
}

void ask_delete(struct core *core, struct ask *ask)
{
    census_withdraw(&core->census, ask);
    needs_drop(ask->needs);
    needs_drop(ask->demand);
    storage_drop(ask->storage);
    atom_drop(ask->namespace);
    atom_drop(ask->role);
    atom_drop(ask->nominated);
    replicas_drop(ask->replicas);
    atom_drop(ask->controller);
    labels_unshare(ask->labels);
    free(ask);
}

void core_ask_free(struct core *core, struct ask *ask)
{
    if (!ask)
        return;
    struct app *app = ask->app;
    moves_note_successor(ask, NULL);
    service_leave(core, ask);
    line_unfile(core, ask);
    party_forget(core, ask);
    if (ask->node)
        ask_vacate(core, ask);
    list_remove(&ask->news);
    list_remove(&ask->member);
    ask_delete(core, ask);
    core->changed = true;
    if (!app)
        return;
    gang_touch(core, app);
    if (--app->ask_count == 0 && app->gang)
        party_drop_holds(core, app->gang);
    if ((!app->ask_count && !app->vacancies) || (!app->has_run && !app->placed.count))
        app_stop(core, app);
}

atom_t core_ask_nomination(const struct ask *ask)
{
    return ask && ask->twin && ask->party->holding == HOLDING_VACATED ? ask->twin->node->name
                                                                      : NULL;
}

static bool is_as_specified(const struct ask *ask, const struct ask_spec *spec,
                            const struct needs *worn)
{
    return ask->app == spec->app && (ask->node ? ask->node->name : NULL) == spec->node &&
           needs_base(ask->needs) == spec->needs &&
           labels_equal(&ask->needs->flavors, &worn->flavors) && ask->storage == spec->storage &&
           (ask->service ? ask->service->name : NULL) == (spec->app ? spec->service : NULL) &&
           ask->role == spec->role && ask->controller == spec->controller &&
           (ask->node || ask->insists == spec->insists) && ask->priority == spec->priority &&
           ask->created_ms == spec->created_ms && ask->terminating == spec->terminating &&
           ask->conduct.daemon == spec->conduct.daemon &&
           ask->conduct.in_system_namespace == spec->conduct.in_system_namespace &&
           labels_equal(ask->labels, spec->labels);
}

static void drop_needs(struct needs **needs)
{
    needs_drop(*needs);
}

struct ask *core_ask_put(struct core *core, struct ask *ask, const struct ask_spec *spec)
{
    bool varies = spec->node && spec->app &&
                  (spec->app->queue->spec.groups.count || (spec->flavors && spec->flavors->count));
    SCOPED(drop_needs)
    struct needs *variant =
        varies ? variant_on_node(&core->flavors, spec->app->queue, spec->needs, spec->flavors,
                                 map_get(&core->fleet.by_name, spec->node))
               : NULL;
    if (ask && is_as_specified(ask, spec, variant ? variant : spec->needs)) {
        set_conduct(core, ask, &spec->conduct);
        return ask;
    }
    /* The successor comes first, so that the app does not stop running in between. */
    struct ask *successor = ask_new(core, spec);
    if (variant)
        ask_wear(successor, variant);
    successor->app = spec->app;
    successor->was_moved = ask && ask->was_moved;
    if (ask)
        moves_note_successor(ask, successor);
    successor->won_ms = ask ? ask->won_ms : 0;
    successor->cascade_ms = ask ? ask->cascade_ms : 0;
    if (!ask && spec->app &&
        MAX(spec->created_ms, spec->conduct.born_ms) <= spec->app->replaced_until_ms)
        successor->cascade_ms = spec->app->cascade_ms;
    if (spec->app)
        spec->app->ask_count++;
    if (spec->node) {
        ask_occupy(core, successor, fleet_node(&core->fleet, spec->node));
        set_conduct(core, successor, &spec->conduct);
        if (ask && ask->node)
            successor->queued_ms = MIN(successor->queued_ms, ask->queued_ms);
        if (spec->is_nominee)
            list_append(&core->nominees, &successor->in_app);
        core->prospects_changed = true;
    } else {
        assert(spec->app);
        if (core_ask_nomination(ask))
            atom_assign(&successor->nominated, core_ask_nomination(ask));
        if (ask && ask->needs == successor->needs)
            demand_show(successor, ask->demand);
        list_append(&spec->app->waiting, &successor->member);
        ask_refile(core, successor);
        if (!ask)
            moves_note_arrival(core, successor);
    }
    service_join(core, successor, spec->service);
    core_ask_free(core, ask);
    return successor;
}

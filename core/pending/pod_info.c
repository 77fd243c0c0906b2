/* The life of an ask: what it charges as it comes, and frees as it goes. */
#include "core/cycle/demand.h"
#include "core/pending/service.h"
#include "core/pending/state.h"

void pod_info_wear(struct pod_info *pod, struct requirements *requirements)
{
    shared_hold(&requirements->shared);
    requirements_drop(pod->requirements);
    pod->requirements = requirements;
}

const labels_t *core_pod_flavors(const struct pod_info *pod)
{
    return &pod->requirements->flavors;
}

void pod_info_refile(struct core *core, struct pod_info *pod)
{
    pending_remove(core, pod);
    list_append(&core->unfiled, &pod->news);
    core->changed = true;
}

void pod_info_set_age(struct core *core, struct pod_info *pod, int64_t queued_ms)
{
    if (pod->queued_ms != queued_ms)
        pod_info_refile(core, pod);
    pod->queued_ms = queued_ms;
}

void pod_info_file(struct core *core, struct pod_info *pod)
{
    if (pod->nominated && !pod->unit)
        list_append(&core->urgent, &unit_for_pod(core, pod)->urgent);
    pending_add(core, pod);
    list_append(&core->untold, &pod->news);
}

void pod_info_count_topology(const struct pod_info *pod, int sign)
{
    const struct node *node = pod->node;
    topology_count(pod, sign);
    if (pod->replicas && node->present) {
        counts_add(&pod->replicas->per_node, node, sign);
        counts_add(&pod->replicas->per_zone, node->spec.zone, sign);
    }
}

void pod_info_weigh(struct core *core, struct pod_info *pod, int sign)
{
    core->work += WORK_TO_WEIGH;
    nodes_charge(&core->nodes, pod, sign);
    node_index_update(&core->index, pod->node);
    pod_info_count_topology(pod, sign);
    if (pod->app && !pod->is_unpaid)
        account_charge(pod->app, requirements_charge(pod->requirements), sign);
}

void pod_info_lift(struct core *core, struct pod_info *pod, int sign)
{
    pod->lifted = sign > 0;
    pod_info_weigh(core, pod, -sign);
}

static void charge(struct core *core, struct pod_info *pod, int sign)
{
    pod_info_weigh(core, pod, sign);
    core->changed = true;
    if (!pod->app)
        return;
    if (!pod_info_is_system(pod))
        counts_add(pod->is_reservation ? &core->reservation_priorities : &core->priorities,
                   priority_key(pod->priority), sign);
    pending_reorder(core, pod->app);
    if (sign > 0)
        gang_note_arrival(core, pod);
    else
        gang_touch(core, pod->app);
}

void pod_info_occupy(struct core *core, struct pod_info *pod, struct node *node)
{
    pending_remove(core, pod);
    list_remove(&pod->news);
    pod->node = node;
    nodes_add_pod(&core->nodes, pod);
    topology_note_growth(&core->topology, pod);
    if (pod->app) {
        list_append(&pod->app->placed, &pod->in_app);
        pod->app->has_run |= !pod->is_reservation;
        app_set_running(core, pod->app, true);
    }
    charge(core, pod, 1);
}

void pod_info_bind(struct core *core, struct pod_info *pod, struct node *node)
{
    /* Stepping into its own hold frees nothing that another plan could use. */
    bool plans_outdated =
        core->plans_outdated || (pod->counterpart && pod->counterpart->node != node);
    /* It may be the first of its kind to settle, whose flavor the rest of its gang must follow. */
    if (pod->eclass && pod->eclass->choices.count > 1)
        gang_touch(core, pod->app);
    pending_remove(core, pod);
    unit_forget(core, pod);
    core->plans_outdated = plans_outdated;
    pod_info_occupy(core, pod, node);
    service_note_binding(core, pod);
    demand_note_binding(core, pod);
    core->recent.placements++;
    core->recent.youngest_ms = MAX(core->recent.youngest_ms, pod->queued_ms);
    bitmap_add(&core->recent.nodes, node->slot);
    core_act(core, &(struct action){ACTION_BIND, pod->owner, node->name});
}

static void set_disruption(struct core *core, struct pod_info *pod,
                           const struct disruption *disruption)
{
    const struct disruption old = pod->disruption;
    pod->disruption = *disruption;
    if (pod->node && disruption->leaves_by_ms)
        list_append(&core->leaving, &pod->leaving);
    else if (pod->node && disruption->unwanted)
        list_append(&core->unwanted, &pod->leaving);
    else
        list_remove(&pod->leaving);
    if (old.evictable == disruption->evictable && old.leaves_by_ms == disruption->leaves_by_ms &&
        old.cannot_bind == disruption->cannot_bind && old.unwanted == disruption->unwanted &&
        old.unready == disruption->unready && old.anchor == disruption->anchor &&
        old.starting == disruption->starting && old.never_ends == disruption->never_ends &&
        old.stays_until_ms == disruption->stays_until_ms &&
        old.backoff_until_ms == disruption->backoff_until_ms)
        return;
    core->plans_outdated = true;
    gang_touch(core, pod->app);
    if (disruption->backoff_until_ms > old.backoff_until_ms && pod->unit &&
        pod->unit->purpose == RESERVED_VACATED)
        unit_disband(core, pod->unit);
}

void pod_info_evict(struct core *core, struct pod_info *victim, const struct action *why)
{
    struct disruption disruption = victim->disruption;
    disruption.leaves_by_ms =
        core->now_ms + (why->grace_ms ? why->grace_ms : disruption.grace_ms) + LEAVING_SLACK_MS;
    if (victim->terminating)
        disruption.leaves_by_ms = MIN(disruption.leaves_by_ms, victim->disruption.leaves_by_ms);
    set_disruption(core, victim, &disruption);
    struct action action = *why;
    action.kind = ACTION_EVICT;
    action.owner = victim->owner;
    action.node = victim->node->name;
    core_act(core, &action);
}

static void note_progress(const struct node *node)
{
    LIST_EACH (other, &node->pods, struct pod_info, member) {
        if (other->is_reservation)
            other->unit->progressed = true;
    }
}

void pod_info_vacate(struct core *core, struct pod_info *pod)
{
    charge(core, pod, -1);
    nodes_remove_pod(&core->nodes, pod);
    list_remove(&pod->in_app);
    list_remove(&pod->leaving);
    core->plans_outdated = true;
    core->shapes.recheck_cross_node |= pod->groups.count || pod->terms.count ||
                                       (pod->storage && pod->storage->exclusive_pvcs.count);
    if (pod->app)
        account_relieve(&core->accounts, pod->app);
    if (pod->node->reservation_count && !pod->is_reservation)
        note_progress(pod->node);
    nodes_tidy(&core->nodes, pod->node);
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

struct pod_info *pod_info_new(struct core *core, const struct pod_info_spec *spec)
{
    size_t name_size = strlen(spec->name) + 1;
    struct pod_info *pod = xmalloc(sizeof *pod + name_size);
    *pod = (struct pod_info){
        .requirements = spec->requirements,
        .storage = spec->storage,
        .namespace = atom_hold(spec->namespace),
        .labels = labels_share(spec->labels),
        .pod_set = atom_hold(spec->pod_set),
        .nominated = atom_hold(spec->nominated),
        .controller = atom_hold(spec->controller),
        .replicas = spec->controller ? replicas_for(core, spec->controller) : NULL,
        .waits_for_preferred = spec->waits_for_preferred,
        .priority = spec->priority,
        .terminating = spec->terminating,
        .disruption = spec->disruption,
        .created_ms = spec->created_ms,
        .queued_ms = spec->created_ms,
        .serial = ++core->last_serial,
        .owner = spec->owner,
        .unschedulable = spec->unschedulable_since_ms != 0,
        .unschedulable_since_ms = spec->unschedulable_since_ms,
    };
    memcpy(pod->name, spec->name, name_size);
    shared_hold(&pod->requirements->shared);
    if (pod->storage)
        shared_hold(&pod->storage->shared);
    topology_enrol(&core->topology, pod, &core->unfiled);
    return pod;
}

struct pod_info *pod_info_new_like(struct core *core, const struct pod_info *like)
{
    struct pod_info_spec spec = {
        .pod_set = like->pod_set,
        .namespace = like->namespace,
        .name = like->name,
        .labels = like->labels,
        .requirements = like->requirements,
        .storage = like->storage,
        .priority = like->priority,
        .controller = like->controller,
        .disruption = {.daemon = like->disruption.daemon,
                       .in_system_namespace = like->disruption.in_system_namespace,
                       .started_ms = core->now_ms},
        .created_ms = like->created_ms,
    };
    struct pod_info *reservation = pod_info_new(core, &spec);
    reservation->app = like->app;
    reservation->won_ms = like->won_ms;
    reservation->is_reservation = true;
    return reservation;
}

void pod_info_delete(struct core *core, struct pod_info *pod)
{
    topology_withdraw(&core->topology, pod);
    requirements_drop(pod->requirements);
    requirements_drop(pod->demand);
    storage_drop(pod->storage);
    atom_drop(pod->namespace);
    atom_drop(pod->pod_set);
    atom_drop(pod->nominated);
    replicas_drop(pod->replicas);
    atom_drop(pod->controller);
    labels_unshare(pod->labels);
    free(pod);
}

void core_pod_free(struct core *core, struct pod_info *pod)
{
    if (!pod)
        return;
    struct app *app = pod->app;
    moves_note_successor(pod, NULL);
    service_leave(core, pod);
    pending_remove(core, pod);
    unit_forget(core, pod);
    if (pod->node)
        pod_info_vacate(core, pod);
    list_remove(&pod->news);
    list_remove(&pod->member);
    pod_info_delete(core, pod);
    core->changed = true;
    if (!app)
        return;
    gang_touch(core, app);
    if (--app->pod_count == 0 && app->gang)
        unit_drop_reservations(core, app->gang);
    if ((!app->pod_count && !app->vacancies) || (!app->has_run && !app->placed.count))
        app_stop(core, app);
}

atom_t core_pod_nomination(const struct pod_info *pod)
{
    return pod && pod->counterpart && pod->unit->purpose == RESERVED_VACATED
               ? pod->counterpart->node->name
               : NULL;
}

static bool is_as_specified(const struct pod_info *pod, const struct pod_info_spec *spec,
                            const struct requirements *worn)
{
    return pod->app == spec->app && (pod->node ? pod->node->name : NULL) == spec->node &&
           requirements_base(pod->requirements) == spec->requirements &&
           labels_equal(&pod->requirements->flavors, &worn->flavors) &&
           pod->storage == spec->storage &&
           (pod->service ? pod->service->name : NULL) == (spec->app ? spec->service : NULL) &&
           pod->pod_set == spec->pod_set && pod->controller == spec->controller &&
           (pod->node || pod->waits_for_preferred == spec->waits_for_preferred) &&
           pod->priority == spec->priority && pod->created_ms == spec->created_ms &&
           pod->terminating == spec->terminating &&
           pod->disruption.daemon == spec->disruption.daemon &&
           pod->disruption.in_system_namespace == spec->disruption.in_system_namespace &&
           labels_equal(pod->labels, spec->labels);
}

static void drop_requirements(struct requirements **requirements)
{
    requirements_drop(*requirements);
}

struct pod_info *core_pod_put(struct core *core, struct pod_info *pod,
                              const struct pod_info_spec *spec)
{
    bool varies = spec->node && spec->app &&
                  (spec->app->queue->spec.groups.count || (spec->flavors && spec->flavors->count));
    SCOPED(drop_requirements)
    struct requirements *assignment =
        varies ? assignment_on_node(&core->flavors, spec->app->queue, spec->requirements,
                                    spec->flavors, map_get(&core->nodes.by_name, spec->node))
               : NULL;
    if (pod && is_as_specified(pod, spec, assignment ? assignment : spec->requirements)) {
        set_disruption(core, pod, &spec->disruption);
        return pod;
    }
    /* The successor comes first, so that the app does not stop running in between. */
    struct pod_info *successor = pod_info_new(core, spec);
    if (assignment)
        pod_info_wear(successor, assignment);
    successor->app = spec->app;
    successor->was_moved = pod && pod->was_moved;
    if (pod)
        moves_note_successor(pod, successor);
    successor->won_ms = pod ? pod->won_ms : 0;
    successor->cascade_ms = pod ? pod->cascade_ms : 0;
    if (!pod && spec->app &&
        MAX(spec->created_ms, spec->disruption.real_created_ms) <= spec->app->replaced_until_ms)
        successor->cascade_ms = spec->app->cascade_ms;
    if (spec->app)
        spec->app->pod_count++;
    if (spec->node) {
        pod_info_occupy(core, successor, nodes_node(&core->nodes, spec->node));
        set_disruption(core, successor, &spec->disruption);
        if (pod && pod->node)
            successor->queued_ms = MIN(successor->queued_ms, pod->queued_ms);
        if (spec->is_nominee)
            list_append(&core->nominees, &successor->in_app);
        core->plans_outdated = true;
    } else {
        assert(spec->app);
        if (core_pod_nomination(pod))
            atom_assign(&successor->nominated, core_pod_nomination(pod));
        if (pod && pod->requirements == successor->requirements)
            demand_show(successor, pod->demand);
        list_append(&spec->app->waiting, &successor->member);
        pod_info_refile(core, successor);
        if (!pod)
            moves_note_arrival(core, successor);
    }
    service_join(core, successor, spec->service);
    core_pod_free(core, pod);
    return successor;
}

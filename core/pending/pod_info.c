/* The life of a pod: it comes, waits, is bound, is evicted, and goes. */
#include "core/pending/service.h"
#include "core/pending/state.h"

struct pod_info_rare *pod_info_ensure_rare(struct pod_info *pod)
{
    if (!pod->rare) {
        pod->rare = xmalloc(sizeof *pod->rare);
        *pod->rare = (struct pod_info_rare){pod};
    }
    return pod->rare;
}

static void rare_free(struct pod_info_rare *rare)
{
    if (!rare)
        return;
    list_remove(&rare->leaving);
    atom_drop(rare->nominated);
    free(rare);
}

void pod_info_nominate(struct pod_info *pod, atom_t node)
{
    if (node != pod_info_rare(pod)->nominated)
        atom_assign(&pod_info_ensure_rare(pod)->nominated, node);
}

void pod_info_set_cascade(struct pod_info *pod, int64_t cascade_ms)
{
    if (cascade_ms || pod->rare)
        pod_info_ensure_rare(pod)->cascade_ms = cascade_ms;
}

void pod_info_set_news(struct core *core, struct pod_info *pod, struct worklist *list)
{
    if (list != &core->incoming)
        worklist_remove(&core->incoming, &pod->news);
    if (list != &core->unreported)
        worklist_remove(&core->unreported, &pod->news);
    if (list)
        worklist_append(list, &pod->news);
}

void pod_info_enqueue(struct core *core, struct pod_info *pod)
{
    if (worklist_has(&core->incoming, &pod->news))
        prefetch(WORKLIST_NEXT(&core->incoming, pod, struct pod_info, news),
                 sizeof *pod + sizeof(struct disruption));
    if (pod_info_rare(pod)->nominated && !pod->unit)
        list_append(&core->urgent, &unit_for_pod(core, pod)->progress->urgent);
    eclass_add(core, pod);
    pod_info_set_news(core, pod, &core->unreported);
}

void pod_info_requeue(struct core *core, struct pod_info *pod)
{
    /* A job that has been admitted is in no line. */
    if (pod->is_job && !pod->footprint.in_app.list)
        return;
    eclass_remove(core, pod);
    pod_info_set_news(core, pod, &core->incoming);
    core->reasons_outdated = true;
}

void pod_info_set_age(struct core *core, struct pod_info *pod, int64_t queued_ms)
{
    if (pod->queued_ms != queued_ms)
        pod_info_requeue(core, pod);
    pod->queued_ms = queued_ms;
}

/* A later reservation may have planned other devices for a claim that it shares with the pod. */
static void settle_shared_claims(const struct allocations *allocations)
{
    for (size_t i = 0; allocations && i < allocations->of_claims.count; i++) {
        struct allocation *allocation = allocations->of_claims.items[i];
        if (allocation->shared)
            allocation->shared->planned = allocation;
    }
}

void pod_info_bind(struct core *core, struct pod_info *pod, struct requirements *assignment,
                   struct node *node)
{
    struct app *app = pod->footprint.app;
    /* Taking its own reservation frees nothing that another plan could use. */
    bool plans_outdated =
        core->plans_outdated || (pod_info_rare(pod)->reservation &&
                                 pod_info_rare(pod)->reservation->footprint.node != node);
    /* It may be the first of its pod set to get a flavor, which the rest must then follow. */
    if (pod->eclass && pod->eclass->choices.count > 1)
        gang_touch(core, app);
    requirements_set(&pod->footprint.requirements, assignment);
    eclass_remove(core, pod);
    unit_forget(core, pod);
    /* Once a deleted member needs no replacement, other plans may count on its room. */
    const struct pod_set *set = pod_set_of(&pod->footprint);
    core->plans_outdated = plans_outdated || (set && set->stopping);
    pod_info_set_news(core, pod, NULL);
    time_limit_start(&pod->footprint.limit, core->now_ms);
    footprint_choose_devices(core, &pod->footprint, assignment, node);
    footprint_occupy(core, &pod->footprint, node);
    service_note_binding(core, pod);
    requirements_set(&pod->demand, NULL);
    for (size_t i = 0; pod->unschedulable && i < app->chain->accounts.count; i++)
        app->chain->accounts.items[i]->served_ms = core->now_ms;
    core->placements++;
    settle_shared_claims(pod->footprint.allocations);
    core->act(&(struct action){ACTION_BIND, pod->owner, node->name}, core->act_context);
}

static bool is_same_to_plans(const struct disruption *a, const struct disruption *b)
{
    return a->evictable == b->evictable && a->leaves_by_ms == b->leaves_by_ms &&
           a->cannot_bind == b->cannot_bind && a->unwanted == b->unwanted &&
           a->is_detached == b->is_detached && a->surge_obstacle == b->surge_obstacle &&
           a->may_stop_first == b->may_stop_first && a->unready == b->unready &&
           a->unmovable_reason == b->unmovable_reason && a->health_filters == b->health_filters &&
           a->starting == b->starting && a->never_ends == b->never_ends &&
           a->is_deleted == b->is_deleted && a->replicas == b->replicas &&
           a->wants_moving == b->wants_moving && a->stays_until_ms == b->stays_until_ms &&
           a->backoff_until_ms == b->backoff_until_ms;
}

static void set_disruption(struct core *core, struct pod_info *pod, const struct disruption *new)
{
    const struct disruption old = *pod->footprint.disruption;
    bool is_recounted = pod->footprint.app && pod->footprint.on_node.list &&
                        !old.leaves_by_ms != !new->leaves_by_ms;
    if (is_recounted)
        holdings_charge(&pod->footprint, -1);
    footprint_set_disruption(&pod->footprint, new);
    if (is_recounted)
        holdings_charge(&pod->footprint, 1);
    if (pod->footprint.node && (new->leaves_by_ms || new->unwanted))
        list_append(new->leaves_by_ms ? &core->leaving : &core->unwanted,
                    &pod_info_ensure_rare(pod)->leaving);
    else if (pod->rare)
        list_remove(&pod->rare->leaving);
    /* Filler whose eviction was refused counts against max_applications again. */
    if (pod->footprint.app && pod->footprint.node && old.leaves_by_ms && !new->leaves_by_ms)
        app_set_running(core, pod->footprint.app, true);
    if (is_same_to_plans(&old, new))
        return;
    core->plans_outdated = true;
    gang_touch(core, pod->footprint.app);
    if (pod->eclass)
        outdated_note_class(core, pod->eclass);
    /* It is not shown as about to get its quota while it may not preempt. */
    if (pod->eclass && new->backoff_until_ms != old.backoff_until_ms)
        outdated_note_headroom(core, pod->eclass);
    if (new->backoff_until_ms > old.backoff_until_ms && unit_awaits_victims(pod->unit))
        unit_release(core, pod->unit);
}

static void set_limit(struct core *core, struct pod_info *pod, const struct time_limit *limit)
{
    if (time_limit_equal(&pod->footprint.limit, limit))
        return;
    /* A waiting pod's limit may be part of its class's key. */
    if (!pod->footprint.node)
        pod_info_requeue(core, pod);
    pod->footprint.limit = *limit;
    core->plans_outdated = true;
    gang_touch(core, pod->footprint.app);
}

void pod_info_evict(struct core *core, struct pod_info *victim, struct action action)
{
    struct disruption disruption = *victim->footprint.disruption;
    int64_t leaves_by_ms =
        core->now_ms + (action.grace_ms ? action.grace_ms : disruption.grace_ms) + LEAVING_SLACK_MS;
    disruption.leaves_by_ms =
        victim->footprint.terminating ? MIN(leaves_by_ms, disruption.leaves_by_ms) : leaves_by_ms;
    set_disruption(core, victim, &disruption);
    action.kind = ACTION_EVICT;
    action.owner = victim->owner;
    action.node = victim->footprint.node->name;
    core->act(&action, core->act_context);
}

void core_pod_free(struct core *core, struct pod_info *pod)
{
    if (!pod)
        return;
    struct app *app = pod->footprint.app;
    moves_note_departure(core, pod, NULL);
    service_leave(core, pod);
    eclass_remove(core, pod);
    unit_forget(core, pod);
    if (pod->footprint.node && pod->footprint.rank != NO_RANK && pod_set_of(&pod->footprint))
        bitmap_add(&set_progress_ensure(pod_set_of(&pod->footprint))->lost_ranks,
                   (size_t)pod->footprint.rank);
    if (pod->footprint.node)
        footprint_vacate(core, &pod->footprint);
    list_remove(&pod->footprint.in_app);
    pod_info_set_news(core, pod, NULL);
    requirements_drop(pod->demand);
    rare_free(pod->rare);
    footprint_free(core, &pod->footprint);
    core->reasons_outdated = true;
    if (!app)
        return;
    gang_touch(core, app);
    if (--app->pod_count == 0 && app->gang)
        unit_drop_reservations(core, &app->gang->unit);
    if ((!app->pod_count && !app_progress(app)->vacancies) ||
        (!app->has_run && !app_placed(app)->count))
        app_stop(core, app);
}

const labels_t *core_pod_flavors(const struct pod_info *pod)
{
    return &pod->footprint.requirements->flavors;
}

struct allocations *core_pod_allocations(const struct pod_info *pod)
{
    return pod->footprint.allocations;
}

atom_t core_pod_nomination(const struct pod_info *pod)
{
    bool is_nominated = pod && pod_info_rare(pod)->reservation && unit_awaits_victims(pod->unit);
    return is_nominated ? pod_info_rare(pod)->reservation->footprint.node->name : NULL;
}

static bool is_as_specified(const struct pod_info *pod, const struct pod_info_spec *spec)
{
    const struct footprint *own = &pod->footprint;
    return own->app == spec->app && (own->node ? own->node->name : NULL) == spec->node &&
           requirements_base(own->requirements) == requirements_base(spec->requirements) &&
           labels_equal(&own->requirements->flavors, &spec->requirements->flavors) &&
           (!own->node ||
            resources_equal(charge_of(own), requirements_charge(spec->requirements))) &&
           (pod->service ? pod->service->name : NULL) == (spec->app ? spec->service : NULL) &&
           allocations_equal(own->allocations, spec->node ? spec->allocations : NULL) &&
           own->storage == spec->storage && own->pod_set == spec->pod_set &&
           own->rank == (spec->has_rank ? spec->rank : NO_RANK) &&
           footprint_controller(own) == spec->controller && own->priority == spec->priority &&
           /* One that was bound during its wait still has its preferences as required terms. */
           own->waits_for_preferred == (spec->waits_for_preferred && !spec->node) &&
           (own->node || own->disruption->never_preempts == spec->disruption.never_preempts) &&
           own->created_ms == spec->created_ms && own->terminating == spec->terminating &&
           own->disruption->daemon == spec->disruption.daemon &&
           own->disruption->in_system_namespace == spec->disruption.in_system_namespace &&
           labels_equal(own->labels, spec->labels);
}

/* What a pod has been through outlasts a change to its spec. */
static void inherit(struct core *core, struct pod_info *pod, const struct pod_info *old)
{
    pod->was_moved = old->was_moved;
    pod_info_set_cascade(pod, pod_info_rare(old)->cascade_ms);
    pod->victims_are_overdue = old->victims_are_overdue;
    pod->footprint.awaited_by = old->footprint.awaited_by;
    pod->footprint.has_outlasted = old->footprint.has_outlasted;
    pod->footprint.won_ms = old->footprint.won_ms;
    moves_remember(core, pod);
    moves_note_departure(core, old, pod);
}

static void join_cascade(struct core *core, struct pod_info *pod, const struct app *app)
{
    pod_info_set_cascade(pod, app_progress(app)->cascade_ms);
    /* A restart could not tell from the age of a pod that is back after a failed Binding. */
    if (pod->footprint.disruption->real_created_ms < pod_info_rare(pod)->cascade_ms)
        core->moves.cascade_version++;
}

static struct pod_info *pod_info_new(struct core *core, const struct pod_info *old,
                                     const struct pod_info_spec *spec)
{
    struct app *app = spec->app;
    struct pod_info *pod = footprint_new(core, FOOTPRINT_POD, spec);
    pod->owner = spec->owner;
    pod->is_job = spec->is_job;
    pod->queued_ms = spec->created_ms;
    pod_info_nominate(pod, spec->nominated);
    pod->unschedulable = spec->unschedulable_since_ms != 0;
    pod->unschedulable_since_ms = spec->unschedulable_since_ms;
    if (old)
        inherit(core, pod, old);
    else if (app && MAX(spec->created_ms, spec->disruption.real_created_ms) <=
                        app_progress(app)->replaced_until_ms)
        join_cascade(core, pod, app);
    if (app)
        app->pod_count++;
    if (spec->node) {
        footprint_occupy(core, &pod->footprint, nodes_ensure(&core->nodes, spec->node));
        set_disruption(core, pod, &spec->disruption);
        if (old && old->footprint.node)
            pod->queued_ms = MIN(pod->queued_ms, old->queued_ms);
        if (spec->is_nominee)
            list_append(&core->nominees, &pod->footprint.in_app);
        core->plans_outdated = true;
    } else {
        assert(app);
        if (core_pod_nomination(old))
            pod_info_nominate(pod, core_pod_nomination(old));
        if (old && old->footprint.requirements == spec->requirements)
            pod->demand = requirements_hold(old->demand);
        list_append(&app->waiting, &pod->footprint.in_app);
        pod_info_requeue(core, pod);
    }
    if (!old && app)
        moves_note_arrival(core, pod);
    service_join(core, pod, spec->service);
    return pod;
}

struct pod_info *core_pod_put(struct core *core, struct pod_info *pod,
                              const struct pod_info_spec *spec)
{
    struct pod_info_spec assigned = *spec;
    bool has_flavors =
        spec->node && spec->app &&
        (spec->app->queue->spec.groups.count || (spec->flavors && spec->flavors->count));
    if (has_flavors)
        assigned.requirements =
            assignment_on_node(&core->flavors, spec->app->queue, spec->requirements, spec->flavors,
                               nodes_labels(&core->nodes, spec->node));
    struct pod_info *result = pod;
    if (pod && is_as_specified(pod, &assigned)) {
        set_disruption(core, pod, &spec->disruption);
        set_limit(core, pod, &spec->limit);
    } else {
        /* The successor comes first, so that the app does not stop running in between. */
        int64_t latest_stop_ms = core->advances.latest_stop_ms;
        result = pod_info_new(core, pod, &assigned);
        core_pod_free(core, pod);
        if (spec->node)
            core->advances.latest_stop_ms = latest_stop_ms;
    }
    if (has_flavors)
        requirements_drop(assigned.requirements);
    return result;
}

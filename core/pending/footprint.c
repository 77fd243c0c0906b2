/* What pods, reservations and templates have in common: coming to a node, and leaving it. */
#include "core/nodes/allocator.h"
#include "core/pending/state.h"

const struct disruption no_disruption;

/* A waiting pod that a new anti-affinity term selects has a new shape. */
static void requeue_repelled(struct core *core, const struct domain_counts *term)
{
    SCOPED_VEC footprints_t repelled =
        selector_group_members(&core->nodes.topology.groups, term->group);
    VEC_EACH (each, &repelled) {
        if (as_pod(*each) && as_pod(*each)->eclass)
            pod_info_set_news(core, as_pod(*each), &core->incoming);
    }
}

struct disruption *footprint_disruption_ensure(struct footprint *footprint)
{
    if (footprint->disruption == &no_disruption) {
        footprint->disruption = xcalloc(1, sizeof *footprint->disruption);
        footprint->owns_disruption = true;
    }
    return (struct disruption *)footprint->disruption;
}

void footprint_set_disruption(struct footprint *footprint, const struct disruption *disruption)
{
    /* These are all that a job can have. */
    if (footprint->disruption != &no_disruption || disruption->never_preempts ||
        disruption->real_created_ms || disruption->backoff_until_ms)
        *footprint_disruption_ensure(footprint) = *disruption;
}

void *footprint_new(struct core *core, enum footprint_kind kind, const struct pod_info_spec *spec)
{
    static const size_t sizes[] = {[FOOTPRINT_POD] = sizeof(struct pod_info),
                                   [FOOTPRINT_RESERVATION] = sizeof(struct reservation),
                                   [FOOTPRINT_TEMPLATE] = sizeof(struct pod_template),
                                   [FOOTPRINT_OF_SETS] = sizeof(struct set_template)};
    /* Its disruption and its name follow it, but a job's name is an atom that the shim has too. */
    size_t tail_size = spec->is_job ? 0 : sizeof(struct disruption) + strlen(spec->name) + 1;
    struct footprint *footprint = xcalloc(1, sizes[kind] + tail_size);
    struct disruption *tail = (void *)((char *)footprint + sizes[kind]);
    *footprint = (struct footprint){
        .kind = kind,
        .app = spec->app,
        .requirements = requirements_hold(spec->requirements),
        .storage = storage_hold(spec->storage),
        .allocations = spec->node ? counted_hold(spec->allocations) : NULL,
        .namespace = atom_hold(spec->namespace),
        .name = spec->is_job ? atom_new(spec->name)
                             : memcpy(tail + 1, spec->name, tail_size - sizeof *tail),
        .labels = labels_share(spec->labels),
        .pod_set = atom_hold(spec->pod_set),
        .waits_for_preferred = spec->waits_for_preferred && !spec->node,
        .is_replica = spec->service && !spec->pod_set,
        .stands_for = kind == FOOTPRINT_POD,
        .priority = spec->priority,
        .rank = spec->has_rank ? spec->rank : NO_RANK,
        .terminating = spec->terminating,
        .disruption = spec->is_job ? &no_disruption : tail,
        .limit = spec->limit,
        .created_ms = spec->created_ms,
        .serial = ++core->last_serial,
    };
    footprint_set_disruption(footprint, &spec->disruption);
    nodes_enrol(&core->nodes, footprint, spec->controller);
    VEC_EACH (term, &selection_of(footprint)->terms) {
        if (term->counts->kind == COUNT_ANTI_AFFINITY && term->is_first)
            requeue_repelled(core, term->counts);
    }
    return footprint;
}

void *footprint_new_like(struct core *core, enum footprint_kind kind, const struct footprint *like,
                         struct requirements *requirements)
{
    struct pod_info_spec spec = {
        .app = like->app,
        .namespace = like->namespace,
        .name = like->name,
        .labels = like->labels,
        .requirements = requirements,
        .storage = like->storage,
        .priority = like->priority,
        .created_ms = like->created_ms,
        .pod_set = like->pod_set,
        .controller = footprint_controller(like),
        .disruption = {.daemon = like->disruption->daemon,
                       .in_system_namespace = like->disruption->in_system_namespace,
                       .started_ms = core->now_ms},
    };
    struct footprint *copy = footprint_new(core, kind, &spec);
    copy->won_ms = like->won_ms;
    copy->awaited_by = kind == FOOTPRINT_TEMPLATE && like->node ? 0 : like->awaited_by;
    copy->is_replica = like->is_replica;
    return copy;
}

struct pod_template *pod_template_like(struct core *core, const struct footprint *like)
{
    return footprint_new_like(core, FOOTPRINT_TEMPLATE, like,
                              requirements_base(like->requirements));
}

void footprint_free(struct core *core, struct footprint *footprint)
{
    if (counts_get(&core->moves.remembered, footprint))
        counts_add(&core->moves.remembered, footprint, -1);
    nodes_withdraw(&core->nodes, footprint);
    requirements_drop(footprint->requirements);
    storage_drop(footprint->storage);
    allocations_drop(footprint->allocations);
    atom_drop(footprint->namespace);
    atom_drop(footprint->pod_set);
    labels_unshare(footprint->labels);
    if (as_pod(footprint) && as_pod(footprint)->is_job)
        atom_drop(footprint->name);
    if (footprint->owns_disruption)
        free(footprint_disruption_ensure(footprint));
    free(footprint);
}

void footprint_choose_devices(struct core *core, struct footprint *footprint,
                              const struct requirements *requirements, const struct node *node)
{
    if (footprint->allocations && footprint->allocations->node == node->name)
        return;
    allocations_drop(footprint->allocations);
    footprint->allocations = allocator_choose(&core->nodes, requirements, node);
}

void footprint_charge_quota(struct core *core, const struct footprint *like, int times)
{
    const struct reservation *reservation = as_reservation(like);
    if (!times || !like->app || (reservation && reservation->is_unpaid))
        return;
    account_charge(like->app, charge_of(like), times);
    for (size_t i = 0; core->advances.bits && i < like->app->chain->accounts.count; i++)
        spares_charge(&like->app->chain->accounts.items[i]->spares, like->awaited_by,
                      charge_of(like), times);
}

void footprint_charge(struct core *core, const struct footprint *footprint, int sign)
{
    nodes_charge(&core->nodes, footprint, sign);
    footprint_charge_quota(core, footprint, sign);
}

static void charge_for_real(struct core *core, const struct footprint *footprint, int sign)
{
    footprint_charge(core, footprint, sign);
    core->reasons_outdated = true;
    if (!footprint->app)
        return;
    holdings_charge(footprint, sign);
    if (!is_system(footprint))
        counts_add(as_pod(footprint) ? &core->priorities : &core->reservation_priorities,
                   priority_key(footprint->priority), sign);
    pending_reorder(core, footprint->app);
    outdated_note_usage(core, footprint->app->queue);
    if (sign < 0 || !gang_count_arrival(footprint))
        gang_touch(core, footprint->app);
}

void footprint_occupy(struct core *core, struct footprint *footprint, struct node *node)
{
    const struct workload *gang = footprint->app ? footprint->app->gang : NULL;
    core->advances.has_seen_limits |= time_limit_stop_ms(&footprint->limit, 0) != NEVER ||
                                      (gang && time_limit_stop_ms(&gang->limit, 0) != NEVER);
    footprint->node = node;
    nodes_list(&core->nodes, footprint, 1);
    if (footprint->app) {
        list_append(&app_progress_ensure(footprint->app)->placed, &footprint->in_app);
        /* Filler keeps a place under max_applications only while it runs. */
        bool is_filler = footprint->priority < 0;
        footprint->app->has_run |=
            as_pod(footprint) && !is_filler && !job_is(gang, ADMISSION_PENDING);
        if (!is_filler || !footprint->terminating)
            app_set_running(core, footprint->app, true);
    }
    charge_for_real(core, footprint, 1);
}

void footprint_vacate(struct core *core, struct footprint *footprint)
{
    charge_for_real(core, footprint, -1);
    nodes_list(&core->nodes, footprint, -1);
    list_remove(&footprint->in_app);
    core->plans_outdated = true;
    if (footprint->app)
        account_relieve(&core->accounts, footprint->app);
    advances_note_departure(core, footprint);
    nodes_tidy(&core->nodes, footprint->node);
}

/* From what stopped the subject in a trial to the changes that might help. A proposal is only a
 * guess, and core/advice/search.c tries it. */
#include "base/text.h"
#include "core/advice/changes.h"
#include "core/pending/ends.h"

/* Kubernetes keeps higher priorities for the system. */
enum { USER_PRIORITY_MAX = 1000000000 };
/* A generous limit has room for so many more like the subject. */
enum { GENEROUS_STEPS = 1 << 20 };
/* Nobody wants to be told to ask for less than this part of a request. */
enum { SMALLEST_PART = 16 };
enum { COMBINATIONS_EXAMINED_MAX = 8 };

bool change_is_same(const struct change *a, const struct change *b)
{
    return a->kind == b->kind && a->subject == b->subject && a->pod_set == b->pod_set &&
           a->account == b->account;
}

void proposals_add(proposals_t *proposals, struct proposal proposal)
{
    if (!VEC_ANY(other, proposals, change_is_same(&other->change, &proposal.change)))
        VEC_PUSH(proposals, proposal);
}

void proposal_store_clear(struct proposal_store *store)
{
    VEC_EACH (list, &store->node_lists)
        free(*list);
    VEC_EACH (spec, &store->specs) {
        node_spec_clear(*spec);
        free(*spec);
    }
    VEC_CLEAR(&store->node_lists);
    VEC_CLEAR(&store->specs);
    VEC_CLEAR(&store->running);
    VEC_CLEAR(&store->ahead);
}

static amount_t excess_in(const struct account *account, const struct app *app, atom_t resource,
                          const resources_t *charge)
{
    if (!resource)
        return account->running + !app->running - account->quota->max_applications;
    amount_t need = resources_get(charge, resource);
    if (account->kind == ACCOUNT_QUEUE)
        need = account_passed_up(app->queue, account->queue, resource, need);
    return account_charged(account, resource) + need -
           resources_get(&account->quota->max, resource);
}

amount_t change_excess(const struct change *change, const struct app *app,
                       const resources_t *charge)
{
    if (change->kind != CHANGE_NOMINAL_QUOTA)
        return excess_in(change->account, app, change->subject, charge);
    amount_t most = -AMOUNT_MAX;
    for (const struct queue *queue = change->account->queue; queue->spec.traits.cohort;
         queue = queue->parent) {
        if (resources_find(&queue->spec.quota.max, change->subject))
            most = MAX(most, excess_in(&queue->account, app, change->subject, charge));
    }
    return most;
}

amount_t limit_round_up(atom_t resource, amount_t amount)
{
    amount_t unit = resource && resource_is_bytes(resource) ? AMOUNT_ONE << 20 : 1;
    return (amount + unit - 1) / unit * unit;
}

static void propose_limit(const struct plan *plan, enum change_kind kind, struct account *account,
                          atom_t resource, proposals_t *proposals)
{
    struct change change = {kind,
                            .subject = resource,
                            .account = account,
                            .queue = account->queue->spec.path,
                            .user = account->kind == ACCOUNT_USER ? account->name : NULL,
                            .group = account->kind == ACCOUNT_GROUP ? account->name : NULL};
    amount_t least = change_limit_now(&change) +
                     change_excess(&change, plan->leader->footprint.app, &plan->request),
             step = resource ? resources_get(&plan->request, resource) : 1;
    least = limit_round_up(resource, least);
    step = limit_round_up(resource, step ? step : AMOUNT_ONE);
    change.amount = least + step * GENEROUS_STEPS;
    proposals_add(proposals, (struct proposal){change, least, step});
}

/* In a cohort nobody sets a max. It follows from nominal quotas and borrowing limits. */
static void propose_limits(const struct plan *plan, const struct refusal *refusal,
                           proposals_t *proposals)
{
    struct account *account = refusal->account;
    struct queue *leaf = plan->leader->footprint.app->queue;
    atom_t resource = refusal->resource;
    if (!resource || account->kind != ACCOUNT_QUEUE || !account->queue->spec.traits.cohort) {
        propose_limit(plan, CHANGE_MAX, account, resource, proposals);
        return;
    }
    if (resources_find(&leaf->spec.quota.guaranteed, resource))
        propose_limit(plan, CHANGE_NOMINAL_QUOTA, &leaf->account, resource, proposals);
    if (account->queue != leaf &&
        change_limit_now(&(struct change){CHANGE_NOMINAL_QUOTA, 0, resource, .account = account}))
        propose_limit(plan, CHANGE_NOMINAL_QUOTA, account, resource, proposals);
    if (queue_is_in_cohort(account->queue))
        propose_limit(plan, CHANGE_BORROWING_LIMIT, account, resource, proposals);
}

static amount_t request_step(const char *resource, amount_t amount)
{
    amount_t mebibyte = AMOUNT_ONE << 20;
    if (resource_is_bytes(resource))
        return amount > 16 * mebibyte ? mebibyte : AMOUNT_ONE;
    return text_equal(resource, "cpu") ? 1 : AMOUNT_ONE;
}

/* Devices are counted in the request too, but are asked for in a claim. */
static bool is_asked_for(const struct requirements *requirements, atom_t resource)
{
    const struct claims *claims = requirements->claims;
    return !text_equal(resource, "pods") &&
           (!claims || !resources_find(&claims->counted, resource));
}

static void propose_smaller_pods(const struct plan *plan, const struct member_set *set,
                                 proposals_t *proposals)
{
    const struct requirements *own = requirements_base(set->first->requirements);
    atom_t pod_set = as_gang(plan->unit) ? set->first->pod_set : NULL;
    VEC_EACH (need, &own->request) {
        amount_t step = request_step(need->name, need->amount),
                 most = (need->amount - 1) / step * step,
                 least = (need->amount / SMALLEST_PART + step - 1) / step * step;
        least = MAX(least, step);
        if (is_asked_for(own, need->name) && least <= most)
            proposals_add(
                proposals,
                (struct proposal){{CHANGE_REQUEST, least, need->name, pod_set}, most, -step});
    }
    const struct device_request *devices = only_device_request(own);
    if (devices && devices->count > 1)
        proposals_add(proposals, (struct proposal){{CHANGE_DEVICE_COUNT, 1, devices->name, pod_set},
                                                   devices->count - 1,
                                                   -1});
}

static void propose_for_gang(const struct plan *plan, bool is_complete, proposals_t *proposals)
{
    const struct workload *gang = as_gang(plan->unit);
    if (gang_has_begun(gang)) {
        proposals_add(proposals, (struct proposal){{CHANGE_RESTART_GANG}});
        return;
    }
    int64_t missing = 0;
    VEC_EACH (set, &gang->pod_sets)
        missing += set->pod_template ? 0 : gang_absent(gang, set);
    if (!is_complete)
        proposals_add(proposals, (struct proposal){{CHANGE_CREATE_MEMBERS, missing}});
    VEC_EACH (set, &gang->pod_sets) {
        bool has_slices = VEC_ANY(each, &plan->sets,
                                  each->first->pod_set == set->name &&
                                      each->first->requirements->topology.slices.count);
        int64_t fewest = set->succeeded + 1;
        if (set->least > fewest && !has_slices)
            proposals_add(
                proposals,
                (struct proposal){{CHANGE_POD_COUNT, fewest, NULL, set->name}, set->least - 1, -1});
    }
}

static void propose_for_flavor(const struct core *core, const struct requirements *own,
                               const struct filter_failure *failure, proposals_t *proposals)
{
    const struct flavor *flavor = map_get(&core->flavors.by_name, failure->subject);
    if (failure->cause == CAUSE_FLAVOR_LABELS)
        propose_selector_keys(own, &flavor->node_labels, proposals);
    if (failure->cause == CAUSE_FLAVOR_LABELS && own->nodes->required.count)
        proposals_add(proposals, (struct proposal){{CHANGE_NODE_AFFINITY}});
    for (size_t i = 0; failure->cause == CAUSE_FLAVOR_TAINT && i < flavor->taints.count; i++) {
        const struct taint *taint = &flavor->taints.items[i];
        if (!taint_tolerated(taint, &own->nodes->tolerations))
            proposals_add(proposals, (struct proposal){{CHANGE_TOLERATION, 0, taint->key}});
    }
}

/* Even if it has some flavors, one that it rules out may have room. */
static void propose_for_flavors(const struct plan *plan, const struct member_set *set,
                                proposals_t *proposals)
{
    const struct queue *queue = set->first->app->queue;
    const struct requirements *own = requirements_base(set->first->requirements);
    VEC_EACH (need, &own->request) {
        const struct resource_group *group = flavor_group_of(queue, need->name);
        if (!group && !set->choices.count && queue->spec.covered_only &&
            is_asked_for(own, need->name))
            proposals_add(proposals, (struct proposal){{CHANGE_REQUEST, 0, need->name}});
        for (size_t i = 0; group && i < group->flavors.count; i++) {
            if (!map_get(&plan->core->flavors.by_name, group->flavors.items[i]))
                continue;
            for (enum cause cause = CAUSE_FLAVOR_TAINT; cause <= CAUSE_FLAVOR_LABELS; cause++)
                propose_for_flavor(plan->core, own,
                                   &(struct filter_failure){cause, group->flavors.items[i]},
                                   proposals);
        }
    }
}

static void propose_time_limit(const struct plan *plan, proposals_t *proposals)
{
    const struct core *core = plan->core;
    int64_t latest_ms = 0;
    VEC_EACH (each, &core->advances.all) {
        if ((*each)->holder != plan->leader && (*each)->terms.start_ms != NEVER)
            latest_ms = MAX(latest_ms, (*each)->terms.start_ms);
    }
    latest_ms = MIN(latest_ms, waiter_end_ms(plan->leader, core->now_ms));
    /* The advice is for a person, who needs some time to follow it. */
    int64_t seconds = (latest_ms - core->now_ms) / 1000 - 1, step = seconds > 300 ? 60 : 1;
    if (seconds > 0)
        proposals_add(proposals, (struct proposal){
                                     {CHANGE_TIME_LIMIT, step}, seconds - seconds % step, -step});
}

static void propose_preemption(const struct plan *plan, proposals_t *proposals)
{
    const struct core *core = plan->core;
    const struct footprint *pod = &plan->leader->footprint;
    int64_t next_ms = MIN(plan->review_ms, plan->retry_ms);
    time_has_come(core, pod->disruption->backoff_until_ms, &next_ms);
    if (next_ms != NEVER && next_ms > core->now_ms)
        proposals_add(proposals,
                      (struct proposal){{CHANGE_WAIT, (next_ms - core->now_ms + 999) / 1000}});
    if (pod->disruption->never_preempts)
        proposals_add(proposals, (struct proposal){{CHANGE_PREEMPTION_POLICY}});
    if (pod->priority < USER_PRIORITY_MAX && !is_critical(pod))
        proposals_add(proposals, (struct proposal){
                                     {CHANGE_PRIORITY, USER_PRIORITY_MAX}, pod->priority + 1, 1});
    if (is_critical(pod) && !is_system(pod))
        proposals_add(proposals, (struct proposal){{CHANGE_SYSTEM_NAMESPACE, 0, pod->namespace}});
    if (core->budgets.by_name.count)
        proposals_add(proposals, (struct proposal){{CHANGE_BUDGETS}});
}

static void propose_works(enum change_kind kind, const works_t *works, proposals_t *proposals)
{
    if (works->count)
        proposals_add(proposals,
                      (struct proposal){{kind, works->count, .works = works->items}, 1, 1});
}

static void propose_for_combinations(struct change_trial *trial, struct proposal_store *store,
                                     proposals_t *proposals)
{
    struct plan *plan = &trial->line.plan;
    for (size_t i = 0; i < MIN(plan->combinations, COMBINATIONS_EXAMINED_MAX); i++) {
        struct refusal refusal;
        plan_assign(plan, i);
        if (!account_admits(plan->leader->footprint.app, &plan->request, &refusal)) {
            propose_limits(plan, &refusal, proposals);
            continue;
        }
        VEC_EACH (set, &plan->sets)
            propose_for_nodes(trial, set, store, proposals);
    }
}

void proposals_find(struct change_trial *trial, struct proposal_store *store,
                    proposals_t *proposals)
{
    struct plan *plan = &trial->line.plan;
    if (trial->line.is_held_up)
        propose_works(CHANGE_DELETE_AHEAD, &store->ahead, proposals);
    if (plan->leader->footprint.waits_for_preferred)
        proposals_add(proposals, (struct proposal){{CHANGE_ANY_NODE}});
    plan->aim = AIM_FORESEE;
    plan_set_aside(plan);
    propose_for_combinations(trial, store, proposals);
    VEC_EACH (set, &plan->sets) {
        propose_for_flavors(plan, set, proposals);
        propose_smaller_pods(plan, set, proposals);
    }
    if (as_gang(plan->unit))
        propose_for_gang(plan, trial->line.is_complete, proposals);
    propose_time_limit(plan, proposals);
    propose_preemption(plan, proposals);
    propose_works(CHANGE_END, &store->running, proposals);
}

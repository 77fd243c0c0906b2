/* Changes the subject's own pods and templates in a trial. */
#include "core/advice/changes.h"
#include "core/model/requirements_draft.h"

const struct device_request *only_device_request(const struct requirements *requirements)
{
    const struct claims *claims = requirements->claims;
    if (!claims || claims->obstacle || claims->all.count != 1 || claims->options.count)
        return NULL;
    const struct claim *claim = claims->all.items;
    bool is_plain = !claim->shared && !claim->allocation && !claim->rules->is_extended &&
                    claim->rules->requests.count == 1;
    return is_plain ? claim->rules->requests.items : NULL;
}

static struct claim_rules *rules_copy(const struct claim_rules *like, bool with_constraints)
{
    struct claim_rules *rules = COUNTED_NEW(struct claim_rules);
    rules->is_extended = like->is_extended;
    VEC_EACH (each, &like->requests) {
        struct device_request request = *each;
        atom_hold(request.name);
        atom_hold(request.request);
        atom_hold(request.size.name);
        counted_hold(request.set);
        request.constraints = with_constraints ? request.constraints : 0;
        request.tolerations = (taints_t){0};
        request.capacity = (resources_t){0};
        request.overlaps = (class_overlaps_t){0};
        VEC_EACH (overlap, &each->overlaps) {
            struct class_overlap copy = {atom_hold(overlap->quota_name)};
            bitmap_add_all(&copy.devices, &overlap->devices);
            VEC_PUSH(&request.overlaps, copy);
        }
        taints_copy(&request.tolerations, &each->tolerations);
        resources_copy(&request.capacity, &each->capacity);
        VEC_PUSH(&rules->requests, request);
    }
    for (size_t i = 0; with_constraints && i < like->constraints.count; i++) {
        VEC_PUSH(&rules->constraints, like->constraints.items[i]);
        atom_hold(like->constraints.items[i].attribute);
    }
    return rules;
}

static void scale(resources_t *amounts, int64_t to, int64_t from)
{
    VEC_EACH (entry, amounts)
        entry->amount = entry->amount * to / from;
}

/* The count of devices is also part of the request, and what they cost is part of the charge. */
static void scale_devices(struct requirements *draft, struct claims *claims, int64_t count)
{
    struct device_request *request = claims->all.items[0].rules->requests.items;
    resources_add(&draft->request, &claims->counted, -1);
    resources_add(&draft->charge, &draft->request, -1);
    scale(&draft->charge, count, request->count);
    scale(&claims->counted, count, request->count);
    resources_add(&draft->charge, &draft->request, 1);
    resources_add(&draft->request, &claims->counted, 1);
    request->count = count;
}

static void edit_claims(struct requirements *draft, const struct change *change)
{
    struct claims *old = draft->claims;
    const struct device_request *only = only_device_request(draft);
    bool counts = change->kind == CHANGE_DEVICE_COUNT;
    if (!old || old->obstacle || old->options.count ||
        (counts && (!only || only->count <= change->amount)))
        return;
    struct claims claims = {.is_cross_node = old->is_cross_node,
                            .may_have_error = old->may_have_error,
                            .has_alternatives = old->has_alternatives};
    VEC_EACH (claim, &old->all)
        VEC_PUSH(&claims.all, {atom_hold(claim->name), rules_copy(claim->rules, counts),
                               counted_hold(claim->shared), counted_hold(claim->allocation)});
    resources_copy(&claims.counted, &old->counted);
    resources_copy(&claims.replaced, &old->replaced);
    resources_copy(&claims.shared_charge, &old->shared_charge);
    if (counts)
        scale_devices(draft, &claims, (int64_t)change->amount);
    draft->claims = claims_intern(old->shared.table, &claims);
    claims_drop(old);
}

static void lower_request(struct requirements *draft, atom_t resource, amount_t most)
{
    struct resource less = {resource, MAX(resources_get(&draft->request, resource) - most, 0)};
    resources_add(&draft->request, &(resources_t){&less, less.amount > 0}, -1);
    resources_add(&draft->charge, &(resources_t){&less, less.amount > 0}, -1);
}

static void drop_selector_key(struct selector *selector, atom_t key)
{
    struct selector kept = {0};
    VEC_EACH (requirement, &selector->requirements) {
        if (requirement->key != key)
            selector_extend(&kept, &(struct selector){{requirement, 1}});
    }
    selector_clear(selector);
    *selector = kept;
}

static void drop_pod_rules(struct requirements *draft, enum pod_rule_kind kind)
{
    for (size_t i = draft->pod_rules.count; i-- > 0;) {
        struct pod_rule *rule = &draft->pod_rules.items[i];
        if (rule->kind != kind)
            continue;
        pod_filter_clear(&rule->pods);
        atom_drop(rule->topology_key);
        VEC_ERASE(&draft->pod_rules, rule);
    }
}

static void drop_ports(struct requirements *draft)
{
    VEC_EACH (port, &draft->ports) {
        atom_drop(port->ip);
        atom_drop(port->protocol);
    }
    VEC_CLEAR(&draft->ports);
}

static void edit(struct requirements *draft, struct node_rules *rules, const struct change *change)
{
    switch (change->kind) {
    case CHANGE_REQUEST:
        lower_request(draft, change->subject, change->amount);
        break;
    case CHANGE_DEVICE_COUNT:
    case CHANGE_DEVICE_CONSTRAINTS:
        edit_claims(draft, change);
        break;
    case CHANGE_TOLERATION:
        taints_add(&rules->tolerations, change->subject, NULL, EFFECT_ANY);
        break;
    case CHANGE_NODE_SELECTOR:
        drop_selector_key(&rules->selector, change->subject);
        break;
    case CHANGE_NODE_AFFINITY:
        node_terms_clear(&rules->required);
        break;
    case CHANGE_HOST_PORTS:
        drop_ports(draft);
        break;
    case CHANGE_SPREAD:
        drop_pod_rules(draft, RULE_SPREAD);
        break;
    case CHANGE_POD_AFFINITY:
        drop_pod_rules(draft, RULE_AFFINITY);
        break;
    case CHANGE_POD_ANTI_AFFINITY:
        drop_pod_rules(draft, RULE_ANTI_AFFINITY);
        break;
    case CHANGE_TOPOLOGY:
        if (draft->topology.mode == TOPOLOGY_REQUIRED && draft->topology.level == change->subject)
            draft->topology.mode = TOPOLOGY_PREFERRED;
        break;
    default:
        break;
    }
}

static bool applies_to(const struct change *change, const struct footprint *pod)
{
    return !change->pod_set || change->pod_set == pod->pod_set;
}

/* Packing keeps room for what waits, so the change also moves the work ahead to other nodes. */
static void set_requirements(struct core *core, struct footprint *pod, struct requirements *changed)
{
    int64_t pods = pod->stands_for;
    if (changed == pod->requirements)
        return;
    try_count_as(core, pod, 0);
    TRY_SET(core, pod->requirements, changed);
    try_count_as(core, pod, pods);
}

/* Members that were alike stay so, and `last` saves making their requirements again. */
static void change_requirements(struct change_trial *trial, struct footprint *pod,
                                const struct footprint *last, const struct requirements *was)
{
    struct core *core = trial->line.core;
    const struct advice *advice = trial->advice;
    if (last && last->pod_set == pod->pod_set && pod->requirements == was) {
        set_requirements(core, pod, last->requirements);
        return;
    }
    struct requirements draft;
    struct node_rules rules;
    requirements_draft(requirements_base(pod->requirements), &draft, &rules);
    for (size_t i = 0; i < advice->count; i++) {
        if (applies_to(&advice->changes[i], pod))
            edit(&draft, &rules, &advice->changes[i]);
    }
    if (resources_equal(&draft.charge, &draft.request))
        resources_clear(&draft.charge);
    set_requirements(core, pod, requirements_intern(&core->flavors.assignments, &draft, &rules));
    VEC_PUSH(&trial->requirements, pod->requirements);
}

static void limit_time(struct core *core, struct time_limit *limit, const struct footprint *pod,
                       amount_t seconds)
{
    TRY_SET(core, limit->run_ms, (int64_t)seconds * 1000);
    TRY_SET(core, limit->grace_ms, MAX(limit->grace_ms, pod->disruption->grace_ms));
}

static void change_fields(struct core *core, struct footprint *pod, const struct change *change)
{
    if (change->kind == CHANGE_PRIORITY)
        TRY_SET(core, pod->priority, (int32_t)change->amount);
    if (change->kind == CHANGE_PREEMPTION_POLICY)
        TRY_SET(core, footprint_disruption_ensure(pod)->never_preempts, false);
    if (change->kind == CHANGE_SYSTEM_NAMESPACE)
        TRY_SET(core, footprint_disruption_ensure(pod)->in_system_namespace, true);
    if (change->kind == CHANGE_ANY_NODE)
        TRY_SET(core, pod->waits_for_preferred, false);
    if (change->kind == CHANGE_POD_ANTI_AFFINITY && pod->selection)
        TRY_SET(core, pod->selection->terms.count, 0);
    if (change->kind == CHANGE_TIME_LIMIT)
        limit_time(core, &pod->limit, pod, change->amount);
    if (change->kind == CHANGE_TIME_LIMIT && as_pod(pod) && as_gang(as_pod(pod)->unit))
        limit_time(core, &pod->app->gang->limit, pod, change->amount);
}

/* Equal pod sets share a template, so the set gets one of its own, which borrows all it has. */
static void give_template(struct change_trial *trial, struct pod_set *set,
                          const struct footprint *like)
{
    struct core *core = trial->line.core;
    struct set_template *own = xcalloc(1, sizeof *own + sizeof(struct disruption));
    own->queue = trial->line.subject->footprint.app->queue;
    own->footprint = (struct footprint){
        FOOTPRINT_OF_SETS, .requirements = requirements_base(like->requirements),
        .storage = like->storage, .pod_set = set->name, .disruption = (void *)(own + 1)};
    VEC_PUSH(&trial->templates, own);
    try_count_as(core, &own->footprint, set->in_mix);
    if (set->pod_template)
        try_count_as(core, &set->pod_template->footprint,
                     set->pod_template->footprint.stands_for - set->in_mix);
    TRY_SET(core, set->pod_template, own);
}

/* Members that do not exist are taken to be like one of their set, or else like the leader. */
static void declare_members(struct change_trial *trial, struct workload *gang, struct pod_set *set)
{
    const struct footprint *like = &trial->line.subject->footprint;
    if (set->pod_template)
        return;
    EACH_PLACED (member, gang->unit.app)
        like = pod_set_of(member) == set ? member : like;
    VEC_EACH (member, unit_members(&gang->unit))
        like = pod_set_of(&(*member)->footprint) == set ? &(*member)->footprint : like;
    give_template(trial, set, like);
    TRY_SET(trial->line.core, set->labels, like->labels);
}

/* A member that is terminating ties the others to no domain and no flavor. */
static void restart_gang(struct core *core, struct workload *gang)
{
    EACH_PLACED (member, gang->unit.app) {
        if (!as_pod(member) || !is_settled(member))
            continue;
        try_remove(core, member, REMOVE_ONLY);
        TRY_SET(core, member->terminating, true);
    }
    VEC_EACH (set, &gang->pod_sets) {
        TRY_SET(core, set->placed, 0);
        TRY_SET(core, set->reserved, 0);
        TRY_SET(core, set->expected, set->least);
    }
}

static void keep_members(struct change_trial *trial, struct workload *gang)
{
    struct core *core = trial->line.core;
    VEC_EACH (set, &gang->pod_sets)
        TRY_SET(core, set->waiting, 0);
    VEC_EACH (member, unit_members(&gang->unit)) {
        struct pod_set *set = pod_set_of(&(*member)->footprint);
        if (set->waiting >= pod_set_lacking(set))
            continue;
        set->waiting++;
        VEC_PUSH(&trial->members, *member);
    }
    pods_t *members = &unit_progress_ensure(&gang->unit)->members;
    TRY_SET(core, members->items, trial->members.items);
    TRY_SET(core, members->count, trial->members.count);
}

static void change_gang(struct change_trial *trial, struct workload *gang)
{
    struct core *core = trial->line.core;
    bool shrinks = false;
    VEC_EACH (set, &gang->pod_sets) {
        if (set->pod_template)
            give_template(trial, set, &set->pod_template->footprint);
    }
    for (size_t i = 0; i < trial->advice->count; i++) {
        const struct change *change = &trial->advice->changes[i];
        VEC_EACH (set, &gang->pod_sets) {
            if (change->kind == CHANGE_CREATE_MEMBERS || change->kind == CHANGE_RESTART_GANG)
                declare_members(trial, gang, set);
            if (change->kind == CHANGE_CREATE_MEMBERS && !gang->job)
                try_count_set_as(core, set, MAX(pod_set_lacking(set) - set->waiting, 0));
            if (change->kind != CHANGE_POD_COUNT || change->pod_set != set->name)
                continue;
            TRY_SET(core, set->least, (int32_t)change->amount);
            TRY_SET(core, set->expected, pod_set_lacking(set));
            try_count_set_as(core, set, MIN(set->in_mix, set->least));
            shrinks = true;
        }
        if (change->kind == CHANGE_RESTART_GANG) {
            restart_gang(core, gang);
            trial->line.woken = WAKE_ALL;
        }
    }
    if (shrinks)
        keep_members(trial, gang);
}

static footprints_t list_own(struct pod_info *subject)
{
    footprints_t own = {0};
    const struct workload *gang = as_gang(subject->unit);
    VEC_PUSH(&own, &subject->footprint);
    if (!gang)
        return own;
    VEC_EACH (member, unit_members(&gang->unit)) {
        if (*member != subject)
            VEC_PUSH(&own, &(*member)->footprint);
    }
    VEC_EACH (set, &gang->pod_sets) {
        if (set->pod_template)
            VEC_PUSH(&own, &set->pod_template->footprint);
    }
    return own;
}

/* It goes behind all that came in this very millisecond too. */
static void resubmit(struct core *core, struct pod_info *subject)
{
    struct app *app = subject->footprint.app;
    TRY_SET(core, subject->queued_ms, core->now_ms + 1);
    TRY_SET(core, subject->footprint.created_ms, core->now_ms);
    if (app->gang || app->pod_count == 1)
        TRY_SET(core, app->created_ms, core->now_ms + 1);
}

void change_pods(struct change_trial *trial)
{
    struct core *core = trial->line.core;
    struct pod_info *subject = trial->line.subject;
    const struct advice *advice = trial->advice;
    if (as_gang(subject->unit))
        change_gang(trial, as_gang(subject->unit));
    for (size_t i = 0; i < advice->count; i++)
        trial->line.is_resubmitted |= change_resubmits(advice->changes[i].kind);
    SCOPED_VEC footprints_t own = list_own(subject);
    const struct requirements *was = NULL;
    VEC_EACH (pod, &own) {
        const struct requirements *requirements = (*pod)->requirements;
        if (trial->line.is_resubmitted)
            change_requirements(trial, *pod, was ? pod[-1] : NULL, was);
        was = requirements;
        for (size_t i = 0; i < advice->count; i++)
            change_fields(core, *pod, &advice->changes[i]);
    }
    if (trial->line.is_resubmitted)
        resubmit(core, subject);
}

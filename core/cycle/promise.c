#include "core/cycle/promise.h"

static void refuse_on_node(struct promise *promise, enum reason_code code, atom_t resource,
                           atom_t node)
{
    why_not_set(&promise->why_not, code, resource);
    promise->why_not.node = atom_hold(node);
}

static void find_choices(struct core *core, struct promise *promise,
                         const struct promise_spec *spec, choices_t *choices)
{
    struct footprint pod = {FOOTPRINT_TEMPLATE, .requirements = spec->requirements,
                            .app = promise->app, .disruption = &no_disruption};
    if (!spec->before)
        choices_find(&core->flavors, &pod, choices, &promise->why_not);
    if (!spec->node || promise->why_not.code)
        return;
    const labels_t *node = nodes_labels(&core->nodes, spec->node);
    choices_clear(choices);
    VEC_PUSH(choices,
             {assignment_on_node(&core->flavors, pod.app->queue, spec->requirements,
                                 spec->before ? core_pod_flavors(spec->before) : NULL, node)});
    /* A new pod on a node of another flavor would be charged to one that it does not use. */
    VEC_EACH (chosen, &choices->items[0].assignment->flavors) {
        const struct flavor *flavor = map_get(&core->flavors.by_name, chosen->value);
        if (!spec->before && flavor && !flavor_has_node(flavor, node)) {
            refuse_on_node(promise, WHY_NODE_IN_NO_FLAVOR, chosen->key, spec->node);
            choices_clear(choices);
            return;
        }
    }
}

/* What a resized pod gives up is not free until its kubelet says so. */
static void find_growth(const struct choice *choice, const struct pod_info *before,
                        resources_t *growth)
{
    resources_clear(growth);
    VEC_EACH (wanted, choice_charge(choice)) {
        amount_t had = before ? resources_get(charge_of(&before->footprint), wanted->name) : 0;
        if (wanted->amount > had)
            resources_set(growth, wanted->name, wanted->amount - had);
    }
}

/* Without this, a victim's replacement would keep taking back the room made for another pod. */
static void check_reservations(const struct core *core, struct promise *promise, atom_t name)
{
    const struct node *node = name ? nodes_find(&core->nodes, name) : NULL;
    VEC_EACH (wanted, &promise->charge) {
        if (node && node->reservation_count && !promise->why_not.code &&
            !resource_flavor(wanted->name) && wanted->amount > node_free_amount(node, wanted->name))
            refuse_on_node(promise, WHY_NODE_RESERVED, wanted->name, name);
    }
    for (size_t i = 0; node && !promise->why_not.code && i < node->spares.count; i++) {
        const struct resource *lacking = spare_lacking(&node->spares.items[i], &promise->charge);
        if (lacking)
            refuse_on_node(promise, WHY_NODE_RESERVED, lacking->name, name);
    }
}

static void judge(struct core *core, struct promise *promise, const struct promise_spec *spec)
{
    SCOPED(choices_clear) choices_t choices = {0};
    find_choices(core, promise, spec, &choices);
    VEC_EACH (choice, &choices) {
        find_growth(choice, spec->before, &promise->charge);
        if (promise->charge.count && promise->app->queue->spec.traits.stop) {
            why_not_set(&promise->why_not, WHY_QUEUE_STOPPED, NULL);
            return;
        }
        const struct app *charged = promise->takes_slot ? promise->app : spec->joins;
        if (!promise->charge.count || account_admits(charged, &promise->charge, &choice->refusal)) {
            why_not_clear(&promise->why_not);
            check_reservations(core, promise, spec->node);
            return;
        }
        if (choice == choices.items) {
            promise->why_not = (struct why_not){WHY_QUOTA, choice->refusal};
            resources_copy(&promise->refused_charge, &promise->charge);
        }
    }
}

struct promise *core_promise_new(struct core *core, const struct promise_spec *spec)
{
    struct promise *promise = xmalloc(sizeof *promise);
    *promise = (struct promise){.app = core_app_new(core, &spec->app),
                                .takes_slot = !spec->joins || !spec->joins->running,
                                .is_increase = spec->before != NULL};
    if (spec->quota_source)
        core_app_set_queue_quota(core, promise->app, spec->quota_source, spec->queue_quota);
    judge(core, promise, spec);
    return promise;
}

void core_promise_set_charged(struct core *core, struct promise *promise, bool is_charged)
{
    if (promise->is_charged == is_charged)
        return;
    promise->is_charged = is_charged;
    account_charge(promise->app, &promise->charge, is_charged ? 1 : -1);
    account_set_running(promise->app, is_charged && promise->takes_slot);
    holdings_note_change(promise->app->queue);
    pending_reorder(core, promise->app);
    outdated_note_usage(core, promise->app->queue);
    if (!is_charged)
        account_relieve(&core->accounts, promise->app);
    core->reasons_outdated = core->plans_outdated = true;
}

void core_promise_free(struct core *core, struct promise *promise)
{
    if (!promise)
        return;
    core_promise_set_charged(core, promise, false);
    core_app_free(core, promise->app);
    resources_clear(&promise->charge);
    resources_clear(&promise->refused_charge);
    why_not_clear(&promise->why_not);
    free(promise);
}

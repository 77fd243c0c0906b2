#include "core/promise.h"

#include "core/explain/describe.h"
#include "core/pending/state.h"

struct promise {
    struct app *app;
    resources_t charge;
    bool takes_slot, is_charged;
};

/* A pod on a node of no flavor of its queue would be charged to a flavor that it does not use. */
static bool node_has_flavors(const struct core *core, const struct requirements *assignment,
                             atom_t node, const struct queue *queue, struct buffer *why_not)
{
    const labels_t *labels = core_node_labels(core, node);
    VEC_EACH (chosen, &assignment->flavors) {
        const struct flavor *flavor = map_get(&core->flavors.by_name, chosen->value);
        for (size_t i = 0; flavor && i < flavor->node_labels.count; i++) {
            const struct label *label = &flavor->node_labels.items[i];
            if (!labels || labels_get(labels, label->key) != label->value) {
                buffer_printf(why_not, "node %s is in no flavor in which queue %s has quota for %s",
                              node, queue->spec.path, chosen->key);
                return false;
            }
        }
    }
    return true;
}

/* Adds nothing, and says why, if the pod can wear none. */
static void find_assignments(struct core *core, struct app *app, const struct promise_spec *spec,
                             assignments_t *assignments, struct buffer *why_not)
{
    if (!spec->before)
        assignments_find(&core->flavors,
                         &(struct pod_info){.app = app, .requirements = spec->requirements},
                         assignments, why_not);
    if (!spec->node || !(spec->before || assignments->count))
        return;
    assignments_clear(assignments);
    VEC_PUSH(assignments, assignment_on_node(&core->flavors, app->queue, spec->requirements,
                                             spec->before ? core_pod_flavors(spec->before) : NULL,
                                             map_get(&core->nodes.by_name, spec->node)));
    if (!spec->before &&
        !node_has_flavors(core, assignments->items[0], spec->node, app->queue, why_not))
        assignments_clear(assignments);
}

/* What a pod gives up is not free until its kubelet says so. */
static void find_growth(const struct requirements *assignment, const struct pod_info *before,
                        resources_t *growth)
{
    resources_clear(growth);
    VEC_EACH (wanted, requirements_charge(assignment)) {
        amount_t had =
            before ? resources_get(requirements_charge(before->requirements), wanted->name) : 0;
        if (wanted->amount > had)
            resources_set(growth, wanted->name, wanted->amount - had);
    }
}

/* Or a victim's replacement would take back, again and again, the room that was made for another.
 */
static bool spares_reservations(const struct core *core, const char *name,
                                const resources_t *charge, struct buffer *why_not)
{
    struct node_view node;
    if (!name || !core_find_node(core, name, &node) || !node.reservations)
        return true;
    VEC_EACH (wanted, charge) {
        if (!resource_flavor(wanted->name) &&
            resources_get(node.usage, wanted->name) + wanted->amount >
                resources_get(&node.spec->allocatable, wanted->name)) {
            buffer_printf(why_not, "the free %s of node %s is held for other pods", wanted->name,
                          name);
            return false;
        }
    }
    return true;
}

static bool is_admitted(struct core *core, struct promise *promise, const struct promise_spec *spec,
                        struct buffer *why_not)
{
    const struct queue *queue = promise->app->queue;
    SCOPED(assignments_clear) assignments_t assignments = {0};
    find_assignments(core, promise->app, spec, &assignments, why_not);
    VEC_EACH (assignment, &assignments) {
        struct refusal refusal = {0};
        find_growth(*assignment, spec->before, &promise->charge);
        if (!promise->charge.count)
            return true;
        if (queue->spec.traits.stop) {
            buffer_printf(why_not, "queue %s is stopped", queue->spec.path);
            return false;
        }
        if (account_admits(promise->takes_slot ? promise->app : spec->joins, &promise->charge,
                           &refusal))
            return spares_reservations(core, spec->node, &promise->charge, why_not);
        if (assignment == assignments.items) {
            describe_refusal(&refusal, &promise->charge, spec->before ? "increase" : "pod",
                             why_not);
            describe_headroom(&refusal, &promise->charge, why_not);
        }
    }
    return false;
}

struct promise *core_promise_new(struct core *core, const struct promise_spec *spec,
                                 struct buffer *why_not)
{
    struct promise *promise = xmalloc(sizeof *promise);
    *promise = (struct promise){.app = core_app_new(core, &spec->app),
                                .takes_slot = !spec->joins || !spec->joins->running};
    if (spec->quota_source)
        core_app_set_queue_quota(core, promise->app, spec->quota_source, spec->queue_quota);
    SCOPED_BUFFER struct buffer cause = {0};
    if (is_admitted(core, promise, spec, &cause))
        return promise;
    buffer_add(why_not, buffer_text(&cause));
    core_promise_free(core, promise);
    return NULL;
}

void core_promise_set_charged(struct core *core, struct promise *promise, bool is_charged)
{
    if (promise->is_charged == is_charged)
        return;
    promise->is_charged = is_charged;
    account_charge(promise->app, &promise->charge, is_charged ? 1 : -1);
    account_set_running(promise->app, is_charged && promise->takes_slot);
    pending_reorder(core, promise->app);
    if (!is_charged)
        account_relieve(&core->accounts, promise->app);
    core->changed = core->plans_outdated = true;
}

void core_promise_free(struct core *core, struct promise *promise)
{
    if (!promise)
        return;
    core_promise_set_charged(core, promise, false);
    core_app_free(core, promise->app);
    resources_clear(&promise->charge);
    free(promise);
}

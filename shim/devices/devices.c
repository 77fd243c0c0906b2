#include "shim/devices/devices.h"

#include "shim/devices/claim.h"
#include "shim/devices/claim_spec.h"
#include "shim/devices/claim_user.h"
#include "shim/devices/class.h"
#include "shim/devices/pools.h"
#include "shim/devices/selection.h"
#include "shim/devices/taint_rule.h"

/* Specs are swept when this many more have come than twice those that were kept. */
enum { SPARE_SPECS = 64 };

struct device_state *devices_new(void)
{
    return xcalloc(1, sizeof(struct device_state));
}

void devices_free(struct device_state *state)
{
    claim_specs_sweep(state, true);
    selections_sweep(state);
    struct map *maps[] = {&state->devices,   &state->pools, &state->local_pools, &state->selections,
                          &state->suppliers, &state->specs, &state->claims};
    for (size_t i = 0; i < ARRAY_COUNT(maps); i++)
        map_clear(maps[i]);
    VEC_CLEAR(&state->slots);
    VEC_CLEAR(&state->free_slots);
    VEC_CLEAR(&state->classes);
    labels_clear(&state->class_resources);
    bitmap_clear(&state->remote);
    bitmap_clear(&state->shareable);
    free(state);
}

/* Any pod may ask for an extended resource that a class now supplies. */
static void touch_everything(struct shim *shim)
{
    store_touch_all(&shim->store, KIND_NODE);
    store_touch_all(&shim->store, KIND_RESOURCE_CLAIM);
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++)
        store_touch_all(&shim->store, kind);
    store_touch_all(&shim->store, KIND_POD);
}

static void review_rules(struct shim *shim)
{
    struct device_state *state = shim->devices;
    if (shim->policy &&
        !labels_equal(&state->class_resources, &shim->policy->device_class_resources)) {
        labels_copy(&state->class_resources, &shim->policy->device_class_resources);
        state->classes_changed = true;
    }
    if (state->policy_version != shim->policy_version && !state->classes_changed)
        state->classes_changed = device_classes_lag_policy(shim);
    state->policy_version = shim->policy_version;
    if (state->classes_changed) {
        claim_specs_sweep(state, true);
        device_classes_review(shim);
    }
    if (state->taint_rules_changed ||
        (state->classes_changed && shim->store.objects[KIND_DEVICE_TAINT_RULE].count)) {
        taint_rules_review(shim);
        pools_review_taints(shim);
    }
}

void devices_review(struct shim *shim)
{
    struct device_state *state = shim->devices;
    state->cost_in_step = 0;
    review_rules(shim);
    bool has_changed = state->classes_changed || state->stale_pools.count;
    if (has_changed || state->specs.count > 2 * state->specs_kept + SPARE_SPECS) {
        claim_specs_sweep(state, false);
        selections_sweep(state);
    }
    state->taint_rules_changed = false;
    if (!has_changed)
        return;
    SCOPED(atoms_clear) atoms_t busy_nodes = {0};
    pools_review(shim, &busy_nodes);
    if (device_classes_recount(state) || state->classes_changed)
        touch_everything(shim);
    state->classes_changed = false;
    if (claim_specs_review(shim))
        claim_users_touch_waiting(shim);
    if (busy_nodes.count)
        claims_touch_on_nodes(shim, &busy_nodes);
}

struct node_devices *devices_of_node(const struct shim *shim, atom_t name, const labels_t *labels)
{
    struct node_devices *devices = pools_of_node(shim->devices, name, labels);
    if (devices)
        device_classes_count(shim->devices, devices);
    return devices;
}

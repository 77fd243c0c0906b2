#include "shim/devices/allocation_status.h"

#include "base/k8s/field_match.h"
#include "base/text.h"
#include "shim/devices/claim_spec.h"
#include "shim/devices/class.h"
#include "shim/devices/slice.h"

static void add_atoms(struct tree *map, const char *key, const atoms_t *atoms)
{
    VEC_EACH (atom, atoms)
        tree_add_text(tree_ensure(map, key, TREE_LIST), NULL, *atom);
}

/* The API server wants a UUID. No two writes have the same claim and version. */
static void add_share(struct tree *item, const struct claim_object *claim,
                      const struct device_result *result)
{
    uint64_t halves[2];
    SCOPED_TEXT char *version = object_version(&claim->object);
    for (size_t i = 0; i < ARRAY_COUNT(halves); i++) {
        SCOPED_TEXT char *seed =
            xasprintf("%zu %td %s %s", i, result - claim->allocation->results.items,
                      text_or(claim->object.uid, claim->object.key), text_or(version, ""));
        halves[i] = hash_bytes(seed, strlen(seed));
    }
    SCOPED_TEXT char *id =
        xasprintf("%08x-%04x-4%03x-8%03x-%012llx", (unsigned)(halves[0] >> 32),
                  (unsigned)(halves[0] >> 16 & 0xffff), (unsigned)(halves[0] & 0xfff),
                  (unsigned)(halves[1] >> 52), (unsigned long long)(halves[1] & 0xffffffffffff));
    tree_add_text(item, "shareID", id);
    VEC_EACH (amount, &result->consumed)
        tree_add_text(tree_ensure(item, "consumedCapacity", TREE_MAP), amount->name,
                      quantity_format(amount->amount, true).text);
}

static void add_result(struct tree *results, const struct claim_object *claim,
                       const struct device_result *result, atom_t name, const struct tree *request)
{
    const struct device *device = result->device;
    struct tree *item = tree_add_map(results, NULL);
    tree_add_text(item, "request", name);
    tree_add_text(item, "driver", device->driver);
    tree_add_text(item, "pool", device->pool);
    tree_add_text(item, "device", device->name);
    if (result->is_admin)
        tree_add_bool(item, "adminAccess", true);
    tree_add_copy(item, "tolerations", tree_get(request, "tolerations"));
    add_atoms(item, "bindingConditions", &slice_device_of(device)->binding_conditions);
    add_atoms(item, "bindingFailureConditions", &slice_device_of(device)->failure_conditions);
    if (result->is_share)
        add_share(item, claim, result);
}

static struct tree *add_config(struct tree *devices, const char *source, const struct tree *config)
{
    struct tree *item = tree_add_map(tree_ensure(devices, "config", TREE_LIST), NULL);
    tree_add_text(item, "source", source);
    tree_add_copy(item, "opaque", tree_get(config, "opaque"));
    return item;
}

static const struct device_class *class_of(const struct shim *shim, const struct claim_spec *spec,
                                           atom_t request)
{
    return device_class_find(shim,
                             tree_text_at(claim_spec_request(spec, request), "deviceClassName"));
}

static void add_class_configs(const struct shim *shim, const struct claim_spec *spec,
                              const atoms_t *chosen, struct tree *devices)
{
    VEC_EACH (request, chosen) {
        const struct device_class *class = class_of(shim, spec, *request);
        if (!class->facts.config ||
            VEC_FIND(other, chosen, class_of(shim, spec, *other) == class) != request)
            continue;
        SCOPED(atoms_clear) atoms_t users = {0};
        VEC_EACH (other, chosen) {
            if (class_of(shim, spec, *other) == class)
                atoms_add(&users, *other);
        }
        TREE_EACH (config, class->facts.config)
            add_atoms(add_config(devices, "FromClass", config), "requests", &users);
    }
}

/* Whether the name is that of a chosen alternative, or of its request. */
static bool is_chosen(const atoms_t *chosen, const char *name)
{
    size_t size = strlen(name);
    return VEC_ANY(request, chosen,
                   strncmp(*request, name, size) == 0 && strchr("/", (*request)[size]));
}

static void add_claim_configs(const struct claim_spec *spec, const atoms_t *chosen,
                              struct tree *devices)
{
    TREE_EACH (config, tree_get(spec->tree, "config")) {
        const struct tree *requests = tree_get(config, "requests");
        bool applies = !tree_first(requests);
        TREE_EACH (name, requests)
            applies |= is_chosen(chosen, text_or(tree_text(name), ""));
        if (applies)
            tree_add_copy(add_config(devices, "FromClaim", config), "requests", requests);
    }
}

static void add_node_selector(const struct allocation *allocation, struct tree *map)
{
    SCOPED(selector_clear) struct selector term = {0};
    if (allocation->node)
        atoms_add(&selector_require(&term, NULL, OP_IN)->values, allocation->node);
    else if (allocation->reach.count)
        selector_extend(&term, allocation->reach.items);
    if (term.requirements.count)
        node_term_write(
            &term,
            tree_add_map(tree_ensure(map, "nodeSelector.nodeSelectorTerms", TREE_LIST), NULL));
}

bool allocation_status_write(struct shim *shim, const struct claim_object *claim,
                             const atoms_t *requests, struct tree *map, struct error *err)
{
    const struct allocation *allocation = claim->allocation;
    const struct claim_spec *spec = claim_spec_for(shim, claim->facts.spec);
    struct tree *devices = tree_add_map(map, "devices");
    SCOPED(atoms_clear) atoms_t chosen = {0};
    for (size_t i = 0; i < allocation->results.count; i++) {
        const struct device_result *result = &allocation->results.items[i];
        atom_t name = i < requests->count ? requests->items[i] : "";
        if (!result->device->spec)
            return error_set(err, "device %s is no longer offered", result->device->name);
        if (!class_of(shim, spec, name))
            return error_set(err, "claim %s or its class has changed", claim->object.name);
        add_result(tree_ensure(devices, "results", TREE_LIST), claim, result, name,
                   claim_spec_request(spec, name));
        if (!atoms_have(&chosen, name))
            atoms_add(&chosen, name);
    }
    add_class_configs(shim, spec, &chosen, devices);
    add_claim_configs(spec, &chosen, devices);
    add_node_selector(allocation, map);
    if (VEC_ANY(result, &allocation->results,
                slice_device_of(result->device)->binding_conditions.count))
        tree_add_text(map, "allocationTimestamp", timestamp_format(shim->now_ms).text);
    return true;
}

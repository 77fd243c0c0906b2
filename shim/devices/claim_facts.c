#include "shim/devices/claim_facts.h"

#include "base/k8s/field_match.h"
#include "base/text.h"
#include "shim/devices/claim_spec.h"

static bool is_same_field(const struct tree *a, const struct tree *b, const char *key)
{
    return text_equal(tree_text(tree_get(a, key)), tree_text(tree_get(b, key)));
}

static bool is_true_of(const struct tree *status, const struct tree *result, const char *condition)
{
    TREE_EACH (device, tree_get(status, "devices")) {
        if (is_same_field(device, result, "driver") && is_same_field(device, result, "pool") &&
            is_same_field(device, result, "device") &&
            (!tree_get(device, "shareID") || is_same_field(device, result, "shareID")))
            return text_equal(
                tree_text_at(tree_find(tree_get(device, "conditions"), "type", condition),
                             "status"),
                "True");
    }
    return false;
}

/* Notes the first of the result's conditions in that list whose truth is `value`. */
static void find_condition(const struct reading *reading, const struct tree *result,
                           const char *list, bool value, atom_t *found)
{
    TREE_EACH (condition, field_list(reading->faults, result, list)) {
        const char *name = text_or(tree_text(condition), "");
        if (*found || is_true_of(reading->status, result, name) != value)
            continue;
        SCOPED_TEXT char *text = xasprintf("condition %s of device %s", name,
                                           text_or(tree_text_at(result, "device"), ""));
        *found = atom_new(text);
    }
}

static void read_result(const struct reading *reading, const struct tree *item,
                        struct claim_facts *claim)
{
    struct faults *faults = reading->faults;
    struct recorded_result result = {atom_new(field_required(faults, item, "driver")),
                                     atom_new(field_required(faults, item, "pool")),
                                     atom_new(field_required(faults, item, "device")),
                                     atom_new(field_required(faults, item, "request")),
                                     field_bool(faults, item, "adminAccess", false),
                                     field_text(faults, item, "shareID") != NULL};
    if (result.is_share)
        field_resources(faults, item, "consumedCapacity", &result.consumed);
    VEC_PUSH(&claim->results, result);
    find_condition(reading, item, "bindingConditions", false, &claim->awaited);
    find_condition(reading, item, "bindingFailureConditions", true, &claim->failure);
}

void claim_facts_read(const struct reading *reading, void *facts)
{
    struct claim_facts *claim = facts;
    struct faults *faults = reading->faults;
    claim->spec = claim_spec_read(faults, reading->spec);
    claim->owner_uid = atom_new(tree_text(tree_get(object_controller(reading->object), "uid")));
    field_atoms(faults, reading->metadata, "finalizers", &claim->finalizers);
    claim->terminating = tree_get(reading->metadata, "deletionTimestamp") != NULL;
    claim->is_extended =
        text_equal(object_annotation(reading->object, EXTENDED_CLAIM_ANNOTATION), "true");

    const struct tree *allocation = field_map(faults, reading->status, "allocation");
    claim->is_allocated = allocation != NULL;
    TREE_EACH (item, field_maps(faults, field_map(faults, allocation, "devices"), "results"))
        read_result(reading, item, claim);
    field_node_terms(faults, allocation, "nodeSelector", &claim->reach);
    TREE_EACH (item, field_maps(faults, reading->status, "reservedFor"))
        VEC_PUSH(&claim->consumers, {atom_new(text_or(field_text(faults, item, "apiGroup"), NULL)),
                                     atom_new(field_text(faults, item, "resource")),
                                     atom_new(field_text(faults, item, "name")),
                                     atom_new(field_text(faults, item, "uid"))});
}

void claim_facts_clear(void *facts)
{
    struct claim_facts *claim = facts;
    atom_drop(claim->spec);
    atom_drop(claim->owner_uid);
    atoms_clear(&claim->finalizers);
    VEC_EACH (result, &claim->results) {
        atom_drop(result->driver);
        atom_drop(result->pool);
        atom_drop(result->device);
        atom_drop(result->request);
        resources_clear(&result->consumed);
    }
    VEC_CLEAR(&claim->results);
    node_terms_clear(&claim->reach);
    VEC_EACH (consumer, &claim->consumers) {
        atom_drop(consumer->api_group);
        atom_drop(consumer->resource);
        atom_drop(consumer->name);
        atom_drop(consumer->uid);
    }
    VEC_CLEAR(&claim->consumers);
    atom_drop(claim->awaited);
    atom_drop(claim->failure);
}

bool claim_facts_reserve(const struct claim_facts *claim, const char *uid)
{
    return VEC_ANY(consumer, &claim->consumers, text_equal(consumer->uid, uid));
}

/* What the API server does to the objects of resource.k8s.io: conversion, defaults, and the checks
 * on a claim's status. */
#include "sim/devices.h"

static struct tree *requests_of(enum kind kind, const struct tree *object)
{
    if (kind == KIND_CLAIM_TEMPLATE)
        return tree_at(object, "spec.spec.devices.requests");
    return kind == KIND_RESOURCE_CLAIM ? tree_at(object, "spec.devices.requests") : NULL;
}

static struct tree *devices_of(enum kind kind, const struct tree *object)
{
    return kind == KIND_RESOURCE_SLICE ? tree_at(object, "spec.devices") : NULL;
}

static void convert_request(struct tree *request)
{
    if (!tree_get(request, "deviceClassName") || tree_get(request, "exactly"))
        return;
    struct tree *exactly = tree_ensure(request, "exactly", TREE_MAP);
    exactly->line = request->line;
    for (const char *const *key = WORDS("deviceClassName", "selectors", "allocationMode", "count",
                                        "adminAccess", "tolerations", "capacity");
         *key; key++) {
        tree_add_copy(exactly, *key, tree_get(request, *key));
        tree_unset(request, *key);
    }
}

void devices_convert(enum kind kind, struct tree *object)
{
    if (!text_equal(tree_text_at(object, "apiVersion"), "resource.k8s.io/v1beta1"))
        return;
    TREE_EACH (request, requests_of(kind, object))
        convert_request(request);
    TREE_EACH (device, devices_of(kind, object)) {
        if (!tree_is(tree_get(device, "basic"), TREE_MAP))
            continue;
        SCOPED_TREE struct tree *basic = tree_detach(tree_get(device, "basic"));
        TREE_EACH (field, basic)
            tree_set_copy(device, field->key, field);
    }
}

static void default_request(struct tree *request)
{
    if (!tree_is(request, TREE_MAP))
        return;
    if (text_is_empty(tree_text_at(request, "allocationMode")))
        tree_set_text(request, "allocationMode", "ExactCount");
    if (text_equal(tree_text_at(request, "allocationMode"), "ExactCount") &&
        !number_at(request, "count", 0))
        tree_set_int(request, "count", 1);
}

static void default_taint(const struct sim *sim, struct tree *taint)
{
    if (tree_is(taint, TREE_MAP) && !tree_get(taint, "timeAdded"))
        tree_set_text(taint, "timeAdded", timestamp_format(sim->now_ms).text);
}

void devices_apply_defaults(const struct sim *sim, enum kind kind, struct tree *object)
{
    TREE_EACH (request, requests_of(kind, object)) {
        default_request(tree_get(request, "exactly"));
        TREE_EACH (alternative, tree_get(request, "firstAvailable"))
            default_request(alternative);
    }
    TREE_EACH (device, devices_of(kind, object)) {
        TREE_EACH (taint, tree_get(device, "taints"))
            default_taint(sim, taint);
    }
    if (kind == KIND_DEVICE_TAINT_RULE)
        default_taint(sim, tree_at(object, "spec.taint"));
}

struct tree *claim_finalizer(const struct entry *claim)
{
    TREE_EACH (finalizer, tree_at(entry_tree(claim), "metadata.finalizers")) {
        if (text_equal(tree_text(finalizer), CLAIM_FINALIZER))
            return finalizer;
    }
    return NULL;
}

bool claim_defer_deletion(struct sim *sim, struct entry *claim)
{
    if (!claim_finalizer(claim))
        return false;
    struct tree *metadata = tree_get(entry_tree(claim), "metadata");
    if (!tree_get(metadata, "deletionTimestamp")) {
        tree_set_text(metadata, "deletionTimestamp", timestamp_format(sim->now_ms).text);
        entry_changed(sim, claim);
    }
    return true;
}

/* Returns what is wrong with a new status, or NULL. */
static const char *status_fault(const struct tree *claim, const struct tree *status)
{
    const struct tree *was = tree_at(claim, "status.allocation"),
                      *allocation = tree_get(status, "allocation"),
                      *consumers = tree_get(status, "reservedFor");
    bool is_deleted = tree_at(claim, "metadata.deletionTimestamp") != NULL;
    if (was && allocation && tree_hash(was) != tree_hash(allocation))
        return "status.allocation: field is immutable";
    if (!allocation && tree_first(consumers))
        return "status.reservedFor: may not be specified when `allocated` is not set";
    if (!allocation && tree_first(tree_get(status, "devices")))
        return "status.devices: must be an allocated device in the claim";
    if (tree_count(consumers) > CLAIM_CONSUMERS_MAX)
        return "status.reservedFor: must have at most 256 items";
    TREE_EACH (consumer, consumers) {
        const char *uid = tree_text_at(consumer, "uid");
        if (!uid || tree_find(consumers, "uid", uid) != consumer)
            return "status.reservedFor: each item needs a uid of its own";
        if (is_deleted && !tree_find(tree_at(claim, "status.reservedFor"), "uid", uid))
            return "status.reservedFor: new entries may not be added while the claim is deleted";
    }
    return NULL;
}

/* A patch of the claim leaves its status alone, and a patch of the status leaves all else. */
struct answer claim_patch(struct sim *sim, struct entry *claim, const struct write *write)
{
    struct tree *tree = entry_tree(claim);
    if (write->subresource) {
        SCOPED_TREE struct tree *status = tree_add_map(NULL, NULL);
        merge_patch(status, tree_get(tree, "status"));
        merge_patch(status, tree_get(write->body, "status"));
        const char *fault = status_fault(tree, status);
        if (fault)
            return ANSWER(422, fault);
        tree_set_copy(tree, "status", status);
    } else {
        SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
        tree_add_copy(patch, "metadata", tree_get(write->body, "metadata"));
        update_by_patch(claim, patch);
    }
    entry_changed(sim, claim);
    return ANSWER(200, "");
}

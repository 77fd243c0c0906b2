#include "tests/sim/audit_devices.h"

#include "core/pending/state.h"
#include "shim/pods/pod.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

#define EXTENDED "example.com/gpu"

enum { SHARES = 3, HALVES = 2 };

static const struct tree *results_of(const struct object_copy *claim)
{
    return tree_at(claim->tree, "status.allocation.devices.results");
}

static int halves_of(const char *device)
{
    return text_equal(device, "whole") ? HALVES : text_starts(device, "half");
}

static void audit_result(const struct network *network, const struct tree *result)
{
    const char *pool = tree_text_at(result, "pool"), *device = tree_text_at(result, "device");
    int uses = 0, halves = 0;
    LIST_EACH (claim, &network->truth[KIND_RESOURCE_CLAIM], struct object_copy, link) {
        TREE_EACH (other, results_of(claim)) {
            if (!text_equal(tree_text_at(other, "pool"), pool))
                continue;
            uses += text_equal(tree_text_at(other, "device"), device);
            halves += halves_of(tree_text_at(other, "device"));
        }
    }
    if (uses > (text_equal(device, "shared") ? SHARES : 1) || halves > HALVES)
        violation("the device %s of %s is given out twice", device, pool);
}

void audit_allocations(const struct network *network)
{
    static uint64_t seen;
    if (!network_has_changed(network, KIND_RESOURCE_CLAIM, &seen))
        return;
    LIST_EACH (claim, &network->truth[KIND_RESOURCE_CLAIM], struct object_copy, link) {
        TREE_EACH (result, results_of(claim))
            audit_result(network, result);
    }
}

/* A selector lists the models that it accepts. */
static void audit_request(const struct network *network, const struct object_copy *claim,
                          const char *node)
{
    const struct tree *request = tree_first(tree_at(claim->tree, "spec.devices.requests"));
    const char *choice = strchr(tree_text_at(tree_first(results_of(claim)), "request"), '/');
    request = choice ? tree_find(tree_get(request, "firstAvailable"), "name", choice + 1)
                     : tree_get(request, "exactly");
    if ((amount_t)tree_count(results_of(claim)) * AMOUNT_ONE !=
        amount_of(tree_get(request, "count")))
        violation("%s has the wrong number of devices", claim->key);
    const char *models = tree_text_at(tree_first(tree_get(request, "selectors")), "cel.expression");
    TREE_EACH (result, results_of(claim)) {
        const char *pool = tree_text_at(result, "pool");
        if (!text_equal(pool, node) && !text_equal(pool, "fabric"))
            violation("%s has a device that node %s cannot reach", claim->key, node);
        const struct object_copy *slice = network_find(network, KIND_RESOURCE_SLICE, NULL, pool);
        const struct tree *device = tree_find(slice ? tree_at(slice->tree, "spec.devices") : NULL,
                                              "name", tree_text_at(result, "device"));
        if (slice && !strstr(text_or(models, "small, large"),
                             tree_text_at(device, "attributes.model.string")))
            violation("%s has a device that it does not select", claim->key);
    }
}

bool is_supplied_by_class(const struct network *network, const struct tree *node,
                          const char *resource)
{
    return network->truth[KIND_DEVICE_CLASS].count && text_equal(resource, EXTENDED) &&
           !tree_get(tree_at(node, "status.allocatable"), resource);
}

static const struct object_copy *claim_of(const struct network *network, const struct tree *pod)
{
    const struct tree *named = tree_at(pod, "status.extendedResourceClaimStatus");
    named = named ? named : tree_first(tree_at(pod, "status.resourceClaimStatuses"));
    named = named ? named : tree_first(tree_at(pod, "spec.resourceClaims"));
    return network_find(network, KIND_RESOURCE_CLAIM, tree_text_at(pod, "metadata.namespace"),
                        tree_text_at(named, "resourceClaimName"));
}

void audit_claims_of(const struct network *network, const struct tree *pod, const char *node)
{
    const struct object_copy *claim = claim_of(network, pod),
                             *host = network_find(network, KIND_NODE, NULL, node);
    bool is_extended = host && requested_amount(pod, EXTENDED) &&
                       is_supplied_by_class(network, host->tree, EXTENDED) &&
                       !text_equal(tree_text_at(pod, "spec.schedulerName"), "another");
    if (!is_extended && !claim && !tree_at(pod, "spec.resourceClaims"))
        return;
    if (!claim || !tree_find(tree_at(claim->tree, "status.reservedFor"), "uid",
                             tree_text_at(pod, "metadata.uid")))
        violation("%s is on a node without its devices", name_of(pod));
    audit_request(network, claim, node);
}

/* A claim that pods share is charged once. */
static void audit_charges(const struct network *network, const struct shim *shim)
{
    SCOPED_VEC VEC(const struct object_copy *) seen = {0};
    amount_t held = 0, charged = 0;
    EACH_POD (copy, network) {
        if (!node_of(copy->tree))
            continue;
        const struct pod *pod = map_get(&shim->store.objects[KIND_POD], copy->key);
        const struct object_copy *claim = claim_of(network, copy->tree);
        VEC_EACH (each, requirements_charge(pod->info->footprint.requirements))
            charged += text_equal(each->name, EXTENDED) ? each->amount : 0;
        held += requested_amount(copy->tree, EXTENDED);
        if (!tree_at(copy->tree, "spec.resourceClaims") || VEC_ANY(each, &seen, *each == claim))
            continue;
        VEC_PUSH(&seen, claim);
        TREE_EACH (result, results_of(claim))
            held += text_starts(tree_text_at(result, "device"), "gpu") ? AMOUNT_ONE : 0;
    }
    if (held != charged)
        violation("pods have %d devices, but are charged for %d", (int)(held / AMOUNT_ONE),
                  (int)(charged / AMOUNT_ONE));
}

void audit_device_rest(const struct network *network, const struct shim *shim)
{
    audit_allocations(network);
    EACH_POD (pod, network) {
        if (node_of(pod->tree))
            audit_claims_of(network, pod->tree, node_of(pod->tree));
    }
    audit_charges(network, shim);
    LIST_EACH (claim, &network->truth[KIND_RESOURCE_CLAIM], struct object_copy, link) {
        const struct tree *consumers = tree_at(claim->tree, "status.reservedFor");
        bool is_used = false;
        TREE_EACH (consumer, consumers) {
            const struct object_copy *pod =
                network_find(network, KIND_POD, tree_text_at(claim->tree, "metadata.namespace"),
                             tree_text_at(consumer, "name"));
            is_used |= pod && node_of(pod->tree);
        }
        if (results_of(claim) && !is_used)
            violation("%s keeps its devices for ever", claim->key);
    }
}

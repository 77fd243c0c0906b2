#include "base/pod_request.h"

#include "base/text.h"

static bool resize_is_infeasible(const struct tree *status)
{
    const struct tree *pending =
        tree_find(tree_get(status, "conditions"), "type", "PodResizePending");
    return text_equal(tree_text(tree_get(pending, "reason")), "Infeasible");
}

static void raise_to_field(struct faults *faults, resources_t *request, const struct tree *map,
                           const char *key)
{
    SCOPED(resources_clear) resources_t other = {0};
    field_resources(faults, map, key, &other);
    resources_raise(request, &other);
}

/* While a resize is under way, a container costs the most of what it asks, was granted and has. */
static void read_container(const struct pod_parts *reading, const struct tree *container,
                           const struct tree *statuses, resources_t *request)
{
    struct faults *faults = reading->faults;
    const struct tree *status = tree_find(statuses, "name", tree_text(tree_get(container, "name")));
    const struct tree *actual = field_map(faults, status, "resources");
    if (!actual || !resize_is_infeasible(reading->status))
        field_resources(faults, field_map(faults, container, "resources"), "requests", request);
    if (actual) {
        raise_to_field(faults, request, actual, "requests");
        raise_to_field(faults, request, status, "allocatedResources");
    }
}

static void read_containers(const struct pod_parts *reading, resources_t *request)
{
    struct faults *faults = reading->faults;
    SCOPED(resources_clear) resources_t peak = {0};
    /* So far `request` is the sidecars, which run beside every later init container. */
    TREE_EACH (container, field_maps(faults, reading->spec, "initContainers")) {
        bool sidecar = text_equal(field_text(faults, container, "restartPolicy"), "Always");
        SCOPED(resources_clear) resources_t own = {0};
        read_container(reading, container,
                       sidecar ? tree_get(reading->status, "initContainerStatuses") : NULL, &own);
        if (sidecar) {
            resources_add(request, &own, 1);
        } else {
            resources_add(&own, request, 1);
            resources_raise(&peak, &own);
        }
    }
    TREE_EACH (container, field_maps(faults, reading->spec, "containers")) {
        SCOPED(resources_clear) resources_t own = {0};
        read_container(reading, container, tree_get(reading->status, "containerStatuses"), &own);
        resources_add(request, &own, 1);
    }
    resources_raise(request, &peak);
}

void pod_read_request(const struct pod_parts *reading, resources_t *request)
{
    struct faults *faults = reading->faults;
    read_containers(reading, request);
    SCOPED(resources_clear) resources_t pod_level = {0}, overhead = {0};
    field_resources(faults, field_map(faults, reading->spec, "resources"), "requests", &pod_level);
    VEC_EACH (entry, &pod_level) {
        if (text_equal(entry->name, "cpu") || text_equal(entry->name, "memory") ||
            text_starts(entry->name, "hugepages-"))
            resources_set(request, entry->name, entry->amount);
    }
    field_resources(faults, reading->spec, "overhead", &overhead);
    resources_add(request, &overhead, 1);
    resources_set(request, "pods", AMOUNT_ONE);
    resources_round(request);
}

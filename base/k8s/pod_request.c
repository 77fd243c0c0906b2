#include "base/k8s/pod_request.h"

#include "base/map.h"
#include "base/text.h"

/* Up to this many container statuses are found by a linear search. */
enum { STATUSES_SEARCHED_MAX = 16 };

struct statuses {
    const struct tree *list;
    struct map by_name;
};

static struct statuses statuses_of(const struct tree *status, const char *key)
{
    struct statuses statuses = {tree_get(status, key)};
    TREE_EACH (each, tree_count(statuses.list) > STATUSES_SEARCHED_MAX ? statuses.list : NULL) {
        const char *name = tree_text(tree_get(each, "name"));
        if (name)
            map_put(&statuses.by_name, name, each);
    }
    return statuses;
}

static void statuses_clear(struct statuses *statuses)
{
    map_clear(&statuses->by_name);
}

static const struct tree *status_of(const struct statuses *statuses, const struct tree *container)
{
    const char *name = tree_text(tree_get(container, "name"));
    return name && statuses->by_name.count ? map_get(&statuses->by_name, name)
                                           : tree_find(statuses->list, "name", name);
}

bool resource_is_basic(const char *name)
{
    return words_find(WORDS("cpu", "memory", "pods", "ephemeral-storage"), name) >= 0;
}

/* Drops resources beyond the limit, and returns false if it had to. Sums over many containers would
 * otherwise take quadratic time. */
static bool keep_few(resources_t *set)
{
    bool are_few = set->count <= FIELD_RESOURCES_MAX;
    for (size_t i = set->count; set->count > FIELD_RESOURCES_MAX;) {
        if (!resource_is_basic(set->items[--i].name)) {
            atom_drop(set->items[i].name);
            VEC_ERASE(set, set->items + i);
        }
    }
    return are_few;
}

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

/* While a resize is under way, a container or a whole pod costs the largest of what it requests,
 * what was allocated and what it actually has. */
static void read_resizable(const struct pod_parts *reading, const struct tree *spec,
                           const struct tree *status, resources_t *request)
{
    struct faults *faults = reading->faults;
    const struct tree *actual = field_map(faults, status, "resources");
    if (!actual || !resize_is_infeasible(reading->status))
        field_resources(faults, field_map(faults, spec, "resources"), "requests", request);
    if (actual) {
        raise_to_field(faults, request, actual, "requests");
        raise_to_field(faults, request, status, "allocatedResources");
    }
}

static bool read_containers(const struct pod_parts *reading, resources_t *request)
{
    struct faults *faults = reading->faults;
    SCOPED(resources_clear) resources_t peak = {0};
    SCOPED(statuses_clear)
    struct statuses of_sidecars = statuses_of(reading->status, "initContainerStatuses");
    SCOPED(statuses_clear)
    struct statuses of_others = statuses_of(reading->status, "containerStatuses");
    bool are_few = true;
    /* In this loop `request` is the sum of the sidecars so far, which run beside every later init
     * container. */
    TREE_EACH (container, field_maps(faults, reading->spec, "initContainers")) {
        bool sidecar = text_equal(field_text(faults, container, "restartPolicy"), "Always");
        SCOPED(resources_clear) resources_t own = {0};
        read_resizable(reading, container, sidecar ? status_of(&of_sidecars, container) : NULL,
                       &own);
        if (sidecar) {
            resources_add(request, &own, 1);
        } else {
            resources_add(&own, request, 1);
            resources_raise(&peak, &own);
        }
        are_few &= keep_few(sidecar ? request : &peak);
    }
    TREE_EACH (container, field_maps(faults, reading->spec, "containers")) {
        SCOPED(resources_clear) resources_t own = {0};
        read_resizable(reading, container, status_of(&of_others, container), &own);
        resources_add(request, &own, 1);
        are_few &= keep_few(request);
    }
    resources_raise(request, &peak);
    return are_few;
}

/* A pod-level request replaces the sum of its containers' requests. */
static void read_pod_level(const struct pod_parts *reading, resources_t *request)
{
    if (!tree_get(reading->spec, "resources"))
        return;
    SCOPED(resources_clear) resources_t effective = {0};
    read_resizable(reading, reading->spec, reading->status, &effective);
    const struct tree *named = tree_at(reading->spec, "resources.requests");
    VEC_EACH (entry, &effective) {
        bool is_supported = text_equal(entry->name, "cpu") || text_equal(entry->name, "memory") ||
                            text_starts(entry->name, "hugepages-");
        if (is_supported && tree_get(named, entry->name))
            resources_set(request, entry->name, entry->amount);
    }
}

bool pod_read_request(const struct pod_parts *reading, resources_t *request)
{
    struct faults *faults = reading->faults;
    bool are_few = read_containers(reading, request);
    read_pod_level(reading, request);
    SCOPED(resources_clear) resources_t overhead = {0};
    field_resources(faults, reading->spec, "overhead", &overhead);
    resources_add(request, &overhead, 1);
    are_few &= keep_few(request);
    resources_set(request, "pods", AMOUNT_ONE);
    resources_round(request);
    return are_few;
}

#include "shim/devices/extended.h"

#include "base/text.h"
#include "shim/devices/claim_facts.h"
#include "shim/devices/class.h"

/* A request of the claim. It is named for the container that brings it in. */
struct part {
    const struct container_resource *use;
    int64_t count;
};
typedef VEC(struct part) parts_t;

atom_t extended_claim_name(const struct pod *pod)
{
    const char *uid = text_or(pod->object.uid, "");
    size_t size = strnlen(pod->object.name, 200);
    while (size > 1 && strchr(".-", pod->object.name[size - 1]))
        size--;
    SCOPED_TEXT char *name = xasprintf("%.*s-extended-resources-%08x", (int)size, pod->object.name,
                                       (unsigned)hash_bytes(uid, strlen(uid)));
    return atom_new(name);
}

/* The core names a result for its resource, and the API server for a container. */
static bool is_allocated(const struct pod *pod, const struct allocation *allocation,
                         atom_t resource)
{
    return VEC_ANY(result, &allocation->results,
                   result->request == resource ||
                       VEC_ANY(use, &pod->facts.claims->extended,
                               use->resource == resource && use->request == result->request));
}

static void split_resource(const struct pod *pod, const struct resource *total, parts_t *parts)
{
    int64_t left = (int64_t)(total->amount / AMOUNT_ONE);
    const struct container_resource *largest_init = NULL;
    VEC_EACH (use, &pod->facts.claims->extended) {
        if (use->resource != total->name)
            continue;
        if (!use->is_init) {
            VEC_PUSH(parts, {use, use->count});
            left -= use->count;
        } else if (!largest_init || use->count > largest_init->count) {
            largest_init = use;
        }
    }
    if (left > 0 && largest_init)
        VEC_PUSH(parts, {largest_init, left});
}

/* They come in the order of the allocation's results. */
static parts_t split(const struct pod *pod, const struct allocation *allocation)
{
    parts_t parts = {0};
    VEC_EACH (total, &pod->facts.common->requirements->request) {
        if (pod->facts.claims && is_allocated(pod, allocation, total->name))
            split_resource(pod, total, &parts);
    }
    return parts;
}

static void add_metadata(struct tree *metadata, const struct pod *pod, atom_t name)
{
    tree_add_text(metadata, "name", name);
    tree_add_text(tree_add_map(metadata, "annotations"), EXTENDED_CLAIM_ANNOTATION, "true");
    tree_add_text(tree_add_list(metadata, "finalizers"), NULL, CLAIM_FINALIZER);
    struct tree *owner = tree_add_map(tree_add_list(metadata, "ownerReferences"), NULL);
    tree_add_text(owner, "apiVersion", "v1");
    tree_add_text(owner, "kind", "Pod");
    tree_add_text(owner, "name", pod->object.name);
    tree_add_text(owner, "uid", pod->object.uid);
    tree_add_bool(owner, "controller", true);
}

struct tree *extended_claim_new(const struct shim *shim, const struct pod *pod, atom_t name,
                                const struct allocation *allocation)
{
    SCOPED_VEC parts_t parts = split(pod, allocation);
    if (!VEC_ALL(part, &parts, device_class_of_resource(shim, part->use->resource)))
        return NULL;
    struct tree *claim = tree_add_map(NULL, NULL);
    tree_add_text(claim, "apiVersion", kinds[KIND_RESOURCE_CLAIM].api_version);
    tree_add_text(claim, "kind", kinds[KIND_RESOURCE_CLAIM].name);
    add_metadata(tree_add_map(claim, "metadata"), pod, name);
    VEC_EACH (part, &parts) {
        struct tree *request =
            tree_add_map(tree_ensure(claim, "spec.devices.requests", TREE_LIST), NULL);
        tree_add_text(request, "name", part->use->request);
        struct tree *exactly = tree_add_map(request, "exactly");
        tree_add_text(exactly, "deviceClassName",
                      device_class_of_resource(shim, part->use->resource)->object.name);
        tree_add_text(exactly, "allocationMode", "ExactCount");
        tree_add_int(exactly, "count", part->count);
    }
    return claim;
}

static void add_mapping(struct tree *mappings, const struct container_resource *use,
                        const struct part *part)
{
    struct tree *mapping = tree_add_map(mappings, NULL);
    tree_add_text(mapping, "containerName", use->container);
    tree_add_text(mapping, "resourceName", use->resource);
    tree_add_text(mapping, "requestName", part->use->request);
}

/* An init container gets the smallest request that is enough, since Kubernetes 1.34 allows it only
 * one. Failing that, it gets several. */
static void add_mappings(struct tree *mappings, const struct container_resource *use,
                         const parts_t *parts)
{
    const struct part *best = NULL;
    VEC_EACH (part, parts) {
        if (use->is_init ? part->use->resource == use->resource && part->count >= use->count &&
                               (!best || part->count < best->count)
                         : part->use == use)
            best = part;
    }
    int64_t lacking = use->count;
    VEC_EACH (part, parts) {
        if (lacking > 0 && (best ? part == best : part->use->resource == use->resource)) {
            add_mapping(mappings, use, part);
            lacking -= part->count;
        }
    }
}

struct tree *extended_status_new(const struct pod *pod, atom_t name,
                                 const struct allocation *allocation)
{
    SCOPED_VEC parts_t parts = split(pod, allocation);
    struct tree *status = tree_add_map(NULL, NULL);
    tree_add_text(status, "resourceClaimName", name);
    struct tree *mappings = tree_add_list(status, "requestMappings");
    VEC_EACH (use, &pod->facts.claims->extended)
        add_mappings(mappings, use, &parts);
    return status;
}

void extended_name_results(const struct pod *pod, const struct allocation *allocation,
                           atoms_t *names)
{
    SCOPED_VEC parts_t parts = split(pod, allocation);
    VEC_EACH (part, &parts) {
        for (int64_t i = 0; i < part->count && names->count < allocation->results.count; i++)
            atoms_add(names, part->use->request);
    }
}

#include "shim/pods/device_classes.h"

#include "base/text.h"
#include "shim/apps/application.h"

#define IMPLICIT_PREFIX "deviceclass.resource.kubernetes.io/"

struct device_class {
    struct object object;
    atoms_t facts; /* The resources that the class supplies. */
};

static void read_class(const struct reading *reading, void *facts)
{
    SCOPED_TEXT char *implicit =
        xasprintf(IMPLICIT_PREFIX "%s", text_or(tree_text_at(reading->metadata, "name"), ""));
    const char *named = field_text(reading->faults, reading->spec, "extendedResourceName");
    atoms_add(facts, implicit);
    if (!text_is_empty(named))
        atoms_add(facts, named);
}

static void clear_class(void *facts)
{
    atoms_clear(facts);
}

const struct handler device_class_handler = {HANDLER_OF(struct device_class), read_class,
                                             clear_class};

static bool is_offered(const struct shim *shim, atom_t resource)
{
    return resources_get(core_capacity(shim->core), resource) > 0;
}

/* Returns the class that supplies the resource, the first by name if several do. */
static const char *supplier_of(const struct shim *shim, atom_t resource)
{
    const char *name = NULL;
    MAP_EACH (class, &shim->store.objects[KIND_DEVICE_CLASS], struct device_class) {
        if (atoms_have(&class->facts, resource) && (!name || strcmp(class->object.name, name) < 0))
            name = class->object.name;
    }
    return name;
}

enum reason device_classes_check(const struct shim *shim, const struct pod_facts *pod,
                                 struct buffer *message)
{
    if (!shim->store.objects[KIND_DEVICE_CLASS].count)
        return REASON_NONE;
    VEC_EACH (wanted, &pod->common->requirements->request) {
        const char *class = is_offered(shim, wanted->name) ? NULL : supplier_of(shim, wanted->name);
        if (class) {
            buffer_printf(message,
                          "monoq cannot honour a request for %s, which only DeviceClass %s "
                          "supplies (dynamic resource allocation); have a device plugin offer it, "
                          "or use another scheduler",
                          wanted->name, class);
            return REASON_UNSUPPORTED;
        }
    }
    return REASON_NONE;
}

void device_classes_review(struct shim *shim)
{
    uint64_t hash = 0;
    MAP_EACH (class, &shim->store.objects[KIND_DEVICE_CLASS], struct device_class) {
        VEC_EACH (resource, &class->facts)
            hash += is_offered(shim, *resource) ? 0 : hash_bytes(*resource, strlen(*resource));
    }
    if (hash == shim->unoffered_devices_hash)
        return;
    store_touch_all(&shim->store, KIND_POD);
    applications_touch_all(shim);
    shim->unoffered_devices_hash = hash;
}

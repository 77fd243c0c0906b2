/* Gives nodes to the core, with the volume limits of their CSINodes. */
#include "shim/nodes/node.h"
#include "shim/devices/devices.h"

#include "base/k8s/field_match.h"
#include "base/text.h"
#include "shim/pods/termination.h"

struct csi_node {
    struct object object;
    struct csi_node_facts {
        resources_t limits;
        atoms_t drivers;
    } facts;
};

static void read_node(const struct reading *reading, void *facts)
{
    struct node_spec *spec = &((struct node_facts *)facts)->spec;
    reserved_node_read(reading, facts);
    struct faults *faults = reading->faults;
    field_labels(faults, reading->metadata, "labels", &spec->labels);
    field_taints(faults, reading->spec, "taints", &spec->taints);
    if (field_bool(faults, reading->spec, "unschedulable", false))
        taints_add(&spec->cordon, "node.kubernetes.io/unschedulable", "", EFFECT_NO_SCHEDULE);
    field_resources(faults, reading->status, "allocatable", &spec->allocatable);
    resources_round(&spec->allocatable);
    field_atoms(faults, reading->status, "declaredFeatures", &spec->features);
    const struct tree *ready =
        tree_find(field_maps(faults, reading->status, "conditions"), "type", "Ready");
    spec->is_unreachable = ready && !text_equal(field_text(faults, ready, "status"), "True");
    VEC_EACH (taint, &spec->taints)
        spec->is_unreachable |= text_equal(taint->key, "node.kubernetes.io/unreachable");
    spec->zone = atom_hold(labels_lookup(&spec->labels, "topology.kubernetes.io/zone"));
}

static void clear_node(void *facts)
{
    node_spec_clear(&((struct node_facts *)facts)->spec);
}

static void apply_node(struct shim *shim, struct object *object)
{
    const struct csi_node *csi = store_find(&shim->store, KIND_CSI_NODE, NULL, object->name);
    struct node_spec spec = ((struct node_object *)object)->facts.spec;
    if (csi) {
        spec.volume_limits = csi->facts.limits;
        spec.volume_drivers = csi->facts.drivers;
    }
    atom_t name = atom_new(object->name);
    SCOPED(resources_clear) resources_t with_devices = {0};
    spec.devices = devices_of_node(shim, name, &spec.labels);
    if (spec.devices) {
        resources_copy(&with_devices, &spec.allocatable);
        resources_add(&with_devices, &spec.devices->counts, 1);
        spec.allocatable = with_devices;
    }
    bool was_unreachable = core_node_is_unreachable(shim->core, name);
    /* An unreadable node is removed from the core, since it may have a taint that we missed. */
    IN_CORE(shim, core_set_node(shim->core, name, object->gone || object->fault ? NULL : &spec));
    if (was_unreachable != core_node_is_unreachable(shim->core, name))
        terminations_note_node(shim, name);
    node_devices_drop(spec.devices);
    atom_drop(name);
    reserved_node_apply(shim, (struct node_object *)object);
}

const struct handler node_handler = {
    HANDLER_OF(struct node_object), read_node,           clear_node, apply_node,
    reserved_node_compose,          .patches_spec = true};

static void read_csi_node(const struct reading *reading, void *facts)
{
    struct csi_node_facts *csi = facts;
    struct faults *faults = reading->faults;
    TREE_EACH (driver, field_maps(faults, reading->spec, "drivers")) {
        const char *name = field_required(faults, driver, "name");
        atoms_add(&csi->drivers, name);
        int64_t count =
            field_int(faults, field_map(faults, driver, "allocatable"), "count", 0, INT32_MAX, -1);
        if (count >= 0)
            resources_set(&csi->limits, name, count * AMOUNT_ONE);
    }
}

static void clear_csi_node(void *facts)
{
    struct csi_node_facts *csi = facts;
    resources_clear(&csi->limits);
    atoms_clear(&csi->drivers);
}

static void apply_csi_node(struct shim *shim, struct object *object)
{
    struct object *node = store_find(&shim->store, KIND_NODE, NULL, object->name);
    if (node)
        store_touch(&shim->store, node);
}

const struct handler csi_node_handler = {HANDLER_OF(struct csi_node), read_csi_node, clear_csi_node,
                                         apply_csi_node};

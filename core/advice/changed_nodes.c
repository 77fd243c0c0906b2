/* Adds, uncordons and repairs nodes for a trial, and takes that back. */
#include "base/text.h"
#include "core/advice/changes.h"

struct altered_node {
    struct node *node;
    struct node_spec spec;
    bool was_freed;
};

bool taint_is_of_condition(const struct taint *taint)
{
    return text_starts(taint->key, "node.kubernetes.io/");
}

static void set_spec(struct core *core, struct node *node, const struct node_spec *spec)
{
    core->nodes.work += WORK_TO_TRY + core->nodes.shapes.caches.count * WORK_TO_JUDGE;
    nodes_set_spec(&core->nodes, node, spec);
}

static struct node_spec spec_copy(const struct node_spec *spec)
{
    struct node scratch = {0};
    node_set_spec(&scratch, spec);
    return scratch.spec;
}

/* A cordon also sets a taint, which goes with it. */
static void alter(struct change_trial *trial, struct core *core, struct node *node, bool uncordons)
{
    VEC_PUSH(&trial->altered, {node, spec_copy(&node->spec), node->freed.list != NULL});
    struct node_spec spec = trial->altered.items[trial->altered.count - 1].spec;
    SCOPED_VEC taints_t kept = {0}; /* It borrows its atoms. */
    VEC_EACH (taint, &spec.taints) {
        bool is_cordon = text_ends(taint->key, "/unschedulable");
        if (!taint_is_of_condition(taint) || is_cordon != uncordons)
            VEC_PUSH(&kept, *taint);
    }
    spec.taints = kept;
    spec.cordon.count = uncordons ? 0 : spec.cordon.count;
    spec.is_unreachable &= uncordons;
    set_spec(core, node, &spec);
}

/* What the counter has when none of the node's devices is in use. */
static amount_t counter_total(const struct node_devices *devices, const amount_t *left)
{
    amount_t total = *left;
    VEC_EACH (device, &devices->devices) {
        VEC_EACH (draw, &(*device)->draws)
            total += draw->left == left && device_is_in_use(*device) ? draw->amount : 0;
    }
    return total;
}

/* The copy has the same bit in the sets of devices, so it passes the same selectors. `counters`
 * maps each of the node's counters to its copy, from 1. */
static struct device *device_copy(struct change_trial *trial, const struct node_devices *devices,
                                  const struct device *like, struct counts *counters)
{
    struct device *device = xmalloc(sizeof *device);
    *device = (struct device){.shared.references = 1,
                              .driver = like->driver,
                              .pool = like->pool,
                              .name = like->name,
                              .spec = like->spec,
                              .slot = like->slot,
                              .is_local = true};
    VEC_EACH (draw, &like->draws) {
        if (!counts_get(counters, draw->left)) {
            amount_t *left = xmalloc(sizeof *left);
            *left = counter_total(devices, draw->left);
            VEC_PUSH(&trial->counters, left);
            counts_add(counters, draw->left, trial->counters.count);
        }
        VEC_PUSH(&device->draws,
                 {trial->counters.items[counts_get(counters, draw->left) - 1], draw->amount});
    }
    VEC_PUSH(&trial->devices, device);
    return device;
}

static struct node_devices *devices_copy(struct change_trial *trial,
                                         const struct node_devices *like)
{
    struct node_devices *devices = COUNTED_NEW(struct node_devices);
    SCOPED(counts_clear) struct counts counters = {0};
    resources_copy(&devices->counts, &like->counts);
    VEC_EACH (each, &like->devices) {
        VEC_PUSH(&devices->devices,
                 (*each)->is_local ? device_copy(trial, like, *each, &counters) : *each);
        shared_hold(&devices->devices.items[devices->devices.count - 1]->shared);
    }
    return devices;
}

/* A new node is healthy, and runs the same DaemonSets as the one that it is like. */
static void add_node(struct change_trial *trial, struct core *core, const struct change *change)
{
    const struct node *like = change->subject ? nodes_find(&core->nodes, change->subject) : NULL;
    const struct node_spec *model = like ? &like->spec : change->new_node;
    SCOPED(node_spec_clear) struct node_spec spec = spec_copy(model);
    SCOPED_TEXT char *text = xasprintf("%cadded-%04u", (char)trial->naming, trial->added.count);
    atom_t name = atom_new(text);
    VEC_EACH (label, &spec.labels) {
        if (text_equal(label->key, HOST_LABEL))
            atom_assign(&label->value, name);
    }
    for (size_t i = spec.taints.count; i-- > 0;) {
        if (!taint_is_of_condition(&spec.taints.items[i]))
            continue;
        atom_drop(spec.taints.items[i].key);
        atom_drop(spec.taints.items[i].value);
        VEC_ERASE(&spec.taints, &spec.taints.items[i]);
    }
    taints_clear(&spec.cordon);
    spec.is_unreachable = false;
    if (like) {
        EACH_ON_NODE (pod, like) {
            if (pod->disruption->daemon || pod->disruption->is_static)
                resources_add(&spec.allocatable, request_of(pod), -1);
        }
    }
    node_devices_drop(spec.devices);
    spec.devices = model->devices ? devices_copy(trial, model->devices) : NULL;
    VEC_PUSH(&trial->added, nodes_ensure(&core->nodes, name));
    set_spec(core, trial->added.items[trial->added.count - 1], &spec);
    atom_drop(name);
}

void change_nodes(struct change_trial *trial, struct core *core, const struct change *change)
{
    bool alters = change->kind == CHANGE_UNCORDON || change->kind == CHANGE_REPAIR_NODES;
    for (size_t i = 0; alters && i < (size_t)change->amount; i++)
        alter(trial, core, nodes_find(&core->nodes, change->nodes[i]),
              change->kind == CHANGE_UNCORDON);
    for (size_t i = 0; change->kind == CHANGE_ADD_NODES && i < (size_t)change->amount; i++)
        add_node(trial, core, change);
}

void restore_nodes(struct change_trial *trial, struct core *core)
{
    while (trial->added.count) {
        struct node *node = trial->added.items[--trial->added.count];
        set_spec(core, node, NULL);
        nodes_tidy(&core->nodes, node);
    }
    while (trial->altered.count) {
        struct altered_node *altered = &trial->altered.items[--trial->altered.count];
        set_spec(core, altered->node, &altered->spec);
        node_spec_clear(&altered->spec);
        if (!altered->was_freed)
            list_remove(&altered->node->freed);
    }
    VEC_EACH (device, &trial->devices) {
        VEC_CLEAR(&(*device)->draws);
        resources_clear(&(*device)->consumed);
        free(*device);
    }
    VEC_EACH (counter, &trial->counters)
        free(*counter);
    VEC_CLEAR(&trial->added);
    VEC_CLEAR(&trial->altered);
    VEC_CLEAR(&trial->devices);
    VEC_CLEAR(&trial->counters);
}

#include "shim/devices/slice.h"

#include "base/k8s/field_match.h"
#include "base/text.h"

/* Well above the API server's limits, which a file need not keep to. */
enum { ENTRIES_MAX = 256 };

/* A bare name belongs to the driver's domain. */
static void split_name(const char *key, atom_t driver, atom_t *domain, atom_t *name)
{
    const char *slash = strchr(key, '/');
    SCOPED_TEXT char *prefix = slash ? xstrndup(key, (size_t)(slash - key)) : NULL;
    *domain = atom_new(prefix ? prefix : driver);
    *name = atom_new(slash ? slash + 1 : key);
}

static void read_attribute(struct faults *faults, const struct tree *entry, atom_t driver,
                           struct slice_device *device)
{
    const char *const *types = WORDS("int", "bool", "string", "version");
    struct cel_attribute attribute = {0};
    while (types[attribute.type] && !tree_get(entry, types[attribute.type]))
        attribute.type++;
    const char *type = types[attribute.type];
    if (!type) {
        fault_warn(faults, entry, "is ignored: it has no int, bool, string or version");
        return;
    }
    if (attribute.type == CEL_INT)
        attribute.number = field_int(faults, entry, type, INT64_MIN, INT64_MAX, 0);
    else if (attribute.type == CEL_BOOL)
        attribute.number = field_bool(faults, entry, type, false);
    else
        attribute.text = atom_new(text_or(field_text(faults, entry, type), ""));
    split_name(entry->key, driver, &attribute.domain, &attribute.name);
    VEC_PUSH(&device->attributes, attribute);

    SCOPED_TEXT char *full = xasprintf("%s/%s", attribute.domain, attribute.name);
    SCOPED_TEXT char *value =
        xasprintf("%s %lld %s", type, (long long)attribute.number, text_or(attribute.text, ""));
    if (!labels_lookup(&device->spec.attributes, full))
        labels_add(&device->spec.attributes, full, value);
}

static amount_t read_amount(struct faults *faults, const struct tree *map, const char *key,
                            amount_t fallback)
{
    const struct tree *value = tree_get(map, key);
    return value ? value_quantity(faults, value) : fallback;
}

/* Reads {value: QUANTITY}. */
static amount_t read_value(struct faults *faults, const struct tree *entry)
{
    if (!tree_get(entry, "value"))
        fault(faults, entry, "has no value; write it as {value: QUANTITY}");
    return read_amount(faults, entry, "value", 0);
}

static int compare_amounts(const void *a, const void *b)
{
    return COMPARE(*(const amount_t *)a, *(const amount_t *)b);
}

static void read_capacity(struct faults *faults, const struct tree *entry, atom_t driver,
                          struct slice_device *device)
{
    amount_t value = read_value(faults, entry);
    const struct tree *policy = field_map(faults, entry, "requestPolicy"),
                      *range = field_map(faults, policy, "validRange");
    struct device_capacity capacity = {atom_new(entry->key),
                                       value,
                                       read_amount(faults, policy, "default", value),
                                       read_amount(faults, range, "min", 0),
                                       read_amount(faults, range, "max", value),
                                       read_amount(faults, range, "step", 0)};
    TREE_EACH (valid, field_list(faults, policy, "validValues"))
        VEC_PUSH(&capacity.valid_values, value_quantity(faults, valid));
    VEC_SORT(&capacity.valid_values, compare_amounts);
    VEC_PUSH(&device->spec.capacities, capacity);

    struct cel_capacity named = {.value = value};
    split_name(entry->key, driver, &named.domain, &named.name);
    VEC_PUSH(&device->capacities, named);
}

static void read_counter_sets(struct faults *faults, const struct tree *list, const char *name_key,
                              counter_sets_t *sets)
{
    TREE_EACH (item, list) {
        struct counter_set set = {atom_new(field_required(faults, item, name_key))};
        TREE_EACH (counter, field_bounded_map(faults, item, "counters", ENTRIES_MAX))
            resources_set(&set.counters, counter->key, read_value(faults, counter));
        VEC_PUSH(sets, set);
    }
}

static void counter_sets_clear(counter_sets_t *sets)
{
    VEC_EACH (set, sets) {
        atom_drop(set->name);
        resources_clear(&set->counters);
    }
    VEC_CLEAR(sets);
}

/* Returns how many of the ways to say which nodes reach the devices the map uses. */
static int read_reach(struct faults *faults, const struct tree *map, atom_t *node,
                      node_terms_t *reach)
{
    *node = atom_new(text_or(field_text(faults, map, "nodeName"), NULL));
    field_node_terms(faults, map, "nodeSelector", reach);
    if (reach->count > 1)
        fault(faults, tree_get(map, "nodeSelector"), "has more than one term; use one");
    return (*node != NULL) + (reach->count > 0) + field_bool(faults, map, "allNodes", false);
}

void device_taint_read(struct faults *faults, const struct tree *taint, taints_t *taints)
{
    const char *key = field_required(faults, taint, "key"),
               *effect = field_required(faults, taint, "effect");
    if (text_equal(effect, "NoSchedule") || text_equal(effect, "NoExecute"))
        taints_add(taints, key, text_or(field_text(faults, taint, "value"), ""),
                   text_equal(effect, "NoExecute") ? EFFECT_NO_EXECUTE : EFFECT_NO_SCHEDULE);
}

static void read_device(struct faults *faults, const struct tree *spec, const struct tree *item,
                        struct slice *slice)
{
    struct slice_device device = {.name = atom_new(field_required(faults, item, "name"))};
    if (read_reach(faults, slice->has_reach_by_device ? item : spec, &device.spec.node,
                   &device.spec.reach) != 1 &&
        slice->has_reach_by_device)
        fault(faults, item, "needs exactly one of nodeName, nodeSelector and allNodes");
    TREE_EACH (entry, field_bounded_map(faults, item, "attributes", ENTRIES_MAX))
        read_attribute(faults, entry, slice->driver, &device);
    TREE_EACH (entry, field_bounded_map(faults, item, "capacity", ENTRIES_MAX))
        read_capacity(faults, entry, slice->driver, &device);
    TREE_EACH (taint, field_maps(faults, item, "taints"))
        device_taint_read(faults, taint, &device.taints);
    read_counter_sets(faults, field_maps(faults, item, "consumesCounters"), "counterSet",
                      &device.consumes);
    device.spec.allows_shares = field_bool(faults, item, "allowMultipleAllocations", false);
    device.spec.binds_to_node = field_bool(faults, item, "bindsToNode", false);
    field_atoms(faults, item, "bindingConditions", &device.binding_conditions);
    field_atoms(faults, item, "bindingFailureConditions", &device.failure_conditions);
    VEC_PUSH(&slice->devices, device);
}

struct slice *slice_read(const struct reading *reading)
{
    struct faults *faults = reading->faults;
    const struct tree *spec = tree_get_or(reading->object, "spec"),
                      *pool = field_map(faults, spec, "pool");
    struct slice *slice = COUNTED_NEW(struct slice);
    slice->driver = atom_new(field_required(faults, spec, "driver"));
    if (!pool)
        fault(faults, spec, "has no pool; add one with a name, generation and resourceSliceCount");
    slice->pool = atom_new(pool ? field_required(faults, pool, "name") : "");
    slice->generation = field_int(faults, pool, "generation", 0, INT64_MAX, 0);
    slice->slice_count = field_int(faults, pool, "resourceSliceCount", 1, INT64_MAX, 1);
    slice->has_reach_by_device = field_bool(faults, spec, "perDeviceNodeSelection", false);
    if (read_reach(faults, spec, &slice->node, &slice->reach) + slice->has_reach_by_device != 1)
        fault(faults, spec,
              "needs exactly one of nodeName, nodeSelector, allNodes and perDeviceNodeSelection");
    const struct tree *devices = field_maps(faults, spec, "devices");
    VEC_RESERVE(&slice->devices, tree_count(devices));
    TREE_EACH (item, devices)
        read_device(faults, spec, item, slice);
    read_counter_sets(faults, field_maps(faults, spec, "sharedCounters"), "name",
                      &slice->counter_sets);
    return slice;
}

static void slice_device_clear(struct slice_device *device)
{
    device_spec_clear(&device->spec);
    atom_drop(device->name);
    VEC_EACH (attribute, &device->attributes) {
        atom_drop(attribute->domain);
        atom_drop(attribute->name);
        atom_drop(attribute->text);
    }
    VEC_CLEAR(&device->attributes);
    VEC_EACH (capacity, &device->capacities) {
        atom_drop(capacity->domain);
        atom_drop(capacity->name);
    }
    VEC_CLEAR(&device->capacities);
    taints_clear(&device->taints);
    counter_sets_clear(&device->consumes);
    atoms_clear(&device->binding_conditions);
    atoms_clear(&device->failure_conditions);
}

void slice_drop(struct slice *slice)
{
    if (!slice || --slice->references)
        return;
    atom_drop(slice->driver);
    atom_drop(slice->pool);
    atom_drop(slice->node);
    node_terms_clear(&slice->reach);
    VEC_CLEAR_EACH(&slice->devices, slice_device_clear);
    counter_sets_clear(&slice->counter_sets);
    free(slice);
}

#include "shim/devices/class.h"

#include "base/k8s/pod_request.h"
#include "base/text.h"
#include "shim/decode/naming.h"
#include "shim/devices/selection.h"

#define IMPLICIT_PREFIX "deviceclass.resource.kubernetes.io/"
#define QUOTA_RESOURCE MONOQ "quota-resource"

static void read_class(const struct reading *reading, void *facts)
{
    struct device_class_facts *class = facts;
    struct faults *faults = reading->faults;
    const struct tree *annotations = tree_get(reading->metadata, "annotations");
    selectors_read(faults, reading->spec, &class->selectors);
    class->extended_resource =
        atom_new(text_or(field_text(faults, reading->spec, "extendedResourceName"), NULL));
    const char *quota = text_or(field_text(faults, annotations, QUOTA_RESOURCE), NULL);
    if (quota && strpbrk(quota, "@ ,="))
        fault(faults, tree_get(annotations, QUOTA_RESOURCE),
              "is no resource's name; write one such as nvidia.com/gpu");
    else
        class->quota_resource = atom_new(quota);
    class->config = tree_add_copy(NULL, NULL, field_maps(faults, reading->spec, "config"));
    class->created_ms = field_timestamp(faults, reading->metadata, "creationTimestamp");
    class->hash = ((reading->spec ? tree_hash(reading->spec) : 0) +
                   (quota ? hash_bytes(quota, strlen(quota)) : 0)) |
                  1;
}

static void clear_class(void *facts)
{
    struct device_class_facts *class = facts;
    atoms_clear(&class->selectors);
    atom_drop(class->extended_resource);
    atom_drop(class->quota_resource);
    tree_free(class->config);
}

static void apply_class(struct shim *shim, struct object *object)
{
    struct device_class *class = (struct device_class *)object;
    shim->devices->classes_changed |= object->gone || object->applied_hash != class->facts.hash;
    object->applied_hash = class->facts.hash;
    if (!object->gone)
        return;
    device_set_drop(class->set);
    atom_drop(class->implicit_resource);
    atom_drop(class->charged_as);
    atom_drop(class->counted_as);
}

const struct handler device_class_handler = {HANDLER_OF(struct device_class), read_class,
                                             clear_class, apply_class};

struct device_class *device_class_find(const struct shim *shim, const char *name)
{
    struct device_class *class =
        name ? map_get(&shim->store.objects[KIND_DEVICE_CLASS], name) : NULL;
    return class && class->charged_as ? class : NULL;
}

struct device_class *device_class_of_resource(const struct shim *shim, const char *resource)
{
    return map_get(&shim->devices->suppliers, resource);
}

/* Of several classes that supply one resource, the newest wins. */
static int compare_classes(const void *left, const void *right)
{
    const struct device_class *a = *(struct device_class *const *)left,
                              *b = *(struct device_class *const *)right;
    return FIRST_DIFFERENCE(COMPARE(b->facts.created_ms, a->facts.created_ms),
                            strcmp(a->object.name, b->object.name));
}

static void name_resources(struct device_state *state, struct device_class *class)
{
    const char *name = class->object.name, *extended = class->facts.extended_resource;
    SCOPED_TEXT char *implicit = xasprintf(IMPLICIT_PREFIX "%s", name);
    bool supplies = extended && !map_get(&state->suppliers, extended);
    const char *own = resource_is_basic(name) ? implicit : name;
    const char *mapped =
        text_or(class->facts.quota_resource, labels_lookup(&state->class_resources, name));
    atom_assign(&class->implicit_resource, implicit);
    atom_assign(&class->counted_as, supplies ? extended : own);
    atom_assign(&class->charged_as, text_or(mapped, text_or(extended, own)));
    map_put(&state->suppliers, class->implicit_resource, class);
    if (supplies)
        map_put(&state->suppliers, class->counted_as, class);
}

static bool quota_has(const struct quota *quota, const char *name)
{
    return VEC_ANY(entry, &quota->max, resource_same_kind(entry->name, name)) ||
           VEC_ANY(entry, &quota->guaranteed, resource_same_kind(entry->name, name));
}

static bool queue_limits(const struct queue_spec *queue, const char *name)
{
    return quota_has(&queue->quota, name) || quota_has(&queue->template_quota, name) ||
           VEC_ANY(limit, &queue->limits, quota_has(&limit->quota, name));
}

/* A ClusterQueue refuses each class that it does not list, and Kueue counts those apart. */
static bool is_limited(const struct policy *policy, const struct device_class *class)
{
    return policy && VEC_ANY(queue, &policy->core.queues,
                             !queue->traits.cohort && queue_limits(queue, class->charged_as));
}

bool device_classes_lag_policy(const struct shim *shim)
{
    return VEC_ANY(class, &shim->devices->classes,
                   (*class)->is_limited != is_limited(shim->policy, *class));
}

void device_classes_review(struct shim *shim)
{
    struct device_state *state = shim->devices;
    map_clear(&state->suppliers);
    state->classes.count = 0;
    MAP_EACH (class, &shim->store.objects[KIND_DEVICE_CLASS], struct device_class)
        VEC_PUSH(&state->classes, class);
    VEC_SORT(&state->classes, compare_classes);
    VEC_EACH (each, &state->classes) {
        struct device_class *class = *each;
        name_resources(state, class);
        class->is_limited = is_limited(shim->policy, class);
        device_set_drop(class->set);
        class->set =
            selection_for(state, &class->facts.selectors, &(atoms_t){0}, &(struct error){0});
    }
}

void device_class_find_overlaps(const struct device_state *state, const struct device_class *class,
                                struct device_request *request)
{
    class_overlaps_clear(&request->overlaps);
    VEC_EACH (each, &state->classes) {
        const struct device_class *other = *each;
        if (!other->is_limited || other->charged_as == class->charged_as || !other->set ||
            !bitmap_meets(&other->set->members, &request->set->members))
            continue;
        struct class_overlap *overlap =
            VEC_FIND(known, &request->overlaps, known->quota_name == other->charged_as);
        if (!overlap) {
            VEC_PUSH(&request->overlaps, {atom_hold(other->charged_as)});
            overlap = &request->overlaps.items[request->overlaps.count - 1];
        }
        bitmap_add_all(&overlap->devices, &other->set->members);
    }
}

bool device_classes_recount(struct device_state *state)
{
    bool has_changed = false;
    VEC_EACH (each, &state->classes) {
        struct device_class *class = *each;
        const struct device_set *set = class->set;
        /* Where a selector cannot say, a pod that asks for the class must be told so. */
        bool has_devices = !set || bitmap_next(&set->members, 0) != SIZE_MAX ||
                           bitmap_next(&set->failed, 0) != SIZE_MAX;
        bool is_counted = !set || (!bitmap_meets(&set->members, &state->remote) &&
                                   !bitmap_meets(&set->members, &state->shareable));
        has_changed |= has_devices != class->has_devices || is_counted != class->is_counted;
        class->has_devices = has_devices;
        class->is_counted = is_counted;
    }
    return has_changed;
}

void device_classes_count(const struct device_state *state, struct node_devices *devices)
{
    VEC_EACH (class, &state->classes) {
        if (!(*class)->set || !(*class)->is_counted)
            continue;
        amount_t count = 0;
        VEC_EACH (device, &devices->devices)
            count += bitmap_has(&(*class)->set->members, (*device)->slot) * AMOUNT_ONE;
        if (count)
            resources_set(&devices->counts, (*class)->counted_as, count);
    }
}

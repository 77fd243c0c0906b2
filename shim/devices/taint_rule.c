#include "shim/devices/taint_rule.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/devices/class.h"
#include "shim/devices/selection.h"
#include "shim/devices/slice.h"

struct taint_rule {
    struct object object;
    struct taint_rule_facts {
        taints_t taints; /* Empty if the rule bars nothing. */
        atom_t driver, pool, device, class;
        atoms_t selectors;
        uint64_t hash;
    } facts;
    struct device_set *set; /* NULL if its class is missing. */
};

static void read_rule(const struct reading *reading, void *facts)
{
    struct taint_rule_facts *rule = facts;
    struct faults *faults = reading->faults;
    const struct tree *selector = field_map(faults, reading->spec, "deviceSelector"),
                      *taint = field_map(faults, reading->spec, "taint");
    if (selector && taint)
        device_taint_read(faults, taint, &rule->taints);
    rule->driver = atom_new(field_text(faults, selector, "driver"));
    rule->pool = atom_new(field_text(faults, selector, "pool"));
    rule->device = atom_new(field_text(faults, selector, "device"));
    rule->class = atom_new(field_text(faults, selector, "deviceClassName"));
    selectors_read(faults, selector, &rule->selectors);
    rule->hash = selector ? tree_hash(reading->spec) | 1 : 0;
}

static void clear_rule(void *facts)
{
    struct taint_rule_facts *rule = facts;
    taints_clear(&rule->taints);
    atom_drop(rule->driver);
    atom_drop(rule->pool);
    atom_drop(rule->device);
    atom_drop(rule->class);
    atoms_clear(&rule->selectors);
}

static void apply_rule(struct shim *shim, struct object *object)
{
    struct taint_rule *rule = (struct taint_rule *)object;
    shim->devices->taint_rules_changed |= object->gone || object->applied_hash != rule->facts.hash;
    object->applied_hash = rule->facts.hash;
    if (object->gone)
        device_set_drop(rule->set);
}

const struct handler taint_rule_handler = {HANDLER_OF(struct taint_rule), read_rule, clear_rule,
                                           apply_rule};

static struct device_set *find_set(struct shim *shim, const struct taint_rule *rule)
{
    static const atoms_t none;
    const struct device_class *class = device_class_find(shim, rule->facts.class);
    if (rule->facts.class && !class)
        return NULL;
    struct error err;
    struct device_set *set = selection_for(shim->devices, class ? &class->facts.selectors : &none,
                                           &rule->facts.selectors, &err);
    if (set)
        return set;
    log_limited(LOG_WARNING, "DeviceTaintRule %s applies whatever its selectors, since %s",
                rule->object.name, err.text);
    return selection_for(shim->devices, &none, &none, &err);
}

void taint_rules_review(struct shim *shim)
{
    MAP_EACH (rule, &shim->store.objects[KIND_DEVICE_TAINT_RULE], struct taint_rule) {
        device_set_drop(rule->set);
        rule->set = find_set(shim, rule);
    }
}

void taint_rules_apply(const struct shim *shim, struct device *device)
{
    MAP_EACH (rule, &shim->store.objects[KIND_DEVICE_TAINT_RULE], struct taint_rule) {
        const struct taint_rule_facts *facts = &rule->facts;
        if (rule->set && bitmap_has(&rule->set->members, device->slot) &&
            (!facts->driver || facts->driver == device->driver) &&
            (!facts->pool || facts->pool == device->pool) &&
            (!facts->device || facts->device == device->name))
            taints_extend(&device->taints, &facts->taints);
    }
}

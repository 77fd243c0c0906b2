#include "shim/volumes/choice.h"

#include "base/text.h"

struct claim *claim_of(const struct shim *shim, const struct pod *pod,
                       const struct pod_claim *wanted)
{
    return store_find(&shim->store, KIND_CLAIM, pod->object.namespace, wanted->name);
}

const struct storage_class *claim_class(const struct shim *shim, const struct claim *claim)
{
    return store_find(&shim->store, KIND_STORAGE_CLASS, NULL, claim->facts.terms.class);
}

/* As in kube-scheduler, a volume's affinity sees the node's labels but not its name. */
static bool has_affinity_for(const struct volume *volume, const labels_t *node_labels)
{
    return !volume->object.fault && node_terms_match(&volume->facts.nodes, NULL, node_labels);
}

static bool has_zone_labels(const labels_t *node_labels)
{
    for (const char *const *key = ZONE_LABELS; *key; key++) {
        if (labels_lookup(node_labels, *key))
            return true;
    }
    return false;
}

bool volume_reaches(const struct volume *volume, const labels_t *node_labels)
{
    VEC_EACH (zone, &volume->facts.zones.requirements) {
        atom_t value = labels_get(node_labels, zone->key);
        if (!value)
            value = labels_lookup(node_labels, text_ends(zone->key, "zone")
                                                   ? "topology.kubernetes.io/zone"
                                                   : "topology.kubernetes.io/region");
        if (!atoms_have(&zone->values, value) && has_zone_labels(node_labels))
            return false;
    }
    return has_affinity_for(volume, node_labels);
}

static bool is_reserved_for(const struct volume *volume, const struct claim *claim)
{
    const struct volume_spec *spec = &volume->facts;
    if (!spec->claim)
        return text_equal(volume->promised_to, claim->object.key);
    return text_equal(spec->claim, claim->object.key) &&
           (!spec->claim_uid || text_equal(spec->claim_uid, claim->object.uid));
}

static bool is_in_plan(const volume_plan_t *plan, const struct volume *volume)
{
    VEC_EACH (choice, plan) {
        if (choice->volume == volume)
            return true;
    }
    return false;
}

static bool is_smaller(const struct volume *a, const struct volume *b)
{
    amount_t a_size = a->facts.terms.size, b_size = b->facts.terms.size;
    return a_size != b_size ? a_size < b_size : strcmp(a->object.name, b->object.name) < 0;
}

/* The one that is reserved for the claim if there is one, else the smallest that will do. */
static struct volume *find_existing(const struct shim *shim, const struct claim *claim,
                                    const labels_t *node_labels, const volume_plan_t *plan)
{
    struct volume *best = NULL;
    LIST_EACH (volume, &shim->free_volumes, struct volume, free) {
        if (!volume_is_like(&volume->facts, &claim->facts))
            continue;
        if (is_reserved_for(volume, claim))
            return has_affinity_for(volume, node_labels) ? volume : NULL;
        if (!volume->promised_to && volume_is_free_for(&volume->facts, &claim->facts) &&
            has_affinity_for(volume, node_labels) && !is_in_plan(plan, volume) &&
            (!best || is_smaller(volume, best)))
            best = volume;
    }
    return best;
}

static bool can_provision(const struct shim *shim, const struct claim *claim,
                          const labels_t *node_labels)
{
    const struct storage_class *class = claim_class(shim, claim);
    if (!class || text_equal(class->facts.provisioner, NO_PROVISIONER) ||
        !node_terms_match(&class->facts.topologies, NULL, node_labels))
        return false;
    const struct csi_driver *driver =
        store_find(&shim->store, KIND_CSI_DRIVER, NULL, class->facts.provisioner);
    if (!driver || !driver->facts.publishes_capacity || !claim->facts.terms.size)
        return true;
    MAP_EACH (capacity, &shim->store.objects[KIND_CSI_CAPACITY], struct csi_capacity) {
        const struct csi_capacity_facts *facts = &capacity->facts;
        if (facts->class == claim->facts.terms.class &&
            facts->largest_volume >= claim->facts.terms.size &&
            selector_matches(&facts->nodes, node_labels))
            return true;
    }
    return false;
}

static bool choose(const struct shim *shim, struct volume_choice *choice, atom_t node,
                   const labels_t *node_labels, const volume_plan_t *plan)
{
    const struct claim *claim = choice->claim;
    atom_t selected = claim->chosen_node && !claim->chosen_volume ? claim->chosen_node
                                                                  : claim->facts.selected_node;
    if (selected)
        return selected == node && can_provision(shim, claim, node_labels);
    choice->volume = find_existing(shim, claim, node_labels, plan);
    return choice->volume || (!claim->chosen_volume && can_provision(shim, claim, node_labels));
}

/* Smaller claims choose first, so that they do not take the volumes that only larger ones fit. */
static void add_by_size(volume_plan_t *plan, struct claim *claim)
{
    size_t at = 0;
    VEC_EACH (choice, plan) {
        if (choice->claim == claim)
            return;
        at += choice->claim->facts.terms.size <= claim->facts.terms.size;
    }
    VEC_INSERT(plan, at, {.claim = claim});
}

static atom_t name_in_pod(const struct pod *pod, const struct claim *claim)
{
    VEC_EACH (wanted, &pod->facts.claims) {
        if (text_equal(wanted->name, claim->object.name))
            return wanted->name;
    }
    return NULL;
}

atom_t volume_plan_make(const struct shim *shim, const struct pod *pod, atom_t node,
                        const labels_t *node_labels, volume_plan_t *plan)
{
    VEC_EACH (wanted, &pod->facts.claims) {
        struct claim *claim = claim_of(shim, pod, wanted);
        const struct volume *volume =
            claim ? store_find(&shim->store, KIND_VOLUME, NULL, claim->facts.volume) : NULL;
        if (claim && !claim->facts.bound)
            add_by_size(plan, claim);
        else if (!volume || !volume_reaches(volume, node_labels))
            return wanted->name;
    }
    VEC_EACH (choice, plan) {
        if (!choose(shim, choice, node, node_labels, plan))
            return name_in_pod(pod, choice->claim);
    }
    return NULL;
}

void volume_plan_clear(volume_plan_t *plan)
{
    VEC_CLEAR(plan);
}

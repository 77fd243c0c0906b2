#include "shim/volumes/choice.h"

#include "base/k8s/label_index.h"
#include "base/text.h"

struct pvc *pvc_of(const struct shim *shim, const struct pod *pod, const struct pod_pvc *wanted)
{
    return store_find(&shim->store, KIND_PVC, pod->object.namespace, wanted->name);
}

const struct storage_class *pvc_class(const struct shim *shim, const struct pvc *pvc)
{
    return store_find(&shim->store, KIND_STORAGE_CLASS, NULL, pvc->facts.terms.class);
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

static bool is_reserved_for(const struct volume *volume, const struct pvc *pvc)
{
    const struct volume_spec *spec = &volume->facts;
    if (!spec->pvc)
        return text_equal(volume->promised_to, pvc->object.key);
    return text_equal(spec->pvc, pvc->object.key) &&
           (!spec->pvc_uid || text_equal(spec->pvc_uid, pvc->object.uid));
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

static bool is_kept_for(const struct volume *volume, const struct pvc *pvc)
{
    return volume && volume->free.list && volume_is_like(&volume->facts, &pvc->facts) &&
           is_reserved_for(volume, pvc);
}

static struct volume *find_reserved(const struct shim *shim, const struct pvc *pvc)
{
    const char *key = pvc->object.key;
    LIST_EACH (volume, multimap_get(&shim->claimed_volumes, key, strlen(key)), struct volume,
               free) {
        if (is_kept_for(volume, pvc))
            return volume;
    }
    struct volume *chosen = store_find(&shim->store, KIND_VOLUME, NULL, pvc->chosen_volume);
    if (is_kept_for(chosen, pvc))
        return chosen;
    return is_kept_for(pvc->borrowed, pvc) ? pvc->borrowed : NULL;
}

/* Returns the volume that is reserved for the PVC if there is one, and otherwise the smallest that
 * fits. */
static struct volume *find_existing(const struct shim *shim, const struct pvc *pvc,
                                    const labels_t *node_labels, const volume_plan_t *plan)
{
    struct volume *best = find_reserved(shim, pvc);
    if (best)
        return has_affinity_for(best, node_labels) ? best : NULL;
    for (size_t i = 0; i <= node_labels->count; i++) {
        const struct list *near = label_index_get(&shim->free_volumes, pvc->facts.terms.class,
                                                  label_index_label(node_labels, i));
        LIST_EACH (volume, near, struct volume, free) {
            if (!volume->promised_to && volume_is_like(&volume->facts, &pvc->facts) &&
                volume_is_free_for(&volume->facts, &pvc->facts) &&
                has_affinity_for(volume, node_labels) && !is_in_plan(plan, volume) &&
                (!best || is_smaller(volume, best)))
                best = volume;
        }
    }
    return best;
}

static bool can_provision(const struct shim *shim, const struct pvc *pvc,
                          const labels_t *node_labels)
{
    const struct storage_class *class = pvc_class(shim, pvc);
    if (!class || text_equal(class->facts.provisioner, NO_PROVISIONER) ||
        !node_terms_match(&class->facts.topologies, NULL, node_labels))
        return false;
    const struct csi_driver *driver =
        store_find(&shim->store, KIND_CSI_DRIVER, NULL, class->facts.provisioner);
    if (!driver || !driver->facts.publishes_capacity || !pvc->facts.terms.size)
        return true;
    MAP_EACH (capacity, &shim->store.objects[KIND_CSI_CAPACITY], struct csi_capacity) {
        const struct csi_capacity_facts *facts = &capacity->facts;
        if (facts->class == pvc->facts.terms.class &&
            facts->largest_volume >= pvc->facts.terms.size &&
            selector_matches(&facts->nodes, node_labels))
            return true;
    }
    return false;
}

static bool choose(const struct shim *shim, struct volume_choice *choice, atom_t node,
                   const labels_t *node_labels, const volume_plan_t *plan)
{
    const struct pvc *pvc = choice->pvc;
    atom_t selected =
        pvc->chosen_node && !pvc->chosen_volume ? pvc->chosen_node : pvc->facts.selected_node;
    if (selected)
        return selected == node && can_provision(shim, pvc, node_labels);
    choice->volume = find_existing(shim, pvc, node_labels, plan);
    return choice->volume || (!pvc->chosen_volume && can_provision(shim, pvc, node_labels));
}

/* Smaller PVCs choose first, so that they do not take the only volumes that the larger ones fit. */
static void add_by_size(volume_plan_t *plan, struct pvc *pvc)
{
    size_t at = 0;
    VEC_EACH (choice, plan) {
        if (choice->pvc == pvc)
            return;
        at += choice->pvc->facts.terms.size <= pvc->facts.terms.size;
    }
    VEC_INSERT(plan, at, {.pvc = pvc});
}

static atom_t name_in_pod(const struct pod *pod, const struct pvc *pvc)
{
    VEC_EACH (wanted, &pod->facts.pvcs) {
        if (text_equal(wanted->name, pvc->object.name))
            return wanted->name;
    }
    return NULL;
}

atom_t volume_plan_make(const struct shim *shim, const struct pod *pod, atom_t node,
                        const labels_t *node_labels, volume_plan_t *plan)
{
    VEC_EACH (wanted, &pod->facts.pvcs) {
        struct pvc *pvc = pvc_of(shim, pod, wanted);
        const struct volume *volume =
            pvc ? store_find(&shim->store, KIND_VOLUME, NULL, pvc->facts.volume) : NULL;
        if (!pvc && wanted->may_be_missing)
            continue;
        if (pvc && !pvc->facts.bound)
            add_by_size(plan, pvc);
        else if (!volume || !volume_reaches(volume, node_labels))
            return wanted->name;
    }
    VEC_EACH (choice, plan) {
        if (!choose(shim, choice, node, node_labels, plan))
            return name_in_pod(pod, choice->pvc);
    }
    return NULL;
}

void volume_plan_clear(volume_plan_t *plan)
{
    VEC_CLEAR(plan);
}

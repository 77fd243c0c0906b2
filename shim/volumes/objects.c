#include "shim/volumes/objects.h"

#include "base/k8s/label_index.h"
#include "base/text.h"

struct following {
    VEC(struct object *) objects;
    char key[];
};

void storage_follow(struct map *followers, const char *key, struct object *object)
{
    struct following *following = map_get(followers, key);
    if (!following) {
        size_t size = strlen(key) + 1;
        following = xcalloc(1, sizeof *following + size);
        map_put(followers, memcpy(following->key, key, size), following);
    }
    VEC_PUSH(&following->objects, object);
}

void storage_unfollow(struct map *followers, const char *key, struct object *object)
{
    struct following *following = map_get(followers, key);
    if (!following)
        return;
    VEC_REMOVE(&following->objects, object);
    if (following->objects.count)
        return;
    map_remove(followers, key);
    VEC_CLEAR(&following->objects);
    free(following);
}

static void touch(struct shim *shim, struct object *object)
{
    struct pod *pod = object->kind == KIND_POD ? (struct pod *)object : NULL;
    if (pod)
        pod->storage_stale = true;
    store_touch(&shim->store,
                pod && pod_rare(pod)->template_of ? pod_rare(pod)->template_of : object);
}

static void touch_followers(struct shim *shim, const struct map *followers, const char *key)
{
    const struct following *following = map_get(followers, key);
    if (!following)
        return;
    VEC_EACH (object, &following->objects)
        touch(shim, *object);
}

/* More volumes may now be available, so the pods that lack one look again. */
static void touch_pods_with_unbound_pvcs(struct shim *shim)
{
    LIST_EACH (rare, &shim->pods_with_unbound_pvcs, struct pod_rare, with_unbound_pvcs)
        touch(shim, &rare->pod->object);
}

/* Has the object applied again whenever this volume changes. `*followed` remembers which volume
 * that is. */
static void follow_volume(struct shim *shim, struct object *object, atom_t *followed, atom_t volume)
{
    volume = object->gone ? NULL : volume;
    if (*followed == volume)
        return;
    if (*followed)
        storage_unfollow(&shim->volume_users, *followed, object);
    if (volume)
        storage_follow(&shim->volume_users, volume, object);
    atom_assign(followed, volume);
}

static void read_pvc(const struct reading *reading, void *facts)
{
    pvc_spec_read(reading->faults, reading->object, facts);
}

static void clear_pvc(void *facts)
{
    pvc_spec_clear(facts);
}

void pvc_forget_choice(struct shim *shim, struct pvc *pvc)
{
    struct volume *volume = store_find(&shim->store, KIND_VOLUME, NULL, pvc->chosen_volume);
    if (volume && atom_assign(&volume->promised_to, NULL) && !volume->facts.pvc &&
        !pvc->facts.bound)
        touch_pods_with_unbound_pvcs(shim);
    atom_assign(&pvc->chosen_node, NULL);
    atom_assign(&pvc->chosen_volume, NULL);
    pvc->choice_sent = pvc->choice_seen = false;
}

static void apply_pvc(struct shim *shim, struct object *object)
{
    struct pvc *pvc = (struct pvc *)object;
    pvc->choice_seen |= pvc->chosen_node && pvc->facts.selected_node == pvc->chosen_node;
    if (object->gone || pvc->facts.bound)
        pvc_forget_choice(shim, pvc);
    follow_volume(shim, object, &pvc->followed, pvc->facts.volume);
    touch_followers(shim, &shim->pvc_users, object->key);
}

const struct handler pvc_handler = {HANDLER_OF(struct pvc), read_pvc, clear_pvc, apply_pvc};

static void read_volume(const struct reading *reading, void *facts)
{
    volume_spec_read(reading->faults, reading->object, facts);
}

static void clear_volume(void *facts)
{
    volume_spec_clear(facts);
}

static void file_volume(struct shim *shim, struct volume *volume)
{
    const struct volume_spec *facts = &volume->facts;
    multimap_remove(&volume->free);
    if (volume->object.gone || volume->object.fault || facts->settled)
        return;
    if (facts->pvc) {
        multimap_add(&shim->claimed_volumes, facts->pvc, strlen(facts->pvc), &volume->free);
        return;
    }
    struct label label = {0};
    if (facts->nodes.count == 1)
        label = label_index_rarest(&shim->free_volumes, facts->terms.class, facts->nodes.items);
    label_index_add(&shim->free_volumes, facts->terms.class, label, &volume->free);
}

static void apply_volume(struct shim *shim, struct object *object)
{
    struct volume *volume = (struct volume *)object;
    const struct volume_spec *facts = &volume->facts;
    file_volume(shim, volume);
    if (volume->free.list && !facts->pvc)
        touch_pods_with_unbound_pvcs(shim);
    touch_followers(shim, &shim->volume_users, object->name);
    if (facts->pvc)
        touch_followers(shim, &shim->pvc_users, facts->pvc);
    if (volume->promised_to)
        touch_followers(shim, &shim->pvc_users, volume->promised_to);
    if (object->gone)
        atom_drop(volume->promised_to);
}

const struct handler volume_handler = {HANDLER_OF(struct volume), read_volume, clear_volume,
                                       apply_volume};

static void apply_to_pods_with_unbound_pvcs(struct shim *shim, struct object *object UNUSED)
{
    touch_pods_with_unbound_pvcs(shim);
}

static void read_storage_class(const struct reading *reading, void *facts)
{
    struct storage_class_facts *class = facts;
    struct faults *faults = reading->faults;
    class->provisioner = atom_new(field_required(faults, reading->object, "provisioner"));
    class->waits_for_consumer = field_choice(faults, reading->object, "volumeBindingMode",
                                             WORDS("Immediate", "WaitForFirstConsumer"), 0);
    TREE_EACH (topology, field_maps(faults, reading->object, "allowedTopologies")) {
        struct selector term = {0};
        TREE_EACH (expression, field_maps(faults, topology, "matchLabelExpressions"))
            field_atoms(
                faults, expression, "values",
                &selector_require(&term, field_required(faults, expression, "key"), OP_IN)->values);
        term.matches_nothing = !term.requirements.count;
        VEC_PUSH(&class->topologies, term);
    }
}

static void clear_storage_class(void *facts)
{
    struct storage_class_facts *class = facts;
    atom_drop(class->provisioner);
    node_terms_clear(&class->topologies);
}

const struct handler storage_class_handler = {HANDLER_OF(struct storage_class), read_storage_class,
                                              clear_storage_class, apply_to_pods_with_unbound_pvcs};

static void read_csi_driver(const struct reading *reading, void *facts)
{
    *(struct csi_driver_facts *)facts = (struct csi_driver_facts){
        field_bool(reading->faults, reading->spec, "storageCapacity", false),
        field_bool(reading->faults, reading->spec, "preventPodSchedulingIfMissing", false),
    };
}

static void apply_csi_driver(struct shim *shim, struct object *object)
{
    struct csi_driver *driver = (struct csi_driver *)object;
    bool is_required = !object->gone && driver->facts.must_be_installed;
    touch_pods_with_unbound_pvcs(shim);
    if (is_required == driver->is_required)
        return;
    driver->is_required = is_required;
    MAP_EACH (following, &shim->pvc_users, struct following)
        touch_followers(shim, &shim->pvc_users, following->key);
}

const struct handler csi_driver_handler = {HANDLER_OF(struct csi_driver), read_csi_driver,
                                           facts_need_no_clearing, apply_csi_driver};

static void read_csi_capacity(const struct reading *reading, void *facts)
{
    struct csi_capacity_facts *capacity = facts;
    const struct tree *object = reading->object, *largest = tree_get(object, "maximumVolumeSize");
    capacity->class = atom_new(field_required(reading->faults, object, "storageClassName"));
    capacity->largest_volume =
        value_quantity(reading->faults, largest ? largest : tree_get(object, "capacity"));
    field_selector(reading->faults, object, "nodeTopology", &capacity->nodes);
}

static void clear_csi_capacity(void *facts)
{
    struct csi_capacity_facts *capacity = facts;
    atom_drop(capacity->class);
    selector_clear(&capacity->nodes);
}

const struct handler csi_capacity_handler = {HANDLER_OF(struct csi_capacity), read_csi_capacity,
                                             clear_csi_capacity, apply_to_pods_with_unbound_pvcs};

/* A volume stays attached for a while after its pod has gone, and counts against the node's limit
 * all that time. The core sees it as another scheduler's pod that needs nothing else. */
struct volume_attachment {
    struct object object;
    struct volume_attachment_facts {
        atom_t node, volume;
    } facts;
    atom_t followed;
    struct pod_info *info;
};

static void read_volume_attachment(const struct reading *reading, void *facts)
{
    struct faults *faults = reading->faults;
    *(struct volume_attachment_facts *)facts = (struct volume_attachment_facts){
        atom_new(field_required(faults, reading->spec, "nodeName")),
        atom_new(
            field_text(faults, field_map(faults, reading->spec, "source"), "persistentVolumeName")),
    };
}

static void clear_volume_attachment(void *facts)
{
    const struct volume_attachment_facts *attachment = facts;
    atom_drop(attachment->node);
    atom_drop(attachment->volume);
}

static void apply_volume_attachment(struct shim *shim, struct object *object)
{
    struct volume_attachment *attachment = (struct volume_attachment *)object;
    const struct volume *volume =
        store_find(&shim->store, KIND_VOLUME, NULL, attachment->facts.volume);
    follow_volume(shim, object, &attachment->followed, attachment->facts.volume);
    if (object->gone || !volume || !volume->facts.driver) {
        IN_CORE(shim, core_pod_free(shim->core, attachment->info));
        attachment->info = NULL;
        return;
    }
    struct storage draft = {0};
    VEC_PUSH(&draft.attachments,
             {atom_hold(volume->facts.driver), atom_hold(volume->facts.handle)});
    struct pod_info_spec spec = {
        .node = attachment->facts.node,
        .name = object->name,
        .labels = &(labels_t){0},
        .requirements = requirements_intern(&shim->store.sharing.requirements,
                                            &(struct requirements){.nodes = NULL},
                                            &(struct node_rules){.shared.table = NULL}),
        .storage = storage_intern(&shim->store.sharing.requirements, &draft),
    };
    IN_CORE(shim, attachment->info = core_pod_put(shim->core, attachment->info, &spec));
    requirements_drop(spec.requirements);
    storage_drop(spec.storage);
}

const struct handler volume_attachment_handler = {HANDLER_OF(struct volume_attachment),
                                                  read_volume_attachment, clear_volume_attachment,
                                                  apply_volume_attachment};

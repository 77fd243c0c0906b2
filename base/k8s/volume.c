#include "base/k8s/volume.h"

#include "base/text.h"

#define ACCESS_MODES WORDS("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")

static const struct migration {
    const char *source, *handle_key, *provisioner, *driver;
} migrations[] = {
    {"awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"},
    {"gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"},
    {"azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"},
    {"cinder", "volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"},
    {"portworxVolume", "volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"},
};

const char *volume_driver_of(const char *provisioner)
{
    for (size_t i = 0; i < ARRAY_COUNT(migrations); i++) {
        if (text_equal(provisioner, migrations[i].provisioner))
            return migrations[i].driver;
    }
    return provisioner;
}

static void read_terms(struct faults *faults, const struct tree *object, const struct tree *sizes,
                       struct volume_terms *terms)
{
    const struct tree *spec = tree_get(object, "spec");
    const char *old_class = tree_text(tree_get(tree_at(object, "metadata.annotations"),
                                               "volume.beta.kubernetes.io/storage-class"));
    terms->class =
        atom_new(old_class ? old_class : text_or(field_text(faults, spec, "storageClassName"), ""));
    terms->size = value_quantity(faults, tree_get(sizes, "storage"));
    terms->block = field_choice(faults, spec, "volumeMode", WORDS("Filesystem", "Block"), 0);
    terms->attributes_class =
        atom_new(text_or(field_text(faults, spec, "volumeAttributesClassName"), NULL));
    terms->terminating = tree_at(object, "metadata.deletionTimestamp") != NULL;
    TREE_EACH (item, field_list(faults, spec, "accessModes")) {
        const char *text = text_or(value_text(faults, item), "");
        int mode = words_find(ACCESS_MODES, text);
        SCOPED_TEXT char *advice = mode < 0 ? words_advice(ACCESS_MODES, text) : NULL;
        if (mode < 0)
            fault(faults, item, "\"%.64s\" is unknown; %s", text, advice);
        else
            terms->access_modes |= 1U << mode;
    }
}

void pvc_spec_read(struct faults *faults, const struct tree *object, struct pvc_spec *pvc)
{
    const struct tree *spec = tree_get(object, "spec"),
                      *annotations = tree_at(object, "metadata.annotations");
    read_terms(faults, object, field_map(faults, field_map(faults, spec, "resources"), "requests"),
               &pvc->terms);
    if (tree_get(spec, "selector"))
        field_selector(faults, spec, "selector", &pvc->selector);
    pvc->volume = atom_new(text_or(field_text(faults, spec, "volumeName"), NULL));
    pvc->bound = pvc->volume && tree_get(annotations, BIND_COMPLETED);
    pvc->lost = text_equal(tree_text_at(object, "status.phase"), "Lost");
    pvc->selected_node = atom_new(tree_text(tree_get(annotations, SELECTED_NODE)));
    pvc->owner_uid = atom_new(tree_text(tree_get(
        tree_find(tree_at(object, "metadata.ownerReferences"), "controller", "true"), "uid")));
}

void pvc_spec_clear(struct pvc_spec *pvc)
{
    atom_drop(pvc->terms.class);
    atom_drop(pvc->terms.attributes_class);
    selector_clear(&pvc->selector);
    atom_drop(pvc->volume);
    atom_drop(pvc->selected_node);
    atom_drop(pvc->owner_uid);
}

static void read_zones(struct volume_spec *volume)
{
    VEC_EACH (label, &volume->labels) {
        if (words_find(ZONE_LABELS, label->key) < 0)
            continue;
        atoms_t *values = &selector_require(&volume->zones, label->key, OP_IN)->values;
        SCOPED_TEXT char *text = xstrdup(label->value);
        char *zone = text;
        for (char *end; (end = strstr(zone, "__")); zone = end + 2) {
            *end = '\0';
            atoms_add(values, zone);
        }
        atoms_add(values, zone);
    }
}

static void set_attachment(struct volume_spec *volume, const char *driver, const char *handle)
{
    SCOPED_TEXT char *unique = xasprintf("%s/%s", driver, handle);
    atom_assign(&volume->driver, driver);
    atom_assign(&volume->handle, unique);
}

void volume_spec_read(struct faults *faults, const struct tree *object, struct volume_spec *volume)
{
    const struct tree *spec = tree_get(object, "spec"),
                      *reference = field_map(faults, spec, "claimRef"),
                      *csi = field_map(faults, spec, "csi");
    read_terms(faults, object, field_map(faults, spec, "capacity"), &volume->terms);
    field_labels(faults, tree_get(object, "metadata"), "labels", &volume->labels);
    field_node_terms(faults, field_map(faults, spec, "nodeAffinity"), "required", &volume->nodes);
    read_zones(volume);
    const char *phase = tree_text_at(object, "status.phase");
    volume->available = text_equal(phase, "Available");
    volume->settled = words_find(WORDS("Bound", "Released", "Failed"), phase) >= 0;
    if (reference) {
        SCOPED_TEXT char *key =
            xasprintf("%s/%s", text_or(field_text(faults, reference, "namespace"), ""),
                      text_or(field_text(faults, reference, "name"), ""));
        volume->pvc = atom_new(key);
        volume->pvc_uid = atom_new(text_or(field_text(faults, reference, "uid"), NULL));
    }
    if (csi)
        set_attachment(volume, field_required(faults, csi, "driver"),
                       field_required(faults, csi, "volumeHandle"));
    for (size_t i = 0; i < ARRAY_COUNT(migrations); i++) {
        const char *handle =
            tree_text(tree_get(tree_get(spec, migrations[i].source), migrations[i].handle_key));
        if (handle)
            set_attachment(volume, migrations[i].driver, handle);
    }
}

void volume_spec_clear(struct volume_spec *volume)
{
    atom_t atoms[] = {volume->terms.class, volume->terms.attributes_class,
                      volume->pvc,         volume->pvc_uid,
                      volume->driver,      volume->handle};
    for (size_t i = 0; i < ARRAY_COUNT(atoms); i++)
        atom_drop(atoms[i]);
    labels_clear(&volume->labels);
    node_terms_clear(&volume->nodes);
    selector_clear(&volume->zones);
}

bool volume_is_like(const struct volume_spec *volume, const struct pvc_spec *pvc)
{
    const struct volume_terms *offered = &volume->terms, *asked = &pvc->terms;
    return offered->class == asked->class && offered->size >= asked->size &&
           offered->block == asked->block && offered->attributes_class == asked->attributes_class &&
           !offered->terminating;
}

bool volume_is_free_for(const struct volume_spec *volume, const struct pvc_spec *pvc)
{
    return volume->available && !volume->pvc &&
           !(pvc->terms.access_modes & ~volume->terms.access_modes) &&
           selector_matches(&pvc->selector, &volume->labels);
}

#include "shim/volumes/pod_volumes.h"

#include "base/text.h"
#include "shim/volumes/choice.h"

static const char *obstacle_of(const struct shim *shim, const struct pod *pod,
                               const struct pod_pvc *wanted, const struct pvc *pvc)
{
    if (!pvc && wanted->may_be_missing)
        return NULL;
    if (!pvc)
        return wanted->ephemeral ? "has yet to be created" : "does not exist";
    const struct pvc_spec *spec = &pvc->facts;
    if (pvc->object.fault)
        return "cannot be read";
    if (spec->terms.terminating || spec->lost)
        return spec->lost ? "has lost its volume" : "is being deleted";
    if (wanted->ephemeral && !text_equal(spec->owner_uid, pod->object.uid))
        return "was not made for this pod";
    if (spec->bound)
        return store_find(&shim->store, KIND_VOLUME, NULL, spec->volume)
                   ? NULL
                   : "is bound to a volume that does not exist";
    const struct storage_class *class = pvc_class(shim, pvc);
    if (!class && *spec->terms.class)
        return "names a storage class that does not exist";
    return class && class->facts.waits_for_consumer && !spec->volume ? NULL : "is not bound yet";
}

static void add_attachment(struct storage *draft, const char *driver, const char *volume)
{
    VEC_EACH (attachment, &draft->attachments) {
        if (text_equal(attachment->volume, volume))
            return;
    }
    VEC_PUSH(&draft->attachments, {atom_new(driver), atom_new(volume)});
}

static void add_required_drivers(const struct shim *shim, struct storage *draft)
{
    VEC_EACH (attachment, &draft->attachments) {
        const struct csi_driver *driver =
            store_find(&shim->store, KIND_CSI_DRIVER, NULL, attachment->driver);
        if (driver && driver->is_required && !atoms_have(&draft->drivers, attachment->driver))
            atoms_add(&draft->drivers, attachment->driver);
    }
}

/* Returns true if the PVC's volume can be on some nodes only. */
static bool add_pvc(const struct shim *shim, const struct pvc *pvc, struct storage *draft)
{
    const struct volume *volume = store_find(&shim->store, KIND_VOLUME, NULL, pvc->facts.volume);
    const struct storage_class *class = pvc_class(shim, pvc);
    if (pvc->facts.terms.access_modes & ACCESS_ONCE_POD)
        atoms_add(&draft->exclusive_pvcs, pvc->object.key);
    if (volume && volume->facts.driver)
        add_attachment(draft, volume->facts.driver, volume->facts.handle);
    else if (!volume && class)
        add_attachment(draft, volume_driver_of(class->facts.provisioner), pvc->object.key);
    return !volume || volume->object.fault || volume->facts.nodes.count ||
           volume->facts.zones.requirements.count;
}

static atom_t find_volumes(const void *context, const labels_t *node_labels, atom_t node)
{
    const struct pod *pod = context;
    SCOPED(volume_plan_clear) volume_plan_t plan = {0};
    return volume_plan_make(pod->shim, pod, node, node_labels, &plan);
}

static void return_volumes(const struct pod *pod)
{
    VEC_EACH (wanted, &pod->facts.pvcs) {
        struct pvc *pvc = pvc_of(pod->shim, pod, wanted);
        if (pvc && pvc->borrowed) {
            atom_assign(&pvc->borrowed->promised_to, NULL);
            pvc->borrowed = NULL;
        }
    }
}

/* Sets volumes aside while the core tries a plan. A PVC that is to be provisioned borrows nothing,
 * since gang members that share it may still reach it from other nodes. */
static void borrow_volumes(const void *context, const labels_t *node_labels, atom_t node)
{
    const struct pod *pod = context;
    if (!node) {
        return_volumes(pod);
        return;
    }
    SCOPED(volume_plan_clear) volume_plan_t plan = {0};
    volume_plan_make(pod->shim, pod, node, node_labels, &plan);
    VEC_EACH (choice, &plan) {
        if (choice->volume && !choice->volume->promised_to) {
            atom_assign(&choice->volume->promised_to, choice->pvc->object.key);
            choice->pvc->borrowed = choice->volume;
        }
    }
}

static void follow_pvcs(struct shim *shim, struct pod *pod,
                        void (*change)(struct map *followers, const char *key,
                                       struct object *object))
{
    VEC_EACH (pvc, &pod->facts.pvcs) {
        SCOPED_TEXT char *key = object_key(pod->object.namespace, pvc->name);
        change(&shim->pvc_users, key, &pod->object);
    }
}

void pod_volumes_refresh(struct shim *shim, struct pod *pod)
{
    if (!pod->facts.pvcs.count || (pod->storage && !pod->storage_stale))
        return;
    if (!pod->storage)
        follow_pvcs(shim, pod, storage_follow);
    pod->shim = shim;
    pod->storage_stale = false;
    struct storage draft = {0};
    bool local = false, with_unbound_pvcs = false;
    VEC_EACH (wanted, &pod->facts.pvcs) {
        const struct pvc *pvc = pvc_of(shim, pod, wanted);
        const char *obstacle = obstacle_of(shim, pod, wanted, pvc);
        if (obstacle && !draft.obstacle) {
            SCOPED_TEXT char *text = xasprintf("%s, which %s", wanted->name, obstacle);
            draft.obstacle = atom_new(text);
        }
        if (pvc) {
            local |= add_pvc(shim, pvc, &draft);
            with_unbound_pvcs |= !pvc->facts.bound;
        }
    }
    add_required_drivers(shim, &draft);
    /* A running pod needs these too, in case it is moved. */
    if (local) {
        draft.find_volumes = find_volumes;
        draft.borrow_volumes = borrow_volumes;
        draft.context = pod;
        draft.version = ++shim->storage_version;
    }
    if (with_unbound_pvcs && !pod->facts.node)
        list_append(&shim->pods_with_unbound_pvcs, &pod_ensure_rare(pod)->with_unbound_pvcs);
    else if (pod->rare)
        list_remove(&pod->rare->with_unbound_pvcs);
    struct storage *old = pod->storage;
    pod->storage = storage_intern(&shim->store.sharing.requirements, &draft);
    storage_drop(old);
}

void pod_volumes_release(struct shim *shim, struct pod *pod)
{
    if (pod->storage)
        follow_pvcs(shim, pod, storage_unfollow);
    if (pod->rare)
        list_remove(&pod->rare->with_unbound_pvcs);
    storage_drop(pod->storage);
    pod->storage = NULL;
}

struct pod *template_volumes_new(struct object *job, const struct pod_facts *template)
{
    if (VEC_ALL(pvc, &template->pvcs, pvc->ephemeral))
        return NULL;
    struct pod *pod = xmalloc(sizeof *pod);
    *pod = (struct pod){{KIND_POD, .namespace = job->namespace}};
    pod_ensure_rare(pod)->template_of = job;
    VEC_EACH (pvc, &template->pvcs) {
        if (!pvc->ephemeral)
            VEC_PUSH(&pod->facts.pvcs,
                     {atom_hold(pvc->name), .may_be_missing = job->kind != KIND_JOB});
    }
    return pod;
}

void template_volumes_free(struct shim *shim, struct pod *pod)
{
    if (!pod)
        return;
    pod_volumes_release(shim, pod);
    VEC_EACH (pvc, &pod->facts.pvcs)
        atom_drop(pvc->name);
    VEC_CLEAR(&pod->facts.pvcs);
    free(pod->rare);
    free(pod);
}

bool pod_volumes_reserve(struct shim *shim, struct pod *pod)
{
    if (!pod_rare(pod)->with_unbound_pvcs.list)
        return false;
    SCOPED(volume_plan_clear) volume_plan_t plan = {0};
    volume_plan_make(shim, pod, pod->chosen_node, core_node_labels(shim->core, pod->chosen_node),
                     &plan);
    VEC_EACH (choice, &plan) {
        atom_assign(&choice->pvc->chosen_node, pod->chosen_node);
        if (choice->volume) {
            atom_assign(&choice->pvc->chosen_volume, choice->volume->object.name);
            atom_assign(&choice->volume->promised_to, choice->pvc->object.key);
        }
    }
    return true;
}

static void request_volume(struct shim *shim, struct pod *pod, const struct pvc *pvc,
                           const struct volume *volume, reply_handler *on_reply)
{
    SCOPED_TREE struct tree *patch = outbox_new_patch(&volume->object);
    if (!volume->facts.pvc)
        tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP),
                      "pv.kubernetes.io/bound-by-controller", "yes");
    struct tree *reference = tree_ensure(patch, "spec.claimRef", TREE_MAP);
    tree_add_text(reference, "apiVersion", kinds[KIND_PVC].api_version);
    tree_add_text(reference, "kind", kinds[KIND_PVC].name);
    tree_add_text(reference, "namespace", pvc->object.namespace);
    tree_add_text(reference, "name", pvc->object.name);
    tree_add_text(reference, "uid", pvc->object.uid);
    outbox_send(shim, VERB_PATCH, &volume->object, NULL, patch, &pod->object, on_reply);
}

void pod_volumes_request(struct shim *shim, struct pod *pod, reply_handler *on_reply)
{
    VEC_EACH (wanted, &pod->facts.pvcs) {
        struct pvc *pvc = pvc_of(shim, pod, wanted);
        /* If pods share a PVC, only the first sends the request. */
        if (!pvc || !pvc->chosen_node || pvc->choice_sent)
            continue;
        pvc->choice_sent = true;
        const struct volume *volume =
            store_find(&shim->store, KIND_VOLUME, NULL, pvc->chosen_volume);
        if (volume && !volume->facts.pvc_uid) {
            request_volume(shim, pod, pvc, volume, on_reply);
        } else if (!pvc->chosen_volume && !pvc->facts.selected_node) {
            SCOPED_TREE struct tree *patch = outbox_new_patch(&pvc->object);
            tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP), SELECTED_NODE,
                          pvc->chosen_node);
            outbox_send(shim, VERB_PATCH, &pvc->object, NULL, patch, &pod->object, on_reply);
        } else {
            pvc->choice_seen = !pvc->chosen_volume;
        }
    }
}

void pod_volumes_unreserve(struct shim *shim, struct pod *pod)
{
    VEC_EACH (wanted, &pod->facts.pvcs) {
        struct pvc *pvc = pvc_of(shim, pod, wanted);
        if (pvc && pvc->chosen_node) {
            pvc_forget_choice(shim, pvc);
            store_touch(&shim->store, &pvc->object);
        }
    }
}

static bool choice_stands(const struct shim *shim, const struct pvc *pvc)
{
    if (!pvc->chosen_volume)
        return pvc->chosen_node &&
               (!pvc->choice_seen || pvc->facts.selected_node == pvc->chosen_node);
    const struct volume *volume = store_find(&shim->store, KIND_VOLUME, NULL, pvc->chosen_volume);
    return volume && (!volume->facts.pvc || text_equal(volume->facts.pvc, pvc->object.key));
}

enum volume_progress pod_volumes_progress(const struct shim *shim, const struct pod *pod,
                                          struct error *err)
{
    const labels_t *labels = core_node_labels(shim->core, pod->chosen_node);
    enum volume_progress progress = VOLUMES_BOUND;
    VEC_EACH (wanted, &pod->facts.pvcs) {
        const struct pvc *pvc = pvc_of(shim, pod, wanted);
        const struct volume *volume =
            pvc && pvc->facts.bound ? store_find(&shim->store, KIND_VOLUME, NULL, pvc->facts.volume)
                                    : NULL;
        const char *problem = NULL;
        if (!pvc || pvc->facts.terms.terminating)
            problem = "was deleted";
        else if (!labels || (volume && !volume_reaches(volume, labels)))
            problem = "has no volume that the node can reach";
        else if (!pvc->facts.bound && !pvc->facts.volume && !choice_stands(shim, pvc))
            problem = "could not get its volume there";
        if (problem) {
            error_format(err, "claim %s %s", wanted->name, problem);
            return VOLUMES_FAILED;
        }
        progress = volume ? progress : VOLUMES_PENDING;
    }
    return progress;
}

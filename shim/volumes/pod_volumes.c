#include "shim/volumes/pod_volumes.h"

#include "base/text.h"
#include "shim/volumes/choice.h"

static const char *obstacle_of(const struct shim *shim, const struct pod *pod,
                               const struct pod_claim *wanted, const struct claim *claim)
{
    if (!claim)
        return wanted->ephemeral ? "has yet to be created" : "does not exist";
    const struct claim_spec *spec = &claim->facts;
    if (claim->object.fault)
        return "cannot be read";
    if (spec->terms.terminating || spec->lost)
        return spec->lost ? "has lost its volume" : "is being deleted";
    if (wanted->ephemeral && !text_equal(spec->owner_uid, pod->object.uid))
        return "was not made for this pod";
    if (spec->bound)
        return store_find(&shim->store, KIND_VOLUME, NULL, spec->volume)
                   ? NULL
                   : "is bound to a volume that does not exist";
    const struct storage_class *class = claim_class(shim, claim);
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

/* True if the claim's volume can be on some nodes only. */
static bool add_claim(const struct shim *shim, const struct claim *claim, struct storage *draft)
{
    const struct volume *volume = store_find(&shim->store, KIND_VOLUME, NULL, claim->facts.volume);
    const struct storage_class *class = claim_class(shim, claim);
    if (claim->facts.terms.access_modes & ACCESS_ONCE_POD)
        atoms_add(&draft->exclusive_pvcs, claim->object.key);
    if (volume && volume->facts.driver)
        add_attachment(draft, volume->facts.driver, volume->facts.handle);
    else if (!volume && class)
        add_attachment(draft, volume_driver_of(class->facts.provisioner), claim->object.key);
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
    VEC_EACH (wanted, &pod->facts.claims) {
        struct claim *claim = claim_of(pod->shim, pod, wanted);
        if (claim && claim->borrowed) {
            atom_assign(&claim->borrowed->promised_to, NULL);
            claim->borrowed = NULL;
        }
    }
}

/* A claim to be provisioned borrows nothing: members that share it may yet reach it from afar. */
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
            atom_assign(&choice->volume->promised_to, choice->claim->object.key);
            choice->claim->borrowed = choice->volume;
        }
    }
}

static void follow_claims(struct shim *shim, struct pod *pod,
                          void (*change)(struct map *followers, const char *key,
                                         struct object *object))
{
    VEC_EACH (claim, &pod->facts.claims) {
        SCOPED_TEXT char *key = object_key(pod->object.namespace, claim->name);
        change(&shim->claim_users, key, &pod->object);
    }
}

void storage_refresh(struct shim *shim, struct pod *pod)
{
    if (!pod->facts.claims.count || (pod->storage && !pod->storage_stale))
        return;
    if (!pod->storage)
        follow_claims(shim, pod, storage_follow);
    pod->shim = shim;
    pod->storage_stale = false;
    struct storage draft = {0};
    bool local = false, choosy = false;
    VEC_EACH (wanted, &pod->facts.claims) {
        const struct claim *claim = claim_of(shim, pod, wanted);
        const char *obstacle = obstacle_of(shim, pod, wanted, claim);
        if (obstacle && !draft.obstacle) {
            SCOPED_TEXT char *text = xasprintf("%s, which %s", wanted->name, obstacle);
            draft.obstacle = atom_new(text);
        }
        if (claim) {
            local |= add_claim(shim, claim, &draft);
            choosy |= !claim->facts.bound;
        }
    }
    add_required_drivers(shim, &draft);
    /* A pod that runs needs this too, to be moved. */
    if (local) {
        draft.find_volumes = find_volumes;
        draft.borrow_volumes = borrow_volumes;
        draft.context = pod;
        draft.version = ++shim->storage_version;
    }
    if (choosy && !pod->facts.node)
        list_append(&shim->choosy_pods, &pod->choosy);
    else
        list_remove(&pod->choosy);
    struct storage *old = pod->storage;
    pod->storage = storage_intern(&shim->store.sharing.requirements, &draft);
    storage_drop(old);
}

void storage_release(struct shim *shim, struct pod *pod)
{
    if (pod->storage)
        follow_claims(shim, pod, storage_unfollow);
    list_remove(&pod->choosy);
    storage_drop(pod->storage);
    pod->storage = NULL;
}

bool storage_reserve(struct shim *shim, struct pod *pod)
{
    if (!pod->choosy.list)
        return false;
    SCOPED(volume_plan_clear) volume_plan_t plan = {0};
    volume_plan_make(shim, pod, pod->chosen_node, core_node_labels(shim->core, pod->chosen_node),
                     &plan);
    VEC_EACH (choice, &plan) {
        atom_assign(&choice->claim->chosen_node, pod->chosen_node);
        if (choice->volume) {
            atom_assign(&choice->claim->chosen_volume, choice->volume->object.name);
            atom_assign(&choice->volume->promised_to, choice->claim->object.key);
        }
    }
    return true;
}

static void request_volume(struct shim *shim, struct pod *pod, const struct claim *claim,
                           const struct volume *volume, reply_handler *on_reply)
{
    SCOPED_TREE struct tree *patch = outbox_new_patch(&volume->object);
    if (!volume->facts.claim)
        tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP),
                      "pv.kubernetes.io/bound-by-controller", "yes");
    struct tree *reference = tree_ensure(patch, "spec.claimRef", TREE_MAP);
    tree_add_text(reference, "apiVersion", kinds[KIND_CLAIM].api_version);
    tree_add_text(reference, "kind", kinds[KIND_CLAIM].name);
    tree_add_text(reference, "namespace", claim->object.namespace);
    tree_add_text(reference, "name", claim->object.name);
    tree_add_text(reference, "uid", claim->object.uid);
    outbox_send(shim, VERB_PATCH, &volume->object, NULL, patch, &pod->object, on_reply);
}

void storage_request(struct shim *shim, struct pod *pod, reply_handler *on_reply)
{
    VEC_EACH (wanted, &pod->facts.claims) {
        struct claim *claim = claim_of(shim, pod, wanted);
        /* Pods that share a claim ask once. */
        if (!claim || !claim->chosen_node || claim->choice_sent)
            continue;
        claim->choice_sent = true;
        const struct volume *volume =
            store_find(&shim->store, KIND_VOLUME, NULL, claim->chosen_volume);
        if (volume && !volume->facts.claim_uid) {
            request_volume(shim, pod, claim, volume, on_reply);
        } else if (!claim->chosen_volume && !claim->facts.selected_node) {
            SCOPED_TREE struct tree *patch = outbox_new_patch(&claim->object);
            tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP), SELECTED_NODE,
                          claim->chosen_node);
            outbox_send(shim, VERB_PATCH, &claim->object, NULL, patch, &pod->object, on_reply);
        } else {
            claim->choice_seen = !claim->chosen_volume;
        }
    }
}

void storage_unreserve(struct shim *shim, struct pod *pod)
{
    VEC_EACH (wanted, &pod->facts.claims) {
        struct claim *claim = claim_of(shim, pod, wanted);
        if (claim && claim->chosen_node) {
            claim_forget_choice(shim, claim);
            store_touch(&shim->store, &claim->object);
        }
    }
}

static bool choice_stands(const struct shim *shim, const struct claim *claim)
{
    if (!claim->chosen_volume)
        return claim->chosen_node &&
               (!claim->choice_seen || claim->facts.selected_node == claim->chosen_node);
    const struct volume *volume = store_find(&shim->store, KIND_VOLUME, NULL, claim->chosen_volume);
    return volume && (!volume->facts.claim || text_equal(volume->facts.claim, claim->object.key));
}

enum volume_progress storage_progress(const struct shim *shim, const struct pod *pod,
                                      struct error *err)
{
    const labels_t *labels = core_node_labels(shim->core, pod->chosen_node);
    enum volume_progress progress = VOLUMES_BOUND;
    VEC_EACH (wanted, &pod->facts.claims) {
        const struct claim *claim = claim_of(shim, pod, wanted);
        const struct volume *volume =
            claim && claim->facts.bound
                ? store_find(&shim->store, KIND_VOLUME, NULL, claim->facts.volume)
                : NULL;
        const char *problem = NULL;
        if (!claim || claim->facts.terms.terminating)
            problem = "was deleted";
        else if (!labels || (volume && !volume_reaches(volume, labels)))
            problem = "has no volume that the node can reach";
        else if (!claim->facts.bound && !claim->facts.volume && !choice_stands(shim, claim))
            problem = "could not get its volume there";
        if (problem) {
            error_format(err, "claim %s %s", wanted->name, problem);
            return VOLUMES_FAILED;
        }
        progress = volume ? progress : VOLUMES_PENDING;
    }
    return progress;
}

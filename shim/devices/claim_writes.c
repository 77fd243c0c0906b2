#include "shim/devices/claim_writes.h"

#include "base/text.h"
#include "shim/devices/allocation_status.h"
#include "shim/devices/claim_user.h"
#include "shim/devices/extended.h"

#define FAILED(why, ...) (error_format(why, __VA_ARGS__), CLAIMS_FAILED)

static struct claim_object *chosen_claim(const struct shim *shim, const struct pod *pod,
                                         size_t index)
{
    return claim_find(shim, pod->object.namespace, pod->claims->chosen_names.items[index]);
}

void pod_claims_assume(struct shim *shim, struct pod *pod)
{
    struct claim_user *user = pod->claims;
    if (!user || !user->requirements->claims)
        return;
    allocations_set(&user->chosen, core_pod_allocations(pod->info));
    if (!user->chosen) {
        atom_assign(&user->failure, "its devices are no longer free");
        return;
    }
    atoms_copy(&user->chosen_names, &user->names);
    for (size_t i = 0; i < user->chosen_names.count; i++) {
        struct claim_object *claim = chosen_claim(shim, pod, i);
        if (claim) {
            claim_assume(claim, user->chosen->of_claims.items[i]);
            store_touch(&shim->store, &claim->object);
        }
    }
}

void pod_claims_unassume(struct shim *shim, struct pod *pod)
{
    struct claim_user *user = pod->claims;
    if (!user)
        return;
    for (size_t i = 0; !pod->facts.node && i < user->chosen_names.count; i++) {
        struct claim_object *claim = chosen_claim(shim, pod, i);
        if (claim) {
            claim_note_users(shim, claim);
            store_touch(&shim->store, &claim->object);
        }
    }
    allocations_set(&user->chosen, NULL);
    atoms_clear(&user->chosen_names);
    atom_assign(&user->failure, NULL);
    user->has_created_claim = user->has_written_status = false;
}

void pod_claims_give_up(struct shim *shim, const struct pod *pod)
{
    for (size_t i = 0; pod->claims && i < pod->claims->chosen_names.count; i++) {
        struct claim_object *claim = chosen_claim(shim, pod, i);
        if (claim && claim->facts.awaited)
            claim->is_useless = true;
    }
}

static void on_own_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct claim_user *user = ((struct pod *)object)->claims;
    store_touch(&shim->store, object);
    if (!user)
        return;
    user->is_writing = false;
    /* The claim of an earlier attempt may be on its way. */
    if (user->chosen && !reply_ok(reply) && !strstr(reply->message, "already exists"))
        atom_assign(&user->failure, text_or(reply->message, "the API server did not answer"));
}

static enum claims_progress create_claim(struct shim *shim, struct pod *pod,
                                         const struct allocation *allocation, struct error *why)
{
    struct claim_user *user = pod->claims;
    if (user->has_created_claim)
        return CLAIMS_WRITING;
    SCOPED_TREE struct tree *body = extended_claim_new(shim, pod, user->extended_claim, allocation);
    if (!body)
        return FAILED(why, "the class of an extended resource was deleted");
    user->has_created_claim = user->is_writing = true;
    outbox_send(shim, VERB_CREATE,
                &(struct object){KIND_RESOURCE_CLAIM, .namespace = pod->object.namespace}, NULL,
                body, &pod->object, on_own_reply);
    return CLAIMS_WRITING;
}

/* Tells the kubelet which container gets which devices or, with no allocation, that none does. */
static enum claims_progress write_pod_status(struct shim *shim, struct pod *pod,
                                             const struct allocation *allocation)
{
    struct claim_user *user = pod->claims;
    if (user->has_written_status ||
        (!allocation && !(pod->facts.claims && pod->facts.claims->extended_claim)))
        return CLAIMS_READY;
    SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
    SCOPED_TREE struct tree *status =
        allocation ? extended_status_new(pod, user->extended_claim, allocation)
                   : tree_add_text(NULL, NULL, NULL);
    tree_add_text(tree_add_map(patch, "metadata"), "uid", pod->object.uid);
    tree_add_copy(tree_add_map(patch, "status"), "extendedResourceClaimStatus", status);
    user->has_written_status = user->is_writing = true;
    outbox_send(shim, VERB_PATCH, &pod->object, "status", patch, &pod->object, on_own_reply);
    return CLAIMS_WRITING;
}

/* Without it, deleting the claim would free devices that a pod has. */
static void add_finalizer(struct shim *shim, struct claim_object *claim)
{
    SCOPED_TREE struct tree *patch = outbox_new_patch(&claim->object);
    struct tree *finalizers = tree_ensure(patch, "metadata.finalizers", TREE_LIST);
    VEC_EACH (finalizer, &claim->facts.finalizers)
        tree_add_text(finalizers, NULL, *finalizer);
    tree_add_text(finalizers, NULL, CLAIM_FINALIZER);
    claim_write(shim, claim, VERB_PATCH, NULL, patch);
}

static bool add_allocation(struct shim *shim, const struct pod *pod,
                           const struct claim_object *claim, struct tree *status, struct error *why)
{
    SCOPED(atoms_clear) atoms_t requests = {0};
    if (text_equal(claim->object.name, pod->claims->extended_claim)) {
        extended_name_results(pod, claim->allocation, &requests);
    } else {
        VEC_EACH (result, &claim->allocation->results)
            atoms_add(&requests, result->request);
    }
    return allocation_status_write(shim, claim, &requests, tree_add_map(status, "allocation"), why);
}

/* All the pods that wait for the claim are added at once, or each would wait for the one before. */
static void add_consumers(const struct shim *shim, const struct claim_object *claim,
                          const struct pod *first, struct tree *list)
{
    size_t count = claim->facts.consumers.count + 1;
    VEC_EACH (consumer, &claim->facts.consumers)
        consumer_write(consumer, list);
    consumer_write(&(struct consumer){NULL, "pods", first->object.name, first->object.uid}, list);
    LIST_EACH (user, claim_users(shim, claim), struct dependency, link) {
        const struct pod *pod = (const struct pod *)user->dependent;
        if (user->dependent->kind == KIND_POD && pod != first && pod->claims->chosen &&
            VEC_ANY(chosen, &pod->claims->chosen->of_claims, *chosen == claim->allocation) &&
            !claim_facts_reserve(&claim->facts, pod->object.uid) && count++ < CLAIM_CONSUMERS_MAX)
            consumer_write(&(struct consumer){NULL, "pods", pod->object.name, pod->object.uid},
                           list);
    }
}

static enum claims_progress reserve(struct shim *shim, const struct pod *pod,
                                    struct claim_object *claim, struct error *why)
{
    if (claim->facts.terminating)
        return FAILED(why, "claim %s is being deleted", claim->object.name);
    if (claim->facts.consumers.count >= CLAIM_CONSUMERS_MAX)
        return FAILED(why, "claim %s has as many pods as a claim can have", claim->object.name);
    if (!claim->is_recorded &&
        !VEC_ANY(finalizer, &claim->facts.finalizers, text_equal(*finalizer, CLAIM_FINALIZER))) {
        add_finalizer(shim, claim);
        return CLAIMS_WRITING;
    }
    SCOPED_TREE struct tree *patch = outbox_new_patch(&claim->object);
    struct tree *status = tree_add_map(patch, "status");
    if (!claim->is_recorded && !add_allocation(shim, pod, claim, status, why))
        return CLAIMS_FAILED;
    add_consumers(shim, claim, pod, tree_add_list(status, "reservedFor"));
    claim_write(shim, claim, VERB_PATCH, "status", patch);
    return CLAIMS_WRITING;
}

static enum claims_progress advance_claim(struct shim *shim, const struct pod *pod,
                                          struct claim_object *claim, struct allocation *allocation,
                                          struct error *why)
{
    const char *name = claim->object.name;
    if (claim->refusal) {
        error_format(why, "claim %s cannot be written: %s", name, claim->refusal);
        atom_assign(&claim->refusal, NULL);
        return CLAIMS_FAILED;
    }
    if (!claim_is_settled(shim, claim))
        return CLAIMS_WRITING;
    /* An allocation that was chosen for another claim is no longer ours to give. */
    if (claim->allocation != allocation &&
        !(text_equal(name, pod->claims->extended_claim) && pod->claims->has_created_claim &&
          claim_assume(claim, allocation)))
        return FAILED(why, "the allocation of claim %s has changed meanwhile", name);
    bool is_new = !claim->is_recorded || claim->facts.consumers.count <= 1;
    if (claim->facts.failure || (is_new && claim_has_rival(claim))) {
        claim->is_useless = true;
        return claim->facts.failure
                   ? FAILED(why, "claim %s has the failure %s", name, claim->facts.failure)
                   : FAILED(why, "another scheduler has given out a device of claim %s", name);
    }
    if (!claim->is_recorded || !claim_facts_reserve(&claim->facts, pod->object.uid))
        return reserve(shim, pod, claim, why);
    if (claim->facts.awaited)
        error_format(why, "%s, of claim %s", claim->facts.awaited, name);
    return claim->facts.awaited ? CLAIMS_AWAITED : CLAIMS_READY;
}

enum claims_progress pod_claims_advance(struct shim *shim, struct pod *pod, struct error *why)
{
    struct claim_user *user = pod->claims;
    if (!user)
        return CLAIMS_READY;
    if (user->failure || user->is_writing)
        return user->failure ? FAILED(why, "%s", user->failure) : CLAIMS_WRITING;
    const struct allocation *extended = NULL;
    bool is_awaited = false;
    for (size_t i = 0; i < user->chosen_names.count; i++) {
        struct allocation *allocation = user->chosen->of_claims.items[i];
        struct claim_object *claim = chosen_claim(shim, pod, i);
        bool is_extended = user->chosen_names.items[i] == user->extended_claim;
        if (is_extended && !allocation->results.count)
            continue;
        extended = is_extended ? allocation : extended;
        enum claims_progress progress =
            claim         ? advance_claim(shim, pod, claim, allocation, why)
            : is_extended ? create_claim(shim, pod, allocation, why)
                          : FAILED(why, "claim %s was deleted", user->chosen_names.items[i]);
        if (progress == CLAIMS_WRITING || progress == CLAIMS_FAILED)
            return progress;
        is_awaited |= progress == CLAIMS_AWAITED;
    }
    enum claims_progress progress = write_pod_status(shim, pod, extended);
    return progress == CLAIMS_READY && is_awaited ? CLAIMS_AWAITED : progress;
}

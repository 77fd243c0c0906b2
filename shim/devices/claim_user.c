#include "shim/devices/claim_user.h"

#include "shim/devices/claim.h"
#include "shim/devices/extended.h"

/* The other users of a claim may now share it, have it to themselves, or pay for it. */
static void note_change(struct shim *shim, const struct dependency *dependency)
{
    const struct dependents *users =
        link_owner(dependency->link.list, offsetof(struct dependents, dependencies));
    struct claim_object *claim = users && users->key.kind == KIND_RESOURCE_CLAIM
                                     ? claim_find(shim, users->key.namespace, users->key.id)
                                     : NULL;
    if (!claim)
        return;
    claim_note_users(shim, claim);
    const struct object *own = dependency->dependent;
    if (users->dependencies.count > 2 &&
        !(own->kind == KIND_POD && ((const struct pod *)own)->claims->is_placed))
        return;
    LIST_EACH (other, &users->dependencies, struct dependency, link) {
        if (other->dependent != own)
            store_touch(&shim->store, other->dependent);
    }
}

static void depend(struct shim *shim, struct claim_user *user, size_t index, enum kind kind,
                   atom_t name)
{
    struct dependency *dependency = &user->dependencies[index];
    const struct dependents *old =
        link_owner(dependency->link.list, offsetof(struct dependents, dependencies));
    if (old ? old->key.id == name && old->key.kind == kind : !name)
        return;
    note_change(shim, dependency);
    dependency_set(shim, dependency, user->object, kind, name);
    note_change(shim, dependency);
}

void claim_user_free(struct shim *shim, struct claim_user **slot)
{
    struct claim_user *user = *slot;
    if (!user)
        return;
    for (size_t i = 0; i < user->dependency_count; i++)
        depend(shim, user, i, KIND_RESOURCE_CLAIM, NULL);
    list_remove(&user->link);
    claim_user_forget(user);
    allocations_drop(user->chosen);
    atoms_clear(&user->chosen_names);
    atom_drop(user->failure);
    atom_drop(user->extended_claim);
    free(user->dependencies);
    free(user);
    *slot = NULL;
}

/* A pod's entries cannot change, but its status may waive some, so they never grow in number. */
static void follow(struct shim *shim, struct claim_user **slot, struct object *object,
                   const struct pod_facts *facts)
{
    size_t count = pod_claim_count(facts);
    if (*slot && (*slot)->dependency_count <= count)
        claim_user_free(shim, slot);
    if (!*slot) {
        *slot = xmalloc(sizeof **slot);
        **slot = (struct claim_user){.object = object,
                                     .dependency_count = count + 1,
                                     .dependencies = xcalloc(count + 1, sizeof(struct dependency))};
        list_append(&shim->devices->users, &(*slot)->link);
    }
    for (size_t i = 0; i + 1 < (*slot)->dependency_count; i++) {
        const struct pod_claim *entry = i < count ? &facts->claims->entries.items[i] : NULL;
        if (entry && !entry->claim)
            depend(shim, *slot, i, KIND_CLAIM_TEMPLATE, entry->template);
        else
            depend(shim, *slot, i, KIND_RESOURCE_CLAIM, entry ? entry->claim : NULL);
    }
}

void pod_claims_follow(struct shim *shim, struct pod *pod)
{
    bool is_binding = pod->claims && pod->claims->chosen;
    if (!pod_is_live(pod) || (!is_binding && !pod_uses_devices(shim, &pod->facts))) {
        claim_user_free(shim, &pod->claims);
        return;
    }
    follow(shim, &pod->claims, &pod->object, &pod->facts);
    struct claim_user *user = pod->claims;
    const struct pod_claims *claims = pod->facts.claims;
    if (pod->facts.node)
        atom_assign(&user->extended_claim, claims ? claims->extended_claim : NULL);
    else if (claims && claims->extended.count && !user->extended_claim)
        user->extended_claim = extended_claim_name(pod);
    depend(shim, user, user->dependency_count - 1, KIND_RESOURCE_CLAIM, user->extended_claim);
    if (user->is_placed == (pod_node(pod) != NULL) &&
        user->is_terminating == pod->facts.terminating)
        return;
    user->is_terminating = pod->facts.terminating;
    user->is_placed |= pod_node(pod) != NULL;
    for (size_t i = 0; i < user->dependency_count; i++)
        note_change(shim, &user->dependencies[i]);
    user->is_placed = pod_node(pod) != NULL;
}

void pod_claims_refresh(struct shim *shim, struct pod *pod)
{
    if (pod->claims)
        claim_user_gather(shim, pod->claims, &pod->facts);
}

void template_claims_refresh(struct shim *shim, struct claim_user **user, struct object *job,
                             const struct pod_facts *template)
{
    if (!pod_uses_devices(shim, template)) {
        claim_user_free(shim, user);
        return;
    }
    follow(shim, user, job, template);
    claim_user_gather(shim, *user, template);
}

void claim_users_touch_waiting(struct shim *shim)
{
    LIST_EACH (user, &shim->devices->users, struct claim_user, link) {
        if (!user->is_placed)
            store_touch(&shim->store, user->object);
    }
}

void claim_users_touch_deferred(struct shim *shim)
{
    LIST_EACH (user, &shim->devices->deferred_users, struct claim_user, deferred)
        store_touch(&shim->store, user->object);
}

void pod_claims_note_unschedulable(struct shim *shim, const struct pod *pod)
{
    for (size_t i = 0; pod->claims && i < pod->claims->names.count; i++) {
        struct claim_object *claim =
            claim_find(shim, pod->object.namespace, pod->claims->names.items[i]);
        if (claim && claim->is_recorded && !claim->facts.consumers.count && !claim->bars_pod) {
            claim->bars_pod = true;
            store_touch(&shim->store, &claim->object);
        }
    }
}

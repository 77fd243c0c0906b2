/* Undoes the allocations and reservations that no Binding followed, after a refusal or a crash. The
 * claim controller does that only for pods that are gone. */
#include "base/text.h"
#include "shim/devices/claim.h"
#include "shim/devices/devices.h"

/* A pod is first tried again with the devices that it has. That also gives a Binding that the last
 * process sent the time to show. */
enum { CLEANUP_DELAY_MS = 5 * SECOND_MS };

static const struct pod *as_waiting_pod(const struct dependency *user)
{
    const struct pod *pod = (const struct pod *)user->dependent;
    return user->dependent->kind == KIND_POD && pod_is_live(pod) && !pod_node(pod) &&
                   pod->application && !pod->is_foreign
               ? pod
               : NULL;
}

static bool is_waiting(const struct shim *shim, const struct claim_object *claim, const char *uid)
{
    return LIST_ANY(user, claim_users(shim, claim), struct dependency, link,
                    as_waiting_pod(user) && text_equal(user->dependent->uid, uid));
}

/* A claim for extended resources suits only the node that it was made for. */
static bool is_leftover(const struct shim *shim, const struct claim_object *claim)
{
    const struct claim_facts *facts = &claim->facts;
    return facts->is_extended && !claim->allocation && !facts->terminating &&
           is_waiting(shim, claim, facts->owner_uid);
}

static bool is_abandoned(const struct shim *shim, const struct claim_object *claim)
{
    if (!claim->is_recorded)
        return false;
    if (!claim->facts.consumers.count)
        return (claim->bars_pod || claim->is_useless) && !claim_payer(shim, claim);
    return LIST_ANY(user, claim_users(shim, claim), struct dependency, link,
                    as_waiting_pod(user) &&
                        claim_facts_reserve(&claim->facts, user->dependent->uid));
}

bool claim_needs_cleanup(struct shim *shim, struct claim_object *claim, int64_t *next_ms)
{
    if (!is_abandoned(shim, claim)) {
        claim->abandoned_ms = 0;
        return !shim->options.standby && is_leftover(shim, claim);
    }
    if (!claim->abandoned_ms || shim->options.standby)
        claim->abandoned_ms = shim->now_ms;
    int64_t due_ms = MAX(claim->abandoned_ms, shim->deciding_since_ms) + CLEANUP_DELAY_MS;
    if (claim->is_useless || due_ms <= shim->now_ms)
        return true;
    *next_ms = MIN(*next_ms, due_ms);
    return false;
}

static void unreserve(struct shim *shim, struct claim_object *claim)
{
    SCOPED_TREE struct tree *patch = outbox_new_patch(&claim->object);
    struct tree *status = tree_add_map(patch, "status");
    VEC_EACH (consumer, &claim->facts.consumers) {
        if (!is_waiting(shim, claim, consumer->uid))
            consumer_write(consumer, tree_ensure(status, "reservedFor", TREE_LIST));
    }
    bool is_used = tree_first(status) || claim_payer(shim, claim);
    if (!tree_first(status))
        tree_add_text(status, "reservedFor", NULL);
    if (!is_used) {
        tree_add_text(status, "allocation", NULL);
        tree_add_text(status, "devices", NULL);
    }
    claim_write(shim, claim, VERB_PATCH, "status", patch);
}

static void delete_claim(struct shim *shim, struct claim_object *claim)
{
    SCOPED_TREE struct tree *options = tree_add_map(NULL, NULL);
    struct tree *preconditions = tree_add_map(options, "preconditions");
    tree_add_text(preconditions, "uid", claim->object.uid);
    SCOPED_TEXT char *version = object_version(&claim->object);
    tree_add_text(preconditions, "resourceVersion", version);
    claim_write(shim, claim, VERB_DELETE, NULL, options);
}

void claims_send(struct shim *shim)
{
    LIST_EACH (claim, &shim->devices->unclean_claims, struct claim_object, unclean) {
        if (!shim->cluster->room(shim->cluster))
            return;
        if (claim->object.dirty.position || !claim_is_settled(shim, claim))
            continue;
        /* The core may have placed a pod since the claim was reviewed. */
        if (is_abandoned(shim, claim))
            unreserve(shim, claim);
        else if (is_leftover(shim, claim))
            delete_claim(shim, claim);
    }
}

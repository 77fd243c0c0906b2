/* The ResourceClaim controller. It makes a pod's claims from their templates, and frees a claim's
 * devices when the last pod that it is reserved for is done. */
#include "sim/controllers.h"
#include "sim/devices.h"

#define POD_CLAIM_NAME "resource.kubernetes.io/pod-claim-name"

static struct entry *find_claim(const struct sim *sim, const struct entry *pod, const char *name)
{
    return entry_find(sim, KIND_RESOURCE_CLAIM, pod->namespace, name);
}

static struct tree *status_of(const struct entry *pod, const struct tree *wanted)
{
    return tree_find(tree_at(entry_tree(pod), "status.resourceClaimStatuses"), "name",
                     text_or(tree_text_at(wanted, "name"), ""));
}

/* `wanted` is an item of the pod's `resourceClaims`. */
static struct entry *claim_of(const struct sim *sim, const struct entry *pod,
                              const struct tree *wanted)
{
    return find_claim(sim, pod,
                      text_or(tree_text_at(wanted, "resourceClaimName"),
                              tree_text_at(status_of(pod, wanted), "resourceClaimName")));
}

static bool needs_no_claim(const struct entry *pod, const struct tree *wanted)
{
    const struct tree *status = status_of(pod, wanted);
    return status && !tree_get(status, "resourceClaimName");
}

static bool is_reserved_for(const struct entry *claim, const struct entry *pod)
{
    return tree_find(tree_at(entry_tree(claim), "status.reservedFor"), "uid", pod->pod->uid);
}

static void wake(struct sim *sim, struct entry *entry)
{
    if (entry && !entry->removed)
        list_append(&sim->unreconciled, &entry->unreconciled);
}

static void wake_claims(struct sim *sim, const struct entry *pod)
{
    TREE_EACH (wanted, tree_at(entry_tree(pod), "spec.resourceClaims"))
        wake(sim, claim_of(sim, pod, wanted));
    LIST_EACH (child, entry_children(sim, pod), struct entry, in_family) {
        if (child->kind == KIND_RESOURCE_CLAIM)
            wake(sim, child);
    }
}

static void note_pod(struct sim *sim, struct entry *pod)
{
    bool has_claims = sim->stored[KIND_RESOURCE_CLAIM].count;
    if (has_claims && pod->removed)
        wake_claims(sim, pod);
    else if (has_claims || tree_at(entry_tree(pod), "spec.resourceClaims"))
        wake(sim, pod);
}

void claims_note_change(struct sim *sim, struct entry *entry)
{
    if (entry->kind == KIND_POD) {
        note_pod(sim, entry);
    } else if (entry->kind == KIND_RESOURCE_SLICE || entry->kind == KIND_DEVICE_TAINT_RULE) {
        drivers_note_taints(sim, entry);
    } else if (entry->kind == KIND_CLAIM_TEMPLATE) {
        sim->devices.templates_changed = true;
    } else if (entry->kind == KIND_RESOURCE_CLAIM) {
        wake(sim, entry);
        wake(sim, entry->removed ? entry_owner(sim, entry) : NULL);
        LIST_EACH (pod, &sim->devices.unstarted, struct entry, in_devices)
            wake(sim, pod);
    }
}

/* The suffix comes from the pod's name alone, so that other manifests do not change it. */
static char *draw_name(const struct sim *sim, const struct entry *pod, const char *entry)
{
    for (uint64_t hash = hash_bytes(pod->name, strlen(pod->name));; hash++) {
        char *name = xasprintf("%.180s-%.63s-%.5s", pod->name, entry, hash_format(hash << 4).text);
        if (!find_claim(sim, pod, name))
            return name;
        free(name);
    }
}

static void make_claim(struct sim *sim, struct entry *pod, const struct tree *wanted)
{
    const struct entry *template = entry_find(sim, KIND_CLAIM_TEMPLATE, pod->namespace,
                                              tree_text_at(wanted, "resourceClaimTemplateName"));
    if (!template)
        return;
    const char *entry = text_or(tree_text_at(wanted, "name"), "");
    SCOPED_TEXT char *name = draw_name(sim, pod, entry);
    struct tree *claim =
        manifest_from(KIND_RESOURCE_CLAIM, name, pod, tree_get(entry_tree(template), "spec"));
    annotate(claim, POD_CLAIM_NAME, entry);
    entry_create(sim, KIND_RESOURCE_CLAIM, claim);
    tree_free(status_of(pod, wanted));
    struct tree *status =
        tree_add_map(tree_ensure(entry_tree(pod), "status.resourceClaimStatuses", TREE_LIST), NULL);
    tree_add_text(status, "name", entry);
    tree_add_text(status, "resourceClaimName", name);
    entry_changed(sim, pod);
}

/* No scheduler reserves a claim for a pod that names its node. */
static void reserve(struct sim *sim, struct entry *claim, const struct entry *pod)
{
    struct tree *tree = entry_tree(claim);
    if (!tree_at(tree, "status.allocation") || tree_at(tree, "metadata.deletionTimestamp") ||
        is_reserved_for(claim, pod) ||
        tree_count(tree_at(tree, "status.reservedFor")) >= CLAIM_CONSUMERS_MAX)
        return;
    struct tree *consumer = tree_add_map(tree_ensure(tree, "status.reservedFor", TREE_LIST), NULL);
    tree_add_text(consumer, "resource", "pods");
    tree_add_text(consumer, "name", pod->name);
    tree_add_text(consumer, "uid", pod->pod->uid);
    entry_changed(sim, claim);
}

void pod_claims_reconcile(struct sim *sim, struct entry *pod)
{
    if (pod->finished)
        wake_claims(sim, pod);
    if (!pod_is_active(pod))
        return;
    /* A dump may lack the claims that its pods have, and these must not get second ones. */
    bool is_dumped = !text_starts(pod->pod->uid, SIM_UID);
    TREE_EACH (wanted, tree_at(entry_tree(pod), "spec.resourceClaims")) {
        struct entry *claim = claim_of(sim, pod, wanted);
        if (claim && pod->pod->node)
            reserve(sim, claim, pod);
        else if (!claim && !needs_no_claim(pod, wanted) && !(is_dumped && status_of(pod, wanted)))
            make_claim(sim, pod, wanted);
    }
    if (pod->in_devices.list)
        pod_retry_start(sim, pod);
}

const char *pod_unready_claim(const struct sim *sim, const struct entry *pod)
{
    TREE_EACH (wanted, tree_at(entry_tree(pod), "spec.resourceClaims")) {
        const struct entry *claim = claim_of(sim, pod, wanted);
        if (claim ? !is_reserved_for(claim, pod) : !needs_no_claim(pod, wanted))
            return text_or(tree_text_at(wanted, "name"), "");
    }
    return NULL;
}

/* A manifest cannot know a uid that the simulation makes, so there the name is enough. */
struct entry *claim_consumer(const struct sim *sim, const struct entry *claim,
                             const struct tree *reference)
{
    struct entry *pod =
        entry_find(sim, KIND_POD, claim->namespace, tree_text_at(reference, "name"));
    const char *uid = text_or(tree_text_at(reference, "uid"), "");
    if (!pod || text_equal(uid, pod->pod->uid))
        return pod;
    return !*uid || (text_starts(pod->pod->uid, SIM_UID) && !text_starts(uid, SIM_UID)) ? pod
                                                                                        : NULL;
}

/* Returns true if a pod was dropped. */
static bool review_consumers(struct sim *sim, struct entry *claim)
{
    bool dropped = false;
    struct tree *next = NULL;
    for (struct tree *consumer = tree_first(tree_at(entry_tree(claim), "status.reservedFor"));
         consumer; consumer = next) {
        next = consumer->next;
        if (!text_equal(tree_text_at(consumer, "resource"), "pods"))
            continue;
        const struct entry *pod = claim_consumer(sim, claim, consumer);
        const char *uid = text_or(tree_text_at(consumer, "uid"), "");
        if (!pod && sim->is_partial && !text_starts(uid, SIM_UID) &&
            !map_get(&sim->given_uids[KIND_POD], uid))
            continue;
        if (!pod || pod->finished) {
            tree_free(consumer);
            dropped = true;
        } else if (!text_equal(uid, pod->pod->uid)) {
            tree_set_text(consumer, "uid", pod->pod->uid);
            entry_changed(sim, claim);
        }
    }
    return dropped;
}

void claim_reconcile(struct sim *sim, struct entry *claim)
{
    struct tree *tree = entry_tree(claim), *status = tree_get(tree, "status");
    bool changed = review_consumers(sim, claim),
         is_deleted = tree_at(tree, "metadata.deletionTimestamp") != NULL,
         is_unused = !tree_first(tree_get(status, "reservedFor"));
    /* A claim that was not reserved before keeps its devices until it is deleted. */
    if (is_unused && (changed || is_deleted) && claim_finalizer(claim)) {
        tree_unset(status, "allocation");
        tree_unset(status, "devices");
        tree_free(claim_finalizer(claim));
        changed = true;
    }
    if (changed)
        entry_changed(sim, claim);
    const struct entry *owner = entry_owner(sim, claim);
    if (is_deleted || (is_unused && owner && owner->finished))
        sim_delete(sim, claim);
    if (!claim->removed)
        drivers_review_claim(sim, claim);
}

/* The Deployment and ReplicaSet controllers. */
#include "base/k8s/field_match.h"
#include "sim/controllers.h"
#include "sim/selection.h"

#define TEMPLATE_HASH "pod-template-hash"

static int64_t replicas_of(const struct entry *entry)
{
    return number_at(entry_tree(entry), "spec.replicas", 1);
}

void replica_set_reconcile(struct sim *sim, struct entry *set)
{
    int64_t active = 0, wanted = replicas_of(set);
    SCOPED(entries_clear) entries_t pods = controller_pods(sim, set);
    VEC_EACH (pod, &pods) {
        active += pod_is_active(*pod);
        if ((*pod)->finished)
            entry_leave_family(sim, *pod);
    }
    if (active > wanted)
        controller_shed(sim, set, (size_t)(active - wanted), SIM_DELETED);
    while (active < wanted && controller_create(sim, set, controller_draft(sim, set, NULL)))
        active++;
}

/* A manifest need not have a selector here, and one with neither that nor a hash takes no pod. */
struct selector replica_set_selector(const struct entry *set)
{
    SCOPED(faults_clear) struct faults unchecked = {0};
    const struct tree *spec = tree_get(entry_tree(set), "spec");
    const char *hash = object_label(tree_get(spec, "template"), TEMPLATE_HASH);
    struct selector selector = {0};
    if (tree_get(spec, "selector") || !hash)
        field_selector(&unchecked, spec, "selector", &selector);
    if (hash)
        atoms_add(&selector_require(&selector, TEMPLATE_HASH, OP_IN)->values, hash);
    return selector;
}

/* One that would take no pod keeps those that it has. */
static bool keeps(const struct entry *set, const struct entry *pod)
{
    SCOPED(labels_clear) labels_t labels = pod_labels(entry_tree(pod));
    const struct selector *selector = &set->memory->selector;
    return selector->matches_nothing || selector_matches(selector, &labels);
}

static void adopt(struct entry *pod, const struct entry *set)
{
    SCOPED_TREE struct tree *child = manifest_new(KIND_POD, pod->namespace, pod->name, set);
    const struct tree *reference = object_controller(child);
    struct tree *references = tree_ensure(entry_tree(pod), "metadata.ownerReferences", TREE_LIST);
    tree_free(tree_find(references, "uid", tree_text_at(reference, "uid")));
    tree_add_copy(references, NULL, reference);
}

static struct entry *find_adopter(const struct sim *sim, const struct entry *pod)
{
    SCOPED(entries_clear) entries_t sets = selection_find_selecting(sim, KIND_REPLICA_SET, pod);
    return sets.count ? sets.items[0] : NULL;
}

struct claimed_pod replica_sets_before_change(const struct sim *sim, const struct entry *pod)
{
    return (struct claimed_pod){entry_owner(sim, pod),
                                tree_hash(tree_at(entry_tree(pod), "metadata.labels"))};
}

void replica_sets_after_change(struct sim *sim, struct entry *pod, struct claimed_pod before)
{
    struct tree *tree = entry_tree(pod);
    /* A pod that was written by hand may never have had its ReplicaSet's labels. */
    if (!pod_is_active(pod) || tree_hash(tree_at(tree, "metadata.labels")) == before.labels_hash)
        return;
    const struct entry *owner = entry_owner(sim, pod);
    if (owner && owner->kind == KIND_REPLICA_SET && !keeps(owner, pod))
        tree_free(tree_find(tree_at(tree, "metadata.ownerReferences"), "uid",
                            tree_text_at(entry_tree(owner), "metadata.uid")));
    const struct entry *adopter = object_controller(tree) ? NULL : find_adopter(sim, pod);
    if (adopter)
        adopt(pod, adopter);
    entry_rejoin_family(sim, pod);
    controller_wake(sim, before.owner);
    controller_wake(sim, before.owner ? entry_owner(sim, before.owner) : NULL);
}

static int64_t count_pods(const struct sim *sim, const struct entry *set, bool only_ready)
{
    int64_t count = 0;
    LIST_EACH (pod, entry_children(sim, set), struct entry, in_family)
        count += only_ready ? pod_is_ready(pod) : !pod->finished;
    return count;
}

static void scale(struct sim *sim, struct entry *set, int64_t replicas)
{
    if (replicas == replicas_of(set))
        return;
    tree_set_int(tree_ensure(entry_tree(set), "spec", TREE_MAP), "replicas", replicas);
    entry_changed(sim, set);
    replica_set_reconcile(sim, set);
}

static uint64_t template_hash(const struct entry *entry)
{
    return tree_hash_without(tree_at(entry_tree(entry), "spec.template"), TEMPLATE_HASH);
}

static struct entry *create_set(struct sim *sim, const struct entry *deployment, const char *hash)
{
    SCOPED_TEXT char *name = xasprintf("%s-%s", deployment->name, hash);
    if (entry_find(sim, KIND_REPLICA_SET, deployment->namespace, name))
        return NULL;
    struct tree *tree = manifest_new(KIND_REPLICA_SET, deployment->namespace, name, deployment),
                *spec = tree_add_map(tree, "spec");
    struct tree *template =
        tree_add_copy(spec, "template", tree_at(entry_tree(deployment), "spec.template"));
    set_label(template, TEMPLATE_HASH, hash);
    tree_add_copy(spec, "selector", tree_at(entry_tree(deployment), "spec.selector"));
    tree_add_copy(spec, "minReadySeconds", tree_at(entry_tree(deployment), "spec.minReadySeconds"));
    tree_add_copy(tree_get(tree, "metadata"), "labels", tree_at(template, "metadata.labels"));
    controller_pass_on_timing(deployment, tree);
    struct entry *set = entry_create(sim, KIND_REPLICA_SET, tree);
    int64_t given = 0;
    LIST_EACH (pod, entry_children(sim, set), struct entry, in_family)
        given += pod_is_active(pod);
    tree_add_int(spec, "replicas", given);
    return set;
}

/* A dump may hold a Deployment and its pods without the ReplicaSet between them. */
static const char *hash_of_given_pods(const struct sim *sim, const struct entry *deployment)
{
    const char *best = NULL;
    LIST_EACH (family, deployment_families(sim, deployment), struct family, by_deployment) {
        const struct entry *pod = LIST_FIRST(&family->members, struct entry, in_family);
        const char *hash = strrchr(family->key, '-') + 1;
        if (!entry_owner(sim, pod) && (!best || strcmp(hash, best) < 0))
            best = hash;
    }
    return best;
}

static struct entry *current_set(struct sim *sim, const struct entry *deployment)
{
    uint64_t hash = template_hash(deployment);
    struct entry *last = NULL;
    LIST_EACH (set, entry_children(sim, deployment), struct entry, in_family) {
        if (set->kind == KIND_REPLICA_SET && template_hash(set) == hash)
            return set;
        last = set->kind == KIND_REPLICA_SET ? set : last;
    }
    if (last && flag_at(entry_tree(deployment), "spec.paused"))
        return last;
    const char *given = last ? NULL : hash_of_given_pods(sim, deployment);
    struct entry *set = given ? create_set(sim, deployment, given) : NULL;
    while (!set)
        set = create_set(sim, deployment, hash_format(hash++).text);
    return set;
}

static void recreate(struct sim *sim, const entries_t *old, struct entry *current, int64_t wanted)
{
    int64_t left = 0;
    VEC_EACH (set, old) {
        scale(sim, *set, 0);
        left += count_pods(sim, *set, false);
    }
    if (!left)
        scale(sim, current, wanted);
}

static void roll(struct sim *sim, const struct entry *deployment, const entries_t *old,
                 struct entry *current)
{
    const struct tree *rolling = tree_at(entry_tree(deployment), "spec.strategy.rollingUpdate");
    int64_t wanted = replicas_of(deployment), old_total = 0, old_ready = 0;
    int64_t surge =
        portion_of(text_or(tree_text(tree_get(rolling, "maxSurge")), "25%"), wanted, true);
    int64_t unavailable =
        portion_of(text_or(tree_text(tree_get(rolling, "maxUnavailable")), "25%"), wanted, false);
    int64_t least_ready =
        wanted - (surge || unavailable ? MIN(unavailable, wanted) : MIN(1, wanted));
    VEC_EACH (set, old) {
        old_total += replicas_of(*set);
        old_ready += count_pods(sim, *set, true);
    }
    scale(sim, current, MIN(wanted, MAX(replicas_of(current), wanted + surge - old_total)));

    /* Old pods that are not ready go first, which costs no availability. */
    int64_t new_ready = count_pods(sim, current, true);
    int64_t spare = old_total + new_ready - least_ready,
            spare_ready = old_ready + new_ready - least_ready;
    VEC_EACH (set, old) {
        int64_t cut = MAX(MIN(spare, replicas_of(*set) - count_pods(sim, *set, true)), 0);
        scale(sim, *set, replicas_of(*set) - cut);
        spare -= cut;
    }
    VEC_EACH (set, old) {
        int64_t cut = MAX(MIN(spare_ready, replicas_of(*set)), 0);
        scale(sim, *set, replicas_of(*set) - cut);
        spare_ready -= cut;
    }
}

void deployment_reconcile(struct sim *sim, struct entry *deployment)
{
    struct entry *current = current_set(sim, deployment);
    SCOPED(entries_clear) entries_t old = {0};
    LIST_EACH (set, entry_children(sim, deployment), struct entry, in_family) {
        if (set != current && set->kind == KIND_REPLICA_SET)
            VEC_PUSH(&old, set);
    }
    if (text_equal(tree_text_at(entry_tree(deployment), "spec.strategy.type"), "Recreate"))
        recreate(sim, &old, current, replicas_of(deployment));
    else
        roll(sim, deployment, &old, current);
}

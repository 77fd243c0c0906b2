/* The Deployment and ReplicaSet controllers. */
#include "sim/controllers.h"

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
    SCOPED_TEXT char *prefix = xasprintf("apps/ReplicaSet/%s-", deployment->key);
    const char *best = NULL;
    MAP_EACH (family, &sim->families, struct family) {
        if (!text_starts(family->key, prefix))
            continue;
        const struct entry *pod = LIST_FIRST(&family->members, struct entry, in_family);
        const char *hash = family->key + strlen(prefix);
        if (!strchr(hash, '-') && !entry_owner(sim, pod) && (!best || strcmp(hash, best) < 0))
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

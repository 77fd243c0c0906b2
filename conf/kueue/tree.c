/* Gives cohorts and ClusterQueues their paths, and turns nominal quota into guaranteed, max and
 * kept. */
#include "base/text.h"
#include "conf/common/draft.h"
#include "conf/kueue/kueue.h"

/* A ClusterQueue gets this suffix if a cohort beside it has the same name. */
#define QUEUE_SUFFIX "#queue"

struct branch {
    atom_t name;
    struct kueue_object *object; /* NULL for a cohort that has no object, or an invalid one. */
    struct branch *parent;
    VEC(struct branch *) children;
    bool is_cohort, is_added;
};

struct forest {
    struct kueue_loading *loading;
    VEC(struct branch *) all;
    struct map cohorts, configured;
};

static struct branch *add_branch(struct forest *forest, const char *name,
                                 struct kueue_object *object, bool is_cohort)
{
    struct branch *branch = xmalloc(sizeof *branch);
    *branch = (struct branch){atom_new(name), object, .is_cohort = is_cohort};
    VEC_PUSH(&forest->all, branch);
    if (is_cohort)
        map_put(&forest->cohorts, branch->name, branch);
    return branch;
}

static void link_branches(struct forest *forest)
{
    /* This loop also appends the cohorts that have no object, and so no parent. */
    for (size_t i = 0; i < forest->all.count; i++) {
        struct branch *branch = forest->all.items[i];
        atom_t name = branch->object ? branch->object->parent : NULL;
        if (!name)
            continue;
        struct branch *parent = map_get(&forest->cohorts, name);
        branch->parent = parent ? parent : add_branch(forest, name, NULL, true);
        VEC_PUSH(&branch->parent->children, branch);
    }
}

static char *path_for(const struct forest *forest, const struct branch *branch, const char *above)
{
    const struct branch *namesake =
        branch->is_cohort ? NULL : map_get(&forest->cohorts, branch->name);
    const char *suffix = namesake && namesake->parent == branch->parent ? QUEUE_SUFFIX : "";
    return draft_object_path(above, branch->name, suffix);
}

static void refuse_subtree(struct forest *forest, struct branch *branch, const char *why)
{
    if (branch->is_added)
        return;
    branch->is_added = true;
    if (branch->object)
        kueue_refuse(forest->loading, branch->object, "%s", why);
    VEC_EACH (child, &branch->children)
        refuse_subtree(forest, *child, why);
}

static void derive_limits(const struct branch *branch, struct quota *quota)
{
    const struct kueue_object *object = branch->object;
    VEC_EACH (entry, &quota->guaranteed) {
        const struct resource *borrowing =
                                  object ? resources_find(&object->borrowing, entry->name) : NULL,
                              *lending =
                                  object ? resources_find(&object->lending, entry->name) : NULL;
        if (borrowing || !branch->parent)
            resources_set(&quota->max, entry->name,
                          entry->amount + (borrowing ? borrowing->amount : 0));
        /* Even 0 is listed, since it grows with the nominal quota when advice tries a higher one.
         */
        if (lending && lending->amount <= entry->amount)
            resources_set(&quota->kept, entry->name, entry->amount - lending->amount);
    }
}

/* Adds the branch's subtree to the policy, and its nominal quota to `total`. */
static void add_subtree(struct forest *forest, struct branch *branch, const char *above,
                        resources_t *total)
{
    struct policy *policy = forest->loading->policy;
    SCOPED_TEXT char *path = path_for(forest, branch, above);
    if (!queue_path_is_legal(path) || map_get(&forest->configured, path)) {
        SCOPED_TEXT char *why = xasprintf(
            queue_path_is_legal(path) ? "queue %s is already defined; rename one"
                                      : "%.200s is too deep or not a queue's path; rename it",
            path);
        refuse_subtree(forest, branch, why);
        return;
    }
    branch->is_added = true;
    struct queue_spec spec = {0};
    if (branch->object)
        text_assign(&branch->object->queue.path, path);
    queue_spec_copy(&spec, branch->object ? &branch->object->queue
                                          : &(struct queue_spec){path, .traits.weight = 1});
    spec.is_parent = branch->is_cohort;
    spec.reserved = spec.traits.cohort = true;
    spec.covered_only = !branch->is_cohort;
    spec.traits.preemption.fence = !branch->parent;
    if (!branch->parent)
        spec.traits.weight = 1; /* A weight applies only within a cohort. */
    if (branch->is_cohort) {
        resource_groups_copy(&spec.groups, &(resource_groups_t){0});
        directory_add(&policy->directory.cohorts, branch->name, branch->name)->path =
            atom_new(path);
    }
    map_put(&forest->configured, spec.path, branch);
    /* Take the parent's slot now, since parents come first. Its quota is known only after its
     * children's. */
    size_t index = policy->core.queues.count;
    VEC_PUSH(&policy->core.queues, {0});
    VEC_EACH (child, &branch->children)
        add_subtree(forest, *child, path, &spec.quota.guaranteed);
    derive_limits(branch, &spec.quota);
    VEC_EACH (entry, &spec.quota.guaranteed)
        resources_set(total, entry->name, resources_get(total, entry->name) + entry->amount);
    policy->core.queues.items[index] = spec;
}

void kueue_build_tree(struct kueue_loading *loading)
{
    struct forest forest = {loading};
    VEC_EACH (spec, &loading->policy->core.queues)
        map_put(&forest.configured, spec->path, spec);
    VEC_EACH (object, &loading->objects) {
        bool is_queue = object->kind == KUEUE_COHORT || object->kind == KUEUE_CLUSTER_QUEUE;
        if (is_queue && !object->fault &&
            map_get(&loading->current[object->kind], object->key) == object)
            add_branch(&forest, object->name, object, object->kind == KUEUE_COHORT);
    }
    link_branches(&forest);
    SCOPED(resources_clear) resources_t total = {0};
    VEC_EACH (branch, &forest.all) {
        if (!(*branch)->parent)
            add_subtree(&forest, *branch, ROOT_QUEUE, &total);
    }
    VEC_EACH (each, &forest.all) {
        struct branch *branch = *each;
        if (!branch->is_added && branch->object)
            kueue_refuse(loading, branch->object,
                         "the cohorts above it form a cycle; remove one parentName");
        atom_drop(branch->name);
        VEC_CLEAR(&branch->children);
        free(branch);
    }
    VEC_CLEAR(&forest.all);
    map_clear(&forest.cohorts);
    map_clear(&forest.configured);
}

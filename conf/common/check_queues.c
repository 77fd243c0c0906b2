/* Checks that the quotas and limits of a queue tree add up. A comparison looks only at the
 * resources that the limiting side lists. */
#include "base/text.h"
#include "conf/common/draft.h"

/* Returns the first of `amounts` that is above `bound`, or NULL. */
static const struct resource *excess(const resources_t *amounts, const resources_t *bound)
{
    VEC_EACH (entry, amounts) {
        const struct resource *limit = resources_find(bound, entry->name);
        if (limit && entry->amount > limit->amount)
            return entry;
    }
    return NULL;
}

/* `what` and `whose` fill the gaps in "cpu 12... is above the ... of root.a". */
static bool check_within(struct faults *faults, const struct tree *at, const resources_t *amounts,
                         const char *what, const resources_t *bound, const char *whose,
                         const char *path)
{
    const struct resource *over = excess(amounts, bound);
    if (over) {
        bool is_vcore = strcmp(over->name, "cpu") == 0 && tree_get(at, "vcore");
        const struct tree *own = tree_get(at, is_vcore ? "vcore" : over->name);
        fault(faults, own ? own : at,
              "%s %s%s is above the %s of %s, which is %s; lower the one or raise the other",
              over->name, resource_format(over->name, over->amount).text, what, whose, path,
              resource_format(over->name, resources_get(bound, over->name)).text);
    }
    return !over;
}

static void check_below_ancestors(struct faults *faults, const struct draft_queue *from,
                                  const struct tree *at, const resources_t *amounts,
                                  const char *what)
{
    while (from &&
           check_within(faults, at, amounts, what, &from->spec.quota.max, "max", from->spec.path))
        from = from->parent;
}

/* One queue's limit entries by user and by group name, with a link to those of the queue above. */
struct limit_scope {
    struct map users, groups;
    const struct draft_queue *queue;
    const struct limit_scope *outer;
};

static void check_limit_under(struct faults *faults, const struct limit *limit,
                              const struct limit_at *at, const struct limit *above,
                              const char *path)
{
    int64_t most = above->quota.max_applications, own = limit->quota.max_applications;
    check_within(faults, at->quota.max, &limit->quota.max, "", &above->quota.max,
                 "limit for the same people", path);
    if (most && (!own || own > most))
        fault(faults, at->quota.max_applications,
              "%s allows the same people %lld applications; set a number of at most that here",
              path, (long long)most);
}

/* Returns false if no ancestor has an entry for that name. */
static bool check_against_ancestors(struct faults *faults, const struct limit_scope *scope,
                                    bool is_group, const char *name, size_t index)
{
    bool found = false;
    const struct draft_queue *queue = scope->queue;
    for (scope = scope->outer; scope; scope = scope->outer) {
        const struct limit *above = map_get(is_group ? &scope->groups : &scope->users, name);
        if (above)
            check_limit_under(faults, &queue->spec.limits.items[index],
                              &queue->limits_at.items[index], above, scope->queue->spec.path);
        found |= above != NULL;
    }
    return found;
}

static void check_limit_names(struct faults *faults, struct limit_scope *scope, bool is_group,
                              size_t index)
{
    struct limit *limit = &scope->queue->spec.limits.items[index];
    const struct tree *at = scope->queue->limits_at.items[index].entry;
    struct map *seen = is_group ? &scope->groups : &scope->users;
    const char *kind = is_group ? "group" : "user";
    VEC_EACH (name, is_group ? &limit->groups : &limit->users) {
        if (map_get(seen, *name))
            fault(faults, at, "%s %s has two limits in this queue; keep one", kind, *name);
        else if (map_get(seen, ANYONE))
            fault(faults, at, "%s %s comes after \"*\"; put the star last", kind, *name);
        else if (is_group && text_equal(*name, ANYONE) && !seen->count)
            fault(faults, at,
                  "group \"*\" alone is one pool for everyone; name a group before it, or use the "
                  "queue's max");
        map_put(seen, *name, limit);
        if (!check_against_ancestors(faults, scope, is_group, *name, index))
            check_against_ancestors(faults, scope, is_group, ANYONE, index);
    }
}

static void check_limit(struct faults *faults, struct limit_scope *scope, size_t index)
{
    const struct queue_spec *spec = &scope->queue->spec;
    const struct limit *limit = &spec->limits.items[index];
    const struct limit_at *at = &scope->queue->limits_at.items[index];
    if (!limit->users.count && !limit->groups.count)
        fault(faults, at->entry, "names nobody; add users or groups");
    if (!limit->quota.max.count && !limit->quota.max_applications)
        fault(faults, at->entry, "limits nothing; add resources or a number of applications");
    else if (limit->quota.max.count && !resources_any_positive(&limit->quota.max))
        fault(faults, at->quota.max, "is all zero; give at least one resource a positive amount");
    check_within(faults, at->quota.max, &limit->quota.max, "", &spec->quota.max, "max", spec->path);
    if (spec->quota.max_applications &&
        limit->quota.max_applications > spec->quota.max_applications)
        fault(faults, at->quota.max_applications, "is above the %lld applications of %s; lower it",
              (long long)spec->quota.max_applications, spec->path);
    check_limit_names(faults, scope, false, index);
    check_limit_names(faults, scope, true, index);
}

/* Adds to `promised` the queue's guarantee or, if it has none, its children's. */
static void check_queue(struct faults *faults, const struct draft_queue *queue,
                        const struct limit_scope *outer, resources_t *promised)
{
    const struct quota *quota = &queue->spec.quota;
    check_within(faults, queue->quota_at.guaranteed, &quota->guaranteed, "", &quota->max, "max",
                 queue->spec.path);
    check_below_ancestors(faults, queue->parent, queue->quota_at.max, &quota->max, "");
    VEC_EACH (kept, &quota->kept) {
        if (kept->amount > resources_get(&quota->guaranteed, kept->name))
            fault(faults, tree_get_or(queue->at, "kept"),
                  "keeps more %s than it is guaranteed; lower the one or raise the other",
                  kept->name);
    }
    int64_t parent_most = queue->parent ? queue->parent->spec.quota.max_applications : 0;
    if (parent_most && quota->max_applications > parent_most)
        fault(faults, queue->quota_at.max_applications,
              "is above the %lld applications of %s; lower it", (long long)parent_most,
              queue->parent->spec.path);

    struct limit_scope scope = {.queue = queue, .outer = outer};
    for (size_t i = 0; i < queue->spec.limits.count; i++)
        check_limit(faults, &scope, i);

    SCOPED(resources_clear) resources_t children = {0};
    SCOPED(map_clear) struct map paths = {0};
    VEC_EACH (each, &queue->children) {
        const struct draft_queue *child = *each, *twin = map_get(&paths, child->spec.path);
        if (twin && *child->name)
            fault(faults, child->at,
                  "has the same name as the queue on line %u, ignoring case; rename one",
                  twin->at->line);
        map_put(&paths, child->spec.path, *each);
        check_queue(faults, child, &scope, &children);
    }
    const char *sum = ", the sum of the children's guarantees,";
    if (check_within(faults, queue->quota_at.guaranteed, &children, sum, &quota->guaranteed,
                     "guarantee", queue->spec.path))
        check_below_ancestors(faults, queue, queue->quota_at.max, &children, sum);
    resources_add(promised,
                  resources_any_positive(&quota->guaranteed) ? &quota->guaranteed : &children, 1);
    map_clear(&scope.users);
    map_clear(&scope.groups);
}

void draft_check_queues(const struct draft_queue *root, struct faults *faults)
{
    SCOPED(resources_clear) resources_t promised = {0};
    check_queue(faults, root, NULL, &promised);
}

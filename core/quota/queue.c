#include "core/quota/queue.h"

#include "base/text.h"
#include "core/quota/cohort.h"

static bool name_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return strcmp(CONTAINER_OF(a, struct queue, sibling)->spec.path,
                  CONTAINER_OF(b, struct queue, sibling)->spec.path) < 0;
}

static bool follows_template(const struct queue *queue)
{
    return (queue->origin == QUEUE_CREATED || queue->origin == QUEUE_RESTORED) &&
           !queue->spec.is_parent;
}

static void apply_template(struct queue *queue)
{
    static const struct queue_spec none = {.template_traits.weight = 1};
    const struct queue *source = queue->parent;
    while (source && !source->spec.has_template)
        source = source->parent;
    const struct queue_spec *from = source ? &source->spec : &none;
    struct quota *quota = &queue->spec.quota;
    queue->spec.traits = from->template_traits;
    quota_copy(quota, &from->template_quota);
    /* Without these, its pods would slip past the quota that the parent has in flavors. */
    resource_groups_copy(&queue->spec.groups, &queue->parent->spec.groups);
    queue->spec.covered_only = queue->parent->spec.covered_only;
    queue->spec.traits.fungibility = queue->parent->spec.traits.fungibility;
    queue->spec.traits.stop = MAX(queue->spec.traits.stop, queue->parent->spec.traits.stop);
    if (queue->overlay.max.count || queue->overlay.guaranteed.count) {
        resources_copy(&quota->max, &queue->overlay.max);
        resources_copy(&quota->guaranteed, &queue->overlay.guaranteed);
    }
    if (queue->overlay.max_applications)
        quota->max_applications = queue->overlay.max_applications;
}

static void list_if_trimmed(struct queue_tree *tree, struct queue *queue)
{
    if (queue->spec.traits.preemption.trim_delay_ms)
        list_append(&tree->trimmed, &queue->trimmed);
    else
        list_remove(&queue->trimmed);
}

static struct queue *find_or_create(struct queue_tree *tree, const char *path, bool is_parent,
                                    enum queue_origin origin)
{
    struct queue *queue = map_get(&tree->by_path, path);
    if (queue)
        return queue;
    queue = xmalloc(sizeof *queue);
    *queue = (struct queue){
        .spec = {.path = xstrdup(path), .is_parent = is_parent, .traits.weight = 1},
        .origin = origin,
        .account = {.queue = queue, .quota = &queue->spec.quota},
    };
    map_put(&tree->by_path, queue->spec.path, queue);
    queue->top = queue;
    if (!tree->root)
        return queue;
    const char *dot = strrchr(path, '.');
    SCOPED_TEXT char *parent_path =
        dot ? xstrndup(path, (size_t)(dot - path)) : xstrdup(ROOT_QUEUE);
    queue->parent = find_or_create(tree, parent_path, true, origin);
    queue->depth = queue->parent->depth + 1;
    ordered_insert(&queue->parent->children, &queue->sibling, name_before);
    holdings_note_change(queue);
    if (follows_template(queue))
        apply_template(queue);
    else
        resource_groups_copy(&queue->spec.groups, &queue->parent->spec.groups);
    list_if_trimmed(tree, queue);
    return queue;
}

static void queue_free(struct queue_tree *tree, struct queue *queue)
{
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        queue_free(tree, child);
    if (queue->parent)
        ordered_remove(&queue->parent->children, &queue->sibling);
    map_remove(&tree->by_path, queue->spec.path);
    list_remove(&queue->trimmed);
    list_remove(&queue->unranked);
    account_clear(&queue->account);
    map_clear(&queue->bounds);
    holdings_clear(&queue->holdings);
    resources_clear(&queue->ceiling);
    resources_clear(&queue->lendable);
    quota_clear(&queue->overlay);
    atom_drop(queue->overlay_source);
    queue_spec_clear(&queue->spec);
    free(queue);
}

void queue_tree_init(struct queue_tree *tree)
{
    tree->root = find_or_create(tree, ROOT_QUEUE, true, QUEUE_CONFIGURED);
}

void queue_tree_clear(struct queue_tree *tree)
{
    queue_free(tree, tree->root);
    map_clear(&tree->by_path);
}

static bool is_needless(const struct queue *queue)
{
    return queue->parent && queue->origin != QUEUE_CONFIGURED && !queue->apps.count &&
           !queue->children.count;
}

static void settle_subtree(struct queue_tree *tree, struct queue *queue)
{
    /* Templates reach existing queues too, as they would after a restart. */
    if (follows_template(queue))
        apply_template(queue);
    list_if_trimmed(tree, queue);
    holdings_note_change(queue);
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        settle_subtree(tree, child);
    if (is_needless(queue))
        queue_free(tree, queue);
}

void queue_define(struct queue_tree *tree, const struct queue_spec *spec, enum queue_origin origin)
{
    struct queue *queue = find_or_create(tree, spec->path, spec->is_parent, origin);
    map_remove(&tree->by_path, spec->path);
    queue_spec_copy(&queue->spec, spec);
    map_put(&tree->by_path, queue->spec.path, queue);
    queue->origin = origin;
    list_if_trimmed(tree, queue);
}

void queue_tree_apply(struct queue_tree *tree, const struct core_policy *policy)
{
    MAP_EACH (queue, &tree->by_path, struct queue) {
        if (queue->parent && queue->origin == QUEUE_CONFIGURED)
            queue->origin = QUEUE_DRAINING;
        resources_clear(&queue->spec.quota.kept); /* Only a configured queue keeps anything. */
    }
    VEC_EACH (spec, &policy->queues)
        queue_define(tree, spec, QUEUE_CONFIGURED);
    settle_subtree(tree, tree->root);
    cohorts_update(tree->root);
}

struct queue *queue_acquire(struct queue_tree *tree, const char *path, bool restored)
{
    struct queue *queue =
        find_or_create(tree, path, false, restored ? QUEUE_RESTORED : QUEUE_CREATED);
    for (struct queue *each = queue; !restored && each->origin == QUEUE_RESTORED;
         each = each->parent)
        each->origin = QUEUE_CREATED;
    return queue;
}

void queue_release(struct queue_tree *tree, struct queue *queue)
{
    for (struct queue *parent = NULL; is_needless(queue); queue = parent) {
        parent = queue->parent;
        queue_free(tree, queue);
    }
}

bool queue_takes_overlay(const struct queue *queue, atom_t source, const struct quota *overlay)
{
    static const struct quota none;
    if (!follows_template(queue) || quota_equal(&queue->overlay, overlay))
        return false;
    if (source == queue->overlay_source || quota_equal(&queue->overlay, &none))
        return true;
    return !quota_equal(overlay, &none) && strcmp(source, queue->overlay_source) < 0;
}

void queue_set_overlay(struct queue *queue, atom_t source, const struct quota *overlay)
{
    atom_assign(&queue->overlay_source, source);
    quota_copy(&queue->overlay, overlay);
    apply_template(queue);
    holdings_note_change(queue);
}

const struct queue *queue_facing(const struct queue *own, const struct queue *other)
{
    const struct queue *last = own;
    while (own != other) {
        if (own->depth >= other->depth) {
            last = own;
            own = own->parent;
        } else {
            other = other->parent;
        }
    }
    return last;
}

bool queue_has_guarantee(const struct queue *queue)
{
    while (queue && !queue->spec.quota.guaranteed.count)
        queue = queue->parent;
    return queue != NULL;
}

enum guarantee_fit queue_guarantee_fit(const struct queue *queue, const resources_t *used,
                                       const resources_t *request, int times)
{
    enum guarantee_fit fit = GUARANTEE_NONE;
    VEC_EACH (guarantee, &queue->spec.quota.guaranteed) {
        amount_t wanted = resources_get(request, guarantee->name);
        if (wanted &&
            (used ? resources_get(used, guarantee->name) : 0) + times * wanted > guarantee->amount)
            return GUARANTEE_EXCEEDED;
        fit = wanted ? GUARANTEE_HOLDS : fit;
    }
    return fit;
}

uint64_t queue_reclaimable_depths(const struct queue *leaf, const resources_t *request,
                                  bool optimistic)
{
    uint64_t depths = 0;
    bool guaranteed = false;
    for (const struct queue *queue = leaf; queue->parent; queue = queue->parent) {
        enum guarantee_fit fit =
            queue_guarantee_fit(queue, optimistic ? NULL : &queue->account.usage, request, 1);
        if (fit == GUARANTEE_EXCEEDED)
            break;
        guaranteed |= fit == GUARANTEE_HOLDS;
        depths |= (uint64_t)guaranteed << queue->depth;
    }
    return depths;
}

bool queue_can_spare(const struct queue *queue, const resources_t *loss)
{
    return queue_guarantee_fit(queue, &queue->account.usage, loss, 0) != GUARANTEE_HOLDS;
}

#include "conf/common/draft.h"

#include "base/text.h"
#include "base/times.h"

struct queue_traits default_traits(enum leaf_order order, enum priority_reach reach)
{
    return (struct queue_traits){.order = order,
                                 .weight = 1,
                                 .preemption = {RECLAIM_ANY, reach, .delay_ms = 30 * SECOND_MS,
                                                .borrow_threshold = INT32_MAX}};
}

struct draft_queue *draft_add_queue(struct faults *faults, struct draft_queue *parent,
                                    const struct tree *at)
{
    struct draft_queue *queue = xmalloc(sizeof *queue);
    *queue = (struct draft_queue){
        .spec = {.is_parent = !parent, .traits.weight = 1},
        .name = parent ? field_required(faults, at, "name") : ROOT_QUEUE,
        .marked_parent = !parent,
        .at = at,
        .quota_at = {at, at, at},
        .parent = parent,
    };
    if (!parent) {
        queue->spec.path = xstrdup(ROOT_QUEUE);
        return queue;
    }
    queue->spec.path = text_lower(xasprintf("%s.%.100s", parent->spec.path, queue->name));
    queue->spec.traits.order = parent->spec.traits.order;
    queue->spec.traits.priority_last = parent->spec.traits.priority_last;
    queue->spec.traits.preemption = parent->spec.traits.preemption;
    queue->spec.traits.preemption.fence = false;
    queue->spec.traits.strict = parent->spec.traits.strict;
    queue->spec.traits.prefer_wait_ms = parent->spec.traits.prefer_wait_ms;
    queue->spec.traits.stop = parent->spec.traits.stop;
    parent->spec.is_parent = true;
    VEC_PUSH(&parent->children, queue);
    const struct tree *name_at = tree_get(at, "name");
    if (*queue->name && !queue_name_is_legal(queue->name, strlen(queue->name)))
        fault(faults, name_at,
              "\"%.80s\" is not a queue name; use 1 to %d letters, digits or _:#/@-, and nest "
              "queues instead of writing dots",
              queue->name, QUEUE_NAME_SIZE_MAX);
    else if (text_equal(queue->spec.path, RECOVERY_QUEUE))
        fault(faults, name_at, "%s is reserved; use another name", RECOVERY_QUEUE);
    else if (*queue->name && queue_path_is_legal(parent->spec.path) &&
             !queue_path_is_legal(queue->spec.path))
        fault(faults, at, "is more than %d queues deep; flatten the tree", QUEUE_DEPTH_MAX);
    return queue;
}

char *draft_object_path(const char *above, const char *object_name, const char *suffix)
{
    SCOPED_BUFFER struct buffer name = {0};
    for (const char *at = object_name; *at; at++) {
        if (*at == '.')
            buffer_add(&name, "_dot_");
        else
            buffer_append(&name, at, 1);
    }
    buffer_add(&name, suffix);
    if (name.size > QUEUE_NAME_SIZE_MAX) {
        unsigned hash = (unsigned)hash_bytes(name.data, name.size);
        buffer_truncate(&name, QUEUE_NAME_SIZE_MAX - 9);
        buffer_printf(&name, "#%08x", hash);
    }
    return text_lower(xasprintf("%s.%s", above, buffer_text(&name)));
}

struct tree *draft_explicit_root(const struct tree *queues)
{
    struct tree *first = tree_first(queues);
    return first && !first->next &&
                   strcasecmp(text_or(tree_text(tree_get(first, "name")), ""), ROOT_QUEUE) == 0
               ? first
               : NULL;
}

void draft_check_resource_name(struct faults *faults, const struct tree *at, const char *name)
{
    const char *const *plain = WORDS("cpu", "memory", "pods", "ephemeral-storage");
    SCOPED_TEXT char *kind = resource_kind(name);
    /* A name with a dot is taken for a DeviceClass's. */
    if (words_find(plain, kind) < 0 && !strpbrk(kind, "/.") && !text_starts(name, "hugepages-"))
        fault_warn(faults, at,
                   "no pod can request \"%.64s\", so it has no effect unless a DeviceClass has "
                   "that name; check it against the names "
                   "in `kubectl describe node`, such as memory or nvidia.com/gpu",
                   name);
}

void draft_set_fixed(struct faults *faults, struct rule *rule, const struct tree *at,
                     const char *value)
{
    rule->value = text_lower(xstrdup(value));
    bool is_path = text_equal(rule->value, ROOT_QUEUE) || text_starts(rule->value, ROOT_QUEUE ".");
    if (*value && !queue_path_is_legal(rule->value))
        fault(faults, at,
              "\"%.80s\" is not a queue path; between dots use 1 to %d letters, digits or _:#/@-",
              value, QUEUE_NAME_SIZE_MAX);
    else if (is_path && rule->parent)
        fault(faults, at,
              "%.80s is a full path, so the rule cannot have a parent; remove one of the two",
              value);
}

static atom_t find_repeat(const atoms_t *atoms)
{
    for (size_t i = 1; i < atoms->count; i++) {
        if (atoms_have(&(atoms_t){atoms->items, i}, atoms->items[i]))
            return atoms->items[i];
    }
    return NULL;
}

void draft_check_levels(struct faults *faults, const struct tree *at, const atoms_t *levels)
{
    if (!levels->count || levels->count > TOPOLOGY_LEVELS_MAX)
        fault(faults, at, "must have 1 to %d levels; list node labels, the widest first",
              TOPOLOGY_LEVELS_MAX);
    else if (find_repeat(levels))
        fault(faults, at, "has the level %.100s twice; keep one", find_repeat(levels));
}

void draft_check_last_group(struct faults *faults, const struct tree *at,
                            const resource_groups_t *groups)
{
    enum { NAMES_MAX = 1024 };
    const struct resource_group *last = &groups->items[groups->count - 1];
    SCOPED(atoms_clear) atoms_t resources = {0}, flavors = {0};
    VEC_EACH (group, groups) {
        VEC_EACH (name, &group->resources)
            atoms_add(&resources, *name);
        VEC_EACH (name, &group->flavors)
            atoms_add(&flavors, *name);
    }
    if (!last->resources.count || !last->flavors.count)
        fault(faults, at, "needs at least one resource and one flavor; add them, or remove it");
    else if (resources.count > NAMES_MAX || flavors.count > NAMES_MAX)
        fault(faults, at, "brings the queue above %d resources or flavors; use fewer", NAMES_MAX);
    else if (find_repeat(&resources) || find_repeat(&flavors))
        fault(faults, at, "names %.100s again; a resource or flavor is in one group, once",
              text_or(find_repeat(&resources), find_repeat(&flavors)));
}

static void queue_free(struct draft_queue *queue)
{
    VEC_EACH (child, &queue->children)
        queue_free(*child);
    VEC_CLEAR(&queue->children);
    VEC_CLEAR(&queue->limits_at);
    queue_spec_clear(&queue->spec);
    acl_clear(&queue->acl);
    free(queue);
}

void draft_clear(struct draft *draft)
{
    if (draft->root)
        queue_free(draft->root);
    draft->root = NULL;
    VEC_EACH (rule, &draft->rules)
        rule_free(rule->rule);
    VEC_CLEAR(&draft->rules);
    resources_clear(&draft->node_weights);
}

static struct flavor flavor_copy(const struct flavor *from)
{
    struct flavor copy = {.name = atom_hold(from->name)};
    labels_copy(&copy.node_labels, &from->node_labels);
    taints_copy(&copy.taints, &from->taints);
    taints_copy(&copy.tolerations, &from->tolerations);
    atoms_copy(&copy.levels, &from->levels);
    return copy;
}

void policy_add_flavor(struct policy *policy, const struct flavor *flavor,
                       const struct tree *tolerations)
{
    SCOPED(faults_clear) struct faults known = {0};
    struct tree *holder = tree_add_map(NULL, NULL), *list = tree_add_list(holder, "tolerations");
    TREE_EACH (item, tolerations) {
        struct tree *copy = tree_add_map(list, NULL);
        for (const char *const *key = WORDS("key", "operator", "value", "effect"); *key; key++) {
            if (!text_is_empty(tree_text(tree_get(item, *key))))
                tree_add_text(copy, *key, tree_text(tree_get(item, *key)));
        }
        if (tree_get(item, "tolerationSeconds"))
            tree_add_int(copy, "tolerationSeconds",
                         field_int(&known, item, "tolerationSeconds", INT64_MIN, INT64_MAX, 0));
    }
    VEC_PUSH(&policy->core.flavors, flavor_copy(flavor));
    map_put(&policy->flavor_tolerations, flavor->name, holder);
}

void policy_add_topology(struct policy *policy, const atoms_t *levels)
{
    atoms_t copy = {0};
    atoms_copy(&copy, levels);
    VEC_PUSH(&policy->core.topologies, copy);
}

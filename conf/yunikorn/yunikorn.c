/* Reads the partitions, queues, quotas and limits of queues.yaml. */
#include "conf/yunikorn/yunikorn.h"

#include <ctype.h>

#include "base/text.h"

/* YuniKorn's name for CPU is `vcore`, and it reads `cpu` as a resource that nothing uses. Such an
 * entry goes through the checks under this name, so that it is not taken for vcore, and is then
 * dropped. */
#define IDLE_CPU "cpu (not vcore)"

struct tree *yunikorn_keys(struct faults *faults, struct tree *map, const char *const *known)
{
    TREE_EACH (entry, map) {
        SCOPED_TEXT char *lower = text_lower(xstrdup(entry->key));
        if (text_equal(lower, entry->key) || words_find(known, lower) < 0)
            continue;
        if (tree_get(map, lower))
            fault(faults, entry, "repeats %s in another case; keep one", lower);
        text_lower(entry->key);
    }
    field_check_keys(faults, map, known);
    return map;
}

static amount_t read_quantity(struct faults *faults, const struct tree *entry)
{
    /* YuniKorn allows a space before the suffix. */
    SCOPED_TEXT char *copy = xstrdup(text_or(value_text(faults, entry), ""));
    char *text = text_trim(copy), *gap = text + strspn(text, "0123456789"),
         *suffix = gap + strspn(gap, " \t");
    if (isalpha((unsigned char)*suffix))
        memmove(gap, suffix, strlen(suffix) + 1);
    amount_t amount = entry->kind >= TREE_LIST ? 0 : text_quantity(faults, entry, text);
    bool overflows = text_equal(entry->key, "vcore")
                         ? amount > INT64_MAX
                         : amount == AMOUNT_MAX && !text_to_int(text, &(int64_t){0});
    if (overflows)
        fault(faults, entry, "%.64s is too large; leave the resource out to have no limit", text);
    return amount;
}

static const char *resource_name(struct faults *faults, const struct tree *entry)
{
    if (text_equal(entry->key, "vcore"))
        return "cpu";
    if (text_equal(entry->key, "cpu")) {
        fault_warn(faults, entry,
                   "monoq ignores cpu here, as YuniKorn does; write vcore to mean CPU");
        return IDLE_CPU;
    }
    draft_check_resource_name(faults, entry, entry->key);
    return entry->key;
}

static const struct tree *read_resources(struct faults *faults, const struct tree *parent,
                                         const char *key, resources_t *out)
{
    TREE_EACH (entry, field_bounded_map(faults, parent, key, FIELD_RESOURCES_MAX))
        resources_set(out, resource_name(faults, entry), read_quantity(faults, entry));
    return tree_get_or(parent, key);
}

/* Reads `maxapplications` and `resources`, of a queue or a template. */
static struct quota_at read_quota(struct faults *faults, const struct tree *map,
                                  struct quota *quota)
{
    const struct tree *resources =
        yunikorn_keys(faults, field_map(faults, map, "resources"), WORDS("guaranteed", "max"));
    quota->max_applications = field_int(faults, map, "maxapplications", 0, INT64_MAX, 0);
    struct quota_at at = {map, map, tree_get_or(map, "maxapplications")};
    if (resources) {
        at.guaranteed = read_resources(faults, resources, "guaranteed", &quota->guaranteed);
        at.max = read_resources(faults, resources, "max", &quota->max);
    }
    return at;
}

static void read_limit_names(struct faults *faults, const struct tree *entry, const char *key,
                             bool (*is_legal)(const char *), atoms_t *names)
{
    field_atoms(faults, entry, key, names);
    VEC_EACH (name, names) {
        if (!text_equal(*name, ANYONE) && !is_legal(*name))
            fault(faults, tree_get(entry, key),
                  "\"%.64s\" is not a name that YuniKorn allows here; use a plain name or \"*\"",
                  *name);
    }
}

static void read_limits(struct faults *faults, const struct tree *limits, struct draft_queue *queue)
{
    TREE_EACH (entry, limits) {
        struct limit limit = {0};
        yunikorn_keys(faults, entry,
                      WORDS("limit", "users", "groups", "maxresources", "maxapplications"));
        field_text(faults, entry, "limit");
        read_limit_names(faults, entry, "users", yunikorn_is_user, &limit.users);
        read_limit_names(faults, entry, "groups", yunikorn_is_group, &limit.groups);
        limit.quota.max_applications = field_int(faults, entry, "maxapplications", 0, INT64_MAX, 0);
        const struct tree *max_at = read_resources(faults, entry, "maxresources", &limit.quota.max);
        VEC_PUSH(&queue->limits_at,
                 {entry, {entry, max_at, tree_get_or(entry, "maxapplications")}});
        VEC_PUSH(&queue->spec.limits, limit);
    }
}

static void drop_idle_cpu(resources_t *set)
{
    VEC_EACH (entry, set) {
        if (text_equal(entry->name, IDLE_CPU)) {
            atom_drop(entry->name);
            VEC_ERASE(set, entry);
            return;
        }
    }
}

/* Drops what YuniKorn checks but then ignores. */
static void settle_quota(struct faults *faults, struct quota *quota, const struct tree *max_at)
{
    if (quota->max.count && !resources_any_positive(&quota->max)) {
        fault_warn(faults, max_at,
                   "is all zero, which monoq reads as no limit, as YuniKorn does; to forbid these "
                   "resources, add one that is positive, such as pods: 1");
        resources_clear(&quota->max);
    }
    if (!resources_any_positive(&quota->guaranteed))
        resources_clear(&quota->guaranteed);
    drop_idle_cpu(&quota->max);
    drop_idle_cpu(&quota->guaranteed);
}

/* Whether the partition enables preemption, and preemption of queues that are above their max. */
struct switches {
    bool reclaims, trims;
};

static void settle_queue(struct faults *faults, struct draft_queue *queue, struct switches switches)
{
    if (!switches.reclaims)
        queue->spec.traits.preemption.reclaim = queue->spec.template_traits.preemption.reclaim =
            RECLAIM_NOTHING;
    if (!switches.trims)
        queue->spec.traits.preemption.trim_delay_ms = 0;
    /* YuniKorn trims only the queues that are configured. */
    queue->spec.template_traits.preemption.trim_delay_ms = 0;
    settle_quota(faults, &queue->spec.quota, queue->quota_at.max);
    VEC_EACH (limit, &queue->spec.limits)
        drop_idle_cpu(&limit->quota.max);
    VEC_EACH (child, &queue->children)
        settle_queue(faults, *child, switches);
}

static void read_template(struct faults *faults, struct tree *template, struct queue_spec *spec)
{
    yunikorn_keys(faults, template, WORDS("maxapplications", "properties", "resources"));
    if (!tree_first(template))
        return;
    if (!spec->is_parent) {
        fault_warn(faults, template, "is ignored on a leaf; add parent: true");
        return;
    }

    settle_quota(faults, &spec->template_quota,
                 read_quota(faults, template, &spec->template_quota).max);
    const struct tree *properties = field_map(faults, template, "properties");
    yunikorn_read_properties(faults, properties, &spec->template_traits);
    spec->has_template =
        tree_first(properties) || !quota_equal(&spec->template_quota, &(struct quota){0});
}

static struct tree *queue_keys(struct faults *faults, struct tree *map)
{
    return yunikorn_keys(faults, map,
                         WORDS("name", "parent", "queues", "resources", "maxapplications",
                               "properties", "submitacl", "adminacl", "childtemplate", "limits"));
}

/* Normalises each queue's keys first, since even its name may be spelt `Name`. */
static struct tree *queue_list(struct faults *faults, const struct tree *parent)
{
    struct tree *list = field_maps(faults, parent, "queues");
    TREE_EACH (map, list)
        queue_keys(faults, map);
    return list;
}

/* YuniKorn never preempts a higher priority, and lets a guarantee of one resource reclaim any. Its
 * users' priorities and guarantees are chosen for that. */
static struct queue_traits yunikorn_traits(void)
{
    struct queue_traits traits = default_traits(ORDER_FIFO, REACH_NOWHERE);
    traits.preemption.reclaim = RECLAIM_LOWER_OR_EQUAL;
    traits.preemption.any_guarantee_counts = true;
    return traits;
}

/* `map` is NULL for a root that the file leaves out. */
static void read_queue(struct faults *faults, struct draft_queue *queue, const struct tree *map,
                       const struct tree *children)
{
    struct queue_spec *spec = &queue->spec;
    queue->marked_parent |= field_bool(faults, map, "parent", false);
    spec->is_parent = queue->marked_parent || tree_first(children);
    if (map)
        queue->quota_at = read_quota(faults, map, &spec->quota);
    if (queue->parent && queue->parent->spec.quota.max_applications &&
        !spec->quota.max_applications)
        fault(faults, map, "has no maxapplications, though %s has; set one of at most %lld",
              queue->parent->spec.path, (long long)queue->parent->spec.quota.max_applications);
    yunikorn_read_properties(faults, field_map(faults, map, "properties"), &spec->traits);
    yunikorn_read_acl(faults, tree_get(map, "submitacl"), &queue->acl);
    yunikorn_read_acl(faults, tree_get(map, "adminacl"), &queue->acl);
    read_limits(faults, field_maps(faults, map, "limits"), queue);
    spec->template_traits = yunikorn_traits();
    read_template(faults, field_map(faults, map, "childtemplate"), spec);
    queue->has_own_template = spec->has_template;
    spec->has_template |= !queue->parent;
    TREE_EACH (child, children)
        read_queue(faults, draft_add_queue(faults, queue, child), child, queue_list(faults, child));
}

static void read_root(struct faults *faults, const struct tree *partition, struct draft *draft)
{
    const struct tree *queues = queue_list(faults, partition), *root = draft_explicit_root(queues);
    if (!tree_get(partition, "queues"))
        fault(faults, partition, "has no queues; add a list that starts with root");
    draft->root = draft_add_queue(faults, NULL, root ? root : partition);
    draft->root->spec.traits = yunikorn_traits();
    read_queue(faults, draft->root, root, root ? queue_list(faults, root) : queues);
    if (root && !text_equal(tree_text(tree_get(root, "name")), ROOT_QUEUE))
        fault(faults, tree_get(root, "name"), "must be in lower case; write root");
    if (tree_at(root, "resources.max") || tree_at(root, "resources.guaranteed"))
        fault(
            faults, tree_get(root, "resources"),
            "root has the whole cluster, and takes no max or guarantee; set them on a queue below");

    const struct tree *limits = field_maps(faults, partition, "limits");
    if (!draft->root->spec.limits.count) {
        read_limits(faults, limits, draft->root);
    } else if (tree_first(limits)) {
        struct draft scratch = {.root = draft_add_queue(faults, NULL, partition)};
        read_limits(faults, limits, scratch.root);
        draft_clear(&scratch);
        if (tree_hash(limits) != tree_hash(tree_get(root, "limits")))
            fault(faults, limits, "differ from root's limits; keep one of the two lists");
    }
}

static void read_node_policy(struct faults *faults, const struct tree *partition,
                             struct draft *draft)
{
    draft->nodes_at = yunikorn_keys(faults, field_map(faults, partition, "nodesortpolicy"),
                                    WORDS("type", "resourceweights"));
    draft->binpacking =
        field_choice(faults, draft->nodes_at, "type", WORDS("fair", "binpacking"), 0);
    TREE_EACH (entry,
               field_bounded_map(faults, draft->nodes_at, "resourceweights", FIELD_RESOURCES_MAX))
        resources_set(&draft->node_weights, resource_name(faults, entry),
                      value_quantity(faults, entry));
}

static void read_partition(struct faults *faults, const struct tree *partition, struct draft *draft)
{
    read_root(faults, partition, draft);
    draft_check_queues(draft->root, faults);

    yunikorn_read_rules(faults, field_maps(faults, partition, "placementrules"), draft);
    read_node_policy(faults, partition, draft);

    const struct tree *preemption =
        yunikorn_keys(faults, field_map(faults, partition, "preemption"),
                      WORDS("enabled", "quotapreemptionenabled"));
    draft->preemption_off = !field_bool(faults, preemption, "enabled", true);
    draft->quota_preemption = field_bool(faults, preemption, "quotapreemptionenabled", false);
    settle_queue(faults, draft->root,
                 (struct switches){!draft->preemption_off, draft->quota_preemption});
    const struct tree *resolver =
        yunikorn_keys(faults, field_map(faults, partition, "usergroupresolver"), WORDS("type"));
    if (!text_is_empty(field_text(faults, resolver, "type")))
        fault_warn(faults, resolver,
                   "monoq looks up no groups; it takes them from the user.info annotation alone");
}

void yunikorn_read(struct tree *document, struct draft *draft, struct faults *faults)
{
    if (document->kind != TREE_MAP) {
        fault(faults, document, "is not a queues.yaml; start it with partitions:");
        return;
    }
    yunikorn_keys(faults, document, WORDS("partitions", "checksum"));
    field_ignore(document, WORDS("checksum"));
    SCOPED(atoms_clear) atoms_t names = {0};
    TREE_EACH (partition, field_maps(faults, document, "partitions")) {
        yunikorn_keys(faults, partition,
                      WORDS("name", "queues", "placementrules", "limits", "preemption",
                            "nodesortpolicy", "usergroupresolver"));
        SCOPED_TEXT char *name =
            text_lower(xstrdup(text_or(field_text(faults, partition, "name"), "default")));
        atom_t atom = atom_new(name);
        if (atoms_have(&names, atom))
            fault(faults, partition, "is a second partition called %.64s; merge or rename them",
                  name);
        VEC_PUSH(&names, atom);
        struct draft idle = {0};
        bool used = text_equal(name, "default") && !draft->root;
        read_partition(faults, partition, used ? draft : &idle);
        draft_clear(&idle);
        if (!text_equal(name, "default"))
            fault_warn(
                faults, partition,
                "only the partition called default is used, as in YuniKorn; this one stays idle");
    }
    if (!draft->root) {
        fault_warn(faults, document,
                   "there is no partition called default, so monoq has no queues and rejects every "
                   "application; add one");
        draft->root = draft_add_queue(faults, NULL, document);
    }
    fault_unread(faults, document);
}

/* Decides which Queues count, and gives each its place in the tree. */
#include "base/text.h"
#include "conf/common/draft.h"
#include "conf/volcano/volcano.h"

struct loading {
    enum queue_api api;
    struct policy *policy;
    struct faults *faults;
    bool thorough, has_queues;
    /* The paths that a configuration file defines, and those that objects have taken. */
    struct map *configured, *taken;
    VEC(struct queue_object) objects;
    struct map by_name;
};

static enum queue_api api_of(const struct tree *document)
{
    const char *version = text_or(tree_text(tree_get(document, "apiVersion")), "");
    enum queue_api api = 0;
    while (api < QUEUE_APIS && !text_starts(version, queue_apis[api].version_prefix))
        api++;
    return api;
}

bool conf_is_queue_object(const struct tree *document)
{
    return api_of(document) < QUEUE_APIS &&
           text_equal(tree_text(tree_get(document, "kind")), "Queue");
}

/* Passes on what was found in one Queue. An error in the cluster's stops only that Queue. */
static void report(struct loading *loading, struct queue_object *queue, const struct faults *own)
{
    bool stands_alone = !loading->thorough && queue->source->origin == ORIGIN_CLUSTER;
    if (!queue->fault)
        queue->fault = xstrdup(faults_first_error(own));
    VEC_EACH (each, &own->kept) {
        SCOPED_BUFFER struct buffer text = {0};
        if (!own->file)
            buffer_printf(&text, "%s's Queue %s: ", queue_apis[loading->api].product, queue->name);
        buffer_add(&text, each->text);
        if (stands_alone && !each->is_warning)
            buffer_add(&text, " (until then the Queue starts nothing)");
        faults_add(loading->faults, each->is_warning || stands_alone, text.data);
    }
}

static void complain(struct loading *loading, struct queue_object *queue, bool is_warning,
                     const char *format, ...) PRINTF(4, 5);

static void complain(struct loading *loading, struct queue_object *queue, bool is_warning,
                     const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    SCOPED(faults_clear) struct faults own = {.file = queue->source->file};
    (is_warning ? fault_warn : fault)(&own, own.file ? queue->source->document : NULL, "%s", text);
    report(loading, queue, &own);
}

static void read_queue(struct loading *loading, struct queue_object *queue)
{
    SCOPED(faults_clear) struct faults own = {.file = queue->source->file};
    /* Siblings go by their own priority and share, whatever the priority of their pods. */
    queue->spec.traits = default_traits(ORDER_AGE, REACH_OWN_QUEUE);
    queue->spec.traits.priority_fence = true;
    (loading->api == QUEUES_OF_VOLCANO ? volcano_read : kai_read)(queue, &own);
    draft_read_prefixed_times(&own, tree_at(queue->source->document, "metadata.annotations"),
                              &queue->spec.traits.times);
    fault_unread(&own, tree_get(queue->source->document, "spec"));
    field_warn_of_stray_keys(&own, queue->source->document);
    report(loading, queue, &own);
    if (queue->unsupported)
        complain(loading, queue, true, "it starts nothing, since %s", queue->unsupported);
}

static bool sets_limits(const struct queue_object *queue)
{
    return queue->spec.quota.max.count || queue->spec.quota.guaranteed.count;
}

/* A file's Queue outranks the cluster's. Of two in the cluster, the later is an update. */
static void enter(struct loading *loading, struct queue_object *queue)
{
    struct queue_object *other = map_get(&loading->by_name, queue->name);
    bool is_in_file = other && other->source->origin == ORIGIN_FILE;
    if (loading->api == QUEUES_OF_VOLCANO && text_equal(queue->name, ROOT_QUEUE)) {
        if (sets_limits(queue))
            complain(loading, queue, true,
                     "root is the whole cluster, so its capability, deserved and guarantee have no "
                     "effect; set them on the Queues below it");
    } else if (is_in_file) {
        complain(loading, queue, queue->source->origin != ORIGIN_FILE,
                 "Queue %s is also defined in %s, which counts; keep one", queue->name,
                 other->source->file);
    } else {
        map_put(&loading->by_name, queue->name, queue);
    }
}

static bool counts(const struct loading *loading, const struct queue_object *queue)
{
    return map_get(&loading->by_name, queue->name) == queue;
}

static void link_to_parent(struct loading *loading, struct queue_object *queue)
{
    if (!queue->parent)
        return;
    queue->above = map_get(&loading->by_name, queue->parent);
    if (queue->above)
        VEC_PUSH(&queue->above->children, queue);
    else
        complain(loading, queue, false, "its parent %.253s does not exist; create that Queue",
                 queue->parent);
}

/* Volcano's and KAI's `default` may stand side by side, and beside a ClusterQueue of that name. */
static char *path_for(const struct loading *loading, const struct queue_object *queue,
                      const char *above)
{
    SCOPED_TEXT char *plain = draft_object_path(above, queue->name, "");
    bool is_taken = map_get(loading->taken, plain) || text_equal(plain, RECOVERY_QUEUE);
    return draft_object_path(above, queue->name,
                             is_taken ? queue_apis[loading->api].path_suffix : "");
}

/* Lets the name lead to the queue that a configuration file defines at the same path. */
static void yield_to_configured(struct loading *loading, struct queue_object *queue,
                                const char *path)
{
    if (sets_limits(queue) || queue->state)
        complain(loading, queue, true,
                 "it has no effect but to lead to %s, which the configuration defines; remove that "
                 "queue from the configuration for this one to count",
                 path);
}

static void note_problem(const struct queue_object *queue, const struct listing *above,
                         struct listing *listing)
{
    if (queue->fault || queue->unsupported)
        listing_note_problem(listing, "Invalid", "Queue %s is inactive: %s", queue->name,
                             text_or(queue->fault, queue->unsupported));
    else if (queue->state)
        listing_note_problem(listing, "Closed",
                             "Queue %s is %.40s; it admits again when its state is Open",
                             queue->name, queue->state);
    else if (above && above->problem)
        listing_note_problem(listing, above->problem_kind, "%s", above->problem);
}

static bool is_limited_above(const struct queue_object *queue, atom_t resource)
{
    for (queue = queue->above; queue; queue = queue->above) {
        if (resources_find(&queue->spec.quota.max, resource))
            return true;
    }
    return false;
}

static void add_to_policy(struct loading *loading, struct queue_object *queue,
                          const struct listing *above, struct listing *listing)
{
    struct policy *policy = loading->policy;
    if (VEC_ANY(kept, &queue->spec.quota.kept, !is_limited_above(queue, kept->name)))
        complain(loading, queue, true,
                 "its guarantee is lent while it is idle, and reclaimed when it is needed; to keep "
                 "it free, give the Queue a parent that has a capability");
    note_problem(queue, above, listing);
    text_assign(&queue->spec.path, listing->path);
    queue->spec.is_parent = queue->children.count > 0;
    queue->spec.traits.stop = listing->problem ? STOP_HOLD : STOP_NONE;
    VEC_PUSH(&policy->core.queues, {0});
    struct queue_spec *spec = &policy->core.queues.items[policy->core.queues.count - 1];
    queue_spec_copy(spec, &queue->spec);
    map_put(loading->taken, spec->path, spec->path);
    if (listing->problem)
        map_put(&policy->queue_objects.held, listing->path, listing);
    /* Anyone may use any Queue, unless the configuration says who may submit above it. */
    bool is_granted = access_allows(&policy->placement.access, ROOT_QUEUE, NULL);
    access_acl(&policy->placement.access, spec->path)->open = !is_granted;
}

static void add_subtree(struct loading *loading, struct queue_object *queue,
                        const struct listing *above)
{
    queue->is_added = true;
    SCOPED_TEXT char *path = path_for(loading, queue, above ? above->path : ROOT_QUEUE);
    struct listing *listing = directory_add(&loading->policy->queue_objects.by_name[loading->api],
                                            queue->name, queue->name);
    bool is_configured = map_get(loading->configured, path);
    if (is_configured && queue->children.count) {
        complain(loading, queue, false, "the configuration also defines %s; rename one", path);
    } else if (map_get(loading->taken, path)) {
        complain(loading, queue, false, "another object has the path %.200s; rename one", path);
    } else if (!queue_name_is_legal(strrchr(path, '.') + 1, strlen(strrchr(path, '.') + 1))) {
        complain(loading, queue, false,
                 "\"%.80s\" is not a Queue's name; use ASCII letters, digits, dots and dashes",
                 queue->name);
    } else if (!queue_path_is_legal(path)) {
        complain(loading, queue, false, "it is more than %d queues deep; flatten the tree",
                 QUEUE_DEPTH_MAX);
    } else if (is_configured) {
        listing->path = atom_new(path);
        yield_to_configured(loading, queue, path);
    } else {
        listing->path = atom_new(path);
        add_to_policy(loading, queue, above, listing);
    }
    if (!listing->path) {
        note_problem(queue, NULL, listing);
        return;
    }
    VEC_EACH (child, &queue->children)
        add_subtree(loading, *child, listing);
}

/* Volcano's scheduler creates this Queue unasked. It must not add a queue without limits to a tree
 * that an administrator has written. */
static bool is_unasked_default(const struct loading *loading, const struct queue_object *queue)
{
    return loading->api == QUEUES_OF_VOLCANO && loading->has_queues &&
           text_equal(queue->name, queue_apis[loading->api].default_queue) && !queue->parent &&
           !queue->children.count && !sets_limits(queue) && !queue->state && !queue->fault;
}

static void build_tree(struct loading *loading)
{
    VEC_EACH (queue, &loading->objects) {
        if (counts(loading, queue))
            link_to_parent(loading, queue);
    }
    VEC_EACH (queue, &loading->objects) {
        if (counts(loading, queue) && !queue->above && !is_unasked_default(loading, queue))
            add_subtree(loading, queue, NULL);
    }
    VEC_EACH (queue, &loading->objects) {
        if (!counts(loading, queue) || queue->is_added || !queue->above)
            continue;
        complain(loading, queue, false,
                 "the Queues above it form a cycle, or have no place in the tree; correct them");
        note_problem(queue, NULL,
                     directory_add(&loading->policy->queue_objects.by_name[loading->api],
                                   queue->name, queue->name));
    }
}

static void load_queues(const conf_sources_t *sources, bool is_live, struct loading *loading)
{
    struct policy *policy = loading->policy;
    bool *heeds = &policy->queue_objects.heeds[loading->api];
    *heeds = !is_live || VEC_ANY(name, &policy->scheduler_names,
                                 text_equal(*name, queue_apis[loading->api].scheduler));
    bool takes_clusters = *heeds;
    VEC_EACH (source, sources) {
        if (source->dialect != DIALECT_QUEUE || api_of(source->document) != loading->api ||
            (source->origin == ORIGIN_CLUSTER && !takes_clusters))
            continue;
        const char *name = tree_text_at(source->document, "metadata.name");
        loading->faults->file = source->file;
        if (!text_is_empty(name))
            VEC_PUSH(&loading->objects, {source, name});
        else if (source->origin == ORIGIN_FILE)
            fault(loading->faults, source->document, "has no metadata.name; add one");
        *heeds = true;
    }
    VEC_EACH (queue, &loading->objects) {
        read_queue(loading, queue);
        enter(loading, queue);
    }
    build_tree(loading);
    VEC_EACH (queue, &loading->objects) {
        queue_spec_clear(&queue->spec);
        VEC_CLEAR(&queue->children);
        free(queue->fault);
    }
    VEC_CLEAR(&loading->objects);
    map_clear(&loading->by_name);
}

void volcano_load(const conf_sources_t *sources, const struct policy_defaults *defaults,
                  bool has_queues, struct policy *policy, struct faults *faults)
{
    SCOPED(map_clear) struct map configured = {0}, taken = {0};
    size_t count_before = policy->core.queues.count;
    VEC_EACH (spec, &policy->core.queues)
        map_put(spec->reserved ? &taken : &configured, spec->path, spec->path);
    for (enum queue_api api = 0; api < QUEUE_APIS; api++)
        load_queues(sources, defaults->is_live,
                    &(struct loading){api, policy, faults, defaults->thorough, has_queues,
                                      &configured, &taken});
    /* A Queue hides its pods' priority, so any pod of positive priority would outrank them all. */
    if (!has_queues && policy->core.queues.count > count_before)
        policy->core.queues.items[0].template_traits.preemption.reach = REACH_OWN_QUEUE;
}

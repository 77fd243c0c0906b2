/* Answers with the usage of each user and group, as a tree of queues. */
#include "base/text.h"
#include "web/yunikorn.h"

/* One application that is charged to `name`. */
struct charge {
    atom_t name, group;
    struct application_view application;
};

struct charges {
    const struct core *core;
    bool by_group;
    const char *only; /* The one name to show, or NULL for all. */
    VEC(struct charge) all;
};

static void note_application(const struct application_view *application, void *context)
{
    struct charges *charges = context;
    if (!application->queue || !application->usage->count)
        return;
    atom_t group = core_group_charged(charges->core, application->queue, &application->who->groups);
    atom_t name = charges->by_group ? group : application->who->user;
    if (name && (!charges->only || text_equal(charges->only, name)))
        VEC_PUSH(&charges->all, {name, group, application_view(application->application)});
}

/* Sorts so that a queue's own applications come first, followed by each child's subtree in one
 * stretch. */
static int compare_charges(const void *left, const void *right)
{
    const struct charge *a = left, *b = right;
    if (a->name != b->name)
        return strcmp(a->name, b->name);
    const char *x = a->application.queue, *y = b->application.queue;
    while (*x && *x == *y)
        x++, y++;
    int order = COMPARE(*x == '.' ? 1 : *x, *y == '.' ? 1 : *y);
    return order ? order : strcmp(a->application.key, b->application.key);
}

static void add_limit(const struct charges *charges, struct tree *json, const char *path,
                      atom_t name)
{
    const struct quota *limit = core_limit_of(charges->core, path, name, charges->by_group);
    if (limit)
        yunikorn_add_resources(json, "maxResources", &limit->max);
    if (limit && limit->max_applications)
        tree_add_int(json, "maxApplications", limit->max_applications);
}

/* Writes the queue whose path is the first `size` bytes of the first charge's queue. Returns the
 * first charge outside that queue. */
static const struct charge *write_queue(const struct charges *charges, const struct charge *first,
                                        const struct charge *end, size_t size, struct tree *json)
{
    SCOPED_TEXT char *path = xstrndup(first->application.queue, size);
    SCOPED(resources_clear) resources_t usage = {0};
    tree_add_text(json, "queuePath", path);
    struct tree *running = tree_add_list(json, "runningApplications");
    const struct charge *past = first;
    for (; past < end && queue_path_is_within(past->application.queue, path); past++) {
        resources_add(&usage, past->application.usage, 1);
        tree_add_text(running, NULL, past->application.name);
    }
    yunikorn_add_resources(json, "resourceUsage", &usage);
    add_limit(charges, json, path, first->name);
    while (first < past) {
        const char *rest = first->application.queue + size;
        first = *rest ? write_queue(charges, first, past, size + 1 + strcspn(rest + 1, "."),
                                    tree_add_map(tree_ensure(json, "children", TREE_LIST), NULL))
                      : first + 1;
    }
    return past;
}

static const struct charge *write_user_or_group(const struct charges *charges,
                                                const struct charge *first, struct tree *json)
{
    const struct charge *end = first;
    tree_add_text(json, charges->by_group ? "groupName" : "userName", first->name);
    struct tree *members =
        charges->by_group ? tree_add_list(json, "applications") : tree_add_map(json, "groups");
    SCOPED(map_clear) struct map listed = {0}; /* Namespaces may have applications of one name. */
    for (; end < charges->all.items + charges->all.count && end->name == first->name; end++) {
        const char *name = end->application.name;
        if (charges->by_group)
            tree_add_text(members, NULL, name);
        else if (end->group && !map_get(&listed, name))
            map_put(&listed, name, tree_add_text(members, name, end->group));
    }
    write_queue(charges, first, end, strcspn(first->application.queue, "."),
                tree_add_map(json, "queues"));
    return end;
}

static void answer(struct call *call, bool by_group)
{
    const struct site *site = call->context;
    struct charges charges = {shim_core(site->shim), by_group, call->captures[1]};
    if (!yunikorn_has_partition(call))
        return;
    shim_each_application(site->shim, &call->visibility, note_application, &charges);
    VEC_SORT(&charges.all, compare_charges);
    SCOPED_TREE struct tree *list = tree_add_list(NULL, NULL);
    for (size_t i = 0; i < charges.all.count;)
        i = (size_t)(write_user_or_group(&charges, &charges.all.items[i],
                                         tree_add_map(list, NULL)) -
                     charges.all.items);
    if (!charges.only)
        call_answer_json(call, tree_add_copy(NULL, NULL, list));
    else if (tree_first(list))
        call_answer_json(call, tree_detach(tree_first(list)));
    else
        call_fail(call, 404, "%s not found", by_group ? "group" : "user");
    VEC_CLEAR(&charges.all);
}

void yunikorn_get_users(struct call *call, void *context UNUSED)
{
    answer(call, false);
}

void yunikorn_get_groups(struct call *call, void *context UNUSED)
{
    answer(call, true);
}

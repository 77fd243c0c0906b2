#include "shim/decode/naming.h"

#include "base/doc/json.h"
#include "base/text.h"

#define VOLCANO_GROUP "scheduling.k8s.io/group-name"
#define VOLCANO_TASK "volcano.sh/task-spec"

enum { GROUPS_MAX = 1000, USER_SIZE_MAX = 1024, APPLICATION_NAME_SIZE_MAX = 400 };

/* The first of these that a pod has names its application. */
static const struct spelling application_spellings[] = {
    LABEL(MONOQ "application"),         LABEL(YUNIKORN "app-id"),
    ANNOTATION(YUNIKORN "app-id"),      LABEL("applicationId"),
    LABEL("spark-app-selector"),        LABEL(KUEUE "pod-group-name"),
    ANNOTATION(KUEUE "pod-group-name"),
};
enum { YUNIKORN_IDS_FIRST = 1, YUNIKORN_IDS_LAST = 4 };

const char *spelling_read(const struct tree *metadata, const struct spelling *spelling)
{
    return text_or(tree_text(tree_get(tree_get(metadata, spelling->section), spelling->key)), NULL);
}

bool has_yunikorn_id(const struct tree *metadata)
{
    for (size_t i = YUNIKORN_IDS_FIRST; i <= YUNIKORN_IDS_LAST; i++) {
        if (spelling_read(metadata, &application_spellings[i]))
            return true;
    }
    return false;
}

bool application_ref_assign(struct application_ref *to, const struct application_ref *from)
{
    if (to->name == from->name && to->owner_uid == from->owner_uid)
        return false;
    struct application_ref old = *to;
    *to = (struct application_ref){atom_hold(from->name), atom_hold(from->owner_uid)};
    application_ref_clear(&old);
    return true;
}

void application_ref_clear(struct application_ref *app_ref)
{
    atom_drop(app_ref->name);
    atom_drop(app_ref->owner_uid);
}

atom_t kueue_read_gate(const struct tree *metadata)
{
    return atom_new(
        spelling_read(metadata, &(struct spelling)ANNOTATION(KUEUE "admission-gated-by")));
}

atom_t kueue_read_priority_class(const struct tree *metadata)
{
    return atom_new(spelling_read(metadata, &(struct spelling)LABEL(KUEUE "priority-class")));
}

const char *kueue_find_ignored(const struct tree *metadata)
{
    static const struct spelling ignored[] = {
        LABEL(KUEUE "prebuilt-workload-name"),

        ANNOTATION(KUEUE "pod-group-serving"),
        ANNOTATION(KUEUE "retriable-in-group"),
    };
    for (size_t i = 0; i < ARRAY_COUNT(ignored); i++) {
        if (spelling_read(metadata, &ignored[i]))
            return ignored[i].description;
    }
    return NULL;
}

static enum kind controller_kind(const struct tree *controller)
{
    return kind_find(tree_text(tree_get(controller, "apiVersion")),
                     tree_text(tree_get(controller, "kind")));
}

static void read_controller(const struct tree *controller, struct owner_reference *owner)
{
    enum kind kind = controller_kind(controller);
    if (kind == KIND_POD || kind == KIND_CRON_JOB || kind_is_workload(kind) || kind_is_job(kind))
        *owner = (struct owner_reference){
            kind, atom_new(tree_text(tree_get(controller, "name"))),
            atom_new(text_or(tree_text(tree_get(controller, "uid")), NULL))};
    if (controller && (kind == KIND_COUNT || (kind_is_job(kind) && kind >= KIND_CONFIGURED_JOB))) {
        SCOPED_BUFFER struct buffer json = {0};
        json_write(controller, &json);
        owner->json = atom_new(json.data);
    }
}

void owner_reference_read(const struct tree *object, struct owner_reference *owner)
{
    read_controller(object_controller(object), owner);
    /* monoq does not watch a component of an unknown kind, so only this label leads past it. */
    const char *wrapper = object_label(object, "workload.codeflare.dev/appwrapper");
    if (owner->json && !owner->name && !text_is_empty(wrapper))
        *owner = (struct owner_reference){KIND_APP_WRAPPER, atom_new(wrapper), .json = owner->json};
}

void owner_reference_refresh(struct owner_reference *owner)
{
    SCOPED_TREE struct tree *controller = json_parse_text(owner->json);
    if (!controller ||
        (owner->kind == KIND_APP_WRAPPER && controller_kind(controller) == KIND_COUNT))
        return;
    owner_reference_clear(owner);
    *owner = (struct owner_reference){0};
    read_controller(controller, owner);
}

void owner_reference_clear(struct owner_reference *owner)
{
    atom_drop(owner->json);
    atom_drop(owner->name);
    atom_drop(owner->uid);
}

static atom_t atom_of(char *text)
{
    text[text_fit(text, APPLICATION_NAME_SIZE_MAX)] = '\0';
    atom_t atom = atom_new(text);
    free(text);
    return atom;
}

/* Names the application after the pod's controller and its revision, so that a rollout can change
 * queue. */
static void name_after_controller(const struct tree *pod, const struct tree *controller,
                                  struct membership *membership)
{
    const struct tree *labels = tree_at(pod, "metadata.labels");
    const char *name = text_or(tree_text(tree_get(controller, "name")), "");
    const char *hash = tree_text(tree_get(labels, "pod-template-hash")),
               *revision = tree_text(tree_get(labels, "controller-revision-hash"));
    const char *namespace = text_or(tree_text_at(pod, "metadata.namespace"), "");
    enum kind kind = controller_kind(controller);
    size_t stem = strlen(name);
    bool has_revisions = revision && kind != KIND_REPLICA_SET;
    if (!has_revisions)
        membership->application = atom_new(name);
    else if (text_starts(revision, name) && revision[stem] == '-')
        membership->application = atom_new(revision);
    else
        membership->application = atom_of(xasprintf("%s-%s", name, revision));
    if (kind == KIND_REPLICA_SET && hash && text_ends(name, hash)) {
        has_revisions = true;
        stem -= strlen(hash);
    }
    if (has_revisions)
        membership->revision_group =
            atom_of(xasprintf("%s/%d/%.*s", namespace, kind, (int)stem, name));
}

/* Each replica of a Workload's group is a gang by itself. No name has an underscore. */
static void read_workload_ref(const struct tree *reference, struct group_ref *group)
{
    const char *key = tree_text(tree_get(reference, "podGroupReplicaKey"));
    group->part = atom_new(text_or(tree_text(tree_get(reference, "podGroup")), ""));
    group->id = atom_of(xasprintf("%s_%s%s%s", group->name, group->part,
                                  text_is_empty(key) ? "" : "_", text_or(key, "")));
}

/* Returns where the pod names its group, or NULL if it does not. */
static const char *read_group(const struct tree *pod, struct group_ref *group)
{
    static const struct {
        enum kind kind;
        const char *path, *key, *description;
    } ways[] = {
        {KIND_NATIVE_POD_GROUP, "spec.schedulingGroup", "podGroupName", "spec.schedulingGroup"},
        {KIND_NATIVE_WORKLOAD, "spec.workloadRef", "name", "spec.workloadRef"},
        {KIND_POD_GROUP, "metadata.labels", POD_GROUP_LABEL, "label " POD_GROUP_LABEL},
        {KIND_VOLCANO_POD_GROUP, "metadata.annotations", VOLCANO_GROUP,
         "annotation " VOLCANO_GROUP},
    };
    for (size_t i = 0; i < ARRAY_COUNT(ways); i++) {
        const struct tree *holder = tree_at(pod, ways[i].path);
        const char *name = tree_text(tree_get(holder, ways[i].key));
        if (text_is_empty(name))
            continue;
        group->kind = ways[i].kind;
        group->name = atom_of(xstrdup(name));
        if (group->kind == KIND_NATIVE_WORKLOAD)
            read_workload_ref(holder, group);
        else
            group->id = atom_hold(group->name);
        if (group->kind == KIND_VOLCANO_POD_GROUP)
            group->task = atom_new(
                text_or(object_annotation(pod, VOLCANO_TASK), object_label(pod, VOLCANO_TASK)));
        return ways[i].description;
    }
    return NULL;
}

void membership_read(const struct tree *pod, struct membership *membership)
{
    const struct tree *metadata = tree_get(pod, "metadata"), *controller = object_controller(pod);
    const char *unique = "-uniqueautogen", *group_source = read_group(pod, &membership->group);
    for (size_t i = 0; i < ARRAY_COUNT(application_spellings); i++) {
        const char *name = spelling_read(metadata, &application_spellings[i]);
        if (!name)
            continue;
        membership->is_named = true;
        membership->needs_object = i == 0;
        membership->is_spark_id = text_equal(application_spellings[i].key, "spark-app-selector");
        membership->source = application_spellings[i].description;
        if (i > 0 && text_ends(name, unique))
            membership->application =
                atom_of(xasprintf("%.*s-%s", (int)(strlen(name) - strlen(unique)), name,
                                  text_or(tree_text(tree_get(metadata, "uid")), "")));
        else
            membership->application = atom_of(xstrdup(name));
        return;
    }
    if (group_source) {
        membership->is_named = true;
        membership->source = group_source;
        membership->application = atom_hold(membership->group.id);
        return;
    }
    bool is_controlled = controller && controller_kind(controller) != KIND_NODE;
    membership->source =
        is_controlled
            ? "its controller, since no label names an application"
            : "the pod itself, since it has no controller and no label names an application";
    membership->owner_uid =
        atom_new(text_or(tree_text(tree_get(is_controlled ? controller : metadata, "uid")), NULL));
    if (is_controlled)
        name_after_controller(pod, controller, membership);
    else
        membership->application = atom_new(text_or(tree_text(tree_get(metadata, "name")), ""));
}

void membership_clear(struct membership *membership)
{
    atom_drop(membership->application);
    atom_drop(membership->owner_uid);
    atom_drop(membership->revision_group);
    atom_drop(membership->group.name);
    atom_drop(membership->group.part);
    atom_drop(membership->group.id);
    atom_drop(membership->group.task);
}

void identity_read(const struct tree *map, struct identity *who)
{
    const char *user = tree_text(tree_get(map, "user"));
    if (text_is_empty(user) || strlen(user) > USER_SIZE_MAX)
        return;
    who->user = atom_new(user);
    TREE_EACH (group, tree_get(map, "groups")) {
        if (tree_text(group) && who->groups.count < GROUPS_MAX)
            atoms_add(&who->groups, group->text);
    }
}

void identity_read_claimed(const struct tree *metadata, struct identity *who)
{
    SCOPED_TREE struct tree *info = json_parse_text(
        spelling_read(metadata, &(struct spelling)ANNOTATION(YUNIKORN "user.info")));
    identity_read(info, who);
}

/* Application objects: reading them, and writing their status. */
#include "base/text.h"
#include "shim/application.h"

static void read_declaration(const struct reading *reading, void *facts)
{
    struct declaration_facts *declaration = facts;
    struct faults *faults = reading->faults;
    /* A misspelt `queue` would otherwise send the application somewhere else in silence. */
    if (faults->file)
        field_check_keys(faults, reading->spec, WORDS("queue", "taskGroups", "schedulingPolicy"));
    declaration->queue = atom_new(text_or(field_text(faults, reading->spec, "queue"), NULL));
    declaration->created_ms = field_timestamp(faults, reading->metadata, "creationTimestamp");
    gang_read_task_groups(reading, field_maps(faults, reading->spec, "taskGroups"),
                          &declaration->gang);
    declaration->status = tree_add_copy(NULL, NULL, reading->status);
    field_labels(faults, reading->metadata, "labels", &declaration->labels);
    identity_read_claimed(reading->metadata, &declaration->claimed);
    if (tree_get(reading->status, "startTime"))
        record_read(reading->status, &declaration->record);
}

static void clear_declaration(void *facts)
{
    struct declaration_facts *declaration = facts;
    atom_drop(declaration->queue);
    labels_clear(&declaration->labels);
    identity_clear(&declaration->claimed);
    record_clear(&declaration->record);
    gang_facts_clear(&declaration->gang);
    tree_free(declaration->status);
}

static void apply_declaration(struct shim *shim, struct object *object)
{
    struct declaration *declaration = (struct declaration *)object;
    if (object->gone) {
        application_undeclare(shim, declaration);
        return;
    }
    SCOPED_TEXT char *name = object->kind == KIND_APPLICATION
                                 ? xstrdup(object->name)
                                 : xasprintf("%s-%s", object->namespace, object->name);
    struct application *application = application_for(shim, object->namespace, name);
    /* Most updates are our own status coming back, which is no news to the pods. */
    unsigned gist = object->fault ? 2 : 1;
    if (gist != declaration->applied_gist)
        application_declare(shim, application, declaration);
    declaration->applied_gist = gist;
}

static void add_condition(const struct shim *shim, struct tree *status, const struct tree *current,
                          const char *type, bool holds, const char *reason, const char *message)
{
    const char *value = holds ? "True" : "False";
    const struct tree *before = tree_find(tree_get(current, "conditions"), "type", type);
    const char *since = text_equal(tree_text(tree_get(before, "status")), value)
                            ? tree_text(tree_get(before, "lastTransitionTime"))
                            : NULL;
    struct tree *condition = tree_add_map(tree_ensure(status, "conditions", TREE_LIST), NULL);
    tree_add_text(condition, "type", type);
    tree_add_text(condition, "status", value);
    tree_add_text(condition, "reason", reason);
    tree_add_text(condition, "message", message);
    tree_add_text(condition, "lastTransitionTime",
                  since ? since : timestamp_format(shim->now_ms).text);
}

char *application_disagreement(const struct shim *shim, const struct application *application)
{
    const struct declaration *object = application_object(application);
    if (!object || !application->pinned ||
        application_answers_to(shim, application,
                               &(struct queue_request){.name = object->facts.queue}))
        return NULL;
    return xasprintf(
        "spec.queue is %.200s, but pods of this application were already running in %s, where it "
        "stays. To move it, let them finish, then create the Application again",
        object->facts.queue, application->record.queue);
}

static void compose_ours(const struct shim *shim, const struct application *application,
                         const struct tree *current, struct tree *status)
{
    static const char *const standings[STANDING_COUNT] = {"waiting", "rejected", "running",
                                                          "succeeded", "failed"};
    SCOPED_TEXT char *disagreement = application_disagreement(shim, application);
    tree_add_text(status, "phase", application_phase(application));
    tree_add_text(status, "message", text_or(application->refusal, disagreement));
    if (application->refusal) {
        add_condition(shim, status, current, "Accepted", false,
                      reason_names[REASON_APPLICATION_REJECTED], application->refusal);
    } else {
        SCOPED_TEXT char *message =
            xasprintf("the application is in queue %s", application->record.queue);
        record_write(&application->record, status);
        add_condition(shim, status, current, "Accepted", true, "Placed", message);
    }
    if (disagreement)
        add_condition(shim, status, current, reason_names[REASON_QUEUE_MISMATCH], true,
                      "AlreadyRunning", disagreement);
    const char *started = tree_text(tree_get(current, "startTime"));
    if (application->pinned)
        tree_add_text(status, "startTime",
                      started ? started : timestamp_format(application->started_ms).text);
    struct tree *pods = tree_add_map(status, "pods"),
                *allocated = tree_add_map(status, "allocated");
    for (enum standing standing = 0; standing < STANDING_COUNT; standing++)
        tree_add_int(pods, standings[standing], (int64_t)application->counts[standing]);
    if (application->app)
        resources_write(core_app_usage(application->app), allocated);
}

/* The former definition's schema keeps only these. */
static void compose_yunikorn(const struct shim *shim, const struct application *application,
                             struct tree *status)
{
    SCOPED_TEXT char *disagreement = application_disagreement(shim, application);
    SCOPED_TEXT char *placed =
        application->refusal ? NULL : xasprintf("in queue %s", application->record.queue);
    tree_add_text(status, "appID", application->name);
    tree_add_text(status, "appstatus", application_phase(application));
    tree_add_text(status, "message", text_or(application->refusal, text_or(disagreement, placed)));
}

/* A merge patch removes only what it sets to null. */
static void add_removals(struct tree *wanted, const struct tree *current)
{
    if (!tree_is(wanted, TREE_MAP))
        return;
    TREE_EACH (entry, current) {
        if (tree_get(wanted, entry->key))
            add_removals(tree_get(wanted, entry->key), entry);
        else
            tree_set_text(wanted, entry->key, NULL);
    }
}

static struct tree *compose_status(struct shim *shim, struct object *object)
{
    const struct declaration *declaration = (struct declaration *)object;
    const struct application *application = declaration->application;
    if (!application || (!application->record.queue && !application->refusal))
        return NULL;
    const struct tree *current = declaration->facts.status;
    struct tree *patch = outbox_new_patch(object), *status = tree_add_map(patch, "status");
    if (object->kind == KIND_APPLICATION)
        compose_ours(shim, application, current, status);
    else
        compose_yunikorn(shim, application, status);
    if (tree_hash(status) == tree_hash(current)) {
        tree_free(patch);
        return NULL;
    }
    add_removals(status, current);
    return patch;
}

const struct handler declaration_handler = {HANDLER_OF(struct declaration), read_declaration,
                                            clear_declaration, apply_declaration, compose_status};

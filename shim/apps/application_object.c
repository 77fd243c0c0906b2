/* Application objects: reading them, and writing their status. */
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/store/condition.h"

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

/* As on a Job, they are absent until they hold. */
static void add_ending(const struct shim *shim, const struct application *application,
                       const struct tree *current, struct tree *status)
{
    const char *phase = application_phase(application), *reason = NULL;
    bool is_complete = text_equal(phase, "Completed");
    if (!is_complete && !text_equal(phase, "Failed"))
        return;
    SCOPED_TEXT char *message = application_describe_phase(application, &reason);
    condition_add(status, current, is_complete ? "Complete" : "Failed", true, reason, message,
                  shim->now_ms);
}

const char *declaration_stored_phase(const struct declaration *declaration)
{
    return tree_text(
        tree_get(declaration->facts.status,
                 declaration->object.kind == KIND_APPLICATION ? "phase" : "appstatus"));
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
        condition_add(status, current, "Accepted", false, reason_names[REASON_APPLICATION_REJECTED],
                      application->refusal, shim->now_ms);
    } else {
        SCOPED_TEXT char *message =
            xasprintf("the application is in queue %s", application->record.queue);
        record_write(&application->record, status);
        condition_add(status, current, "Accepted", true, "Placed", message, shim->now_ms);
    }
    if (disagreement)
        condition_add(status, current, reason_names[REASON_QUEUE_MISMATCH], true, "AlreadyRunning",
                      disagreement, shim->now_ms);
    add_ending(shim, application, current, status);
    const char *started = tree_text(tree_get(current, "startTime"));
    if (application->pinned)
        tree_add_text(status, "startTime",
                      started ? started : timestamp_format(application->started_ms).text);
    struct tree *pods = tree_add_map(status, "pods"),
                *allocated = tree_add_map(status, "allocated");
    for (enum standing standing = 0; standing < STANDING_COUNT; standing++)
        tree_add_int(pods, standings[standing], (int64_t)application->counts[standing]);
    resources_write(application_usage(application), allocated);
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

static void announce_phase(struct shim *shim, struct declaration *declaration)
{
    const struct application *application = declaration->application;
    const char *phase = application_phase(application);
    bool is_news =
        !text_equal(phase, text_or(declaration->told_phase, declaration_stored_phase(declaration)));
    declaration->told_phase = phase;
    /* A simulation's report has the phase already. */
    if (!is_news || shim->options.simulated)
        return;
    SCOPED_TEXT char *message = application_describe_phase(application, &(const char *){NULL});
    bool is_bad = application->refusal || text_equal(phase, "Failed");
    outbox_event(shim, &declaration->object, is_bad ? EVENT_WARNING : EVENT_NORMAL, phase, "%s",
                 message);
}

static struct tree *compose_status(struct shim *shim, struct object *object)
{
    struct declaration *declaration = (struct declaration *)object;
    const struct application *application = declaration->application;
    if (!application || (!application->record.queue && !application->refusal))
        return NULL;
    const struct tree *current = declaration->facts.status;
    SCOPED_TREE struct tree *status = tree_add_map(NULL, NULL);
    if (object->kind == KIND_APPLICATION)
        compose_ours(shim, application, current, status);
    else
        compose_yunikorn(shim, application, status);
    announce_phase(shim, declaration);
    return outbox_status_patch(object, status, current);
}

const struct handler declaration_handler = {HANDLER_OF(struct declaration), read_declaration,
                                            clear_declaration, apply_declaration, compose_status};

/* Reads Application objects, and writes their status. */
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/apps/expected_start.h"
#include "shim/apps/job_gang.h"
#include "shim/store/condition.h"

static void read_application_object(const struct reading *reading, void *facts)
{
    struct application_object_facts *app_object = facts;
    struct faults *faults = reading->faults;
    /* Otherwise a misspelt `queue` would silently send the application somewhere else. */
    if (faults->file)
        field_check_keys(faults, reading->spec, WORDS("queue", "taskGroups", "schedulingPolicy"));
    app_object->queue = atom_new(text_or(field_text(faults, reading->spec, "queue"), NULL));
    app_object->created_ms = field_timestamp(faults, reading->metadata, "creationTimestamp");
    gang_read_task_groups(reading, field_maps(faults, reading->spec, "taskGroups"),
                          &app_object->gang);
    declared_limit_read(reading, &app_object->limit);
    app_object->status = tree_add_copy(NULL, NULL, reading->status);
    field_labels(faults, reading->metadata, "labels", &app_object->labels);
    identity_read_claimed(reading->metadata, &app_object->claimed);
    if (tree_get(reading->status, "startTime"))
        record_read(reading->status, &app_object->record);
}

static void clear_application_object(void *facts)
{
    struct application_object_facts *app_object = facts;
    atom_drop(app_object->queue);
    atom_drop(app_object->limit.fault);
    labels_clear(&app_object->labels);
    identity_clear(&app_object->claimed);
    record_clear(&app_object->record);
    gang_facts_clear(&app_object->gang);
    tree_free(app_object->status);
}

static void apply_application_object(struct shim *shim, struct object *object)
{
    struct application_object *app_object = (struct application_object *)object;
    if (object->gone) {
        application_remove_object(shim, app_object);
        return;
    }
    SCOPED_TEXT char *name = object->kind == KIND_APPLICATION
                                 ? xstrdup(object->name)
                                 : xasprintf("%s-%s", object->namespace, object->name);
    struct application *application = application_for(shim, object->namespace, name);
    /* Most updates are our own status coming back. Touch the pods only if the object is new, or its
     * readability or its time limit has changed. */
    uint64_t summary = hash_bytes(&app_object->facts.limit, sizeof app_object->facts.limit) << 2 |
                       (object->fault ? 2 : 1);
    if (summary != app_object->applied_summary)
        application_add_object(shim, application, app_object);
    app_object->applied_summary = summary;
}

/* As on a Job, the Complete and Failed conditions are absent until they are true. */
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

const char *application_object_stored_phase(const struct application_object *app_object)
{
    return tree_text(tree_get(app_object->facts.status,
                              app_object->object.kind == KIND_APPLICATION ? "phase" : "appstatus"));
}

static void compose_ours(const struct shim *shim, const struct application *application,
                         const struct tree *current, struct tree *status)
{
    static const char *const categories[CATEGORY_COUNT] = {"waiting", "rejected", "running",
                                                           "succeeded", "failed"};
    SCOPED_TEXT char *disagreement = application_disagreement(shim, application);
    tree_add_text(status, "phase", application_phase(application));
    tree_add_text(status, "message", text_or(application_refusal(application), disagreement));
    if (application_refusal(application)) {
        condition_add(status, current, "Accepted", false, reason_names[REASON_APPLICATION_REJECTED],
                      application_refusal(application), shim->now_ms);
    } else {
        SCOPED_TEXT char *message =
            xasprintf("the application is in queue %s", application->record->queue);
        record_write(application->record, status);
        condition_add(status, current, "Accepted", true, "Placed", message, shim->now_ms);
    }
    if (disagreement)
        condition_add(status, current, reason_names[REASON_QUEUE_MISMATCH], true, "AlreadyRunning",
                      disagreement, shim->now_ms);
    add_ending(shim, application, current, status);
    bool waits =
        !application_count_of(application, CATEGORY_RUNNING) &&
        (application_count_of(application, CATEGORY_WAITING) || application_job(application));
    int64_t start_ms = waits ? start_note_write(&application_progress(application)->start_note,
                                                shim->now_ms, current, status)
                             : 0;
    if (start_ms)
        tree_add_text(status, "expectedStartTime", timestamp_format(start_ms).text);
    const char *started = tree_text(tree_get(current, "startTime"));
    if (application->pinned)
        tree_add_text(status, "startTime",
                      started
                          ? started
                          : timestamp_format(application_progress(application)->started_ms).text);
    struct tree *pods = tree_add_map(status, "pods"),
                *allocated = tree_add_map(status, "allocated");
    for (enum pod_category category = 0; category < CATEGORY_COUNT; category++)
        tree_add_int(pods, categories[category],
                     (int64_t)application_count_of(application, category));
    resources_write(application_usage(application), allocated);
}

/* The schema of YuniKorn's former CRD keeps only these fields. */
static void compose_yunikorn(const struct shim *shim, const struct application *application,
                             struct tree *status)
{
    SCOPED_TEXT char *disagreement = application_disagreement(shim, application);
    SCOPED_TEXT char *placed = application_refusal(application)
                                   ? NULL
                                   : xasprintf("in queue %s", application->record->queue);
    tree_add_text(status, "appID", application->name);
    tree_add_text(status, "appstatus", application_phase(application));
    tree_add_text(status, "message",
                  text_or(application_refusal(application), text_or(disagreement, placed)));
}

static void announce_phase(struct shim *shim, struct application_object *app_object)
{
    const struct application *application = app_object->application;
    const char *phase = application_phase(application);
    bool is_news = !text_equal(
        phase, text_or(app_object->told_phase, application_object_stored_phase(app_object)));
    app_object->told_phase = phase;
    /* A simulation needs no Event, since its report shows the phase. */
    if (!is_news || shim->options.simulated)
        return;
    SCOPED_TEXT char *message = application_describe_phase(application, &(const char *){NULL});
    bool is_bad = application_refusal(application) || text_equal(phase, "Failed");
    outbox_event(shim, &app_object->object, is_bad ? EVENT_WARNING : EVENT_NORMAL, phase, "%s",
                 message);
}

static struct tree *compose_status(struct shim *shim, struct object *object)
{
    struct application_object *app_object = (struct application_object *)object;
    const struct application *application = app_object->application;
    if (!application || (!application->record->queue && !application_refusal(application)))
        return NULL;
    const struct tree *current = app_object->facts.status;
    SCOPED_TREE struct tree *status = tree_add_map(NULL, NULL);
    if (object->kind == KIND_APPLICATION)
        compose_ours(shim, application, current, status);
    else
        compose_yunikorn(shim, application, status);
    announce_phase(shim, app_object);
    return outbox_status_patch(object, status, current);
}

const struct handler application_object_handler = {
    HANDLER_OF(struct application_object), read_application_object, clear_application_object,
    apply_application_object, compose_status};

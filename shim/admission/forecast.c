#include "shim/admission/forecast.h"

#include "base/text.h"
#include "shim/apps/kueue.h"
#include "shim/apps/kueue_scope.h"
#include "shim/apps/placement.h"
#include "shim/pods/membership.h"
#include "shim/store/namespace_limit.h"

void forecast_clear(struct forecast *forecast)
{
    if (forecast->owns_facts)
        pod_clear(&forecast->pod.facts);
    faults_clear(&forecast->faults);
    queue_labels_clear(&forecast->workload_queues);
    record_clear(&forecast->provisional_record);
    free(forecast->provisional_progress.refusal);
}

void forecast_read(struct forecast *forecast, struct review *review)
{
    *forecast =
        (struct forecast){review,
                          {{KIND_POD, .namespace = review->namespace, .name = review_name(review)}},
                          .owners = {review->namespace},
                          .owns_facts = true};
    SCOPED_TREE struct tree *pod = tree_add_copy(NULL, NULL, review->patched);
    struct tree *metadata = tree_ensure(pod, "metadata", TREE_MAP);
    tree_set_text(metadata, "name", forecast->pod.object.name);
    tree_set_text(metadata, "namespace", review->namespace);
    store_read_facts(&review->shim->store, KIND_POD, pod, &forecast->faults, &forecast->pod.facts);
    if (!review->is_template) {
        forecast->owners = pod_owners(review->shim, &forecast->pod);
    } else if (review->kind != KIND_COUNT) {
        forecast->workload = (struct object){review->kind, .name = forecast->pod.object.name};
        queue_labels_read(tree_get(review->object, "metadata"), &forecast->workload_queues);
        forecast->owners.chain[0].object = &forecast->workload;
        forecast->owners.chain[0].queues = &forecast->workload_queues;
        forecast->owners.count = 1;
    }
}

void forecast_borrow(struct forecast *forecast, struct review *review, const struct pod *stored)
{
    *forecast = (struct forecast){
        review,
        {{KIND_POD, .namespace = review->namespace, .name = stored->object.name}, stored->facts},
        .owners = pod_owners(review->shim, stored),
        .joined = stored->application};
    if (stored->object.fault)
        faults_add(&forecast->faults, false, stored->object.fault);
}

static struct queue_request own_request(const struct forecast *forecast)
{
    return queue_request_choose(forecast->review->shim, &forecast->pod.facts.common->queues,
                                &forecast->owners);
}

/* Until an application has a request or has started, its first pod chooses. */
static bool has_chosen(const struct application *application)
{
    return application && (application->record->queue || application_refusal(application)) &&
           (application->pinned || application->request->name ||
            application_has_members(application));
}

static bool in_any_order(const struct ordered_link *a UNUSED, const struct ordered_link *b UNUSED)
{
    return false;
}

/* Checks the namespace's limit on created queues. It only asks, so the usage is released at
 * once. */
static bool is_within_limits(struct shim *shim, const struct application *provisional,
                             struct error *err)
{
    struct queue_view view;
    if (core_find_queue(shim->core, provisional->record->queue, &view) &&
        view.origin == QUEUE_CONFIGURED)
        return true;
    struct limit_usage *limit_usage = NULL;
    bool is_given = namespace_limit_request(
                        shim, &limit_usage,
                        &(struct limit_request){provisional->namespace,
                                                .created_queue = provisional->record->queue}) ||
                    error_set(err, "%s", namespace_limit_refusal(limit_usage));
    namespace_limit_release(shim, &limit_usage);
    return is_given;
}

static void place(struct forecast *forecast, struct identity who, struct queue_request request)
{
    struct shim *shim = forecast->review->shim;
    const struct placement *placement = &shim->policy->placement;
    struct application *provisional = &forecast->provisional;
    struct record *record = &forecast->provisional_record;
    record->who = who;
    if (!request.name)
        request = kueue_default_request(shim, provisional->namespace);
    forecast->provisional_request = request;
    struct placement_input input = application_placement_input(shim, provisional, &record->who);
    input.requested = request.name;
    input.needs_local_queue |=
        kueue_needs_label(shim, forecast->pod.facts.labels, &forecast->owners);
    struct error err;
    if (!queue_request_resolve(shim, &input, &request, false, record, &err) ||
        !is_within_limits(shim, provisional, &err)) {
        provisional->progress->refusal =
            application_describe_refusal(provisional, &request, err.text);
    } else if (record->requested && !forecast_lacks_object(forecast)) {
        SCOPED_TEXT char *cause = placement_explain_override(placement, shim->core, &input);
        review_warn(forecast->review, "it asks for queue %.200s, but will be put in %s: %s",
                    request.name, record->queue, cause);
    }
}

static struct application *make_provisional(struct forecast *forecast, const char *name)
{
    forecast->provisional = (struct application){.namespace = forecast->review->namespace,
                                                 .name = name,
                                                 .progress = &forecast->provisional_progress,
                                                 .record = &forecast->provisional_record,
                                                 .request = &forecast->provisional_request};
    return &forecast->provisional;
}

static void find_application(struct forecast *forecast)
{
    struct review *review = forecast->review;
    struct pod *pod = &forecast->pod;
    const struct membership *membership = &pod->facts.common->membership;
    /* A pod that is an application by itself may only be replacing one of the same name, so it
     * joins nothing. */
    if (!forecast->joined && (membership->is_named || pod->facts.common->controlled))
        forecast->joined = membership_predict(review->shim, pod);
    const struct application *joined = forecast->application = forecast->joined;
    if (has_chosen(joined))
        return;
    struct application *provisional =
        make_provisional(forecast, joined ? joined->name : membership->application);
    if (joined)
        provisional->progress->app_objects = application_progress(joined)->app_objects;
    provisional->pods = &forecast->provisional_pods;
    ordered_insert(&provisional->pods->members, &pod->member, in_any_order);
    forecast->application = provisional;
    place(forecast, application_identity(review->shim, provisional), own_request(forecast));
}

void forecast_place_job(struct forecast *forecast, struct review *review, struct job *job)
{
    struct shim *shim = review->shim;
    *forecast = (struct forecast){review, .owners = job_and_owners(shim, job)};
    struct application *provisional = job->application =
        make_provisional(forecast, job->object.name);
    forecast->application = provisional;
    if (!job->sets.count)
        return;
    /* The rules read the labels and the service account of the first pod set. */
    forecast->pod.facts = *POD_FACTS_OF(job->sets.items);
    provisional->pods = &forecast->provisional_pods;
    ordered_insert(&provisional->pods->members, &forecast->pod.member, in_any_order);
    struct identity who = {0};
    if (shim->policy->trust_user_annotation)
        identity_copy(&who, &review->who);
    else
        who.user = atom_new(NOBODY);
    place(forecast, who, job_queue_request(shim, job, &forecast->owners));
}

bool forecast_lacks_object(const struct forecast *forecast)
{
    return forecast->pod.facts.common->membership.needs_object &&
           !application_has_object(forecast->application);
}

static void check_labels(const struct forecast *forecast)
{
    struct review *review = forecast->review;
    const struct application *application = forecast->application;
    struct queue_request request = own_request(forecast);
    SCOPED_TEXT char *conflict =
        application_describe_conflict(review->shim, application, &forecast->pod, &forecast->owners);
    if (conflict)
        review_warn(review, "%s", conflict);
    bool is_inherited = request.owner && request.owner != &forecast->workload;
    if (application != forecast->joined || !application->record->queue || is_inherited ||
        application_matches_request(review->shim, application, &request))
        return;
    review->cause = REFUSED_MISMATCH;
    if (review->shim->policy->placement.strict)
        application_describe_mismatch(application, &request, &review->refusal);
    else
        review_warn(review,
                    "it names queue %.200s, but will run in %s, the queue of its application %s",
                    request.name, application->record->queue, application->name);
}

void forecast_place(struct forecast *forecast)
{
    find_application(forecast);
    if (forecast_lacks_object(forecast))
        forecast->review->awaits_object = own_request(forecast).name != NULL;
    else
        check_labels(forecast);
}

/* The Event goes to the application's first pod, its object, or else the pod's owner. */
void forecast_note_refusal(const struct forecast *forecast)
{
    struct review *review = forecast->review;
    if (!review->refusal.size || review->is_dry_run || review_waits(review) || review->is_template)
        return;
    const struct application *joined = forecast->joined;
    const struct object *about = joined ? (struct object *)application_leader(joined) : NULL;
    if (!about && joined)
        about = (struct object *)application_object_of(joined);
    if (!about && forecast->pod.facts.common->owner.name)
        about =
            owner_find(&review->shim->store, review->namespace, &forecast->pod.facts.common->owner);
    refusals_note(review->shim, review->namespace, forecast->application->name, about,
                  review->refusal.data);
}

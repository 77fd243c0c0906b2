/* Enforces quota on pods that get a node, or grow, without the scheduler. They cannot wait in a
 * queue, so they are refused if there is no room. */
#include "base/text.h"
#include "shim/admission/forecast.h"
#include "shim/admission/promises.h"
#include "shim/apps/kueue.h"
#include "shim/apps/placement.h"
#include "shim/devices/claim_user.h"
#include "shim/pods/unreadable.h"

/* Sets quota aside for `pod`, or refuses it. */
static void check_quota(struct review *review, const struct application *application,
                        const struct pod *pod, const char *uid, struct promise_spec spec)
{
    const struct namespace_object *namespace = application_namespace(review->shim, application);
    const struct record *record = application->record;
    SCOPED_TEXT char *key = object_key(review->namespace, application->name);
    /* All pods of one application count once against max_applications. */
    atom_t revision_group = atom_new(text_or(pod->facts.common->membership.revision_group, key));
    spec.app = (struct app_spec){.name = key,
                                 .queue = text_or(pod->charged_queue, record->queue),
                                 .restored = true,
                                 .revision_group = revision_group,
                                 .user = record->who.user,
                                 .groups = &record->who.groups};
    spec.joins = pod_rare(pod)->stray_app ? pod_rare(pod)->stray_app : application->app;
    spec.quota_source = namespace && !application_refusal(application) ? review->namespace : NULL;
    spec.queue_quota = namespace ? &namespace->facts.quota : NULL;
    bool is_final = review->options->validates && !review->is_dry_run;
    review->cause = REFUSED_OVER_QUOTA;
    if (!promises_make(review->shim, is_final ? uid : NULL, review->old, &spec, &review->refusal) &&
        !spec.before)
        buffer_printf(&review->refusal,
                      ". To wait for room, a pod needs schedulerName: %s and no nodeName",
                      review->shim->policy->scheduler_names.items[0]);
    atom_drop(revision_group);
}

void review_bypass(struct forecast *forecast, const char *uid, atom_t node)
{
    struct review *review = forecast->review;
    const struct application *application = forecast->application;
    struct pod *pod = &forecast->pod;
    const char *fault = text_or(faults_first_error(&forecast->faults), pod->facts.common->excess);
    review->awaits_object |= forecast->owners.incomplete || forecast_lacks_object(forecast) ||
                             !application_namespace(review->shim, application);
    if (review_waits(review) || review->refusal.size)
        return;
    review->cause = REFUSED_REJECTED;
    pod->application = (struct application *)application;
    if (unreadable_check(review->shim, pod->application, &pod->facts, &review->refusal))
        return;
    struct requirements *requirements =
        pod_claims_foresee(review->shim, review->namespace, &pod->facts);
    if (forecast_lacks_object(forecast))
        buffer_printf(&review->refusal, "there is no Application %s in namespace %s",
                      application->name, review->namespace);
    else if (fault || application_refusal(application))
        buffer_add(&review->refusal, text_or(application_refusal(application), fault));
    else if (application->gang_failed)
        buffer_printf(&review->refusal, "the gang of application %s has failed", application->name);
    else if (kueue_stop_of(review->shim, application))
        kueue_describe_stop(review->shim, application, &review->refusal);
    else
        check_quota(review, application, pod, uid,
                    (struct promise_spec){.requirements = requirements, .node = node});
    requirements_drop(requirements);
}

/* Returns the stored pod. If the watch has not shown it yet, refuses the review and returns
 * NULL. */
static struct pod *find_stored(struct review *review)
{
    struct pod *pod =
        store_find(&review->shim->store, KIND_POD, review->namespace, review_name(review));
    const char *uid = tree_text_at(review->object, "metadata.uid");
    if (pod && (text_is_empty(uid) || text_equal(uid, pod->object.uid)))
        return pod;
    review->awaits_object = true;
    review_refuse(review, REFUSED_REJECTED, "monoq has not seen this pod yet; try again");
    return NULL;
}

/* The server copies a Binding's annotations onto its pod, which could move the pod to another queue
 * after this check. */
static bool relabels(const struct tree *binding)
{
    SCOPED(queue_labels_clear) struct queue_labels queues = {0};
    SCOPED(membership_clear) struct membership membership = {0};
    queue_labels_read(tree_get(binding, "metadata"), &queues);
    membership_read(binding, &membership);
    bool names_any = membership.is_named || object_annotation(binding, MIRROR_ANNOTATION);
    for (enum queue_spelling i = 0; i < QUEUE_SPELLINGS; i++)
        names_any |= queues.names[i] != NULL;
    return names_any;
}

void review_binding(struct review *review)
{
    const struct pod *stored = find_stored(review);
    if (!stored || stored->facts.node)
        return;
    if (relabels(review->object)) {
        review_refuse(review, REFUSED_MISMATCH, "a Binding may not name a queue or an application");
        return;
    }
    /* The pod is already charged there; see shim/pods/inherited.h. */
    if (stored->chosen_node &&
        text_equal(stored->chosen_node, tree_text_at(review->object, "target.name")))
        return;
    SCOPED(forecast_clear) struct forecast forecast;
    forecast_borrow(&forecast, review, stored);
    forecast_place(&forecast);
    atom_t node = atom_new(text_or(tree_text_at(review->object, "target.name"), NULL));
    review_bypass(&forecast, stored->object.uid, node);
    atom_drop(node);
    forecast_note_refusal(&forecast);
}

void review_resize(struct review *review)
{
    const struct pod *stored = tree_at(review->pod, "spec.nodeName") ? find_stored(review) : NULL;
    review->awaits_object |= stored && !stored->facts.node;
    if (!stored || review_waits(review))
        return;
    /* Its Binding was judged at the old size, and what it grows from is not charged yet. */
    if (!pod_node(stored))
        review_refuse(review, REFUSED_REJECTED,
                      "monoq has not seen this pod's node yet; try again");
    if (!pod_node(stored) || !stored->info || !stored->application ||
        !stored->application->record->queue)
        return;
    SCOPED(forecast_clear) struct forecast forecast;
    forecast_read(&forecast, review);
    check_quota(review, stored->application, stored, stored->object.uid,
                (struct promise_spec){.requirements = forecast.pod.facts.common->requirements,
                                      .node = pod_node(stored),
                                      .before = stored->info});
}

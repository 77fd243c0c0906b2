/* Decides whether the webhook warns about or refuses a new Application, pod or template. */
#include "base/text.h"
#include "shim/admission/forecast.h"

void review_application(struct review *review)
{
    const char *name = review_name(review);
    struct application_object app_object = {{KIND_APPLICATION}};
    SCOPED(faults_clear) struct faults faults = {0};
    store_read_facts(&review->shim->store, KIND_APPLICATION, review->patched, &faults,
                     &app_object.facts);
    bool is_final = false;
    SCOPED_TEXT char *refusal =
        application_predict(review->shim, review->namespace, name, &app_object, &is_final);
    review->cause = REFUSED_REJECTED;
    if (faults.errors)
        buffer_printf(&review->refusal, "Application %s cannot be read: %s", name,
                      faults_first_error(&faults));
    else if (refusal && is_final)
        buffer_add(&review->refusal, refusal);
    else if (refusal)
        review_warn(review, "%s", refusal);
    application_object_handler.clear(&app_object.facts);
}

static bool passes_for_exempt(struct review *review)
{
    bool is_mirror = !review->is_template && object_annotation(review->pod, MIRROR_ANNOTATION);
    if (is_mirror)
        review_refuse(
            review, REFUSED_REJECTED,
            "only a kubelet creates mirror pods; remove the annotation " MIRROR_ANNOTATION);
    return is_mirror;
}

void review_warn_of_scheduler(struct review *review, const char *name)
{
    review_warn(
        review,
        "its schedulerName is %.253s, so monoq will not schedule it, and it waits for "
        "ever unless that scheduler runs; use %s, or have the name added to scheduler_names",
        name, review->shim->policy->scheduler_names.items[0]);
}

/* Nothing else tells the submitter of a field that the reader ignores. */
static void pass_on_warnings(struct review *review, const struct faults *faults)
{
    VEC_EACH (each, &faults->kept) {
        SCOPED_TEXT char *text = fault_unmarked(each->text);
        if (each->is_warning && !review->options->validates)
            review_warn(review, "%s", text);
    }
}

void review_pod(struct review *review)
{
    bool is_for_monoq = review_is_for_monoq(review),
         has_node = !text_is_empty(tree_text_at(review->pod, "spec.nodeName")),
         bypasses = !review->is_template && (has_node || !is_for_monoq);
    /* Skip a controller's pods. Nobody reads its warnings, and the scheduler will give the pods
     * their reasons. */
    if (passes_for_exempt(review) ||
        (!bypasses && (review->is_trusted || review->options->validates)))
        return;
    SCOPED(forecast_clear) struct forecast forecast;
    forecast_read(&forecast, review);
    forecast_place(&forecast);
    pass_on_warnings(review, &forecast.faults);
    if (is_for_monoq || bypasses)
        review_pod_time_limit(&forecast);
    if (bypasses && !review->refusal.size)
        review_bypass(&forecast, tree_text_at(review->object, "metadata.uid"),
                      forecast.pod.facts.node);
    else if (application_refusal(forecast.application) && !forecast_lacks_object(&forecast))
        review_warn(review, "it will wait: %s", application_refusal(forecast.application));
    if (!is_for_monoq && !has_node)
        review_warn_of_scheduler(review, forecast.pod.facts.common->scheduler);
    forecast_note_refusal(&forecast);
}

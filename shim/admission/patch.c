/* Edits a pod or template: sets the stamp, its seal and the scheduler's name, and removes copied
 * records. */
#include "base/text.h"
#include "shim/admission/forecast.h"
#include "shim/admission/review.h"
#include "shim/decode/flavors.h"
#include "shim/decode/stamp.h"
#include "shim/pods/pod_updates.h"

#define DEFAULT_SCHEDULER "default-scheduler"

void set_annotation(struct tree *object, const char *key, const char *value)
{
    if (text_equal(object_annotation(object, key), value))
        return;
    struct tree *annotations = tree_ensure(object, "metadata.annotations", TREE_MAP);
    if (value)
        tree_set_text(annotations, key, value);
    else
        tree_unset(annotations, key);
}

static const char *scheduler_of(const struct tree *pod)
{
    return text_or(tree_text_at(pod, "spec.schedulerName"), DEFAULT_SCHEDULER);
}

static void set_scheduler(struct review *review, const char *name)
{
    struct tree *spec = tree_get(review->patched, "spec");
    if (spec && !text_equal(name, scheduler_of(review->patched)))
        tree_set_text(spec, "schedulerName", name);
}

static const char *own_scheduler(const struct review *review)
{
    const struct policy *policy = review->shim->policy;
    return policy ? policy->scheduler_names.items[0] : "monoq";
}

static bool is_own_scheduler(const struct review *review, const char *name)
{
    const struct policy *policy = review->shim->policy;
    return policy && VEC_ANY(own, &policy->scheduler_names, text_equal(*own, name));
}

/* The name "monoq" is replaced too. The chart's admission policy sets it first, and may not know
 * that this scheduler has another name. */
bool review_takes_scheduler(const struct review *review, const char *name)
{
    return is_own_scheduler(review, name) ||
           words_find(WORDS(DEFAULT_SCHEDULER, "monoq"), name) >= 0;
}

bool review_is_for_monoq(const struct review *review)
{
    return is_own_scheduler(review, scheduler_of(review->patched));
}

void review_give_to_monoq(struct review *review)
{
    if (!review_is_for_monoq(review) && review_takes_scheduler(review, scheduler_of(review->pod)))
        set_scheduler(review, own_scheduler(review));
}

/* Hashes the template without what the webhook adds, so that replacing an object with its original
 * manifest starts no rollout. */
static uint64_t hash_template(const struct review *review, const struct tree *template)
{
    SCOPED_TREE struct tree *copy = tree_add_copy(NULL, NULL, template);
    struct tree *annotations = tree_at(copy, "metadata.annotations"),
                *spec = tree_get(copy, "spec");
    if (annotations) {
        tree_unset(annotations, STAMP);
        tree_unset(annotations, STAMP_SEAL);
    }
    if (spec &&
        words_find(WORDS(DEFAULT_SCHEDULER, own_scheduler(review)), scheduler_of(template)) >= 0)
        tree_unset(spec, "schedulerName");
    return tree_hash(copy);
}

static bool keeps_template(const struct review *review)
{
    /* A Job's template can change only in where its pods may go. */
    return review->old_pod &&
           (review->kind == KIND_JOB ||
            hash_template(review, review->pod) == hash_template(review, review->old_pod));
}

/* A Job is queued only if its template names monoq, so a CronJob's runs get the name too. */
static bool sets_scheduler(const struct review *review)
{
    return review->kind == KIND_POD || review->kind == KIND_JOB ||
           (review->is_template && !review->is_trusted);
}

static void restore_additions(struct review *review)
{
    if (sets_scheduler(review) && text_equal(scheduler_of(review->pod), DEFAULT_SCHEDULER))
        set_scheduler(review, scheduler_of(review->old_pod));
    if (review->is_trusted)
        return;
    set_annotation(review->patched, STAMP, object_annotation(review->old_pod, STAMP));
    set_annotation(review->patched, STAMP_SEAL, object_annotation(review->old_pod, STAMP_SEAL));
}

/* Seals the template only for kinds whose template can be edited, and which the scheduler
 * watches. */
static void seal(struct review *review)
{
    enum kind kind = review->kind;
    bool needs_seal = kind == KIND_CRON_JOB || (kind_is_workload(kind) && kind != KIND_JOB);
    SCOPED_TEXT char *digest = needs_seal ? stamp_seal(kind, review->patched) : NULL;
    set_annotation(review->patched, STAMP_SEAL, digest);
}

static bool claims_another(const struct review *review)
{
    SCOPED(identity_clear) struct identity claimed = {0};
    identity_read_claimed(tree_get(review->pod, "metadata"), &claimed);
    bool differs = claimed.user != review->who.user;
    VEC_EACH (group, &claimed.groups)
        differs |= !atoms_have(&review->who.groups, *group);
    return differs && object_annotation(review->pod, STAMP);
}

static void stamp(struct review *review)
{
    /* No warning on an update, since every edit arrives with the last editor's stamp; and none to
     * an operator, which copies its job's. */
    if (!review->old && !object_controller(review->object) && claims_another(review))
        review_warn(review,
                    "the annotation " STAMP " named someone other than you, or groups that are not "
                    "yours; it now names you, %s",
                    review->who.user);
    SCOPED_TEXT char *text = stamp_format(&review->who);
    set_annotation(review->patched, STAMP, text);
    seal(review);
}

/* Templates that a controller made stay as they are, or it would not recognise its own ReplicaSets.
 * A CronJob's Job is checked and sealed anew here, so that other webhooks' changes cannot break its
 * seal. */
static void pass_on_stamp(struct review *review)
{
    if (!review->is_template || !object_annotation(review->pod, STAMP_SEAL))
        return;
    if (!object_controller(review->object) ||
        (review->kind == KIND_JOB ? !stamp_is_stale(KIND_JOB, review->object)
                                  : review->kind != KIND_REPLICA_SET))
        seal(review);
}

void review_stamp_job(struct review *review)
{
    review->pod = review->object;
    review->patched = review->result;
    if (review->old)
        set_annotation(review->result, STAMP, object_annotation(review->old, STAMP));
    else if (!review->is_trusted)
        stamp(review);
}

static void add_updates_of_checks(struct review *review)
{
    const struct policy *policy = review->shim->policy;
    if (!policy || !policy->directory.checks.count)
        return;
    SCOPED(forecast_clear) struct forecast forecast;
    forecast_read(&forecast, review);
    SCOPED_TREE struct tree *updates =
        pod_updates_of(job_above(review->shim, &forecast.pod), &forecast.pod);
    pod_updates_merge(review->patched, updates);
}

bool review_patch(struct review *review)
{
    bool is_pod = review->kind == KIND_POD;
    if (review->old && (!review->is_template || keeps_template(review))) {
        if (review->is_template)
            restore_additions(review);
        return false;
    }
    if (review->is_trusted)
        pass_on_stamp(review);
    else
        stamp(review);
    /* A copy of a running pod, as from a backup or `kubectl debug`, brings its records along, for
     * which the chart's admission policy would refuse it. */
    for (const char *const *key =
             WORDS(ASSIGNED_QUEUE, ASSIGNMENT, ASSIGNED_FLAVORS, TIME_RECORD, DETACHED);
         is_pod && *key; key++)
        set_annotation(review->patched, *key, NULL);
    if (sets_scheduler(review))
        review_give_to_monoq(review);
    if (is_pod)
        add_updates_of_checks(review);
    return true;
}

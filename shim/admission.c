#include "shim/admission.h"

#include "base/encoding.h"
#include "base/field.h"
#include "base/json.h"
#include "base/text.h"
#include "shim/application.h"
#include "shim/flavors.h"
#include "shim/state.h"

#define STAMP YUNIKORN "user.info"

struct review {
    struct shim *shim;
    const char *kind, *namespace;
    const struct tree *object, *old;
    const struct tree *pod, *old_pod; /* The pod or template; for an Application, itself. */
    const char *pointer;              /* To that, for a JSON patch. */
    struct identity who;
    struct tree *patch;
    struct buffer refusal, warning;
};

static void review_clear(struct review *review)
{
    identity_clear(&review->who);
    tree_free(review->patch);
    buffer_clear(&review->refusal);
    buffer_clear(&review->warning);
}

static bool find_pod(struct review *review)
{
    static const char *const places[][3] = {
        {"Pod", NULL, ""},
        {"Application", NULL, ""},
        {"CronJob", "spec.jobTemplate.spec.template", "/spec/jobTemplate/spec/template"},
        {NULL, "spec.template", "/spec/template"},
    };
    size_t i = 0;
    while (places[i][0] && !text_equal(places[i][0], review->kind))
        i++;
    review->pod = places[i][1] ? tree_at(review->object, places[i][1]) : review->object;
    review->old_pod = places[i][1] ? tree_at(review->old, places[i][1]) : review->old;
    review->pointer = places[i][2];
    return tree_is(review->pod, TREE_MAP);
}

static bool is_trusted(const struct review *review, const atoms_t *trusted)
{
    const char *user = review->who.user;
    return text_starts(user, "system:serviceaccount:kube-system:") ||
           text_equal(user, "system:kube-controller-manager") || atoms_have(trusted, user);
}

static struct tree *add_step(struct review *review, const char *op, const char *below)
{
    struct tree *step = tree_add_map(review->patch, NULL);
    SCOPED_TEXT char *path = xasprintf("%s%s", review->pointer, below);
    tree_add_text(step, "op", op);
    tree_add_text(step, "path", path);
    return step;
}

static const char *stamp_of(const struct tree *pod)
{
    return object_annotation(pod, STAMP);
}

/* The admission policy compares this text, so its form is fixed. */
static char *format_stamp(const struct identity *who)
{
    SCOPED_TREE struct tree *map = tree_add_map(NULL, NULL);
    tree_add_text(map, "user", who->user);
    struct tree *groups = tree_add_list(map, "groups");
    VEC_EACH (group, &who->groups)
        tree_add_text(groups, NULL, *group);
    struct buffer text = {0};
    json_write(map, &text);
    return buffer_take(&text);
}

static bool is_forged(const struct review *review)
{
    SCOPED(identity_clear) struct identity claimed = {0};
    identity_read_claimed(tree_get(review->pod, "metadata"), &claimed);
    bool forged = claimed.user != review->who.user;
    VEC_EACH (group, &claimed.groups)
        forged |= !atoms_have(&review->who.groups, *group);
    return stamp_of(review->pod) && forged;
}

/* The whole map is replaced, since adding a key to an absent one fails the request. */
static void set_annotations(struct review *review, const char *stamp)
{
    const struct tree *given = tree_at(review->pod, "metadata.annotations");
    SCOPED_TREE struct tree *wanted =
        tree_is(given, TREE_MAP) ? tree_add_copy(NULL, NULL, given) : tree_add_map(NULL, NULL);
    tree_unset(wanted, STAMP);
    if (stamp)
        tree_add_text(wanted, STAMP, stamp);
    /* A copy of a running pod, as from a backup or `kubectl debug`, brings its record along. */
    for (const char *const *key = WORDS(ASSIGNED_QUEUE, ASSIGNMENT, ASSIGNED_FLAVORS);
         text_equal(review->kind, "Pod") && *key; key++)
        tree_unset(wanted, *key);
    if (tree_count(wanted) == tree_count(given) && text_equal(stamp, stamp_of(review->pod)))
        return;
    if (!tree_get(review->pod, "metadata"))
        tree_add_map(add_step(review, "add", "/metadata"), "value");
    tree_add_copy(add_step(review, "add", "/metadata/annotations"), "value", wanted);
}

static const char *scheduler_of(const struct tree *pod)
{
    return text_or(tree_text_at(pod, "spec.schedulerName"), "default-scheduler");
}

static void set_scheduler(struct review *review, const char *name)
{
    if (tree_get(review->pod, "spec") && !text_equal(name, scheduler_of(review->pod)))
        tree_add_text(add_step(review, "add", "/spec/schedulerName"), "value", name);
}

/* The scheduler that the pod is to have. */
static const char *choose_scheduler(const struct review *review)
{
    const atoms_t *names = &review->shim->policy->scheduler_names;
    const char *given = scheduler_of(review->pod);
    VEC_EACH (name, names) {
        if (text_equal(*name, given))
            return given;
    }
    return text_equal(given, "default-scheduler") ? names->items[0] : given;
}

/* What we add ourselves does not count, so that replacing an object with the manifest that it was
 * made from starts no rollout. */
static uint64_t hash_template(const struct review *review, const struct tree *template)
{
    SCOPED_TREE struct tree *copy = tree_add_copy(NULL, NULL, template);
    struct tree *annotations = tree_at(copy, "metadata.annotations"),
                *spec = tree_get(copy, "spec");
    const char *scheduler = scheduler_of(template);
    if (annotations)
        tree_unset(annotations, STAMP);
    if (spec && (text_equal(scheduler, "default-scheduler") ||
                 text_equal(scheduler, review->shim->policy->scheduler_names.items[0])))
        tree_unset(spec, "schedulerName");
    return tree_hash(copy);
}

static bool keeps_template(const struct review *review)
{
    /* A Job's can change only in where its pods may go. */
    return review->old_pod &&
           (text_equal(review->kind, "Job") ||
            hash_template(review, review->pod) == hash_template(review, review->old_pod));
}

static void judge_application(struct review *review, const char *name)
{
    struct declaration declaration = {{KIND_APPLICATION}};
    SCOPED(faults_clear) struct faults faults = {0};
    store_read_facts(&review->shim->store, KIND_APPLICATION, review->object, &faults,
                     &declaration.facts);
    identity_copy(&declaration.facts.claimed, &review->who);
    atom_t namespace = atom_new(review->namespace);
    bool is_final = false;
    SCOPED_TEXT char *refusal =
        application_foresee(review->shim, namespace, name, &declaration, &is_final);
    if (faults.errors)
        buffer_printf(&review->refusal, "Application %s cannot be read: %s", name,
                      faults_first_error(&faults));
    else if (refusal)
        buffer_add(is_final ? &review->refusal : &review->warning, refusal);
    atom_drop(namespace);
    handler_of(KIND_APPLICATION)->clear(&declaration.facts);
}

/* False if its Application is not there. */
static bool judge_queue(struct review *review)
{
    struct shim *shim = review->shim;
    struct membership membership = {0};
    struct queue_request request = {0};
    membership_read(review->pod, &membership);
    queue_request_read(tree_get(review->pod, "metadata"), &request);
    queue_request_read(tree_get(review->object, "metadata"), &request);
    SCOPED_TEXT char *key = object_key(review->namespace, membership.application);
    /* A pod that is an application by itself may only be replacing a namesake. */
    const struct application *application =
        request.name && membership.is_named ? map_get(&shim->applications, key) : NULL;
    bool lacks_object =
        membership.needs_object && !(application && application->declarations.count);
    /* Until an application has a request or has started, its first pod chooses. */
    bool has_chosen =
        application && application->record.queue &&
        (application->pinned || application->request.name || application->members.count);
    if (has_chosen && !lacks_object && shim->policy->placement.strict &&
        !application_answers_to(shim, application, &request))
        application_describe_mismatch(application, &request, &review->refusal);
    bool is_known = !request.name || !lacks_object;
    atom_drop(membership.application);
    atom_drop(membership.workload);
    atom_drop(request.name);
    return is_known;
}

static void refuse_forgery(struct review *review)
{
    buffer_printf(&review->refusal,
                  "the annotation " STAMP " names someone other than you, %s, or groups that are "
                  "not yours; remove it, and monoq fills it in",
                  review->who.user);
}

/* False if it is worth another try. */
static bool review_submission(struct review *review)
{
    bool is_application = text_equal(review->kind, "Application"), is_known = true;
    if (review->old && (!*review->pointer || keeps_template(review))) {
        if (*review->pointer && text_equal(scheduler_of(review->pod), "default-scheduler") &&
            !text_equal(scheduler_of(review->old_pod), "default-scheduler") &&
            !text_equal(review->kind, "Job"))
            set_scheduler(review, scheduler_of(review->old_pod));
        if (*review->pointer)
            set_annotations(review, stamp_of(review->old_pod));
        return true;
    }
    /* In an update it is simply replaced, as a rollback brings back an earlier editor's. */
    if (!review->old && is_forged(review))
        refuse_forgery(review);
    else if (is_application)
        judge_application(review, text_or(tree_text_at(review->object, "metadata.name"), ""));
    else
        is_known = judge_queue(review);
    SCOPED_TEXT char *stamp = format_stamp(&review->who);
    set_annotations(review, stamp);
    if (!is_application)
        set_scheduler(review, choose_scheduler(review));
    return is_known;
}

static void write_response(const struct review *review, struct tree *response)
{
    tree_add_bool(response, "allowed", !review->refusal.size);
    if (review->refusal.size) {
        struct tree *status = tree_add_map(response, "status");
        tree_add_int(status, "code", 403);
        tree_add_text(status, "message", review->refusal.data);
        return;
    }
    if (review->warning.size) {
        SCOPED_BUFFER struct buffer printable = {0};
        buffer_add_printable(&printable, review->warning.data);
        tree_add_text(tree_add_list(response, "warnings"), NULL, printable.data);
    }
    if (review->patch->first) {
        SCOPED_BUFFER struct buffer text = {0};
        json_write(review->patch, &text);
        SCOPED_TEXT char *encoded = base64_encode(text.data);
        tree_add_text(response, "patchType", "JSONPatch");
        tree_add_text(response, "patch", encoded);
    }
}

bool shim_admit(struct shim *shim, const struct tree *request,
                const struct admission_options *options, struct tree *response)
{
    SCOPED(review_clear)
    struct review review = {shim,
                            tree_text_at(request, "kind.kind"),
                            text_or(tree_text(tree_get(request, "namespace")), "default"),
                            tree_get(request, "object"),
                            tree_get(request, "oldObject"),
                            .patch = tree_add_list(NULL, NULL)};
    review.who.user = atom_new(text_or(tree_text_at(request, "userInfo.username"), NOBODY));
    TREE_EACH (group, tree_at(request, "userInfo.groups"))
        atoms_add(&review.who.groups, text_or(tree_text(group), ""));
    bool is_exempt = text_equal(review.namespace, "kube-system") ||
                     text_equal(review.namespace, shim->options.namespace) ||
                     !text_is_empty(tree_text(tree_get(request, "subResource"))) ||
                     !find_pod(&review);
    bool is_new_pod = text_equal(review.kind, "Pod") && !review.old;
    if (!is_exempt && !is_trusted(&review, options->trusted)) {
        if (!review_submission(&review) && !options->is_last_try)
            return false;
    } else if (!is_exempt && is_new_pod) {
        /* A controller's templates stay as they are, or it would not know its own ReplicaSets. */
        set_annotations(&review, stamp_of(review.pod));
        set_scheduler(&review, choose_scheduler(&review));
    }
    write_response(&review, response);
    return true;
}

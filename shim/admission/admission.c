#include "base/doc/encoding.h"
#include "base/doc/json_patch.h"
#include "base/text.h"
#include "shim/admission/review.h"
#include "shim/apps/governance.h"
#include "shim/config/config.h"

static void review_clear(struct review *review)
{
    atom_drop(review->namespace);
    identity_clear(&review->who);
    tree_free(review->result);
    atoms_clear(&review->warnings);
    buffer_clear(&review->refusal);
}

void review_warn(struct review *review, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    SCOPED_BUFFER struct buffer printable = {0};
    buffer_add_printable(&printable, text);
    if (!VEC_ANY(earlier, &review->warnings, text_equal(*earlier, buffer_text(&printable))))
        atoms_add(&review->warnings, buffer_text(&printable));
}

void review_refuse(struct review *review, enum refusal_cause cause, const char *message)
{
    review->cause = cause;
    buffer_add(&review->refusal, message);
}

const char *review_name(const struct review *review)
{
    return text_or(tree_text_at(review->object, "metadata.name"),
                   text_or(tree_text_at(review->object, "metadata.generateName"), ""));
}

bool review_waits(const struct review *review)
{
    return review->awaits_object && !review->options->is_last_try;
}

static bool is_core_kind(const struct review *review, const char *name)
{
    return text_equal(tree_text_at(review->object, "apiVersion"), "v1") &&
           text_equal(tree_text_at(review->object, "kind"), name);
}

static const char *template_path(const struct review *review)
{
    if (review->kind == KIND_CRON_JOB)
        return "spec.jobTemplate.spec.template";
    return kind_is_workload(review->kind) || is_core_kind(review, "ReplicationController")
               ? "spec.template"
               : NULL;
}

static bool find_pod(struct review *review)
{
    const char *path = template_path(review);
    if (!path && review->kind != KIND_POD && review->kind != KIND_APPLICATION)
        return false;
    review->is_template = path != NULL;
    review->pod = path ? tree_at(review->object, path) : review->object;
    review->old_pod = path ? tree_at(review->old, path) : review->old;
    review->patched = path ? tree_at(review->result, path) : review->result;
    return tree_is(review->pod, TREE_MAP);
}

static bool is_trusted(const struct review *review)
{
    const char *user = review->who.user;
    return text_starts(user, "system:serviceaccount:kube-system:") ||
           text_equal(user, "system:kube-controller-manager") ||
           atoms_have(review->options->trusted, user);
}

/* monoq's demand pods and a kubelet's mirror pods are recognised by their sender, since anyone can
 * copy their labels. */
static bool is_exempt_sender(const struct review *review)
{
    SCOPED_TEXT char *monoq =
        xasprintf("system:serviceaccount:%s:monoq", review->shim->options.namespace);
    return text_equal(review->who.user, monoq) ||
           (text_starts(review->who.user, "system:node:") &&
            object_annotation(review->object, MIRROR_ANNOTATION));
}

static void review_config_map(struct review *review)
{
    const struct tree *object = review->object, *old = review->old;
    const char *name = tree_text_at(object, "metadata.name");
    bool keeps_data =
        old && tree_hash(tree_get(object, "data")) == tree_hash(tree_get(old, "data")) &&
        tree_hash(tree_get(object, "binaryData")) == tree_hash(tree_get(old, "binaryData"));
    if (keeps_data || !shim_is_config_map_name(name) ||
        !text_equal(review->namespace, review->shim->options.namespace))
        return;
    SCOPED_TEXT char *errors = config_predict(review->shim, object);
    review->cause = REFUSED_CONFIGURATION;
    if (errors)
        buffer_printf(&review->refusal, "monoq could not load this configuration:%s", errors);
}

static void review_submission(struct review *review)
{
    bool is_new = review->options->validates ? !review->old : review_patch(review);
    if (!is_new || !review->shim->policy)
        return;
    if (review->kind != KIND_APPLICATION)
        review_pod(review);
    else if (!review->is_trusted)
        review_application(review);
}

static void review_any_job(struct review *review)
{
    if (review->kind != KIND_JOB)
        review_stamp_job(review);
    else if (find_pod(review))
        review_submission(review);
    review_suspension(review);
    if (review->shim->policy)
        review_job(review);
}

static void dispatch(struct review *review, const char *subresource)
{
    bool has_policy = review->shim->policy != NULL;
    if (review->kind == KIND_CONFIG_MAP) {
        review_config_map(review);
    } else if (shim_exempts(review->shim, review->namespace) || is_exempt_sender(review)) {
        return;
    } else if (is_core_kind(review, "Binding")) {
        if (has_policy)
            review_binding(review);
    } else if (review->kind == KIND_POD && review->old) {
        if (has_policy && review->options->validates && find_pod(review))
            review_resize(review);
    } else if (kind_is_job(review->kind)) {
        if (text_is_empty(subresource) && !review->options->validates)
            review_any_job(review);
    } else if (text_is_empty(subresource) && find_pod(review)) {
        review_submission(review);
    }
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
    VEC_EACH (warning, &review->warnings)
        tree_add_text(tree_ensure(response, "warnings", TREE_LIST), NULL, *warning);
    SCOPED_TREE struct tree *patch =
        review->result ? json_patch_between(review->object, review->result) : NULL;
    if (tree_first(patch)) {
        SCOPED_BUFFER struct buffer text = {0};
        json_write(patch, &text);
        SCOPED_TEXT char *encoded = base64_encode(text.data);
        tree_add_text(response, "patchType", "JSONPatch");
        tree_add_text(response, "patch", encoded);
    }
}

void shim_mutate_job(struct shim *shim, enum kind kind, struct tree *job, const struct tree *old)
{
    SCOPED(review_clear)
    struct review review = {
        shim, .kind = kind,
        .namespace = atom_new(text_or(tree_text_at(job, "metadata.namespace"), "default")),
        .old = old, .result = job};
    review_suspension(&review);
    review.result = NULL;
}

void shim_mutate_pod(struct shim *shim, struct tree *pod)
{
    SCOPED(review_clear)
    struct review review = {shim, .namespace = atom_new(tree_text_at(pod, "metadata.namespace")),
                            .pod = pod, .patched = pod};
    if (shim->policy && shim_governs(shim, review.namespace))
        review_give_to_monoq(&review);
}

bool shim_admit(struct shim *shim, const struct tree *request,
                const struct admission_options *options, struct tree *response)
{
    const struct tree *object = tree_get(request, "object");
    SCOPED(review_clear)
    struct review review = {
        shim,
        options,
        kind_find(tree_text_at(object, "apiVersion"), tree_text_at(object, "kind")),
        atom_new(text_or(tree_text_at(request, "namespace"), "default")),
        object,
        tree_get(request, "oldObject"),
        .is_dry_run = text_equal(tree_text_at(request, "dryRun"), "true"),
        .result = tree_add_copy(NULL, NULL, object)};
    review.who.user = atom_new(text_or(tree_text_at(request, "userInfo.username"), NOBODY));
    TREE_EACH (group, tree_at(request, "userInfo.groups"))
        atoms_add(&review.who.groups, text_or(tree_text(group), ""));
    review.is_trusted = is_trusted(&review);
    dispatch(&review, tree_text_at(request, "subResource"));
    if (review_waits(&review))
        return false;
    if (review.refusal.size && !review.is_dry_run)
        journal_note_refusal(shim, review.cause);
    write_response(&review, response);
    return true;
}

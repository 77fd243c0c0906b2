#include "base/doc/encoding.h"
#include "base/text.h"
#include "shim/admission/review.h"
#include "shim/apps/governance.h"
#include "shim/config/config.h"

static void review_clear(struct review *review)
{
    atom_drop(review->namespace);
    identity_clear(&review->who);
    tree_free(review->patch);
    tree_free(review->patched);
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
    if (tree_is(review->pod, TREE_MAP))
        review->patched = tree_add_copy(NULL, NULL, review->pod);
    return review->patched != NULL;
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
    if (!text_equal(review->kind, "Application"))
        review_pod(review);
    else if (!review->is_trusted)
        review_application(review);
}

static void dispatch(struct review *review, const char *subresource)
{
    bool has_policy = review->shim->policy != NULL;
    if (text_equal(review->kind, "ConfigMap")) {
        review_config_map(review);
    } else if (shim_exempts(review->shim, review->namespace) || is_exempt_sender(review)) {
        return;
    } else if (text_equal(review->kind, "Binding")) {
        if (has_policy)
            review_binding(review);
    } else if (text_equal(review->kind, "Pod") && review->old) {
        if (has_policy && review->options->validates && find_pod(review))
            review_resize(review);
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
                            options,
                            tree_text_at(request, "kind.kind"),
                            atom_new(text_or(tree_text_at(request, "namespace"), "default")),
                            tree_get(request, "object"),
                            tree_get(request, "oldObject"),
                            .pointer = "",
                            .is_dry_run = text_equal(tree_text_at(request, "dryRun"), "true"),
                            .patch = tree_add_list(NULL, NULL)};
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

/* Compares what is installed with the manifests that this program was built with. */
#include "base/doc/yaml.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "shim/kube/channel.h"

/* The build makes these from the files of the same names in deploy/. */
extern const char monoq[], kueue_crds[];

struct comparison {
    struct doctor *doctor;
    struct tree *webhooks;  /* Those of monoq's that the cluster has, as a list. */
    struct tree *manifests; /* All of the chart's, as a list. */
};

struct tree *doctor_get(struct doctor *doctor, struct subject subject, const char *api,
                        const char *plural, bool *is_missing)
{
    SCOPED_BUFFER struct buffer path = {0};
    buffer_printf(&path, "/api%s/%s/", strchr(api, '/') ? "s" : "", api);
    if (subject.namespace)
        buffer_printf(&path, "namespaces/%s/", subject.namespace);
    buffer_printf(&path, "%s/", plural);
    path_add_escaped(&path, subject.name);
    struct error err;
    int status = 0;
    struct tree *object = client_get(doctor->client, path.data, &status, &err);
    *is_missing = status == 404;
    if (!object && !*is_missing)
        doctor_note_unread(doctor, subject, plural, status, err.text);
    return object;
}

const char *doctor_helm_release(const struct doctor *doctor)
{
    return object_annotation(doctor->own_deployment, "meta.helm.sh/release-name");
}

char *doctor_reinstall(const struct doctor *doctor, const char *without_helm)
{
    const char *release = doctor_helm_release(doctor);
    if (!release)
        return findings_command(&doctor->diagnosis.findings, "kubectl apply -f %s", without_helm);
    return findings_command(&doctor->diagnosis.findings,
                            "kubectl apply -f deploy/chart/crds && "
                            "helm upgrade %s deploy/chart -n %s --reset-then-reuse-values",
                            release, doctor->diagnosis.namespace);
}

/* Helm 4 refuses to undo another's edit without an option that Helm 3 lacks. */
char *doctor_undo_edit(const struct doctor *doctor)
{
    SCOPED_TEXT char *reinstall = doctor_reinstall(doctor, "deploy/monoq.yaml");
    return doctor_helm_release(doctor)
               ? xasprintf("%s --force-conflicts || (%s)", reinstall, reinstall)
               : xstrdup(reinstall);
}

const struct tree *doctor_first_lacking(const struct tree *wanted, const struct tree *found)
{
    if (tree_text(wanted))
        return text_equal(tree_text(wanted), tree_text(found)) ? NULL : wanted;
    if (!found && tree_first(wanted))
        return wanted;
    TREE_EACH (part, wanted) {
        const struct tree *lacking = part;
        if (wanted->kind == TREE_MAP) {
            lacking = text_equal(part->key, "description")
                          ? NULL
                          : doctor_first_lacking(part, tree_get(found, part->key));
        } else if (tree_get(part, "name")) {
            lacking =
                doctor_first_lacking(part, tree_find(found, "name", tree_text_at(part, "name")));
        } else {
            TREE_EACH (other, found)
                lacking = doctor_first_lacking(part, other) ? lacking : NULL;
        }
        if (lacking)
            return lacking;
    }
    return NULL;
}

static void check_definition(struct doctor *doctor, const struct tree *wanted, bool is_for_kueue)
{
    struct findings *findings = &doctor->diagnosis.findings;
    struct subject subject = {"CustomResourceDefinition", NULL,
                              tree_text_at(wanted, "metadata.name")};
    bool is_missing = false;
    SCOPED_TREE struct tree *found = doctor_get(doctor, subject, tree_text_at(wanted, "apiVersion"),
                                                "customresourcedefinitions", &is_missing);
    const struct tree *lacking =
        found ? doctor_first_lacking(tree_get(wanted, "spec"), tree_get(found, "spec")) : NULL;
    SCOPED_BUFFER struct buffer text = {0};
    buffer_add(&text, is_missing ? "it is missing" : "it is not this release's, and differs in ");
    if (lacking)
        tree_describe_path(lacking, &text);
    if (is_missing || lacking)
        findings_add(
            findings, is_for_kueue ? SEVERITY_WARNING : SEVERITY_ERROR, "definition", subject,
            findings_command(findings, is_for_kueue ? "monoq crds --kueue | kubectl apply -f -"
                                                    : "monoq crds | kubectl apply -f -"),
            "%s", text.data);
}

/* Whether the cluster's definition of ClusterQueue came from `monoq crds --kueue`, in any release.
 * Kueue's own has other words there, and must never be overwritten. */
static bool has_own_kueue_definitions(struct doctor *doctor)
{
    struct subject subject = {"CustomResourceDefinition", NULL, "clusterqueues." KUEUE_GROUP};
    SCOPED_TREE struct tree *found = doctor_get(doctor, subject, "apiextensions.k8s.io/v1",
                                                "customresourcedefinitions", &(bool){false});
    return text_equal(
        tree_text_at(tree_first(tree_at(found, "spec.versions")),
                     "schema.openAPIV3Schema.properties.spec.properties.cohort.description"),
        "The older spelling of cohortName.");
}

static void check_kueue_definition(struct tree *wanted, void *doctor)
{
    check_definition(doctor, wanted, true);
    tree_free(wanted);
}

static void check_webhooks(struct comparison *comparison, const struct tree *wanted,
                           const char *plural)
{
    struct doctor *doctor = comparison->doctor;
    struct subject subject = {tree_text_at(wanted, "kind"), NULL, "monoq"};
    bool is_missing = false;
    SCOPED_TREE struct tree *found =
        doctor_get(doctor, subject, tree_text_at(wanted, "apiVersion"), plural, &is_missing);
    TREE_EACH (webhook, found || is_missing ? tree_get(wanted, "webhooks") : NULL) {
        const char *name = tree_text_at(webhook, "name");
        const struct tree *own = tree_find(tree_get(found, "webhooks"), "name", name);
        tree_add_copy(comparison->webhooks, NULL, own);
        if (!own || doctor_first_lacking(tree_get(webhook, "rules"), tree_get(own, "rules")))
            findings_add(&doctor->diagnosis.findings, SEVERITY_ERROR, "webhook", subject,
                         own ? doctor_undo_edit(doctor)
                             : doctor_reinstall(doctor, "deploy/monoq.yaml"),
                         "the webhook %s %s, so work can pass by monoq", name,
                         own ? "lacks some of this release's rules" : "is missing");
    }
}

static bool serves_webhook(const struct tree *deployment)
{
    TREE_EACH (container, tree_at(deployment, "spec.template.spec.containers")) {
        TREE_EACH (argument, tree_get(container, "args")) {
            if (text_starts(text_or(tree_text(argument), ""), "--admission-listen"))
                return true;
        }
    }
    return false;
}

static void check_manifest(struct tree *manifest, void *context)
{
    struct comparison *comparison = context;
    struct doctor *doctor = comparison->doctor;
    SCOPED_TREE struct tree *wanted = manifest;
    tree_add_copy(comparison->manifests, NULL, wanted);
    TREE_EACH (item, tree_get(wanted, "items"))
        tree_add_copy(comparison->manifests, NULL, item);
    const char *kind = tree_text_at(wanted, "kind");
    bool admits = serves_webhook(doctor->own_deployment);
    if (text_equal(kind, "CustomResourceDefinition"))
        check_definition(doctor, wanted, false);
    else if (text_equal(kind, "MutatingWebhookConfiguration") && admits)
        check_webhooks(comparison, wanted, "mutatingwebhookconfigurations");
    else if (text_equal(kind, "ValidatingWebhookConfiguration") && admits)
        check_webhooks(comparison, wanted, "validatingwebhookconfigurations");
    else if (text_ends(kind, "Role") && text_equal(tree_text_at(wanted, "metadata.name"), "monoq"))
        doctor_check_rights(doctor, wanted);
}

static void check_replicas(struct doctor *doctor)
{
    struct findings *findings = &doctor->diagnosis.findings;
    const char *namespace = doctor->diagnosis.namespace;
    struct subject subject = {"Deployment", namespace, "monoq"};
    if (text_equal(tree_text_at(doctor->own_deployment, "spec.replicas"), "0"))
        findings_add(findings, SEVERITY_WARNING, "deployment", subject,
                     findings_kubectl(findings, "scale", KIND_DEPLOYMENT, namespace, "monoq",
                                      " --replicas=2"),
                     "it is scaled to no replicas, so unless monoq runs elsewhere, its pods wait");
    else if (text_equal(text_or(tree_text_at(doctor->own_deployment, "status.readyReplicas"), "0"),
                        "0"))
        findings_add(findings, SEVERITY_ERROR, "deployment", subject,
                     findings_command(findings,
                                      "kubectl -n %s describe pods -l app.kubernetes.io/name=monoq",
                                      namespace),
                     "none of its replicas is ready; their Events say why");
}

void doctor_check_installation(struct doctor *doctor)
{
    SCOPED_TREE struct tree *webhooks = tree_add_list(NULL, NULL);
    SCOPED_TREE struct tree *manifests = tree_add_list(NULL, NULL);
    SCOPED(faults_clear) struct faults faults = {0};
    yaml_read(monoq, 1, check_manifest, &(struct comparison){doctor, webhooks, manifests}, &faults);
    if (has_own_kueue_definitions(doctor))
        yaml_read(kueue_crds, 1, check_kueue_definition, doctor, &faults);
    doctor_check_certificate(doctor, webhooks);
    doctor_check_logins(doctor, manifests);
    check_replicas(doctor);
}

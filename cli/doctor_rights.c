/* Asks the API server whether monoq's service account has each right that the chart gives it. The
 * reviews are not stored, and they count whatever grants the right. */
#include "base/text.h"
#include "cli/doctor.h"

#define REVIEWS "/apis/authorization.k8s.io/v1/subjectaccessreviews"

struct rights_check {
    struct doctor *doctor;
    struct subject account;
    const char *namespace; /* NULL for a ClusterRole. */
    bool has_failed;
};

static struct tree *new_review(const struct subject *account)
{
    struct tree *review = tree_add_map(NULL, NULL), *spec = tree_add_map(review, "spec");
    SCOPED_TEXT char *user =
        xasprintf("system:serviceaccount:%s:%s", account->namespace, account->name);
    SCOPED_TEXT char *group = xasprintf("system:serviceaccounts:%s", account->namespace);
    tree_add_text(spec, "user", user);
    struct tree *groups = tree_add_list(spec, "groups");
    tree_add_text(groups, NULL, group);
    tree_add_text(groups, NULL, "system:serviceaccounts");
    tree_add_text(groups, NULL, "system:authenticated");
    return review;
}

static bool is_denied(struct rights_check *check, const char *verb, const char *group,
                      const char *resource, const char *name)
{
    if (check->has_failed)
        return false;
    SCOPED_TREE struct tree *review = new_review(&check->account);
    struct tree *attributes = tree_ensure(review, "spec.resourceAttributes", TREE_MAP);
    const char *slash = strchr(resource, '/');
    SCOPED_TEXT char *plural = xstrndup(resource, strcspn(resource, "/"));
    tree_add_text(attributes, "verb", verb);
    tree_add_text(attributes, "group", group);
    tree_add_text(attributes, "resource", plural);
    tree_add_text(attributes, "subresource", slash ? slash + 1 : NULL);
    tree_add_text(attributes, "namespace", check->namespace);
    tree_add_text(attributes, "name", name);
    struct error err;
    int status = 0;
    SCOPED_TREE struct tree *answer =
        client_ask(check->doctor->client, REVIEWS, review, &status, &err);
    check->has_failed = !answer;
    if (!answer)
        doctor_note_unread(check->doctor,
                           (struct subject){"Rights of ServiceAccount", check->account.namespace,
                                            check->account.name},
                           "clusterrolebindings", status, err.text);
    return answer && !text_equal(tree_text_at(answer, "status.allowed"), "true");
}

static void check_resource(struct rights_check *check, const struct tree *rule, const char *group,
                           const char *resource, struct buffer *lacking)
{
    TREE_EACH (verb, tree_get(rule, "verbs")) {
        const struct tree *name = tree_first(tree_get(rule, "resourceNames"));
        bool lacks = is_denied(check, verb->text, group, resource, tree_text(name));
        while (!lacks && name && (name = name->next))
            lacks = is_denied(check, verb->text, group, resource, name->text);
        if (lacks)
            buffer_printf(lacking, "%s%s %s%s%s%s%s", lacking->size ? ", " : "", verb->text,
                          resource, *group ? " of " : "", group, name ? " named " : "",
                          name ? name->text : "");
    }
}

void doctor_check_rights(struct doctor *doctor, const struct tree *role)
{
    enum { SHOWN_MAX = 400 };
    const char *namespace = doctor->diagnosis.namespace;
    struct rights_check check = {
        doctor,
        {"ServiceAccount", namespace,
         text_or(tree_text_at(doctor->own_deployment, "spec.template.spec.serviceAccountName"),
                 "default")},
        tree_at(role, "metadata.namespace") ? namespace : NULL};
    SCOPED_BUFFER struct buffer lacking = {0};
    TREE_EACH (rule, tree_get(role, "rules")) {
        TREE_EACH (group, tree_get(rule, "apiGroups")) {
            TREE_EACH (resource, tree_get(rule, "resources")) {
                if (lacking.size < SHOWN_MAX)
                    check_resource(&check, rule, group->text, resource->text, &lacking);
            }
        }
    }
    if (lacking.size)
        findings_add(&doctor->diagnosis.findings, SEVERITY_ERROR, "rights", check.account,
                     doctor_reinstall(doctor, "deploy/rbac.yaml"), "%s, monoq may not %s%s",
                     check.namespace ? "in its own namespace" : "in the cluster", lacking.data,
                     lacking.size < SHOWN_MAX ? "" : ", and perhaps more");
}

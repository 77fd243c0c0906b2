/* Checks the rights that `kubectl monoq` needs, and the policies that confine them. If none of
 * them is there, the chart's login.enabled is off, which is no fault. */
#include "base/text.h"
#include "cli/doctor.h"

struct login_part {
    const char *kind, *plural, *name;
    const char *field; /* What must be as in the chart. */
    bool confines;
};

static const struct login_part parts[] = {
    {"ClusterRoleBinding", "clusterrolebindings", "monoq-caller", "roleRef"},
    {"ClusterRoleBinding", "clusterrolebindings", "monoq-logins", "roleRef"},
    {"RoleBinding", "rolebindings", "monoq-caller", "roleRef"},
    {"ClusterRole", "clusterroles", "monoq-caller", "rules"},
    {"ClusterRole", "clusterroles", "monoq-logins", "rules"},
    {"Role", "roles", "monoq-caller", "rules"},
    {"ValidatingAdmissionPolicy", "validatingadmissionpolicies", "monoq-logins", "spec", true},
    {"ValidatingAdmissionPolicy", "validatingadmissionpolicies", "monoq-proxy", "spec", true},
    {"ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", "monoq-logins",
     "spec", true},
    {"ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", "monoq-proxy", "spec",
     true},
};

struct verdict {
    struct subject subject;
    bool is_there, is_missing; /* Neither, if it could not be read. */
    struct buffer difference;
};

/* Returns the part as the chart makes it for this namespace. The caller frees it. */
static struct tree *render(const struct tree *manifests, const struct login_part *part,
                           const char *namespace)
{
    struct tree *wanted = NULL;
    TREE_EACH (each, manifests) {
        if (!wanted && text_equal(tree_text_at(each, "kind"), part->kind) &&
            text_equal(tree_text_at(each, "metadata.name"), part->name))
            wanted = tree_add_copy(NULL, NULL, each);
    }
    struct tree *home = tree_find(tree_at(must(wanted), "spec.variables"), "name", "home");
    SCOPED_TEXT char *quoted = xasprintf("'%s'", namespace);
    if (home)
        tree_set_text(home, "expression", quoted);
    return wanted;
}

static struct verdict judge(struct doctor *doctor, const struct tree *manifests,
                            const struct login_part *part)
{
    const char *namespace = doctor->diagnosis.namespace;
    SCOPED_TREE struct tree *wanted = render(manifests, part, namespace);
    struct verdict verdict = {
        {part->kind, tree_at(wanted, "metadata.namespace") ? namespace : NULL, part->name}};
    SCOPED_TREE struct tree *found =
        doctor_get(doctor, verdict.subject, tree_text_at(wanted, "apiVersion"), part->plural,
                   &verdict.is_missing);
    verdict.is_there = found != NULL;
    const struct tree *lacking =
        found ? doctor_first_lacking(tree_get(wanted, part->field), tree_get(found, part->field))
              : NULL;
    if (lacking)
        tree_describe_path(lacking, &verdict.difference);
    return verdict;
}

static void report(struct doctor *doctor, const struct login_part *part,
                   const struct verdict *verdict)
{
    /* An edited role may give more than the policy can tell from the user's own rights. */
    bool is_unsafe = part->confines || !verdict->is_missing;
    findings_add(&doctor->diagnosis.findings, is_unsafe ? SEVERITY_ERROR : SEVERITY_WARNING,
                 "login", verdict->subject,
                 verdict->is_missing ? doctor_reinstall(doctor, "deploy/monoq.yaml")
                                     : doctor_undo_edit(doctor),
                 "it %s%s, so %s",
                 verdict->is_missing ? "is missing" : "is not this release's, and differs in ",
                 buffer_text(&verdict->difference),
                 is_unsafe ? "the rights for `kubectl monoq` may allow more than logins"
                           : "`kubectl monoq` may not work");
}

void doctor_check_logins(struct doctor *doctor, const struct tree *manifests)
{
    struct verdict verdicts[ARRAY_COUNT(parts)];
    bool is_enabled = false;
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        verdicts[i] = judge(doctor, manifests, &parts[i]);
        is_enabled |= verdicts[i].is_there;
    }
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        if (is_enabled && (verdicts[i].is_missing || verdicts[i].difference.size))
            report(doctor, &parts[i], &verdicts[i]);
        buffer_clear(&verdicts[i].difference);
    }
}

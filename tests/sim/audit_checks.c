#include "tests/sim/audit_checks.h"

#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

static const struct tree *checks_of(const struct network *network, const char *queue)
{
    static struct json_memo memo;
    return tree_get(json_parse_again(&memo, scenario_note(network, "checks")), text_or(queue, ""));
}

/* `flavors` is a text such as "cpu=x,memory=x". The scenarios have one flavor for all resources. */
static const char *flavor_in(const char *flavors)
{
    const char *last = flavors ? strrchr(flavors, '=') : NULL;
    return last ? last + 1 : NULL;
}

static bool lists(const struct tree *checks, const char *key, const char *flavors)
{
    TREE_EACH (each, tree_get(checks, key)) {
        if (text_equal(each->text, flavor_in(flavors)))
            return true;
    }
    return false;
}

static bool is_approved(const struct tree *record, const struct tree *approval)
{
    const struct tree *approved = tree_first(approval);
    TREE_EACH (set, tree_get(record, "podSets")) {
        if (!approved || integer_at(set, "count") > integer_at(approved, "count") ||
            !text_equal(flavor_in(tree_text_at(set, "flavors")),
                        tree_text_at(approved, "flavors.cpu")))
            return false;
        approved = approved->next;
    }
    return true;
}

static void audit_admission(const struct network *network, const struct tree *job,
                            const struct tree *patch, struct tree *approvals)
{
    SCOPED_TREE struct tree *expected = json_parse_text(annotation(job, "test/job"));
    SCOPED_TREE struct tree *record = json_parse_text(annotation(patch, "monoq.dev/admission"));
    const struct tree *checks = checks_of(network, tree_text_at(expected, "queue"));
    const char *uid = tree_text_at(job, "metadata.uid");
    TREE_EACH (set, tree_get(record, "podSets")) {
        if (lists(checks, "closed", tree_text_at(set, "flavors")))
            violation("%s gets a flavor that an inactive check closes", name_of(job));
        if (lists(checks, "checked", tree_text_at(set, "flavors")) &&
            !is_approved(record, tree_get(approvals, uid)))
            violation("%s is admitted without the approval of its check", name_of(job));
    }
    tree_unset(approvals, uid);
}

static void audit_binding(const struct network *network, const struct tree *pod,
                          const struct tree *binding)
{
    const struct tree *checks = checks_of(network, annotation(binding, ASSIGNED));
    const char *flavors = annotation(binding, "monoq.dev/assigned-flavors");
    if (!label(pod, "test/job") && !label(pod, "job-name") &&
        (lists(checks, "closed", flavors) || lists(checks, "checked", flavors)))
        violation("%s is in no job, but gets a flavor that has a check", name_of(pod));
}

void audit_check_write(const struct network *network, const struct write *write,
                       struct tree *approvals)
{
    const struct object_copy *object =
        write->kind == KIND_POD || kind_is_job(write->kind)
            ? network_find(network, write->kind, write->namespace, write->name)
            : NULL;
    if (!object || is_refused(object->tree, write->body))
        return;
    if (text_equal(write->subresource, "binding"))
        audit_binding(network, object->tree, write->body);
    else if (is_admitted(write->body) && !is_admitted(object->tree))
        audit_admission(network, object->tree, write->body, approvals);
}

static const struct tree *workload_of(const struct network *network, const struct tree *job)
{
    LIST_EACH (each, &network->truth[KIND_WORKLOAD], struct object_copy, link) {
        if (tree_find(tree_at(each->tree, "metadata.ownerReferences"), "uid",
                      tree_text_at(job, "metadata.uid")))
            return each->tree;
    }
    return NULL;
}

static bool is_deactivated(const struct tree *workload)
{
    return text_equal(tree_text_at(workload, "spec.active"), "false");
}

/* The only node affinity that a scenario requires is for the flavor y. */
static bool has_open_flavor(const struct tree *closed, const struct tree *job)
{
    bool needs_y = tree_at(job, "spec.template.spec.affinity.nodeAffinity."
                                "requiredDuringSchedulingIgnoredDuringExecution");
    return tree_count(closed) < 2 && !(needs_y && text_equal(tree_text(tree_first(closed)), "y"));
}

bool audit_awaits_workload(const struct network *network, const struct tree *job, const char *queue)
{
    const struct tree *workload = workload_of(network, job);
    return is_deactivated(workload) ||
           tree_find(tree_at(workload, "status.admissionChecks"), "name", "nodes") ||
           !has_open_flavor(tree_get(checks_of(network, queue), "closed"), job);
}

void audit_check_rest(const struct network *network)
{
    EACH_JOB(job, kind, network)
    {
        const struct tree *workload = workload_of(network, job->tree),
                          *entries = tree_at(workload, "status.admissionChecks");
        if (tree_find(tree_at(workload, "status.conditions"), "type", "Finished"))
            continue;
        if (tree_find(entries, "state", "Retry") ||
            (tree_find(entries, "state", "Rejected") && !is_deactivated(workload)))
            violation("the answer of the check of %s is not heeded", job->key);
        if (is_deactivated(workload) && is_admitted(job->tree))
            violation("%s runs though its Workload is deactivated", job->key);
    }
}

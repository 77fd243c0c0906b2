#include "base/k8s/field.h"
#include "base/times.h"
#include "tests/sim/audit.h"
#include "tests/sim/audit_devices.h"
#include "tests/sim/audit_jobs.h"
#include "tests/sim/audit_time.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define ASSIGNMENT "monoq.dev/assignment"

/* A Binding that was decided before its node changed may be under way for this long. */
enum { STALE_MS = 5 * MINUTE_MS };

static bool repels(const struct tree *pod, const struct tree *node, const struct tree *other,
                   const struct tree *other_node)
{
    TREE_EACH (term, tree_at(pod, "spec.affinity.podAntiAffinity." REQUIRED)) {
        const char *key = tree_text_at(term, "topologyKey");
        if (share_namespace(pod, other) && !tree_get(term, "namespaceSelector") &&
            text_equal(tree_text_at(term, "labelSelector.matchLabels.app"), label(other, "app")) &&
            label(node, key) && text_equal(label(node, key), label(other_node, key)))
            return true;
    }
    return false;
}

static const char *port_of(const struct tree *pod)
{
    return tree_text_at(tree_first(tree_get(container_of(pod), "ports")), "hostPort");
}

static bool may_be_unheard_of(const struct network *network, const struct object_copy *object)
{
    return object->changed_ms < network->storm_end_ms + STALE_MS &&
           network->now_ms < object->changed_ms + STALE_MS;
}

/* A kubelet settles the race between a Binding and a pod that went round the scheduler. */
static bool may_have_lost_race(const struct network *network, const struct tree *node)
{
    EACH_POD (pod, network) {
        if (text_equal(node_of(pod->tree), name_of(node)) && annotation(pod->tree, BYPASSES) &&
            may_be_unheard_of(network, pod))
            return true;
    }
    return false;
}

static void audit_room(const struct network *network, const struct tree *pod,
                       const struct tree *node, const char *resource)
{
    if (!has_room_for(network, node, pod, resource) &&
        !is_supplied_by_class(network, node, resource) && !may_have_lost_race(network, node))
        violation("%s overfills the %s of node %s", name_of(pod), resource, name_of(node));
}

/* The scenarios draw only `In` expressions with one value. */
static bool meets(const struct tree *node, const struct tree *terms)
{
    TREE_EACH (wanted, tree_get(tree_first(terms), "matchExpressions")) {
        if (!text_equal(label(node, tree_text_at(wanted, "key")),
                        tree_text(tree_first(tree_get(wanted, "values")))))
            return false;
    }
    return true;
}

static void audit_volumes(const struct network *network, const struct tree *pod,
                          const struct tree *node)
{
    TREE_EACH (wanted, tree_at(pod, "spec.volumes")) {
        const struct object_copy *claim =
            network_find(network, KIND_PVC, tree_text_at(pod, "metadata.namespace"),
                         tree_text_at(wanted, "persistentVolumeClaim.claimName"));
        const struct object_copy *volume =
            claim ? network_find(network, KIND_VOLUME, NULL,
                                 tree_text_at(claim->tree, "spec.volumeName"))
                  : NULL;
        if (!volume ||
            !meets(node, tree_at(volume->tree, "spec.nodeAffinity.required.nodeSelectorTerms")))
            violation("%s has no volume that %s can reach", name_of(pod), name_of(node));
    }
}

static void audit_node_rules(const struct tree *pod, const struct tree *node)
{
    TREE_EACH (wanted, tree_at(pod, "spec.nodeSelector")) {
        if (!text_equal(label(node, wanted->key), wanted->text))
            violation("%s does not select node %s", name_of(pod), name_of(node));
    }
    if (!meets(node, tree_at(pod, "spec.affinity.nodeAffinity." REQUIRED ".nodeSelectorTerms")))
        violation("%s has no affinity for node %s", name_of(pod), name_of(node));
    const struct tree *tolerations = tree_at(pod, "spec.tolerations");
    TREE_EACH (taint, tree_at(node, "spec.taints")) {
        if (!text_equal(tree_text_at(taint, "effect"), "PreferNoSchedule") &&
            !tree_find(tolerations, "key", tree_text_at(taint, "key")))
            violation("%s does not tolerate node %s", name_of(pod), name_of(node));
    }
    if (tree_at(node, "spec.unschedulable") &&
        !tree_find(tolerations, "key", "node.kubernetes.io/unschedulable"))
        violation("%s is bound to the cordoned node %s", name_of(pod), name_of(node));
}

static void audit_node(const struct network *network, const struct tree *pod,
                       const struct object_copy *copy)
{
    const struct tree *node = copy->tree;
    bool is_known = !may_be_unheard_of(network, copy);
    audit_volumes(network, pod, node);
    if (is_known)
        audit_node_rules(pod, node);
    if (is_known || !annotation(node, "test/shrunk")) {
        audit_room(network, pod, node, "pods");
        TREE_EACH (wanted, tree_at(container_of(pod), "resources.requests"))
            audit_room(network, pod, node, wanted->key);
    }
    EACH_POD (other, network) {
        const struct object_copy *host =
            node_of(other->tree) ? network_find(network, KIND_NODE, NULL, node_of(other->tree))
                                 : NULL;
        if (host == copy && port_of(pod) && text_equal(port_of(pod), port_of(other->tree)))
            violation("%s takes the host port of %s", name_of(pod), other->key);
        if (host && (repels(pod, node, other->tree, host->tree) ||
                     repels(other->tree, host->tree, pod, node)))
            violation("%s and %s repel each other", name_of(pod), other->key);
    }
}

/* `record` is a bound pod, or a Binding. */
static bool is_under(const struct tree *limit, const struct tree *record)
{
    const char *user = tree_text_at(limit, "user");
    return text_starts(text_or(annotation(record, ASSIGNED), ""), tree_text_at(limit, "queue")) &&
           (!user || strstr(annotation(record, ASSIGNMENT), user));
}

static void audit_limits(const struct network *network, const struct tree *pod,
                         const struct tree *binding)
{
    const struct tree *limits = scenario_limits(network);
    TREE_EACH (limit, tree_get(limits, "limits")) {
        const char *resource = tree_text_at(limit, "resource");
        amount_t sum = requested_amount(pod, resource);
        if (!sum || !is_under(limit, binding))
            continue;
        /* Another scheduler's pod may exceed one flavor's max, so such pods are not counted. */
        EACH_POD (other, network)
            sum += node_of(other->tree) && is_under(limit, other->tree) && !is_foreign(other->tree)
                       ? requested_amount(other->tree, resource)
                       : 0;
        if (sum > amount_of(tree_get(limit, "max")))
            violation("%s overfills the %s of queue %s for %s", name_of(pod), resource,
                      tree_text_at(limit, "queue"), text_or(tree_text_at(limit, "user"), "all"));
    }
}

static void audit_application(const struct network *network, const struct tree *pod,
                              const struct tree *binding)
{
    const char *record = text_or(annotation(binding, ASSIGNMENT), "");
    if (!text_starts(record, "{\"application\":") || !annotation(binding, ASSIGNED))
        violation("%s is bound with no record", name_of(pod));
    EACH_POD (other, network) {
        const char *theirs = annotation(other->tree, ASSIGNMENT);
        if (theirs && !annotation(other->tree, "test/forged") && node_of(other->tree) &&
            share_namespace(pod, other->tree) &&
            strncmp(record, theirs, (size_t)(strstr(record, "\"queue\"") - record) + 1) == 0 &&
            !text_equal(annotation(other->tree, ASSIGNED), annotation(binding, ASSIGNED)))
            violation("%s and %s give their application two queues", name_of(pod), other->key);
    }
}

static void audit_binding(const struct network *network, const struct tree *pod,
                          const struct tree *binding)
{
    if (tree_at(pod, "spec.nodeName") || tree_at(pod, "metadata.deletionTimestamp") ||
        !text_equal(tree_text_at(binding, "metadata.uid"), tree_text_at(pod, "metadata.uid")))
        return;
    if (label(pod, "monoq.dev/demand") || tree_at(pod, "spec.schedulingGates"))
        violation("%s must not be bound", name_of(pod));
    const struct object_copy *node =
        network_find(network, KIND_NODE, NULL, tree_text_at(binding, "target.name"));
    if (node)
        audit_node(network, pod, node);
    audit_claims_of(network, pod, tree_text_at(binding, "target.name"));
    audit_limits(network, pod, binding);
    audit_application(network, pod, binding);
}

/* A workload's disruption budget has the workload's name. During a storm the scheduler may act on
 * late events, and the server refuses the eviction. Afterwards it must not even try. */
static void audit_disruption(const struct network *network, const struct write *write,
                             const char *workload, int64_t pods)
{
    const struct object_copy *budget =
        network_find(network, KIND_BUDGET, write->namespace, workload);
    if (budget && network->now_ms > network->storm_end_ms + STALE_MS &&
        pods * AMOUNT_ONE > amount_of(tree_at(budget->tree, "status.disruptionsAllowed")))
        violation("stopping %s breaks its disruption budget", write->name);
}

/* Only a reclaim that has waited for budget_patience may break a disruption budget. No scenario's
 * budget_patience is shorter than this, and those with a tenant have the shortest. */
static bool is_late_reclaim(const struct network *network, const char *cause)
{
    return cause && text_ends(cause, "by reclaim of guaranteed quota") &&
           network->now_ms >=
               SIM_EPOCH_MS + (scenario_note(network, "tenants") ? 2 : 5) * MINUTE_MS;
}

/* As under Kueue, no budget stands in the way of a hold, a deactivation or a check. */
static bool may_break_budget(const struct network *network, const char *cause)
{
    return is_late_reclaim(network, cause) ||
           (cause && (strstr(cause, " is held") || strstr(cause, " is deactivated") ||
                      strstr(cause, "admission check")));
}

/* The server refuses a late deletion that would hit a new object of the same name. */
static bool is_for_predecessor(const struct write *write, const struct tree *object)
{
    const char *uid = tree_text_at(write->body, "preconditions.uid");
    return uid && !text_equal(uid, tree_text_at(object, "metadata.uid"));
}

void audit_write(const struct network *network, const struct write *write)
{
    const struct object_copy *object =
        write->kind < KIND_WATCHED_COUNT
            ? network_find(network, write->kind, write->namespace, write->name)
            : NULL;
    if (!object || is_for_predecessor(write, object->tree))
        return;
    /* No disruption budget stands in the way of a time limit. */
    if (audit_is_time_stop(network, write))
        return;
    const struct tree *disruption =
        tree_find(tree_at(object->tree, "status.conditions"), "type", "DisruptionTarget");
    SCOPED_TREE struct tree *record =
        json_parse_text(annotation(write->body, "monoq.dev/admission"));
    if (write->verb == VERB_DELETE && write->kind == KIND_POD &&
        !label(object->tree, "monoq.dev/demand") && !is_finished(object->tree) &&
        !tree_at(object->tree, "metadata.deletionTimestamp") &&
        !may_break_budget(network, tree_text_at(disruption, "message")))
        violation("%s is deleted without regard to its disruption budget", write->name);
    if (text_equal(write->subresource, "binding"))
        audit_binding(network, object->tree, write->body);
    if (text_equal(write->subresource, "eviction") &&
        !may_break_budget(network, annotation(write->body, "monoq.dev/cause")))
        audit_disruption(network, write, label(object->tree, "app"), is_ready(object->tree));
    if (kind_is_job(write->kind) && write->verb == VERB_PATCH)
        audit_job_patch(network, object->tree, write);
    /* As under Kueue, no budget stands in the way of a check or a deactivation. */
    if (audit_sets_suspend(write, true) &&
        words_find(WORDS("AdmissionCheck", "Deactivated"),
                   tree_text_at(record, "eviction.reason")) < 0 &&
        !is_late_reclaim(network, tree_text_at(record, "eviction.message"))) {
        int64_t pods = 0;
        EACH_POD (pod, network)
            pods += is_healthy(pod->tree) && text_equal(label(pod->tree, "app"), write->name);
        audit_disruption(network, write, write->name, pods);
    }
}

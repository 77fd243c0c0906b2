#include "tests/sim/audit.h"

#include "core/pending/state.h"
#include "shim/pods/pod.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

#define REQUIRED_LEVEL "kueue.x-k8s.io/podset-required-topology"

static void audit_running(const struct object_copy *copy, const struct pod_info *info)
{
    if (!info || !info->footprint.node ||
        !text_equal(info->footprint.node->name, node_of(copy->tree)))
        violation("%s is not charged to its node", copy->key);
    const char *queue = annotation(copy->tree, ASSIGNED);
    if (queue &&
        (!info->footprint.app || !text_equal(info->footprint.app->queue->spec.path, queue)))
        violation("%s is not charged to its queue", copy->key);
    const struct tree *requests = tree_at(container_of(copy->tree), "resources.requests");
    bool is_same = info->footprint.requirements->request.count == tree_count(requests) + 1;
    VEC_EACH (charged, &info->footprint.requirements->request)
        is_same &= charged->amount == requested_amount(copy->tree, charged->name);
    if (!is_same)
        violation("%s is not charged what it requests", copy->key);
}

void audit_knowledge(const struct network *network, const struct shim *shim)
{
    if (core_node_count(shim->core) != network->truth[KIND_NODE].count ||
        shim->store.objects[KIND_POD].count != network->truth[KIND_POD].count)
        violation("the scheduler knows other nodes or pods than the server");
    size_t infos = 0;
    EACH_POD (copy, network) {
        const struct pod *pod = map_get(&shim->store.objects[KIND_POD], copy->key);
        if (!pod)
            violation("the scheduler does not know %s", copy->key);
        if (node_of(copy->tree))
            audit_running(copy, pod->info);
        else if (pod->info &&
                 (is_finished(copy->tree) || (pod->info->footprint.node && !pod->binding)))
            violation("%s takes room that it does not have", copy->key);
        infos += (pod->info != NULL) + (pod->plans.nominated_info != NULL);
    }
    LIST_EACH (info, &shim->core->nodes.topology.groups.pods, struct footprint, enrolled)
        infos -= as_pod(info) && info->namespace;
    if (infos)
        violation("the core still has a pod that is gone");
}

void audit_idling(const struct shim *shim)
{
    if (store_is_complete(&shim->store) &&
        shim->store.dirty[KIND_POD].count > shim->store.objects[KIND_POD].count)
        violation("pods that are gone are kept while there is no policy");
}

static const struct tree *condition_of(const struct tree *pod)
{
    return tree_find(tree_at(pod, "status.conditions"), "type", "PodScheduled");
}

/* A late Binding can put a pod on a node that has gone, and the node's name may come back. */
static bool is_newer_than_binding(const struct tree *node, const struct tree *pod)
{
    return strcmp(tree_text_at(node, "metadata.creationTimestamp"),
                  tree_text_at(condition_of(pod), "lastTransitionTime")) > 0;
}

static bool share_required_level(const struct tree *a, const struct tree *b)
{
    return text_equal(annotation(a, "test/gang"), annotation(b, "test/gang")) &&
           text_equal(annotation(a, REQUIRED_LEVEL), annotation(b, REQUIRED_LEVEL));
}

/* The node of a member that runs and requires a topology level; else NULL. */
static const struct tree *node_of_confined(const struct network *network, const struct tree *pod)
{
    if (!annotation(pod, REQUIRED_LEVEL) || !is_healthy(pod))
        return NULL;
    const struct object_copy *node = network_find(network, KIND_NODE, NULL, node_of(pod));
    return node && !is_newer_than_binding(node->tree, pod) ? node->tree : NULL;
}

void audit_topology(const struct network *network)
{
    EACH_POD (pod, network) {
        const struct tree *node = node_of_confined(network, pod->tree);
        if (!node)
            continue;
        const char *level = annotation(pod->tree, REQUIRED_LEVEL), *domain = label(node, level);
        if (!domain)
            violation("%s is on a node with no %s", pod->key, level);
        EACH_POD (other, network) {
            const struct tree *theirs = node_of_confined(network, other->tree);
            if (theirs && share_required_level(pod->tree, other->tree) &&
                !text_equal(label(theirs, level), domain))
                violation("%s and %s are not in one %s", pod->key, other->key, level);
        }
    }
}

/* The scenario annotates each member with its gang's name and its pod set's minimum. */
static void audit_gang(const struct network *network, const struct tree *waiting)
{
    bool gang_runs = false;
    amount_t done = 0, all = 0,
             least = amount_of(tree_get(tree_at(waiting, "metadata.annotations"), "test/least"));
    EACH_POD (pod, network) {
        if (!text_equal(annotation(pod->tree, "test/gang"), annotation(waiting, "test/gang")))
            continue;
        gang_runs |= node_of(pod->tree) != NULL;
        if (text_equal(label(pod->tree, "app"), label(waiting, "app"))) {
            all += AMOUNT_ONE;
            done += tree_at(pod->tree, "spec.nodeName") ? AMOUNT_ONE : 0;
        }
    }
    /* If too few members exist, reserving their room was all that the scheduler could do. */
    if (gang_runs && done < least && all >= least)
        violation("gang %s is left partial", annotation(waiting, "test/gang"));
}

static void audit_waiting(const struct network *network, const struct shim *shim,
                          const struct object_copy *copy)
{
    const struct pod *pod = map_get(&shim->store.objects[KIND_POD], copy->key);
    const char *reason = tree_text_at(condition_of(copy->tree), "reason");
    if (!reason || !text_equal(reason, reason_names[pod->reason]))
        violation("%s shows no reason, or an old one", copy->key);
    bool is_refused =
        words_find(WORDS("QueueMismatch", "ApplicationRejected", "ApplicationNotFound",
                         "Unsupported", "WaitingInLine", "OverQuota"),
                   reason) >= 0;
    if (pod->binding || pod->in_prefer_wait || (!pod->info && !is_refused))
        violation("%s is stuck as %s", copy->key, reason);
    if (annotation(copy->tree, "test/gang") && pod->info &&
        shim->policy->core.patience.gang_recovery_ms)
        audit_gang(network, copy->tree);
}

void audit_rest(const struct network *network, const struct shim *shim)
{
    audit_knowledge(network, shim);
    for (size_t i = 0; i < core_node_count(shim->core); i++) {
        struct node_view node = core_node_at(shim->core, i);
        if (node.reservations)
            violation("room on node %s is reserved for ever", node.name);
    }
    EACH_POD (pod, network) {
        if (!tree_at(pod->tree, "spec.nodeName") && !is_finished(pod->tree) &&
            !tree_at(pod->tree, "spec.schedulingGates") && !label(pod->tree, "monoq.dev/demand"))
            audit_waiting(network, shim, pod);
    }
    LIST_EACH (job, &network->truth[KIND_JOB], struct object_copy, link) {
        if (text_equal(tree_text_at(job->tree, "spec.suspend"), "true"))
            violation("Job %s stays suspended", job->key);
    }
}

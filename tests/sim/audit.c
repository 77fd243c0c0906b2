#include "tests/sim/audit.h"

#include "core/pending/state.h"
#include "shim/apps/job.h"
#include "shim/pods/pod.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

#define REQUIRED_LEVEL "kueue.x-k8s.io/podset-required-topology"
#define GROUP_NAME "kueue.x-k8s.io/podset-group-name"
#define SLICE_LEVEL "kueue.x-k8s.io/podset-slice-required-topology"

static void audit_running(const struct object_copy *copy, const struct pod_info *info)
{
    if (!info || !info->footprint.node ||
        !text_equal(info->footprint.node->name, node_of(copy->tree)))
        violation("%s is not charged to its node", copy->key);
    const char *queue = annotation(copy->tree, ASSIGNED);
    if (queue && !annotation(copy->tree, "test/forged") &&
        (!info->footprint.app || !text_equal(info->footprint.app->queue->spec.path, queue)))
        violation("%s is not charged to its queue", copy->key);
    const struct tree *requests = tree_at(container_of(copy->tree), "resources.requests");
    SCOPED(resources_clear) resources_t request = {0};
    requirements_asked(info->footprint.requirements, &request);
    bool is_same = request.count == tree_count(requests) + 1;
    VEC_EACH (charged, &request)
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
        infos += (pod->info != NULL) + (pod_rare(pod)->nominated_info != NULL);
    }
    LIST_EACH (info, &shim->core->nodes.topology.groups.pods, struct footprint, enrolled)
        infos -= as_pod(info) && !as_pod(info)->is_job && info->namespace;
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

static bool agree_in(const struct tree *a, const struct tree *b, const char *key)
{
    return text_equal(annotation(a, key), annotation(b, key));
}

/* Such a pod may be in any domain when its node is back, and later members may join it there. */
static bool has_had_stray_member(const struct network *network, const struct tree *pod)
{
    static struct tree *gangs;
    const char *gang = annotation(pod, "test/gang");
    const struct object_copy *node = network_find(network, KIND_NODE, NULL, node_of(pod));
    gangs = gangs ? gangs : tree_add_map(NULL, NULL);
    if (gang && node && is_newer_than_binding(node->tree, pod))
        tree_set_text(gangs, gang, "");
    return gang && tree_get(gangs, gang);
}

/* The domain of a member that runs and has this annotation, which names a level; else NULL. */
static const char *domain_of(const struct network *network, const struct object_copy *pod,
                             const char *key)
{
    const char *level = annotation(pod->tree, key);
    if (!level || !is_healthy(pod->tree))
        return NULL;
    const struct object_copy *node = network_find(network, KIND_NODE, NULL, node_of(pod->tree));
    if (!node || has_had_stray_member(network, pod->tree) ||
        is_newer_than_binding(node->tree, pod->tree))
        return NULL;
    if (!label(node->tree, level))
        violation("%s is on a node with no %s", pod->key, level);
    return label(node->tree, level);
}

static void audit_level(const struct network *network, const struct object_copy *pod)
{
    const char *domain = domain_of(network, pod, REQUIRED_LEVEL);
    if (!domain)
        return;
    EACH_POD (other, network) {
        const char *theirs = domain_of(network, other, REQUIRED_LEVEL);
        if (theirs && !text_equal(theirs, domain) &&
            agree_in(pod->tree, other->tree, "test/gang") &&
            agree_in(pod->tree, other->tree, REQUIRED_LEVEL) &&
            agree_in(pod->tree, other->tree, GROUP_NAME))
            violation("%s and %s are not in one %s", pod->key, other->key,
                      annotation(pod->tree, REQUIRED_LEVEL));
    }
}

static long number_in(const char *text)
{
    return text ? strtol(text, NULL, 10) : -1;
}

/* A StatefulSet's pods have ranks. Of others it can only be said that they must not be spread over
 * more slices than their pod set has. */
static void audit_slices(const struct network *network, const struct object_copy *pod)
{
    const char *domain = domain_of(network, pod, SLICE_LEVEL),
               *index = "apps.kubernetes.io/pod-index";
    if (!domain)
        return;
    long size = number_in(annotation(pod->tree, "kueue.x-k8s.io/podset-slice-size")), slices = 0,
         rank = number_in(label(pod->tree, index));
    SCOPED_VEC VEC(const char *) seen = {0};
    EACH_POD (other, network) {
        const char *theirs = domain_of(network, other, SLICE_LEVEL);
        if (!theirs || !text_equal(label(pod->tree, "app"), label(other->tree, "app")))
            continue;
        if (rank >= 0 && number_in(label(other->tree, index)) / size == rank / size &&
            !text_equal(theirs, domain))
            violation("%s and %s are of one slice, but apart", pod->key, other->key);
        long before = 0;
        VEC_EACH (each, &seen)
            before += text_equal(*each, theirs);
        slices += before % size == 0;
        VEC_PUSH(&seen, theirs);
    }
    if (slices > number_in(annotation(pod->tree, "test/slices")))
        violation("the pod set of %s is spread over %ld slices", pod->key, slices);
}

void audit_topology(const struct network *network)
{
    EACH_POD (pod, network) {
        audit_level(network, pod);
        audit_slices(network, pod);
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
    if (strstr(text_or(tree_text_at(condition_of(copy->tree), "message"), ""), "cannot list"))
        violation("%s waits for a kind that does not bear on it", copy->key);
    const struct pod *pod = map_get(&shim->store.objects[KIND_POD], copy->key);
    const char *reason = tree_text_at(condition_of(copy->tree), "reason");
    if (!reason || !text_equal(reason, reason_names[pod->reason]))
        violation("%s shows no reason, or an old one", copy->key);
    bool is_kept_out =
        words_find(WORDS("QueueMismatch", "ApplicationRejected", "ApplicationNotFound",
                         "Unsupported", "WaitingInLine", "OverQuota", "WaitingForAdmission"),
                   reason) >= 0;
    /* A job that stands in line itself keeps its pods out of the core. */
    is_kept_out |= job_of(shim, pod) && job_of(shim, pod)->holds_pods;
    if (pod->binding || pod->in_prefer_wait || (!pod->info && !is_kept_out))
        violation("%s is stuck as %s", copy->key, reason);
    if (annotation(copy->tree, "test/gang") && pod->info &&
        shim->policy->core.patience.gang_recovery_ms)
        audit_gang(network, copy->tree);
}

/* A job's later pods keep their room while the pod that they wait for runs and is never Ready. */
static bool awaits_first_stage(const struct footprint *room)
{
    const struct pod_set *set = pod_set_of(room);
    return set && set->comes_later &&
           LIST_ANY(pod, app_placed(room->app), struct footprint, in_app,
                    as_pod(pod) && pod->disruption->unready);
}

void audit_rest(const struct network *network, const struct shim *shim)
{
    audit_knowledge(network, shim);
    VEC_EACH (node, &shim->core->nodes.sorted) {
        if (ANY_ON_NODE(room, *node, !as_pod(room) && !awaits_first_stage(room)))
            violation("room on node %s is reserved for ever", (*node)->name);
    }
    EACH_POD (pod, network) {
        if (!tree_at(pod->tree, "spec.nodeName") && !is_finished(pod->tree) &&
            !is_foreign(pod->tree) && !tree_at(pod->tree, "metadata.deletionTimestamp") &&
            !tree_at(pod->tree, "spec.schedulingGates") && !label(pod->tree, "monoq.dev/demand"))
            audit_waiting(network, shim, pod);
    }
}

void audit_named(const struct network *network)
{
    SCOPED_TREE struct tree *named = json_parse_text(scenario_note(network, "named"));
    const struct sim_history *history = sim_history(network->sim);
    TREE_EACH (each, network->storm_end_ms ? NULL : named) {
        if (VEC_ANY(action, &history->actions, text_equal(action->pod->name, each->key)) &&
            !VEC_ANY(event, &history->events,
                     text_equal(event->name, each->key) && strstr(event->note, each->text)))
            violation("%s starts, and nothing names its %s", each->key, each->text);
    }
}

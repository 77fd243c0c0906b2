#include "tests/sim/audit.h"

#include <stdio.h>
#include <unistd.h>

#include "base/field.h"
#include "base/json.h"
#include "base/text.h"
#include "shim/view.h"

#define QUEUE "monoq.dev/assigned-queue"
#define EACH_POD(pod, network)                                                                     \
    LIST_EACH (pod, &(network)->truth[KIND_POD], struct object_copy, link)

void violation(const struct network *network, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    fflush(stdout);
    fprintf(stderr, "violation at %.3f s: %s\n", (double)(network->now_ms - SIM_EPOCH_MS) / 1000,
            text);
    _exit(1);
}

static const char *annotation(const struct tree *object, const char *key)
{
    return tree_text(tree_get(tree_at(object, "metadata.annotations"), key));
}

static const char *label(const struct tree *object, const char *key)
{
    return tree_text(tree_get(tree_at(object, "metadata.labels"), key));
}

static const char *name_of(const struct tree *object)
{
    return tree_text_at(object, "metadata.name");
}

static amount_t amount_of(const char *text)
{
    amount_t amount = 0;
    quantity_parse(text_or(text, "0"), &amount, &(struct error){0});
    return amount;
}

static amount_t cpu_of(const struct tree *pod)
{
    return amount_of(
        tree_text_at(tree_first(tree_at(pod, "spec.containers")), "resources.requests.cpu"));
}

static bool is_finished(const struct tree *pod)
{
    return words_find(WORDS("Succeeded", "Failed"),
                      text_or(tree_text_at(pod, "status.phase"), "")) >= 0;
}

/* NULL unless it takes room there. */
static const char *node_of(const struct tree *pod)
{
    return is_finished(pod) ? NULL : tree_text_at(pod, "spec.nodeName");
}

static amount_t cpu_on_node(const struct network *network, const char *node)
{
    amount_t sum = 0;
    EACH_POD(pod, network)
    sum += text_equal(node_of(pod->tree), node) ? cpu_of(pod->tree) : 0;
    return sum;
}

static amount_t cpu_in_queue(const struct network *network, const char *queue)
{
    amount_t sum = 0;
    EACH_POD(pod, network)
    sum += node_of(pod->tree) && text_equal(annotation(pod->tree, QUEUE), queue) ? cpu_of(pod->tree)
                                                                                 : 0;
    return sum;
}

static bool repels(const struct tree *pod, const struct tree *node, const struct tree *other,
                   const struct tree *other_node)
{
    TREE_EACH (
        term,
        tree_at(pod,
                "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution")) {
        const char *key = tree_text_at(term, "topologyKey");
        if (text_equal(tree_text_at(term, "labelSelector.matchLabels.app"), label(other, "app")) &&
            label(node, key) && text_equal(label(node, key), label(other_node, key)))
            return true;
    }
    return false;
}

static void audit_node(const struct network *network, const struct tree *pod,
                       const struct tree *node)
{
    if (cpu_on_node(network, name_of(node)) + cpu_of(pod) >
        amount_of(tree_text_at(node, "status.allocatable.cpu")))
        violation(network, "%s overfills node %s", name_of(pod), name_of(node));
    TREE_EACH (wanted, tree_at(pod, "spec.nodeSelector")) {
        if (!text_equal(label(node, wanted->key), wanted->text))
            violation(network, "%s does not select node %s", name_of(pod), name_of(node));
    }
    EACH_POD(other, network)
    {
        const struct tree *its_node = network_find(network, KIND_NODE, NULL, node_of(other->tree));
        if (its_node &&
            (repels(pod, node, other->tree, its_node) || repels(other->tree, its_node, pod, node)))
            violation(network, "%s and %s repel each other", name_of(pod), other->key);
    }
}

static void audit_queue(const struct network *network, const struct tree *pod,
                        const struct tree *binding)
{
    const char *queue = text_or(annotation(binding, QUEUE), "none");
    /* The scenario says here what each queue may hold under any of its policies. */
    const char *max = annotation(network_find(network, KIND_NAMESPACE, NULL, "limits"), queue);
    if (max && cpu_in_queue(network, queue) + cpu_of(pod) > amount_of(max))
        violation(network, "%s overfills queue %s", name_of(pod), queue);
    SCOPED_TREE struct tree *ours = json_parse_text(annotation(binding, "monoq.dev/assignment"));
    if (!tree_text_at(ours, "application"))
        violation(network, "%s is bound with no record", name_of(pod));
    EACH_POD(other, network)
    {
        SCOPED_TREE struct tree *theirs =
            json_parse_text(annotation(other->tree, "monoq.dev/assignment"));
        if (node_of(other->tree) &&
            text_equal(tree_text_at(ours, "application"), tree_text_at(theirs, "application")) &&
            !text_equal(annotation(other->tree, QUEUE), queue))
            violation(network, "%s and %s give their application two queues", name_of(pod),
                      other->key);
    }
}

void audit_write(const struct network *network, const struct write *write)
{
    const struct tree *pod = network_find(network, KIND_POD, write->namespace, write->name);
    if (write->kind != KIND_POD || !pod)
        return;
    if (write->verb == VERB_DELETE && !label(pod, "monoq.dev/demand"))
        violation(network, "%s is deleted without regard to its budget", write->name);
    if (!text_equal(write->subresource, "binding") || tree_at(pod, "spec.nodeName") ||
        tree_at(pod, "metadata.deletionTimestamp") ||
        !text_equal(tree_text_at(write->body, "metadata.uid"), tree_text_at(pod, "metadata.uid")))
        return;
    const struct tree *node =
        network_find(network, KIND_NODE, NULL, tree_text_at(write->body, "target.name"));
    if (node)
        audit_node(network, pod, node);
    audit_queue(network, pod, write->body);
}

static amount_t cpu_in(const resources_t *usage)
{
    VEC_EACH (each, usage) {
        if (text_equal(each->name, "cpu"))
            return each->amount;
    }
    return 0;
}

static void compare_queue(const struct queue_view *queue, void *network)
{
    if (!queue->has_children && cpu_in(queue->usage) != cpu_in_queue(network, queue->spec->path))
        violation(network, "the usage of queue %s is miscounted", queue->spec->path);
}

static const struct tree *condition_of(const struct tree *pod)
{
    return tree_find(tree_at(pod, "status.conditions"), "type", "PodScheduled");
}

bool any_pod_waits_for(const struct network *network, const char *words)
{
    EACH_POD(pod, network)
    {
        if (strstr(text_or(tree_text_at(condition_of(pod->tree), "message"), ""), words))
            return true;
    }
    return false;
}

static void audit_gang(const struct network *network, const struct tree *gang)
{
    amount_t running = 0, finished = 0, all = 0;
    amount_t least =
        amount_of(tree_text_at(tree_first(tree_at(gang, "spec.taskGroups")), "minMember"));
    EACH_POD(pod, network)
    {
        bool is_member = text_equal(label(pod->tree, "monoq.dev/application"), name_of(gang));
        all += is_member ? AMOUNT_ONE : 0;
        running += is_member && node_of(pod->tree) ? AMOUNT_ONE : 0;
        finished += is_member && is_finished(pod->tree) ? AMOUNT_ONE : 0;
    }
    /* Members that never come had room held for them, which is all that a scheduler can do. */
    if (running && running + finished < least && all >= least)
        violation(network, "gang %s is left partial", name_of(gang));
}

void audit_rest(const struct network *network, const struct shim *shim)
{
    const struct core *core = shim_core(shim);
    if (core_node_count(core) != network->truth[KIND_NODE].count)
        violation(network, "the nodes are miscounted");
    for (size_t i = 0; i < core_node_count(core); i++) {
        struct node_view node = core_node_at(core, i);
        if (node.holds || cpu_in(node.usage) != cpu_on_node(network, node.name))
            violation(network, "the usage of node %s is miscounted, or held for ever", node.name);
    }
    core_visit_queues(core, compare_queue, (void *)network);
    LIST_EACH (gang, &network->truth[KIND_APPLICATION], struct object_copy, link)
        audit_gang(network, gang->tree);
    EACH_POD(pod, network)
    {
        if (!tree_at(pod->tree, "spec.nodeName") && !is_finished(pod->tree) &&
            !tree_text_at(condition_of(pod->tree), "reason"))
            violation(network, "%s waits with no reason", pod->key);
    }
}

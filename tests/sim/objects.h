/* tests/sim/objects.h: reads the server's objects, sharing no reader with the scheduler. It knows
 * only what tests/sim/scenarios.py draws. */
#pragma once

#include "base/doc/json.h"
#include "base/k8s/quantity.h"
#include "base/text.h"
#include "tests/sim/network.h"

#define ASSIGNED "monoq.dev/assigned-queue"
#define EACH_POD(pod, network)                                                                     \
    LIST_EACH (pod, &(network)->truth[KIND_POD], struct object_copy, link)

static inline const char *annotation(const struct tree *object, const char *key)
{
    return tree_text(tree_get(tree_at(object, "metadata.annotations"), key));
}

static inline const char *label(const struct tree *object, const char *key)
{
    return tree_text(tree_get(tree_at(object, "metadata.labels"), key));
}

/* The scenario lists the limits that hold under all of its policies. */
static inline const struct tree *scenario_limits(const struct network *network)
{
    static struct json_memo memo;
    return json_parse_again(
        &memo,
        annotation(network_find(network, KIND_NAMESPACE, NULL, "limits")->tree, "test/limits"));
}

static inline const char *name_of(const struct tree *object)
{
    return tree_text_at(object, "metadata.name");
}

static inline bool share_namespace(const struct tree *a, const struct tree *b)
{
    return text_equal(tree_text_at(a, "metadata.namespace"), tree_text_at(b, "metadata.namespace"));
}

static inline amount_t amount_of(const struct tree *quantity)
{
    amount_t amount = 0;
    if (quantity)
        quantity_parse(quantity->text, &amount, &(struct error){0});
    return amount;
}

static inline const struct tree *container_of(const struct tree *pod)
{
    return tree_first(tree_at(pod, "spec.containers"));
}

static inline amount_t requested_amount(const struct tree *pod, const char *resource)
{
    return text_equal(resource, "pods")
               ? AMOUNT_ONE
               : amount_of(tree_get(tree_at(container_of(pod), "resources.requests"), resource));
}

static inline bool is_finished(const struct tree *pod)
{
    const char *phase = tree_text_at(pod, "status.phase");
    return text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
}

/* The pod's node, or NULL if the pod is unbound or has finished. */
static inline const char *node_of(const struct tree *pod)
{
    const char *node = tree_text_at(pod, "spec.nodeName");
    return node && !is_finished(pod) ? node : NULL;
}

static inline bool is_healthy(const struct tree *pod)
{
    return node_of(pod) && !tree_at(pod, "metadata.deletionTimestamp");
}

static inline bool is_ready(const struct tree *pod)
{
    const struct tree *ready = tree_find(tree_at(pod, "status.conditions"), "type", "Ready");
    return is_healthy(pod) && text_equal(tree_text_at(ready, "status"), "True");
}

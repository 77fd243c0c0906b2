/* tests/sim/objects.h: reads the server's objects, sharing no reader with the scheduler. It knows
 * only what tests/sim/scenarios.py draws. */
#pragma once

#include "base/doc/json.h"
#include "base/k8s/quantity.h"
#include "base/text.h"
#include "tests/sim/network.h"

#define ASSIGNED "monoq.dev/assigned-queue"
#define TENANT_USER "mallory"
/* These mark a pod that came to a node or grew without monoq, and while the webhook was down. */
#define BYPASSES "test/bypasses"
#define UNCHECKED "test/unchecked"
#define EACH_JOB(job, kind, network)                                                               \
    for (enum kind kind = KIND_JOB; (kind) <= KIND_LAST_JOB; (kind)++)                             \
        LIST_EACH (job, &(network)->truth[kind], struct object_copy, link)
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

/* The JSON that `note` in tests/sim/notes.py has left under this name, or NULL. */
static inline const char *scenario_note(const struct network *network, const char *name)
{
    const struct object_copy *holder = map_get(&network->truth_by_key[KIND_NAMESPACE], name);
    return holder ? tree_text(tree_first(tree_at(holder->tree, "metadata.annotations"))) : NULL;
}

/* The scenario lists the limits that hold under all of its policies. */
static inline const struct tree *scenario_limits(const struct network *network)
{
    static struct json_memo memo;
    return json_parse_again(&memo, scenario_note(network, "limits"));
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

static inline int64_t integer_at(const struct tree *map, const char *path)
{
    return strtoll(text_or(tree_text_at(map, path), "0"), NULL, 10);
}

static inline bool is_in(const struct tree *object, const char *namespace)
{
    return text_equal(tree_text_at(object, "metadata.namespace"), namespace);
}

static inline bool is_foreign(const struct tree *pod)
{
    return text_equal(tree_text_at(pod, "spec.schedulerName"), "another");
}

static inline bool is_admitted(const struct tree *job)
{
    return strstr(text_or(annotation(job, "monoq.dev/admission"), ""), "\"stage\":\"Admitted\"");
}

/* The server refuses a patch that is for another version of the object. */
static inline bool is_refused(const struct tree *object, const struct tree *patch)
{
    const char *version = tree_text_at(patch, "metadata.resourceVersion");
    return version && !text_equal(version, tree_text_at(object, "metadata.resourceVersion"));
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

static inline bool has_room_for(const struct network *network, const struct tree *node,
                                const struct tree *pod, const char *resource)
{
    amount_t sum = requested_amount(pod, resource);
    EACH_POD (other, network)
        sum += text_equal(node_of(other->tree), name_of(node))
                   ? requested_amount(other->tree, resource)
                   : 0;
    return sum <= amount_of(tree_get(tree_at(node, "status.allocatable"), resource));
}

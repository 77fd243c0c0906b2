#include "base/text.h"
#include "shim/nodes/node.h"
#include "shim/pods/demand_pod.h"

#define RESERVED MONOQ "reserved"

/* Most reservations end sooner than this, and no autoscaler acts that fast. */
enum { RESERVED_AFTER_MS = 10 * SECOND_MS };

static const char *const annotations[] = {"cluster-autoscaler.kubernetes.io/scale-down-disabled",
                                          "karpenter.sh/do-not-disrupt"};

void reserved_node_read(const struct reading *reading, struct node_facts *facts)
{
    const char *listed = object_annotation(reading->object, RESERVED);
    facts->is_marked = listed != NULL;
    for (size_t i = 0; i < ARRAY_COUNT(annotations); i++) {
        facts->annotated |= (unsigned)(object_annotation(reading->object, annotations[i]) != NULL)
                            << i;
        facts->ours |= (unsigned)(listed && strstr(listed, annotations[i])) << i;
    }
}

static void update(struct shim *shim, struct node_object *node)
{
    SCOPED(resources_clear) resources_t room = {0};
    node->is_reserved = core_node_reservations(shim->core, node->object.name, &room);
    demand_pod_nominate(shim, &node->demand, node->object.name, &room);
    outbox_report(shim, &node->object, 0);
}

static void update_late(struct timer *timer, void *context)
{
    update(context, CONTAINER_OF(timer, struct node_object, timer));
}

static void review(struct shim *shim, struct node_object *node)
{
    SCOPED(resources_clear) resources_t room = {0};
    bool is_needed = core_node_reservations(shim->core, node->object.name, &room);
    /* A first demand pod waits like the annotations, also on a node that has those already. But a
     * new leader takes over the last one's at once, or it would be deleted as a stray. */
    bool is_new_leader = shim->now_ms < shim->deciding_since_ms + RESERVED_AFTER_MS;
    if (node->is_reserved && (!is_needed || node->demand || is_new_leader))
        update(shim, node);
    else if (node->is_reserved ? !room.count : !is_needed)
        timer_cancel(&shim->timers, &node->timer);
    else if (!timer_is_set(&node->timer))
        timer_set(&shim->timers, &node->timer, shim->now_ms + RESERVED_AFTER_MS, update_late);
}

void reserved_node_apply(struct shim *shim, struct node_object *node)
{
    if (node->object.gone) {
        timer_cancel(&shim->timers, &node->timer);
        demand_pod_nominate(shim, &node->demand, node->object.name, &(resources_t){0});
        return;
    }
    /* After a restart, keep the annotations until the core has had time to rebuild its
     * reservations. */
    if (!node->was_seen && node->facts.is_marked) {
        node->is_reserved = true;
        timer_set(&shim->timers, &node->timer, shim->now_ms + RESERVED_AFTER_MS, update_late);
    } else if (node->is_reserved || node->facts.is_marked) {
        outbox_report(shim, &node->object, 0);
    } else if (!node->was_seen) {
        review(shim, node);
    }
    node->was_seen = true;
}

void reserved_nodes_review(struct shim *shim)
{
    for (atom_t name; (name = core_next_reserved_node(shim->core));) {
        struct node_object *node = store_find(&shim->store, KIND_NODE, NULL, name);
        if (node)
            review(shim, node);
    }
}

struct tree *reserved_node_compose(struct shim *shim UNUSED, struct object *object)
{
    const struct node_object *node = (struct node_object *)object;
    const struct node_facts *facts = &node->facts;
    if (node->is_reserved == facts->is_marked)
        return NULL;
    struct tree *patch = outbox_new_patch(object),
                *wanted = tree_ensure(patch, "metadata.annotations", TREE_MAP);
    SCOPED_BUFFER struct buffer listed = {0};
    for (size_t i = 0; i < ARRAY_COUNT(annotations); i++) {
        /* An annotation that someone else set is theirs to remove. */
        if ((node->is_reserved ? ~facts->annotated : facts->ours) >> i & 1) {
            tree_add_text(wanted, annotations[i], node->is_reserved ? "true" : NULL);
            buffer_printf(&listed, "%s%s", listed.size ? "," : "", annotations[i]);
        }
    }
    tree_add_text(wanted, RESERVED, node->is_reserved ? buffer_text(&listed) : NULL);
    return patch;
}

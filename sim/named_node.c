/* Handles pods whose template sets nodeName. A real webhook refuses one that would take reserved
 * room, and a real kubelet fails one that does not fit. Here neither is created, and its controller
 * tries again only once something has changed, so that the simulation can end. */
#include "sim/controllers.h"
#include "sim/loads.h"

void named_nodes_note_pod(struct sim *sim, const struct entry *pod)
{
    sim->named_nodes.may_have_room = true;
    if ((pod->removed || pod->finished) && pod->pod->state != SIM_EVICTED &&
        !object_label(entry_tree(pod), "monoq.dev/demand"))
        named_nodes_note_freed_room(sim);
}

void named_nodes_note_freed_room(struct sim *sim)
{
    sim->named_nodes.times_freed++;
    sim->named_nodes.may_have_room = true;
}

static const char *named_node(const struct tree *pod)
{
    return text_or(tree_text_at(pod, "spec.nodeName"), NULL);
}

void named_nodes_note_eviction(struct sim *sim, const struct entry *pod)
{
    struct entry *owner = entry_owner(sim, pod);
    if (!owner || !owner->memory ||
        !(owner->memory->names_a_node || named_node(tree_at(entry_tree(owner), "spec.template"))))
        return;
    loads_begin_counting(sim);
    owner->memory->times_freed_awaited = sim->named_nodes.times_freed + 1;
    list_append(&sim->named_nodes.refused, &owner->refused);
}

/* Says why the pod does not fit the node, or returns NULL if it fits. */
static char *describe_lack(struct sim *sim, const struct entry *node, const struct tree *draft)
{
    SCOPED_TREE struct tree *pod = tree_add_copy(NULL, NULL, draft);
    /* A kubelet makes room for a critical pod. */
    if (!admit_pod(sim, pod) ||
        is_system_priority_class(tree_text_at(pod, "spec.priorityClassName")))
        return NULL;
    SCOPED(resources_clear) resources_t request = pod_request_of(pod);
    struct load *load = load_of(sim, node->name);
    const resources_t *taken = &load->requested;
    VEC_EACH (has, &load_node_facts(sim, load)->allocatable) {
        amount_t wanted = resources_get(&request, has->name);
        if (wanted && wanted + resources_get(taken, has->name) > has->amount)
            return xasprintf("the %s of node %s is in use, or held for other pods", has->name,
                             node->name);
    }
    return NULL;
}

static char *describe_refusal(struct sim *sim, const struct entry *owner, const struct tree *draft)
{
    if (owner->refused.list)
        return xstrdup("it would take back what the scheduler evicted its predecessor for");
    const struct entry *node = entry_find(sim, KIND_NODE, NULL, named_node(draft));
    return node ? describe_lack(sim, node, draft) : NULL;
}

bool named_node_admits(struct sim *sim, struct entry *owner, const struct tree *draft)
{
    if (!named_node(draft))
        return true;
    owner->memory->names_a_node = true;
    SCOPED_TEXT char *refusal = describe_refusal(sim, owner, draft);
    if (refusal)
        controller_note_refusal(sim, owner, "A pod with nodeName is refused: %s", refusal);
    owner->memory->told_refused = refusal != NULL;
    if (refusal)
        list_append(&sim->named_nodes.refused, &owner->refused);
    return !refusal;
}

static bool has_stopping_victim(const struct sim *sim, const struct entry *owner)
{
    LIST_EACH (child, entry_children(sim, owner), struct entry, in_family) {
        if (child->pod && child->pod->state == SIM_EVICTED)
            return true;
    }
    return false;
}

void named_nodes_retry(struct sim *sim)
{
    if (!sim->named_nodes.may_have_room)
        return;
    sim->named_nodes.may_have_room = false;
    LIST_EACH (owner, &sim->named_nodes.refused, struct entry, refused) {
        if (sim->named_nodes.times_freed < owner->memory->times_freed_awaited ||
            has_stopping_victim(sim, owner))
            continue;
        list_remove(&owner->refused);
        list_append(&sim->unreconciled, &owner->unreconciled);
    }
    controllers_settle(sim);
}

void named_nodes_clear(struct sim *sim)
{
    LIST_EACH (owner, &sim->named_nodes.refused, struct entry, refused)
        list_remove(&owner->refused);
}

#include "sim/loads.h"

#include "base/k8s/field_match.h"
#include "base/k8s/pod_request.h"

struct node_facts *node_facts_read(const struct tree *node)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    struct node_facts *facts = xmalloc(sizeof *facts);
    *facts = (struct node_facts){atom_new(tree_text_at(node, "metadata.name")),
                                 .is_cordoned = flag_at(node, "spec.unschedulable")};
    field_labels(&checked_already, tree_get(node, "metadata"), "labels", &facts->labels);
    field_taints(&checked_already, tree_get(node, "spec"), "taints", &facts->taints);
    field_resources(&checked_already, tree_get(node, "status"), "allocatable", &facts->allocatable);
    field_atoms(&checked_already, tree_get(node, "status"), "declaredFeatures", &facts->features);
    return facts;
}

void node_facts_free(struct node_facts *facts)
{
    if (!facts)
        return;
    atom_drop(facts->name);
    labels_clear(&facts->labels);
    taints_clear(&facts->taints);
    atoms_clear(&facts->features);
    resources_clear(&facts->allocatable);
    free(facts);
}

const struct node_facts *load_node_facts(const struct sim *sim, struct load *load)
{
    const struct entry *node = load->facts ? NULL : entry_find(sim, KIND_NODE, NULL, load->node);
    if (node)
        load->facts = node_facts_read(entry_tree(node));
    return load->facts;
}

void loads_note_node(struct sim *sim, const struct entry *node)
{
    struct load *load = map_get(&sim->loads.by_node, node->name);
    if (!load)
        return;
    node_facts_free(load->facts);
    load->facts = NULL;
}

resources_t pod_request_of(const struct tree *pod)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    resources_t request = {0};
    pod_read_request(
        &(struct pod_parts){&checked_already, tree_get(pod, "spec"), tree_get(pod, "status")},
        &request);
    return request;
}

static struct load *ensure_load(struct sim *sim, const char *node)
{
    struct load *load = map_get(&sim->loads.by_node, node);
    if (!load) {
        load = xcalloc(1, sizeof *load + strlen(node) + 1);
        memcpy(load->node, node, strlen(node));
        map_put(&sim->loads.by_node, load->node, load);
    }
    return load;
}

static void add_share(const struct share *share, int sign)
{
    resources_add(&share->load->requested, &share->request, sign);
    if (share->is_lasting)
        resources_add(&share->load->lasting, &share->request, sign);
    share->load->occupants += share->is_occupant ? (size_t)sign : 0;
}

static void uncount(struct entry *pod)
{
    if (!pod->share)
        return;
    add_share(pod->share, -1);
    list_remove(&pod->share->link);
    resources_clear(&pod->share->request);
    free(pod->share);
    pod->share = NULL;
}

static void count(struct sim *sim, struct entry *pod, const struct tree *tree)
{
    const char *node = text_or(tree_text_at(tree, "spec.nodeName"),
                               tree_text_at(tree, "status.nominatedNodeName"));
    if (pod->removed || text_is_empty(node))
        return;
    struct share *share = pod->share = xmalloc(sizeof *share);
    *share = (struct share){.load = ensure_load(sim, node), pod, .has_finished = pod->finished};
    list_append(&share->load->shares, &share->link);
    if (pod->finished)
        return;
    share->request = pod_request_of(tree);
    share->is_lasting = !pod_is_expendable(tree);
    share->is_occupant = share->is_lasting &&
                         !text_equal(tree_text_at(object_controller(tree), "kind"), "DaemonSet");
    add_share(share, 1);
}

void loads_begin_counting(struct sim *sim)
{
    if (sim->loads.is_counting)
        return;
    sim->loads.is_counting = true;
    LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored) {
        SCOPED_TREE struct tree *copy = packed_tree_copy(&pod->object);
        count(sim, pod, copy ? copy : entry_tree(pod));
    }
}

struct load *load_of(struct sim *sim, const char *node)
{
    loads_begin_counting(sim);
    return ensure_load(sim, node);
}

void loads_note_pod(struct sim *sim, struct entry *pod)
{
    uncount(pod);
    if (sim->loads.is_counting)
        count(sim, pod, entry_tree(pod));
}

void loads_clear(struct sim *sim)
{
    MAP_EACH (load, &sim->loads.by_node, struct load) {
        LIST_EACH (share, &load->shares, struct share, link)
            uncount(share->pod);
        resources_clear(&load->requested);
        resources_clear(&load->lasting);
        node_facts_free(load->facts);
        free(load);
    }
    map_clear(&sim->loads.by_node);
}

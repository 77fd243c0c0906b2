/* Reads one of Volcano's Queues. */
#include "conf/volcano/volcano.h"

#include "base/text.h"
#include "conf/common/draft.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

static void read_amounts(struct faults *faults, const struct tree *map, const char *key,
                         resources_t *amounts)
{
    field_resources(faults, map, key, amounts);
    TREE_EACH (entry, tree_is(tree_get(map, key), TREE_MAP) ? tree_get(map, key) : NULL) {
        if (resource_flavor(entry->key))
            fault(faults, entry, "is not the name of a resource; remove the @");
        else
            draft_check_resource_name(faults, entry, entry->key);
    }
}

static void read_quota(struct faults *faults, const struct tree *spec, struct quota *quota)
{
    SCOPED(resources_clear) resources_t capability = {0}, wanted = {0}, guarantee = {0};
    read_amounts(faults, spec, "capability", &capability);
    read_amounts(faults, spec, "deserved", &wanted);
    read_amounts(faults, field_map(faults, spec, "guarantee"), "resource", &guarantee);
    VEC_EACH (entry, &capability) {
        if (entry->amount || words_find(WORDS("cpu", "memory"), entry->name) < 0)
            resources_set(&quota->max, entry->name, entry->amount);
        else
            fault_warn(faults, tree_get(tree_get(spec, "capability"), entry->name),
                       "0 is no limit, as in Volcano; to stop the Queue, close it");
    }
    resources_raise(&wanted, &guarantee);
    VEC_EACH (entry, &wanted) {
        const struct resource *max = resources_find(&quota->max, entry->name);
        amount_t amount = max ? MIN(entry->amount, max->amount) : entry->amount;
        amount_t kept = MIN(resources_get(&guarantee, entry->name), amount);
        resources_set(&quota->guaranteed, entry->name, amount);
        if (kept)
            resources_set(&quota->kept, entry->name, kept);
    }
}

static void read_affinity(struct faults *faults, const struct tree *affinity,
                          struct queue_object *queue)
{
    for (const char *const *key = WORDS("nodeGroupAffinity", "nodeGroupAntiAffinity"); *key;
         key++) {
        const struct tree *terms = field_map(faults, affinity, *key);
        if (tree_first(field_list(faults, terms, REQUIRED)))
            queue->unsupported = "monoq cannot keep its pods to the node groups that spec.affinity "
                                 "requires; remove that, and give the pods a node affinity";
        if (tree_first(field_list(faults, terms, PREFERRED)))
            fault_warn(faults, tree_get(terms, PREFERRED),
                       "has no effect; give the pods a preferred node affinity");
    }
}

static void name_ignored(struct faults *faults, const struct tree *document)
{
    const struct tree *annotations = tree_at(document, "metadata.annotations"),
                      *clusters = tree_at(document, "spec.extendClusters");
    /* Volcano's webhook gives every Queue these annotations, with the hierarchy root/NAME. */
    const struct tree *hierarchy = tree_get(annotations, "volcano.sh/hierarchy");
    const char *path = text_or(tree_text(hierarchy), "");
    if (strchr(path, '/') != strrchr(path, '/'))
        fault_warn(faults, hierarchy,
                   "has no effect, nor has volcano.sh/hierarchy-weights; use spec.parent and "
                   "spec.weight");
    if (tree_get(annotations, "volcano.sh/nodegroup-resource-limits"))
        fault_warn(faults, tree_get(annotations, "volcano.sh/nodegroup-resource-limits"),
                   "has no effect; for quota by kind of node, use flavors");
    if (tree_first(clusters))
        fault_warn(faults, clusters, "has no effect, since monoq schedules one cluster");
}

void volcano_read(struct queue_object *queue, struct faults *faults)
{
    const struct tree *document = queue->source->document,
                      *spec = field_map(faults, document, "spec");
    struct queue_traits *traits = &queue->spec.traits;
    field_check_spelling(faults, spec,
                         WORDS("weight", "capability", "reclaimable", "extendClusters", "guarantee",
                               "affinity", "type", "parent", "deserved", "priority",
                               "dequeueStrategy"));
    field_ignore(spec, WORDS("type", "extendClusters"));
    const char *parent = text_or(field_text(faults, spec, "parent"), ROOT_QUEUE);
    queue->parent = text_equal(parent, ROOT_QUEUE) ? NULL : parent;
    read_quota(faults, spec, &queue->spec.quota);
    int64_t weight = field_int(faults, spec, "weight", 0, INT32_MAX, 1);
    traits->weight = (double)MAX(weight, 1);
    traits->priority_offset = (int32_t)field_int(faults, spec, "priority", 0, INT32_MAX, 0);
    traits->preemption.exempt = !field_bool(faults, spec, "reclaimable", true);
    traits->strict = field_choice(faults, spec, "dequeueStrategy", WORDS("traverse", "fifo"), 0);
    read_affinity(faults, field_map(faults, spec, "affinity"), queue);
    name_ignored(faults, document);
    /* Without Volcano's controller, no Queue ever gets a state. */
    const char *state = field_text(faults, field_map(faults, document, "status"), "state");
    queue->state = text_equal(text_or(state, "Open"), "Open") ? NULL : state;
}

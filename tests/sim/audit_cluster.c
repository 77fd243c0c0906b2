#include "tests/sim/audit_cluster.h"

#include "sim/autoscaler.h"
#include "sim/controllers.h"
#include "sim/demand.h"
#include "tests/sim/violation.h"

static void compare_budget(struct sim *sim, struct entry *budget)
{
    SCOPED(selector_clear) struct selector selector = budget_selector(budget);
    int64_t healthy = 0;
    LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored) {
        if (pod->namespace != budget->namespace || !pod_is_ready(pod))
            continue;
        SCOPED(labels_clear) labels_t labels = pod_labels(entry_tree(pod));
        healthy += selector_matches(&selector, &labels);
    }
    uint64_t version = sim->last_version;
    budget_reconcile(sim, budget);
    if (sim->last_version != version ||
        healthy != number_at(entry_tree(budget), "status.currentHealthy", -1))
        violation("the status of budget %s differs from its recount", budget->name);
}

static const char *node_of(const struct entry *pod)
{
    return text_or(pod->pod->node, tree_text_at(entry_tree(pod), "status.nominatedNodeName"));
}

static void compare_load(struct sim *sim, const struct entry *node)
{
    struct load *load = load_of(sim, node->name);
    SCOPED(resources_clear) resources_t requested = {0};
    size_t pods = 0;
    LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored) {
        if (!text_equal(node_of(pod), node->name))
            continue;
        SCOPED(resources_clear) resources_t request = pod_request_of(entry_tree(pod));
        resources_add(&requested, &request, !pod->finished);
        pods++;
    }
    const struct node_facts *kept = load_node_facts(sim, load);
    struct node_facts *fresh = node_facts_read(entry_tree(node));
    if (pods != load->shares.count || !resources_equal(&requested, &load->requested) ||
        !labels_equal(&kept->labels, &fresh->labels) ||
        !taints_equal(&kept->taints, &fresh->taints) ||
        !resources_equal(&kept->allocatable, &fresh->allocatable))
        violation("the cluster's load of node %s differs from its recount", node->name);
    node_facts_free(fresh);
}

static void compare_volume(const struct sim *sim, const struct entry *volume)
{
    const struct tree *claim = tree_at(entry_tree(volume), "spec.claimRef");
    SCOPED_TEXT char *key =
        claim ? object_key(tree_text_at(claim, "namespace"), tree_text_at(claim, "name"))
              : xstrdup("");
    if (volume->indexed.list != multimap_get(&sim->volumes_by_claim, key, strlen(key)))
        violation("volume %s is not filed under its claim", volume->name);
}

static void compare_demand(struct sim *sim)
{
    LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored) {
        const struct tree *tree = entry_tree(pod);
        bool is_demand = pod_is_active(pod) && text_is_empty(node_of(pod)) &&
                         !pod_is_expendable(tree) &&
                         text_equal(tree_text_at(pod_condition(tree, "PodScheduled"), "reason"),
                                    "Unschedulable");
        if (is_demand != (pod->demand != NULL))
            violation("the autoscaler's demand differs from its recount at %s", pod->name);
    }
}

/* Any waiting pod will do, so that some fit. */
static void compare_packing(struct sim *sim)
{
    struct packing *quick = autoscaler_new_packing(sim), *plain = autoscaler_new_packing(sim);
    LIST_EACH (entry, &sim->stored[KIND_POD], struct entry, stored) {
        if (entry->pod->node)
            continue;
        const struct packable_pod *pod = packing_read_pod(quick, entry_tree(entry));
        packing_forget_searches(plain);
        if (packing_place(quick, pod, pod->wants->is_opaque) !=
            packing_place(plain, pod, pod->wants->is_opaque))
            violation("the autoscaler packs %s elsewhere than a plain scan", entry->name);
    }
    packing_free(plain);
    packing_free(quick);
}

void audit_cluster(struct sim *sim)
{
    LIST_EACH (budget, &sim->stored[KIND_BUDGET], struct entry, stored)
        compare_budget(sim, budget);
    LIST_EACH (volume, &sim->stored[KIND_VOLUME], struct entry, stored)
        compare_volume(sim, volume);
    if (sim->loads.is_counting) {
        LIST_EACH (node, &sim->stored[KIND_NODE], struct entry, stored)
            compare_load(sim, node);
    }
    if (sim->autoscaler.keeps_demand) {
        compare_demand(sim);
        compare_packing(sim);
    }
}

/* The DaemonSet controller. */
#include "base/counts.h"
#include "base/k8s/field_match.h"
#include "sim/controllers.h"
#include "sim/loads.h"

#define REQUIRED "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"

struct eligibility {
    struct selector selector;
    node_terms_t terms;
    taints_t tolerations;
};

static void add_daemon_tolerations(struct tree *spec)
{
    add_toleration(spec, NOT_READY_TAINT, "NoExecute", 0);
    add_toleration(spec, UNREACHABLE_TAINT, "NoExecute", 0);
    for (const char *const *key =
             WORDS("node.kubernetes.io/disk-pressure", "node.kubernetes.io/memory-pressure",
                   "node.kubernetes.io/pid-pressure", "node.kubernetes.io/unschedulable");
         *key; key++)
        add_toleration(spec, *key, "NoSchedule", 0);
    if (flag_at(spec, "hostNetwork"))
        add_toleration(spec, "node.kubernetes.io/network-unavailable", "NoSchedule", 0);
}

static void read_eligibility(const struct entry *set, struct eligibility *eligibility)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    SCOPED_TREE struct tree *spec =
        tree_add_copy(NULL, NULL, tree_at(entry_tree(set), "spec.template.spec"));
    const struct tree *required = tree_at(spec, REQUIRED);
    add_daemon_tolerations(spec);
    field_label_map(&checked_already, spec, "nodeSelector", &eligibility->selector);
    const char *only_node = tree_text(tree_get(spec, "nodeName"));
    if (!text_is_empty(only_node))
        atoms_add(&selector_require(&eligibility->selector, NULL, OP_IN)->values, only_node);
    field_tolerations(&checked_already, spec, &eligibility->tolerations);
    if (required)
        field_node_terms(&checked_already, required->parent, required->key, &eligibility->terms);
}

static void eligibility_clear(struct eligibility *eligibility)
{
    selector_clear(&eligibility->selector);
    node_terms_clear(&eligibility->terms);
    taints_clear(&eligibility->tolerations);
}

/* A taint keeps a new pod off the node, but evicts nothing. */
static bool belongs_on(const struct eligibility *eligibility, const struct node_facts *facts,
                       bool is_there)
{
    return selector_matches_node(&eligibility->selector, facts->name, &facts->labels) &&
           node_terms_match(&eligibility->terms, facts->name, &facts->labels) &&
           (is_there || !taints_barring(&facts->taints, &eligibility->tolerations));
}

static const char *target_of(const struct entry *pod)
{
    if (pod->pod->node)
        return pod->pod->node;
    const struct tree *term =
        tree_first(tree_at(entry_tree(pod), "spec." REQUIRED ".nodeSelectorTerms"));
    return text_or(
        tree_text(tree_first(tree_get(tree_first(tree_get(term, "matchFields")), "values"))), "");
}

static bool create(struct sim *sim, struct entry *set, const struct entry *node)
{
    struct tree *pod = controller_draft(sim, set, NULL), *spec = tree_get(pod, "spec");
    set_label(pod, "controller-revision-hash", set->memory->revision);
    add_daemon_tolerations(spec);
    struct tree *required = tree_ensure(spec, REQUIRED, TREE_MAP);
    tree_unset(required, "nodeSelectorTerms");
    struct tree *term = tree_add_map(tree_add_list(required, "nodeSelectorTerms"), NULL);
    struct tree *field = tree_add_map(tree_add_list(term, "matchFields"), NULL);
    tree_add_text(field, "key", "metadata.name");
    tree_add_text(field, "operator", "In");
    tree_add_text(tree_add_list(field, "values"), NULL, node->name);
    controller_pass_on_timing(set, pod);
    const char *start_on = object_annotation(pod, SIM "start-on");
    SCOPED_TEXT char *listed = xasprintf(",%s,", text_or(start_on, ""));
    SCOPED_TEXT char *wanted = xasprintf(",%s,", node->name);
    if (!set->memory->has_had_pods && strstr(listed, wanted))
        tree_set_text(spec, "nodeName", node->name);
    if (named_node_admits(sim, set, pod))
        return pod_create(sim, pod) != NULL;
    tree_free(pod);
    return false;
}

static void roll(struct sim *sim, const struct entry *set, const entries_t *pods, int64_t wanted,
                 int64_t ready)
{
    const struct tree *strategy = tree_at(entry_tree(set), "spec.updateStrategy");
    if (text_equal(tree_text(tree_get(strategy, "type")), "OnDelete"))
        return;
    int64_t allowed = portion_of(
        text_or(tree_text_at(strategy, "rollingUpdate.maxUnavailable"), "1"), wanted, true);
    int64_t spare = MAX(allowed, 1) - (wanted - ready);
    VEC_EACH (pod, pods) {
        if (pod_is_active(*pod) && controller_is_outdated(set, *pod) &&
            (!pod_is_ready(*pod) || spare-- > 0))
            pod_stop(sim, *pod, SIM_DELETED);
    }
}

void daemon_set_reconcile(struct sim *sim, struct entry *set)
{
    SCOPED(eligibility_clear) struct eligibility eligibility = {0};
    SCOPED(entries_clear) entries_t pods = controller_pods(sim, set);
    SCOPED(counts_clear) struct counts places = {0}; /* In `pods`, from 1, by load. */
    read_eligibility(set, &eligibility);
    controller_revision(sim, set, "");
    VEC_EACH (pod, &pods) {
        struct load *load = (*pod)->share && (*pod)->pod->node ? (*pod)->share->load
                                                               : load_of(sim, target_of(*pod));
        const struct node_facts *node = load_node_facts(sim, load);
        if ((*pod)->finished || (node ? !belongs_on(&eligibility, node, true) : !(*pod)->pod->node))
            pod_stop(sim, *pod, SIM_DELETED);
        if (node && !(*pod)->removed)
            counts_add(&places, load, pod - pods.items + 1 - counts_get(&places, load));
    }
    int64_t wanted = 0, ready = 0;
    LIST_EACH (node, &sim->stored[KIND_NODE], struct entry, stored) {
        struct load *load = load_of(sim, node->name);
        int64_t place = counts_get(&places, load);
        wanted += place || (belongs_on(&eligibility, load_node_facts(sim, load), false) &&
                            create(sim, set, node));
        ready += place && pod_is_ready(pods.items[place - 1]);
    }
    set->memory->has_had_pods = true;
    roll(sim, set, &pods, wanted, ready);
}

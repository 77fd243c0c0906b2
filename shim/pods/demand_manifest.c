/* Builds a demand pod's manifest: what it needs of a node, and enough to pass the strictest pod
 * security standard. */
#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/k8s/field_match.h"
#include "base/k8s/pod_features.h"
#include "base/text.h"
#include "shim/pods/demand_pod.h"
#include "shim/store/state.h"
#include "shim/volumes/choice.h"

static const char base_spec[] =
    "{\"schedulerName\":\"" DEMAND_SCHEDULER "\",\"automountServiceAccountToken\":false,"
    "\"terminationGracePeriodSeconds\":0,"
    "\"securityContext\":{\"runAsNonRoot\":true,\"seccompProfile\":{\"type\":\"RuntimeDefault\"}},"
    "\"containers\":[{\"name\":\"demand\",\"image\":\"pause\",\"securityContext\":"
    "{\"allowPrivilegeEscalation\":false,\"capabilities\":{\"drop\":[\"ALL\"]}}}]}";

/* Intersects two lists of node terms. The terms multiply, so only the first few are kept. Each of
 * them names nodes that would do. */
static void narrow_terms(node_terms_t *terms, const node_terms_t *by)
{
    enum { TERMS_MAX = 64 };
    if (!by->count)
        return;
    node_terms_t both = {0};
    VEC_EACH (term, terms) {
        for (size_t i = 0; i < by->count && both.count < TERMS_MAX; i++) {
            struct selector made = {0};
            selector_extend(&made, term);
            selector_extend(&made, &by->items[i]);
            VEC_PUSH(&both, made);
        }
    }
    node_terms_clear(terms);
    *terms = both;
}

/* Turns the PVCs into node terms. A demand pod in another namespace cannot name them, and those of
 * a template may not exist yet. */
static void narrow_to_volumes(const struct shim *shim, const struct pod *waiter,
                              node_terms_t *terms)
{
    VEC_EACH (wanted, &waiter->facts.pvcs) {
        const struct pvc *pvc = pvc_of(shim, waiter, wanted);
        const struct volume *volume =
            pvc ? store_find(&shim->store, KIND_VOLUME, NULL, pvc->facts.volume) : NULL;
        const struct storage_class *class = pvc ? pvc_class(shim, pvc) : NULL;
        if (volume) {
            narrow_terms(terms, &volume->facts.nodes);
            VEC_EACH (term, terms)
                selector_extend(term, &volume->facts.zones);
        } else if (class) {
            narrow_terms(terms, &class->facts.topologies);
        }
    }
}

static void add_affinity(struct tree *spec, const node_terms_t *terms)
{
    VEC_EACH (term, terms) {
        if (term->requirements.count)
            node_term_write(
                term, tree_add_map(tree_ensure(spec,
                                               "affinity.nodeAffinity."
                                               "requiredDuringSchedulingIgnoredDuringExecution."
                                               "nodeSelectorTerms",
                                               TREE_LIST),
                                   NULL));
    }
}

static void add_ports(struct tree *container, const struct requirements *requirements)
{
    VEC_EACH (port, &requirements->ports) {
        /* Skip duplicates. A sidecar may repeat a container's port, but the demand pod's one
         * container may not repeat its own. */
        const struct host_port *first = requirements->ports.items;
        while (first->number != port->number || first->protocol != port->protocol ||
               first->ip != port->ip)
            first++;
        if (first != port)
            continue;
        struct tree *entry = tree_add_map(tree_ensure(container, "ports", TREE_LIST), NULL);
        tree_add_int(entry, "containerPort", port->number);
        tree_add_int(entry, "hostPort", port->number);
        tree_add_text(entry, "protocol", port->protocol);
        if (port->ip)
            tree_add_text(entry, "hostIP", port->ip);
    }
}

static void add_pvcs(struct tree *spec, const struct pod *waiter)
{
    VEC_EACH (pvc, &waiter->facts.pvcs) {
        struct tree *volume = tree_add_map(tree_ensure(spec, "volumes", TREE_LIST), NULL);
        SCOPED_TEXT char *name = xasprintf("claim-%td", pvc - waiter->facts.pvcs.items);
        tree_add_text(volume, "name", name);
        tree_add_text(tree_add_map(volume, "persistentVolumeClaim"), "claimName", pvc->name);
    }
}

/* A claim that was made for the waiter is its alone, so the demand pod names the template. */
struct tree *demand_pod_claims(const struct pod_facts *facts)
{
    if (!facts->claims || !facts->claims->entries.count)
        return NULL;
    struct tree *list = tree_add_list(NULL, NULL);
    VEC_EACH (entry, &facts->claims->entries) {
        struct tree *item = tree_add_map(list, NULL);
        tree_add_text(item, "name", entry->name);
        if (entry->template)
            tree_add_text(item, "resourceClaimTemplateName", entry->template);
        else
            tree_add_text(item, "resourceClaimName", entry->claim);
    }
    return list;
}

/* It asks for as much as `pods` pods do. */
static struct tree *spec_new(const struct demand_pod_spec *demand, const node_terms_t *terms,
                             int pods)
{
    const struct requirements *requirements = demand->requirements;
    struct tree *spec = json_parse_text(base_spec),
                *container = tree_first(tree_get(spec, "containers"));
    struct tree *resources = tree_add_map(container, "resources");
    struct tree *requests = tree_add_map(resources, "requests");
    SCOPED(resources_clear) resources_t of_one = {0};
    SCOPED(resources_clear) resources_t asked = {0};
    requirements_asked(requirements, &of_one);
    resources_add(&asked, &of_one, pods);
    resources_write(&asked, requests);
    tree_unset(requests, "pods");
    /* Extended resources need limits, and so do many ResourceQuotas. */
    tree_add_copy(resources, "limits", requests);
    tree_add_copy(spec, "resourceClaims", demand->claims);
    add_affinity(spec, terms);
    tolerations_write(&requirements->nodes->tolerations, tree_add_list(spec, "tolerations"));
    pod_write_features(&requirements->nodes->features, spec);
    demand_add_host_rules(spec, requirements);
    add_ports(container, requirements);
    return spec;
}

uint64_t demand_pod_hash(const struct demand_pod_spec *demand)
{
    SCOPED(node_terms_clear) node_terms_t terms = {0};
    node_rules_spell_out(demand->requirements->nodes, demand->waits_for_preferred, &terms);
    SCOPED_TREE struct tree *spec = spec_new(demand, &terms, 1);
    return tree_hash(spec);
}

/* Returns `{metadata, spec}`. `volumes` has the PVCs to turn into node terms, or is NULL. */
static struct tree *draft_new(const struct shim *shim, const struct demand_pod_spec *demand,
                              const struct pod *volumes, int pods)
{
    SCOPED(node_terms_clear) node_terms_t terms = {0};
    node_rules_spell_out(demand->requirements->nodes, demand->waits_for_preferred, &terms);
    if (volumes)
        narrow_to_volumes(shim, volumes, &terms);
    SCOPED_TREE struct tree *spec = spec_new(demand, &terms, pods);
    struct tree *pod = tree_add_map(NULL, NULL);
    tree_add_text(tree_ensure(pod, "metadata.labels", TREE_MAP), DEMAND_LABEL, "true");
    tree_add_copy(pod, "spec", spec);
    return pod;
}

atom_t demand_pod_draft(const struct shim *shim, const struct demand_pod_spec *demand,
                        const struct absent_members *members)
{
    SCOPED_TREE struct tree *pod = draft_new(shim, demand, members->volumes, members->per_pod);
    demand_add_member_rules(shim, demand, members, pod);
    SCOPED_BUFFER struct buffer text = {0};
    json_write(pod, &text);
    return atom_new(text.data);
}

/* Copies the waiter's PriorityClass, since autoscalers add no node for the lowest priorities. It is
 * left out if the class has been deleted. In monoq's namespace only a negative one is copied, since
 * a high one would use up the quota of monoq's own replicas. */
static void add_priority_class(const struct shim *shim, struct tree *spec,
                               const struct object *waiter, bool is_beside)
{
    const struct pod_common *common = as_job(waiter) ? as_job(waiter)->sets.items[0].facts.common
                                                     : ((const struct pod *)waiter)->facts.common;
    atom_t class = common->priority_class;
    if (class && (is_beside || common->priority < 0) &&
        (text_starts(class, "system-") ||
         store_find(&shim->store, KIND_PRIORITY_CLASS, NULL, class)))
        tree_add_text(spec, "priorityClassName", class);
}

struct tree *demand_pod_manifest(const struct shim *shim, const struct demand_pod_spec *demand,
                                 const char *name)
{
    const struct object *waiter = demand->waiter;
    const struct pod *own = demand->draft ? NULL : (const struct pod *)waiter;
    bool is_beside = waiter && text_equal(demand->namespace, waiter->namespace),
         has_volumes = own && !own->facts.node;
    struct tree *pod = demand->draft
                           ? json_parse_text(demand->draft)
                           : draft_new(shim, demand, has_volumes && !is_beside ? own : NULL, 1);
    tree_add_text(pod, "apiVersion", "v1");
    tree_add_text(pod, "kind", "Pod");
    struct tree *metadata = tree_get(pod, "metadata"), *spec = tree_get(pod, "spec");
    tree_add_text(metadata, "name", name);
    tree_add_text(metadata, "namespace", demand->namespace);
    if (waiter)
        add_priority_class(shim, spec, waiter, is_beside);
    if (!is_beside)
        return pod;
    struct tree *owner = tree_add_map(tree_add_list(metadata, "ownerReferences"), NULL);
    tree_add_text(owner, "apiVersion", kinds[waiter->kind].api_version);
    tree_add_text(owner, "kind", kinds[waiter->kind].name);
    tree_add_text(owner, "name", waiter->name);
    tree_add_text(owner, "uid", waiter->uid);
    /* An operator would take a pod that its job controls for one of its own. */
    tree_add_bool(owner, "controller", !as_job(waiter));
    if (has_volumes)
        add_pvcs(spec, own);
    return pod;
}

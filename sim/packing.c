#include "sim/packing.h"

#include "base/counts.h"
#include "sim/selection.h"

struct bin {
    const struct node_facts *node;
    const resources_t *lasting; /* What was on it before; NULL for a new node. */
    resources_t added;
};

struct placement {
    const struct packable_pod *pod;
    const struct node_facts *node;
};

/* What is known about the nodes that do not take one kind of pod. */
struct search {
    const struct wants *wants;
    size_t next, next_new;  /* No bin before these takes it, among all and among the new ones. */
    size_t placements_seen; /* How many of the packing's own are in `barred`. */
    struct counts barred[]; /* The domains that each repulsion rules out. */
};

struct packing {
    struct sim *sim;
    VEC(struct bin) bins;
    size_t first_new;
    VEC(struct placement) placements;
    VEC(const struct packable_pod *) daemons;
    VEC(struct packable_pod *) templates;
    struct map searches;
};

static void bar_domain(struct counts *barred, const struct repulsion *repulsion,
                       const struct node_facts *node)
{
    atom_t domain = node ? labels_get(&node->labels, repulsion->topology_key) : NULL;
    if (domain)
        counts_add(barred, domain, 1);
}

static struct search *search_new(struct packing *packing, const struct wants *wants)
{
    struct search *search =
        xcalloc(1, sizeof *search + wants->repulsions.count * sizeof *search->barred);
    search->wants = wants;
    search->next_new = packing->first_new;
    for (size_t i = 0; i < wants->repulsions.count; i++) {
        const struct repulsion *repulsion = &wants->repulsions.items[i];
        SCOPED(entries_clear)
        entries_t pods = selection_find_pods(packing->sim, wants->namespace, &repulsion->selector);
        VEC_EACH (pod, &pods) {
            const struct share *share = (*pod)->share;
            if (share && share->is_lasting)
                bar_domain(&search->barred[i], repulsion,
                           load_node_facts(packing->sim, share->load));
        }
    }
    map_put_bytes(&packing->searches, &search->wants, sizeof(void *), search);
    return search;
}

static struct search *search_for(struct packing *packing, const struct wants *wants)
{
    struct search *search = map_get_bytes(&packing->searches, &wants, sizeof(void *));
    search = search ? search : search_new(packing, wants);
    for (size_t i = 0; i < wants->repulsions.count; i++) {
        const struct repulsion *repulsion = &wants->repulsions.items[i];
        for (size_t at = search->placements_seen; at < packing->placements.count; at++) {
            const struct placement *placed = &packing->placements.items[at];
            if (placed->pod->namespace == wants->namespace &&
                selector_matches(&repulsion->selector, &placed->pod->labels))
                bar_domain(&search->barred[i], repulsion, placed->node);
        }
    }
    search->placements_seen = packing->placements.count;
    return search;
}

void packing_forget_searches(struct packing *packing)
{
    MAP_EACH (search, &packing->searches, struct search) {
        for (size_t i = 0; i < search->wants->repulsions.count; i++)
            counts_clear(&search->barred[i]);
        free(search);
    }
    map_clear(&packing->searches);
}

static bool is_repelled(const struct search *search, const struct node_facts *node)
{
    for (size_t i = 0; i < search->wants->repulsions.count; i++) {
        atom_t domain = labels_get(&node->labels, search->wants->repulsions.items[i].topology_key);
        if (domain && counts_get(&search->barred[i], domain))
            return true;
    }
    return false;
}

static amount_t free_amount(const struct bin *bin, atom_t resource)
{
    return resources_get(&bin->node->allocatable, resource) - resources_get(&bin->added, resource) -
           (bin->lasting ? resources_get(bin->lasting, resource) : 0);
}

static bool try_bin(struct packing *packing, struct bin *bin, const struct search *search,
                    const struct packable_pod *pod)
{
    if (VEC_ANY(wanted, &pod->wants->request, wanted->amount > free_amount(bin, wanted->name)) ||
        !wants_suit(pod->wants, bin->node) || is_repelled(search, bin->node))
        return false;
    resources_add(&bin->added, &pod->wants->request, 1);
    VEC_PUSH(&packing->placements, {pod, bin->node});
    return true;
}

const struct packable_pod *packing_read_pod(struct packing *packing, const struct tree *template)
{
    struct packable_pod *pod = xmalloc(sizeof *pod);
    *pod = packable_pod_read(packing->sim, template);
    VEC_PUSH(&packing->templates, pod);
    return pod;
}

struct packing *packing_new(struct sim *sim)
{
    struct packing *packing = xmalloc(sizeof *packing);
    *packing = (struct packing){sim, .first_new = sim->stored[KIND_NODE].count};
    LIST_EACH (node, &sim->stored[KIND_NODE], struct entry, stored) {
        struct load *load = load_of(sim, node->name);
        VEC_PUSH(&packing->bins, {load_node_facts(sim, load), &load->lasting});
    }
    LIST_EACH (set, &sim->stored[KIND_DAEMON_SET], struct entry, stored)
        VEC_PUSH(&packing->daemons,
                 packing_read_pod(packing, tree_at(entry_tree(set), "spec.template")));
    return packing;
}

void packing_free(struct packing *packing)
{
    packing_forget_searches(packing);
    VEC_EACH (bin, &packing->bins)
        resources_clear(&bin->added);
    VEC_EACH (pod, &packing->templates) {
        packable_pod_clear(*pod);
        free(*pod);
    }
    VEC_CLEAR(&packing->bins);
    VEC_CLEAR(&packing->placements);
    VEC_CLEAR(&packing->daemons);
    VEC_CLEAR(&packing->templates);
    free(packing);
}

atom_t packing_place(struct packing *packing, const struct packable_pod *pod, bool only_new_nodes)
{
    struct search *search = search_for(packing, pod->wants);
    for (size_t *next = only_new_nodes ? &search->next_new : &search->next;
         *next < packing->bins.count; ++*next) {
        if (try_bin(packing, &packing->bins.items[*next], search, pod))
            return packing->bins.items[*next].node->name;
    }
    return NULL;
}

bool packing_try_new_node(struct packing *packing, const struct node_facts *node,
                          const struct packable_pod *pod)
{
    struct bin bin = {node};
    VEC_EACH (daemon, &packing->daemons) {
        if (wants_suit((*daemon)->wants, node))
            resources_add(&bin.added, &(*daemon)->wants->request, 1);
    }
    bool fits = !pod || try_bin(packing, &bin, search_for(packing, pod->wants), pod);
    if (fits)
        VEC_PUSH(&packing->bins, bin);
    else
        resources_clear(&bin.added);
    return fits;
}

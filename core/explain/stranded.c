/* How many free accelerators the pods that run and wait could not use, and why. */
#include "core/pending/state.h"
#include "core/view.h"

/* One accelerator of one node. The amounts are by the mix's columns. */
struct tally {
    const struct mix *mix;
    const struct node *node;
    size_t column;
    int64_t *whole, *free;
    double *stranded; /* By what lacks, and weighted by demand. */
    double demand;
};

static void add_size(struct tally *tally, const struct mix_size *size, struct mix_need reach,
                     double demand)
{
    const struct mix_need *lack = size_lacks(size, tally->free);
    int64_t free = tally->free[tally->column];
    tally->demand += demand;
    if (lack) {
        tally->stranded[lack->column] += demand * (double)free;
        return;
    }
    tally->stranded[reach.column] += demand * (double)(free - reach.amount);
    tally->stranded[tally->column] +=
        demand * (double)(reach.amount - size_takes(size, reach.amount));
}

/* Returns whether any pod asks for the accelerator, here or elsewhere. */
static bool add_sizes(struct tally *tally, bool even_too_large)
{
    const struct mix *mix = tally->mix;
    double demands[MIX_SIZES] = {0};
    struct mix_need reach = {0};
    bool is_wanted = false;
    VEC_EACH (share, &mix->shares) {
        bool is_for_it = mix->pools[share->pool].column == tally->column;
        is_wanted |= is_for_it;
        demands[share->size] +=
            is_for_it && tally->node->pools >> share->pool & 1 ? share->demand : 0;
    }
    for (size_t i = 0; i < mix->sizes.count && reach.amount < tally->free[tally->column]; i++) {
        struct mix_need filled =
            demands[i] > 0 ? size_fills(&mix->sizes.items[i], tally->free) : reach;
        reach = filled.amount > reach.amount ? filled : reach;
    }
    for (size_t i = 0; i < mix->sizes.count; i++) {
        if (demands[i] > 0 && (even_too_large || !size_lacks(&mix->sizes.items[i], tally->whole)))
            add_size(tally, &mix->sizes.items[i], reach, demands[i]);
    }
    return is_wanted;
}

static void add_cause(struct stranded *stranded, const char *cause, amount_t amount)
{
    if (!amount)
        return;
    atom_t name = atom_new(cause);
    resources_set(&stranded->by_cause, name, resources_get(&stranded->by_cause, name) + amount);
    stranded->total += amount;
    atom_drop(name);
}

/* Pods that the node could not take even if it were empty count only if there are no others. Else
 * every small node would seem stranded by the pods that are meant for the large ones. */
static void add_accelerator(struct tally *tally, struct stranded *stranded)
{
    const atoms_t *columns = &tally->mix->columns;
    memset(tally->stranded, 0, columns->count * sizeof *tally->stranded);
    tally->demand = 0;
    stranded->free += tally->free[tally->column];
    if (!add_sizes(tally, false))
        return;
    if (tally->demand == 0)
        add_sizes(tally, true);
    if (tally->demand == 0) {
        add_cause(stranded, STRANDED_BY_RULES, tally->free[tally->column]);
        return;
    }
    for (size_t i = 0; i < columns->count; i++)
        add_cause(stranded, i == tally->column ? STRANDED_BY_SIZE : columns->items[i],
                  (amount_t)(tally->stranded[i] / tally->demand + 0.5));
}

static void add_node(struct tally *tally, const struct node *node, const stranded_list_t *list)
{
    const struct mix *mix = tally->mix;
    tally->node = node;
    for (size_t i = 0; i < mix->columns.count; i++) {
        atom_t name = mix->columns.items[i];
        tally->whole[i] = amount_narrow(resources_get(&node->spec.allocatable, name));
        tally->free[i] = amount_narrow(node_free_amount(node, name));
    }
    for (tally->column = 0; tally->column < mix->accelerators; tally->column++) {
        if (tally->free[tally->column])
            add_accelerator(tally, &list->items[tally->column]);
    }
}

stranded_list_t core_stranded(const struct core *core, const char *name)
{
    const struct mix *mix = &core->nodes.packing.mix;
    stranded_list_t list = {0};
    if (!packing_is_on(&core->nodes.packing))
        return list;
    for (size_t i = 0; i < mix->accelerators; i++)
        VEC_PUSH(&list, {mix->columns.items[i]});
    size_t columns = mix->columns.count;
    struct tally tally = {mix, .whole = xcalloc(columns, sizeof *tally.whole),
                          .free = xcalloc(columns, sizeof *tally.free),
                          .stranded = xcalloc(columns, sizeof *tally.stranded)};
    const struct node *only = name ? nodes_find(&core->nodes, name) : NULL;
    if (only)
        add_node(&tally, only, &list);
    for (size_t i = 0; !name && i < core->nodes.sorted.count; i++)
        add_node(&tally, core->nodes.sorted.items[i], &list);
    free(tally.whole);
    free(tally.free);
    free(tally.stranded);
    return list;
}

void stranded_list_clear(stranded_list_t *list)
{
    VEC_EACH (each, list)
        resources_clear(&each->by_cause);
    VEC_CLEAR(list);
}

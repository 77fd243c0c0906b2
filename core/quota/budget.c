#include "core/quota/budget.h"

#include "base/k8s/label_index.h"

struct budget {
    struct list_link by_label;
    struct label label;
    struct budget_name {
        atom_t namespace, name;
    } key;
    struct selector selector;
    struct budget_status status;
    int64_t drawn;
};

static void budget_free(struct budgets *budgets, struct budget *budget)
{
    counts_add(&budgets->keys, budget->label.key, -1);
    multimap_remove(&budget->by_label);
    atom_drop(budget->key.namespace);
    atom_drop(budget->key.name);
    selector_clear(&budget->selector);
    free(budget);
}

static void add_key(const struct budget *budget, struct buffer *key)
{
    selector_key(&budget->selector, key);
    BUFFER_VALUE(key, budget->status.allowed);
    BUFFER_VALUE(key, budget->status.lets_unready_go);
    BUFFER_VALUE(key, budget->status.allows_surge);
}

static struct budget *budget_new(struct budgets *budgets, struct budget_name key,
                                 const struct selector *selector, struct budget_status status)
{
    struct budget *budget = xmalloc(sizeof *budget);
    *budget =
        (struct budget){.key = {atom_hold(key.namespace), atom_hold(key.name)}, .status = status};
    selector_extend(&budget->selector, selector);
    map_put_bytes(&budgets->by_name, &budget->key, sizeof key, budget);
    budget->label = label_index_rarest(&budgets->by_label, key.namespace, selector);
    label_index_add(&budgets->by_label, key.namespace, budget->label, &budget->by_label);
    counts_add(&budgets->keys, budget->label.key, 1);
    return budget;
}

bool budgets_set(struct budgets *budgets, atom_t namespace, const char *name,
                 const struct selector *selector, struct budget_status status)
{
    SCOPED_BUFFER struct buffer before = {0}, after = {0};
    struct budget_name key = {namespace, atom_new(name)};
    struct budget *old = map_get_bytes(&budgets->by_name, &key, sizeof key);
    if (old) {
        add_key(old, &before);
        map_remove_bytes(&budgets->by_name, &key, sizeof key);
        budget_free(budgets, old);
    }
    if (selector)
        add_key(budget_new(budgets, key, selector, status), &after);
    atom_drop(key.name);
    return before.size != after.size ||
           memcmp(buffer_text(&before), buffer_text(&after), after.size) != 0;
}

/* Goes through the budgets that select a pod. */
struct walk {
    const struct budgets *budgets;
    const struct footprint *pod;
    size_t labels_seen;
    struct budget *next;
};

static struct budget *first_under_next_label(struct walk *walk)
{
    struct label label = label_index_label(walk->pod->labels, walk->labels_seen++);
    if (!counts_get(&walk->budgets->keys, label.key))
        return NULL;
    return LIST_FIRST(label_index_get(&walk->budgets->by_label, walk->pod->namespace, label),
                      struct budget, by_label);
}

static struct budget *walk_on(struct walk *walk)
{
    const struct footprint *pod = walk->pod;
    if (!walk->budgets->by_name.count || pod->kind != FOOTPRINT_POD || !pod->namespace)
        return NULL;
    while (walk->next || walk->labels_seen <= pod->labels->count) {
        struct budget *budget = walk->next;
        walk->next =
            budget ? LIST_NEXT(budget, struct budget, by_label) : first_under_next_label(walk);
        if (budget && selector_matches(&budget->selector, pod->labels))
            return budget;
    }
    return NULL;
}

/* The Eviction API lets these go whatever their budget says. */
static bool is_exempt(const struct footprint *pod)
{
    return pod->disruption->starting || pod->terminating;
}

static bool draws_on(const struct budget *budget, const struct footprint *pod)
{
    return !is_exempt(pod) && !(pod->disruption->unready && budget->status.lets_unready_go);
}

bool budgets_allow(const struct budgets *budgets, const struct footprint *pod)
{
    struct walk walk = {budgets, pod};
    const struct budget *budget = is_exempt(pod) ? NULL : walk_on(&walk);
    return !budget ||
           (!(draws_on(budget, pod) && budget->drawn >= budget->status.allowed) && !walk_on(&walk));
}

bool budgets_allow_surge(const struct budgets *budgets, const struct footprint *pod)
{
    struct walk walk = {budgets, pod};
    const struct budget *budget = walk_on(&walk);
    return !budget || (budget->status.allows_surge && !walk_on(&walk));
}

bool budgets_cover(const struct budgets *budgets, const struct footprint *pod)
{
    return walk_on(&(struct walk){budgets, pod}) != NULL;
}

void budgets_draw(const struct budgets *budgets, const struct footprint *pod, int sign)
{
    if (is_exempt(pod))
        return;
    struct walk walk = {budgets, pod};
    for (struct budget *budget; (budget = walk_on(&walk));)
        budget->drawn += draws_on(budget, pod) ? sign : 0;
}

void budgets_clear(struct budgets *budgets)
{
    MAP_EACH (budget, &budgets->by_name, struct budget)
        budget_free(budgets, budget);
    map_clear(&budgets->by_name);
    counts_clear(&budgets->keys);
}

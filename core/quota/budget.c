#include "core/quota/budget.h"

#include "base/text.h"

struct budget {
    char *name;
    struct selector selector;
    struct budget_status status;
    int64_t drawn;
};

struct namespace_budgets {
    atom_t namespace;
    VEC(struct budget) budgets;
};

static void budget_clear(struct budget *budget)
{
    free(budget->name);
    selector_clear(&budget->selector);
}

static void namespace_budgets_free(struct namespace_budgets *own)
{
    VEC_CLEAR_EACH(&own->budgets, budget_clear);
    atom_drop(own->namespace);
    free(own);
}

static void add_key(const struct budget *budget, struct buffer *key)
{
    selector_key(&budget->selector, key);
    BUFFER_VALUE(key, budget->status.allowed);
    BUFFER_VALUE(key, budget->status.lets_unready_go);
    BUFFER_VALUE(key, budget->status.allows_surge);
}

bool budgets_set(struct budgets *budgets, atom_t namespace, const char *name,
                 const struct selector *selector, struct budget_status status)
{
    struct namespace_budgets *own = map_get(&budgets->by_namespace, namespace);
    if (!own) {
        own = xcalloc(1, sizeof *own);
        own->namespace = atom_hold(namespace);
        map_put(&budgets->by_namespace, namespace, own);
    }
    SCOPED_BUFFER struct buffer before = {0}, after = {0};
    struct budget *old = VEC_FIND(each, &own->budgets, text_equal(each->name, name));
    if (old) {
        add_key(old, &before);
        budget_clear(old);
        VEC_ERASE(&own->budgets, old);
    }
    if (selector) {
        struct budget budget = {.name = xstrdup(name), .status = status};
        selector_extend(&budget.selector, selector);
        add_key(&budget, &after);
        VEC_PUSH(&own->budgets, budget);
    }
    if (!own->budgets.count) {
        map_remove(&budgets->by_namespace, namespace);
        namespace_budgets_free(own);
    }
    return before.size != after.size ||
           memcmp(buffer_text(&before), buffer_text(&after), after.size) != 0;
}

static struct namespace_budgets *budgets_of(const struct budgets *budgets,
                                            const struct footprint *pod)
{
    return budgets->by_namespace.count && pod->kind == FOOTPRINT_POD && pod->namespace
               ? map_get(&budgets->by_namespace, pod->namespace)
               : NULL;
}

/* The Eviction API lets these go whatever their budget says. */
static bool is_exempt(const struct footprint *pod)
{
    return pod->disruption.starting || pod->terminating;
}

static bool draws_on(const struct budget *budget, const struct footprint *pod)
{
    return !is_exempt(pod) && !(pod->disruption.unready && budget->status.lets_unready_go);
}

bool budgets_allow(const struct budgets *budgets, const struct footprint *pod)
{
    const struct namespace_budgets *own = budgets_of(budgets, pod);
    if (!own || is_exempt(pod))
        return true;
    size_t matches = 0;
    return !VEC_ANY(
        budget, &own->budgets,
        selector_matches(&budget->selector, pod->labels) &&
            (++matches > 1 || (draws_on(budget, pod) && budget->drawn >= budget->status.allowed)));
}

bool budgets_allow_surge(const struct budgets *budgets, const struct footprint *pod)
{
    const struct namespace_budgets *own = budgets_of(budgets, pod);
    size_t matches = 0;
    return !own || !VEC_ANY(budget, &own->budgets,
                            selector_matches(&budget->selector, pod->labels) &&
                                (++matches > 1 || !budget->status.allows_surge));
}

bool budgets_cover(const struct budgets *budgets, const struct footprint *pod)
{
    const struct namespace_budgets *own = budgets_of(budgets, pod);
    return own && VEC_ANY(budget, &own->budgets, selector_matches(&budget->selector, pod->labels));
}

void budgets_draw(const struct budgets *budgets, const struct footprint *pod, int sign)
{
    const struct namespace_budgets *own = budgets_of(budgets, pod);
    if (!own)
        return;
    VEC_EACH (budget, &own->budgets)
        budget->drawn +=
            draws_on(budget, pod) && selector_matches(&budget->selector, pod->labels) ? sign : 0;
}

void budgets_clear(struct budgets *budgets)
{
    MAP_EACH (own, &budgets->by_namespace, struct namespace_budgets)
        namespace_budgets_free(own);
    map_clear(&budgets->by_namespace);
}

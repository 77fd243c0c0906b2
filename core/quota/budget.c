#include "core/quota/budget.h"

#include "base/text.h"

struct budget {
    char *name;
    struct selector selector;
    struct budget_status status;
    int64_t drawn;
};

struct shelf {
    atom_t namespace;
    VEC(struct budget) budgets;
};

static void budget_clear(struct budget *budget)
{
    free(budget->name);
    selector_clear(&budget->selector);
}

static void shelf_free(struct shelf *shelf)
{
    VEC_EACH (budget, &shelf->budgets)
        budget_clear(budget);
    VEC_CLEAR(&shelf->budgets);
    atom_drop(shelf->namespace);
    free(shelf);
}

static void add_key(const struct budget *budget, struct buffer *key)
{
    selector_key(&budget->selector, key);
    BUFFER_VALUE(key, budget->status.allowed);
    BUFFER_VALUE(key, budget->status.lets_unready_go);
}

bool budgets_set(struct budgets *budgets, atom_t namespace, const char *name,
                 const struct selector *selector, struct budget_status status)
{
    struct shelf *shelf = map_get(&budgets->by_namespace, namespace);
    if (!shelf) {
        shelf = xcalloc(1, sizeof *shelf);
        shelf->namespace = atom_hold(namespace);
        map_put(&budgets->by_namespace, namespace, shelf);
    }
    SCOPED_BUFFER struct buffer before = {0}, after = {0};
    struct budget budget = {.name = xstrdup(name), .status = status};
    if (selector) {
        selector_extend(&budget.selector, selector);
        add_key(&budget, &after);
    }
    VEC_EACH (old, &shelf->budgets) {
        if (text_equal(old->name, name)) {
            add_key(old, &before);
            budget_clear(old);
            VEC_ERASE(&shelf->budgets, old);
            break;
        }
    }
    if (selector)
        VEC_PUSH(&shelf->budgets, budget);
    else
        budget_clear(&budget);
    if (!shelf->budgets.count) {
        map_remove(&budgets->by_namespace, namespace);
        shelf_free(shelf);
    }
    return before.size != after.size ||
           memcmp(buffer_text(&before), buffer_text(&after), after.size) != 0;
}

static struct shelf *shelf_of(const struct budgets *budgets, const struct ask *ask)
{
    return budgets->by_namespace.count && !ask->is_hold
               ? map_get(&budgets->by_namespace, ask->namespace)
               : NULL;
}

/* As the API server decides it. */
static bool is_exempt(const struct ask *ask)
{
    return ask->conduct.starting || ask->terminating;
}

static bool draws_on(const struct budget *budget, const struct ask *ask)
{
    return !is_exempt(ask) && !(ask->conduct.unready && budget->status.lets_unready_go);
}

bool budgets_allow(const struct budgets *budgets, const struct ask *ask)
{
    const struct shelf *shelf = shelf_of(budgets, ask);
    if (!shelf || is_exempt(ask))
        return true;
    size_t matches = 0;
    VEC_EACH (budget, &shelf->budgets) {
        if (selector_matches(&budget->selector, ask->labels) &&
            (++matches > 1 || (draws_on(budget, ask) && budget->drawn >= budget->status.allowed)))
            return false;
    }
    return true;
}

bool budgets_cover(const struct budgets *budgets, const struct ask *ask)
{
    const struct shelf *shelf = shelf_of(budgets, ask);
    for (size_t i = 0; shelf && i < shelf->budgets.count; i++) {
        if (selector_matches(&shelf->budgets.items[i].selector, ask->labels))
            return true;
    }
    return false;
}

void budgets_draw(const struct budgets *budgets, const struct ask *ask, int sign)
{
    const struct shelf *shelf = shelf_of(budgets, ask);
    if (!shelf)
        return;
    VEC_EACH (budget, &shelf->budgets)
        budget->drawn +=
            draws_on(budget, ask) && selector_matches(&budget->selector, ask->labels) ? sign : 0;
}

void budgets_clear(struct budgets *budgets)
{
    MAP_EACH (shelf, &budgets->by_namespace, struct shelf)
        shelf_free(shelf);
    map_clear(&budgets->by_namespace);
}

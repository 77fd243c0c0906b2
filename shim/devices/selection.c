#include "shim/devices/selection.h"

#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/devices/slice.h"

enum { SELECTORS_MAX = 32 };
/* Kubernetes limits the cost for one device, and a selector is evaluated for all of them at once.
 * An ordinary one costs some dozens for each. */
enum { COST_TO_SPARE = 5 * CEL_COST_MAX, COST_FOR_A_DEVICE = 2000 };

struct selection {
    struct selection_key {
        struct selection *wider; /* NULL for the selection of all devices, as is the expression. */
        atom_t expression;
    } key;
    struct cel_program *program;
    struct device_set *set;
    size_t narrower; /* How many selections narrow this one. */
    uint64_t cost, cost_max;
    struct list_link link;
};

void selectors_read(struct faults *faults, const struct tree *map, atoms_t *expressions)
{
    TREE_EACH (selector, field_maps(faults, map, "selectors")) {
        const struct tree *cel = field_map(faults, selector, "cel");
        if (!cel)
            fault(faults, selector, "has no cel; write it as {cel: {expression: ...}}");
        else if (expressions->count == SELECTORS_MAX)
            fault(faults, selector, "is one too many; use at most %d selectors", SELECTORS_MAX);
        else
            atoms_add(expressions, field_required(faults, cel, "expression"));
    }
}

static enum cel_answer evaluate(struct selection *selection, const struct device *device,
                                struct error *err)
{
    const struct slice_device *published = slice_device_of(device);
    selection->cost_max += COST_FOR_A_DEVICE;
    if (selection->cost > selection->cost_max) {
        error_format(err, "it costs too much to evaluate for every device");
        return CEL_FAILED;
    }
    struct cel_device input = {device->driver,
                               published->spec.allows_shares,
                               published->attributes.items,
                               published->capacities.items,
                               published->attributes.count,
                               published->capacities.count};
    return cel_evaluate(selection->program, &input, &selection->cost, err);
}

static void note_error(struct device_set *set, const struct device *device, const char *error)
{
    if (bitmap_next(&set->failed, 0) == SIZE_MAX)
        atom_assign(&set->error, error);
    bitmap_add(&set->failed, device->slot);
}

static void consider(struct selection *selection, const struct device *device)
{
    const struct device_set *wider = selection->key.wider ? selection->key.wider->set : NULL;
    if (wider && bitmap_has(&wider->failed, device->slot))
        note_error(selection->set, device, wider->error);
    if (wider && !bitmap_has(&wider->members, device->slot))
        return;
    struct error err;
    enum cel_answer answer = wider ? evaluate(selection, device, &err) : CEL_TRUE;
    if (answer == CEL_TRUE)
        bitmap_add(&selection->set->members, device->slot);
    if (answer != CEL_FAILED)
        return;
    SCOPED_TEXT char *error = xasprintf("%.200s, on device %s/%s/%s", err.text, device->driver,
                                        device->pool, device->name);
    note_error(selection->set, device, error);
}

static struct selection *narrow(struct device_state *state, struct selection *wider,
                                atom_t expression, struct error *err)
{
    struct selection_key key = {wider, expression};
    struct selection *selection = map_get_bytes(&state->selections, &key, sizeof key);
    if (selection)
        return selection;
    struct cel_program *program = wider ? cel_compile(expression, err) : NULL;
    if (wider && !program)
        return NULL;
    selection = xmalloc(sizeof *selection);
    *selection = (struct selection){{wider, atom_hold(expression)},
                                    program,
                                    COUNTED_NEW(struct device_set),
                                    .cost_max = COST_TO_SPARE};
    map_put_bytes(&state->selections, &selection->key, sizeof key, selection);
    list_append(&state->ordered_selections, &selection->link);
    if (wider)
        wider->narrower++;
    VEC_EACH (device, &state->slots) {
        if (*device)
            consider(selection, *device);
    }
    state->cost_in_step += selection->cost + state->slots.count;
    return selection;
}

struct device_set *selection_for(struct device_state *state, const atoms_t *first,
                                 const atoms_t *second, struct error *err)
{
    struct selection *selection = narrow(state, NULL, NULL, err);
    for (size_t i = 0; selection && i < first->count + second->count; i++)
        selection =
            narrow(state, selection,
                   i < first->count ? first->items[i] : second->items[i - first->count], err);
    return selection ? counted_hold(selection->set) : NULL;
}

void selections_add(struct device_state *state, struct device *device)
{
    if (state->free_slots.count) {
        device->slot = state->free_slots.items[--state->free_slots.count];
        state->slots.items[device->slot] = device;
    } else {
        device->slot = state->slots.count;
        VEC_PUSH(&state->slots, device);
    }
    if (!device->is_local)
        bitmap_add(&state->remote, device->slot);
    if (device->spec->allows_shares)
        bitmap_add(&state->shareable, device->slot);
    LIST_EACH (selection, &state->ordered_selections, struct selection, link)
        consider(selection, device);
}

void selections_remove(struct device_state *state, const struct device *device)
{
    LIST_EACH (selection, &state->ordered_selections, struct selection, link) {
        bitmap_remove(&selection->set->members, device->slot);
        bitmap_remove(&selection->set->failed, device->slot);
    }
    bitmap_remove(&state->remote, device->slot);
    bitmap_remove(&state->shareable, device->slot);
    state->slots.items[device->slot] = NULL;
    VEC_PUSH(&state->free_slots, device->slot);
}

void selections_sweep(struct device_state *state)
{
    for (struct list_link *link = state->ordered_selections.last; link;) {
        struct selection *selection = CONTAINER_OF(link, struct selection, link);
        link = link->previous;
        if (selection->narrower || selection->set->references > 1)
            continue;
        if (selection->key.wider)
            selection->key.wider->narrower--;
        map_remove_bytes(&state->selections, &selection->key, sizeof selection->key);
        list_remove(&selection->link);
        atom_drop(selection->key.expression);
        cel_free(selection->program);
        device_set_drop(selection->set);
        free(selection);
    }
}

#include "core/nodes/allocator.h"
#include "core/pending/state.h"

struct undo_entry {
    enum {
        UNDO_REMOVE,
        UNDO_PLACE,
        UNDO_COPY,
        UNDO_VOLUMES,
        UNDO_DEVICES,
        UNDO_CHARGE,
        UNDO_CHARGE_NODE,
        UNDO_RUNNING,
        UNDO_ADMIT,
        UNDO_COUNT,
        UNDO_SET
    } kind;
    int sign;
    void *subject;
    union {
        enum removal how;
        struct requirements *requirements;
        struct allocations *allocations;
        const resources_t *amount;
        int64_t pods, bytes;
    };
    union {
        size_t size;
        /* For how many footprints a removal gives back quota. If negative, the next one does. */
        int payers;
    };
};

size_t undo_mark(const struct core *core)
{
    return core->undo.count;
}

static void set_removed(struct core *core, struct footprint *footprint, enum removal how, int sign,
                        int payers)
{
    footprint->is_removed = sign > 0;
    nodes_charge(&core->nodes, footprint, -sign);
    footprint_charge_quota(core, footprint, -sign * MAX(payers, 0));
    /* What holds an unused claim's devices is in no namespace, and so under no budget. */
    if (how != REMOVE_ONLY && footprint->namespace)
        budgets_draw(&core->budgets, footprint, sign);
    if (how == REMOVE_AS_VICTIM && is_gang_member(footprint))
        pod_set_of(footprint)->taken += sign;
}

static bool pays_with(const struct footprint *own, const struct footprint *next)
{
    return next && next != own && next->is_removed == own->is_removed && as_pod(own) &&
           as_pod(next) && own->app == next->app && own->requirements == next->requirements &&
           own->awaited_by == next->awaited_by;
}

static void try_set_removed(struct core *core, struct footprint *footprint,
                            const struct footprint *next, enum removal how, int sign)
{
    const struct undo_entry *last =
        core->undo.count ? &core->undo.items[core->undo.count - 1] : NULL;
    int unpaid = 1 + (last && last->kind == UNDO_REMOVE && last->payers < 0 ? -last->payers : 0);
    int payers = pays_with(footprint, next) ? -unpaid : unpaid;
    VEC_PUSH(&core->undo, {UNDO_REMOVE, sign, footprint, .how = how, .payers = payers});
    set_removed(core, footprint, how, sign, payers);
}

void try_remove(struct core *core, struct footprint *footprint, enum removal how)
{
    try_set_removed(core, footprint, NULL, how, 1);
}

void try_remove_before(struct core *core, struct footprint *footprint, const struct footprint *next,
                       enum removal how)
{
    try_set_removed(core, footprint, next, how, 1);
}

void try_restore(struct core *core, struct footprint *footprint, enum removal how)
{
    try_set_removed(core, footprint, NULL, how, -1);
}

void try_restore_before(struct core *core, struct footprint *footprint,
                        const struct footprint *next, enum removal how)
{
    try_set_removed(core, footprint, next, how, -1);
}

void try_place(struct core *core, struct footprint *pod, struct requirements *requirements,
               struct node *node)
{
    VEC_PUSH(&core->undo, {UNDO_PLACE, .subject = pod, .requirements = pod->requirements});
    pod->requirements = requirements_hold(requirements);
    pod->node = node;
    pod->allocations = allocator_choose(&core->nodes, requirements, node);
    footprint_charge(core, pod, 1);
}

struct footprint *try_place_copy(struct core *core, const struct footprint *like,
                                 struct requirements *requirements, struct node *node)
{
    struct footprint *copy = &pod_template_like(core, like)->footprint;
    VEC_PUSH(&core->undo, {UNDO_COPY, .subject = copy});
    try_place(core, copy, requirements, node);
    return copy;
}

bool try_reallocate(struct core *core, struct footprint *pod)
{
    VEC_PUSH(&core->undo, {UNDO_DEVICES, .subject = pod, .allocations = pod->allocations});
    footprint_charge(core, pod, -1);
    pod->allocations = allocator_choose(&core->nodes, pod->requirements, pod->node);
    footprint_charge(core, pod, 1);
    return pod->allocations != NULL;
}

void try_borrow_volumes(struct core *core, struct footprint *pod)
{
    if (!pod->storage || !pod->storage->borrow_volumes)
        return;
    VEC_PUSH(&core->undo, {UNDO_VOLUMES, .subject = pod});
    pod->storage->borrow_volumes(pod->storage->context, &pod->node->spec.labels, pod->node->name);
}

void try_charge(struct core *core, struct app *app, const resources_t *amount, int sign)
{
    VEC_PUSH(&core->undo, {UNDO_CHARGE, sign, app, .amount = amount});
    account_charge(app, amount, sign);
}

void try_charge_node(struct core *core, struct node *node, const resources_t *amount)
{
    VEC_PUSH(&core->undo, {UNDO_CHARGE_NODE, .subject = node, .amount = amount});
    nodes_charge_room(&core->nodes, node, amount, 1);
}

void try_set_running(struct core *core, struct app *app, bool running)
{
    VEC_PUSH(&core->undo, {UNDO_RUNNING, app->running, app});
    account_set_running(app, running);
}

static void set_admitted(struct core *core, struct app *app, const resources_t *amount, int sign,
                         bool running)
{
    account_set_running(app, running);
    account_charge(app, amount, sign);
    /* An app that starts only in a trial shares its class with others, so its share must stay 0. */
    if (app_progress(app)->share > 0)
        pending_reorder(core, app);
}

void try_admit(struct core *core, struct app *app, const resources_t *amount)
{
    VEC_PUSH(&core->undo, {UNDO_ADMIT, app->running, app, .amount = amount});
    set_admitted(core, app, amount, 1, true);
}

void try_count_as(struct core *core, struct footprint *footprint, int64_t pods)
{
    VEC_PUSH(&core->undo, {UNDO_COUNT, .subject = footprint, .pods = footprint->stands_for});
    mix_count_as(&core->nodes.packing.mix, footprint, pods);
}

void try_save(struct core *core, void *field, size_t size)
{
    struct undo_entry entry = {UNDO_SET, .subject = field, .size = size};
    assert(size <= sizeof entry.bytes);
    memcpy(&entry.bytes, field, size);
    VEC_PUSH(&core->undo, entry);
}

void undo_to(struct core *core, size_t mark)
{
    while (core->undo.count > mark) {
        struct undo_entry entry = core->undo.items[--core->undo.count];
        struct footprint *footprint = entry.subject;
        switch (entry.kind) {
        case UNDO_REMOVE:
            set_removed(core, footprint, entry.how, -entry.sign, entry.payers);
            break;
        case UNDO_PLACE:
            footprint_charge(core, footprint, -1);
            requirements_drop(footprint->requirements);
            footprint->requirements = entry.requirements;
            allocations_set(&footprint->allocations, NULL);
            footprint->node = NULL;
            break;
        case UNDO_COPY:
            footprint_free(core, footprint);
            break;
        case UNDO_VOLUMES:
            footprint->storage->borrow_volumes(footprint->storage->context, NULL, NULL);
            break;
        case UNDO_DEVICES:
            footprint_charge(core, footprint, -1);
            allocations_drop(footprint->allocations);
            footprint->allocations = entry.allocations;
            footprint_charge(core, footprint, 1);
            break;
        case UNDO_CHARGE:
            account_charge(entry.subject, entry.amount, -entry.sign);
            break;
        case UNDO_CHARGE_NODE:
            nodes_charge_room(&core->nodes, entry.subject, entry.amount, -1);
            break;
        case UNDO_RUNNING:
            account_set_running(entry.subject, entry.sign);
            break;
        case UNDO_ADMIT:
            set_admitted(core, entry.subject, entry.amount, -1, entry.sign);
            break;
        case UNDO_COUNT:
            mix_count_as(&core->nodes.packing.mix, footprint, entry.pods);
            break;
        case UNDO_SET:
            memcpy(entry.subject, &entry.bytes, entry.size);
        }
    }
}

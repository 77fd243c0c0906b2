#include "shim/devices/device_cost.h"

#include "shim/devices/class.h"
#include "shim/devices/pools.h"
#include "shim/devices/selection.h"

void device_cost_clear(struct device_cost *cost)
{
    resources_clear(&cost->counted);
    resources_clear(&cost->charged);
    VEC_CLEAR_EACH(&cost->options, resources_clear);
}

bool device_cost_equal(const struct device_cost *a, const struct device_cost *b)
{
    return resources_equal(&a->counted, &b->counted) && resources_equal(&a->charged, &b->charged) &&
           a->lacks_options == b->lacks_options && a->options.count == b->options.count &&
           VEC_ALL(option, &a->options,
                   resources_equal(option, &b->options.items[option - a->options.items]));
}

static void add_option(struct device_cost *cost, const resources_t *first,
                       const resources_t *second)
{
    resources_t sum = {0};
    resources_add(&sum, first, 1);
    resources_add(&sum, second, 1);
    bool is_new = !VEC_ANY(option, &cost->options, resources_equal(option, &sum));
    cost->lacks_options |= is_new && cost->options.count == DEVICE_OPTIONS_MAX;
    if (is_new && cost->options.count < DEVICE_OPTIONS_MAX)
        VEC_PUSH(&cost->options, sum);
    else
        resources_clear(&sum);
}

static const resources_t *option_at(const struct device_cost *cost, size_t index)
{
    return cost->options.count ? &cost->options.items[index] : &cost->charged;
}

void device_cost_add(struct device_cost *cost, const struct device_cost *more)
{
    SCOPED(device_cost_clear) struct device_cost before = {.options = cost->options};
    resources_copy(&before.charged, &cost->charged);
    memset(&cost->options, 0, sizeof cost->options);
    size_t own = MAX(before.options.count, 1), others = MAX(more->options.count, 1);
    for (size_t i = 0; own * others > 1 && i < own * others; i++)
        add_option(cost, option_at(&before, i / others), option_at(more, i % others));
    cost->lacks_options |= more->lacks_options;
    resources_add(&cost->counted, &more->counted, 1);
    resources_add(&cost->charged, &more->charged, 1);
}

/* A share counts as the largest part that it takes of any of its device's capacities. One that
 * takes none has the use of the whole device. */
static amount_t size_of_share(const struct device_spec *spec, const resources_t *amounts,
                              bool are_consumed)
{
    amount_t size = 0;
    VEC_EACH (capacity, &spec->capacities) {
        amount_t consumed = are_consumed ? resources_get(amounts, capacity->name)
                                         : capacity_consumed(capacity, amounts);
        if (consumed && capacity->value)
            size = MAX(size, MAX(consumed * AMOUNT_ONE / capacity->value, 1));
    }
    return size ? MIN(size, AMOUNT_ONE) : AMOUNT_ONE;
}

/* The most that one device can count for the request. */
static amount_t largest_size(const struct device_state *state, const struct device_request *request)
{
    if (!bitmap_meets(&request->set->members, &state->shareable))
        return AMOUNT_ONE;
    amount_t largest = 0;
    EACH_MEMBER(device, state, &request->set->members)
    {
        if (device_has_capacity(device, &request->capacity, &(resources_t){0}))
            largest = MAX(largest, device->spec->allows_shares
                                       ? size_of_share(device->spec, &request->capacity, false)
                                       : AMOUNT_ONE);
    }
    return largest ? largest : AMOUNT_ONE;
}

static void add_amount(resources_t *set, atom_t name, amount_t amount)
{
    resources_add(set, &(resources_t){&(struct resource){name, amount}, 1}, 1);
}

/* What one device costs under the names of other classes. With no device, it is all of them. */
static void add_overlaps(resources_t *charge, const struct device_request *request,
                         const struct device *device, amount_t size)
{
    VEC_EACH (overlap, &request->overlaps) {
        if (!device || bitmap_has(&overlap->devices, device->slot))
            add_amount(charge, overlap->quota_name, size);
    }
}

static int compare_charges(const void *left, const void *right)
{
    const resources_t *a = left, *b = right;
    int order = COMPARE(a->count, b->count);
    for (size_t i = 0; !order && i < a->count; i++)
        order = strcmp(a->items[i].name, b->items[i].name);
    return order;
}

/* Lists what one of the request's devices can cost under other names, the fewest names first. The
 * last has them all, since the devices that one pod gets may differ. */
static void list_overlap_charges(const struct device_state *state,
                                 const struct device_request *request, charges_t *charges)
{
    if (!request->overlaps.count) {
        VEC_PUSH(charges, {0});
        return;
    }
    SCOPED_VEC VEC(const struct device *) unlike = {0};
    EACH_MEMBER(device, state, &request->set->members)
    {
        if (unlike.count < DEVICE_OPTIONS_MAX &&
            !VEC_ANY(other, &unlike, device_request_charges_alike(request, device, *other)))
            VEC_PUSH(&unlike, device);
    }
    VEC_PUSH(&unlike, NULL);
    VEC_EACH (device, &unlike) {
        resources_t charge = {0};
        add_overlaps(&charge, request, *device, request->size.amount);
        VEC_PUSH(charges, charge);
    }
    VEC_SORT(charges, compare_charges);
}

static void add_count(struct device_cost *cost, const charges_t *of_one, int64_t count)
{
    VEC_EACH (one, of_one) {
        SCOPED(resources_clear) resources_t all = {0};
        resources_add(&all, one, (int)count);
        resources_raise(&cost->charged, &all);
        add_option(cost, &all, &(resources_t){0});
    }
}

/* An extended resource is charged under its own name apart from its claim, since a device plugin
 * may supply it. That costs nothing under other names. */
static void add_alternative(const struct device_state *state, const struct device_request *request,
                            bool is_extended, struct device_cost *cost)
{
    charges_t of_one = {0};
    if (request->is_admin) {
        VEC_PUSH(&of_one, {0});
    } else if (is_extended) {
        VEC_PUSH(&of_one, {0});
        list_overlap_charges(state, request, &of_one);
    } else {
        list_overlap_charges(state, request, &of_one);
        VEC_EACH (one, &of_one)
            add_amount(one, request->size.name, request->size.amount);
    }
    if (request->count)
        add_count(cost, &of_one, request->count);
    for (uint64_t left = request->count ? 0 : pools_counts_on_nodes(state, request->set); left;
         left &= left - 1)
        add_count(cost, &of_one, MAX(__builtin_ctzll(left), 1));
    VEC_CLEAR_EACH(&of_one, resources_clear);
}

/* Whichever alternative it gets, it has been charged enough, and counted for no more. */
static void add_request(const struct shim *shim, struct device_request *first,
                        const atom_t *classes, bool is_extended, struct device_cost *total)
{
    const struct device_class *only = device_class_find(shim, classes[0]);
    SCOPED(device_cost_clear) struct device_cost cost = {0};
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < first->alternatives; i++) {
        struct device_request *request = first + i;
        const struct device_class *class = device_class_find(shim, classes[i]);
        least = class == only && !request->is_admin ? MIN(least, MAX(request->count, 1)) : 0;
        atom_assign(&request->size.name, class->charged_as);
        request->size.amount = largest_size(shim->devices, request);
        device_class_find_overlaps(shim->devices, class, request);
        add_alternative(shim->devices, request, is_extended, &cost);
    }
    if (only->is_counted && !is_extended)
        add_amount(&cost.counted, only->counted_as, least * AMOUNT_ONE);
    device_cost_add(total, &cost);
}

void device_cost_add_rules(const struct shim *shim, struct claim_rules *rules,
                           const atoms_t *classes, struct device_cost *cost)
{
    for (size_t i = 0; i < rules->requests.count; i += rules->requests.items[i].alternatives)
        add_request(shim, &rules->requests.items[i], &classes->items[i], rules->is_extended, cost);
}

void device_cost_add_allocation(const struct shim *shim, const struct claim_rules *rules,
                                const atoms_t *classes, const struct allocation *allocation,
                                atom_t node, struct device_cost *cost)
{
    VEC_EACH (result, &allocation->results) {
        const struct device *device = result->device;
        const struct device_request *request =
            VEC_FIND(each, &rules->requests, each->name == result->request);
        if (!request || result->is_admin)
            continue;
        atom_t name = classes->items[request - rules->requests.items];
        const struct device_class *class = device_class_find(shim, name);
        amount_t size = result->is_share && device->spec
                            ? size_of_share(device->spec, &result->consumed, true)
                            : AMOUNT_ONE;
        add_amount(&cost->charged, class ? class->charged_as : name, size);
        /* While a driver restarts, its devices are in no class. */
        add_overlaps(&cost->charged, request, device->spec ? device : NULL, size);
        if (class && class->is_counted && class->set && !result->is_share && node && device->spec &&
            device->spec->node == node && bitmap_has(&class->set->members, device->slot))
            add_amount(&cost->counted, class->counted_as, AMOUNT_ONE);
    }
}

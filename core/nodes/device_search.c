#include "core/nodes/device_search.h"

/* So many of the devices that have failed in one place of the search are remembered. */
enum { REMEMBERED_MAX = 8 };

/* The request that is being served. */
struct turn {
    const struct claim *claim;
    const struct device_request *request;
};

static bool serve_from(struct device_search *search, struct turn turn);

static struct filter_failure failure_of(const struct device_search *search, struct turn turn,
                                        enum cause cause)
{
    return (struct filter_failure){cause, turn.request->request,
                                   (uint64_t)(turn.claim - search->claims->all.items)};
}

/* Users are told what stopped the attempt that came furthest. */
static bool fail(struct device_search *search, struct turn turn, enum cause cause)
{
    if (!search->is_over &&
        (search->picks.count > search->failure_depth ||
         (search->picks.count == search->failure_depth && cause > search->failure.cause))) {
        search->failure = failure_of(search, turn, cause);
        search->failure_depth = search->picks.count;
    }
    return false;
}

static bool end(struct device_search *search, struct turn turn, enum cause cause, atom_t subject)
{
    search->is_over = true;
    search->failure = failure_of(search, turn, cause);
    search->failure.subject = subject ? subject : search->failure.subject;
    return false;
}

/* What the node has of an extended resource from a device plugin. */
static amount_t offered_by_plugin(const struct node *node, atom_t resource)
{
    const struct node_devices *devices = node->spec.devices;
    return resources_get(&node->spec.allocatable, resource) -
           (devices ? resources_get(&devices->counts, resource) : 0);
}

static bool is_left_to_plugin(const struct device_search *search, struct turn turn)
{
    return turn.claim->rules->is_extended &&
           offered_by_plugin(search->node, turn.request->name) > 0;
}

static bool is_taken(const struct device_search *search, struct turn turn,
                     const struct device *device)
{
    if (turn.request->is_admin)
        return !device->spec->allows_shares &&
               VEC_ANY(pick, &search->picks,
                       pick->claim == turn.claim && pick->result.device == device);
    return device->owners || (device->shares && !device->spec->allows_shares);
}

static bool lacks_counters(const struct device *device)
{
    return !device->shares && VEC_ANY(draw, &device->draws, *draw->left < draw->amount);
}

/* Why a device that passes the selectors cannot serve the request, constraints aside. */
static enum cause find_cause(const struct device_search *search, struct turn turn,
                             const struct device *device)
{
    const struct device_request *request = turn.request;
    if (!device_has_capacity(device, &request->capacity, &(resources_t){0}))
        return CAUSE_DEVICE_CAPACITY;
    if (taints_barring(&device->taints, &request->tolerations))
        return CAUSE_DEVICE_TAINT;
    if (is_taken(search, turn, device) ||
        (device->shares && !device_has_capacity(device, &request->capacity, &device->consumed)))
        return CAUSE_DEVICES_IN_USE;
    return lacks_counters(device) ? CAUSE_DEVICE_COUNTERS : CAUSE_NONE;
}

static bool breaks_constraint(const struct device_search *search, struct turn turn,
                              const struct device *device)
{
    for (uint32_t left = turn.request->constraints; left; left &= left - 1) {
        const struct device_constraint *constraint =
            &turn.claim->rules->constraints.items[__builtin_ctz(left)];
        atom_t value = labels_get(&device->spec->attributes, constraint->attribute);
        if (!value ||
            VEC_ANY(pick, &search->picks,
                    pick->claim == turn.claim && (pick->request->constraints & left & -left) &&
                        (labels_get(&pick->result.device->spec->attributes,
                                    constraint->attribute) == value) == constraint->is_distinct))
            return true;
    }
    return false;
}

static bool claim_has_room(const struct device_search *search, struct turn turn, int64_t more)
{
    VEC_EACH (pick, &search->picks)
        more += pick->claim == turn.claim;
    return more <= CLAIM_DEVICES_MAX;
}

/* Whether an option's charge must cover the device under that name. An extended resource is charged
 * under its own name on any node, so options leave that out. */
static bool is_under_charge(struct turn turn, const struct device *device, atom_t name)
{
    if (turn.claim->shared || turn.request->is_admin)
        return false;
    if (name == turn.request->size.name)
        return !turn.claim->rules->is_extended;
    return VEC_ANY(overlap, &turn.request->overlaps,
                   overlap->quota_name == name && bitmap_has(&overlap->devices, device->slot));
}

static bool charge_has_room(const struct device_search *search, atom_t name, amount_t more)
{
    VEC_EACH (pick, &search->picks) {
        if (is_under_charge((struct turn){pick->claim, pick->request}, pick->result.device, name))
            more += pick->request->size.amount;
    }
    return more <= resources_get(&search->claims->charge, name);
}

/* Whether the pod has been charged for that many more devices, under its class's name. */
static bool is_paid_for(const struct device_search *search, struct turn turn, int64_t count)
{
    const struct resource *size = &turn.request->size;
    return !search->claims->is_option || !is_under_charge(turn, NULL, size->name) ||
           charge_has_room(search, size->name, count * size->amount);
}

/* Whether it has been charged for the device under the names of the other classes that have it. */
static bool overlaps_are_paid_for(const struct device_search *search, struct turn turn,
                                  const struct device *device)
{
    return !search->claims->is_option ||
           VEC_ALL(overlap, &turn.request->overlaps,
                   !is_under_charge(turn, device, overlap->quota_name) ||
                       charge_has_room(search, overlap->quota_name, turn.request->size.amount));
}

/* A pick with admin access is taken too while the search lasts, as in kube-scheduler. */
static void push(struct device_search *search, struct turn turn, struct device *device)
{
    struct device_pick pick = {
        {device, turn.request->name, turn.request->is_admin, device->spec->allows_shares},
        turn.claim,
        turn.request};
    for (size_t i = 0; pick.result.is_share && i < device->spec->capacities.count; i++) {
        const struct device_capacity *capacity = &device->spec->capacities.items[i];
        resources_set(&pick.result.consumed, capacity->name,
                      capacity_consumed(capacity, &turn.request->capacity));
    }
    device_result_charge(&pick.result, 1);
    VEC_PUSH(&search->picks, pick);
}

static void pop_to(struct device_search *search, size_t count)
{
    while (search->picks.count > count) {
        struct device_result *result = &search->picks.items[--search->picks.count].result;
        device_result_charge(result, -1);
        resources_clear(&result->consumed);
    }
}

static bool is_plain(const struct device *device)
{
    return !device->draws.count && !device->taints.count && !device->spec->allows_shares &&
           !device_is_in_use(device);
}

static bool is_alike_to_request(const struct device_request *request, const struct device *a,
                                const struct device *b)
{
    return bitmap_has(&request->set->members, a->slot) ==
               bitmap_has(&request->set->members, b->slot) &&
           device_request_charges_alike(request, a, b) &&
           device_has_capacity(a, &request->capacity, &a->consumed) ==
               device_has_capacity(b, &request->capacity, &b->consumed);
}

/* Whether none of the pod's claims can tell the two apart, so that one fails where the other has.
 */
static bool are_alike(struct device_search *search, const struct device *a, const struct device *b)
{
    if (!is_plain(a) || !is_plain(b))
        return false;
    VEC_EACH (claim, &search->claims->all) {
        search->steps_left -= claim->rules->requests.count / 8;
        if (!VEC_ALL(request, &claim->rules->requests, is_alike_to_request(request, a, b)) ||
            !VEC_ALL(constraint, &claim->rules->constraints,
                     labels_get(&a->spec->attributes, constraint->attribute) ==
                         labels_get(&b->spec->attributes, constraint->attribute)))
            return false;
    }
    return true;
}

static bool is_like_any(struct device_search *search, const struct device *device,
                        const struct device *const *others, size_t count)
{
    while (count && !are_alike(search, device, others[count - 1]))
        count--;
    return count > 0;
}

/* False also if the search has to end here. */
static bool is_selected(struct device_search *search, struct turn turn, const struct device *device)
{
    const struct device_set *set = turn.request->set;
    if (--search->steps_left < 0)
        return end(search, turn, CAUSE_DEVICE_SEARCH, NULL);
    if (bitmap_has(&set->failed, device->slot) &&
        (!turn.request->count || !is_taken(search, turn, device)))
        return end(search, turn, CAUSE_SELECTOR_ERROR, set->error);
    return bitmap_has(&set->members, device->slot);
}

static bool serve_next(struct device_search *search, struct turn turn)
{
    turn.request += turn.request->alternatives;
    return serve_from(search, turn);
}

/* The order of one request's devices does not matter, so each is taken from `first` on. */
static bool take(struct device_search *search, struct turn turn, int64_t count, size_t first)
{
    if (!count)
        return serve_next(search, turn);
    const struct device *failed[REMEMBERED_MAX];
    size_t failures = 0, mark = search->picks.count;
    for (size_t i = first; !search->is_over && i < search->devices->devices.count; i++) {
        struct device *device = search->devices->devices.items[i];
        if (!is_selected(search, turn, device))
            continue;
        enum cause cause = overlaps_are_paid_for(search, turn, device)
                               ? find_cause(search, turn, device)
                               : CAUSE_DEVICES_OVER_CHARGE;
        if (cause || breaks_constraint(search, turn, device)) {
            fail(search, turn, cause ? cause : CAUSE_DEVICE_CONSTRAINT);
            continue;
        }
        if (is_like_any(search, device, failed, MIN(failures, REMEMBERED_MAX)))
            continue;
        push(search, turn, device);
        if (take(search, turn, count - 1, i + 1))
            return true;
        pop_to(search, mark);
        failed[failures++ % REMEMBERED_MAX] = device;
    }
    return fail(search, turn, CAUSE_DEVICES_TOO_FEW);
}

static bool take_one_of_all(struct device_search *search, struct turn turn, struct device *device)
{
    if (!is_selected(search, turn, device) ||
        !device_has_capacity(device, &turn.request->capacity, &device->consumed))
        return !search->is_over;
    enum cause cause = find_cause(search, turn, device);
    if (cause || !claim_has_room(search, turn, 1))
        return fail(search, turn, cause ? cause : CAUSE_DEVICES_TOO_MANY);
    if (!is_paid_for(search, turn, 1) || !overlaps_are_paid_for(search, turn, device))
        return fail(search, turn, CAUSE_DEVICES_OVER_CHARGE);
    if (breaks_constraint(search, turn, device))
        return end(search, turn, CAUSE_ALL_CONSTRAINT, NULL);
    push(search, turn, device);
    return true;
}

static bool take_all(struct device_search *search, struct turn turn)
{
    size_t mark = search->picks.count;
    if (search->devices->skipped_pool)
        return end(search, turn, CAUSE_ALL_POOL, search->devices->skipped_pool);
    bool works = VEC_ALL(device, &search->devices->devices, take_one_of_all(search, turn, *device));
    if (works && search->picks.count == mark)
        return fail(search, turn, CAUSE_NO_DEVICE);
    works = works && serve_next(search, turn);
    if (!works)
        pop_to(search, mark);
    return works;
}

static bool serve_alternative(struct device_search *search, struct turn turn)
{
    if (!turn.request->count)
        return take_all(search, turn);
    if (!is_paid_for(search, turn, turn.request->count))
        return fail(search, turn, CAUSE_DEVICES_OVER_CHARGE);
    return claim_has_room(search, turn, turn.request->count)
               ? take(search, turn, turn.request->count, 0)
               : fail(search, turn, CAUSE_DEVICES_TOO_MANY);
}

/* Moves on to a request that needs devices. Returns false if there is none. */
static bool find_turn(const struct device_search *search, struct turn *turn)
{
    const struct claim *last =
        turn->claim ? search->claims->all.items + search->claims->all.count : NULL;
    for (; turn->claim && turn->claim < last; turn->claim++, turn->request = NULL) {
        const struct claim_rules *rules = turn->claim->rules;
        if (claim_allocation(turn->claim) || !rules->requests.count)
            continue;
        turn->request = turn->request ? turn->request : rules->requests.items;
        for (; turn->request < rules->requests.items + rules->requests.count; turn->request++) {
            if (!is_left_to_plugin(search, *turn))
                return true;
        }
    }
    return false;
}

static bool serve_from(struct device_search *search, struct turn turn)
{
    if (!find_turn(search, &turn))
        return true;
    for (int64_t passed = 0; !search->is_over; passed++, turn.request++) {
        if (serve_alternative(search, turn)) {
            search->fallbacks += passed;
            return true;
        }
        if (turn.request->alternatives == 1)
            break;
    }
    return false;
}

/* Why the alternative would fail even if the pod asked for nothing else. A cause that will not pass
 * by itself is preferred. */
static enum cause judge_alone(struct device_search *search, struct turn turn)
{
    int64_t by_cause[CAUSE_DEVICE_COUNTERS - CAUSE_DEVICE_CAPACITY + 1] = {0};
    int64_t wanted = MAX(turn.request->count, 1), left = 0, usable = 0, unpaid = 0;
    if (!is_paid_for(search, turn, wanted))
        return CAUSE_DEVICES_OVER_CHARGE;
    VEC_EACH (device, &search->devices->devices) {
        if (!bitmap_has(&turn.request->set->members, (*device)->slot))
            continue;
        if (!overlaps_are_paid_for(search, turn, *device)) {
            unpaid++;
            continue;
        }
        enum cause cause = find_cause(search, turn, *device);
        left++;
        if (cause)
            by_cause[cause - CAUSE_DEVICE_CAPACITY]++;
        else if (++usable == wanted)
            return CAUSE_NONE;
    }
    if (left < wanted && left + unpaid >= wanted)
        return CAUSE_DEVICES_OVER_CHARGE;
    if (left < wanted)
        return left + unpaid ? CAUSE_DEVICES_TOO_FEW : CAUSE_NO_DEVICE;
    enum cause cause = CAUSE_DEVICE_CAPACITY;
    while ((left -= by_cause[cause - CAUSE_DEVICE_CAPACITY]) >= wanted)
        cause++;
    return cause;
}

/* Most nodes that fail do so here, without a search. */
static bool each_request_fits_alone(struct device_search *search)
{
    for (struct turn turn = {search->claims->all.items}; find_turn(search, &turn);) {
        enum cause best = CAUSE_NONE;
        bool fits = false;
        for (uint32_t left = turn.request->alternatives; left; left--, turn.request++) {
            enum cause cause = fits ? CAUSE_NONE : judge_alone(search, turn);
            fits |= !cause;
            best = MAX(best, cause);
        }
        if (fits)
            continue;
        turn.request--;
        if (best >= CAUSE_NO_DEVICE && best <= CAUSE_DEVICES_TOO_FEW &&
            search->devices->skipped_pool)
            return end(search, turn, CAUSE_DEVICE_POOL, search->devices->skipped_pool);
        return end(search, turn, best, NULL);
    }
    return true;
}

/* The node's own count of the resource may include devices, so the plugin's is checked apart. */
static bool plugins_have_room(struct device_search *search, const struct claim *claim)
{
    const struct node *node = search->node;
    VEC_EACH (request, &claim->rules->requests) {
        amount_t offered = offered_by_plugin(node, request->name);
        if (offered > 0 &&
            resources_get(&node->extended, request->name) + request->count * AMOUNT_ONE > offered)
            return end(search, (struct turn){claim, request}, CAUSE_PLUGIN_ROOM, NULL);
    }
    return true;
}

/* Whether a reservation waits for the pods of a shared claim to go. If others joined them, such as
 * their replacements, its devices would never be free. */
static bool is_being_vacated(const struct claim *claim)
{
    struct allocation *allocation = claim->allocation;
    if (!claim->shared || !VEC_ALL(result, &allocation->results, result->device->spec))
        return false;
    /* A trial may have set its pods aside. */
    const struct allocations held = {.of_claims = {&allocation, 1}};
    allocations_charge(&held, 1);
    bool is_contested = allocation_is_contested(allocation);
    allocations_charge(&held, -1);
    return is_contested;
}

static bool can_keep(struct device_search *search, const struct claim *claim)
{
    const struct allocation *allocation = claim_allocation(claim);
    const struct node *node = search->node;
    /* A plugin serves the pod even if a failed Binding has left it a claim for the resource. */
    if (claim->rules->is_extended && !plugins_have_room(search, claim))
        return false;
    if (!allocation)
        return true;
    bool reaches =
        reach_has_node(allocation->node, &allocation->reach, node->name, &node->spec.labels);
    /* A reservation may have planned it on devices that pods have yet to leave. */
    if (reaches &&
        !(claim->allocation ? is_being_vacated(claim) : allocation_is_contested(allocation)))
        return true;
    search->failure =
        (struct filter_failure){reaches ? CAUSE_CLAIM_AWAITED : CAUSE_CLAIM_ELSEWHERE, claim->name};
    return false;
}

void device_search_clear(struct device_search *search)
{
    pop_to(search, 0);
    VEC_CLEAR(&search->picks);
}

bool device_search_run(struct device_search *search, struct nodes *nodes,
                       const struct claims *claims, const struct node *node, int64_t steps)
{
    static const struct node_devices none;
    *search = (struct device_search){claims, node, node->spec.devices ? node->spec.devices : &none,
                                     .steps_left = steps};
    /* An error counts only if the search comes to it, so such a search takes no short cut. */
    bool works = VEC_ALL(claim, &claims->all, can_keep(search, claim)) &&
                 (claims->may_have_error || each_request_fits_alone(search)) &&
                 serve_from(search, (struct turn){claims->all.items});
    nodes->work += (uint64_t)(search->devices->devices.count + steps - search->steps_left) / 4;
    if (works)
        search->failure = (struct filter_failure){0};
    else if (claims->may_have_error && !search->is_over &&
             search->failure.cause > CAUSE_CLAIM_AWAITED)
        each_request_fits_alone(search);
    return works;
}

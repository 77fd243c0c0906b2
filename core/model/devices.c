#include "core/model/devices.h"

/* Returns true for the last reference. */
static bool counted_drop(void *counted)
{
    return counted && --*(size_t *)counted == 0;
}

struct device *device_intern(struct map *table, const char *driver, const char *pool,
                             const char *name)
{
    atom_t key[] = {atom_new(driver), atom_new(pool), atom_new(name)};
    struct device *device = SHARED_ENSURE(table, key, struct device);
    if (device->name) {
        for (size_t i = 0; i < ARRAY_COUNT(key); i++)
            atom_drop(key[i]);
        return device;
    }
    device->driver = key[0];
    device->pool = key[1];
    device->name = key[2];
    return device;
}

void device_drop(struct device *device)
{
    if (!device || !shared_drop(&device->shared))
        return;
    assert(!device->spec && !device_is_in_use(device));
    atom_drop(device->driver);
    atom_drop(device->pool);
    atom_drop(device->name);
    resources_clear(&device->consumed);
    free(device);
}

void device_spec_clear(struct device_spec *spec)
{
    labels_clear(&spec->attributes);
    VEC_EACH (capacity, &spec->capacities) {
        atom_drop(capacity->name);
        VEC_CLEAR(&capacity->valid_values);
    }
    VEC_CLEAR(&spec->capacities);
    atom_drop(spec->node);
    node_terms_clear(&spec->reach);
}

void device_set_drop(struct device_set *set)
{
    if (!counted_drop(set))
        return;
    bitmap_clear(&set->members);
    bitmap_clear(&set->failed);
    atom_drop(set->error);
    free(set);
}

void node_devices_drop(struct node_devices *devices)
{
    if (!counted_drop(devices))
        return;
    VEC_EACH (device, &devices->devices)
        device_drop(*device);
    VEC_CLEAR(&devices->devices);
    atom_drop(devices->skipped_pool);
    resources_clear(&devices->counts);
    free(devices);
}

bool node_devices_equal(const struct node_devices *a, const struct node_devices *b)
{
    if (!a || !b)
        return a == b;
    size_t count = a->devices.count;
    return a->version == b->version && a->skipped_pool == b->skipped_pool &&
           resources_equal(&a->counts, &b->counts) && count == b->devices.count &&
           (!count || memcmp(a->devices.items, b->devices.items, count * sizeof(void *)) == 0);
}

void class_overlaps_clear(class_overlaps_t *overlaps)
{
    VEC_EACH (overlap, overlaps) {
        atom_drop(overlap->quota_name);
        bitmap_clear(&overlap->devices);
    }
    VEC_CLEAR(overlaps);
}

bool device_request_charges_alike(const struct device_request *request, const struct device *a,
                                  const struct device *b)
{
    return VEC_ALL(overlap, &request->overlaps,
                   bitmap_has(&overlap->devices, a->slot) ==
                       bitmap_has(&overlap->devices, b->slot));
}

bool claims_only_overlap(const struct claims *claims, atom_t quota_name)
{
    bool overlaps = false;
    VEC_EACH (claim, &claims->all) {
        VEC_EACH (request, &claim->rules->requests) {
            if (request->size.name == quota_name)
                return false;
            overlaps |= VEC_ANY(overlap, &request->overlaps, overlap->quota_name == quota_name);
        }
    }
    return overlaps;
}

void claim_rules_drop(struct claim_rules *rules)
{
    if (!counted_drop(rules))
        return;
    VEC_EACH (request, &rules->requests) {
        atom_drop(request->name);
        atom_drop(request->request);
        device_set_drop(request->set);
        taints_clear(&request->tolerations);
        resources_clear(&request->capacity);
        atom_drop(request->size.name);
        class_overlaps_clear(&request->overlaps);
    }
    VEC_CLEAR(&rules->requests);
    VEC_EACH (constraint, &rules->constraints)
        atom_drop(constraint->attribute);
    VEC_CLEAR(&rules->constraints);
    free(rules);
}

void shared_claim_drop(struct shared_claim *shared)
{
    if (counted_drop(shared))
        free(shared);
}

void allocation_drop(struct allocation *allocation)
{
    if (!counted_drop(allocation))
        return;
    VEC_EACH (result, &allocation->results) {
        device_drop(result->device);
        atom_drop(result->request);
        resources_clear(&result->consumed);
    }
    VEC_CLEAR(&allocation->results);
    atom_drop(allocation->node);
    node_terms_clear(&allocation->reach);
    shared_claim_drop(allocation->shared);
    free(allocation);
}

void allocations_drop(struct allocations *allocations)
{
    if (!counted_drop(allocations))
        return;
    VEC_EACH (allocation, &allocations->of_claims)
        allocation_drop(*allocation);
    VEC_CLEAR(&allocations->of_claims);
    atom_drop(allocations->node);
    free(allocations);
}

void allocations_set(struct allocations **slot, struct allocations *value)
{
    counted_hold(value);
    allocations_drop(*slot);
    *slot = value;
}

bool allocations_equal(const struct allocations *a, const struct allocations *b)
{
    if (!a || !b)
        return a == b;
    size_t count = a->of_claims.count;
    return count == b->of_claims.count &&
           (!count || memcmp(a->of_claims.items, b->of_claims.items, count * sizeof(void *)) == 0);
}

static void claims_clear(struct claims *claims)
{
    VEC_EACH (claim, &claims->all) {
        atom_drop(claim->name);
        claim_rules_drop(claim->rules);
        shared_claim_drop(claim->shared);
        allocation_drop(claim->allocation);
    }
    VEC_CLEAR(&claims->all);
    atom_drop(claims->obstacle);
    resources_clear(&claims->counted);
    resources_clear(&claims->replaced);
    resources_clear(&claims->shared_charge);
    resources_clear(&claims->charge);
    VEC_EACH (option, &claims->options)
        claims_drop(*option);
    VEC_CLEAR(&claims->options);
}

struct claims *claims_intern(struct map *table, struct claims *draft)
{
    SCOPED_BUFFER struct buffer key = {0};
    uintptr_t head[] = {(uintptr_t)draft->obstacle, draft->is_cross_node, draft->may_have_error,
                        draft->is_option,           draft->lacks_options, draft->all.count};
    BUFFER_VALUE(&key, head);
    VEC_EACH (claim, &draft->all)
        BUFFER_VALUE(&key, *claim);
    resources_key(&draft->counted, &key);
    resources_key(&draft->replaced, &key);
    resources_key(&draft->shared_charge, &key);
    resources_key(&draft->charge, &key);
    VEC_EACH (option, &draft->options)
        BUFFER_VALUE(&key, *option);
    struct claims *claims = SHARED_FIND(table, key.data, key.size, struct claims);
    if (claims) {
        claims_clear(draft);
    } else {
        claims = memcpy(xmalloc(sizeof *claims), draft, sizeof *claims);
        shared_add(&claims->shared, table, key.data, key.size);
    }
    *draft = (struct claims){0};
    return claims;
}

struct claims *claims_option(struct map *table, const struct claims *draft,
                             const resources_t *charge)
{
    struct claims option = {.is_option = true,
                            .is_cross_node = draft->is_cross_node,
                            .may_have_error = draft->may_have_error,
                            .has_alternatives = draft->has_alternatives};
    VEC_EACH (claim, &draft->all)
        VEC_PUSH(&option.all, {atom_hold(claim->name), counted_hold(claim->rules),
                               counted_hold(claim->shared), counted_hold(claim->allocation)});
    resources_copy(&option.counted, &draft->counted);
    resources_copy(&option.replaced, &draft->replaced);
    resources_copy(&option.shared_charge, &draft->shared_charge);
    resources_copy(&option.charge, charge);
    return claims_intern(table, &option);
}

void claims_drop(struct claims *claims)
{
    if (claims && shared_drop(&claims->shared)) {
        claims_clear(claims);
        free(claims);
    }
}

amount_t capacity_consumed(const struct device_capacity *capacity, const resources_t *requested)
{
    const struct resource *named = resources_find(requested, capacity->name);
    if (!named)
        return capacity->unrequested;
    amount_t amount = MAX(named->amount, capacity->min), forbidden = capacity->value + 1;
    if (capacity->valid_values.count) {
        const amount_t *next = VEC_FIND(value, &capacity->valid_values, *value >= amount);
        return next ? *next : forbidden;
    }
    if (capacity->step)
        amount += (capacity->step - (amount - capacity->min) % capacity->step) % capacity->step;
    return amount > capacity->max ? forbidden : amount;
}

bool device_has_capacity(const struct device *device, const resources_t *requested,
                         const resources_t *taken)
{
    if (!requested->count && !device->spec->allows_shares)
        return true;
    size_t known = 0;
    VEC_EACH (capacity, &device->spec->capacities) {
        known += resources_find(requested, capacity->name) != NULL;
        if (capacity_consumed(capacity, requested) + resources_get(taken, capacity->name) >
            capacity->value)
            return false;
    }
    return known == requested->count;
}

void device_result_charge(const struct device_result *result, int sign)
{
    struct device *device = result->device;
    bool was_in_use = device_is_in_use(device);
    *(result->is_share ? &device->shares : &device->owners) += sign;
    resources_add(&device->consumed, &result->consumed, sign);
    if (device_is_in_use(device) == was_in_use)
        return;
    VEC_EACH (draw, &device->draws)
        *draw->left -= sign * draw->amount;
}

static void allocation_charge(struct allocation *allocation, int sign)
{
    allocation->holders += sign;
    if (allocation->holders != (sign > 0))
        return;
    VEC_EACH (result, &allocation->results) {
        if (!result->is_admin)
            device_result_charge(result, sign);
    }
    struct shared_claim *shared = allocation->shared;
    if (shared && shared->planned == (sign > 0 ? NULL : allocation))
        shared->planned = sign > 0 ? allocation : NULL;
}

void allocations_charge(const struct allocations *allocations, int sign)
{
    VEC_EACH (allocation, &allocations->of_claims)
        allocation_charge(*allocation, sign);
}

static bool is_overdrawn(const struct device *device)
{
    return device->owners + (device->shares > 0) > 1 ||
           VEC_ANY(draw, &device->draws, *draw->left < 0) ||
           VEC_ANY(capacity, &device->spec->capacities,
                   resources_get(&device->consumed, capacity->name) > capacity->value);
}

bool allocation_is_contested(const struct allocation *allocation)
{
    return VEC_ANY(result, &allocation->results,
                   !result->device->spec || (!result->is_admin && is_overdrawn(result->device)));
}

bool allocations_are_cross_node(const struct allocations *allocations)
{
    return allocations && VEC_ANY(allocation, &allocations->of_claims,
                                  (*allocation)->shared || VEC_ANY(result, &(*allocation)->results,
                                                                   !result->device->is_local));
}

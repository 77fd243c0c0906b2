#include "shim/devices/claim.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/devices/claim_spec.h"
#include "shim/devices/claim_user.h"
#include "shim/devices/devices.h"

/* The API server works on a request for up to a minute. */
enum { REQUEST_LIFETIME_MS = 65 * SECOND_MS };
/* How long the claim controller is expected to take at most. Until then, a pod that has evicted for
 * the devices evicts no more. */
enum { CLEARING_MS = 5 * MINUTE_MS };

static void read_template(const struct reading *reading, void *facts)
{
    *(atom_t *)facts =
        claim_spec_read(reading->faults, field_map(reading->faults, reading->spec, "spec"));
}

static void clear_template(void *facts)
{
    atom_drop(*(atom_t *)facts);
}

static void touch_users(struct shim *shim, struct object *object)
{
    dependents_touch(shim, object->kind, object->namespace, object->name);
}

const struct handler claim_template_handler = {HANDLER_OF(struct claim_template), read_template,
                                               clear_template, touch_users};

struct claim_object *claim_find(const struct shim *shim, atom_t namespace, const char *name)
{
    return store_find(&shim->store, KIND_RESOURCE_CLAIM, namespace, name);
}

const struct list *claim_users(const struct shim *shim, const struct claim_object *claim)
{
    static const struct list none;
    const struct dependents *users =
        dependents_find(shim, KIND_RESOURCE_CLAIM, claim->object.namespace, claim->object.name);
    return users ? &users->dependencies : &none;
}

static const struct pod *as_placed_pod(const struct dependency *user)
{
    const struct pod *pod = (const struct pod *)user->dependent;
    return user->dependent->kind == KIND_POD && pod_is_live(pod) && pod_node(pod) ? pod : NULL;
}

/* A pod that is charged to no queue must not spare the others the charge. */
static bool pays_before(const struct pod *a, const struct pod *b)
{
    return FIRST_DIFFERENCE(COMPARE(!a->application, !b->application),
                            COMPARE(a->facts.terminating, b->facts.terminating),
                            COMPARE(a->facts.created_ms, b->facts.created_ms),
                            strcmp(a->object.name, b->object.name)) < 0;
}

const struct pod *claim_payer(const struct shim *shim, const struct claim_object *claim)
{
    const struct pod *payer = NULL;
    LIST_EACH (user, claim_users(shim, claim), struct dependency, link) {
        const struct pod *pod = as_placed_pod(user);
        if (pod && (!payer || pays_before(pod, payer)))
            payer = pod;
    }
    return payer;
}

void claim_note_users(struct shim *shim, struct claim_object *claim)
{
    list_append(&shim->devices->stale_claims, &claim->stale);
}

static void count_recorded(struct claim_object *claim, bool is_recorded)
{
    if (!claim->allocation || claim->is_recorded == is_recorded)
        return;
    claim->is_recorded = is_recorded;
    VEC_EACH (result, &claim->allocation->results) {
        if (!result->is_admin && !result->is_share)
            result->device->recorded += is_recorded ? 1 : -1;
    }
}

static void forget_allocation(struct claim_object *claim)
{
    count_recorded(claim, false);
    allocation_drop(claim->allocation);
    claim->allocation = NULL;
    claim->bars_pod = claim->is_useless = false;
    claim->abandoned_ms = claim->left_ms = 0;
}

bool claim_assume(struct claim_object *claim, struct allocation *allocation)
{
    if (!claim->allocation)
        claim->allocation = counted_hold(allocation);
    return claim->allocation == allocation;
}

bool claim_has_rival(const struct claim_object *claim)
{
    return VEC_ANY(result, &claim->allocation->results,
                   !result->is_admin &&
                       result->device->recorded > (claim->is_recorded && !result->is_share));
}

static bool is_as_recorded(const struct allocation *allocation, const struct claim_facts *facts)
{
    bool is_same = allocation->results.count == facts->results.count;
    for (size_t i = 0; is_same && i < facts->results.count; i++) {
        const struct device_result *own = &allocation->results.items[i];
        const struct recorded_result *recorded = &facts->results.items[i];
        is_same = own->device->name == recorded->device && own->device->pool == recorded->pool &&
                  own->device->driver == recorded->driver && own->is_admin == recorded->is_admin &&
                  own->is_share == recorded->is_share &&
                  (facts->is_extended || own->request == recorded->request) &&
                  resources_equal(&own->consumed, &recorded->consumed);
    }
    return is_same;
}

/* The node that the terms name, if they say nothing else. */
static atom_t named_node(const node_terms_t *terms)
{
    const struct requirement *only = terms->count == 1 && terms->items[0].requirements.count == 1
                                         ? terms->items[0].requirements.items
                                         : NULL;
    return only && !only->key && only->op == OP_IN && only->values.count == 1
               ? only->values.items[0]
               : NULL;
}

static struct allocation *allocation_as_recorded(struct shim *shim, const struct claim_facts *facts)
{
    struct allocation *allocation = COUNTED_NEW(struct allocation);
    VEC_EACH (recorded, &facts->results) {
        struct device_result result = {device_intern(&shim->devices->devices, recorded->driver,
                                                     recorded->pool, recorded->device),
                                       atom_hold(recorded->request), recorded->is_admin,
                                       recorded->is_share};
        resources_copy(&result.consumed, &recorded->consumed);
        VEC_PUSH(&allocation->results, result);
    }
    allocation->node = atom_hold(named_node(&facts->reach));
    for (size_t i = 0; !allocation->node && i < facts->reach.count; i++) {
        VEC_PUSH(&allocation->reach, {0});
        selector_extend(&allocation->reach.items[i], &facts->reach.items[i]);
    }
    return allocation;
}

static bool is_unseen(const struct claim_object *claim)
{
    SCOPED_TEXT char *version = object_version(&claim->object);
    return claim->written_version && text_equal(claim->written_version, version);
}

/* Until when the claim keeps an allocation that the watch has not shown: while a pod is being bound
 * with it, or a write may yet take effect. */
static int64_t assumed_until_ms(const struct shim *shim, const struct claim_object *claim)
{
    if (!claim->allocation || claim->is_recorded ||
        LIST_ANY(user, claim_users(shim, claim), struct dependency, link,
                 as_placed_pod(user) && as_placed_pod(user)->chosen_node))
        return NEVER;
    if (!is_unseen(claim))
        return 0;
    return claim->resend_ms == NEVER ? NEVER : claim->in_doubt_until_ms;
}

static void release(struct shim *shim, struct claim_object *claim)
{
    IN_CORE(shim, core_pod_free(shim->core, claim->holder));
    forget_allocation(claim);
    shared_claim_drop(claim->shared);
    list_remove(&claim->stale);
    list_remove(&claim->unclean);
    timer_cancel(&shim->timers, &claim->timer);
    free(claim->written_version);
    atom_drop(claim->refusal);
}

static void apply_claim(struct shim *shim, struct object *object)
{
    struct claim_object *claim = (struct claim_object *)object;
    touch_users(shim, object);
    if (object->gone) {
        release(shim, claim);
        return;
    }
    if (claim->allocation &&
        (claim->facts.is_allocated ? !is_as_recorded(claim->allocation, &claim->facts)
                                   : claim->is_recorded))
        forget_allocation(claim);
    if (claim->facts.is_allocated) {
        if (!claim->allocation)
            claim->allocation = allocation_as_recorded(shim, &claim->facts);
        count_recorded(claim, true);
    }
    if (assumed_until_ms(shim, claim) <= shim->now_ms)
        forget_allocation(claim);
    claim_note_users(shim, claim);
}

const struct handler claim_handler = {HANDLER_OF(struct claim_object), claim_facts_read,
                                      claim_facts_clear, apply_claim};

/* The node whose own devices it has, or NULL. */
static atom_t node_of(const struct allocation *allocation)
{
    const struct device_result *local =
        VEC_FIND(result, &allocation->results, result->device->is_local);
    return local ? local->device->spec->node : allocation->node;
}

void claims_touch_on_nodes(struct shim *shim, const atoms_t *nodes)
{
    SCOPED(counts_clear) struct counts named = {0};
    SCOPED_VEC objects_t found = {0};
    VEC_EACH (node, nodes)
        counts_add(&named, *node, 1);
    MAP_EACH (claim, &shim->store.objects[KIND_RESOURCE_CLAIM], struct claim_object) {
        if (claim->allocation && counts_get(&named, node_of(claim->allocation)))
            VEC_PUSH(&found, &claim->object);
    }
    VEC_SORT(&found, objects_compare_serials);
    VEC_EACH (object, &found)
        store_touch(&shim->store, *object);
}

bool claim_is_settled(const struct shim *shim, const struct claim_object *claim)
{
    return !claim->is_writing && (!is_unseen(claim) || claim->resend_ms <= shim->now_ms);
}

static void on_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct claim_object *claim = (struct claim_object *)object;
    claim->is_writing = false;
    store_touch(&shim->store, object);
    if (reply_ok(reply) || reply->status == 409 || reply->status == 404) {
        claim->failures = 0;
        return;
    }
    log_limited(LOG_WARNING, "cannot write ResourceClaim %s: %s", object->key, reply->message);
    claim->resend_ms = shim->now_ms + backoff_ms(claim->failures++, SECOND_MS / 4, MINUTE_MS);
    if (!reply->status || reply->status >= 500)
        claim->in_doubt_until_ms = shim->now_ms + REQUEST_LIFETIME_MS;
    else if (reply->status != 429)
        atom_assign(&claim->refusal, reply->message);
}

void claim_write(struct shim *shim, struct claim_object *claim, enum verb verb,
                 const char *subresource, const struct tree *body)
{
    SCOPED_TEXT char *version = object_version(&claim->object);
    if (text_assign(&claim->written_version, version))
        claim->in_doubt_until_ms = 0;
    claim->is_writing = true;
    claim->resend_ms = NEVER;
    atom_assign(&claim->refusal, NULL);
    outbox_send(shim, verb, &claim->object, subresource, body, &claim->object, on_reply);
}

void consumer_write(const struct consumer *consumer, struct tree *list)
{
    struct tree *item = tree_add_map(list, NULL);
    if (consumer->api_group)
        tree_add_text(item, "apiGroup", consumer->api_group);
    tree_add_text(item, "resource", consumer->resource);
    tree_add_text(item, "name", consumer->name);
    tree_add_text(item, "uid", consumer->uid);
}

static bool has_gone(const struct shim *shim, const struct claim_object *claim,
                     const struct consumer *consumer)
{
    const struct pod *pod =
        store_find(&shim->store, KIND_POD, claim->object.namespace, consumer->name);
    return !consumer->api_group && text_equal(consumer->resource, "pods") &&
           (!pod || !pod_is_live(pod) || !text_equal(pod->object.uid, consumer->uid));
}

/* The footprint counts as a pod that is stopping once the claim is about to be cleared, so that
 * nobody is evicted for devices that will be free in a moment. */
static void hold_devices(struct shim *shim, struct claim_object *claim, bool is_counted)
{
    const struct allocation *allocation = claim->allocation;
    SCOPED(device_cost_clear) struct device_cost cost = {0};
    const struct claim_spec *spec = claim_spec_for(shim, claim->facts.spec);
    if (is_counted)
        device_cost_add_allocation(shim, spec->rules, &spec->classes, allocation,
                                   node_of(allocation), &cost);
    bool is_leaving = claim->unclean.list ||
                      VEC_ALL(consumer, &claim->facts.consumers, has_gone(shim, claim, consumer));
    is_leaving &= claim->facts.consumers.count || claim->unclean.list || !claim->is_recorded;
    claim->left_ms = !is_leaving ? 0 : claim->left_ms ? claim->left_ms : shim->now_ms;

    struct allocations *held = COUNTED_NEW(struct allocations);
    VEC_PUSH(&held->of_claims, counted_hold(claim->allocation));
    struct requirements draft = {0};
    resources_copy(&draft.request, &cost.counted);
    struct pod_info_spec holder = {
        .node = atom_new(text_or(node_of(allocation), "")),
        .name = claim->object.key,
        .labels = &(labels_t){0},
        .requirements = requirements_intern(&shim->store.sharing.requirements, &draft,
                                            &(struct node_rules){.shared.table = NULL}),
        .allocations = held,
        .terminating = is_leaving,
        .disruption = {.never_ends = !is_leaving,
                       .leaves_by_ms = is_leaving ? claim->left_ms + CLEARING_MS : 0},
    };
    IN_CORE(shim, claim->holder = core_pod_put(shim->core, claim->holder, &holder));
    atom_drop(holder.node);
    requirements_drop(holder.requirements);
    allocations_drop(held);
}

static void wake(struct timer *timer, void *context)
{
    struct shim *shim = context;
    store_touch(&shim->store, &CONTAINER_OF(timer, struct claim_object, timer)->object);
}

static bool holds_allocation(const struct dependency *user, const struct claim_object *claim)
{
    const struct pod *pod = as_placed_pod(user);
    const struct allocations *held = pod ? pod->claims->allocations : NULL;
    return held && VEC_ANY(each, &held->of_claims, *each == claim->allocation);
}

static void review_claim(struct shim *shim, struct claim_object *claim)
{
    size_t placed = 0, stopping = 0;
    LIST_EACH (user, claim_users(shim, claim), struct dependency, link)
        placed += holds_allocation(user, claim);
    int64_t next_ms = MAX(assumed_until_ms(shim, claim), shim->now_ms);
    if (is_unseen(claim) && claim->resend_ms > shim->now_ms)
        next_ms = MIN(next_ms, claim->resend_ms);
    bool was_unclean = claim->unclean.list != NULL;
    if (claim_needs_cleanup(shim, claim, &next_ms))
        list_append(&shim->devices->unclean_claims, &claim->unclean);
    else
        list_remove(&claim->unclean);
    if (was_unclean != (claim->unclean.list != NULL))
        touch_users(shim, &claim->object);

    VEC_EACH (consumer, &claim->facts.consumers)
        stopping +=
            placed && claim->facts.consumers.count > placed && has_gone(shim, claim, consumer);
    /* Evicting its pods would not free a claim that something else has reserved too. */
    if (claim->allocation && (!placed || claim->facts.consumers.count - stopping > placed)) {
        hold_devices(shim, claim, !placed);
    } else if (claim->holder) {
        IN_CORE(shim, core_pod_free(shim->core, claim->holder));
        claim->holder = NULL;
    }
    if (next_ms == NEVER)
        timer_cancel(&shim->timers, &claim->timer);
    else
        timer_set(&shim->timers, &claim->timer, next_ms, wake);
}

void claims_review(struct shim *shim)
{
    LIST_EACH (claim, &shim->devices->stale_claims, struct claim_object, stale) {
        list_remove(&claim->stale);
        review_claim(shim, claim);
    }
    claim_users_touch_deferred(shim);
}

/* Works out what a pod's claims add to its requirements, or why it must wait for them. */
#include "base/text.h"
#include "shim/devices/claim.h"
#include "shim/devices/claim_spec.h"
#include "shim/devices/claim_user.h"
#include "shim/devices/class.h"
#include "shim/store/application.h"

/* What is gathered from a pod's claims, one after another. */
struct gathering {
    struct shim *shim;
    struct claim_user *user;
    atom_t namespace;
    const struct pod *pod; /* NULL for one that does not exist yet. */
    atom_t node;
    struct claims draft;
    struct device_cost cost;
    struct device_cost open; /* Of its own claims that are yet to be allocated, beside `cost`. */
    bool is_foreseen;        /* Another scheduler places it, so only its cost matters. */
    resources_t replaced;    /* The extended resources for which `cost` stands in. */
};

static bool is_supplied(const struct shim *shim, atom_t resource)
{
    return resource_is_extended(resource) && device_class_of_resource(shim, resource);
}

bool pod_uses_devices(const struct shim *shim, const struct pod_facts *facts)
{
    return (facts->claims && facts->claims->entries.count) ||
           (shim->devices->classes.count &&
            VEC_ANY(entry, &facts->common->requirements->request, is_supplied(shim, entry->name)));
}

void claim_user_forget(struct claim_user *user)
{
    requirements_set(&user->requirements, NULL);
    allocations_set(&user->allocations, NULL);
    atoms_clear(&user->names);
    atom_assign(&user->unsupported, NULL);
    user->awaits_claim = false;
    list_remove(&user->deferred);
}

PRINTF(2, 3) static void wait_for(struct gathering *gathering, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    if (!gathering->draft.obstacle)
        gathering->draft.obstacle = atom_new(text);
}

static void add_claim(struct gathering *gathering, const struct claim_spec *spec,
                      struct claim claim, atom_t name)
{
    struct claims *draft = &gathering->draft;
    if (spec->is_deferred) {
        gathering->user->awaits_claim |= !draft->obstacle;
        list_append(&gathering->shim->devices->deferred_users, &gathering->user->deferred);
    }
    if (spec->unsupported && !gathering->user->unsupported)
        gathering->user->unsupported = atom_hold(claim.allocation ? NULL : spec->unsupported);
    if (!claim.allocation && (spec->obstacle || spec->unsupported)) {
        wait_for(gathering, "%s", text_or(spec->obstacle, "a claim that monoq can honour"));
        return;
    }
    VEC_PUSH(&draft->all, {atom_hold(claim.name), counted_hold(spec->rules),
                           counted_hold(claim.shared), counted_hold(claim.allocation)});
    VEC_PUSH(&gathering->user->names, atom_hold(name));
    if (claim.allocation)
        return;
    draft->is_cross_node |= spec->is_cross_node || spec->may_have_error || claim.shared;
    draft->may_have_error |= spec->may_have_error;
    draft->has_alternatives |= spec->has_alternatives;
}

static void gather_template(struct gathering *gathering, const struct pod_claim *entry)
{
    struct shim *shim = gathering->shim;
    const struct claim_template *template =
        store_find(&shim->store, KIND_CLAIM_TEMPLATE, gathering->namespace, entry->template);
    if (!template || template->object.fault) {
        wait_for(gathering, "ResourceClaimTemplate %s, which %s", entry->template,
                 template ? "cannot be read" : "does not exist");
    } else if (gathering->pod) {
        gathering->user->awaits_claim |= !gathering->draft.obstacle;
        wait_for(gathering, "a claim from template %s, which has yet to be made", entry->template);
    } else {
        const struct claim_spec *spec = claim_spec_for(shim, template->facts);
        add_claim(gathering, spec, (struct claim){entry->name}, NULL);
        device_cost_add(&gathering->open, &spec->cost);
    }
}

/* Completes "claim X, which", if the claim keeps a pod that waits from every node. */
static const char *find_obstacle(const struct gathering *gathering,
                                 const struct claim_object *claim, bool must_be_own)
{
    const char *uid = gathering->pod ? gathering->pod->object.uid : NULL;
    if (claim->object.fault)
        return "cannot be read";
    if (claim->facts.terminating)
        return "is being deleted";
    if (must_be_own && !text_equal(claim->facts.owner_uid, uid))
        return "was not made for this pod";
    if (claim->unclean.list && !claim_payer(gathering->shim, claim))
        return "is being released";
    if (claim->facts.consumers.count >= CLAIM_CONSUMERS_MAX &&
        !claim_facts_reserve(&claim->facts, uid))
        return "has as many pods as a claim can have";
    return NULL;
}

static void hold(struct gathering *gathering, const struct claim_object *claim)
{
    struct claim_user *user = gathering->user;
    if (!claim->allocation || user->chosen)
        return;
    if (!user->allocations) {
        user->allocations = COUNTED_NEW(struct allocations);
        user->allocations->node = atom_hold(gathering->node);
    }
    VEC_PUSH(&user->allocations->of_claims, counted_hold(claim->allocation));
}

/* Until one of a claim's pods has a node, any of them may be the one that brings it in. */
static void add_cost_of_claim(struct gathering *gathering, const struct claim_object *claim,
                              const struct claim_spec *spec, bool is_shared)
{
    const struct pod *payer = is_shared ? claim_payer(gathering->shim, claim) : NULL;
    if (payer && payer != gathering->pod)
        return;
    SCOPED(device_cost_clear) struct device_cost cost = {0};
    if (claim->allocation)
        device_cost_add_allocation(gathering->shim, spec->rules, &spec->classes, claim->allocation,
                                   gathering->node, &cost);
    else if (is_shared || gathering->node)
        resources_copy(&cost.charged, &spec->cost.charged);
    else
        device_cost_add(&gathering->open, &spec->cost);
    device_cost_add(&gathering->cost, &cost);
    if (is_shared && !payer)
        resources_add(&gathering->draft.shared_charge, &cost.charged, 1);
}

static void gather_claim(struct gathering *gathering, const struct pod_claim *entry)
{
    struct claim_object *claim = claim_find(gathering->shim, gathering->namespace, entry->claim);
    const char *obstacle = !claim ? "does not exist"
                           : gathering->node || gathering->is_foreseen
                               ? NULL
                               : find_obstacle(gathering, claim, entry->template);
    if (obstacle) {
        gathering->user->awaits_claim |= !claim && !gathering->draft.obstacle;
        wait_for(gathering, "claim %s, which %s", entry->claim, obstacle);
        return;
    }
    const struct claim_spec *spec = claim_spec_for(gathering->shim, claim->facts.spec);
    bool is_shared = !gathering->pod || claim_users(gathering->shim, claim)->count > 1;
    if (is_shared && !claim->shared)
        claim->shared = COUNTED_NEW(struct shared_claim);
    /* What is planned after the pattern of a running pod gets devices of its own, unless it is a
     * replacement that would name the same claim. */
    const struct application *application = gathering->pod ? gathering->pod->application : NULL;
    bool is_pinned = is_shared || !gathering->node ||
                     !(entry->template || (application && application->is_gang));
    add_claim(gathering, spec,
              (struct claim){entry->name, NULL, is_shared ? claim->shared : NULL,
                             is_pinned ? claim->allocation : NULL},
              entry->claim);
    add_cost_of_claim(gathering, claim, spec, is_shared);
    if (gathering->node)
        hold(gathering, claim);
}

/* Adds what the devices cost under the names of other classes. `own` is what has been charged for
 * the extended resources themselves. */
static void add_cost_of_extended(struct gathering *gathering, const struct claim_object *claim,
                                 const struct claim_spec *spec, const resources_t *own)
{
    if (claim && claim->allocation) {
        /* The core names a result for its resource, and the written claim for a container. */
        const struct claim_spec *specs[] = {spec,
                                            claim_spec_for(gathering->shim, claim->facts.spec)};
        SCOPED(device_cost_clear) struct device_cost cost = {0};
        for (size_t i = 0; i < ARRAY_COUNT(specs); i++)
            device_cost_add_allocation(gathering->shim, specs[i]->rules, &specs[i]->classes,
                                       claim->allocation, gathering->node, &cost);
        resources_raise(&cost.charged, own);
        resources_add(&cost.charged, own, -1);
        resources_add(&gathering->cost.charged, &cost.charged, 1);
    } else if (!gathering->node) {
        device_cost_add(&gathering->open, &spec->cost);
    } else if (gathering->user->chosen) {
        resources_add(&gathering->cost.charged, &spec->cost.charged, 1);
    }
}

static void gather_extended_claim(struct gathering *gathering, const resources_t *amounts,
                                  const resources_t *charged)
{
    struct shim *shim = gathering->shim;
    atom_t name = gathering->user->extended_claim, text = claim_spec_of_resources(shim, amounts);
    const struct claim_object *claim = claim_find(shim, gathering->namespace, name);
    const char *obstacle = claim && !gathering->node ? find_obstacle(gathering, claim, true) : NULL;
    if (obstacle)
        wait_for(gathering, "claim %s, which %s", name, obstacle);
    struct allocation *pinned = claim && !gathering->node ? claim->allocation : NULL;
    atom_t entry = atom_new("for extended resources");
    const struct claim_spec *spec = claim_spec_for(shim, text);
    add_claim(gathering, spec, (struct claim){entry, .allocation = pinned}, name);
    add_cost_of_extended(gathering, claim, spec, charged);
    atom_drop(entry);
    atom_drop(text);
}

/* A node that has the resource from a device plugin counts it under the same name. */
static void gather_extended(struct gathering *gathering, const resources_t *request)
{
    const struct claim_object *claim =
        claim_find(gathering->shim, gathering->namespace, gathering->user->extended_claim);
    bool is_held_by_claim = claim && claim->allocation && !gathering->node;
    SCOPED(resources_clear) resources_t amounts = {0}, charged = {0};
    VEC_EACH (entry, request) {
        if (!is_supplied(gathering->shim, entry->name))
            continue;
        const struct device_class *class = device_class_of_resource(gathering->shim, entry->name);
        resources_add(&gathering->replaced, &(resources_t){entry, 1}, 1);
        resources_add(&charged,
                      &(resources_t){&(struct resource){class->charged_as, entry->amount}, 1}, 1);
        if (class->is_counted && !is_held_by_claim)
            resources_add(&gathering->cost.counted,
                          &(resources_t){&(struct resource){class->counted_as, entry->amount}, 1},
                          1);
        if (class->has_devices || is_held_by_claim || entry->name != class->counted_as)
            resources_add(&amounts, &(resources_t){entry, 1}, 1);
    }
    resources_add(&gathering->cost.charged, &charged, 1);
    if (amounts.count)
        gather_extended_claim(gathering, &amounts, &charged);
    if (claim && gathering->node)
        hold(gathering, claim);
}

static struct claims *finish_claims(struct gathering *gathering)
{
    struct map *table = &gathering->shim->devices->claims;
    struct claims *draft = &gathering->draft;
    if (!draft->all.count && !draft->obstacle) {
        resources_clear(&draft->shared_charge);
        return NULL;
    }
    resources_copy(&draft->counted, &gathering->cost.counted);
    resources_copy(&draft->replaced, &gathering->replaced);
    /* Another scheduler would not keep within the charge of an option. */
    if (gathering->open.options.count > 1 && !draft->obstacle && !gathering->is_foreseen) {
        resources_copy(&draft->charge, &gathering->open.charged);
        draft->lacks_options = gathering->open.lacks_options;
        VEC_EACH (charge, &gathering->open.options)
            VEC_PUSH(&draft->options, claims_option(table, draft, charge));
    }
    return claims_intern(table, draft);
}

static struct requirements *requirements_of(struct gathering *gathering,
                                            const struct requirements *own)
{
    SCOPED(resources_clear) resources_t request = {0}, charge = {0};
    resources_add(&gathering->cost.counted, &gathering->open.counted, 1);
    resources_add(&gathering->cost.charged, &gathering->open.charged, 1);
    resources_copy(&request, &own->request);
    resources_add(&request, &gathering->replaced, -1);
    resources_copy(&charge, &request);
    resources_add(&request, &gathering->cost.counted, 1);
    resources_add(&charge, &gathering->cost.charged, 1);
    struct claims *claims = finish_claims(gathering);
    struct requirements *requirements = requirements_with_claims(
        &gathering->shim->store.sharing.requirements, own, claims, &request, &charge);
    claims_drop(claims);
    return requirements;
}

static void gather(struct gathering *gathering, const struct pod_facts *facts)
{
    struct claim_user *user = gathering->user;
    /* The old requirements are dropped last, so that equal ones are found again. */
    struct requirements *old = requirements_hold(user->requirements);
    claim_user_forget(user);
    for (size_t i = 0; i < pod_claim_count(facts); i++) {
        const struct pod_claim *entry = &facts->claims->entries.items[i];
        /* The watch of claims may be behind that of pods, and the webhook cannot wait for it. */
        bool is_unseen = gathering->is_foreseen && entry->template &&
                         !claim_find(gathering->shim, gathering->namespace, entry->claim);
        if (entry->claim && !is_unseen)
            gather_claim(gathering, entry);
        else
            gather_template(gathering, entry);
    }
    gather_extended(gathering, &facts->common->requirements->request);
    if (user->chosen)
        allocations_set(&user->allocations, user->chosen);
    user->requirements = requirements_of(gathering, facts->common->requirements);
    requirements_drop(old);
    device_cost_clear(&gathering->cost);
    device_cost_clear(&gathering->open);
    resources_clear(&gathering->replaced);
}

void claim_user_gather(struct shim *shim, struct claim_user *user, const struct pod_facts *facts)
{
    const struct pod *pod = user->object->kind == KIND_POD ? (struct pod *)user->object : NULL;
    gather(
        &(struct gathering){shim, user, user->object->namespace, pod, pod ? pod_node(pod) : NULL},
        facts);
}

struct requirements *pod_claims_foresee(struct shim *shim, atom_t namespace,
                                        const struct pod_facts *facts)
{
    struct claim_user user = {0};
    /* The webhook answers between steps, and must not take a deferred claim for free. */
    shim->devices->cost_in_step = 0;
    if (pod_uses_devices(shim, facts))
        gather(&(struct gathering){shim, &user, namespace, .is_foreseen = true}, facts);
    struct requirements *requirements = requirements_hold(claim_user_requirements(&user, facts));
    claim_user_forget(&user);
    return requirements;
}

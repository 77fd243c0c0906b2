#include "shim/apps/governance.h"

#include "base/k8s/field_match.h"
#include "base/text.h"
#include "shim/apps/related_objects.h"

struct webhook_configuration {
    struct object object;
    struct webhook_facts {
        bool is_ours, is_of_kueue;
        int64_t created_ms;
        struct selector namespaces;
    } facts;
    bool was_of_kueue;
};

static void read_webhooks(const struct reading *reading, void *facts)
{
    struct webhook_facts *own = facts;
    const struct tree *webhook =
        tree_find(field_maps(reading->faults, reading->object, "webhooks"), "name", WEBHOOK_NAME);
    own->is_ours = webhook != NULL;
    own->is_of_kueue =
        tree_find(tree_get(reading->object, "webhooks"), "name", "mclusterqueue.kb.io");
    own->created_ms = field_timestamp(reading->faults, reading->metadata, "creationTimestamp");
    if (tree_get(webhook, "namespaceSelector"))
        field_selector(reading->faults, webhook, "namespaceSelector", &own->namespaces);
}

static void clear_webhooks(void *facts)
{
    selector_clear(&((struct webhook_facts *)facts)->namespaces);
}

static void apply_webhooks(struct shim *shim, struct object *object)
{
    struct webhook_configuration *own = (struct webhook_configuration *)object;
    bool is_ours = own->facts.is_ours, is_of_kueue = own->facts.is_of_kueue && !object->gone;
    shim->kueue_changed |= is_of_kueue != own->was_of_kueue;
    own->was_of_kueue = is_of_kueue;
    if (shim->options.simulated && (is_ours && !object->gone) != object->applied_hash)
        store_touch_all(&shim->store, KIND_POD);
    if (is_ours || object->applied_hash)
        store_touch_all(&shim->store, KIND_NAMESPACE);
    object->applied_hash = is_ours;
}

const struct handler webhook_handler = {HANDLER_OF(struct webhook_configuration), read_webhooks,
                                        clear_webhooks, apply_webhooks};

bool shim_exempts(const struct shim *shim, const char *namespace)
{
    return text_equal(namespace, "kube-system") || text_equal(namespace, shim->options.namespace);
}

static bool is_selected(const struct shim *shim, const struct namespace_object *namespace)
{
    MAP_EACH (each, &shim->store.objects[KIND_WEBHOOK], struct webhook_configuration) {
        if (each->facts.is_ours &&
            selector_matches(&each->facts.namespaces, &namespace->facts.labels))
            return !shim_exempts(shim, namespace->object.name);
    }
    return false;
}

static bool has_webhook(const struct shim *shim)
{
    MAP_EACH (each, &shim->store.objects[KIND_WEBHOOK], struct webhook_configuration) {
        if (each->facts.is_ours)
            return true;
    }
    return false;
}

int64_t shim_kueue_since_ms(const struct shim *shim)
{
    int64_t since_ms = NEVER;
    MAP_EACH (each, &shim->store.objects[KIND_WEBHOOK], struct webhook_configuration) {
        if (each->facts.is_of_kueue)
            since_ms = MIN(since_ms, each->facts.created_ms);
    }
    return since_ms;
}

bool shim_sees_kueue(const struct shim *shim)
{
    return shim_kueue_since_ms(shim) != NEVER;
}

bool shim_governs(const struct shim *shim, atom_t namespace)
{
    return counts_get(&shim->governed, namespace) ||
           (shim->options.simulated && !has_webhook(shim) && !shim_exempts(shim, namespace));
}

void governance_review(struct shim *shim)
{
    SCOPED(counts_clear) struct counts changed = {0};
    SCOPED(atoms_clear) atoms_t names = {0};
    WORKLIST_EACH (each, &shim->store.dirty[KIND_NAMESPACE], struct namespace_object,
                   object.dirty) {
        atoms_add(&names, each->object.name);
        atom_t name = names.items[names.count - 1];
        bool governs = !each->object.gone && is_selected(shim, each);
        /* Its labels may have taken it into Kueue's selector, or out of it. */
        if (shim->policy && shim->policy->kueue_settings_hash)
            counts_add(&changed, name, 1);
        if (governs == (counts_get(&shim->governed, name) > 0))
            continue;
        counts_add(&changed, name, 1);
        counts_add(&shim->governed, name, governs ? 1 : -1);
        if (governs)
            atom_hold(name);
        else
            atom_drop(name);
    }
    if (!changed.size)
        return;
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++)
        store_touch_namespaces(&shim->store, kind, &changed);
    store_touch_namespaces(&shim->store, KIND_POD, &changed);
}

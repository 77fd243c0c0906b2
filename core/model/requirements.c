#include "core/model/requirements.h"

#include "core/model/requirements_draft.h"

void node_rules_clear(struct node_rules *rules)
{
    selector_clear(&rules->selector);
    node_terms_clear(&rules->required);
    VEC_EACH (preference, &rules->preferred)
        selector_clear(&preference->term);
    VEC_CLEAR(&rules->preferred);
    taints_clear(&rules->tolerations);
    atoms_clear(&rules->features);
}

void node_rules_drop(struct node_rules *rules)
{
    if (rules && shared_drop(&rules->shared)) {
        node_rules_clear(rules);
        free(rules);
    }
}

/* Returns a reference to the object with this key. If there is none, the draft, which starts with
 * its link, moves to the heap and becomes that. The caller clears the draft either way. */
static void *intern(struct map *map, const struct buffer *key, void *draft, size_t size)
{
    struct shared *shared = shared_find(map, key->data, key->size);
    if (shared)
        return shared;
    shared = memcpy(xmalloc(size), draft, size);
    memset(draft, 0, size);
    shared_add(shared, map, key->data, key->size);
    return shared;
}

static void atoms_key(const atoms_t *atoms, struct buffer *key)
{
    BUFFER_VALUE(key, atoms->count);
    VEC_EACH (atom, atoms)
        BUFFER_VALUE(key, *atom);
}

static struct node_rules *node_rules_intern(struct requirements_table *table,
                                            struct node_rules *draft)
{
    struct buffer *key = &table->key;
    buffer_truncate(key, 0);
    selector_key(&draft->selector, key);
    node_terms_key(&draft->required, key);
    taints_key(&draft->tolerations, key);
    atoms_key(&draft->features, key);
    VEC_EACH (preference, &draft->preferred) {
        BUFFER_VALUE(key, preference->weight);
        selector_key(&preference->term, key);
    }
    struct node_rules *rules = intern(&table->node_rules, key, draft, sizeof *draft);
    node_rules_clear(draft);
    return rules;
}

void pod_filter_key(const struct pod_filter *filter, struct buffer *key)
{
    selector_key(&filter->selector, key);
    selector_key(&filter->namespace_selector, key);
    atoms_key(&filter->namespaces, key);
}

void pod_filter_clear(struct pod_filter *filter)
{
    selector_clear(&filter->selector);
    atoms_clear(&filter->namespaces);
    selector_clear(&filter->namespace_selector);
}

atom_t pod_filter_namespace(const struct pod_filter *filter)
{
    return filter->namespaces.count == 1 && filter->namespace_selector.matches_nothing
               ? filter->namespaces.items[0]
               : NULL;
}

bool slice_layers_equal(const slice_layers_t *a, const slice_layers_t *b)
{
    return a->count == b->count &&
           (!a->count || memcmp(a->items, b->items, a->count * sizeof *a->items) == 0);
}

void slice_layers_clear(slice_layers_t *layers)
{
    VEC_EACH (layer, layers)
        atom_drop(layer->level);
    VEC_CLEAR(layers);
}

void topology_request_copy(struct topology_request *to, const struct topology_request *from)
{
    *to = (struct topology_request){from->mode, atom_hold(from->level), atom_hold(from->group),
                                    .exclusive_label = atom_hold(from->exclusive_label)};
    VEC_EACH (layer, &from->slices)
        VEC_PUSH(&to->slices, {atom_hold(layer->level), layer->size});
}

void topology_request_clear(struct topology_request *request)
{
    atom_drop(request->level);
    atom_drop(request->group);
    atom_drop(request->exclusive_label);
    slice_layers_clear(&request->slices);
}

static void requirements_clear(struct requirements *requirements)
{
    node_rules_drop(requirements->nodes);
    resources_clear(&requirements->charge);
    if (requirements->base) {
        labels_clear(&requirements->flavors);
        requirements_drop(requirements->base);
        return;
    }
    resources_clear(&requirements->request);
    claims_drop(requirements->claims);
    topology_request_clear(&requirements->topology);
    VEC_EACH (rule, &requirements->pod_rules) {
        pod_filter_clear(&rule->pods);
        atom_drop(rule->topology_key);
    }
    VEC_CLEAR(&requirements->pod_rules);
    VEC_EACH (port, &requirements->ports) {
        atom_drop(port->ip);
        atom_drop(port->protocol);
    }
    VEC_CLEAR(&requirements->ports);
}

/* The draft already has its node rules. */
static struct requirements *intern_draft(struct requirements_table *table,
                                         struct requirements *draft)
{
    struct buffer *key = &table->key;
    buffer_truncate(key, 0);
    const struct topology_request *topology = &draft->topology;
    uintptr_t head[] = {(uintptr_t)draft->nodes,    (uintptr_t)draft->claims,
                        draft->pod_rules.count,     topology->mode,
                        (uintptr_t)topology->level, (uintptr_t)topology->group,
                        topology->slices.count,     (uintptr_t)topology->exclusive_label};
    BUFFER_VALUE(key, head);
    VEC_EACH (layer, &topology->slices)
        BUFFER_VALUE(key, *layer);
    resources_key(&draft->request, key);
    resources_key(&draft->charge, key);
    VEC_EACH (rule, &draft->pod_rules) {
        int64_t numbers[] = {rule->kind,        rule->weight,         rule->max_skew,
                             rule->min_domains, rule->honor_affinity, rule->honor_taints};
        BUFFER_VALUE(key, numbers);
        BUFFER_VALUE(key, rule->topology_key);
        pod_filter_key(&rule->pods, key);
    }
    VEC_EACH (port, &draft->ports)
        BUFFER_VALUE(key, *port);
    struct requirements *requirements = intern(&table->requirements, key, draft, sizeof *draft);
    requirements_clear(draft);
    return requirements;
}

struct requirements *requirements_intern(struct requirements_table *table,
                                         struct requirements *draft, struct node_rules *nodes_draft)
{
    draft->nodes = node_rules_intern(table, nodes_draft);
    return intern_draft(table, draft);
}

/* The draft has all but the topology of a pod's own requirements, with these claims and amounts. */
static struct requirements draft_like(const struct requirements *own, struct claims *claims,
                                      const resources_t *request, const resources_t *charge)
{
    struct requirements draft = {.nodes = own->nodes, .claims = claims};
    shared_hold(&own->nodes->shared);
    if (claims)
        shared_hold(&claims->shared);
    resources_copy(&draft.request, request);
    if (!resources_equal(charge, request))
        resources_copy(&draft.charge, charge);
    VEC_EACH (rule, &own->pod_rules) {
        struct pod_rule copy = *rule;
        copy.pods = (struct pod_filter){0};
        atom_hold(copy.topology_key);
        selector_extend(&copy.pods.selector, &rule->pods.selector);
        selector_extend(&copy.pods.namespace_selector, &rule->pods.namespace_selector);
        atoms_copy(&copy.pods.namespaces, &rule->pods.namespaces);
        VEC_PUSH(&draft.pod_rules, copy);
    }
    VEC_EACH (port, &own->ports)
        VEC_PUSH(&draft.ports, {atom_hold(port->ip), atom_hold(port->protocol), port->number});
    return draft;
}

struct requirements *requirements_with_topology(struct requirements_table *table,
                                                const struct requirements *own,
                                                const struct topology_request *topology)
{
    struct requirements draft = draft_like(own, own->claims, &own->request, &own->charge);
    topology_request_copy(&draft.topology, topology);
    return intern_draft(table, &draft);
}

void requirements_asked(const struct requirements *requirements, resources_t *sum)
{
    resources_add(sum, &requirements->request, 1);
    if (!requirements->claims)
        return;
    resources_add(sum, &requirements->claims->counted, -1);
    resources_add(sum, &requirements->claims->replaced, 1);
}

struct requirements *requirements_with_claims(struct requirements_table *table,
                                              const struct requirements *own, struct claims *claims,
                                              const resources_t *request, const resources_t *charge)
{
    struct requirements draft = draft_like(own, claims, request, charge);
    topology_request_copy(&draft.topology, &own->topology);
    return intern_draft(table, &draft);
}

static int64_t top_weight(const struct node_rules *rules)
{
    int64_t top = 0;
    VEC_EACH (preference, &rules->preferred)
        top = MAX(top, preference->weight);
    return top;
}

bool node_rules_is_most_preferred(const struct node_rules *rules, atom_t name,
                                  const labels_t *labels)
{
    int64_t top = top_weight(rules);
    return VEC_ANY(preference, &rules->preferred,
                   preference->weight == top &&
                       selector_matches_node(&preference->term, name, labels));
}

static void add_terms(const struct node_rules *rules, const struct selector *also,
                      node_terms_t *terms)
{
    for (size_t i = 0; i < MAX(rules->required.count, 1); i++) {
        struct selector term = {0};
        selector_extend(&term, &rules->selector);
        selector_extend(&term, also);
        if (rules->required.count)
            selector_extend(&term, &rules->required.items[i]);
        VEC_PUSH(terms, term);
    }
}

void node_rules_spell_out(const struct node_rules *rules, bool only_preferred, node_terms_t *terms)
{
    /* Terms multiply, so only the first few preferences of that weight count. */
    enum { PREFERENCES_MAX = 8 };
    size_t added = 0;
    int64_t top = top_weight(rules);
    VEC_EACH (preference, &rules->preferred) {
        if (only_preferred && added < PREFERENCES_MAX && preference->weight == top) {
            add_terms(rules, &preference->term, terms);
            added++;
        }
    }
    if (!added)
        add_terms(rules, &(struct selector){0}, terms);
}

/* Copies all but the required terms. */
static void node_rules_copy(struct node_rules *draft, const struct node_rules *rules)
{
    selector_extend(&draft->selector, &rules->selector);
    VEC_EACH (preference, &rules->preferred) {
        struct node_preference copy = {.weight = preference->weight};
        selector_extend(&copy.term, &preference->term);
        VEC_PUSH(&draft->preferred, copy);
    }
    taints_copy(&draft->tolerations, &rules->tolerations);
    atoms_copy(&draft->features, &rules->features);
}

void requirements_draft(const struct requirements *own, struct requirements *draft,
                        struct node_rules *nodes_draft)
{
    *draft = draft_like(own, own->claims, &own->request, &own->request);
    resources_copy(&draft->charge, requirements_charge(own));
    topology_request_copy(&draft->topology, &own->topology);
    node_rules_drop(draft->nodes);
    draft->nodes = NULL;
    *nodes_draft = (struct node_rules){0};
    node_rules_copy(nodes_draft, own->nodes);
    VEC_EACH (term, &own->nodes->required) {
        struct selector copy = {0};
        selector_extend(&copy, term);
        VEC_PUSH(&nodes_draft->required, copy);
    }
}

static struct node_rules *node_rules_extend(struct requirements_table *table,
                                            struct node_rules *rules,
                                            const struct selector *selector,
                                            const taints_t *tolerations, bool only_preferred)
{
    if (!selector->requirements.count && !tolerations->count && !only_preferred) {
        shared_hold(&rules->shared);
        return rules;
    }
    struct node_rules draft = {0};
    node_rules_copy(&draft, rules);
    selector_extend(&draft.selector, selector);
    node_rules_spell_out(rules, only_preferred, &draft.required);
    taints_extend(&draft.tolerations, tolerations);
    return node_rules_intern(table, &draft);
}

struct requirements *requirements_assign(struct requirements_table *table,
                                         struct requirements *base, const resources_t *amounts,
                                         const labels_t *flavors, const struct selector *selector,
                                         const taints_t *tolerations, bool only_preferred)
{
    bool is_transformed = amounts != requirements_charge(base);
    if (!is_transformed && !flavors->count && !only_preferred && !selector->requirements.count &&
        !tolerations->count)
        return requirements_hold(base);
    struct node_rules *nodes =
        node_rules_extend(table, base->nodes, selector, tolerations, only_preferred);
    struct buffer *key = &table->key;
    uintptr_t head[] = {(uintptr_t)base, (uintptr_t)nodes, flavors->count};
    buffer_truncate(key, 0);
    BUFFER_VALUE(key, head);
    VEC_EACH (entry, flavors)
        BUFFER_VALUE(key, *entry);
    if (is_transformed)
        resources_key(amounts, key);
    struct requirements *known =
        SHARED_FIND(&table->requirements, key->data, key->size, struct requirements);
    if (known) {
        node_rules_drop(nodes);
        return known;
    }
    struct requirements draft = *base;
    draft.base = requirements_hold(base);
    draft.nodes = nodes;
    labels_copy(&draft.flavors, flavors);
    draft.charge = (resources_t){0};
    resources_copy(&draft.charge, amounts);
    VEC_EACH (entry, flavors)
        resources_set_flavored(&draft.charge, entry->key, entry->value,
                               resources_get(amounts, entry->key));
    return intern(&table->requirements, key, &draft, sizeof draft);
}

struct requirements *requirements_hold(struct requirements *requirements)
{
    if (requirements)
        shared_hold(&requirements->shared);
    return requirements;
}

void requirements_set(struct requirements **slot, struct requirements *value)
{
    requirements_hold(value);
    requirements_drop(*slot);
    *slot = value;
}

void requirements_drop(struct requirements *requirements)
{
    if (requirements && shared_drop(&requirements->shared)) {
        requirements_clear(requirements);
        free(requirements);
    }
}

static void storage_clear(struct storage *storage)
{
    atom_assign(&storage->obstacle, NULL);
    VEC_EACH (attachment, &storage->attachments) {
        atom_drop(attachment->driver);
        atom_drop(attachment->volume);
    }
    VEC_CLEAR(&storage->attachments);
    atoms_clear(&storage->drivers);
    atoms_clear(&storage->exclusive_pvcs);
}

struct storage *storage_intern(struct requirements_table *table, struct storage *draft)
{
    struct buffer *key = &table->key;
    buffer_truncate(key, 0);
    uint64_t head[] = {(uintptr_t)draft->obstacle, draft->version, draft->attachments.count};
    BUFFER_VALUE(key, head);
    VEC_EACH (attachment, &draft->attachments)
        BUFFER_VALUE(key, *attachment);
    atoms_key(&draft->drivers, key);
    atoms_key(&draft->exclusive_pvcs, key);
    struct storage *storage = intern(&table->storage, key, draft, sizeof *draft);
    storage_clear(draft);
    return storage;
}

struct storage *storage_hold(struct storage *storage)
{
    if (storage)
        shared_hold(&storage->shared);
    return storage;
}

void storage_drop(struct storage *storage)
{
    if (storage && shared_drop(&storage->shared)) {
        storage_clear(storage);
        free(storage);
    }
}

void requirements_table_clear(struct requirements_table *table)
{
    map_clear(&table->requirements);
    map_clear(&table->node_rules);
    map_clear(&table->storage);
    buffer_clear(&table->key);
}

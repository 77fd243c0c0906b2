#include "core/nodes/nodes.h"

static enum cause selection_cause(const struct node_rules *rules, const struct node *node)
{
    if (!selector_matches(&rules->selector, &node->spec.labels))
        return CAUSE_SELECTOR;
    return node_terms_match(&rules->required, node->name, &node->spec.labels) ? CAUSE_NONE
                                                                              : CAUSE_NODE_AFFINITY;
}

bool node_rules_select(const struct node_rules *rules, const struct node *node)
{
    return selection_cause(rules, node) == CAUSE_NONE;
}

/* The key tells whether the pod's own selector, its flavor or its gang's domain is at fault. */
static atom_t first_unmet_key(const struct selector *selector, const struct node *node)
{
    const struct requirement *unmet =
        VEC_FIND(each, &selector->requirements,
                 !selector_matches(&(struct selector){{each, 1}}, &node->spec.labels));
    return unmet ? unmet->key : NULL;
}

struct filter_failure node_rules_judge(const struct node_rules *rules, const struct node *node)
{
    if (taints_barring(&node->spec.cordon, &rules->tolerations))
        return (struct filter_failure){.cause = CAUSE_CORDON};
    const struct taint *taint = taints_barring(&node->spec.taints, &rules->tolerations);
    if (taint)
        return (struct filter_failure){.cause = CAUSE_TAINT, .subject = taint->key};
    enum cause cause = selection_cause(rules, node);
    if (cause)
        return (struct filter_failure){cause, first_unmet_key(&rules->selector, node)};
    atom_t feature = atoms_first_missing(&node->spec.features, &rules->features);
    return (struct filter_failure){.cause = feature ? CAUSE_FEATURE : CAUSE_NONE,
                                   .subject = feature};
}

/* One untolerated soft taint outweighs any preferred affinity. */
int64_t node_rules_preference(const struct node_rules *rules, const struct node *node)
{
    int64_t preference = 0;
    VEC_EACH (taint, &node->spec.taints) {
        if (taint->effect == EFFECT_PREFER_NO_SCHEDULE &&
            !taint_tolerated(taint, &rules->tolerations))
            preference -= INT64_C(1) << 32;
    }
    VEC_EACH (each, &rules->preferred) {
        if (selector_matches_node(&each->term, node->name, &node->spec.labels))
            preference += each->weight;
    }
    return preference;
}

static void add_node(struct filter_cache *cache, const struct node *node)
{
    if (!node || !node->present || node_rules_judge(cache->rules, node).cause)
        return;
    int64_t preference = node_rules_preference(cache->rules, node);
    size_t at = 0;
    while (at < cache->tiers.count && cache->tiers.items[at].preference > preference)
        at++;
    if (at == cache->tiers.count || cache->tiers.items[at].preference != preference)
        VEC_INSERT(&cache->tiers, at, {.preference = preference});
    bitmap_add(&cache->tiers.items[at].nodes, node->slot);
    cache->tiers.items[at].count++;
}

/* Each DaemonSet pod names its node, and judging all nodes for each would be quadratic. */
static atom_t only_node(const struct node_rules *rules)
{
    if (rules->required.count != 1)
        return NULL;
    VEC_EACH (requirement, &rules->required.items[0].requirements) {
        if (!requirement->key && requirement->op == OP_IN && requirement->values.count == 1)
            return requirement->values.items[0];
    }
    return NULL;
}

struct filter_cache *filter_cache_for(struct nodes *nodes, struct node_rules *rules)
{
    const void *key[] = {rules};
    struct filter_cache *cache = SHARED_ENSURE(&nodes->shapes.caches, key, struct filter_cache);
    if (cache->rules)
        return cache;
    shared_hold(&rules->shared);
    cache->rules = rules;
    if (only_node(rules)) {
        add_node(cache, map_get(&nodes->by_name, only_node(rules)));
        return cache;
    }
    VEC_EACH (node, &nodes->slots)
        add_node(cache, *node);
    return cache;
}

void filter_cache_drop(struct filter_cache *cache)
{
    if (!shared_drop(&cache->shared))
        return;
    VEC_EACH (tier, &cache->tiers)
        bitmap_clear(&tier->nodes);
    VEC_CLEAR(&cache->tiers);
    failure_counts_clear(&cache->failures);
    node_rules_drop(cache->rules);
    free(cache);
}

static struct tier *tier_of(const struct filter_cache *cache, const struct node *node)
{
    return VEC_FIND(tier, &cache->tiers, bitmap_has(&tier->nodes, node->slot));
}

bool filter_cache_allows(const struct filter_cache *cache, const struct node *node)
{
    return tier_of(cache, node) != NULL;
}

const failure_counts_t *filter_cache_failures(struct filter_cache *cache, const struct nodes *nodes)
{
    if (cache->failures_version == nodes->version)
        return &cache->failures;
    cache->failures_version = nodes->version;
    failure_counts_clear(&cache->failures);
    for (size_t i = 0; i < nodes->sorted.count; i++) {
        struct filter_failure failure = node_rules_judge(cache->rules, nodes->sorted.items[i]);
        if (failure.cause)
            failure_counts_add(&cache->failures, &failure, i);
    }
    return &cache->failures;
}

void filter_cache_update(const struct map *table, const struct node *node)
{
    MAP_EACH (cache, table, struct filter_cache) {
        struct tier *tier = tier_of(cache, node);
        if (tier)
            bitmap_remove(&tier->nodes, node->slot);
        if (tier && --tier->count == 0) {
            bitmap_clear(&tier->nodes);
            VEC_ERASE(&cache->tiers, tier);
        }
        add_node(cache, node);
    }
}

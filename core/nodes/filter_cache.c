#include "core/nodes/filter_cache.h"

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

struct misfit node_rules_judge(const struct node_rules *rules, const struct node *node)
{
    if (taints_barring(&node->spec.cordon, &rules->tolerations))
        return (struct misfit){.cause = CAUSE_CORDON};
    const struct taint *taint = taints_barring(&node->spec.taints, &rules->tolerations);
    if (taint)
        return (struct misfit){.cause = CAUSE_TAINT, .subject = taint->key};
    enum cause cause = selection_cause(rules, node);
    if (cause)
        return (struct misfit){.cause = cause};
    atom_t feature = atoms_first_missing(&node->spec.features, &rules->features);
    return (struct misfit){.cause = feature ? CAUSE_FEATURE : CAUSE_NONE, .subject = feature};
}

/* One untolerated soft taint outweighs any preferred affinity. */
int64_t node_rules_liking(const struct node_rules *rules, const struct node *node)
{
    int64_t liking = 0;
    VEC_EACH (taint, &node->spec.taints) {
        if (taint->effect == EFFECT_PREFER_NO_SCHEDULE &&
            !taint_tolerated(taint, &rules->tolerations))
            liking -= INT64_C(1) << 32;
    }
    VEC_EACH (preference, &rules->preferred) {
        if (selector_matches_node(&preference->term, node->name, &node->spec.labels))
            liking += preference->weight;
    }
    return liking;
}

static void file_node(struct verdicts *verdicts, const struct node *node)
{
    if (!node || !node->present || node_rules_judge(verdicts->rules, node).cause)
        return;
    int64_t liking = node_rules_liking(verdicts->rules, node);
    size_t at = 0;
    while (at < verdicts->tiers.count && verdicts->tiers.items[at].liking > liking)
        at++;
    if (at == verdicts->tiers.count || verdicts->tiers.items[at].liking != liking)
        VEC_INSERT(&verdicts->tiers, at, {.liking = liking});
    bitmap_add(&verdicts->tiers.items[at].nodes, node->slot);
    verdicts->tiers.items[at].count++;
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

struct verdicts *verdicts_for(struct map *table, struct node_rules *rules,
                              const struct fleet *fleet)
{
    const void *key[] = {rules};
    struct verdicts *verdicts = SHARED_FIND(table, key, sizeof key, struct verdicts);
    if (verdicts)
        return verdicts;
    verdicts = xcalloc(1, sizeof *verdicts);
    shared_add(&verdicts->shared, table, key, sizeof key);
    shared_hold(&rules->shared);
    verdicts->rules = rules;
    if (only_node(rules)) {
        file_node(verdicts, map_get(&fleet->by_name, only_node(rules)));
        return verdicts;
    }
    VEC_EACH (node, &fleet->slots)
        file_node(verdicts, *node);
    return verdicts;
}

void verdicts_drop(struct verdicts *verdicts)
{
    if (!shared_drop(&verdicts->shared))
        return;
    VEC_EACH (tier, &verdicts->tiers)
        bitmap_clear(&tier->nodes);
    VEC_CLEAR(&verdicts->tiers);
    findings_clear(&verdicts->barred);
    node_rules_drop(verdicts->rules);
    free(verdicts);
}

static struct tier *tier_of(const struct verdicts *verdicts, const struct node *node)
{
    VEC_EACH (tier, &verdicts->tiers) {
        if (bitmap_has(&tier->nodes, node->slot))
            return tier;
    }
    return NULL;
}

bool verdicts_allow(const struct verdicts *verdicts, const struct node *node)
{
    return tier_of(verdicts, node) != NULL;
}

const findings_t *verdicts_barred(struct verdicts *verdicts, const struct fleet *fleet)
{
    if (verdicts->barred_version == fleet->version)
        return &verdicts->barred;
    verdicts->barred_version = fleet->version;
    verdicts->barred.count = 0;
    for (size_t i = 0; i < fleet->sorted.count; i++) {
        struct misfit misfit = node_rules_judge(verdicts->rules, fleet->sorted.items[i]);
        if (misfit.cause)
            findings_add(&verdicts->barred, &misfit, i);
    }
    return &verdicts->barred;
}

void verdicts_update(const struct map *table, const struct node *node)
{
    MAP_EACH (verdicts, table, struct verdicts) {
        struct tier *tier = tier_of(verdicts, node);
        if (tier)
            bitmap_remove(&tier->nodes, node->slot);
        if (tier && --tier->count == 0) {
            bitmap_clear(&tier->nodes);
            VEC_ERASE(&verdicts->tiers, tier);
        }
        file_node(verdicts, node);
    }
}

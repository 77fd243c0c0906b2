#include "core/nodes/topology_counts.h"

#include "core/nodes/filter_cache.h"

static bool scope_covers(const struct scope *scope, const struct node *node)
{
    VEC_EACH (key, &scope->required_keys) {
        if (!labels_get(&node->spec.labels, *key))
            return false;
    }
    return (!scope->honor_affinity || node_rules_select(scope->rules, node)) &&
           (!scope->honor_taints ||
            !taints_barring(&node->spec.taints, &scope->rules->tolerations));
}

static void scope_count(struct scope *scope, const struct node *node, int sign)
{
    if (!node->present || !scope_covers(scope, node))
        return;
    counts_add(&scope->domains, labels_get(&node->spec.labels, scope->topology_key), sign);
    if (sign > 0)
        bitmap_add(&scope->nodes, node->slot);
    else
        bitmap_remove(&scope->nodes, node->slot);
}

static struct scope *scope_for(struct census *census, const struct fleet *fleet,
                               const struct needs *needs, const struct pod_rule *rule)
{
    struct node_rules *rules = rule->honor_affinity || rule->honor_taints ? needs->nodes : NULL;
    uintptr_t head[] = {(uintptr_t)rules, rule->honor_affinity, rule->honor_taints,
                        (uintptr_t)rule->topology_key};
    SCOPED_BUFFER struct buffer key = {0};
    BUFFER_VALUE(&key, head);
    /* As in kube-scheduler, a node counts only if it has the keys of all the pod's like spreads. */
    SCOPED(atoms_clear) atoms_t required_keys = {0};
    VEC_EACH (other, &needs->pod_rules) {
        if (other->kind == rule->kind) {
            BUFFER_VALUE(&key, other->topology_key);
            atoms_add(&required_keys, other->topology_key);
        }
    }
    struct scope *scope = SHARED_FIND(&census->scopes, key.data, key.size, struct scope);
    if (scope)
        return scope;
    scope = xmalloc(sizeof *scope);
    *scope = (struct scope){.rules = rules,
                            .honor_affinity = rule->honor_affinity,
                            .honor_taints = rule->honor_taints,
                            .topology_key = rule->topology_key};
    atoms_copy(&scope->required_keys, &required_keys);
    shared_add(&scope->shared, &census->scopes, key.data, key.size);
    if (rules)
        shared_hold(&rules->shared);
    VEC_EACH (node, &fleet->sorted)
        scope_count(scope, *node, 1);
    return scope;
}

static void scope_drop(struct scope *scope)
{
    if (!scope || !shared_drop(&scope->shared))
        return;
    node_rules_drop(scope->rules);
    atoms_clear(&scope->required_keys);
    bitmap_clear(&scope->nodes);
    counts_clear(&scope->domains);
    free(scope);
}

static void tally_add(struct tally *tally, const struct node *node, int64_t delta)
{
    atom_t domain = labels_get(&node->spec.labels, tally->topology_key);
    if (domain)
        counts_add(&tally->counts, domain, delta);
}

static bool counts_member(const struct tally *tally, const struct ask *member)
{
    if (tally->kind != TALLY_SPREAD)
        return tally->kind == TALLY_MEMBERS;
    /* kube-scheduler counts no pod for an empty selector, though every pod matches it. */
    return !member->terminating && member->node->present &&
           bitmap_has(&tally->scope->nodes, member->node->slot) &&
           tally->group->filters.items[0].selector.requirements.count;
}

static void count_existing(struct ask *member, void *tally)
{
    /* A tally may be made in mid-trial; an ask that is lifted is counted when it is put back. */
    if (member->node && !member->lifted && counts_member(tally, member))
        tally_add(tally, member->node, 1);
}

/* Takes over the references to the group and scope. */
static struct tally *tally_get(struct census *census, enum tally_kind kind, struct group *group,
                               atom_t topology_key, struct scope *scope)
{
    uintptr_t key[] = {kind, (uintptr_t)group, (uintptr_t)topology_key, (uintptr_t)scope};
    struct tally *tally = SHARED_FIND(&census->tallies, key, sizeof key, struct tally);
    if (tally) {
        group_drop(&census->groups, group);
        scope_drop(scope);
        return tally;
    }
    tally = xmalloc(sizeof *tally);
    *tally = (struct tally){
        .kind = kind, .group = group, .topology_key = atom_hold(topology_key), .scope = scope};
    shared_add(&tally->shared, &census->tallies, key, sizeof key);
    VEC_PUSH(&group->tallies, tally);
    if (kind == TALLY_MEMBERS || kind == TALLY_SPREAD)
        group_visit(&census->groups, group, count_existing, tally);
    return tally;
}

struct tally *tally_for(struct census *census, const struct fleet *fleet, const struct needs *needs,
                        const struct pod_rule *rule)
{
    bool spreads = rule->kind == RULE_SPREAD || rule->kind == RULE_SOFT_SPREAD;
    struct group *group = group_for(&census->groups, needs, rule, FOR_ITS_POD);
    return tally_get(census, spreads ? TALLY_SPREAD : TALLY_MEMBERS, group, rule->topology_key,
                     spreads ? scope_for(census, fleet, needs, rule) : NULL);
}

void tally_drop(struct census *census, struct tally *tally)
{
    if (!shared_drop(&tally->shared))
        return;
    VEC_REMOVE(&tally->group->tallies, tally);
    group_drop(&census->groups, tally->group);
    scope_drop(tally->scope);
    atom_drop(tally->topology_key);
    counts_clear(&tally->counts);
    VEC_CLEAR(&tally->dependents);
    list_remove(&tally->grown);
    free(tally);
}

static void refile(struct ask *member, void *unfiled)
{
    if (member->lane)
        list_append(unfiled, &member->news);
}

void census_enrol(struct census *census, struct ask *ask, struct list *unfiled)
{
    VEC_EACH (rule, &ask->needs->pod_rules) {
        bool repels = rule->kind == RULE_ANTI_AFFINITY;
        if (!repels && rule->kind != RULE_PREFERENCE)
            continue;
        struct group *group = group_for(&census->groups, ask->needs, rule, FOR_LATER_PODS);
        struct tally *tally = tally_get(census, repels ? TALLY_REPEL : TALLY_ATTRACT, group,
                                        rule->topology_key, NULL);
        VEC_PUSH(&ask->stakes, {tally, repels ? 1 : rule->weight});
        if (repels && tally->shared.references == 1)
            group_visit(&census->groups, tally->group, refile, unfiled);
    }
    groups_enrol(&census->groups, ask);
}

void census_withdraw(struct census *census, struct ask *ask)
{
    groups_withdraw(ask);
    VEC_EACH (stake, &ask->stakes)
        tally_drop(census, stake->tally);
    VEC_CLEAR(&ask->stakes);
}

void census_count(const struct ask *ask, int sign)
{
    VEC_EACH (stake, &ask->stakes)
        tally_add(stake->tally, ask->node, stake->weight * sign);
    VEC_EACH (group, &ask->groups) {
        VEC_EACH (tally, &(*group)->tallies) {
            if (counts_member(*tally, ask))
                tally_add(*tally, ask->node, sign);
        }
    }
}

void census_note_growth(struct census *census, const struct ask *ask)
{
    VEC_EACH (group, &ask->groups) {
        VEC_EACH (tally, &(*group)->tallies) {
            if ((*tally)->dependents.count && counts_member(*tally, ask))
                list_append(&census->grown, &(*tally)->grown);
        }
    }
}

void census_count_node(struct census *census, const struct node *node, int sign)
{
    MAP_EACH (scope, &census->scopes, struct scope)
        scope_count(scope, node, sign);
}

void census_clear(struct census *census)
{
    groups_clear(&census->groups);
    map_clear(&census->tallies);
    map_clear(&census->scopes);
}

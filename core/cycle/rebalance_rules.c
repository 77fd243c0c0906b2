/* Pods that would move for their own sake: a rule is broken, or a better node has room. */
#include "base/text.h"
#include "core/cycle/rebalance.h"
#include "core/nodes/fit.h"
#include "core/pending/state.h"

static bool lists_taint(const atoms_t *list, const struct taint *taint)
{
    size_t size = strlen(taint->key);
    VEC_EACH (each, list) {
        if (strncmp(*each, taint->key, size) == 0 &&
            (!(*each)[size] ||
             ((*each)[size] == '=' && text_equal(*each + size + 1, taint->value))))
            return true;
    }
    return false;
}

/* A cordon means that what runs may stay, and NoExecute is for the cluster to act on. */
static bool breaks_taint(const struct move_policy *policy, const struct pod_info *pod)
{
    VEC_EACH (taint, &pod->node->spec.taints) {
        if (taint->effect == EFFECT_NO_SCHEDULE &&
            !text_equal(taint->key, "node.kubernetes.io/unschedulable") &&
            !taint_tolerated(taint, &pod->requirements->nodes->tolerations) &&
            !lists_taint(&policy->ignored_taints, taint) &&
            (!policy->only_taints.count || lists_taint(&policy->only_taints, taint)))
            return true;
    }
    return false;
}

/* What the pod has against its neighbours, if it were to be placed again. */
static void judge_in_place(struct core *core, struct pod_info *pod, bool wants[MOVE_KINDS])
{
    struct shape *shape = shape_for(core, pod);
    pod_info_lift(core, pod, 1);
    enum cause cause = fit_judge_neighbours(core, shape, pod, pod->node).cause;
    wants[MOVE_SKEW] = cause == CAUSE_SPREAD;
    wants[MOVE_POD_AFFINITY] = cause >= CAUSE_AFFINITY;
    struct node_score here = fit_score(core, shape, pod, pod->node),
                      best = fit_best_score(core, shape, pod);
    wants[MOVE_NEIGHBOURS] = best.affinity < here.affinity || best.spread < here.spread;
    pod_info_lift(core, pod, -1);
    shape_drop(core, shape);
}

static bool could_like_more(struct core *core, const struct pod_info *pod)
{
    const struct node_rules *rules = pod->requirements->nodes;
    VEC_EACH (group, &pod->app->queue->spec.groups) {
        atom_t own = labels_get(&pod->requirements->flavors, group->resources.items[0]);
        VEC_EACH (resource, &group->resources)
            own = own ? own : labels_get(&pod->requirements->flavors, *resource);
        if (own && own != group->flavors.items[0])
            return true;
    }
    int64_t preference_score = node_rules_score(rules, pod->node);
    if (!rules->preferred.count)
        return preference_score < 0;
    struct shape *shape = shape_for(core, pod);
    bool could = shape->cache->tiers.count &&
                 shape->cache->tiers.items[0].preference_score > preference_score;
    shape_drop(core, shape);
    return could;
}

/* The most replicas that a node has when they are spread evenly over those that could take them. */
static int64_t fair_replicas(struct core *core, const struct pod_info *pod)
{
    struct shape *shape = shape_for(core, pod);
    size_t nodes = MAX(shape_eligible_nodes(shape), 1);
    shape_drop(core, shape);
    return (int64_t)((pod->app->pod_count + nodes - 1) / nodes);
}

static void find_wants(struct core *core, struct pod_info *pod, const bool kinds[MOVE_KINDS],
                       bool wants[MOVE_KINDS])
{
    wants[MOVE_NODE_AFFINITY] = !node_rules_select(pod->requirements->nodes, pod->node);
    wants[MOVE_TAINT] = breaks_taint(&core->moves.policy, pod);
    wants[MOVE_PREFERENCE] = kinds[MOVE_PREFERENCE] && could_like_more(core, pod);
    if ((pod->groups.count || pod->requirements->pod_rules.count) &&
        (kinds[MOVE_SKEW] || kinds[MOVE_POD_AFFINITY] || kinds[MOVE_NEIGHBOURS]))
        judge_in_place(core, pod, wants);
    int64_t here = pod->replicas ? counts_get(&pod->replicas->per_node, pod->node) : 0;
    wants[MOVE_DUPLICATES] = kinds[MOVE_DUPLICATES] && here > 1 && here > fair_replicas(core, pod);
}

static bool try_kind(struct survey *survey, struct pod_info *pod, enum move_kind kind,
                     const struct bitmap *destinations)
{
    static const struct {
        const char *aim;
        enum move_gain gain;
        bool only_once;
    } kinds[MOVE_KINDS] = {
        [MOVE_NODE_AFFINITY] = {"off a node that no longer matches its selector or affinity"},
        [MOVE_TAINT] = {"off a node with a taint that it does not tolerate"},
        [MOVE_POD_AFFINITY] = {"to where pod affinity and anti-affinity hold", GAIN_ANY, true},
        [MOVE_SKEW] = {"to even out its topology spread", GAIN_ANY, true},
        [MOVE_PREFERENCE] = {"to a flavor or node that it prefers", GAIN_PREFERENCE},
        [MOVE_NEIGHBOURS] = {"to the neighbours that it prefers", GAIN_NEIGHBOURS, true},
        [MOVE_DUPLICATES] = {"away from too many of its replicas", GAIN_NO_LOSS, true},
    };
    if (kinds[kind].only_once && pod->was_moved) {
        survey_note(survey, (struct move_note){kind, pod->owner, pod->node->name},
                    "it would move %s, but has been moved once already", kinds[kind].aim);
        return false;
    }
    SCOPED(bitmap_clear) struct bitmap within = {0};
    VEC_EACH (word, &destinations->words)
        VEC_PUSH(&within.words, *word);
    bitmap_remove(&within, pod->node->slot);
    if (kind == MOVE_DUPLICATES) {
        int64_t most = fair_replicas(survey->plan.core, pod);
        VEC_EACH (node, &survey->plan.core->nodes.sorted) {
            if (counts_get(&pod->replicas->per_node, *node) >= most)
                bitmap_remove(&within, (*node)->slot);
        }
    }
    return survey_try(survey, pod, kind, &(struct landing){&within, kinds[kind].gain},
                      kinds[kind].aim);
}

void survey_pods(struct survey *survey, const bool kinds[MOVE_KINDS])
{
    struct core *core = survey->plan.core;
    if (!memchr(kinds + MOVE_NODE_AFFINITY, true, MOVE_SPREAD - MOVE_NODE_AFFINITY))
        return;
    SCOPED(bitmap_clear) struct bitmap destinations = {0};
    move_find_destinations(&survey->plan, &destinations);
    size_t content = 0;
    VEC_EACH (node, &core->nodes.sorted) {
        LIST_EACH (pod, &(*node)->pods, struct pod_info, member) {
            bool wants[MOVE_KINDS] = {false}, wanted = false, moved = false;
            if (!pod->app || pod->is_reservation || pod->lifted || pod->disruption.daemon)
                continue;
            find_wants(core, pod, kinds, wants);
            for (enum move_kind kind = 0; !moved && kind < MOVE_KINDS; kind++) {
                wanted |= kinds[kind] && wants[kind];
                moved = kinds[kind] && wants[kind] && try_kind(survey, pod, kind, &destinations);
            }
            content += !wanted;
            if (moved)
                bitmap_remove(&destinations, (*node)->slot);
        }
    }
    if (content && kinds[MOVE_PREFERENCE])
        survey_note(survey, (struct move_note){MOVE_PREFERENCE},
                    "%zu pod%s no better node to prefer, and no broken rule to mend", content,
                    content == 1 ? " has" : "s have");
}

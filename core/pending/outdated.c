#include "core/pending/state.h"

/* A leaf's classes, which a change in usage may give the right to evict or to pass. */
struct guaranteed_leaf {
    const struct queue *queue;
    struct list eclasses;
    resources_t least;    /* No class that it has had is charged less. */
    bool was_passed_over; /* By an offer, since it was above its guarantee. */
    struct list_link link, in_core;
};

static struct guaranteed_leaf *leaf_of(const struct equivalence_class *eclass)
{
    return link_owner(eclass->in_subtree.list, offsetof(struct guaranteed_leaf, eclasses));
}

static void join_leaf(struct core *core, struct equivalence_class *eclass)
{
    struct subtree *subtree = eclass->subtree;
    struct guaranteed_leaf *leaf =
        map_get_bytes(&subtree->guaranteed_by_queue, &eclass->queue, sizeof(void *));
    if (!leaf) {
        leaf = xcalloc(1, sizeof *leaf);
        leaf->queue = eclass->queue;
        if (eclass->choices.count)
            resources_copy(&leaf->least, choice_charge(eclass->choices.items));
        map_put_bytes(&subtree->guaranteed_by_queue, &leaf->queue, sizeof(void *), leaf);
        list_append(&subtree->guaranteed, &leaf->link);
        list_append(&core->outdated.guaranteed, &leaf->in_core);
    }
    list_append(&leaf->eclasses, &eclass->in_subtree);
    VEC_EACH (choice, &eclass->choices) {
        VEC_EACH (least, &leaf->least)
            least->amount = MIN(least->amount, resources_get(choice_charge(choice), least->name));
    }
}

static void leave_leaf(struct equivalence_class *eclass)
{
    struct guaranteed_leaf *leaf = leaf_of(eclass);
    list_remove(&eclass->in_subtree);
    if (!leaf || leaf->eclasses.count)
        return;
    map_remove_bytes(&eclass->subtree->guaranteed_by_queue, &leaf->queue, sizeof(void *));
    list_remove(&leaf->link);
    list_remove(&leaf->in_core);
    resources_clear(&leaf->least);
    free(leaf);
}

static bool may_be_within_guarantee(const struct guaranteed_leaf *leaf)
{
    const struct queue *queue = leaf->queue;
    if (queue->spec.traits.cohort)
        return true;
    while (!queue->spec.quota.guaranteed.count)
        queue = queue->parent;
    return queue_guarantee_fit(queue, &queue->account.usage, &leaf->least, 1) != GUARANTEE_EXCEEDED;
}

bool outdated_may_be_guaranteed(const struct equivalence_class *eclass)
{
    struct guaranteed_leaf *leaf = leaf_of(eclass);
    bool may_be = leaf && may_be_within_guarantee(leaf);
    if (leaf && !may_be)
        leaf->was_passed_over = true;
    return may_be;
}

static void offer_reserved_nodes(struct core *core)
{
    VEC_EACH (advance, &core->advances.all) {
        VEC_EACH (stake, &(*advance)->terms.stakes) {
            if (stake->node)
                nodes_note_freed(&core->nodes, stake->node);
        }
    }
}

static bool has_quota(const struct queue *queue)
{
    const struct quota *quota = &queue->spec.quota;
    return quota->max.count || quota->max_applications || quota->guaranteed.count ||
           queue->spec.limits.count || queue->spec.traits.cohort;
}

void outdated_add_class(struct core *core, struct equivalence_class *eclass, bool is_for_unit)
{
    eclass->is_limited = eclass->choices.count > 1 || chain_is_limited(eclass->chain);
    struct queue *top = eclass->is_limited ? eclass->queue : NULL;
    for (struct queue *queue = eclass->queue; queue; queue = queue->parent)
        top = has_quota(queue) ? queue : top;
    if (!top)
        return;
    if (!top->subtree) {
        top->subtree = xcalloc(1, sizeof *top->subtree);
        top->subtree->top = top;
    }
    eclass->subtree = top->subtree;
    eclass->subtree->eclass_count++;
    /* Each review looks at a unit, or at its bounds; see core/cycle/shortfall.h. */
    if (!is_for_unit && (eclass->queue->spec.traits.cohort || queue_has_guarantee(eclass->queue)))
        join_leaf(core, eclass);
}

void outdated_note_headroom(struct core *core, const struct equivalence_class *eclass)
{
    if (eclass->measured.list)
        list_append(&core->outdated.unmeasured_subtrees, &eclass->subtree->unmeasured);
}

void outdated_remove_class(struct core *core, struct equivalence_class *eclass)
{
    struct subtree *subtree = eclass->subtree;
    outdated_note_headroom(core, eclass);
    list_remove(&eclass->unreviewed);
    list_remove(&eclass->untold);
    list_remove(&eclass->demanding);
    list_remove(&eclass->measured);
    leave_leaf(eclass);
    if (!subtree || --subtree->eclass_count)
        return;
    map_clear(&subtree->guaranteed_by_queue);
    list_remove(&subtree->unreviewed);
    list_remove(&subtree->unmeasured);
    timer_cancel(&core->timers, &subtree->timer);
    subtree->top->subtree = NULL;
    free(subtree);
}

void outdated_note_class(struct core *core, struct equivalence_class *eclass)
{
    list_append(&core->outdated.unreviewed, &eclass->unreviewed);
    list_append(&core->outdated.untold, &eclass->untold);
    core->reasons_outdated = true;
}

void outdated_note_pods(struct core *core, struct equivalence_class *eclass)
{
    outdated_note_class(core, eclass);
    outdated_note_headroom(core, eclass);
}

void outdated_note_blocked(struct core *core, struct equivalence_class *eclass)
{
    bool lacks_nodes = eclass->reason == WHY_NO_NODE;
    bool is_measured = eclass->is_limited && (lacks_nodes || eclass->would_evict);
    outdated_note_class(core, eclass);
    if (eclass_unit(eclass) && (lacks_nodes || eclass->would_evict))
        list_append(&core->outdated.demanding, &eclass->demanding);
    else
        list_remove(&eclass->demanding);
    /* Most tries are of a pod that lacked a node before, and still does. */
    if (lacks_nodes && eclass->lacked_only_a_node && !eclass_unit(eclass))
        return;
    eclass->lacked_only_a_node = lacks_nodes && eclass->choices.count == 1;
    if (is_measured)
        list_append(&eclass->subtree->measured, &eclass->measured);
    outdated_note_headroom(core, eclass);
    if (!is_measured)
        list_remove(&eclass->measured);
}

void outdated_note_usage(struct core *core, const struct queue *queue)
{
    for (; queue; queue = queue->parent) {
        if (!queue->subtree)
            continue;
        list_append(&core->outdated.unreviewed_subtrees, &queue->subtree->unreviewed);
        list_append(&core->outdated.unmeasured_subtrees, &queue->subtree->unmeasured);
    }
}

void outdated_note_all(struct core *core)
{
    EACH_ECLASS (eclass, core)
        outdated_note_pods(core, eclass);
}

static int64_t lowest_priority(const struct counts *priorities)
{
    int64_t lowest = INT64_MAX;
    for (size_t i = 0; i < priorities->capacity; i++) {
        if (priorities->entries[i].value)
            lowest = MIN(lowest, (int32_t)(uintptr_t)priorities->entries[i].key);
    }
    return lowest;
}

/* It is shown to autoscalers only while it may preempt, and that depends on other subtrees too. */
static void measure_if_evicting(struct core *core, const struct equivalence_class *eclass)
{
    if (eclass->would_evict)
        outdated_note_headroom(core, eclass);
}

static bool victim_floor_has_fallen(struct core *core)
{
    struct victim_floor old = core->outdated.floor, *now = &core->outdated.floor;
    *now = (struct victim_floor){lowest_priority(&core->priorities),
                                 lowest_priority(&core->reservation_priorities), INT64_MAX,
                                 map_get(&core->queues.by_path, RECOVERY_QUEUE) != NULL};
    LIST_EACH (nominee, &core->nominees, struct footprint, in_app)
        now->nominee = MIN(now->nominee, nominee->priority);
    if (now->pod != old.pod || now->reservation != old.reservation) {
        EACH_ECLASS (eclass, core)
            measure_if_evicting(core, eclass);
    }
    return now->pod < old.pod || now->reservation < old.reservation || now->nominee < old.nominee ||
           now->has_recovery_queue > old.has_recovery_queue;
}

static void review_leaf(struct core *core, const struct guaranteed_leaf *leaf)
{
    LIST_EACH (eclass, &leaf->eclasses, struct equivalence_class, in_subtree)
        list_append(&core->outdated.unreviewed, &eclass->unreviewed);
}

void outdated_find_unreviewed(struct core *core)
{
    struct outdated *outdated = &core->outdated;
    if (victim_floor_has_fallen(core)) {
        EACH_ECLASS (eclass, core)
            list_append(&outdated->unreviewed, &eclass->unreviewed);
    }
    /* Pods that stop may be about to bring a queue within its guarantee. */
    if (core->leaving.count && !outdated->had_leaving) {
        LIST_EACH (leaf, &outdated->guaranteed, struct guaranteed_leaf, in_core)
            review_leaf(core, leaf);
    }
    if (!core->leaving.count && outdated->had_leaving) {
        LIST_EACH (leaf, &outdated->guaranteed, struct guaranteed_leaf, in_core) {
            LIST_EACH (eclass, &leaf->eclasses, struct equivalence_class, in_subtree)
                measure_if_evicting(core, eclass);
        }
    }
    outdated->had_leaving = core->leaving.count > 0;
    LIST_EACH (subtree, &outdated->unreviewed_subtrees, struct subtree, unreviewed) {
        list_remove(&subtree->unreviewed);
        LIST_EACH (leaf, &subtree->guaranteed, struct guaranteed_leaf, link) {
            if (!may_be_within_guarantee(leaf))
                continue;
            if (leaf->was_passed_over)
                offer_reserved_nodes(core);
            leaf->was_passed_over = false;
            review_leaf(core, leaf);
        }
    }
}

void outdated_find_untold(struct core *core)
{
    struct outdated *outdated = &core->outdated;
    LIST_EACH (eclass, &outdated->watched, struct equivalence_class, untold)
        list_append(&outdated->untold, &eclass->untold);
    if (outdated->nodes_version == core->nodes.version)
        return;
    outdated->nodes_version = core->nodes.version;
    EACH_ECLASS (eclass, core)
        list_append(&outdated->untold, &eclass->untold);
}

static void end_measure(struct timer *timer, void *context)
{
    struct core *core = context;
    list_append(&core->outdated.unmeasured_subtrees,
                &CONTAINER_OF(timer, struct subtree, timer)->unmeasured);
    core->reasons_outdated = true;
}

void outdated_measure_at(struct core *core, struct subtree *subtree, int64_t at_ms)
{
    timer_cancel(&core->timers, &subtree->timer);
    if (at_ms != NEVER)
        timer_set(&core->timers, &subtree->timer, at_ms, end_measure);
}

#include "core/pending/state.h"

static bool has_quota(const struct queue *queue)
{
    const struct quota *quota = &queue->spec.quota;
    return quota->max.count || quota->max_applications || quota->guaranteed.count ||
           queue->spec.limits.count || queue->spec.traits.cohort;
}

void outdated_add_class(struct equivalence_class *eclass)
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
    list_append(&eclass->subtree->eclasses, &eclass->in_subtree);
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
    list_remove(&eclass->in_subtree);
    if (!subtree || subtree->eclasses.count)
        return;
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

static bool victim_floor_has_fallen(struct core *core)
{
    struct victim_floor old = core->outdated.floor, *now = &core->outdated.floor;
    *now = (struct victim_floor){
        lowest_priority(&core->priorities), lowest_priority(&core->reservation_priorities),
        INT64_MAX, core->leaving.count > 0, map_get(&core->queues.by_path, RECOVERY_QUEUE) != NULL};
    LIST_EACH (nominee, &core->nominees, struct footprint, in_app)
        now->nominee = MIN(now->nominee, nominee->priority);
    return now->pod < old.pod || now->reservation < old.reservation || now->nominee < old.nominee ||
           now->has_leaving > old.has_leaving || now->has_recovery_queue > old.has_recovery_queue;
}

void outdated_find_unreviewed(struct core *core)
{
    struct outdated *outdated = &core->outdated;
    if (victim_floor_has_fallen(core)) {
        EACH_ECLASS (eclass, core)
            list_append(&outdated->unreviewed, &eclass->unreviewed);
    }
    LIST_EACH (subtree, &outdated->unreviewed_subtrees, struct subtree, unreviewed) {
        list_remove(&subtree->unreviewed);
        LIST_EACH (eclass, &subtree->eclasses, struct equivalence_class, in_subtree) {
            /* Usage gives a right to evict only by way of a guarantee. */
            if (eclass->queue->spec.traits.cohort || queue_has_guarantee(eclass->queue))
                list_append(&outdated->unreviewed, &eclass->unreviewed);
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

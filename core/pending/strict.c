#include "core/pending/strict.h"

#include "core/pending/state.h"

static void block_behind(struct core *core, struct equivalence_class *eclass)
{
    eclass->reason = WHY_STRICT_ORDER;
    eclass_block(core, eclass, &eclass->queue->behind);
}

/* A replacement only takes back what its move, service, started gang or admitted job had. */
static bool has_had_its_turn(const struct pod_info *pod)
{
    const struct scheduling_unit *unit = pod->unit;
    return unit && (unit->is_confined || pod_info_rare(pod)->vacancy ||
                    gang_has_begun(as_gang(unit)) || job_is(as_gang(unit), ADMISSION_DONE));
}

bool strict_holds_back(struct core *core, struct equivalence_class *eclass)
{
    const struct equivalence_class *stalled = eclass->queue->stalled;
    if (!stalled || has_had_its_turn(eclass->head) ||
        !pending_before(eclass_first(stalled), eclass->head))
        return false;
    block_behind(core, eclass);
    return true;
}

void strict_note_blocked(struct core *core, struct equivalence_class *eclass)
{
    struct queue *queue = eclass->queue;
    const struct pod_info *head = eclass_first(eclass);
    /* A gang that lacks members is not in line yet. */
    if (!queue->spec.traits.strict || has_had_its_turn(head) ||
        eclass->reason == WHY_MEMBERS_MISSING || eclass->reason == WHY_MEMBER_CANNOT_BIND)
        return;
    if (queue->stalled)
        block_behind(core, queue->stalled);
    queue->stalled = eclass;
}

void strict_note_unblocked(struct core *core, const struct equivalence_class *eclass)
{
    if (eclass->queue->stalled != eclass)
        return;
    eclass->queue->stalled = NULL;
    eclass_unblock_all(core, &eclass->queue->behind);
}

#include "tests/sim/audit_plans.h"

#include "base/k8s/label_index.h"
#include "core/cycle/attempt.h"
#include "core/cycle/failed_searches.h"
#include "shim/store/state.h"
#include "shim/volumes/objects.h"
#include "tests/sim/violation.h"

static void check_remembered(const struct core *core, const struct pod_info *pod)
{
    if (pod && (pod->was_moved || pod->footprint.won_ms) &&
        !counts_get(&core->moves.remembered, pod))
        violation("the record of moves overlooks %s", pod->footprint.name);
}

static void compare_search(struct core *core, const struct equivalence_class *eclass, enum aim aim)
{
    struct pod_info *pod = eclass_first(eclass);
    SCOPED(plan_clear) struct plan quick;
    SCOPED(plan_clear) struct plan plain;
    plan_init(&quick, core, NULL, pod);
    plan_init(&plain, core, NULL, pod);
    bool works = (aim == AIM_MOVE ? search_for_moves : search_for_victims)(&quick, eclass);
    if (works != plan_choose(&plain, aim, aim) ||
        (works && (quick.members.items[0].node != plain.members.items[0].node ||
                   quick.moves.count != plain.moves.count)))
        violation("the search for %s for %s differs from a plain one",
                  aim == AIM_MOVE ? "moves" : "victims", pod->footprint.name);
}

void audit_plans(struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        check_remembered(core, core_app_job(app));
        EACH_WAITING (pod, app)
            check_remembered(core, pod);
        EACH_PLACED (pod, app)
            check_remembered(core, core_app_job(app) ? NULL : as_pod(pod));
    }
    /* A failure may be out of date until the next review. */
    if (core->plans_outdated || core->review_is_due || core->incoming.count)
        return;
    EACH_ECLASS (eclass, core) {
        if (!eclass->blocked || eclass_unit(eclass) || eclass->reason != WHY_NO_NODE)
            continue;
        if (core->policy->moves.rules[MOVE_MAKE_ROOM].on)
            compare_search(core, eclass, AIM_MOVE);
        if (attempt_may_preempt(core, eclass, &(int64_t){NEVER}))
            compare_search(core, eclass, AIM_PREEMPT);
    }
}

static bool is_filed_for(const struct shim *shim, const struct volume *volume,
                         const labels_t *labels)
{
    for (size_t i = 0; i <= labels->count; i++) {
        if (volume->free.list == label_index_get(&shim->free_volumes, volume->facts.terms.class,
                                                 label_index_label(labels, i)))
            return true;
    }
    return false;
}

void audit_free_volumes(const struct shim *shim)
{
    MAP_EACH (volume, &shim->store.objects[KIND_VOLUME], struct volume) {
        if (volume->object.dirty.position || volume->object.fault || volume->facts.settled ||
            volume->facts.pvc)
            continue;
        VEC_EACH (node, &shim->core->nodes.sorted) {
            const labels_t *labels = &(*node)->spec.labels;
            if (node_terms_match(&volume->facts.nodes, NULL, labels) &&
                !is_filed_for(shim, volume, labels))
                violation("volume %s is not found for node %s", volume->object.name, (*node)->name);
        }
    }
}

#include "tests/sim/audit_holds.h"

#include "core/pending/service.h"
#include "tests/sim/audit_decision.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

/* As of the last note. */
static size_t victims_before;
static struct tree *nominated_before;

/* Returns the name of its service or gang, or NULL. A replacement that has got room of its own
 * since the note has filled its vacancy. */
static const char *holder_of(const struct footprint *placed)
{
    const struct reservation *room = as_reservation(placed);
    const struct vacancy *vacancy = room ? unit_progress(room->unit)->vacancy : NULL;
    const struct pod_info *pod = room ? room->reserved_for : as_pod(placed);
    if (room && pod && tree_get(nominated_before, pod->footprint.name))
        pod = NULL;
    const struct service *service = vacancy ? vacancy->service : pod ? pod->service : NULL;
    return placed->app->gang ? placed->app->name : service ? service->name : NULL;
}

static int64_t count_places(const struct core *core, const char *holder)
{
    int64_t count = 0;
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_PLACED (placed, app)
            count += text_equal(holder_of(placed), holder);
    }
    return count;
}

static bool is_like(const struct footprint *pod, const struct footprint *room)
{
    return pod->app == room->app &&
           requirements_base(pod->requirements) == requirements_base(room->requirements);
}

/* Only a pod can show the new process what the room was for, and all its pods must agree. */
static bool has_example(const struct core *core, const struct vacancy *vacancy,
                        const struct footprint *room)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_PLACED (pod, app) {
            if (as_pod(pod) && as_pod(pod)->service == vacancy->service && !is_like(pod, room))
                return false;
        }
        EACH_WAITING (pod, app) {
            if (!vacancy->service->placed && pod->service == vacancy->service &&
                !is_like(&pod->footprint, room))
                return false;
        }
    }
    return vacancy->service->placed ||
           (vacancy->replacement && is_like(&vacancy->replacement->footprint, room));
}

/* A gang of plain pods that are all stopping has not started, as far as they can show. */
static bool shows_its_start(const struct workload *gang)
{
    return gang->job || VEC_ANY(set, &gang->pod_sets, set->placed);
}

/* A gang's member that has come is planned at its real size, which may not fit. */
static bool awaits_replacement(const struct core *core, const struct footprint *placed)
{
    const struct scheduling_unit *unit =
        as_reservation(placed) ? as_reservation(placed)->unit : NULL;
    const struct pod_set *set = pod_set_of(placed);
    if (unit && unit_progress(unit)->vacancy)
        return has_example(core, unit_progress(unit)->vacancy, placed);
    return unit && set && is_settled(placed) && set_progress(set)->losses.count &&
           !unit_members(unit)->count && shows_its_start(as_gang(unit));
}

static void note_nominated(const struct core *core)
{
    tree_free(nominated_before);
    nominated_before = tree_add_map(NULL, NULL);
    EACH_UNIT (unit, core) {
        VEC_EACH (room, unit_reservations(unit)) {
            if ((*room)->reserved_for)
                tree_set_text(nominated_before, (*room)->reserved_for->footprint.name, "");
        }
    }
}

struct tree *holds_note(const struct core *core)
{
    struct tree *holds = NULL;
    victims_before = audit_victims_seen();
    note_nominated(core);
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_PLACED (placed, app) {
            if (!awaits_replacement(core, placed))
                continue;
            holds = holds ? holds : tree_add_map(NULL, NULL);
            tree_set_int(holds, holder_of(placed), count_places(core, holder_of(placed)));
        }
    }
    return holds;
}

void audit_holds(const struct core *core, const struct tree *before)
{
    TREE_EACH (hold, before) {
        if (count_places(core, hold->key) >= strtoll(hold->text, NULL, 10))
            continue;
        /* Held room is a victim like any other, though no pod is evicted for it. */
        if (audit_victims_seen() == victims_before)
            violation("a restart drops the room that is held for %s", hold->key);
        skip("the check of held room, since the new process preempted at once");
    }
}

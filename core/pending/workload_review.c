/* Counts a gang's members, decides for how many room is kept, and who stands in line for it. */
#include "core/pending/anchors.h"
#include "core/pending/state.h"

bool gang_count_arrival(const struct footprint *footprint)
{
    /* One more above the minimum changes nothing else, and a large Job brings many. */
    struct pod_set *set = pod_set_of(footprint);
    if (!set || !as_pod(footprint) || !is_settled(footprint) || footprint->app->gang->unit.leader ||
        set->placed < set->least || member_fixes_domain(footprint))
        return false;
    set->placed++;
    return true;
}

/* Whether the time has come. If not, the gang is reviewed again then. */
static bool wait_until(struct core *core, struct workload *gang, int64_t at_ms)
{
    core_wait_until(core, at_ms);
    return time_has_come(core, at_ms, &unit_progress_ensure(&gang->unit)->review_ms);
}

/* Returns the age of its oldest pod that has a node. */
static int64_t count_placed(struct core *core, struct workload *gang)
{
    int64_t started_ms = INT64_MAX, queued_ms = INT64_MAX;
    VEC_EACH (set, &gang->pod_sets) {
        set->placed = set->reserved = set->waiting = set->stopping = 0;
        started_ms = set->succeeded ? core->now_ms : started_ms;
    }
    if (job_is(gang, ADMISSION_DONE))
        started_ms = MAX(gang_progress(gang)->admitted_ms, 1);
    EACH_PLACED (member, gang->unit.app) {
        const struct disruption *disruption = member->disruption;
        struct pod_set *set = pod_set_of(member);
        if (set && !wait_until(core, gang, disruption->leaves_by_ms))
            set->stopping++;
        if (!is_settled(member))
            continue;
        if (set)
            ++*(as_pod(member) ? &set->placed : &set->reserved);
        /* This is trusted only just after a restart. Later, it may be left from an earlier run. */
        bool was_whole = disruption->has_lost_peers && core->startup <= STARTUP_RECOVERING;
        for (size_t i = 0; was_whole && i < gang->pod_sets.count; i++)
            set_progress_ensure(&gang->pod_sets.items[i])->most_present =
                gang->pod_sets.items[i].least;
        if (as_pod(member))
            queued_ms = MIN(queued_ms, as_pod(member)->queued_ms);
        started_ms =
            MIN(started_ms, disruption->started_ms ? disruption->started_ms : core->now_ms);
    }
    int64_t earlier_ms = gang_progress(gang)->started_ms;
    if (started_ms == INT64_MAX && earlier_ms)
        unit_progress_ensure(&gang->unit)->started_ms = 0;
    else if (started_ms != INT64_MAX && (!earlier_ms || started_ms < earlier_ms))
        unit_progress_ensure(&gang->unit)->started_ms = started_ms;
    return queued_ms;
}

/* A member counts as lost once it has gone, since only then is there room to keep. */
static void count_losses(struct core *core, struct workload *gang, struct pod_set *set)
{
    struct set_progress *progress = set->progress;
    if (!gang_progress(gang)->started_ms) {
        progress->present = progress->most_present = progress->losses.count = 0;
        return;
    }
    int64_t present = MIN((int64_t)set->placed + set->stopping + set->succeeded, set->least);
    core->moves.cascade_version +=
        progress->present > present || (progress->present < present && progress->losses.count);
    for (; progress->present > present; progress->present--)
        VEC_PUSH(&progress->losses, core->now_ms + REPLACEMENT_MS);
    size_t over = (size_t)MIN(present - progress->present, (int64_t)progress->losses.count);
    while (over < progress->losses.count && wait_until(core, gang, progress->losses.items[over]))
        over++;
    progress->losses.count -= over;
    for (size_t i = 0; over && i < progress->losses.count; i++)
        progress->losses.items[i] = progress->losses.items[i + over];
    core->moves.cascade_version +=
        set->comes_later && progress->most_present < present && present == set->least;
    progress->present = present;
    progress->most_present = MAX(progress->most_present, present);
}

/* Whether the set's absent members are not late, so that its patience has yet to begin. */
static bool is_excused(const struct workload *gang, const struct pod_set *set)
{
    bool runs = VEC_ANY(each, &gang->pod_sets, each->placed);
    if (job_has_only_quota(gang))
        return true;
    /* If none runs, those that come must start together, however late they are. */
    return runs ? set->comes_later && set_progress(set)->most_present < set->least
                : gang->job && gang->unit.app->waiting.count;
}

static void count_expected(struct core *core, struct workload *gang, struct pod_set *set)
{
    set->expected = job_is(gang, ADMISSION_REVOKED) ? 0 : (int32_t)pod_set_lacking(set);
    if (!gang_progress(gang)->started_ms && !set->progress)
        return;
    struct set_progress *progress = set_progress_ensure(set);
    count_losses(core, gang, set);
    if (!pod_set_lacking(set) || !gang_progress(gang)->started_ms)
        bitmap_clear(&progress->lost_ranks);
    bool excused = is_excused(gang, set);
    if (!gang_progress(gang)->started_ms || !set->expected || excused)
        progress->short_since_ms = 0;
    else if (!progress->short_since_ms || set->stopping || progress->losses.count)
        progress->short_since_ms = core->now_ms;
    /* A Job replaces its pods within minutes, unless something keeps them from the scheduler. */
    if (progress->short_since_ms && gang->indivisible &&
        wait_until(core, gang, progress->short_since_ms + gang->patience_ms))
        set->expected = 0;
    if (!gang_progress(gang)->started_ms || gang->indivisible)
        return;
    int64_t to_come = set->least - progress->most_present;
    if (to_come && wait_until(core, gang, gang_progress(gang)->started_ms + gang->patience_ms))
        to_come = 0;
    set->expected = MIN(set->expected, to_come + set->stopping + (int64_t)progress->losses.count);
}

static int64_t reservations_wanted(const struct workload *gang, const struct pod_set *set)
{
    if (gang->reserves_for_waiting)
        return set->waiting + gang_absent(gang, set);
    /* Later stages will not come while the first cannot start. */
    bool is_stuck = job_is(gang, ADMISSION_DONE) && !VEC_ANY(each, &gang->pod_sets, each->placed);
    return is_stuck ? 0 : gang_absent(gang, set);
}

int64_t gang_lost_members(const struct workload *gang, const struct pod_set *set)
{
    bool runs = gang->job || VEC_ANY(each, &gang->pod_sets, each->placed);
    int64_t lost = gang->indivisible ? pod_set_lacking(set) - set->stopping
                                     : (int64_t)set_progress(set)->losses.count;
    return runs ? MIN(lost, reservations_wanted(gang, set)) : 0;
}

static void drop_spare_reservations(struct core *core, struct workload *gang)
{
    struct scheduling_unit *unit = &gang->unit;
    /* Members that have come, but cannot use their room, keep it no longer than absent ones. */
    int64_t since_ms = gang_progress(gang)->started_ms;
    VEC_EACH (member, unit_members(unit))
        since_ms = MAX(since_ms, (*member)->footprint.disruption->real_created_ms);
    gang->reserves_for_waiting = !gang_progress(gang)->started_ms || !unit_members(unit)->count ||
                                 !wait_until(core, gang, since_ms + gang->patience_ms);
    for (size_t i = unit->purpose == RESERVED_FOR_MEMBERS ? unit_reservations(unit)->count : 0;
         i-- > 0;) {
        struct reservation *reservation = unit_reservations(unit)->items[i];
        struct pod_set *set = pod_set_of(&reservation->footprint);
        /* A job in checks has no node for any pod, and lost none, whatever is still stopping. */
        bool is_for_lost =
            reservation->footprint.node->name == core->nodes.nowhere && !job_has_only_quota(gang);
        /* A job seeks another node at once, or its quota would be of no use when the pod comes. */
        if (set->reserved > (is_for_lost ? gang_lost_members : reservations_wanted)(gang, set) ||
            (gang->job && reservation_has_lost_its_node(core, reservation))) {
            set->reserved--;
            reservation_drop(core, reservation);
        }
    }
}

static void gather_members(struct core *core, struct workload *gang, const pods_t *waiting,
                           int64_t queued_ms)
{
    struct scheduling_unit *unit = &gang->unit;
    if (unit->progress)
        unit->progress->members.count = 0;
    VEC_EACH (pod, waiting) {
        struct pod_set *set = pod_set_of(&(*pod)->footprint);
        if (set && set->waiting < pod_set_lacking(set)) {
            set->waiting++;
            VEC_PUSH(&unit_progress_ensure(unit)->members, *pod);
            /* A late member goes before the pods that have queued since its gang started. */
            pod_info_set_age(core, *pod, MIN((*pod)->footprint.created_ms, queued_ms));
        }
    }
    if (gang->job && gang->job->footprint.in_app.list)
        unit->leader = gang->job;
    else if (unit_members(unit)->count)
        unit->leader = unit_members(unit)->items[0];
    else
        unit->leader =
            waiting->count && !gang_progress(gang)->started_ms ? waiting->items[0] : NULL;
}

/* A pod that does not wait with the gang's unit stands in line alone, and may have its own. */
static void enqueue(struct core *core, struct scheduling_unit *unit, struct pod_info *pod,
                    bool with_gang)
{
    if ((pod->unit == unit) != with_gang) {
        eclass_remove(core, pod);
        if (with_gang)
            unit_forget(core, pod);
        else if (pod_info_rare(pod)->reservation)
            reservation_drop(core, pod_info_rare(pod)->reservation);
        pod->unit = with_gang ? unit : NULL;
    }
    if (with_gang && pod != unit->leader) {
        eclass_remove(core, pod);
        pod_info_set_news(core, pod, NULL);
    } else if (with_gang || !pod->eclass || worklist_has(&core->incoming, &pod->news)) {
        pod_info_enqueue(core, pod);
    }
}

void gang_review(struct core *core, struct workload *gang)
{
    struct scheduling_unit *unit = &gang->unit;
    core->nodes.work += (app_placed(unit->app)->count + unit->app->waiting.count) * WORK_TO_JUDGE;
    if (unit->progress)
        unit->progress->review_ms = NEVER;
    int64_t queued_ms = count_placed(core, gang);
    VEC_EACH (set, &gang->pod_sets)
        count_expected(core, gang, set);
    SCOPED_VEC pods_t waiting = {0};
    EACH_WAITING (pod, unit->app) {
        VEC_PUSH(&waiting, pod);
        /* Its class's flavors may follow members that have since come or gone. */
        if (choices_follow_gang(&pod->footprint))
            eclass_remove(core, pod);
    }
    VEC_SORT(&waiting, pending_compare);
    gather_members(core, gang, &waiting, queued_ms);
    drop_spare_reservations(core, gang);
    /* Pods above the minimum wait for it to be met. Those in no pod set wait only for the start. */
    VEC_EACH (pod, &waiting)
        enqueue(core, unit, *pod,
                unit->leader && ((*pod)->is_job || pod_set_of(&(*pod)->footprint) ||
                                 !gang_progress(gang)->started_ms));
    if (!unit->leader && unit->purpose != RESERVED_FOR_MEMBERS)
        unit_release(core, unit);
    /* A new leader may have joined the last one's class, which would leave it blocked. */
    if (unit->leader && eclass_first(unit->leader->eclass) == unit->leader)
        eclass_unblock(core, unit->leader->eclass);
    if (unit->leader)
        outdated_note_pods(core, unit->leader->eclass);
    unit_forget_obstacle(unit);
    /* Each checkpoint goes through the units, and a backlog of jobs may be long. */
    if (!job_is(gang, ADMISSION_PENDING) || unit_reservations(unit)->count)
        list_append(&core->units, &unit_progress_ensure(unit)->link);
    else if (unit->progress)
        list_remove(&unit->progress->link);
    if (unit->progress)
        list_append(&core->unsettled_units, &unit->progress->unsettled);
    worklist_remove(&core->stale_gangs, &gang->stale);
    if (gang_has_begun(gang) || job_has_only_quota(gang) || job_is(gang, ADMISSION_DONE) ||
        (unit->leader && pod_info_rare(unit->leader)->nominated))
        list_append(&core->urgent, &unit_progress_ensure(unit)->urgent);
    core->reasons_outdated = true;
}

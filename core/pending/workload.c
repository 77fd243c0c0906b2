/* A gang's roster. It is worked out from the asks alone, so a restart finds the same. */
#include "core/pending/state.h"
#include "core/pending/unit.h"

void gang_touch(struct core *core, struct app *app)
{
    if (app && app->gang)
        list_append(&core->stale_gangs, &app->gang->stale);
}

void gang_note_arrival(struct core *core, const struct pod_info *pod)
{
    /* One more above the minimum changes nothing else, and a large Job brings many. */
    struct pod_set *pod_set = gang_pod_set(pod);
    if (pod_set && !pod->is_reservation && !pod->disruption.leaves_by_ms &&
        !pod->app->gang->leader && pod_set->placed >= pod_set->least)
        pod_set->placed++;
    else
        gang_touch(core, pod->app);
}

struct pod_set *gang_pod_set(const struct pod_info *pod)
{
    if (!pod->app || !pod->app->gang)
        return NULL;
    VEC_EACH (pod_set, &pod->app->gang->pod_sets) {
        if (pod_set->name == pod->pod_set)
            return pod_set;
    }
    return NULL;
}

static bool is_as_specified(const struct scheduling_unit *gang, const struct gang_spec *spec)
{
    bool same = gang->pod_sets.count == spec->pod_sets.count;
    for (size_t i = 0; same && i < gang->pod_sets.count; i++) {
        const struct pod_set *pod_set = &gang->pod_sets.items[i];
        const struct pod_set_spec *wanted = &spec->pod_sets.items[i];
        same = pod_set->name == wanted->name && pod_set->least == wanted->least &&
               (pod_set->pod_template ? pod_set->pod_template->requirements : NULL) ==
                   wanted->requirements;
    }
    return same;
}

static struct scheduling_unit *gang_new(struct core *core, struct app *app,
                                        const struct gang_spec *spec)
{
    struct scheduling_unit *gang = xmalloc(sizeof *gang);
    *gang = (struct scheduling_unit){.app = app};
    list_append(&core->units, &gang->link);
    VEC_EACH (pod_set, &spec->pod_sets) {
        struct pod_info_spec pod_template = {.pod_set = pod_set->name,
                                             .namespace = spec->namespace,
                                             .name = "",
                                             .labels = &pod_set->labels,
                                             .requirements = pod_set->requirements};
        VEC_PUSH(
            &gang->pod_sets,
            {atom_hold(pod_set->name), pod_set->least,
             .pod_template = pod_set->requirements ? pod_info_new(core, &pod_template) : NULL});
        struct pod_info *made = gang->pod_sets.items[gang->pod_sets.count - 1].pod_template;
        if (made) {
            made->app = app;
            made->is_reservation = true;
        }
    }
    return gang;
}

void core_app_set_gang(struct core *core, struct app *app, const struct gang_spec *spec)
{
    bool wanted = spec && spec->pod_sets.count;
    if (app->gang ? !wanted || !is_as_specified(app->gang, spec) : wanted) {
        LIST_EACH (pod, &app->waiting, struct pod_info, member) {
            pod_info_refile(core, pod);
            unit_forget(core, pod);
            /* Its size may have changed, and with it what autoscalers are shown. */
            pod->told = 0;
        }
        struct scheduling_unit *old = app->gang;
        app->gang = NULL;
        if (old)
            unit_free(core, old);
        app->gang = wanted ? gang_new(core, app, spec) : NULL;
        gang_touch(core, app);
    }
    for (size_t i = 0; wanted && i < spec->pod_sets.count; i++) {
        struct pod_set *pod_set = &app->gang->pod_sets.items[i];
        if (pod_set->succeeded != spec->pod_sets.items[i].succeeded)
            gang_touch(core, app);
        pod_set->succeeded = spec->pod_sets.items[i].succeeded;
        app->gang->patience_ms = spec->patience_ms;
        app->gang->indivisible = spec->indivisible;
    }
}

int64_t gang_absent(const struct scheduling_unit *gang, const struct pod_set *pod_set)
{
    return gang->app->pod_count ? MAX(pod_set->expected - pod_set->waiting, 0) : 0;
}

int64_t core_app_absent_members(const struct app *app, atom_t name)
{
    for (size_t i = 0; app->gang && i < app->gang->pod_sets.count; i++) {
        const struct pod_set *pod_set = &app->gang->pod_sets.items[i];
        if (pod_set->name == name)
            return MAX(gang_absent(app->gang, pod_set) - pod_set->seats, 0);
    }
    return 0;
}

bool core_app_has_lost_members(const struct core *core, const struct app *app)
{
    const struct scheduling_unit *gang = app->gang;
    if (!gang || gang->indivisible || core->now_ms >= gang->started_ms + gang->patience_ms)
        return false;
    bool is_short = false;
    VEC_EACH (pod_set, &gang->pod_sets) {
        if (pod_set->most_present < pod_set->least)
            return false;
        is_short |= pod_set_lacking(pod_set) > 0;
    }
    return is_short;
}

bool gang_has_foothold(const struct scheduling_unit *gang)
{
    VEC_EACH (pod_set, &gang->pod_sets) {
        if (pod_set->placed || pod_set->seats)
            return true;
    }
    return false;
}

static void count_placed(struct core *core, struct scheduling_unit *gang)
{
    int64_t started_ms = gang->queued_ms = INT64_MAX;
    VEC_EACH (pod_set, &gang->pod_sets) {
        pod_set->placed = pod_set->seats = pod_set->waiting = pod_set->stopping = 0;
        started_ms = pod_set->succeeded ? core->now_ms : started_ms;
    }
    LIST_EACH (pod, &gang->app->placed, struct pod_info, in_app) {
        struct pod_set *pod_set = gang_pod_set(pod);
        if (pod_set && !pod->is_reservation && !core_has_come(core, pod->disruption.leaves_by_ms))
            pod_set->stopping++;
        if (pod->is_reservation ? pod->unit->purpose != RESERVED_SEATS
                                : pod->disruption.leaves_by_ms != 0)
            continue;
        if (pod_set)
            ++*(pod->is_reservation ? &pod_set->seats : &pod_set->placed);
        /* Later, the mark may be that of an earlier run. */
        bool was_whole = pod->disruption.has_lost_peers && !core->has_recovered;
        for (size_t i = 0; was_whole && i < gang->pod_sets.count; i++)
            gang->pod_sets.items[i].most_present = gang->pod_sets.items[i].least;
        if (!pod->is_reservation)
            gang->queued_ms = MIN(gang->queued_ms, pod->queued_ms);
        started_ms =
            MIN(started_ms, pod->disruption.started_ms ? pod->disruption.started_ms : core->now_ms);
    }
    if (started_ms == INT64_MAX)
        gang->started_ms = 0;
    else if (!gang->started_ms || started_ms < gang->started_ms)
        gang->started_ms = started_ms;
}

/* A member counts as lost once it has gone, since only then is there room to keep. */
static void count_losses(struct core *core, const struct scheduling_unit *gang,
                         struct pod_set *pod_set)
{
    if (!gang->started_ms) {
        pod_set->present = pod_set->most_present = pod_set->losses.count = 0;
        return;
    }
    int64_t present = MIN(pod_set->placed + pod_set->stopping + pod_set->succeeded, pod_set->least);
    for (; pod_set->present > present; pod_set->present--)
        VEC_PUSH(&pod_set->losses, core->now_ms + REPLACEMENT_MS);
    size_t over = (size_t)MIN(present - pod_set->present, (int64_t)pod_set->losses.count);
    while (over < pod_set->losses.count && core_has_come(core, pod_set->losses.items[over]))
        over++;
    pod_set->losses.count -= over;
    for (size_t i = 0; over && i < pod_set->losses.count; i++)
        pod_set->losses.items[i] = pod_set->losses.items[i + over];
    pod_set->present = present;
    pod_set->most_present = MAX(pod_set->most_present, present);
}

static void count_expected(struct core *core, const struct scheduling_unit *gang,
                           struct pod_set *pod_set)
{
    count_losses(core, gang, pod_set);
    pod_set->expected = pod_set_lacking(pod_set);
    if (!gang->started_ms || !pod_set->expected)
        pod_set->short_since_ms = 0;
    else if (!pod_set->short_since_ms || pod_set->stopping || pod_set->losses.count)
        pod_set->short_since_ms = core->now_ms;
    /* A Job replaces its pods within minutes, unless something keeps them from the scheduler. */
    if (pod_set->short_since_ms && gang->indivisible &&
        core_has_come(core, pod_set->short_since_ms + gang->patience_ms))
        pod_set->expected = 0;
    if (!gang->started_ms || gang->indivisible)
        return;
    int64_t to_come = pod_set->least - pod_set->most_present;
    if (to_come && core_has_come(core, gang->started_ms + gang->patience_ms))
        to_come = 0;
    pod_set->expected =
        MIN(pod_set->expected, to_come + pod_set->stopping + (int64_t)pod_set->losses.count);
}

/* Members that have come, but cannot take their seats, keep them no longer than absent ones. */
static bool waiters_keep_seats(struct core *core, const struct scheduling_unit *gang)
{
    int64_t since_ms = gang->started_ms;
    VEC_EACH (member, &gang->members)
        since_ms = MAX(since_ms, (*member)->disruption.real_created_ms);
    return !gang->members.count || !core_has_come(core, since_ms + gang->patience_ms);
}

static int64_t seats_wanted(const struct scheduling_unit *gang, const struct pod_set *pod_set)
{
    return (gang->seats_waiters ? pod_set->waiting : 0) + gang_absent(gang, pod_set);
}

int64_t gang_seats_without_room(const struct scheduling_unit *gang, const struct pod_set *pod_set)
{
    int64_t placed = 0;
    VEC_EACH (each, &gang->pod_sets)
        placed += each->placed;
    int64_t lost = gang->indivisible ? pod_set_lacking(pod_set) - pod_set->stopping
                                     : (int64_t)pod_set->losses.count;
    return placed ? MIN(lost, seats_wanted(gang, pod_set)) : 0;
}

static void drop_spare_seats(struct core *core, struct scheduling_unit *gang)
{
    gang->seats_waiters = !gang->started_ms || waiters_keep_seats(core, gang);
    for (size_t i = gang->purpose == RESERVED_SEATS ? gang->reservations.count : 0; i-- > 0;) {
        struct pod_set *pod_set = gang_pod_set(gang->reservations.items[i]);
        bool has_room = gang->reservations.items[i]->node->name != core->nodes.nowhere;
        if (pod_set->seats >
            (has_room ? seats_wanted(gang, pod_set) : gang_seats_without_room(gang, pod_set))) {
            pod_set->seats--;
            unit_drop_reservation(core, gang->reservations.items[i]);
        }
    }
}

static void file(struct core *core, struct scheduling_unit *gang, struct pod_info *pod,
                 bool with_gang)
{
    /* One that is not needed for the minimum may have a party of its own. */
    bool changes_sides = (pod->unit == gang) != with_gang;
    if (changes_sides)
        pending_remove(core, pod);
    if (changes_sides && with_gang) {
        unit_forget(core, pod);
        pod->unit = gang;
    } else if (changes_sides) {
        if (pod->counterpart)
            unit_drop_reservation(core, pod->counterpart);
        pod->unit = NULL;
    }
    if (with_gang && pod != gang->leader) {
        pending_remove(core, pod);
        list_remove(&pod->news);
    } else if (with_gang || !pod->eclass || pod->news.list == &core->unfiled) {
        pod_info_file(core, pod);
    }
}

void gang_review(struct core *core, struct scheduling_unit *gang)
{
    core->work += (gang->app->placed.count + gang->app->waiting.count) * WORK_TO_JUDGE;
    count_placed(core, gang);
    VEC_EACH (pod_set, &gang->pod_sets)
        count_expected(core, gang, pod_set);
    VEC(struct pod_info *) waiting = {0};
    LIST_EACH (pod, &gang->app->waiting, struct pod_info, member)
        VEC_PUSH(&waiting, pod);
    /* A lane's choices may follow members that have since come or gone. */
    VEC_EACH (pod, &waiting) {
        if (assignments_follow_gang(*pod))
            pending_remove(core, *pod);
    }
    VEC_SORT(&waiting, pending_compare_pods);
    gang->members.count = 0;
    VEC_EACH (pod, &waiting) {
        struct pod_set *pod_set = gang_pod_set(*pod);
        if (pod_set && pod_set->waiting < pod_set_lacking(pod_set)) {
            pod_set->waiting++;
            VEC_PUSH(&gang->members, *pod);
            /* The gang came before those that have queued since it started. */
            pod_info_set_age(core, *pod, MIN((*pod)->created_ms, gang->queued_ms));
        }
    }
    if (gang->members.count)
        gang->leader = gang->members.items[0];
    else
        gang->leader = waiting.count && !gang->started_ms ? waiting.items[0] : NULL;
    drop_spare_seats(core, gang);
    /* Those above the minimum follow it; those in no role wait only for the start. */
    VEC_EACH (pod, &waiting)
        file(core, gang, *pod, gang->leader && (gang_pod_set(*pod) || !gang->started_ms));
    VEC_CLEAR(&waiting);
    if (!gang->leader && gang->purpose != RESERVED_SEATS)
        unit_disband(core, gang);
    /* A new leader may have joined the last one's lane, which would leave it parked. */
    if (gang->leader)
        pending_unblock(core, gang->leader->eclass);
    atom_assign(&gang->diagnosis.text, NULL);
    list_remove(&gang->stale);
    if (gang_has_foothold(gang) || (gang->leader && gang->leader->nominated))
        list_append(&core->urgent, &gang->urgent);
    core->changed = true;
}

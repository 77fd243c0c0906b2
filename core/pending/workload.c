/* A gang's roster. It is worked out from the asks alone, so a restart finds the same. */
#include "core/pending/state.h"
#include "core/pending/unit.h"

void gang_touch(struct core *core, struct app *app)
{
    if (app && app->gang)
        list_append(&core->stale_gangs, &app->gang->stale);
}

void gang_note_arrival(struct core *core, const struct ask *ask)
{
    /* One more above the minimum changes nothing else, and a large Job brings many. */
    struct role *role = gang_role(ask);
    if (role && !ask->is_hold && !ask->conduct.leaves_by_ms && !ask->app->gang->leader &&
        role->placed >= role->least)
        role->placed++;
    else
        gang_touch(core, ask->app);
}

struct role *gang_role(const struct ask *ask)
{
    if (!ask->app || !ask->app->gang)
        return NULL;
    VEC_EACH (role, &ask->app->gang->roles) {
        if (role->name == ask->role)
            return role;
    }
    return NULL;
}

static bool is_as_specified(const struct party *gang, const struct gang_spec *spec)
{
    bool same = gang->roles.count == spec->roles.count;
    for (size_t i = 0; same && i < gang->roles.count; i++) {
        const struct role *role = &gang->roles.items[i];
        const struct role_spec *wanted = &spec->roles.items[i];
        same = role->name == wanted->name && role->least == wanted->least &&
               (role->model ? role->model->needs : NULL) == wanted->needs;
    }
    return same;
}

static struct party *gang_new(struct core *core, struct app *app, const struct gang_spec *spec)
{
    struct party *gang = xmalloc(sizeof *gang);
    *gang = (struct party){.app = app};
    list_append(&core->parties, &gang->link);
    VEC_EACH (role, &spec->roles) {
        struct ask_spec model = {.role = role->name,
                                 .namespace = spec->namespace,
                                 .name = "",
                                 .labels = &role->labels,
                                 .needs = role->needs};
        VEC_PUSH(&gang->roles, {atom_hold(role->name), role->least,
                                .model = role->needs ? ask_new(core, &model) : NULL});
        struct ask *made = gang->roles.items[gang->roles.count - 1].model;
        if (made) {
            made->app = app;
            made->is_hold = true;
        }
    }
    return gang;
}

void core_app_set_gang(struct core *core, struct app *app, const struct gang_spec *spec)
{
    bool wanted = spec && spec->roles.count;
    if (app->gang ? !wanted || !is_as_specified(app->gang, spec) : wanted) {
        LIST_EACH (ask, &app->waiting, struct ask, member) {
            ask_refile(core, ask);
            party_forget(core, ask);
            /* Its size may have changed, and with it what autoscalers are shown. */
            ask->told = 0;
        }
        struct party *old = app->gang;
        app->gang = NULL;
        if (old)
            party_free(core, old);
        app->gang = wanted ? gang_new(core, app, spec) : NULL;
        gang_touch(core, app);
    }
    for (size_t i = 0; wanted && i < spec->roles.count; i++) {
        struct role *role = &app->gang->roles.items[i];
        if (role->succeeded != spec->roles.items[i].succeeded)
            gang_touch(core, app);
        role->succeeded = spec->roles.items[i].succeeded;
        app->gang->patience_ms = spec->patience_ms;
        app->gang->indivisible = spec->indivisible;
    }
}

int64_t gang_absent(const struct party *gang, const struct role *role)
{
    return gang->app->ask_count ? MAX(role->expected - role->waiting, 0) : 0;
}

int64_t core_app_absent_members(const struct app *app, atom_t name)
{
    for (size_t i = 0; app->gang && i < app->gang->roles.count; i++) {
        const struct role *role = &app->gang->roles.items[i];
        if (role->name == name)
            return MAX(gang_absent(app->gang, role) - role->seats, 0);
    }
    return 0;
}

bool core_app_has_lost_members(const struct core *core, const struct app *app)
{
    const struct party *gang = app->gang;
    if (!gang || gang->indivisible || core->now_ms >= gang->started_ms + gang->patience_ms)
        return false;
    bool is_short = false;
    VEC_EACH (role, &gang->roles) {
        if (role->most_present < role->least)
            return false;
        is_short |= role_lacking(role) > 0;
    }
    return is_short;
}

bool gang_has_foothold(const struct party *gang)
{
    VEC_EACH (role, &gang->roles) {
        if (role->placed || role->seats)
            return true;
    }
    return false;
}

static void count_placed(struct core *core, struct party *gang)
{
    int64_t started_ms = gang->queued_ms = INT64_MAX;
    VEC_EACH (role, &gang->roles) {
        role->placed = role->seats = role->waiting = role->stopping = 0;
        started_ms = role->succeeded ? core->now_ms : started_ms;
    }
    LIST_EACH (ask, &gang->app->placed, struct ask, in_app) {
        struct role *role = gang_role(ask);
        if (role && !ask->is_hold && !core_has_come(core, ask->conduct.leaves_by_ms))
            role->stopping++;
        if (ask->is_hold ? ask->party->holding != HOLDING_SEATS : ask->conduct.leaves_by_ms != 0)
            continue;
        if (role)
            ++*(ask->is_hold ? &role->seats : &role->placed);
        /* Later, the mark may be that of an earlier run. */
        bool was_whole = ask->conduct.has_lost_peers && !core->has_recovered;
        for (size_t i = 0; was_whole && i < gang->roles.count; i++)
            gang->roles.items[i].most_present = gang->roles.items[i].least;
        if (!ask->is_hold)
            gang->queued_ms = MIN(gang->queued_ms, ask->queued_ms);
        started_ms =
            MIN(started_ms, ask->conduct.started_ms ? ask->conduct.started_ms : core->now_ms);
    }
    if (started_ms == INT64_MAX)
        gang->started_ms = 0;
    else if (!gang->started_ms || started_ms < gang->started_ms)
        gang->started_ms = started_ms;
}

/* A member counts as lost once it has gone, since only then is there room to keep. */
static void count_losses(struct core *core, const struct party *gang, struct role *role)
{
    if (!gang->started_ms) {
        role->present = role->most_present = role->losses.count = 0;
        return;
    }
    int64_t present = MIN(role->placed + role->stopping + role->succeeded, role->least);
    for (; role->present > present; role->present--)
        VEC_PUSH(&role->losses, core->now_ms + REPLACEMENT_MS);
    size_t over = (size_t)MIN(present - role->present, (int64_t)role->losses.count);
    while (over < role->losses.count && core_has_come(core, role->losses.items[over]))
        over++;
    role->losses.count -= over;
    for (size_t i = 0; over && i < role->losses.count; i++)
        role->losses.items[i] = role->losses.items[i + over];
    role->present = present;
    role->most_present = MAX(role->most_present, present);
}

static void count_expected(struct core *core, const struct party *gang, struct role *role)
{
    count_losses(core, gang, role);
    role->expected = role_lacking(role);
    if (!gang->started_ms || !role->expected)
        role->short_since_ms = 0;
    else if (!role->short_since_ms || role->stopping || role->losses.count)
        role->short_since_ms = core->now_ms;
    /* A Job replaces its pods within minutes, unless something keeps them from the scheduler. */
    if (role->short_since_ms && gang->indivisible &&
        core_has_come(core, role->short_since_ms + gang->patience_ms))
        role->expected = 0;
    if (!gang->started_ms || gang->indivisible)
        return;
    int64_t to_come = role->least - role->most_present;
    if (to_come && core_has_come(core, gang->started_ms + gang->patience_ms))
        to_come = 0;
    role->expected = MIN(role->expected, to_come + role->stopping + (int64_t)role->losses.count);
}

/* Members that have come, but cannot take their seats, keep them no longer than absent ones. */
static bool waiters_keep_seats(struct core *core, const struct party *gang)
{
    int64_t since_ms = gang->started_ms;
    VEC_EACH (member, &gang->members)
        since_ms = MAX(since_ms, (*member)->conduct.born_ms);
    return !gang->members.count || !core_has_come(core, since_ms + gang->patience_ms);
}

static int64_t seats_wanted(const struct party *gang, const struct role *role)
{
    return (gang->seats_waiters ? role->waiting : 0) + gang_absent(gang, role);
}

int64_t gang_seats_without_room(const struct party *gang, const struct role *role)
{
    int64_t placed = 0;
    VEC_EACH (each, &gang->roles)
        placed += each->placed;
    int64_t lost =
        gang->indivisible ? role_lacking(role) - role->stopping : (int64_t)role->losses.count;
    return placed ? MIN(lost, seats_wanted(gang, role)) : 0;
}

static void drop_spare_seats(struct core *core, struct party *gang)
{
    gang->seats_waiters = !gang->started_ms || waiters_keep_seats(core, gang);
    for (size_t i = gang->holding == HOLDING_SEATS ? gang->holds.count : 0; i-- > 0;) {
        struct role *role = gang_role(gang->holds.items[i]);
        bool has_room = gang->holds.items[i]->node->name != core->fleet.nowhere;
        if (role->seats >
            (has_room ? seats_wanted(gang, role) : gang_seats_without_room(gang, role))) {
            role->seats--;
            party_drop_hold(core, gang->holds.items[i]);
        }
    }
}

static void file(struct core *core, struct party *gang, struct ask *ask, bool with_gang)
{
    /* One that is not needed for the minimum may have a party of its own. */
    bool changes_sides = (ask->party == gang) != with_gang;
    if (changes_sides)
        line_unfile(core, ask);
    if (changes_sides && with_gang) {
        party_forget(core, ask);
        ask->party = gang;
    } else if (changes_sides) {
        if (ask->twin)
            party_drop_hold(core, ask->twin);
        ask->party = NULL;
    }
    if (with_gang && ask != gang->leader) {
        line_unfile(core, ask);
        list_remove(&ask->news);
    } else if (with_gang || !ask->lane || ask->news.list == &core->unfiled) {
        ask_file(core, ask);
    }
}

void gang_review(struct core *core, struct party *gang)
{
    core->work += (gang->app->placed.count + gang->app->waiting.count) * WORK_TO_JUDGE;
    count_placed(core, gang);
    VEC_EACH (role, &gang->roles)
        count_expected(core, gang, role);
    VEC(struct ask *) waiting = {0};
    LIST_EACH (ask, &gang->app->waiting, struct ask, member)
        VEC_PUSH(&waiting, ask);
    /* A lane's choices may follow members that have since come or gone. */
    VEC_EACH (ask, &waiting) {
        if (variants_follow_gang(*ask))
            line_unfile(core, *ask);
    }
    VEC_SORT(&waiting, line_compare_asks);
    gang->members.count = 0;
    VEC_EACH (ask, &waiting) {
        struct role *role = gang_role(*ask);
        if (role && role->waiting < role_lacking(role)) {
            role->waiting++;
            VEC_PUSH(&gang->members, *ask);
            /* The gang came before those that have queued since it started. */
            ask_set_age(core, *ask, MIN((*ask)->created_ms, gang->queued_ms));
        }
    }
    if (gang->members.count)
        gang->leader = gang->members.items[0];
    else
        gang->leader = waiting.count && !gang->started_ms ? waiting.items[0] : NULL;
    drop_spare_seats(core, gang);
    /* Those above the minimum follow it; those in no role wait only for the start. */
    VEC_EACH (ask, &waiting)
        file(core, gang, *ask, gang->leader && (gang_role(*ask) || !gang->started_ms));
    VEC_CLEAR(&waiting);
    if (!gang->leader && gang->holding != HOLDING_SEATS)
        party_disband(core, gang);
    /* A new leader may have joined the last one's lane, which would leave it parked. */
    if (gang->leader)
        line_unpark(core, gang->leader->lane);
    atom_assign(&gang->diagnosis.text, NULL);
    list_remove(&gang->stale);
    if (gang_has_foothold(gang) || (gang->leader && gang->leader->nominated))
        list_append(&core->urgent, &gang->urgent);
    core->changed = true;
}

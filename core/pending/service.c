#include "core/pending/service.h"

#include "core/pending/state.h"

/* Each plan lifts them, so all of a large service's would cost the square of its size. */
enum { SHARED_HOLDS_MAX = 16 };

void service_join(struct core *core, struct ask *ask, atom_t name)
{
    if (!name || !ask->app)
        return;
    atom_t key[] = {ask->namespace, name};
    struct service *service = SHARED_FIND(&core->services, key, sizeof key, struct service);
    if (!service) {
        service = xcalloc(1, sizeof *service);
        service->name = atom_hold(name);
        shared_add(&service->shared, &core->services, key, sizeof key);
    }
    ask->service = service;
    if (ask->node) {
        service->placed += !ask->terminating;
        if (!service->queued_ms || ask->queued_ms < service->queued_ms)
            service->queued_ms = ask->queued_ms;
        return;
    }
    list_append(&service->waiting, &ask->in_service);
    core->vacancies_changed |= service->vacancies.count > 0;
}

static void service_drop(struct service *service)
{
    if (!shared_drop(&service->shared))
        return;
    atom_drop(service->name);
    free(service);
}

void service_note_binding(struct core *core, struct ask *ask)
{
    if (!ask->service)
        return;
    ask->service->placed++;
    if (ask->vacancy)
        vacancy_fill(core, ask->vacancy);
    list_remove(&ask->in_service);
}

void service_leave(struct core *core, struct ask *ask)
{
    if (!ask->service)
        return;
    ask->service->placed -= ask->node && !ask->terminating;
    list_remove(&ask->in_service);
    if (ask->vacancy) {
        ask->vacancy->replacement = NULL;
        core->vacancies_changed = true;
    }
    service_drop(ask->service);
}

/* One who collects the room of pods that end did not count on a service's, unless it outranks it.
 */
static bool overlooks(const struct ask *replica, const struct ask *other)
{
    return other->is_hold && other->party->holding == HOLDING_COLLECTED &&
           other->priority <= replica->priority;
}

static bool has_room_for(const struct ask *ask)
{
    SCOPED(resources_clear) resources_t wanted = {0};
    resources_copy(&wanted, &ask->needs->request);
    LIST_EACH (other, &ask->node->asks, struct ask, member) {
        if (overlooks(ask, other))
            resources_add(&wanted, &other->needs->request, -1);
    }
    VEC_EACH (entry, &ask->needs->request) {
        if (resources_get(&wanted, entry->name) > node_free_amount(ask->node, entry->name))
            return false;
    }
    return !node_rules_judge(ask->needs->nodes, ask->node).cause;
}

/* Where a hold in place of the ask can be, without taking what is promised to others. A node with
 * no name keeps the quota alone, and NULL nothing. */
static struct node *find_room(struct core *core, struct ask *ask)
{
    ask_lift(core, ask, 1);
    bool has_quota = account_admits(ask->app, needs_charge(ask->needs), &(struct refusal){0}),
         has_room = has_room_for(ask);
    ask_lift(core, ask, -1);
    if (!has_quota)
        return NULL;
    return has_room ? ask->node : fleet_node(&core->fleet, core->fleet.nowhere);
}

void core_ask_expect_replacement(struct core *core, struct ask *ask, int64_t replicas)
{
    struct service *service = ask->service;
    if (!service || !ask->node || ask->app->gang ||
        service->placed - !ask->terminating + (int64_t)service->vacancies.count >= replicas)
        return;
    struct vacancy *vacancy = xmalloc(sizeof *vacancy);
    *vacancy = (struct vacancy){.service = service, .app = ask->app, .queued_ms = ask->queued_ms};
    shared_hold(&service->shared);
    ask->app->vacancies++;
    list_append(&core->vacancies, &vacancy->link);
    list_append(&service->vacancies, &vacancy->in_service);
    core->vacancies_changed = true;
    struct node *node = find_room(core, ask);
    if (node)
        vacancy->party = party_for_vacancy(core, vacancy, ask, node);
}

static struct ask *hold_of(const struct vacancy *vacancy)
{
    return vacancy->party ? vacancy->party->holds.items[0] : NULL;
}

void vacancy_find_holds(const struct vacancy *vacancy, asks_t *holds)
{
    size_t seen = 0;
    if (vacancy->party)
        VEC_PUSH(holds, hold_of(vacancy));
    LIST_EACH (other, &vacancy->service->vacancies, struct vacancy, in_service) {
        if (other != vacancy && seen++ == SHARED_HOLDS_MAX)
            break;
        if (other != vacancy && other->party)
            VEC_PUSH(holds, hold_of(other));
    }
}

void vacancy_find_collectors(const struct vacancy *vacancy, asks_t *holds)
{
    const struct ask *hold = hold_of(vacancy);
    if (!hold || !hold->node->present ||
        !resources_within(&vacancy->replacement->needs->request, &hold->needs->request))
        return;
    LIST_EACH (other, &hold->node->asks, struct ask, member) {
        if (overlooks(hold, other) && other->party != vacancy->replacement->party)
            VEC_PUSH(holds, other);
    }
}

static void vacancy_free(struct core *core, struct vacancy *vacancy)
{
    struct app *app = vacancy->app;
    if (vacancy->party)
        party_free(core, vacancy->party);
    if (vacancy->replacement) {
        vacancy->replacement->vacancy = NULL;
        list_append(&vacancy->service->waiting, &vacancy->replacement->in_service);
    }
    list_remove(&vacancy->link);
    list_remove(&vacancy->in_service);
    service_drop(vacancy->service);
    free(vacancy);
    if (--app->vacancies || app->ask_count)
        return;
    app_stop(core, app);
    if (app->is_released)
        core_app_free(core, app);
}

void vacancy_fill(struct core *core, struct vacancy *vacancy)
{
    asks_t holds = {0};
    if (vacancy->party)
        party_free(core, vacancy->party);
    vacancy_find_holds(vacancy, &holds);
    vacancy_free(core, vacancy);
    /* It may have taken some of what they held. */
    VEC_EACH (each, &holds) {
        struct ask *hold = *each;
        struct party *old = hold->party;
        struct vacancy *other = old->vacancy;
        /* A StatefulSet makes its pods one after another, so the next one's time begins now. */
        if (!other->replacement) {
            other->until_ms = 0;
            list_remove(&other->link);
            list_append(&core->vacancies, &other->link);
            core->vacancies_changed = true;
        }
        struct node *node = find_room(core, hold);
        if (node == hold->node)
            continue;
        old->vacancy = NULL;
        other->party = node ? party_for_vacancy(core, other, hold, node) : NULL;
        party_free(core, old);
    }
    VEC_CLEAR(&holds);
}

/* The newest, since an older one may be waiting for something else. A DaemonSet's is the one that
 * is for the same node. */
static struct ask *find_replacement(const struct vacancy *vacancy)
{
    const struct ask *hold = hold_of(vacancy);
    for (struct list_link *link = vacancy->service->waiting.last; link; link = link->previous) {
        struct ask *ask = CONTAINER_OF(link, struct ask, in_service);
        bool is_elsewhere = ask->conduct.daemon && hold && hold->node->present &&
                            !node_rules_select(ask->needs->nodes, hold->node);
        if (!ask->app->gang && !ask_has_holds(ask) && !is_elsewhere)
            return ask;
    }
    return NULL;
}

static void offer(struct core *core, struct vacancy *vacancy)
{
    struct ask *ask = vacancy->replacement = find_replacement(vacancy);
    if (!ask)
        return;
    ask->vacancy = vacancy;
    list_remove(&ask->in_service);
    ask_set_age(core, ask, MIN(ask->queued_ms, vacancy->queued_ms));
    party_for_ask(core, ask);
    ask_refile(core, ask);
}

static void expire(struct core *core, struct vacancy *vacancy)
{
    struct ask *ask = vacancy->replacement;
    vacancy_free(core, vacancy);
    if (!ask)
        return;
    /* A new node takes longer than this to boot, so it keeps the age unless that stops others. */
    if (ask->app->queue->spec.traits.strict)
        ask_set_age(core, ask, ask->created_ms);
    if (ask->party && !party_is_gang(ask->party) && !ask->party->holds.count && !ask->nominated)
        party_disband(core, ask->party);
}

void vacancies_review(struct core *core)
{
    if (core->vacancies_changed) {
        LIST_EACH (vacancy, &core->vacancies, struct vacancy, link) {
            if (!vacancy->until_ms)
                vacancy->until_ms = core->now_ms + REPLACEMENT_MS;
            if (!vacancy->replacement)
                offer(core, vacancy);
        }
    }
    core->vacancies_changed = false;
    LIST_EACH (vacancy, &core->vacancies, struct vacancy, link) {
        if (!core_has_come(core, vacancy->until_ms))
            break;
        expire(core, vacancy);
    }
}

static bool may_be_replacement(const struct core *core, const struct ask *ask)
{
    return ask->service && ask->service->placed && ask->service->restored < SHARED_HOLDS_MAX &&
           !ask->app->gang && !ask->nominated &&
           core->now_ms <
               ask->created_ms + MIN(ask->conduct.grace_ms, REPLACEMENT_MS) + REPLACEMENT_MS;
}

void services_restore(struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        LIST_EACH (ask, &app->waiting, struct ask, member) {
            if (!may_be_replacement(core, ask))
                continue;
            ask->service->restored++;
            if (!app->queue->spec.traits.strict)
                ask_set_age(core, ask, MIN(ask->queued_ms, ask->service->queued_ms));
            /* Those who were promised room before a restart are tried first. */
            atom_assign(&ask->nominated, core->fleet.nowhere);
        }
    }
}

void vacancies_clear(struct core *core)
{
    LIST_EACH (vacancy, &core->vacancies, struct vacancy, link)
        vacancy_free(core, vacancy);
    map_clear(&core->services);
}

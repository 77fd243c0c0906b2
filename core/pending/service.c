#include "core/pending/service.h"

#include "core/pending/state.h"

/* Each plan lifts them, so all of a large service's would cost the square of its size. */
enum { SHARED_RESERVATIONS_MAX = 16 };

void service_join(struct core *core, struct pod_info *pod, atom_t name)
{
    if (!name || !pod->app)
        return;
    atom_t key[] = {pod->namespace, name};
    struct service *service = SHARED_FIND(&core->services, key, sizeof key, struct service);
    if (!service) {
        service = xcalloc(1, sizeof *service);
        service->name = atom_hold(name);
        shared_add(&service->shared, &core->services, key, sizeof key);
    }
    pod->service = service;
    if (pod->node) {
        service->placed += !pod->terminating;
        if (!service->queued_ms || pod->queued_ms < service->queued_ms)
            service->queued_ms = pod->queued_ms;
        return;
    }
    list_append(&service->waiting, &pod->in_service);
    core->vacancies_changed |= service->vacancies.count > 0;
}

static void service_drop(struct service *service)
{
    if (!shared_drop(&service->shared))
        return;
    atom_drop(service->name);
    free(service);
}

void service_note_binding(struct core *core, struct pod_info *pod)
{
    if (!pod->service)
        return;
    pod->service->placed++;
    if (pod->vacancy)
        vacancy_fill(core, pod->vacancy);
    list_remove(&pod->in_service);
}

void service_leave(struct core *core, struct pod_info *pod)
{
    if (!pod->service)
        return;
    pod->service->placed -= pod->node && !pod->terminating;
    list_remove(&pod->in_service);
    if (pod->vacancy) {
        pod->vacancy->replacement = NULL;
        core->vacancies_changed = true;
    }
    service_drop(pod->service);
}

/* One who collects the room of pods that end did not count on a service's, unless it outranks it.
 */
static bool overlooks(const struct pod_info *replica, const struct pod_info *other)
{
    return other->is_reservation && other->unit->purpose == RESERVED_COLLECTED &&
           other->priority <= replica->priority;
}

static bool has_room_for(const struct pod_info *pod)
{
    SCOPED(resources_clear) resources_t wanted = {0};
    resources_copy(&wanted, &pod->requirements->request);
    LIST_EACH (other, &pod->node->pods, struct pod_info, member) {
        if (overlooks(pod, other))
            resources_add(&wanted, &other->requirements->request, -1);
    }
    VEC_EACH (entry, &pod->requirements->request) {
        if (resources_get(&wanted, entry->name) > node_free_amount(pod->node, entry->name))
            return false;
    }
    return !node_rules_judge(pod->requirements->nodes, pod->node).cause;
}

/* Where a hold in place of the ask can be, without taking what is promised to others. A node with
 * no name keeps the quota alone, and NULL nothing. */
static struct node *find_room(struct core *core, struct pod_info *pod)
{
    pod_info_lift(core, pod, 1);
    bool has_quota =
             account_admits(pod->app, requirements_charge(pod->requirements), &(struct refusal){0}),
         has_room = has_room_for(pod);
    pod_info_lift(core, pod, -1);
    if (!has_quota)
        return NULL;
    return has_room ? pod->node : nodes_node(&core->nodes, core->nodes.nowhere);
}

void core_pod_expect_replacement(struct core *core, struct pod_info *pod, int64_t replicas)
{
    struct service *service = pod->service;
    if (!service || !pod->node || pod->app->gang ||
        service->placed - !pod->terminating + (int64_t)service->vacancies.count >= replicas)
        return;
    struct vacancy *vacancy = xmalloc(sizeof *vacancy);
    *vacancy = (struct vacancy){.service = service, .app = pod->app, .queued_ms = pod->queued_ms};
    shared_hold(&service->shared);
    pod->app->vacancies++;
    list_append(&core->vacancies, &vacancy->link);
    list_append(&service->vacancies, &vacancy->in_service);
    core->vacancies_changed = true;
    struct node *node = find_room(core, pod);
    if (node)
        vacancy->unit = unit_for_vacancy(core, vacancy, pod, node);
}

static struct pod_info *reservation_of(const struct vacancy *vacancy)
{
    return vacancy->unit ? vacancy->unit->reservations.items[0] : NULL;
}

void vacancy_find_reservations(const struct vacancy *vacancy, pods_t *reservations)
{
    size_t seen = 0;
    if (vacancy->unit)
        VEC_PUSH(reservations, reservation_of(vacancy));
    LIST_EACH (other, &vacancy->service->vacancies, struct vacancy, in_service) {
        if (other != vacancy && seen++ == SHARED_RESERVATIONS_MAX)
            break;
        if (other != vacancy && other->unit)
            VEC_PUSH(reservations, reservation_of(other));
    }
}

void vacancy_find_collectors(const struct vacancy *vacancy, pods_t *reservations)
{
    const struct pod_info *reservation = reservation_of(vacancy);
    if (!reservation || !reservation->node->present ||
        !resources_within(&vacancy->replacement->requirements->request,
                          &reservation->requirements->request))
        return;
    LIST_EACH (other, &reservation->node->pods, struct pod_info, member) {
        if (overlooks(reservation, other) && other->unit != vacancy->replacement->unit)
            VEC_PUSH(reservations, other);
    }
}

static void vacancy_free(struct core *core, struct vacancy *vacancy)
{
    struct app *app = vacancy->app;
    if (vacancy->unit)
        unit_free(core, vacancy->unit);
    if (vacancy->replacement) {
        vacancy->replacement->vacancy = NULL;
        list_append(&vacancy->service->waiting, &vacancy->replacement->in_service);
    }
    list_remove(&vacancy->link);
    list_remove(&vacancy->in_service);
    service_drop(vacancy->service);
    free(vacancy);
    if (--app->vacancies || app->pod_count)
        return;
    app_stop(core, app);
    if (app->is_released)
        core_app_free(core, app);
}

void vacancy_fill(struct core *core, struct vacancy *vacancy)
{
    pods_t reservations = {0};
    if (vacancy->unit)
        unit_free(core, vacancy->unit);
    vacancy_find_reservations(vacancy, &reservations);
    vacancy_free(core, vacancy);
    /* It may have taken some of what they held. */
    VEC_EACH (each, &reservations) {
        struct pod_info *reservation = *each;
        struct scheduling_unit *old = reservation->unit;
        struct vacancy *other = old->vacancy;
        /* A StatefulSet makes its pods one after another, so the next one's time begins now. */
        if (!other->replacement) {
            other->until_ms = 0;
            list_remove(&other->link);
            list_append(&core->vacancies, &other->link);
            core->vacancies_changed = true;
        }
        struct node *node = find_room(core, reservation);
        if (node == reservation->node)
            continue;
        old->vacancy = NULL;
        other->unit = node ? unit_for_vacancy(core, other, reservation, node) : NULL;
        unit_free(core, old);
    }
    VEC_CLEAR(&reservations);
}

/* The newest, since an older one may be waiting for something else. A DaemonSet's is the one that
 * is for the same node. */
static struct pod_info *find_replacement(const struct vacancy *vacancy)
{
    const struct pod_info *reservation = reservation_of(vacancy);
    for (struct list_link *link = vacancy->service->waiting.last; link; link = link->previous) {
        struct pod_info *pod = CONTAINER_OF(link, struct pod_info, in_service);
        bool is_elsewhere = pod->disruption.daemon && reservation && reservation->node->present &&
                            !node_rules_select(pod->requirements->nodes, reservation->node);
        if (!pod->app->gang && !pod_info_has_reservations(pod) && !is_elsewhere)
            return pod;
    }
    return NULL;
}

static void offer(struct core *core, struct vacancy *vacancy)
{
    struct pod_info *pod = vacancy->replacement = find_replacement(vacancy);
    if (!pod)
        return;
    pod->vacancy = vacancy;
    list_remove(&pod->in_service);
    pod_info_set_age(core, pod, MIN(pod->queued_ms, vacancy->queued_ms));
    unit_for_pod(core, pod);
    pod_info_refile(core, pod);
}

static void expire(struct core *core, struct vacancy *vacancy)
{
    struct pod_info *pod = vacancy->replacement;
    vacancy_free(core, vacancy);
    if (!pod)
        return;
    /* A new node takes longer than this to boot, so it keeps the age unless that stops others. */
    if (pod->app->queue->spec.traits.strict)
        pod_info_set_age(core, pod, pod->created_ms);
    if (pod->unit && !unit_is_gang(pod->unit) && !pod->unit->reservations.count && !pod->nominated)
        unit_disband(core, pod->unit);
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

static bool may_be_replacement(const struct core *core, const struct pod_info *pod)
{
    return pod->service && pod->service->placed &&
           pod->service->restored < SHARED_RESERVATIONS_MAX && !pod->app->gang && !pod->nominated &&
           core->now_ms <
               pod->created_ms + MIN(pod->disruption.grace_ms, REPLACEMENT_MS) + REPLACEMENT_MS;
}

void services_restore(struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        LIST_EACH (pod, &app->waiting, struct pod_info, member) {
            if (!may_be_replacement(core, pod))
                continue;
            pod->service->restored++;
            if (!app->queue->spec.traits.strict)
                pod_info_set_age(core, pod, MIN(pod->queued_ms, pod->service->queued_ms));
            /* Those who were promised room before a restart are tried first. */
            atom_assign(&pod->nominated, core->nodes.nowhere);
        }
    }
}

void vacancies_clear(struct core *core)
{
    LIST_EACH (vacancy, &core->vacancies, struct vacancy, link)
        vacancy_free(core, vacancy);
    map_clear(&core->services);
}

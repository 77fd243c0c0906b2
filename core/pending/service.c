#include "core/pending/service.h"

#include "core/pending/state.h"

/* Each plan removes those that it may use, so a large service's would cost its size squared. */
enum { SHARED_RESERVATIONS_MAX = 16 };

/* Once a deleted replica needs no replacement, other plans may count on its room. */
static void count_arrival(struct core *core, struct service *service)
{
    service->placed++;
    core->plans_outdated =
        core->plans_outdated ||
        LIST_ANY(each, &core->leaving, struct pod_info_rare, leaving,
                 each->pod->service == service &&
                     each->pod->footprint.disruption->replicas == service->placed);
}

void service_join(struct core *core, struct pod_info *pod, atom_t name)
{
    if (!name || !pod->footprint.app)
        return;
    atom_t key[] = {pod->footprint.namespace, name};
    struct service *service = pod->service = SHARED_ENSURE(&core->services, key, struct service);
    if (!service->name) {
        service->namespace = atom_hold(key[0]);
        service->name = atom_hold(name);
    }
    if (pod->footprint.node) {
        if (!pod->footprint.terminating)
            count_arrival(core, service);
        if (!service->queued_ms || pod->queued_ms < service->queued_ms)
            service->queued_ms = pod->queued_ms;
        return;
    }
    list_append(&service->waiting, &pod_info_ensure_rare(pod)->in_service);
    core->vacancies_changed |= service->vacancies.count > 0;
}

static void service_drop(struct service *service)
{
    if (!shared_drop(&service->shared))
        return;
    atom_drop(service->namespace);
    atom_drop(service->name);
    free(service);
}

const struct service *service_find(const struct core *core, const char *namespace, const char *name)
{
    atom_t key[] = {atom_new(namespace), atom_new(name)};
    const struct service *service = map_get_bytes(&core->services, key, sizeof key);
    atom_drop(key[0]);
    atom_drop(key[1]);
    return service;
}

void service_note_binding(struct core *core, struct pod_info *pod)
{
    if (!pod->service)
        return;
    count_arrival(core, pod->service);
    if (pod_info_rare(pod)->vacancy)
        vacancy_fill(core, pod_info_rare(pod)->vacancy);
    list_remove(&pod->rare->in_service);
}

void service_leave(struct core *core, struct pod_info *pod)
{
    if (!pod->service)
        return;
    pod->service->placed -= pod->footprint.node && !pod->footprint.terminating;
    if (pod->rare)
        list_remove(&pod->rare->in_service);
    if (pod_info_rare(pod)->vacancy) {
        pod_info_rare(pod)->vacancy->replacement = NULL;
        core->vacancies_changed = true;
    }
    service_drop(pod->service);
}

static bool has_room_for(const struct footprint *replica)
{
    return node_room_for(replica->node, request_of(replica), NULL) &&
           !node_rules_judge(replica->requirements->nodes, replica->node).cause;
}

/* Where a reservation in place of the replica can be, without taking what others are promised: its
 * node, the node that keeps only quota, or NULL. */
static struct node *find_room(struct core *core, struct footprint *replica)
{
    size_t mark = undo_mark(core);
    try_remove(core, replica, REMOVE_ONLY);
    bool has_quota = account_admits(replica->app, charge_of(replica), NULL),
         has_room = has_room_for(replica);
    undo_to(core, mark);
    if (!has_quota)
        return NULL;
    return has_room ? replica->node : nodes_ensure(&core->nodes, core->nodes.nowhere);
}

static void reserve(struct core *core, struct vacancy *vacancy, const struct footprint *like,
                    struct node *node)
{
    struct scheduling_unit draft = {.purpose = RESERVED_FOR_REPLACEMENT};
    vacancy->unit = node ? unit_for_absent(core, &draft, like, like->requirements, node) : NULL;
    if (node)
        vacancy->unit->progress->vacancy = vacancy;
}

static struct vacancy *vacancy_new(struct core *core, const struct pod_info *pod, int64_t queued_ms)
{
    struct vacancy *vacancy = xmalloc(sizeof *vacancy);
    *vacancy = (struct vacancy){
        .service = pod->service, .app = pod->footprint.app, .queued_ms = queued_ms};
    shared_hold(&pod->service->shared);
    app_progress_ensure(vacancy->app)->vacancies++;
    list_append(&core->vacancies, &vacancy->link);
    list_append(&pod->service->vacancies, &vacancy->in_service);
    core->vacancies_changed = true;
    core->moves.cascade_version++;
    return vacancy;
}

struct vacancy *vacancy_restore(struct core *core, const struct pod_info *like, int64_t queued_ms,
                                int64_t until_ms)
{
    struct vacancy *vacancy = vacancy_new(core, like, queued_ms);
    vacancy->until_ms = until_ms;
    return vacancy;
}

void vacancy_reserve_again(struct core *core, struct vacancy *vacancy, const struct pod_info *like,
                           struct node *node)
{
    /* The volumes and devices of the pod that went are not known, so it gets none. */
    struct footprint room = like->footprint;
    room.requirements = requirements_base(room.requirements);
    room.kind = FOOTPRINT_TEMPLATE;
    room.storage = NULL;
    room.allocations = NULL;
    room.node = room.requirements->claims ? NULL : node;
    SCOPED(choices_clear) choices_t choices = {0};
    choices_find(&core->flavors, &room, &choices, NULL);
    struct requirements *only_quota = NULL;
    VEC_EACH (choice, &choices) {
        if (!account_admits(room.app, choice_charge(choice), NULL))
            continue;
        room.requirements = choice->assignment;
        if (room.node && has_room_for(&room)) {
            reserve(core, vacancy, &room, node);
            return;
        }
        only_quota = only_quota ? only_quota : choice->assignment;
    }
    room.requirements = only_quota;
    reserve(core, vacancy, &room,
            only_quota ? nodes_ensure(&core->nodes, core->nodes.nowhere) : NULL);
}

void core_pod_expect_replacement(struct core *core, struct pod_info *pod, int64_t replicas)
{
    struct service *service = pod->service;
    struct footprint *leaving = &pod->footprint;
    if (!service || !leaving->node || leaving->app->gang ||
        service->placed - !leaving->terminating + (int64_t)service->vacancies.count >= replicas)
        return;
    reserve(core, vacancy_new(core, pod, pod->queued_ms), leaving, find_room(core, leaving));
}

static struct footprint *room_of(const struct vacancy *vacancy)
{
    return vacancy->unit ? &unit_reservations(vacancy->unit)->items[0]->footprint : NULL;
}

const struct node *vacancy_node(const struct vacancy *vacancy)
{
    const struct footprint *room = room_of(vacancy);
    return room && room->node->present ? room->node : NULL;
}

/* A replacement may be larger than the pod that it replaces, so it may use a few of these too. */
static void find_siblings(const struct vacancy *vacancy, footprints_t *siblings)
{
    size_t seen = 0;
    LIST_EACH (other, &vacancy->service->vacancies, struct vacancy, in_service) {
        if (other != vacancy && seen++ == SHARED_RESERVATIONS_MAX)
            break;
        if (other != vacancy && other->unit)
            VEC_PUSH(siblings, room_of(other));
    }
}

void vacancy_find_usable(const struct vacancy *vacancy, footprints_t *usable)
{
    struct footprint *own = room_of(vacancy);
    if (own)
        VEC_PUSH(usable, own);
    find_siblings(vacancy, usable);
}

static void vacancy_free(struct core *core, struct vacancy *vacancy)
{
    struct app *app = vacancy->app;
    if (vacancy->unit)
        unit_free(core, vacancy->unit);
    if (vacancy->replacement) {
        vacancy->replacement->rare->vacancy = NULL;
        list_append(&vacancy->service->waiting, &vacancy->replacement->rare->in_service);
    }
    list_remove(&vacancy->link);
    list_remove(&vacancy->in_service);
    service_drop(vacancy->service);
    free(vacancy);
    core->moves.cascade_version++;
    if (--app->progress->vacancies || (app->pod_count && (app->has_run || app_placed(app)->count)))
        return;
    app_stop(core, app);
    if (app->is_released && !app->pod_count)
        core_app_free(core, app);
}

void vacancy_fill(struct core *core, struct vacancy *vacancy)
{
    SCOPED_VEC footprints_t siblings = {0};
    find_siblings(vacancy, &siblings);
    vacancy_free(core, vacancy);
    VEC_EACH (room, &siblings) {
        struct scheduling_unit *old = as_reservation(*room)->unit;
        struct vacancy *other = old->progress->vacancy;
        /* A StatefulSet makes its pods one after another, so the next one's time begins now. */
        if (!other->replacement) {
            other->until_ms = 0;
            list_remove(&other->link);
            list_append(&core->vacancies, &other->link);
            core->vacancies_changed = true;
        }
        /* The replacement may have taken some of this one's room or quota. */
        struct node *node = find_room(core, *room);
        if (node == (*room)->node)
            continue;
        old->progress->vacancy = NULL;
        reserve(core, other, *room, node);
        unit_free(core, old);
    }
}

bool service_pod_is_nominated(const struct core *core, const struct pod_info *pod)
{
    return core_pod_nomination(pod) ||
           (pod_info_rare(pod)->nominated && pod_info_rare(pod)->nominated != core->nodes.nowhere);
}

/* The newest waiting pod, since an older one may be waiting for something else. A DaemonSet's is
 * the one that is for the same node. */
static struct pod_info *find_replacement(const struct core *core, const struct vacancy *vacancy)
{
    const struct footprint *room = room_of(vacancy);
    for (struct list_link *link = vacancy->service->waiting.last; link; link = link->previous) {
        struct pod_info *pod = CONTAINER_OF(link, struct pod_info_rare, in_service)->pod;
        bool is_elsewhere = pod->footprint.disruption->daemon && room && room->node->present &&
                            !node_rules_select(pod->footprint.requirements->nodes, room->node);
        if (!pod->footprint.app->gang && !pod_has_reservations(pod) && !is_elsewhere &&
            !service_pod_is_nominated(core, pod))
            return pod;
    }
    return NULL;
}

static void offer(struct core *core, struct vacancy *vacancy)
{
    struct pod_info *pod = vacancy->replacement = find_replacement(core, vacancy);
    if (!pod)
        return;
    pod->rare->vacancy = vacancy;
    list_remove(&pod->rare->in_service);
    pod_info_set_age(core, pod, MIN(pod->queued_ms, vacancy->queued_ms));
    unit_for_pod(core, pod);
    pod_info_requeue(core, pod);
}

static void expire(struct core *core, struct vacancy *vacancy)
{
    struct pod_info *pod = vacancy->replacement;
    vacancy_free(core, vacancy);
    if (!pod)
        return;
    /* A new node takes longer to boot, so the pod keeps the age, unless that would stop others. */
    if (pod->footprint.app->queue->spec.traits.strict)
        pod_info_set_age(core, pod, pod->footprint.created_ms);
    if (pod->unit && !pod->unit->is_gang && !unit_reservations(pod->unit)->count &&
        !pod_info_rare(pod)->nominated)
        unit_release(core, pod->unit);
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
        if (!core_wait_until(core, vacancy->until_ms))
            break;
        expire(core, vacancy);
    }
}

static bool may_be_replacement(const struct core *core, const struct pod_info *pod)
{
    const struct footprint *own = &pod->footprint;
    int64_t window_ms = MIN(own->disruption->grace_ms, REPLACEMENT_MS) + REPLACEMENT_MS;
    return pod->service && pod->service->placed && !pod->service->vacancies.count &&
           pod->service->restored < SHARED_RESERVATIONS_MAX && !own->app->gang &&
           !pod_info_rare(pod)->nominated && core->now_ms < own->created_ms + window_ms;
}

void services_restore(struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_WAITING (pod, app) {
            if (!may_be_replacement(core, pod))
                continue;
            pod->service->restored++;
            if (!app->queue->spec.traits.strict)
                pod_info_set_age(core, pod, MIN(pod->queued_ms, pod->service->queued_ms));
            /* Nominated pods are tried first. Its node is unknown, so it gets one that never is. */
            pod_info_nominate(pod, core->nodes.nowhere);
        }
    }
}

void vacancies_clear(struct core *core)
{
    LIST_EACH (vacancy, &core->vacancies, struct vacancy, link)
        vacancy_free(core, vacancy);
    map_clear(&core->services);
}

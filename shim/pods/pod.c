#include "shim/pods/pod.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/apps/pod_group.h"
#include "shim/devices/claim_user.h"
#include "shim/pods/binding.h"
#include "shim/pods/cleanup.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/disruption.h"
#include "shim/pods/eviction.h"
#include "shim/pods/foreign.h"
#include "shim/pods/inherited.h"
#include "shim/pods/membership.h"
#include "shim/pods/preference.h"
#include "shim/pods/rank.h"
#include "shim/pods/surge.h"
#include "shim/pods/termination.h"
#include "shim/pods/time_limit.h"
#include "shim/store/namespace_limit.h"
#include "shim/volumes/pod_volumes.h"

const struct handler pod_handler = {HANDLER_OF(struct pod), pod_read,          pod_clear, NULL,
                                    pod_compose_status,     pod_status_written};

static void join(struct shim *shim, struct pod *pod)
{
    if (!pod->first_seen_ms) {
        pod->first_seen_ms = shim->now_ms;
        pod->nominated = atom_hold(pod->facts.nominated);
    }
    if (pod->facts.node || !pod_is_live(pod))
        binding_end(shim, pod);
    pod_claims_follow(shim, pod);
    if (pod->object.gone) {
        application_withdraw(shim, pod);
        return;
    }
    foreign_assess(shim, pod);
    inherited_assess(shim, pod);
    if (!pod->facts.is_demand)
        membership_update(shim, pod);
    if (!pod_is_charged_to_queue(shim, pod)) {
        application_leave(shim, pod);
        if (pod->facts.node)
            atom_assign(&pod->charged_queue, NULL);
        return;
    }
    application_join(shim, pod);
    if (!pod->facts.node || !pod_record(pod)->queue)
        return;
    if (!pod->charged_queue)
        pod->charged_queue = atom_hold(pod_record(pod)->queue);
    if (!pod->flavors.count)
        labels_copy(&pod->flavors, &pod->facts.common->flavors);
}

static struct pod *owner_yet_to_join(const struct shim *shim, const struct pod *pod)
{
    struct pod *owner =
        pod_is_controlled_by_pod(pod)
            ? owner_find(&shim->store, pod->object.namespace, &pod->facts.common->owner)
            : NULL;
    return owner && owner->object.dirty.position && owner->progress == TO_JOIN ? owner : NULL;
}

/* The pods that control this one join first, since it follows them. Such a chain may be long or
 * form a loop. */
void pod_join(struct shim *shim, struct pod *pod)
{
    if (pod->progress == JOINED)
        return;
    VEC(struct pod *) chain = {0};
    for (struct pod *each = pod; each; each = owner_yet_to_join(shim, each)) {
        each->progress = JOINING;
        VEC_PUSH(&chain, each);
    }
    for (size_t i = chain.count; i-- > 0;) {
        join(shim, chain.items[i]);
        chain.items[i]->progress = JOINED;
    }
    VEC_CLEAR(&chain);
}

void pod_join_again(struct shim *shim, struct pod *pod)
{
    if (pod->progress == JOINED) {
        worklist_remove(&shim->store.dirty[KIND_POD], &pod->object.dirty);
        pod->progress = TO_JOIN;
    }
    store_touch(&shim->store, &pod->object);
}

struct app *pod_app(const struct pod *pod)
{
    return pod->job_gang && pod->job_gang->app ? pod->job_gang->app : pod->application->app;
}

static int32_t priority_of(const struct shim *shim, const struct pod *pod)
{
    int32_t own = pod->facts.common->priority;
    pod_group_lend_priority(shim, pod, &own);
    return kueue_priority_of(shim, pod, own);
}

struct pod_info_spec pod_info_spec_of(const struct shim *shim, struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    const struct job_gang *job = pod_job_gang(pod);
    bool was_demand = text_equal(facts->reason, reason_names[REASON_UNSCHEDULABLE]) ||
                      text_equal(facts->reason, reason_names[REASON_WAITING_FOR_NODES]);
    int32_t rank = pod_rank(shim, pod);
    struct time_limit limit = pod_time_limit(shim, pod);
    struct disruption disruption = pod_disruption(shim, pod);
    disruption.never_ends &= !limit.run_ms && !limit.stops_at_ms;
    return (struct pod_info_spec){
        .flavors = &pod->flavors,
        .controller = facts->common->controller,
        .service = pod->application ? pod_service(shim, pod) : NULL,
        .waits_for_preferred = pod->in_prefer_wait && !pod_node(pod),
        .node = pod_node(pod),
        .namespace = pod->object.namespace,
        .name = pod->object.name,
        .labels = facts->labels,
        .requirements = claim_user_requirements(pod->claims, facts),
        .allocations = pod->claims ? pod->claims->allocations : NULL,
        .storage = pod->storage,
        .priority = job ? job->priority : priority_of(shim, pod),
        .terminating = facts->terminating,
        .created_ms = job ? job->created_ms : facts->created_ms,
        .unschedulable_since_ms = was_demand ? facts->reason_since_ms : 0,
        .pod_set = pod_set_name_of(pod),
        .has_rank = rank >= 0,
        .rank = rank,
        .disruption = disruption,
        .limit = limit,
        .nominated = pod->info || pod_node(pod) ? NULL : pod->nominated,
        .owner = pod,
    };
}

void pod_touch(struct shim *shim, void *pod)
{
    store_touch(&shim->store, &((struct pod *)pod)->object);
}

static void stop_waiting(struct timer *timer, void *context)
{
    pod_touch(context, CONTAINER_OF(timer, struct pod_rare, wait_timer)->pod);
}

bool pod_waits_until(struct shim *shim, struct pod *pod, int64_t until_ms)
{
    if (shim->now_ms < until_ms)
        timer_set(&shim->timers, &pod_ensure_rare(pod)->wait_timer, until_ms, stop_waiting);
    return shim->now_ms < until_ms;
}

bool pod_is_within_limits(struct shim *shim, struct pod *pod)
{
    return namespace_limit_request(shim, &pod->limit_usage,
                                   &(struct limit_request){pod->object.namespace,
                                                           &pod->facts.common->requirements, 1,
                                                           .call_back = pod_touch, .holder = pod});
}

/* Returns a reference to requirements that only take the same room: the ports, the devices and the
 * resources in `known`. */
static struct requirements *requirements_strip(struct requirements_table *table,
                                               const struct requirements *requirements,
                                               const resources_t *known)
{
    struct requirements draft = {.claims = requirements->claims};
    if (draft.claims) {
        shared_hold(&draft.claims->shared);
        resources_copy(&draft.charge, &requirements->charge);
    }
    VEC_EACH (entry, &requirements->request) {
        if (resources_find(known, entry->name))
            resources_set(&draft.request, entry->name, entry->amount);
    }
    VEC_EACH (port, &requirements->ports)
        VEC_PUSH(&draft.ports, {atom_hold(port->ip), atom_hold(port->protocol), port->number});
    return requirements_intern(table, &draft, &(struct node_rules){0});
}

/* Returns a reference to what the core gets in place of the pod's own requirements, or NULL. */
static struct requirements *amend_requirements(struct shim *shim, struct pod *pod)
{
    struct requirements_table *table = &shim->store.sharing.requirements;
    const struct requirements *own = claim_user_requirements(pod->claims, &pod->facts);
    /* A tenant can put a pod on a node itself. The pod takes room there even if it is over its
     * namespace's limits, so the core gets it without the costly parts. */
    if (pod_node(pod) && !pod_is_within_limits(shim, pod))
        return requirements_strip(table, own, core_capacity(shim->core));
    const struct pod_group *group = pod_group_of(shim, pod);
    const struct topology_request *topology =
        group && group->facts.topology_key
            ? &(struct topology_request){TOPOLOGY_REQUIRED, group->facts.topology_key}
            : pod_exclusive_topology(shim, pod);
    return topology ? requirements_with_topology(table, own, topology) : NULL;
}

static void give_to_core(struct shim *shim, struct pod *pod, struct app *app)
{
    struct requirements *amended = amend_requirements(shim, pod);
    struct pod_info_spec spec = pod_info_spec_of(shim, pod);
    spec.app = app;
    spec.requirements = amended ? amended : spec.requirements;
    IN_CORE(shim, pod->info = core_pod_put(shim->core, pod->info, &spec));
    requirements_drop(amended);
    if (core_pod_flavors(pod->info)->count > pod->flavors.count)
        labels_copy(&pod->flavors, core_pod_flavors(pod->info));
}

static void take_from_core(struct shim *shim, struct pod *pod)
{
    IN_CORE(shim, core_pod_free(shim->core, pod->info));
    pod->info = NULL;
    atom_assign(&pod->nominated, NULL);
}

static struct app *app_to_charge(struct shim *shim, struct pod *pod)
{
    const struct application *application = pod->application;
    if (!application)
        return NULL;
    const struct record *own = pod_record(pod);
    bool follows = application->record->cluster_queue && !pod_rare(pod)->stray_app &&
                   (!own->queue || own->cluster_queue == application->record->cluster_queue);
    if (application->pinned && (!pod->charged_queue || follows))
        atom_assign(&pod->charged_queue, application->record->queue);
    if (!pod->charged_queue || pod->charged_queue == application->record->queue)
        return pod_app(pod);
    if (!pod_rare(pod)->stray_app) {
        const struct identity *who = own->who.user ? &own->who : &application->record->who;
        IN_CORE(shim, pod_ensure_rare(pod)->stray_app =
                          core_app_new(shim->core, &(struct app_spec){.name = pod->object.key,
                                                                      .queue = pod->charged_queue,
                                                                      .restored = true,
                                                                      .user = who->user,
                                                                      .groups = &who->groups}));
    }
    return pod_rare(pod)->stray_app;
}

static void apply_waiting(struct shim *shim, struct pod *pod)
{
    if (pod_is_held_back(shim, pod))
        take_from_core(shim, pod);
    else
        give_to_core(shim, pod, pod_app(pod));
}

void pod_apply(struct shim *shim, struct pod *pod)
{
    pod->progress = TO_JOIN;
    if (pod->rare)
        timer_cancel(&shim->timers, &pod->rare->wait_timer);
    pod_volumes_refresh(shim, pod);
    binding_review(shim, pod);
    pod_time_apply(shim, pod);
    pod_claims_refresh(shim, pod);
    /* An operator that stops a victim gives it its whole grace period, which a reclaim has cut. */
    if (pod->facts.terminating && pod_rare(pod)->grace_ms)
        eviction_insist(shim, pod);
    if (pod->facts.terminating)
        eviction_confirm(shim, pod);
    if (pod_node(pod))
        give_to_core(shim, pod, pod_is_lost(shim, pod) ? NULL : app_to_charge(shim, pod));
    surge_review(shim, pod);
    preference_review(shim, pod);
    if (!pod_node(pod))
        apply_waiting(shim, pod);

    if (pod->facts.node)
        pod_set_reason(shim, pod, REASON_NONE, NULL);
    cleanup_review(shim, pod);
    demand_pods_review(shim, pod);
    pod_group_note_pod(shim, pod);
    if (pod->application) {
        application_count(shim, pod);
        if (pod_may_need_status(pod))
            outbox_report(shim, &pod->object, pod_node(pod) ? 0 : outbox_reason_delay_ms(shim));
    }
}

void pod_retire(struct shim *shim, struct pod *pod)
{
    pod->progress = TO_JOIN;
    if (pod->rare)
        timer_cancel(&shim->timers, &pod->rare->wait_timer);
    take_from_core(shim, pod);
    namespace_limit_release(shim, &pod->limit_usage);
    if (pod->rare) {
        IN_CORE(shim, core_app_free(shim->core, pod->rare->stray_app));
        pod->rare->stray_app = NULL;
    }
    pod_volumes_release(shim, pod);
    claim_user_free(shim, &pod->claims);
    eviction_end(shim, pod);
    surge_review(shim, pod);
    pod_set_reason(shim, pod, REASON_NONE, NULL);
    preference_end(shim, pod);
    demand_pods_review(shim, pod);
    pod_group_note_pod(shim, pod);
    if (!pod->object.gone) {
        cleanup_review(shim, pod);
        if (pod->application)
            application_count(shim, pod);
        return;
    }
    const struct shim_observer *observer = shim->options.observer;
    if (observer)
        observer->pod_gone(pod, observer->context);
    application_leave(shim, pod);
    membership_end(shim, pod);
    atom_drop(pod->charged_queue);
    labels_clear(&pod->flavors);
    free(pod->rare);
    pod->rare = NULL;
}

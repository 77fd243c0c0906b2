#include "shim/pods/termination.h"

#include "shim/apps/application.h"
#include "shim/apps/related_objects.h"
#include "shim/pods/disruption.h"

/* Returns the reference to the pod's Deployment, StatefulSet or DaemonSet, or NULL. */
static const struct owner_reference *service_of(const struct shim *shim, const struct pod *pod)
{
    const struct owner_reference *own = &pod->facts.common->owner;
    if (!own->name || own->kind != KIND_REPLICA_SET)
        return own->name && (own->kind == KIND_STATEFUL_SET || own->kind == KIND_DAEMON_SET) ? own
                                                                                             : NULL;
    const struct owner *set = owner_find(&shim->store, pod->object.namespace, own);
    return set && set->facts->owner.name && set->facts->owner.kind == KIND_DEPLOYMENT
               ? &set->facts->owner
               : NULL;
}

atom_t pod_service(const struct shim *shim, const struct pod *pod)
{
    const struct owner_reference *service = service_of(shim, pod);
    if (!service)
        return NULL;
    return service->kind == KIND_DEPLOYMENT ? service->name : pod->facts.common->controller;
}

int64_t pod_replicas_wanted(const struct shim *shim, const struct pod *pod)
{
    const struct owner_reference *service = service_of(shim, pod);
    const struct owner *owner =
        service ? owner_find(&shim->store, pod->object.namespace, service) : NULL;
    if (!owner || service->kind != KIND_DAEMON_SET)
        return owner ? owner->facts->replicas : 0;
    return owner->facts->replicas && core_node_labels(shim->core, pod->facts.node) ? INT64_MAX : 0;
}

static void expect_replacement(struct shim *shim, struct pod *pod)
{
    /* The room of monoq's own victims is already reserved for their beneficiary. */
    if (!pod->info || !pod->facts.node || pod_rare(pod)->leaves_by_ms || shim->closing ||
        shim->options.standby || pod->is_foreign)
        return;
    int64_t replicas = pod_replicas_wanted(shim, pod);
    IN_CORE(shim, core_pod_expect_replacement(shim->core, pod->info, replicas));
}

static void end_grace(struct timer *timer, void *context)
{
    pod_touch(context, CONTAINER_OF(timer, struct pod_rare, grace_timer)->pod);
}

/* The gang's oldest pod may have to record that a member was lost. */
static void report_gang_leader(struct shim *shim, const struct pod *pod)
{
    struct pod *leader = pod->application ? application_leader(pod->application) : NULL;
    if (leader && leader != pod && pod->application->is_gang && !shim->closing)
        outbox_report(shim, &leader->object, 0);
}

void termination_review(struct shim *shim, struct pod *pod)
{
    bool is_stopping = pod_is_live(pod) && pod->facts.terminating && pod->facts.node;
    if (!pod_is_live(pod) || pod_is_lost(shim, pod))
        expect_replacement(shim, pod);
    if (!pod_is_live(pod) || is_stopping)
        report_gang_leader(shim, pod);
    if (!is_stopping && !pod->rare)
        return;
    struct pod_rare *rare = pod_ensure_rare(pod);
    timer_cancel(&shim->timers, &rare->grace_timer);
    list_remove(&rare->overdue);
    if (is_stopping && pod->facts.deleted_ms > shim->now_ms)
        timer_set(&shim->timers, &rare->grace_timer, pod->facts.deleted_ms, end_grace);
    else if (is_stopping)
        list_append(&shim->overdue, &rare->overdue);
}

void terminations_note_node(struct shim *shim, atom_t node)
{
    LIST_EACH (rare, &shim->overdue, struct pod_rare, overdue) {
        if (rare->pod->facts.node == node)
            pod_touch(shim, rare->pod);
    }
}

#include "shim/pods/foreign.h"

#include "shim/apps/governance.h"
#include "shim/apps/takeover.h"

/* Within this time, a scheduler that is running has bound a pod or said why not. */
enum { SILENCE_MS = 5 * SECOND_MS };

/* Whether the pod was created with a record, which may be forged. While monoq leads, it sees every
 * new pod before it writes a record on it. */
static bool brought_its_record(const struct shim *shim, const struct pod *pod)
{
    return pod->facts.came_with_record && shim->deciding_since_ms && !shim->options.standby &&
           pod->facts.created_ms > shim->deciding_since_ms &&
           shim_governs(shim, pod->object.namespace);
}

void foreign_assess(struct shim *shim, struct pod *pod)
{
    bool names_another = !shim_takes_scheduler(shim, pod->facts.common->scheduler);
    pod->is_foreign = names_another && !takeover_inherits(shim, pod);
    pod->needs_confirmed_record = names_another || brought_its_record(shim, pod);
}

/* A kubelet never runs a mirror pod's containers, and a demand pod has no node, so a tenant gains
 * nothing by passing for either. */
static bool is_exempt(const struct pod *pod)
{
    return pod->facts.common->is_mirror || pod->facts.is_demand;
}

static bool is_governed(const struct shim *shim, const struct pod *pod)
{
    return !is_exempt(pod) && shim_governs(shim, pod->object.namespace);
}

bool pod_is_charged_to_queue(const struct shim *shim, const struct pod *pod)
{
    if (pod->is_foreign)
        return pod->facts.node && is_governed(shim, pod);
    return !is_exempt(pod);
}

void foreign_watch_waiting(struct shim *shim, struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    if (pod->told_unscheduled || facts->reason || facts->nominated || facts->gated ||
        facts->terminating || !is_governed(shim, pod) ||
        pod_waits_until(shim, pod, pod->first_seen_ms + SILENCE_MS))
        return;
    pod->told_unscheduled = true;
    outbox_event(shim, &pod->object, EVENT_WARNING, "OtherScheduler",
                 "The pod's schedulerName is %.253s, and no such scheduler has taken it up. Create "
                 "it with schedulerName: %s, or have that name added to monoq's scheduler_names",
                 facts->common->scheduler, shim->policy->scheduler_names.items[0]);
}

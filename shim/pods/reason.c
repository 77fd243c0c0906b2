/* Says why a pod waits, from the core's reason and what only the shim knows. */
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/pod_group.h"
#include "shim/devices/claim_user.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/preference.h"

enum reason reason_of_wait(enum wait_reason wait)
{
    static const enum reason reasons[] = {
        [WAIT_UNSCHEDULABLE] = REASON_UNSCHEDULABLE,
        [WAIT_OVER_QUOTA] = REASON_OVER_QUOTA,
        [WAIT_IN_LINE] = REASON_WAITING_IN_LINE,
        [WAIT_FOR_GANG] = REASON_WAITING_FOR_GANG,
        [WAIT_FOR_ADMISSION] = REASON_WAITING_FOR_ADMISSION,
    };
    return reasons[wait];
}

void pod_set_reason(struct shim *shim, struct pod *pod, enum reason reason, const char *message)
{
    bool is_new = pod->reason != reason;
    pod->reason = reason;
    if ((atom_assign(&pod->message, message) || is_new) && reason) {
        outbox_report(shim, &pod->object, outbox_reason_delay_ms(shim));
        pod_group_note_pod(shim, pod);
    }
}

enum reason pod_reason_of_wait(const struct pod *pod, enum wait_reason wait)
{
    if (wait != WAIT_UNSCHEDULABLE || (!pod->in_prefer_wait && !core_pod_demand(pod->info)))
        return reason_of_wait(wait);
    return pod->in_prefer_wait ? REASON_WAITING_FOR_PREFERRED : REASON_WAITING_FOR_NODES;
}

char *pod_describe_reason(const struct pod *pod, enum wait_reason reason, const char *message)
{
    if (pod_reason_of_wait(pod, reason) == REASON_WAITING_FOR_PREFERRED)
        return preference_describe_wait(&pod_rare(pod)->prefer_wait_timer, message);
    bool is_surge = reason == WAIT_OVER_QUOTA && pod->facts.common->owner.name &&
                    pod->facts.common->owner.kind == KIND_REPLICA_SET &&
                    core_app_has_predecessor(pod->application->app);
    return xasprintf("%s%s", message,
                     is_surge ? "; the rollout waits, since its old pods hold the quota that this "
                                "surge pod needs: raise maxUnavailable or the quota"
                              : "");
}

void pod_take_reason(void *owner, enum wait_reason reason, atom_t message, void *context)
{
    struct pod *pod = owner;
    if (atom_assign(&pod->nominated, core_pod_nomination(pod->info)))
        outbox_report(context, &pod->object, 0);
    /* Keep the reason why the pod's own Binding failed, which says more than that its gang
     * waits. */
    if (pod->binding == BINDING_BACKOFF)
        return;
    SCOPED_TEXT char *text = pod_describe_reason(pod, reason, message);
    /* Its job may have to queue again for the checks. */
    if (reason == WAIT_FOR_ADMISSION && pod->job_gang && !text_equal(pod->message, text))
        job_gang_touch(context, pod->job_gang);
    pod_set_reason(context, pod, pod_reason_of_wait(pod, reason), text);
    if (reason == WAIT_UNSCHEDULABLE)
        pod_claims_note_unschedulable(context, pod);
    demand_pods_review(context, pod);
    /* The oldest member has the demand pods of the absent ones, and there is now one fewer of
     * those. */
    struct pod *oldest =
        pod_job_gang(pod) ? job_gang_leader(pod->job_gang) : application_leader(pod->application);
    if (oldest && oldest != pod && pod->application->is_gang &&
        pod_rare(oldest)->demand.limit_usage)
        demand_pods_review(context, oldest);
}

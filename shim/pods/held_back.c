/* Finds the reasons to keep a waiting pod out of the core, where it then reserves neither room nor
 * quota. */
#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/apps/pod_group.h"
#include "shim/apps/takeover.h"
#include "shim/devices/claim_user.h"
#include "shim/pods/disruption.h"
#include "shim/pods/foreign.h"
#include "shim/pods/inherited.h"
#include "shim/pods/pod_updates.h"
#include "shim/pods/time_limit.h"
#include "shim/pods/unreadable.h"
#include "shim/store/namespace_limit.h"

void describe_hold(const struct object *bearer, struct buffer *message)
{
    buffer_printf(message, "it is held until the annotation " HOLD " is removed from %s %s",
                  kinds[bearer->kind].name, bearer->name);
}

static enum reason find_gate(const struct shim *shim, const struct pod *pod,
                             const struct inheritance *owners, struct buffer *message)
{
    atom_t own = pod->facts.common->admission_gate;
    const struct object *bearer = own ? &pod->object : owners->gated;
    const struct job *job = job_above(shim, pod);
    const struct object *held = job && job->facts.hold == HOLD_ON ? &job->object : NULL;
    if (held || pod->facts.common->is_held) {
        describe_hold(held ? held : &pod->object, message);
        return REASON_WAITING_FOR_ADMISSION;
    }
    if (takeover_was_missed(shim, pod)) {
        buffer_add(message, "it was created while Kueue was away, so Kueue cannot admit it to its "
                            "LocalQueue; delete the pod, and create it again");
        return REASON_WAITING_FOR_ADMISSION;
    }
    if (!bearer || shim->policy->leave_to_kueue)
        return REASON_NONE;
    SCOPED_TEXT char *gate = kueue_describe_gate(text_or(own, owners->admission_gate), bearer);
    buffer_add(message, gate);
    return REASON_WAITING_FOR_ADMISSION;
}

static enum reason find_pause(struct shim *shim, struct pod *pod, struct buffer *message)
{
    const struct application *application = pod->application;
    /* Only a drain stops a job that is under way. Its later stages would otherwise wait for ever,
     * while the earlier ones keep their room. */
    if (pod_is_admitted_with_job(pod) && kueue_stop_of(shim, application) != STOP_DRAIN) {
        kueue_warn_of_ignored(shim, pod);
        return REASON_NONE;
    }
    enum reason reason = kueue_check_pod(shim, pod, message);
    if (reason)
        return reason;
    if (kueue_stop_of(shim, application)) {
        kueue_describe_stop(shim, application, message);
        return REASON_WAITING_IN_LINE;
    }
    const struct job *job = job_of(shim, pod);
    if (!job || !job->holds_pods)
        return REASON_NONE;
    if (job->reason && !job->facts.is_suspended) {
        buffer_add(message, job->message);
        return job->reason;
    }
    buffer_printf(message, "its %s is suspended", kinds[job->object.kind].name);
    return REASON_WAITING_IN_LINE;
}

static enum reason find_limit(struct shim *shim, struct pod *pod, struct buffer *message)
{
    const struct job_gang *job = pod_job_gang(pod) ? pod->job_gang : gang_state_of(pod)->further;
    const char *limit = text_or(
        pod->facts.common->excess,
        namespace_limit_refusal(job ? job->limit_usage
                                    : application_progress(pod->application)->gang_limit_usage));
    if (!limit && !pod_is_within_limits(shim, pod))
        limit = namespace_limit_refusal(pod->limit_usage);
    if (limit)
        buffer_printf(message, OVER_LIMIT "%s", limit);
    return limit ? REASON_UNSUPPORTED : REASON_NONE;
}

static const char *find_unsupported_of_kueue(const struct shim *shim, const struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    if (shim->policy->leave_to_kueue)
        return NULL;
    if (common->requirements->topology.slices.count &&
        !(pod->application->is_gang && pod_set_name_of(pod)))
        return KUEUE "podset-slice-required-topology or its constraints, since the pod is in no "
                     "gang; queue its job whole, or declare a gang";
    return common->unsupported_of_kueue;
}

/* A claim comes a moment after its pod, which is no cause for a report. A gang of plain pods must
 * know of the member meanwhile, or it could start without the member's devices. */
static bool awaits_claim(struct shim *shim, struct pod *pod)
{
    return pod->claims && pod->claims->awaits_claim && !pod->info &&
           (!pod->application->is_gang || pod_job_gang(pod)) &&
           pod_waits_until(shim, pod, pod->first_seen_ms + shim->cluster->lag_ms);
}

bool pod_is_held_back(struct shim *shim, struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    if (pod->is_foreign)
        foreign_watch_waiting(shim, pod);
    if (!pod->application || facts->terminating || pod_waits_at_gate(pod) ||
        facts->common->is_placeholder) {
        inherited_warn_of_gate(shim, pod);
        pod_set_reason(shim, pod, REASON_NONE, NULL);
        return true;
    }
    /* Watches are not in step with each other, so wait briefly for a missing owner, which may have
     * an admission gate. */
    struct inheritance owners = pod_owners(shim, pod);
    if (owners.incomplete && pod_waits_until(shim, pod, pod->first_seen_ms + shim->cluster->lag_ms))
        return true;
    SCOPED_BUFFER struct buffer message = {0};
    enum reason reason = unreadable_check(shim, pod->application, facts, &message);
    /* A group that is still to come may name the queue. */
    if (!reason)
        reason = pod_group_check_pod(shim, pod, &message);
    if (!reason)
        reason = application_check_pod(shim, pod, &owners, &message);
    if (!reason)
        reason = pod_time_check(shim, pod, &message);
    const char *unsupported =
        text_or(facts->common->unsupported, find_unsupported_of_kueue(shim, pod));
    unsupported = text_or(unsupported, pod->claims ? pod->claims->unsupported : NULL);
    if (!reason && (pod->object.fault || unsupported)) {
        reason = REASON_UNSUPPORTED;
        buffer_printf(&message, "monoq cannot %s %s", pod->object.fault ? "read" : "honour",
                      text_or(pod->object.fault, unsupported));
    }
    if (!reason)
        reason = find_gate(shim, pod, &owners, &message);
    if (!reason)
        reason = find_pause(shim, pod, &message);
    if (!reason && pod_awaits_updates(shim, pod)) {
        reason = REASON_WAITING_FOR_ADMISSION;
        buffer_add(&message, "monoq is adding the labels and tolerations of its admission checks");
    }
    if (!reason)
        reason = find_limit(shim, pod, &message);
    if (!reason && awaits_claim(shim, pod))
        return true;
    /* A gang member whose Bindings keep failing goes to the core, or the gang would run without
     * it. */
    if (!reason && pod->binding == BINDING_BACKOFF)
        return !pod->application->is_gang || !pod_disruption(shim, pod).cannot_bind;
    /* A reason that the core gave stands until the core gives another. */
    if (reason || !pod->info)
        pod_set_reason(shim, pod, reason, message.data);
    return reason || !pod->application->app;
}

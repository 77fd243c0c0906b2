/* Says why a job waits. */
#include "base/text.h"
#include "shim/apps/pod_group.h"
#include "shim/jobs/job.h"
#include "shim/jobs/workload.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/preference.h"

/* The least time between two Events that give the same reason. */
enum { RETELL_MS = 5 * MINUTE_MS };
enum { QUOTA_FLIPS_TOLD = 2 };

/* Waiting helps neither a job that is rejected, nor one that monoq cannot run. */
static const char *standing_of(const struct job *job)
{
    if (job->reason == REASON_QUEUE_MISMATCH || job->reason == REASON_APPLICATION_REJECTED)
        return "is rejected";
    return job->reason == REASON_UNSUPPORTED ? "cannot start" : "waits";
}

static bool is_for_quota(enum reason reason)
{
    return reason == REASON_OVER_QUOTA || reason == REASON_WAITING_IN_LINE;
}

/* Free quota comes and goes all the time in a busy queue, and is reserved while it lasts. So each
 * job in the line goes back and forth between two reasons, and that is soon no news. */
static bool only_flips(struct job *job, enum reason next)
{
    if (!is_for_quota(job->reason) || !is_for_quota(next))
        return false;
    job->quota_flips += job->quota_flips <= QUOTA_FLIPS_TOLD;
    return job->quota_flips > QUOTA_FLIPS_TOLD;
}

void job_set_reason(struct shim *shim, struct job *job, enum reason reason, const char *message)
{
    bool is_new = job->reason != reason, is_news = is_new && !only_flips(job, reason);
    job->reason = reason;
    if (!atom_assign(&job->message, message) && !is_new)
        return;
    pod_group_note_job(shim, job);
    if (reason && (is_news || shim->now_ms >= job->told_ms + RETELL_MS)) {
        job->told_ms = shim->now_ms;
        outbox_event(shim, &job->object,
                     reason == REASON_OVER_QUOTA || reason == REASON_WAITING_IN_LINE ||
                             reason >= REASON_WAITING_FOR_PREFERRED
                         ? EVENT_NORMAL
                         : EVENT_WARNING,
                     reason_names[reason], "The %s %s: %s", kinds[job->object.kind].name,
                     standing_of(job), message);
    }
}

void job_take_reason(struct shim *shim, struct job *job, enum wait_reason wait, atom_t message)
{
    enum reason reason = reason_of_wait(wait);
    /* It has no pod that autoscalers could see, so demand pods always stand for it. */
    if (wait == WAIT_UNSCHEDULABLE)
        reason = job->in_prefer_wait ? REASON_WAITING_FOR_PREFERRED : REASON_WAITING_FOR_NODES;
    SCOPED_TEXT char *preferring =
        reason == REASON_WAITING_FOR_PREFERRED
            ? preference_describe_wait(&job_progress(job)->prefer_wait_timer, message)
            : NULL;
    SCOPED_BUFFER struct buffer text = {0};
    buffer_add(&text, text_or(preferring, message));
    workload_describe_closed_flavors(shim, job, &text);
    job_set_reason(shim, job, reason, text.data);
    job->is_reason_cores = true;
    workload_update(shim, job);
    demand_pods_review_job(shim, job);
}

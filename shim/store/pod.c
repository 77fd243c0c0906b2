#include "shim/store/pod.h"

const char *const reason_names[] = {
    [REASON_UNSCHEDULABLE] = "Unschedulable",
    [REASON_OVER_QUOTA] = "OverQuota",
    [REASON_WAITING_IN_LINE] = "WaitingInLine",
    [REASON_WAITING_FOR_GANG] = "WaitingForGang",
    [REASON_UNSUPPORTED] = "Unsupported",
    [REASON_APPLICATION_NOT_FOUND] = "ApplicationNotFound",
    [REASON_QUEUE_MISMATCH] = "QueueMismatch",
    [REASON_APPLICATION_REJECTED] = "ApplicationRejected",
    [REASON_SCHEDULER_ERROR] = "SchedulerError",
    [REASON_WAITING_FOR_PREFERRED] = "WaitingForPreferred",
    [REASON_WAITING_FOR_VOLUMES] = "WaitingForVolumes",
    [REASON_WAITING_FOR_DEVICES] = "WaitingForDevices",
    [REASON_WAITING_FOR_NODES] = "WaitingForNodes",
    [REASON_WAITING_FOR_ADMISSION] = "WaitingForAdmission",
};

const struct pod_rare pod_rare_none;

struct pod_rare *pod_ensure_rare(struct pod *pod)
{
    if (!pod->rare) {
        pod->rare = xmalloc(sizeof *pod->rare);
        *pod->rare = (struct pod_rare){pod};
    }
    return pod->rare;
}

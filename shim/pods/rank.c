#include "shim/pods/rank.h"

#include "shim/apps/job.h"

const struct topology_request *pod_exclusive_topology(const struct shim *shim,
                                                      const struct pod *pod)
{
    const struct job *job = job_of(shim, pod);
    const struct job_set *set = job ? VEC_FIND(each, &job->sets, each->name == pod->job_set) : NULL;
    const struct topology_request *request =
        set ? &set->facts.common->requirements->topology : NULL;
    return request && request->exclusive_label ? request : NULL;
}

int32_t pod_rank(const struct shim *shim, const struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    if (!common->requirements->topology.mode && !pod_exclusive_topology(shim, pod))
        return -1;
    /* Only a job's template has the offset that its kind implies. */
    const struct job *job = job_of(shim, pod);
    const struct job_set *set = job ? job_set_of(job, pod) : NULL;
    int64_t rank =
        topology_index_of(&(set ? set->facts.common : common)->numbering, pod->facts.labels);
    const struct job *owner = common->owner.kind == KIND_JOB
                                  ? owner_find(&shim->store, pod->object.namespace, &common->owner)
                                  : NULL;
    /* A Job with more completions than pods gives a later index the room of any earlier one. */
    if (rank < 0 || (owner && rank >= owner->facts.common->pod_count))
        return -1;
    if (owner)
        rank += topology_job_index_of(pod->facts.labels) * owner->facts.common->pod_count;
    return rank < GANG_SIZE_MAX ? (int32_t)rank : -1;
}

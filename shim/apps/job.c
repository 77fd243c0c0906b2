#include "shim/apps/job.h"

#include "base/text.h"
#include "shim/apps/job_gang.h"

static_assert(offsetof(struct job, facts) == offsetof(struct owner, facts), "a job is an owner");

static const struct job_set *find_named_set(const struct job *job, const struct pod *pod)
{
    const char *name = job_place_of(job->object.kind, pod->facts.labels).pod_set;
    return name ? VEC_FIND(set, &job->sets, text_equal(set->name, name)) : NULL;
}

struct job *job_above(const struct shim *shim, const struct pod *pod)
{
    if (!pod->facts.common->owner.name)
        return NULL;
    struct inheritance owners = pod_owners(shim, pod);
    struct job *top = NULL;
    bool is_launched = false, is_expected = false;
    for (size_t i = 0; i < owners.count; i++) {
        const struct object *owner = owners.chain[i].object;
        if (owner->kind == KIND_POD && top)
            break;
        is_launched |= owner->kind == KIND_POD;
        if (!as_job(owner))
            continue;
        if (job_place_of(owner->kind, pod->facts.labels).is_outside)
            return NULL;
        top = as_job(owner);
        is_expected |= is_launched && job_launches(owner->kind, pod->facts.labels);
    }
    if (!top || !is_launched || is_expected)
        return top;
    return top->object.kind != KIND_JOB && find_named_set(top, pod) ? top : NULL;
}

const struct job_set *job_set_of(const struct job *job, const struct pod *pod)
{
    const struct job_set *best = job->sets.count > 1 ? find_named_set(job, pod) : job->sets.items;
    if (best || !job->sets.count)
        return job->sets.count ? best : NULL;
    int64_t most = INT64_MIN;
    VEC_EACH (set, &job->sets) {
        int64_t likeness = job_pod_likeness(set->facts.labels, pod->facts.labels);
        best = likeness > most ? set : best;
        most = MAX(most, likeness);
    }
    return best;
}

struct job *job_of(const struct shim *shim, const struct pod *pod)
{
    return pod->job_gang ? job_of_gang(shim, pod->job_gang) : NULL;
}

struct pod *job_next_pod(const struct job *job, const struct pod *after)
{
    if (after)
        return ORDERED_NEXT(after, struct pod, in_job_gang);
    return job->gang ? job_gang_leader(job->gang) : NULL;
}

int64_t job_succeeded_pods(const struct job *job, atom_t pod_set)
{
    SCOPED_TEXT char *word = job->facts.common->finished_sets ? xasprintf(" %s ", pod_set) : NULL;
    if (word && strstr(job->facts.common->finished_sets, word))
        return INT64_MAX / 2;
    /* A batch Job's status also counts pods that have since been deleted. */
    return MAX(job->facts.common->succeeded,
               job->gang ? counts_get(&job_gang_pods(job->gang)->succeeded, pod_set) : 0);
}

const struct job_assignment *job_assignment_of(const struct job *job, atom_t pod_set)
{
    return VEC_FIND(each, &job_progress(job)->assignments, each->pod_set == pod_set);
}

struct inheritance job_and_owners(const struct shim *shim, const struct job *job)
{
    struct inheritance above =
        owners_find(&shim->store, job->object.namespace, &job->facts.owner->owner);
    const struct owner_facts *own = job->facts.owner;
    above.count = MIN(above.count + 1, OWNERS_MAX);
    memmove(above.chain + 1, above.chain, (above.count - 1) * sizeof *above.chain);
    above.chain[0].object = &job->object;
    above.chain[0].queues = own->queues;
    above.workload_class = text_or(own->workload_class, above.workload_class);
    above.admission_gate = text_or(own->admission_gate, above.admission_gate);
    above.gated = own->admission_gate ? &job->object : above.gated;
    return above;
}

struct queue_request job_queue_request(const struct shim *shim, const struct job *job,
                                       const struct inheritance *owners)
{
    /* A batch Job's pods read their own labels first, and the Job must come to the same answer. */
    struct queue_request request =
        queue_request_choose(shim, job->facts.common->template_queues, owners);
    for (size_t i = 0; !request.name && i < job->sets.count; i++)
        request = queue_request_choose(shim, &job->sets.items[i].facts.common->queues, owners);
    return request;
}

atom_t job_priority_class(const struct job *job, const struct inheritance *owners)
{
    const struct job_set *set = VEC_FIND(each, &job->sets, each->facts.common->workload_class);
    return text_or(owners->workload_class, set ? set->facts.common->workload_class : NULL);
}

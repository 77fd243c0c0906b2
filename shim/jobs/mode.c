/* Decides whether a job is queued whole, and whether monoq may suspend and resume it. */
#include "base/text.h"
#include "shim/apps/governance.h"
#include "shim/apps/kueue.h"
#include "shim/apps/kueue_scope.h"
#include "shim/apps/pod_group.h"
#include "shim/apps/takeover.h"
#include "shim/jobs/job.h"
#include "shim/jobs/workload.h"

static bool is_child(const struct shim *shim, const struct job *job)
{
    const struct owner_reference *owner = &job->facts.owner->owner;
    struct inheritance owners = owners_find(&shim->store, job->object.namespace, owner);
    bool found = owner->name && kind_is_job(owner->kind);
    for (size_t i = 0; i < owners.count && owners.chain[i].object->kind != KIND_POD; i++)
        found |= as_job(owners.chain[i].object) != NULL;
    return found;
}

static bool asks_to_be_queued(const struct shim *shim, const struct job *job)
{
    struct inheritance owners = job_and_owners(shim, job);
    struct queue_request request = job_queue_request(shim, job, &owners);
    if (job->facts.is_gang)
        return true;
    if (!request.name)
        return kueue_default_request(shim, job->object.namespace).name ||
               kueue_needs_label(shim, NULL, &owners);
    return job->object.kind != KIND_JOB || request.is_local_queue || request.outranked_local_queue;
}

/* Another scheduler would run the pods outside all quota. The webhook gives monoq the pods that
 * name none, but leaves the templates of operators' kinds as they are. */
static bool is_for_monoq(struct shim *shim, const struct job *job, const struct job_set *set)
{
    atom_t scheduler = set->facts.common->scheduler;
    return (job->object.kind != KIND_JOB && text_equal(scheduler, "default-scheduler") &&
            (job->facts.is_marked || shim_governs(shim, job->object.namespace))) ||
           takeover_covers(shim, job->object.namespace, scheduler) ||
           shim_takes_scheduler(shim, scheduler);
}

bool job_is_part_of_gang(const struct job *job)
{
    const struct template_facts *pod =
        job->object.kind == KIND_JOB && job->sets.count ? &job->sets.items[0].facts : NULL;
    return pod && !job->facts.is_gang &&
           (pod->common->gang.pod_sets.count || pod->common->pod_set ||
            pod->common->membership.group.name);
}

static enum job_mode find_mode(struct shim *shim, const struct job *job)
{
    const struct job_facts *facts = &job->facts;
    if (job_is_part_of_gang(job))
        return JOB_BY_POD;
    /* Pods that name their node need no Binding, so no reservation could be kept for them. Gates
     * may never be lifted, so nothing is reserved or evicted for pods that have them. */
    bool can_wait =
        facts->control != JOB_CANNOT_SUSPEND &&
        !VEC_ANY(set, &job->sets,
                 job_set_rare(set)->node || takeover_leaves_gated(shim, POD_FACTS_OF(set)));
    return can_wait && (!facts->has_unknown_owner || facts->is_marked || job->is_inherited)
               ? JOB_PODLESS
               : JOB_AS_GANG;
}

/* Whether its PodGroup counts on pods that the operator makes only once others run. Waiting for
 * them would deadlock, and only the job's templates say what room to keep for them. */
static bool group_spans_stages(struct shim *shim, const struct job *job)
{
    const struct pod_group *group = pod_group_of_job(shim, job);
    if (!group || !VEC_ANY(set, &job->sets, job_set_rare(set)->comes_later))
        return false;
    int64_t first = 0;
    VEC_EACH (set, &job->sets)
        first += job_set_rare(set)->comes_later ? 0 : set->count;
    if (gang_facts_least(pod_group_gang(group, NULL)) <= first && !group->facts.min_resources.count)
        return false;
    /* Operators give the pods Volcano's name, whatever the templates say. */
    return group->object.kind == KIND_VOLCANO_POD_GROUP
               ? shim_replaces(shim, QUEUES_OF_VOLCANO)
               : VEC_ALL(set, &job->sets, is_for_monoq(shim, job, set));
}

void job_choose_mode(struct shim *shim, struct job *job)
{
    const struct job_facts *facts = &job->facts;
    if (!facts->source)
        return;
    bool may_queue =
        !is_child(shim, job) && !facts->has_other_manager && !shim->policy->leave_to_kueue;
    /* Most batch Jobs are not queued whole, and their templates need not be read. */
    if (may_queue && (job->object.kind != KIND_JOB || job->mode || facts->is_marked ||
                      asks_to_be_queued(shim, job)))
        job_read_sets(shim, job, false);
    /* It is never suspended, since its operator would then delete the group. */
    if (may_queue && group_spans_stages(shim, job) && !asks_to_be_queued(shim, job)) {
        job->mode = JOB_AS_GANG;
        return;
    }
    bool is_queued = may_queue && (job->stage == JOB_ADMITTED || asks_to_be_queued(shim, job)) &&
                     VEC_ALL(set, &job->sets, is_for_monoq(shim, job, set));
    job->is_inherited |= is_queued && shim->policy->replaces_kueue && workload_is_of_kueue(job);
    /* A person may have suspended a job that has run or was edited, and it must stay so. */
    job->is_ours |= facts->is_marked || (is_queued && job->is_inherited) ||
                    (is_queued && !facts->has_unknown_owner &&
                     (facts->is_untouched || !facts->is_suspended || facts->hold));
    job->mode = is_queued && (job->sets.count || job_progress(job)->fault) ? find_mode(shim, job)
                                                                           : JOB_BY_POD;
}

enum job_mode_cause job_mode_cause(struct shim *shim, const struct job *job)
{
    if (job->facts.has_other_manager || shim->policy->leave_to_kueue)
        return job->facts.has_other_manager ? MODE_OTHER_MANAGER : MODE_LEFT_TO_KUEUE;
    if (!asks_to_be_queued(shim, job))
        return job->mode ? MODE_OF_POD_GROUP : MODE_NOT_ASKED;
    if (!VEC_ALL(set, &job->sets, is_for_monoq(shim, job, set)))
        return MODE_OTHER_SCHEDULER;
    if (!job->mode)
        return job_is_part_of_gang(job) ? MODE_OWN_GANG : MODE_NO_POD_SETS;
    if (job->facts.control == JOB_CANNOT_SUSPEND)
        return MODE_CANNOT_SUSPEND;
    if (VEC_ANY(set, &job->sets, takeover_leaves_gated(shim, POD_FACTS_OF(set))))
        return MODE_HAS_GATES;
    return VEC_ANY(set, &job->sets, job_set_rare(set)->node) ? MODE_NAMES_NODE : MODE_UNKNOWN_OWNER;
}

void job_warn_if_stranded(struct shim *shim, struct job *job)
{
    if (job->mode || job->told_stranded || !job->facts.is_suspended || shim->options.standby ||
        shim->policy->leave_to_kueue || !workload_is_of_kueue(job) || shim_sees_kueue(shim))
        return;
    const struct job_set *set = VEC_FIND(each, &job->sets, !is_for_monoq(shim, job, each));
    if (!set)
        return;
    SCOPED_TEXT char *advice =
        takeover_advice(shim, job->object.namespace, set->facts.common->scheduler);
    job->told_stranded = true;
    outbox_event(shim, &job->object, EVENT_WARNING, "QueuedByKueue", "Kueue has queued the job. %s",
                 advice);
}

void job_read_manifest(struct shim *shim, enum kind kind, atom_t namespace,
                       const struct tree *manifest, struct job *job)
{
    SCOPED(faults_clear) struct faults faults = {0};
    *job = (struct job){{kind, .namespace = namespace,
                         .name = text_or(tree_text_at(manifest, "metadata.name"), "")}};
    store_read_facts(&shim->store, kind, manifest, &faults, &job->facts);
}

void job_clear_manifest(struct job *job)
{
    job_clear_sets(NULL, job);
    job_facts_clear(&job->facts);
    free(job_progress(job)->fault);
    free(job->progress);
}

bool job_manifest_is_queued_whole(struct shim *shim, enum kind kind, atom_t namespace,
                                  const struct tree *manifest)
{
    SCOPED(job_clear_manifest) struct job job;
    job_read_manifest(shim, kind, namespace, manifest, &job);
    /* A controller that monoq does not know may suspend its jobs for reasons of its own. */
    job.facts.is_marked = !job.facts.has_unknown_owner || !job.facts.is_suspended;
    job_choose_mode(shim, &job);
    return job.mode == JOB_PODLESS ||
           (job.mode == JOB_AS_GANG && job.facts.control == JOB_CANNOT_SUSPEND);
}

bool job_is_suspended(const struct job *job)
{
    if (job->mode != JOB_PODLESS)
        return job->facts.is_suspended;
    if (job->facts.control == JOB_WAITS_FOR_POD_GROUP)
        return true;
    return job->facts.is_suspended || job_progress(job)->serial > job->facts.common->serial;
}

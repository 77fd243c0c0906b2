#include "shim/apps/job_gang.h"

#include "shim/apps/job.h"
#include "shim/store/namespace_limit.h"

void job_gang_leave(struct pod *pod)
{
    struct job_gang *gang = pod->job_gang;
    if (!gang)
        return;
    gang->pods--;
    gang->members -= pod->is_job_member;
    gang->succeeded -= pod->is_job_success;
    pod->job_gang = NULL;
}

static struct job_gang *job_gang_for(struct application *application,
                                     const struct owner_reference *job)
{
    VEC_EACH (each, &application->job_gangs) {
        if ((*each)->job.kind == job->kind && (*each)->job.name == job->name &&
            (*each)->job.uid == job->uid)
            return *each;
    }
    struct job_gang *gang = xmalloc(sizeof *gang);
    *gang = (struct job_gang){{job->kind, atom_hold(job->name), atom_hold(job->uid)},
                              .state.application = application};
    VEC_PUSH(&application->job_gangs, gang);
    return gang;
}

/* Finds the gang of a pod that a pod controls. That is its owner's gang if the owner declares one,
 * and otherwise the gang of its own id. */
static struct job_gang *find_launched(const struct shim *shim, const struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    const struct pod *owner = owner_find(&shim->store, pod->object.namespace, &common->owner);
    if (!pod_declares_gang(pod) && !common->pod_set)
        return NULL;
    if (!owner && pod->job_gang)
        return pod->job_gang;
    if (owner && owner->application == pod->application && pod_declares_gang(owner))
        return pod_is_controlled_by_pod(owner) ? owner->job_gang : NULL;
    return job_gang_for(pod->application,
                        &(struct owner_reference){KIND_POD, common->membership.application});
}

void job_gang_count(const struct shim *shim, struct pod *pod)
{
    const struct owner_reference *owner = &pod->facts.common->owner;
    struct job_gang *gang = NULL;
    if (!pod->is_foreign && owner->kind == KIND_JOB)
        gang = job_gang_for(pod->application, owner);
    else if (!pod->is_foreign && pod_is_controlled_by_pod(pod))
        gang = find_launched(shim, pod);
    job_gang_leave(pod);
    if (!gang)
        return;
    pod->job_gang = gang;
    gang->is_declared |= gang->job.kind == KIND_POD && pod_declares_gang(pod);
    pod->is_job_member = ordered_linked(&pod->member);
    pod->is_job_success = pod->facts.phase == PHASE_SUCCEEDED;
    gang->pods++;
    gang->members += pod->is_job_member;
    gang->succeeded += pod->is_job_success;
}

void job_gangs_retire_apps(struct application *application)
{
    VEC_EACH (gang, &application->job_gangs)
        application_retire_app(application, &(*gang)->app);
}

static bool is_whole_application(const struct application *application, const struct job_gang *gang)
{
    return gang->job.name == application->name && gang->job.uid == application->owner_uid;
}

/* Gives the Job's gang to the core. If `job` is NULL, the pods are no gang. Returns true if that
 * changes anything for them. */
static bool apply(struct shim *shim, struct application *application, struct job_gang *gang,
                  const struct job *job)
{
    bool changed = atom_assign(&gang->pod_set, job ? "" : NULL);
    bool needs_app = job && !is_whole_application(application, gang);
    changed |= needs_app != (gang->app != NULL);
    if (!needs_app)
        application_retire_app(application, &gang->app);
    if (!job) {
        namespace_limit_release(shim, &gang->limit_usage);
        return changed;
    }
    gang->created_ms = job->facts.created_ms;
    if (needs_app && !gang->app)
        gang->app = application_new_app(shim, application, job->object.key, gang->created_ms);
    /* The minimum shrinks as the Job nears its completions, so succeeded pods need not count as
     * present. */
    struct pod_set_spec pod_set = {gang->pod_set, job_gang_size(job, (int64_t)gang->succeeded)};
    gang_give_to_core(shim, application, needs_app ? gang->app : application->app,
                      &gang->limit_usage,
                      &(struct gang_spec){.namespace = application->namespace,
                                          .pod_sets = {&pod_set, 1},
                                          .patience_ms = shim->policy->gang_patience_ms,
                                          .indivisible = true});
    return changed;
}

bool job_gangs_apply(struct shim *shim, struct application *application, bool may_be_gangs)
{
    bool changed = false, has_own_gang = false;
    VEC_EACH (each, &application->job_gangs) {
        struct job_gang *gang = *each;
        if (gang->job.kind != KIND_JOB)
            continue;
        const struct job *job = may_be_gangs && gang->members && application->app
                                    ? job_in_local_queue(shim, application, &gang->job)
                                    : NULL;
        changed |= apply(shim, application, gang, job);
        application->is_gang |= job != NULL;
        has_own_gang |= job && !gang->app;
    }
    if (changed)
        application_touch_pods(shim, application);
    return has_own_gang;
}

void job_gangs_settle(struct shim *shim, struct application *application)
{
    size_t kept = 0;
    VEC_EACH (each, &application->job_gangs) {
        struct job_gang *gang = *each;
        if (gang->pods) {
            application->job_gangs.items[kept++] = gang;
            continue;
        }
        apply(shim, application, gang, NULL);
        gang_state_clear(shim, &gang->state);
        owner_reference_clear(&gang->job);
        free(gang);
    }
    application->job_gangs.count = kept;
}

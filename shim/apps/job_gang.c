#include "shim/apps/job_gang.h"

#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/store/namespace_limit.h"

void job_gang_leave(struct pod *pod)
{
    struct job_gang *gang = pod->job_gang;
    if (!gang)
        return;
    gang->pods--;
    gang->members -= pod->is_job_member;
    if (pod->is_job_success)
        counts_add(&gang->succeeded, pod->job_set, -1);
    list_remove(&pod->in_job_gang);
    atom_assign(&pod->job_set, NULL);
    pod->job_gang = NULL;
}

struct job_gang *job_gang_for(struct application *application, const struct owner_reference *job,
                              const char *group)
{
    VEC_EACH (each, &application->job_gangs) {
        if ((*each)->job.kind == job->kind && (*each)->job.name == job->name &&
            (*each)->job.uid == job->uid && text_equal((*each)->group, group))
            return *each;
    }
    struct job_gang *gang = xmalloc(sizeof *gang);
    *gang = (struct job_gang){{job->kind, atom_hold(job->name), atom_hold(job->uid)},
                              atom_new(group),
                              .state.application = application};
    VEC_PUSH(&application->job_gangs, gang);
    return gang;
}

struct job *job_of_gang(const struct shim *shim, const struct job_gang *gang)
{
    struct job *job = gang->group
                          ? owner_find(&shim->store, gang->state.application->namespace, &gang->job)
                          : gang->object;
    return job && job->gang ? job : NULL;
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
                        &(struct owner_reference){KIND_POD, common->membership.application}, NULL);
}

static struct job_gang *find_in_job(const struct job *job, const struct pod *pod)
{
    const char *group = job_place_of(job->object.kind, pod->facts.labels).group;
    return group ? job_gang_for(job->application, &job->gang->job, group) : job->gang;
}

void job_gang_count(const struct shim *shim, struct pod *pod)
{
    const struct job *job = pod->is_foreign ? NULL : job_above(shim, pod);
    const struct job_set *set = NULL;
    struct job_gang *gang = NULL;
    if (job && job->application == pod->application) {
        gang = find_in_job(job, pod);
        set = job_set_of(job, pod);
    } else if (!pod->is_foreign && pod_is_controlled_by_pod(pod)) {
        gang = find_launched(shim, pod);
    }
    job_gang_leave(pod);
    if (!gang)
        return;
    pod->job_gang = gang;
    pod->job_set = set ? atom_hold(set->name) : NULL;
    gang->is_declared |= gang->job.kind == KIND_POD && pod_declares_gang(pod);
    pod->is_job_member = ordered_linked(&pod->member);
    pod->is_job_success = set && pod->facts.phase == PHASE_SUCCEEDED;
    gang->pods++;
    gang->members += pod->is_job_member;
    if (pod->is_job_success)
        counts_add(&gang->succeeded, pod->job_set, 1);
    if (pod_is_live(pod))
        list_append(&gang->live_pods, &pod->in_job_gang);
}

void job_gangs_retire_apps(struct application *application)
{
    VEC_EACH (gang, &application->job_gangs)
        application_retire_app(application, &(*gang)->app);
}

bool job_gang_is_whole(const struct job_gang *gang)
{
    const struct application *application = gang->state.application;
    return gang->job.kind != KIND_POD && !gang->group && gang->job.name == application->name &&
           gang->job.uid == application->owner_uid;
}

struct job *application_job(const struct application *application)
{
    struct job *oldest = NULL;
    VEC_EACH (gang, &application->job_gangs) {
        struct job *job = (*gang)->object;
        if (job && job_is_active(job) &&
            (!oldest || FIRST_DIFFERENCE(COMPARE(job->facts.created_ms, oldest->facts.created_ms),
                                         strcmp(job->object.name, oldest->object.name)) < 0))
            oldest = job;
    }
    return oldest;
}

void job_gangs_settle(struct shim *shim, struct application *application)
{
    size_t kept = 0;
    VEC_EACH (each, &application->job_gangs) {
        struct job_gang *gang = *each;
        if (gang->pods || gang->object) {
            application->job_gangs.items[kept++] = gang;
            continue;
        }
        application_retire_app(application, &gang->app);
        namespace_limit_release(shim, &gang->limit_usage);
        counts_clear(&gang->succeeded);
        atom_drop(gang->group);
        gang_state_clear(shim, &gang->state);
        owner_reference_clear(&gang->job);
        free(gang);
    }
    application->job_gangs.count = kept;
}

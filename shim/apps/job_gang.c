#include "shim/apps/job_gang.h"

#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/store/namespace_limit.h"

void job_gang_leave(struct pod *pod)
{
    struct job_gang *gang = pod->job_gang;
    if (!gang)
        return;
    struct job_gang_pods *pods = gang->pods;
    pods->all--;
    pods->members -= pod->is_job_member;
    pods->staying -= pod->is_job_staying;
    pods->early -= pod->is_job_early;
    if (pod->is_job_success)
        counts_add(&pods->succeeded, pod->job_set, -1);
    ordered_remove(&pods->live, &pod->in_job_gang);
    gang->has_changed = true;
    atom_assign(&pod->job_set, NULL);
    pod->job_gang = NULL;
}

enum { KEY_SIZE = offsetof(struct job_gang, object) - offsetof(struct job_gang, job) };

/* Those of an application that has several. Most have one, which is then its `only_job_gang`. */
struct job_gangs {
    VEC(struct job_gang *) all, active;
    struct map by_key;
};

static struct job_gangs *several(const struct application *application)
{
    return application_progress(application)->job_gangs;
}

struct job_gang *job_gang_at(const struct application *application, size_t index)
{
    const struct job_gangs *gangs = several(application);
    if (gangs)
        return index < gangs->all.count ? gangs->all.items[index] : NULL;
    return index ? NULL : application->only_job_gang;
}

struct job *application_job_at(const struct application *application, size_t index)
{
    const struct job_gangs *gangs = several(application);
    if (gangs)
        return index < gangs->active.count ? gangs->active.items[index]->object : NULL;
    const struct job_gang *only = job_gang_at(application, index);
    return only && only->is_active ? only->object : NULL;
}

static struct job_gang *find(const struct application *application, const struct job_gang *like)
{
    if (several(application))
        return map_get_bytes(&several(application)->by_key, &like->job, KEY_SIZE);
    struct job_gang *only = application->only_job_gang;
    bool is_same = only && only->job.kind == like->job.kind && only->job.name == like->job.name &&
                   only->job.uid == like->job.uid && only->group == like->group;
    return is_same ? only : NULL;
}

static void list(struct job_gangs *gangs, struct job_gang *gang)
{
    VEC_PUSH(&gangs->all, gang);
    if (gang->is_active)
        VEC_PUSH(&gangs->active, gang);
    map_put_bytes(&gangs->by_key, &gang->job, KEY_SIZE, gang);
}

static void add(struct application *application, struct job_gang *gang)
{
    if (application->only_job_gang) {
        application_progress_ensure(application)->job_gangs = xcalloc(1, sizeof(struct job_gangs));
        list(several(application), application->only_job_gang);
        application->only_job_gang = NULL;
    }
    if (several(application))
        list(several(application), gang);
    else
        application->only_job_gang = gang;
}

static struct owner_reference reference_of(const struct job_gang *gang)
{
    return (struct owner_reference){gang->job.kind, gang->job.name, gang->job.uid};
}

struct job_gang *job_gang_for(struct application *application, const struct owner_reference *job,
                              const char *group)
{
    struct job_gang draft;
    memset(&draft, 0, sizeof draft); /* The key has padding. */
    draft.job.kind = job->kind;
    draft.job.name = job->name;
    draft.job.uid = job->uid;
    draft.group = atom_new(group);
    struct job_gang *gang = find(application, &draft);
    if (gang) {
        atom_drop(draft.group);
        return gang;
    }
    gang = memcpy(xmalloc(sizeof draft), &draft, sizeof draft);
    atom_hold(job->name);
    atom_hold(job->uid);
    gang->application = application;
    gang->has_changed = true;
    application->has_groups |= group != NULL;
    add(application, gang);
    return gang;
}

struct job *job_of_gang(const struct shim *shim, const struct job_gang *gang)
{
    struct owner_reference reference = reference_of(gang);
    struct job *job = gang->group
                          ? owner_find(&shim->store, gang->application->namespace, &reference)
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
    struct owner_reference reference = reference_of(job->gang);
    return group ? job_gang_for(job->application, &reference, group) : job->gang;
}

static bool is_older_pod(const struct ordered_link *a, const struct ordered_link *b)
{
    return pod_is_older(CONTAINER_OF(a, struct pod, in_job_gang),
                        CONTAINER_OF(b, struct pod, in_job_gang));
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
    pod->is_job_staying = pod_is_live(pod) && !pod->facts.terminating;
    pod->is_job_early = pod->is_job_staying && pod_came_before_job(pod);
    pod->is_job_success = set && pod->facts.phase == PHASE_SUCCEEDED;
    gang->has_changed = true;
    if (!gang->pods)
        gang->pods = xcalloc(1, sizeof *gang->pods);
    struct job_gang_pods *pods = gang->pods;
    pods->all++;
    pods->members += pod->is_job_member;
    pods->staying += pod->is_job_staying;
    pods->early += pod->is_job_early;
    if (pod->is_job_success)
        counts_add(&pods->succeeded, pod->job_set, 1);
    if (pod_is_live(pod))
        ordered_insert(&pods->live, &pod->in_job_gang, is_older_pod);
}

int64_t job_gang_count_elsewhere(const struct job_gang *gang, atom_t pod_set)
{
    int64_t count = 0;
    if (!job_gang_pods(gang)->early)
        return 0;
    ORDERED_EACH (pod, &job_gang_pods(gang)->live, struct pod, in_job_gang) {
        count += pod->is_job_early && pod->job_set == pod_set &&
                 pod->charged_queue != gang->application->record->queue;
    }
    return count;
}

static bool is_older_job(const struct job *a, const struct job *b)
{
    return FIRST_DIFFERENCE(COMPARE(a->facts.created_ms, b->facts.created_ms),
                            strcmp(a->object.name, b->object.name)) < 0;
}

static void insert_active(struct job_gangs *gangs, struct job_gang *gang)
{
    size_t low = 0, high = gangs->active.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (is_older_job(gang->object, gangs->active.items[middle]->object))
            high = middle;
        else
            low = middle + 1;
    }
    VEC_INSERT(&gangs->active, low, gang);
}

void job_gang_touch(struct shim *shim, struct job_gang *gang)
{
    struct application *application = gang->application;
    struct job_gangs *gangs = several(application);
    bool is_active = gang->object && job_is_active(gang->object);
    if (gangs && is_active && !gang->is_active)
        insert_active(gangs, gang);
    else if (gangs && !is_active && gang->is_active)
        VEC_REMOVE(&gangs->active, gang);
    gang->is_active = is_active;
    gang->has_changed = true;
    application->has_changed |= application->has_groups;
    worklist_append(&shim->dirty_applications, &application->dirty);
}

void job_gang_touch_pods(struct shim *shim, struct job_gang *gang)
{
    struct application *application = gang->application;
    if (job_gang_is_whole(gang) || (application->has_groups && !gang->group)) {
        application_touch_pods(shim, application);
        return;
    }
    ORDERED_EACH (pod, &job_gang_pods(gang)->live, struct pod, in_job_gang)
        store_touch(&shim->store, &pod->object);
}

bool pod_is_admitted_with_job(const struct pod *pod)
{
    const struct job *job = pod->job_gang ? pod->job_gang->object : NULL;
    if (!job || job->stage != JOB_ADMITTED)
        return false;
    int64_t admitted = 0;
    VEC_EACH (given, &job_progress(job)->assignments)
        admitted += given->count;
    return (int64_t)pod->job_gang->pods->staying <= admitted;
}

void job_gangs_retire_apps(struct application *application)
{
    application->has_changed = true;
    EACH_JOB_GANG (gang, application)
        application_retire_app(application, &gang->app);
}

bool job_gang_is_whole(const struct job_gang *gang)
{
    const struct application *application = gang->application;
    return gang->job.kind != KIND_POD && !gang->group && gang->job.name == application->name &&
           gang->job.uid == application->owner_uid;
}

struct job *application_job(const struct application *application)
{
    return application_job_at(application, 0);
}

static bool is_used(const struct job_gang *gang)
{
    return job_gang_pods(gang)->all || gang->object;
}

static void job_gang_free(struct shim *shim, struct job_gang *gang)
{
    application_retire_app(gang->application, &gang->app);
    namespace_limit_release(shim, &gang->limit_usage);
    if (gang->pods) {
        counts_clear(&gang->pods->succeeded);
        gang_state_free(shim, gang->pods->state);
        free(gang->pods);
    }
    atom_drop(gang->group);
    atom_drop(gang->job.name);
    atom_drop(gang->job.uid);
    free(gang);
}

void job_gangs_settle(struct shim *shim, struct application *application)
{
    if (application->only_job_gang && !is_used(application->only_job_gang)) {
        job_gang_free(shim, application->only_job_gang);
        application->only_job_gang = NULL;
    }
    struct job_gangs *gangs = several(application);
    if (!gangs)
        return;
    uint32_t kept = 0;
    VEC_EACH (gang, &gangs->all) {
        if (is_used(*gang)) {
            gangs->all.items[kept++] = *gang;
            continue;
        }
        map_remove_bytes(&gangs->by_key, &(*gang)->job, KEY_SIZE);
        job_gang_free(shim, *gang);
    }
    gangs->all.count = kept;
    if (kept)
        return;
    VEC_CLEAR(&gangs->all);
    VEC_CLEAR(&gangs->active);
    map_clear(&gangs->by_key);
    free(gangs);
    application->progress->job_gangs = NULL;
}

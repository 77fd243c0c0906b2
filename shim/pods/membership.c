#include "shim/pods/membership.h"

#include "shim/apps/job.h"
#include "shim/pods/pod.h"

/* Whether the pod goes into the application of the pod that controls it. It does unless its label
 * names an Application object, and even after the owner's deletion has removed the reference. */
static bool follows_owner(const struct shim *shim, const struct pod *pod)
{
    const struct membership *membership = &pod->facts.common->membership;
    bool is_orphan =
        !pod->facts.common->controlled && (pod->follows_owner || pod_record(pod)->follows_owner);
    if (!(pod_is_controlled_by_pod(pod) || is_orphan) || membership->needs_object)
        return false;
    const struct application *named =
        membership->is_named ? application_find(shim, pod->object.namespace,
                                                &(struct application_ref){membership->application})
                             : NULL;
    return !named || !application_has_object(named);
}

static struct application_ref recorded(const struct pod *pod)
{
    const struct record *record = pod_record(pod);
    const struct membership *membership = &pod->facts.common->membership;
    /* Records of the first release have no owner. */
    bool is_of_owner = !record->owner_uid && record->application == membership->application;
    return (struct application_ref){record->application,
                                    is_of_owner ? membership->owner_uid : record->owner_uid};
}

/* Returns the application of the pod's owner. The name is NULL if no trace of the owner is left. */
static struct application_ref of_owner(const struct shim *shim, const struct pod *pod)
{
    const struct owner_reference *reference = &pod->facts.common->owner;
    atom_t namespace = pod->object.namespace;
    if (!pod_is_controlled_by_pod(pod))
        return pod->follows_owner ? pod->app_ref : recorded(pod);
    const struct pod *owner = owner_find(&shim->store, namespace, reference);
    if (owner && owner->app_ref.name)
        return owner->app_ref;
    if (pod_record(pod)->application)
        return recorded(pod);
    const struct dependents *siblings = dependents_find(shim, KIND_POD, namespace, reference->uid);
    if (siblings && siblings->app_ref.name)
        return siblings->app_ref;
    struct application_ref of_bare_pod = {reference->name, reference->uid};
    return application_find(shim, namespace, &of_bare_pod) ? of_bare_pod
                                                           : (struct application_ref){0};
}

/* Returns the pod's application, borrowing the names. `*is_owners` says whether the pod is there
 * because of its owner. */
static struct application_ref choose(const struct shim *shim, const struct pod *pod,
                                     bool *is_owners)
{
    const struct membership *membership = &pod->facts.common->membership;
    /* Relabelling moves only a pod that still waits. */
    if (pod->application && pod->charged_queue) {
        *is_owners = pod->follows_owner;
        return pod->app_ref;
    }
    const struct job *job = pod->is_foreign ? NULL : job_above(shim, pod);
    *is_owners = false;
    if (job && job->application)
        return job_app_ref(job);
    if (pod->facts.node && pod_record(pod)->application) {
        *is_owners = pod_record(pod)->follows_owner;
        return recorded(pod);
    }
    /* Spark gives each run an id of its own, which names no other application. */
    if (job && job->application_name && job->object.kind != KIND_JOB &&
        (!membership->is_named || membership->is_spark_id))
        return job_app_ref(job);
    struct application_ref owners =
        follows_owner(shim, pod) ? of_owner(shim, pod) : (struct application_ref){0};
    *is_owners = owners.name != NULL;
    return *is_owners ? owners
                      : (struct application_ref){membership->application, membership->owner_uid};
}

static void update_followers(struct shim *shim, struct dependents *dependents,
                             const struct application_ref *app_ref)
{
    if (!dependents || !application_ref_assign(&dependents->app_ref, app_ref))
        return;
    LIST_EACH (dependency, &dependents->dependencies, struct dependency, link) {
        if (dependency->dependent->kind == KIND_POD)
            pod_join_again(shim, (struct pod *)dependency->dependent);
    }
}

/* A pod may start before its owners are delivered. It then joins its job late, as it would after a
 * restart, so that the job's hold and time limit apply to it. It keeps its queue. */
static void catch_up_with_job(struct shim *shim, struct pod *pod)
{
    if (!pod->application || !pod->charged_queue) {
        pod->lacked_owner = pod_owners(shim, pod).incomplete;
        return;
    }
    const struct job *job =
        pod->lacked_owner && pod->facts.node && !pod->is_foreign ? job_above(shim, pod) : NULL;
    if (job && job->application && job->application != pod->application)
        application_leave(shim, pod);
}

void membership_update(struct shim *shim, struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    atom_t namespace = pod->object.namespace;
    bool may_be_claimed = pod_is_controlled_by_pod(pod) && common->membership.is_named;
    /* A finished pod does not track its Job, which may have very many of them. */
    if (pod_is_live(pod) || pod_is_controlled_by_pod(pod))
        dependency_set_owner(shim, &pod->on_owner, &pod->object, &common->owner);
    else
        dependency_clear(shim, &pod->on_owner);
    if (may_be_claimed || common->membership.group.name || pod->rare) {
        struct pod_rare *rare = pod_ensure_rare(pod);
        dependency_set(shim, &rare->on_name, &pod->object, KIND_APPLICATION,
                       may_be_claimed ? common->membership.application : NULL);
        dependency_set(shim, &rare->on_group, &pod->object, common->membership.group.kind,
                       common->membership.group.name);
    }

    catch_up_with_job(shim, pod);
    bool is_owners = false;
    struct application_ref chosen = choose(shim, pod, &is_owners);
    pod->follows_owner = is_owners;
    if (application_ref_assign(&pod->app_ref, &chosen))
        update_followers(shim, dependents_find(shim, KIND_POD, namespace, pod->object.uid),
                         &pod->app_ref);
    struct dependents *siblings =
        is_owners ? dependents_find(shim, KIND_POD, namespace, common->owner.uid) : NULL;
    if (siblings && !siblings->app_ref.name)
        update_followers(shim, siblings, &pod->app_ref);
}

void membership_end(struct shim *shim, struct pod *pod)
{
    dependency_clear(shim, &pod->on_owner);
    if (pod->rare) {
        dependency_clear(shim, &pod->rare->on_name);
        dependency_clear(shim, &pod->rare->on_group);
    }
    application_ref_clear(&pod->app_ref);
}

struct application *membership_predict(const struct shim *shim, const struct pod *pod)
{
    struct application_ref chosen = choose(shim, pod, &(bool){false});
    return application_find(shim, pod->object.namespace, &chosen);
}

/* Tracks which pods are in an application, and how long the application lives. */
#include "shim/apps/application.h"

#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/apps/shared_record.h"
#include "shim/store/namespace_limit.h"

/* A busy application's counts change with every pod, so its status is written less often. */
enum { STATUS_PACES = 5 };

/* A change to one pod bears on no job gang but its own. */
static void touch_for_pod(struct shim *shim, struct application *application)
{
    worklist_append(&shim->dirty_applications, &application->dirty);
}

void application_touch(struct shim *shim, struct application *application)
{
    application->has_changed = true;
    touch_for_pod(shim, application);
}

/* The key of an application that a newer one has displaced. It has a space where a namespace
 * cannot, so it clashes with no ordinary key. */
static char *key_after_making_way(atom_t namespace, const struct application_ref *app_ref)
{
    return xasprintf("%s %zu:%s/%s", namespace, strlen(app_ref->owner_uid), app_ref->owner_uid,
                     app_ref->name);
}

/* Whether the reference leads to this application. One with an Application object takes every pod
 * that has its name, whatever the owner. */
static bool takes(const struct application *application, const struct application_ref *app_ref)
{
    return application->name == app_ref->name &&
           (!app_ref->owner_uid || application->owner_uid == app_ref->owner_uid ||
            application_has_object(application));
}

struct application *application_find(const struct shim *shim, atom_t namespace,
                                     const struct application_ref *app_ref)
{
    SCOPED_TEXT char *key = object_key(namespace, app_ref->name);
    struct application *named = map_get(&shim->applications, key);
    if (!app_ref->owner_uid || (named && takes(named, app_ref)))
        return named;
    SCOPED_TEXT char *former_key = key_after_making_way(namespace, app_ref);
    return map_get(&shim->applications, former_key);
}

static struct application *application_new(struct shim *shim, atom_t namespace, const char *name)
{
    SCOPED_TEXT char *key = object_key(namespace, name);
    size_t key_size = strlen(key) + 1;
    struct application *application = xmalloc(sizeof *application + key_size);
    *application = (struct application){.key = memcpy(application + 1, key, key_size),
                                        .namespace = atom_hold(namespace),
                                        .name = atom_new(name),
                                        .record = &no_record,
                                        .request = &no_request};
    application_touch(shim, application);
    return application;
}

struct application *application_for(struct shim *shim, atom_t namespace, const char *name)
{
    SCOPED_TEXT char *key = object_key(namespace, name);
    struct application *application = map_get(&shim->applications, key);
    if (!application) {
        application = application_new(shim, namespace, name);
        map_put(&shim->applications, application->key, application);
    }
    application_touch(shim, application);
    return application;
}

static void make_way(struct shim *shim, struct application *application)
{
    application->key =
        key_after_making_way(application->namespace,
                             &(struct application_ref){application->name, application->owner_uid});
    application->has_made_way = true;
    map_put(&shim->applications, application->key, application);
}

struct application *application_for_ref(struct shim *shim, atom_t namespace,
                                        const struct application_ref *app_ref, int64_t created_ms)
{
    atom_t name = app_ref->name;
    struct application *application = application_find(shim, namespace, app_ref);
    if (application)
        return application;
    application = application_for(shim, namespace, name);
    bool is_taken = application->owner_uid != NULL;
    bool is_newer = created_ms >= application->owned_since_ms;
    if (is_taken && is_newer) {
        map_remove(&shim->applications, application->key);
        make_way(shim, application);
        application = application_for(shim, namespace, name);
    } else if (is_taken) {
        application = application_new(shim, namespace, name);
    }
    application->owner_uid = atom_hold(app_ref->owner_uid);
    application->owned_since_ms = created_ms;
    if (is_taken && !is_newer)
        make_way(shim, application);
    return application;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp((*(struct application *const *)a)->key, (*(struct application *const *)b)->key);
}

/* Touches applications in the order of their keys. A NULL `namespaces` means all. */
static void touch_in_order(struct shim *shim, const struct counts *namespaces)
{
    VEC(struct application *) all = {0};
    MAP_EACH (application, &shim->applications, struct application) {
        if (!namespaces || counts_get(namespaces, application->namespace))
            VEC_PUSH(&all, application);
    }
    VEC_SORT(&all, compare_keys);
    VEC_EACH (application, &all) {
        if (namespaces)
            (*application)->policy_version = 0;
        application_touch(shim, *application);
    }
    VEC_CLEAR(&all);
}

void applications_touch_all(struct shim *shim)
{
    touch_in_order(shim, NULL);
}

void applications_place_again(struct shim *shim, const struct counts *namespaces)
{
    touch_in_order(shim, namespaces);
}

void applications_reconsider(struct shim *shim, atom_t namespace)
{
    if (!counts_get(&shim->unpinned, namespace))
        return;
    SCOPED_VEC VEC(struct application *) all = {0};
    MAP_EACH (application, &shim->applications, struct application) {
        if (application->follows_rules && application->namespace == namespace)
            VEC_PUSH(&all, application);
    }
    VEC_SORT(&all, compare_keys);
    VEC_EACH (application, &all)
        application_touch(shim, *application);
}

static void touch_live_pods(struct shim *shim, struct application *application)
{
    ORDERED_EACH (pod, &application_pods(application)->members, struct pod, member)
        store_touch(&shim->store, &pod->object);
    LIST_EACH (pod, &application_pods(application)->inactive, struct pod, inactive) {
        if (pod_is_live(pod))
            store_touch(&shim->store, &pod->object);
    }
}

void application_touch_pods(struct shim *shim, struct application *application)
{
    application->has_changed = true;
    touch_live_pods(shim, application);
}

struct application_object *application_object_of(const struct application *application)
{
    struct application_object *best = NULL;
    VEC_EACH (each, &application_progress(application)->app_objects) {
        const struct object *object = &(*each)->object;
        if (!best || object->kind < best->object.kind)
            best = *each;
    }
    return best;
}

void application_add_object(struct shim *shim, struct application *application,
                            struct application_object *app_object)
{
    if (!app_object->application)
        VEC_PUSH(&application_progress_ensure(application)->app_objects, app_object);
    app_object->application = application;
    gang_state_ensure(&application->progress->gang, application, NULL);
    dependents_touch(shim, KIND_APPLICATION, application->namespace, application->name);
    application_touch_pods(shim, application);
}

void application_remove_object(struct shim *shim, struct application_object *app_object)
{
    struct application *application = app_object->application;
    if (!application)
        return;
    VEC_REMOVE(&application->progress->app_objects, app_object);
    application->outcome = OUTCOME_UNKNOWN;
    /* If nothing runs, forget the queue, so that a user can change it by deleting the Application
     * and applying it again. */
    if (!application_count_of(application, CATEGORY_RUNNING))
        application_unplace(shim, application);
    application_touch(shim, application);
    application_touch_pods(shim, application);
}

/* Creation times are in whole seconds, so a pod may tie with a pod that it made. The maker then
 * counts as older. */
bool pod_is_older(const struct pod *a, const struct pod *b)
{
    if (a->facts.created_ms != b->facts.created_ms)
        return a->facts.created_ms < b->facts.created_ms;
    if (pod_is_controlled_by_pod(a) != pod_is_controlled_by_pod(b))
        return pod_is_controlled_by_pod(b);
    return strcmp(a->object.name, b->object.name) < 0;
}

static bool older(const struct ordered_link *a, const struct ordered_link *b)
{
    return pod_is_older(CONTAINER_OF(a, struct pod, member), CONTAINER_OF(b, struct pod, member));
}

static void count(struct shim *shim, const struct pod *pod, int change)
{
    pod->application->pods->counts[pod->category] += (size_t)change;
    if (pod->category == CATEGORY_RUNNING)
        shim->running_pods += (size_t)change;
}

void application_withdraw(struct shim *shim, struct pod *pod)
{
    if (!pod->application)
        return;
    if (ordered_linked(&pod->member))
        application_note_ending(shim, pod);
    ordered_remove(&pod->application->pods->members, &pod->member);
    list_append(&pod->application->pods->inactive, &pod->inactive);
    gang_enrol(shim, pod);
    touch_for_pod(shim, pod->application);
}

void application_leave(struct shim *shim, struct pod *pod)
{
    if (!pod->application)
        return;
    application_withdraw(shim, pod);
    list_remove(&pod->inactive);
    job_gang_leave(pod);
    count(shim, pod, -1);
    if (pod->application->pods->record_source == pod)
        pod->application->pods->record_source = NULL;
    pod->application = NULL;
    pod->warned = pod->must_fail = false;
}

/* A pod that started before its job was seen has the record of another application. */
static bool has_own_record(const struct pod *pod)
{
    return pod_record(pod)->application == pod->application->name;
}

bool pod_came_before_job(const struct pod *pod)
{
    /* The first release knew fewer kinds of job, and its records have no owner. */
    bool is_recorded = pod->facts.node && pod_record(pod)->owner_uid;
    return (is_recorded || (pod->lacked_owner && pod->charged_queue)) && !has_own_record(pod);
}

/* A running pod's record is best, then a waiting pod's, then that of the last to finish. */
static bool better_record_source(const struct pod *a, const struct pod *b)
{
    if (pod_is_live(a) != pod_is_live(b))
        return pod_is_live(a);
    if (!a->facts.node != !b->facts.node)
        return a->facts.node != NULL;
    if (has_own_record(a) != has_own_record(b))
        return has_own_record(a);
    return a->facts.finished_ms != b->facts.finished_ms
               ? a->facts.finished_ms > b->facts.finished_ms
               : pod_is_older(a, b);
}

static void offer_record(struct application *application, struct pod *pod)
{
    const struct record *record = pod_record(pod);
    const struct application_object *object = application_object_of(application);
    bool runs = pod_is_live(pod) && pod->facts.node;
    /* A record that was made under an earlier Application object of the same name counts only if
     * its pod still runs. */
    bool same_object =
        !record->object_uid || (object && text_equal(object->object.uid, record->object_uid));
    bool same_application =
        record->application ? record->application == application->name : pod->facts.node != NULL;
    application->has_bound_pod |= runs && !pod->facts.common->is_placeholder;
    if (record->queue && (runs || (same_object && same_application)) &&
        (!application->pods->record_source ||
         better_record_source(pod, application->pods->record_source)))
        application->pods->record_source = pod;
}

void application_join(struct shim *shim, struct pod *pod)
{
    if (pod->application && !pod->charged_queue && !takes(pod->application, &pod->app_ref))
        application_leave(shim, pod);
    if (!pod->application) {
        pod->application =
            application_for_ref(shim, pod->object.namespace, &pod->app_ref, pod->facts.created_ms);
        if (!pod->application->pods)
            pod->application->pods = xcalloc(1, sizeof *pod->application->pods);
        gang_state_ensure(&application_progress_ensure(pod->application)->gang, pod->application,
                          NULL);
        count(shim, pod, 1);
    }
    struct application *application = pod->application;
    touch_for_pod(shim, application);
    bool lacks_object =
        pod->facts.common->membership.needs_object && !application_has_object(application);
    bool never_runs = pod->facts.terminating || pod->facts.common->is_placeholder;
    if (!pod_is_live(pod) || (!pod_node(pod) && (lacks_object || never_runs))) {
        application_withdraw(shim, pod);
    } else if (!ordered_linked(&pod->member)) {
        list_remove(&pod->inactive);
        ordered_insert(&application->pods->members, &pod->member, older);
        application->lost_last_pod = application->lost_driver = application->is_out_of_time = false;
        /* With a second member, the first pod may now count as a driver. */
        if (application_pods(application)->members.count == 2)
            touch_live_pods(shim, application);
    }
    /* YuniKorn counts a gang's timeout only from when a placeholder has a node, so a gang may have
     * waited for much longer than that when monoq takes it over. */
    if (pod->facts.common->is_placeholder && !pod->is_foreign && !pod->facts.terminating)
        application->progress->gang->ungated_ms = shim->now_ms;
    gang_enrol(shim, pod);
    /* A queue that the pod got without its job must not become the job's. */
    if (!application->pinned && !pod_came_before_job(pod) &&
        (!pod_is_live(pod) || !pod_is_inactive(pod)))
        offer_record(application, pod);
}

static void report(struct shim *shim, const struct application *application)
{
    kueue_note_change(shim);
    VEC_EACH (app_object, &application_progress(application)->app_objects)
        outbox_report(shim, &(*app_object)->object, shim->cluster->pace_ms * STATUS_PACES);
}

static enum pod_category category_of(const struct pod *pod)
{
    if (pod->facts.phase != PHASE_LIVE)
        return pod->facts.phase == PHASE_FAILED ? CATEGORY_FAILED : CATEGORY_SUCCEEDED;
    if (pod_node(pod))
        return CATEGORY_RUNNING;
    return pod->reason == REASON_QUEUE_MISMATCH || pod->reason == REASON_APPLICATION_REJECTED
               ? CATEGORY_REJECTED
               : CATEGORY_WAITING;
}

void application_count(struct shim *shim, struct pod *pod)
{
    enum pod_category category = category_of(pod);
    if (category != pod->category && pod->application->outcome != OUTCOME_UNKNOWN)
        pod->application->outcome = OUTCOME_OPEN;
    count(shim, pod, -1);
    pod->category = category;
    count(shim, pod, 1);
    report(shim, pod->application);
}

void application_note_gang(struct application *application, const pod_set_specs_t *pod_sets)
{
    SCOPED(resources_clear) resources_t sum = {0};
    int64_t pods = 0;
    VEC_EACH (set, pod_sets) {
        pods += set->least;
        if (set->requirements)
            resources_add(&sum, &set->requirements->request, (int)set->least);
    }
    application->gang_pods = (int32_t)MIN(pods, INT32_MAX);
    const resources_t *earlier = application->gang_request;
    application->gang_request = resources_share(&sum);
    resources_unshare(earlier);
}

const resources_t *application_usage(const struct application *application)
{
    const resources_t *sum = &application_progress(application)->usage;
    return application->app && !sum->count ? core_app_usage(application->app) : sum;
}

static void sum_usage(struct application *application)
{
    if (application->progress)
        resources_clear(&application->progress->usage);
    EACH_JOB_GANG (gang, application) {
        if (gang->app && core_app_usage(gang->app)->count)
            resources_add(&application_progress_ensure(application)->usage,
                          core_app_usage(gang->app), 1);
    }
    if (application_progress(application)->usage.count && application->app)
        resources_add(&application->progress->usage, core_app_usage(application->app), 1);
}

static void end(struct shim *shim, struct application *application)
{
    const struct shim_observer *observer = shim->options.observer;
    if (observer && !application->has_made_way &&
        (application->record->queue || application_refusal(application)))
        observer->application_ended(application, observer->context);
    journal_note_ending(shim, application);
    application_unplace(shim, application);
}

static void linger_no_more(struct timer *timer, void *context)
{
    struct application *application =
        CONTAINER_OF(timer, struct application_progress, timer)->application;
    application->progress->lingers_until_ms = 0;
    end(context, application);
    application_touch(context, application);
}

/* Starts the wait after which an application that has nothing left ends. */
static void linger(struct shim *shim, struct application_progress *progress)
{
    if (timer_is_set(&progress->timer))
        return;
    if (!progress->lingers_until_ms)
        progress->lingers_until_ms = shim->now_ms + shim->policy->application_linger_ms;
    timer_set(&shim->timers, &progress->timer, progress->lingers_until_ms, linger_no_more);
}

static void free_retired_apps(struct shim *shim, struct application_progress *progress)
{
    if (!progress)
        return;
    VEC_EACH (app, &progress->retired_apps)
        IN_CORE(shim, core_app_free(shim->core, *app));
    VEC_CLEAR(&progress->retired_apps);
}

static void progress_free(struct shim *shim, struct application_progress *progress)
{
    if (!progress)
        return;
    gang_state_free(shim, progress->gang);
    namespace_limit_release(shim, &progress->gang_limit_usage);
    namespace_limit_release(shim, &progress->queue_limit_usage);
    atom_drop(progress->revision_group);
    resources_clear(&progress->usage);
    atom_drop(progress->start_note.awaited);
    VEC_CLEAR(&progress->app_objects);
    free(progress);
}

static void application_free(struct shim *shim, struct application *application)
{
    map_remove(&shim->applications, application->key);
    progress_free(shim, application->progress);
    atom_drop(application->owner_uid);
    resources_unshare(application->gang_request);
    atom_drop(application->namespace);
    atom_drop(application->name);
    free(application->pods);
    if (application->has_made_way)
        free(application->key);
    free(application);
}

void application_settle(struct shim *shim, struct application *application)
{
    bool active = application_has_members(application) || application_has_object(application) ||
                  application_job(application);
    application_review_outcome(shim, application);
    if (!active && (!application->pinned || shim->closing)) {
        end(shim, application);
    } else if (!active) {
        linger(shim, application->progress);
    } else if (application_progress(application)->lingers_until_ms) {
        timer_cancel(&shim->timers, &application->progress->timer);
        application->progress->lingers_until_ms = 0;
    }
    job_gangs_settle(shim, application);
    sum_usage(application);
    kueue_assign_local_queue(shim, application);
    free_retired_apps(shim, application->progress);
    report(shim, application);
    journal_note_totals(shim);
    worklist_remove(&shim->dirty_applications, &application->dirty);
    if (!active && !application->pinned && !application_pods(application)->inactive.count &&
        !job_gang_at(application, 0))
        application_free(shim, application);
}

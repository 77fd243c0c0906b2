#include "shim/apps/gang.h"

#include "base/text.h"
#include "shim/apps/countdown.h"
#include "shim/apps/gang_run.h"
#include "shim/apps/job.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/pod_group.h"
#include "shim/apps/related_objects.h"
#include "shim/apps/time_terms.h"
#include "shim/store/namespace_limit.h"

enum { NOMINATION_CHECK_MS = 10 * SECOND_MS };

/* Another scheduler's pods declare no gang to monoq. */
bool pod_declares_gang(const struct pod *pod)
{
    const struct gang_facts *gang = &pod->facts.common->gang;
    return !pod->is_foreign &&
           (gang->pod_sets.count || gang->problem || pod->facts.common->membership.group.name);
}

static bool declared_earlier(const struct ordered_link *a, const struct ordered_link *b)
{
    return pod_is_older(CONTAINER_OF(a, struct pod_rare, declarer)->pod,
                        CONTAINER_OF(b, struct pod_rare, declarer)->pod);
}

struct gang_state *gang_state_of(const struct pod *pod)
{
    return pod->job_gang && pod->job_gang->pods->state ? pod->job_gang->pods->state
                                                       : pod->application->progress->gang;
}

void gang_state_ensure(struct gang_state **state, struct application *application,
                       const struct job_gang *further)
{
    if (*state)
        return;
    *state = xmalloc(sizeof **state);
    **state = (struct gang_state){application, further};
}

void gang_state_free(struct shim *shim, struct gang_state *state)
{
    if (!state)
        return;
    timer_cancel(&shim->timers, &state->timer);
    if (state->countdown)
        state->countdown->gang = NULL;
    atom_drop(state->default_pod_set);
    atom_drop(state->group);
    atoms_clear(&state->tasks);
    free(state);
}

void gang_enrol(const struct shim *shim, struct pod *pod)
{
    if (pod->rare)
        ordered_remove(&gang_state_of(pod)->declarers, &pod->rare->declarer);
    job_gang_count(shim, pod);
    if (ordered_linked(&pod->member) && pod_is_controlled_by_pod(pod) && pod_declares_gang(pod))
        ordered_insert(&gang_state_of(pod)->declarers, &pod_ensure_rare(pod)->declarer,
                       declared_earlier);
}

const struct pod *gang_leader(const struct gang_state *state)
{
    const struct pod *oldest = application_leader(state->application);
    const struct pod_rare *first = ORDERED_FIRST(&state->declarers, struct pod_rare, declarer);
    const struct pod *declarer = first ? first->pod : NULL;
    if (state->further || !oldest || gang_state_of(oldest) != state)
        return declarer;
    return declarer && !pod_declares_gang(oldest) ? declarer : oldest;
}

/* Returns the name of the pod's group: the one that it names, or else its application's. A pod that
 * a pod controls goes by its own label, although it is in its owner's application. */
static atom_t group_of(const struct pod *pod)
{
    const struct membership *membership = &pod->facts.common->membership;
    if (membership->group.id)
        return membership->group.id;
    return pod_is_controlled_by_pod(pod) ? membership->application : pod->application->name;
}

const struct gang_facts *gang_declared(const struct shim *shim, const struct gang_state *state)
{
    const struct application *application = state->application;
    const struct application_object *object =
        state->further ? NULL : application_object_of(application);
    const struct pod *leader = gang_leader(state);
    if (object && object->facts.gang.pod_sets.count)
        return &object->facts.gang;
    if (!leader || leader->is_foreign)
        return NULL;
    const struct gang_facts *own = &leader->facts.common->gang;
    if (own->pod_sets.count && !(own->is_pod_group && shim->policy->leave_to_kueue))
        return own;
    const struct group_ref *named = &leader->facts.common->membership.group;
    const struct gang_facts *gang =
        pod_group_gang(named->name ? pod_group_of(shim, leader)
                                   : store_find(&shim->store, KIND_POD_GROUP,
                                                application->namespace, group_of(leader)),
                       named->part);
    return gang && gang->pod_sets.count ? gang : NULL;
}

/* Whether a scheduling gate holds the pod back, or Kueue's annotation on it or on an owner. */
static bool pod_is_gated(const struct shim *shim, const struct pod *pod)
{
    return pod_waits_at_gate(pod) ||
           (!shim->policy->leave_to_kueue &&
            (pod->facts.common->admission_gate || pod_owners(shim, pod).gated));
}

atom_t pod_set_name_of(const struct pod *pod)
{
    const struct application *application = pod->application;
    if (!application || pod->facts.common->is_placeholder)
        return NULL;
    if (pod_job_gang(pod))
        return pod->job_set;
    const struct gang_state *state = gang_state_of(pod);
    /* A pod group has a pod set with an empty name, which takes all its pods but those of a task
     * that has a pod set of its own. */
    atom_t task = pod->facts.common->membership.group.task;
    if (state->group && group_of(pod) != state->group)
        return NULL;
    if (state->group)
        return atoms_have(&state->tasks, task) ? task : state->default_pod_set;
    return pod->facts.common->pod_set ? pod->facts.common->pod_set : state->default_pod_set;
}

static void time_out(struct timer *timer, void *context)
{
    application_touch(context, CONTAINER_OF(timer, struct gang_state, timer)->application);
}

/* Whether a member is nominated. The gang must not time out then, or its victims would have been
 * evicted for nothing. */
static bool has_nominated_member(const struct shim *shim, const struct gang_state *state)
{
    ORDERED_EACH (pod, &application_pods(state->application)->members, struct pod, member) {
        /* A standby makes no plans, and goes by what the leader has written. */
        atom_t node = shim->options.standby ? pod->facts.nominated : pod->nominated;
        if (node && !pod_node(pod) && pod_set_name_of(pod) && gang_state_of(pod) == state)
            return true;
    }
    return false;
}

/* Whether a Soft gang had timed out before this process first saw it. Then fewer than its minimum
 * run, and none of them started in time. */
static bool has_started_singly(const struct shim *shim, const struct gang_state *state,
                               const struct gang_facts *gang, int64_t timeout_ms)
{
    const struct pod *leader = gang_leader(state);
    if (!gang || gang->style != GANG_SOFT || leader->first_seen_ms != shim->now_ms)
        return false;
    int64_t least = 0, running = 0;
    VEC_EACH (set, &gang->pod_sets)
        least += set->least;
    ORDERED_EACH (pod, &application_pods(state->application)->members, struct pod, member) {
        if (!pod->facts.node || !pod_set_name_of(pod) || gang_state_of(pod) != state)
            continue;
        if (pod->facts.bound_ms < leader->facts.created_ms + timeout_ms)
            return false;
        running++;
    }
    return running && running < least;
}

/* YuniKorn's Soft and Hard gangs give up if they have not started in time. */
static bool has_timed_out(struct shim *shim, struct gang_state *state,
                          const struct gang_facts *gang, int64_t timeout_ms, bool has_started)
{
    const struct pod *leader = gang_leader(state);
    timer_cancel(&shim->timers, &state->timer);
    if (!gang || gang->style == GANG_STRICT || !leader || has_started)
        return leader && !state->failed &&
               (state->timed_out || has_started_singly(shim, state, gang, timeout_ms));
    if (pod_is_gated(shim, leader)) {
        state->ungated_ms = NEVER;
        return false;
    }
    if (state->ungated_ms == NEVER)
        state->ungated_ms = shim->now_ms;
    /* A gang whose time ran out while monoq was down still gets one try. */
    int64_t ends_ms = MAX(MAX(leader->facts.created_ms, state->ungated_ms) + timeout_ms,
                          leader->first_seen_ms + shim->cluster->lag_ms + SECOND_MS);
    if (shim->now_ms >= ends_ms && !state->timed_out && has_nominated_member(shim, state))
        ends_ms = shim->now_ms + NOMINATION_CHECK_MS;
    if (shim->now_ms < ends_ms)
        timer_set(&shim->timers, &state->timer, ends_ms, time_out);
    return shim->now_ms >= ends_ms;
}

static void announce(struct shim *shim, struct gang_state *state, const struct gang_facts *gang,
                     bool timed_out)
{
    const struct pod *leader = gang_leader(state);
    if (timed_out && !state->timed_out)
        outbox_event(
            shim, &leader->object, EVENT_WARNING, "GangTimedOut",
            "The gang of application %s did not start in time, so %s", state->application->name,
            gang->style == GANG_HARD ? "it has failed" : "its pods are scheduled one by one");
    if (leader && !leader->is_foreign && leader->facts.common->gang.problem && !state->warned) {
        outbox_event(shim, &leader->object, EVENT_WARNING, "InvalidTaskGroups",
                     "The task groups are ignored, so the pods do not form a gang: %s",
                     leader->facts.common->gang.problem);
        state->warned = true;
    }
}

char *gang_describe_failure(const struct application *application)
{
    return xasprintf("the gang of application %s did not start within its timeout, and its style "
                     "is Hard; submit it again",
                     application->name);
}

/* Fails only the pods that exist now, so that their replacements get a timeout of their own. If a
 * pod launched the gang, that pod and its other children are spared. */
static void fail_waiting_pods(struct shim *shim, struct gang_state *state)
{
    const struct pod *leader = gang_leader(state);
    bool is_whole_application = leader == application_leader(state->application);
    ORDERED_EACH (pod, &application_pods(state->application)->members, struct pod, member) {
        if (!pod_node(pod) && gang_state_of(pod) == state &&
            (is_whole_application ||
             (pod_is_controlled_by_pod(pod) && group_of(pod) == group_of(leader)))) {
            pod->must_fail = true;
            outbox_report(shim, &pod->object, 0);
        }
    }
}

static void touch_application(struct shim *shim, void *application)
{
    application_touch(shim, application);
}

void gang_give_to_core(struct shim *shim, struct application *application, struct app *app,
                       struct limit_usage **limit_usage, const struct gang_spec *spec)
{
    struct requirements *requirements[POD_SETS_MAX];
    struct limit_request request = {application->namespace, requirements,
                                    .call_back = touch_application, .holder = application};
    bool is_wanted = application_has_members(application) || spec->job;
    VEC_EACH (pod_set, is_wanted && app ? &spec->pod_sets : &(pod_set_specs_t){0}) {
        request.amounts[GANG_MEMBERS] += pod_set->least;
        if (pod_set->requirements)
            requirements[request.requirements_count++] = pod_set->requirements;
    }
    /* An oversized gang does not count against the namespace, since the core plans nothing for it
     * and reports why. */
    bool is_oversized = request.amounts[GANG_MEMBERS] > GANG_SIZE_MAX;
    /* Nor does a job whose reservations need nodes. It has none while it waits, and a long backlog
     * must not keep out the jobs that run or that come first. */
    if (is_oversized || (spec->job && spec->job->admission != ADMISSION_IN_CHECKS &&
                         spec->job->admission != ADMISSION_CHECKED))
        request.amounts[GANG_MEMBERS] = 0;
    bool was_allowed = !namespace_limit_refusal(*limit_usage);
    bool is_allowed = namespace_limit_request(shim, limit_usage, &request);
    if (is_allowed != was_allowed)
        application_touch_pods(shim, application);
    if (app)
        IN_CORE(shim, core_app_set_gang(shim->core, app, is_allowed && is_wanted ? spec : NULL));
}

/* If a strict gang has one pod set, every pod is in it unless an annotation says otherwise. */
static void set_default_pod_set(struct shim *shim, struct gang_state *state,
                                const struct gang_facts *gang)
{
    bool is_strict = gang && gang->style == GANG_STRICT;
    bool is_group = is_strict && !*gang->pod_sets.items[0].name;
    atom_t pod_set =
        is_group || (is_strict && gang->pod_sets.count == 1) ? gang->pod_sets.items[0].name : NULL;
    SCOPED(atoms_clear) atoms_t tasks = {0};
    for (size_t i = 1; is_group && i < gang->pod_sets.count; i++)
        atoms_add(&tasks, gang->pod_sets.items[i].name);
    const struct pod *leader = gang_leader(state);
    bool changed = atom_assign(&state->default_pod_set, pod_set);
    changed |= atom_assign(&state->group, leader && is_group ? group_of(leader) : NULL);
    changed |= !atoms_equal(&state->tasks, &tasks);
    atoms_copy(&state->tasks, &tasks);
    if (changed)
        application_touch_pods(shim, state->application);
}

/* A pod group's members beyond its tasks' minimums may be of any task. The core needs a minimum for
 * each pod set, so they are shared out among the pods that there are. */
static void share_among_tasks(const struct gang_state *state, pod_set_specs_t *pod_sets)
{
    struct pod_set_spec *any = pod_sets->items;
    assert(any);
    SCOPED(counts_clear) struct counts present = {0};
    if (any->least) {
        ORDERED_EACH (pod, &application_pods(state->application)->members, struct pod, member)
            counts_add(&present, pod_set_name_of(pod), gang_state_of(pod) == state);
        LIST_EACH (pod, &application_pods(state->application)->inactive, struct pod, inactive)
            counts_add(&present, pod_set_name_of(pod),
                       gang_state_of(pod) == state && pod->facts.phase == PHASE_SUCCEEDED);
    }
    for (struct pod_set_spec *task = any + 1; task < any + pod_sets->count; task++) {
        int64_t lacking = any->least - counts_get(&present, any->name);
        int64_t moved = MAX(MIN(lacking, counts_get(&present, task->name) - task->least), 0);
        task->least += moved;
        any->least -= moved;
    }
    if (!any->least)
        VEC_ERASE(pod_sets, any);
}

/* Returns true if the gang has timed out. Its pods are no gang from then on. */
static bool review_timeout(struct shim *shim, struct gang_state *state,
                           const struct gang_facts *gang, int64_t timeout_ms, bool has_started)
{
    const struct pod *leader = gang_leader(state);
    if (leader && leader->must_fail && !pod_node(leader))
        return true;
    bool timed_out = has_timed_out(shim, state, gang, timeout_ms, has_started);
    bool failed = timed_out && gang && gang->style == GANG_HARD && !has_started;
    announce(shim, state, gang, timed_out);
    if (failed)
        fail_waiting_pods(shim, state);
    if (failed != state->failed)
        application_touch_pods(shim, state->application);
    state->timed_out = timed_out;
    state->failed = failed;
    return timed_out;
}

/* Members that have yet to come are taken to need as long to stop as the leader does. */
static struct time_limit time_limit_of(const struct shim *shim, const struct gang_state *state)
{
    struct time_limit limit = countdown_limit(state->countdown);
    const struct pod *leader = state->countdown ? gang_leader(state) : NULL;
    if (leader)
        limit.grace_ms =
            time_limit_grace_ms(shim, leader->facts.common, state->application->record->queue);
    return limit;
}

/* Reviews the gang, and gives it to the core unless `app` is NULL. */
static void apply(struct shim *shim, struct gang_state *state, struct app *app,
                  struct limit_usage **limit_usage)
{
    struct application *application = state->application;
    const struct gang_facts *gang = gang_declared(shim, state);
    set_default_pod_set(shim, state, gang);
    struct gang_spec spec = {
        .namespace = application->namespace,
        .patience_ms = gang && gang->timeout_ms ? gang->timeout_ms : shim->policy->gang_patience_ms,
        .limit = time_limit_of(shim, state),
        .indivisible = gang && gang->indivisible};
    for (size_t i = 0; gang && i < gang->pod_sets.count; i++)
        VEC_PUSH(&spec.pod_sets, gang->pod_sets.items[i]);
    if (state->group && state->tasks.count)
        share_among_tasks(state, &spec.pod_sets);
    bool has_started = !gang_run_count(state, &spec.pod_sets) && application->pinned;
    if (review_timeout(shim, state, gang, spec.patience_ms, has_started))
        spec.pod_sets.count = 0;
    application->is_gang |= spec.pod_sets.count > 0;
    if (spec.pod_sets.count && app && !state->further)
        application_note_gang(application, &spec.pod_sets);
    gang_give_to_core(shim, application, app, limit_usage, &spec);
    VEC_CLEAR(&spec.pod_sets);
}

/* If a pod launched the application's gang, the pods that were launched under other ids become
 * further gangs. */
static void split_off_further(struct shim *shim, struct application *application)
{
    struct gang_state *own = application_progress(application)->gang;
    const struct application_object *object = application_object_of(application);
    const struct pod *leader = own ? gang_leader(own) : NULL;
    if (!leader || !ordered_linked(&pod_rare(leader)->declarer) || !leader->job_gang ||
        (object && object->facts.gang.pod_sets.count))
        return;
    /* Do this before a second gang appears. It replaces the core's app, which would then lose its
     * reservations. */
    application_share_slot(shim, application);
    bool changed = false;
    ORDERED_EACH (rare, &own->declarers, struct pod_rare, declarer) {
        const struct pod *pod = rare->pod;
        if (!pod->job_gang || pod->job_gang == leader->job_gang)
            continue;
        gang_state_ensure(&pod->job_gang->pods->state, application, pod->job_gang);
        ordered_remove(&own->declarers, &rare->declarer);
        ordered_insert(&pod->job_gang->pods->state->declarers, &rare->declarer, declared_earlier);
        changed = true;
    }
    if (changed)
        application_touch_pods(shim, application);
}

static void apply_further(struct shim *shim, struct application *application, struct job_gang *gang)
{
    if (!job_gang_pods(gang)->members) {
        application_retire_app(application, &gang->app);
    } else if (!gang->app && application->app) {
        const struct pod *leader = gang_leader(gang->pods->state);
        SCOPED_TEXT char *name = xasprintf("%s %s", application->key, gang->job.name);
        gang->app = application_new_app(shim, application, name,
                                        leader ? leader->facts.created_ms : shim->now_ms);
    }
    apply(shim, gang->pods->state, gang->app, &gang->limit_usage);
}

void gang_apply(struct shim *shim, struct application *application)
{
    split_off_further(shim, application);
    /* shim/jobs/ gives the core the gangs of jobs. */
    application->is_gang = application_job(application) != NULL;
    bool is_job = false;
    EACH_JOB_GANG (gang, application)
        is_job |= job_gang_is_whole(gang) && gang->object && job_is_active(gang->object);
    /* Without pods or an Application object it declares no gang, and so uses nothing. */
    struct application_progress none = {0},
                                *progress = application->progress ? application->progress : &none;
    struct gang_state podless = {application}, *own = progress->gang ? progress->gang : &podless;
    apply(shim, own, is_job ? NULL : application->app, &progress->gang_limit_usage);
    application->gang_failed = own->failed;
    EACH_JOB_GANG (gang, application) {
        if (job_gang_pods(gang)->state)
            apply_further(shim, application, gang);
    }
}

/* Ties a job to its application, and takes it from stage to stage. */
#include "shim/jobs/job.h"

#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/apps/placement.h"
#include "shim/jobs/record.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/eviction.h"
#include "shim/store/namespace_limit.h"
#include "shim/store/template.h"

/* How long an operator has to stop a suspended job's pods, before they are evicted. */
enum { SUSPENSION_PATIENCE_MS = 30 * SECOND_MS };
/* The least time between two Events that give the same reason. */
enum { RETELL_MS = 5 * MINUTE_MS };

void job_set_reason(struct shim *shim, struct job *job, enum reason reason, const char *message)
{
    bool is_new = job->reason != reason;
    job->reason = reason;
    if (!atom_assign(&job->message, message) && !is_new)
        return;
    if (reason && (is_new || shim->now_ms >= job->told_ms + RETELL_MS)) {
        job->told_ms = shim->now_ms;
        outbox_event(shim, &job->object,
                     reason == REASON_OVER_QUOTA || reason == REASON_WAITING_IN_LINE ||
                             reason >= REASON_WAITING_FOR_NODES
                         ? EVENT_NORMAL
                         : EVENT_WARNING,
                     reason_names[reason], "The %s waits: %s", kinds[job->object.kind].name,
                     message);
    }
}

enum reason job_reason_of_wait(enum wait_reason wait)
{
    /* It has no pod that autoscalers could see, so demand pods always stand for it. */
    return wait == WAIT_UNSCHEDULABLE ? REASON_WAITING_FOR_NODES : reason_of_wait(wait);
}

void job_take_reason(struct shim *shim, struct job *job, enum wait_reason reason, atom_t message)
{
    job_set_reason(shim, job, job_reason_of_wait(reason), message);
    job->is_reason_cores = true;
    demand_pods_review_job(shim, job);
}

static void set_stage(struct shim *shim, struct job *job, enum job_stage stage)
{
    job->stage = stage;
    job->stage_since_ms = shim->now_ms;
    job->serial = MAX(job->serial, job->facts.serial) + 1;
    job_set_reason(shim, job, REASON_NONE, NULL);
    demand_pods_review_job(shim, job);
    if (stage == JOB_ADMITTED) {
        atom_assign(&job->eviction_reason, NULL);
        atom_assign(&job->eviction_message, NULL);
        application_pin(shim, job->application);
    }
    job_note_unwritten(shim, job);
    application_touch(shim, job->application);
}

void job_evict(struct shim *shim, struct job *job, const char *reason, const char *message)
{
    if (job->stage != JOB_QUOTA_RESERVED && job->stage != JOB_ADMITTED)
        return;
    int64_t full_count = job->full_count;
    job_clear_assignments(job);
    job->full_count = full_count;
    atom_assign(&job->eviction_reason, reason);
    atom_assign(&job->eviction_message, message);
    outbox_event(shim, &job->object, EVENT_WARNING, reason, "%s %s",
                 job_uses_suspend(job) ? "Suspended" : "Stopped", message);
    set_stage(shim, job, JOB_WAITING);
}

/* What it is given room for. If that changes before it has been resumed, it must queue again. */
static uint64_t hash_request(const struct job *job)
{
    uint64_t hash = 0;
    hash_add_text(&hash, job->application->record.queue);
    VEC_EACH (set, &job->sets) {
        hash += (uint64_t)set->count;
        hash_add_text(&hash, set->pod);
    }
    return hash | 1;
}

static void take_assignments(struct job *job)
{
    int64_t full_count = job->stage == JOB_QUOTA_RESERVED ? job->full_count : 0;
    job_clear_assignments(job);
    job->full_count = full_count;
    VEC_EACH (set, &job->sets) {
        struct job_assignment given = {atom_hold(set->name)};
        const labels_t *flavors = NULL;
        int64_t most = 0;
        job_set_least(job, set, &most);
        given.count =
            core_app_assignment(job_gang_app(job->gang), set->name, &flavors, &given.nodes);
        labels_copy(&given.flavors, flavors);
        VEC_EACH (entry, &given.nodes)
            atom_hold(entry->node);
        VEC_PUSH(&job->assignments, given);
        job->full_count = given.count < most ? set->count : job->full_count;
    }
    job->admitted_hash = hash_request(job);
}

static void announce_admission(struct shim *shim, const struct job *job)
{
    int64_t pods = 0;
    VEC_EACH (given, &job->assignments)
        pods += given->count;
    outbox_event(shim, &job->object, EVENT_NORMAL, "Admitted",
                 "Admitted to queue %s, with room for %lld pod%s", job->application->record.queue,
                 (long long)pods, plural((size_t)pods));
}

void job_act(struct shim *shim, const struct action *action)
{
    struct job *job = action->owner;
    if (action->kind == ACTION_SUSPEND) {
        SCOPED_TEXT char *cause = eviction_describe(action);
        job_evict(shim, job, action->rule == EVICT_UNWANTED ? "ClusterQueueStopped" : "Preempted",
                  cause);
        return;
    }
    take_assignments(job);
    set_stage(shim, job, action->kind == ACTION_ADMIT ? JOB_ADMITTED : JOB_QUOTA_RESERVED);
    if (action->kind == ACTION_ADMIT)
        announce_admission(shim, job);
}

static bool runs(const struct pod *pod)
{
    return pod_node(pod) && !pod->facts.terminating && !pod->leaves_by_ms;
}

/* A job that started as a gang of pending pods, or before monoq knew of it, is admitted as it is.
 */
static void admit_as_it_is(struct shim *shim, struct job *job)
{
    job_clear_assignments(job);
    VEC_EACH (set, &job->sets)
        VEC_PUSH(&job->assignments, {atom_hold(set->name), set->least});
    for (struct pod *pod = NULL; (pod = job_next_pod(job, pod));) {
        struct job_assignment *given =
            VEC_FIND(each, &job->assignments, each->pod_set == pod->job_set);
        if (given && runs(pod) && !given->flavors.count)
            labels_copy(&given->flavors, &pod->flavors);
    }
    set_stage(shim, job, JOB_ADMITTED);
}

static bool has_running_pod(const struct job *job)
{
    struct pod *pod = job_next_pod(job, NULL);
    while (pod && !(runs(pod) && pod->facts.node))
        pod = job_next_pod(job, pod);
    return pod != NULL;
}

static bool needs_no_room(const struct job *job)
{
    return VEC_ALL(set, &job->sets, !job_set_least(job, set, &(int64_t){0}));
}

static void review_later(struct timer *timer, void *context)
{
    store_touch(&((struct shim *)context)->store, &CONTAINER_OF(timer, struct job, timer)->object);
}

/* Sees to it that the pods of a job that has lost its admission go. True if some have yet to. */
static bool stop_pods(struct shim *shim, struct job *job)
{
    bool is_due =
        job->serial == job->facts.serial &&
        (!job->facts.is_suspended || shim->now_ms >= job->stage_since_ms + SUSPENSION_PATIENCE_MS);
    bool must_go = job->eviction_message && (job->stage_since_ms == shim->now_ms ||
                                             job_is_suspended(job) || job->facts.hold == HOLD_ON);
    bool has_pods = false;
    for (struct pod *pod = NULL; (pod = job_next_pod(job, pod));) {
        if (!pod_node(pod) || pod->facts.terminating)
            continue;
        has_pods = true;
        if (must_go)
            eviction_begin_with_job(shim, pod, job->eviction_message);
        if (is_due)
            eviction_insist(shim, pod);
    }
    if (has_pods && !is_due && shim->now_ms < job->stage_since_ms + SUSPENSION_PATIENCE_MS)
        timer_set(&shim->timers, &job->timer, job->stage_since_ms + SUSPENSION_PATIENCE_MS,
                  review_later);
    return has_pods;
}

static void advance(struct shim *shim, struct job *job)
{
    bool is_being_held =
        job->facts.hold == HOLD_ON && job->eviction_reason && !job_uses_suspend(job);
    if (job->stage == JOB_WAITING && !job_is_suspended(job) && !is_being_held && job->sets.count &&
        has_running_pod(job))
        admit_as_it_is(shim, job);
    if (job->stage == JOB_WAITING)
        return;
    SCOPED_BUFFER struct buffer why = {0};
    buffer_add(&why, "because ");
    const char *reason = job_find_cause_to_stop(shim, job, &why);
    bool is_resumed =
        job->stage == JOB_ADMITTED && (!job_uses_suspend(job) || !job->facts.is_suspended);
    if (is_resumed)
        job->admitted_hash = 0;
    if (reason && !job->write_refusal)
        job_evict(shim, job, reason, why.data);
    else if (job->admitted_hash && job->admitted_hash != hash_request(job))
        job_evict(shim, job, "Changed", "because its queue or its pod sets have changed");
}

static int32_t find_priority(struct shim *shim, const struct job *job)
{
    struct inheritance owners = job_and_owners(shim, job);
    struct job_lookup lookup = job_lookup_of(shim);
    const struct tree *class =
        job->facts.priority_class
            ? lookup.find(lookup.context, KIND_PRIORITY_CLASS, NULL, job->facts.priority_class)
            : NULL;
    const struct job_set *set = VEC_FIND(each, &job->sets, each->facts.common->priority_class);
    set = set || !job->sets.count ? set : job->sets.items;
    int64_t own = set ? set->facts.common->priority : 0;
    if (class)
        text_to_int(text_or(tree_text_at(class, "value"), ""), &own);
    /* A job's pods all have its priority, and a critical pod would pass over reservations. */
    return kueue_priority(shim, job->application, job_priority_class(job, &owners),
                          (int32_t)MIN(own, SYSTEM_CRITICAL_PRIORITY - 1));
}

/* Makes the pods a gang with the job's age and priority, or with a NULL job no gang. */
static void prepare_gang(struct shim *shim, struct job_gang *gang, const struct job *job)
{
    struct application *application = gang->state.application;
    bool changed = gang->is_gang != (job != NULL) || (job && gang->priority != job->priority);
    gang->is_gang = job != NULL;
    if (job) {
        gang->created_ms = job->facts.created_ms;
        gang->priority = job->priority;
    }
    bool needs_app = job && application->app && !job_gang_is_whole(gang);
    changed |= needs_app != (gang->app != NULL);
    if (!needs_app)
        application_retire_app(application, &gang->app);
    if (needs_app && !gang->app) {
        SCOPED_TEXT char *name = xasprintf("%s %s %s", job->object.key,
                                           kinds[job->object.kind].name, text_or(gang->group, ""));
        gang->app = application_new_app(shim, application, name, gang->created_ms);
    }
    if (changed)
        application_touch_pods(shim, application);
}

static struct job_spec spec_for_core(struct job *job)
{
    enum admission admission = job->is_checked ? ADMISSION_CHECKED : ADMISSION_IN_CHECKS;
    if (job->stage != JOB_QUOTA_RESERVED)
        admission = job->stage == JOB_ADMITTED ? ADMISSION_DONE : ADMISSION_PENDING;
    return (struct job_spec){job->object.name,
                             job->priority,
                             job->gang->created_ms,
                             admission,
                             job->stage_since_ms,
                             .disruption = {.never_preempts = VEC_ANY(
                                                set, &job->sets, set->facts.common->never_preempts),
                                            .real_created_ms = job->stage_since_ms,
                                            .backoff_until_ms = job->backoff_until_ms},
                             .owner = job};
}

/* A job that waits again has no pod to tie it to its queue, so it follows its label. */
static void release_queue(struct shim *shim, struct job *job)
{
    struct application *application = job->application;
    if (!application->pinned || application->members.count || application->app_objects.count ||
        !job_gang_is_whole(job->gang))
        return;
    struct queue_request request = application_queue_request(shim, application, &(bool){false});
    if (application_matches_request(shim, application, &request))
        return;
    application_unplace(shim, application);
    application_resolve(shim, application);
}

static void set_own_reason(struct shim *shim, struct job *job, enum reason reason,
                           const char *message, bool is_in_line)
{
    /* A reason that the core gave stands until the core gives another. */
    if (reason || !is_in_line || !job->is_reason_cores) {
        job->is_reason_cores = false;
        job_set_reason(shim, job, reason, message);
    }
    demand_pods_review_job(shim, job);
}

static void review(struct shim *shim, struct job *job)
{
    struct application *application = job->application;
    bool decides = !shim->options.standby;
    if (decides)
        advance(shim, job);
    if (job->stage == JOB_WAITING)
        release_queue(shim, job);
    else if (job->stage == JOB_ADMITTED && application->app && !application->refusal &&
             !application->pinned)
        application_pin(shim, application);
    job->priority = find_priority(shim, job);
    prepare_gang(shim, job->gang, job);
    SCOPED_BUFFER struct buffer message = {0};
    bool waits = job->stage == JOB_WAITING,
         is_podless = job->mode == JOB_PODLESS && job_is_suspended(job);
    enum reason reason = waits ? job_find_obstacle(shim, job, &message) : REASON_NONE;
    bool is_stopping = waits && decides && stop_pods(shim, job) && job_is_suspended(job);
    is_stopping |= waits && job_uses_suspend(job) && job->serial > job->facts.serial;
    bool is_in_line = waits && is_podless && !reason && !is_stopping && application->app;
    if (is_in_line && decides && needs_no_room(job)) {
        admit_as_it_is(shim, job);
        waits = is_in_line = false;
    }
    struct job_spec spec = spec_for_core(job);
    bool has_place = !waits || is_in_line, is_pending = waits && !reason && !job_is_suspended(job);
    job_gang_give(shim, job->gang, has_place || is_pending ? job : NULL, has_place ? &spec : NULL);
    const char *limit = namespace_limit_refusal(job->gang->limit_usage);
    if (!reason && limit && job->stage != JOB_ADMITTED) {
        reason = REASON_UNSUPPORTED;
        buffer_printf(&message, "the job is over a limit: %s", limit);
    } else if (!reason && job->stage == JOB_QUOTA_RESERVED && !job->is_checked) {
        reason = REASON_WAITING_FOR_ADMISSION;
        buffer_add(&message, "it has its quota, and waits for its admission checks");
    }
    set_own_reason(shim, job, reason, message.data, is_in_line || job->stage == JOB_QUOTA_RESERVED);
    bool holds_pods = job->stage != JOB_ADMITTED && (reason || job_is_suspended(job));
    if (holds_pods != job->holds_pods)
        application_touch_pods(shim, application);
    job->holds_pods = holds_pods;
    job_note_unwritten(shim, job);
}

static void note_size(const struct job *job)
{
    SCOPED_VEC pod_set_specs_t sets = {0};
    VEC_EACH (set, &job->sets)
        VEC_PUSH(&sets, {.least = set->min_count ? set->min_count : set->least,
                         .requirements = set->facts.common->requirements});
    application_note_gang(job->application, &sets);
}

void jobs_review(struct shim *shim, struct application *application)
{
    if (shim->closing)
        return;
    /* This replaces the core's apps, so it comes before any is given a gang. */
    if (VEC_ANY(gang, &application->job_gangs, (*gang)->group))
        application_share_slot(shim, application);
    for (size_t i = 0; i < application->job_gangs.count; i++) {
        struct job_gang *gang = application->job_gangs.items[i];
        if (gang->object && job_is_active(gang->object))
            review(shim, gang->object);
    }
    VEC_EACH (each, &application->job_gangs) {
        struct job_gang *gang = *each;
        const struct job *job = job_of_gang(shim, gang);
        job = job && job_is_active(job) ? job : NULL;
        if (gang->job.kind == KIND_POD || (job && !gang->group))
            continue;
        prepare_gang(shim, gang, job);
        if (gang->app)
            job_gang_give(shim, gang, job, NULL);
        else
            namespace_limit_release(shim, &gang->limit_usage);
    }
    const struct job *first = application_job(application);
    if (first)
        note_size(first);
}

/* The core must not keep a pointer to a job that has ended or gone. */
static void leave_core(struct shim *shim, struct job *job)
{
    if (job->gang && core_app_job(job_gang_app(job->gang)))
        IN_CORE(shim, core_app_set_gang(shim->core, job_gang_app(job->gang), NULL));
    job_set_reason(shim, job, REASON_NONE, NULL);
    demand_pods_review_job(shim, job);
    job->holds_pods = false;
    timer_cancel(&shim->timers, &job->timer);
    list_remove(&job->unwritten);
}

static void leave_application(struct shim *shim, struct job *job)
{
    leave_core(shim, job);
    if (!job->application)
        return;
    job->gang->object = NULL;
    application_touch(shim, job->application);
    application_touch_pods(shim, job->application);
    job->gang = NULL;
    job->application = NULL;
}

static void join_application(struct shim *shim, struct job *job)
{
    const struct job_set *named = VEC_FIND(set, &job->sets,
                                           set->facts.common->membership.is_named &&
                                               !set->facts.common->membership.is_spark_id);
    atom_t name = atom_new(job->object.name), uid = atom_new(job->object.uid);
    struct application_ref own = {name, uid};
    if (job->stage != JOB_ADMITTED || !job->application) {
        if (application_ref_assign(
                &job->app_ref,
                named && job->mode
                    ? &(struct application_ref){named->facts.common->membership.application}
                    : &own))
            leave_application(shim, job);
    }
    if (job->mode && !job->application) {
        job->application =
            application_for_ref(shim, job->object.namespace, &job->app_ref, job->facts.created_ms);
        job->gang = job_gang_for(job->application,
                                 &(struct owner_reference){job->object.kind, name, uid}, NULL);
        job->gang->object = job;
    }
    application_ref_clear(&own);
}

static void finish(struct shim *shim, struct job *job)
{
    if (!job_is_active(job))
        return;
    leave_core(shim, job);
    job->stage = JOB_FINISHED;
    job->stage_since_ms = shim->now_ms;
    if (job->facts.ending && job_gang_is_whole(job->gang))
        job->application->job_result =
            job->facts.ending == JOB_FAILED ? JOB_RESULT_FAILED : JOB_RESULT_SUCCEEDED;
}

static void update(struct shim *shim, struct job *job)
{
    const struct job_facts *facts = &job->facts;
    bool was_active = job_is_active(job);
    if (facts->serial > job->serial || (!was_active && job->stage != JOB_FINISHED) ||
        shim->options.standby)
        job_record_load(job);
    else if (!was_active)
        job->stage = JOB_WAITING;
    /* The patch that has suspended it has also put its parallelism back. */
    if (job->stage == JOB_WAITING && job->serial == facts->serial)
        job->full_count = 0;
    job_choose_mode(shim, job);
    if (!job->mode) {
        leave_application(shim, job);
        job_clear_assignments(job);
        job->stage = JOB_NOT_QUEUED;
        /* From now on, only a person suspends it. */
        job->is_ours &= facts->is_suspended || facts->is_marked;
    }
    join_application(shim, job);
    if (job->application)
        job->application->job_result = JOB_RESULT_NONE;
    job_note_unwritten(shim, job);
    if (facts->ignored && !job->told_ignored && !shim->policy->leave_to_kueue)
        outbox_event(shim, &job->object, EVENT_WARNING, "FeatureIgnored",
                     "monoq does not honour %s", facts->ignored);
    job->told_ignored = true;
}

static void forget(struct shim *shim, struct job *job)
{
    leave_application(shim, job);
    timer_cancel(&shim->timers, &job->write_timer);
    job_clear_sets(job);
    job_clear_assignments(job);
    application_ref_clear(&job->app_ref);
    atom_drop(job->eviction_reason);
    atom_drop(job->eviction_message);
    atom_drop(job->write_refusal);
    free(job->fault);
}

static void apply_job(struct shim *shim, struct object *object)
{
    struct job *job = as_job(object);
    job->first_seen_ms = job->first_seen_ms ? job->first_seen_ms : shim->now_ms;
    if (object->gone)
        forget(shim, job);
    else if (job->facts.source && !job->facts.is_deleted)
        update(shim, job);
    else
        finish(shim, job);
    if (job->application)
        application_touch(shim, job->application);
    owner_apply(shim, object);
}

const struct handler job_handler = {HANDLER_OF(struct job), job_read,
                                    job_facts_clear,        apply_job,
                                    job_compose_patch,      .patches_spec = true};

void jobs_reconsider(struct shim *shim, bool always)
{
    if (!always && shim->jobs_policy_version == shim->policy_version)
        return;
    shim->jobs_policy_version = shim->policy_version;
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++)
        store_touch_all(&shim->store, kind);
}

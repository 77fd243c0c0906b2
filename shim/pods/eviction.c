#include "shim/pods/eviction.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/apps/job.h"
#include "shim/store/condition.h"

/* An eviction that got a server error may have happened. The watch gets this long to show it. */
enum { IN_DOUBT_MS = 15 * SECOND_MS };

void eviction_nominate(struct shim *shim, struct pod *pod, atom_t node)
{
    if (atom_assign(&pod->nominated, node))
        list_append(&shim->ready_to_nominate, &pod_ensure_rare(pod)->ready_to_evict);
}

static char *describe_move(const struct action *action)
{
    static const char *const gains[MOVE_KINDS] = {
        [MOVE_MAKE_ROOM] = "to make room",
        [MOVE_NODE_AFFINITY] = "since its node no longer matches its selector or affinity",
        [MOVE_TAINT] = "since it does not tolerate a taint of its node",
        [MOVE_POD_AFFINITY] = "since pod affinity or anti-affinity no longer holds",
        [MOVE_SKEW] = "to even out its topology spread",
        [MOVE_PREFERENCE] = "which it prefers",
        [MOVE_NEIGHBOURS] = "whose neighbours it prefers",
        [MOVE_DUPLICATES] = "away from too many of its replicas",
        [MOVE_SPREAD] = "since its node is above the threshold",
        [MOVE_PACK] = "to empty its node",
        [MOVE_RESTARTS] = "to start afresh after too many restarts",
        [MOVE_LIFETIME] = "to start afresh at the end of its lifetime",
    };
    const struct object *waiter = action->beneficiary;
    return xasprintf("to move to %s, %s%s%s", action->destination, gains[action->move],
                     waiter ? " for " : "", waiter ? waiter->key : "");
}

static const struct application *application_of(const struct object *waiter)
{
    return as_job(waiter) ? as_job(waiter)->application : ((const struct pod *)waiter)->application;
}

char *eviction_describe(const struct action *action)
{
    static const char *const rules[] = {
        [EVICT_NEVER] = "the quota that it had is gone",
        [EVICT_RECLAIM] = "reclaim of guaranteed quota",
        [EVICT_PRIORITY] = "priority",
        [EVICT_CRITICAL] = "a DaemonSet or system-critical pod's right to its node",
        [EVICT_FAIR_SHARE] = "fair sharing",
        [EVICT_UNWANTED] = "its queue is being drained",
        [EVICT_OVER_MAX] = "its queue is above its max",
        [EVICT_PARTIAL_GANG] = "its gang cannot be completed, and starts again whole",
    };
    const struct object *waiter = action->beneficiary;
    if (action->rule == EVICT_MOVE)
        return describe_move(action);
    if (!waiter)
        return xasprintf("because %s", rules[action->rule]);
    return xasprintf("for %s%s%s of queue %s, by %s",
                     as_job(waiter) ? kinds[waiter->kind].name : "", as_job(waiter) ? " " : "",
                     waiter->key, application_of(waiter)->record->queue, rules[action->rule]);
}

static void begin(struct shim *shim, const struct action *action, const char *cause)
{
    struct pod *victim = action->owner;
    struct pod_rare *rare = pod_ensure_rare(victim);
    const struct object *beneficiary = action->beneficiary;
    const struct job *job = job_of(shim, victim);
    rare->grace_ms = action->grace_ms;
    pod_ensure_rare(victim)->leaves_by_ms =
        shim->now_ms + LEAVING_SLACK_MS +
        (action->grace_ms ? action->grace_ms : victim->facts.common->grace_ms);
    atom_assign(&rare->evicted_for, beneficiary ? beneficiary->key : NULL);
    rare->evicted_for_kind = beneficiary ? beneficiary->kind : KIND_POD;
    rare->eviction_rule = action->rule;
    rare->overrides_budget = action->overrides_budget;
    atom_assign(&rare->eviction_cause, cause);
    /* An eviction is normally recorded when the victim terminates, which never happens in a dry
     * run. */
    if (shim->options.dry_run)
        journal_note_eviction(shim, victim);
    /* An eviction would count against the job's retries, and a suspension does not. */
    rare->awaits_suspension =
        job && job_uses_suspend(job) && job->stage == JOB_WAITING && !victim->facts.terminating;
    if (!rare->awaits_suspension)
        list_append(&shim->ready_to_evict, &rare->ready_to_evict);
}

void eviction_begin(struct shim *shim, const struct action *action)
{
    SCOPED_TEXT char *cause = eviction_describe(action);
    begin(shim, action, cause);
}

/* A suspension would stop such a job whatever its disruption budget says. */
static bool is_forbidden_to_run(const struct job *job)
{
    atom_t reason = job_progress(job)->eviction_reason;
    return job->facts.hold == HOLD_ON || text_equal(reason, "Deactivated") ||
           text_equal(reason, "AdmissionCheck");
}

void eviction_begin_with_job(struct shim *shim, struct pod *pod, const char *cause)
{
    if (pod_rare(pod)->leaves_by_ms || timer_is_set(&pod_rare(pod)->spared))
        return;
    const struct job *job = job_of(shim, pod);
    struct action action = {ACTION_EVICT, pod, .rule = EVICT_UNWANTED,
                            .overrides_budget = job && is_forbidden_to_run(job)};
    begin(shim, &action, cause);
    store_touch(&shim->store, &pod->object);
}

void eviction_insist(struct shim *shim, struct pod *pod)
{
    if (!pod_rare(pod)->awaits_suspension)
        return;
    list_append(&shim->ready_to_evict, &pod->rare->ready_to_evict);
    pod->rare->awaits_suspension = false;
}

static struct object *beneficiary_of(const struct shim *shim, const struct pod *victim)
{
    return pod_rare(victim)->evicted_for
               ? map_get(&shim->store.objects[pod_rare(victim)->evicted_for_kind],
                         pod_rare(victim)->evicted_for)
               : NULL;
}

static void stop_sparing(struct timer *timer, void *context)
{
    store_touch(&((struct shim *)context)->store,
                &CONTAINER_OF(timer, struct pod_rare, spared)->pod->object);
}

/* The waiting work takes no other victim for at least `pause_ms`. */
static void give_up(struct shim *shim, struct pod *victim, const char *why, int64_t pause_ms)
{
    struct object *object = &victim->object;
    struct pod_rare *rare = pod_ensure_rare(victim);
    struct object *beneficiary = beneficiary_of(shim, victim);
    log_limited(LOG_WARNING, "pod %s cannot be evicted: %s", object->key, why);
    rare->leaves_by_ms = 0;
    rare->awaits_suspension = false;
    timer_set(&shim->timers, &rare->spared,
              shim->now_ms + backoff_ms(rare->refusals++, 15 * SECOND_MS, 10 * MINUTE_MS),
              stop_sparing);
    store_touch(&shim->store, object);
    /* A surge tries again, since its replacement is there already. */
    if (!beneficiary || victim->facts.common->detached.owner_uid)
        return;
    struct job *job = as_job(beneficiary);
    struct pod *pod = (struct pod *)beneficiary;
    int64_t *until_ms =
        job ? &job_progress_ensure(job)->backoff_until_ms : &pod_ensure_rare(pod)->backoff_until_ms;
    if (*until_ms > shim->now_ms)
        return;
    *until_ms = shim->now_ms +
                backoff_ms(job ? job->progress->refusals++ : pod_ensure_rare(pod)->refusals++,
                           pause_ms, MINUTE_MS);
    store_touch(&shim->store, beneficiary);
    outbox_event(shim, beneficiary, EVENT_WARNING, "EvictionRefused",
                 "The plan to make room was given up, since %s cannot be evicted: %s", object->key,
                 why);
}

void eviction_refused(struct shim *shim, struct pod *victim, const char *why)
{
    give_up(shim, victim, why, SECOND_MS);
}

/* A conflict over the uid means that the pod has gone. Any other leaves it running, as when too
 * many evictions update one disruption budget at once. */
static bool is_refusal(const struct reply *reply)
{
    bool has_gone = reply->status == 404 ||
                    (reply->status == 409 && strcasestr(reply->message, "precondition"));
    return !reply_ok(reply) && !has_gone;
}

static void add_delete_options(const struct pod *pod, struct tree *options)
{
    tree_add_text(tree_add_map(options, "preconditions"), "uid", pod->object.uid);
    if (pod_rare(pod)->grace_ms)
        tree_add_int(options, "gracePeriodSeconds", pod_rare(pod)->grace_ms / SECOND_MS);
}

static void on_deletion_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    if (is_refusal(reply))
        eviction_refused(shim, (struct pod *)object, reply->message);
    else if (reply_ok(reply) && pod_rare((struct pod *)object)->eviction_rule == EVICT_UNWANTED)
        outbox_event(shim, object, EVENT_WARNING, "BudgetOverridden",
                     "The pod was deleted in spite of its disruption budget, since its job is held "
                     "or has failed an admission check");
    else if (reply_ok(reply))
        outbox_event(shim, object, EVENT_WARNING, "BudgetOverridden",
                     "The pod runs on borrowed quota, and was deleted in spite of its disruption "
                     "budget, which may delay the owner of that quota by %s and no more",
                     duration_format(shim->policy->core.patience.budget_ms).text);
}

static void on_marking_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    if (!reply_ok(reply)) {
        on_deletion_reply(shim, object, reply);
        return;
    }
    SCOPED_TREE struct tree *options = tree_add_map(NULL, NULL);
    add_delete_options((struct pod *)object, options);
    outbox_send(shim, VERB_DELETE, object, NULL, options, object, on_deletion_reply);
}

/* Sets the DisruptionTarget condition before deleting, as an eviction does, so that a Job's
 * podFailurePolicy can tell. */
static void begin_deletion(struct shim *shim, struct pod *pod)
{
    SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(patch, "metadata"), "uid", pod->object.uid);
    condition_add(tree_add_map(patch, "status"), NULL, "DisruptionTarget", true,
                  "PreemptionByScheduler", pod_rare(pod)->eviction_cause, shim->now_ms);
    outbox_send(shim, VERB_PATCH, &pod->object, "status", patch, &pod->object, on_marking_reply);
}

static void on_eviction_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct pod *pod = (struct pod *)object;
    if (!is_refusal(reply))
        return;
    /* Only a disruption budget is overridden. A webhook that refuses has its own reasons. */
    bool is_budget = strstr(reply->message, "Cannot evict pod as it would violate") ||
                     strstr(reply->message, "more than one PodDisruptionBudget");
    if (is_budget && pod_rare(pod)->overrides_budget && pod_rare(pod)->eviction_cause)
        begin_deletion(shim, pod);
    else if (!is_budget && (reply->status == 0 || reply->status >= 500))
        give_up(shim, pod, reply->message, IN_DOUBT_MS);
    else
        eviction_refused(shim, pod, reply->message);
}

void eviction_confirm(struct shim *shim, struct pod *victim)
{
    struct pod_rare *rare = victim->rare;
    if (!rare || !rare->eviction_cause || !rare->leaves_by_ms || rare->ready_to_evict.list ||
        shim->closing)
        return;
    const struct object *beneficiary = beneficiary_of(shim, victim);
    bool moves = rare->eviction_rule == EVICT_MOVE;
    outbox_event(shim, &victim->object, moves ? EVENT_NORMAL : EVENT_WARNING,
                 moves ? "Moved" : "Preempted", "Evicted from %s %s", victim->facts.node,
                 rare->eviction_cause);
    if (beneficiary)
        outbox_event(shim, beneficiary, EVENT_NORMAL, moves ? "MakingRoom" : "Preempting",
                     "Evicted %s of queue %s from %s %s", victim->object.key,
                     text_or(victim->charged_queue, RECOVERY_QUEUE), victim->facts.node,
                     rare->eviction_cause);
    if (!shim->options.dry_run)
        journal_note_eviction(shim, victim);
    atom_assign(&rare->eviction_cause, NULL);
}

static void send_eviction(struct shim *shim, struct pod *pod)
{
    SCOPED_TREE struct tree *body = tree_add_map(NULL, NULL);
    tree_add_text(body, "apiVersion", "policy/v1");
    tree_add_text(body, "kind", "Eviction");
    struct tree *metadata = tree_add_map(body, "metadata");
    tree_add_text(metadata, "name", pod->object.name);
    tree_add_text(tree_add_map(metadata, "annotations"), MONOQ "cause",
                  pod_rare(pod)->eviction_cause);
    add_delete_options(pod, tree_add_map(body, "deleteOptions"));
    outbox_send(shim, VERB_CREATE, &pod->object, "eviction", body, &pod->object, on_eviction_reply);
}

void evictions_send(struct shim *shim)
{
    while (shim->cluster->room(shim->cluster) &&
           (shim->ready_to_nominate.count || shim->ready_to_evict.count)) {
        bool nominates = shim->ready_to_nominate.count > 0;
        struct pod *pod = LIST_FIRST(nominates ? &shim->ready_to_nominate : &shim->ready_to_evict,
                                     struct pod_rare, ready_to_evict)
                              ->pod;
        list_remove(&pod->rare->ready_to_evict);
        if (nominates)
            outbox_report_now(shim, &pod->object);
        else
            send_eviction(shim, pod);
    }
}

void eviction_end(struct shim *shim, struct pod *pod)
{
    eviction_confirm(shim, pod);
    atom_assign(&pod->nominated, NULL);
    if (!pod->rare)
        return;
    list_remove(&pod->rare->ready_to_evict);
    timer_cancel(&shim->timers, &pod->rare->spared);
    atom_assign(&pod->rare->evicted_for, NULL);
    atom_assign(&pod->rare->eviction_cause, NULL);
}

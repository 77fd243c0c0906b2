#include "shim/pods/eviction.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/apps/job.h"
#include "shim/store/condition.h"

void eviction_nominate(struct shim *shim, struct pod *pod, atom_t node)
{
    if (atom_assign(&pod->nominated, node))
        list_append(&shim->ready_to_nominate, &pod->ready_to_evict);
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
    };
    const struct object *waiter = action->beneficiary;
    return xasprintf("to move to %s, %s%s%s", action->destination, gains[action->move],
                     waiter ? " for " : "", waiter ? waiter->key : "");
}

void eviction_begin(struct shim *shim, const struct action *action)
{
    static const char *const rules[] = {
        [EVICT_RECLAIM] = "reclaim of guaranteed quota",
        [EVICT_PRIORITY] = "priority",
        [EVICT_CRITICAL] = "a DaemonSet or system-critical pod's right to its node",
        [EVICT_FAIR_SHARE] = "fair sharing",
        [EVICT_UNWANTED] = "its queue is being drained",
        [EVICT_OVER_MAX] = "its queue is above its max",
        [EVICT_PARTIAL_GANG] = "its gang cannot be completed, and starts again whole",
    };
    struct pod *victim = action->owner;
    const struct pod *beneficiary = action->beneficiary;
    victim->plans.grace_ms = action->grace_ms;
    victim->leaves_by_ms = shim->now_ms + LEAVING_SLACK_MS +
                           (action->grace_ms ? action->grace_ms : victim->facts.common->grace_ms);
    atom_assign(&victim->evicted_for, beneficiary ? beneficiary->object.key : NULL);
    victim->eviction_rule = action->rule;
    victim->plans.overrides_budget = action->overrides_budget;
    SCOPED_TEXT char *cause =
        action->rule == EVICT_MOVE ? describe_move(action)
        : beneficiary              ? xasprintf("for %s of queue %s, by %s", beneficiary->object.key,
                                               beneficiary->application->record.queue, rules[action->rule])
                                   : xasprintf("because %s", rules[action->rule]);
    atom_assign(&victim->eviction_cause, cause);
    /* An eviction is normally recorded when the victim terminates, which never happens in a dry
     * run. */
    if (shim->options.dry_run)
        journal_note_eviction(shim, victim);
    list_append(&shim->ready_to_evict, &victim->ready_to_evict);
}

static struct pod *beneficiary_of(const struct shim *shim, const struct pod *victim)
{
    return victim->evicted_for ? map_get(&shim->store.objects[KIND_POD], victim->evicted_for)
                               : NULL;
}

static void stop_sparing(struct timer *timer, void *context)
{
    store_touch(&((struct shim *)context)->store, &CONTAINER_OF(timer, struct pod, spared)->object);
}

/* The victim stays, so its plan is given up, and both the victim and the beneficiary back off. */
static void eviction_refused(struct shim *shim, struct pod *victim, const char *why)
{
    struct object *object = &victim->object;
    struct pod *beneficiary = beneficiary_of(shim, victim);
    log_limited(LOG_WARNING, "pod %s cannot be evicted: %s", object->key, why);
    victim->leaves_by_ms = 0;
    timer_set(&shim->timers, &victim->spared,
              shim->now_ms + backoff_ms(victim->refusals++, 15 * SECOND_MS, 10 * MINUTE_MS),
              stop_sparing);
    store_touch(&shim->store, object);
    if (!beneficiary || beneficiary->backoff_until_ms > shim->now_ms)
        return;
    beneficiary->backoff_until_ms =
        shim->now_ms + backoff_ms(beneficiary->refusals++, SECOND_MS, MINUTE_MS);
    store_touch(&shim->store, &beneficiary->object);
    outbox_event(shim, &beneficiary->object, EVENT_WARNING, "EvictionRefused",
                 "The plan to make room was given up, since %s cannot be evicted: %s", object->key,
                 why);
}

static bool is_refusal(const struct reply *reply)
{
    return !reply_ok(reply) && reply->status != 404 && reply->status != 409;
}

static void add_delete_options(const struct pod *pod, struct tree *options)
{
    tree_add_text(tree_add_map(options, "preconditions"), "uid", pod->object.uid);
    if (pod->plans.grace_ms)
        tree_add_int(options, "gracePeriodSeconds", pod->plans.grace_ms / SECOND_MS);
}

static void on_deletion_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    if (is_refusal(reply))
        eviction_refused(shim, (struct pod *)object, reply->message);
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
                  "PreemptionByScheduler", pod->eviction_cause, shim->now_ms);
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
    if (is_budget && pod->plans.overrides_budget && pod->eviction_cause)
        begin_deletion(shim, pod);
    else
        eviction_refused(shim, pod, reply->message);
}

void eviction_confirm(struct shim *shim, struct pod *victim)
{
    if (!victim->eviction_cause || !victim->leaves_by_ms || victim->ready_to_evict.list ||
        shim->closing)
        return;
    const struct pod *beneficiary = beneficiary_of(shim, victim);
    bool moves = victim->eviction_rule == EVICT_MOVE;
    outbox_event(shim, &victim->object, moves ? EVENT_NORMAL : EVENT_WARNING,
                 moves ? "Moved" : "Preempted", "Evicted from %s %s", victim->facts.node,
                 victim->eviction_cause);
    if (beneficiary)
        outbox_event(shim, &beneficiary->object, EVENT_NORMAL, moves ? "MakingRoom" : "Preempting",
                     "Evicted %s of queue %s from %s %s", victim->object.key,
                     text_or(victim->charged_queue, RECOVERY_QUEUE), victim->facts.node,
                     victim->eviction_cause);
    if (!shim->options.dry_run)
        journal_note_eviction(shim, victim);
    atom_assign(&victim->eviction_cause, NULL);
}

static void send_eviction(struct shim *shim, struct pod *pod)
{
    SCOPED_TREE struct tree *body = tree_add_map(NULL, NULL);
    tree_add_text(body, "apiVersion", "policy/v1");
    tree_add_text(body, "kind", "Eviction");
    struct tree *metadata = tree_add_map(body, "metadata");
    tree_add_text(metadata, "name", pod->object.name);
    tree_add_text(tree_add_map(metadata, "annotations"), MONOQ "cause", pod->eviction_cause);
    add_delete_options(pod, tree_add_map(body, "deleteOptions"));
    outbox_send(shim, VERB_CREATE, &pod->object, "eviction", body, &pod->object, on_eviction_reply);
}

static void on_suspension_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct job *job = (struct job *)object;
    if (reply_ok(reply))
        return;
    job->suspending = false;
    for (struct pod *pod = NULL; (pod = job_next_pod(shim, job, pod));) {
        if (pod->leaves_by_ms && !pod->facts.terminating)
            eviction_refused(shim, pod, reply->message);
    }
}

void evictions_send(struct shim *shim)
{
    while (shim->cluster->room(shim->cluster) &&
           (shim->ready_to_nominate.count || shim->ready_to_evict.count)) {
        bool nominates = shim->ready_to_nominate.count > 0;
        struct pod *pod = LIST_FIRST(nominates ? &shim->ready_to_nominate : &shim->ready_to_evict,
                                     struct pod, ready_to_evict);
        list_remove(&pod->ready_to_evict);
        if (nominates)
            outbox_report_now(shim, &pod->object);
        else if (pod->facts.terminating || !job_suspend(shim, pod, on_suspension_reply))
            send_eviction(shim, pod);
    }
}

void eviction_end(struct shim *shim, struct pod *pod)
{
    eviction_confirm(shim, pod);
    list_remove(&pod->ready_to_evict);
    timer_cancel(&shim->timers, &pod->spared);
    atom_assign(&pod->nominated, NULL);
    atom_assign(&pod->evicted_for, NULL);
    atom_assign(&pod->eviction_cause, NULL);
}

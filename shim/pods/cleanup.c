#include "shim/pods/cleanup.h"

#include "base/os/log.h"
#include "core/view.h"
#include "shim/pods/disruption.h"
#include "shim/pods/pod.h"

/* A sweep may remove as many pods as the policy's limits allow in a minute. Sweeps that remove
 * nothing are spaced too, since each looks at every pod. */
enum { SWEEP_EVERY_MS = 60000, LOOK_EVERY_MS = 5000 };

static bool applies(const struct move_rule *rule, enum move_kind kind, const struct pod *pod)
{
    return rule->health.bit && pod->facts.node && !pod->facts.terminating && !pod->object.gone &&
           (kind != MOVE_FAILED || pod->facts.phase == PHASE_FAILED);
}

static int64_t picked_ms(const struct move_rule *rule, enum move_kind kind, const struct pod *pod)
{
    if (!applies(rule, kind, pod))
        return NEVER;
    int64_t at_ms =
        health_picked_ms(&pod->facts.status.health, pod->facts.created_ms, &rule->health);
    /* For a running pod, the core waits out the least age. */
    if (!pod_is_live(pod))
        at_ms = MAX(at_ms, pod->facts.created_ms + rule->least_age_ms);
    return at_ms;
}

/* `*next_ms` is lowered to when the next filter picks it. */
static uint32_t find_filters(const struct shim *shim, const struct pod *pod, int64_t *next_ms)
{
    uint32_t bits = 0;
    for (enum move_kind kind = MOVE_RESTARTS; kind < MOVE_KINDS; kind++) {
        EACH_MOVE_RULE(rule, &shim->policy->core.moves, kind)
        {
            int64_t at_ms = picked_ms(rule, kind, pod);
            if (at_ms <= shim->now_ms)
                bits |= rule->health.bit;
            else
                *next_ms = MIN(*next_ms, at_ms);
        }
    }
    return bits;
}

uint32_t cleanup_filters_of(const struct shim *shim, const struct pod *pod)
{
    return find_filters(shim, pod, &(int64_t){NEVER});
}

/* The core goes by the pod's application, which has no queue once all its pods have ended. */
static bool ran_in_exempt_queue(const struct shim *shim, const struct pod *pod)
{
    const char *path = pod_record(pod)->queue;
    struct queue_view queue;
    return path && core_find_queue(shim->core, path, &queue) &&
           queue.spec->traits.preemption.exempt;
}

static enum stay_reason judge(const struct shim *shim, struct pod *pod,
                              const struct move_rule *rule)
{
    const struct pod_common *common = pod->facts.common;
    bool may_be_bare = common->disruption.wants_moving ||
                       (rule->takes_failed_bare_pods && pod->facts.phase == PHASE_FAILED);
    struct pod_info_spec spec = {.app = pod->application ? pod_app(pod) : NULL,
                                 .node = pod->facts.node,
                                 .namespace = pod->object.namespace,
                                 .labels = pod->facts.labels,
                                 .priority = common->priority,
                                 .controller = common->controller,
                                 .disruption = pod_disruption(shim, pod)};
    enum stay_reason reason = core_judge_ended_pod(shim->core, &spec, rule);
    if (reason)
        return reason;
    if (ran_in_exempt_queue(shim, pod))
        return STAY_EXEMPT_QUEUE;
    if (common->disruption.unmovable)
        return STAY_MARKED;
    if (!common->controller && !may_be_bare)
        return STAY_NO_CONTROLLER;
    if (rule->spares_pvcs && pod->facts.pvcs.count && !common->disruption.wants_moving)
        return STAY_HAS_PVC;
    return pod_rare(pod)->leaves_by_ms > shim->now_ms ? STAY_LEAVING : STAY_NONE;
}

static struct ended_pod judge_by_all(const struct shim *shim, struct pod *pod, uint32_t filters)
{
    struct ended_pod result = {0};
    for (enum move_kind kind = MOVE_KINDS; kind-- > MOVE_RESTARTS;) {
        EACH_MOVE_RULE(rule, &shim->policy->core.moves, kind)
        {
            if (!(rule->health.bit & filters))
                continue;
            enum stay_reason reason = judge(shim, pod, rule);
            if (!reason)
                return (struct ended_pod){pod, kind};
            if (!result.pod || result.reason == STAY_NAMESPACE || result.reason == STAY_LABELS)
                result = (struct ended_pod){pod, kind, reason};
        }
    }
    return result;
}

static int compare_ages(const void *left, const void *right)
{
    const struct pod *a = ((const struct ended_pod *)left)->pod,
                     *b = ((const struct ended_pod *)right)->pod;
    return FIRST_DIFFERENCE(COMPARE(a->facts.created_ms, b->facts.created_ms),
                            strcmp(a->object.key, b->object.key));
}

int64_t cleanup_find_ended(const struct shim *shim, ended_pods_t *found)
{
    int64_t next_ms = NEVER;
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        uint32_t filters = pod_is_live(pod) ? 0 : find_filters(shim, pod, &next_ms);
        if (filters)
            VEC_PUSH(found, judge_by_all(shim, pod, filters));
    }
    VEC_SORT(found, compare_ages);
    return next_ms;
}

static timer_fire sweep;

static void sweep_by(struct shim *shim, int64_t at_ms)
{
    struct cleanup *cleanup = &shim->cleanup;
    at_ms = MAX(at_ms, MAX(cleanup->rests_until_ms, shim->now_ms + 1));
    if (at_ms != NEVER && !shim->closing &&
        (!timer_is_set(&cleanup->timer) || at_ms < cleanup->timer.at_ms))
        timer_set(&shim->timers, &cleanup->timer, at_ms, sweep);
}

static void on_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    if (reply_ok(reply) || reply->status == 404 || reply->status == 409)
        return;
    struct pod *pod = (struct pod *)object;
    log_limited(LOG_WARNING, "pod %s has ended, but cannot be removed: %s", object->key,
                reply->message);
    pod_ensure_rare(pod)->leaves_by_ms =
        shim->now_ms + backoff_ms(pod_ensure_rare(pod)->refusals++, MINUTE_MS, HOUR_MS);
    sweep_by(shim, pod_rare(pod)->leaves_by_ms);
}

/* An eviction needs no right that monoq lacks, and no budget covers a pod that has ended. */
static void remove_pod(struct shim *shim, const struct ended_pod *ended)
{
    struct object *object = &ended->pod->object;
    pod_ensure_rare(ended->pod)->leaves_by_ms = NEVER;
    const char *cause = ended->kind == MOVE_FAILED ? "since it has failed" : "since it has ended";
    outbox_event(shim, object, EVENT_NORMAL, "Removed", "Removed under the DeschedulerPolicy, %s",
                 cause);
    SCOPED_TREE struct tree *body = tree_add_map(NULL, NULL);
    tree_add_text(body, "apiVersion", "policy/v1");
    tree_add_text(body, "kind", "Eviction");
    tree_add_text(tree_add_map(body, "metadata"), "name", object->name);
    tree_add_text(tree_ensure(body, "metadata.annotations", TREE_MAP), MONOQ "cause", cause);
    tree_add_text(tree_ensure(body, "deleteOptions.preconditions", TREE_MAP), "uid", object->uid);
    outbox_send(shim, VERB_CREATE, object, "eviction", body, object, on_reply);
}

static void sweep(struct timer *timer UNUSED, void *context)
{
    struct shim *shim = context;
    if (shim->options.standby || shim->stopping)
        return;
    const struct move_policy *policy = &shim->policy->core.moves;
    SCOPED_VEC ended_pods_t found = {0};
    SCOPED(counts_clear) struct counts on_node = {0}, in_namespace = {0};
    int64_t next_ms = cleanup_find_ended(shim, &found), removed = 0;
    int64_t most = MIN(policy->per_minute, MIN(policy->per_node, policy->per_namespace));
    VEC_EACH (ended, &found) {
        const struct pod *pod = ended->pod;
        if (ended->reason == STAY_IN_GANG)
            next_ms = MIN(next_ms, shim->now_ms + SWEEP_EVERY_MS);
        if (ended->reason == STAY_LEAVING)
            next_ms = MIN(next_ms, pod_rare(pod)->leaves_by_ms);
        if (ended->reason || most <= 0)
            continue;
        if (removed >= policy->per_minute || !store_is_complete(&shim->store) ||
            !outbox_has_spare_room(shim) ||
            counts_get(&on_node, pod->facts.node) >= policy->per_node ||
            counts_get(&in_namespace, pod->object.namespace) >= policy->per_namespace) {
            next_ms = shim->now_ms;
            continue;
        }
        counts_add(&on_node, pod->facts.node, 1);
        counts_add(&in_namespace, pod->object.namespace, 1);
        removed++;
        remove_pod(shim, ended);
    }
    shim->cleanup.rests_until_ms = shim->now_ms + (removed ? SWEEP_EVERY_MS : LOOK_EVERY_MS);
    sweep_by(shim, next_ms);
}

void cleanup_review(struct shim *shim, struct pod *pod)
{
    if (!shim->cleanup.is_on || shim->closing)
        return;
    int64_t next_ms = NEVER;
    uint32_t filters = find_filters(shim, pod, &next_ms);
    if (!pod_is_live(pod))
        sweep_by(shim, filters ? shim->now_ms : next_ms);
    else if (next_ms != NEVER && (!timer_is_set(&pod_rare(pod)->wait_timer) ||
                                  next_ms < pod_rare(pod)->wait_timer.at_ms))
        pod_waits_until(shim, pod, next_ms);
}

void cleanup_reconsider(struct shim *shim)
{
    bool was_on = shim->cleanup.is_on;
    shim->cleanup.is_on = false;
    for (enum move_kind kind = MOVE_RESTARTS; shim->policy && kind < MOVE_KINDS; kind++)
        shim->cleanup.is_on |= shim->policy->core.moves.rules[kind].on;
    if (was_on || shim->cleanup.is_on)
        store_touch_all(&shim->store, KIND_POD);
}

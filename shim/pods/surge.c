#include "shim/pods/surge.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/related_objects.h"
#include "shim/pods/eviction.h"
#include "shim/store/journal.h"
#include "shim/volumes/choice.h"

/* A patch whose effect the watch has yet to show. It applies to one version of the pod only, so one
 * that arrives late changes nothing. */
struct surge_patch {
    struct pod *pod;
    struct timer retry;
    char *version;
    unsigned tries;
};

static const struct owner *find_owner(const struct shim *shim, const struct pod *pod,
                                      const struct owner_reference *reference, enum kind kind)
{
    return reference->name && reference->kind == kind
               ? owner_find(&shim->store, pod->object.namespace, reference)
               : NULL;
}

static const struct owner *replica_set_of(const struct shim *shim, const struct pod *pod)
{
    return find_owner(shim, pod, &pod->facts.common->owner, KIND_REPLICA_SET);
}

static bool has_volume_for_one_node(const struct shim *shim, const struct pod *pod)
{
    VEC_EACH (wanted, &pod->facts.pvcs) {
        const struct pvc *pvc = wanted->ephemeral ? NULL : pvc_of(shim, pod, wanted);
        if (pvc && !(pvc->facts.terms.access_modes & ACCESS_MANY_NODES))
            return true;
    }
    return false;
}

enum stay_reason surge_obstacle_of(const struct shim *shim, const struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    const struct owner *set = facts->node ? replica_set_of(shim, pod) : NULL,
                       *deployment =
                           set ? find_owner(shim, pod, &set->facts->owner, KIND_DEPLOYMENT) : NULL;
    if (!deployment || !set->facts->replicas || !facts->common->owner.uid ||
        !(facts->common->detached.hash || labels_lookup(facts->labels, TEMPLATE_HASH)))
        return STAY_LONE_NO_DEPLOYMENT;
    if (deployment->facts->forbids_surge)
        return STAY_LONE_STRATEGY;
    return has_volume_for_one_node(shim, pod) ? STAY_LONE_VOLUME : STAY_NONE;
}

bool surge_is_waived(const struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    return common->disruption.may_go_down || (common->owner.name && common->owner.kind == KIND_JOB);
}

int64_t surge_min_ready_ms(const struct shim *shim, const struct pod *pod)
{
    const struct owner *set = pod->facts.node ? replica_set_of(shim, pod) : NULL;
    return set ? set->facts->min_ready_ms : 0;
}

static void announce_withdrawal(struct shim *shim, const struct action *action)
{
    static const char *const causes[] = {
        [SURGE_NOT_WANTED] = "it is no longer called for",
        [SURGE_NOT_DETACHED] = "the API server refused to detach the pod from its ReplicaSet",
        [SURGE_NO_REPLACEMENT] = "no replacement came within rebalance.patience. Its ReplicaSet's "
                                 "Events may say why, such as a full ResourceQuota",
        [SURGE_REPLACEMENT_LOST] = "its replacement failed or was deleted",
        [SURGE_ROOM_LOST] = "the room for its replacement was lost",
        [SURGE_NOT_READY] = "its replacement and the other replicas were not Ready within "
                            "rebalance.patience",
        [SURGE_NOT_EVICTED] = "the pod could not be evicted within rebalance.patience",
    };
    outbox_event(shim, action->owner,
                 action->failure == SURGE_NOT_WANTED ? EVENT_NORMAL : EVENT_WARNING,
                 "MoveWithdrawn", "The pod stays on %s. Its move to %s was given up, since %s",
                 action->node, action->destination, causes[action->failure]);
}

void surge_act(struct shim *shim, const struct action *action)
{
    store_touch(&shim->store, action->owner);
    journal_note_surge(shim, action->kind == ACTION_WITHDRAW ? action->failure : SURGE_GOES_ON);
    if (action->kind == ACTION_WITHDRAW) {
        announce_withdrawal(shim, action);
    } else if (shim->options.dry_run) {
        /* No replacement will come, so the move is recorded by the eviction that would end it. */
        eviction_begin(shim, action);
    } else {
        SCOPED_TEXT char *cause = eviction_describe(action);
        outbox_event(shim, action->owner, EVENT_NORMAL, "Moving",
                     "The pod serves until a replacement is Ready, and is then evicted %s", cause);
    }
}

static void on_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct pod *pod = (struct pod *)object;
    if (reply_ok(reply) || reply->status == 404 || reply->status == 409)
        return;
    bool is_final = reply->status / 100 == 4 && reply->status != 429;
    if (is_final && core_pod_is_surging(pod->info) && !pod->facts.common->detached.hash)
        eviction_refused(shim, pod, reply->message);
    else
        log_limited(LOG_WARNING, "pod %s cannot be patched for its move, and is tried again: %s",
                    object->key, reply->message);
}

static void retry(struct timer *timer, void *context)
{
    pod_touch(context, CONTAINER_OF(timer, struct surge_patch, retry)->pod);
}

static void send_patch(struct shim *shim, struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    if (!pod_ensure_rare(pod)->surge_patch) {
        pod->rare->surge_patch = xmalloc(sizeof *pod->rare->surge_patch);
        *pod->rare->surge_patch = (struct surge_patch){pod};
    }
    struct surge_patch *sent = pod->rare->surge_patch;
    SCOPED_TEXT char *version = object_version(&pod->object);
    if (!text_assign(&sent->version, version) && timer_is_set(&sent->retry))
        return;
    timer_set(&shim->timers, &sent->retry,
              shim->now_ms + backoff_ms(sent->tries++, 2 * SECOND_MS, MINUTE_MS), retry);
    SCOPED_TREE struct tree *patch = outbox_new_patch(&pod->object);
    struct tree *metadata = tree_get(patch, "metadata");
    if (common->detached.hash)
        detached_add_return(metadata, &common->detached);
    else
        detached_add_detachment(metadata, labels_lookup(pod->facts.labels, TEMPLATE_HASH),
                                common->owner.uid);
    outbox_send(shim, VERB_PATCH, &pod->object, NULL, patch, &pod->object, on_reply);
}

static bool needs_patch(const struct shim *shim, const struct pod *pod)
{
    /* Until the last leader's moves are known, it is unclear which pods should stay detached. */
    if (pod->object.gone || pod->facts.terminating || pod_rare(pod)->leaves_by_ms ||
        !shim->move_record.is_restored || shim->options.dry_run || shim->closing)
        return false;
    if (pod->facts.common->detached.hash)
        return !core_pod_is_surging(pod->info);
    return core_pod_is_surging(pod->info) && !surge_obstacle_of(shim, pod);
}

void surge_review(struct shim *shim, struct pod *pod)
{
    if (needs_patch(shim, pod)) {
        send_patch(shim, pod);
    } else if (pod_rare(pod)->surge_patch) {
        timer_cancel(&shim->timers, &pod->rare->surge_patch->retry);
        free(pod->rare->surge_patch->version);
        free(pod->rare->surge_patch);
        pod->rare->surge_patch = NULL;
    }
}

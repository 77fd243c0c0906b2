#include "shim/pods/demand_pod.h"

#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/apps/job_gang.h"
#include "shim/store/condition.h"
#include "shim/store/namespace_limit.h"
#include "shim/store/state.h"

enum { DEMAND_PODS_OF_ONE_POD_MAX = 500, RETRY_FIRST_MS = 10 * SECOND_MS };
/* In a busy queue a job has quota for a moment, again and again. No autoscaler acts that fast. */
enum { SHOWN_AGAIN_AFTER_MS = 10 * SECOND_MS };

struct demand_pod {
    char *key;
    struct demand_pod_spec spec;
    bool wanted;
    struct list_link unsent;
    struct timer retry; /* Set until the watch shows the demand pod. */
    unsigned tries;
};

/* Equal names must mean equal pods, also after a restart. */
static char *key_for(const char *namespace, const char *identity, int64_t index)
{
    uint64_t hash = hash_bytes(identity, strlen(identity));
    SCOPED_TEXT char *name =
        xasprintf(DEMAND_SCHEDULER "-%016llx-%lld", (unsigned long long)hash, (long long)index);
    return object_key(namespace, name);
}

static const char *name_in(const char *key)
{
    return strchr(key, '/') + 1;
}

static struct demand_pods *demand_pods_of(struct object *waiter)
{
    return as_job(waiter) ? &job_progress_ensure(as_job(waiter))->demand
                          : &pod_ensure_rare((struct pod *)waiter)->demand;
}

static void send_again(struct timer *timer, void *context)
{
    list_append(&((struct shim *)context)->unsent_demand_pods,
                &CONTAINER_OF(timer, struct demand_pod, retry)->unsent);
}

static struct demand_pod *demand_pod_new(struct shim *shim, const char *key,
                                         const struct demand_pod_spec *spec)
{
    struct demand_pod *demand = xmalloc(sizeof *demand);
    *demand = (struct demand_pod){xstrdup(key), *spec};
    demand->spec.claims = tree_add_copy(NULL, NULL, spec->claims);
    atom_hold(spec->draft);
    shared_hold(&spec->requirements->shared);
    map_put(&shim->demand_pods, demand->key, demand);
    struct object *existing = map_get(&shim->store.objects[KIND_POD], key);
    if (existing)
        outbox_report(shim, existing, 0);
    else if (spec->waiter && as_job(spec->waiter) && demand_pods_of(spec->waiter)->were_withdrawn)
        timer_set(&shim->timers, &demand->retry, shim->now_ms + SHOWN_AGAIN_AFTER_MS, send_again);
    else
        list_append(&shim->unsent_demand_pods, &demand->unsent);
    return demand;
}

/* Whether the demand pod has been moved to monoq's own namespace, by this process or an earlier
 * one. */
static bool has_moved(const struct shim *shim, const char *identity)
{
    SCOPED_TEXT char *key = key_for(shim->options.namespace, identity, 0);
    return map_get(&shim->demand_pods, key) || map_get(&shim->store.objects[KIND_POD], key);
}

/* `shown` is what the core wants autoscalers to see, or NULL for the pod's own requirements. */
static struct demand_pod_spec spec_for(struct object *waiter, struct requirements *own,
                                       struct requirements *shown)
{
    bool prefers =
        as_job(waiter) ? as_job(waiter)->in_prefer_wait : ((struct pod *)waiter)->in_prefer_wait;
    return (struct demand_pod_spec){waiter->namespace, shown ? shown : own, waiter,
                                    .waits_for_preferred = prefers && !shown};
}

/* Makes sure that `count` such demand pods exist. */
static void want(struct shim *shim, const struct demand_pod_spec *spec, const char *identity,
                 int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        SCOPED_TEXT char *key = key_for(spec->namespace, identity, i);
        struct demand_pod *demand = map_get(&shim->demand_pods, key);
        if (!demand)
            VEC_PUSH(&demand_pods_of(spec->waiter)->all, demand = demand_pod_new(shim, key, spec));
        demand->wanted = true;
    }
}

static void want_own(struct shim *shim, struct pod *pod, struct requirements *shown)
{
    struct demand_pod_spec spec = spec_for(&pod->object, pod->facts.common->requirements, shown);
    SCOPED_TREE struct tree *claims = demand_pod_claims(&pod->facts);
    spec.claims = claims;
    SCOPED_BUFFER struct buffer identity = {0};
    buffer_printf(&identity, "%s//%d", pod->object.uid, pod->in_prefer_wait);
    if (shown)
        buffer_printf(&identity, "/%llx", (unsigned long long)demand_pod_hash(&spec));
    if (has_moved(shim, identity.data))
        spec.namespace = shim->options.namespace;
    want(shim, &spec, identity.data, 1);
}

/* The draft names the waiter and the pod set, and changes with a job's template. */
static void want_members(struct shim *shim, struct demand_pod_spec spec,
                         const struct absent_members *members, int64_t count)
{
    if (!count)
        return;
    spec.draft = demand_pod_draft(shim, &spec, members);
    SCOPED_TEXT char *identity =
        xasprintf("%d/%llx", members->per_pod,
                  (unsigned long long)hash_bytes(spec.draft, strlen(spec.draft)));
    want(shim, &spec, identity, count);
    atom_drop(spec.draft);
}

/* Shows the set's members as `count` demand pods. An autoscaler that saw only some of them would
 * stop buying once those fit, so a demand pod may stand for several. */
static void want_set(struct shim *shim, struct object *waiter, const struct app *app,
                     const struct job *job, struct absent_members members, int64_t count)
{
    const struct pod_set_spec *set = members.set;
    const struct job_set *of_job = job ? VEC_FIND(each, &job->sets, each->name == set->name) : NULL;
    struct demand_pod_spec spec =
        spec_for(waiter, set->requirements, core_app_demand(app, set->name));
    SCOPED_TREE struct tree *claims = of_job ? demand_pod_claims(POD_FACTS_OF(of_job)) : NULL;
    spec.claims = claims;
    members.volumes = of_job ? job_set_rare(of_job)->volumes : NULL;
    members.per_pod = (int)(set->least / count);
    want_members(shim, spec, &members, count - set->least % count);
    members.per_pod++;
    want_members(shim, spec, &members, set->least % count);
}

static int64_t count_absent(const struct app *app, const struct pod_set_spec *pod_set)
{
    return pod_set->requirements ? core_app_absent_members(app, pod_set->name) : 0;
}

static void warn_of_refusal(struct shim *shim, struct object *waiter, const char *why)
{
    if (!demand_pods_of(waiter)->told_refused)
        outbox_event(shim, waiter, EVENT_WARNING, "DemandRefused",
                     "Autoscalers will not see what the %s waits for, since its demand pod cannot "
                     "be created: %s",
                     as_job(waiter) ? "job" : "pod", why);
    demand_pods_of(waiter)->told_refused = true;
}

static void touch_waiter(struct shim *shim, void *waiter)
{
    store_touch(&shim->store, waiter);
}

/* `job` is the one whose pod sets these are, or NULL. */
static void want_absent_members(struct shim *shim, struct object *waiter, const struct app *app,
                                const pod_set_specs_t *pod_sets, const struct job *job)
{
    struct limit_usage **usage = &demand_pods_of(waiter)->limit_usage;
    SCOPED_VEC pod_set_specs_t sets = {0};
    int64_t absent = 0;
    VEC_EACH (set, pod_sets) {
        int64_t count = count_absent(app, set);
        if (count)
            VEC_PUSH(&sets,
                     {set->name, count, .requirements = set->requirements, .labels = set->labels});
        absent += count;
    }
    int64_t shown = MIN(absent, DEMAND_PODS_OF_ONE_POD_MAX);
    if (!namespace_limit_request(
            shim, usage,
            &(struct limit_request){waiter->namespace, .amounts[DEMAND_PODS] = shown,
                                    .call_back = touch_waiter, .holder = waiter})) {
        warn_of_refusal(shim, waiter, namespace_limit_refusal(*usage));
        return;
    }
    /* Each set gets one demand pod, and its share of the rest. */
    shown = MAX(shown - (int64_t)sets.count, 0);
    absent -= (int64_t)sets.count;
    VEC_EACH (set, &sets)
        want_set(shim, waiter, app, job, (struct absent_members){&sets, set},
                 1 + (set->least - 1) * shown / MAX(absent, 1));
}

static void want_pods_of_job(struct shim *shim, struct object *waiter, const struct app *app,
                             const struct job *job)
{
    SCOPED_VEC pod_set_specs_t pod_sets = {0};
    VEC_EACH (set, &job->sets)
        VEC_PUSH(&pod_sets, {set->name, .requirements = set->facts.common->requirements,
                             .labels = *set->facts.labels});
    want_absent_members(shim, waiter, app, &pod_sets, job);
}

/* Forgets a demand pod. If it exists in the cluster, it will be deleted. */
static void forget_key(struct shim *shim, const char *key)
{
    struct object *stand_in = map_get(&shim->store.objects[KIND_POD], key);
    if (stand_in)
        outbox_report(shim, stand_in, 0);
    map_remove(&shim->demand_pods, key);
}

static void demand_pod_free(struct shim *shim, struct demand_pod *demand)
{
    forget_key(shim, demand->key);
    list_remove(&demand->unsent);
    timer_cancel(&shim->timers, &demand->retry);
    requirements_drop(demand->spec.requirements);
    tree_free(demand->spec.claims);
    atom_drop(demand->spec.draft);
    free(demand->key);
    free(demand);
}

/* Deletes those that have not been wanted since the last call. */
static void drop_unwanted(struct shim *shim, struct demand_pods *demand)
{
    for (size_t i = demand->all.count; i-- > 0;) {
        if (demand->all.items[i]->wanted) {
            demand->all.items[i]->wanted = false;
        } else {
            demand_pod_free(shim, demand->all.items[i]);
            VEC_ERASE(&demand->all, demand->all.items + i);
            demand->were_withdrawn |= !demand->all.count;
        }
    }
    if (!demand->all.count)
        VEC_CLEAR(&demand->all);
}

void demand_pods_review(struct shim *shim, struct pod *pod)
{
    const struct application *application = pod->application;
    bool lacks_node = !pod->nominated && (pod->reason == REASON_UNSCHEDULABLE ||
                                          pod->reason == REASON_WAITING_FOR_NODES ||
                                          pod->reason == REASON_WAITING_FOR_PREFERRED);
    struct requirements *shown = core_pod_demand(pod->info);
    if ((pod->in_prefer_wait || shown) && (lacks_node || pod->facts.node))
        want_own(shim, pod, shown);
    bool is_member = lacks_node && application && application->is_gang && pod_app(pod);
    const struct job *job = is_member && pod_job_gang(pod) ? job_of(shim, pod) : NULL;
    const struct gang_facts *gang = is_member && !job && gang_leader(gang_state_of(pod)) == pod
                                        ? gang_declared(shim, gang_state_of(pod))
                                        : NULL;
    if (gang)
        want_absent_members(shim, &pod->object, pod_app(pod), &gang->pod_sets, NULL);
    else if (job && pod == job_gang_leader(pod->job_gang))
        want_pods_of_job(shim, &pod->object, pod_app(pod), job);
    else if (pod->rare)
        namespace_limit_release(shim, &pod->rare->demand.limit_usage);
    if (pod->rare)
        drop_unwanted(shim, &pod->rare->demand);
}

void demand_pods_review_job(struct shim *shim, struct job *job)
{
    bool lacks_nodes =
        job->reason == REASON_WAITING_FOR_NODES || job->reason == REASON_WAITING_FOR_PREFERRED;
    if (lacks_nodes && job->gang && job_gang_app(job->gang))
        want_pods_of_job(shim, &job->object, job_gang_app(job->gang), job);
    else if (job->progress)
        namespace_limit_release(shim, &job->progress->demand.limit_usage);
    if (job->progress)
        drop_unwanted(shim, &job->progress->demand);
}

void demand_pod_nominate(struct shim *shim, struct demand_pod **demand, const char *node,
                         const resources_t *room)
{
    struct demand_pod *old = *demand;
    if (old && resources_equal(&old->spec.requirements->request, room))
        return;
    *demand = NULL;
    if (room->count) {
        struct requirements draft = {0};
        struct node_rules anywhere = {0};
        resources_copy(&draft.request, room);
        struct demand_pod_spec spec = {
            shim->options.namespace,
            requirements_intern(&shim->store.sharing.requirements, &draft, &anywhere),
            .node = node};
        SCOPED_TEXT char *identity =
            xasprintf("%s/%llx", node, (unsigned long long)demand_pod_hash(&spec));
        SCOPED_TEXT char *key = key_for(spec.namespace, identity, 0);
        *demand = old && text_equal(old->key, key) ? old : demand_pod_new(shim, key, &spec);
        requirements_drop(spec.requirements);
    }
    if (old && old != *demand)
        demand_pod_free(shim, old);
}

static void retry_later(struct shim *shim, struct demand_pod *demand)
{
    timer_set(&shim->timers, &demand->retry,
              shim->now_ms + backoff_ms(demand->tries++, RETRY_FIRST_MS, 10 * MINUTE_MS),
              send_again);
}

void demand_pod_observe(struct shim *shim, struct pod *stand_in)
{
    struct demand_pod *demand = map_get(&shim->demand_pods, stand_in->object.key);
    bool exists = map_get(&shim->store.objects[KIND_POD], stand_in->object.key) != NULL;
    if (!stand_in->object.gone)
        outbox_report(shim, &stand_in->object, 0);
    if (demand && exists) {
        timer_cancel(&shim->timers, &demand->retry);
        list_remove(&demand->unsent);
    } else if (demand) {
        retry_later(shim, demand);
    }
}

static void on_creation_reply(struct shim *shim, struct object *waiter, const struct reply *reply)
{
    if (reply_ok(reply) || reply->status == 409)
        return;
    log_limited(LOG_WARNING, "%s %s: its demand pod cannot be created: %s",
                kinds[waiter->kind].name, waiter->key, reply->message);
    if (waiter->kind != KIND_NODE)
        warn_of_refusal(shim, waiter, reply->message);
}

static bool is_refusal(const struct reply *reply)
{
    return reply->status == 400 || reply->status == 403 || reply->status == 422;
}

/* Returns the demand pod that stands for the pod itself, or NULL. */
static struct demand_pod *own_demand_pod(const struct pod *pod)
{
    VEC_EACH (demand, &pod_rare(pod)->demand.all) {
        if (!(*demand)->spec.draft)
            return *demand;
    }
    return NULL;
}

static void move_to(struct shim *shim, struct demand_pod *demand, const char *namespace)
{
    SCOPED_TEXT char *old_key = demand->key;
    forget_key(shim, old_key);
    demand->spec.namespace = namespace;
    demand->key = object_key(namespace, name_in(old_key));
    map_put(&shim->demand_pods, demand->key, demand);
}

/* Returns false if `demand` is NULL, is already in monoq's namespace, or cannot be there. */
static bool move_to_monoq(struct shim *shim, struct demand_pod *demand)
{
    if (!demand || demand->spec.claims ||
        text_equal(demand->spec.namespace, shim->options.namespace))
        return false;
    move_to(shim, demand, shim->options.namespace);
    list_append(&shim->unsent_demand_pods, &demand->unsent);
    return true;
}

/* A LimitRange may refuse the sum of the pod's containers, and a ResourceQuota would count the pod
 * twice. The pod itself has passed both, so a refused demand pod alternates between monoq's
 * namespace and the pod's. */
static void on_own_creation_reply(struct shim *shim, struct object *waiter,
                                  const struct reply *reply)
{
    struct demand_pod *demand = own_demand_pod((struct pod *)waiter);
    if (is_refusal(reply) && demand && timer_is_set(&demand->retry)) {
        if (move_to_monoq(shim, demand))
            return;
        move_to(shim, demand, waiter->namespace);
    }
    on_creation_reply(shim, waiter, reply);
}

/* Absent members have passed no ResourceQuota yet, so their demand pods stay in the namespace.
 * Those of the present members move out instead. Otherwise a gang that just fits the ResourceQuota
 * could never be shown whole. */
static void on_absent_creation_reply(struct shim *shim, struct object *waiter,
                                     const struct reply *reply)
{
    struct pod *leader = (struct pod *)waiter;
    if (is_refusal(reply) && !as_job(waiter) && leader->application) {
        ORDERED_EACH (each, &application_pods(leader->application)->members, struct pod, member)
            move_to_monoq(shim, own_demand_pod(each));
    }
    on_creation_reply(shim, waiter, reply);
}

void demand_pods_send(struct shim *shim)
{
    LIST_EACH (demand, &shim->unsent_demand_pods, struct demand_pod, unsent) {
        if (!shim->cluster->room(shim->cluster))
            return;
        const struct demand_pod_spec *spec = &demand->spec;
        const struct object *listener =
            spec->waiter ? spec->waiter : store_find(&shim->store, KIND_NODE, NULL, spec->node);
        SCOPED_TREE struct tree *body = demand_pod_manifest(shim, spec, name_in(demand->key));
        list_remove(&demand->unsent);
        retry_later(shim, demand);
        outbox_send(shim, VERB_CREATE, &(struct object){KIND_POD, .namespace = spec->namespace},
                    NULL, body, listener,
                    spec->draft    ? on_absent_creation_reply
                    : spec->waiter ? on_own_creation_reply
                                   : on_creation_reply);
    }
}

struct tree *demand_pod_compose_status(struct shim *shim, struct pod *stand_in)
{
    struct object *object = &stand_in->object;
    const char *reason = reason_names[REASON_UNSCHEDULABLE];
    if (stand_in->facts.terminating)
        return NULL;
    const struct demand_pod *demand = map_get(&shim->demand_pods, object->key);
    if (!demand) {
        pod_send_deletion(shim, stand_in);
        return NULL;
    }
    if (text_equal(stand_in->facts.reason, reason))
        return NULL;
    struct tree *patch = outbox_new_patch(object);
    struct tree *status = tree_add_map(patch, "status");
    if (demand->spec.node)
        tree_add_text(status, "nominatedNodeName", demand->spec.node);
    condition_add(
        status, NULL, "PodScheduled", false, reason,
        demand->spec.node
            ? "this pod never runs; it shows autoscalers the room that is held on its node"
            : "this pod never runs; it shows autoscalers the node that its owner waits for",
        shim->now_ms);
    return patch;
}

#include "shim/pods/disruption.h"

#include "base/k8s/field_match.h"
#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/apps/kueue.h"
#include "shim/apps/pod_group.h"
#include "shim/pods/cleanup.h"
#include "shim/pods/surge.h"
#include "shim/pods/termination.h"
#include "shim/store/namespace_limit.h"
#include "shim/store/template.h"

enum { BINDING_FAILURES_MAX = 3 };

struct priority_class {
    struct object object;
    struct priority_facts {
        struct template_source_facts source;
        bool opts_out; /* Pods of this class are preempted last. */
        int32_t value;
    } facts;
    bool applied;
};

struct budget_object {
    struct object object;
    struct budget_facts {
        struct selector selector;
        struct budget_status status;
    } facts;
    struct limit_usage *limit_usage;
};

static void read_priority_class(const struct reading *reading, void *facts)
{
    struct priority_facts *class = facts;
    SCOPED(faults_clear) struct faults checked_elsewhere = {0};
    template_source_read(reading, &class->source);
    class->value =
        (int32_t)field_int(&checked_elsewhere, reading->object, "value", INT32_MIN, INT32_MAX, 0);
    class->opts_out = text_equal(tree_text(tree_get(tree_get(reading->metadata, "annotations"),
                                                    YUNIKORN "allow-preemption")),
                                 "false");
}

void disruption_resolve_priorities(const struct shim *shim, struct move_policy *moves)
{
    for (enum move_kind kind = 0; kind < MOVE_KINDS; kind++) {
        EACH_MOVE_RULE(rule, moves, kind)
        {
            const struct priority_class *class =
                store_find(&shim->store, KIND_PRIORITY_CLASS, NULL, rule->priority_class);
            /* Until the class exists, no pod counts as below it. */
            if (rule->priority_class)
                rule->priority_limit = class ? class->facts.value : INT32_MIN;
        }
    }
}

static void apply_priority_class(struct shim *shim, struct object *object)
{
    struct priority_class *class = (struct priority_class *)object;
    for (enum move_kind kind = 0; kind < MOVE_KINDS && !shim->closing; kind++) {
        struct core_policy *policy = &shim->policy->core;
        bool is_named = false;
        EACH_MOVE_RULE(rule, &policy->moves, kind)
        is_named |= text_equal(rule->priority_class, object->name);
        if (is_named) {
            disruption_resolve_priorities(shim, &policy->moves);
            IN_CORE(shim, core_set_policy(shim->core, policy));
            break;
        }
    }
    if (class->facts.opts_out || class->applied)
        store_touch_all(&shim->store, KIND_POD);
    if (store_is_last_dirty(&shim->store, object))
        pod_groups_reconsider(shim);
    class->applied = class->facts.opts_out;
    template_source_apply(shim, object);
}

const struct handler priority_class_handler = {HANDLER_OF(struct priority_class),
                                               read_priority_class, template_source_clear,
                                               apply_priority_class};

/* A further pod would get round these, but they are how owners say that a pod must never go. */
static bool forbids_evictions(const struct tree *spec)
{
    return words_find(WORDS("0", "0%"), tree_text_at(spec, "maxUnavailable")) >= 0 ||
           text_equal(tree_text_at(spec, "minAvailable"), "100%");
}

static void read_budget(const struct reading *reading, void *facts)
{
    struct budget_facts *budget = facts;
    struct faults *faults = reading->faults;
    field_selector(faults, reading->spec, "selector", &budget->selector);
    /* The server refuses evictions until the status has caught up with the spec. */
    bool current = field_int(faults, reading->status, "observedGeneration", 0, INT64_MAX, 0) >=
                   field_int(faults, reading->metadata, "generation", 0, INT64_MAX, 0);
    budget->status.allowed =
        current ? field_int(faults, reading->status, "disruptionsAllowed", 0, INT32_MAX, 0) : 0;
    int64_t desired = field_int(faults, reading->status, "desiredHealthy", 0, INT32_MAX, 0);
    int64_t healthy = field_int(faults, reading->status, "currentHealthy", 0, INT32_MAX, 0);
    budget->status.allows_surge =
        current && healthy >= desired && !forbids_evictions(reading->spec);
    budget->status.lets_unready_go =
        text_equal(field_text(faults, reading->spec, "unhealthyPodEvictionPolicy"),
                   "AlwaysAllow") ||
        (desired && healthy >= desired);
}

static void clear_budget(void *facts)
{
    selector_clear(&((struct budget_facts *)facts)->selector);
}

static void touch_budget(struct shim *shim, void *object)
{
    store_touch(&shim->store, object);
}

/* Whether the core gets this disruption budget. One that is over its namespace's limit is still
 * enforced by the API server. */
static bool is_counted(struct shim *shim, struct budget_object *budget)
{
    if (budget->object.gone) {
        namespace_limit_release(shim, &budget->limit_usage);
        return false;
    }
    bool was_refused = namespace_limit_refusal(budget->limit_usage);
    struct limit_request request = {budget->object.namespace, .call_back = touch_budget,
                                    .holder = budget};
    request.amounts[BUDGET_VALUES] = (int64_t)MAX(selector_size(&budget->facts.selector), 1);
    if (!namespace_limit_request(shim, &budget->limit_usage, &request) && !was_refused)
        outbox_event(shim, &budget->object, EVENT_WARNING, "BudgetNotCounted",
                     "The API server enforces this budget, but monoq plans without it: %s",
                     namespace_limit_refusal(budget->limit_usage));
    return !namespace_limit_refusal(budget->limit_usage);
}

static void apply_budget(struct shim *shim, struct object *object)
{
    struct budget_object *own = (struct budget_object *)object;
    IN_CORE(shim, core_set_budget(shim->core, object->namespace, object->name,
                                  is_counted(shim, own) ? &own->facts.selector : NULL,
                                  own->facts.status));
}

const struct handler budget_handler = {HANDLER_OF(struct budget_object), read_budget, clear_budget,
                                       apply_budget};

/* Whether the pod started the others of its application, whose work usually ends if it is lost. */
static bool is_driver(const struct shim *shim, const struct pod *pod)
{
    const struct application *application = pod->application;
    bool leads = application && application_pods(application)->members.count > 1 &&
                 application_pods(application)->members.first == &pod->member;
    return (leads && !pod->facts.common->controlled) ||
           dependents_find(shim, KIND_POD, pod->object.namespace, pod->object.uid) ||
           text_equal(labels_lookup(pod->facts.labels, "spark-role"), "driver");
}

static enum stay_reason unmovable_reason_of(const struct shim *shim, const struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    if (pod->is_foreign)
        return STAY_FOREIGN;
    if (facts->common->disruption.unmovable)
        return STAY_MARKED;
    if (facts->common->excess || namespace_limit_refusal(pod->limit_usage))
        return STAY_OVER_LIMIT;
    if (facts->node && pod->application && kueue_stop_of(shim, pod->application))
        return STAY_QUEUE_STOPPED;
    if (!facts->node || !facts->common->owner.name || facts->common->owner.kind != KIND_JOB)
        return STAY_NONE;
    const struct job *job =
        (const void *)owner_find(&shim->store, pod->object.namespace, &facts->common->owner);
    return job && job->facts.ignores_disruption ? STAY_NONE : STAY_JOB_WOULD_FAIL;
}

static bool is_system_namespace(const struct shim *shim, atom_t namespace)
{
    return atoms_have(&shim->policy->system_namespaces, namespace) ||
           text_equal(namespace, shim->options.namespace);
}

static int64_t stays_until_ms(const struct pod_facts *facts)
{
    int64_t undisturbed_ms = facts->common->disruption.undisturbed_ms;
    return undisturbed_ms ? MAX(facts->status.started_ms, MAX(facts->bound_ms, facts->created_ms)) +
                                undisturbed_ms
                          : 0;
}

bool pod_is_lost(struct shim *shim, struct pod *pod)
{
    return pod->facts.terminating && pod->facts.node && pod->facts.deleted_ms <= shim->now_ms &&
           core_node_is_unreachable(shim->core, pod->facts.node);
}

struct disruption pod_disruption(const struct shim *shim, const struct pod *pod)
{
    const struct pod_facts *facts = &pod->facts;
    const struct priority_class *class =
        store_find(&shim->store, KIND_PRIORITY_CLASS, NULL, facts->common->priority_class);
    bool opts_out = facts->common->opt_out == OPT_UNSAID ? class && class->facts.opts_out
                                                         : facts->common->opt_out == OPT_OUT;
    bool is_system = is_system_namespace(shim, pod->object.namespace);
    /* Anyone can write an owner reference, so outside system namespaces the DaemonSet must
     * exist. */
    bool daemon = is_system
                      ? facts->common->owner.name && facts->common->owner.kind == KIND_DAEMON_SET
                      : pod_is_owned_by(shim, pod, KIND_DAEMON_SET);
    /* This is wider than the core's critical pods, which leave out daemons of negative priority. */
    bool is_infrastructure = daemon || facts->common->priority >= SYSTEM_CRITICAL_PRIORITY;
    const struct pod_group *group = pod_group_of(shim, pod);
    bool is_deleted = facts->terminating && !pod_rare(pod)->leaves_by_ms && !pod->is_foreign;
    return (struct disruption){
        .never_preempts = facts->common->never_preempts || (group && group->facts.never_preempts),
        .daemon = daemon,
        .in_system_namespace = is_system,
        .has_started =
            pod->application && pod->application->pinned && !facts->status.is_marked_idle,
        .has_lost_peers = facts->status.is_marked_short,
        .never_ends = facts->common->disruption.never_ends,
        /* Until the watch shows it bound, an eviction would only delete a pending pod. */
        .evictable = facts->node && !timer_is_set(&pod_rare(pod)->spared),
        .goes_last =
            opts_out || is_infrastructure || facts->common->lingers || is_driver(shim, pod),
        .cannot_bind = pod->binding == BINDING_BACKOFF &&
                       pod_rare(pod)->binding_failures >= BINDING_FAILURES_MAX,
        .unwanted =
            facts->node && pod->application && kueue_stop_of(shim, pod->application) == STOP_DRAIN,
        .unready = !facts->status.ready, /* A pod is also unready while its Binding is under way. */
        .starting = facts->node && facts->status.pending,
        .has_local_storage = facts->common->has_local_storage,
        .wants_moving = facts->common->disruption.wants_moving,
        .has_claims = facts->common->disruption.has_claims,
        .health_filters = shim->cleanup.is_on ? cleanup_filters_of(shim, pod) : 0,
        .is_static = facts->common->is_mirror,
        .is_detached = facts->common->detached.owner_uid != NULL,
        .may_stop_first = surge_is_waived(pod),
        .unmovable_reason = unmovable_reason_of(shim, pod),
        .surge_obstacle = surge_obstacle_of(shim, pod),
        .min_ready_ms = surge_min_ready_ms(shim, pod),
        .is_deleted = is_deleted,
        .replicas = is_deleted ? (int32_t)MIN(pod_replicas_wanted(shim, pod), INT32_MAX) : 0,
        .real_created_ms = facts->created_ms,
        .grace_ms = facts->common->grace_ms,
        .started_ms = facts->bound_ms,
        .stays_until_ms = stays_until_ms(facts),
        .leaves_by_ms =
            facts->terminating ? facts->deleted_ms + LEAVING_SLACK_MS : pod_rare(pod)->leaves_by_ms,
        .backoff_until_ms = pod_rare(pod)->backoff_until_ms,
    };
}

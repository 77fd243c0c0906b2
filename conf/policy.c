#include "conf/common/policy.h"

#include "base/k8s/field.h"
#include "base/text.h"
#include "base/times.h"
#include "conf/common/draft.h"
#include "conf/common/moves.h"
#include "conf/descheduler/descheduler.h"
#include "conf/kube_scheduler/kube_scheduler.h"
#include "conf/kueue/kueue.h"
#include "conf/native/native.h"
#include "conf/volcano/volcano.h"
#include "conf/yunikorn/yunikorn.h"

/* For each thing that only one file may define, the file that has defined it. */
struct definitions {
    const char *settings, *root, *rules, *nodes, *moves;
    struct map paths;
};

static bool define_once(struct faults *faults, const char **owner, const struct tree *at,
                        const char *what)
{
    if (*owner) {
        fault(faults, at, "%s is also defined in %s; keep one", what, *owner);
        return false;
    }
    *owner = faults->file;
    return true;
}

static bool sets_anything(const struct draft_queue *root)
{
    const struct queue_spec *spec = &root->spec;
    return root->acl.everyone || root->acl.users.count || root->acl.groups.count ||
           spec->limits.count || root->has_own_template || spec->quota.max_applications ||
           spec->traits.priority_last || spec->traits.times.default_ms ||
           spec->traits.times.max_ms || spec->traits.times.min_run_ms;
}

static void commit_queue(struct policy *policy, struct definitions *definitions,
                         struct draft_queue *queue, struct faults *faults)
{
    const char *owner = map_get(&definitions->paths, queue->spec.path);
    bool is_root = !queue->parent;
    if (!is_root && !define_once(faults, &owner, queue->at, queue->spec.path))
        return;
    if (!is_root ||
        (sets_anything(queue) && define_once(faults, &definitions->root, queue->at, "root"))) {
        if (!is_root)
            VEC_PUSH(&policy->core.queues, {0});
        struct queue_spec *spec =
            &policy->core.queues.items[is_root ? 0 : policy->core.queues.count - 1];
        queue_spec_copy(spec, &queue->spec);
        if (!is_root)
            map_put(&definitions->paths, spec->path, (void *)text_or(faults->file, "the cluster"));
        struct acl *acl = access_acl(&policy->placement.access, spec->path);
        *acl = queue->acl;
        queue->acl = (struct acl){0};
    } else if (!definitions->root) {
        queue_spec_copy(&policy->core.queues.items[0], &queue->spec);
        access_acl(&policy->placement.access, ROOT_QUEUE)->open |= queue->acl.open;
    }
    VEC_EACH (child, &queue->children)
        commit_queue(policy, definitions, *child, faults);
}

static void commit(struct policy *policy, struct definitions *definitions, struct draft *draft,
                   struct faults *faults)
{
    policy->preemption_off |= draft->preemption_off;
    policy->quota_preemption |= draft->quota_preemption;
    if (draft->root)
        commit_queue(policy, definitions, draft->root, faults);
    if (draft->rules.count &&
        define_once(faults, &definitions->rules, draft->rules.items[0].at, "placement")) {
        VEC_EACH (rule, &draft->rules) {
            VEC_PUSH(&policy->placement.rules, rule->rule);
            rule->rule = NULL;
        }
    }
    if (draft->nodes_at &&
        define_once(faults, &definitions->nodes, draft->nodes_at, "the node policy")) {
        policy->core.binpacking = draft->binpacking;
        if (draft->node_weights.count)
            resources_copy(&policy->core.node_weights, &draft->node_weights);
    }
}

static void add_rule(struct policy *policy, enum rule_source source, bool create)
{
    struct rule *rule = xmalloc(sizeof *rule);
    *rule = (struct rule){.source = source, .create = create};
    VEC_PUSH(&policy->placement.rules, rule);
}

static struct policy *policy_new(const struct policy_defaults *defaults)
{
    struct policy *policy = xmalloc(sizeof *policy);
    *policy = (struct policy){
        .core.patience.demand_ms = 10 * MINUTE_MS,
        .core.patience.overtake_ms = 5 * MINUTE_MS,
        .core.patience.collect_ms = 240 * MINUTE_MS,
        .core.patience.budget_ms = 15 * MINUTE_MS,
        .gang_patience_ms = 15 * MINUTE_MS,
        .placement.strict = true,
        .trust_user_annotation = defaults->trust_user_annotation,
        .application_linger_ms = 30 * SECOND_MS,
        .volume_timeout_ms = 10 * MINUTE_MS,
    };
    moves_set_defaults(&policy->core.moves);
    atoms_add(&policy->scheduler_names, "monoq");
    atoms_add(&policy->system_namespaces, "kube-system");
    resources_set(&policy->core.node_weights, "cpu", AMOUNT_ONE);
    resources_set(&policy->core.node_weights, "memory", AMOUNT_ONE);
    VEC_PUSH(&policy->core.queues,
             {.path = xstrdup(ROOT_QUEUE), .is_parent = true, .traits.weight = 1});
    return policy;
}

static void fill_gaps(struct policy *policy, bool has_queues)
{
    if (!has_queues) {
        struct queue_spec *root = &policy->core.queues.items[0];
        root->has_template = true;
        root->template_traits = default_traits(ORDER_AGE, REACH_ANY_QUEUE);
        access_acl(&policy->placement.access, ROOT_QUEUE)->everyone = true;
    }
    if (policy->placement.rules.count)
        return;
    policy->placement.is_built_in = !has_queues;
    add_rule(policy, FROM_REQUEST, !has_queues);
    if (!has_queues)
        add_rule(policy, FROM_NAMESPACE, true);
}

/* Call it after monoq.conf is loaded, since it starts from that file's limits. */
static void load_descheduler_policy(const conf_sources_t *sources, struct policy *policy,
                                    struct definitions *definitions, struct faults *faults)
{
    struct move_policy *moves = &policy->core.moves;
    VEC_EACH (source, sources) {
        faults->file = source->file;
        if (source->dialect == DIALECT_DESCHEDULER &&
            define_once(faults, &definitions->moves, source->document, "a DeschedulerPolicy"))
            descheduler_read(source->document, moves, faults);
    }
}

static void read_node_policy(const struct tree *document, struct policy *policy,
                             struct definitions *definitions, struct faults *faults)
{
    SCOPED(draft_clear) struct draft draft = {0};
    kube_scheduler_read(document, &policy->scheduler_names, &draft, faults);
    if (draft.nodes_at && definitions->nodes)
        fault_warn(faults, draft.nodes_at, "has no effect, since %s has a node policy",
                   definitions->nodes);
    else
        commit(policy, definitions, &draft, faults);
}

static void read_peer_settings(const struct conf_source *source, const struct tree *native,
                               struct policy *policy, struct definitions *definitions,
                               struct faults *faults)
{
    if (!tree_is(source->document, TREE_MAP))
        fault(faults, source->document, "is not a map of settings; correct it");
    else if (source->dialect == DIALECT_KUBE_SCHEDULER)
        read_node_policy(source->document, policy, definitions, faults);
    else if (source->dialect == DIALECT_YUNIKORN_SETTINGS)
        yunikorn_read_settings(source->document, native, policy, faults);
    else if (!policy->leave_to_kueue)
        kueue_read_settings(source->document, native, policy, faults);
}

/* The settings of kube-scheduler, Kueue and YuniKorn only fill in what the other sources leave
 * open. Of several for one peer the first counts, which is a file's before a ConfigMap's. */
static void load_peer_settings(const conf_sources_t *sources, struct policy *policy,
                               struct definitions *definitions, struct faults *faults)
{
    const struct conf_source *first[DIALECT_COUNT] = {0};
    VEC_EACH (source, sources) {
        if (source->dialect < DIALECT_COUNT && !first[source->dialect])
            first[source->dialect] = source;
    }
    const struct tree *native = first[DIALECT_NATIVE] ? first[DIALECT_NATIVE]->document : NULL;
    VEC_EACH (source, sources) {
        if (source->dialect < DIALECT_KUBE_SCHEDULER || source->dialect >= DIALECT_COUNT)
            continue;
        const struct conf_source *winner = first[source->dialect];
        SCOPED(faults_clear) struct faults softened = {.file = source->file};
        faults->file = source->file;
        if (source == winner)
            read_peer_settings(source, native, policy, definitions,
                               source->origin == ORIGIN_CLUSTER ? &softened : faults);
        else if (tree_hash(source->document) != tree_hash(winner->document))
            fault_warn(faults, source->document,
                       "has no effect, since the settings in %s come first; keep one",
                       text_or(winner->file, "a ConfigMap"));
        faults_add_as_warnings(faults, &softened);
    }
}

static void await_kueue(struct policy *policy, const struct policy_defaults *defaults)
{
    policy->awaits_kueue = policy->replaces_kueue && defaults->kueue_runs;
    policy->leave_to_kueue |= policy->awaits_kueue;
    policy->replaces_kueue &= !policy->awaits_kueue;
}

struct policy *policy_load(const conf_sources_t *sources, const struct policy_defaults *defaults,
                           struct faults *faults)
{
    const char *outer_file = faults->file;
    size_t errors_before = faults->errors;
    struct policy *policy = policy_new(defaults);
    struct definitions definitions = {0};
    struct draft *drafts = xcalloc(sources->count, sizeof *drafts);
    bool has_queues = false;
    for (size_t i = 0; i < sources->count; i++) {
        const struct conf_source *source = &sources->items[i];
        faults->file = source->file;
        if (source->dialect == DIALECT_YUNIKORN)
            yunikorn_read(source->document, &drafts[i], faults);
        else if (source->dialect == DIALECT_NATIVE &&
                 define_once(faults, &definitions.settings, source->document, "monoq.conf"))
            native_read(source->document, policy, &drafts[i], faults);
        commit(policy, &definitions, &drafts[i], faults);
        has_queues |= drafts[i].root != NULL;
    }
    fill_gaps(policy, has_queues);
    await_kueue(policy, defaults);
    load_descheduler_policy(sources, policy, &definitions, faults);
    load_peer_settings(sources, policy, &definitions, faults);
    policy->core.binpacking |= policy->core.moves.rules[MOVE_PACK].on;
    if (!policy->leave_to_kueue)
        kueue_load(sources, !defaults->thorough, policy, faults);
    volcano_load(sources, defaults, has_queues, policy, faults);
    /* Rules in one file may lead to queues in another, so these checks come last. */
    for (size_t i = 0; i < sources->count; i++) {
        faults->file = sources->items[i].file;
        if (faults->errors == errors_before)
            draft_check_reach(&drafts[i], policy, faults);
        draft_clear(&drafts[i]);
    }
    free(drafts);
    map_clear(&definitions.paths);
    faults->file = outer_file;
    if (faults->errors == errors_before)
        return policy;
    policy_free(policy);
    return NULL;
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    MAP_EACH (holder, &policy->flavor_tolerations, struct tree)
        tree_free(holder);
    map_clear(&policy->flavor_tolerations);
    tree_free(policy->job_kinds);
    selector_clear(&policy->kueue_scope.namespaces);
    selector_clear(&policy->kueue_scope.pod_namespaces);
    selector_clear(&policy->kueue_scope.pods);
    atoms_clear(&policy->kueue_scope.kinds);
    labels_clear(&policy->device_class_resources);
    directory_clear(&policy->directory);
    queue_directory_clear(&policy->queue_objects);
    core_policy_clear(&policy->core);
    placement_clear(&policy->placement);
    atoms_clear(&policy->scheduler_names);
    atoms_clear(&policy->system_namespaces);
    free(policy);
}

/* Reads monoq.conf. */
#include "conf/native/native.h"

#include "base/text.h"
#include "base/times.h"
#include "shim/kinds/configured.h"

#define QUOTA_KEYS "guaranteed", "max", "max_applications"
#define TRAIT_KEYS                                                                                 \
    "order", "priority", "weight", "preemption", "strict", "stop", "prefer_wait", "time_limit",    \
        "min_run_time"

void native_read_pairs(struct faults *faults, const struct tree *at, pair_reader *read, void *out)
{
    if (tree_is(at, TREE_MAP) || (tree_is(at, TREE_LIST) && !at->first)) {
        TREE_EACH (entry, at)
            read(faults, entry, entry->key, text_or(value_text(faults, entry), ""), out);
        return;
    }
    SCOPED_TEXT char *text = xstrdup(value_text(faults, at));
    size_t count = 0;
    for (char *rest = text, *pair = NULL; (pair = strsep(&rest, ","));) {
        char *equals = strchr(pair, '=');
        if (++count > FIELD_RESOURCES_MAX) {
            fault(faults, at, "has more than %d entries; use fewer", FIELD_RESOURCES_MAX);
            return;
        }
        if (equals) {
            *equals = '\0';
            read(faults, at, text_trim(pair), text_trim(equals + 1), out);
        } else if (*text_trim(pair)) {
            fault(faults, at, "\"%.64s\" is not NAME=VALUE; write pairs like \"cpu=4, memory=8Gi\"",
                  text_trim(pair));
        }
    }
}

static void read_amount(struct faults *faults, const struct tree *at, const char *name,
                        const char *value, void *out)
{
    amount_t amount = text_quantity(faults, at, value);
    size_t count = ((resources_t *)out)->count;
    if (text_equal(name, "vcore"))
        fault(faults, at, "vcore is YuniKorn's name; write cpu");
    else
        draft_check_resource_name(faults, at, name);
    resources_set(out, name, amount);
    if (((resources_t *)out)->count == count)
        fault(faults, at, "names %.64s twice; keep one", name);
}

void native_read_amounts(struct faults *faults, const struct tree *at, resources_t *amounts)
{
    native_read_pairs(faults, at, read_amount, amounts);
}

static void read_label(struct faults *faults UNUSED, const struct tree *at UNUSED, const char *name,
                       const char *value, void *out)
{
    atoms_add(&selector_require(out, name, OP_IN)->values, value);
}

static struct quota_at read_quota(struct faults *faults, const struct tree *group,
                                  struct quota *quota)
{
    native_read_pairs(faults, tree_get(group, "guaranteed"), read_amount, &quota->guaranteed);
    native_read_pairs(faults, tree_get(group, "max"), read_amount, &quota->max);
    quota->max_applications = field_int(faults, group, "max_applications", 0, INT64_MAX, 0);
    return (struct quota_at){tree_get_or(group, "guaranteed"), tree_get_or(group, "max"),
                             tree_get_or(group, "max_applications")};
}

const struct tree *native_read_group(struct faults *faults, const struct tree *parent,
                                     const char *key, const char *const *known)
{
    const struct tree *group = field_map(faults, parent, key);
    field_check_keys(faults, group, known);
    return group;
}

static void read_preemption(struct faults *faults, const struct tree *queue,
                            struct preemption *preemption)
{
    const struct tree *group =
        native_read_group(faults, queue, "preemption",
                          WORDS("reclaim", "priority", "delay", "fence", "exempt", "trim_after",
                                "newer_equal", "while_borrowing", "while_borrowing_up_to"));
    preemption->newer_equal = field_bool(faults, group, "newer_equal", preemption->newer_equal);
    preemption->while_borrowing =
        field_bool(faults, group, "while_borrowing", preemption->while_borrowing);
    preemption->borrow_threshold = (int32_t)field_int(
        faults, group, "while_borrowing_up_to", INT32_MIN, INT32_MAX, preemption->borrow_threshold);
    preemption->reclaim =
        field_choice(faults, group, "reclaim", WORDS("nothing", "lower", "lower_or_equal", "any"),
                     (int)preemption->reclaim);
    preemption->reach =
        field_choice(faults, group, "priority", WORDS("nowhere", "own_queue", "any_queue"),
                     (int)preemption->reach);
    preemption->delay_ms = field_duration(faults, group, "delay", preemption->delay_ms);
    preemption->fence = field_bool(faults, group, "fence", false);
    preemption->exempt = field_bool(faults, group, "exempt", preemption->exempt);
    preemption->trim_delay_ms =
        field_duration(faults, group, "trim_after", preemption->trim_delay_ms);
}

static void read_traits(struct faults *faults, const struct tree *group,
                        struct queue_traits *traits)
{
    read_preemption(faults, group, &traits->preemption);
    traits->order =
        field_choice(faults, group, "order", WORDS("age", "fifo", "fair"), (int)traits->order);
    traits->prefer_wait_ms = field_duration(faults, group, "prefer_wait", traits->prefer_wait_ms);
    draft_read_times(faults, group, &traits->times);
    traits->strict = field_bool(faults, group, "strict", traits->strict);
    enum stop stop = field_choice(faults, group, "stop", WORDS("none", "hold", "drain"), 0);
    traits->stop = MAX(traits->stop, stop);
    const struct tree *priority =
        native_read_group(faults, group, "priority", WORDS("first", "offset", "fence"));
    traits->priority_last = !field_bool(faults, priority, "first", !traits->priority_last);
    traits->priority_offset =
        (int32_t)field_int(faults, priority, "offset", INT32_MIN, INT32_MAX, 0);
    traits->priority_fence = field_bool(faults, priority, "fence", false);
    const struct tree *weight = tree_get(group, "weight");
    traits->weight = weight ? amount_to_double(value_quantity(faults, weight)) / 1000 : 1;
    if (traits->weight <= 0)
        fault(faults, weight, "must be above 0; use 1 for an equal share");
}

static bool read_acl_names(struct faults *faults, const struct tree *submit, const char *key,
                           atoms_t *names)
{
    field_atoms(faults, submit, key, names);
    VEC_EACH (name, names) {
        if (text_equal(*name, ANYONE))
            return true;
    }
    return false;
}

static void check_cohort_traits(struct faults *faults, const struct tree *group,
                                const struct queue_traits *traits)
{
    for (const char *const *key = WORDS("newer_equal", "while_borrowing"); *key; key++) {
        const struct tree *at = tree_get(tree_get(group, "preemption"), *key);
        if (at && !traits->cohort)
            fault(faults, at, "is only for a cohort; set cohort = true here or on a queue above");
    }
}

static void read_queue(struct faults *faults, const struct policy *policy,
                       struct draft_queue *queue, const struct tree *group,
                       const struct tree *children)
{
    struct queue_spec *spec = &queue->spec;
    field_check_keys(faults, group,
                     WORDS("name", "parent", "queues", "submit", "limits", "template", "kept",
                           FLAVOR_KEYS, QUOTA_KEYS, TRAIT_KEYS));
    spec->is_parent |= field_bool(faults, group, "parent", false) || tree_get(group, "template");
    if (group)
        queue->quota_at = read_quota(faults, group, &spec->quota);
    if (!queue->parent && (spec->quota.max.count || spec->quota.guaranteed.count))
        fault(
            faults, group,
            "root has the whole cluster, and takes no max or guarantee; set them on a queue below");
    native_read_pairs(faults, tree_get(group, "kept"), read_amount, &spec->quota.kept);
    read_traits(faults, group, &spec->traits);
    native_read_queue_flavors(faults, group, policy, queue);
    check_cohort_traits(faults, group, &spec->traits);

    const struct tree *submit =
        native_read_group(faults, group, "submit", WORDS("users", "groups"));
    queue->acl.everyone |= read_acl_names(faults, submit, "users", &queue->acl.users);
    queue->acl.everyone |= read_acl_names(faults, submit, "groups", &queue->acl.groups);
    queue->acl.open = !submit && (!queue->parent || queue->parent->acl.open);

    TREE_EACH (entry, field_maps(faults, group, "limits")) {
        struct limit limit = {0};
        field_check_keys(faults, entry, WORDS("users", "groups", "max", "max_applications"));
        field_atoms(faults, entry, "users", &limit.users);
        field_atoms(faults, entry, "groups", &limit.groups);
        VEC_PUSH(&queue->limits_at, {entry, read_quota(faults, entry, &limit.quota)});
        VEC_PUSH(&spec->limits, limit);
    }
    const struct tree *template =
        native_read_group(faults, group, "template", WORDS(QUOTA_KEYS, TRAIT_KEYS));
    queue->has_own_template = template != NULL;
    spec->has_template = template || !queue->parent;
    spec->template_traits = default_traits(ORDER_AGE, REACH_OWN_QUEUE);
    read_quota(faults, template, &spec->template_quota);
    read_traits(faults, template, &spec->template_traits);

    TREE_EACH (child, children)
        read_queue(faults, policy, draft_add_queue(faults, queue, child), child,
                   field_maps(faults, child, "queues"));
}

/* A list holds exact names, and a string is a regular expression. */
static void read_names(struct faults *faults, const struct tree *group, const char *key,
                       struct names *names)
{
    const struct tree *value = tree_get(group, key);
    struct error err;
    if (!tree_text(value))
        field_atoms(faults, group, key, &names->exact);
    else if (!strpbrk(value->text, "^$*+?()[{}|"))
        fault(faults, value,
              "a string here is a regular expression, which would match any name that contains it; "
              "write [\"%.64s\"] for the exact name",
              value->text);
    else if (!names_set_pattern(names, value->text, &err))
        fault(faults, value, "%s", err.text);
    names->given = value != NULL;
}

static void read_filter(struct faults *faults, const struct tree *rule, struct filter *filter)
{
    filter->deny = tree_get(rule, "except") != NULL;
    if (filter->deny && tree_get(rule, "only"))
        fault(faults, rule, "has both only and except; keep one, or use two rules");
    const struct tree *group = native_read_group(
        faults, rule, filter->deny ? "except" : "only",
        WORDS("users", "groups", "namespaces", "service_accounts", "labels", "namespace_labels"));
    read_names(faults, group, "users", &filter->users);
    read_names(faults, group, "groups", &filter->groups);
    read_names(faults, group, "namespaces", &filter->namespaces);
    read_names(faults, group, "service_accounts", &filter->service_accounts);
    native_read_pairs(faults, tree_get(group, "labels"), read_label, &filter->labels);
    native_read_pairs(faults, tree_get(group, "namespace_labels"), read_label,
                      &filter->namespace_labels);
}

static struct rule *read_rule(struct faults *faults, const struct tree *group)
{
    if (!group)
        return NULL;
    struct rule *rule = xmalloc(sizeof *rule);
    *rule = (struct rule){
        .source = field_choice(faults, group, "rule", rule_names, -1),
        .create = field_bool(faults, group, "create", false),
    };
    field_check_keys(faults, group, WORDS("rule", "value", "create", "parent", "only", "except"));
    rule->parent = read_rule(faults, field_map(faults, group, "parent"));
    if (rule->source == FROM_VALUE)
        draft_set_fixed(faults, rule, tree_get_or(group, "value"),
                        field_required(faults, group, "value"));
    else if (rule->source == FROM_LABEL || rule->source == FROM_NAMESPACE_LABEL)
        rule->value = xstrdup(field_required(faults, group, "value"));
    else if (tree_get(group, "value"))
        fault(faults, tree_get(group, "value"),
              "only fixed, label and namespace_label rules take a value; remove it");
    read_filter(faults, group, &rule->filter);
    return rule;
}

static void read_pods_ready(struct faults *faults, const struct tree *document,
                            struct pods_ready_policy *policy)
{
    const struct tree *group =
        native_read_group(faults, document, "wait_for_pods_ready",
                          WORDS("timeout", "recovery_timeout", "block_admission", "backoff_base",
                                "backoff_max", "backoff_limit", "requeue_by"));
    if (!group)
        return;
    policy->timeout_ms = field_duration(faults, group, "timeout", 30 * MINUTE_MS);
    if (!policy->timeout_ms)
        fault(faults, tree_get(group, "timeout"),
              "must be above 0; to turn the wait off, remove wait_for_pods_ready");
    policy->recovery_timeout_ms =
        field_duration(faults, group, "recovery_timeout", policy->timeout_ms);
    policy->retries = (struct retry_policy){
        .limit = field_int(faults, group, "backoff_limit", 0, INT32_MAX, INT32_MAX),
        .base_ms = field_duration(faults, group, "backoff_base", MINUTE_MS),
        .max_ms = field_duration(faults, group, "backoff_max", HOUR_MS)};
    policy->blocks_admission = field_bool(faults, group, "block_admission", false);
    policy->keeps_age = field_choice(faults, group, "requeue_by", WORDS("eviction", "creation"), 0);
}

static void read_settings(struct faults *faults, const struct tree *document, struct policy *policy)
{
    if (tree_get(document, "scheduler_names")) {
        atoms_clear(&policy->scheduler_names);
        field_atoms(faults, document, "scheduler_names", &policy->scheduler_names);
        if (!policy->scheduler_names.count)
            fault(faults, tree_get(document, "scheduler_names"),
                  "names no scheduler; write [\"monoq\"]");
    }
    policy->placement.strict =
        field_bool(faults, document, "strict_queues", policy->placement.strict);
    policy->trust_user_annotation =
        field_bool(faults, document, "trust_user_annotation", policy->trust_user_annotation);
    policy->application_linger_ms =
        field_duration(faults, document, "application_linger", policy->application_linger_ms);
    policy->volume_timeout_ms =
        field_duration(faults, document, "volume_timeout", policy->volume_timeout_ms);
    policy->core.patience.demand_ms =
        field_duration(faults, document, "demand_patience", policy->core.patience.demand_ms);
    policy->gang_patience_ms =
        field_duration(faults, document, "gang_patience", policy->gang_patience_ms);
    policy->core.patience.overtake_ms =
        field_duration(faults, document, "overtake_patience", policy->core.patience.overtake_ms);
    policy->core.patience.collect_ms =
        field_duration(faults, document, "collect_patience", policy->core.patience.collect_ms);
    policy->core.patience.budget_ms =
        field_duration(faults, document, "budget_patience", policy->core.patience.budget_ms);
    policy->core.patience.gang_recovery_ms = field_duration(faults, document, "gang_recovery", 0);
    if (tree_get(document, "system_namespaces")) {
        atoms_clear(&policy->system_namespaces);
        field_atoms(faults, document, "system_namespaces", &policy->system_namespaces);
    }
    policy->core.fair_sharing = field_bool(faults, document, "fair_sharing", false);
    policy->leave_to_kueue = field_bool(faults, document, "leave_to_kueue", false);
    policy->replaces_kueue = field_bool(faults, document, "replace_kueue", false);
    if (policy->leave_to_kueue && policy->replaces_kueue)
        fault(faults, tree_get(document, "replace_kueue"),
              "contradicts leave_to_kueue; remove that, since replace_kueue by itself leaves "
              "admission to Kueue until its webhooks are gone");
    draft_read_times(faults, document, &policy->core.times);
    read_pods_ready(faults, document, &policy->pods_ready);
    native_read_usage(faults, document, &policy->core);
    policy->job_kinds = job_kinds_read(faults, document);
    native_read_moves(faults, document, &policy->core.moves);
}

static void read_accelerators(struct faults *faults, const struct tree *nodes, atoms_t *names)
{
    TREE_EACH (item, field_list(faults, nodes, "accelerators")) {
        const char *name = value_text(faults, item);
        if (name && !strchr(name, '/'))
            fault(faults, item,
                  "\"%.64s\" is no extended resource; write one such as acme.com/chip", name);
        else if (name)
            atoms_add(names, name);
    }
}

void native_read(const struct tree *document, struct policy *settings, struct draft *draft,
                 struct faults *faults)
{
    field_check_keys(faults, document,
                     WORDS("scheduler_names", "strict_queues", "trust_user_annotation",
                           "application_linger", "demand_patience", "volume_timeout",
                           "gang_patience", "gang_recovery", "budget_patience", "system_namespaces",
                           "overtake_patience", "collect_patience", "fair_sharing",
                           "leave_to_kueue", "replace_kueue", "wait_for_pods_ready", "job_kinds",
                           "flavors", "topologies", "rebalance", "nodes", "queues", "placement",
                           USAGE_KEYS, "time_limit", "min_run_time"));
    read_settings(faults, document, settings);
    native_read_flavors(faults, document, settings);

    draft->nodes_at =
        native_read_group(faults, document, "nodes", WORDS("policy", "weights", "accelerators"));
    read_accelerators(faults, draft->nodes_at, &settings->core.accelerators);
    draft->binpacking =
        field_choice(faults, draft->nodes_at, "policy", WORDS("fair", "binpacking"), 0);
    native_read_pairs(faults, tree_get(draft->nodes_at, "weights"), read_amount,
                      &draft->node_weights);

    const struct tree *queues = field_maps(faults, document, "queues"),
                      *root = draft_explicit_root(queues);
    if (tree_first(queues)) {
        draft->root = draft_add_queue(faults, NULL, root ? root : queues);
        draft->root->spec.traits = default_traits(ORDER_AGE, REACH_OWN_QUEUE);
        read_queue(faults, settings, draft->root, root,
                   root ? field_maps(faults, root, "queues") : queues);
        draft_check_queues(draft->root, faults);
    }
    TREE_EACH (group, field_maps(faults, document, "placement"))
        VEC_PUSH(&draft->rules, {read_rule(faults, group), group});
}

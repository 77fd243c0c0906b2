#include "base/doc/yaml.h"
#include "base/text.h"
#include "web/yunikorn.h"

static void add_names(struct tree *filter, const char *key, const struct names *names)
{
    VEC_EACH (name, &names->exact)
        tree_add_text(tree_ensure(filter, key, TREE_LIST), NULL, *name);
}

static void write_rule(const struct rule *rule, struct tree *json)
{
    bool is_namespace = rule->source == FROM_NAMESPACE;
    tree_add_text(json, "name", is_namespace ? "tag" : rule_name(rule));
    struct tree *parameters = tree_add_map(json, "parameters");
    tree_add_text(parameters, "create", rule->create ? "true" : "false");
    if (is_namespace || rule->value)
        tree_add_text(parameters, rule->source == FROM_VALUE ? "queue" : "tagName",
                      is_namespace ? "namespace" : rule->value);
    if (rule->filter.users.given || rule->filter.groups.given) {
        struct tree *filter = tree_add_map(json, "filter");
        tree_add_text(filter, "type", rule->filter.deny ? "deny" : "allow");
        add_names(filter, "userList", &rule->filter.users);
        add_names(filter, "groupList", &rule->filter.groups);
    }
    if (rule->parent)
        write_rule(rule->parent, tree_add_map(json, "parentRule"));
}

void yunikorn_get_rules(struct call *call, void *context)
{
    const struct policy *policy = shim_policy(((const struct site *)context)->shim);
    if (!yunikorn_has_partition(call))
        return;
    struct tree *list = tree_add_list(NULL, NULL);
    for (size_t i = 0; policy && i < policy->placement.rules.count; i++)
        write_rule(policy->placement.rules.items[i], tree_add_map(list, NULL));
    struct tree *recovery = tree_add_map(list, NULL);
    tree_add_text(recovery, "name", "recovery");
    tree_add_text(tree_add_map(recovery, "parameters"), "queue", RECOVERY_QUEUE);
    call_answer_json(call, list);
}

/* The answer is JSON, which is also YAML. */
void yunikorn_get_config(struct call *call, void *context)
{
    const conf_sources_t *sources = shim_configuration(((const struct site *)context)->shim);
    VEC_EACH (source, sources) {
        if (source->dialect != DIALECT_YUNIKORN)
            continue;
        SCOPED_TEXT char *checksum = xasprintf("%016llX", (long long)conf_sources_hash(sources));
        struct tree *json = tree_add_copy(NULL, NULL, source->document);
        tree_set_text(json, "checksum", checksum);
        call_answer_json(call, json);
        return;
    }
    call_fail(call, 404, "no queues.yaml is in force");
}

void yunikorn_validate_config(struct call *call, void *context UNUSED)
{
    SCOPED(faults_clear) struct faults faults = {.file = "queues.yaml"};
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    struct tree *document = yaml_read_one(buffer_text(&call->body), 1, &faults);
    if (!faults.errors && !conf_is_queues_yaml(document))
        fault_on_line(&faults, 0, "has no partitions");
    conf_add(&sources, faults.file, DIALECT_YUNIKORN, document, ORIGIN_FILE);
    if (!faults.errors)
        policy_free(policy_load(&sources, &(struct policy_defaults){0}, &faults));
    struct tree *json = tree_add_map(NULL, NULL);
    tree_add_bool(json, "allowed", !faults.errors);
    tree_add_text(json, "reason", text_or(faults_first_error(&faults), ""));
    call_answer_json(call, json);
}

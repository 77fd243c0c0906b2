#include "web/yunikorn.h"

#include "base/text.h"
#include "web/queue_counts.h"

static const char *yunikorn_name(const char *resource)
{
    return text_equal(resource, "cpu") ? "vcore" : resource;
}

void yunikorn_add_resources(struct tree *map, const char *key, const resources_t *resources)
{
    struct tree *amounts = NULL;
    VEC_EACH (entry, resources) {
        amount_t amount =
            text_equal(entry->name, "cpu") ? entry->amount : entry->amount / AMOUNT_ONE;
        if (resource_flavor(entry->name))
            continue;
        amounts = amounts ? amounts : tree_add_map(map, key);
        tree_set_int(amounts, yunikorn_name(entry->name), (int64_t)MIN(amount, INT64_MAX));
    }
}

void yunikorn_add_percentages(struct tree *map, const char *key, const resources_t *used,
                              const resources_t *whole)
{
    struct tree *shares = tree_add_map(map, key);
    VEC_EACH (entry, whole) {
        if (entry->amount && !resource_flavor(entry->name))
            tree_set_int(shares, yunikorn_name(entry->name),
                         (int64_t)(resources_get(used, entry->name) * 100 / entry->amount));
    }
}

void yunikorn_add_time(struct tree *map, const char *key, int64_t at_ms)
{
    tree_add_int(map, key, MIN(MAX(at_ms, 0), INT64_MAX / 1000000) * 1000000);
}

void yunikorn_add_pod(struct tree *list, const struct pod_view *pod)
{
    struct tree *json = tree_add_map(list, NULL);
    SCOPED_TEXT char *priority = xasprintf("%d", pod->priority);
    tree_add_text(json, "allocationKey", pod->uid);
    struct tree *tags = tree_add_map(json, "allocationTags");
    tree_add_text(tags, "kubernetes.io/meta/namespace", pod->namespace);
    tree_add_text(tags, "kubernetes.io/meta/podName", pod->name);
    yunikorn_add_time(json, "requestTime", pod->created_ms);
    yunikorn_add_resources(json, "resource", pod->request);
    tree_add_text(json, "priority", priority);
    if (pod->application)
        tree_add_text(json, "applicationId", pod->application);
    if (!text_is_empty(pod->pod_set))
        tree_add_text(json, "taskGroupName", pod->pod_set);
    if (pod->node)
        tree_add_text(json, "nodeId", pod->node);
    if (pod->node && pod->bound_ms) {
        yunikorn_add_time(json, "allocationTime", pod->bound_ms);
        yunikorn_add_time(json, "allocationDelay", pod->bound_ms - pod->created_ms);
    }
    if (pod->is_being_evicted)
        tree_add_bool(json, "preempted", true);
    if (!pod->node && pod->message) {
        struct tree *entry = tree_add_map(tree_add_list(json, "allocationLog"), NULL);
        tree_add_text(entry, "message", pod->message);
        tree_add_int(entry, "count", 1);
        tree_add_bool(json, "schedulingAttempted", true);
    }
}

bool yunikorn_has_partition(struct call *call)
{
    const char *name = call->captures[0];
    if (strcasecmp(name, PARTITION) != 0 && !text_equal(name, "[mycluster]" PARTITION))
        call_fail(call, 404, "partition not found");
    return !call->status;
}

static void get_clusters(struct call *call, void *context)
{
    struct tree *list = tree_add_list(NULL, NULL), *cluster = tree_add_map(list, NULL);
    yunikorn_add_time(cluster, "startTime", ((const struct site *)context)->started_ms);
    struct tree *build = tree_add_map(tree_add_list(cluster, "rmBuildInformation"), NULL);
    tree_add_text(build, "buildVersion", "monoq " PACKAGE_VERSION);
    tree_add_text(build, "rmId", "mycluster");
    tree_add_text(cluster, "partition", PARTITION);
    tree_add_text(cluster, "clusterName", "kubernetes");
    call_answer_json(call, list);
}

static void add_partition_policy(const struct policy *policy, struct tree *json)
{
    static const struct policy none = {.preemption_off = true};
    policy = policy ? policy : &none;
    struct tree *sorting = tree_add_map(json, "nodeSortingPolicy");
    tree_add_text(sorting, "type", policy->core.binpacking ? "binpacking" : "fair");
    VEC_EACH (weight, &policy->core.node_weights) {
        SCOPED_TEXT char *text =
            xasprintf("%.15g", amount_to_double(weight->amount) / amount_to_double(AMOUNT_ONE));
        tree_add(tree_ensure(sorting, "resourceWeights", TREE_MAP), yunikorn_name(weight->name),
                 TREE_NUMBER, text);
    }
    bool trims = policy->quota_preemption;
    VEC_EACH (queue, &policy->core.queues)
        trims |= queue->traits.preemption.trim_delay_ms > 0;
    tree_add_bool(json, "preemptionEnabled", !policy->preemption_off);
    tree_add_bool(json, "quotaPreemptionEnabled", trims);
}

static void get_partitions(struct call *call, void *context)
{
    const struct site *site = context;
    const struct core *core = shim_core(site->shim);
    const struct policy *policy = shim_policy(site->shim);
    SCOPED(queue_count_table_clear) struct queue_count_table counts;
    queue_count_table_fill(&counts, site->shim, &call->visibility);
    struct queue_view root;
    core_find_queue(core, ROOT_QUEUE, &root);
    struct tree *list = tree_add_list(NULL, NULL), *json = tree_add_map(list, NULL);
    tree_add_text(json, "clusterId", "mycluster");
    tree_add_text(json, "name", PARTITION);
    struct tree *capacity = tree_add_map(json, "capacity");
    yunikorn_add_resources(capacity, "capacity", core_capacity(core));
    yunikorn_add_resources(capacity, "usedCapacity", root.usage);
    yunikorn_add_percentages(capacity, "utilization", root.usage, core_capacity(core));
    add_partition_policy(policy, json);
    tree_add_int(json, "totalNodes", (int64_t)core_node_count(core));
    struct tree *applications = tree_add_map(json, "applications");
    tree_add_int(applications, "Accepted",
                 (int64_t)queue_counts_of(&counts, ROOT_QUEUE)->waiting_applications);
    tree_add_int(applications, "Running", (int64_t)counts.all.started_applications);
    tree_add_int(applications, "total", (int64_t)counts.all.applications);
    tree_add_int(json, "totalContainers", (int64_t)counts.all.running);
    tree_add_text(json, "state", "Active");
    yunikorn_add_time(json, "lastStateTransitionTime", site->started_ms);
    call_answer_json(call, list);
}

static void add_check(struct tree *checks, const char *name, const char *description,
                      const char *problem)
{
    struct tree *check = tree_add_map(checks, NULL);
    tree_add_text(check, "Name", name);
    tree_add_bool(check, "Succeeded", !problem);
    tree_add_text(check, "Description", description);
    tree_add_text(check, "DiagnosisMessage", text_or(problem, "ok"));
}

static void get_health(struct call *call, void *context)
{
    const struct site *site = context;
    const char *refusal = site->journal->last_reload_failed ? "it was refused; see the log" : NULL;
    struct tree *json = tree_add_map(NULL, NULL);
    tree_add_bool(json, "Healthy", !site_obstacle(site) && !refusal);
    struct tree *checks = tree_add_list(json, "HealthChecks");
    add_check(checks, "Readiness", "Check that monoq is scheduling", site_obstacle(site));
    add_check(checks, "Configuration", "Check that the latest configuration is in force", refusal);
    call_answer_json(call, json);
}

#define IN_PARTITION "/ws/v1/partition/*"

void yunikorn_add_routes(struct site *site, struct router *router)
{
    /* YuniKorn's lists have no pages, so they may be of any length. */
    enum { SHORT = ROUTE_YUNIKORN, SCANS = SHORT | ROUTE_SCANS, LONG = SHORT | ROUTE_ON_COPY };
    static const struct route routes[] = {
        {"GET", "/ws/v1/clusters", get_clusters, SHORT},
        {"GET", "/ws/v1/partitions", get_partitions, SCANS},
        {"GET", "/ws/v1/scheduler/healthcheck", get_health, SHORT},
        {"GET", "/ws/v1/scheduler/node-utilizations", yunikorn_get_node_utilizations, SCANS},
        {"GET", "/ws/v1/history/apps", yunikorn_get_application_history, SHORT},
        {"GET", "/ws/v1/history/containers", yunikorn_get_container_history, SHORT},
        {"GET", "/ws/v1/events/batch", yunikorn_get_events, SHORT | ROUTE_ADMIN | ROUTE_LEADER},
        {"GET", "/ws/v1/config", yunikorn_get_config, LONG | ROUTE_ADMIN},
        {"POST", "/ws/v1/validate-conf", yunikorn_validate_config, LONG},
        {"GET", IN_PARTITION "/placementrules", yunikorn_get_rules, SHORT | ROUTE_ADMIN},
        {"GET", IN_PARTITION "/queues", yunikorn_get_queues, SCANS},
        {"GET", IN_PARTITION "/queue/*", yunikorn_get_queue, SCANS},
        {"GET", IN_PARTITION "/queue/*/applications", yunikorn_get_queue_applications, LONG},
        {"GET", IN_PARTITION "/queue/*/applications/*", yunikorn_get_queue_applications, LONG},
        {"GET", IN_PARTITION "/queue/*/application/*", yunikorn_get_application, LONG},
        {"GET", IN_PARTITION "/applications/*", yunikorn_get_applications, LONG},
        {"GET", IN_PARTITION "/application/*", yunikorn_get_application, LONG},
        {"GET", IN_PARTITION "/nodes", yunikorn_get_nodes, LONG},
        {"GET", IN_PARTITION "/node/*", yunikorn_get_node, SCANS},
        {"GET", IN_PARTITION "/usage/users", yunikorn_get_users, LONG},
        {"GET", IN_PARTITION "/usage/user/*", yunikorn_get_users, LONG},
        {"GET", IN_PARTITION "/usage/groups", yunikorn_get_groups, LONG},
        {"GET", IN_PARTITION "/usage/group/*", yunikorn_get_groups, LONG},
    };
    router_add(router, routes, ARRAY_COUNT(routes), site);
}

/* Answers the lists of /api/v1. */
#include "base/text.h"
#include "shim/report/workload_kind.h"
#include "web/lists.h"
#include "web/queue_counts.h"
#include "web/time_fields.h"

enum { NODES_LIMIT_MAX = 5000 };

struct timed_row {
    struct tree *row;
    struct time_subject subject;
};

struct listing_call {
    struct paging paging;
    const struct site *site;
    VEC(struct timed_row) timed; /* Only for lists of applications, jobs and pods. */
    /* Each filter may be NULL for any. */
    const char *queue, *namespace, *application, *node, *state, *reason;
    bool wants_jobs; /* Among the decisions. */
};

static bool listing_begin(struct listing_call *listing, struct call *call, size_t limit_max)
{
    *listing = (struct listing_call){.site = call->context,
                                     .queue = call_parameter(call, "queue"),
                                     .namespace = call_parameter(call, "namespace"),
                                     .application = call_parameter(call, "application"),
                                     .node = call_parameter(call, "node"),
                                     .state = call_parameter(call, "state"),
                                     .reason = call_parameter(call, "reason")};
    return paging_begin(&listing->paging, call, limit_max);
}

/* The times come last, since the future is played only as far as the page's rows need it. */
static void listing_end_with_times(struct listing_call *listing)
{
    SCOPED(time_views_drop)
    struct time_views *times = time_views_new(
        listing->site->shim, &listing->paging.call->visibility, site_now_ms(listing->site));
    VEC_EACH (each, &listing->timed)
        time_views_ask_about(times, each->subject);
    VEC_EACH (each, &listing->timed)
        time_fields_write(listing->site, time_view_of(times, each->subject), each->row);
    VEC_CLEAR(&listing->timed);
    paging_end(&listing->paging);
}

static bool takes(const char *wanted, const char *value)
{
    return !wanted || text_equal(wanted, value);
}

static bool is_in_scope(const struct listing_call *listing, const char *namespace,
                        const char *queue)
{
    return takes(listing->namespace, namespace) &&
           (!listing->queue || queue_path_is_within(queue, listing->queue));
}

static void add_reason(const char *reason, int64_t count, void *map)
{
    tree_add_int(map, reason, count);
}

/* For one node or, with NULL, for all. */
static void add_stranded(const struct core *core, const struct node_view *node, struct tree *json)
{
    SCOPED(stranded_list_clear)
    stranded_list_t list = core_stranded(core, node ? node->name : NULL);
    struct tree *map = tree_add_map(json, "stranded");
    VEC_EACH (each, &list) {
        if (node && !resources_get(&node->spec->allocatable, each->accelerator))
            continue;
        struct tree *causes = tree_add_map(map, each->accelerator);
        VEC_EACH (cause, &each->by_cause)
            tree_add_text(causes, cause->name, quantity_format(cause->amount, false).text);
    }
}

static void add_room(const struct site *site, struct tree *json)
{
    const struct core *core = shim_core(site->shim);
    SCOPED(resources_clear) resources_t allocated = {0};
    SCOPED(usage_parts_clear) struct usage_parts parts = {0};
    int64_t not_ready = 0;
    for (size_t i = 0; i < core_node_count(core); i++) {
        struct node_view node = core_node_at(core, i);
        resources_add(&allocated, node.usage, 1);
        not_ready += node.spec->is_unreachable;
    }
    core_add_node_parts(core, NULL, &parts);
    tree_add_int(json, "nodes_not_ready", not_ready);
    resources_write(core_capacity(core), tree_add_map(json, "capacity"));
    resources_write(&allocated, tree_add_map(json, "allocated"));
    lists_write_parts(&parts, json);
    add_stranded(core, NULL, json);
    struct tree *accelerators = tree_add_list(json, "accelerators");
    VEC_EACH (each, core_capacity(core)) {
        if (each->amount && core_is_accelerator(core, each->name))
            tree_add_text(accelerators, NULL, each->name);
    }
}

static void get_ping(struct call *call, void *site)
{
    struct tree *json = tree_add_map(NULL, NULL);
    site_add_time(site, json, "now_s", site_now_ms(site));
    call_answer_json(call, json);
}

static void get_summary(struct call *call, void *context)
{
    const struct site *site = context;
    const struct core *core = shim_core(site->shim);
    SCOPED(queue_count_table_clear) struct queue_count_table counts;
    queue_count_table_fill(&counts, site->shim, &call->visibility);
    const struct queue_counts *queued = queue_counts_of(&counts, ROOT_QUEUE);
    struct tree *json = tree_add_map(NULL, NULL);
    tree_add_text(json, "version", PACKAGE_VERSION);
    tree_add_bool(json, "simulated", site->simulated);
    tree_add_bool(json, "dry_run", site->dry_run);
    tree_add_bool(json, "ready", !site_obstacle(site));
    site_add_bad_config(call, json);
    site_add_time(site, json, "now_s", site_now_ms(site));
    tree_add_int(json, "nodes", (int64_t)core_node_count(core));
    tree_add_int(json, "pods_running", (int64_t)counts.all.running);
    tree_add_int(json, "pods_waiting", (int64_t)counts.all.waiting);
    tree_add_int(json, "applications", (int64_t)counts.all.applications);
    tree_add_int(json, "pods_without_queue", (int64_t)(counts.all.waiting - queued->waiting));
    tree_add_int(json, "jobs_without_queue",
                 (int64_t)(counts.all.waiting_jobs - queued->waiting_jobs));
    add_room(site, json);
    queue_counts_visit_reasons(&counts.all.reasons, add_reason,
                               tree_add_map(json, "waiting_by_reason"));
    tree_add_int(json, "jobs_admitted", (int64_t)counts.all.admitted_jobs);
    tree_add_int(json, "jobs_waiting", (int64_t)counts.all.waiting_jobs);
    queue_counts_visit_reasons(&counts.all.job_reasons, add_reason,
                               tree_add_map(json, "jobs_waiting_by_reason"));
    call_answer_json(call, json);
}

static void offer_application(const struct application_view *view, void *context)
{
    struct listing_call *listing = context;
    if (is_in_scope(listing, view->namespace, view->queue) &&
        PAGING_FINDS(&listing->paging, view->key, view->queue, view->phase))
        paging_offer(&listing->paging, view->key, view->application);
}

static void write_application(const void *item, struct tree *row, void *context)
{
    struct listing_call *listing = context;
    struct application_view view = application_view(item);
    tree_add_text(row, "namespace", view.namespace);
    tree_add_text(row, "name", view.name);
    tree_add_text(row, "queue", view.queue);
    tree_add_text(row, "phase", view.phase);
    SCOPED_TEXT char *failure = application_view_failure(&view, &(const char *){NULL});
    tree_add_text(row, "message", text_or(failure, view.message));
    tree_add_text(row, "reason", view.reason);
    tree_add_int(row, "gang_pods", view.gang_pods);
    resources_write(view.requests, tree_add_map(row, "requests"));
    tree_add_int(row, "running", (int64_t)view.running);
    tree_add_int(row, "waiting", (int64_t)view.waiting);
    resources_write(view.usage, tree_add_map(row, "allocated"));
    VEC_PUSH(&listing->timed, {row, {.application = item}});
}

static void get_applications(struct call *call, void *context UNUSED)
{
    struct listing_call listing;
    if (!listing_begin(&listing, call, LIMIT_MAX))
        return;
    shim_each_application(listing.site->shim, &call->visibility, offer_application, &listing);
    paging_write(&listing.paging, write_application, &listing);
    listing_end_with_times(&listing);
}

static const char *state_of(const struct pod_view *pod)
{
    return pod->node ? "running" : "waiting";
}

static void offer_pod(const struct pod_view *pod, void *context)
{
    struct listing_call *listing = context;
    /* Other schedulers' pods matter only for the room that they take on a node. */
    if ((pod->application || listing->node) && is_in_scope(listing, pod->namespace, pod->queue) &&
        takes(listing->application, pod->application) && takes(listing->node, pod->node) &&
        takes(listing->state, state_of(pod)) &&
        takes(listing->reason, pod->node ? pod->reason : text_or(pod->reason, UNTRIED)) &&
        PAGING_FINDS(&listing->paging, pod->key, pod->application, pod->queue, pod->node,
                     pod->reason))
        paging_offer(&listing->paging, pod->key, pod->pod);
}

static void write_pod(const void *item, struct tree *row, void *context)
{
    struct listing_call *listing = context;
    struct pod_view pod = pod_view(item);
    tree_add_text(row, "namespace", pod.namespace);
    tree_add_text(row, "name", pod.name);
    tree_add_text(row, "application", pod.application);
    tree_add_text(row, "queue", pod.queue);
    tree_add_text(row, "state", state_of(&pod));
    /* A dry run evicts nobody. */
    tree_add_bool(row, "stopping",
                  pod.is_terminating || (pod.is_being_evicted && !listing->site->dry_run));
    tree_add_text(row, "node", pod.node);
    if (pod.node)
        tree_add_bool(row, "node_ready",
                      !core_node_is_unreachable(shim_core(listing->site->shim), pod.node));
    tree_add_text(row, "reason", pod.reason);
    tree_add_text(row, "message", pod.message);
    resources_write(pod.request, tree_add_map(row, "request"));
    struct tree *flavors = tree_add_map(row, "flavors");
    VEC_EACH (flavor, pod.flavors)
        tree_add_text(flavors, flavor->key, flavor->value);
    VEC_PUSH(&listing->timed, {row, {.pod = item}});
}

static void get_pods(struct call *call, void *context UNUSED)
{
    struct listing_call listing;
    if (!call_has_one_of(call, "state", WORDS("waiting", "running")) ||
        !listing_begin(&listing, call, LIMIT_MAX))
        return;
    shim_each_pod(listing.site->shim, &call->visibility, offer_pod, &listing);
    paging_write(&listing.paging, write_pod, &listing);
    listing_end_with_times(&listing);
}

/* Adds the kind, and the word for it in the path of an explanation. */
static void write_kind(enum kind kind, struct tree *row)
{
    SCOPED_TEXT char *spelling = workload_kind_spell(kind);
    tree_add_text(row, "kind", kinds[kind].name);
    tree_add_text(row, "explain_as", spelling);
}

static void write_job(const struct site *site, const struct job_view *job, struct tree *row)
{
    SCOPED(resources_clear) resources_t request = {0};
    job_view_add_request(job, &request);
    tree_add_text(row, "namespace", job->namespace);
    tree_add_text(row, "name", job->name);
    write_kind(job->kind, row);
    tree_add_text(row, "application", job->application);
    tree_add_text(row, "queue", job->queue);
    tree_add_text(row, "state", job->is_admitted ? "admitted" : "waiting");
    tree_add_text(row, "reason", job->reason);
    tree_add_text(row, "message", job->message);
    tree_add_int(row, "priority", job->priority);
    tree_add_int(row, "pods", job->pods);
    resources_write(&request, tree_add_map(row, "request"));
    site_add_time(site, row, "created_s", job->created_ms);
    if (!job->is_admitted)
        site_add_time(site, row, "waiting_since_s", job->waiting_since_ms);
    if (job->place_in_line)
        tree_add_int(row, "place_in_line", (int64_t)job->place_in_line);
}

static void list_job(const struct job_view *job, void *context)
{
    struct listing_call *listing = context;
    const char *reason = job->is_admitted ? job->reason : text_or(job->reason, UNTRIED);
    if (!is_in_scope(listing, job->namespace, job->queue) ||
        !takes(listing->application, job->application) ||
        !takes(listing->state, job->is_admitted ? "admitted" : "waiting") ||
        !takes(listing->reason, reason) ||
        !PAGING_FINDS(&listing->paging, job->key, kinds[job->kind].name, job->queue, reason))
        return;
    struct tree *row = paging_next(&listing->paging);
    if (!row)
        return;
    write_job(listing->site, job, row);
    VEC_PUSH(&listing->timed, {row, {.job = job->job}});
}

static void get_jobs(struct call *call, void *context UNUSED)
{
    struct listing_call listing;
    if (!call_has_one_of(call, "state", WORDS("waiting", "admitted")) ||
        !listing_begin(&listing, call, LIMIT_MAX))
        return;
    shim_each_job_in_line(listing.site->shim, &call->visibility, list_job, &listing);
    listing_end_with_times(&listing);
}

static void get_nodes(struct call *call, void *context)
{
    const struct core *core = shim_core(((const struct site *)context)->shim);
    struct paging paging;
    if (!paging_begin(&paging, call, NODES_LIMIT_MAX))
        return;
    for (size_t i = 0; i < core_node_count(core); i++) {
        struct node_view node = core_node_at(core, i);
        struct tree *row = PAGING_FINDS(&paging, node.name) ? paging_next(&paging) : NULL;
        if (!row)
            continue;
        tree_add_text(row, "name", node.name);
        resources_write(&node.spec->allocatable, tree_add_map(row, "allocatable"));
        resources_write(node.usage, tree_add_map(row, "allocated"));
        SCOPED(usage_parts_clear) struct usage_parts parts = {0};
        core_add_node_parts(core, node.name, &parts);
        lists_write_parts(&parts, row);
        add_stranded(core, &node, row);
        tree_add_bool(row, "ready", !node.spec->is_unreachable);
        tree_add_bool(row, "cordoned", node.spec->cordon.count > 0);
        tree_add_int(row, "pods", (int64_t)node.pods);
    }
    paging_end(&paging);
}

static void list_decision(const struct decision *decision, void *context)
{
    struct listing_call *listing = context;
    const struct visibility *visibility = &listing->paging.call->visibility;
    static const char *const verbs[2][2] = {{"bind", "evict"}, {"admit", "suspend"}};
    bool is_job = decision->kind != KIND_POD;
    const char *verb = verbs[is_job][decision->evicts];
    if ((is_job && !listing->wants_jobs) || !visibility_includes(visibility, decision->namespace) ||
        !is_in_scope(listing, decision->namespace, decision->queue))
        return;
    SCOPED_TEXT char *key = xasprintf("%s/%s", decision->namespace, decision->name);
    struct tree *row = PAGING_FINDS(&listing->paging, verb, key, decision->node, decision->queue,
                                    decision->application)
                           ? paging_next(&listing->paging)
                           : NULL;
    if (!row)
        return;
    SCOPED_TEXT char *message = decision_message(decision, visibility);
    site_add_time(listing->site, row, "at_s", decision->at_ms);
    tree_add_text(row, "verb", verb);
    tree_add_text(row, "namespace", decision->namespace);
    tree_add_text(row, is_job ? "job" : "pod", decision->name);
    if (is_job)
        write_kind(decision->kind, row);
    else
        tree_add_text(row, "node", decision->node);
    tree_add_text(row, "message", message);
}

static void get_decisions(struct call *call, void *context UNUSED)
{
    struct listing_call listing;
    if (!call_has_one_of(call, "jobs", WORDS("true", "false")) ||
        !listing_begin(&listing, call, LIMIT_MAX))
        return;
    listing.wants_jobs = text_equal(call_parameter(call, "jobs"), "true");
    journal_visit(listing.site->journal, list_decision, &listing);
    paging_end(&listing.paging);
}

static void get_history(struct call *call, void *context)
{
    const struct site *site = context;
    struct paging paging;
    if (!paging_begin(&paging, call, LIMIT_MAX))
        return;
    for (size_t i = 0; site->timeline && i < site->timeline->series.count; i++) {
        const struct series *series = site->timeline->series.items[i];
        bool is_shown =
            call->visibility.sees_all ||
            shim_find_queue(site->shim, &call->visibility, series->path, &(struct queue_view){0});
        struct tree *row =
            is_shown && PAGING_FINDS(&paging, series->path) ? paging_next(&paging) : NULL;
        if (!row)
            continue;
        tree_add_text(row, "path", series->path);
        struct tree *points = tree_add_list(row, "points");
        VEC_EACH (point, &series->points) {
            struct tree *json = tree_add_map(points, NULL);
            site_add_time(site, json, "at_s", point->at_ms);
            resources_write(&point->usage, tree_add_map(json, "allocated"));
            if (!resources_within(&point->peak, &point->usage))
                resources_write(&point->peak, tree_add_map(json, "peak"));
        }
    }
    paging_end(&paging);
}

void api_add_routes(struct site *site, struct router *router)
{
    enum { SCANS = ROUTE_LEADER | ROUTE_SCANS };
    static const struct route routes[] = {
        {"GET", "/api/v1/ping", get_ping, 0},
        {"GET", "/api/v1/summary", get_summary, SCANS},
        {"GET", "/api/v1/queues", queues_get, SCANS},
        {"GET", "/api/v1/applications", get_applications, SCANS | ROUTE_FORESEES},
        {"GET", "/api/v1/jobs", get_jobs, SCANS | ROUTE_FORESEES},
        {"GET", "/api/v1/pods", get_pods, SCANS | ROUTE_FORESEES},
        {"GET", "/api/v1/nodes", get_nodes, SCANS},
        {"GET", "/api/v1/racks", racks_get, SCANS},
        {"GET", "/api/v1/timeline", schedule_get, SCANS | ROUTE_FORESEES},
        {"GET", "/api/v1/decisions", get_decisions, ROUTE_LEADER},
        {"GET", "/api/v1/history", get_history, ROUTE_LEADER},
    };
    router_add(router, routes, ARRAY_COUNT(routes), site);
}

/* Answers /metrics in Prometheus' text format. No label holds a pod, an application or a node, and
 * only so many queues are shown, so the number of series is bounded. */
#include <malloc.h>

#include "base/text.h"
#include "web/scrape.h"

enum { QUEUES_SHOWN_MAX = 1000 };

/* Includes a 0 for each resource that has quota but no usage, so that ratios do not vanish. */
static resources_t usage_of(const struct queue_view *queue)
{
    resources_t usage = {0};
    resources_raise(&usage, &queue->spec->quota.guaranteed);
    resources_raise(&usage, &queue->spec->quota.max);
    VEC_EACH (entry, &usage)
        entry->amount = 0;
    resources_raise(&usage, queue->usage);
    return usage;
}

static void sample_reason(const char *reason, int64_t count, void *context)
{
    struct scrape *scrape = context;
    scrape_sample(scrape, LABELS("queue", scrape->path, "reason", reason), (double)count);
}

static void sample_reasons(struct scrape *scrape, bool of_jobs)
{
    /* A standby has no reasons, and its "Pending" would be added to the leader's. */
    if (shim_is_standby(scrape->site->shim))
        return;
    VEC_EACH (queue, &scrape->queues) {
        scrape->path = queue->spec->path;
        const struct queue_counts *counts = queue_counts_of(&scrape->counts, scrape->path);
        queue_counts_visit_reasons(of_jobs ? &counts->job_reasons : &counts->reasons, sample_reason,
                                   scrape);
    }
}

static void write_quota(struct scrape *scrape)
{
    scrape_begin(scrape, "queue_allocated", "gauge", "What a queue's subtree uses.");
    VEC_EACH (queue, &scrape->queues) {
        SCOPED(resources_clear) resources_t usage = usage_of(queue);
        scrape_amounts(scrape, queue->spec->path, &usage);
    }
    scrape_begin(scrape, "queue_guaranteed", "gauge", "What a queue may reclaim.");
    VEC_EACH (queue, &scrape->queues)
        scrape_amounts(scrape, queue->spec->path, &queue->spec->quota.guaranteed);
    scrape_begin(scrape, "queue_max", "gauge", "What a queue may use at most.");
    VEC_EACH (queue, &scrape->queues)
        scrape_amounts(scrape, queue->spec->path, &queue->spec->quota.max);
}

static void write_pods(struct scrape *scrape)
{
    scrape_begin(scrape, "queue_running_pods", "gauge", "Pods on nodes, in a queue's subtree.");
    VEC_EACH (queue, &scrape->queues)
        scrape_sample(scrape, LABELS("queue", queue->spec->path),
                      (double)queue_counts_of(&scrape->counts, queue->spec->path)->running);
    scrape_begin(scrape, "queue_waiting_pods", "gauge", "Pods that wait, in a queue's subtree.");
    sample_reasons(scrape, false);
    scrape_single(scrape, "pods_without_queue", "gauge",
                  "Pods that wait in no queue, as rejected ones do.",
                  (double)(scrape->counts.all.waiting -
                           queue_counts_of(&scrape->counts, ROOT_QUEUE)->waiting));
}

static void write_jobs(struct scrape *scrape)
{
    scrape_begin(scrape, "queue_admitted_jobs", "gauge", "Admitted jobs, in a queue's subtree.");
    VEC_EACH (queue, &scrape->queues)
        scrape_sample(scrape, LABELS("queue", queue->spec->path),
                      (double)queue_counts_of(&scrape->counts, queue->spec->path)->admitted_jobs);
    scrape_begin(scrape, "queue_waiting_jobs", "gauge",
                 "Jobs that wait to be admitted, in a queue's subtree.");
    sample_reasons(scrape, true);
    scrape_begin(scrape, "queue_longest_job_wait_seconds", "gauge",
                 "The longest wait among those jobs, but for held ones.");
    VEC_EACH (queue, &scrape->queues)
        scrape_age(scrape, queue->spec->path,
                   queue_counts_of(&scrape->counts, queue->spec->path)->waiting_since_ms);
    scrape_single(scrape, "jobs_without_queue", "gauge",
                  "Jobs that wait in no queue, as rejected ones do.",
                  (double)(scrape->counts.all.waiting_jobs -
                           queue_counts_of(&scrape->counts, ROOT_QUEUE)->waiting_jobs));
}

static void write_waits(struct scrape *scrape, const char *family, const char *help,
                        const struct waits *waits)
{
    SCOPED_TEXT char *of_buckets = xasprintf("%s_bucket", family);
    SCOPED_TEXT char *of_sum = xasprintf("%s_sum", family);
    SCOPED_TEXT char *of_count = xasprintf("%s_count", family);
    scrape_begin(scrape, family, "histogram", help);
    scrape->family = of_buckets;
    uint64_t count = 0;
    for (size_t i = 0; i <= WAIT_BUCKETS; i++) {
        SCOPED_TEXT char *bound =
            i < WAIT_BUCKETS ? xasprintf("%g", (double)wait_bounds_ms[i] / 1000) : xstrdup("+Inf");
        count += waits->buckets[i];
        scrape_sample(scrape, LABELS("le", bound), (double)count);
    }
    scrape->family = of_sum;
    scrape_sample(scrape, NO_LABELS, (double)waits->total_ms / 1000);
    scrape->family = of_count;
    scrape_sample(scrape, NO_LABELS, (double)count);
    scrape->family = family;
}

static void write_job_decisions(struct scrape *scrape, const struct journal *journal)
{
    write_waits(scrape, "job_wait_duration_seconds",
                "From a job's creation or suspension to its admission.", &journal->job_waits);
    scrape_single(scrape, "job_admissions_total", "counter", "Jobs admitted.",
                  (double)journal->admissions.total);
    scrape_begin(scrape, "job_suspensions_total", "counter",
                 "Jobs that lost their admission or their quota.");
    VEC_EACH (count, &journal->suspensions_by_reason)
        scrape_sample(scrape, LABELS("reason", count->reason), (double)count->total);
}

static void write_journal(struct scrape *scrape, const struct journal *journal)
{
    write_waits(scrape, "schedule_duration_seconds", "From a pod's creation to its Binding.",
                &journal->pod_waits);
    scrape_single(scrape, "bindings_total", "counter", "Pods bound.",
                  (double)journal->bindings.total);
    scrape_begin(scrape, "evictions_total", "counter",
                 "Pods evicted, by the rule that allowed it.");
    for (size_t rule = EVICT_NEVER + 1; journal_rule_name(rule); rule++)
        scrape_sample(scrape, LABELS("cause", journal_rule_name(rule)),
                      (double)counts_get(&journal->evictions_by_rule, journal_rule_name(rule)));
    scrape_begin(scrape, "api_errors_total", "counter",
                 "Failed requests, by HTTP status; 0 is no answer.");
    for (size_t status = 0; status < ARRAY_COUNT(journal->api_errors); status++) {
        if (status && !journal->api_errors[status])
            continue;
        SCOPED_TEXT char *code = xasprintf("%zu", status);
        scrape_sample(scrape, LABELS("code", code), (double)journal->api_errors[status]);
    }
    static const char *const causes[REFUSAL_CAUSES] = {
        [REFUSED_MISMATCH] = "QueueMismatch",
        [REFUSED_REJECTED] = "ApplicationRejected",
        [REFUSED_OVER_QUOTA] = "OverQuota",
        [REFUSED_CONFIGURATION] = "InvalidConfiguration",
    };
    scrape_begin(scrape, "admission_refusals_total", "counter",
                 "Requests that this replica's webhook refused.");
    for (enum refusal_cause cause = 0; cause < REFUSAL_CAUSES; cause++)
        scrape_sample(scrape, LABELS("reason", causes[cause]), (double)journal->refusals[cause]);
    scrape_begin(scrape, "config_reloads_total", "counter", "Loads of the configuration.");
    scrape_sample(scrape, LABELS("result", "success"), (double)journal->reloads);
    scrape_sample(scrape, LABELS("result", "failure"), (double)journal->failed_reloads);
    scrape_single(scrape, "config_last_reload_successful", "gauge",
                  "Whether the latest configuration is in force.", !journal->last_reload_failed);
}

/* The usual causes always have a series, so that a sum over them is never absent. */
static void write_stranded(struct scrape *scrape, const struct core *core)
{
    SCOPED(stranded_list_clear) stranded_list_t list = core_stranded(core, NULL);
    scrape_begin(
        scrape, "stranded_accelerators", "gauge",
        "Free accelerators that pods could not use, on average over those that run and wait.");
    VEC_EACH (each, &list) {
        for (const char *const *usual =
                 LABELS("cpu", "memory", STRANDED_BY_SIZE, STRANDED_BY_RULES);
             *usual; usual++) {
            if (!VEC_ANY(cause, &each->by_cause, text_equal(cause->name, *usual)))
                resources_set(&each->by_cause, *usual, 0);
        }
        EACH_SHOWN (cause, &each->by_cause)
            scrape_sample(scrape, LABELS("resource", each->accelerator, "cause", cause->name),
                          scrape_units(cause->amount));
    }
}

static void write_cluster(struct scrape *scrape)
{
    const struct core *core = shim_core(scrape->site->shim);
    size_t nodes = core_node_count(core), cordoned = 0;
    for (size_t i = 0; i < nodes; i++)
        cordoned += core_node_at(core, i).spec->cordon.count > 0;
    scrape_single(scrape, "ready", "gauge", "Whether /readyz answers 200.",
                  !site_obstacle(scrape->site));
    scrape_single(scrape, "leader", "gauge", "Whether this instance schedules, or else stands by.",
                  !shim_is_standby(scrape->site->shim));
    scrape_single(scrape, "nodes", "gauge", "Nodes.", (double)nodes);
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
    struct mallinfo2 heap = mallinfo2();
    scrape_single(scrape, "heap_bytes", "gauge", "Allocated and not yet freed.",
                  (double)(heap.uordblks + heap.hblkhd));
#endif
    scrape_begin(scrape, "cluster_capacity", "gauge", "What all nodes can allocate.");
    EACH_SHOWN (entry, core_capacity(core))
        scrape_sample(scrape, LABELS("resource", entry->name), scrape_units(entry->amount));
    write_stranded(scrape, core);
    scrape_begin(scrape, "scheduler_node", "gauge", "Nodes by state, as in YuniKorn.");
    scrape_sample(scrape, LABELS("state", "active"), (double)(nodes - cordoned));
    scrape_sample(scrape, LABELS("state", "draining"), (double)cordoned);
    scrape_single(scrape, "queues_left_out", "gauge", "Queues beyond those that have series.",
                  (double)scrape->queues_left_out);
}

static void sample_state(struct scrape *scrape, const char *path, const char *state,
                         const resources_t *amounts)
{
    SCOPED(resources_clear) resources_t shown = scrape_pick_shown(scrape, amounts);
    EACH_SHOWN (entry, &shown) {
        bool is_cpu = text_equal(entry->name, "cpu");
        if (!resource_flavor(entry->name))
            scrape_sample(
                scrape,
                LABELS("queue", path, "resource", is_cpu ? "vcore" : entry->name, "state", state),
                is_cpu ? amount_to_double(entry->amount) : scrape_units(entry->amount));
    }
}

static void write_yunikorn(struct scrape *scrape)
{
    scrape_begin(scrape, "queue_resource", "gauge",
                 "Quota and use as in YuniKorn; vcore in thousandths.");
    VEC_EACH (queue, &scrape->queues) {
        const char *path = queue->spec->path;
        sample_state(scrape, path, "guaranteed", &queue->spec->quota.guaranteed);
        sample_state(scrape, path, "max", &queue->spec->quota.max);
        sample_state(scrape, path, "allocated", queue->usage);
        sample_state(scrape, path, "pending", &queue_counts_of(&scrape->counts, path)->pending);
        sample_state(scrape, path, "preempting",
                     &queue_counts_of(&scrape->counts, path)->preempting);
    }
    scrape_begin(scrape, "queue_app", "gauge", "Applications by state, as in YuniKorn.");
    VEC_EACH (queue, &scrape->queues) {
        const struct queue_counts *counts = queue_counts_of(&scrape->counts, queue->spec->path);
        scrape_sample(scrape, LABELS("queue", queue->spec->path, "state", "accepted"),
                      (double)counts->waiting_applications);
        scrape_sample(scrape, LABELS("queue", queue->spec->path, "state", "running"),
                      (double)counts->started_applications);
    }
    scrape_begin(scrape, "scheduler_container_allocation_attempt_total", "counter",
                 "Pods bound, as in YuniKorn.");
    scrape_sample(scrape, LABELS("state", "allocated"),
                  (double)scrape->site->journal->bindings.total);
}

/* Returns NULL for a queue that is no ClusterQueue. */
static const char *cluster_queue_of(const struct scrape *scrape, const struct queue_view *queue)
{
    const struct policy *policy = shim_policy(scrape->site->shim);
    const struct listing *listing =
        policy ? map_get(&policy->directory.by_path, queue->spec->path) : NULL;
    return listing ? listing->name : NULL;
}

static const char *cohort_of(const struct scrape *scrape, const struct queue_view *queue)
{
    SCOPED_TEXT char *above =
        xstrndup(queue->spec->path, (size_t)(queue->name - queue->spec->path - 1));
    struct queue_view parent;
    return core_find_queue(shim_core(scrape->site->shim), above, &parent) && parent.depth
               ? parent.name
               : "";
}

enum kueue_amount { KUEUE_USAGE, KUEUE_NOMINAL, KUEUE_BORROWING };

static void write_kueue_amounts(struct scrape *scrape, enum kueue_amount which)
{
    VEC_EACH (queue, &scrape->queues) {
        const struct quota *quota = &queue->spec->quota;
        const char *name = cluster_queue_of(scrape, queue);
        const char *cohort = name ? cohort_of(scrape, queue) : NULL;
        EACH_SHOWN (nominal, &quota->guaranteed) {
            const struct resource *max = resources_find(&quota->max, nominal->name);
            if (!name || !resource_flavor(nominal->name) || (which == KUEUE_BORROWING && !max))
                continue;
            amount_t amounts[] = {resources_get(queue->usage, nominal->name), nominal->amount,
                                  max ? max->amount - nominal->amount : 0};
            SCOPED_TEXT char *kind = resource_kind(nominal->name);
            scrape_sample(scrape,
                          LABELS("cohort", cohort, "cluster_queue", name, "flavor",
                                 resource_flavor(nominal->name), "resource", kind),
                          scrape_units(amounts[which]));
        }
    }
}

static void write_kueue(struct scrape *scrape)
{
    scrape_begin(scrape, "cluster_queue_resource_usage", "gauge", "What a ClusterQueue uses.");
    write_kueue_amounts(scrape, KUEUE_USAGE);
    scrape_begin(scrape, "cluster_queue_nominal_quota", "gauge", "A ClusterQueue's nominal quota.");
    write_kueue_amounts(scrape, KUEUE_NOMINAL);
    scrape_begin(scrape, "cluster_queue_borrowing_limit", "gauge",
                 "What a ClusterQueue may borrow.");
    write_kueue_amounts(scrape, KUEUE_BORROWING);
    scrape_begin(scrape, "cluster_queue_weighted_share", "gauge",
                 "A ClusterQueue's fair share, of 1000.");
    VEC_EACH (queue, &scrape->queues) {
        if (cluster_queue_of(scrape, queue))
            scrape_sample(scrape,
                          LABELS("cluster_queue", cluster_queue_of(scrape, queue), "cohort",
                                 cohort_of(scrape, queue)),
                          queue->borrowed_share);
    }
    scrape_begin(scrape, "pending_workloads", "gauge", "Applications of which no pod runs yet.");
    VEC_EACH (queue, &scrape->queues) {
        if (cluster_queue_of(scrape, queue))
            scrape_sample(
                scrape,
                LABELS("cluster_queue", cluster_queue_of(scrape, queue), "status", "inadmissible"),
                (double)queue_counts_of(&scrape->counts, queue->spec->path)->waiting_applications);
    }
    scrape_begin(scrape, "admitted_active_workloads", "gauge",
                 "Applications with a pod that runs.");
    VEC_EACH (queue, &scrape->queues) {
        if (cluster_queue_of(scrape, queue))
            scrape_sample(
                scrape, LABELS("cluster_queue", cluster_queue_of(scrape, queue)),
                (double)queue_counts_of(&scrape->counts, queue->spec->path)->started_applications);
    }
}

static void note_queue(const struct queue_view *queue, void *context)
{
    VEC_PUSH(&((struct scrape *)context)->queues, *queue);
}

/* Tenants can have any number of queues created, so the configured ones come first, and the
 * namespaces take turns for the rest. */
static void keep_fair_share(struct scrape *scrape)
{
    SCOPED(counts_clear) struct counts by_namespace = {0};
    size_t takers[QUEUES_SHOWN_MAX + 1] = {0}, room = QUEUES_SHOWN_MAX, last = 0, kept = 0;
    size_t *turns = xcalloc(scrape->queues.count, sizeof *turns);
    for (size_t i = 0; i < scrape->queues.count; i++) {
        const struct queue_view *queue = &scrape->queues.items[i];
        const char *namespace = queue_counts_of(&scrape->counts, queue->spec->path)->namespace;
        if (queue->origin != QUEUE_CONFIGURED) {
            counts_add(&by_namespace, namespace, 1);
            turns[i] = MIN((size_t)counts_get(&by_namespace, namespace), QUEUES_SHOWN_MAX);
        }
        takers[turns[i]]++;
    }
    for (; last < QUEUES_SHOWN_MAX && takers[last] <= room; last++)
        room -= takers[last];
    for (size_t i = 0; i < scrape->queues.count; i++) {
        bool takes_room = turns[i] && turns[i] == last && room;
        room -= takes_room;
        if (!turns[i] || turns[i] < last || takes_room)
            scrape->queues.items[kept++] = scrape->queues.items[i];
    }
    free(turns);
    scrape->queues_left_out = scrape->queues.count - kept;
    scrape->queues.count = kept;
}

static void get_metrics(struct call *call, void *context)
{
    const struct site *site = context;
    struct scrape scrape = {site, &call->answer};
    queue_count_table_fill(&scrape.counts, site->shim, &call->visibility);
    core_visit_queues(shim_core(site->shim), note_queue, &scrape);
    keep_fair_share(&scrape);
    write_quota(&scrape);
    write_pods(&scrape);
    write_jobs(&scrape);
    write_journal(&scrape, site->journal);
    write_job_decisions(&scrape, site->journal);
    write_cluster(&scrape);
    metrics_write_room(&scrape);
    metrics_write_time(&scrape);
    write_yunikorn(&scrape);
    write_kueue(&scrape);
    queue_count_table_clear(&scrape.counts);
    VEC_CLEAR(&scrape.queues);
    call_answer(call, 200, "text/plain; version=0.0.4; charset=utf-8", "");
}

void metrics_add_routes(struct site *site, struct router *router)
{
    static const struct route routes[] = {
        {"GET", "/metrics", get_metrics, ROUTE_METRICS | ROUTE_SCANS},
        {"GET", "/ws/v1/metrics", get_metrics, ROUTE_METRICS | ROUTE_SCANS | ROUTE_YUNIKORN},
    };
    router_add(router, routes, ARRAY_COUNT(routes), site);
}

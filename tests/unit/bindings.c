/* The shim against a scripted cluster, for orders of events and failures that a real one rarely
 * shows. */
#include "base/times.h"
#include "shim/jobs/job.h"
#include "shim/report/view.h"
#include "tests/unit/unit.h"

struct stage {
    struct cluster cluster;
    struct shim *shim;
    struct cluster_listener listener;
    int64_t now_ms;
    size_t window, version;
    VEC(void *) bindings; /* The tickets of the unanswered Bindings. */
    void *eviction;       /* That of the last eviction. */
    struct buffer log;    /* "pod>node@queue " for each Binding and "-pod " for each eviction. */
};

static void note_write(struct cluster *cluster, const struct write *write)
{
    struct stage *stage = CONTAINER_OF(cluster, struct stage, cluster);
    if (text_equal(write->subresource, "eviction")) {
        buffer_printf(&stage->log, "-%s ", write->name);
        stage->eviction = write->ticket;
    }
    if (!text_equal(write->subresource, "binding"))
        return;
    const char *queue = tree_text(
        tree_get(tree_at(write->body, "metadata.annotations"), "monoq.dev/assigned-queue"));
    buffer_printf(&stage->log, "%s>%s@%s ", write->name, tree_text_at(write->body, "target.name"),
                  queue + strlen("root."));
    VEC_PUSH(&stage->bindings, write->ticket);
}

static size_t room(const struct cluster *cluster)
{
    const struct stage *stage = CONTAINER_OF(cluster, struct stage, cluster);
    return stage->window - stage->bindings.count;
}

static void deliver(struct stage *stage, enum kind kind, const char *name, const char *metadata,
                    const char *rest, bool removes)
{
    SCOPED_TREE struct tree *tree = parse_yaml(
        "{metadata: {<<: {name: %s, uid: %s, namespace: ns, resourceVersion: %zu}, %s}, %s}", name,
        name, ++stage->version, metadata, rest);
    (removes ? stage->listener.remove : stage->listener.put)(stage->listener.context, kind, tree);
}

static void put_node(struct stage *stage, const char *name)
{
    deliver(stage, KIND_NODE, name, "", "status: {allocatable: {cpu: 4, pods: 9}}", false);
}

static void put_pod(struct stage *stage, const char *name, const char *metadata, const char *spec)
{
    SCOPED_TEXT char *rest = xasprintf(
        "spec: {schedulerName: monoq, containers: [{resources: {requests: {cpu: 4}}}], %s}", spec);
    deliver(stage, KIND_POD, name, metadata, rest, false);
}

static void open_stage(struct stage *stage, enum kind unlisted)
{
    *stage = (struct stage){
        .cluster = {note_write, room, .lag_ms = 5000}, .now_ms = HOUR_MS, .window = 64};
    stage->shim =
        shim_new(&stage->cluster, &(struct shim_options){.namespace = "ns", .instance = "test"});
    stage->listener = shim_listener(stage->shim);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        if (kind != unlisted)
            stage->listener.list_end(stage->listener.context, kind);
    }
    deliver(stage, KIND_NAMESPACE, "ns", "", "", false);
    put_node(stage, "n1");
}

static void close_stage(struct stage *stage)
{
    shim_free(stage->shim);
    VEC_CLEAR(&stage->bindings);
    buffer_clear(&stage->log);
}

static void pass(struct stage *stage, int64_t ms)
{
    buffer_truncate(&stage->log, 0);
    int64_t end_ms = stage->now_ms + ms;
    for (int64_t next_ms; (next_ms = shim_step(stage->shim, stage->now_ms)) <= end_ms;)
        stage->now_ms = MAX(next_ms, stage->now_ms);
    stage->now_ms = end_ms;
}

#define EXPECT_WITHIN(stage, ms, bindings)                                                         \
    (pass(stage, ms), CHECK_TEXT(buffer_text(&(stage)->log), bindings))

static void answer(struct stage *stage, int status, const char *message)
{
    CHECK(stage->bindings.count > 0);
    if (!stage->bindings.count)
        return;
    stage->listener.reply(stage->listener.context, stage->bindings.items[0], status, message);
    VEC_ERASE(&stage->bindings, stage->bindings.items);
}

static void nothing_is_bound_before_every_list_is_complete(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_POD);
    put_pod(&stage, "waiting", "", "");
    EXPECT_WITHIN(&stage, MINUTE_MS, "");
    put_pod(&stage, "running", "", "nodeName: n1");
    put_node(&stage, "n2");
    stage.listener.list_end(stage.listener.context, KIND_POD);
    EXPECT_WITHIN(&stage, 0, "waiting>n2@ns ");
}

static void an_urgent_pod_does_not_queue_behind_decided_ones(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    stage.window = 1;
    put_node(&stage, "n2");
    put_pod(&stage, "a", "", "");
    put_pod(&stage, "b", "", "");
    EXPECT_WITHIN(&stage, 0, "a>n1@ns ");
    put_pod(&stage, "urgent", "", "priority: 9");
    answer(&stage, 201, "");
    EXPECT_WITHIN(&stage, 0, "urgent>n2@ns ");
}

static void a_binding_in_doubt_keeps_its_room_and_is_sent_again(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "");
    put_pod(&stage, "b", "", "");
    EXPECT_WITHIN(&stage, 0, "a>n1@ns ");
    for (int i = 0; i < 20; i++) {
        answer(&stage, 0, "timed out");
        EXPECT_WITHIN(&stage, MINUTE_MS, "a>n1@ns ");
    }
    answer(&stage, 409, "pod a is already assigned to node n1");
    EXPECT_WITHIN(&stage, HOUR_MS, "");
}

static void a_conflict_that_stands_for_an_error_of_etcd_leaves_a_binding_in_doubt(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "");
    put_pod(&stage, "b", "", "");
    EXPECT_WITHIN(&stage, 0, "a>n1@ns ");
    answer(&stage, 409,
           "Operation cannot be fulfilled on pods/binding \"a\": rpc error: code = Unavailable "
           "desc = error reading from server: EOF");
    EXPECT_WITHIN(&stage, MINUTE_MS, "a>n1@ns ");
}

static void a_binding_that_keeps_failing_is_given_up_once_it_cannot_land(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "");
    put_pod(&stage, "b", "", "");
    for (int i = 0; i < 5; i++) {
        EXPECT_WITHIN(&stage, 10 * SECOND_MS, "a>n1@ns ");
        answer(&stage, 500, "a webhook failed");
    }
    EXPECT_WITHIN(&stage, MINUTE_MS, "");
    EXPECT_WITHIN(&stage, 10 * SECOND_MS, "b>n1@ns ");
}

static bool always(const struct cluster *cluster UNUSED)
{
    return true;
}

static void a_binding_in_doubt_is_not_given_up_while_the_watch_is_down(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "");
    put_pod(&stage, "b", "", "");
    stage.cluster.may_miss_pods = always;
    for (int i = 0; i < 5; i++) {
        EXPECT_WITHIN(&stage, 10 * SECOND_MS, "a>n1@ns ");
        answer(&stage, 500, "etcdserver: request timed out");
    }
    EXPECT_WITHIN(&stage, HOUR_MS, "");
    stage.cluster.may_miss_pods = NULL;
    EXPECT_WITHIN(&stage, 10 * SECOND_MS, "b>n1@ns ");
}

static void a_refused_binding_frees_a_node_that_came_back_meanwhile(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "");
    EXPECT_WITHIN(&stage, 0, "a>n1@ns ");
    deliver(&stage, KIND_NODE, "n1", "", "", true);
    EXPECT_WITHIN(&stage, 0, "");
    put_node(&stage, "n1");
    answer(&stage, 403, "denied");
    EXPECT_WITHIN(&stage, 0, "");
    struct queue_view root = {0};
    CHECK(core_find_queue(shim_core(stage.shim), "root", &root) && root.usage->count == 0);
    struct node_view node;
    CHECK(core_find_node(shim_core(stage.shim), "n1", &node) && !node.usage->count);
    EXPECT_WITHIN(&stage, MINUTE_MS, "a>n1@ns ");
    answer(&stage, 201, "");
    EXPECT_WITHIN(&stage, HOUR_MS, "");
}

static void the_watch_decides_where_a_pod_is(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "");
    put_pod(&stage, "b", "", "");
    EXPECT_WITHIN(&stage, 0, "a>n1@ns ");
    put_pod(&stage, "a", "", "nodeName: elsewhere");
    EXPECT_WITHIN(&stage, 0, "b>n1@ns ");
    put_node(&stage, "elsewhere");
    put_pod(&stage, "c", "", "");
    EXPECT_WITHIN(&stage, MINUTE_MS, "");
}

static void a_relist_finds_what_went_unseen(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_node(&stage, "n2");
    put_pod(&stage, "gone", "", "nodeName: n1");
    put_pod(&stage, "reborn", "", "nodeName: n2");
    EXPECT_WITHIN(&stage, 0, "");
    stage.listener.list_begin(stage.listener.context, KIND_POD);
    put_pod(&stage, "reborn", "uid: another", "");
    EXPECT_WITHIN(&stage, 0, "reborn>n2@ns ");
    put_pod(&stage, "waiting", "", "");
    EXPECT_WITHIN(&stage, 0, "");
    stage.listener.list_end(stage.listener.context, KIND_POD);
    EXPECT_WITHIN(&stage, 0, "waiting>n1@ns ");
}

#define OWNED_BY(name)                                                                             \
    "ownerReferences: [{apiVersion: batch/v1, kind: Job, name: " name ", controller: true}]"

static void a_pod_that_comes_before_its_owner_waits_for_it_but_not_for_ever(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_node(&stage, "n2");
    put_pod(&stage, "a", OWNED_BY("late"), "");
    put_pod(&stage, "b", OWNED_BY("never"), "");
    EXPECT_WITHIN(&stage, SECOND_MS, "");
    deliver(&stage, KIND_JOB, "late", "labels: {monoq.dev/queue: batch}", "", false);
    EXPECT_WITHIN(&stage, 0, "a>n1@batch ");
    EXPECT_WITHIN(&stage, 4 * SECOND_MS, "b>n2@ns ");
}

static void an_unreadable_pod_harms_only_itself(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "tolerations: [{key: k, operator: Newfangled}]");
    put_pod(&stage, "b", "", "");
    EXPECT_WITHIN(&stage, 0, "b>n1@ns ");
}

static void a_victim_that_never_stops_is_given_up_after_a_bounded_wait(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_node(&stage, "n2");
    put_pod(&stage, "a", "", "nodeName: n1");
    put_pod(&stage, "b", "", "nodeName: n2");
    put_pod(&stage, "urgent", "", "priority: 9");
    EXPECT_WITHIN(&stage, 0, "-a ");
    put_pod(&stage, "a", "deletionTimestamp: '1970-01-01T01:00:30Z'", "nodeName: n1");
    EXPECT_WITHIN(&stage, 59 * SECOND_MS, "");
    EXPECT_WITHIN(&stage, SECOND_MS, "-b ");
    deliver(&stage, KIND_POD, "b", "", "", true);
    EXPECT_WITHIN(&stage, 0, "urgent>n2@ns ");
}

static void an_eviction_that_loses_a_race_for_its_budget_counts_as_refused(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "nodeName: n1");
    put_pod(&stage, "urgent", "", "priority: 9");
    EXPECT_WITHIN(&stage, 0, "-a ");
    stage.listener.reply(stage.listener.context, stage.eviction, 409,
                         "Operation cannot be fulfilled on poddisruptionbudgets.policy \"b\": the "
                         "object has been modified");
    EXPECT_WITHIN(&stage, 20 * SECOND_MS, "-a ");
    stage.listener.reply(stage.listener.context, stage.eviction, 409,
                         "Operation cannot be fulfilled on Pod \"a\": the UID in the precondition "
                         "(a) does not match the UID in record (b)");
    EXPECT_WITHIN(&stage, 50 * SECOND_MS, "");
}

static void a_pod_keeps_its_claims_whatever_the_server_says_later(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "a", "", "volumes: [{persistentVolumeClaim: {claimName: c}}]");
    EXPECT_WITHIN(&stage, 0, "");
    put_pod(&stage, "a", "", "");
    EXPECT_WITHIN(&stage, 0, "");
    deliver(&stage, KIND_VOLUME, "v", "", "spec: {}", false);
    deliver(&stage, KIND_PVC, "c", "annotations: {pv.kubernetes.io/bind-completed: 'yes'}",
            "spec: {volumeName: v}", false);
    EXPECT_WITHIN(&stage, 0, "a>n1@ns ");
}

/* A step applies at most 20,000 pods, and the rest may change before the next. */
static void a_pod_that_changes_while_a_backlog_is_applied_is_looked_at_again(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    put_pod(&stage, "deleted", "", "");
    EXPECT_WITHIN(&stage, 0, "deleted>n1@ns ");
    answer(&stage, 500, "etcdserver: request timed out");
    SCOPED_TREE struct tree *filler = parse_yaml("{metadata: {namespace: other}}");
    for (int i = 0; i < 20000; i++) {
        tree_set_int(tree_get(filler, "metadata"), "name", i);
        stage.listener.put(stage.listener.context, KIND_POD, filler);
    }
    put_pod(&stage, "deleted", "", "");
    put_pod(&stage, "ended", "", "nodeName: n1");
    put_pod(&stage, "renamed", "", "");
    CHECK(shim_step(stage.shim, stage.now_ms) == stage.now_ms);
    deliver(&stage, KIND_POD, "deleted", "", "", true);
    deliver(&stage, KIND_POD, "ended", "",
            "spec: {schedulerName: monoq, nodeName: n1}, status: {phase: Succeeded}", false);
    put_pod(&stage, "renamed", "labels: {applicationId: new}", "");
    EXPECT_WITHIN(&stage, MINUTE_MS, "renamed>n1@ns ");
    const struct pod *ended = store_find(&stage.shim->store, KIND_POD, "ns", "ended"),
                     *renamed = store_find(&stage.shim->store, KIND_POD, "ns", "renamed");
    CHECK(pod_is_inactive(ended));
    CHECK_TEXT(renamed->application->name, "new");
}

#define HARD_GANG                                                                                  \
    "annotations: {yunikorn.apache.org/task-group-name: g, "                                       \
    "yunikorn.apache.org/task-groups: '[{\"name\": \"g\", \"minMember\": 1}]', "                   \
    "yunikorn.apache.org/schedulingPolicyParameters: "                                             \
    "'gangSchedulingStyle=Hard placeholderTimeoutInSeconds=60'}, "                                 \
    "creationTimestamp: '1970-01-01T01:00:00Z'"

static void a_standby_does_not_time_out_a_gang_that_the_leader_has_evicted_for(void)
{
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    stage.shim->options.standby = true;
    put_pod(&stage, "victim", "deletionTimestamp: '1970-01-01T01:10:00Z'", "nodeName: n1");
    put_pod(&stage, "member", HARD_GANG, "priority: 9");
    EXPECT_WITHIN(&stage, SECOND_MS, "");
    deliver(&stage, KIND_POD, "member", HARD_GANG,
            "spec: {schedulerName: monoq, priority: 9, containers: [{resources: {requests: {cpu: "
            "4}}}]}, status: {nominatedNodeName: n1}",
            false);
    EXPECT_WITHIN(&stage, 2 * MINUTE_MS, "");
    shim_take_over(stage.shim);
    EXPECT_WITHIN(&stage, MINUTE_MS, "");
    deliver(&stage, KIND_POD, "victim", "", "", true);
    EXPECT_WITHIN(&stage, 0, "member>n1@ns ");
}

#define ROLE(name, image)                                                                          \
    "{name: " name                                                                                 \
    ", template: {spec: {template: {spec: {schedulerName: monoq, containers: [{image: " image      \
    "}]}}}}}"

static void check_images(struct stage *stage, enum kind kind, const char *expected)
{
    const struct job *job =
        store_find(&stage->shim->store, kind, "ns", kind == KIND_JOB_SET ? "set" : "job");
    SCOPED_TREE struct tree *templates = job_templates(job);
    SCOPED_BUFFER struct buffer images = {0};
    TREE_EACH (pod, templates)
        buffer_printf(&images, "%s ",
                      tree_text_at(tree_first(tree_at(pod, "spec.containers")), "image"));
    CHECK(job->stage == JOB_ADMITTED && tree_count(templates) == job->sets.count);
    CHECK_TEXT(buffer_text(&images), expected);
}

/* Its Workload is made from them, and they are not kept but read again. */
static void a_running_job_has_the_templates_that_its_pod_sets_were_read_from(void)
{
    static const char queued[] =
        "labels: {monoq.dev/queue: root.ns}, annotations: {monoq.dev/suspension: queued}",
                      runtime[] = "spec: {template: {spec: {replicatedJobs: [" ROLE(
                          "fetch", "c") "," ROLE("node", "d") "]}}}";
    SCOPED(close_stage) struct stage stage;
    open_stage(&stage, KIND_COUNT);
    deliver(&stage, KIND_TRAINING_RUNTIME, "torch", "", runtime, false);
    deliver(&stage, KIND_TRAIN_JOB, "job", queued,
            "spec: {suspend: true, runtimeRef: {kind: TrainingRuntime, name: torch}}", false);
    deliver(
        &stage, KIND_JOB_SET, "set", queued,
        "spec: {suspend: true, replicatedJobs: [" ROLE("leader", "a") "," ROLE("worker", "b") "]}",
        false);
    pass(&stage, 0);
    check_images(&stage, KIND_JOB_SET, "a b ");
    check_images(&stage, KIND_TRAIN_JOB, "c d ");
    deliver(&stage, KIND_TRAINING_RUNTIME, "torch", "", runtime, true);
    deliver(&stage, KIND_JOB_SET, "set", queued, "spec: {replicatedJobs: [{name: unreadable}]}",
            false);
    pass(&stage, 0);
    check_images(&stage, KIND_JOB_SET, "a b ");
    check_images(&stage, KIND_TRAIN_JOB, "c d ");
}

CU_TestInfo binding_tests[] = {
    TEST(an_eviction_that_loses_a_race_for_its_budget_counts_as_refused),
    TEST(a_pod_that_changes_while_a_backlog_is_applied_is_looked_at_again),
    TEST(a_standby_does_not_time_out_a_gang_that_the_leader_has_evicted_for),
    TEST(a_running_job_has_the_templates_that_its_pod_sets_were_read_from),
    TEST(a_pod_keeps_its_claims_whatever_the_server_says_later),
    TEST(a_victim_that_never_stops_is_given_up_after_a_bounded_wait),
    TEST(nothing_is_bound_before_every_list_is_complete),
    TEST(an_urgent_pod_does_not_queue_behind_decided_ones),
    TEST(a_binding_in_doubt_keeps_its_room_and_is_sent_again),
    TEST(a_conflict_that_stands_for_an_error_of_etcd_leaves_a_binding_in_doubt),
    TEST(a_binding_that_keeps_failing_is_given_up_once_it_cannot_land),
    TEST(a_binding_in_doubt_is_not_given_up_while_the_watch_is_down),
    TEST(a_refused_binding_frees_a_node_that_came_back_meanwhile),
    TEST(the_watch_decides_where_a_pod_is),
    TEST(a_relist_finds_what_went_unseen),
    TEST(a_pod_that_comes_before_its_owner_waits_for_it_but_not_for_ever),
    TEST(an_unreadable_pod_harms_only_itself),
    CU_TEST_INFO_NULL,
};

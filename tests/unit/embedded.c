/* The embedded cluster's answers to a scheduler's writes. */
#include "base/k8s/field.h"
#include "base/times.h"
#include "sim/sim.h"
#include "tests/unit/unit.h"

#define POD(name, more)                                                                            \
    "{metadata: {name: " name ", uid: " name ", labels: {app: db}}, "                              \
    "spec: {nodeName: n, containers: [{name: c}]}, " more "}"
#define JOB "{metadata: {name: j}, spec: {template: {spec: {containers: [{}]}}}}"
#define UNREADY "status: {conditions: [{type: Ready, status: 'False'}]}"
#define NODE(annotations)                                                                          \
    "{metadata: {name: n, annotations: {" annotations "}}, status: {capacity: {pods: 9}}}"

/* A cluster, and what its listener has been told. */
struct watcher {
    struct sim *sim;
    struct tree *objects; /* By "KIND/NAME". */
    int status;
};

static void ignore_list(void *context UNUSED, enum kind kind UNUSED)
{
}

static char *key_of(enum kind kind, const char *name)
{
    return xasprintf("%s/%s", kinds[kind].name, name);
}

static void put(void *context, enum kind kind, const struct tree *object)
{
    SCOPED_TEXT char *key = key_of(kind, tree_text_at(object, "metadata.name"));
    tree_set_copy(((struct watcher *)context)->objects, key, object);
}

static void take_away(void *context, enum kind kind, const struct tree *object)
{
    SCOPED_TEXT char *key = key_of(kind, tree_text_at(object, "metadata.name"));
    tree_unset(((struct watcher *)context)->objects, key);
}

static void reply(void *context, void *ticket UNUSED, int status, const char *message UNUSED)
{
    ((struct watcher *)context)->status = status;
}

static void start_watching(struct watcher *watcher)
{
    tree_free(watcher->objects);
    watcher->objects = tree_add_map(NULL, NULL);
    sim_connect(watcher->sim, &(struct cluster_listener){watcher, ignore_list, ignore_list, put,
                                                         take_away, reply});
}

static void watcher_clear(struct watcher *watcher)
{
    sim_free(watcher->sim);
    tree_free(watcher->objects);
}

#define WATCHER(name)                                                                              \
    SCOPED(watcher_clear) struct watcher name = {sim_new()};                                       \
    start_watching(&(name))

static void advance_to(struct watcher *watcher, int64_t seconds)
{
    sim_advance(watcher->sim, SIM_EPOCH_MS + seconds * SECOND_MS);
    sim_deliver(watcher->sim);
}

static void accept_all(enum kind kind UNUSED, const struct tree *object UNUSED,
                       struct faults *faults UNUSED)
{
}

static void give(struct watcher *watcher, enum kind kind, const char *manifest)
{
    SCOPED(faults_clear) struct faults faults = {0};
    sim_add(watcher->sim, kind, parse_yaml("%s", manifest), accept_all, &faults);
    CHECK_TEXT(faults_first_error(&faults), NULL);
    advance_to(watcher, 0);
}

static int send_write(struct watcher *watcher, enum verb verb, enum kind kind, const char *name,
                      const char *subresource, const char *body)
{
    SCOPED_TREE struct tree *tree = parse_yaml("%s", body);
    struct cluster *cluster = sim_cluster(watcher->sim);
    cluster->write(cluster, &(struct write){verb, kind, "default", name, subresource, tree});
    sim_deliver(watcher->sim);
    return watcher->status;
}

static const struct tree *find(const struct watcher *watcher, enum kind kind, const char *name)
{
    SCOPED_TEXT char *key = key_of(kind, name);
    return tree_get(watcher->objects, key);
}

static void a_config_map_is_made_patched_and_deleted(void)
{
    WATCHER(watcher);
    const char *manifest = "{metadata: {name: m}, data: {a: x, b: y}}";
    CHECK(send_write(&watcher, VERB_PATCH, KIND_CONFIG_MAP, "m", NULL, "{}") == 404);
    CHECK(send_write(&watcher, VERB_CREATE, KIND_CONFIG_MAP, NULL, NULL, manifest) == 201);
    CHECK(send_write(&watcher, VERB_CREATE, KIND_CONFIG_MAP, NULL, NULL, manifest) == 409);
    CHECK(send_write(&watcher, VERB_PATCH, KIND_CONFIG_MAP, "m", NULL,
                     "{metadata: {resourceVersion: '0'}}") == 409);
    CHECK(send_write(&watcher, VERB_PATCH, KIND_CONFIG_MAP, "m", NULL, "{data: {a: null}}") == 200);
    start_watching(&watcher);
    CHECK_TEXT(tree_text_at(find(&watcher, KIND_CONFIG_MAP, "m"), "data.a"), NULL);
    CHECK_TEXT(tree_text_at(find(&watcher, KIND_CONFIG_MAP, "m"), "data.b"), "y");
    CHECK(send_write(&watcher, VERB_DELETE, KIND_CONFIG_MAP, "m", NULL,
                     "{preconditions: {uid: other}}") == 409);
    CHECK(send_write(&watcher, VERB_DELETE, KIND_CONFIG_MAP, "m", NULL, "{}") == 200);
    CHECK(!find(&watcher, KIND_CONFIG_MAP, "m"));
}

static void a_pod_that_is_failed_by_a_patch_is_replaced(void)
{
    WATCHER(watcher);
    give(&watcher, KIND_JOB, JOB);
    CHECK(send_write(&watcher, VERB_PATCH, KIND_POD, "j-00001", "status",
                     "{status: {phase: Failed}}") == 200);
    CHECK(sim_history(watcher.sim)->pods.items[0]->state == SIM_FAILED);
    CHECK(find(&watcher, KIND_POD, "j-00002") != NULL);
}

static void a_deletion_is_an_eviction_only_after_the_condition(void)
{
    WATCHER(watcher);
    give(&watcher, KIND_POD, POD("plain", ""));
    give(&watcher, KIND_POD, POD("victim", ""));
    send_write(&watcher, VERB_PATCH, KIND_POD, "victim", "status",
               "{status: {conditions: [{type: DisruptionTarget, status: 'True', message: why}]}}");
    send_write(&watcher, VERB_DELETE, KIND_POD, "plain", NULL, "{}");
    send_write(&watcher, VERB_DELETE, KIND_POD, "victim", NULL, "{}");
    const struct sim_history *history = sim_history(watcher.sim);
    CHECK(history->pods.items[0]->state == SIM_DELETED);
    CHECK(history->pods.items[1]->state == SIM_EVICTED);
    CHECK_TEXT(history->actions.count == 1 ? history->actions.items[0].message : NULL, "why");
}

static void a_second_deletion_only_shortens_the_grace_period(void)
{
    WATCHER(watcher);
    give(&watcher, KIND_POD, POD("p", ""));
    for (const char *const *options =
             WORDS("{}", "{gracePeriodSeconds: 10}", "{gracePeriodSeconds: 20}");
         *options; options++)
        send_write(&watcher, VERB_DELETE, KIND_POD, "p", NULL, *options);
    advance_to(&watcher, 9);
    CHECK(find(&watcher, KIND_POD, "p") != NULL);
    advance_to(&watcher, 10);
    CHECK(!find(&watcher, KIND_POD, "p"));
}

static void a_patched_annotation_outlasts_the_next_manifest(void)
{
    WATCHER(watcher);
    const char *given = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    give(&watcher, KIND_NODE, NODE("cluster-autoscaler.kubernetes.io/scale-down-disabled: 'true'"));
    send_write(&watcher, VERB_PATCH, KIND_NODE, "n", NULL,
               "{metadata: {annotations: {a: x, b: y}}}");
    send_write(&watcher, VERB_PATCH, KIND_NODE, "n", NULL, "{metadata: {annotations: {b: null}}}");
    for (int times = 0; times < 2; times++)
        give(&watcher, KIND_NODE, NODE(""));
    CHECK_TEXT(object_annotation(find(&watcher, KIND_NODE, "n"), "a"), "x");
    CHECK_TEXT(object_annotation(find(&watcher, KIND_NODE, "n"), "b"), NULL);
    CHECK_TEXT(object_annotation(find(&watcher, KIND_NODE, "n"), given), NULL);
}

static void a_job_stays_suspended_over_a_manifest_that_does_not_say(void)
{
    WATCHER(watcher);
    give(&watcher, KIND_JOB, JOB);
    send_write(&watcher, VERB_PATCH, KIND_JOB, "j", NULL, "{spec: {suspend: true}}");
    give(&watcher, KIND_JOB, JOB);
    CHECK_TEXT(tree_text_at(find(&watcher, KIND_JOB, "j"), "spec.suspend"), "true");
}

static void evictions_follow_the_servers_rule_for_budgets(void)
{
    static const struct {
        const char *name, *pod, *budget;
        int status;
    } rows[] = {
        {"ready, with one to spare", POD("p", ""), "minAvailable: 1", 201},
        {"ready, with none to spare", POD("p", ""), "minAvailable: 2", 429},
        {"ready, under AlwaysAllow", POD("p", ""),
         "minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow", 429},
        {"unready, with enough healthy", POD("p", UNREADY), "minAvailable: 1", 201},
        {"unready, with too few healthy", POD("p", UNREADY), "minAvailable: 2", 429},
        {"unready, under AlwaysAllow", POD("p", UNREADY),
         "minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow", 201},
        {"pending", POD("p", "status: {phase: Pending}"), "minAvailable: 2", 201},
    };
    EACH_ROW(row, rows)
    {
        WATCHER(watcher);
        SCOPED_TEXT char *budget = xasprintf(
            "{metadata: {name: b}, spec: {selector: {matchLabels: {app: db}}, %s}}", row->budget);
        give(&watcher, KIND_POD, POD("healthy", ""));
        give(&watcher, KIND_POD, row->pod);
        give(&watcher, KIND_BUDGET, budget);
        const struct tree *status = tree_get(find(&watcher, KIND_BUDGET, "b"), "status");
        CHECK_TEXT(tree_text_at(status, "currentHealthy"),
                   text_starts(row->name, "ready") ? "2" : "1");
        CHECK_TEXT(tree_text_at(status, "desiredHealthy"), strchr(row->budget, '2') ? "2" : "1");
        CHECK_ROW(row->name,
                  send_write(&watcher, VERB_CREATE, KIND_POD, "p", "eviction",
                             "{deleteOptions: {preconditions: {uid: p}}}") == row->status);
    }
}

static void the_first_failure_rule_that_matches_decides(void)
{
#define IGNORE "{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}"
#define FAIL_ON(test) "{action: FailJob, onExitCodes: {" test "}}"
    static const struct {
        const char *rules;
        bool is_replaced;
    } rows[] = {
        {"", false},
        {IGNORE, true},
        {FAIL_ON("operator: In, values: [143]") ", " IGNORE, false},
        {FAIL_ON("operator: NotIn, values: [42]") ", " IGNORE, false},
        {FAIL_ON("operator: In, values: [42]") ", " IGNORE, true},
        {FAIL_ON("containerName: other, operator: In, values: [143]") ", " IGNORE, true},
        {IGNORE ", " FAIL_ON("operator: In, values: [143]"), true},
        {"{action: Ignore, onExitCodes: {operator: In, values: [143]}}", true},
    };
    EACH_ROW(row, rows)
    {
        WATCHER(watcher);
        SCOPED_TEXT char *job =
            xasprintf("{metadata: {name: j}, spec: {backoffLimit: %d, podFailurePolicy: {rules: "
                      "[%s]}, template: {metadata: {annotations: {sim.monoq.dev/start-on: n}}, "
                      "spec: {containers: [{name: c}]}}}}",
                      strstr(row->rules, "FailJob") ? 9 : 0, row->rules);
        give(&watcher, KIND_NODE, NODE(""));
        give(&watcher, KIND_JOB, job);
        SCOPED_TEXT char *eviction =
            xasprintf("{deleteOptions: {gracePeriodSeconds: 0, preconditions: {uid: %s}}}",
                      sim_history(watcher.sim)->pods.items[0]->uid);
        send_write(&watcher, VERB_CREATE, KIND_POD, "j-00001", "eviction", eviction);
        CHECK_ROW(row->rules, (find(&watcher, KIND_POD, "j-00002") != NULL) == row->is_replaced);
    }
}

static const char *owner_uid_of(const struct watcher *watcher, const char *pod)
{
    return tree_text_at(object_controller(find(watcher, KIND_POD, pod)), "uid");
}

static void references_get_the_uid_that_their_owner_is_given(void)
{
#define OWNED(name)                                                                                \
    "{metadata: {name: " name ", ownerReferences: [{apiVersion: v1, kind: Pod, name: boss, "       \
    "uid: made-up, controller: true}]}, spec: {containers: [{}]}}"
    WATCHER(watcher);
    give(&watcher, KIND_POD, OWNED("early"));
    give(&watcher, KIND_POD, "{metadata: {name: boss}, spec: {containers: [{}]}}");
    give(&watcher, KIND_POD, OWNED("late"));
    const struct tree *boss = find(&watcher, KIND_POD, "boss");
    CHECK_TEXT(owner_uid_of(&watcher, "early"), tree_text_at(boss, "metadata.uid"));
    CHECK_TEXT(owner_uid_of(&watcher, "late"), tree_text_at(boss, "metadata.uid"));
}

static void a_bound_pod_runs_and_says_since_when(void)
{
    WATCHER(watcher);
    give(&watcher, KIND_POD,
         "{metadata: {name: p, uid: p}, spec: {containers: [{}]}, status: {phase: Pending}}");
    advance_to(&watcher, 5);
    send_write(&watcher, VERB_CREATE, KIND_POD, "p", "binding",
               "{metadata: {uid: p}, target: {name: n}}");
    const struct tree *status = tree_get(find(&watcher, KIND_POD, "p"), "status");
    CHECK_TEXT(tree_text_at(status, "phase"), "Running");
    CHECK_TEXT(tree_text_at(status, "startTime"), "2100-01-01T00:00:05Z");
}

CU_TestInfo embedded_tests[] = {
    TEST(a_config_map_is_made_patched_and_deleted),
    TEST(a_pod_that_is_failed_by_a_patch_is_replaced),
    TEST(a_deletion_is_an_eviction_only_after_the_condition),
    TEST(a_second_deletion_only_shortens_the_grace_period),
    TEST(a_patched_annotation_outlasts_the_next_manifest),
    TEST(a_job_stays_suspended_over_a_manifest_that_does_not_say),
    TEST(evictions_follow_the_servers_rule_for_budgets),
    TEST(the_first_failure_rule_that_matches_decides),
    TEST(references_get_the_uid_that_their_owner_is_given),
    TEST(a_bound_pod_runs_and_says_since_when),
    CU_TEST_INFO_NULL,
};

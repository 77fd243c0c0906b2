/* Tests what the webhook does to a job's suspend field and to monoq's annotations. */
#include "shim/admission/admission.h"
#include "shim/apps/job.h"
#include "tests/unit/unit.h"

#define POD "{spec: {containers: [{name: c}]}}"
#define HEAD "headGroupSpec: {template: " POD "}"
#define QUEUED "labels: {monoq.dev/queue: q}, "
#define MARK(mark) "annotations: {" SUSPENSION ": " mark "}, "
#define ADMITTED                                                                                   \
    "annotations: {" SUSPENSION ": resumed, " ADMISSION                                            \
    ": '{\"uid\": \"u\", \"serial\": 1, \"stage\": \"Admitted\"}'}, "
#define OWNER(version, kind)                                                                       \
    "ownerReferences: [{apiVersion: " version ", kind: " kind ", name: o, controller: true}], "
#define JOB(version, kind, metadata, spec, rest)                                                   \
    "{apiVersion: " version ", kind: " kind ", " rest "metadata: {" metadata                       \
    "name: j, namespace: ns, uid: u}, spec: {" spec "}}"
#define CLUSTER(metadata, spec) JOB("ray.io/v1", "RayCluster", metadata, spec HEAD, "")
#define RAY_JOB(metadata, spec, rest)                                                              \
    JOB("ray.io/v1", "RayJob", metadata, spec "rayClusterSpec: {" HEAD "}", rest)
#define SAFE "shutdownAfterJobFinishes: true, "
#define ON "suspend: true, "
#define OFF "suspend: false, "

struct row {
    const char *name, *old, *job;
    const char *result; /* The suspend field, the mark, and whether it has an admission. */
};

static void write_nothing(struct cluster *cluster UNUSED, const struct write *write UNUSED)
{
}

static size_t no_room(const struct cluster *cluster UNUSED)
{
    return 0;
}

static void check_row(struct shim *shim, const struct row *row)
{
    SCOPED_TREE struct tree *old = row->old ? parse_yaml("%s", row->old) : NULL;
    SCOPED_TREE struct tree *job = parse_yaml("%s", row->job);
    enum kind kind = kind_find(tree_text_at(job, "apiVersion"), tree_text_at(job, "kind"));
    /* The API server calls the webhook again if another one has edited the job. */
    for (int call = 1; call <= 2; call++) {
        shim_mutate_job(shim, kind, job, old);
        SCOPED_TEXT char *result =
            xasprintf("%s %s%s", text_or(tree_text_at(job, "spec.suspend"), "absent"),
                      text_or(object_annotation(job, SUSPENSION), "unmarked"),
                      object_annotation(job, ADMISSION) ? " admitted" : "");
        SCOPED_TEXT char *name = xasprintf("%s, call %d: %s", row->name, call, result);
        CHECK_ROW(name, text_equal(result, row->result));
    }
}

static void check_rows(const char *conf, const struct row *rows, size_t count)
{
    struct cluster cluster = {write_nothing, no_room};
    struct shim *shim =
        shim_new(&cluster, &(struct shim_options){.standby = true, .namespace = "monoq"});
    struct cluster_listener listener = shim_listener(shim);
    SCOPED_TREE struct tree *map = parse_yaml(
        "{metadata: {name: monoq-configs, namespace: monoq}, data: {monoq.conf: '%s'}}", conf);
    listener.put(listener.context, KIND_CONFIG_MAP, map);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        listener.list_end(listener.context, kind);
    shim_catch_up(shim, 1);
    CHECK(shim_is_ready(shim));
    for (size_t i = 0; i < count; i++)
        check_row(shim, &rows[i]);
    shim_free(shim);
}

static void a_new_job_is_suspended_only_if_monoq_will_resume_it(void)
{
    static const struct row rows[] = {
        {"queued", NULL, CLUSTER(QUEUED, ""), "true queued"},
        {"a copy", NULL, CLUSTER(QUEUED ADMITTED, OFF), "true queued"},
        {"a copy that has ended", NULL,
         RAY_JOB(QUEUED, SAFE, "status: {jobDeploymentStatus: Complete}, "), "true queued"},
        {"unreadable", NULL, JOB("ray.io/v1", "RayCluster", QUEUED, "", ""), "true queued"},
        {"an unknown controller's", NULL, CLUSTER(QUEUED OWNER("a/v1", "Flow"), ""), "true queued"},
        {"suspended by that controller", NULL, CLUSTER(QUEUED OWNER("a/v1", "Flow"), ON),
         "true unmarked"},
        {"no queue", NULL, CLUSTER(MARK("queued"), ""), "absent unmarked"},
        {"a child", NULL, CLUSTER(QUEUED ADMITTED OWNER("ray.io/v1", "RayJob"), ""),
         "absent unmarked"},
        {"suspension would fail it", NULL, RAY_JOB(QUEUED, ON, ""), "false unmarked"},
        {"another manager's", NULL, CLUSTER(QUEUED, "managedBy: a/b, "), "absent unmarked"},
        {"another scheduler's", NULL,
         JOB("ray.io/v1", "RayCluster", QUEUED,
             "headGroupSpec: {template: {spec: {schedulerName: other, containers: [{name: c}]}}}",
             ""),
         "absent unmarked"},
        {"another version", NULL, JOB("ray.io/v1alpha1", "RayCluster", QUEUED, HEAD, ""),
         "absent unmarked"},
    };
    check_rows("", rows, ARRAY_COUNT(rows));
}

static void an_update_keeps_what_monoq_owns(void)
{
    static const struct row rows[] = {
        {"admitted, and suspended", CLUSTER(QUEUED ADMITTED, OFF), CLUSTER(QUEUED, ON),
         "false resumed admitted"},
        {"admitted, and written back without the field", CLUSTER(QUEUED ADMITTED, OFF),
         CLUSTER(QUEUED ADMITTED, ""), "false resumed admitted"},
        {"admitted, and without its label", CLUSTER(QUEUED ADMITTED, OFF), CLUSTER("", ON),
         "false resumed admitted"},
        {"waiting, and given an admission", CLUSTER(QUEUED MARK("queued"), ON),
         CLUSTER(QUEUED ADMITTED, OFF), "true queued"},
        {"waiting, but not yet marked", CLUSTER(QUEUED, ON), CLUSTER(QUEUED, ON), "true queued"},
        {"slipped by", CLUSTER(QUEUED, ""), CLUSTER(QUEUED, ON), "absent unmarked"},
        {"held by a person", CLUSTER(QUEUED MARK("resumed") "generation: 3, ", ON),
         CLUSTER(QUEUED, ON), "true resumed"},
        {"resumed by that person", CLUSTER(QUEUED MARK("resumed") "generation: 3, ", ON),
         CLUSTER(QUEUED, OFF), "true queued"},
        {"running, and labelled", CLUSTER("", ""), CLUSTER(QUEUED, ""), "absent unmarked"},
        {"labelled and suspended", CLUSTER("", ""), CLUSTER(QUEUED, ON), "true queued"},
        {"not queued", CLUSTER("", ON), CLUSTER("", OFF), "false unmarked"},
        {"resumed by its controller", CLUSTER(QUEUED OWNER("a/v1", "Flow"), ON),
         CLUSTER(QUEUED OWNER("a/v1", "Flow"), OFF), "true queued"},
        {"a child with a copied mark", CLUSTER(MARK("queued") OWNER("ray.io/v1", "RayJob"), ON),
         CLUSTER(OWNER("ray.io/v1", "RayJob"), OFF), "false queued"},
        {"edited so that suspension would fail it", RAY_JOB(QUEUED MARK("queued"), SAFE ON, ""),
         RAY_JOB(QUEUED, ON, ""), "false queued"},
    };
    check_rows("", rows, ARRAY_COUNT(rows));
}

static void kueue_may_be_left_to_do_it(void)
{
    static const struct row rows[] = {
        {"new", NULL, CLUSTER(QUEUED, ""), "absent unmarked"},
        {"once monoq's", CLUSTER(QUEUED MARK("queued"), ON), CLUSTER(QUEUED, OFF), "false queued"},
    };
    check_rows("leave_to_kueue = true;", rows, ARRAY_COUNT(rows));
}

CU_TestInfo webhook_tests[] = {
    TEST(a_new_job_is_suspended_only_if_monoq_will_resume_it),
    TEST(an_update_keeps_what_monoq_owns),
    TEST(kueue_may_be_left_to_do_it),
    CU_TEST_INFO_NULL,
};

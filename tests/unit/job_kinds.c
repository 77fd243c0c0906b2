#include "base/doc/json.h"
#include "base/k8s/pod_request.h"
#include "conf/common/source.h"
#include "shim/kinds/configured.h"
#include "shim/kinds/pod_defaults.h"
#include "tests/unit/unit.h"

#define POD_OF(name, cpu)                                                                          \
    "{spec: {containers: [{name: " name ", resources: {requests: {cpu: " cpu "}}}]}}"
#define POD POD_OF("c", "1")
#define JOB(fields) "{spec: {" fields "template: " POD "}}"
#define RAY(fields, workers)                                                                       \
    "{" fields "headGroupSpec: {template: " POD "}, workerGroupSpecs: [{groupName: w, " workers    \
    "template: " POD "}]}"
#define STEP(step) "metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: " step "}}, "
#define NODE_JOB(fields) "spec: {" fields "template: " POD_OF("node", "1") "}"
#define WRAPPED(api_version, kind, rest)                                                           \
    "{template: {apiVersion: " api_version ", kind: " kind ", " rest "}}"
#define TASK(fields) "{" fields ", template: " POD "}"

/* The formatter cannot lay out texts that macros interrupt. */
/* clang-format off */
#define RUNTIME(kind, name, policy, jobs)                                                          \
    "- {kind: " kind ", metadata: {name: " name "},"                                               \
    "spec: {mlPolicy: " policy ", template: {spec: {replicatedJobs: [" jobs "]}}}}\n"
#define LAUNCHER "{name: launcher, template: {" STEP("trainer") NODE_JOB("") "}},"

static const char others[] =
    RUNTIME("ClusterTrainingRuntime", "torch", "{numNodes: 2}",
            "{name: fetch, replicas: 3, template: {" STEP("dataset-initializer") NODE_JOB("") "}},"
            "{name: node, dependsOn: [{name: fetch}],"
            "template: {" STEP("trainer") NODE_JOB("") "}}")
    RUNTIME("TrainingRuntime", "mpi", "{mpi: {}}",
            LAUNCHER "{name: node, template: {" NODE_JOB("parallelism: 2, ") "}}")
    RUNTIME("TrainingRuntime", "peer", "{mpi: {runLauncherAsNode: true}}",
            LAUNCHER "{name: node, template: {" NODE_JOB("") "}}")
    RUNTIME("TrainingRuntime", "bad", "{}", "{name: a}")
    "- {kind: PriorityClass, metadata: {name: high}, value: 9, preemptionPolicy: Never}\n"
    "- {kind: PriorityClass, metadata: {name: usual}, value: 3, globalDefault: true}\n"
    "- {kind: RuntimeClass, metadata: {name: vm}, overhead: {podFixed: {cpu: 250m}},"
    "scheduling: {nodeSelector: {vm: 'yes'}}}\n"
    "- {kind: LimitRange,"
    "spec: {limits: [{type: Container, defaultRequest: {cpu: 2, memory: 1Gi}}]}}\n";
/* clang-format on */

static const struct tree *find(void *objects, enum kind kind, const char *namespace UNUSED,
                               const char *name)
{
    TREE_EACH (object, objects) {
        if (text_equal(tree_text_at(object, "kind"), kinds[kind].name) &&
            text_equal(tree_text_at(object, "metadata.name"), name))
            return object;
    }
    return NULL;
}

static void list(void *objects, enum kind kind, const char *namespace UNUSED, lent_trees_t *found)
{
    TREE_EACH (object, objects) {
        if (text_equal(tree_text_at(object, "kind"), kinds[kind].name))
            VEC_PUSH(found, object);
    }
}

static void describe_request(const struct tree *pod, struct faults *faults, struct buffer *out)
{
    SCOPED(resources_clear) resources_t request = {0};
    pod_read_request(&(struct pod_parts){faults, tree_get(pod, "spec")}, &request);
    resources_describe(&request, "pods", out);
}

/* Finds a pod's set as the scheduler does. */
static const struct job_pod_set *set_of(enum kind kind, const struct job_layout *layout,
                                        const struct tree *pod)
{
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(labels_clear) labels_t of_pod = {0};
    field_labels(&faults, tree_get(pod, "metadata"), "labels", &of_pod);
    const struct job_pod_set *best = NULL;
    int64_t highest = INT64_MIN;
    VEC_EACH (set, &layout->pod_sets) {
        SCOPED(labels_clear) labels_t of_set = {0};
        field_labels(&faults, tree_get(set->pod, "metadata"), "labels", &of_set);
        int64_t likeness = text_equal(job_place_of(kind, &of_pod).pod_set, set->name)
                               ? INT64_MAX
                               : job_pod_likeness(&of_set, &of_pod);
        best = likeness > highest ? set : best;
        highest = MAX(highest, likeness);
    }
    return best;
}

static bool read_layout(enum kind kind, const char *text, struct faults *faults,
                        struct job_layout *layout)
{
    SCOPED_TREE struct tree *objects = parse_yaml("%s", others), *job = parse_yaml("{%s}", text);
    tree_set_text(tree_ensure(job, "metadata", TREE_MAP), "name", "j");
    return job_layout_read(kind, job, &(struct job_lookup){find, objects, list}, faults, layout);
}

/* Returns text such as "2 x a 3 later (cpu 1)", or the first fault. "1/3" means 1 of 3 at least. */
static char *describe(enum kind kind, const char *text)
{
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(job_layout_clear) struct job_layout layout = {0};
    if (!read_layout(kind, text, &faults, &layout))
        return xstrdup(faults_first_error(&faults));
    struct buffer out = {0};
    buffer_add(&out, layout.is_elastic ? "elastic " : "");
    if (layout.groups != 1)
        buffer_printf(&out, "%lld x ", (long long)layout.groups);
    VEC_EACH (set, &layout.pod_sets) {
        CHECK_ROW(text, set_of(kind, &layout, set->pod) == set);
        buffer_printf(&out, "%s%s ", set == layout.pod_sets.items ? "" : ", ", set->name);
        if (set->min_count || set->least != set->count)
            buffer_printf(&out, "%lld/", (long long)(set->min_count ? set->min_count : set->least));
        buffer_printf(&out, "%lld%s (", (long long)set->count, set->comes_later ? " later" : "");
        SCOPED_TREE struct tree *none = tree_add_list(NULL, NULL);
        pod_apply_defaults(&(struct job_lookup){find, none, list}, NULL, set->pod);
        describe_request(set->pod, &faults, &out);
        buffer_add(&out, ")");
    }
    CHECK_TEXT(faults_first_error(&faults), NULL);
    return buffer_take(&out);
}

struct layout_row {
    enum kind kind;
    const char *job, *expected;
};

static void check_layouts(const struct layout_row *rows, size_t count)
{
    for (const struct layout_row *row = rows; row < rows + count; row++) {
        SCOPED_TEXT char *found = describe(row->kind, row->job);
        SCOPED_TEXT char *name = xasprintf("%s, not %s", found, row->expected);
        CHECK_ROW(name, text_equal(found, row->expected));
    }
}

#define CHECK_LAYOUTS(...)                                                                         \
    do {                                                                                           \
        static const struct layout_row rows[] = {__VA_ARGS__};                                     \
        check_layouts(rows, ARRAY_COUNT(rows));                                                    \
    } while (0)

/* clang-format off */

static void trimming_a_job_leaves_what_its_layout_is_read_from(void)
{
    static const char *const rows[][2] = {
        {"apiVersion: batch/v1, metadata: {labels: {a: b}}, spec: {parallelism: 1, completions: 1, "
         "backoffLimit: 6, completionMode: NonIndexed, manualSelector: false, selector: {}, template: {}}",
         "spec: {template: {}}"},
        {"spec: {parallelism: 4, completions: 1}", "spec: {parallelism: 4, completions: 1}"},
        {"spec: {parallelism: 1, completions: 10}", "spec: {completions: 10}"},
        {"metadata: {labels: {}, annotations: {a: b}}, spec: {completionMode: Indexed, manualSelector: true}",
         "metadata: {annotations: {a: b}}, spec: {completionMode: Indexed, manualSelector: true}"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        SCOPED_TREE struct tree *job = parse_yaml("{%s}", rows[i][0]);
        SCOPED_TREE struct tree *expected = parse_yaml("{%s}", rows[i][1]);
        batch_job_trim(job);
        CHECK_ROW(rows[i][0], tree_hash(job) == tree_hash(expected));
    }
}

static void batch_jobs_and_job_sets(void)
{
    CHECK_LAYOUTS(
        {KIND_JOB, "spec: {template: " POD "}", "main 1 (cpu 1)"},
        {KIND_JOB, "spec: {parallelism: 5, completions: 3, template: " POD "}", "main 3 (cpu 1)"},
        {KIND_JOB, "spec: {parallelism: 0, template: " POD "}", "main 0 (cpu 1)"},
        {KIND_JOB,
         "metadata: {annotations: {kueue.x-k8s.io/job-min-parallelism: '2'}},"
         "spec: {parallelism: 5, template: " POD "}", "main 2/5 (cpu 1)"},
        {KIND_JOB,
         "metadata: {annotations: {kueue.x-k8s.io/elastic-job: 'true'}},"
         "spec: {template: " POD "}", "elastic main 1 (cpu 1)"},
        {KIND_JOB_SET,
         "spec: {replicatedJobs: [{name: a, replicas: 3, template: "
         JOB("parallelism: 4, completions: 2, ") "},"
         "{name: b, dependsOn: [{name: a}], template: " JOB("") "}]}",
         "a 6 (cpu 1), b 1 later (cpu 1)"},
        {KIND_JOB_SET,
         "spec: {startupPolicy: {startupPolicyOrder: InOrder}, replicatedJobs: ["
         "{name: a, template: " JOB("") "}, {name: b, template: " JOB("") "}]}",
         "a 1 (cpu 1), b 1 later (cpu 1)"},
        {KIND_JOB_SET,
         "metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: r}},"
         "spec: {replicatedJobs: [{name: a, replicas: 2, template: " JOB("") "},"
         "{name: b, template: " JOB("parallelism: 2, ") "}]}",
         "a 2 (cpu 1), b 2 later (cpu 1)"});
}

static void ray(void)
{
    CHECK_LAYOUTS(
        {KIND_RAY_CLUSTER, "spec: " RAY("", ""), "head 1 (cpu 1), w 0 (cpu 1)"},
        {KIND_RAY_CLUSTER, "spec: " RAY("", "minReplicas: 2, numOfHosts: 4, "),
         "head 1 (cpu 1), w 8 (cpu 1)"},
        {KIND_RAY_CLUSTER, "spec: " RAY("", "replicas: 9, maxReplicas: 3, "),
         "head 1 (cpu 1), w 3 (cpu 1)"},
        {KIND_RAY_CLUSTER, "spec: " RAY("", "replicas: 9, suspend: true, "),
         "head 1 (cpu 1), w 0 (cpu 1)"},
        {KIND_RAY_CLUSTER, "spec: " RAY("enableInTreeAutoscaling: true, ", ""),
         "elastic head 1 (cpu 1500m, memory 512Mi), w 0 (cpu 1)"},
        {KIND_RAY_CLUSTER,
         "spec: " RAY("enableInTreeAutoscaling: true, "
         "autoscalerOptions: {resources: {limits: {cpu: 2}}}, ", ""),
         "elastic head 1 (cpu 3), w 0 (cpu 1)"},
        {KIND_RAY_CLUSTER, "spec: " RAY("historyServerOptions: {collectorOptions: {}}, ", ""),
         "head 1 (cpu 1050m, memory 64Mi), w 0 (cpu 1050m, memory 64Mi)"},
        {KIND_RAY_CLUSTER,
         "spec: {headGroupSpec: {template: " POD "}, workerGroupSpecs: ["
         "{groupName: GPU, template: " POD "},"
         "{groupName: headgroup, template: " POD "}]}",
         "head 1 (cpu 1), gpu 0 (cpu 1), headgroup 0 (cpu 1)"},
        {KIND_RAY_SERVICE, "spec: {rayClusterConfig: " RAY("", "replicas: 2, ") "}",
         "head 1 (cpu 1), w 2 (cpu 1)"},
        {KIND_RAY_JOB, "spec: {rayClusterSpec: " RAY("", "") "}",
         "head 1 (cpu 1), w 0 (cpu 1), submitter 1 later (cpu 500m, memory 200Mi)"},
        {KIND_RAY_JOB, "spec: {submissionMode: SidecarMode, rayClusterSpec: " RAY("", "") "}",
         "head 1 (cpu 1500m, memory 200Mi), w 0 (cpu 1)"},
        {KIND_RAY_JOB, "spec: {submissionMode: HTTPMode, rayClusterSpec: " RAY("", "") "}",
         "head 1 (cpu 1), w 0 (cpu 1)"},
        {KIND_RAY_JOB, "spec: {clusterSelector: {a: b}, submitterPodTemplate: " POD "}",
         "submitter 1 (cpu 1)"},
        {KIND_RAY_JOB, "spec: {clusterSelector: {a: b}, submissionMode: HTTPMode}", ""});
}

static void kubeflow(void)
{
    CHECK_LAYOUTS(
        {KIND_PYTORCH_JOB,
         "spec: {pytorchReplicaSpecs: {Master: {template: " POD "},"
         "Worker: {replicas: 3, template: " POD "}}}",
         "master 1 (cpu 1), worker 3 (cpu 1)"},
        {KIND_PYTORCH_JOB,
         "spec: {elasticPolicy: {minReplicas: 1},"
         "pytorchReplicaSpecs: {Worker: {replicas: 3, template: " POD "}}}",
         "elastic worker 3 (cpu 1)"},
        {KIND_TF_JOB, "spec: {tfReplicaSpecs: {PS: {template: " POD "}}}", "ps 1 (cpu 1)"},
        {KIND_XGBOOST_JOB, "spec: {xgbReplicaSpecs: {Master: {template: " POD "}}}",
         "master 1 (cpu 1)"},
        {KIND_PADDLE_JOB, "spec: {paddleReplicaSpecs: {Worker: {template: " POD "}}}",
         "worker 1 (cpu 1)"},
        {KIND_JAX_JOB,
         "spec: {jaxReplicaSpecs: {Worker: {template: " POD "}}}", "worker 1 (cpu 1)"},
        {KIND_MPI_JOB,
         "spec: {mpiReplicaSpecs: {Launcher: {template: " POD "},"
         "Worker: {template: " POD "}}}", "launcher 1 (cpu 1), worker 0 (cpu 1)"},
        {KIND_MPI_JOB,
         "spec: {launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {"
         "Launcher: {template: " POD "}, Worker: {replicas: 2, template: " POD "}}}",
         "launcher 1 later (cpu 1), worker 2 (cpu 1)"},
        {KIND_TRAIN_JOB, "spec: {runtimeRef: {name: torch}}",
         "fetch 1 (cpu 1), node 2 later (cpu 1)"},
        {KIND_TRAIN_JOB,
         "spec: {runtimeRef: {name: torch},"
         "trainer: {numNodes: 5, resourcesPerNode: {requests: {memory: 1Gi}}}}",
         "fetch 1 (cpu 1), node 5 later (cpu 1, memory 1Gi)"},
        {KIND_TRAIN_JOB, "spec: {runtimeRef: {kind: TrainingRuntime, name: mpi}}",
         "launcher 1 (cpu 1), node 2 (cpu 1)"},
        {KIND_TRAIN_JOB,
         "spec: {runtimeRef: {kind: TrainingRuntime, name: mpi},"
         "trainer: {numNodes: 5, resourcesPerNode: {requests: {cpu: 4}}}}",
         "launcher 1 (cpu 4), node 5 (cpu 1)"},
        {KIND_TRAIN_JOB,
         "spec: {runtimeRef: {kind: TrainingRuntime, name: peer},"
         "trainer: {numNodes: 5, resourcesPerNode: {requests: {cpu: 4}}}}",
         "launcher 1 (cpu 4), node 4 (cpu 4)"});
}

static void spark(void)
{
    CHECK_LAYOUTS(
        {KIND_SPARK_APPLICATION, "spec: {type: Scala}",
         "driver 1 (cpu 1, memory 1408Mi), executor 1 later (cpu 1, memory 1408Mi)"},
        {KIND_SPARK_APPLICATION,
         "spec: {type: Python, driver: {memory: 2g, cores: 2},"
         "executor: {instances: 3, cores: 4, coreRequest: 500m, memory: 2048,"
         "memoryOverhead: 1G, gpu: {name: a.io/gpu, quantity: 2}}}",
         "driver 1 (cpu 2, memory 2867Mi), executor 3 later (a.io/gpu 2, cpu 500m, memory 3Gi)"},
        {KIND_SPARK_APPLICATION,
         "spec: {memoryOverheadFactor: '0.5', driver: {memory: 4gb},"
         "executor: {sidecars: [{resources: {limits: {cpu: 1}}}]}}",
         "driver 1 (cpu 1, memory 6Gi), executor 1 later (cpu 2, memory 1536Mi)"},
        {KIND_SPARK_APPLICATION,
         "spec: {type: Python, driver: {memory: 512m}, sparkConf: {"
         "spark.driver.memory: 9g, spark.executor.instances: '7',"
         "spark.executor.memory: 10g, spark.executor.cores: '3',"
         "spark.executor.pyspark.memory: '1024',"
         "spark.memory.offHeap.enabled: 'true',"
         "spark.memory.offHeap.size: '1073741824'}}",
         "driver 1 (cpu 1, memory 896Mi), executor 7 later (cpu 3, memory 16Gi)"},
        {KIND_SPARK_APPLICATION,
         "spec: {executor: {instances: 2}, dynamicAllocation: "
         "{enabled: true, initialExecutors: 3, minExecutors: 4}}",
         "elastic driver 1 (cpu 1, memory 1408Mi), executor 4 later (cpu 1, memory 1408Mi)"},
        {KIND_SPARK_APPLICATION,
         "spec: {mode: client,"
         "sparkConf: {spark.dynamicAllocation.enabled: 'true'}}",
         "elastic executor 0 (cpu 1, memory 1408Mi)"},
        {KIND_SPARK_APPLICATION,
         "spec: {driver: {template: {spec: {containers: ["
         "{name: log, resources: {requests: {cpu: 2}}},"
         "{name: spark-kubernetes-driver, resources: {requests: {cpu: 9}}}]}}}}",
         "driver 1 (cpu 3, memory 1408Mi), executor 1 later (cpu 1, memory 1408Mi)"});
}

static void groups_wrappers_and_tasks(void)
{
    CHECK_LAYOUTS(
        {KIND_LEADER_WORKER_SET,
         "spec: {replicas: 3, leaderWorkerTemplate: "
         "{size: 4, workerTemplate: " POD "}}", "3 x main 4 (cpu 1)"},
        {KIND_LEADER_WORKER_SET,
         "spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 4,"
         "leaderTemplate: " POD_OF("c", "2") ", workerTemplate: " POD "}}",
         "leader 1 (cpu 2), worker 3 later (cpu 1)"},
        {KIND_APP_WRAPPER,
         "spec: {components: [" WRAPPED("v1", "Service", "spec: {}") ","
         WRAPPED("batch/v1", "Job", "metadata: {name: a}, spec: {template: " POD "}") ","
         WRAPPED("batch/v1", "Job", "metadata: {name: b}, spec: {template: " POD "}") ","
         WRAPPED("ray.io/v1", "RayJob",
         "spec: {rayClusterSpec: " RAY("", "replicas: 2, numOfHosts: 2, ") "}") "]}",
         "j-0 1 (cpu 1), j-1 1 (cpu 1), j-2 1 (cpu 1), j-3 4 (cpu 1), "
         "j-4 1 later (cpu 500m, memory 200Mi)"},
        {KIND_APP_WRAPPER,
         "spec: {components: ["
         WRAPPED("v1", "Pod", "metadata: {labels: {a: b}}, spec: {containers: [{}]}") ","
         WRAPPED("apps/v1", "StatefulSet", "spec: {replicas: 2, template: " POD "}") "]}",
         "j-0 1 (), j-1 2 later (cpu 1)"},
        {KIND_APP_WRAPPER,
         "spec: {components: [" WRAPPED("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet",
         "spec: {replicas: 3, leaderWorkerTemplate: {size: 2, workerTemplate: " POD "}}") "]}",
         "j-0 6 (cpu 1)"},
        {KIND_APP_WRAPPER,
         "spec: {components: [{podSets: [{replicas: 3, path: 'template.roles[1].pod'}],"
         "template: {apiVersion: a.io/v1, kind: X, roles: [{}, {pod: " POD "}]}}]}",
         "j-0 3 (cpu 1)"},
        {KIND_VOLCANO_JOB,
         "spec: {tasks: [" TASK("replicas: 2") ","
         TASK("name: b, replicas: 4, minAvailable: 1, dependsOn: {name: [a]}") "]}",
         "default0 2 (cpu 1), b 1/4 later (cpu 1)"},
        {KIND_VOLCANO_JOB,
         "spec: {minAvailable: 3, tasks: [" TASK("name: a, replicas: 4") ","
         "{name: b, replicas: 2, template: "
         "{spec: {priorityClassName: high, containers: [{}]}}}]}",
         "a 1/4 (cpu 1), b 2 ()"},
        {KIND_VOLCANO_JOB,
         "spec: {minAvailable: 5, tasks: [" TASK("name: a, replicas: 3, minAvailable: 1") ","
         TASK("name: b, replicas: 3, minAvailable: 1") "]}",
         "a 3 (cpu 1), b 2/3 (cpu 1)"});
}

static void a_fault_names_the_field(void)
{
    CHECK_LAYOUTS(
        {KIND_JOB, "spec: {}", "spec: has no template; add a pod template"},
        {KIND_JOB,
         "spec: {template: {spec: {}}}", "spec.template: has no spec.containers; add one"},
        {KIND_JOB, "spec: {suspend: maybe, template: " POD "}",
         "spec.suspend: \"maybe\" is not a boolean; write true or false"},
        {KIND_JOB, "spec: {parallelism: 150001, template: " POD "}",
         "spec: the job has more than 150000 pods; use fewer"},
        {KIND_JOB_SET,
         "spec: {replicatedJobs: [{name: a, replicas: 2147483647, template: "
         JOB("parallelism: 2147483647, ") "}]}",
         "spec.replicatedJobs[a].template.spec: the job has more than 150000 pods; use fewer"},
        {KIND_JOB_SET,
         "spec: {replicatedJobs: [{name: a, template: " JOB("") "},"
         "{name: A, template: " JOB("") "}]}",
         "spec.replicatedJobs[A].template.spec: two pod sets are named \"a\"; rename one"},
        {KIND_JOB_SET, "spec: {}", "spec: has no replicatedJobs; add one"},
        {KIND_RAY_CLUSTER, "spec: " RAY("", "replicas: -1, "),
         "spec.workerGroupSpecs[0].replicas: -1 is out of range; use 0 to 2147483647"},
        {KIND_RAY_JOB, "spec: {}", "has no spec.rayClusterSpec.headGroupSpec; add one"},
        {KIND_PYTORCH_JOB, "spec: {pytorchReplicaSpecs: {Worker: 3}}",
         "spec.pytorchReplicaSpecs.Worker: is a single value; write a map of keys and values"},
        {KIND_TF_JOB, "spec: {}", "spec: has no replica specs; add a role, such as Worker"},
        {KIND_TRAIN_JOB, "spec: {runtimeRef: {name: mpi}}",
         "spec.runtimeRef.name: there is no ClusterTrainingRuntime \"mpi\"; "
         "create it, or name another"},
        {KIND_TRAIN_JOB, "spec: {runtimeRef: {kind: TrainingRuntime, name: bad}}",
         "spec.runtimeRef: in the JobSet that this makes, spec.replicatedJobs[a].template.spec: "
         "has no template; add a pod template"},
        {KIND_SPARK_APPLICATION, "spec: {driver: {memory: 1.5g}}",
         "spec.driver.memory: \"1.5g\" is not a size; write it like 512m or 4g"},
        {KIND_SPARK_APPLICATION, "spec: {executor: {memory: 99999999999999999999p}}",
         "spec.executor.memory: 99999999999999999999p is out of range; use at most 1024p"},
        {KIND_SPARK_APPLICATION, "spec: {memoryOverheadFactor: nan}",
         "spec.memoryOverheadFactor: \"nan\" is not a factor from 0 to 1000; write it like 0.1"},
        {KIND_APP_WRAPPER,
         "spec: {components: [{podSets: [{path: 'template.a[3]'}], template: {a: []}}]}",
         "spec.components[0].podSets[0].path: \"template.a[3]\" leads to no pod template; "
         "write it like template.spec.template"});
}

static void pods_are_as_the_operator_makes_them(void)
{
    static const struct {
        enum kind kind;
        const char *job, *path, *json; /* Of the last set's pod. */
    } rows[] = {
        {KIND_TF_JOB, "spec: {tfReplicaSpecs: {PS: {restartPolicy: ExitCode, template: " POD "}}}",
         "spec.restartPolicy", "\"Never\""},
        {KIND_SPARK_APPLICATION,
         "spec: {nodeSelector: {a: '1'}, executor: {nodeSelector: {b: '2'}},"
         "sparkConf: {spark.kubernetes.node.selector.c.io/d: '3'}}",
         "spec.nodeSelector", "{\"c.io/d\":\"3\",\"a\":\"1\",\"b\":\"2\"}"},
        {KIND_SPARK_APPLICATION,
         "spec: {batchScheduler: volcano, executor: {schedulerName: monoq}}",
         "spec.schedulerName", "\"volcano\""},
        {KIND_SPARK_APPLICATION, "spec: {executor: {annotations: {a: b}}}",
         "metadata.annotations", "{\"a\":\"b\"}"},
        {KIND_SPARK_APPLICATION,
         "spec: {volumes: [{name: a}, {name: b}],"
         "executor: {volumeMounts: [{name: b}]}}",
         "spec.volumes", "[{\"name\":\"b\"}]"},
        {KIND_TRAIN_JOB,
         "spec: {runtimeRef: {name: torch}, runtimePatches: [{trainingRuntimeSpec: "
         "{template: {spec: {replicatedJobs: [{name: node, template: {spec: "
         "{template: {spec: {nodeSelector: {a: b}}}}}}]}}}}]}",
         "spec.nodeSelector", "{\"a\":\"b\"}"},
        {KIND_TRAIN_JOB,
         "spec: {runtimeRef: {name: torch}, podTemplateOverrides: ["
         "{targetJobs: [{name: node}], spec: {tolerations: [{key: a}]}},"
         "{targetJobs: [{name: fetch}], spec: {tolerations: [{key: b}]}}]}",
         "spec.tolerations", "[{\"key\":\"a\"}]"},
        {KIND_APP_WRAPPER,
         "spec: {components: [{podSetInfos: [{nodeSelector: {a: b}}],"
         "template: {apiVersion: v1, kind: Pod, spec: {containers: [{}]}}}]}",
         "spec.nodeSelector", "{\"a\":\"b\"}"},
        {KIND_VOLCANO_JOB, "spec: {priorityClassName: high, tasks: [" TASK("replicas: 1") "]}",
         "spec.priorityClassName", "\"high\""},
        {KIND_LEADER_WORKER_SET,
         "spec: {leaderWorkerTemplate: "
         "{leaderTemplate: " POD ", workerTemplate: " POD "}}",
         "metadata.annotations", "{\"kueue.x-k8s.io/pod-index-offset\":\"1\"}"},
    };
    /* clang-format on */
    EACH_ROW(row, rows)
    {
        SCOPED(faults_clear) struct faults faults = {0};
        SCOPED(job_layout_clear) struct job_layout layout = {0};
        SCOPED_BUFFER struct buffer json = {0};
        if (read_layout(row->kind, row->job, &faults, &layout))
            json_write(tree_at(layout.pod_sets.items[layout.pod_sets.count - 1].pod, row->path),
                       &json);
        CHECK_TEXT(json.data, row->json);
    }
}

static void pod_sets_are_limited(void)
{
    for (int count = JOB_POD_SETS_MAX; count <= JOB_POD_SETS_MAX + 1; count++) {
        SCOPED_BUFFER struct buffer job = {0};
        buffer_add(&job, "spec: {tasks: [");
        for (int i = 0; i < count; i++)
            buffer_add(&job, TASK("replicas: 1") ",");
        buffer_add(&job, "]}");
        SCOPED_TEXT char *found = describe(KIND_VOLCANO_JOB, job.data);
        CHECK_HAS(found, count == JOB_POD_SETS_MAX
                             ? "default63 1"
                             : "spec.tasks[64]: the job has more than 64 pod sets");
    }
}

static void containers_are_limited(void)
{
    for (int count = 1000; count <= 1001; count++) {
        SCOPED_BUFFER struct buffer job = {0};
        buffer_add(&job, "spec: {template: {spec: {containers: [");
        for (int i = 0; i < count; i++)
            buffer_add(&job, "{},");
        buffer_add(&job, "]}}}");
        SCOPED_TEXT char *found = describe(KIND_JOB, job.data);
        CHECK_HAS(found, count == 1000 ? "main 1" : "have more than 1000 containers");
    }
}

static void states(void)
{
    static const struct {
        enum kind kind;
        const char *job;
        struct job_state state;
    } rows[] = {
        {KIND_JOB,
         "spec: {suspend: true, managedBy: kubernetes.io/job-controller}",
         {.control = JOB_SUSPENDS, .is_suspended = true}},
        {KIND_JOB_SET,
         "spec: {managedBy: a.io/b}, status: {conditions: [{type: Failed, status: 'False'}]}",
         {.control = JOB_SUSPENDS, .has_other_manager = true}},
        {KIND_MPI_JOB,
         "spec: {suspend: true, runPolicy: {schedulingPolicy: {queue: q}}}",
         {.control = JOB_SUSPENDS, .queue = "q"}},
        {KIND_JAX_JOB,
         "spec: {runPolicy: {suspend: true}}, status: {conditions: [{type: Succeeded, status: "
         "'True'}]}",
         {JOB_SUCCEEDED, JOB_SUSPENDS, .is_suspended = true}},
        {KIND_RAY_JOB, "spec: {shutdownAfterJobFinishes: true}", {.control = JOB_SUSPENDS}},
        {KIND_RAY_JOB,
         "status: {jobDeploymentStatus: ValidationFailed}",
         {JOB_FAILED, JOB_CANNOT_SUSPEND}},
        {KIND_RAY_JOB,
         "spec: {shutdownAfterJobFinishes: true, clusterSelector: {a: b}}",
         {.control = JOB_CANNOT_SUSPEND}},
        {KIND_RAY_JOB,
         "spec: {shutdownAfterJobFinishes: true}, status: {jobDeploymentStatus: Waiting}",
         {.control = JOB_CANNOT_SUSPEND}},
        {KIND_SPARK_APPLICATION,
         "spec: {batchSchedulerOptions: {queue: q}}, status: {applicationState: {state: FAILING}}",
         {.control = JOB_SUSPENDS, .queue = "q"}},
        {KIND_LEADER_WORKER_SET, "spec: {suspend: true}", {.control = JOB_CANNOT_SUSPEND}},
        {KIND_VOLCANO_JOB,
         "status: {state: {phase: Terminated}}",
         {JOB_FAILED, JOB_WAITS_FOR_POD_GROUP}},
        {KIND_VOLCANO_JOB,
         "spec: {queue: q}, status: {state: {phase: Aborted}}",
         {.control = JOB_WAITS_FOR_POD_GROUP, .is_suspended = true, .queue = "q"}},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TREE struct tree *job = parse_yaml("{%s}", row->job);
        struct job_state state = job_state_read(row->kind, job);
        CHECK_ROW(row->job, state.ending == row->state.ending &&
                                state.control == row->state.control &&
                                state.is_suspended == row->state.is_suspended &&
                                state.has_other_manager == row->state.has_other_manager &&
                                text_equal(state.queue, row->state.queue));
    }
}

static void a_written_ending_is_read_back(void)
{
    for (enum kind kind = KIND_JOB; kind < KIND_CONFIGURED_JOB; kind++) {
        bool never_ends =
            kind == KIND_RAY_CLUSTER || kind == KIND_RAY_SERVICE || kind == KIND_LEADER_WORKER_SET;
        for (enum job_ending ending = JOB_NOT_ENDED; ending <= JOB_FAILED; ending++) {
            SCOPED_TREE struct tree *job = tree_add_map(NULL, NULL);
            job_write_ending(kind, job, ending);
            CHECK_ROW(kinds[kind].name,
                      job_state_read(kind, job).ending == (never_ends ? JOB_NOT_ENDED : ending));
        }
    }
}

static void templates_get_the_servers_defaults(void)
{
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED_TREE struct tree *objects = parse_yaml("%s", others);
    SCOPED_TREE struct tree *pod =
        parse_yaml("spec: {runtimeClassName: vm, hostNetwork: true, containers: "
                   "[{resources: {limits: {cpu: 1}}, ports: [{containerPort: 80}]}]}");
    struct job_lookup lookup = {find, objects, list};
    SCOPED_BUFFER struct buffer request = {0};
    CHECK(pod_apply_defaults(&lookup, "a", pod));
    describe_request(pod, &faults, &request);
    CHECK_TEXT(request.data, "cpu 1250m, memory 1Gi");
    CHECK_TEXT(tree_text_at(pod, "spec.priority"), "3");
    CHECK_TEXT(tree_text_at(pod, "spec.nodeSelector.vm"), "yes");
    CHECK(tree_find(tree_get(tree_first(tree_at(pod, "spec.containers")), "ports"), "hostPort",
                    "80"));
    CHECK(tree_find(tree_at(pod, "spec.tolerations"), "key", UNREACHABLE_TAINT));
    SCOPED_TREE struct tree *high = parse_yaml("spec: {priorityClassName: high}");
    CHECK(pod_apply_defaults(&lookup, "a", high));
    CHECK_TEXT(tree_text_at(high, "spec.preemptionPolicy"), "Never");
    SCOPED_TREE struct tree *lost = parse_yaml("spec: {priorityClassName: none}");
    CHECK(!pod_apply_defaults(&lookup, "a", lost));
}

#define TYPE                                                                                       \
    "api_version = \"a.io/v1\"; kind = \"Sweep\"; plural = \"sweeps\"; failed = [\"Lost\"];"
#define ONE_SET "pod_sets = ({ name = \"main\"; template = \"spec.template\"; });"

static struct tree *read_setting(const char *entries, struct faults *faults)
{
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    SCOPED_TEXT char *text = xasprintf("job_kinds = (%s);", entries);
    faults->file = "monoq.conf";
    conf_add_native(&sources, text, 1, faults);
    return sources.count ? job_kinds_read(faults, sources.items[0].document) : NULL;
}

static void a_configured_kind_is_read_like_any(void)
{
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED_TREE struct tree *first = read_setting("{" TYPE ONE_SET "}", &faults);
    SCOPED_TREE struct tree *second = read_setting(
        "{" TYPE
        "suspend = \"spec.run.paused\"; phase = \"status.state\"; pod_set_label = \"a.io/role\";"
        "pod_sets = ({ name = \"boss\"; template = \"spec.boss\"; optional = true; },"
        "{ each = \"spec.pools\"; name_from = \"id\"; template = \"pod\"; count = \"size\"; "
        "default_count = 2; comes_later = true; }); }",
        &faults);
    CHECK(!faults.kept.count);
    unsigned slot = job_kinds_define(first);
    CHECK(slot && !job_kinds_define(first) && job_kinds_define(second) == slot);
    CHECK(!job_kinds_retire_others(second));
    enum kind kind = kind_find("a.io/v2", "Sweep");
    CU_ASSERT_FATAL(kind_is_job(kind));
    SCOPED_TEXT char *found =
        describe(kind, "spec: {pools: [{id: A, pod: " POD "}, {id: b, size: 5, pod: " POD "}]}");
    CHECK_TEXT(found, "a 2 later (cpu 1), b 5 later (cpu 1)");
    SCOPED_TREE struct tree *job =
        parse_yaml("{spec: {run: {paused: true}}, status: {state: Lost}}");
    CHECK(job_state_read(kind, job).is_suspended && job_state_read(kind, job).ending == JOB_FAILED);
    CHECK(job_kinds_retire_others(NULL) == slot && kind_find("a.io/v1", "Sweep") == KIND_COUNT);
}

static void retired_slots_are_used_again(void)
{
    for (int i = 0; i < 3 * CONFIGURED_KINDS_MAX; i++) {
        SCOPED(faults_clear) struct faults faults = {0};
        SCOPED_TREE struct tree *setting = read_setting("{" TYPE ONE_SET "}", &faults);
        SCOPED_TEXT char *name = xasprintf("Kind%d", i);
        tree_set_text(setting->first, "kind", name);
        CHECK(job_kinds_define(setting) && kind_is_job(kind_find("a.io/v1", name)));
        job_kinds_retire_others(NULL);
    }
}

static void a_bad_setting_is_explained(void)
{
    static const struct {
        const char *entries, *fault;
    } rows[] = {
        {"{" TYPE "}", "monoq.conf:1: job_kinds[0]: has no pod_sets; add"},
        {"{" TYPE ONE_SET "suspnd = \"a\"; }", "suspnd: unknown key; did you mean suspend?"},
        {"{" TYPE ONE_SET "suspend = \"metadata.a\"; }", "is not a field of spec"},
        {"{" TYPE ONE_SET "suspend = \"spec.a[0].b\"; }", "is not a path"},
        {"{" TYPE ONE_SET "}, {" TYPE ONE_SET "}", "Sweep is also defined on line 1"},
        {"{ api_version = \"ray.io/v2\"; kind = \"RayJob\"; plural = \"x\";" ONE_SET "}",
         "monoq knows RayJob of ray.io/v1 already"},
        {"{ api_version = \"v1\"; kind = \"A\"; plural = \"as\";" ONE_SET "}",
         "is not a group and a version"},
        {"{ api_version = \"a.io/v1\"; kind = \"A\"; plural = \"../secrets\";" ONE_SET "}",
         "plural: \"../secrets\" is not valid here"},
        {"{" TYPE "pod_sets = ({ name = \"a\"; each = \"spec.b\"; template = \"c\"; }); }",
         "the items name the sets"},
        {"{" TYPE "pod_sets = ({ name = \"a\"; }); }", "pod_sets[a]: has no template"},
    };
    EACH_ROW(row, rows)
    {
        SCOPED(faults_clear) struct faults faults = {0};
        tree_free(read_setting(row->entries, &faults));
        CHECK_HAS(faults_first_error(&faults), row->fault);
    }
}

CU_TestInfo job_kind_tests[] = {
    TEST(batch_jobs_and_job_sets),
    TEST(trimming_a_job_leaves_what_its_layout_is_read_from),
    TEST(ray),
    TEST(kubeflow),
    TEST(spark),
    TEST(groups_wrappers_and_tasks),
    TEST(a_fault_names_the_field),
    TEST(pods_are_as_the_operator_makes_them),
    TEST(pod_sets_are_limited),
    TEST(containers_are_limited),
    TEST(states),
    TEST(a_written_ending_is_read_back),
    TEST(templates_get_the_servers_defaults),
    TEST(a_configured_kind_is_read_like_any),
    TEST(retired_slots_are_used_again),
    TEST(a_bad_setting_is_explained),
    CU_TEST_INFO_NULL,
};

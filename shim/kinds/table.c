/* The kinds of job that monoq knows without being told. shim/seam.c has their API versions. */
#include "shim/kinds/row.h"

#define RULES(...) ((const struct pod_set_rule[]){__VA_ARGS__, {0}})

#define MANAGED_BY(controller)                                                                     \
    .suspend = "spec.suspend", .managed_by = "spec.managedBy", .manager = controller

#define RAY_COLUMNS MANAGED_BY("ray.io/kuberay-operator"), .pod_set_label = RAY_GROUP_LABEL

#define RUN_POLICY_COLUMNS                                                                         \
    .suspend = "spec.runPolicy.suspend", .managed_by = "spec.runPolicy.managedBy",                 \
    .queue = "spec.runPolicy.schedulingPolicy.queue",                                              \
    .priority_class = "spec.runPolicy.schedulingPolicy.priorityClass",                             \
    .succeeded = WORDS("Succeeded"), .failed = WORDS("Failed")

#define KUBEFLOW_V1_ROW(roles)                                                                     \
    {                                                                                              \
        RUN_POLICY_COLUMNS, .manager = "kubeflow.org/training-operator",                           \
                            .pod_set_label = "training.kubeflow.org/replica-type",                 \
                            .rules = RULES({.each = (roles),                                       \
                                            .template = "template",                                \
                                            .count = "replicas",                                   \
                                            .default_count = 1}),                                  \
                            .read = kubeflow_job_read                                              \
    }

static const struct job_kind rows[KIND_CONFIGURED_JOB] = {
    [KIND_JOB] =
        {
            MANAGED_BY("kubernetes.io/job-controller"),
            /* The first of each waits until all pods have stopped, which one on a lost node may
             * never do. From the second on, the Job makes no more pods. */
            .succeeded = WORDS("Complete", "SuccessCriteriaMet"),
            .failed = WORDS("Failed", "FailureTarget"),
            .keeps_successes = true,
            .read = batch_job_read,
        },
    [KIND_JOB_SET] =
        {
            MANAGED_BY("jobset.sigs.k8s.io/jobset-controller"),
            .succeeded = WORDS("Completed"),
            .failed = WORDS("Failed"),
            .set_statuses = "status.replicatedJobsStatus",
            .pod_set_label = JOB_SET_LABEL,
            .keeps_successes = true,
            .read = job_set_read,
        },
    [KIND_RAY_CLUSTER] = {RAY_COLUMNS, .read = ray_cluster_read, .amend_place = ray_amend_place},
    [KIND_RAY_JOB] =
        {
            RAY_COLUMNS,
            .phase = "status.jobDeploymentStatus",
            .succeeded = WORDS("Complete"),
            .failed = WORDS("Failed", "ValidationFailed"),
            .read = ray_job_read,
            .amend_state = ray_job_amend_state,
            .amend_place = ray_job_amend_place,
        },
    [KIND_RAY_SERVICE] = {RAY_COLUMNS, .read = ray_service_read, .amend_place = ray_amend_place},
    [KIND_PYTORCH_JOB] = KUBEFLOW_V1_ROW("spec.pytorchReplicaSpecs"),
    [KIND_TF_JOB] = KUBEFLOW_V1_ROW("spec.tfReplicaSpecs"),
    [KIND_XGBOOST_JOB] = KUBEFLOW_V1_ROW("spec.xgbReplicaSpecs"),
    [KIND_PADDLE_JOB] = KUBEFLOW_V1_ROW("spec.paddleReplicaSpecs"),
    [KIND_JAX_JOB] = KUBEFLOW_V1_ROW("spec.jaxReplicaSpecs"),
    [KIND_MPI_JOB] =
        {
            RUN_POLICY_COLUMNS,
            .manager = "kubeflow.org/mpi-operator",
            .pod_set_label = "training.kubeflow.org/job-role",
            .rules = RULES({.each = "spec.mpiReplicaSpecs",
                            .template = "template",
                            .count = "replicas",
                            .default_count = 1}),
            .read = mpi_job_read,
        },
    [KIND_TRAIN_JOB] =
        {
            MANAGED_BY("trainer.kubeflow.org/trainjob-controller"),
            .succeeded = WORDS("Complete"),
            .failed = WORDS("Failed"),
            .set_statuses = "status.jobsStatus",
            .pod_set_label = JOB_SET_LABEL,
            .keeps_successes = true,
            .read = train_job_read,
        },
    [KIND_SPARK_APPLICATION] =
        {
            .suspend = "spec.suspend",
            .queue = "spec.batchSchedulerOptions.queue",
            .priority_class = "spec.batchSchedulerOptions.priorityClassName",
            .phase = "status.applicationState.state",
            .succeeded = WORDS("COMPLETED"),
            .failed = WORDS("FAILED"),
            .pod_set_label = SPARK_ROLE_LABEL,
            .launched_label = SPARK_ROLE_LABEL,
            .read = spark_application_read,
        },
    [KIND_LEADER_WORKER_SET] = {.launched_label = JOB_GROUP_LABEL,
                                .read = leader_worker_set_read,
                                .amend_place = leader_worker_set_amend_place},
    [KIND_APP_WRAPPER] =
        {
            MANAGED_BY("workload.codeflare.dev/appwrapper-controller"),
            .phase = "status.phase",
            .succeeded = WORDS("Succeeded"),
            .failed = WORDS("Failed"),
            .read = app_wrapper_read,
        },
    [KIND_VOLCANO_JOB] =
        {
            .queue = "spec.queue",
            .priority_class = "spec.priorityClassName",
            .phase = "status.state.phase",
            .succeeded = WORDS("Completed"),
            .failed = WORDS("Failed", "Terminated"),
            .pod_set_label = VOLCANO_TASK_LABEL,
            .keeps_successes = true,
            .read = volcano_job_read,
            .amend_state = volcano_job_amend_state,
        },
};

const struct job_kind *job_kind_row(enum kind kind)
{
    return kind < KIND_CONFIGURED_JOB ? &rows[kind] : configured_row(kind);
}

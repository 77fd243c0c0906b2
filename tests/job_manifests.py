"""Short ways to write jobs of every kind.

Each takes the templates of one leading pod and of `workers` others, so that a test can put the same
work into any kind. `more` goes to `resource`, and `spec` is added to the job's spec.
"""
from manifests import given, resource

TRAINER = "trainer.kubeflow.org/v1alpha1"


def ending(template):
    return {**template, "spec": {**template["spec"], "restartPolicy": "Never"}}


def replicated(name, pods, template, replicas=1, **fields):
    return {"name": name, "replicas": replicas, **fields, "template": {"spec": {
        "parallelism": pods, "completions": pods, "backoffLimit": 1000,
        "template": ending(template)}}}


def after(name, status="Ready"):
    return {"dependsOn": [{"name": name, "status": status}]}


def job_set(name, leader, worker, workers, spec=None, stage=None, **more):
    return resource("jobset.x-k8s.io/v1alpha2", "JobSet", name, **more, spec={
        "replicatedJobs": [replicated("leader", 1, leader),
                           replicated("worker", workers, worker, **(stage or {}))],
        **(spec or {})})


def ray_spec(leader, worker, workers):
    return {"headGroupSpec": {"template": leader}, "workerGroupSpecs": [
        {"groupName": "worker", "replicas": workers, "template": worker}]}


def ray_cluster(name, *pods, spec=None, **more):
    return resource("ray.io/v1", "RayCluster", name, **more,
                    spec={**ray_spec(*pods), **(spec or {})})


def ray_job(name, *pods, spec=None, **more):
    return resource("ray.io/v1", "RayJob", name, **more, spec={
        "rayClusterSpec": ray_spec(*pods), "shutdownAfterJobFinishes": True,
        "submissionMode": "HTTPMode", **(spec or {})})


def ray_service(name, *pods, spec=None, **more):
    return resource("ray.io/v1", "RayService", name, **more,
                    spec={"rayClusterConfig": ray_spec(*pods), **(spec or {})})


def kubeflow(kind, key, leading, version="v1"):
    def make(name, leader, worker, workers, spec=None, **more):
        return resource("kubeflow.org/" + version, kind, name, **more, spec={
            key: {leading: {"replicas": 1, "template": leader},
                  "Worker": {"replicas": workers, "template": worker}}, **(spec or {})})
    return make


pytorch_job = kubeflow("PyTorchJob", "pytorchReplicaSpecs", "Master")
tf_job = kubeflow("TFJob", "tfReplicaSpecs", "Chief")
mpi_job = kubeflow("MPIJob", "mpiReplicaSpecs", "Launcher", "v2beta1")


def train_job(name, leader, worker, workers, spec=None, stage=None, **more):
    """A TrainJob, and its runtime."""
    node = replicated("node", 1, worker, **(stage or {}))
    node["template"]["metadata"] = {
        "labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
    return [resource(TRAINER, "TrainingRuntime", name, more.get("ns"), at=more.get("at"), spec={
        "template": {"spec": {"replicatedJobs": [replicated("leader", 1, leader), node]}}}),
        resource(TRAINER, "TrainJob", name, **more, spec={
            "runtimeRef": {"kind": "TrainingRuntime", "name": name},
            "trainer": {"numNodes": workers}, **(spec or {})})]


def spark(name, leader, worker, workers, spec=None, **more):
    def role(template):
        cpu = template["spec"]["containers"][0]["resources"]["requests"]["cpu"]
        return {"coreRequest": cpu, "memory": "128m", "template": template}
    return resource("sparkoperator.k8s.io/v1beta2", "SparkApplication", name, **more, spec={
        "type": "Scala", "driver": role(leader),
        "executor": {**role(worker), "instances": workers}, **(spec or {})})


def leader_worker_set(name, leader, worker, workers, spec=None, **more):
    return resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", name, **more, spec={
        "leaderWorkerTemplate": given(leaderTemplate=leader, workerTemplate=worker,
                                      size=workers + 1), **(spec or {})})


def app_wrapper(name, *pods, spec=None, **more):
    return resource("workload.codeflare.dev/v1beta2", "AppWrapper", name, **more, spec={
        "components": [{"template": pytorch_job(name + "-inner", *pods)}], **(spec or {})})


def volcano_job(name, leader, worker, workers, spec=None, **more):
    return resource("batch.volcano.sh/v1alpha1", "Job", name, **more, spec={"tasks": [
        {"name": "leader", "replicas": 1, "template": ending(leader)},
        {"name": "worker", "replicas": workers, "template": ending(worker)}], **(spec or {})})


def render(name, leader, worker, workers, spec=None, **more):
    """A kind that monoq knows only with RENDER_KIND in its configuration."""
    return resource("example.com/v1", "Render", name, **more, spec={"roles": [
        {"role": "director", "size": 1, "pod": ending(leader)},
        {"role": "painter", "size": workers, "pod": ending(worker)}], **(spec or {})})


RENDER_KIND = """job_kinds = ({
    api_version = "example.com/v1"; kind = "Render"; plural = "renders"; suspend = "spec.paused";
    pod_sets = ({ each = "spec.roles"; name_from = "role"; template = "pod"; count = "size"; });
    pod_set_label = "example.com/role";
    phase = "status.progress"; succeeded = ["Done"]; failed = ["Broken"]; });"""

# The kinds that can be suspended and that end, those that never end, and all.
ENDING = [job_set, ray_job, pytorch_job, tf_job, mpi_job, train_job, spark, app_wrapper, render]
SERVING = [ray_cluster, ray_service]
KINDS = [*ENDING, *SERVING, leader_worker_set, volcano_job]

"""Definitions of the job kinds, and a stand-in for their operators.

The stand-in makes the children that each operator would make, with its labels and in its stages.
Kubernetes' own controllers make the pods of the Jobs and StatefulSets among them.
"""
import copy
import http.client
import threading

from control_plane import ApiError, collection
from job_manifests import ending
from manifests import resource

RAY, KUBEFLOW = "ray.io/v1", "kubeflow.org/v1"
TRAINER, LWS = "trainer.kubeflow.org/v1alpha1", "leaderworkerset.sigs.k8s.io/"
REPLICA_SPECS = {"PyTorchJob": "pytorchReplicaSpecs", "TFJob": "tfReplicaSpecs",
                 "XGBoostJob": "xgbReplicaSpecs", "PaddleJob": "paddleReplicaSpecs",
                 "JAXJob": "jaxReplicaSpecs"}
API = {"JobSet": "jobset.x-k8s.io/v1alpha2", "RayCluster": RAY, "RayJob": RAY, "RayService": RAY,
       **dict.fromkeys(REPLICA_SPECS, KUBEFLOW), "MPIJob": "kubeflow.org/v2beta1",
       "TrainJob": TRAINER, "TrainingRuntime": TRAINER,
       "SparkApplication": "sparkoperator.k8s.io/v1beta2",
       "LeaderWorkerSet": "leaderworkerset.x-k8s.io/v1",
       "AppWrapper": "workload.codeflare.dev/v1beta2", "Render": "example.com/v1",
       "Job": "batch/v1", "StatefulSet": "apps/v1", "Pod": "v1"}
CUSTOM_KINDS = [kind for kind in API if kind not in ("Job", "StatefulSet", "Pod")]


def path_of(kind, namespace, name=""):
    where = collection(resource(API[kind], kind, name, namespace))
    return f"{where}/{name}" if name else where


def is_suspended(job):
    spec = job["spec"].get("runPolicy", job["spec"])
    return spec.get("suspend", spec.get("paused", False))


def has_condition(thing, name):
    return any((each["type"], each["status"]) == (name, "True")
               for each in thing.get("status", {}).get("conditions", []))


def labelled(template, labels):
    made = copy.deepcopy(template)
    made.setdefault("metadata", {}).setdefault("labels", {}).update(labels)
    return made


def child(owner, kind, name, **fields):
    reference = {"apiVersion": API[owner["kind"]], "kind": owner["kind"], "controller": True,
                 "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    return resource(API[kind], kind, f"{reference['name']}-{name}", owner["metadata"]["namespace"],
                    meta={"ownerReferences": [reference]}, **fields)


def pods(owner, name, template, count, labels, **more):
    made = labelled(template, labels)
    return [child(owner, "Pod", f"{name}-{i}", labels=made["metadata"]["labels"],
                  annotations=made["metadata"].get("annotations"), spec={**made["spec"], **more})
            for i in range(count)]


def small_pod(cpu, **requests):
    return {"spec": {"restartPolicy": "Never", "containers": [
        {"name": "main", "image": "pause", "resources": {"requests": {"cpu": cpu, **requests}}}]}}


class Operators(threading.Thread):
    def __init__(self, plane, namespace, kinds):
        super().__init__(daemon=True)
        self.plane, self.namespace, self.stopping = plane, namespace, threading.Event()
        self.kinds, self.seen = [*kinds, "Job", "StatefulSet", "Pod"], {}

    def running(self, prefix):
        return [pod for (kind, name), pod in self.seen.items()
                if kind == "Pod" and name.startswith(prefix) and has_condition(pod, "Ready")]

    def set_status(self, job, **status):
        if not status.items() <= job.get("status", {}).items():
            self.plane.call("PATCH", path_of(job["kind"], self.namespace, job["metadata"]["name"])
                            + "/status", {"status": status})

    def job_set(self, job):
        made = [child(job, "Job", f"{each['name']}-0", spec={
            **each["template"]["spec"], "suspend": is_suspended(job),
            "template": labelled(each["template"]["spec"]["template"],
                                 {"jobset.sigs.k8s.io/replicatedjob-name": each["name"]})})
                for each in job["spec"]["replicatedJobs"]]
        if all(has_condition(self.seen.get(("Job", each["metadata"]["name"]), {}), "Complete")
               for each in made):
            self.set_status(job, conditions=[{"type": "Completed", "status": "True"}])
        return made

    def ray_cluster(self, job):
        made = pods(job, "head", job["spec"]["headGroupSpec"]["template"], 1,
                    {"ray.io/group": "headgroup", "ray.io/node-type": "head"})
        for group in job["spec"]["workerGroupSpecs"]:
            wait = {**small_pod("200m", memory="256Mi")["spec"]["containers"][0], "name": "wait"}
            made += pods(job, group["groupName"], group["template"], group["replicas"],
                         {"ray.io/group": group["groupName"], "ray.io/node-type": "worker"},
                         initContainers=[wait])
        return made

    def ray_service(self, job, field="rayClusterConfig"):
        return [child(job, "RayCluster", "cluster", labels=job["metadata"].get("labels"),
                      annotations=job["metadata"].get("annotations"), spec=job["spec"][field])]

    def ray_job(self, job):
        made = self.ray_service(job, "rayClusterSpec")
        size = 1 + sum(group["replicas"] for group in made[0]["spec"]["workerGroupSpecs"])
        if job["spec"]["submissionMode"] == "K8sJobMode" and size == len(
                self.running(made[0]["metadata"]["name"])):
            made.append(child(job, "Job", "submitter",
                              spec={"template": small_pod("500m", memory="200Mi")}))
        return made

    def kubeflow(self, job):
        return [pod for role, each in job["spec"][REPLICA_SPECS[job["kind"]]].items()
                for pod in pods(job, role.lower(), each["template"], each["replicas"],
                                {"training.kubeflow.org/replica-type": role.lower()})]

    def mpi_job(self, job):
        roles, label = job["spec"]["mpiReplicaSpecs"], "training.kubeflow.org/job-role"
        workers = 0 if is_suspended(job) else roles["Worker"]["replicas"]
        return [child(job, "Job", "launcher", spec={
            "suspend": is_suspended(job),
            "template": labelled(ending(roles["Launcher"]["template"]), {label: "launcher"})}),
            *pods(job, "worker", roles["Worker"]["template"], workers, {label: "worker"})]

    def train_job(self, job):
        runtime = self.seen["TrainingRuntime", job["spec"]["runtimeRef"]["name"]]
        spec, count = copy.deepcopy(runtime["spec"]["template"]["spec"]), job["spec"]["trainer"]
        spec["replicatedJobs"][-1]["template"]["spec"].update(
            parallelism=count["numNodes"], completions=count["numNodes"])
        return [child(job, "JobSet", "set", spec={**spec, "suspend": is_suspended(job)})]

    def spark(self, job):
        template = small_pod(job["spec"]["driver"]["coreRequest"], memory="512Mi")
        labels = {"spark-app-selector": f"spark-{job['metadata']['uid']}"}
        made = pods(job, "driver", template, 1, {**labels, "spark-role": "driver"})
        for driver in self.running(made[0]["metadata"]["name"])[:1]:
            made += pods(driver, "exec", template, job["spec"]["executor"]["instances"],
                         {**labels, "spark-role": "executor"})
        return made

    def leader_worker_set(self, job):
        group, name = job["spec"]["leaderWorkerTemplate"], job["metadata"]["name"]

        def members(owner, role, count, index):
            labels = {LWS + "name": name, LWS + "group-index": "0", LWS + "worker-index": index}
            return child(owner, "StatefulSet", role, spec={
                "replicas": count, "podManagementPolicy": "Parallel",
                "selector": {"matchLabels": labels},
                "template": labelled(group[f"{role}Template"], labels)})
        leader = self.seen.get(("Pod", f"{name}-leader-0"))
        return [members(job, "leader", 1, "0"),
                *([members(leader, "worker", group["size"] - 1, "1")] if leader else [])]

    def app_wrapper(self, job):
        return [child(job, each["template"]["kind"], str(i), spec=each["template"]["spec"])
                for i, each in enumerate(job["spec"]["components"])]

    def render(self, job):
        return [pod for each in job["spec"]["roles"] for pod in pods(
            job, each["role"], each["pod"], each["size"], {"example.com/role": each["role"]})]

    def children_of(self, job):
        kind = job["kind"]
        if kind == "RayJob" and is_suspended(job) and not job["spec"].get(
                "shutdownAfterJobFinishes"):
            self.set_status(job, jobDeploymentStatus="ValidationFailed")
        if job.get("status", {}).get("jobDeploymentStatus") or (
                is_suspended(job) and kind not in ("JobSet", "MPIJob", "TrainJob")):
            return []
        make = {"JobSet": self.job_set, "RayCluster": self.ray_cluster, "RayJob": self.ray_job,
                "RayService": self.ray_service, "MPIJob": self.mpi_job, "TrainJob": self.train_job,
                "SparkApplication": self.spark, "LeaderWorkerSet": self.leader_worker_set,
                "AppWrapper": self.app_wrapper, "Render": self.render,
                **dict.fromkeys(REPLICA_SPECS, self.kubeflow)}.get(kind)
        return make(job) if make else []

    def is_ours(self, thing):
        return "deletionTimestamp" not in thing["metadata"] and any(
            each["kind"] in CUSTOM_KINDS or each["kind"] == "Pod"
            for each in thing["metadata"].get("ownerReferences", []))

    def reconcile(self):
        self.seen = {(kind, each["metadata"]["name"]): {**each, "kind": kind} for kind in self.kinds
                     for each in self.plane.items(path_of(kind, self.namespace))}
        wanted = {(made["kind"], made["metadata"]["name"]): made for job in self.seen.values()
                  for made in self.children_of(job)}
        for (kind, name), made in wanted.items():
            if (kind, name) not in self.seen:
                self.plane.create([made])
            elif is_suspended(self.seen[kind, name]) != is_suspended(made):
                self.plane.call("PATCH", path_of(kind, self.namespace, name),
                                {"spec": {"suspend": is_suspended(made)}})
        for (kind, name), thing in self.seen.items():
            if (kind, name) not in wanted and self.is_ours(thing):
                self.plane.call("DELETE", path_of(kind, self.namespace, name),
                                {"propagationPolicy": "Background"})

    def run(self):
        while not self.stopping.wait(0.1):
            try:
                self.reconcile()
            except (ApiError, OSError, http.client.HTTPException):
                pass  # An object went first, or a test has removed its definition.

    def stop(self):
        self.stopping.set()
        self.join()

"""What the tests of whole jobs share: a ClusterQueue `q`, and ways to write and read jobs."""
import json

from kueue_manifests import cluster_queue, kueue, preempts, via
from live import install_crds
from manifests import definition, job, node, priority_class, template
from operators import API, Operators, is_suspended, path_of

ADMISSION, HOLD, MARK = "monoq.dev/admission", "monoq.dev/hold", "monoq.dev/suspension"


def member(cpu=1, **fields):
    """A template as operators' users write them, which names no scheduler."""
    made = template(cpu, **fields)
    if "schedulerName" not in fields:
        del made["spec"]["schedulerName"]
    return made


def small(make, name, workers=1, labels=None, spec=None, **fields):
    """A job of one of the kinds in job_manifests, whose pods have one CPU each."""
    return make(name, member(**fields), member(**fields), workers, spec=spec,
                labels=labels or via("q"))


def batch_job(name, size, annotations=None, queue="q", **spec):
    made = job(name, size, own_labels=via(queue), spec=spec)
    made["metadata"]["annotations"] = annotations or {}
    return made


def admission(job):
    return json.loads(job["metadata"].get("annotations", {}).get(ADMISSION, "{}"))


def state(job):
    """Raises an error for a job that is resumed but not admitted, or the reverse."""
    stage = admission(job).get("stage", "Waiting")
    assert is_suspended(job) == (stage != "Admitted"), (job["metadata"], job["spec"])
    return stage


class QueuedJobs:
    """A mixin for Live and Guarded."""

    def set_up_queue(self, cpu):
        install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", "clusterqueues,resourceflavors,localqueues",
                        "--all", "-A")
        self.apply(node("n", 64, room={"memory": "256Gi"}), kueue("ResourceFlavor", "any"),
                   priority_class("high", 1000))
        self.set_quota(cpu)

    def set_quota(self, cpu):
        quota = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": "any", "resources": [
            {"name": "cpu", "nominalQuota": cpu}, {"name": "memory", "nominalQuota": "256Gi"}]}]}
        self.apply(cluster_queue("q", quota,
                                 preemption=preempts("LowerPriority")))

    def start_operators(self, *kinds, define=True):
        if define:
            self.define(*(definition(API[kind], kind) for kind in kinds))
        operators = Operators(self.plane, self.ns, kinds)
        operators.start()
        self.addCleanup(operators.stop)

    def job(self, name, kind="Job"):
        return self.plane.call("GET", path_of(kind, self.ns, name))

    def await_state(self, name, wanted, kind="Job"):
        self.await_value(lambda: state(self.job(name, kind)), wanted)

    def hold(self, name, kind="Job", value="true"):
        self.plane.call("PATCH", path_of(kind, self.ns, name),
                        {"metadata": {"annotations": {HOLD: value}}})

    def told(self, reason):
        """The names of the objects that have an Event with this reason."""
        return {event["involvedObject"]["name"] for event in self.events(reason)}

    def finish_pods(self, prefix, phase="Succeeded"):
        for pod in self.pods(prefix):
            self.plane.call("PATCH", path_of("Pod", self.ns, pod["metadata"]["name"]) + "/status",
                            {"status": {"phase": phase}})

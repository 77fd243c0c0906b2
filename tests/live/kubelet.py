"""A stand-in for the kubelets: bound pods turn Running and Ready, and are stopped at once."""
import http.client
import threading

from control_plane import ApiError


class Kubelet(threading.Thread):
    def __init__(self, plane, namespace):
        super().__init__(daemon=True)
        self.plane, self.pods = plane, f"/api/v1/namespaces/{namespace}/pods"
        self.stopping = threading.Event()

    def tend(self, pod):
        path = f"{self.pods}/{pod['metadata']['name']}"
        if "deletionTimestamp" in pod["metadata"]:
            self.plane.call("DELETE", path, {"gracePeriodSeconds": 0,
                                             "preconditions": {"uid": pod["metadata"]["uid"]}})
        elif pod["spec"].get("activeDeadlineSeconds") == 1 and pod["status"]["phase"] == "Running":
            self.plane.call("PATCH", f"{path}/status",
                            {"status": {"phase": "Failed", "reason": "DeadlineExceeded"}})
        elif pod["status"]["phase"] == "Pending":
            # The version keeps this from undoing the end that a test has just given the pod.
            self.plane.call("PATCH", f"{path}/status", {
                "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
                "status": {"phase": "Running",
                           "conditions": [{"type": "Ready", "status": "True"}]}})

    def run(self):
        while not self.stopping.wait(0.1):
            try:
                for pod in self.plane.items(f"{self.pods}?fieldSelector=spec.nodeName!%3D"):
                    self.tend(pod)
            except (ApiError, OSError, http.client.HTTPException):
                pass  # The pod went first, or a test is restarting the server.

    def stop(self):
        self.stopping.set()
        self.join()

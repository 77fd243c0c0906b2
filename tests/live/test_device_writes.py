"""What monoq writes for each feature of devices, as a real API server takes it."""
import json

from control_plane import ControlPlane
from device_manifests import (API, DRIVER, FINALIZER, GPU, device, device_class, devices, held_by,
                              request, resource_claim, resource_slice, sharing)
from live import Live, fate, install_chart
from manifests import node, pod

# These are alpha before Kubernetes 1.36.
GATES = ("DRAConsumableCapacity", "DRADeviceBindingConditions", "DRADeviceTaints",
         "DRAExtendedResource", "DRAPartitionableDevices")
EXTENDED = "example.com/gpu"


def opaque(value):
    return {"opaque": {"driver": DRIVER, "parameters": {"value": value}}}


def model(name):
    return f"device.attributes['{DRIVER}'].model == '{name}'"


class Writes(Live):
    def find_plane(self):
        plane = ControlPlane(server_flags=[
            "--feature-gates=" + ",".join(f"{gate}=true" for gate in GATES)])
        self.addCleanup(plane.close)
        install_chart(plane, "--set=admission.enabled=false,admissionPolicy.enabled=false")
        return plane

    def await_fates(self, prefix, *fates):
        """Gives up at once if the server refuses a write."""
        def read():
            pods = self.pods(prefix)
            for each in pods:
                self.assertNotIn("cannot be written", json.dumps(each["status"]))
            return sorted(map(fate, pods))
        self.await_value(read, sorted(fates))

    def claim(self, name):
        return self.plane.call("GET", f"{self.claims}/{name}")

    def allocation(self, name):
        return self.claim(name)["status"]["allocation"]

    def use(self, claim, spec):
        self.plane.create([resource_claim(claim, spec, ns=self.ns),
                           pod(claim, ns=self.ns, **sharing(claim))])

    def test_each_feature(self):
        self.claims = f"/apis/{API}/namespaces/{self.ns}/resourceclaims"
        self.runs = f"root.{self.ns}"
        shared = device("shared", "shared", allowMultipleAllocations=True)
        shared["capacity"]["memory"]["requestPolicy"] = {
            "default": "8Gi", "validRange": {"min": "2Gi", "step": "2Gi"}}
        slow = [device(f"slow-{i}", "slow", bindingConditions=["Attached"],
                       bindingFailureConditions=["Failed"]) for i in range(2)]
        zone = {"nodeSelectorTerms": [
            {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["z"]}]}]}
        self.plane.create([
            device_class(spec={"config": [opaque("class")]}), node("n", labels={"zone": "z"}),
            device_class("whole", model("small"), {"extendedResourceName": EXTENDED}),
            resource_slice("n", [*devices(4), shared, *slow]),
            resource_slice("fabric", reach={"nodeSelector": zone}, listed=[
                device("far", "far", taints=[{"key": "hot", "effect": "NoSchedule"}])])])
        self.start()
        self.check_alternatives_and_configs()
        self.check_shares()
        self.check_extended_resources()
        self.check_binding_conditions()

    def check_alternatives_and_configs(self):
        """The claim's JSON has spaces in its parameters, so no patch can add the finalizer."""
        tolerations = [{"key": "hot", "operator": "Exists"}]
        self.use("either", {"devices": {
            "requests": [{"name": "r", "firstAvailable": [
                {"name": name, "deviceClassName": GPU, "tolerations": tolerations,
                 "selectors": [{"cel": {"expression": model(name)}}]}
                for name in ("none", "far")]}],
            "config": [{"requests": [name], **opaque(name)} for name in ("r/none", "r/far", "r")]}})
        self.await_fates("either", self.runs)
        allocation = self.allocation("either")
        self.assertEqual(allocation["devices"]["results"], [{
            "request": "r/far", "driver": DRIVER, "pool": "fabric", "device": "far",
            "tolerations": tolerations}])
        self.assertEqual([(each["source"], each["requests"], each["opaque"]["parameters"]["value"])
                          for each in allocation["devices"]["config"]],
                         [("FromClass", ["r/far"], "class"), ("FromClaim", ["r/far"], "r/far"),
                          ("FromClaim", ["r"], "r")])
        self.assertEqual(self.claim("either")["metadata"]["finalizers"], [FINALIZER])
        term, = allocation["nodeSelector"]["nodeSelectorTerms"]
        self.assertEqual(term["matchExpressions"][0]["values"], ["z"])

    def check_shares(self):
        self.use("share-a", request(1, model("shared"), capacity={"requests": {"memory": "5Gi"}}))
        self.use("share-b", request(1, model("shared")))
        self.await_fates("share", self.runs, self.runs)
        results = [self.allocation(f"share-{name}")["devices"]["results"][0] for name in "ab"]
        self.assertEqual([each["consumedCapacity"]["memory"] for each in results], ["6Gi", "8Gi"])
        self.assertNotEqual(results[0]["shareID"], results[1]["shareID"])
        self.use("third", request(1, model("shared")))
        self.await_fates("third", "Unschedulable")

    def check_extended_resources(self):
        def container(name, count):
            return {"name": name, "image": "pause",
                    "resources": {"limits": {"cpu": "1", EXTENDED: str(count)}}}
        made = pod("extended", ns=self.ns, initContainers=[container("init", 2)])
        made["spec"]["containers"] = [container("a", 1), container("b", 2)]
        self.plane.create([made])
        self.await_fates("extended", self.runs)
        status = self.pods("extended")[0]["status"]["extendedResourceClaimStatus"]
        results = self.allocation(status["resourceClaimName"])["devices"]["results"]
        given = {name: {result["device"] for each in status["requestMappings"] for result in results
                        if each["containerName"] == name
                        and each["requestName"] == result["request"]}
                 for name in ("init", "a", "b")}
        self.assertEqual({name: len(found) for name, found in given.items()},
                         {"init": 2, "a": 1, "b": 2})
        self.assertEqual((len(results), given["a"] & given["b"]), (3, set()))

    def check_binding_conditions(self):
        def report(condition):
            (pool, name), = held_by(self.claim("slow"))
            self.kubectl("patch", "resourceclaim", "slow", "--subresource=status", "--type=merge",
                         "-p", json.dumps({"status": {"devices": [{
                             "driver": DRIVER, "pool": pool, "device": name, "conditions": [{
                                 "type": condition, "status": "True", "reason": "Driver",
                                 "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}]}}))
        self.use("slow", request(1, model("slow")))
        self.await_fates("slow", "WaitingForDevices")
        self.assertIn("allocationTimestamp", self.allocation("slow"))
        report("Failed")
        self.await_value(lambda: self.claim("slow")["status"].get("devices"), None)
        self.await_value(lambda: len(held_by(self.claim("slow"))), 1)
        self.await_fates("slow", "WaitingForDevices")
        report("Attached")
        self.await_fates("slow", self.runs)

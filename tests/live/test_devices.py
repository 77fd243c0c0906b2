"""Devices on the real API server and claim controller: none is leaked, and none given twice."""
import json
import threading
from collections import Counter

from control_plane import wait_for
from device_manifests import (API, FINALIZER, claim_template, device_class, devices, from_template,
                              held_by, resource_claim, resource_slice, sharing)
from history import History
from live import Live, fate
from manifests import application, deployment, node, pod, priority_class
from rest import Api

ONE, WAITS = from_template("one"), "Unschedulable"


class Devices(Live):
    """Two nodes have two devices each."""

    def setUp(self):
        super().setUp()
        self.runs = f"root.{self.ns}"
        self.claims = f"/apis/{API}/namespaces/{self.ns}/resourceclaims"
        self.plane.create([device_class(), claim_template("one", ns=self.ns), node("a"), node("b"),
                           resource_slice("a", devices(2)), resource_slice("b", devices(2))])
        self.history = History(self.plane, [self.claims, f"/api/v1/namespaces/{self.ns}/pods"])
        self.addCleanup(self.history.close)
        self.gateway = self.open_gateway()

    def sweep(self):
        super().sweep()
        for path in (self.claims, f"/apis/{API}/resourceslices", f"/apis/{API}/deviceclasses"):
            self.plane.request("DELETE", path)
        self.await_taken(0)

    def create(self, *objects):
        for each in objects:
            each["metadata"]["namespace"] = self.ns
        self.plane.create(objects)

    def delete(self, *names):
        for name in names:
            self.plane.request("DELETE", f"/api/v1/namespaces/{self.ns}/pods/{name}",
                               {"gracePeriodSeconds": 0})

    def await_taken(self, count):
        self.await_value(lambda: sum(len(held_by(c)) for c in self.plane.items(self.claims)), count)

    def check_history(self):
        """At no version was a device in two claims, or a pod bound without its devices."""
        bound = {p["metadata"]["uid"] for p in self.pods() if "nodeName" in p["spec"]}
        wait_for(lambda: bound <= {
            change["object"]["metadata"]["uid"] for change in self.history.in_order()
            if "nodeName" in change["object"]["spec"]}, "the watch")
        claims, seen = {}, set()
        for change in self.history.in_order():
            thing, uid = change["object"], change["object"]["metadata"]["uid"]
            if thing["kind"] == "ResourceClaim":
                claims[uid] = {} if change["type"] == "DELETED" else thing
                uses = Counter(each for claim in claims.values() for each in held_by(claim))
                self.assertLessEqual(max(uses.values(), default=0), 1, uses)
            elif "nodeName" in thing["spec"] and uid not in seen:
                seen.add(uid)
                own, = [claim for claim in claims.values() if uid in [
                    each["uid"] for each in claim.get("status", {}).get("reservedFor", [])]]
                self.assertEqual([pool for pool, _ in held_by(own)], [thing["spec"]["nodeName"]])
                self.assertIn(FINALIZER, own["metadata"]["finalizers"])

    def test_a_kill_between_the_allocation_and_the_binding(self):
        killed = threading.Event()

        def kill_at_the_binding(exchange):
            if exchange.resource != "binding":
                return exchange.forward()
            scheduler.kill()
            exchange.close_connection = True
            killed.set()
        self.create(*(pod(f"p{i}", **ONE) for i in range(5)))
        scheduler = self.start_behind(self.gateway, ready=False)
        self.gateway.rule = kill_at_the_binding
        self.assertTrue(killed.wait(60), scheduler.log())
        stranded = [claim for claim in self.plane.items(self.claims) if held_by(claim)]
        self.assertTrue(stranded)
        self.assertFalse(any("nodeName" in each["spec"] for each in self.pods()))
        # One of the pods can no longer run where its device is.
        lost = held_by(stranded[0])[0][0]
        self.plane.request("PATCH", f"/api/v1/nodes/{lost}", {"spec": {"unschedulable": True}})
        self.start()
        self.await_fates("p", *[self.runs] * 2, *[WAITS] * 3)
        self.await_taken(2)
        self.plane.request("PATCH", f"/api/v1/nodes/{lost}", {"spec": {"unschedulable": False}})
        self.await_fates("p", *[self.runs] * 4, WAITS)
        self.delete(next(p["metadata"]["name"] for p in self.pods() if fate(p) == self.runs))
        self.await_fates("p", *[self.runs] * 4)
        self.await_taken(4)
        self.check_history()

    def test_a_refused_binding_inside_a_gang(self):
        refusals = []

        def refuse_one(exchange):
            if not exchange.route.endswith("/g2/binding"):
                return exchange.forward()
            refusals.append(exchange.refuse(403, "a webhook denied the request"))
        self.gateway.rule = refuse_one
        self.create(application("g", spec={"taskGroups": [{"name": "worker", "minMember": 3}]}),
                    *(pod(f"g{i}", app="g", **ONE) for i in range(3)))
        self.start_behind(self.gateway)
        wait_for(lambda: refusals, "the refusal")
        self.create(*(pod(f"p{i}", **ONE) for i in range(2)))
        wait_for(lambda: len(refusals) > 1, "another try")
        self.await_fates("p", self.runs, WAITS)
        self.gateway.heal()
        self.await_fates("g", *[self.runs] * 3)
        self.await_taken(4)
        # A gang that is given up while it is refused leaves nothing behind.
        self.delete("g0", "g1", "g2", "p0", "p1")
        self.await_taken(0)
        self.gateway.rule, refusals[:] = refuse_one, []
        self.create(resource_claim("named"), pod("g2", app="g", **sharing("named")),
                    *(pod(f"g{i}", app="g", **ONE) for i in range(2)))
        wait_for(lambda: refusals, "the refusal")
        self.delete("g0", "g1", "g2")
        self.create(*(pod(f"q{i}", **ONE) for i in range(4)))
        self.await_fates("q", *[self.runs] * 4)
        self.await_taken(4)
        self.check_history()

    def test_shared_claims_preemption_and_try(self):
        def attempt(manifest):
            tried = api.ask(f"/api/v1/try?namespace={self.ns}", json.dumps(manifest))["pods"]
            return sorted(p["node"] or p["reason"] for p in tried)
        on_a = {"nodeSelector": {"kubernetes.io/hostname": "a"}}
        self.plane.create([priority_class(self.ns, 9)])
        self.start_kubelet()
        api = Api(self.start().port)
        self.create(resource_claim("c"), resource_claim("unused"),
                    *(pod(f"s{i}", **sharing("c"), **on_a) for i in range(2)),
                    pod("kept", priorityClassName=self.ns, **ONE, **on_a))
        self.await_nodes("", "a", "a", "a")
        self.assertEqual(attempt(deployment("d", 3, **ONE)), [WAITS, "b", "b"])
        self.assertEqual(attempt(deployment("d", 2, **sharing("c"))), ["a", "a"])
        self.assertEqual(attempt(deployment("d", 3, **sharing("unused"))), ["b"] * 3)
        self.await_taken(2)
        self.create(pod("urgent", priorityClassName=self.ns, **ONE, **on_a))
        self.await_nodes("urgent", "a")
        self.assertEqual(self.pods("s"), [])
        self.check_history()

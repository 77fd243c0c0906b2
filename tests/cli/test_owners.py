"""What a pod's owners have to do with its application."""
import itertools
import json

from harness import Case
from manifests import (application, config_map, job, node, owned_by, pod, queue, queues, resource,
                       restart)

A, B = "root.default", "root.b"
BASE = [node("n"), queues(queue("default", 10), queue("b", 10))]
GRACELESS = {"terminationGracePeriodSeconds": 0}


def driver(name="driver", **fields):
    return pod(name, meta={"uid": name}, **fields)


def child(name, owner="driver", **fields):
    return pod(name, meta={"uid": name, **owned_by("Pod", owner)}, **fields)


def record(**fields):
    return {"monoq.dev/assigned-queue": fields["queue"], "monoq.dev/assignment": json.dumps(fields)}


def where(report):
    return {p["name"]: (p["application"], p["reason"] or p["queue"]) for p in report.json["pods"]}


class PodsOfPods(Case):
    def test_a_chain_joins_the_application_of_its_top_in_any_order(self):
        chain = [driver("z", queue=B, app_id="top"), child("m", "z", app_id="mid"), child("a", "m")]
        for order in itertools.permutations(chain):
            self.assertEqual(where(self.simulate(BASE, *order)), dict.fromkeys("zma", ("top", B)))

    def test_a_long_chain_and_a_loop(self):
        chain = [child(f"p{i}", f"p{i + 1}", cpu=0) for i in range(3000)]
        report = self.simulate(BASE, chain, driver("p3000", queue=B),
                               child("x", "y", cpu=99), child("y", "x", cpu=99),
                               child("self", "self", cpu=99))
        found = where(report)
        self.assertEqual({found[f"p{i}"][0] for i in range(3001)}, {"p3000"})
        self.assertEqual(found["x"][0], found["y"][0])

    def test_the_owner_decides_though_it_is_no_older(self):
        report = self.simulate(BASE, child("a", queue=A), driver("driver", queue=B))
        self.assertEqual(where(report), {"a": ("driver", "QueueMismatch"), "driver": ("driver", B)})

    def test_a_waiting_pod_follows_its_relabelled_owner(self):
        report = self.simulate(queues(queue("default"), queue("b")), child("exec"),
                               driver(app_id="x"), driver(app_id="y", queue=B, at=5),
                               node("n", at=9))
        self.assertEqual(where(report), {"exec": ("y", B), "driver": ("y", B)})

    def test_the_owner_may_be_another_schedulers_or_long_finished(self):
        for owner in (driver(queue=B, schedulerName="other"), driver(queue=B, run_for=5)):
            report = self.simulate(BASE, owner, restart(90), child("exec", app_id="s", at=99))
            self.assertEqual(where(report)["exec"], ("driver", B))

    def test_an_application_object_outranks_the_owner(self):
        former = resource("yunikorn.apache.org/v1alpha1", "Application", "old", "default",
                          spec={"queue": A}, at=5)
        report = self.simulate(
            queues(queue("default"), queue("b")), node("n", at=9), application("own", A), former,
            driver(queue=B), child("ours", app="own"), child("theirs", app_id="default-old"))
        self.assertEqual(where(report), {"driver": ("driver", B), "ours": ("own", A),
                                         "theirs": ("default-old", A)})

    def test_an_object_with_the_owners_name_is_not_the_owner(self):
        report = self.simulate(BASE, driver(queue=B),
                               pod("exec", app_id="s", meta=owned_by("Pod", "driver", "earlier")))
        self.assertEqual(where(report)["exec"], ("s", A))

    def test_siblings_tell_where_an_owner_was_that_has_gone(self):
        bound = child("z", app_id="s", nodeName="n",
                      annotations=record(application="top", queue=B, followsOwner=True))
        for order in itertools.permutations([bound, child("a", app_id="s")]):
            report = self.simulate(BASE, *order, child("late", app_id="s", at=60))
            self.assertEqual(where(report), dict.fromkeys(["z", "a", "late"], ("top", B)))

    def test_a_waiting_pod_stays_when_it_is_orphaned(self):
        for restarts in ([], [restart(30)]):
            report = self.simulate(
                BASE, restarts, driver(queue=B, delete_at=10), child("exec", cpu=10, app_id="s"),
                pod("exec", 10, app_id="s", meta={"ownerReferences": []}, at=5))
            self.assertEqual(where(report)["exec"], ("driver", B))

    def test_a_waiting_pods_own_record_does_too(self):
        condition = {"type": "monoq.dev/QueueAssigned", "status": "True",
                     "message": json.dumps({"application": "top", "queue": B})}
        report = self.simulate(BASE, child("a", app_id="s", status={"conditions": [condition]}))
        self.assertEqual(where(report), {"a": ("top", B)})


class ReusedNames(Case):
    def test_a_job_that_is_made_again_is_new_even_while_the_old_pods_stop(self):
        for restarts in ([], [restart(105)], [restart(115)]):
            report = self.simulate(
                BASE, restarts, job("train", 1, queue=A, delete_at=100,
                                    annotations={"sim.monoq.dev/stuck-for": "60s"}),
                job("train", 1, queue=B, at=110))
            self.assertEqual((report.fate("train"), report.starts("train")),
                             ({"Deleted": 1, B: 1}, [0, 110]))
            self.assertEqual(report.application("train")["queue"], B)

    def test_it_counts_as_its_own_user(self):
        rules = [{"name": "user", "create": True}]
        for make in (lambda **fields: job("train", 1, **fields),
                     lambda **fields: pod("train", **fields)):
            report = self.simulate(node("n"), queues(rules=rules),
                                   make(user="alice", delete_at=100, **GRACELESS),
                                   make(user="bob", at=110))
            self.assertFates(report, train={"Deleted": 1, "root.bob": 1})

    def test_a_record_of_the_first_release_still_binds_the_owners_other_pods(self):
        owner = owned_by("ReplicaSet", "web")
        report = self.simulate(
            BASE, pod("old", meta=owner, nodeName="n",
                      annotations=record(application="web", queue=B, user="u")),
            pod("new", meta=owner, at=5),
            pod("namesake", meta=owned_by("ReplicaSet", "web", "other"), at=5))
        self.assertEqual(where(report),
                         {"old": ("web", B), "new": ("web", B), "namesake": ("web", A)})

    def test_the_owners_uid_outlives_a_restart(self):
        def rules(path):
            return queues(queue("default"), queue("b"), rules=[{"name": "fixed", "value": path}])
        report = self.simulate(
            node("n"), config_map(rules(B)), driver(), child("first", app_id="s", at=1),
            config_map(rules(A), at=50), restart(60), child("second", app_id="s", at=70))
        self.assertEqual(where(report), dict.fromkeys(["driver", "first", "second"], ("driver", B)))

    def test_an_application_object_still_takes_the_job_of_its_name(self):
        report = self.simulate(BASE, application("etl", B), job("etl", 1, delete_at=9, **GRACELESS),
                               job("etl", 1, at=10))
        self.assertFates(report, etl={"Deleted": 1, B: 1})

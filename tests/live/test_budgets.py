"""Neither a disruption budget nor a grace period keeps borrowed quota from its owner."""
from control_plane import wait_for
from guarded import Guarded
from live import condition
from manifests import budget, node, pod

CONF = """budget_patience = "2s";
          queues = ({ name = "owner"; guaranteed = "cpu=4"; preemption = { delay = "1s"; }; },
                    { name = "guest"; guaranteed = "cpu=4"; });"""


class Borrowers(Guarded):
    def setUp(self):
        super().setUp()
        self.configure(CONF)
        self.start_alone()
        self.apply(node("n", 8))

    def borrow(self, **fields):
        self.apply(pod("guest", 8, queue="root.guest", labels={"app": "guest"}, **fields))
        self.await_nodes("guest", "n")
        self.plane.request("PATCH", f"/api/v1/namespaces/{self.ns}/pods/guest/status", {"status": {
            "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})

    def guard(self, name, available):
        made = budget("guest", available)
        made["metadata"]["name"] = name
        self.apply(made)
        self.kubectl("wait", "--for=jsonpath={.status.currentHealthy}=1", f"pdb/{name}")

    def reclaim(self):
        """Returns the borrowing pod's object, read while the pod was stopping."""
        self.apply(pod("back", 4, queue="root.owner"))
        self.await_value(lambda: self.pods("guest")[0]["metadata"].get(
            "deletionGracePeriodSeconds"), 30)
        victim, = self.pods("guest")
        wait_for(lambda: self.events("Preempted"), "the Event")
        self.start_kubelet()
        self.await_fates("", "root.owner")
        return victim

    def assertOverridden(self, victim):
        target = condition(victim, "DisruptionTarget")
        self.assertEqual((target["status"], target["reason"]), ("True", "PreemptionByScheduler"))
        event, = wait_for(lambda: self.events("BudgetOverridden"), "the Event")
        self.assertEqual(event["involvedObject"]["name"], "guest")
        self.assertIn("by 2s and no more", event["message"])
        self.assertEqual(self.events("EvictionRefused"), [])

    def test_a_pod_is_deleted_in_spite_of_its_budget(self):
        self.borrow(terminationGracePeriodSeconds=10**7)
        self.guard("all", 1)
        self.assertOverridden(self.reclaim())

    def test_and_in_spite_of_two_that_would_each_let_it_go(self):
        self.borrow()
        self.guard("first", 0)
        self.guard("second", 0)
        self.assertOverridden(self.reclaim())

    def test_an_eviction_shortens_a_long_grace_period(self):
        self.borrow(terminationGracePeriodSeconds=10**7)
        self.assertEqual(condition(self.reclaim(), "DisruptionTarget")["reason"],
                         "EvictionByEvictionAPI")
        self.assertEqual(self.events("BudgetOverridden"), [])

    def test_also_that_of_a_pod_that_is_stopping_already(self):
        self.borrow(terminationGracePeriodSeconds=10**7)
        self.guard("all", 1)
        self.kubectl("delete", "pod/guest", "--wait=false")
        self.reclaim()

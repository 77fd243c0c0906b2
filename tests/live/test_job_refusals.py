"""Jobs that the API server does not let monoq patch, as when their operator's webhook objects."""
from control_plane import wait_for
from live import Live
from queued_jobs import QueuedJobs, batch_job


class Refusals(QueuedJobs, Live):
    def setUp(self):
        super().setUp()
        self.set_up_queue(2)
        self.start_kubelet()
        self.gateway = self.open_gateway()
        self.start_behind(self.gateway)

    def refuse(self, name, code):
        self.gateway.rule = lambda each: each.refuse(code) \
            if each.route.endswith(f"/jobs/{name}") else each.forward()

    def submit(self, name, **fields):
        made = batch_job(name, 2, suspend=True)
        made["spec"]["template"]["spec"].update(fields)
        self.apply(made)

    def test_a_job_that_cannot_be_resumed_gives_up_its_room(self):
        self.refuse("stuck", 500)
        self.submit("stuck")
        wait_for(lambda: "stuck" in self.told("SchedulerError"), "the refusal to be told", 45)
        self.submit("next")
        self.await_fates("next", *["root.q"] * 2)
        self.gateway.rule = lambda each: each.forward()
        self.finish_pods("next")
        wait_for(lambda: self.pods("stuck"), "the job to be resumed", 60)

    def test_a_job_that_cannot_be_suspended_is_evicted(self):
        self.submit("low")
        self.await_fates("low", *["root.q"] * 2)
        self.refuse("low", 403)
        self.submit("urgent", priorityClassName="high")
        wait_for(lambda: self.pods("urgent"), "the preemptor to be resumed", 90)
        self.await_fates("urgent", *["root.q"] * 2)

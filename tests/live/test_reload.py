"""Changing the configuration while running."""
import signal

from control_plane import wait_for
from live import Live
from manifests import config_map, node, pod, queue, queues

A = "root.default"


def limit(cpu):
    return f'queues = ({{ name = "default"; max = "cpu={cpu}"; }});'


class Reload(Live):
    def setUp(self):
        super().setUp()
        self.apply(node("n"), [pod(f"p{i}") for i in range(4)])

    def await_running(self, count):
        self.await_fates("p", *[A] * count, *["OverQuota"] * (4 - count))

    def test_a_config_map(self):
        def edit(*args):
            self.apply(config_map(queues(queue("default", *args)), "yunikorn-configs", ns="monoq"))
        edit(1)
        scheduler = self.start()
        self.await_running(1)
        edit(2)
        self.await_running(2)
        edit(4, 5)
        scheduler.await_log("the previous one stays in force")
        event = wait_for(lambda: [e for e in self.events("InvalidConfiguration", "monoq")
                                  if "cpu 5 is above the max" in e["message"]], "an Event")[0]
        self.assertEqual(event["involvedObject"]["name"], "yunikorn-configs")
        self.assertRegex(scheduler.log(), r"ConfigMap yunikorn-configs: queues.yaml:\d+: ")
        self.await_running(2)
        self.apply(config_map(queues(queue("default", 3)), ns="monoq"))
        self.await_running(3)

    def test_a_bad_config_map_at_the_start_does_not_open_every_queue(self):
        self.apply(config_map("queues = (", ns="monoq"))
        scheduler = self.start(ready=False)
        scheduler.await_log("nothing is scheduled until it is corrected")
        self.assertFalse(scheduler.is_ready())
        self.await_fates("p", *["untold"] * 4)
        self.apply(config_map(limit(2), ns="monoq"))
        self.await_running(2)

    def test_files_as_a_kubelet_mounts_them(self):
        mount = self.plane.folder / self.ns

        def swap(version, text):
            (mount / f"..{version}").mkdir(parents=True)
            (mount / f"..{version}/monoq.conf").write_text(text)
            (mount / "..new").symlink_to(f"..{version}")
            (mount / "..new").rename(mount / "..data")
        swap(1, limit(1))
        (mount / "monoq.conf").symlink_to("..data/monoq.conf")
        scheduler = self.start("--config", mount)
        self.await_running(1)
        swap(2, limit(2))
        self.await_running(2)
        (mount / "monoq.conf").write_text("")
        scheduler.await_log("monoq.conf: is empty")
        scheduler.process.send_signal(signal.SIGHUP)
        scheduler.await_log("monoq.conf: is empty", times=2)
        self.await_running(2)
        (mount / "monoq.conf").write_text(limit(3))
        self.await_running(3)

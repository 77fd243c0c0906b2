"""Backlogs of unlike pods, of which freed room or quota wakes only those that it can help."""
import random

from harness import Case, seeds
from manifests import HOST, REQUIRED, ZONE, job, node, pod

PATIENT = 'overtake_patience = "24h";'


def sized(name, millicores, mebibytes=1, **fields):
    requests = {"cpu": f"{millicores}m", "memory": f"{mebibytes}Mi"}
    return pod(name, container={"resources": {"requests": requests}}, **fields)


def first_fit(tasks, room, most):
    """When each starts, if after every change all that wait are tried, oldest first."""
    starts, running = {}, []
    moments = {at for _, at, _, _ in tasks}
    while moments:
        moments.remove(now := min(moments))
        running = [(end, size) for end, size in running if end > now]
        for name, at, seconds, size in tasks:
            used = [sum(amounts) for amounts in zip(size, *(other for _, other in running))]
            if name not in starts and at <= now and len(running) < most and all(
                    amount <= whole for amount, whole in zip(used, room)):
                starts[name] = now
                running.append((now + seconds, size))
                moments.add(now + seconds)
    return starts


def apart(name):
    return {"podAntiAffinity": {REQUIRED: [
        {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": ZONE}]}}


class Waitlists(Case):
    def test_unlike_pods_start_as_if_all_were_tried_at_each_change(self):
        limits = {"room": (16, "", 110), "quota": (64, 'max = "cpu=16,memory=64Gi";', 110),
                  "places": (16, "max_applications = 4;", 4)}
        for seed in seeds(2):
            draw = random.Random(seed)
            tasks = [(f"p{i:03}", 1 + i // 10, draw.randint(5, 60),
                      (draw.randint(100, 9000), draw.randint(100, 40000))) for i in range(150)]
            pods = [sized(name, *size, at=at, run_for=seconds, queue="q")
                    for name, at, seconds, size in tasks]
            for limit, (cpu, setting, most) in limits.items():
                with self.subTest(seed=seed, limit=limit):
                    report = self.simulate(
                        node("n", cpu, room={"memory": f"{4 * cpu}Gi"}), pods,
                        conf=PATIENT + f'queues = ({{ name = "q"; {setting} }});')
                    self.assertEqual({p["name"]: p["bound_s"] for p in report.json["pods"]},
                                     first_fit(tasks, (16000, 65536), most))

    def test_each_pod_that_is_asked_about_names_the_reservation_in_its_way(self):
        """The room is freed after they have come, and only the first few are told at once."""
        small = [sized(f"small-{i:02}", 1000 + i, at=2) for i in range(30)]
        report = self.simulate(node("n", 8), job("long", 1, 6, run_for=9000),
                               job("short", 1, 2, run_for=100), pod("large", 8, at=1), small,
                               conf='overtake_patience = "10s";', until="200s")
        for i in range(30):
            self.assertIn("large", report.message(f"small-{i:02}"))
        told = self.monoq("explain", "pod/small-29", "--until", "200s", "-f", "in.yaml",
                          "-f", "monoq.conf").stdout
        self.assertIn("large", told)

    def test_a_pod_that_leaves_opens_the_other_nodes_of_its_zone(self):
        """Its own node is too small, and its anti-affinity may be the last of its kind."""
        nodes = [node("small", 1, {ZONE: "a"}), node("large", 8, {ZONE: "a"})]
        for own, theirs in ((apart("old"), {}), ({}, apart("new"))):
            report = self.simulate(
                nodes, pod("old", labels={"app": "old"}, nodeSelector={HOST: "small"},
                           affinity=theirs, delete_at=100),
                pod("new", 4, labels={"app": "new"}, affinity=own, at=1))
            self.assertEqual(len(report.starts("new")), 1)
            self.assertGreaterEqual(report.starts("new")[0], 100)

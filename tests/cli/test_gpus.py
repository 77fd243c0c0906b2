"""Packing accelerators, and counting those that are stranded."""
import device_manifests as dra
from kueue_manifests import cluster_queue, group, kueue, via
from manifests import SOURCE, ZONE, deployment, job, node, pod, restart
from manual import files_of
from rest import lines, samples
from serving import Serving
from topology_manifests import QUEUE, wishes

GPU = "nvidia.com/gpu"


def gpus(count, cpu=1, name=GPU):
    return {"container": {"resources": {"limits": {"cpu": str(cpu), name: str(count)}}}}


def machine(name, count=8, cpu=64, labels=None, resource=GPU, **more):
    return node(name, cpu, labels, room={resource: str(count)}, **more)


def model(name):
    return {"model": name}


class Packing(Serving):
    def test_only_accelerators_are_packed(self):
        packed = ["amd.com/gpu", "google.com/tpu", "habana.ai/gaudi", "aws.amazon.com/neuron",
                  "gpu.intel.com/i915", "huawei.com/Ascend910", "nvidia.com/mig-1g.10gb",
                  "nvidia.com/gpu.shared", "nvidia.com/GA102GL_A10", "xilinx.com/u250",
                  "acme.com/named"]
        spread = ["vpc.amazonaws.com/pod-eni", "devices.kubevirt.io/kvm", "rdma/hca",
                  "nvidia.com/gpumem", "volcano.sh/vgpu-cores", "nvidia.com/hostdev",
                  "gpu.intel.com/millicores", "example.com/licence", "example.com/output"]
        report = self.simulate([
            [[machine(f"{i}-{n}", labels=model(f"m{i}"), resource=name) for n in "ab"],
             job(f"j{i}", 4, nodeSelector=model(f"m{i}"), **gpus(1, name=name))]
            for i, name in enumerate(packed + spread)],
            conf='nodes = { accelerators = ["acme.com/named"]; };')
        used = {name: len(report.nodes(f"j{i}")) for i, name in enumerate(packed + spread)}
        self.assertEqual(used, {**dict.fromkeys(packed, 1), **dict.fromkeys(spread, 2)})

    def test_cpu_cannot_be_named_an_accelerator(self):
        conf = self.write("monoq.conf", 'nodes = { accelerators = ["cpu"]; };')
        done = self.monoq("validate", conf, status=1)
        self.assertRegex(done.stdout + done.stderr, r"conf:1.*accelerators.*no extended resource")

    def test_a_pod_goes_where_it_leaves_cpu_for_the_other_gpus(self):
        for cpu, expected in [(4, "lean"), (15, "rich")]:
            report = self.simulate(machine("lean", 4, 16), machine("rich", 8, 128),
                                   pod("usual", nodeName="rich", **gpus(1, 4)),
                                   pod("p", at=5, **gpus(1, cpu)))
            self.assertEqual(report.nodes("p"), {expected: 1})

    def test_a_scarce_model_is_kept_for_pods_that_run_or_wait_even_after_a_restart(self):
        nodes = [machine("a-rare", labels=model("h")), machine("b", labels=model("t"))]
        picky = {"nodeSelector": model("h"), **gpus(1)}
        held = 'queues = ({ name = "full"; max = "cpu=0"; }, { name = "default"; });'
        whole = {"own_labels": {"monoq.dev/queue": "root.full", "monoq.dev/gang": "true"}}
        for cause, expected in [(pod("runs", **picky), "b"),
                                (pod("waits", queue="root.full", **picky), "b"),
                                (job("suspended", 2, **whole, **picky), "b"),
                                (pod("ended", run_for=5, **picky), "a-rare")]:
            later = [pod(f"any-{i}", queue="root.default", at=10 + 20 * i, **gpus(1))
                     for i in range(2)]
            report = self.simulate(nodes, cause, restart(20), later, conf=held)
            self.assertEqual([report.nodes(f"any-{i}") for i in range(2)], [{expected: 1}] * 2)

    def test_claimed_devices_are_packed_and_a_model_that_claims_select_is_kept(self):
        rare = dra.request(1, f"{dra.ATTRIBUTES}.model == 'rare'")
        world = [dra.device_class(), dra.gpu_node("a-rare", 4, model="rare"), node("plain"),
                 dra.gpu_node("b", 4), dra.gpu_node("c", 4), dra.claim_template("any"),
                 dra.claim_template("rare", rare), pod("picky", **dra.from_template("rare")),
                 job("small", 3, at=10, **dra.from_template("any")), job("web", 3, at=10)]
        report = self.simulate(world, restart(5))
        self.assertEqual([report.nodes(name) for name in ("picky", "small", "web")],
                         [{"a-rare": 1}, {"b": 3}, {"plain": 3}])
        api = self.serve(world, pod("hog", 29, nodeName="b", at=20))
        self.assertEqual(api.ask("/api/v1/summary")["stranded"], {dra.GPU: {"cpu": "1"}})

    def test_a_class_of_devices_is_packed_unless_its_name_says_otherwise(self):
        for name, used in [("a100", 1), ("high-memory.gpu.example.net", 1), ("rdma.example", 2)]:
            report = self.simulate(dra.device_class(name), [dra.gpu_node(n, 4) for n in "ab"],
                                   dra.claim_template("t", dra.request(of=name)),
                                   job("j", 4, **dra.from_template("t")))
            self.assertEqual(len(report.nodes("j")), used, name)

    def test_the_members_of_a_job_are_packed_too(self):
        report = self.simulate([machine(name) for name in "abc"],
                               pod("one", nodeName="c", **gpus(2)),
                               job("train", 5, own_labels={"monoq.dev/gang": "true"}, **gpus(2)))
        self.assertEqual(report.nodes("train"), {"c": 3, "a": 2})

    def test_a_service_takes_a_second_node_but_no_third(self):
        nodes = [machine(name) for name in "abc"]
        for conf, used in [(None, 2), ('nodes = { policy = "binpacking"; };', 1)]:
            report = self.simulate(nodes, deployment("serve", 6, **gpus(1)), conf=conf)
            self.assertEqual(len(report.nodes("serve")), used)

    def test_preferences_come_before_packing_and_the_spread_of_replicas_after(self):
        soft = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": {"app": "soft"}}}
        report = self.simulate(
            [machine(f"gpu-{zone}", labels={ZONE: zone}) for zone in "xyz"],
            [node(name, 8, {ZONE: name[0]}) for name in ("x1", "x2", "y1")],
            job("soft", 3, topologySpreadConstraints=[soft], **gpus(1)), deployment("web", 4))
        self.assertEqual(len(report.nodes("soft")), 3)
        self.assertEqual(report.nodes("web"), {"x1": 1, "x2": 1, "y1": 2})

    def test_a_pod_that_the_best_nodes_refuse_gets_the_next_best(self):
        port = {"ports": [{"containerPort": 80, "hostPort": 80}]}
        nodes = [machine(f"n{count:02}", count) for count in range(2, 14)]
        report = self.simulate(nodes,
                               job("one-each", 11, container={**gpus(1)["container"], **port}))
        self.assertEqual(sorted(report.nodes("one-each")), [f"n{n:02}" for n in range(2, 13)])

    def test_many_different_pods_are_still_packed(self):
        nodes = [machine(f"n{i:02}", labels={"n": str(i)}) for i in range(30)]
        unlike = [pod(f"p{i}", tolerations=[{"key": f"k{i}", "operator": "Exists"}], at=i,
                      **gpus(1, f"{1000 + i}m")) for i in range(160)]
        report = self.simulate(nodes, unlike, job("whole", 10, at=200, **gpus(8)))
        self.assertEqual(len(report.nodes("whole")), 10)


class Moves(Serving):
    def test_spreading_scatters_gpus_only_if_its_threshold_names_them(self):
        world = [machine("a", cpu=8), machine("b", cpu=8), machine("c", cpu=8, at=100),
                 deployment("serve", 12, **gpus(1))]
        for conf, scatters in [('spread = "cpu=70";', False), ("duplicates = true;", False),
                               (f'spread = "{GPU}=70";', True)]:
            report = self.simulate(world, conf=f"rebalance = {{ {conf} }};", until="1h")
            self.assertEqual("c" in report.nodes("serve"), scatters, conf)
        api = self.serve(world, conf='rebalance = { spread = "cpu=70"; };', until="1h")
        self.assertIn("would scatter or strand accelerators",
                      " ".join(lines(api.ask("/api/v1/explain/rebalance"))))

    def test_packing_moves_keep_pods_without_gpus_off_the_cpu_that_gpus_need(self):
        def nodes_of_web(free):
            return self.simulate(
                node("plain", 16), deployment("web", 2, 1), machine("gpu", 1 + free, 8, at=9),
                pod("train", at=9, **gpus(1, 4)), until="1h",
                conf='rebalance = { pack = "cpu=30"; };').nodes("web")
        self.assertEqual(nodes_of_web(1), {"plain": 2})
        self.assertEqual(nodes_of_web(0), {"gpu": 2})


class Topology(Serving):
    @staticmethod
    def racks(**rooms):
        """Names such as a1, in rack a. Their order by name is not that of their racks."""
        return [node(name[::-1], cpu, {"block": "b", "rack": name[0]})
                for name, cpu in rooms.items()]

    def test_a_single_pod_fills_the_smallest_gap(self):
        nodes = self.racks(a1=2, a2=9, b1=3, b2=4, c1=2, c2=6)
        for annotations, expected in [({}, "1c"), (wishes(unconstrained_topology="true"), "1c"),
                                      (wishes(required_topology="rack"), "1b"),
                                      (wishes(preferred_topology="block"), "1b")]:
            report = self.simulate(QUEUE, nodes, pod("p", labels=via("q"), annotations=annotations),
                                   job("j", 1, own_labels=via("q"), annotations=annotations, at=9))
            self.assertEqual([report.nodes(name) for name in "pj"], [{expected: 1}] * 2)

    def test_replicas_share_a_rack_and_only_on_request_a_node(self):
        nodes = [machine(f"{i}{rack}", 4, labels={"block": "b", "rack": rack})
                 for rack in "ab" for i in (1, 2)]
        queue = [QUEUE[:2], cluster_queue("q", group(t=99), group(GPU, gpus=99)),
                 kueue("ResourceFlavor", "gpus", topologyName="t")]
        for annotations, expected in [({}, {"1a": 3, "2a": 1}),
                                      (wishes(unconstrained_topology="true"), {"1a": 4})]:
            report = self.simulate(queue, nodes, deployment(
                "serve", 4, labels=via("q"), annotations=annotations, **gpus(1)))
            self.assertEqual(report.nodes("serve"), expected)


class Stranded(Serving):
    def test_an_empty_node_strands_what_its_cpu_cannot_serve(self):
        [(name, text)] = files_of(SOURCE / "docs/gpus.md")
        said = self.monoq("explain", "node/gpu-2", "-f", SOURCE / "examples/gpu-nodes",
                          "-f", self.write(name, text)).stdout
        self.assertIn("2 of the 8 free", said)

    def test_explain_the_api_and_the_metrics_agree(self):
        api = self.serve(
            machine("no-cpu", cpu=8), machine("pieces"), machine("empty", labels=model("x")),
            machine("small", 2), machine("cordoned", spec={"unschedulable": True}), node("plain"),
            machine("unwanted", resource="amd.com/gpu"),
            pod("hog", 6, nodeName="no-cpu"), pod("one", nodeName="no-cpu", **gpus(1, 2)),
            pod("three", nodeName="pieces", **gpus(3, 2)))
        # Of the demand, a quarter is for one GPU and the rest for three.
        self.assertEqual({n["name"]: n["stranded"] for n in api.ask("/api/v1/nodes")["items"]}, {
            "no-cpu": {GPU: {"cpu": "7"}}, "pieces": {GPU: {"size": "1500m"}},
            "empty": {GPU: {"size": "1500m"}}, "small": {GPU: {}}, "plain": {},
            "cordoned": {GPU: {"node_rules": "8"}}, "unwanted": {"amd.com/gpu": {}}})
        self.assertEqual(api.ask("/api/v1/summary")["stranded"],
                         {GPU: {"cpu": "7", "size": "3", "node_rules": "8"}, "amd.com/gpu": {}})
        found = samples(api.ask("/metrics"))
        self.assertEqual(
            [found[f'monoq_stranded_accelerators{{resource="{GPU}",cause="{cause}"}}']
             for cause in ("cpu", "memory", "size", "node_rules")], [7, 0, 3, 8])
        for name, text in [("no-cpu", "7 of the 7 free are stranded.*7 by cpu"),
                           ("pieces", "1.5 of the 5 free are stranded.*1.5 by size"),
                           ("cordoned", "8 by the node's labels, taints or cordon"),
                           ("small", "none of the 2 free is stranded"), ("plain", "^$")]:
            said = lines(api.ask(f"/api/v1/explain/node/{name}"), "Stranded accelerators")
            self.assertRegex(" ".join(said), text)

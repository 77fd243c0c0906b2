"""Two replicas schedule a busy cluster while everything around them fails. Its history is then
audited, and the leader's memory must have stayed flat."""
import argparse
import base64
import itertools
import json
import os
import random
import shutil
import signal
import ssl
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from busy_cluster import CONF, NAMESPACE, QUEUES, Kubelets, Teams, cluster
from control_plane import ControlPlane, collection, wait_for
from etcd_history import SERVER_FLAGS, EtcdHistory
from history_audit import Audit
from live import install_crds
from manifests import MONOQ, SOURCE, pod
from replicas import SECRET, UNREACHABLE, Replicas

RESOURCES = ("pods", "jobs", "minions", "resourceclaims", "resourceslices", "deployments",
             "monoq.dev/applications", "events")
DEFINITIONS = "applications.monoq.dev", "workloads.kueue.x-k8s.io"
PATIENCE_SECONDS, DRAIN_SECONDS = 120, 300
GROWTH_MAX = {"heap_kib": 1024, "rss_kib": 4096, "descriptors": 2}


class Faults:
    """Each one returns once it has been seen to take effect, and has been undone."""

    def __init__(self, plane, replicas, history):
        self.plane, self.replicas, self.history = plane, replicas, history
        self.definitions = itertools.cycle(DEFINITIONS)
        # A leader must outlive the first four. The others may cost it the Lease.
        self.mild = [self.expire_watches, self.remove_definition, self.rotate_certificate,
                     self.pause_controllers]
        self.all = [*self.mild, self.kill_leader, self.pause_leader, self.restart_api_server,
                    self.restart_etcd]

    def kill_leader(self):
        process = self.replicas.leader().process
        process.kill()
        process.wait()

    def pause_leader(self):
        leader = self.replicas.leader()
        process, leader.is_paused = leader.process, True
        process.send_signal(signal.SIGSTOP)
        try:
            self.replicas.leader()
            time.sleep(3)  # The room that it saw free is given away.
        finally:
            process.send_signal(signal.SIGCONT)
            leader.is_paused = False
        assert process.wait(PATIENCE_SECONDS) == 1

    def pause_controllers(self):
        """Admitted jobs get no pods, and pods no claims. Afterwards all come at once."""
        process = self.plane.processes["kube-controller-manager"]
        process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(10)
        finally:
            process.send_signal(signal.SIGCONT)

    def restart_api_server(self):
        self.plane.stop("kube-apiserver")
        self.plane.start_api_server()
        self.wake_controllers()

    def restart_etcd(self):
        self.plane.stop("etcd")
        time.sleep(3)
        self.plane.start_etcd()
        wait_for(self.plane.is_ready, "etcd", PATIENCE_SECONDS)
        self.wake_controllers()

    def wake_controllers(self):
        """After a few broken watches they back off for up to a minute each time. The cluster would
        then stand idle for half of the run, whatever monoq did."""
        self.plane.restart_controllers()

    def write_to_etcd(self):
        with suppress(*UNREACHABLE):
            return self.plane.etcd_call("put", key="/soak", value="")

    def has_expired(self, version):
        with suppress(*UNREACHABLE):
            return b'"code":410' in self.plane.request(
                "GET", f"/api/v1/namespaces/default/pods?watch=1&timeoutSeconds=1"
                       f"&resourceVersion={version}")

    def expire_watches(self):
        """etcd moves on and is compacted while the API server is cut off from it. The server then
        fills its caches anew, ends all watches, and refuses to resume them."""
        server = self.plane.processes["kube-apiserver"]
        server.send_signal(signal.SIGSTOP)
        try:
            self.plane.stop("etcd")
            self.plane.start_etcd()
            newest = int(wait_for(self.write_to_etcd, "etcd")["header"]["revision"]) - 1
            wait_for(self.write_to_etcd, "etcd")
            self.history.compact()
        finally:
            server.send_signal(signal.SIGCONT)
        wait_for(lambda: self.has_expired(newest), "the watches to expire", PATIENCE_SECONDS)
        self.wake_controllers()

    def remove_definition(self):
        self.plane.kubectl("delete", "crd", next(self.definitions))
        time.sleep(5)
        install_crds(self.plane, "--kueue")

    def trust(self, *certificates):
        bundle = base64.b64encode("".join(certificates).encode()).decode()
        patch = [{"op": "add", "path": f"/webhooks/{i}/clientConfig/caBundle", "value": bundle}
                 for i in range(2)]
        for kind in "mutating", "validating":
            self.plane.kubectl("patch", f"{kind}webhookconfiguration/monoq", "--type=json", "-p",
                               json.dumps(patch))

    def is_served(self, certificate):
        with suppress(OSError):
            return all(ssl.get_server_certificate(("127.0.0.1", port), timeout=10) == certificate
                       for each in self.replicas.running()
                       for port in (each.api.port, each.webhook_port))

    def webhook_answers(self):
        probe = pod("probe", ns=NAMESPACE, queue="root.serving")
        with suppress(*UNREACHABLE):
            return "annotations" in self.plane.call("POST", collection(probe) + "?dryRun=All",
                                                    probe)["metadata"]

    def rotate_certificate(self):
        self.plane.openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                           "-nodes", "-subj", "/CN=monoq", "-addext", "subjectAltName=IP:127.0.0.1",
                           "-keyout", "next.key", "-out", "next.crt")
        new, key = ((self.plane.folder / f"next.{part}").read_text() for part in ("crt", "key"))
        self.trust((self.replicas.folder / "ca.crt").read_text(), new)
        self.plane.call("PATCH", SECRET,
                        {"stringData": {"ca.crt": new, "tls.crt": new, "tls.key": key}})
        self.replicas.mount_secret()
        wait_for(lambda: self.is_served(new), "the new certificate", PATIENCE_SECONDS)
        self.trust(new)
        self.replicas.service.cut_all()

    def await_recovery(self):
        wait_for(lambda: sum(bool(each.get("/readyz")) for each in self.replicas.running()) == 2,
                 "two ready replicas", PATIENCE_SECONDS)
        self.replicas.leader()
        wait_for(self.webhook_answers, "the webhook", PATIENCE_SECONDS)


class Memory(threading.Thread):
    def __init__(self, replicas, history):
        super().__init__(daemon=True)
        self.replicas, self.history = replicas, history
        self.stopping, self.terms = threading.Event(), {}
        self.start()

    def sample(self, replica):
        process, metrics = replica.process, replica.metrics()
        if metrics.get("monoq_leader"):
            status = Path(f"/proc/{process.pid}/status").read_text()
            self.terms.setdefault(process, []).append({
                "at": round(self.history.now()),
                "heap_kib": round(metrics["monoq_heap_bytes"] / 1024),
                "rss_kib": int(status.split("VmRSS:")[1].split()[0]),
                "descriptors": len(os.listdir(f"/proc/{process.pid}/fd"))})

    def run(self):
        while not self.stopping.wait(1):
            for replica in self.replicas.running():
                with suppress(OSError, IndexError):  # It has just exited.
                    self.sample(replica)

    def stop(self):
        self.stopping.set()
        self.join()

    def longest_term(self):
        return max(self.terms.values(), key=len)

    def figures(self):
        """Compares the second fifth of the longest term with the last. The lower quartile of each
        counts, since single samples catch a burst, or a moment without connections."""
        samples = self.longest_term()
        fifth = max(len(samples) // 5, 1)
        return {"term_s": samples[-1]["at"] - samples[0]["at"], **{
            key: [sorted(each[key] for each in part)[len(part) // 4]
                  for part in (samples[fifth:2 * fifth], samples[-fifth:])] for key in GROWTH_MAX}}


def inflict(faults, history, dice, seconds):
    """The second half has only mild faults, so that one leader lasts long enough to show a leak."""
    counts = Counter()
    for choices in faults.all, faults.mild:
        end = history.now() + seconds / 2
        for fault in (each for _ in itertools.count()
                      for each in dice.sample(choices, len(choices))):
            if history.now() > end and len(counts) == len(faults.all):
                break
            time.sleep(dice.uniform(2, 10))
            began = history.now()
            fault()
            faults.await_recovery()
            counts[fault.__name__] += 1
            print(f"{began:6.0f} s: {fault.__name__}, over after {history.now() - began:.0f} s",
                  flush=True)
    return counts


def drain(teams, history):
    """What is left after this is for the audit to find."""
    teams.submits = False
    with suppress(AssertionError):
        wait_for(lambda: not teams.work and not any(
            each["metadata"].get("namespace") == NAMESPACE
            for each in list(history.objects.values())), "", DRAIN_SECONDS)
    history.catch_up()
    return [f"{kind} {name} is left" for (kind, name), each in list(history.objects.items())
            if each["metadata"].get("namespace") == NAMESPACE]


def judge(audit, memory, exits, counts, seconds):
    figures = audit.figures()
    print(json.dumps({"faults": counts, **figures, "exits": Counter(exits), **memory}))
    problems = [f"{kind}: {text}" for kind, text in audit.findings]
    problems += [f"the run has no {name}" for name, count in figures.items() if not count]
    problems += [f"{key} grew from {memory[key][0]} to {memory[key][1]}"
                 for key, most in GROWTH_MAX.items() if memory[key][1] - memory[key][0] > most]
    if memory["term_s"] < seconds / 4:
        problems.append("no leader lasted long enough to judge its memory")
    # A replica exits with 1 when it has lost its Lease.
    if set(exits) - {0, 1, -9} or exits.count(-9) != counts["kill_leader"]:
        problems.append(f"a replica crashed; the exits were {exits}")
    return problems


def keep_logs(folder, output):
    for log in folder.glob("*.log"):
        shutil.copy(log, output)


def soak(seconds, seed, output):
    with ExitStack() as stack:
        plane = stack.enter_context(closing(ControlPlane(True, SERVER_FLAGS)))
        history = stack.enter_context(closing(EtcdHistory(plane, RESOURCES,
                                                          output / "history.jsonl")))
        install_crds(plane, "--kueue")
        plane.create(cluster())
        (plane.folder / "monoq.conf").write_text(CONF)
        replicas = Replicas(plane, {"soak": MONOQ}, interval=0.5)
        replicas.install(SOURCE / "deploy/chart", "--set=image.tag=soak", "--set-file",
                         f"config={plane.folder / 'monoq.conf'}")
        exits = []
        stack.callback(keep_logs, replicas.folder, output)
        stack.callback(lambda: exits.extend(replicas.close()))
        faults = Faults(plane, replicas, history)
        faults.await_recovery()
        teams, memory = Teams(plane, history, seed), Memory(replicas, history)
        stack.callback(memory.stop)
        for actor in teams, Kubelets(plane, history):
            actor.start()
            stack.callback(actor.stop)
        counts = inflict(faults, history, random.Random(seed), seconds)
        memory.stop()  # An empty cluster would hide a leak.
        (output / "memory.jsonl").write_text("".join(
            json.dumps(each) + "\n" for each in memory.longest_term()))
        left = drain(teams, history)
    return left + judge(Audit(QUEUES, history.changes()), memory.figures(), exits, counts, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6),
                        help="chooses the work and the order of the faults")
    parser.add_argument("--output", type=Path, default=Path("soak-faults-output"),
                        help="the folder for the history, memory and the replicas' logs")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that all processes are ended.
    args.output.mkdir(exist_ok=True)
    for stale in args.output.glob("monoq-*.log"):
        stale.unlink()
    print(f"seed {args.seed}; the history and the logs go to {args.output}", flush=True)
    sys.exit("\n".join(soak(args.minutes * 60, args.seed, args.output)) or 0)


if __name__ == "__main__":
    main()

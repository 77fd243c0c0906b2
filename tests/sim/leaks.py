"""No route tells a tenant a name from another namespace.  Usage: leaks.py PROGRAM [FIRST:END]

It asks every route of openapi.json about everything that an administrator can see, in one written
cluster and in seeded ones. The program is monoq with tenant.c.
"""
import itertools
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import quote

from manifests import config_map, deployment, flatten, job, namespace, node, pod, queues
from rest import OPENAPI, Api, documents
from search import scenario

QUERIES = {"/api/v1/decisions": ["?jobs=true"], "/api/v1/timeline": ["?state=backfill"],
           "/api/v1/queues": ["?order=fullest"], "/api/v1/pods": ["?node=n1"],
           "/api/v1/racks": ["?resource=cpu"],
           "/ws/v1/partition/{partition}/queue/{queue}": ["?subtree"]}
# These say nothing of any namespace's work, even to an administrator. A new route that is not
# listed here must show an administrator something hidden, or its check would prove nothing.
IMPERSONAL = {"/", "/{file}", "/healthz", "/readyz", "/api/v1/ping", "/api/v1/summary",
              "/api/v1/nodes", "/api/v1/racks", "/api/v1/try", "/ws/v1/clusters",
              "/ws/v1/partitions", "/ws/v1/config", "/ws/v1/validate-conf", "/ws/v1/history/apps",
              "/ws/v1/history/containers", "/ws/v1/scheduler/healthcheck",
              "/ws/v1/scheduler/node-utilizations", "/ws/v1/partition/{partition}/placementrules"}
CONF = """placement = ({rule = "provided";}, {rule = "user"; create = true;});
    trust_user_annotation = true;
    queues = ({name = "shared"; max = "cpu=11";
               limits = ({users = ["*"]; max = "cpu=11";},
                         {groups = ["dev", "hidden-group"]; max = "cpu=11";});});"""


def written_cluster():
    """The other tenant preempts, runs, has a reservation, is backfilled, and waits ahead."""
    def whole(name, cpu, limit, **more):
        return job(name, 1, cpu, {"suspend": True}, terminationGracePeriodSeconds=0, **more,
                   annotations={"monoq.dev/time-limit": limit},
                   own_labels={"monoq.dev/queue": "shared", "monoq.dev/gang": "true"})
    mine = {"ns": "mine", "user": "ann", "groups": ["dev"]}
    theirs = {"ns": "hidden-space", "user": "hidden-user", "groups": ["hidden-group"]}
    return [config_map(CONF), node("n1", 16), node("n2", 1), namespace("mine"),
            namespace("hidden-space"), whole("victim", 8, "1h", **mine),
            deployment("hidden-service", 2, **theirs), pod("hidden-wide", 99, **theirs),
            pod("hidden-urgent", 5, queue="shared", priority=9, at=10, **theirs,
                annotations={"monoq.dev/time-limit": "2h"}),
            whole("hidden-next", 11, "1h", priority=5, at=20, **theirs),
            whole("hidden-quick", 1, "30m", at=400, **theirs),
            whole("quick", 1, "30m", at=400, **mine), pod("wide", 16, **mine),
            deployment("service", 1, 9, queue="shared", at=30, **mine)]


def seeded_cluster(seed):
    """Returns the objects, the tenant, and a pattern for the names that only others have."""
    objects, tenant = flatten(scenario(seed)), ("other", "default")[seed % 2]
    names = [(each["metadata"]["name"], each["metadata"].get("namespace", "default") == tenant)
             for each in objects if re.fullmatch(r"[wjs]\d+", each.get("metadata", {}).get(
                 "name", ""))]
    hidden = {name for name, _ in names} - {name for name, is_own in names if is_own}
    return [namespace(tenant), objects], tenant, rf"\b({'|'.join(hidden or ['hidden-'])})\b"


@contextmanager
def serving(program, objects, until):
    with subprocess.Popen([program, "simulate", "--serve", "127.0.0.1:0", "--until", until, "-"],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          text=True) as process:
        try:
            process.stdin.write(documents(objects))
            process.stdin.close()
            yield next(int(found[1]) for line in process.stderr
                       if (found := re.search(r"http://127\.0\.0\.1:(\d+)", line)))
        finally:
            process.terminate()
    assert process.returncode == 0, f"monoq ended with {process.returncode}"


def fillings(admin):
    """Returns the values to try in paths. Those in one dictionary belong together."""
    pods = {(each["application"], each["reason"]): each for each in admin.items("pods")}
    work = [{"kind": kind, "namespace": each["namespace"], "name": each["name"]}
            for kind, each in [*(("pod", each) for each in pods.values()),
                               *((each["explain_as"], each) for each in admin.items("jobs")),
                               *(("application", each) for each in admin.items("applications"))]]
    work += [{"kind": "deployment", "namespace": "hidden-space", "name": "hidden-service"},
             {"kind": "deployment", "namespace": "mine", "name": "service"}]
    return [work, [{"queue": each["path"]} for each in admin.items("queues")],
            [{"node": name} for name in admin.names("nodes")[:3]],
            [{"state": each} for each in ("active", "rejected", "completed")],
            [{"user": "ann", "group": "dev"}, {"user": "hidden-user", "group": "hidden-group"}],
            [{"partition": "default", "file": "app.js"}]]


def targets(path, choices):
    wanted = set(re.findall(r"{(\w+)}", path))
    found = set()
    for parts in itertools.product(*(each for each in choices if each and wanted & set(each[0]))):
        values = {key: quote(value, safe="") for part in parts for key, value in part.items()}
        if wanted <= set(values):
            found |= {path.format(**values) + query for query in ["", *QUERIES.get(path, [])]}
    return sorted(found)


def sweep(port, name, hidden, paths):
    """Returns the leaks, and the routes that told an administrator a hidden name."""
    admin, tenant = Api(port, "admin"), Api(port, name)
    assert all(each["namespace"] == name for each in tenant.items("pods"))
    bodies = {"/api/v1/try": documents(pod("new", 2, ns=name, queue="shared")),
              "/ws/v1/validate-conf": documents(queues())}
    choices, leaks, telling = fillings(admin), [], set()
    for path in paths:
        method = "POST" if path in bodies else "GET"
        for target in targets(path, choices):
            status, text = tenant.send(method, target, bodies.get(path), {})
            assert status in (200, 400, 403, 404), f"{target}: {status} {text}"
            # A refusal may repeat the question.
            for word in target.split("/") if status != 200 else []:
                text = text.replace(word, "") if re.search(hidden, word) else text
            if leak := re.search(f".{{0,100}}{hidden}.{{0,100}}", text):
                leaks.append(f"{target}: {leak[0]}")
            if path not in telling:
                status, text = admin.send(method, target, bodies.get(path), {})
                telling |= {path} if status == 200 and re.search(hidden, text) else set()
    return leaks, telling


def main(program, seeds="0:4"):
    paths = list(OPENAPI["paths"])
    with serving(program, written_cluster(), "10m") as port:
        faults, telling = sweep(port, "mine", "hidden-", paths)
    faults += [f"{path} tells an administrator nothing that is hidden"
               for path in set(paths) - IMPERSONAL - telling]
    # One of those left out would be asked about each pair of an application and a queue.
    cheap = [path for path in paths if "/application/{name}" not in path]
    for seed in range(*map(int, seeds.split(":"))):
        objects, tenant, hidden = seeded_cluster(seed)
        with serving(program, objects, f"{500 + seed * 37 % 700}s") as port:
            faults += [f"seed {seed}: {leak}" for leak in sweep(port, tenant, hidden, cheap)[0]]
    print("\n".join(faults) or f"leaks: none in {len(paths)} routes")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

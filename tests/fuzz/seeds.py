"""First inputs and a dictionary for each target, from the examples, the tests and the sources."""
import base64
import gzip
import io
import json
import re
import shutil
import sys
import unittest
from pathlib import Path
from typing import Any, Iterator
from unittest import mock

TESTS = Path(__file__).resolve().parent.parent
SOURCE = TESTS.parent
SIZE_MAX = 8192
OBJECTS_MAX = 40

# The sources whose strings make each target's dictionary.
OBJECTS = "shim/*.c shim/*/*.c base/k8s/field*.c base/k8s/pod_request.c base/k8s/volume.c"
READERS = {
    "values": "base/k8s/quantity.c base/times.c",
    "selector": "base/k8s/field_match.c",
    "cel": "base/cel/*.c",
    "json": "base/doc/json*.c shim/kube/watch.c",
    "yaml": "base/doc/yaml.c",
    "native": "conf/native/*.c conf/common/libconfig_tree.c conf/common/draft.c "
              "shim/kinds/configured.c",
    "yunikorn": "conf/yunikorn/*.c",
    "kueue": "conf/kueue/*.c conf/volcano/*.c base/k8s/field_match.c",
    "descheduler": "conf/descheduler/*.c base/k8s/field_match.c",
    "hopsworks": "conf/kueue/*.c",
    "peers": "conf/packaging/*.c conf/kube_scheduler/*.c conf/*/settings.c conf/common/source.c",
    "manifests": f"sim/*.c cli/inputs.c cli/skipped_kinds.c conf/common/source.c {OBJECTS}",
    "objects": OBJECTS,
    "devices": "shim/devices/*.c sim/claim_*.c sim/drivers.c",
    "jobs": "shim/kinds/*.c shim/seam.c",
    "task-groups": "shim/decode/gang.c shim/decode/pod_requirements.c shim/pods/preference.c "
                   "base/k8s/field_match.c",
    "record": "shim/decode/record.c shim/decode/naming.c shim/usage/record.c",
    "kubeconfig": "shim/kube/kubeconfig.c",
    "watch": "shim/kube/watch.c",
    "admission": "shim/admission/admission.c shim/decode/naming.c shim/apps/application_object.c "
                 "web/admission.c",
    "rest": "web/*.c",
}
JOB_KINDS = r'kind"?: ?"?(\w*Job(Set)?|Ray\w+|SparkApplication|LeaderWorkerSet|AppWrapper)\b'
PREFIXES = {"MONOQ": "monoq.dev/", "YUNIKORN": "yunikorn.apache.org/", "KUEUE": "kueue.x-k8s.io/",
            "DESCHEDULER": "descheduler.alpha.kubernetes.io/", "SIM": "sim.monoq.dev/"}


def dictionary(target: str) -> str:
    words = set()
    for path in (path for pattern in READERS[target].split() for path in SOURCE.glob(pattern)):
        for macro, word in re.findall(r'(?<!include )(?:([A-Z]+) )?"([\w./<=*-]{1,40})"',
                                      path.read_text(), re.ASCII):
            words |= {PREFIXES.get(macro, "") + word, *word.split(".")}
    return "".join(f'"{word}"\n' for word in sorted(words) if word)


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def stream(objects: list[Any]) -> str:
    return "\n---\n".join(map(compact, objects))


def written_by_tests() -> tuple[list[str], list[list[Any]]]:
    """The texts and the lists of objects that the CLI tests would write. No program runs."""
    sys.path[:0] = [str(TESTS), str(TESTS / "cli")]
    import harness
    import manifests
    texts: list[str] = []
    scenes: list[list[Any]] = []

    def write(_: Any, name: str, *content: Any) -> str:
        if not isinstance(content[0], (str, bytes)):
            scenes.append([thing for thing in manifests.flatten(content)[:OBJECTS_MAX]
                           if len(compact(thing)) <= SIZE_MAX])
        elif isinstance(content[0], str) and len(content[0]) <= SIZE_MAX:
            texts.append(content[0])
        return name

    def simulate(case: Any, *objects: Any, conf: str = "", **_: Any) -> Any:
        write(case, "", *objects, *([manifests.config_map(conf)] if conf else []))
        return mock.MagicMock()

    checks = {name: mock.Mock() for name in dir(harness.Case) if name.startswith("assert")}
    with mock.patch.multiple(harness.Case, write=write, simulate=simulate, monoq=mock.MagicMock(),
                             report=mock.MagicMock(), **checks), \
            mock.patch("subprocess.Popen", side_effect=OSError):
        tests = unittest.TestLoader().loadTestsFromNames(
            [path.stem for path in sorted(TESTS.glob("cli/test_*.py"))
             if path.stem != "test_limits"])  # Its inputs are huge, and slow to make.
        unittest.TextTestRunner(stream=io.StringIO()).run(tests)
    assert scenes, "the CLI tests no longer write their files through harness.Case"
    return texts, scenes


def values_at(tree: Any, wanted: str) -> Iterator[Any]:
    if isinstance(tree, dict) and wanted in tree:
        yield tree[wanted]
    if isinstance(tree, (dict, list)):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from values_at(child, wanted)


def review(thing: Any, **more: Any) -> str:
    return compact({"apiVersion": "admission.k8s.io/v1", "request": {
        "uid": "1", "kind": {"kind": thing["kind"]}, "namespace": "default", "object": thing,
        "userInfo": {"username": "ann", "groups": ["ml"]}, **more}})


def answers(thing: Any) -> list[str]:
    item = {**thing, "metadata": {"resourceVersion": "2", "managedFields": [{"f": "]\""}],
                                  **thing["metadata"]}}
    last = compact({"metadata": {"resourceVersion": "1"}, "items": [item]})
    first = compact({"metadata": {"resourceVersion": "1", "continue": "a b"}, "items": []})
    events = "".join(compact({"type": kind, "object": item}) + "\n"
                     for kind in ("MODIFIED", "BOOKMARK", "DELETED"))
    gone = compact({"type": "ERROR", "object": {"code": 410, "message": "old"}}) + "\n"
    return [f"{first}\f{last}\f{events}\f{gone}\f{last}",
            f"404\f404\f403\f{last}\f410\f500", "403\f403\f403\f200\f403"]


def kubeconfig(cluster: dict[str, Any], user: dict[str, Any]) -> str:
    return compact({
        "current-context": "c", "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u", "namespace": "n"}}],
        "clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:1/", **cluster}}]})


def requests(bodies: list[str], policies: list[str]) -> Iterator[str]:
    names = {"namespace": "default", "partition": "default", "queue": "root.a", "path": "root.a",
             "node": "n1", "user": "nobody", "state": "active", "status": "running"}
    for route in json.loads((SOURCE / "deploy/openapi.json").read_text())["paths"]:
        for name in ("waits", "etl", "n1", "root.a"):
            yield "GET " + re.sub(r"\{(\w+)\}", lambda found: names.get(found[1], name), route)
        yield f"GET {route}?limit=1&offset=1&q=a%20b&queue=root.a&state=waiting default"
    for tail in ("placementrules queues queue/root.a?subtree queue/root.a/applications/running "
                 "queue/root.a/applications queue/root.a/application/etl applications/active "
                 "application/etl nodes node/n1 usage/users usage/user/nobody usage/groups "
                 "usage/group/g").split():
        yield f"GET /ws/v1/partition/default/{tail}"
    for tail in ("clusters", "partitions", "config", "scheduler/healthcheck",
                 "scheduler/node-utilizations"):
        yield f"GET /ws/v1/{tail}"
    yield from (f"POST /api/v1/try?namespace=a\n{body}" for body in bodies)
    yield from (f"POST /ws/v1/validate-conf\n{policy}" for policy in policies)


def seeds() -> dict[str, list[str]]:
    texts, scenes = written_by_tests()
    for folder in sorted((SOURCE / "examples").iterdir()):
        texts += [path.read_text() for path in sorted(folder.iterdir())]
        texts.append("\n---\n".join(path.read_text() for path in sorted(folder.glob("*.yaml"))))
    for page in sorted((SOURCE / "docs").glob("*.md")):
        texts += re.findall(r"```(?:yaml|conf)\n(.*?)```", page.read_text(), re.DOTALL)
    things = [thing for scene in scenes for thing in scene if isinstance(thing, dict)]
    for key in ("monoq.conf", "queues.yaml", "policy.yaml"):
        texts += values_at(things, key)
    documents = [text for text in texts if isinstance(text, str)] + [compact(t) for t in things]
    by_shape = {re.sub(r':("[^"]*"|\d+)', "", compact(thing)): thing for thing in things}
    objects = [thing for thing in by_shape.values() if "kind" in thing and "metadata" in thing]
    work = [thing for thing in objects
            if thing["kind"] in ("Pod", "Application", "Job", "Deployment")
            or re.search(JOB_KINDS, f"kind: {thing['kind']}")]
    manifests = [text for text in documents if "\nkind:" in text] + list(map(stream, scenes))

    def having(pattern: str) -> list[str]:
        return [text for text in documents if re.search(pattern, text, re.MULTILINE)]

    policies = having(r'^(\{\s*")?partitions')
    member = {"metadata": {"name": "p", "labels": {"applicationId": "etl",
                                                   "monoq.dev/queue": "root.b.c"}}}
    return {
        "values": ["1.5Gi", "250m", "12e-3", "1h30m0.5s", "2031-02-03T04:05:06.789+01:00",
                   base64.b64encode(gzip.compress(b"a" * 9, mtime=0)).decode()],
        "selector": ["zone in (a,b),!spot", "a=b, c!=d,e==f,g notin (h), i>1,j<2,k"],
        "cel": [text.replace("\\\\", "\\") for text in re.findall(
            r'^    \{?"(.+?)",', (TESTS / "unit/cel.c").read_text(), re.MULTILINE)],
        "json": [answer for thing in objects[:20] for answer in answers(thing)[0].split("\f")]
        + ['[1.5e3,-0,true,null,"\\u00e9\\ud83d\\ude00\\n"]'],
        "yaml": having(r"^\w+:") + list(map(compact, objects[:20]))
        + ["a: &x {b: [1, ~]}\nc:\n  <<: [*x]\n  d: |\n    e\n", '{"a": "\\ud83d\\ude00"}'],
        "native": having(r"^\s*\w+ = "),
        "yunikorn": policies,
        "kueue": having("kind: ClusterQueue") + [
            stream([thing for thing in scene if thing.get("kind") == "Queue"])
            for scene in scenes if '"Queue"' in compact(scene)] + [
            stream([thing for thing in scene if "kueue" in thing.get("apiVersion", "")])
            for scene in scenes if "ClusterQueue" in compact(scene)],
        "descheduler": having(r'kind"?: ?"?DeschedulerPolicy'),
        "hopsworks": having("hw-kueue"),
        "peers": having("config.kueue|KubeScheduler|yunikornDefaults|deschedulerPolicy|HelmRelease"
                        "|argoproj|configMapGenerator"),
        "manifests": manifests,
        "objects": manifests,
        "devices": [stream([each for each in scene if "resource.k8s" in each.get("apiVersion", "")])
                    for scene in scenes if "ResourceSlice" in compact(scene)],
        "jobs": [text for text in manifests if re.search(JOB_KINDS, text)],
        "task-groups": [*values_at(things, "yunikorn.apache.org/task-groups"),
                        *map(compact, values_at(things, "taskGroups"))]
        + [compact([{"name": "worker", "minMember": 2, "minResource": {"cpu": 1}, key: value}])
           for key in ("affinity", "tolerations", "topologySpreadConstraints", "nodeSelector")
           for value in values_at(work, key)],
        "record": ["root.a.b", "cpu=spot,memory=spot", compact({
            "application": "etl", "queue": "root.a", "requestedQueue": "a", "user": "ann",
            "groups": ["ml"], "uid": "1", "clusterQueue": "a", "localQueue": "b"}), compact({
                "start": 1, "end": 9, "periods": [[0, 5], [5, 9]], "resources": ["cpu"],
                "series": [{"queue": "root.a", "cells": [[0, 1, 2, 2, 0, 8], [1, 0, 0, 0]]}],
                "past": [{"queue": "root.a", "at": 9, "average": {"cpu": 1}}]})],
        "kubeconfig": [
            kubeconfig({"certificate-authority-data": "YQ==", "tls-server-name": "a"},
                       {"client-certificate": "a", "client-key-data": "YQ=="}),
            kubeconfig({"insecure-skip-tls-verify": True}, {"token": "t", "tokenFile": "absent"}),
            kubeconfig({"certificate-authority": "/a"}, {"exec": {
                "apiVersion": "client.authentication.k8s.io/v1", "command": "./absent",
                "args": ["a"], "env": [{"name": "A", "value": "b"}], "interactiveMode": "Never"}})],
        "watch": [text for thing in work[:4] for text in answers(thing)],
        "admission": [review(thing, **old) for thing in [*work, {"kind": "Pod", **member}]
                      for old in ({}, {"oldObject": thing})],
        "rest": list(requests(list(map(compact, work[:20])), policies[:5])),
    }


def write_all(folder: Path) -> None:
    for target, texts in seeds().items():
        shutil.rmtree(folder / target, ignore_errors=True)
        (folder / target).mkdir(parents=True)
        (folder / f"{target}.dict").write_text(dictionary(target))
        # A test's server has another port in each run, and the seeds must not.
        fitting = sorted({re.sub(r"(?<=127\.0\.0\.1:)\d+", "1", text)
                          for text in texts if len(text) <= SIZE_MAX})
        assert fitting, f"there is no seed for {target}"
        for number, text in enumerate(fitting):
            (folder / target / str(number)).write_text(text)

"""Text from jobs, claims and checks stays text in terminals, metrics and CSV."""
import csv
import io
import re

from device_manifests import (DRIVER, claim_template, device, device_class, from_template, request,
                              resource_slice)
from kueue_manifests import admission_check, checks, cluster_queue, group, kueue
from manifests import job, node, pod, resource
from serving import Serving
from test_workloads import answer, queued

SAMPLE = re.compile(r'\w+(\{(\w+="([^"\\\n]|\\["\\n])*",?)*\})? [-+\w.]+')


def hostile(mark):
    """It would be a formula, end a label or a cell, clear the screen and forge a line."""
    return f'={mark}\\"}},\x1b[2J\x9b\r\nforged \u202e'


def whole(name, **annotations):
    made = job(name, 1, own_labels={"monoq.dev/queue": "a", "monoq.dev/gang": "true"})
    made["metadata"]["annotations"] = annotations
    return made


def cluster():
    odd = f"x.io/{hostile('resource')}"
    closed = admission_check("closed", active=False)
    closed["status"]["conditions"][0]["message"] = hostile("inactive")
    misnamed = whole("misnamed")
    misnamed["metadata"]["labels"]["monoq.dev/queue"] = hostile("queue")
    return [
        node("n", labels={"example.com/rack": hostile("rack")}, room={odd: "2"}),
        kueue("ResourceFlavor", "any"), admission_check("budget"), closed,
        cluster_queue("q", group(any=9), admissionChecksStrategy=checks(budget=[])),
        cluster_queue("shut", group(any=9), admissionChecksStrategy=checks(closed=[])),
        queued("pending"), answer("pending", "Pending", 5, message=hostile("pending")),
        queued("refused"), answer("refused", "Rejected", 5, message=hostile("rejected")),
        job("behind", 1, own_labels={"kueue.x-k8s.io/queue-name": "shut"}),
        misnamed, whole("timed", **{"monoq.dev/time-limit": hostile("limit")}),
        job("placed", 1, own_labels={"monoq.dev/queue": "a", "monoq.dev/gang": "true"},
            annotations={"kueue.x-k8s.io/podset-required-topology": hostile("level")}),
        device_class(), resource_slice("n", [device(hostile("device"))]),
        claim_template("any"), pod("holder", queue="a", **from_template("any")),
        claim_template("classless", request(of=hostile("class"))),
        pod("classless", queue="a", **from_template("classless")),
        resource_slice("other", [device("free")], reach={"nodeName": "n"}),
        claim_template("erring", request(1, f"device.attributes['{DRIVER}']['=selector\\x1b']")),
        pod("erring", queue="a", at=1, **from_template("erring")),
        pod("user", queue="a", user=hostile("user"),
            container={"resources": {"limits": {odd: "1"}}}),
        resource("v1", "Namespace", "last", at=60)]


class UserText(Serving):
    CONF = 'queues = ({ name = "a"; });'

    def assertHarmless(self, text):
        self.assertIsNone(re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]|^forged", text, re.M), text)

    def test_it_cannot_steer_a_terminal_forge_a_sample_or_be_a_formula(self):
        api = self.serve(cluster(), conf=self.CONF, until="10m")
        questions = [["get", what] for what in ("queues", "apps", "jobs", "pods", "nodes")]
        questions += [["explain", f"job/{name}"] for name in
                      ("pending", "refused", "behind", "misnamed", "timed", "placed")]
        questions += [["explain", what] for what in ("pod/classless", "pod/erring", "pod/user",
                                                     "node/n", "queue/root.a", "queue/root.shut")]
        runs = [self.monoq(*words, "--server", api.url) for words in [*questions, ["usage"]]]
        runs += [self.monoq("simulate", "--until=10m", "in.yaml", "monoq.conf"),
                 self.monoq("doctor", "-f", "in.yaml", "-f", "monoq.conf", status=(0, 1))]
        shown = "\n".join(done.stdout + done.stderr for done in runs)
        self.assertHarmless(shown)
        self.assertLessEqual({"pending", "rejected", "queue", "limit", "rack", "device", "class",
                              "selector", "user", "resource"}, set(re.findall(r"=(\w+)\\", shown)))

        series = [line for line in api.ask("/metrics").split("\n")[:-1] if line[0] != "#"]
        self.assertEqual([line for line in series if not SAMPLE.fullmatch(line)], [])
        self.assertTrue(any("=resource" in line for line in series))

        text = self.monoq("usage", "-o", "csv", "--server", api.url).stdout
        self.assertHarmless(text)
        rows = list(csv.reader(io.StringIO(text)))
        self.assertEqual({len(row) for row in rows}, {len(rows[0])})
        self.assertEqual([cell for row in rows for cell in row if cell.startswith("=")], [])
        self.assertIn("'=user", text)

"""Commands, and files as people really save them."""
import base64
import gzip
import json
import re

from harness import Case, Report
from manifests import SOURCE, deployment, node, pod, queue, queues, resource

QUEUES = """\
partitions:
  - name: default
    queues:
      - name: default
        submitacl: "*"
        maxapplications: 5
        resources:
          max: {vcore: 2}
"""
CONF = 'queues = ({ name = "default"; max = { cpu = 2; }; });\n'
POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
    - name: main
      resources:
        requests:
          cpu: 1
"""


def in_config_map(text):
    block = "".join(f"    {line}\n" for line in text.splitlines())
    return ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: yunikorn-configs}\n"
            f"data:\n  queues.yaml: |\n{block}")


class Files(Case):
    def test_a_file_reads_the_same_however_it_was_saved(self):
        work = json.dumps({"apiVersion": "v1", "kind": "List",
                           "items": [node("n"), deployment("web", 3)]}, indent="\t")
        packed = json.dumps(resource("v1", "ConfigMap", "c", binaryData={
            "queues.yaml.gz": base64.b64encode(gzip.compress(QUEUES.encode())).decode()}))
        configs = [("q.conf", CONF), ("q.yaml", QUEUES), ("q.yaml", in_config_map(QUEUES)),
                   ("q.json", packed), ("q.yaml", "---\n---\n" + QUEUES + "---\n# end\n"),
                   ("q.yaml", QUEUES.replace(": 5", ': "5"') + "        queues: {}\n")]
        for name, config in configs:
            for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")):
                with self.subTest(config=config, encoding=encoding):
                    files = [self.write(file, text.replace("\n", newline).encode(encoding))
                             for file, text in ((name, config), ("work.json", work))]
                    report = Report(self.monoq("simulate", "-o", "json", *files))
                    self.assertFates(report, web={"root.default": 2, "OverQuota": 1})

    def test_bad_input_names_file_line_and_field(self):
        for text, message in [
            (POD.replace("cpu: 1", "cpu: 1 core"),
             'f.yaml:10: spec.containers[main].resources.requests.cpu: "1 core" is not a quantity'),
            (POD.replace("requests", "request"), "f.yaml:9: spec.containers[main].resources.request"
             ": unknown key; did you mean requests?"),
            (POD.replace("Pod", "Pdo"), 'f.yaml:2: kind: "Pdo" is unknown; did you mean Pod?'),
            (POD.replace("Pod", "\uff30\uff4f\uff44"), "is not a kind; use ASCII letters"),
            (POD.replace("v1", "apps/v1"), "f.yaml:1: apiVersion: apps/v1 has no Pod; write v1"),
            (POD + "  priorityClassName: x\n", "f.yaml:11: spec.priorityClassName: there is no"),
            (POD.replace("  name: p", "  name: p\n  annotations: {sim.monoq.dev/at: 5}"),
             'f.yaml:5: metadata.annotations.sim.monoq.dev/at: "5" is not a duration'),
            (POD + POD, "f.yaml:11: apiVersion: repeats the key on line 1"),
            (POD.replace("  name: p", "\tname: p"), "f.yaml:4: not valid YAML"),
            ('// mine\n{\n  "kind": "Pod"\n}', "a comment starts with #"),
            ("replicas: 3\n", "f.yaml:1: this is neither a Kubernetes object"),
            (in_config_map(QUEUES.replace("vcore: 2", "vcore: x")), "f.yaml:13: partitions"),
            (POD.encode("utf-16-le"), "f.yaml: holds NUL bytes"),
            (json.dumps(deployment("web", 10**9)), "spec.replicas: 1000000000 is out of range"),
        ]:
            for command in ("simulate", "validate"):
                with self.subTest(message, command=command):
                    done = self.monoq(command, self.write("f.yaml", text), status=1)
                    self.assertIn(message, done.stderr)

    def test_a_strategy_that_is_not_enabled_gets_a_warning(self):
        text = (SOURCE / "examples/make-room/policy.yaml").read_text()
        for enabled, warns in (("enabled: true", False), ("enabled: false", False), ("", True)):
            self.write("f.yaml", text.replace("enabled: true", enabled))
            self.assertEqual("f.yaml:6: warning: strategies.LowNodeUtilization: has no effect"
                             in self.monoq("validate", "f.yaml").stderr, warns)

    def test_no_value_of_the_wrong_shape_crashes_it(self):
        def variants(value):
            yield from ("x", ["x"], {"x": ["x"]}, None)
            keys = value if isinstance(value, dict) else range(len(value))
            for key in keys if isinstance(value, (dict, list, tuple)) else ():
                for changed in variants(value[key] if hasattr(value[key], "__len__") else ""):
                    copy = dict(value) if isinstance(value, dict) else list(value)
                    copy[key] = changed
                    yield copy
        for sample in (deployment("web", 1), node("m"), queues(queue("default", 1))):
            for variant in variants(sample):
                self.write("f.yaml", json.dumps(variant) + "\n---\n" + json.dumps(node("n")))
                done = self.monoq("simulate", "f.yaml", status=(0, 1))
                self.assertTrue(done.returncode == 0 or "f.yaml:" in done.stderr, variant)

    def test_what_is_skipped_or_misspelt_is_said(self):
        report = self.simulate(
            node("n"), resource("v1", "Service", "s"), pod("p", nodeSelecter={"a": "b"}), pod("p"),
            resource("v1", "ResourceQuota", "q"),
            pod("theirs", schedulerName="yunikorn"))
        for part in ("did you mean nodeSelector?", "does not read ResourceQuota",
                     "replaces the Pod of the same name", "also takes the pods of yunikorn"):
            self.assertIn(part, report.stderr)
        self.assertNotIn("Service", report.stderr)

    def test_two_files_may_not_define_one_queue(self):
        done = self.monoq("validate", self.write("a.conf", CONF), self.write("b.yaml", QUEUES),
                          status=1)
        self.assertIn("b.yaml:4: partitions[default].queues[default]: root.default is also defined "
                      "in a.conf", done.stderr)

    def test_users_text_stays_text(self):
        self.write("f.yaml", node("n"), pod("p", annotations={
            "yunikorn.apache.org/app-id": "\x1b[2Jx", "yunikorn.apache.org/queue": "a\nb"}))
        text = self.monoq("simulate", "f.yaml").stdout
        self.assertNotIn("\x1b", text)
        self.assertIn("\\x1b[2Jx", text)


class Commands(Case):
    def test_usage(self):
        self.assertRegex(self.monoq("--version").stdout, r"^monoq \d+\.\d+")
        self.assertIn("--until", self.monoq("simulate", "--help").stdout)
        self.assertIn("did you mean simulate?", self.monoq("simulat", status=2).stderr)
        for args in ([], ["simulate"], ["simulate", "--fast", "."], ["simulate", "-o", "xml", "."],
                     ["simulate", "--until", "soon", "."], ["crds", "x"], ["try"]):
            self.assertEqual(self.monoq(*args, status=2).stdout, "")
        self.assertIn("gone: cannot be opened", self.monoq("simulate", "gone", status=1).stderr)

    def test_standard_input(self):
        self.assertIn("1 waiting", self.monoq("simulate", "-", input=POD).stdout)

    def test_thousands_of_pods_are_summarised(self):
        self.write("f.yaml", node("n"), [pod(f"p{i}") for i in range(3000)])
        text = self.monoq("simulate", "f.yaml").stdout
        self.assertIn("32 running, 2968 waiting", text)
        self.assertLess(len(text.splitlines()), 50)

    def test_a_bad_kubeconfig_is_explained(self):
        good = {"current-context": "c", "contexts": [
            {"name": "c", "context": {"cluster": "k", "user": "u"}}],
            "clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:1"}}]}
        for user, message in (({"auth-provider": {"name": "gcp"}}, "does not support it"),
                              ({"tokenFile": "gone"}, "gone cannot be read"),
                              ({"client-certificate-data": "!"}, "is not base64")):
            self.write("config", {**good, "users": [{"name": "u", "user": user}]})
            self.assertIn(message, self.monoq("run", "--kubeconfig", "config", status=1).stderr)
        done = self.monoq("run", "--kubeconfig", "config", "--context", "x", status=1)
        self.assertIn('no context called "x"', done.stderr)

    def test_the_readme_shows_what_its_example_prints(self):
        printed = self.monoq("simulate", SOURCE / "examples/one-queue").stdout
        self.assertIn(printed, (SOURCE / "README.md").read_text())

    def test_examples_and_the_manuals_configuration_load_without_a_warning(self):
        for example in sorted((SOURCE / "examples").iterdir()):
            self.assertIn(" 0 warnings", self.monoq("validate", example).stdout, example)
        blocks = [block for page in (SOURCE / "docs").glob("*.md")
                  for block in re.findall(r"```conf\n(.*?)```", page.read_text(), re.S)]
        self.assertTrue(blocks)
        for block in blocks:
            self.assertEqual(self.monoq("validate", self.write("monoq.conf", block)).stderr, "")

"""The alert rules and the Grafana dashboard, against promtool and the real /metrics."""
import json
import os
import re
import shutil
import subprocess
import urllib.request

from harness import Case
from manifests import MONOQ, SOURCE, job

ALERTS = SOURCE / "deploy/alerts.yaml"
DASHBOARD = json.loads((SOURCE / "deploy/grafana-dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
VARIABLES = DASHBOARD["templating"]["list"]


class Monitoring(Case):
    def promtool(self, *args):
        if not shutil.which("promtool") and not os.environ.get("CI"):
            self.skipTest("promtool, from Debian's prometheus, is not on PATH")
        done = subprocess.run(["promtool", *args], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def scrape(self, *paths):
        with subprocess.Popen([MONOQ, "simulate", "--serve", "127.0.0.1:0", *paths], text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
            try:
                url = next(found[0] for line in server.stderr
                           if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with direct.open(url + "/metrics", timeout=60) as answer:
                    return answer.read().decode()
            finally:
                server.terminate()

    def test_the_rules_are_valid(self):
        self.promtool("check", "rules", "--lint-fatal", ALERTS)

    def test_each_alert_fires_when_it_should(self):
        cases = SOURCE / "tests/cli/alert_cases.yaml"
        self.assertEqual(set(re.findall(r"alert: (\w+)", ALERTS.read_text())),
                         set(re.findall(r"alertname: (\w+)", cases.read_text())))
        self.promtool("test", "rules", cases)

    def test_the_dashboards_queries_are_valid(self):
        queries = [query.replace("$__rate_interval", "5m") for query in QUERIES]
        self.assertLessEqual(set(re.findall(r"\$(\w+)", " ".join(queries))),
                             {variable["name"] for variable in VARIABLES})
        rules = [{"record": f"query{i}", "expr": query} for i, query in enumerate(queries)]
        self.promtool("check", "rules",
                      self.write("rules.yaml", {"groups": [{"name": "all", "rules": rules}]}))

    def test_every_metric_and_label_that_they_name_is_served(self):
        served = "".join(self.scrape(SOURCE / "examples" / name)
                         for name in ("one-queue", "preemption", "kueue-deployment"))
        served += self.scrape(self.folder / self.write(
            "job.yaml", job("waits", 1, own_labels={"monoq.dev/gang": "true"})))
        # A counter with labels has no sample until it first counts.
        labels = {name: None for name in re.findall(r"^# TYPE (\w+) counter", served, re.M)}
        for name, pairs in re.findall(r"^(\w+)(\{.*\})? ", served, re.M):
            labels[name] = {"job", *(labels.get(name) or ()), *re.findall(r'(\w+)="', pairs)}
        asked = " ".join([ALERTS.read_text(), *QUERIES, *(each["query"] for each in VARIABLES)])
        selectors = re.findall(r"\b(monoq_\w+)(\{.*?\})?", asked)
        self.assertTrue(selectors)
        for name, matchers in selectors:
            self.assertIn(name, labels)
            if labels[name]:
                self.assertLessEqual(set(re.findall(r'(\w+)[=!~]+"', matchers)), labels[name], name)

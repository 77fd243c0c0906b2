"""The alert rules and the Grafana dashboard, against promtool and the real /metrics."""
import json
import os
import re
import shutil
import subprocess

from manifests import SOURCE, job, node, pod
from serving import Serving

ALERTS = SOURCE / "deploy/alerts.yaml"
DASHBOARD = json.loads((SOURCE / "deploy/grafana-dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
VARIABLES = DASHBOARD["templating"]["list"]
# The values of these labels are fixed words, which a query can misspell.
FIXED = {"start", "state", "cause", "reason"}


def read_series(text):
    """Returns the values of each metric's labels, with those that Prometheus adds."""
    series = {}
    for name, pairs in re.findall(r"^(\w+)(\{.*\})? ", text, re.M):
        for label, value in [("job", ""), *re.findall(r'(\w+)="(.*?)"', pairs)]:
            series.setdefault(name, {}).setdefault(label, set()).add(value)
    return series


class Monitoring(Serving):
    def promtool(self, *args):
        if not shutil.which("promtool") and not os.environ.get("CI"):
            self.skipTest("promtool, from Debian's prometheus, is not on PATH")
        done = subprocess.run(["promtool", *args], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_the_rules_are_valid(self):
        self.promtool("check", "rules", "--lint-fatal", ALERTS)

    def test_each_alert_fires_when_it_should(self):
        cases = SOURCE / "tests/cli/alert_cases.yaml"
        self.assertEqual(set(re.findall(r"alert: (\w+)", ALERTS.read_text())),
                         set(re.findall(r"alertname: (\w+)", cases.read_text())))
        self.promtool("test", "rules", cases)

    def test_the_dashboards_queries_are_valid(self):
        queries = [re.sub(r"\$__(rate_interval|range)", "5m", each["expr"]) for each in TARGETS]
        self.assertLessEqual(set(re.findall(r"\$(\w+)", " ".join(queries))),
                             {variable["name"] for variable in VARIABLES})
        rules = [{"record": f"query{i}", "expr": query} for i, query in enumerate(queries)]
        self.promtool("check", "rules",
                      self.write("rules.yaml", {"groups": [{"name": "all", "rules": rules}]}))

    def check_query(self, query, caption, series):
        selectors = re.findall(r"\b(monoq_\w+)(\{.*?\})?", query)
        self.assertTrue(selectors, query)
        for name, matchers in selectors:
            self.assertIn(name, series)
            for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
                self.assertIn(label, series[name], name)
                if label in FIXED:
                    self.assertLessEqual(set(values.split("|")), series[name][label], name)
        groups = [set(each.split(", ")) for each in re.findall(r"\b(?:by|on) \((.*?)\)", query)]
        self.assertLessEqual(set().union(*groups),
                             {label for name, _ in selectors for label in series[name]}, query)
        shown = set(re.findall(r"{{ ?(?:\$labels\.)?(\w+) ?}}", caption))
        self.assertLessEqual(shown, groups[0] if groups else set(), query)

    def test_every_metric_label_and_word_that_they_name_is_served(self):
        whole = {"own_labels": {"monoq.dev/gang": "true"}}
        waiting = [pod("wide", 999), job("wide", 1, 999, **whole), pod("over", 2, queue="small"),
                   job("over", 1, 2, queue="small", **whole), node("n")]
        small = '{name = "small"; guaranteed = "cpu=1"; max = "cpu=1";}'
        apis = [self.serve(waiting, conf=f'queues = ({{name = "default";}}, {small});'),
                self.serve(node("n", 1), pod("low"), pod("high", priority=9, at=10), until="20s"),
                self.serve(paths=[SOURCE / "examples/devices"], until="1m"),
                self.serve(paths=[SOURCE / "examples/time-limits"], until="30m")]
        text = "".join(api.ask("/metrics") for api in apis)
        series = read_series(text)
        pods, jobs = (series[f"monoq_queue_waiting_{each}"] for each in ("pods", "jobs"))
        pods["reason"] = jobs["reason"] = pods["reason"] | jobs["reason"]
        for target in TARGETS:
            self.check_query(target["expr"], target.get("legendFormat", ""), series)
        for variable in VARIABLES[1:]:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)",
                                           variable["query"]).groups()
            self.check_query(f"max by ({label}) ({selector})", "", series)
        alerts = re.findall(r"expr: (.*?)\n +for: (.*?action: .*?)\n", ALERTS.read_text(), re.S)
        self.assertEqual(len(alerts), ALERTS.read_text().count("- alert:"))
        for query, caption in alerts:
            self.check_query(query, caption, series)
        manual = (SOURCE / "docs/metrics.md").read_text()
        for name in re.findall(r"^# TYPE monoq_(\w+)", text, re.M):
            self.assertTrue(f"`{name}`" in manual, f"docs/metrics.md lacks {name}")
        for name in re.findall(r"alert: (\w+)", ALERTS.read_text()):
            self.assertTrue(f"`{name}`" in manual, f"docs/metrics.md lacks {name}")

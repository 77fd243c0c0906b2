#!/usr/bin/env python3
"""Runs jobs through monoq with the real JobSet operator, on the live tests' control plane.

FOLDER has the operator's program, named `jobset`, and its definition,
jobset.x-k8s.io_jobsets.yaml. The checks do not run this, since no package has the operator.
"""
import argparse
import base64
import json
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import test_job_crashes  # noqa: E402
from control_plane import ApiError, free_port, wait_for  # noqa: E402
from guarded import guarded_plane  # noqa: E402
from job_manifests import after, job_set, replicated  # noqa: E402
from kueue_manifests import via  # noqa: E402
from manifests import job, node, resource  # noqa: E402
from operators import API, has_condition, path_of  # noqa: E402
from queued_jobs import admission, batch_job, member, small  # noqa: E402
from test_jobs import JobsTest  # noqa: E402

JOB_SET_PATH = "jobset-x-k8s-io-v1alpha2-jobset"


def webhooks(verb, operations, port, authority):
    def webhook(path, group, version, plural, operations, **more):
        return {"name": f"{plural}.jobset.example", "sideEffects": "None", **more,
                "admissionReviewVersions": ["v1"],
                "clientConfig": {"url": f"https://127.0.0.1:{port}/{verb}e-{path}",
                                 "caBundle": base64.b64encode(authority).decode()},
                "rules": [{"apiGroups": [group], "apiVersions": [version], "resources": [plural],
                           "operations": operations}]}
    return resource(
        "admissionregistration.k8s.io/v1", f"{verb.title()}ingWebhookConfiguration", "jobset",
        webhooks=[webhook(JOB_SET_PATH, *API["JobSet"].split("/"), "jobsets", operations),
                  webhook("-v1-pod", "", "v1", "pods", ["CREATE"])])


class WithTheOperator:
    find_plane = staticmethod(guarded_plane)

    def start_operators(self, *kinds):
        plane, port, folder = self.plane, free_port(), self.plane.folder
        plane.kubectl("apply", "--server-side", "-f", str(FOLDER / "jobset.x-k8s.io_jobsets.yaml"))
        plane.await_definitions()
        (folder / "jobset.json").write_text(json.dumps({
            "apiVersion": "config.jobset.x-k8s.io/v1alpha1", "kind": "Configuration",
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(folder)},
            "metrics": {"bindAddress": "0"}, "health": {"healthProbeBindAddress": "0"},
            "leaderElection": {"leaderElect": False}, "internalCertManagement": {"enable": False}}))
        program, authority = str(FOLDER / "jobset"), (folder / "ca.crt").read_bytes()
        plane.start(program, "--config=jobset.json", f"--kubeconfig={plane.admin}")
        self.addCleanup(plane.stop, program)
        plane.create([webhooks("mutat", ["CREATE"], port, authority),
                      webhooks("validat", ["CREATE", "UPDATE"], port, authority)])
        self.addCleanup(plane.kubectl, "delete", "mutatingwebhookconfiguration/jobset",
                        "validatingwebhookconfiguration/jobset")
        self.addCleanup(self.kubectl, "delete", "jobsets", "--all")
        wait_for(self.operator_answers, "the operator's webhook")

    def operator_answers(self):
        try:
            return "successPolicy" in self.plane.call(
                "POST", path_of("JobSet", self.ns) + "?dryRun=All", small(job_set, "probe"))["spec"]
        except ApiError:
            return False


class JobSets(WithTheOperator, JobsTest):
    def setUp(self):
        super().setUp()
        self.set_up_queue(4)
        self.start_operators()
        self.start_webhook()

    def test_one_waits_starts_in_stages_is_preempted_and_ends(self):
        self.says("apply", manifest=batch_job("blocker", 1))
        self.await_fates("blocker", "root.q")
        prepared = member(initContainers=[{"name": "fetch", "image": "pause"}])
        train = job_set("train", member(), prepared, 3, stage=after("leader"), labels=via("q"))
        # The operator fills this in only at creation, and refuses an update that leaves it out.
        for each in train["spec"]["replicatedJobs"]:
            each["template"]["spec"]["completionMode"] = "Indexed"
        self.assertEqual(self.says("apply", manifest=train), "")
        wait_for(lambda: "train" in self.told("OverQuota"), "an Event")
        wait_for(lambda: has_condition(self.job("train", "JobSet"), "Suspended"), "the operator")
        self.assertEqual(self.pods("train"), [])
        self.finish_pods("blocker")
        self.await_fates("train", *["root.q"] * 4)
        self.assertEqual(set(self.users("train")), {"alice"})
        pods = self.uids("train")
        self.says("apply", manifest=train, user="bob")
        self.assertIn("monoq owns", self.patch("jobset/train", suspend=True))
        self.assertEqual(self.uids("train"), pods)
        self.says("apply", manifest=job("urgent", 1, own_labels=via("q"), priorityClassName="high"))
        self.await_fates("urgent", "root.q")
        self.await_fates("train")
        self.assertIn("train", self.told("Preempted"))
        self.finish_pods("urgent")
        self.await_fates("train", *["root.q"] * 4)
        self.says("apply", manifest=batch_job("next", 4))
        self.finish_pods("train")
        wait_for(lambda: has_condition(self.job("train", "JobSet"), "Completed"), "its end")
        self.await_fates("next", *["root.q"] * 4)

    def test_a_stage_may_wait_for_another_to_complete(self):
        self.says("apply", manifest=job_set("train", member(), member(), 3, labels=via("q"),
                                            stage=after("leader", "Complete")))
        self.await_fates("train", "root.q")
        self.says("apply", manifest=batch_job("next", 2))
        self.finish_pods("train")
        self.await_fates("train-worker", *["root.q"] * 3)
        self.assertEqual(self.pods("next"), [])

    def test_it_keeps_its_room_while_the_operator_restarts_it(self):
        train = small(job_set, "train", 3, spec={"failurePolicy": {"maxRestarts": 1}})
        train["spec"]["replicatedJobs"][0]["template"]["spec"]["backoffLimit"] = 0
        self.says("apply", manifest=train)
        self.await_fates("train", *["root.q"] * 4)
        self.says("apply", manifest=batch_job("next", 1))
        pods, given = self.uids("train"), admission(self.job("train", "JobSet"))
        self.finish_pods("train-leader", "Failed")
        wait_for(lambda: not pods & self.uids("train"), "the restart")
        self.await_fates("train", *["root.q"] * 4)
        self.assertEqual((admission(self.job("train", "JobSet")), self.pods("next")), (given, []))

    def test_each_of_its_jobs_gets_a_rack_to_itself(self):
        self.kubectl("delete", "node/n")
        self.apply([node(name, 2, {"rack": name[0]}) for name in ("a1", "a2", "b1", "b2")])
        self.says("apply", manifest=resource(
            API["JobSet"], "JobSet", "train", labels=via("q"),
            annotations={"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"},
            spec={"replicatedJobs": [replicated("slice", 2, member(), replicas=2)]}))
        self.await_fates("train", *["root.q"] * 4)
        self.assertCountEqual([{pod["spec"]["nodeName"][0] for pod in self.pods(f"train-slice-{i}")}
                               for i in range(2)], [{"a"}, {"b"}])


class Crashes(WithTheOperator, test_job_crashes.Crashes):
    test_a_job = None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("tests", nargs="*", metavar="TEST", help="such as JobSets; all by default")
    options = parser.parse_args()
    FOLDER = options.folder.resolve()
    unittest.main(argv=[sys.argv[0], *options.tests], verbosity=2, warnings="ignore")

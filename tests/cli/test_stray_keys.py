"""A setting that has slipped out of its object's spec is named."""
from harness import Case

KINDS = [("kueue.x-k8s.io/v1beta2", "ClusterQueue"), ("kueue.x-k8s.io/v1beta2", "ResourceFlavor"),
         ("scheduling.volcano.sh/v1beta1", "Queue"), ("scheduling.run.ai/v2", "Queue")]


class StrayKeys(Case):
    def test_a_key_beside_the_spec_or_in_the_metadata_gets_a_warning(self):
        for version, kind in KINDS:
            text = f"apiVersion: {version}\nkind: {kind}\nmetadata:\n  name: a\n  uid: u\n"
            said = self.monoq("validate", self.write("in.yaml", text + "  weight: 2\nparent: b\n"))
            self.assertRegex(said.stderr, "in.yaml:6: .*metadata.weight: .*put it under spec")
            self.assertRegex(said.stderr, "in.yaml:7: .*parent: .*put it under spec")
            said = self.monoq("validate", self.write("in.yaml", text + "status: {state: Open}\n"))
            self.assertNotIn("under spec", said.stderr)

    def test_a_priority_class_has_its_value_at_the_top(self):
        text = ("apiVersion: kueue.x-k8s.io/v1beta2\nkind: WorkloadPriorityClass\n"
                "metadata: {name: high}\nvalue: 9\ndescription: urgent\n")
        self.assertEqual(self.monoq("validate", self.write("in.yaml", text)).stderr, "")

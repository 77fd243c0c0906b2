"""The limits on jobs, claims and their settings, at and far past each edge, under caps."""
from device_manifests import claim_template, device_class, gpu_node, request
from job_manifests import job_set, leader_worker_set, replicated, spark, train_job
from manifests import job, pod, template
from test_limits import FileLimit
from test_tenants import Tenant

WHOLE = {"monoq.dev/gang": "true"}
SMALL = template("1m")


def of_sets(name, sets):
    return job_set(name, SMALL, SMALL, 1, {"replicatedJobs": sets}, labels=WHOLE)


class OneJob(Tenant):
    def check(self, make, limit, absurd, message, edge=None):
        sizes = {"edge": edge or limit, "past": limit + 1, "absurd": absurd}
        report = self.beside_bystander([make(name, size) for name, size in sizes.items()],
                                       until="1m")
        said = {name: " ".join(f"{each['reason']}: {each['message']}"
                               for each in report.json["applications"] if each["workload"] == name)
                for name in sizes}
        self.assertNotIn("Unsupported", said["edge"])
        for name in "past", "absurd":
            self.assertRegex(said[name], f"Unsupported: .*{message}")

    def test_pod_sets(self):
        self.check(lambda name, n: of_sets(name, [replicated(f"s{i}", 1, SMALL) for i in range(n)]),
                   64, 1000, "more than 64 pod sets")

    def test_a_pod_sets_name(self):
        self.check(lambda name, n: of_sets(name, [replicated("s" * n, 1, SMALL)]),
                   63, 1 << 20, "a name of 1 to 63 characters")

    def test_pods(self):
        self.check(lambda name, n: of_sets(name, [replicated("s", n, template(9999))]),
                   150000, 2**31 - 1, "more than 150000 pods")

    def test_containers(self):
        def make(name, n):
            return job(name, 1, own_labels=WHOLE,
                       initContainers=[{"name": f"c{i}", "image": "i"} for i in range(n - 1)])
        self.check(make, 1000, 5000, "more than 1000 containers")

    def test_size_of_the_templates(self):
        def make(name, n):
            large = template("1m", container={"args": ["x" * ((1 << 20) - 1000)]})
            return of_sets(name, [replicated(f"s{i}", 1, large) for i in range(n)])
        self.check(make, 4, 6, "4 MiB")

    def test_patches_of_a_train_job(self):
        def make(name, n):
            patches = [{"manager": f"m{i}"} for i in range(n)]
            return train_job(name, SMALL, SMALL, 1, {"runtimePatches": patches}, labels=WHOLE)
        self.check(make, 64, 5000, "more than 64")

    def test_labels_that_a_field_adds(self):
        def make(name, n):
            made = spark(name, SMALL, SMALL, 1, labels=WHOLE)
            made["spec"]["driver"]["labels"] = {f"l{i}": "" for i in range(n)}
            return made
        self.check(make, 1000, 5000, "more than 1000", edge=990)

    def test_pods_of_a_group(self):
        self.check(lambda name, n: leader_worker_set(name, template(9999), template(9999), n - 1,
                                                     labels=WHOLE),
                   150000, 2**31 - 1, "150000", edge=1000)


class OneClaim(Tenant):
    def check(self, make, limit, absurd, message):
        sizes = {"edge": limit, "past": limit + 1, "far": absurd}
        work = [make(name, size) for name, size in sizes.items()]
        report = self.beside_bystander(device_class(), gpu_node("gpus", 64), work)
        self.assertFates(report, edge="root.default")
        for name in "past", "far":
            self.assertRefused(report, name, message)

    @staticmethod
    def claiming(name, spec, claims=1):
        return [claim_template(name, spec), pod(name, "1m", resourceClaims=[
            {"name": f"c{i}", "resourceClaimTemplateName": name} for i in range(claims)])]

    def test_claims_of_a_pod(self):
        self.check(lambda name, n: self.claiming(name, 1, n), 64, 2000, "64")

    def test_length_of_a_selector(self):
        self.check(lambda name, n: self.claiming(name, request(1, "true".ljust(n))),
                   10240, 1 << 20, "10240")

    def test_nesting_of_a_selector(self):
        self.check(lambda name, n: self.claiming(name, request(1, "(" * n + "true" + ")" * n)),
                   249, 5000, "250")


def configuration(**resources):
    return {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
            "resources": resources}


class Settings(FileLimit):
    @staticmethod
    def kinds(count=1, sets=1, endings=1):
        pod_sets = ",".join(f'{{name = "s{i}"; template = "spec.t{i}";}}' for i in range(sets))
        succeeded = ",".join(f'"E{i}"' for i in range(endings))
        return "job_kinds = (" + ",".join(
            f'{{api_version = "a.io/v1"; kind = "K{i}"; plural = "k{i}s"; pod_set_label = "a";'
            f"pod_sets = ({pod_sets}); succeeded = [{succeeded}];}}" for i in range(count)) + ");"

    def test_kinds_of_job(self):
        self.check(self.kinds, 16, "more than 16 kinds", "monoq.conf", 2000)
        self.check(lambda n: self.kinds(sets=n), 64, "more than 64 entries", "monoq.conf", 2000)
        self.check(lambda n: self.kinds(endings=n), 8, "more than 8 values", "monoq.conf", 2000)

    def test_kueues_lists(self):
        def names(count):
            return [f"a.io/r{i}" for i in range(count)]
        for make, limit in (
                (lambda n: {"excludeResourcePrefixes": names(n)}, 64),
                (lambda n: {"transformations": [{"input": name} for name in names(n)]}, 64),
                (lambda n: {"transformations": [
                    {"input": "cpu", "outputs": dict.fromkeys(names(n), "1")}]}, 64),
                (lambda n: {"deviceClassMappings": [
                    {"name": "gpus", "deviceClassNames": [f"c{i}" for i in range(n)]}]}, 1000)):
            self.check(lambda n: configuration(**make(n)), limit, f" {limit} ", absurd=5000)

    def test_the_deschedulers_profiles(self):
        def policy(count, plugins=()):
            return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [
                {"name": f"p{i}", "plugins": {"deschedule": {"enabled": list(plugins)}},
                 "pluginConfig": [{"name": name, "args": {"maxPodLifeTimeSeconds": 9 + i}}
                                  for name in plugins]} for i in range(count)]}
        self.check(policy, 100, "more than 100 profiles", absurd=5000)
        self.check(lambda n: policy(n, ["PodLifeTime"]), 32, "32", absurd=100)

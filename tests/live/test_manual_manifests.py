"""The API server accepts the manifests that the manual tells its reader to save."""
import re

from control_plane import ApiError
from live import Live, helm, install_crds
from manifests import SOURCE
from manual import PAGES, files_of


def manifests():
    """Yields each object's page, version, kind and text."""
    for page in PAGES:
        for _, text in files_of(page):
            for document in text.split("\n---\n"):
                if kind := re.search(r"^apiVersion: (.*)\nkind: (.*)", document, re.M):
                    yield page.name, kind[1], kind[2], document


class ManualManifests(Live):
    def check(self, documents):
        self.plane.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-",
                           text="\n---\n".join(documents))

    def test_each_manifest_of_an_installed_kind_is_valid(self):
        install_crds(self.plane, "--kueue")
        served = {tuple(line.split()[-3::2])
                  for line in self.plane.kubectl("api-resources").splitlines()}
        known = [each for each in manifests() if each[1:3] in served]
        self.assertLessEqual({"Pod", "Job", "Deployment", "Application", "ClusterQueue",
                              "ResourceClaimTemplate"}, {kind for _, _, kind, _ in known})

        # A dry run creates no namespace, so the objects in one need the real thing.
        for _, _, kind, text in known:
            if kind == "Namespace":
                self.plane.kubectl("apply", "-f", "-", text=text)
        for page in sorted({page for page, *_ in known}):
            with self.subTest(page):
                self.check(text for name, _, _, text in known if name == page)

        values = self.plane.folder / "values.yaml"
        values.write_text(dict(files_of(SOURCE / "docs/install.md"))["values.yaml"])
        helm(self.plane, "upgrade", "monoq", SOURCE / "deploy/chart", "-f", values,
             "--dry-run=server")

        job = next(text for _, _, kind, text in known if kind == "Job")
        with self.assertRaisesRegex(ApiError, "unknown field"):
            self.check([job.replace("parallelism", "paralelism")])

"""scripts/check-layers, on tiny source trees that each break one rule."""
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check-layers"
DEFINES = "void callee(void) {}"
CALLS = "void callee(void); void caller(void) { callee(); }"


def check(files, deleted=(), unbuilt=()):
    """Compiles the files, deletes the sources in `deleted`, and runs the script."""
    with tempfile.TemporaryDirectory() as folder:
        source, build = Path(folder, "source"), Path(folder, "build")
        for name, text in files.items():
            for root in source, build:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_text(text + "\n")
        for name in files:
            if name.endswith(".c") and name not in unbuilt:
                subprocess.run(["cc", "-c", "-I", source, source / name,
                                "-o", (build / name).with_suffix(".o")], check=True)
        for name in deleted:
            (source / name).unlink()
        return subprocess.run([SCRIPT, source, build], capture_output=True, text=True)


class Layers(unittest.TestCase):
    def assert_passes(self, files, **options):
        result = check(files, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def assert_fails(self, files, message, **options):
        result = check(files, **options)
        self.assertEqual(result.returncode, 1)
        self.assertIn(message, result.stderr)

    def test_using_a_lower_layer_passes(self):
        self.assert_passes({"shim/pods/a.c": f'#include "shim/store/b.h"\n{CALLS}',
                            "shim/store/b.h": "", "shim/store/b.c": DEFINES})

    def test_an_upward_include_fails(self):
        for spelling in '"shim/pods/b.h"', "<shim/pods/b.h>":
            self.assert_fails({"shim/store/a.h": f"#include {spelling}", "shim/pods/b.h": ""},
                              "includes shim/pods/b.h, but shim/pods/ is above shim/store/")

    def test_a_relative_include_fails(self):
        self.assert_fails({"shim/store/a.h": '#include "../pods/b.h"', "shim/pods/b.h": ""},
                          "not a path from the top")

    def test_an_upward_call_through_a_bare_prototype_fails(self):
        self.assert_fails({"core/quota/a.c": CALLS, "core/plan/b.c": DEFINES},
                          "calls callee in core/plan/b.c, but core/plan/ is above core/quota/")

    def test_a_call_between_peers_fails(self):
        self.assert_fails({"conf/kueue/a.c": CALLS, "conf/native/b.c": DEFINES},
                          "conf/native/ is beside conf/kueue/")

    def test_a_private_header_of_a_lower_folder_fails(self):
        self.assert_fails({"web/a.h": '#include "shim/store/b.h"', "shim/store/b.h": ""},
                          "not public to web/")

    def test_a_stale_object_does_not_count(self):
        self.assert_passes({"base/a.c": CALLS, "cli/b.c": DEFINES}, deleted=["base/a.c"])

    def test_a_source_that_is_not_built_fails(self):
        self.assert_fails({"base/a.c": CALLS}, "no object file", unbuilt=["base/a.c"])

    def test_an_unknown_folder_fails(self):
        self.assert_fails({"shim/pods/new/a.h": ""}, "shim/pods/new/a.h is in no layer")

    def test_the_core_is_pure(self):
        self.assert_fails({"core/plan/a.h": "#include <time.h>"}, "includes <time.h>")
        self.assert_fails({"core/plan/a.c": CALLS, "base/os/clock.c": DEFINES}, "read no clock")
        self.assert_fails({"core/plan/a.h": "/* As in Kueue. */"}, "names a dialect")
        self.assert_fails({"placement/a.c": "int count;"}, "global variable count")
        self.assert_passes({"placement/a.c": 'const char *const names[] = {"a"};'})

"""The last release, built from the history. It is kept in build/, so it is built only once."""
import os
import shutil
import subprocess
import unittest

from manifests import SOURCE

VERSION, COMMIT = "0.1.0", "1a882ba5600b99483051250927bc69b50f5cadfe"
FOLDER = SOURCE / f"build/release-{VERSION}"
PROGRAM, CHART = FOLDER / "monoq", FOLDER / "deploy/chart"
# What it stored, and the configuration that it ran with.
FIXTURES = SOURCE / f"tests/release-{VERSION}"
BUILD = f"""git -C "$0" archive {COMMIT} | tar -x && ./autogen.sh &&
            ./configure --disable-dependency-tracking CFLAGS=-O0 && make -j "$(nproc)" monoq"""


def skip_without_history():
    # A tarball may have been unpacked inside a checkout, so git must not look further up.
    if not ((SOURCE / ".git").exists() and shutil.which("git") and subprocess.run(
            ["git", "-C", SOURCE, "cat-file", "-e", COMMIT], capture_output=True).returncode == 0):
        raise unittest.SkipTest(f"{VERSION} is built from commit {COMMIT[:7]}, which is not here; "
                                "run this test in a clone that has the whole history")


def build():
    if PROGRAM.exists():
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    # The variables of the make that runs the tests are not meant for this one.
    done = subprocess.run(["bash", "-o", "pipefail", "-c", BUILD, SOURCE], cwd=FOLDER, text=True,
                          env={**os.environ, "MAKEFLAGS": ""}, capture_output=True)
    assert done.returncode == 0, done.stderr

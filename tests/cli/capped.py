"""Runs the program under caps on memory and CPU time, so that a blow-up fails the test."""
import functools
import os
import resource
from pathlib import Path
from unittest import mock

from manifests import MONOQ
from serving import Serving

MEMORY_MIB, CPU_SECONDS = 1024, 30


@functools.cache
def is_sanitized():
    return b"__asan_init" in Path(MONOQ).read_bytes()


def caps():
    """Options for subprocess. ASan maps terabytes, so under it the cap is on RSS instead."""
    slack = 3 if is_sanitized() else 1

    def impose():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS * slack,) * 2)
        if not is_sanitized():
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_MIB << 20,) * 2)
    options = f"{os.environ.get('ASAN_OPTIONS', '')}:hard_rss_limit_mb={MEMORY_MIB * slack}"
    return {"preexec_fn": impose, "env": {**os.environ, "ASAN_OPTIONS": options}}


class Capped(Serving):
    def setUp(self):
        """The caps bound CPU time, so the timeout is long enough for a busy machine."""
        super().setUp()
        patience = mock.patch.dict(os.environ, PATIENCE="600")
        patience.start()
        self.addCleanup(patience.stop)

    def monoq(self, *args, **options):
        return super().monoq(*args, **caps(), **options)

    def serve(self, *objects, **options):
        return super().serve(*objects, **caps(), **options)

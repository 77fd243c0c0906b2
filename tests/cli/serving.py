"""Runs `simulate --serve` on a port of its own."""
import re
import subprocess

from harness import Case
from manifests import MONOQ
from rest import Api


class Serving(Case):
    def serve(self, *objects, conf=None, until="24h", paths=(), **options):
        files = [*paths, *([self.write("in.yaml", *objects)] if objects else [])]
        files += [self.write("monoq.conf", conf)] if conf else []
        process = subprocess.Popen(
            [MONOQ, "simulate", "--serve", "127.0.0.1:0", "--until", until, *files],
            cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
            **options)
        self.addCleanup(self.stop, process)
        said = ""
        for line in process.stderr:
            said += line
            if found := re.search(r"http://127.0.0.1:(\d+)", line):
                return Api(int(found[1]))
        self.fail(said)

    def stop(self, process):
        process.terminate()
        try:
            said = process.communicate(timeout=30)[1]
        finally:
            process.kill()
        self.assertEqual(process.returncode, 0, said)

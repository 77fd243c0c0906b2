"""Runs the examples of the manual.  Usage: MONOQ=PROGRAM manual.py [PAGE]...

A block whose first line is a comment with a file's name is saved as that file. In a `console`
block, each line that starts with "$ " is run, and the lines below it are what it prints. As a
program, this rewrites those lines in the pages.
"""
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from manifests import MONOQ, SOURCE

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
FILE_NAME = re.compile(r"# ([\w-]+\.(?:yaml|conf))\n")


def files_of(page):
    """Returns the name and the text of each file that the page tells its reader to save."""
    return [(named[1], text) for _, text in BLOCK.findall(page.read_text())
            if (named := FILE_NAME.match(text))]


def run(command, folder):
    done = subprocess.run(["bash", "-c", command], cwd=folder, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, stdin=subprocess.DEVNULL,
                          env={**os.environ, "PATH": f"{folder}/bin:{os.environ['PATH']}"},
                          timeout=float(os.environ.get("PATIENCE", 60)))
    assert done.returncode in (0, 1), f"{command} ended with {done.returncode}: {done.stdout}"
    return f"$ {command}\n{done.stdout}"


def replay(page):
    """Returns the page's text, with what its commands print today."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "examples").symlink_to(SOURCE / "examples")
        (folder / "bin").mkdir()
        (folder / "bin/monoq").symlink_to(Path(MONOQ).resolve())

        def follow(block):
            language, text = block.groups()
            if named := FILE_NAME.match(text):
                (folder / named[1]).write_text(text)
            if language == "console":
                text = "".join(run(each, folder) for each in re.findall(r"^\$ (.*)", text, re.M))
            return f"```{language}\n{text}```"
        return BLOCK.sub(follow, page.read_text())


if __name__ == "__main__":
    for each in map(Path, sys.argv[1:]) if sys.argv[1:] else PAGES:
        each.write_text(replay(each))

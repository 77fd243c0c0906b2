"""The manual's commands print what it shows, and its links lead somewhere."""
import os
import re
import shlex
import subprocess
import tempfile

from harness import Case
from manifests import MONOQ, SOURCE
from manual import BLOCK, PAGES, replay


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def commands(page):
    """Yields the arguments of each monoq command in the page's sh blocks."""
    for block in re.findall(r"^ *```sh\n(.*?)```", page.read_text(), re.S | re.M):
        for words in re.findall(r"(?:^|[|;&]) *(?:build/|kubectl )?monoq +([^|;&>\n]*)",
                                block.replace("\\\n", " "), re.M):
            yield shlex.split(words, comments=True)


def without_addresses(words):
    """Leaves out the options that would make the program connect or listen."""
    options = ("--server", "--serve", "--token-file", "--certificate-authority")
    return [word for before, word in zip(["", *words], words)
            if word not in options and before not in options]


def refusal(words):
    """Returns the usage error, if any. With no files and no kubeconfig, a command ends early."""
    with tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}
        env |= {"HOME": folder, "KUBECONFIG": f"{folder}/absent"}
        for arguments in [*words, "--help"], without_addresses(words):
            done = subprocess.run([os.path.abspath(MONOQ), *arguments], cwd=folder, env=env,
                                  stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                  timeout=60)
            if done.returncode not in (0, 1):
                return f"{shlex.join(words)}: {done.stderr}"
    return None


class Pages(Case):
    maxDiff = None

    def test_each_command_prints_what_the_page_shows(self):
        pages = [page for page in PAGES if "```console" in page.read_text()]
        self.assertIn(SOURCE / "docs/tutorial.md", pages)
        for page in pages:
            with self.subTest(page.name):
                self.assertEqual(page.read_text(), replay(page),
                                 "if the program is right, run make update-manual")

    def test_the_program_accepts_each_command_of_an_sh_block(self):
        found = {tuple(words) for page in PAGES for words in commands(page)}
        self.assertLessEqual({"doctor", "explain", "get", "run", "simulate", "snapshot", "usage"},
                             {words[0] for words in found})
        self.assertEqual([each for each in map(refusal, sorted(found)) if each], [])
        for wrong in "get queus", "explain jobs", "usage -o yaml", "doctor --serve :1", "ui now":
            self.assertIsNotNone(refusal(wrong.split()), wrong)

    def test_each_link_leads_to_a_page_and_a_heading(self):
        broken = []
        for page in *PAGES, SOURCE / "CHANGELOG.md":
            for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose(page)):
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.name}: {path}#{anchor}")
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES[0].read_text(), re.M)
        self.assertEqual(sorted(listed), [page.name for page in PAGES[1:]])

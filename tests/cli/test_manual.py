"""The man page and the bash completion keep up with --help."""
import os
import re
import shutil
import subprocess

from harness import Case
from manifests import SOURCE

MAN_PAGE = SOURCE / "docs/monoq.1"
COMPLETE = """source "$1"; shift; COMP_WORDS=(monoq "$@") COMP_CWORD=$#
_monoq monoq "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def man_sections():
    """The man page's sections by heading, without the escapes of roff."""
    text = re.sub(r"\\f[BIRP]", "", MAN_PAGE.read_text()).replace("\\-", "-")
    return dict(part.split("\n", 1) for part in re.split(r"^\.S[HS] ", text, flags=re.M)[1:])


class Manual(Case):
    def commands(self):
        """Yields each command, the flags in its help, and the words it takes, such as pod/."""
        names = re.findall(r"^  (\w+)  ", self.monoq("--help").stdout, re.M)
        self.assertIn("simulate", names)
        for name in names:
            usage, details = self.monoq(name, "--help").stdout.split("\n\n", 1)
            options = " ".join(re.findall(r"^  (-.*?)(?:  |$)", details, re.M))
            words = re.findall(r"(?:^|\|)([a-z]+/?)", usage.split()[3])
            yield name, flags_in(usage + " " + options), set(words)

    def complete(self, *words):
        done = subprocess.run(["bash", "-c", COMPLETE, "-", SOURCE / "deploy/completion/monoq",
                               *words], cwd=self.folder, capture_output=True, text=True, check=True)
        return set(done.stdout.splitlines()) - {""}

    def test_the_man_page_has_every_command_with_its_flags(self):
        sections = man_sections()
        headings = {title.split()[1]: title for title in sections if title.startswith("monoq ")}
        self.assertEqual(set(headings), {name for name, _, _ in self.commands()})
        for name, flags, words in self.commands():
            text = sections[headings[name]]
            text += "".join(sections[shared] for shared in re.findall(r"[A-Z]+ OPTIONS", text))
            described = flags_in(" ".join(re.findall(r"^\.TP\n(.*)", text, re.M)))
            self.assertLessEqual(flags, described, name)
            self.assertLessEqual(described, self.complete(name, "-"), name)
            self.assertLessEqual(words, set(re.findall(r"[a-z]+/?", headings[name])), name)

    def test_the_man_page_formats_without_a_warning(self):
        if not shutil.which("groff") and not os.environ.get("CI"):
            self.skipTest("groff is not on PATH")
        done = subprocess.run(["groff", "-man", "-Tutf8", "-ww", "-z", MAN_PAGE],
                              capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_completion_offers_every_command_with_its_flags(self):
        names = {name for name, _, _ in self.commands()}
        self.assertEqual(self.complete(""), names | {"--help", "--version"})
        for name, flags, words in self.commands():
            self.assertLessEqual(flags, self.complete(name, "-"), name)
            self.assertLessEqual(words, self.complete(name, ""), name)

    def test_completion_offers_no_flag_that_is_refused(self):
        for name, _, _ in self.commands():
            for flag in self.complete(name, "-"):
                # The help comes before the command could run, whether or not the flag has a value.
                done = self.monoq(name, flag, "--help", "--help", status=(0, 2))
                self.assertNotIn("has no option", done.stderr)

    def test_completion_knows_what_follows_a_flag(self):
        self.write("my cluster.yaml", "")
        self.assertEqual(self.complete("get", "pods", "-f", "my"), {"my cluster.yaml"})
        self.assertEqual(self.complete("run", "--config", "=", "my"), {"my cluster.yaml"})
        self.assertEqual(self.complete("simulate", ""), {"my cluster.yaml"})
        self.assertEqual(self.complete("simulate", "-o", ""), {"json"})
        self.assertEqual(self.complete("simulate", "--until", ""), set())

"""The manual's commands print what it shows, and its links lead somewhere."""
import re

from harness import Case
from manifests import SOURCE
from manual import BLOCK, PAGES, replay


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


class Pages(Case):
    maxDiff = None

    def test_each_command_prints_what_the_page_shows(self):
        pages = [page for page in PAGES if "```console" in page.read_text()]
        self.assertIn(SOURCE / "docs/tutorial.md", pages)
        for page in pages:
            with self.subTest(page.name):
                self.assertEqual(page.read_text(), replay(page),
                                 "if the program is right, run make update-manual")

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

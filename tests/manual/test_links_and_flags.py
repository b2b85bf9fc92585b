"""The manual's links lead somewhere, and its commands and flags exist."""

import re

import pytest
from program import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_leads_to_every_page_and_the_reference_has_every_command(warptune):
    assert all(f"({page.relative_to(ROOT)})" in PAGES[0].read_text() for page in PAGES[1:])
    reference = (ROOT / "docs/cli.md").read_text()
    commands = re.findall(r"^  ([a-z]+) ", warptune.run("--help").stdout, re.M)
    assert commands and all(re.search(rf"^\|.*`{name}\b", reference, re.M) for name in commands)


def test_every_command_line_uses_real_flags(warptune):
    used = {}
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S):
            calls = r"(?:^|(?<!-u) )(?:warptune|scripts/run) ([a-z]+)([^#\n]*)"
            for command, rest in re.findall(calls, block.replace("\\\n", ""), re.M):
                used.setdefault(command, set()).update(re.findall(r" (--[a-z-]+)", rest))
    assert len(used) > 15
    for command, flags in used.items():
        assert flags <= set(re.findall(r"--[a-z-]+", warptune.run(command, "--help").stdout))

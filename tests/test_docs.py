"""The docs point only at pages, headings and flags that exist."""

import re
from functools import cache
from pathlib import Path

import pytest

from mammo_retina.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("[!.]*/README.md"), *ROOT.glob("docs/*.md")]
each_page = pytest.mark.parametrize(
    "page", sorted(PAGES), ids=lambda page: page.relative_to(ROOT).as_posix()
)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
# Of Dask, DCMTK and systemctl.
FLAGS_OF_OTHER_PROGRAMS = {"--nthreads", "--scan-directories", "--min-max-window", "--now"}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


@cache
def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page).lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.fixture
def flags_of(capsys):
    def flags(*command):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
        usage = capsys.readouterr().out.partition("\n\n")[0]
        return {"--help", *FLAG.findall(usage)}

    found = {command: flags(command) for command in COMMANDS}
    return found | {"segment": flags("segment", "train") | flags("segment", "evaluate")}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link)] == []


@each_page
def test_flags_exist(page, flags_of):
    text = page.read_text(encoding="utf-8")
    files = [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("snapshots/*.py")]
    scripts = "".join(file.read_text(encoding="utf-8") for file in files)
    known = {"--version", *FLAGS_OF_OTHER_PROGRAMS, *FLAG.findall(scripts)}
    assert set(FLAG.findall(text)) - known.union(*flags_of.values()) == set()
    for command, rest in re.findall(r"mammo-retina ([a-z-]+) ([^`\n#&|]*)", text):
        if command in COMMANDS:
            assert set(FLAG.findall(rest)) <= flags_of[command], f"{command} {rest}"

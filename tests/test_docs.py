"""What the docs point at exists, and their tables of commands and layers are whole."""

import re
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from avforge.cli import app

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def rows(name, heading):
    section = prose(ROOT / "docs" / name).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    found = [
        re.split(r"(?<!\\)\|", line)[1:-1] for line in section.splitlines() if line.startswith("| ")
    ]
    assert found[2:]
    return found[2:]


def code(cell):
    return re.findall("`([^`]+)`", cell)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def commands(group, *parents):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, *parents, name)
        else:
            yield " ".join([*parents, name])


def test_the_table_of_commands_has_every_command_and_no_other():
    usages = [usage for row in rows("manifest.md", "Commands") for usage in code(row[0])]
    known = list(commands(get_command(app)))
    named = {next((n for n in known if f"{each} ".startswith(f"{n} ")), each) for each in usages}
    assert named - {"MANIFEST"} == set(known)


def test_the_table_of_layers_is_the_import_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    [layers] = [each["layers"] for each in contracts["contracts"] if "layers" in each]
    assert [name for row in rows("design.md", "Layers") for name in code(row[0])] == layers


@pytest.mark.parametrize("paper", ["AVTrace", "VoiceGiraffe"])
def test_the_modules_and_tests_that_a_papers_table_cites_exist(paper):
    for row in rows("papers.md", paper):
        modules, tests = (code(cell) for cell in row[2:4])
        assert [each for each in modules if not (ROOT / "avforge" / each).exists()] == []
        for file, _, name in (each.partition(" ") for each in tests):
            source = (ROOT / "tests" / file).read_text(encoding="utf-8")
            assert re.search(f"(?m)^def test_{name}", source), (file, name)

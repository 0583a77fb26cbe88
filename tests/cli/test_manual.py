"""The manual's links lead somewhere, and its commands exist."""

import re
from pathlib import Path

import typer

from overfly.cli.main import build

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    broken, linked = [], {ROOT / "README.md"}
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
            target = (page.parent / path).resolve() if path else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    assert set(PAGES) - linked == set()


def test_every_page_that_the_code_names_exists():
    folders = ("benchmarks", "cli", "deploy", "onboard", "shared", "station", "trainer")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    files += [ROOT / "Dockerfile.arm64", ROOT / "deploy/overfly.toml"]
    named = {path for file in files for path in re.findall(r"docs/[\w/-]+\.md", text_of(file))}
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_manual_has_every_command_and_option_and_its_examples_use_no_others():
    commands = typer.main.get_command(build()).commands
    options = {
        verb: {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
        for verb, command in commands.items()
    }
    manual = "".join(text_of(page) for page in PAGES if page.name != "CHANGELOG.md").replace("\\\n", "")
    examples = re.findall(r"(?:^|`|uv run |sudo )overfly ([a-z]+)([^`#\n]*)", manual, re.MULTILINE)
    assert {verb for verb, _ in examples} == set(commands)
    used = {(verb, option) for verb, rest in examples for option in re.findall(r"--[\w-]+", rest)}
    assert [(verb, option) for verb, option in used if option not in {"--help", *options[verb]}] == []

    def plain(names):
        """An option and its opposite count as one."""
        return {name.replace("--no-", "--") for name in names if name.startswith("--")}

    assert plain(set().union(*options.values())) - plain(re.findall(r"--[\w-]+", manual)) == set()

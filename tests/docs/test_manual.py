import re
import tomllib
from pathlib import Path

import pytest

import gainsafe as gs
from gainsafe.cli import COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_PYTHON = [page for page in PAGES if "```python" in page.read_text("utf-8") and "howto" not in page.name]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    """The how-to pages need files and a shell, and have their own tests."""
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, code in enumerate(blocks(page, "python"), 1):
        exec(compile(code, f"{page.name}, example {number}", "exec"), namespace)
    assert len(namespace) > 2


def test_every_whole_spec_in_the_manual_is_valid():
    tables = [tomllib.loads(text) for page in PAGES for text in blocks(page, "toml")]
    specs = [
        gs.Spec(**keys) for keys in tables if "parameters" in keys and keys.keys() & {"minimize", "maximize"}
    ]
    assert len(specs) >= 2


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")) for page in PAGES}
    assert [
        (page.name, link) for page in PAGES for link in links[page] if not (page.parent / link).exists()
    ] == []
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links[PAGES[0]])


def test_the_reference_lists_every_command():
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"| `{name}" not in text] == []

"""The public names: what `dir` and `help` show, and the examples in the docstrings."""

import doctest
import pydoc
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

import gainsafe as gs

DEFINITION = re.compile(r"(?<=^class )[A-Z]\w*|^[A-Z][a-z]\w*(?= = )", re.MULTILINE)
SOURCE = Path(gs.__file__).parent
WITH_EXAMPLES = [
    ".".join(["gainsafe", *path.relative_to(SOURCE).with_suffix("").parts]).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def test_dir_and_help_show_every_public_name():
    shown = pydoc.render_doc(gs, renderer=pydoc.plaintext)
    assert {"Study", "tune", "identify", "certify", "report"} <= set(dir(gs))
    assert all(getattr(gs, name).__doc__ and name in shown for name in dir(gs))
    assert "class Study" in shown


def test_the_import_loads_no_heavy_library():
    code = "import sys, gainsafe; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "gainsafe" in loaded.split() and not {"numpy", "scipy", "jax", "pydantic"} & set(loaded.split())


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_the_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(import_module(module), optionflags=flags, verbose=False)
    assert results.attempted and not results.failed


def test_no_two_types_share_a_name():
    texts = (path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    counts = Counter(name for text in texts for name in re.findall(DEFINITION, text))
    # The runnable study extends the stored one. A linear kernel and a linear controller are both public.
    assert {name for name, count in counts.items() if count > 1} == {"Study", "Linear"}

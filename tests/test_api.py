"""The names that `import gainsafe` offers."""

import pydoc

import pytest

import gainsafe as gs


@pytest.mark.parametrize("name", gs.__all__)
def test_each_public_name_is_listed_and_documented(name):
    assert name in dir(gs) and getattr(gs, name).__doc__


def test_help_shows_the_study():
    assert "class Study" in pydoc.render_doc(gs, renderer=pydoc.plaintext)

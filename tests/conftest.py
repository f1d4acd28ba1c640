import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from gainsafe.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

SHARED_LOGS = Path(__file__).parents[2] / "shared" / "logs"


@pytest.fixture
def real_logs():
    """Other people's measurements, which live beside the repository and not in it."""
    if not SHARED_LOGS.is_dir():
        pytest.skip("the real logs are not beside this checkout")
    return SHARED_LOGS


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process: cli("ask", spec, "--json").json"""

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run

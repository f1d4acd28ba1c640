import numpy as np
import pytest

from gainsafe.logs import Columns, LogOptions, extract, read_table
from gainsafe.logs.extraction import extract_recording
from gainsafe.logs.names import find
from gainsafe.logs.table import Source


@pytest.fixture
def run():
    """A step from 900 to 1200 at 1 s, rounded as a logger would print it."""
    time = np.arange(60) * 0.25
    since = np.maximum(time - 1, 0)
    shape = 1 - np.exp(-since / 2) * (np.cos(0.866 * since) + np.sin(0.866 * since) / 1.732)
    return {
        "time": time,
        "setpoint": 900 + 300.0 * (time >= 1),
        "output": np.round(900 + 300 * shape, 2),
        "input": np.round(20.0 * (time >= 1) - 5 - 7 * shape, 2),
    }


@pytest.fixture
def read():
    def read(source, *columns, **options):
        options = LogOptions(**options)
        return extract(read_table(source, options), options, Columns(*columns))

    return read


@pytest.fixture
def assert_same(run):
    def check(log):
        for name, values in run.items():
            np.testing.assert_allclose(getattr(log, name), values, rtol=1e-6, atol=1e-5, err_msg=name)

    return check


@pytest.fixture
def check():
    """The notes on the gains, as a study checks them."""

    def check(source, gains, *columns, **options):
        options = LogOptions(**options)
        table = read_table(source, options)
        named = zip(("setpoint", "output"), columns or ("setpoint", "output"), strict=True)
        sources = {role: Source(find(table, name, role), role) for role, name in named}
        return " ".join(extract_recording(table, options, sources, gains=gains).notes)

    return check

"""Logs that hold a row only where a value changed, and logs that only look like them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gainsafe.logs import Columns, LogOptions, extract, read_table


def response(lag, resolution, dt=0.5):
    time = np.arange(600) * dt
    since = np.maximum(time - 40 * dt, 0) / (lag * dt)
    output = 20 + 5 * (1 - np.exp(-since) * np.cos(since))
    return {
        "time": time,
        "setpoint": 20 + 5.0 * (since > 0),
        "output": resolution * np.round(output / resolution),
    }


def read(columns):
    return extract(read_table(columns), LogOptions(), Columns())


@settings(max_examples=30, deadline=None)
@given(lag=st.floats(5, 60), resolution=st.floats(0.01, 0.2), blanks=st.booleans())
def test_the_whole_log_comes_back(lag, resolution, blanks):
    whole = response(lag, resolution)
    changed = {name: np.diff(whole[name], prepend=np.nan) != 0 for name in ("setpoint", "output")}
    kept = changed["setpoint"] | changed["output"] | (whole["time"] == whole["time"][-1])
    written = whole | (
        {name: np.where(changed[name], whole[name], np.nan) for name in changed} if blanks else {}
    )
    written["output"][-1] = whole["output"][-1]
    log = read({name: values[kept] for name, values in written.items()})
    assert np.diff(log.time).max() < 2
    rows = np.searchsorted(whole["time"], log.time + 1e-9) - 1
    assert np.array_equal(log.output, whole["output"][rows]) and np.array_equal(
        log.setpoint, whole["setpoint"][rows]
    )


@pytest.mark.parametrize(("resolution", "noise"), [(0.1, 0), (1e-6, 0.01)])
def test_a_real_gap_stays_a_gap(resolution, noise):
    whole = response(20, resolution)
    whole["output"] += np.random.default_rng(0).normal(0, noise, 600)
    kept = np.r_[:72, 115:600]  # the output is much the same at both ends, and peaks between
    assert len(read({name: values[kept] for name, values in whole.items()}).time) == len(kept)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gainsafe as gs
from gainsafe.log import Log
from gainsafe.metrics import measure
from gainsafe.report import measurement
from gainsafe.report.curves import thin
from gainsafe.report.page import Section, show, write_page


@given(length=st.integers(1, 5000), most=st.integers(4, 300), seed=st.integers(0, 99))
def test_thinning_keeps_the_ends_and_the_extremes(length, most, seed):
    values = np.random.default_rng(seed).normal(size=length)
    values[1:-1:7] = np.nan
    rows, kept = thin(np.arange(length), values, most)
    assert len(rows) <= most
    assert (np.diff(rows) > 0).all()
    assert {0, length - 1, np.nanargmin(values), np.nanargmax(values)} <= set(rows)
    np.testing.assert_array_equal(kept, values[rows])


@pytest.mark.parametrize(
    ("value", "text"),
    [(1.23456, "1.235"), (123456.7, "123457"), (-0.0, "0"), (np.inf, "∞"), (np.nan, "–"), (None, "–")],
)
def test_values_as_shown(value, text):
    assert show(value) == text


def test_a_page_never_replaces_another_kind_of_file(tmp_path):
    record = tmp_path / "heater.db"
    record.write_text("trials")
    with pytest.raises(gs.GainsafeError, match=r"ends in \.html"):
        write_page(record, "Title", [])
    with pytest.raises(gs.GainsafeError, match="Cannot write"):
        write_page(record / "page.html", "Title", [Section("One")])
    assert record.read_text() == "trials"


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """The figures of a log's page, each as its traces by name."""

    def draw(log):
        seen = []
        monkeypatch.setattr(
            measurement, "write_page", lambda *args, **keys: seen.extend(args[2]) or write_page(*args, **keys)
        )
        measurement.write_measurement(log, measure(log), tmp_path / "log.html")
        return [{trace.name: trace for trace in chart.figure().data} for chart in seen[0].figures]

    return draw


def second_order(time):
    """A step from 50 to 40 at 5 s, answered by 1 / (s² + s + 1)."""
    since, speed = np.maximum(time - 5, 0), 3**0.5 / 2
    response = 1 - np.exp(-since / 2) * (np.cos(speed * since) + np.sin(speed * since) / 3**0.5)
    return 50 - 10.0 * (time >= 5), 50 - 10 * response


def test_the_marks_sit_where_the_closed_form_puts_them(drawn):
    time = np.arange(2500) / 100
    setpoint, output = second_order(time)
    setpoint[100:200], output[1800] = np.nan, 900.0  # a gap shortens the cleaned log's clock
    (traces,) = drawn(Log(time, setpoint, output))
    assert (*traces["Peak"].x, *traces["Peak"].y) == pytest.approx((5 + 3.628, 38.37), abs=0.02)
    assert traces["Settled"].x == pytest.approx([5 + 8.08], abs=0.02)
    assert np.diff(traces["10% and 90%"].x) == pytest.approx([1.64], abs=0.02)
    assert (*traces["Output set aside"].x, *traces["Output set aside"].text) == (18.0, "900")


def test_a_long_log_is_thinned_and_its_step_shown_close_up(drawn):
    time = np.arange(200_000) / 100
    whole, close = drawn(Log(time, *second_order(time)))
    assert len(whole["Logged"].x) <= measurement.MOST_SAMPLES
    assert np.min(whole["Logged"].y) == pytest.approx(38.37, abs=0.01)
    assert close["Logged"].x[0] < 5 < 5 + 8.08 < close["Logged"].x[-1] < 60


def test_a_log_without_steps_has_no_step_marks(drawn):
    time = np.arange(1000) / 50
    traces, inputs = drawn(Log(time, np.sin(time), np.sin(time - 0.1), np.cos(time)))
    assert set(traces) == {"Logged", "Set-point", "Measured"}
    assert set(inputs) == {"Input"}

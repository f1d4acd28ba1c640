"""The operations on one signal's samples, against NumPy's own."""

import numpy as np
import pytest

from gainsafe.metrics.samples import median, mirrored, order_statistics, quantile, runs

SHARES = (0.0, 0.02, 0.25, 0.5, 0.85, 1.0)


@pytest.mark.parametrize("count", [1, 2, 11, 26, 520])
def test_quantiles_are_numpys(count):
    values = np.random.default_rng(count).normal(size=count)
    assert median(values) == np.median(values)
    assert [quantile(values, share) for share in SHARES] == pytest.approx(np.quantile(values, SHARES))
    assert order_statistics(values, SHARES) == np.quantile(values, SHARES, method="lower").tolist()
    assert order_statistics(values, SHARES, round) == np.quantile(values, SHARES, method="nearest").tolist()


def test_a_median_of_nothing_or_with_a_missing_value_is_nan():
    assert np.isnan(median(np.array([])))
    assert np.isnan(median(np.array([1.0, np.nan, 2.0])))


def test_a_signal_is_mirrored_about_its_ends():
    signal = np.arange(7.0) ** 2
    assert np.array_equal(mirrored(signal, 6), np.pad(signal, 6, mode="reflect"))


def test_runs_may_touch_either_end():
    starts, stops = runs(np.array([True, False, False, True, True]))
    assert (starts.tolist(), stops.tolist()) == ([0, 3], [1, 5])

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from gainsafe import GainsafeError
from gainsafe.scenario import risk_bound, scenarios_needed


@pytest.mark.parametrize(
    ("n", "k", "beta", "classic", "tight"),
    [
        (1000, 3, 1e-6, 0.0389905946, 0.0245986290),
        (2000, 50, 1e-6, 0.1213938430, 0.0495737320),
        (4000, 1, 1e-9, 0.0092867828, 0.0068116869),
        (100000, 50, 1e-9, 0.0045856761, 0.0011358616),
    ],
)
def test_reference_values(n, k, beta, classic, tight):
    assert risk_bound(n, k, beta, "classic") == pytest.approx(classic, abs=1e-10)
    assert risk_bound(n, k, beta) == pytest.approx(tight, abs=1e-10)


def test_scenarios_needed():
    assert [scenarios_needed(k, 0.01, 1e-9, "classic") for k in (1, 20, 50)] == [3698, 18386, 41266]
    assert [scenarios_needed(k, 0.01, 1e-9) for k in (1, 20, 50)] == [2721, 6631, 11331]


@given(st.integers(1000, 10**7), st.integers(0, 500), st.floats(1e-15, 0.5))
def test_tight_bound_solves_its_equation_and_grows_with_the_support(n, k, beta):
    risk = risk_bound(n, k, beta)
    assert beta * binom.sf(k, n, risk) == pytest.approx(risk * n * binom.pmf(k, n, risk), rel=1e-6, abs=0)
    assert k / n < risk < risk_bound(n, k + 1, beta)


def test_full_support_bounds_nothing():
    assert risk_bound(5, 5, 0.1) == risk_bound(5, 5, 0.1, "classic") == 1
    assert 0.999 < risk_bound(1000, 999, 1e-9) <= 1


@pytest.mark.parametrize(
    "arguments",
    [(0, 0, 0.1), (5, 6, 0.1), (5, -1, 0.1), (5.5, 1, 0.1), (5, 1, 0), (5, 1, "a"), (5, 1, 0.1, "x")],
)
def test_bad_arguments(arguments):
    with pytest.raises(GainsafeError):
        risk_bound(*arguments)


def test_bounds_do_not_load_jax():
    code = "import sys, gainsafe as gs; gs.scenario.risk_bound(9, 1, 0.1); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

from decimal import Decimal

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gainsafe.space import Parameter, Space

steps = st.sampled_from(["0.001", "0.05", "0.1", "0.3", "1", "25"])


@given(steps, st.integers(1, 90), st.floats(-200, 200), st.sampled_from([-99.5, 0.7]))
def test_a_snapped_value_is_the_nearest_exact_multiple_within_reach(step, count, wanted, lowest):
    size, start = float(step), float(count * Decimal(step))
    space = Space(
        (Parameter("a", start, lowest * size, 99.5 * size, resolution=size), Parameter("b", 1, 0.1, 9))
    )
    value, free = space.snap(np.array([wanted * size, 1.2345]), space.start)
    assert Decimal(str(value)) % Decimal(step) == 0 and free == 1.2345
    slack = 0.05 * 199 if lowest < 0 else 0
    reachable = [
        n for n in range(-99, 100) if n > lowest and (count / 3 <= n <= 3 * count or abs(n - count) <= slack)
    ]
    assert abs(value / size - wanted) <= min(abs(n - wanted) for n in reachable) + 1e-6
    assert round(value / size) in reachable

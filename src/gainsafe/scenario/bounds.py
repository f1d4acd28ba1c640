"""Bounds on the risk of a solution that passed n scenarios and rests on k of them.

Each holds with confidence 1 - beta. They are computed in logs, since C(n, k) overflows.
"""

import math
from bisect import bisect_left

from scipy.special import betainc, betaln

from gainsafe.errors import GainsafeError
from gainsafe.scenario.arguments import check_probability, whole


def risk_bound(n: int, k: int, beta: float, method: str = "tight") -> float:
    """The most that a new scenario can risk breaking a solution that passed `n` and rests on `k` of them.

    It holds with confidence 1 - `beta`. The `method` "tight" is the bound of Campi and Garatti (2023), which
    needs n fixed beforehand. "classic" is equation (11) of Lederer, Capone and Hirche.

    >>> round(risk_bound(2000, 50, 1e-6), 4)
    0.0496
    """
    n, k = whole("n", n, 1), whole("k", k, 0)
    check_probability("beta", beta)
    if method not in ("tight", "classic"):
        raise GainsafeError(f"The method is {method!r}. Choose 'tight' or 'classic'.")
    if k > n:
        raise GainsafeError(f"The support k is {k}, of only {n} scenarios. Give n first, then k up to n.")
    if k == n:
        return 1.0
    log_choose = -math.log(n + 1) - float(betaln(k + 1, n - k + 1))
    if method == "classic":
        return -math.expm1((math.log(beta) - math.log(n) - log_choose) / (n - k))

    # The root of beta P[Bin(n, risk) > k] = risk n P[Bin(n, risk) = k], approached from the safe side.
    low, high = k / n, 1.0
    while low < (risk := (low + high) / 2) < high:
        log_tail = math.log(betainc(k + 1, n - k, risk))
        log_mass = log_choose + k * math.log(risk) + (n - k) * math.log1p(-risk)
        if math.log(beta) + log_tail > math.log(risk * n) + log_mass:
            high = risk
        else:
            low = risk
    return high


def scenarios_needed(k: int, risk: float, beta: float, method: str = "tight") -> int:
    """The fewest scenarios for which `risk_bound(n, k, beta, method)` is at most `risk`.

    >>> scenarios_needed(20, risk=0.01, beta=1e-9)
    6631
    """
    check_probability("risk", risk)
    enough = whole("k", k, 0) + 1
    while risk_bound(enough, k, beta, method) > risk:
        if enough > 1e15:
            raise GainsafeError(f"A risk of {risk:g} needs over 10^15 scenarios. Allow a higher risk.")
        enough *= 2
    return bisect_left(range(enough), True, lo=k + 1, key=lambda n: risk_bound(n, k, beta, method) <= risk)

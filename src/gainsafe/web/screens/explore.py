"""Explore: the sliders, and the study's verdict on the gains that they give."""

import math
from typing import Any

from gainsafe.strategies.evidence import PEAK_SENSITIVITY
from gainsafe.strategies.trade_offs import PEAKS
from gainsafe.study.planning import RISKY
from gainsafe.web.bench import Bench
from gainsafe.web.exploring import Explorer, gains_in
from gainsafe.web.fields import Fields
from gainsafe.web.screens.limits import rows


def explore(bench: Bench, _: Fields) -> dict[str, Any]:
    explorer = Explorer.of(bench)
    return {"explorer": explorer, "origin": explorer.origin, "notches": explorer.notches, "peaks": PEAKS}


def verdict(bench: Bench, fields: Fields) -> dict[str, Any]:
    """Checks the sliders' gains against the limits on every scenario, as `gainsafe predict` does."""
    explorer = Explorer.of(bench)
    params = gains_in(fields, explorer)
    predicted, risk = explorer.study.predict(params), explorer.study.risk(params)
    found, peak = rows(explorer.evidence, predicted), predicted.get(PEAK_SENSITIVITY)
    return {
        "rows": found,
        "unstable": peak and math.isinf(peak.mean),
        "broken": [row.label for row in found if row.tone == "bad"],
        "risk": risk,
        "doubted": risk > RISKY,
        "beyond": explorer.beyond_reach(params),
        "factor": explorer.evidence.space.max_factor,
    }

"""The check of a model on data that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainsafe.identification.ensemble import Ensemble, fit_ensemble
from gainsafe.identification.simulation import simulate
from gainsafe.identification.survey import MIN_ROWS
from gainsafe.metrics.cleaning import clean_signal
from gainsafe.metrics.samples import hold
from gainsafe.signals import Recording

_FITTED = 0.7  # of a lone log; the rest is held out


@dataclass(frozen=True)
class Check:
    """How a model that was fitted to the other data simulates one output from the held-out inputs alone."""

    held_out: str  # which data, in words
    rms_error: float  # in the output's units
    relative_error: float  # over the output's range in that log
    coverage: float  # the share of the samples that lie in the 95% band


def check(ensemble: Ensemble, recordings: Sequence[Recording]) -> dict[str, Check]:
    """By output. It holds out the last of several logs, or the end of a lone one.

    It is empty if an input moves only in the held-out data, or the plant cannot run without its controller.
    """
    plants, (*fitted, last) = ensemble.plants, recordings
    cut, words = 0, "the last log"
    if not fitted:
        cut, words = int(_FITTED * len(last.time)), f"the last {1 - _FITTED:.0%} of the log"
        fitted = [replace(last, time=last.time[:cut], signals={x: v[:cut] for x, v in last.signals.items()})]
    moved = all(any(np.ptp(hold(one.signals[name])) > 0 for one in fitted) for name in plants.inputs)
    if not moved or len(fitted[0].time) < MIN_ROWS or ensemble.runs_away:
        return {}
    bands, found = (
        simulate(fit_ensemble(fitted, plants.inputs, plants.outputs, ensemble.seed), last, cut or None),
        {},
    )
    for name, band in bands.items():
        logged = clean_signal(last.time, last.signals[name])[0]
        error = float(np.sqrt(np.mean((logged - band.mean)[cut:] ** 2)))
        inside = (band.low <= logged) & (logged <= band.high)
        found[name] = Check(words, error, error / float(np.ptp(logged) or np.nan), float(inside[cut:].mean()))
    return found

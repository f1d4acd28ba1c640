"""From segments on one clock to a posterior, with one predictor for each output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainsafe.identification.evidence import fit
from gainsafe.identification.feedback import FedBack
from gainsafe.identification.nonlinearity import Nonlinearity
from gainsafe.identification.posterior import Posterior
from gainsafe.identification.predictor import FitProblem, Predictor, Regressors
from gainsafe.identification.prior import lag_basis
from gainsafe.identification.resampling import Segment
from gainsafe.identification.roles import Roles
from gainsafe.identification.rounding import unrounded
from gainsafe.log import Array
from gainsafe.metrics.noise import white_noise
from gainsafe.signals.lags import LagBasis

FORCE = 0.05  # the prior sd of a nonlinearity's force, in input ranges
# An output with less noise than the first share of its range comes from a simulation. It gets the second, or
# the fit would take the traces of a slight nonlinearity for fast dynamics.
_NOISELESS, _DITHER = 1e-6, 2e-3
# In closed loop the inputs get this many times as much. Otherwise they would be the cleaner sensors of the
# outputs, and the fit would learn the controller.
_ON_INPUTS = 3.0
_FEW = 3  # loops, up to which each output's fit starts afresh
_LOOKED = 5000  # samples that give the noise well enough


@dataclass(frozen=True)
class Fitting:
    """The data of a fit, and the terms of its model."""

    segments: Sequence[Segment]
    removed: Sequence[FedBack]  # from each segment
    roles: Roles
    dt: float
    memory: int  # the longest lag
    tolerance: float  # white noise that is added to each output, as a share of its range
    nonlinearities: tuple[Nonlinearity, ...] = ()
    poles: tuple[complex, ...] = ()  # of lightly damped modes
    edges: tuple[int, ...] = ()  # lags at which a response changes sharply
    shared_start: bool = False  # the logs that began moving all did so in one way

    def posterior(self, *, rough: bool = False, like: Posterior | None = None) -> Posterior:
        """A `rough` one gives no log a gain, delay or load. The search starts from `like`, if given."""
        roles, basis = self.roles, lag_basis(self.memory, self.poles, self.edges)
        names = (*roles.outputs, *roles.inputs, *roles.disturbances)
        scales = {name: _scale([segment.signals[name] for segment in self.segments]) for name in names}
        logs, noises = self._regressors(scales, basis)
        inputs = slice(len(roles.outputs), len(roles.outputs) + len(roles.inputs))
        predictors: dict[str, Predictor] = {}
        for main, chain in enumerate(roles.chains, inputs.start):
            for name in chain:
                problem = FitProblem(logs, basis, names.index(name), inputs, main)
                # Many loops are mostly alike, and each one's search grows with the cube of their number.
                alike = predictors.get(roles.outputs[0]) if name == chain[0] and roles.chains[_FEW:] else None
                start = like.predictors[name] if like else alike
                predictors[name] = fit(problem, noises[problem.output], rough=rough, like=start)
        instrumented = any(one.parts for one in self.removed)
        return Posterior(roles, self.segments, scales, predictors, self.nonlinearities, self.dt, instrumented)

    def _regressors(self, scales: dict[str, float], basis: LagBasis) -> tuple[list[Regressors], list[float]]:
        """Each segment's, and the white noise in each of their outputs."""
        outputs, rng, logs = self.roles.outputs, np.random.default_rng(0), []
        noises = np.array([white_noise(self.segments[0].signals[x][:_LOOKED]) / scales[x] for x in outputs])
        dither = _DITHER * (noises < _NOISELESS)
        on_inputs = _ON_INPUTS * dither.max() if self.roles.setpoints else 0.0
        added = np.append(np.maximum(self.tolerance, dither), [on_inputs] * len(self.roles.inputs))
        at_once = slice(len(scales) - len(self.roles.disturbances), len(scales))
        for segment, removed in zip(self.segments, self.removed, strict=True):
            signals = np.array(
                [
                    *((segment.change(x) - removed.parts.get(x, 0.0)) / scale for x, scale in scales.items()),
                    *(FORCE * one.signal(segment) for one in self.nonlinearities),
                    *([np.full(len(segment), 1.0 * (not segment.at_rest))] if self.shared_start else []),
                ]
            )
            if not any(name in segment.signals for name, _ in self.roles.setpoints):  # none fed it back
                for row in signals[: len(outputs)]:
                    row[:], rounding = unrounded(row)
                    row += rounding * rng.standard_normal(len(row)) if rounding else 0.0
            if added.any():
                signals[: len(added)] += added[:, None] * rng.standard_normal((len(added), len(segment)))
            signals[at_once, :-1] = signals[at_once, 1:]  # a disturbance may act with no lag
            valid = np.all([segment.valid[name] for name in outputs], axis=0).astype(float)
            past = basis.responses(signals).reshape(-1, len(segment))
            past *= valid
            logs.append(Regressors(signals, past, valid, segment.at_rest, segment.timing))
        return logs, np.hypot(noises, added[: len(noises)]).tolist()


def _scale(signals: Sequence[Array]) -> float:
    """The range in the first log, unless the signal hardly moved there."""
    ranges = [float(np.ptp(x)) for x in signals]
    return (ranges[0] if ranges[0] > 0.05 * max(ranges) else max(ranges)) or 1.0

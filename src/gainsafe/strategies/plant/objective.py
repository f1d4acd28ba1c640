"""The objective and the constraints for some subsystems' parameters, on a few scenarios or on all of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gainsafe.closed_loop.frequency import LoopResponse, Margins
from gainsafe.identification.roles import linked
from gainsafe.log import Array, Indices
from gainsafe.metrics.names import METRICS, MODELLED, metric_key, split_key
from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY, Limit
from gainsafe.strategies.plant.hidden_risk import resonance_violation
from gainsafe.strategies.plant.machine import Machine
from gainsafe.strategies.plant.residuals import ErrorScale
from gainsafe.strategies.plant.subsystem import ALL, Subsystem, counts_toward, merged
from gainsafe.strategies.plant.trial_metrics import Draws

NOISE_PRICE = 0.0125  # in log objective, for each factor of e in an input's noise: 2% for five times as much
_TIE_BREAK = 0.02  # of the log IAE joins any other objective, which may be flat, as an overshoot of 0 is
_CLOSE = 0.02  # of an output's range: the usual settling band
_ACROSS_JUMPS = 12  # draws in the mean of an objective that leaps, so that the best keeps off the edge
_HOPELESS = 0.12  # a candidate that much nearer to -1 than the limit allows is not simulated
_UNSIMULATED = 1e3  # its cost
# While the logs leave open whether the start is robust, a proposal may come nearer to -1 than it does, by
# this share of the doubt about its distance, up to the second figure. Otherwise some draw would bar every
# change, even of gains that hardly act where the doubt lies.
_DOUBT, _MOST_DOUBT = 0.25, 0.04
_HIGH_IS_WORST = {  # for each metric of a machine that is its worst loop's
    **{name: True for name, metric in METRICS.items() if metric.across_loops == "worst"},
    **dict.fromkeys([*Margins._fields, "bandwidth"], False),
    "input_noise": True,
}


@dataclass(frozen=True)
class Evaluation:
    """A violation is above zero where a constraint is broken."""

    cost: Array  # the logarithm of the objective, with lower better
    peaks: Array  # (inputs, candidates, draws): the violations of the ceiling on peak sensitivity
    limits: Array  # (limits, candidates, draws): those of the other limits
    others: Array  # (kinds, candidates): for modes that the logs cannot rule out, and any that a search adds
    draws: Draws
    bands: Callable[[], Array]  # (candidates, draws, bands): as `peaks`, in each band of frequencies

    @property
    def peak_violation(self) -> Array:
        """(candidates, draws)."""
        return self.peaks.max(axis=0)

    @property
    def limit_violation(self) -> Array:
        """(candidates, draws)."""
        return self.limits.max(axis=0)

    @property
    def violation(self) -> Array:
        """Zero for a candidate that passes on every draw."""
        worst = (self.peaks.max(axis=(0, 2)), self.limits.max(axis=(0, 2)), *self.others)
        return np.maximum(worst, 0).sum(axis=0)

    def table(self) -> Array:
        """For each candidate, the cost and then each violation apart. A further draw adds to its end."""
        own = self.peaks.transpose(1, 2, 0)
        by_draw = np.concatenate([own, np.minimum(self.bands(), own.max(axis=2, keepdims=True))], axis=2)
        fixed = np.concatenate([self.cost[None], self.others, *self.limits.swapaxes(1, 2)])
        return np.concatenate([fixed.T, by_draw.reshape(len(own), -1)], axis=1)


class Objective:
    """`subsystems` share parameters with no others, so they can be tuned while the others stand still."""

    def __init__(self, machine: Machine, subsystems: Sequence[Subsystem], ceilings: Sequence[Array]) -> None:
        self.machine, self.subsystems, self.ceilings = machine, subsystems, ceilings
        self.columns = sorted({column for one in subsystems for column in one.columns})
        self.others: Draws = {}  # the other loops at their present parameters, on all draws
        loop, self._metric = split_key(machine.evidence.objective)
        outer = [x.name for one in subsystems for x in one.wiring.outermost]
        self._tracking = [metric_key(name, "iae") for name in outer if name == loop or loop not in outer]
        self._names = {
            machine.evidence.objective,
            *self._tracking,
            *(limit.metric for limit in machine.limits),
        }
        known = self._metric in METRICS | MODELLED
        self._scale = ErrorScale.of(self._metric if known else "iae", subsystems[0].posterior.dt)
        self.smooth = not (self._scale.jumps or machine.space.integer[self.columns].any())
        self.typical = ALL[: _ACROSS_JUMPS if self._scale.jumps else 1]

    def peaks(self, values: Array, rows: Indices) -> Array:
        """An Evaluation's `peaks` alone."""
        return self._peaks([one.closed(one.control(values), rows) for one in self.subsystems], rows)

    def __call__(
        self,
        values: Array,
        rows: Indices,
        *,
        screen: Indices | None = None,
        hidden: bool = True,
        limited: bool = True,
    ) -> Evaluation:
        """Simulates on `rows`. Sensitivity is judged on `screen` too, and spares hopeless simulations.

        Without `hidden`, modes under the noise are ignored. Without `limited`, so are the laws' limits.
        """
        both = rows if screen is None else np.concatenate([rows, screen])
        controls = [replace(one.control(values), limited=limited) for one in self.subsystems]
        loops = [one.closed(control, both) for one, control in zip(self.subsystems, controls, strict=True)]
        peaks = self._peaks(loops, both)
        worst = peaks.max(axis=(0, 2))
        hopeless = worst > (np.inf if screen is None else max(worst.min(), 0) + _HOPELESS)
        hopeful = np.flatnonzero(~hopeless) if hopeless.any() else slice(None)
        draws: Draws = {}
        noise, resonance = np.zeros(len(values)), []
        for one, control, closed, ceiling in zip(
            self.subsystems, controls, loops, self.ceilings, strict=True
        ):
            analysed = {
                loop: {x: v[hopeful, : len(rows)] for x, v in own.items()}
                for loop, own in one.analysed(closed, self._names).items()
            }
            stable = closed.stable[hopeful, : len(rows)]
            draws |= merged(
                analysed, one.simulated(values[hopeful], control[hopeful], stable, self._names, rows)
            )
            likeliest = closed.first()
            noise += noise_level(one, likeliest) / len(self.subsystems)
            if hidden:
                resonance.append(resonance_violation(one, likeliest, ceiling[0]))
        metrics, cost = self.machine.combined(draws), np.full(len(values), _UNSIMULATED)
        cost[hopeful] = self._cost(metrics) + NOISE_PRICE * noise[hopeful]
        violations = [*self._limits(metrics, draws, rows)] or [np.array(-1.0)]
        limits = np.zeros((len(violations), len(values), len(rows)))
        limits[:, hopeful] = violations
        return Evaluation(
            cost,
            peaks,
            limits,
            np.reshape(resonance, (-1, len(values))),
            draws,
            partial(self._bands, loops, both),
        )

    def _peaks(self, loops: Sequence[LoopResponse], rows: Indices) -> Array:
        """1 / peak is the Nyquist curve's distance from -1. Any unstable loop ranks below any stable one."""
        return np.array(
            [
                1 / ceiling[rows] - 1 / peak + np.isinf(peak)
                for closed, ceiling in zip(loops, self.ceilings, strict=True)
                for peak in closed.peaks.values()
            ]
        )

    def _bands(self, loops: Sequence[LoopResponse], rows: Indices) -> Array:
        pairs = zip(loops, self.ceilings, strict=True)
        with np.errstate(all="ignore"):
            parts = [x for closed, most in pairs for x in 1 / most[rows, None] - 1 / closed.band_peaks()]
        return np.fmax(np.concatenate(parts, axis=-1), -1.0)

    def _cost(self, metrics: Mapping[str, Array]) -> Array:
        evidence, typical = self.machine.evidence, slice(len(self.typical))
        iae = np.clip(np.sum([metrics[x][:, typical] for x in self._tracking], axis=0), 1e-300, 1e200)
        tie_break = _TIE_BREAK * np.log(iae).mean(axis=1)
        if evidence.objective not in metrics or evidence.objective not in self.machine.predictable:
            return tie_break
        worst: Array | float = 1e300
        if (METRICS | MODELLED)[self._metric].unit == "s" and not evidence.maximize:
            # A time that never comes ranks after any that does, and then by how far the response is off.
            one = self.subsystems[0]
            span, size = one.reference.time[-1], one.posterior.scales[one.wiring.outermost[0].output]
            worst = 2 * span + iae / (_CLOSE * size)
        value = np.minimum(metrics[evidence.objective][:, typical], worst)
        cost = np.log(value + (1.0 if self._scale.root else self._scale.shift)).mean(axis=1)
        return (-cost if evidence.maximize else cost) + tie_break * (self._metric not in ("iae", "balanced"))

    def _limits(self, own: Mapping[str, Array], draws: Draws, rows: Indices) -> Iterator[Array]:
        """A limit on the worst loop is judged on each of these apart, lest one's fault hide another's."""
        wiring = self.machine.wiring
        others = {name: {k: x[:, rows] for k, x in loop.items()} for name, loop in self.others.items()}
        whole = self.machine.combined(others | draws) if others else own
        for limit in (limit for limit in self.machine.limits if limit.metric in own):
            if limit.upper == _HIGH_IS_WORST.get(name := limit.metric):
                loops = (
                    x
                    for x in wiring.loops
                    if name in draws.get(x.name, ()) and counts_toward(wiring, x, name)
                )
                yield from (_past(limit, draws[loop.name][name]) for loop in loops)
            else:
                yield _past(limit, whole[name])


def objectives(machine: Machine, *, strict: bool = False) -> list[Objective]:
    """One for each set of subsystems that are joined by shared parameters."""
    subsystems = machine.subsystems
    sharing = [
        [one for one in subsystems if column in one.columns] for column in range(len(machine.space.names))
    ]
    return [
        Objective(machine, group, [peak_ceiling(machine, one, strict=strict) for one in group])
        for group in linked(subsystems, filter(None, sharing))
    ]


def peak_ceiling(machine: Machine, one: Subsystem, *, strict: bool = False) -> Array:
    """The highest peak sensitivity allowed on each draw. Unless `strict`, the default yields to the start."""
    if machine.peak_limit is not None or strict or not machine.space.scaled:
        return np.full(len(one.scenarios.response.plants), machine.peak_limit or DEFAULT_PEAK_SENSITIVITY)
    start = LoopResponse(one.scenarios.response, one.control(machine.space.start[None])).peak[0]
    least, most = np.quantile(start, [0.05, 0.95], method="nearest")
    undecided = least <= DEFAULT_PEAK_SENSITIVITY < most
    doubt = min(_DOUBT * (1 / least - 1 / most), _MOST_DOUBT) if undecided else 0.0
    ceiling = np.maximum(1 / (np.maximum(1 / start - doubt, 0.5 / start) + 1e-300), DEFAULT_PEAK_SENSITIVITY)
    return np.where(np.isfinite(start), ceiling, DEFAULT_PEAK_SENSITIVITY)


def noise_level(one: Subsystem, closed: LoopResponse) -> Array:
    """The mean logarithm of the noise at the actuators. A sensor with no noise in its logs still has some."""
    sensors = {
        name: sd + 1e-6 * one.posterior.scales[name] for name, sd in one.posterior.sensor_noise.items()
    }
    levels = [closed.input_noise(name, sensors)[:, 0] for name in one.wiring.actuators]
    return np.log(np.clip(levels, 1e-300, 1e300)).mean(axis=0)


def _past(limit: Limit, values: Array) -> Array:
    """Between -1 and 1, and above zero where the limit is broken."""
    values = np.minimum(values, 1e300)
    return -limit.margin(values) / (abs(values) + abs(limit.bound) + 1e-300)

"""The model of a whole machine: its subsystems, and the metrics that they give together."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from gainsafe.identification.learning import DETAILS, Detail, learn
from gainsafe.log import Array, Indices
from gainsafe.metrics import combine
from gainsafe.metrics.names import MODELLED, metric_key
from gainsafe.space import Params, Space
from gainsafe.strategies import rules
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Evidence, Forecast, Limit, Observation
from gainsafe.strategies.plant.runs import select
from gainsafe.strategies.plant.subsystem import ALL, Subsystem, counts_toward
from gainsafe.strategies.plant.trial_metrics import Draws
from gainsafe.strategies.plant.trust import Trust, trust_in

_SOUND = 0.8  # of the draws stable under the safe trials; with fewer, a coarser model is tried
_CLEARLY = 0.15  # more of them that it must have, since doubt about a steady gain's sign halves them all
_OPEN_LOOP = 0.8  # of the draws stable with no control; with fewer, the plant may really not be
# How the loops' modelled metrics give the machine's. Of any other, it has the least.
_ACROSS_LOOPS = {PEAK_SENSITIVITY: np.maximum, "input_noise": np.maximum, "load_iae": np.add}


class Machine:
    """Only trials under the conditions of this ask count: elsewhere the plant may be another."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.space, self.wiring = evidence, evidence.space, evidence.wiring
        self.history = [
            x
            for x in evidence.history
            if rules.same_conditions(evidence.context, x.context, evidence.conditions)
        ]
        self.runs = select(evidence, self.history)
        self.coarse, self.subsystems = self._learned() if self.runs.runs else (False, [])

    def _learned(self) -> tuple[bool, list[Subsystem]]:
        """A model that often calls the safe trials unstable is wrong, so then a coarser one is tried.

        Also whether the one that is taken is such a coarser one.
        """
        tried: list[tuple[float, bool, list[Subsystem]]] = []
        for detail in DETAILS:
            found = self._subsystems(detail, self.history)
            tried.append((min(one.plausible for one in found), bool(tried), found))
            if tried[-1][0] >= _SOUND:
                break
        return max(tried, key=lambda one: one[0] - _CLEARLY * one[1])[1:]

    def _subsystems(self, detail: Detail, history: Sequence[Observation]) -> list[Subsystem]:
        runs = self.runs.runs
        seed = (self.evidence.seed, len(runs), max(run.trial.number if run.trial else 0 for run in runs))
        posteriors = learn([run.experiment for run in runs], self.runs.roles, detail)
        return [Subsystem(one, self.runs, self.wiring, self.space, history, seed) for one in posteriors]

    def under(self, peak_limit: float, space: Space) -> "Machine":
        """The same model, under another limit on peak sensitivity and in another space."""
        other = Machine.__new__(Machine)
        derived = [name for name, x in vars(Machine).items() if isinstance(x, cached_property)]
        vars(other).update({name: x for name, x in vars(self).items() if name not in derived})
        kept = (limit for limit in self.evidence.limits if limit.metric != PEAK_SENSITIVITY)
        limits = (*kept, Limit(PEAK_SENSITIVITY, peak_limit, upper=True))
        other.evidence, other.space = replace(self.evidence, limits=limits, space=space), space
        return other

    def assume_stable(self, off: Params) -> bool:
        """Takes the coarsest model, in scenarios that are stable under the gains `off`, if most of it is.

        A fine model can mimic a small nonlinearity with unstable modes that the input hardly moves, and no
        gains pass on those. A safe trial rules them out, and a manual test is a safe trial with no gains.
        """
        if off.keys() != set(self.space.names):
            return False
        found = self._subsystems(DETAILS[-1], [Observation(0, off, safe=True)])
        if stable := min(one.scenarios.plausible for one in found) >= _OPEN_LOOP:
            self.subsystems[:] = found  # in place, so that it holds `under` every limit
        return stable

    @cached_property
    def trust(self) -> Trust:
        return trust_in(self.runs, self.subsystems, coarse=self.coarse)

    @cached_property
    def predictable(self) -> tuple[str, ...]:
        """The study's names of the metrics that the model gives. One that a user tells is their own."""
        told = {name for seen in self.history if seen.recording for name in seen.told}
        loops = {
            loop.name: dict.fromkeys(one.predictable(loop), np.ones(1))
            for one in self.subsystems
            for loop in one.wiring.loops
        }
        return tuple(name for name in self.combined(loops) if name not in told)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """Those that the scenarios judge, besides the one on the whole machine's peak sensitivity."""
        return tuple(
            x for x in self.evidence.limits if x.metric in self.predictable and x is not self._peak_limit
        )

    @cached_property
    def other_limits(self) -> tuple[Limit, ...]:
        return tuple(limit for limit in self.evidence.limits if limit.metric not in self.predictable)

    @property
    def peak_limit(self) -> float | None:
        """The spec's own limit on peak sensitivity."""
        return self._peak_limit.bound if self._peak_limit else None

    def draws(
        self, values: Array, names: Collection[str], rows: Indices = ALL, *, cycles: bool = False
    ) -> Draws:
        found: Draws = {}
        for one in self.subsystems:
            _, distinct, back = np.unique(
                values[:, one.columns], axis=0, return_index=True, return_inverse=True
            )
            for loop, own in one.draws(values[distinct], names, rows, cycles=cycles).items():
                found[loop] = {name: x[back.ravel()] for name, x in own.items()}
        return found

    def combined(self, draws: Draws) -> dict[str, Array]:
        """Under the study's names: each loop's metrics, and those of all these loops together."""
        found = combine(
            {loop: {x: v for x, v in own.items() if x not in MODELLED} for loop, own in draws.items()}
        )
        loops = [loop for loop in self.wiring.loops if loop.name in draws]
        for name in MODELLED.keys() - {"balanced"}:
            own = {loop: draws[loop.name][name] for loop in loops if name in draws[loop.name]}
            found |= {metric_key(loop.name, name): x for loop, x in own.items()}
            if counted := [x for loop, x in own.items() if counts_toward(self.wiring, loop, name)]:
                found[name] = reduce(_ACROSS_LOOPS.get(name, np.minimum), counted)
        both = [loop for loop in loops if draws[loop.name].keys() >= {"iae", "load_iae"}]
        found |= {metric_key(loop.name, "balanced"): _balanced([draws[loop.name]]) for loop in both}
        if outer := [draws[loop.name] for loop in both if loop in self.wiring.outermost]:
            found["balanced"] = _balanced(outer)
        return found

    @cached_property
    def _peak_limit(self) -> Limit | None:
        return next((x for x in self.evidence.limits if x.metric == PEAK_SENSITIVITY and x.upper), None)


def band(draws: Array) -> Forecast:
    """The median and the central 95% of each row. Some draws may be infinite."""
    return Forecast(*np.quantile(draws, [0.5, 0.025, 0.975], axis=1, method="nearest"))


def _balanced(loops: Sequence[dict[str, Array]]) -> Array:
    return np.sqrt(sum(own["iae"] for own in loops)) * np.sqrt(sum(own["load_iae"] for own in loops))

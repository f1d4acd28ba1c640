"""A set of loops that interact, with the model of their plant: every metric, at any parameters."""

from collections.abc import Collection, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.control import Control
from gainsafe.closed_loop.frequency import LoopResponse, Margins
from gainsafe.closed_loop.simulation import Simulation
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.identification.posterior import Posterior
from gainsafe.identification.resonance import HiddenModes, shows_an_effect
from gainsafe.log import Array, Indices, Mask
from gainsafe.metrics.names import MODELLED, metric_key
from gainsafe.metrics.response import OF_INPUT, RESPONSE_METRICS, STEP_METRICS
from gainsafe.space import Params, Space
from gainsafe.strategies.evidence import PEAK_SENSITIVITY, Observation
from gainsafe.strategies.plant.reference import reference_of
from gainsafe.strategies.plant.residuals import Residuals
from gainsafe.strategies.plant.runs import Runs
from gainsafe.strategies.plant.scenarios import DRAWS, Scenarios, draw_scenarios
from gainsafe.strategies.plant.trial_metrics import Draws, trial_metrics

ALL = np.arange(DRAWS)
_SIMULATED = (*RESPONSE_METRICS, "load_iae")
_KNOWN_STABLE = 6  # of the latest safe trials; an earlier one lies between them and the start
_VALUES = 1_500_000  # candidates times draws times samples at once, which keeps the arrays near the cache


class Subsystem:
    """`values` are rows of all the study's parameters, in the user's units."""

    def __init__(
        self,
        posterior: Posterior,
        runs: Runs,
        wiring: Wiring,
        space: Space,
        history: Sequence[Observation],
        seed: tuple[int, ...],
    ) -> None:
        self.posterior, self.runs, self._names, self._seed = posterior, runs, space.names, seed
        self.wiring = wiring.part(posterior.roles.inputs)
        read = {name for block in self.wiring.blocks for name in block.controller.parameters(space.names)}
        self.columns = [k for k, name in enumerate(space.names) if name in read]
        first = runs.runs[0].trial
        self.reference = reference_of(
            posterior, self.wiring, closed=first is not None, incomplete=bool(first and first.incomplete)
        )
        safe = [seen.params for seen in history if seen.safe]
        self._stable = [*safe[:1], *safe[1:][-_KNOWN_STABLE:]]
        self._typical = [run.trial.params for run in runs.runs if run.trial][-1:]
        past = sorted((seen for seen in history if seen.metrics), key=lambda seen: seen is not first)
        self._residuals = Residuals(space, self.columns, self.reference, past)
        self._needs: dict[frozenset[str], dict[str, set[str]]] = {}

    def control(self, values: Array) -> Control:
        params = {self._names[k]: values[:, k] for k in self.columns}
        return Control.of(self.wiring, params, self.posterior.dt, self.runs.tuning)

    def control_of(self, gains: Sequence[Params]) -> Control:
        return self.control(np.array([[params[name] for name in self._names] for params in gains]))

    @cached_property
    def scenarios(self) -> Scenarios:
        return self.drawn(0, DRAWS)

    def drawn(self, stream: int, count: int) -> Scenarios:
        stable, typical = (self.control_of(x) if x else None for x in (self._stable, self._typical))
        return draw_scenarios(self.posterior, self.reference, stable, typical, (*self._seed, stream), count)

    @cached_property
    def plausible(self) -> float:
        """The share of the posterior that is stable in the safe trials; 0 if no input has any effect."""
        gain = self.scenarios.response.gain[:, :, 0]
        return self.scenarios.plausible * shows_an_effect(gain)

    def afresh(self, count: int) -> "Subsystem":
        """The same, with scenarios that have played no part in any choice."""
        fresh = copy(self)
        fresh.scenarios = self.drawn(1, count)
        return fresh

    def expect(self, params: Params) -> None:
        """Draws the scenarios again, resolved for gains of about this size, where no trial has shown any."""
        self._typical = [params]
        self.scenarios = self.drawn(0, DRAWS)

    @cached_property
    def hidden_modes(self) -> list[HiddenModes]:
        owners = self._stable[:1] or self._typical
        notches = self.control_of(owners).notches() if owners else np.empty(0)
        plants, rng = self.scenarios.response.plants[:32], np.random.default_rng(self._seed)
        return self.posterior.hidden_modes(plants, notches, rng)

    @cached_property
    def hidden_peaks_tried(self) -> list[Array]:
        """The highest peak sensitivity that each of those modes would have given in a safe trial."""
        if not self._stable:
            return [np.ones(1)] * len(self.hidden_modes)
        closed = self.closed(self.control_of(self._stable), ALL[:1])
        return [closed.peaks_with(modes).max(axis=0) for modes in self.hidden_modes]

    @cached_property
    def seen_apart(self) -> int:
        """The samples for which the logs show each set-point's effect before another's joins it.

        Repeats of one test cannot tell the late effect of one step from the early effect of the next.
        """
        reference, spans = self.reference, []
        starts = {name: [step.start for step in own] for name, own in reference.steps.items() if own}
        for name, own in starts.items() if len(reference.repeats) == len(self.posterior.segments) else ():
            others = [x for other in starts.keys() - {name} for x in starts[other]]
            spans.append(max(min([x for x in others if x > k], default=reference.scored) - k for k in own))
        return min(spans, default=reference.scored)

    def predictable(self, loop: Loop) -> tuple[str, ...]:
        logged = (x for x in RESPONSE_METRICS if x not in STEP_METRICS or self.reference.steps.get(loop.name))
        return (*logged, *MODELLED)

    def closed(self, control: Control, rows: Indices) -> LoopResponse:
        return LoopResponse(self.scenarios.response[slice(DRAWS) if rows is ALL else rows], control)

    def draws(self, values: Array, names: Collection[str], rows: Indices, *, cycles: bool = False) -> Draws:
        """What the study's metrics of these names depend on, and the peak sensitivity.

        An unstable loop gets the worst of each metric, unless `cycles` asks what a trial would measure.
        """
        control, batch = (
            self.control(values),
            max(_VALUES // (len(rows) * len(self.reference.test) * len(self.wiring.outputs)), 1),
        )
        parts = []
        for some in (slice(first, first + batch) for first in range(0, len(values), batch)):
            closed = self.closed(control[some], rows)
            parts.append(
                merged(
                    self.analysed(closed, names),
                    self.simulated(values[some], control[some], closed.stable, names, rows, cycles=cycles),
                )
            )
        return _joined(parts, 0)

    def analysed(self, closed: LoopResponse, names: Collection[str]) -> Draws:
        """The metrics that follow from the frequency response."""
        found: Draws = {}
        for loop in self.wiring.loops:
            wanted, own = self._wanted(names)[loop.name], {PEAK_SENSITIVITY: closed.peaks[loop.input]}
            if wanted.intersection(Margins._fields):
                own |= closed.margins(loop.input)._asdict()
            if "bandwidth" in wanted:
                own["bandwidth"] = closed.bandwidth(loop)
            if "input_noise" in wanted:
                own["input_noise"] = closed.input_noise(loop.input, self.posterior.sensor_noise)
            found[loop.name] = own
        return found

    def simulated(
        self,
        values: Array,
        control: Control,
        stable: Mask,
        names: Collection[str],
        rows: Indices,
        *,
        cycles: bool = False,
    ) -> Draws:
        """The metrics that need a response in time, as a trial would measure them."""
        wanted = self._wanted(names)
        if not any(own.intersection(_SIMULATED) for own in wanted.values()):
            return {name: {} for name in wanted}
        simulator = self.scenarios.simulator
        logged = {name: [x for x in RESPONSE_METRICS if x in own] for name, own in wanted.items()}
        raw, loads = [], []
        for some in (slice(first, first + simulator.batch) for first in range(0, len(rows), simulator.batch)):
            simulation, own = simulator(control, rows[some]), stable[:, some]
            raw.append(self._responses(simulation, None if cycles and not own.all() else own, logged))
            loads.append(self._loads(simulation, own, wanted))
        return merged(
            self._residuals.corrected(values, _joined(raw, 1), rows, self._uncorrected), _joined(loads, 1)
        )

    def _loads(self, simulation: Simulation, stable: Mask, wanted: dict[str, set[str]]) -> Draws:
        found: Draws = {name: {} for name in wanted}
        for loop in (loop for loop in self.wiring.loops if "load_iae" in wanted[loop.name]):
            area = simulation.load_iae(loop, self.reference.scored)
            found[loop.name]["load_iae"] = np.where(stable & np.isfinite(area), area, np.inf)
        return found

    def _uncorrected(self, values: Array, names: dict[str, list[str]], rows: Indices) -> Draws:
        control = self.control(values)
        stable = self.closed(control, rows).stable
        return self._responses(self.scenarios.simulator(control, rows), stable, names)

    def _responses(self, simulation: Simulation, stable: Mask | None, names: dict[str, list[str]]) -> Draws:
        """These metrics of each loop, on the model alone."""
        loops, test = [loop for loop in self.wiring.loops if names.get(loop.name)], self.reference.test
        needed = {x for loop in loops for x in (loop.setpoint, loop.output)} - test.references.keys()
        needed |= {loop.input for loop in loops if set(OF_INPUT).intersection(names[loop.name])}
        signals = {**test.references, **(simulation.run(needed, stable) if loops else {})}
        found: Draws = {loop.name: {} for loop in self.wiring.loops}
        for loop in loops:
            noise = self.posterior.sensor_noise[loop.output]
            found[loop.name] = trial_metrics(
                self.reference, self.wiring, loop, signals, names[loop.name], noise
            )
        return found

    def _wanted(self, names: Collection[str]) -> dict[str, set[str]]:
        """By loop, the metrics that the study's metrics of these names depend on."""
        if (key := frozenset(names)) not in self._needs:
            self._needs[key] = {loop.name: self._wanted_of(loop, key) for loop in self.wiring.loops}
        return self._needs[key]

    def _wanted_of(self, loop: Loop, names: Collection[str]) -> set[str]:
        wanted = {x for x in self.predictable(loop) if metric_key(loop.name, x) in names}
        wanted |= {x for x in self.predictable(loop) if x in names and counts_toward(self.wiring, loop, x)}
        return wanted | {"iae", "load_iae"} if "balanced" in wanted else wanted


def counts_toward(wiring: Wiring, loop: Loop, metric: str) -> bool:
    """Whether a loop's metric is part of the whole machine's. An inner loop only serves its outer one."""
    if metric in ("bandwidth", "load_iae", "balanced"):
        return loop in wiring.outermost
    return metric != "input_noise" or loop.input in wiring.actuators


def _joined(parts: Sequence[Draws], axis: int) -> Draws:
    if len(parts) == 1:
        return parts[0]
    return {
        loop: {x: np.concatenate([part[loop][x] for part in parts], axis) for x in own}
        for loop, own in parts[0].items()
    }


def merged(one: Draws, other: Draws) -> Draws:
    return {name: one[name] | other[name] for name in one}

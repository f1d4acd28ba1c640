"""One loop's model: its logs, the check of its controller, and the scenarios drawn for its plant."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from gainsafe.controllers import Controller, Law
from gainsafe.log import Array, Log
from gainsafe.metrics import Step, find_steps, response_metrics
from gainsafe.metrics.noise import denoise, white_noise
from gainsafe.strategies.plant.draws import Drawn, draw_stable
from gainsafe.strategies.plant.posterior import Posterior, Scenarios, learn
from gainsafe.strategies.plant.replay import Run, replay
from gainsafe.strategies.plant.sampling import SAME_RATE, Samples, resample, sample_time, survey
from gainsafe.strategies.plant.signals import Rows, multiply, padded
from gainsafe.strategies.plant.simulate import Simulator

_PAIRS = 1024  # of a law and a plant, simulated at once
EVERY = slice(None)


@dataclass(frozen=True)
class Logged:
    """A trial's log of this loop. It hashes, so that a model can be cached by what it was built from."""

    number: int
    params: tuple[tuple[str, float], ...]
    log: Log
    stable: bool  # the trial kept every limit


class LoopModel:
    """The first trial is the reference: predictions describe a repeat of it."""

    def __init__(self, controller: Controller, trials: Sequence[Logged], seed: int) -> None:
        self.controller, self.trials, self._seed = controller, trials, seed
        self.surveys = [survey(trial.log) for trial in trials]
        self.controller_dt = controller.law(dict(trials[0].params), dt=self.surveys[0].spacing).dt
        self.dt = sample_time(self.surveys, self.controller_dt)
        prepared = [_prepare(controller, trial, self.dt, self.controller_dt) for trial in trials]
        self.samples, self.runs = [samples for samples, _ in prepared], [run for _, run in prepared]
        self.factors = [run.factor for run in self.runs if run.factor is not None]
        factor = float(np.median(self.factors or [1.0]))
        self.factor = factor if abs(factor - 1) > (0.005 if self.samples[0].exact else 0.08) else 1.0

    def laws(self, params: Mapping[str, Array]) -> Law:
        """The laws that these arrays of parameters really give, as a batch (candidates, 1)."""
        columns = {name: x[:, None] for name, x in params.items()}
        return _law(self.controller, columns, self.dt, self.controller_dt).scaled(self.factor)

    @cached_property
    def drawn(self) -> Drawn:
        rng = np.random.default_rng([self._seed, self.trials[-1].number])
        stable = [dict(trial.params) for trial in self.trials if trial.stable]
        if not stable:
            return draw_stable(self._posteriors(), None, rng)
        laws = self.laws({name: np.array([row[name] for row in stable]) for name in stable[0]})
        return draw_stable(self._posteriors(), laws.polynomials(), rng)

    @cached_property
    def misfit(self) -> float:
        """The largest slow error left in a safe trial's closed loop, as a share of its output's range."""
        central, worst = self.drawn.plants[:1], 0.0
        for k in (k for k, trial in enumerate(self.trials) if trial.stable):
            run, length = self.runs[k], len(self.runs[k].output)
            forcing = self.drawn.posterior.unexplained(k)[None, :length]
            plant = Scenarios(central.poles, padded(central.pulse, length), forcing, np.zeros_like(forcing))
            law = replace(
                self.laws({name: np.array([x]) for name, x in self.trials[k].params}), input_limits=None
            )
            error = Simulator(plant, np.zeros(length), 0.0).run(law, EVERY, np.zeros((1, 1), bool))[0]
            averaged = multiply(np.full(16, 1 / 16), error)  # its noise has a quarter of the output's sd
            slow = abs(averaged).max() - white_noise(run.output)
            worst = max(worst, float(slow / np.ptp(run.output)))
        return worst

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.drawn.plants, self.runs[0].setpoint, self.runs[0].rest_input)

    @cached_property
    def time(self) -> Array:
        return self.dt * np.arange(len(self.runs[0].setpoint), dtype=np.float64)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return find_steps(Log(self.time, self.runs[0].setpoint, self.runs[0].output))

    @cached_property
    def reference_metrics(self) -> dict[str, Array]:
        """The reference's own metrics, on the model's clock and in its window."""
        run = self.runs[0]
        return self._measure(denoise(run.output, white_noise(run.output)), run.input, None)

    def peaks(self, laws: Law, rows: Rows = EVERY) -> Array:
        """Peak sensitivity, (laws, draws): infinite where the loop is unstable."""
        spectra, polynomials = self.drawn.spectra[rows], laws.polynomials()
        batch = max(_PAIRS // len(spectra.poles), 1)
        parts = (slice(first, first + batch) for first in range(0, len(polynomials.input), batch))
        return np.concatenate(
            [spectra.peak_sensitivity(polynomials.take(part)) for part in parts]
        )

    def metrics(
        self, laws: Law, peaks: Array, names: Iterable[str], rows: Rows, *, cycles: bool
    ) -> dict[str, Array]:
        """Each (laws, draws). `peaks` are those of the same laws on the same draws.

        An unstable loop gets the worst of each metric, unless `cycles` asks what its input limits make of it.
        """
        names, parts = list(names), []
        with_input = not {"control_effort", "input_travel", "saturation_time"}.isdisjoint(names)
        batch = max(_PAIRS // peaks.shape[1], 1)
        for first in range(0, len(peaks), batch):
            some, unstable = laws.take(slice(first, first + batch)), np.isinf(peaks[first : first + batch])
            cycling = cycles and bool(unstable.any()) and laws.input_limits is not None
            output, input = self.simulator.run(
                some, rows, None if cycling else unstable, with_input=with_input
            )
            parts.append(self._measure(output, input, names))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _posteriors(self) -> Iterator[Posterior]:
        first = _learn_alone(self.controller, self.trials[0], self.dt, self.controller_dt)
        if len(self.runs) == 1:
            yield from first
        else:
            yield from learn(self.runs, first[0])
            yield from learn(self.runs)

    def _measure(self, output: Array, input: Array | None, names: Iterable[str] | None) -> dict[str, Array]:
        run, limits = self.runs[0], self.controller.input_limits
        return response_metrics(
            self.time,
            run.setpoint,
            output,
            input,
            steps=self.steps,
            input_limits=limits and (limits[0] - run.rest_input, limits[1] - run.rest_input),
            names=names,
        )


def _law(controller: Controller, params: Mapping[str, float | Array], dt: float, controller_dt: float) -> Law:
    """As declared, on the model's clock."""
    law = controller.law(params, dt=controller_dt)
    return law.resampled(dt) if dt > SAME_RATE * law.dt else law


@lru_cache(maxsize=16)
def _prepare(controller: Controller, trial: Logged, dt: float, controller_dt: float) -> tuple[Samples, Run]:
    samples = resample(survey(trial.log), dt, controller_dt)
    return samples, replay(samples, _law(controller, dict(trial.params), dt, controller_dt))


@lru_cache(maxsize=8)
def _learn_alone(controller: Controller, trial: Logged, dt: float, controller_dt: float) -> list[Posterior]:
    return learn([_prepare(controller, trial, dt, controller_dt)[1]])

"""Several sets of gains, each diagnosed, as the charts and the table that compare them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.report import frequency_plots, time_plots
from gainsafe.report.chart import Chart
from gainsafe.report.frequency_plots import FrequencyCase
from gainsafe.report.page import TextTable, Toned, interval
from gainsafe.report.time_plots import Curve
from gainsafe.strategies.diagnosis import Diagnosis, UnitSteps
from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY, PEAK_SENSITIVITY, Evidence


class Case(NamedTuple):
    """One set of gains: its label and colour on a chart, and each loop's diagnosis."""

    label: str
    colour: str
    loops: Mapping[str, Diagnosis]

    @classmethod
    def of(cls, label: str, colour: str, diagnoses: Sequence[Diagnosis]) -> "Case":
        return cls(label, colour, {found.loop: found for found in diagnoses})


@dataclass(frozen=True)
class ComparedGains:
    """Charts of several sets of gains, about the last of them. A chart with nothing to draw is None."""

    evidence: Evidence
    cases: Sequence[Case]

    @property
    def wiring(self) -> Wiring:
        return self.evidence.wiring

    @property
    def inputs(self) -> list[Loop]:
        """One loop for each input, since those that add into one input share its margins."""
        return list({loop.input: loop for loop in reversed(self.wiring.loops)}.values())[::-1]

    @property
    def peak_limit(self) -> float:
        return peak_limit(self.evidence)

    @property
    def peak(self) -> float:
        """The median peak sensitivity of the gains in question, at their worst input."""
        return max(x.margins.peak_sensitivity.mean for x in self.cases[-1].loops.values() if x.margins)

    @property
    def fragile(self) -> bool:
        return bool(self.peak > self.peak_limit)

    def step(
        self, loop: Loop, title: str = "Response to a set-point step", *, wide: bool = False
    ) -> Chart | None:
        curves = [Curve(x.label, x.colour, steps.time, steps.setpoint) for x, steps in self._steps(loop)]
        return time_plots.step_response(prefix(loop) + title, curves, wide=wide) if curves else None

    def load(self, loop: Loop) -> Chart | None:
        curves = [Curve(x.label, x.colour, steps.time, steps.load) for x, steps in self._steps(loop)]
        actuator = self.wiring.actuators_of(loop)[0]
        return time_plots.load_response(prefix(loop), curves, loop, actuator) if curves else None

    def crossed(self, loop: Loop) -> Iterator[Chart]:
        """How a step of this loop's set-point disturbs each other loop."""
        found = list(self._steps(loop))
        for other in self.wiring.loops:
            if found and other.name in found[-1][1].crossed:
                curves = [
                    Curve(x.label, x.colour, steps.time, steps.crossed[other.name]) for x, steps in found
                ]
                yield time_plots.cross_response(curves, loop, other)

    def open_loop(self, loop: Loop, *, wide: bool = True) -> Chart | None:
        cases = self._shaped(loop)
        return frequency_plots.open_loop(self._at(loop), cases, wide=wide) if cases else None

    def sensitivities(self, loop: Loop) -> Chart | None:
        cases = self._shaped(loop)
        return frequency_plots.sensitivities(self._at(loop), cases, self.peak_limit) if cases else None

    def nyquist(self, loop: Loop) -> Chart | None:
        cases = self._shaped(loop)
        return frequency_plots.nyquist(self._at(loop), cases, self.peak_limit) if cases else None

    def noise(self, loop: Loop) -> Chart | None:
        cases = [case for case in self._shaped(loop) if case.margins.gain.mean]
        return frequency_plots.noise(self._at(loop), cases, loop.input) if cases else None

    def margins(self) -> TextTable:
        rows = []
        for loop in self.inputs:
            for label, _, shape, margins in self._shaped(loop):
                fragile = margins.peak_sensitivity.mean > self.peak_limit
                peak = Toned(interval(margins.peak_sensitivity), "bad" if fragile else "")
                figures = map(interval, (margins.gain, margins.phase, margins.delay, shape.bandwidth))
                stable = (peak, *figures) if margins.gain.mean else (Toned("unstable", "bad"), *[None] * 4)
                rows.append((loop.input, label, *stable))
        figures_in = (
            "Peak sensitivity",
            "Gain margin (×)",
            "Phase margin (°)",
            "Delay margin (s)",
            "Bandwidth (Hz)",
        )
        return TextTable(
            ("Input", "Gains", *figures_in), rows, "Margins: median and 95% interval", figures_in
        )

    def _at(self, loop: Loop) -> str:
        return f"At {loop.input}: " if self.wiring.written[1:] else ""

    def _shaped(self, loop: Loop) -> list[FrequencyCase]:
        found = ((case, case.loops[loop.name]) for case in self.cases)
        return [
            FrequencyCase(x.label, x.colour, own.shape, own.margins)
            for x, own in found
            if own.shape and own.margins
        ]

    def _steps(self, loop: Loop) -> Iterator[tuple[Case, UnitSteps]]:
        return ((case, steps) for case in self.cases if (steps := case.loops[loop.name].steps))


def peak_limit(evidence: Evidence) -> float:
    """The peak sensitivity above which gains are fragile: the spec's limit, or else the default."""
    stated = (x.bound for x in evidence.limits if x.metric == PEAK_SENSITIVITY and x.upper)
    return next(stated, DEFAULT_PEAK_SENSITIVITY)


def prefix(loop: Loop) -> str:
    """What a chart's title begins with, where loops have names."""
    return f"Loop {loop.name}: " if loop.name else ""

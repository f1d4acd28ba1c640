"""A study as its report reads it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainsafe.report.loop_plots import Case, ComparedGains
from gainsafe.report.style import BLUE, GREEN, PURPLE, RED
from gainsafe.report.time_plots import follows_a_path
from gainsafe.space import Params
from gainsafe.strategies.base import Model, PlantAware
from gainsafe.strategies.diagnosis import Coupling
from gainsafe.strategies.evidence import Evidence, Limit, Verification
from gainsafe.study import Study
from gainsafe.study.recommendation import Recommendation
from gainsafe.study.validation import Values, checked_params
from gainsafe.trial import State, Trial

_MODELLED = 40  # of the latest trials get the modelled metrics, since each takes a simulation


@dataclass(frozen=True)
class View:
    """A study with its model and its recommendation. What several sections need is computed once."""

    study: Study
    evidence: Evidence
    advice: Recommendation
    trials: list[Trial]
    model: Model
    proposed: Params | None = None  # gains that need not have run, to show in place of the best trial's

    @classmethod
    def of(cls, study: Study, context: Mapping[str, float] | None, gains: Values | None = None) -> "View":
        """Reads the study. With no safe trial and no `gains`, those of a pending trial are shown."""
        # The trials are read last, so that they include any that a worker adds meanwhile.
        evidence, model = study.evidence(context), study.model(context)
        advice, trials = study.recommendation(context=context, verify=False), study.trials
        if gains is not None:
            return cls(study, evidence, advice, trials, model, checked_params(study.spec, gains))
        waiting = [t.params for t in trials if t.state is State.PENDING and t.origin != "start"]
        return cls(
            study, evidence, advice, trials, model, waiting[-1] if waiting and not advice.trial else None
        )

    @property
    def plant(self) -> PlantAware | None:
        return self.model if isinstance(self.model, PlantAware) else None

    @cached_property
    def couplings(self) -> list[Coupling] | None:
        """The sets of loops that interact, or None where the logs give no model of the plant."""
        return self.plant.couplings() if self.plant else None

    @cached_property
    def compared(self) -> list[tuple[str, str, Params]]:
        """The start, and then the gains that the report is about; each with its label and colour."""
        start, best = self.advice.start or next(iter(self.ran), None), self.advice.trial
        if self.proposed:
            subject = "Proposed", BLUE, self.proposed
        elif best:
            subject = "Recommended", GREEN, best.params
        elif self.ran:
            subject = f"Trial {self.ran[-1].number}", RED, self.ran[-1].params
        else:
            return []
        return (
            [("Start", PURPLE, start.params), subject] if start and start.params != subject[2] else [subject]
        )

    @cached_property
    def comparison(self) -> ComparedGains | None:
        """The `compared` gains as the plant model diagnoses them, or None with no model."""
        if not (self.plant and self.couplings and self.compared):
            return None
        cases = [
            Case.of(label, colour, self.plant.diagnose(params)) for label, colour, params in self.compared
        ]
        return ComparedGains(self.evidence, cases)

    @cached_property
    def verification(self) -> Verification | None:
        """The check of the report's gains on plants that are drawn afresh."""
        gains = self.proposed or (self.advice.trial and self.advice.trial.params)
        return self.plant.verify(self.evidence.space.vector(gains)[None]) if gains and self.plant else None

    @cached_property
    def path_loops(self) -> set[str]:
        """The names of the loops that follow a path and not steps."""
        wiring, logs = self.evidence.wiring, next(filter(None, map(self.study.logs, self.ran)), None)
        if not logs:
            return set()
        paths = [loop for loop in wiring.outermost if follows_a_path(logs[loop.name])]
        held = [loop for loop in wiring.outermost if loop not in paths and np.ptp(logs[loop.name].setpoint)]
        actuators = {*map(wiring.actuators_of, paths)} - {*map(wiring.actuators_of, held)}
        return {loop.name for loop in wiring.loops if wiring.actuators_of(loop) in actuators}

    @cached_property
    def ran(self) -> list[Trial]:
        """The trials that ran: all but the pending and the discarded."""
        return [trial for trial in self.trials if trial.state not in (State.PENDING, State.DISCARDED)]

    @cached_property
    def _judged(self) -> dict[int, Mapping[str, float]]:
        """Each trial's metrics as the study judges them, with the model's median of those not logged."""
        found = {seen.number: seen.metrics for seen in self.evidence.history}
        if (names := self.study.spec.modelled) and self.couplings and self.ran:
            trials = [*self.ran[-_MODELLED:], *filter(None, [self.advice.start, self.advice.trial])]
            values = np.array([self.evidence.space.vector(trial.params) for trial in trials])
            for name, forecast in self.model.predict(values, names).items():
                for trial, median in zip(trials, forecast.mean.tolist(), strict=True):
                    if math.isfinite(median):
                        found[trial.number] = {name: median, **found.get(trial.number, {})}
        return found

    def value(self, trial: Trial | None, metric: str) -> float | None:
        """A trial's metric as the limits judge it: scaled to the first log's steps, if its own differ."""
        if trial is None:
            return None
        return self._judged.get(trial.number, {}).get(metric, trial.metrics.get(metric))

    def shown(self, trial: Trial | None, metric: str) -> float | str | None:
        """A metric for a table: its `value`, or "never" if the output never rose or settled."""
        value = self.value(trial, metric)
        return "never" if value is None and trial and metric in trial.metrics else value

    def breaks(self, trial: Trial, limit: Limit) -> bool:
        value = self.value(trial, limit.metric)
        known = value is not None or limit.metric in trial.metrics
        return known and bool(limit.margin(math.inf if value is None else value) < 0)

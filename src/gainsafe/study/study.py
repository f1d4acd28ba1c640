"""The Study. Every call is one transaction on the record, so a call that fails changes nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from gainsafe.errors import StudyError
from gainsafe.log import Array, Log
from gainsafe.space import Params
from gainsafe.strategies.base import Strategy
from gainsafe.strategies.evidence import Evidence, Limit, Observation
from gainsafe.study import planning, recommendation, table, validation
from gainsafe.study.history import point
from gainsafe.study.ledger import Ledger
from gainsafe.study.normalisation import refuse_cut_short
from gainsafe.study.recommendation import Recommendation, Status
from gainsafe.study.recordings import Logged
from gainsafe.study.records import Plan, Result
from gainsafe.study.spec import Spec, SpecSource
from gainsafe.study.validation import Values, Window
from gainsafe.trial import Interval, Trial

PathName = str | PathLike[str]


class Study:
    """A tuning campaign. Make one with `Study.create` or `Study.open`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @classmethod
    def create(cls, spec: SpecSource, path: PathName | None = None) -> Self:
        """A new study in the SQLite file `path`, or in memory without one."""
        return cls(Ledger.create(spec, None if path is None else Path(path)))

    @classmethod
    def open(cls, path: PathName, spec: SpecSource | None = None, *, keep_trials: bool = False) -> Self:
        """A stored study. `spec` replaces its spec, and brings any Python objects that it needs.

        `keep_trials` accepts a changed controller or log layout as a correction of the spec.
        """
        return cls(Ledger.open(Path(path), spec, keep_trials=keep_trials))

    def ask(
        self, *, worker: str | None = None, context: Values | None = None, confirm: bool = False
    ) -> Trial:
        """The trial to run next: this worker's pending one, if it has one.

        `context` gives the measured conditions, if the spec declares any. `confirm` repeats the best trial.
        """
        ledger = self._ledger
        with ledger.transaction(write=True):
            pending = next(
                (e for e in ledger.store.entries if not e.result and e.plan.worker == worker), None
            )
            conditions = validation.checked_context(
                self.spec, context or (pending.plan.context if pending else {})
            )
            notes: tuple[str, ...] = ()
            if pending:
                reason = planning.reason_to_withdraw(ledger.history, pending, conditions, confirm=confirm)
                if reason is None:
                    return ledger.history.trial(pending.number)
                notes = (
                    f"Trial {pending.number} was withdrawn: {reason}. If it ran, tell it as a correction.",
                )
                ledger.store.append_result(pending.number, Result(kind="discarded", notes=notes))
            plan = planning.next_plan(ledger.history, conditions, confirm=confirm)
            number = ledger.append(replace(plan, worker=worker, notes=notes + plan.notes))
            return ledger.history.trial(number)

    def tell(
        self,
        trial: Trial | int,
        metrics: Values | None = None,
        *,
        log: Any = None,
        aborted: bool = False,
        window: Window | None = None,
        note: str | None = None,
        correct: bool = False,
    ) -> Trial:
        """Record what a trial showed: `metrics`, a `log` (a path, a dict of columns or a DataFrame), or both.

        `aborted` means that it was stopped as unsafe. `window` cuts the log, in seconds from its first
        sample. `correct` replaces an earlier result, which stays in the file.
        """
        with self._ledger.transaction():
            entry = self._ledger.entry(trial)
        run = validation.Run(entry.plan.params, metrics, log, aborted, entry.plan.context, window, note)
        return self._conclude(trial, *run.assess(self.spec, f"Trial {entry.number}"), correct=correct)

    def discard(self, trial: Trial | int, *, note: str | None = None, correct: bool = False) -> Trial:
        """Record that the rig failed, which says nothing about the trial's gains."""
        return self._conclude(
            trial, Result(kind="discarded", notes=(note,) if note else ()), None, correct=correct
        )

    def add(
        self,
        params: Values,
        metrics: Values | None = None,
        *,
        log: Any = None,
        aborted: bool = False,
        context: Values | None = None,
        window: Window | None = None,
        note: str | None = None,
    ) -> Trial:
        """Record a run that the study did not propose. The other arguments are those of `tell`."""
        return self.add_all([validation.Run(params, metrics, log, aborted, context, window, note)])[0]

    def add_all(self, runs: Iterable[validation.Run]) -> list[Trial]:
        """Record several earlier runs: all of them, or none if one is refused."""
        checked = [(run.plan(self.spec), *run.assess(self.spec, "The added run")) for run in runs]
        with self._ledger.transaction(write=True):
            numbers = [self._add(*run) for run in checked]
            return [self._ledger.history.trial(number) for number in numbers]

    def predict(self, params: Values, *, context: Values | None = None) -> dict[str, Interval]:
        """Each metric's mean and 95% interval, on a repeat of the logged experiment with these gains."""
        evidence, values = self._query(params, context)
        forecasts = self.strategy.fit(evidence).predict(values)
        return {name: forecast.at(0) for name, forecast in forecasts.items()}

    def risk(self, params: Values, *, context: Values | None = None) -> float:
        """The model's chance that these gains break a limit."""
        evidence, values = self._query(params, context)
        return float(self.strategy.fit(evidence).risk(values)[0])

    def best(self, *, context: Values | None = None) -> Trial | None:
        """A run of the best gains that kept every limit in each of their runs, or None."""
        return self.status(context=context).best

    def status(self, *, context: Values | None = None) -> Status:
        """Whether the search has converged or stalled, and whether its best trial is confirmed."""
        return recommendation.status(self._ledger.snapshot(), self._conditions(context))

    def finished(self, *, context: Values | None = None) -> bool:
        """Whether the search has converged or stalled, with no confirming repeat left to run."""
        history = self._ledger.snapshot()
        if history.progress == "searching":
            return False
        best = recommendation.repeatable_best(history, self._conditions(context))
        return best is None or best.runs > 1

    def recommendation(self, *, context: Values | None = None) -> Recommendation:
        """The best trial beside the start, with its robustness where a plant model can judge it."""
        return recommendation.recommendation(self._ledger.snapshot(), self._conditions(context))

    def schedule(self, contexts: Iterable[Values]) -> list[Params | None]:
        """A gain schedule: the best gains that are safe under each set of conditions, where any are known."""
        from gainsafe.strategies.scores import STRATEGY

        return [STRATEGY.fit(self.evidence(context)).recommend() for context in contexts]

    def proven_runs(self) -> list[Observation]:
        """The runs of those gains that kept every limit each time."""
        history = self.evidence().history
        unsafe = {point(seen.params) for seen in history if not seen.safe}
        return [seen for seen in history if point(seen.params) not in unsafe]

    @property
    def spec(self) -> Spec:
        return self._ledger.spec

    @property
    def trials(self) -> list[Trial]:
        return self._ledger.snapshot().trials

    @property
    def path(self) -> Path | None:
        return self._ledger.store.path

    @property
    def limits(self) -> tuple[Limit, ...]:
        """The limits in the metrics' own units."""
        return self._ledger.snapshot().limits

    @property
    def strategy(self) -> Strategy:
        return planning.strategy_of(self.spec)

    def evidence(self, context: Values | None = None) -> Evidence:
        """What the strategy sees."""
        return self._ledger.snapshot().evidence(self._conditions(context))

    def logs(self, trial: Trial | int) -> Mapping[str, Log]:
        """A trial's stored logs by loop name, which is empty for a lone loop."""
        with self._ledger.transaction():
            entry = self._ledger.entry(trial)
            logged = entry.result and entry.result.excitation
            return self._ledger.store.logged(entry.result_id).logs() if logged else {}

    def rows(self) -> list[dict[str, Any]]:
        """The trials as a table, one flat dict each."""
        return table.rows(self.trials)

    def dataframe(self) -> Any:
        """The trials as a pandas DataFrame, indexed by trial number."""
        return table.dataframe(self.trials)

    def _repr_html_(self) -> str:
        return table.html(self.trials, self.spec.judged, self.best())

    def __repr__(self) -> str:
        return f"<Study of {self.spec.objective} with {len(self.trials)} trials, in {self.path or 'memory'}>"

    def _conditions(self, context: Values | None) -> dict[str, float]:
        """The given conditions, or else those of the latest trial."""
        if context is not None:
            return validation.checked_context(self.spec, context)
        entries = self._ledger.snapshot().entries
        return entries[-1].plan.context if entries else {}

    def _query(self, params: Values, context: Values | None) -> tuple[Evidence, Array]:
        values = self.spec.space.vector(validation.checked_params(self.spec, params))[None]
        evidence = self.evidence(context)
        if not any(seen.metrics for seen in evidence.history):
            raise StudyError("There is nothing to predict from yet. Tell or add a finished trial first.")
        return evidence, values

    def _add(self, plan: Plan, result: Result, logs: Logged | None) -> int:
        ledger = self._ledger
        for entry in ledger.store.entries if logs else ():  # one log added twice is no repeat
            if entry.result and entry.result.same_as(result) and entry.plan.params == plan.params:
                return entry.number
        if logs:
            refuse_cut_short(result, ledger.history.reference, self.spec.judged)
        number = ledger.append(plan)
        ledger.store.append_result(number, result, logs)
        return number

    def _conclude(self, trial: Trial | int, result: Result, logs: Logged | None, *, correct: bool) -> Trial:
        ledger = self._ledger
        with ledger.transaction(write=True):
            entry = ledger.entry(trial)
            if entry.result is None or (correct and entry.result != result):
                if ledger.history.reference is not entry.result:
                    refuse_cut_short(result, ledger.history.reference, self.spec.judged)
                ledger.store.append_result(entry.number, result, logs)
            elif not entry.result.same_as(result):
                raise StudyError(
                    f"Trial {entry.number} already has another result. To replace it, tell it with --correct "
                    "(correct=True). For a new trial, ask first."
                )
            return ledger.history.trial(entry.number)


def load(spec_path: PathName, *, keep_trials: bool = False) -> Study:
    """The study beside a TOML spec, made on first use. Given the .db file itself, it opens that."""
    path = Path(spec_path)
    if path.suffix.lower() == ".db":
        return Study.open(path, keep_trials=keep_trials)
    return Study(Ledger.beside(path, keep_trials=keep_trials))

"""Unattended tuning: ask, run the experiment and tell, until the budget is spent or the study converges."""

import warnings
from collections import deque
from concurrent.futures import Executor, Future
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gainsafe.runners.attempt import External, StillRunning, attempt, call
from gainsafe.runners.executor import connected, losses_explained
from gainsafe.runners.lock import RunLock
from gainsafe.runners.options import RunOptions
from gainsafe.runners.outcome import Breakdown, Experiment, Outcome, RigFault, RunError
from gainsafe.runners.recording import record
from gainsafe.space import Params
from gainsafe.study.study import Study
from gainsafe.trial import State, Trial

Stop = Literal["budget", "converged", "stalled"]


@dataclass(frozen=True)
class RunResult:
    """How a run ended: why it `stopped`, and the `trials` that this call ran, discarded ones too.

    `best`, `confirmed` and `notes` are as in `Study.status`.
    """

    stopped: Stop
    trials: tuple[Trial, ...]
    best: Trial | None
    confirmed: bool
    notes: tuple[str, ...]


def run(study: Study, experiment: Experiment, **options: object) -> RunResult:
    """The loop behind `gainsafe.Study.run`, which describes the experiment and the options.

    Raises RunError if the rig keeps failing or the trials keep being unsafe. After that, after any
    other error and after Ctrl-C, the restore step has run, and the same call goes on from there.
    """
    settings = RunOptions.of(options)
    for step in (experiment, settings.restore):
        if step is not None and not callable(step):
            raise RunError(
                f"Got {step!r:.60} to run. Give a function of the gains, or one of gainsafe.runners."
            )
        if isinstance(step, External):
            step.check(study.space.params(np.nan_to_num(study.space.start)))
    with nullcontext() if settings.executor is None else connected(settings.executor) as executor:
        return _RunLoop(study, experiment, settings, executor).finish()


class _RunLoop:
    """One call of `run`. Results are told in the order of asking, whichever worker is quickest."""

    def __init__(self, study: Study, experiment: Experiment, options: RunOptions, executor: Executor | None):
        self.study, self.experiment, self.options, self.executor = study, experiment, options, executor
        self.running: deque[tuple[Trial, Future[Outcome | RigFault] | None]] = deque()
        self.ran: list[Trial] = []
        self.notes: list[str] = []
        self.unsafe_in_a_row = self.faults_in_a_row = 0
        self.good = study.proven_runs()  # at hand even if the study's disk fails
        self.space = study.spec.space
        self.restore_failed = False
        self.lock = RunLock(study.path, options.worker)
        self.restored = not self.lock.left_behind and not self._waiting()

    def finish(self) -> RunResult:
        try:
            self._resume()
            with losses_explained():
                while self._fill():
                    self._collect()
        except BaseException as error:
            for _, future in self.running:
                if future is not None:
                    future.cancel()
            self._restore()
            for trial, _ in self.running:
                error.add_note(
                    f"Trial {trial.number} is still pending, and the next run repeats it. If its gains were "
                    "unsafe, tell it as aborted first."
                )
            raise
        finally:
            self.lock.release(in_order=not self.restore_failed)
        status = self.study.status(context=self.options.context)
        stopped = self._settled() or "budget"
        if not self.ran and stopped == "budget":
            self.notes.append(
                f"The study already has its budget of {self.options.trials} trials. Raise it to go on."
            )
        return RunResult(
            stopped, tuple(self.ran), status.best, status.confirmed, (*self.notes, *status.notes)
        )

    def _resume(self) -> None:
        """Recovers from a run that died: restores the rig, and aborts gains that keep killing the run."""
        self._restore()
        for trial in self._waiting():
            deaths = self.lock.starts(trial.number)
            if deaths >= self.options.max_faults and trial.origin != "start":
                cause = f"The run was killed {deaths} times with these gains on the rig."
                self._conclude(trial, Breakdown(cause))

    def _waiting(self) -> list[Trial]:
        """Pending trials that are this run's to finish, and that it has not begun."""
        begun = {trial.number for trial, _ in self.running}
        pending = (t for t in self.study.trials if t.state is State.PENDING and t.number not in begun)
        return [trial for trial in pending if self.options.owns(trial.worker)]

    def _fill(self) -> bool:
        """Begin as many trials as may run at once. False when there is none left to wait for."""
        while len(self.running) < self.options.batch:
            if self.running and (not self.good or any(trial.origin == "start" for trial, _ in self.running)):
                break  # until it has a result there is nothing to propose from
            waiting = self._waiting()
            counted = [t for t in self.study.trials if t.origin != "added" and t.state is not State.DISCARDED]
            if len(counted) - len(waiting) >= self.options.trials or (not waiting and self._settled()):
                break
            busy = [trial.worker for trial, _ in self.running]
            free = [name for name in self.options.workers() if name not in busy]
            worker = waiting[0].worker if waiting else free[0]
            trial = self.study.ask(worker=worker, context=self.options.context)
            self.lock.starting(trial.number)
            future = self.executor.submit(attempt, *self._arguments(trial)) if self.executor else None
            self.running.append((trial, future))
        return bool(self.running)

    def _arguments(self, trial: Trial) -> tuple[Experiment, Params, str, float | None, bool]:
        on_worker = self.executor is not None
        return self.experiment, trial.params, self.study.spec.objective, self.options.timeout, on_worker

    def _settled(self) -> Stop | None:
        if self.options.keep_going or not self.study.finished(context=self.options.context):
            return None
        stalled = self.study.status(context=self.options.context).progress == "stalled"
        return "stalled" if stalled else "converged"

    def _collect(self) -> None:
        trial, future = self.running[0]
        self.restored = False
        outcome = attempt(*self._arguments(trial)) if future is None else future.result()
        told = self._conclude(trial, outcome)
        if isinstance(outcome, StillRunning) and future is None:
            raise RunError(
                f"Trial {trial.number} timed out, and its function cannot be interrupted from this thread "
                "or system. It may still drive the rig: check it. A Command can always be stopped."
            )
        if self.faults_in_a_row >= self.options.max_faults:
            raise RunError(
                f"The rig failed {self.faults_in_a_row} times in a row. Trial {told.number}: "
                f"{told.notes[-1]} Mend it and run again. If the gains are the cause, tell that trial as "
                "aborted, with --correct."
            )
        if self.unsafe_in_a_row >= self.options.max_unsafe:
            raise RunError(
                f"{self.unsafe_in_a_row} trials in a row were unsafe, the last being trial {told.number}. "
                "Check that the rig has not changed. Then run again, perhaps with a lower max_factor."
            )

    def _conclude(self, trial: Trial, outcome: Outcome | RigFault) -> Trial:
        """Records an outcome, restores the rig if it went wrong, and counts the failures in a row."""
        try:
            if isinstance(outcome, RigFault) or outcome.aborted:
                self._restore()  # at once: measuring and storing can wait
        finally:
            told = record(self.study, trial, outcome)
            if self.running:
                self.running.popleft()
        self.ran.append(told)
        self.good = self.study.proven_runs()
        if told.state is not State.DONE:
            self._restore()
        self.faults_in_a_row = self.faults_in_a_row + 1 if told.state is State.DISCARDED else 0
        if told.state not in (State.DISCARDED, State.INCONCLUSIVE):
            self.unsafe_in_a_row = 0 if told.state is State.DONE else self.unsafe_in_a_row + 1
        self._warn_of_twin(told)
        if self.options.on_trial:
            self.options.on_trial(told)
        return told

    def _restore(self) -> None:
        """Puts the last good gains back, once after each trial at most."""
        if self.restored or self.options.restore is None:
            return
        space, context = self.space, self.options.context or {}
        # Gains that have run well before are not good while they are the ones on trial.
        on_trial = [trial.params for trial, _ in self.running]
        good = [seen.params for seen in self.good if seen.context == context and seen.params not in on_trial]
        if not good and not space.scaled:
            return  # there are no gains to put back
        gains = good[-1] if good else space.params(space.start)
        self.restored = self.restore_failed = True
        try:
            call(self.options.restore, gains, self.options.timeout)
        except Exception as error:
            raise RunError(
                f"The restore step failed ({type(error).__name__}: {error}). The rig may still hold unsafe "
                f"gains: put back {gains} by hand."
            ) from error
        self.restore_failed = False

    def _warn_of_twin(self, told: Trial) -> None:
        """Warns once if other gains gave identical metrics, as when the experiment ignores them."""
        twins = (t for t in self.study.trials if t.metrics == told.metrics and t.params != told.params)
        if told.state in (State.DONE, State.INCONCLUSIVE) and not self.notes and (twin := next(twins, None)):
            self.notes.append(
                f"Trials {twin.number} and {told.number} had different gains but identical results. "
                "Check that the experiment applies the gains that it is given."
            )
            warnings.warn(self.notes[-1], stacklevel=2)

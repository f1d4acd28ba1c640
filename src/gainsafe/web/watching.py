"""Takes each new log in a watched folder as the result of the trial that was waiting when it appeared.

No pause proves that a file is whole. So a log is told only once it has stood still and is as long as the test
that the trial was to run; of a shorter one, the page asks the user. One that grows after it was told replaces
that result. What was seen is on disk, so a file that arrives while no server runs is found later.
"""

import math
import os
import time
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from gainsafe.errors import GainsafeError
from gainsafe.study.normalisation import SAME_LENGTH
from gainsafe.trial import State, Trial
from gainsafe.web.bench import Bench
from gainsafe.web.fields import FieldError, Fields, Reply, blamed_on
from gainsafe.web.logger_files import ending, listing
from gainsafe.web.telling import ask_next, logs_in, pending, refuse_repeat
from gainsafe.web.wholeness import goes_on, lengths

STILL = 2.0  # seconds without a change before a file is read, at the least
_PATIENCE = 1.5  # times the longest pause within a file, which a logger that buffers its rows will make again
_LONGEST_PAUSE = 60.0  # seconds; a longer one is the user's own, such as the wait before a run
_OVERRUN = 1.8  # times the usual length: a file that holds two runs is twice as long


@dataclass
class Seen:
    """What is known of one file."""

    stamp: list[int]  # its size and its time of change
    ending: str | None = None  # None: it was there before the watch began
    trial: int | None = None  # the one that was waiting when it appeared
    changed: float = 0.0  # when it was last seen to, in seconds since 1970
    pause: float = 0.0  # the longest between two changes, in seconds
    due: float | None = None  # when to read it, if it stands still until then
    told: bool = False
    question: str = ""  # why the user has to say whether it is whole


@dataclass
class Watch:
    """The state of a watch, as it is kept on disk. `news` is the line that the page shows."""

    folder: str
    seen: dict[str, Seen] = field(default_factory=dict)
    news: str = ""
    trouble: bool = False

    @classmethod
    def of(cls, bench: Bench) -> Self | None:
        kept = bench.recall("watch")
        return kept and cls(**kept | {"seen": {name: Seen(**x) for name, x in kept["seen"].items()}})

    def save(self, bench: Bench) -> None:
        bench.remember("watch", asdict(self))

    def unfinished(self, trial: Trial) -> dict[str, Seen]:
        """The files for this trial that are still being written, or that wait for the user's word."""
        return {name: x for name, x in self.seen.items() if x.trial == trial.number and (x.due or x.question)}


def watch(bench: Bench, fields: Fields) -> Reply:
    """Begins to watch a folder. The files that are there already are left alone."""
    if not fields["folder"].strip() or "\0" in fields["folder"]:
        raise FieldError("folder", "Give the folder that your logger writes to.")
    named = os.path.expanduser(fields["folder"].strip())  # noqa: PTH111 (Path's raises on an unknown user)
    folder, known = (bench.folder / named).resolve(), Watch.of(bench)
    if not known or known.folder != str(folder):
        with blamed_on("folder"):
            Watch(str(folder), {name: Seen(found) for name, found in listing(folder).items()}).save(bench)
    return None


def unwatch(bench: Bench, _: Fields) -> Reply:
    bench.remember("watch", None)
    return None


def take_watched(bench: Bench, fields: Fields) -> Reply:
    """Records a short log once the user says that it is whole, or that its run was stopped as unsafe."""
    state, name = Watch.of(bench), fields["name"]
    if not state or name not in state.seen or not state.seen[name].question:
        raise GainsafeError("That log is recorded already, or is being written again.")
    if listing(Path(state.folder)).get(name) != state.seen[name].stamp:
        raise GainsafeError(f"{name} has just changed, so it was not whole. Wait for it.")
    state.news, state.trouble = _take(bench, state, name, whole=True, aborted=bool(fields["aborted"])), False
    state.save(bench)
    return {"said": state.news}


def look(bench: Bench) -> None:
    """Checks the watched folder once. Any error becomes the page's news, since no request is waiting."""
    with suppress(GainsafeError, OSError), bench.lock:
        if (state := Watch.of(bench)) is None:
            return
        try:
            _look(bench, state)
        except GainsafeError as error:
            state.news, state.trouble = str(error), True
        except Exception as error:
            traceback.print_exc()
            state.news = f"Reading the log failed: {error!r}. Drop it on the page instead."
            state.trouble = True
        state.save(bench)


def _look(bench: Bench, state: Watch) -> None:
    folder = Path(state.folder)
    present = listing(folder)
    for name, known in state.seen.items():
        overtaken = known.question and bench.study.trials[(known.trial or 0) - 1].state is not State.PENDING
        if (known.due or known.question) and (overtaken or name not in present):
            known.due, known.question, state.news = None, "", ""
    for name, stamp in sorted(present.items(), key=lambda file: file[1][1]):
        file = state.seen.get(name)
        if file is None or file.stamp != stamp:
            state.seen[name] = _changed(bench, folder / name, file, stamp)
            state.news, state.trouble = f"Waiting for {name} to be whole.", False
        elif file.due and time.time() >= file.due:
            file.due = None  # one try for each state of the file
            state.news, state.trouble = _take(bench, state, name), False


def _changed(bench: Bench, path: Path, file: Seen | None, stamp: list[int]) -> Seen:
    """What is known of a file that is new or has changed. One that only grew is still the same run."""
    now = time.time()
    # An empty file is no run yet, since a logger may open its next file as it closes the last.
    if file and stamp[0] >= file.stamp[0] > 0 and ending(path, file.stamp[0]) == file.ending:
        file.pause = max(file.pause, min(now - file.changed, _LONGEST_PAUSE))
    else:
        waiting = pending(bench.study)
        file = Seen(stamp, trial=waiting.number if waiting else None)
    file.stamp, file.ending, file.changed, file.question = stamp, ending(path, stamp[0]), now, ""
    file.due = now + max(STILL, _PATIENCE * file.pause) if stamp[0] else None
    return file


def _take(bench: Bench, state: Watch, name: str, *, whole: bool = False, aborted: bool = False) -> str:
    """Tells the file if it is whole, and returns the news."""
    study, file, path = bench.study, state.seen[name], Path(state.folder, name)
    if file.trial is None:
        raise GainsafeError(f"{name} was left alone, since no trial was waiting when it appeared.")
    trial = study.trials[file.trial - 1]
    own = file.told and trial.source == name
    if trial.state is not State.PENDING and not own:
        raise GainsafeError(f"{name} was left alone, since trial {trial.number} has a result already.")
    logs = logs_in(study, path)
    refuse_repeat(study, trial.number, name, logs)
    length, usual = lengths(study, trial, logs)
    if own and not (goes_on(study.logs(trial), logs) and length < _OVERRUN * (usual or math.inf)):
        raise GainsafeError(
            f"{name} has gained another run since it was told as trial {trial.number}, and was left alone. "
            "Have the logger begin a new file for each trial, or drop this one and give the part to use."
        )
    if not whole and not own:
        if not usual or length < SAME_LENGTH * usual:
            known = (
                f", where the test takes {usual:.4g} s" if usual else ", and no log shows a whole test yet"
            )
            file.question = f"{name} has stopped after {length:.4g} s of the test{known}."
            return f"{name} may not be whole, so it is not recorded yet."
        if time.time() < (rest := file.changed + _PATIENCE * (usual - length)):
            file.due = rest  # a run that is still going on will have ended by then
            return f"Waiting for the last {usual - length:.3g} s of {name}."
    file.told, file.due = True, time.time()
    state.save(bench)  # so that after a kill it is told again, which is harmless
    file.due = None
    study.tell(trial.number, log=path, aborted=aborted or trial.state is State.ABORTED, correct=own)
    file.question = ""
    ask_next(bench)
    return f"{name} {'grew, and is recorded in full as' if own else 'is'} trial {trial.number}."

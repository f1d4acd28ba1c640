"""Takes each new log in a watched folder as the result of the trial that was waiting when it appeared.

A file is read once it has stood still. No pause proves that it is whole, so one that grows after it was told
replaces that result. What was seen is on disk, so a file that arrives while no server runs is found later.
"""

import hashlib
import os
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import GainsafeError
from gainsafe.log import Log
from gainsafe.study import Study
from gainsafe.trial import State
from gainsafe.web.bench import Bench, stamp
from gainsafe.web.fields import FieldError, Fields
from gainsafe.web.telling import Reply, ask_next, logs_in, pending, refuse_repeat

STILL = 2.0  # seconds without a change before a file is read
_OVERRUN = 1.8  # times the usual length: a file that holds two runs is twice as long
MAX_FILES = 10_000
_NO_LOGS = (
    ".toml",
    ".db",
    ".db-journal",
    ".html",
    ".bak",
    ".tmp",
    ".part",
    ".crdownload",
    ".swp",
    ".png",
    ".py",
)
_OPENING = 4096  # bytes at a file's start, which a growing file may rewrite as its header
_SAMPLE = 65_536  # bytes before a file's old end that show whether it grew, or was replaced

Seen = dict[str, Any]  # of one file: its `stamp`, the `trial` that it is for, and how much of it was `told`


def watch(bench: Bench, fields: Fields) -> Reply:
    """The files that are there already are left alone."""
    if not fields["folder"].strip() or "\0" in fields["folder"]:
        raise FieldError("folder", "Give the folder that your logger writes to.")
    named = os.path.expanduser(fields["folder"].strip())  # noqa: PTH111 (Path's raises on an unknown user)
    folder = (bench.folder / named).resolve()
    if (bench.recall("watch") or {}).get("folder") != str(folder):
        try:
            seen = {name: {"stamp": found} for name, found in _listing(folder).items()}
        except GainsafeError as error:
            raise FieldError("folder", str(error)) from None
        bench.remember("watch", {"folder": str(folder), "seen": seen, "news": "", "trouble": False})
    return None


def unwatch(bench: Bench, _: Fields) -> Reply:
    bench.remember("watch", None)
    return None


def look(bench: Bench) -> None:
    """Once. Whatever goes wrong becomes the page's news, since nobody waits for an answer."""
    with suppress(GainsafeError, OSError), bench.lock:
        if (state := bench.recall("watch")) is None:
            return
        try:
            _look(bench, state)
        except GainsafeError as error:
            state |= {"news": str(error), "trouble": True}
        except Exception as error:
            traceback.print_exc()
            state |= {
                "news": f"Reading the log failed: {error!r}. Drop it on the page instead.",
                "trouble": True,
            }
        bench.remember("watch", state)


def _look(bench: Bench, state: dict[str, Any]) -> None:
    folder, seen = Path(state["folder"]), state["seen"]
    for name, found in sorted(_listing(folder).items(), key=lambda file: file[1][1]):
        file = seen.setdefault(name, {"stamp": None})
        if file["stamp"] != found:
            _note_change(bench, folder / name, file, found)
            state |= {"news": f"Waiting for {name} to be whole.", "trouble": False}
        elif file.get("since") and abs(time.time() - file["since"]) >= STILL:
            del file["since"]  # one try for each state of the file
            state |= {"news": _take(bench, state, folder / name, file), "trouble": False}


def _note_change(bench: Bench, path: Path, file: Seen, found: list[int]) -> None:
    """A file that has only grown is still the same run."""
    size = file["stamp"][0] if "ending" in file else None
    if size is None or found[0] < size or _ending(path, size) != file["ending"]:
        file.clear()
    if "trial" not in file:
        waiting = pending(bench.study)
        file["trial"] = waiting.number if waiting else None
    file |= {"stamp": found, "ending": _ending(path, found[0]), "since": time.time()}


def _take(bench: Bench, state: dict[str, Any], path: Path, file: Seen) -> str:
    study, number = bench.study, file["trial"]
    if number is None:
        raise GainsafeError(f"{path.name} was left alone, since no trial was waiting when it appeared.")
    trial = study.trials[number - 1]
    own = bool(file.get("told")) and trial.source == path.name and trial.state is not State.ABORTED
    if trial.state is not State.PENDING and not own:
        raise GainsafeError(f"{path.name} was left alone, since trial {number} has a result already.")
    logs = logs_in(study, path)
    refuse_repeat(study, number, path.name, logs)
    if own and not _completes(study, number, logs):
        raise GainsafeError(
            f"{path.name} has gained another run since it was told as trial {number}, and was left alone. "
            "Have the logger begin a new file for each trial, or drop this one and give the part to use."
        )
    file["told"] = True
    bench.remember("watch", state | {"seen": state["seen"] | {path.name: file | {"since": time.time()}}})
    study.tell(number, log=path, correct=own)
    ask_next(bench)
    return (
        f"{path.name} grew, and is now recorded in full as trial {number}."
        if own
        else f"{path.name} is trial {number}."
    )


def _completes(study: Study, number: int, logs: Mapping[str, Log]) -> bool:
    """Whether these logs go on from the trial's, and for no longer than a trial usually runs."""
    (name, new), *_ = logs.items()
    old = study.logs(number).get(name)
    half = slice(len(old.output) // 2 if old else 0)
    others = (study.logs(t) for t in study.trials if t.number != number and t.state is State.DONE)
    usual = next((np.ptp(other[name].time) for other in others if other), np.inf)
    same = old and np.array_equal(old.output[half], new.output[half], equal_nan=True)
    return bool(same and np.ptp(new.time) < _OVERRUN * usual)


def _ending(path: Path, size: int) -> str:
    """A digest of the bytes before `size`."""
    first = max(min(_OPENING, size // 2), size - _SAMPLE)
    with path.open("rb") as file:
        file.seek(first)
        return hashlib.sha256(file.read(size - first)).hexdigest()[:16]


def _listing(folder: Path) -> dict[str, list[int]]:
    """Its own plain files: a link could lead out of it."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    except OSError as error:
        raise GainsafeError(f"Cannot read the folder {folder}: {error.strerror}. Check its path.") from None
    if len(names) > MAX_FILES:
        raise GainsafeError(f"{folder} holds over {MAX_FILES:,} files. Watch a folder for this study's logs.")
    logs = (name for name in names if not name.startswith((".", "~")) and not name.lower().endswith(_NO_LOGS))
    return {name: found for name in logs if (found := stamp(folder / name))}

"""The actions that make a study from a first log."""

import tomllib
from contextlib import suppress

from gainsafe.errors import GainsafeError, LogError
from gainsafe.files import write_whole
from gainsafe.metrics.names import METRICS, split_key
from gainsafe.study import Spec, Study
from gainsafe.web import goals, oven, uploads
from gainsafe.web.bench import Bench
from gainsafe.web.declaring import DraftSpec, declared
from gainsafe.web.draft import Draft
from gainsafe.web.editing import edited
from gainsafe.web.fields import FieldError, Fields, Reply, blamed_on
from gainsafe.web.spec_text import as_pairs
from gainsafe.web.telling import ask_next


def take_first_log(bench: Bench, fields: Fields) -> Reply:
    """Begins a draft from an upload. An unreadable log is kept, since a setting may be all it lacks."""
    draft = Fields(goals.DEFAULTS, upload=fields["upload"], reading=fields["reading"], mode="closed")
    with suppress(FieldError):
        draft |= Draft(bench, draft).guessed()
    bench.remember("draft", draft)
    return None


def try_oven(bench: Bench, _: Fields) -> Reply:
    """Opens the simulated oven, in a study of its own so that the user's is left alone."""
    own = bench.others.named(oven.NAME)
    with own.lock:
        if not own.spec.exists():
            take_first_log(own, Fields(upload=uploads.store(own, "oven.csv", oven.first_log())))
            told = {"gains 0": as_pairs(oven.START), "lowest 0": "0", "highest 0": "100"}
            own.remember("draft", own.recall("draft") | told)
            own.remember("simulated", own.recall("draft")["upload"])
    return {"study": oven.NAME, "screen": "tune" if own.spec.exists() else "begin"}


def keep_draft(bench: Bench, fields: Fields) -> Reply:
    bench.remember("draft", fields)
    return None


def add_loop(bench: Bench, fields: Fields) -> Reply:
    return keep_draft(bench, Fields(fields, loops=str(len(Draft(bench, fields).numbers) + 1)))


def remove_loop(bench: Bench, fields: Fields) -> Reply:
    """Takes the last loop out of the draft."""
    return keep_draft(bench, Fields(fields, loops=str(len(Draft(bench, fields).numbers) - 1)))


def drop_draft(bench: Bench, fields: Fields) -> Reply:
    if not bench.spec.exists():
        bench.remember("draft", None)
        bench.remember("simulated", None)
    uploads.forget(bench, fields["upload"])
    return None


def start(bench: Bench, fields: Fields) -> Reply:
    """Writes the draft's spec and starts its study, once a study in memory has accepted the log."""
    for path in (path for path in (bench.spec, bench.record) if path.exists()):
        raise GainsafeError(
            f"{path.name} exists already, and is left as it is. Open it, or begin another study."
        )
    draft = Draft(bench, fields)
    found = declared(draft)
    with blamed_on("goals"):
        text, spec = edited(found.text, goals.of_draft(fields, found.spec))
        _rehearse(draft, found, spec)
    if bench.recall("simulated") != fields["upload"]:
        bench.remember("simulated", None)
    bench.remember("first", {"upload": fields["upload"], "ran": found.ran, "window": draft.window})
    write_whole(bench.spec, text.encode())
    finish_start(bench)
    return {"screen": "tune"}


def finish_start(bench: Bench) -> None:
    """Records the first log if that is still to do, as after a kill. Calling it again is harmless."""
    if bench.spec.exists() and (first := bench.recall("first")):
        study, window = bench.study, first["window"] and tuple(first["window"])
        try:
            study.add(
                first["ran"],
                log=uploads.path_of(bench, first["upload"]),
                manual=not first["ran"],
                window=window,
            )
        except LogError:  # the spec was edited meanwhile; it is said once, and the log stays with the draft
            bench.remember("first", None)
            raise
        for name in ("draft", "first"):
            bench.remember(name, None)
        uploads.forget(bench, first["upload"])
        ask_next(bench)


def open_study(bench: Bench, fields: Fields) -> Reply:
    with blamed_on("name"):
        if not (name := fields["name"].strip().removesuffix(".toml")):
            raise GainsafeError("Give the study a name.")
        other = bench.others.named(f"{name}.toml")
    return {"study": other.spec.name, "screen": "tune" if other.spec.exists() else "begin"}


def _rehearse(draft: Draft, found: DraftSpec, spec: Spec) -> None:
    """Tries the spec and the log on a study in memory, so that each error can name its field."""
    with blamed_on("signals"):
        study = Study.create(tomllib.loads(found.text) | {"limits": {}, "minimize": "iae"})
        run = study.add(found.ran, log=draft.path, manual=not found.ran, window=draft.window)
    for name in spec.judged if run.metrics else ():
        if name not in run.metrics and split_key(name)[1] in METRICS:
            field = "goal" if name == spec.goal else f"limit {name} max"
            raise FieldError(field, "This log has no set-point step, so it cannot show this. Leave it out.")
    Study.create(spec).add(found.ran, log=draft.path, manual=not found.ran, window=draft.window)

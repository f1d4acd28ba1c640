"""Begin: a first log with its columns, its controller and the goal; or the spec that a study has."""

import tomllib
from contextlib import suppress
from typing import Any

from gainsafe.controllers.presets import PRESETS
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.errors import GainsafeError
from gainsafe.study import Spec
from gainsafe.study.preview import Preview
from gainsafe.web import goals, loops
from gainsafe.web.bench import Bench, digest
from gainsafe.web.draft import Draft
from gainsafe.web.fields import Fields


def begin(bench: Bench, _: Fields) -> dict[str, Any]:
    values: dict[str, Any] = {
        "others": [x for x in bench.others.names if x != bench.spec.name],
        "goals": goals.GOALS,
        "presets": PRESETS,
        "most": loops.MAX_LOOPS,
    }
    if bench.spec.exists():
        return values | _existing(bench)
    if (kept := bench.recall("draft")) is None:
        return values | {"state": "empty"}
    fields = Fields(kept)
    try:
        draft = Draft(bench, fields)
        names = draft.table.names
    except GainsafeError as error:
        return values | {"state": "unread", "fields": fields, "error": error}
    return values | {
        "state": "draft",
        "draft": draft,
        "fields": fields,
        "columns": {str(number): name for number, name in enumerate(names, 1)},
        "limits": goals.limit_fields(fields, _for_units(draft)),
    }


def _existing(bench: Bench) -> dict[str, Any]:
    data, spec, stored = bench.spec.read_bytes(), Spec.read(bench.spec), Preview(bench.record)
    text, run = data.decode("utf-8-sig"), stored.latest_run(spec)
    fields = Fields(goals.fields_of(spec) | loops.fields_of(tomllib.loads(text)))
    return {
        "state": "spec",
        "spec": spec,
        "text": text,
        "seen": digest(data),
        "fields": fields,
        "limits": goals.limit_fields(fields, spec.wiring),
        "columns": [*run.recording.signals] if run else [],
        "has_trials": stored.has_trials,
    }


def _for_units(draft: Draft) -> Wiring:
    """A wiring whose column names give the limits their units, if the draft has a single loop."""
    with suppress(GainsafeError):
        columns = draft.columns(0)
        if not draft.numbers[1:]:
            return Wiring(
                (Loop("", "setpoint", str(columns.output or "output"), str(columns.input or "input")),)
            )
    return Wiring()

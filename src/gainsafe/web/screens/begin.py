"""Begin: a first log with its columns, its controller and the goal; or the spec that a study has."""

from contextlib import suppress
from typing import Any

from gainsafe.closed_loop.replay import factor_note, replay
from gainsafe.controllers.presets import PRESETS
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.errors import GainsafeError
from gainsafe.log import Array
from gainsafe.report.chart import Chart
from gainsafe.report.diagram import diagram_of
from gainsafe.report.style import BLUE, GREY, thin
from gainsafe.study import Spec
from gainsafe.study.recordings import read_recording
from gainsafe.web import goals
from gainsafe.web.bench import Bench, digest
from gainsafe.web.declaring import as_pairs, declared
from gainsafe.web.draft import MAX_LOOPS, Draft
from gainsafe.web.fields import Fields, blamed_on


def begin(bench: Bench, _: Fields) -> dict[str, Any]:
    values: dict[str, Any] = {
        "others": [x for x in bench.others.names if x != bench.spec.name],
        "goals": goals.GOALS,
    }
    if bench.spec.exists():
        text, spec = bench.spec.read_bytes(), Spec.read(bench.spec)
        fields = goals.fields_of(spec)
        return values | {
            "state": "spec",
            "spec": spec,
            "text": text.decode("utf-8-sig"),
            "seen": digest(text),
            "diagram": diagram_of(spec.wiring, spec.parameters),
            "fields": fields,
            "limits": goals.limit_fields(fields, spec.wiring),
        }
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
        "presets": PRESETS,
        "most": MAX_LOOPS,
        "limits": goals.limit_fields(fields, _for_units(draft)),
    }


def check(bench: Bench, _: Fields) -> dict[str, Any]:
    """The wiring and the controllers of the draft, and their replay against each logged input."""
    draft = Draft(bench, Fields(bench.recall("draft") or {}))
    found = declared(draft)
    with blamed_on("loops"):
        spec = found.spec
    said = {
        draft.name(number): as_pairs({key: x for key, x in loop.pid.items() if key != x})
        for number, loop in enumerate(found.loops)
        if loop.pid
    }
    notes, charts, faults = [note for loop in found.loops for note in loop.notes], [], []
    if found.ran and spec.wiring.declared:
        with blamed_on("signals"):
            logged, aliases = read_recording(spec, draft.table, draft.windowed)
            run = replay(logged.recording, spec.wired(aliases), found.ran)
        for name, replayed in run.replayed.items():
            own = run.inputs[name]
            charts.append(
                _replay_chart(name, run.recording.time, run.recording.signals[name], replayed, own.error)
            )
            faults += [f"The controller does not match the logged {name}: {own.mismatch}"] * bool(
                own.mismatch
            )
            notes += filter(None, [None if own.mismatch else factor_note(own.factor or 1.0, name)])
    diagram = diagram_of(spec.wiring, spec.parameters)
    return {
        "diagram": diagram,
        "said": said,
        "notes": [*dict.fromkeys(notes)],
        "charts": charts,
        "faults": faults,
    }


def _replay_chart(name: str, time: Array, logged: Array, replayed: Array, error: float) -> Chart:
    title = f"{name}, as logged and as this controller gives it. They differ by {error:.1%} of its spread"
    chart = Chart.empty(title, x="Time (s)", y=name, height=260, wide=True)
    chart.line(*thin(time, logged), "Logged", GREY, width=4)
    chart.line(*thin(time, replayed), "Replayed", BLUE, width=1.3)
    return chart


def _for_units(draft: Draft) -> Wiring:
    """The first loop, as far as its columns are chosen."""
    with suppress(GainsafeError):
        columns = draft.columns(0)
        if not draft.numbers[1:]:
            return Wiring(
                (Loop("", "setpoint", str(columns.output or "output"), str(columns.input or "input")),)
            )
    return Wiring()

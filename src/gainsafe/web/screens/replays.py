"""The wiring as a diagram, and each declared controller replayed against the logged input."""

from typing import Any

from gainsafe.closed_loop.replay import factor_note, replay
from gainsafe.controllers.wiring import Wiring
from gainsafe.errors import RigChanged
from gainsafe.log import Array
from gainsafe.report.chart import Chart
from gainsafe.report.curves import thin
from gainsafe.report.diagram import diagram_of
from gainsafe.report.style import BLUE, GREY
from gainsafe.signals import Recording
from gainsafe.space import Params
from gainsafe.study.preview import Preview
from gainsafe.study.recordings import read_recording
from gainsafe.web.bench import Bench
from gainsafe.web.declaring import declared
from gainsafe.web.draft import Draft
from gainsafe.web.editing import as_seen, edited
from gainsafe.web.fields import Fields, blamed_on
from gainsafe.web.spec_text import as_pairs

_NOT_REPLAYED: dict[str, list[Any]] = {"charts": [], "faults": [], "factors": []}


def check(bench: Bench, _: Fields) -> dict[str, Any]:
    """The draft's diagram, and its controllers replayed on the first log."""
    draft = Draft(bench, Fields(bench.recall("draft") or {}))
    found, replayed = declared(draft), _NOT_REPLAYED
    with blamed_on("loops"):
        spec = found.spec
    if found.ran and spec.wiring.declared:
        with blamed_on("signals"):
            logged, aliases = read_recording(spec, draft.table, draft.windowed)
            replayed = _replayed(logged.recording, spec.wired(aliases), found.ran, "as logged")
    return replayed | {
        "diagram": diagram_of(spec.wiring, spec.parameters),
        "said": {
            draft.name(number): as_pairs({key: x for key, x in loop.pid.items() if key != x})
            for number, loop in enumerate(found.loops)
            if loop.pid
        },
        "notes": [*dict.fromkeys(note for loop in found.loops for note in loop.notes)],
    }


def edit_check(bench: Bench, fields: Fields) -> dict[str, Any]:
    """The edited spec's diagram, and its controllers replayed on the latest trial's log."""
    before, stored = as_seen(bench, fields), Preview(bench.record)
    (text, spec), change, replayed = edited(before, fields), None, _NOT_REPLAYED
    try:
        stored.check(spec, keep_trials=False)
    except RigChanged as error:
        change = error.change
    if spec.wiring.declared and (run := stored.latest_run(spec)):
        replayed = _replayed(run.recording, run.wiring, run.params, f"as logged in trial {run.number}")
    return replayed | {
        "diagram": diagram_of(spec.wiring, spec.parameters),
        "change": change,
        "unsaved": text != before,
    }


def _replayed(recording: Recording, wiring: Wiring, gains: Params, source: str) -> dict[str, list[Any]]:
    run = replay(recording, wiring, gains)
    checks, logged = {name: run.inputs[name] for name in run.replayed}, run.recording
    fitting = {name: x.factor for name, x in checks.items() if x.factor and not x.mismatch}
    return {
        "charts": [
            _chart(name, source, logged.time, logged.signals[name], run.replayed[name], x.error)
            for name, x in checks.items()
        ],
        "faults": [
            f"The controller does not match the logged {name}: {x.mismatch}"
            for name, x in checks.items()
            if x.mismatch
        ],
        "factors": [note for name, factor in fitting.items() if (note := factor_note(factor, name))],
    }


def _chart(name: str, source: str, time: Array, logged: Array, replayed: Array, error: float) -> Chart:
    title = f"{name}, {source} and as this controller gives it. They differ by {error:.1%} of its spread"
    chart = Chart.empty(title, x="Time (s)", y=name, height=260, wide=True)
    chart.line(*thin(time, logged), "Logged", GREY, width=4)
    chart.line(*thin(time, replayed), "Replayed", BLUE, width=1.3)
    return chart

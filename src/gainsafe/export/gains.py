"""Choose a trial's gains, name them as the controller does, and write them."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from gainsafe.controllers import Form
from gainsafe.errors import suggest
from gainsafe.export import files
from gainsafe.export.formats import Address, Format, choose_format
from gainsafe.export.pid_forms import in_form
from gainsafe.export.slots import Change, ExportError, fill, literal, named
from gainsafe.space import Params
from gainsafe.study import Study
from gainsafe.study.spec import Spec
from gainsafe.trial import Trial

_FIRMWARE = ("px4", "ardupilot", "klipper", "marlin", "betaflight")


@dataclass(frozen=True, kw_only=True)
class Export:
    trial: Trial
    format: str
    values: Params  # under the names that the file uses
    text: str  # the whole file
    changes: tuple[Change, ...] = ()  # in a file that existed
    difference: str = ""
    backup: Path | None = None  # that file as it was
    notes: tuple[str, ...] = ()


def export_gains(
    study: Study,
    path: str | PathLike[str] | None = None,
    *,
    format: str | None = None,
    trial: int | None = None,
    context: Mapping[str, float] | None = None,
    names: Mapping[str, str] | None = None,
    form: Form | None = None,
    node: str = "/**",
    vehicle: int = 1,
    dry_run: bool = False,
) -> Export:
    """The recommended gains, or those of a `trial` that kept its limits, as a file's text.

    If `path` exists, only the tuned values in it change, and a copy of it is kept. `names` gives a
    gain's name in the file. Gains are converted only if `form` asks for it. A new ROS 2 file is
    addressed to `node`, and a new PX4 file to the MAVLink system `vehicle`. For a printer, `node` is the
    heater; by default, the one whose log the spec reads.
    """
    path = None if path is None else Path(path)
    layout = choose_format(format, path)
    chosen, notes = _choose(study, trial, context)
    params = chosen.params
    infinite: list[str] = []
    if form is not None:
        params, infinite, conversion_notes = in_form(study.spec, params, form)
        notes += conversion_notes
    # A firmware's log and its parameter file use the same names.
    logged = study.spec.log.recorded_gains if layout.name in _FIRMWARE and form is None else {}
    logged = {gain: name.replace(":", ".") for gain, name in logged.items()}
    values = _named(params, {**logged, **(names or {})}, layout)
    old = files.read(path) if path and path.exists() else ""
    if layout.usual_heater:
        heater = _heater(study.spec) if node == "/**" else node.replace(" ", ".")
        if heater is None and not old.strip() and not all("." in name for name in values):
            heater = layout.usual_heater
            notes.append(f"These gains are written for the {heater}. For another heater, give --node.")
        values = {name if "." in name or not heater else f"{heater}.{name}": x for name, x in values.items()}
    banner = _banner(study, chosen, form, notes)

    changes: list[Change] = []
    if old.strip():
        slots = layout.find(old)
        for slot in (slot for name in infinite for slot in named(slots, name)):
            raise ExportError(
                f"These gains have no integral action, and the file's {slot.name} would keep its own. "
                "Export to a new file, and switch the integral off as your controller expects."
            )
        text, changes, cautions = fill(old, slots, values)
        text, notes = layout.with_new_banner(text, banner), notes + cautions
    else:
        text = layout.new_text(values, Address(node, vehicle), banner)
    return Export(
        trial=chosen,
        format=layout.name,
        values=values,
        text=text,
        changes=tuple(changes),
        difference=files.difference(path, old, text) if path and path.exists() else "",
        backup=None if path is None or dry_run or text == old else files.replace(path, text),
        notes=tuple(notes),
    )


def _choose(study: Study, number: int | None, context: Mapping[str, float] | None) -> tuple[Trial, list[str]]:
    if number is None:
        advice = study.recommendation(context=context)
        if advice.trial is None:
            raise ExportError(
                "No trial has kept every limit yet, so there is nothing to export. Run one first."
            )
        return advice.trial, list(advice.notes)
    trials, proven = study.trials, [seen.number for seen in study.proven_runs()]
    if number not in proven:
        state = trials[number - 1].state if 1 <= number <= len(trials) else "does not exist"
        raise ExportError(
            f"Only gains that kept every limit in each run are exported, and trial {number} ({state}) "
            f"has not. Give one of: {', '.join(map(str, proven[-20:])) or 'none yet'}."
        )
    if objection := study.objection(trials[number - 1]):
        raise ExportError(f"Trial {number} is not exported. {objection}")
    return trials[number - 1], []


def _named(params: Params, names: Mapping[str, str], layout: Format) -> Params:
    for gain in names.keys() - params.keys():
        raise ExportError(f"{gain!r} is not among the gains ({', '.join(params)}).{suggest(gain, params)}")
    values: Params = {}
    for gain, value in params.items():
        name = names.get(gain, layout.spell(gain))
        if name in values:
            raise ExportError(f"Two gains would both be named {name!r}. Give each its own --name.")
        values[name] = value
    return values


def _heater(spec: Spec) -> str | None:
    """The heater in a column's name from a printer's log, such as "heater_bed.temp"."""
    outputs = [str(loop.output) for loop in spec.loops]
    from_log = len(outputs) == 1 and outputs[0].endswith(".temp")
    return spec.log.node or (outputs[0].removesuffix(".temp") if from_log else None)


def _banner(study: Study, trial: Trial, form: Form | None, notes: list[str]) -> list[str]:
    source = f"Trial {trial.number}" + (f" of {study.path.name}" if study.path else "")
    judged = {name: trial.metrics.get(name) for name in study.spec.judged}
    start = study.space.params(study.space.start) if study.space.scaled else {}
    return [
        source + (f", converted to the {form} form." if form else "."),
        "Measured: "
        + ", ".join(f"{name} {value:.4g}" for name, value in judged.items() if value is not None),
        "The start, as tuned: " + ", ".join(f"{name} {literal(value)}" for name, value in start.items()),
        *(f"Tuned at {name} = {value:g}." for name, value in trial.context.items()),
        *trial.notes,
        *notes,
    ]

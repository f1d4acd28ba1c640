"""`gainsafe add`: runs that the study did not propose."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gainsafe.cli.arguments import Aborted, Note, RunNumber, SpecPath, WindowOption, log_and_values
from gainsafe.cli.log_options import one_run
from gainsafe.cli.output import JsonFlag, command_line, print_json, print_notes, progress_bar
from gainsafe.cli.trials import print_result
from gainsafe.errors import StudyError

if TYPE_CHECKING:
    from gainsafe.study import Run, Spec


def command(
    spec: SpecPath,
    run: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN",
            help="Its gains as name=value, with its log or metrics. Or a CSV table of runs, with "
            "a column for each parameter, and `log` or the metrics.",
        ),
    ],
    manual: Annotated[
        bool, typer.Option("--manual", help="The log is a test with the controller off.")
    ] = False,
    aborted: Aborted = False,
    window: WindowOption = None,
    run_number: RunNumber = None,
    note: Note = None,
    json: JsonFlag = False,
) -> None:
    """Record earlier runs that the study did not propose."""
    from gainsafe.study import load

    file, values = log_and_values(run)
    study = load(spec)
    rows = _table(file, study.spec) if file and not values and not manual else [(file, values)]
    shared = {"aborted": aborted, "window": window, "note": note, "manual": manual}
    runs = [_run(study.spec, x, log=one_run(log, run_number, study.spec.log), **shared) for log, x in rows]
    with progress_bar("Measuring") as update:
        added = study.add_all(update(done, len(runs)) or run for done, run in enumerate(runs))
    if json:
        print_json(asdict(added[0]) if values or manual else {"trials": [asdict(trial) for trial in added]})
    elif manual:
        print_notes(added[0].notes)
        print(f"Added the test in manual mode. Next: gainsafe ask {command_line(spec)}")
    elif values:
        print_result(added[0], study.spec.shown)
    else:
        status = command_line("gainsafe", "status", spec)
        print(f"The study now holds these {len(added)} runs. See them with: {status}")


def _run(spec: "Spec", cells: Mapping[str, Any], **given: Any) -> "Run":
    """A run from its named numbers, which the spec sorts into gains, conditions and metrics."""
    from gainsafe.study import Run

    params, context = (
        {k: v for k, v in cells.items() if k in names} for names in (spec.parameters, spec.context)
    )
    metrics = {name: value for name, value in cells.items() if name not in params and name not in context}
    return Run(params, metrics, context=context, **given)


def _table(path: Path, spec: "Spec") -> list[tuple[Path | None, dict[str, Any]]]:
    """Each row's log and numbers. A column that the spec does not name is left out."""
    from gainsafe.logs import read_rows

    known = {name.casefold(): name for name in ("log", *spec.judged, *spec.context, *spec.parameters)}
    rows = []
    for row in read_rows(path):
        named = {
            key if key in known.values() else known.get(key.casefold()): cell for key, cell in row.items()
        }
        cells = {name: cell for name, cell in named.items() if name and cell is not None}
        if not cells.keys() >= spec.parameters.keys():
            raise StudyError(
                f"{path} does not give {list(spec.parameters)} in each row, so it is no table of runs. "
                "If it is one run's log, add that run's gains as name=value, or else --manual."
            )
        log = cells.pop("log", None)
        rows.append((None if log is None else path.parent / str(log), cells))
    return rows

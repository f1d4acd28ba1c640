"""`gainsafe add`: runs that the study did not propose."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gainsafe.cli.arguments import Aborted, Note, SpecPath, WindowOption, log_and_values
from gainsafe.cli.output import JsonFlag, print_json, progress_bar
from gainsafe.cli.trials import print_notes, print_result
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
    note: Note = None,
    json: JsonFlag = False,
) -> None:
    """Record earlier runs that the study did not propose."""
    from gainsafe.study import load

    file, values = log_and_values(run)
    study = load(spec)
    if manual:
        test = study.add_all(
            [_run(study.spec, values, log=file, aborted=aborted, window=window, note=note, manual=True)]
        )[0]
        if json:
            return print_json(asdict(test))
        print_notes(test.notes)
        return print(f"Added the test in manual mode. Next: gainsafe ask {spec}")
    rows = _table(file, study.spec) if file and not values else [(file, values)]
    runs = [
        _run(study.spec, cells, log=log, aborted=aborted, window=window, note=note) for log, cells in rows
    ]
    with progress_bar("Measuring") as update:
        added = study.add_all(update(done, len(runs)) or run for done, run in enumerate(runs))
    if json:
        print_json(asdict(added[0]) if values else {"trials": [asdict(trial) for trial in added]})
    elif values:
        print_result(added[0], study.spec.shown)
    else:
        print(f"The study now holds these {len(added)} runs. See them with: gainsafe status {spec}")
    return None


def _run(spec: "Spec", cells: Mapping[str, Any], **given: Any) -> "Run":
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

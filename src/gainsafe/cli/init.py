from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gainsafe.cli.output import JsonFlag, print_json
from gainsafe.errors import SpecError


def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="The spec to write (study.toml), and a sample log."),
    ] = None,
    log: Annotated[Path | None, typer.Option(help="A sample log, whose columns are suggested.")] = None,
    json: JsonFlag = False,
) -> None:
    """Write a commented spec to start from."""
    from gainsafe.logs.options import Columns, LogOptions
    from gainsafe.study.template import commented_spec

    specs = [path for path in files or () if path.suffix.lower() == ".toml"]
    logs = [path for path in [*(files or ()), log] if path and path not in specs]
    if len(specs) > 1 or len(logs) > 1:
        raise SpecError("Give at most one spec, whose name ends in .toml, and one log.")
    spec = specs[0] if specs else Path("study.toml")
    options, columns = LogOptions(), Columns()
    needs_dt = False
    if logs:
        from gainsafe.logs import read_table, suggest_columns

        table = read_table(logs[0], options)
        options, columns = suggest_columns(table)
        needs_dt = options.time is None and options.dt is None and table.start is None
    try:
        with spec.open("x", encoding="utf-8") as file:
            file.write(commented_spec(options, columns))
    except OSError as error:
        raise SpecError(
            f"Cannot write {spec}: {error.strerror}. Name a new file in a writable folder."
        ) from None
    suggested = {"time": options.time, "time_unit": options.time_unit, **asdict(columns)}
    if json:
        return print_json({"spec": spec, "columns": suggested})
    if logs:
        print(
            "Check these guesses:",
            ", ".join(f"{key} = {value!r}" for key, value in suggested.items() if value),
        )
        if needs_dt:
            print("The log has no time column, so set dt under [log].")
    return print(f"Wrote {spec}. Put in your own safe start and limits, then run: gainsafe ask {spec}")

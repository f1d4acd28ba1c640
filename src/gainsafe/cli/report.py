"""`gainsafe report`: the study as one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from gainsafe.cli.arguments import ConditionWords, SpecPath, named_values
from gainsafe.cli.output import JsonFlag, print_json, progress_bar


def command(
    spec: SpecPath,
    conditions: ConditionWords = None,
    out: Annotated[
        Path | None, typer.Option(help="The .html file to write. Default: beside the spec.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Write the study's report as one offline HTML file."""
    from gainsafe.report import write_report
    from gainsafe.study import load

    study = load(spec)
    with progress_bar("Writing the report"):
        path = write_report(study, out or spec.with_suffix(".html"), context=named_values(conditions) or None)
    if json:
        return print_json({"report": path.resolve()})
    return print(f"Wrote {path}")

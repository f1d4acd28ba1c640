from dataclasses import asdict
from typing import Annotated

import typer

from gainsafe.cli.arguments import SpecPath, named_values
from gainsafe.cli.output import JsonFlag, print_json
from gainsafe.cli.trials import print_predictions


def command(
    spec: SpecPath,
    gains: Annotated[
        list[str], typer.Argument(metavar="NAME=VALUE...", help="Every parameter, and any conditions.")
    ],
    json: JsonFlag = False,
) -> None:
    """Predict the metrics of any gains, without running them."""
    from gainsafe.study import load

    params = named_values(gains)
    study = load(spec)
    context = {name: params.pop(name) for name in study.spec.context if name in params}
    predicted = study.predict(params, context=context or None)
    print_json({name: asdict(p) for name, p in predicted.items()}) if json else print_predictions(predicted)

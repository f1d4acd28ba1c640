"""How the commands show a trial."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import asdict
from typing import Any

from gainsafe.cli.output import print_notes, print_table
from gainsafe.trial import Interval, Trial


def as_json(trial: Trial | None) -> dict[str, Any] | None:
    return asdict(trial) if trial else None


def label(trial: Trial) -> str:
    return f"trial {trial.number}, {trial.source}" if trial.source else f"trial {trial.number}"


def exact(value: float) -> str:
    """A gain with enough digits to type into a controller."""
    return f"{value:.6g}"


def as_words(gains: Mapping[str, float]) -> str:
    """Gains as a command takes them: kp=2 ki=0.1"""
    return " ".join(f"{name}={exact(value)}" for name, value in gains.items())


def metric_unit(name: str) -> str:
    """The unit of a metric, with or without its loop's name. A user's own metric has none."""
    from gainsafe.metrics.names import METRICS, MODELLED, split_key

    known = (METRICS | MODELLED).get(split_key(name)[1])
    return known.unit if known else ""


def print_predictions(predicted: Mapping[str, Interval]) -> None:
    rows = [(name, p.mean, _span(p), metric_unit(name)) for name, p in predicted.items()]
    if rows:
        print_table(("metric", "predicted", "95% interval", "unit (y: output, u: input)"), rows)


def print_result(trial: Trial, judged: Iterable[str], *, already_said: Container[str] = ()) -> None:
    print(f"Trial {trial.number}: {trial.state}")
    for breach in trial.broken:
        print(f"  {breach}")
    predicted = {name: _span(interval) for name, interval in trial.predicted.items()}
    rows = [(name, trial.metrics[name], predicted.get(name)) for name in judged if name in trial.metrics]
    if rows:
        print_table(("metric", "value", "was predicted"), rows)
    print_notes(note for note in trial.notes if note not in already_said)


def _span(interval: Interval) -> str:
    return f"{interval.low:.4g} to {interval.high:.4g}"

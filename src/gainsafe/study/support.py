"""Whether a run is evidence for its gains: it ran with them, and shows enough to judge every limit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gainsafe.metrics.names import Metrics
from gainsafe.space import Space
from gainsafe.strategies.evidence import Limit
from gainsafe.study.records import Entry, Result

if TYPE_CHECKING:
    from gainsafe.closed_loop.replay import InputCheck

Checks = Mapping[str, "InputCheck"]  # what a replay found, by input

_MISMATCH = "The declared controller does not match the logged input"


@dataclass(frozen=True)
class Attribution:
    """What the logs say of the gains that they are filed under, by trial number."""

    doubts: dict[int, str] = field(default_factory=dict)  # why it seems to have run with other gains
    copies: set[int] = field(default_factory=set)  # its log is another trial's, and shows nothing new
    notes: dict[int, list[str]] = field(default_factory=dict)


def attribute(space: Space, runs: Sequence[Entry], checks: Mapping[int, Checks]) -> Attribution:
    """Finds the runs whose logs do not fit their gains. If none fits, the declaration is to blame."""
    found = Attribution()
    inputs = list(dict.fromkeys(name for of_run in checks.values() for name in of_run))
    for name in inputs:
        from gainsafe.closed_loop.replay import disagreements, factor_note

        of_input = {number: of_run[name] for number, of_run in checks.items() if name in of_run}
        reasons, label = disagreements(of_input), name if len(inputs) > 1 else ""
        any_fits = any(check.factor and not check.mismatch for check in of_input.values())
        for number, check in of_input.items():
            reason = number in reasons and f"{_MISMATCH}{label and f' {label!r}'}: {reasons[number]}"
            if reason and any_fits:
                found.doubts.setdefault(number, reason)
            elif note := reason or (check.factor and factor_note(check.factor, label)):
                found.notes.setdefault(number, []).append(note)
    first: dict[str, Entry] = {}
    for entry in sorted(runs, key=lambda entry: entry.number in found.doubts):  # the one that it fits owns it
        twin = first.setdefault(entry.result.trace, entry) if entry.result and entry.result.trace else entry
        if twin is not entry and not space.same(space.vector(entry.params), space.vector(twin.params)):
            found.copies.add(entry.number)
            found.doubts[entry.number] = (
                f"Its log is identical to that of trial {twin.number}, which had other gains. Check that the "
                "rig received the gains and that this is the right log."
            )
    return found


def unshown(result: Result, metrics: Metrics, limits: Iterable[Limit]) -> Iterator[str]:
    """Why a run cannot show that it kept these limits. `metrics` are on the reference's test."""
    for limit in limits:
        if limit.metric not in result.metrics:
            yield f"It has no value for {limit.metric}, which is limited. Tell it again with one."
        elif limit.metric not in metrics:
            yield f"Its test is too unlike the study's first to judge {limit.metric}. Repeat that test."
        elif limit.upper and limit.metric in result.incomplete:
            yield (
                f"Its log gives only a lower bound on {limit.metric}, which is limited. Log the whole "
                "response, within the sensor's range."
            )

"""The facts that a study stores. Trial states follow from these and the current limits."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gainsafe.logs.options import Layout
from gainsafe.metrics.names import Metrics
from gainsafe.space import Params
from gainsafe.trial import Interval, Progress


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The gains of one trial, and why they were chosen."""

    params: Params
    origin: str
    context: dict[str, float] = field(default_factory=dict)
    worker: str | None = None
    predicted: dict[str, Interval] = field(default_factory=dict)
    progress: Progress = "searching"
    notes: tuple[str, ...] = ()
    uncapped: bool = False  # from the model alone, with no safe trial to step from
    test: dict[str, list[float]] | None = None  # set-points that would help, by column
    specs_seen: int = 0  # rows of each kind in the record when it was chosen
    results_seen: int = 0


@dataclass(frozen=True)
class Excitation:
    """What a loop was asked to do, so that runs with different steps can be compared."""

    steps: tuple[float, ...]  # sizes, without sign
    duration: float  # seconds from the first step to the end
    path: tuple[float, float, float] | None = None  # the set-point's rate: its 1-norm, 2-norm and peak
    inner: bool = False  # another loop writes its set-point


@dataclass(frozen=True, kw_only=True)
class Result:
    """What one run showed. A later result for the same trial corrects it."""

    kind: Literal["measured", "aborted", "discarded", "manual"]
    params: Params | None = None  # the gains that ran, if not those of its plan
    context: dict[str, float] = field(default_factory=dict)  # of a manual test, which has no plan
    metrics: Metrics = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)
    told: tuple[str, ...] = ()  # metrics given as numbers, not measured from the log
    incomplete: tuple[str, ...] = ()  # metrics that its log bounds only from below
    unsafe: tuple[str, ...] = ()  # divergence or sustained oscillation, in words
    ringing: bool = False  # too little damping to show that it is stable; a note has the figures
    excitation: dict[str, Excitation] = field(default_factory=dict)  # by loop
    aliases: dict[str, str] = field(default_factory=dict)  # the spec's other spellings of one column
    layout: Layout | None = None  # how its log was written
    source: str | None = None  # the log's file name
    trace: str | None = None  # a digest of its logs
    notes: tuple[str, ...] = ()

    def same_as(self, other: "Result") -> bool:
        return all(
            getattr(self, key) == getattr(other, key) for key in ("kind", "params", "metrics", "trace")
        )


@dataclass(frozen=True)
class Entry:
    """A trial in the record, with its latest result."""

    number: int
    plan: Plan
    result: Result | None = None
    result_id: int = 0
    corrected: bool = False

    @property
    def params(self) -> Params:
        """The gains that ran, or are to run."""
        return (self.result and self.result.params) or self.plan.params


def plan_from(body: dict[str, Any]) -> Plan:
    body["predicted"] = {name: Interval(**interval) for name, interval in body["predicted"].items()}
    body["notes"] = tuple(body["notes"])
    return Plan(**body)


def result_from(body: dict[str, Any]) -> Result:
    body["excitation"] = {
        k: Excitation(**e | {"steps": tuple(e["steps"]), "path": e.get("path") and tuple(e["path"])})
        for k, e in body["excitation"].items()
    }
    for name in ("told", "incomplete", "unsafe", "notes"):
        body[name] = tuple(body.get(name, ()))
    if layout := body.get("layout"):
        body["layout"] = Layout(**layout | {"columns": tuple(layout["columns"])})
    return Result(**body)

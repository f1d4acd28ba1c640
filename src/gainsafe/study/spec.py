"""What the user asks for: the objective, the parameters, the limits and how to read a log."""

import tomllib
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from gainsafe.controllers.wiring import Wiring
from gainsafe.errors import SpecError, suggest
from gainsafe.logs.options import Column, LogOptions
from gainsafe.metrics.names import MODELLED, metric_key, split_key
from gainsafe.space import Params, Space
from gainsafe.strategies.base import strategy_named
from gainsafe.strategies.evidence import PEAK_SENSITIVITY
from gainsafe.strategies.safeopt_options import SafeOptOptions
from gainsafe.study.spec_errors import explain
from gainsafe.study.spec_tables import (
    JointController,
    LimitSpec,
    LoopSpec,
    ParameterSpec,
    RangeSpec,
    SpecTable,
    with_dotted_names,
)
from gainsafe.study.wiring import Aliases, wire

MAX_PARAMETERS = 100
MAX_SPEC_BYTES = 1_000_000
BALANCED = "balanced"  # the objective where none is stated
TRACKING = "iae"  # its half that a log shows, which serves while no model can judge loads

Name = Annotated[str, Field(min_length=1)]


class Spec(SpecTable):
    """What to tune, for what, and within which limits. Its `keys` are those of the TOML file.

    Args:
        minimize, maximize: the objective's name. With neither it is "balanced": tracking and loads alike.
        parameters: for each gain its `start`, `low` and `high`, and `integer` or `resolution`.
        limits: for each metric a `max` or `min`, or a `max_ratio` or `min_ratio` to the start's value.
        max_factor: the most by which one trial may multiply or divide a gain.
        loops: each loop's columns and its controller.
        log: how to read a log.
        disturbances: logged columns that move the plant from outside.
        controller: one `Multivariable` that serves several loops.
        context: the `low` and `high` of each measured condition.
        strategy: "plant", "scores" or "safeopt". Default: "plant" if every controller is declared.
        safeopt: the options of that strategy.
        prior: a study made in simulation, or the path of its file.
        seed: of every random choice.

    >>> spec = Spec(parameters={"kp": {"start": 2}}, limits={"overshoot": {"max": 10}})
    >>> spec.strategy_name, spec.judged
    ('scores', ('iae', 'overshoot'))
    """

    minimize: Name | None = None
    maximize: Name | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    max_factor: Annotated[float, Field(gt=1)] = 3.0
    strategy: Literal["plant", "scores", "safeopt"] | None = None
    parameters: Annotated[dict[Name, ParameterSpec], Field(min_length=1, max_length=MAX_PARAMETERS)]
    limits: dict[Name, LimitSpec] = {}
    context: dict[Name, RangeSpec] = {}
    log: LogOptions = LogOptions()
    loops: Annotated[tuple[LoopSpec, ...], Field(min_length=1)] = Field(default_factory=lambda: (LoopSpec(),))
    disturbances: tuple[Column, ...] = ()
    controller: JointController = None
    safeopt: SafeOptOptions | None = None
    prior: Any = None

    _dotted = field_validator("parameters", "limits", "context", mode="before")(with_dotted_names)

    def __init__(self, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise SpecError(explain(error, Spec.model_fields)) from None

    @classmethod
    def read(cls, source: "SpecSource") -> "Spec":
        """The spec that `source` gives: a Spec, a dict of the same keys, or the path of a TOML file."""
        if isinstance(source, Spec):
            return source
        if isinstance(source, Mapping):
            return cls(**source)
        if not isinstance(source, str | PathLike):
            raise SpecError(f"The spec is {source!r:.60}. Give a dict, a Spec or the path of a TOML file.")
        path = Path(source)
        try:
            if path.stat().st_size > MAX_SPEC_BYTES:
                raise SpecError(
                    f"{path} is over {MAX_SPEC_BYTES:,} bytes, so it is no spec. Give a .toml file."
                )
            keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise SpecError(
                f"Cannot read the spec {path}: {error.strerror}. `gainsafe init` writes one."
            ) from None
        except ValueError as error:
            if path.suffix.lower() != ".toml":
                raise SpecError(f"{path} is no spec ({error}). Give the study's .toml file first.") from None
            raise SpecError(
                f"{path} is not TOML in UTF-8: {error}. Correct it, or save it as UTF-8."
            ) from None
        if isinstance(keys.get("prior"), str):
            keys["prior"] = path.parent / keys["prior"]
        return cls(**keys)

    @property
    def goal(self) -> str:
        """The objective as it is stated."""
        return self.maximize or self.minimize or BALANCED

    @property
    def objective(self) -> str:
        """The metric to optimise. With no plant model, the tracking error stands for "balanced"."""
        return TRACKING if self.goal == BALANCED and not self.models_plant else self.goal

    @property
    def models_plant(self) -> bool:
        """Whether its strategy learns a model of the plant from the logs."""
        return self.wiring.declared and strategy_named(self.strategy_name).models_plant

    @property
    def maximizes(self) -> bool:
        """Whether a higher objective is better."""
        return self.maximize is not None

    @property
    def strategy_name(self) -> str:
        """The stated strategy, or the default for these loops."""
        return self.strategy or ("plant" if self.wiring.declared else "scores")

    @cached_property
    def wiring(self) -> Wiring:
        """The loops, joined where they spell a column alike. Only a log can join other spellings."""
        return self.wired({})

    def wired(self, aliases: Aliases) -> Wiring:
        """The loops, also joined where `aliases` give two spellings of one column."""
        return wire(self.loops, self.disturbances, self.controller, aliases)

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        """The objective and the limited metrics that come from the model of the plant."""
        names = [name for name in dict.fromkeys([self.goal, *self.limits]) if split_key(name)[1] in MODELLED]
        return tuple(names) if names and self.models_plant else ()

    @cached_property
    def judged(self) -> tuple[str, ...]:
        """The metrics that every finished trial must have."""
        names = dict.fromkeys([TRACKING if self.goal == BALANCED else self.goal, *self.limits])
        return tuple(name for name in names if name not in self.modelled)

    @cached_property
    def shown(self) -> tuple[str, ...]:
        """The judged metrics as a table of trials has them: in a cascade, the outer loops' tracking error."""
        by_default = self.objective == BALANCED and TRACKING not in self.limits
        names = (self.outer_names(x) if by_default and x == TRACKING else [x] for x in self.judged)
        return tuple(dict.fromkeys(key for keys in names for key in keys))

    def outer_names(self, metric: str) -> list[str]:
        """The names of a `metric` that leave out a cascade's inner loops, whose errors say little."""
        outer = self.wiring.outermost
        return [metric] if len(outer) == len(self.loops) else [metric_key(x.name, metric) for x in outer]

    @cached_property
    def conditions(self) -> dict[str, tuple[float, float]]:
        """The lowest and the highest value of each condition."""
        return {name: (span.low, span.high) for name, span in self.context.items()}

    @cached_property
    def space(self) -> Space:
        """As stated. `Study.space` has the start that a study found where the spec gives none."""
        return self.space_from(None)

    def space_from(self, start: Params | None) -> Space:
        """The parameters with the gains `start` in place of the stated start, if any are given."""
        found = (p.parameter(name, start[name] if start else p.start) for name, p in self.parameters.items())
        return Space(tuple(found), self.max_factor)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.minimize is not None and self.maximize is not None:
            raise SpecError("The spec has both minimize and maximize. Keep exactly one objective.")
        for name in self.context.keys() & self.parameters.keys():
            raise SpecError(f"{name!r} is both a parameter and a condition in [context]. Rename one of them.")
        self._check_loops()
        self._check_strategy()
        return self

    def _check_loops(self) -> None:
        names = [loop.name for loop in self.loops]
        if len(names) > 1 and ("" in names or len(set(names)) < len(names)):
            raise SpecError(f"The loops are named {names}. Give each of several loops a name of its own.")
        for loop in self.loops:
            if loop.law:
                loop.law.parameters(self.parameters)  # refuses one that the spec lacks
        self.wiring  # noqa: B018  (it refuses one that cannot work)
        for name in self.log.recorded_gains.keys() - self.parameters.keys():
            raise SpecError(
                f"log.recorded_gains names {name!r}, which is not in [parameters]."
                f"{suggest(name, self.parameters)}"
            )

    def _check_strategy(self) -> None:
        if self.strategy == "plant" and not self.wiring.declared:
            raise SpecError(
                'Strategy "plant" needs the controller of every loop. Add pid = {...} to [[loops]].'
            )
        if PEAK_SENSITIVITY in (self.goal, *self.limits) and not self.models_plant:
            raise SpecError(
                f"Only a model of the plant can judge {PEAK_SENSITIVITY}. Declare the controller."
            )
        if (limit := self.limits.get(PEAK_SENSITIVITY)) and limit.max is not None and limit.max <= 1:
            raise SpecError(
                f"limits.{PEAK_SENSITIVITY} has a max of {limit.max:g}, which no real loop keeps. Give one "
                "above 1, such as { max = 1.6 }."
            )
        if self.safeopt is not None:
            if self.strategy != "safeopt":
                raise SpecError(
                    'The [safeopt] table has no effect without strategy = "safeopt". Add that line.'
                )
            self.safeopt.check(parameters=[*self.parameters], metrics=self.judged, conditions=[*self.context])


SpecSource = Spec | Mapping[str, Any] | str | PathLike[str]

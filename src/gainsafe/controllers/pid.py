"""A PID as a spec declares it."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from gainsafe.controllers.declared import Declared, Setting
from gainsafe.controllers.forms import GAINS, Form
from gainsafe.controllers.laws import AntiWindup, PidLaw, Value
from gainsafe.errors import SpecError

_TERMS = ("ki", "kd", "ti", "td")


@dataclass(frozen=True, kw_only=True)
class Pid(Declared):
    """A gain that is left out is the parameter of that name; with no such parameter, its term is absent."""

    form: Form = "parallel"
    kp: Setting | None = None
    ki: Setting | None = None  # per second
    kd: Setting | None = None  # seconds
    ti: Setting | None = None  # seconds; 0 switches the integral off
    td: Setting | None = None  # seconds
    derivative_on: Literal["measurement", "error"] = "measurement"
    filter_time: Setting = 0.0  # of the derivative's first-order filter, in seconds
    filter_ratio: Setting | None = None  # N, for a filter time of td / N
    setpoint_weight: Setting = 1.0  # the set-point's share in the proportional term
    derivative_weight: Setting | None = None  # its share in the derivative; default: by derivative_on
    anti_windup: AntiWindup = "freeze"
    tracking_time: Setting | None = None  # of back-calculation, in seconds; default: the integral time

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refuse_other_forms(name for name in _TERMS if getattr(self, name) is not None)
        for name in ("ti", "td", "filter_time", "filter_ratio", "tracking_time"):
            value = getattr(self, name)
            if isinstance(value, int | float) and not value >= 0:
                raise SpecError(f"The PID's {name} is {value}. Give a number that is not negative.")
        if self.filter_ratio is not None and self.filter_time != 0:
            raise SpecError("The PID has both filter_time and filter_ratio. Keep one of them.")
        if self.tracking_time is not None and self.anti_windup != "back_calculation":
            raise SpecError(
                'The PID has a tracking_time. Remove it, or set anti_windup = "back_calculation".'
            )

    def parameters(self, tuned: Collection[str]) -> tuple[str, ...]:
        read = super().parameters(tuned)
        self._refuse_other_forms(name for name in _TERMS if name in tuned and name not in read)
        return read

    def law(self, params: Mapping[str, Value], *, dt: float | None = None) -> PidLaw:
        """The law with these parameters. `dt` serves where the controller declares none."""
        x = self._numbers(params)
        kp, b, c = x["kp"], x["setpoint_weight"], x["derivative_weight"]
        if self.form == "parallel":
            ki, kd = x["ki"], x["kd"]
        else:
            ki, kd = _ratio(kp, x["ti"]), kp * x["td"]
        lag = x["filter_time"] if self.filter_ratio is None else abs(_ratio(kd, kp * x["filter_ratio"]))
        if self.form == "series":
            # (1 + 1/(ti s)) (1 + td s/(1 + lag s)), multiplied out. The set-point meets td only through c.
            cross = _ratio(x["td"], x["ti"])
            kp, kd, b = kp * (1 + cross), kd * (1 - _ratio(lag, x["ti"])), (b + c * cross) / (1 + cross)
        return PidLaw(
            kp=kp,
            ki=ki,
            kd=kd,
            dt=self._sample_time(dt),
            filter_time=lag,
            setpoint_weight=b,
            derivative_weight=c,
            input_limits=self.input_limits,
            anti_windup=self.anti_windup,
            tracking_time=x.get("tracking_time", abs(kp) / (abs(ki) + math.ulp(1.0) * (abs(kp) + 1))),
        ).scaled(-1.0 if self.reverse else 1.0)

    def _refuse_other_forms(self, names: Iterable[str]) -> None:
        own = GAINS[self.form]
        if foreign := [name for name in names if name not in own]:
            raise SpecError(
                f"A PID in {self.form} form has no {foreign[0]}. Give {', '.join(own)}, or change its form."
            )

    def _settings(self, tuned: Collection[str]) -> dict[str, Setting]:
        defaults: dict[str, Setting | None] = {
            name: name if name in tuned or (name == "kp" and self.form != "parallel") else 0.0
            for name in GAINS[self.form]
        }
        defaults["derivative_weight"] = float(self.derivative_on == "error")
        defaults |= dict.fromkeys(("filter_time", "filter_ratio", "setpoint_weight", "tracking_time"))
        chosen = {k: v if getattr(self, k) is None else getattr(self, k) for k, v in defaults.items()}
        return {key: value for key, value in chosen.items() if value is not None}


def _ratio(top: Value, bottom: Value) -> Value:
    """top / bottom, or zero where bottom is; in plain arithmetic, so that JAX can trace it."""
    return top * (bottom != 0) / (bottom + (bottom == 0))

"""A step test on a python-control system as the experiment."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gainsafe.closed_loop.control import Control, Tuning
from gainsafe.closed_loop.stepping import Stepper, Test
from gainsafe.controllers import Controller
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.errors import import_extra
from gainsafe.log import Array
from gainsafe.runners.outcome import Breakdown, RunError, Unsafe
from gainsafe.runners.sampling import SAMPLES, check_sample_time
from gainsafe.space import Params

REST = 20  # samples before the step
RUNAWAY = 1e3  # steps: an error at which a simulation is stopped


@dataclass(frozen=True)
class StepTest:
    """A set-point step on a python-control `system`, from rest at zero. It needs the extra `control`.

    With a `controller`, `system` is a linear plant, and that controller closes the loop. Without one it
    is the closed loop, from the set-point to the output and, if it has a second output, the plant's
    input: either a function that builds it from the gains, or a nonlinear system with them as `params`.

    `step` is the step's size, `duration` the seconds after it, and `dt` the seconds between samples. By
    default that is the controller's or the system's, or else a thousandth of the duration.
    """

    system: Any
    _: KW_ONLY
    duration: float
    controller: Controller | None = None
    step: float = 1.0
    dt: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.duration < math.inf or not 0 < abs(self.step) < math.inf:
            raise RunError(
                f"The duration is {self.duration} and the step {self.step}. Give a duration above zero and a "
                "step other than zero."
            )

    def __call__(self, params: Params) -> dict[str, Array]:
        control = import_extra("control", "control")
        if self.controller is not None:
            return self._under_controller(control, self.controller, params)
        if isinstance(self.system, control.LTI):
            raise RunError(
                "This linear system does not depend on the gains. If it is the plant, also give controller=; "
                "or give a function that builds the closed loop from the gains."
            )
        loop = self.system if isinstance(self.system, control.InputOutputSystem) else self.system(params)
        if (
            not isinstance(loop, control.InputOutputSystem)
            or loop.ninputs != 1
            or loop.noutputs not in (1, 2)
        ):
            raise RunError(
                f"The closed loop is {loop!r:.60}. Give a system with one input and one or two outputs."
            )
        time, setpoint = self._setpoint(self.dt, loop.dt)
        after = time[:-REST]  # simulated apart from the rest before it, so that the step stays sharp
        if isinstance(loop, control.LTI):
            poles = loop.poles()
            if (abs(poles) > 1 + 1e-9 if loop.isdtime(strict=True) else poles.real > 1e-9).any():
                raise Unsafe("The closed loop is unstable.")
            response = control.forced_response(loop, after, self.step, squeeze=False)
        else:
            try:
                response = control.input_output_response(
                    loop, after, self.step, params=params, squeeze=False, solve_ivp_kwargs={"rtol": 1e-6}
                )
            except RuntimeError as error:
                raise Breakdown(f"The solver gave up: {error}") from error
        signals = np.asarray(response.outputs)
        rest = np.zeros(len(signals)) if isinstance(loop, control.LTI) else self._at_rest(loop, params)
        columns = (np.r_[np.full(REST, level), signal] for level, signal in zip(rest, signals, strict=True))
        return {"time": time, "setpoint": setpoint, **dict(zip(("output", "input"), columns, strict=False))}

    def _at_rest(self, loop: Any, params: Params) -> Array:
        return np.ravel(loop.output(0.0, np.zeros(loop.nstates), [0.0], params))

    def _under_controller(self, control: Any, controller: Controller, params: Params) -> dict[str, Array]:
        if not isinstance(self.system, control.LTI) or not self.system.issiso():
            raise RunError(
                "With a controller, the plant must be a linear system with one input and one output."
            )
        time, setpoint = self._setpoint(self.dt, controller.dt, self.system.dt)
        plant = control.ss(self.system)
        plant = plant if plant.isdtime(strict=True) else plant.sample(time[1])
        wiring, gains = Wiring((Loop(controller=controller),)), {x: np.array([v]) for x, v in params.items()}
        test = Test({"setpoint": setpoint}, {"output": 0.0, "input": 0.0})
        laws = Control.of(wiring, gains, float(time[1]), Tuning())
        with np.errstate(all="ignore"):
            signals = Stepper(laws, test, _SampledPlant(plant), ["output"], ["input"]).finish(
                ["output", "input"]
            )
        log = {"time": time, "setpoint": setpoint} | {name: x[0, 0] for name, x in signals.items()}
        if len(beyond := np.flatnonzero(~(abs(setpoint - log["output"]) < RUNAWAY * abs(self.step)))):
            raise Unsafe("The simulation diverged.", log={name: x[: beyond[0]] for name, x in log.items()})
        return log

    def _setpoint(self, *sample_times: float | bool | None) -> tuple[Array, Array]:
        given = [dt for dt in sample_times if dt and dt is not True]  # True: sampled, at an unknown rate
        if not np.allclose(given, given[:1]):
            raise RunError(f"The test, controller and system have the sample times {given}. Make them equal.")
        dt = given[0] if given else self.duration / SAMPLES
        check_sample_time(dt, self.duration)
        index = np.arange(REST + round(self.duration / dt) + 1, dtype=np.float64)
        return index * dt, np.where(index >= REST, float(self.step), 0.0)


class _SampledPlant:
    """A sampled state-space system as a RunningPlant. Its direct term shows the input of a sample ago."""

    def __init__(self, plant: Any) -> None:
        self._plant, self._state = plant, np.zeros((plant.nstates, 1))
        self.outputs = np.zeros((1, 1, 1))

    def step(self, inputs: Array) -> None:
        self._state = self._plant.A @ self._state + self._plant.B @ inputs[0]
        self.outputs = (self._plant.C @ self._state + self._plant.D @ inputs[0])[None]

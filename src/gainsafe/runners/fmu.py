"""A closed-loop FMU as the experiment, simulated by FMPy in a process of its own."""

import json
import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gainsafe.errors import import_extra, suggest
from gainsafe.log import Array
from gainsafe.runners.outcome import Breakdown, RunError
from gainsafe.runners.process import run_program
from gainsafe.runners.sampling import MAX_SAMPLES, SAMPLES, check_sample_time
from gainsafe.space import Params


@dataclass(frozen=True)
class Fmu:
    """An FMU of the closed loop as the experiment. It makes its own step, and needs the extra `fmu`.

    Its inputs and outputs are the log's columns. Each trial runs in a new process, since compiled code that
    hangs or crashes cannot be stopped otherwise.

    Args:
        path: the .fmu file.
        duration: seconds to simulate. Default: the FMU's own experiment.
        dt: seconds between samples. Default: its own step, or a thousandth of the duration.
        names: the FMU's name for each gain, where it differs, as in {"kp": "pi.kp"}.
        values: other parameters to set, and inputs to hold.
        record: more variables to log.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    duration: float | None = None
    dt: float | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, float] = field(default_factory=dict)
    record: Sequence[str] = ()

    def check(self, params: Params) -> None:
        """Raise RunError, without simulating, if the FMU could not run with the gains `params`."""
        self._request(params)

    def __call__(self, params: Params, *, timeout: float | None = None) -> dict[str, Array]:
        request = self._request(params)
        with TemporaryDirectory(prefix="gainsafe-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "request.json").write_text(json.dumps(request))
            program = [sys.executable, "-P", str(Path(__file__).with_name("fmu_process.py")), name]
            code, complaint = run_program(program, folder, timeout=timeout, environment={"TMPDIR": name})
            if code:
                raise Breakdown(f"The FMU failed (code {code}). {complaint}".strip())
            table = np.load(folder / "result.npy")
        return {column: table[column].astype(float) for column in table.dtype.names}

    def _request(self, params: Params) -> dict:
        """The arguments of `fmpy.simulate_fmu`."""
        fmpy = import_extra("fmpy", "fmu")
        try:
            model = fmpy.read_model_description(self.path, validate=False)
        except Exception as error:  # FMPy raises plain Exceptions
            raise RunError(f"{self.path} cannot be read as an FMU ({error}). Give the .fmu file.") from error
        platforms = fmpy.supported_platforms(self.path)
        if not import_extra("fmpy.util", "fmu").can_simulate(platforms)[0]:
            raise RunError(
                f"{self.path} has no binary for this platform ({fmpy.platform}); it holds "
                f"{', '.join(platforms) or 'none'}. Export it for this one, or compile its sources with "
                "`fmpy compile`."
            )
        variables = {variable.name: variable for variable in model.modelVariables}
        for gain in self.names.keys() - params.keys():
            raise RunError(f"{gain!r} is not among the gains ({', '.join(params)}).{suggest(gain, params)}")
        settings = {**self.values, **{self.names.get(gain, gain): value for gain, value in params.items()}}
        for name in [*settings, *self.record]:
            if name not in variables:
                offered = [
                    v.name for v in variables.values() if v.causality in ("parameter", "input", "output")
                ]
                raise RunError(
                    f"The FMU has no variable {name!r}.{suggest(name, variables)} It offers: "
                    f"{', '.join(offered[:30])}. Give a gain's name there with --name GAIN=NAME, or names=."
                )
        for name, value in settings.items():
            if variables[name].start is None or variables[name].variability == "constant":
                raise RunError(f"The FMU's {name!r} cannot be set. Export the model with it as a parameter.")
            if "Int" in variables[name].type and not isinstance(value, int) and name not in self.values:
                raise RunError(f"The FMU's {name!r} is an integer. Tune it with integer = true.")

        start, duration, dt = self._timing(model)
        ports = [v.name for v in variables.values() if v.causality in ("input", "output") and not v.shape]
        return {
            "filename": os.fspath(self.path),
            "start_values": settings,
            "stop_time": start + duration,
            "output_interval": dt,
            "output": [
                name for name in dict.fromkeys([*ports, *self.record]) if variables[name].type != "String"
            ],
        }

    def _timing(self, model: Any) -> tuple[float, float, float]:
        """The start, the duration and the sample time. An FMU with a step of its own gets whole steps."""
        own, solver = model.defaultExperiment, model.coSimulation
        start = float(own and own.startTime or 0)
        duration = (
            self.duration if self.duration is not None else float(own and own.stopTime or start) - start
        )
        if not 0 < duration < math.inf:
            raise RunError(f"The FMU's experiment would last {duration:g} s. Give a duration above zero.")
        step = float(solver and (solver.fixedInternalStepSize or (own and own.stepSize)) or 0)
        fixed = step and (solver.fixedInternalStepSize or not solver.canHandleVariableCommunicationStepSize)
        dt = duration / SAMPLES if self.dt is None else self.dt
        if step and self.dt is None:
            dt = step * (math.ceil(duration / MAX_SAMPLES / step) if fixed else max(round(dt / step), 1))
        check_sample_time(dt, duration)
        if fixed and not math.isclose(dt / step, round(dt / step)):
            raise RunError(f"dt is {dt:g} s, but the FMU steps by {step:g} s. Give a multiple, or no dt.")
        return start, dt * round(duration / dt) if step else duration, dt

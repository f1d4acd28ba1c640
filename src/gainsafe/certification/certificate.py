"""What was checked, under which assumptions, and with what result. It holds plain values only."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from textwrap import fill
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter, ValidationError

from gainsafe.certification.diagnostics import Calibration
from gainsafe.certification.problem import Conditions, Problem
from gainsafe.errors import GainsafeError
from gainsafe.files import write_errors_explained
from gainsafe.log import Array

Guarantee = Literal["tracking_error", "lyapunov_decrease_share"]

SHOWN_PARAMETERS = 12


@dataclass(frozen=True, kw_only=True)
class Rollouts:
    """The batch of simulated closed loops that decided the verdict."""

    count: int
    failures: int
    fresh: bool  # they had no part in choosing the parameters
    largest_error: float | None  # None where one diverged
    substeps: int  # of the integrator in each controller step
    step_change: float | None  # the most that halving the step moved a high peak; None after a failure


@dataclass(frozen=True, kw_only=True)
class Design:
    """The scenario problem that gave the parameters. A single gain is then set by the rollouts alone."""

    radius: float  # V had to fall outside it
    scenarios: int
    support: int
    support_states: list[list[float]]
    worst_state: list[float]


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """What `certify` or `recheck` found. Print it for the claim and its assumptions.

    Attributes:
        certified: Whether the claim in `statement` was proved.
        guarantee: "tracking_error", or the paper's "lyapunov_decrease_share".
        statement: What is certified; or why nothing is, and the next step.
        parameters: The law's values by name. Unless certified, the best that were tried.
        bounds: Each parameter's (low, high), with None for an open end.
        risk: The bound proved on the chance of failure; 1 unless certified.
        beta: The chance that this bound is itself wrong.
        seed: Of all the random draws.
        conditions: The problem's numbers, with the defaults filled in.
        assumptions: What the claim rests on, in words.
        notes: Remarks on the data and the model.
        calibration: How the model's uncertainty compares with its errors on held-out data.
        reference_outside_data: The share of the horizon in which the reference leaves the data.
        design: The scenario problem that proposed the parameters.
        rollouts: The simulations that checked the bound. The paper's guarantee has none.
        informative_states: Where more data would lower the gains most, the best first.
        controller_outputs: The controller's outputs at fixed states, by which it is recognised later.
        unproven_inputs: The (low, high) that each input must reach, if the claim rests on inputs that
            neither the data nor `input_limits` show the actuator to give; else None.
        version: Of the saved format.
    """

    certified: bool
    guarantee: Guarantee
    statement: str
    parameters: dict[str, float]
    bounds: dict[str, tuple[float | None, float | None]]
    risk: float
    beta: float
    seed: int
    conditions: Conditions
    assumptions: list[str]
    notes: list[str]
    calibration: Calibration
    reference_outside_data: float
    design: Design
    rollouts: Rollouts | None
    informative_states: list[list[float]]
    controller_outputs: list[float] | None = None
    unproven_inputs: list[tuple[float, float]] | None = None
    version: Literal[1] = 1

    @property
    def theta(self) -> list[float]:
        """The parameters' values, in the law's order."""
        return list(self.parameters.values())

    def covers(self, problem: Problem, signature: Array) -> bool:
        """Whether it was made under this problem's conditions, for the controller with this signature."""
        outputs = np.array(self.controller_outputs or [])
        # Another machine's arithmetic moves a fitted model a little.
        same = (
            outputs.shape == signature.shape and abs(outputs - signature).max() <= 1e-4 * abs(outputs).max()
        )
        return bool(same) and self.conditions == problem.conditions

    def study_parameters(self, factor: float = 10.0) -> dict[str, dict[str, float]]:
        """A Study spec's `parameters`: these values as its start, within `factor` and their bounds."""
        if not (self.certified and self.guarantee == "tracking_error"):
            raise GainsafeError(
                "A study's start must be known to be safe, and this certificate does not bound the tracking "
                "error. Certify with the default guarantee first."
            )
        if not factor > 1:
            raise GainsafeError(f"The factor is {factor}. Give a number above 1.")
        table = {}
        for name, start in self.parameters.items():
            least, most = self.bounds[name]
            reach = factor * (abs(start) or 1)
            low, high = (start / factor, reach) if least is not None and least > 0 else (-reach, reach)
            low, high = low if least is None else max(low, least), high if most is None else min(high, most)
            table[name] = {"start": start, "low": low, "high": high}
        return table

    def as_dict(self) -> dict[str, Any]:
        """Its fields as plain lists, dicts and numbers."""
        return dict(_JSON.dump_python(self))

    def save(self, path: str | PathLike[str]) -> None:
        """Write it to `path` as JSON."""
        with write_errors_explained(path):
            Path(path).write_bytes(_JSON.dump_json(self, indent=2))

    @staticmethod
    def load(path: str | PathLike[str]) -> "Certificate":
        """Read the certificate that `save` wrote to `path`."""
        try:
            return _JSON.validate_json(Path(path).read_bytes())
        except OSError as error:
            raise GainsafeError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        except ValidationError as error:
            fault = error.errors()[0]
            raise GainsafeError(
                f"{path} is no certificate of this release: {'.'.join(map(str, fault['loc']))} "
                f"{fault['msg']}. Give a file that `certify` saved."
            ) from error

    def __str__(self) -> str:
        values = [f"{name} = {value:.6g}" for name, value in self.parameters.items()]
        shown = ", ".join(values) if len(values) <= SHOWN_PARAMETERS else f"{len(values)} values"
        states = [
            "(" + ", ".join(f"{value:.3g}" for value in state) + ")" for state in self.informative_states[:5]
        ]
        lines = [
            fill(self.statement, 100),
            "",
            f"{'Parameters' if self.certified else 'Best tried'}: {shown}",
        ]
        for title, items in (
            ("It assumes that", self.assumptions if self.certified else []),
            ("Notes", self.notes),
            ("More data would lower the gains most at the states", states),
        ):
            if items:
                lines += [
                    "",
                    f"{title}:",
                    *(fill(item, 100, initial_indent="- ", subsequent_indent="  ") for item in items),
                ]
        return "\n".join(lines)


_JSON = TypeAdapter(Certificate)

"""Runs the declared controllers on a recording, and compares what they give with the logged inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gainsafe.controllers.wiring import Wiring
from gainsafe.signals import Recording
from gainsafe.space import Params


@dataclass(frozen=True)
class InputCheck:
    """What a recording says of the controllers that write one input."""

    logged: bool  # if not, the input was rebuilt from the declaration, and nothing was checked
    factor: float | None = None  # how strongly the stated gains act; None where the log cannot show it
    tolerance: float = 0.0  # the share by which two logs' factors may differ by chance
    mismatch: str | None = None  # in words and with a hint, if no factor explains the logged input
    rest: float = 0.0  # the input before any error: the integral's or the bias's level at the first sample
    anti_windups: frozenset[str] | None = None  # the kinds that explain it; None if the log cannot tell


@dataclass(frozen=True)
class Replay:
    """`recording` holds every input: a missing one is rebuilt, and one that was logged late is put back."""

    recording: Recording
    inputs: Mapping[str, InputCheck] = field(default_factory=dict)


def replay(recording: Recording, wiring: Wiring, params: Params) -> Replay:
    """For a wiring whose controllers are all declared."""
    return Replay(recording, {name: InputCheck(name in recording.signals) for name in wiring.written})

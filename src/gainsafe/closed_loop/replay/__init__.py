"""Runs the declared controllers on a recording, and compares what they give with the logged inputs."""

from gainsafe.closed_loop.replay.checks import (
    InputCheck,
    disagreements,
    factor_note,
    possible_anti_windups,
    typical_factor,
)
from gainsafe.closed_loop.replay.replaying import Replay, replay

__all__ = [
    "InputCheck",
    "Replay",
    "disagreements",
    "factor_note",
    "possible_anti_windups",
    "replay",
    "typical_factor",
]

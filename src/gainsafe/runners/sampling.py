"""The number of samples in a simulated experiment."""

from gainsafe.runners.outcome import RunError

SAMPLES = 1000  # by default
MAX_SAMPLES = 1_000_000


def check_sample_time(dt: float, duration: float) -> None:
    if not duration / MAX_SAMPLES <= dt < duration:
        raise RunError(
            f"dt is {dt:g} s. Give one that cuts {duration:g} s into 2 to {MAX_SAMPLES:,} samples."
        )

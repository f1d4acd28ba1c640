"""The demos by name. A demo's module is imported only when it runs.

Each is a function `run(*, out, seed, repeats, progress)` that writes its report into the folder `out`
and returns its results, with the report's path under "report".
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from gainsafe.errors import GainsafeError, suggest

OnProgress = Callable[[int, int | None], None]  # (done, total)

MAX_REPEATS = 100

DEMOS: dict[str, tuple[str, str]] = {
    "quadrotor": ("Tune a quadrotor's x, y and z loops together from their logs", "quadrotor:run"),
    "six-axes": ("Tune all twelve gains of its position and attitude loops together", "six_axes:run"),
    "gp-primer": ("A Gaussian process: prior, posterior, variance and length scale", "primer:run"),
    "one-axis": ("SafeOpt under three kernel settings, beside the default, on the x axis", "paper:one_axis"),
    "many-axes": ("SafeOpt beside the default on x-y, x-z and x-y-z", "paper:many_axes"),
    "sensor-noise": ("SafeOpt beside the default as position noise grows", "paper:sensor_noise"),
    "disturbance": ("SafeOpt beside the default under pushes on position and heading", "paper:disturbance"),
    "lqr": ("Tune the weights of the quadrotor's LQR", "outlook:lqr"),
    "lqr-model": ("Tune the same weights through the model of the plant", "lqr_model:run"),
    "mpc": ("Tune the weights of its constrained MPC (needs the extra 'mpc')", "outlook:mpc"),
    "trajectory": ("Tune its PID gains to track a figure of eight at a quadratic cost", "outlook:trajectory"),
    "gain": ("Certify one gain from dynamics data (the scenario paper's example 1)", "certified:gain"),
    "arm": ("Certify 240 parameters of a two-link arm (its example 2)", "certified:arm"),
}


def run_demo(
    name: str,
    *,
    out: Path,
    seed: int = 0,
    repeats: int | None = None,
    progress: OnProgress = lambda done, total: None,
) -> dict[str, Any]:
    """Runs a demo on `repeats` seeds, from `seed` on. Each demo has its own default number."""
    if name not in DEMOS:
        raise GainsafeError(
            f"There is no demo {name!r}.{suggest(name, DEMOS)} There are: {', '.join(DEMOS)}."
        )
    if not 0 <= seed < 2**31:
        raise GainsafeError(f"The seed is {seed}. Give a whole number from 0 to {2**31 - 1}.")
    if repeats is not None and not 1 <= repeats <= MAX_REPEATS:
        raise GainsafeError(f"repeats is {repeats}. Give a number of seeds from 1 to {MAX_REPEATS}.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GainsafeError(f"Cannot make the folder {out}: {error.strerror}. Choose another.") from error
    module, function = DEMOS[name][1].split(":")
    demo = getattr(import_module(f"gainsafe.demos.{module}"), function)
    return dict(demo(out=out.resolve(), seed=seed, repeats=repeats, progress=progress))

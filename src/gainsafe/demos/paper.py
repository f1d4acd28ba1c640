"""The experiments of Schmitz et al., "Gaussian Processes for Automatic Controller Gains Tuning"."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gainsafe.demos.comparison import Default, PaperExperiment, Published, Tuner, compare
from gainsafe.demos.comparison_page import notes, rows, write_comparisons
from gainsafe.demos.flying import counter
from gainsafe.demos.registry import OnProgress

SEEDS = 10


@dataclass(frozen=True)
class Series:
    """Experiments in order of difficulty. They end at the first whose start is unsafe on most seeds."""

    name: str
    title: str
    about: str
    experiments: Sequence[PaperExperiment]
    tuners: Sequence[Tuner] = (Published(), Default())


def run_series(
    series: Series, *, out: Path, seed: int, repeats: int | None, progress: OnProgress
) -> dict[str, Any]:
    seeds = range(seed, seed + (repeats or SEEDS))
    advance = counter(progress, len(series.experiments) * len(series.tuners) * len(seeds) + 1)
    comparisons = []
    for experiment in series.experiments:
        comparisons.append(compare(experiment, series.tuners, seeds, advance))
        if not comparisons[-1].tallies:
            break
    report = write_comparisons(out / f"{series.name}.html", series.title, series.about, comparisons)
    return {
        "seeds": len(seeds),
        "results": rows(comparisons),
        "notes": notes(comparisons),
        "report": str(report),
    }


one_axis = partial(
    run_series,
    Series(
        "one-axis",
        "One axis, three kernel settings",
        "The paper's Figure 4. The quadrotor steps 1 m along x, and that loop's kp and kd are tuned. SafeOpt "
        "searches a grid of 100 by 100 gains. The default also keeps the peak sensitivity Ms within 2, which "
        "SafeOpt does not; the last tuner shows what that robustness costs.",
        [PaperExperiment("x")],
        [
            Published(1.0, 1.0),
            Published(0.5, 1.0),
            Published(0.5, 0.5),
            Default(),
            Default(peak_sensitivity=3),
        ],
    ),
)

many_axes = partial(
    run_series,
    Series(
        "many-axes",
        "Two and three axes at once",
        "The paper's Figures 5 and 6. The quadrotor steps 1 m along each axis at once, and their scores are "
        "averaged. The paper ran out of memory and made its grid coarser; here SafeOpt needs no grid.",
        [PaperExperiment("-".join(axes), axes) for axes in ("xy", "xz", "xyz")],
    ),
)

sensor_noise = partial(
    run_series,
    Series(
        "sensor-noise",
        "Noise on the measured position",
        "The paper's Figure 7. The noise doubles until the start itself is unsafe. The controller and the "
        "score both see the noisy position.",
        [PaperExperiment(f"{mm} mm", sensor_noise=mm / 1000) for mm in (10, 20, 40, 80, 160)],
    ),
)

disturbance = partial(
    run_series,
    Series(
        "disturbance",
        "Pushes on position and heading",
        "The paper's Table I and Figure 8. Every 0.02 s, Gaussian noise of this size moves the quadrotor "
        "along each axis, and turns it by as many milliradians. The score is the gentler one: the largest "
        "deviation after the rise replaces the overshoot, and an oscillation weighs 0.1. The last level goes "
        "beyond the paper's, to where the start is unsafe.",
        [
            PaperExperiment(f"{mm} mm", disturbance=mm / 1000, score="gentle_score")
            for mm in (0, 3, 5, 10, 40)
        ],
    ),
)

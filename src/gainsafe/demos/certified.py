"""The scenario paper's experiments: certify gains from data, then run them on the true plant."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.certification import Certificate, ClosedLoop, certify
from gainsafe.certification.computed_torque import network_parts, radial_gains
from gainsafe.certification.loop import Trace
from gainsafe.demos.certified_systems import PAPER_OFFSET, Example, arm_example, gain_example
from gainsafe.demos.registry import OnProgress
from gainsafe.log import Array
from gainsafe.report.certificate import (
    certificate_section,
    error_figure,
    loop_section,
    ratio_figure,
    support_section,
)
from gainsafe.report.page import Fact, Section, TextTable, write_page
from gainsafe.scenario.compiling import batched

PAPER_MODE: dict[str, Any] = {"guarantee": "lyapunov_decrease_share", "method": "classic", "suggestions": 0}


@dataclass(frozen=True, eq=False)
class CertifiedRun:
    example: Example
    certificate: Certificate
    trace: Trace
    fixed: Trace  # the same plant and initial error, under the paper's fixed gains

    @property
    def max_error(self) -> float:
        return float(self.trace.error.max())

    @property
    def traces(self) -> dict[str, Trace]:
        return {"Tuned gains": self.trace, "Fixed gains": self.fixed}


def gain(*, out: Path, seed: int, repeats: int | None, progress: OnProgress) -> dict[str, Any]:
    runs: list[CertifiedRun] = []
    published, at_offset = [], []
    for number in _seeds(seed, repeats, progress):
        example = gain_example(number)
        runs.append(_run(example, number, suggestions=0 if runs else 10))
        if repeats is not None:
            published.append(_run(example, number, **PAPER_MODE))
            at_offset.append(_run(gain_example(number, PAPER_OFFSET), number, **PAPER_MODE))
    first, fixed = runs[0], runs[0].example.fixed[1][0]
    gains = {"Tuned gain": first.certificate.theta[0], "Fixed gain": fixed}
    along = {name: np.full(len(first.trace.time), value) for name, value in gains.items()}
    page = out / "gain.html", "One gain, certified from data", runs, along, ["x1", "x2"]
    if repeats is None:
        return _finish(*page)

    def thetas(group: list[CertifiedRun]) -> Array:
        return np.array([run.certificate.theta[0] for run in group])

    spread = thetas(at_offset)
    rows = [
        *_outcome_rows(runs, "", "0.0420"),
        ("Mean gain", thetas(runs).mean(), "below 10"),
        *_outcome_rows(published, ", paper's mode", "0.0420"),
        ("Mean gain, paper's mode", thetas(published).mean(), "below 10"),
        (f"Median gain at c = {PAPER_OFFSET}, paper's mode", np.median(spread), "5.92"),
        ("Its range over the seeds", f"{spread.min():.2f} to {spread.max():.2f}", None),
    ]
    ratios = {
        name: {"Gain": list(thetas(group) / fixed), **_ratios(group)}
        for name, group in (("Default", runs), ("Paper's mode", published))
    }
    title = f"c = {PAPER_OFFSET}: the paper's mode (gain {spread[0]:.2f}) and the fixed gain 10"
    figures = [
        ratio_figure(ratios, "Tuned against the fixed gain 10"),
        error_figure(at_offset[0].traces, 0.1, title),
    ]
    figure = Section("The paper's Figure 1", figures=figures)
    return _finish(*page, figure, rows)


def arm(*, out: Path, seed: int, repeats: int | None, progress: OnProgress) -> dict[str, Any]:
    runs: list[CertifiedRun] = []
    for number in _seeds(seed, repeats, progress):
        runs.append(_run(arm_example(number), number, suggestions=0 if runs else 10))
    first, theta = runs[0], np.array(runs[0].certificate.theta)
    gains_at = batched(lambda state: radial_gains(theta, state), first.trace.state[0], name="the gains")
    along = dict(zip(["Kp 1", "Kp 2", "Kd 1", "Kd 2"], gains_at(first.trace.state).T, strict=True))
    page = out / "arm.html", "An arm's 240 parameters, certified from data", runs, along
    states = ["Angle 1", "Angle 2", "Speed 1", "Speed 2"]
    if repeats is None:
        return _finish(*page, states)

    amplitudes, lengths = np.mean(
        [network_parts(np.array(run.certificate.theta), 4)[:2] for run in runs], (0, 2, 3)
    )
    rows = [
        *_outcome_rows(runs, "", "within 0.1"),
        ("Largest error under the fixed gains", max(run.fixed.error.max() for run in runs), None),
        ("Mean amplitude", amplitudes, "1.12"),
        ("Mean length scale", lengths, "0.96"),
    ]
    figures = [
        ratio_figure({"Default": _ratios(runs)}, "Tuned against Kp = Kd = diag(1, 1)"),
        error_figure(first.traces, 0.1, "Tracking error of the first run"),
    ]
    return _finish(*page, states, Section("The paper's Figure 2", figures=figures), rows)


def _seeds(seed: int, repeats: int | None, progress: OnProgress) -> Iterator[int]:
    for done in range(repeats or 1):
        progress(done, repeats)
        yield seed + done


def _run(example: Example, seed: int, **options: Any) -> CertifiedRun:
    certificate = certify(example.problem, risk=0.01, beta=1e-9, seed=seed, **options)
    law, gains = example.fixed
    tuned = ClosedLoop(example.problem).simulate(certificate.theta, example.plant, seed=seed)
    fixed = ClosedLoop(replace(example.problem, law=law)).simulate(gains, example.plant, seed=seed)
    return CertifiedRun(example, certificate, tuned, fixed)


def _ratios(runs: list[CertifiedRun]) -> dict[str, list[float]]:
    measures: dict[str, Callable[[Trace], float]] = {
        "Largest error": lambda trace: trace.error.max(),
        "RMS error": lambda trace: np.sqrt(np.mean(trace.error**2)),
        "RMS input": lambda trace: np.sqrt(np.mean(trace.input**2)),
    }
    return {name: [of(run.trace) / of(run.fixed) for run in runs] for name, of in measures.items()}


def _outcome_rows(runs: list[CertifiedRun], mode: str, paper_error: str) -> list[tuple[str, Any, str | None]]:
    within = sum(run.max_error <= run.example.problem.error_bound for run in runs)
    return [
        (f"Certified{mode}", f"{sum(run.certificate.certified for run in runs)} of {len(runs)}", None),
        (f"True error within 0.1{mode}", f"{within} of {len(runs)}", "20 of 20"),
        (f"Largest true error{mode}", max(run.max_error for run in runs), paper_error),
    ]


def _finish(
    path: Path,
    title: str,
    runs: list[CertifiedRun],
    gains: dict[str, Array],
    states: list[str],
    figure: Section | None = None,
    rows: Any = (),
) -> dict[str, Any]:
    """Writes the report and returns the results: the first run in detail, and the worst verdict of all."""
    first, problem = runs[0], runs[0].example.problem
    results: dict[str, Any] = {
        "certified": all(run.certificate.certified for run in runs),
        "theta": first.certificate.theta,
        "risk": max(run.certificate.risk for run in runs),
        "max_error": max(run.max_error for run in runs),
    }
    sections = [
        loop_section(first.traces, problem.error_bound, gains),
        support_section(first.certificate, problem.references(first.trace.time[::10])[0], states),
        certificate_section(first.certificate),
    ]
    if figure:
        results["comparison"] = [{"figure": name, "ours": ours, "paper": paper} for name, ours, paper in rows]
        results["runs"] = [_summary(run) for run in runs]
        each = TextTable(
            [key.replace("_", " ") for key in results["runs"][0]],
            [[*row.values()] for row in results["runs"]],
        )
        beside = TextTable(["Figure", "Ours", "The paper's"], rows, figures_in=["Ours", "The paper's"])
        sections = [replace(figure, tables=[beside]), *sections, Section("Every run", tables=[each])]
    within = results["max_error"] <= problem.error_bound
    facts = [
        Fact(
            "Certified",
            results["certified"],
            f"{len(runs)} run(s)",
            "good" if results["certified"] else "bad",
        ),
        Fact("Risk at most", results["risk"], "with confidence 1 - 1e-9"),
        Fact("Largest true error", results["max_error"], "the bound is 0.1", "good" if within else "bad"),
    ]
    first.certificate.save(saved := path.with_suffix(".json"))
    report = write_page(path, title, sections, subtitle="After Lederer, Capone and Hirche", facts=facts)
    return results | {
        "certificate": str(saved),
        "notes": [first.certificate.statement],
        "report": str(report),
    }


def _summary(run: CertifiedRun) -> dict[str, Any]:
    certificate = run.certificate
    return {
        "seed": certificate.seed,
        **run.example.drawn,
        **(certificate.parameters if len(certificate.parameters) == 1 else {}),
        "certified": certificate.certified,
        "radius": certificate.design.radius,
        "max_error": run.max_error,
        "fixed_max_error": float(run.fixed.error.max()),
    }

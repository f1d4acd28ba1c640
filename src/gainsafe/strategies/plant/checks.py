"""Whether a loop's model deserves trust, with the reason in words."""

from dataclasses import dataclass

import numpy as np

from gainsafe.metrics.response import saturated
from gainsafe.strategies.plant.draws import PLAUSIBLE
from gainsafe.strategies.plant.loop import LoopModel

MISMATCH = 0.12  # of the input's movement, that the declared controller may leave unexplained;
# twice that, where a log misses some of the controller's samples
ROUGH, NOT_LINEAR = 0.08, 0.3  # of the output's range, that the model may leave unexplained
_EXCITED = 5.0  # the set-point must move by this many standard deviations of the noise
_CHANGING = 0.08


@dataclass(frozen=True)
class Verdict:
    refusal: str | None = None  # why the model cannot be used
    doubt: str | None = None  # why it calls for smaller steps
    notes: tuple[str, ...] = ()


def judge(model: LoopModel) -> Verdict:
    if refusal := _wrong_controller(model):
        return Verdict(refusal)
    notes = tuple(_notes(model))
    pairs = zip(model.runs, model.surveys, strict=True)
    if not any(abs(run.setpoint).max() > _EXCITED * one.noise and np.ptp(run.input) for run, one in pairs):
        return Verdict(
            "The set-point moves too little, beside the noise, to show the plant. Log a larger step.",
            notes=notes,
        )
    if not _pinned_down(model):
        return Verdict("The logs do not pin the plant down. Log a larger step, or for longer.", notes=notes)
    unexplained = (
        f"A linear model leaves {min(model.misfit, 1):.0%} of the response unexplained, "
        "so the plant is not linear or it was disturbed."
    )
    if model.misfit > NOT_LINEAR:
        return Verdict(unexplained, notes=notes)
    if (spread := model.drawn.posterior.fit.estimate.spreads.gain) > _CHANGING:
        notes += (
            f"The plant's gain differs by about {spread:.0%} between trials, which the margins allow for.",
        )
    return Verdict(doubt=unexplained if model.misfit > ROUGH else None, notes=notes)


def _pinned_down(model: LoopModel) -> bool:
    try:
        return model.drawn.plausible >= PLAUSIBLE
    except np.linalg.LinAlgError:  # the fit ran away
        return False


def _wrong_controller(model: LoopModel) -> str | None:
    trial, run = max(zip(model.trials, model.runs, strict=True), key=lambda pair: pair[1].mismatch)
    allowed = MISMATCH if all(samples.exact for samples in model.samples) else 2 * MISMATCH
    if run.mismatch > allowed:
        input = run.input + run.rest_input
        flat = [x for x in (input.min(), input.max()) if np.count_nonzero(input == x) > 3]
        flat = [x for x in flat if not saturated(np.array(x), model.controller.input_limits)]
        hint = (
            f"The input rests at {flat[0]:.6g}: if that is a limit, declare it in input_limits."
            if flat
            else "Check its form, its sample time, the gains' units, its derivative and its anti-windup."
        )
        return (
            f"The declared controller does not match the logged input: in trial {trial.number} it leaves "
            f"{run.mismatch:.0%} of it unexplained. {hint}"
        )
    if model.factors and np.ptp(model.factors) > 2 * allowed * abs(model.factor):
        return (
            f"The declared controller does not match the logged input: its gains act from {min(model.factors):.3g} "
            f"to {max(model.factors):.3g} times as strongly as stated. Check its form and each trial's gains."
        )
    return None


def _notes(model: LoopModel) -> list[str]:
    notes = []
    if abs(model.factor - 1) > 0.03:
        sign = ", with the opposite sign" if model.factor < 0 else ""
        notes.append(
            f"The logged input shows that the gains act {abs(model.factor):.4g} times as strongly as stated{sign}. "
            "Predictions include this gain factor; keep giving the gains as you state them."
        )
    if rebuilt := [
        run for run, samples in zip(model.runs, model.samples, strict=True) if samples.input is None
    ]:
        rest = f", starting from {rebuilt[0].rest_input:g}" if model.controller.input_limits else ""
        notes.append(
            f"With no logged input, it is rebuilt from the declared controller{rest}, which goes unchecked."
        )
    if not model.samples[0].whole:
        notes.append(
            f"The model uses {model.time[-1]:.4g} s of each log, from just before the set-point first moves."
        )
    return notes

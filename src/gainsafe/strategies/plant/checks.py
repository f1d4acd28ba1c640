"""Whether a loop's model deserves trust, with the reason in words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from gainsafe.controllers import Controller
from gainsafe.log import Log
from gainsafe.metrics.response import saturated
from gainsafe.space import Params
from gainsafe.strategies.plant.draws import PLAUSIBLE
from gainsafe.strategies.plant.loop import Logged, LoopModel
from gainsafe.strategies.plant.replay import Run

MISMATCH = 0.12  # of the input's movement, that the declared controller may leave unexplained
ROUGH, NOT_LINEAR = 0.08, 0.3  # of the output's range, that the model may leave unexplained
_EXCITED = 5.0  # the set-point must move by this many standard deviations of the noise
_CHANGING = 0.08


@dataclass(frozen=True)
class Verdict:
    refusal: str | None = None  # why the model cannot be used
    veto_only: str | None = None  # why it may check a trial but not choose one
    doubt: str | None = None  # why it calls for smaller steps
    notes: tuple[str, ...] = ()
    set_aside: frozenset[int] = frozenset()  # trials whose logs do not fit their gains


@lru_cache(maxsize=8)
def learn_and_judge(
    controller: Controller, trials: tuple[Logged, ...], seed: int
) -> tuple[LoopModel, Verdict]:
    """A log that its controller does not explain is left out, if the others outnumber or equal such logs."""
    model = LoopModel(controller, trials, seed)
    faults = _mismatches(model)
    if not faults:
        return model, _judge(model)
    rest = tuple(trial for trial in trials if trial.number not in faults)
    last = max(faults)
    reason = f"The declared controller does not match the logged input of trial {last}: {faults[last]}"
    if len(rest) < len(faults) or not any(trial.stable for trial in rest):
        return model, Verdict(reason)
    model = LoopModel(controller, rest, seed)
    verdict = replace(_judge(model), set_aside=frozenset(faults))
    if len(faults) == 1 and last < rest[-1].number:
        note = f"The log of trial {last} does not fit its gains, so it is left out. Is it the right file?"
        return model, replace(verdict, notes=(*verdict.notes, note))
    return model, replace(verdict, veto_only=f"{reason} Or is it another trial's log?")


def check_log(controller: Controller, params: Params, log: Log) -> tuple[str, ...]:
    """What one log says of its declared controller: a mismatch, a gain factor, or nothing."""
    model = LoopModel(controller, (Logged(0, tuple(params.items()), log, stable=False),), 0)
    if faults := _mismatches(model):
        return (f"The declared controller does not match the logged input: {faults[0]}",)
    return tuple(_factor_note(model))


def _judge(model: LoopModel) -> Verdict:
    notes = (*_factor_note(model), *_notes(model))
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


def _mismatches(model: LoopModel) -> dict[int, str]:
    """By trial number, in words. A log that misses some controller samples is allowed twice as much."""
    faults = {}
    usual = [run.factor for run in model.runs if run.factor and run.mismatch <= 2 * MISMATCH]
    typical = min(usual, key=lambda factor: sum(abs(factor - other) for other in usual), default=1.0)
    for trial, samples, run in zip(model.trials, model.samples, model.runs, strict=True):
        allowed = MISMATCH if samples.exact else 2 * MISMATCH
        if run.mismatch > allowed:
            faults[trial.number] = f"it leaves {run.mismatch:.0%} of it unexplained. {_hint(model, run)}"
        elif run.factor and abs(run.factor / typical - 1) > 1.5 * allowed:
            faults[trial.number] = (
                f"its gains act {run.factor:.3g} times as strongly as stated, against {typical:.3g} in other "
                "trials. Check its form."
            )
    return faults


def _hint(model: LoopModel, run: Run) -> str:
    input = run.input + run.rest_input
    for end in (input.min(), input.max()):
        held = np.count_nonzero(input == end) > 3 and end != input[0]
        if held and not saturated(np.array(end), model.controller.input_limits):
            return f"The input rests at {end:.6g}: if that is a limit, declare it in input_limits."
    return "Check its form, its sample time, the gains' units, its derivative and its anti-windup."


def _factor_note(model: LoopModel) -> Iterator[str]:
    if abs(model.factor - 1) > 0.03:
        sign = ", with the opposite sign" if model.factor < 0 else ""
        yield (
            f"The logged input shows that the gains act {abs(model.factor):.4g} times as strongly as "
            f"stated{sign}. Predictions include this gain factor; keep giving the gains as you state them."
        )


def _notes(model: LoopModel) -> list[str]:
    notes = []
    if rebuilt := [
        run for run, samples in zip(model.runs, model.samples, strict=True) if samples.input is None
    ]:
        rest = f", starting from {rebuilt[0].rest_input:g}" if model.controller.input_limits else ""
        notes.append(f"With no logged input, it is rebuilt from the declared controller{rest}, unchecked.")
    if not model.samples[0].whole:
        notes.append(f"The model uses {model.time[-1]:.4g} s of each log, from its first step.")
    return notes

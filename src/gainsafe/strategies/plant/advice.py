"""What to tell the user when the logs, and not the limits, hold the search back."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array
from gainsafe.signals import Recording
from gainsafe.strategies.evidence import DEFAULT_PEAK_SENSITIVITY
from gainsafe.strategies.plant.hidden_risk import resonance_violation
from gainsafe.strategies.plant.machine import Machine
from gainsafe.strategies.plant.subsystem import ALL, Subsystem

_LARGER = 2.0  # times the last step: four times the information, and seldom out of the linear range
_CHIRP = 0.2  # its amplitude, in steps: it stays well within the input's travel in a step
_SURE = 0.9  # the share of the draws that must agree before a pairing is blamed


@dataclass(frozen=True)
class Advice:
    note: str
    test: Recording  # the set-points of a trial that would help


def helpful_test(machine: Machine, barred: Array) -> Advice:
    """The test that would open the way to the gains `barred`.

    It answers the first cause of three: a direction never moved, a mode under the noise, or too small a step.
    """
    for one in machine.subsystems:
        if one.posterior.moved_together:
            note = (
                "The set-points have only moved together, so the logs do not show what each input does "
                "alone. Step them one at a time."
            )
            return Advice(note, _one_at_a_time(machine))
    for one in machine.subsystems:
        closed = one.closed(one.control(barred[None]), ALL[:1])
        if resonance_violation(one, closed, machine.peak_limit or DEFAULT_PEAK_SENSITIVITY)[0] > 0:
            angles = np.concatenate(
                [x.angle[closed.peaks_with(x)[0] > DEFAULT_PEAK_SENSITIVITY] for x in one.hidden_modes]
            )
            low, high = np.clip(np.quantile(angles, [0.02, 0.98]) * [0.8, 1.2], 0, np.pi) / (
                2 * np.pi * one.posterior.dt
            )
            moved = "set-point" if machine.history else "input"
            note = (
                f"A resonance between {low:.3g} and {high:.3g} Hz could lie under the noise, and higher "
                f"gains would excite it. A chirp of the {moved} over that band would show it."
            )
            return Advice(note, _chirp(machine, one, low, high))
    note = (
        "The logs leave too much doubt about the plant for a further step. "
        f"A set-point step {_LARGER:g} times as large would narrow it."
    )
    return Advice(
        note,
        _recording(machine, {name: x[0] + _LARGER * (x - x[0]) for name, x in _setpoints(machine).items()}),
    )


def longer_test(machine: Machine) -> str:
    """How large and how long a test should be. It opens the loops only if no gains are known to be safe."""
    if any(seen.safe for seen in machine.history):
        return (
            "With gains that ran safely, log a set-point step of at least 20 times the noise, and "
            f"{_LARGER:g} times any so far. Hold it until the output has settled."
        )
    words = []
    for one in machine.subsystems:
        segment, posterior = one.posterior.segments[0], one.posterior
        for input, (output, *_) in zip(posterior.roles.inputs, posterior.roles.chains, strict=True):
            moved, wanted = np.ptp(segment.signals[output]), 100 * posterior.sensor_noise[output]
            size = np.ptp(segment.signals[input]) * np.clip(wanted / (moved + 1e-300), 1, 10)
            step = f"by about {_about(size)}" if size else f"by enough to move {output} by {_about(wanted)}"
            words.append(
                f"step {input} {step}, hold it for {_about(len(segment) * posterior.dt)} s "
                f"or until {output} levels off, and step back"
            )
    plan = "; then ".join(words) or "step the input, hold it until the output levels off, and step back"
    return f"Run a test in manual mode, from rest: {plan}."


def bad_pairings(machine: Machine) -> Iterator[str]:
    """A loop whose relative gain is negative changes sign when the others close (Bristol, 1966)."""
    for one in machine.subsystems:
        if (gains := relative_gains(one)) is not None and not one.posterior.moved_together:
            inputs, outputs = one.posterior.roles.inputs, paired_outputs(one)
            for k in np.flatnonzero((gains.diagonal(axis1=1, axis2=2) < 0).mean(axis=0) > _SURE):
                typical = np.median(gains, axis=0)
                yield (
                    f"The pairing of {outputs[k]} with {inputs[k]} cannot work well: its relative gain is "
                    f"{typical[k, k]:.2g}, so its sign changes when the other loops close. "
                    f"Control {outputs[k]} with {inputs[np.argmax(typical[k])]} instead."
                )


def paired_outputs(one: Subsystem) -> list[str]:
    """For each actuator, the output of the first outermost loop that ends there."""
    ends = {one.wiring.actuators_of(loop)[0]: loop.output for loop in reversed(one.wiring.outermost)}
    return [ends[name] for name in one.posterior.roles.inputs if name in ends]


def relative_gains(one: Subsystem) -> Array | None:
    """(draws, outputs, inputs), at the slowest swing that the logs tell apart, of loops side by side."""
    plants, outputs = one.scenarios.response.plants, paired_outputs(one)
    if not 1 < len(plants.inputs) == len(set(outputs)):
        return None
    slowest = 1 / (np.pi * one.seen_apart * plants.dt)
    gain = plants.frequency_response(np.array([slowest]))[[*map(plants.outputs.index, outputs)], :, :, 0]
    gain = np.moveaxis(gain, -1, 0)
    return (gain * np.linalg.pinv(gain).mT).real


def _about(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def _setpoints(machine: Machine) -> dict[str, Array]:
    return {
        x.setpoint: one.reference.test.references[x.setpoint]
        for one in machine.subsystems
        for x in one.wiring.outermost
    }


def _size(machine: Machine, name: str) -> float:
    """A set-point's furthest move from rest or, if it never moved, half of its output's range."""
    one, loop = next(
        (one, x) for one in machine.subsystems for x in one.wiring.outermost if x.setpoint == name
    )
    moved = one.reference.test.references[name] - one.reference.test.levels[loop.output]
    furthest = float(moved[np.argmax(abs(moved))])
    return (
        furthest
        if abs(furthest) > 5 * one.posterior.sensor_noise[loop.output]
        else one.posterior.scales[loop.output] / 2
    )


def _one_at_a_time(machine: Machine) -> Recording:
    setpoints = _setpoints(machine)
    each = min(map(len, setpoints.values()))
    rows = np.arange(each * len(setpoints))
    return _recording(
        machine,
        {
            name: x[0] + _size(machine, name) * (rows >= k * each + each // 20)
            for k, (name, x) in enumerate(setpoints.items())
        },
    )


def _chirp(machine: Machine, one: Subsystem, low: float, high: float) -> Recording:
    """The usual test, and then a sweep that is even in log frequency on each of these loops in turn."""
    setpoints, time, loops = _setpoints(machine), one.reference.time, one.wiring.outermost
    sweep = np.sin(2 * np.pi * np.cumsum(np.geomspace(low, high, len(time))) * one.posterior.dt)
    parts = {
        name: [
            x,
            *(x[-1] + _CHIRP * _size(machine, name) * sweep * (name == loop.setpoint) for loop in loops),
        ]
        for name, x in setpoints.items()
    }
    return _recording(machine, {name: np.concatenate(x) for name, x in parts.items()})


def _recording(machine: Machine, setpoints: dict[str, Array]) -> Recording:
    length = min(map(len, setpoints.values()))
    time = machine.subsystems[0].posterior.dt * np.arange(length, dtype=float)
    return Recording(time, {name: x[:length] for name, x in setpoints.items()})

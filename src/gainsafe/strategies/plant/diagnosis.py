"""What the plant model says about one set of gains, for the report."""

from dataclasses import dataclass

import numpy as np

from gainsafe.controllers import Law
from gainsafe.log import Array
from gainsafe.space import Params
from gainsafe.strategies.evidence import Evidence, Forecast
from gainsafe.strategies.plant.forecaster import Forecaster, band
from gainsafe.strategies.plant.frequency import Spectra
from gainsafe.strategies.plant.model import Model
from gainsafe.strategies.plant.sampling import resample, survey
from gainsafe.threads import on_one_thread
from gainsafe.trial import Interval


@dataclass(frozen=True)
class Bode:
    """The plant alone, from the input to the output."""

    frequency: Array  # rad/s
    magnitude: Forecast  # output units per input unit
    phase: Forecast  # degrees


@dataclass(frozen=True)
class Response:
    """A repeat of the reference experiment."""

    time: Array  # s, from the start of the model's window
    setpoint: Array
    predicted: Forecast
    measured: Array | None  # the latest run of these gains, if it had the same set-point
    trial: int | None  # its number


@dataclass(frozen=True)
class Margins:
    """Each is infinite where the loop has no such crossing, and zero where it is unstable."""

    gain: Interval  # the factor by which the loop's gain may grow
    phase: Interval  # degrees
    delay: Interval  # s
    peak_sensitivity: Interval  # infinite where it is unstable


@dataclass(frozen=True)
class Diagnosis:
    """Where there is no model, the last three fields are None and `notes` says why."""

    loop: str
    notes: tuple[str, ...]
    gain_factor: float | None = None  # how strongly the stated gains act; None with no logged input
    bode: Bode | None = None
    response: Response | None = None
    margins: Margins | None = None


@on_one_thread
def diagnose(evidence: Evidence, params: Params) -> list[Diagnosis]:
    """One for each loop. Every band is a central 95% interval."""
    model = Model(evidence)
    loops, found = {loop.name: loop for loop in model.loops}, []
    for name, verdict in model.verdicts.items():
        notes = (*verdict.notes, *filter(None, [verdict.refusal, verdict.veto_only, verdict.doubt]))
        if verdict.refusal:
            found.append(Diagnosis(name, notes))
            continue
        loop = loops[name]
        laws = loop.laws(model.space.vector(params)[None])
        factor = loop.model.factor if loop.model.factors else None
        response = _response(model, loop, laws, params)
        found.append(Diagnosis(name, notes, factor, _bode(loop), response, _margins(loop, laws)))
    return found


def _bode(loop: Forecaster) -> Bode:
    spectra = loop.model.drawn.spectra
    shown = spectra.angles >= 1 / len(loop.model.time)  # a log says little about slower changes
    gains = spectra.pulse[:, shown] / spectra.poles[:, shown]
    # Phases are unwrapped about the mean's, since a draw alone may turn either way where it is near zero.
    mean = gains.mean(axis=0)
    phase = np.unwrap(np.angle(mean * 1j**1.5)) - 0.75 * np.pi + np.angle(gains / mean)
    return Bode(
        spectra.angles[shown] / loop.model.dt, band(abs(gains).T.astype(float)), band(np.degrees(phase).T)
    )


def _response(model: Model, loop: Forecaster, laws: Law, params: Params) -> Response:
    reference = loop.model.runs[0]
    output = loop.model.simulator.run(laws, slice(None), None)[0][0] + reference.level
    setpoint, predicted = reference.setpoint + reference.level, band(output.T)
    for seen in reversed(model.history):
        if seen.params == params and seen.metrics and loop.name in seen.logs:
            samples = resample(survey(seen.logs[loop.name]), loop.model.dt, loop.model.controller_dt)
            moved, ours = (np.argmax(x != x[0]) for x in (samples.setpoint, setpoint))
            rows = np.arange(len(setpoint)) + moved - ours
            both = (rows >= 0) & (rows < len(samples.setpoint))
            if np.allclose(
                samples.setpoint[rows[both]],
                setpoint[both],
                atol=0.02 * abs(reference.setpoint).max(),
                rtol=0,
            ):
                measured = np.where(both, samples.output[np.where(both, rows, 0)], np.nan)
                return Response(loop.model.time, setpoint, predicted, measured, seen.number)
    return Response(loop.model.time, setpoint, predicted, None, None)


def _margins(loop: Forecaster, laws: Law) -> Margins:
    plants, peaks = loop.model.drawn.plants, loop.model.peaks(laws)[0]
    angles = np.union1d(loop.model.drawn.spectra.angles, np.linspace(0, np.pi, 400))
    fine = Spectra.at(plants, angles)
    gain, phase, delay = np.where(np.isfinite(peaks), fine.margins(laws.polynomials()), 0.0)
    bands = band(np.array([gain, np.degrees(phase), delay * loop.model.dt, peaks]))
    return Margins(*map(bands.at, range(4)))

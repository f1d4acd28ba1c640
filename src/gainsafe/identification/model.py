"""What `gainsafe.identify` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gainsafe.errors import GainsafeError, import_extra
from gainsafe.identification.columns import read_signals
from gainsafe.identification.ensemble import Ensemble
from gainsafe.identification.process_model import ProcessModel, process_model
from gainsafe.identification.reduction import ModalModel, reduce
from gainsafe.identification.simulation import MAX_SAMPLES, Band, likeliest_and_band, simulate
from gainsafe.identification.validation import Check, check
from gainsafe.log import Array
from gainsafe.logs.options import Column, LogOptions, signal_name
from gainsafe.signals import Recording
from gainsafe.signals.filters import Complex
from gainsafe.threads import on_one_thread

_FREQUENCIES = 300
_PEAK = 2.0  # a resonance's gain over that at either side, which takes a damping ratio under about 0.25
_ASIDE = np.geomspace(1.2, 2.2, 9)  # where those sides are, as factors of frequency


@dataclass(frozen=True, eq=False)
class FrequencyResponse:
    """The likeliest response at each frequency, with central 95% intervals."""

    frequency: Array  # Hz
    response: Complex
    gain: Array
    gain_low: Array
    gain_high: Array
    phase: Array  # degrees, unwrapped
    phase_low: Array
    phase_high: Array


@dataclass(frozen=True)
class Resonance:
    frequency: float  # Hz, undamped
    damping: float  # the damping ratio


@dataclass(frozen=True, eq=False, repr=False)
class IdentifiedModel:
    """A sampled linear plant with its uncertainty. Where a call names no path, it is the first output's
    response to the first input."""

    _ensemble: Ensemble
    _recordings: Sequence[Recording]
    _options: LogOptions
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]

    @property
    def dt(self) -> float:
        """The model's sample time in seconds: the logs' or, for a long log of a slow plant, a multiple."""
        return self._ensemble.plants.dt

    @property
    def gain(self) -> float:
        return self.process_model().gain

    @property
    def time_constant(self) -> float:
        return self.process_model().time_constant

    @property
    def dead_time(self) -> float:
        return self.process_model().dead_time

    def process_model(self, output: Column | None = None, input: Column | None = None) -> ProcessModel:
        """The gain, time constant and dead time that come nearest to one path."""
        row, column = self._path(output, input)
        return self._process_models[row][column]

    @on_one_thread
    def simulate(self, log: Any) -> dict[Column, Band]:
        """Each output at each row of a log, from its inputs. The band includes noise and disturbances.

        The log's outputs, if it has them, serve only to find the state in which it began.
        """
        recording = read_signals(log, self._options, self.inputs, self.outputs, need_outputs=False)
        return dict(zip(self.outputs, simulate(self._ensemble, recording).values(), strict=True))

    @on_one_thread
    def step_response(
        self, output: Column | None = None, input: Column | None = None, *, duration: float | None = None
    ) -> Band:
        """The change of an output after a unit step at time 0, for `duration` seconds or a log's length."""
        if duration is not None and not 0 < duration <= MAX_SAMPLES * self.dt:
            raise GainsafeError(
                f"The duration is {duration}. Give up to {MAX_SAMPLES * self.dt:.4g} seconds."
            )
        samples = self._ensemble.length if duration is None else int(duration / self.dt) + 2
        return Band.of(self._ensemble.time(samples), self._ensemble.steps(samples)[self._path(output, input)])

    @on_one_thread
    def frequency_response(
        self, output: Column | None = None, input: Column | None = None, *, frequency: ArrayLike | None = None
    ) -> FrequencyResponse:
        """At these frequencies in Hz, or from the slowest that the logs show to half the sample rate."""
        usual = np.geomspace(0.2 / self._ensemble.length, 0.5, _FREQUENCIES) / self.dt
        hertz = usual if frequency is None else np.asarray(frequency, dtype=float).ravel()
        if not ((hertz >= 0) & (hertz <= usual[-1] * (1 + 1e-6))).all():
            raise GainsafeError(f"The model knows frequencies from 0 to {usual[-1]:.4g} Hz. Give only those.")
        draws = self._ensemble.plants.frequency_response(hertz)[self._path(output, input)]
        phases = np.degrees(np.unwrap(np.angle(draws[0])) + np.angle(draws * draws[0].conj()))
        return FrequencyResponse(
            hertz, draws[0], *likeliest_and_band(abs(draws)), *likeliest_and_band(phases)
        )

    @cached_property
    @on_one_thread
    def resonances(self) -> tuple[Resonance, ...]:
        """The modes that make a peak, beyond doubt, in some path's gain; the lowest first."""
        found = []
        for pole in np.log(self._reduced.poles[self._reduced.poles.imag > 0]):
            hertz = abs(pole) / (2 * np.pi * self.dt)
            below, at, above = (
                np.median(
                    abs(self._ensemble.plants.frequency_response(np.minimum(x, 0.5 / self.dt))), axis=-1
                )
                for x in (hertz / _ASIDE, np.array([hertz]), hertz * _ASIDE)
            )
            if (np.quantile(at / np.sqrt(below * above), 0.025, axis=-1) > _PEAK).any():
                found.append(Resonance(float(hertz), float(-pole.real / abs(pole))))
        return tuple(sorted(found, key=lambda one: one.frequency))

    @cached_property
    @on_one_thread
    def check(self) -> dict[Column, Check]:
        """By output: a second fit, tried on the last of several logs or on the end of a lone one.

        It is empty for an unstable plant, and where an input moves only in the held-out data.
        """
        return dict(zip(self.outputs, check(self._ensemble, self._recordings).values(), strict=False))

    def to_control(self) -> Any:
        """A discrete `control.StateSpace` of the lowest order that lies within the model's doubt."""
        control = import_extra("control", "control")
        # python-control keeps the dot for the signals of subsystems.
        ins, outs = ([signal_name(x).replace(".", "_") for x in own] for own in (self.inputs, self.outputs))
        return control.ss(*self._reduced.matrices(), 0, self.dt, inputs=ins, outputs=outs)

    def __repr__(self) -> str:
        return f"<Model from {[*self.inputs]} to {[*self.outputs]}, sampled every {self.dt:.4g} s>"

    @cached_property
    @on_one_thread
    def _process_models(self) -> list[list[ProcessModel]]:
        columns = range(len(self.inputs))
        return [[process_model(self._ensemble, row, x) for x in columns] for row in range(len(self.outputs))]

    @cached_property
    @on_one_thread
    def _reduced(self) -> ModalModel:
        return reduce(self._ensemble)

    def _path(self, output: Column | None, input: Column | None) -> tuple[int, int]:
        for name, known, role in ((output, self.outputs, "outputs"), (input, self.inputs, "inputs")):
            if name is not None and name not in known:
                raise GainsafeError(f"{name!r} is not among the model's {role}. Give one of {[*known]}.")
        return self.outputs.index(output or self.outputs[0]), self.inputs.index(input or self.inputs[0])

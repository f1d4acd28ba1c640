"""The closed loop's response, for many control laws on many plants at once.

Within the input's limits the loop is linear, and one FFT solves it. Only the stretch in which some
loop saturates is stepped through; what that changes is then one more input to the linear loop.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from gainsafe.controllers import Law
from gainsafe.log import Array
from gainsafe.strategies.plant.posterior import Scenarios
from gainsafe.strategies.plant.signals import Complex, Flags, Rows, multiply

_FADE = 1e-6  # signals are faded to this before the FFT, so that little of them wraps round
_SPELLS = 3  # of saturation; beyond that the FFTs cost more than they save
_QUIET = 8  # samples without saturation, after which a law is linear again


class Simulator:
    """Runs one set-point on a set of plants. Signals are changes from rest."""

    def __init__(self, plants: Scenarios, setpoint: Array, rest_input: float) -> None:
        plants = replace(
            plants, forcing=plants.forcing + multiply(plants.poles, plants.noise)
        )  # y as measured
        self._plants, self._setpoint, self._rest_input = plants, setpoint, rest_input
        self._size = next_fast_len(len(setpoint), real=True)
        self._fade = _FADE ** (np.arange(len(setpoint)) / self._size)
        self._spectra = [self._transform(x) for x in (plants.poles, plants.pulse, plants.forcing)]
        self._asked = self._transform(setpoint)
        self._delays = self._transform(np.eye(4))

    def run(
        self, laws: Law, rows: Rows, unstable: Flags | None, *, with_input: bool = False
    ) -> tuple[Array, Array | None]:
        """Output and input of a batch (laws, 1) on these plants, each (laws, plants, samples).

        The FFT cannot follow an unstable loop. So those that `unstable` marks come out as NaN, and
        without it every sample is stepped through.
        """
        low, high = np.subtract(laws.input_limits or (-np.inf, np.inf), self._rest_input)
        limited = replace(laws, input_limits=(low, high))
        input: Array | None
        with np.errstate(all="ignore"):
            if unstable is None:
                output, input = self._stepper(limited, rows).advance(len(self._setpoint))
            else:
                loop = self._linear(laws, rows)
                if laws.input_limits is None:
                    output, input = loop.output(), loop.input() if with_input else None
                else:
                    output, input = self._saturating(loop, self._stepper(limited, rows, unstable), low, high)
                for signal in (output, input):
                    if signal is not None:
                        signal[unstable] = np.nan
            output -= self._plants.noise[rows]
        return output, input

    def _linear(self, laws: Law, rows: Rows) -> "_LinearLoop":
        on_input, on_setpoint, on_output = map(self._transform_short, laws.polynomials()[:3])
        poles, pulse, forcing = (spectrum[rows] for spectrum in self._spectra)
        closed = on_input * poles + on_output * pulse
        inverse = closed.conj() * (1 / (closed.real**2 + closed.imag**2))
        asked = on_setpoint * self._asked
        return _LinearLoop(
            output=lambda kick=0.0: self._restore((pulse * (asked + kick) + on_input * forcing) * inverse),
            input=lambda kick=0.0: self._restore((poles * (asked + kick) - on_output * forcing) * inverse),
        )

    def _stepper(self, laws: Law, rows: Rows, ignored: Flags | None = None) -> "_Stepper":
        return _Stepper(laws, self._plants[rows], self._setpoint, ignored)

    def _saturating(
        self, loop: "_LinearLoop", stepper: "_Stepper", low: float, high: float
    ) -> tuple[Array, Array]:
        on_input, on_setpoint, on_output, _ = stepper.laws.polynomials()
        kick: Complex | float = 0.0
        for _ in range(_SPELLS):
            input = loop.input(kick)
            ahead = input[..., stepper.done :][stepper.watched]
            beyond = np.flatnonzero(((ahead < low) | (ahead > high)).any(axis=0))
            if not len(beyond):
                return loop.output(kick), input
            output, input = stepper.advance(stepper.done + int(beyond[0]) + 1)
            if stepper.done == len(self._setpoint):
                break
            asked = multiply(on_setpoint, self._setpoint[: stepper.done]) - multiply(on_output, output)
            kick = self._transform(multiply(on_input, input) - asked)
        return stepper.advance(len(self._setpoint))

    def _transform(self, signal: Array) -> Complex:
        return rfft(signal * self._fade[: signal.shape[-1]], self._size)

    def _transform_short(self, polynomials: Array) -> Complex:
        count = polynomials.shape[-1]
        if count > len(self._delays):
            return self._transform(polynomials)
        rows = polynomials.reshape(-1, count) @ self._delays[:count].view(float)
        return rows.view(complex).reshape(*polynomials.shape[:-1], -1)

    def _restore(self, spectrum: Complex) -> Array:
        return irfft(spectrum, self._size, overwrite_x=True)[..., : len(self._fade)] * (1 / self._fade)


class _LinearLoop(NamedTuple):
    """Solves poles y = pulse u + forcing, under on_input u = on_setpoint r - on_output y + kick."""

    output: Callable[..., Array]
    input: Callable[..., Array]


class _Stepper:
    """Arrays are (plants, laws, samples), so that each plant's convolution is one matrix product."""

    def __init__(self, laws: Law, plants: Scenarios, setpoint: Array, ignored: Flags | None) -> None:
        shape = len(laws.polynomials().input), len(plants)
        self.laws, self.done = laws, 0
        self.watched = np.ones(shape, bool) if ignored is None else ~ignored
        self._setpoint, self._forcing, self._order = (
            setpoint.tolist(),
            plants.forcing.T,
            plants.poles.shape[1] - 1,
        )
        self._poles, self._pulse = (
            np.ascontiguousarray(x[:, :0:-1, None]) for x in (plants.poles, plants.pulse)
        )
        self._output = np.zeros((*shape[::-1], self._order + len(setpoint)))
        self._input = np.zeros((*shape[::-1], len(setpoint)))
        self._state: Any = laws.rest(0.0, 0.0, np.zeros(shape))

    def advance(self, until: int) -> tuple[Array, Array]:
        """Steps that far, and on until each watched loop has left its limits. Returns the signals so far."""
        length, order = len(self._setpoint), self._order
        low, high = self.laws.input_limits or (-np.inf, np.inf)
        while self.done < length:
            stop = min(max(until, self.done) + _QUIET, length)
            for k in range(self.done, stop):
                driven = self._input[..., :k] @ self._pulse[:, length - 1 - k :]
                output = (driven - self._output[..., k : k + order] @ self._poles)[..., 0].T + self._forcing[
                    k
                ]
                self._state, input = self.laws.step(self._state, self._setpoint[k], output)
                self._output[..., k + order], self._input[..., k] = output.T, input.T
            self.done = stop
            latest = self._input[..., max(stop - _QUIET, 0) : stop][self.watched.T]
            if ((low < latest) & (latest < high)).all():
                break
        return self._output[..., order : order + self.done].swapaxes(0, 1), self._input[
            ..., : self.done
        ].swapaxes(0, 1)

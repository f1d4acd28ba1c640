"""The closed loop's response, for many control laws on many plants at once.

Within the input's limits the loop is linear, and one FFT solves it. Only the stretch in which some
loop saturates is stepped through; what that changes is then one more input to the linear loop.
"""

from dataclasses import replace

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from gainsafe.controllers import Law
from gainsafe.log import Array
from gainsafe.strategies.plant.posterior import Scenarios
from gainsafe.strategies.plant.signals import Complex, Rows, multiply

_FADE = 1e-6  # signals are faded to this before the FFT, so that little of them wraps round
_QUIET = 8  # samples without saturation, after which a law is linear again


class Simulator:
    """Runs one set-point on a set of plants. Signals are changes from rest, where the input is `rest_input`."""

    def __init__(self, plants: Scenarios, setpoint: Array, rest_input: float) -> None:
        self._plants, self._setpoint, self._rest_input = plants, setpoint, rest_input
        self._size = next_fast_len(len(setpoint), real=True)
        self._fade = _FADE ** (np.arange(len(setpoint)) / self._size)
        self._spectra = [self._transform(x) for x in (plants.poles, plants.pulse, plants.forcing)]
        self._asked = self._transform(setpoint)
        self._delays = self._transform(np.eye(4))

    def run(
        self, laws: Law, rows: Rows, *, with_input: bool = False, stepwise: bool = False
    ) -> tuple[Array, Array | None]:
        """Output and input of a batch (laws, 1) on these plants, each (laws, plants, samples).

        The response of an unstable loop is right only with `stepwise`.
        """
        polynomials = laws.polynomials()
        on_input, on_setpoint, on_output = map(self._transform_short, polynomials)
        poles, pulse, forcing = (spectrum[rows] for spectrum in self._spectra)
        limited = laws.input_limits is not None
        with np.errstate(all="ignore"):
            closed = on_input * poles + on_output * pulse
            closed = closed.conj() * (1 / (closed.real**2 + closed.imag**2))

            # poles y = pulse u + forcing, under on_input u = asked - on_output y
            def output_of(asked: Complex) -> Array:
                return self._restore((pulse * asked + on_input * forcing) * closed)

            def input_of(asked: Complex) -> Array:
                return self._restore((poles * asked - on_output * forcing) * closed)

            asked = on_setpoint * self._asked
            if not limited and not stepwise:
                return output_of(asked), input_of(asked) if with_input else None

            low, high = np.subtract(laws.input_limits or (-np.inf, np.inf), self._rest_input)
            stepper = _Stepper(
                replace(laws, input_limits=(low, high)), self._plants[rows], self._setpoint, len(closed)
            )
            kicked, length = asked, len(self._setpoint)
            while not stepwise and stepper.done < length:
                input = input_of(kicked)
                ahead = input[..., stepper.done :].reshape(-1, length - stepper.done)
                beyond = np.flatnonzero((ahead.min(axis=0) < low) | (ahead.max(axis=0) > high))
                if not len(beyond):
                    return output_of(kicked), input
                stepper.advance(stepper.done + int(beyond[0]) + 1)
                output, input = stepper.signals()
                given = multiply(polynomials.input, input) + multiply(polynomials.output, output)
                kick = given - multiply(polynomials.setpoint, self._setpoint[: stepper.done])
                kicked = asked + self._transform(kick)
                stepwise = stepper.spells > 2  # beyond that, the FFTs cost more than they save
            stepper.advance(length)
            return stepper.signals()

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


class _Stepper:
    """Arrays are (plants, laws, samples), so that each plant's convolution is one matrix product."""

    def __init__(self, laws: Law, plants: Scenarios, setpoint: Array, count: int) -> None:
        self.done = self.spells = 0
        self._laws, self._setpoint, self._forcing = laws, setpoint.tolist(), plants.forcing.T
        self._order = plants.poles.shape[1] - 1
        self._poles, self._pulse = (
            np.ascontiguousarray(x[:, :0:-1, None]) for x in (plants.poles, plants.pulse)
        )
        self._output = np.zeros((len(plants), count, self._order + len(setpoint)))
        self._input = np.zeros((len(plants), count, len(setpoint)))
        self._state = laws.rest(0.0, 0.0, np.zeros((count, len(plants))))

    def advance(self, until: int) -> None:
        """Steps that far, and on until every loop has left its limits."""
        laws, length, order = self._laws, len(self._setpoint), self._order
        low, high = laws.input_limits or (-np.inf, np.inf)
        self.spells += 1
        while self.done < length:
            stop = min(max(until, self.done) + _QUIET, length)
            for k in range(self.done, stop):
                driven = self._input[..., :k] @ self._pulse[:, length - 1 - k :]
                output = (driven - self._output[..., k : k + order] @ self._poles)[..., 0].T + self._forcing[
                    k
                ]
                self._state, input = laws.step(self._state, self._setpoint[k], output)
                self._output[..., k + order], self._input[..., k] = output.T, input.T
            self.done = stop
            latest = self._input[..., max(stop - _QUIET, 0) : stop]
            if low < latest.min() and latest.max() < high:
                break

    def signals(self) -> tuple[Array, Array]:
        output = self._output[..., self._order : self._order + self.done]
        return output.swapaxes(0, 1), self._input[..., : self.done].swapaxes(0, 1)

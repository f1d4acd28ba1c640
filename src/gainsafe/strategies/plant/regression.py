"""One Gauss-Newton step of the plant's fit to all its logs.

    A(q) y = g(q) u + (what is a log's own) + C(q) noise

C is A with growing modes mirrored, so that the residual is the noise on the output, whether or not
the plant is stable. Given C and the noise's colour, the equation is linear in everything else.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gainsafe.log import Array
from gainsafe.strategies.plant import colour as colours
from gainsafe.strategies.plant.algebra import Mixture, eliminate
from gainsafe.strategies.plant.colour import Colour, fit_colour, stabilized
from gainsafe.strategies.plant.prior import Envelope, any_envelope, discrepancy_basis
from gainsafe.strategies.plant.signals import (
    Flags,
    Indices,
    bin_responses,
    delayed,
    difference,
    divide,
    from_roots,
    multiply,
    padded,
    pulse_of_bins,
    roots,
)

NOISE_FLOOR = 3e-4  # of the output's range: no linear model is better than this
_AT_REST = 0.1  # the most that a quiet start may be off rest; more could mimic the first step
_LOAD_SIGNIFICANCE = 5.5  # standard errors; the largest of a thousand normal numbers is about 3.5

# A log's own unknowns, in order. Those from FREE on are its free response.
LEVEL, GAIN, DELAY, LOAD, DRIFT, OFFSET, FREE = range(7)


@dataclass(frozen=True)
class Data:
    """Logs as rows, as changes from their rest levels, scaled to a range of about 1."""

    input: Array
    output: Array
    valid: Array  # 1 where a sample was logged
    at_rest: Flags  # whether each starts quietly at its set-point
    timing: float = 0.0  # the standard error, in samples, of when the input was logged to change


@dataclass(frozen=True)
class Spreads:
    """Prior standard deviations, learned from the logs. Each default is where it tends without evidence."""

    gain: float = 0.015  # between trials, as a share
    delay: float = 0.1  # between trials, in samples
    discrepancy: float = 0.015
    drift: float = 0.001  # over a log, in output ranges
    offset: float = 0.001  # of the input before a log, in input ranges
    unrest: float = 0.001  # of the free response, in output ranges


# Any wider, and what is meant as a correction could stand in for the plant.
_WIDEST = Spreads(gain=0.5, delay=5.0, discrepancy=0.3, drift=0.15, offset=2.0, unrest=1.0)


@dataclass(frozen=True)
class Estimate:
    poles: Array  # A
    pulse: Array  # g
    noise: Array  # the residual of each log
    sd: Array  # of each log's whitened noise
    envelope: Envelope | None = None
    amplitude: float = 1.0
    colour: Colour = Colour()
    spreads: Spreads = Spreads()
    load_at: Indices | None = None  # the sample of each log's load step; its length where there is none


class Regression:
    """The posterior of the model, linearised at an estimate.

    A rough step regresses on the measured output and leaves the noise's model alone (Steiglitz and
    McBride's iteration): it is a little biased, but it finds modes that the estimate lacks.
    """

    def __init__(self, data: Data, estimate: Estimate, *, rough: bool = False) -> None:
        self.data, self.start, self._rough = data, estimate, rough
        self.length = data.input.shape[1]
        self.mirrored = stabilized(estimate.poles)
        if estimate.envelope is None:
            envelopes, self.edges = any_envelope(self.length)
        else:
            envelopes, self.edges = estimate.envelope.around(self.length), estimate.envelope.bins(self.length)
        self.forcing = self._own_forcing()
        self._columns = self._build_columns()
        weighted = self._columns * (data.valid / estimate.sd[:, None])[:, None]
        self._own_sd, self._shared_sd = self._own_prior(), self._shared_prior()
        self.own = eliminate(weighted @ weighted.mT, self._own_sd)
        self.shared = eliminate(self.own.gram.sum(0), self._shared_sd)
        for _ in range(3 if rough else 1):
            self.mixture = Mixture(self.shared.gram, envelopes.basis(self.edges), estimate.amplitude)
            best = self.mixture.best[0]
            self._envelope = Envelope(envelopes.centre[best], envelopes.width[best])
            envelopes = self._envelope.around(self.length)

    @property
    def log_evidence(self) -> float:
        noise = self.data.valid.sum(1) @ np.log(self.start.sd)
        return float(self.mixture.log_evidence.max() - self.own.log_volume - self.shared.log_volume - noise)

    def poles(self, shared: Array) -> Array:
        """A, for shared unknowns along the last axis."""
        order = len(self.start.poles) - 1
        return self.start.poles + shared[..., :order] @ _pole_basis(order)

    def discrepancy(self, shared: Array) -> Array:
        """What it adds to g."""
        edges, basis = discrepancy_basis(self.length)
        return shared[..., self._discrepancies] @ multiply(self.start.pulse, pulse_of_bins(basis.T, edges))

    def improved(self) -> Estimate:
        """The posterior's mode, with the noise and the spreads fitted again around it."""
        start, data = self.start, self.data
        bins, root = self.mixture.mode()
        shared = np.append(self.shared.slope @ bins, bins)
        own = self.own.slope @ shared
        unknowns = np.hstack([own, np.tile(shared, (len(own), 1))])
        unknowns[:, own.shape[1] + len(start.poles) - 1 :][:, : colours.ORDER] = 0.0
        white = (unknowns[:, None] @ self._columns)[:, 0] * data.valid
        noise = start.colour.restore(white)
        colour = (
            start.colour if self._rough else fit_colour(noise, data.valid / start.sd[:, None], NOISE_FLOOR)
        )
        squares, counts = (colour.whiten(noise) ** 2 * data.valid).sum(1), data.valid.sum(1)
        variance = (squares / counts + squares.sum() / counts.sum()) / 2
        return replace(
            start,
            poles=self.poles(shared),
            pulse=pulse_of_bins(bins[:-1], self.edges),
            noise=noise,
            sd=np.sqrt(variance + NOISE_FLOOR**2),
            envelope=self._envelope,
            amplitude=float(self.mixture.amplitudes[self.mixture.best[1]]),
            colour=colour,
            spreads=start.spreads if self._rough else self._learn_spreads(own, shared, root),
            load_at=None if self._rough else self._find_loads(white, own[:, LOAD]),
        )

    def _filter(self, signal: Array) -> Array:
        colour = self.start.colour
        return divide(multiply(colour.poles, signal), np.convolve(self.mirrored, colour.zero))

    def _own_forcing(self) -> Array:
        """What each of a log's own unknowns adds to the equation, leaving out those that differ by log."""
        start, length = self.start, self.length
        shapes = np.zeros((FREE + len(start.poles), length))
        shapes[LEVEL] = np.cumsum(padded(start.poles, length))
        shapes[DRIFT] = np.cumsum(shapes[LEVEL]) / length
        shapes[OFFSET] = np.cumsum(padded(start.pulse, length))
        free = np.vstack([np.ones(length), np.eye(len(start.poles) - 1, length)])
        upper = np.asarray(np.linalg.qr(divide(free, self.mirrored).T, mode="r"))
        shapes[FREE:] = np.linalg.solve(upper.T, free) * np.sqrt(length) / 3  # responses of like size
        return shapes

    def _build_columns(self) -> Array:
        """(logs, unknowns, samples): a log's own, then A, the colour, the discrepancy, g and the constant."""
        start, data = self.start, self.data
        input, output, noise = self._filter(np.stack([data.input, data.output, start.noise]))
        driven = multiply(start.pulse, input)
        own = np.repeat(-self._filter(self.forcing)[None], len(input), axis=0)
        own[:, GAIN], own[:, DELAY] = -driven, difference(driven)
        if start.load_at is not None:
            own[:, LOAD] = delayed(own[0, OFFSET], start.load_at)
        order = len(start.poles) - 1
        edges, basis = discrepancy_basis(self.length)
        self._discrepancies = slice(order + colours.ORDER, order + colours.ORDER + basis.shape[1])
        past_noise = delayed(divide(start.noise, start.colour.zero), np.arange(1, colours.ORDER + 1))
        groups = (
            own,
            multiply(_pole_basis(order), (output if self._rough else output - noise)[:, None]),
            past_noise * (not self._rough),
            -basis.T @ bin_responses(driven, edges),
            -bin_responses(input, self.edges),
            multiply(start.poles, output)[:, None],
        )
        return np.concatenate(groups, axis=1)

    def _own_prior(self) -> Array:
        spreads = self.start.spreads
        sd = np.full((len(self.data.input), len(self.forcing)), spreads.unrest)
        delay = np.hypot(spreads.delay, self.data.timing)
        sd[:, :FREE] = 1.0, spreads.gain, delay, 1.0, spreads.drift, spreads.offset
        sd[self.data.at_rest, OFFSET:] = np.minimum(sd[self.data.at_rest, OFFSET:], _AT_REST)
        return sd

    def _shared_prior(self) -> Array:
        """A's prior is a trust region: each pole may move by about twice its distance from 1."""
        rates = np.maximum(abs(1 - roots(self.start.poles)), 2 / self.length)
        sd = np.full(self._discrepancies.stop, 0.5)
        sd[: len(rates)] = 2 * from_roots(-rates)[1:]
        sd[self._discrepancies] = self.start.spreads.discrepancy
        return sd

    def _learn_spreads(self, own: Array, shared: Array, root: Array) -> Spreads:
        """MacKay's update of each prior's width, with its default counted as some observations."""
        shared_root = np.block(
            [
                [self.shared.root, self.shared.slope @ root],
                [np.zeros((len(root), len(self.shared.root))), root],
            ]
        )
        own_seen = 1 - self.own.variance(shared_root) / self._own_sd**2
        shared_seen = 1 - self.shared.variance(root) / self._shared_sd**2
        apart = own - own.mean(axis=0)  # what all logs share is no difference between trials
        groups = {
            "gain": (apart[:, GAIN], own_seen[:, GAIN], 0.5),
            "delay": (apart[:, DELAY], own_seen[:, DELAY], 0.5),
            "discrepancy": (shared[self._discrepancies], shared_seen[self._discrepancies], 2.0),
            "drift": (own[:, DRIFT], own_seen[:, DRIFT], 0.3),
            "offset": (own[:, OFFSET], own_seen[:, OFFSET], 0.1),
            "unrest": (own[:, FREE:], own_seen[:, FREE:], 0.3),
        }
        learned = {
            name: ((means**2).sum() + trust * getattr(Spreads, name) ** 2) / (max(seen.sum(), 0) + trust)
            for name, (means, seen, trust) in groups.items()
        }
        return Spreads(
            **{name: min(float(np.sqrt(value)), getattr(_WIDEST, name)) for name, value in learned.items()}
        )

    def _find_loads(self, white: Array, sizes: Array) -> Indices:
        """Where a step at the plant's input best explains each residual, if that is beyond chance."""
        valid, response = self.data.valid, -self._columns[0, OFFSET]
        residual = (white - sizes[:, None] * self._columns[:, LOAD]) * valid / self.start.sd[:, None]
        match = multiply(response, residual[:, ::-1])[:, ::-1]
        energy = multiply(response**2, valid[:, ::-1])[:, ::-1]
        significance = abs(match) / np.sqrt(abs(energy) + 1e-9 * energy.max() + 1e-300)
        return np.where(significance.max(1) > _LOAD_SIGNIFICANCE, significance.argmax(1), self.length)


@cache
def _pole_basis(order: int) -> Array:
    """Rows q (1 - q)^k, from k = order - 1 down to 0: slow poles are well conditioned in these terms."""
    rows = np.zeros((order, order + 1))
    for k in range(order):
        rows[order - 1 - k, 1 : k + 2] = from_roots(np.ones(k))
    return rows

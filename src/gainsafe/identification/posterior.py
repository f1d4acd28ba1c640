"""The posterior over a plant, and draws from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gainsafe.identification.damped_mode import damped_mode
from gainsafe.identification.nonlinearity import Nonlinearity
from gainsafe.identification.nuisance import DELAY, GAIN
from gainsafe.identification.predictor import NOISE_FLOOR, Predictor
from gainsafe.identification.resampling import Segment
from gainsafe.identification.resonance import SLOWEST_MODE, HiddenModes, Ringing, smooth_gain
from gainsafe.identification.roles import Roles
from gainsafe.log import Array, Indices
from gainsafe.metrics.noise import assess_sensor, denoise
from gainsafe.signals.systems import Plants

_WIDENING = 1.15  # of the posterior's spread, for the doubt in its own hyperparameters
_UNSEEN_WIDENING = 2.0  # the same while a direction has not been moved in, since no evidence sizes it
_TOGETHER = 0.05  # a direction that the set-points moved in by under this share of the strongest is not seen
_RECENCY = 1.6  # each recording is this much likelier than the one before to be like the next
_MAX_SHIFT = 8  # samples by which the delay may differ between trials


@dataclass(frozen=True, eq=False)
class Posterior:
    roles: Roles  # each chain has its quickest output first
    segments: Sequence[Segment]
    scales: Mapping[str, float]  # the range that each signal was divided by
    predictors: Mapping[str, Predictor]  # by output
    nonlinearities: tuple[Nonlinearity, ...]
    dt: float
    instrumented: bool = False  # the fit left out the noise that the controllers fed back
    _ringing: dict[str, Ringing] = field(default_factory=dict, init=False)

    @cached_property
    def mean(self) -> Plants:
        """The one likeliest plant."""
        return self._plants(np.array([one.coefficients for one in self.predictors.values()])[None])

    @property
    def log_evidence(self) -> float:
        return sum(one.log_evidence for one in self.predictors.values())

    def draw(self, rng: np.random.Generator, count: int) -> Plants:
        """Each is like one recording, more often a late one, in its gain and delay, or a little beyond."""
        widening = _UNSEEN_WIDENING if self.moved_together else _WIDENING
        scatter = {
            name: widening * rng.standard_normal((count, one.shared.root.shape[1])) @ one.shared.root.T
            for name, one in self.predictors.items()
        }
        rows = [
            one.coefficients - scatter[name].reshape(count, *one.coefficients.shape)
            for name, one in self.predictors.items()
        ]
        plants = self._plants(np.stack(rows, axis=1))
        like = self.like(rng, count)
        sooner, later = plants.basis.shifts
        for k, chain in enumerate(self.roles.chains):
            gain, delay = self._changes(self.predictors[chain[0]], scatter[chain[0]], like, rng)
            paths = plants.coefficients[:, :, len(plants.outputs) + k]
            paths *= gain[:, None, None]
            for step in range(int(np.ceil(abs(delay).max()))):
                share = np.clip(abs(delay) - step, 0, 1)[:, None, None]
                paths += share * (np.where(delay[:, None, None] > 0, paths @ later, paths @ sooner) - paths)
        return plants

    @cached_property
    def moved_together(self) -> bool:
        """Whether the logs' set-points have moved in fewer directions than there are inputs."""
        names = [name for name, output in self.roles.setpoints if output in self.predictors]
        closed = [x.signals for x in self.segments if x.signals.keys() >= {*names}]
        if len(self.roles.inputs) < 2 or not names or not closed:
            return False
        moves = np.hstack([np.diff([signals[name] for name in names]) for signals in closed])
        moves /= np.linalg.norm(moves, axis=1, keepdims=True) + 1e-300
        return bool(np.linalg.matrix_rank(moves, rtol=_TOGETHER) < len(self.roles.inputs))

    def like(self, rng: np.random.Generator, count: int, among: Sequence[int] | None = None) -> Indices:
        """Numbers of segments, more often of late ones."""
        numbers = np.arange(len(self.segments)) if among is None else np.array(among)
        recency = _RECENCY ** np.argsort(np.argsort(numbers))
        return rng.choice(numbers, count, p=recency / recency.sum())

    @property
    def gain_spread(self) -> float:
        """The standard deviation of the plant's gain between recordings, as a share."""
        return max(self.predictors[chain[0]].hyperparameters.spreads.gain for chain in self.roles.chains)

    @cached_property
    def sensor_noise(self) -> dict[str, float]:
        """Each output's, as a standard deviation on the model's clock."""
        found = {}
        for name, one in self.predictors.items():
            white = np.median(
                [assess_sensor(segment.signals[name][:5000]).noise for segment in self.segments]
            )
            innovations = max(float(one.hyperparameters.variances.mean()) - NOISE_FLOOR**2, 0.0) ** 0.5
            found[name] = min(float(white), self.scales[name] * innovations)
        return found

    def innovations(self, segment: int) -> Array:
        """(outputs, samples): what could not be foretold of each sample."""
        return np.array(
            [one.innovations[segment] * self.scales[name] for name, one in self.predictors.items()]
        )

    def sensor_part(self, innovations: Array) -> Array:
        """The part of these innovations that is the sensors' own noise, by the steady Kalman filter."""
        variances = [
            self.scales[name] ** 2 * one.hyperparameters.variances.mean()
            for name, one in self.predictors.items()
        ]
        return innovations * (np.array([*self.sensor_noise.values()]) ** 2 / variances)[:, None]

    def true_outputs(self, segment: int, rows: slice) -> Array:
        """(outputs, samples) of a segment, without the sensors' noise."""
        noise = self.sensor_part(self.innovations(segment)[:, rows])
        pairs = zip(self.sensor_noise.items(), noise, strict=True)
        return np.array(
            [denoise(self.segments[segment].signals[name][rows] - x, sd) for (name, sd), x in pairs]
        )

    def ringing(self, output: str) -> Ringing:
        if output not in self._ringing:
            self._ringing[output] = Ringing(self.predictors[output], self._free(output))
        return self._ringing[output]

    def damped_mode(self, highest: float) -> complex | None:
        """The pole of a well damped mode that the fit lacks, up to an angle, in any quickest output."""
        band = 2 * np.pi * SLOWEST_MODE * self.dt, highest
        found = (
            damped_mode(self.predictors[chain[0]], band, drive_train=self._slides(chain))
            for chain in self.roles.chains
        )
        return next(filter(None, found), None)

    def hidden_modes(self, plants: Plants, notches: Array, rng: np.random.Generator) -> list[HiddenModes]:
        """For each input and its quickest output. `plants` are some draws, and `notches` are angles."""
        coarse = np.geomspace(1e-3, np.pi, 60)
        gains = plants.frequency_response(coarse / (2 * np.pi * self.dt))
        found = []
        for k, (input, chain) in enumerate(zip(self.roles.inputs, self.roles.chains, strict=True)):
            output, slides = chain[0], self._slides(chain)
            ringing, unit = self.ringing(output), self.scales[output] / self.scales[input]
            gain = np.interp(
                ringing.angles, coarse, smooth_gain(coarse, gains[plants.outputs.index(output), k])
            )
            whole = None
            if self.instrumented:
                applied = [segment.change(input) / self.scales[input] for segment in self.segments]
                whole = Ringing(self.predictors[output], self._free(output), applied)
            angle, peak, chance = ringing.hidden(
                gain / unit, notches, self.dt, rng, drive_train=slides, with_feedback=whole
            )
            found.append(HiddenModes(input, output, angle, peak * unit, chance))
        return found

    def _free(self, output: str) -> list[Array]:
        """For each segment: 1 at the samples at which no friction damps a mode of this output."""
        chain = next(chain for chain in self.roles.chains if output in chain)
        friction = [one for one in self.nonlinearities if one.reads in chain]
        return [
            np.prod([one.sliding(x) for one in friction], axis=0) * np.ones(len(x)) for x in self.segments
        ]

    def _slides(self, chain: Sequence[str]) -> bool:
        return any(one.reads in chain for one in self.nonlinearities)

    def _changes(
        self, one: Predictor, scatter: Array, like: Indices, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Factors on an input's gain, and samples added to its delay."""
        rows, spreads = [GAIN, DELAY], one.hyperparameters.spreads
        own = one.own_mean[like][:, rows] + (one.own.slope[:, rows, :-1][like] @ scatter[..., None])[..., 0]
        normal = rng.standard_normal((len(like), one.own.root.shape[-1], 1))
        own += _WIDENING * (one.own.root[:, rows][like] @ normal)[..., 0]
        strays = np.sqrt(2 / len(self.segments)) * rng.standard_normal((2, len(like)))
        timing, stale = np.array([(segment.timing, segment.stale) for segment in self.segments])[like].T
        delay = own[:, 1] + np.hypot(spreads.delay, timing) * strays[1] + stale
        return (1 + own[:, 0]) * np.exp(spreads.gain * strays[0]), np.clip(delay, -_MAX_SHIFT, _MAX_SHIFT)

    def _plants(self, coefficients: Array) -> Plants:
        """From scaled coefficients of every signal. Disturbances and nonlinearities are left out."""
        outputs, inputs = self.roles.outputs, self.roles.inputs
        scales = np.array([self.scales[name] for name in (*outputs, *inputs)])
        units = scales[: len(outputs), None, None] / scales[:, None]
        basis = self.predictors[outputs[0]].problem.basis
        return Plants(outputs, inputs, basis, coefficients[:, :, : len(scales)] * units, self.dt)

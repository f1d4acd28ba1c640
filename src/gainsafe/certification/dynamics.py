"""Learned dynamics: a prior, plus a probabilistic model of its error."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from gainsafe.certification.coverage import MARGIN, InputCover, outside_data
from gainsafe.certification.diagnostics import Calibration, calibration
from gainsafe.certification.error_model import ErrorModel, Samples
from gainsafe.certification.gaussian import GaussianError
from gainsafe.certification.prior import Prior, Terms
from gainsafe.certification.residuals import Pattern, patterns
from gainsafe.errors import GainsafeError
from gainsafe.log import Array, Mask
from gainsafe.scenario.compiling import batched

MIN_POINTS, MAX_POINTS = 10, 200_000
MAX_STATES = 24


@dataclass(frozen=True, eq=False, kw_only=True)
class Dynamics:
    """What `learn` gives: a prior, and a probabilistic model of its error.

    Attributes:
        prior: What was known beforehand.
        error: The model of the prior's error.
        samples: The data that it was fitted to.
        calibration: How its uncertainty compares with its errors on held-out data.
        state_count, input_count: The sizes of x and u.
        terms: A function that gives the prior at each row of states.
        input_cover: The inputs that the data tried, and those that they speak for.
        patterns: What the residuals follow, beyond chance.
        sensor_noise: Each state's standard deviation, where a log showed it.
        notes: Remarks on the data.
    """

    prior: Prior
    error: ErrorModel = field(repr=False)
    samples: Samples = field(repr=False)
    calibration: Calibration
    state_count: int
    input_count: int
    terms: Callable[[Array], Terms] = field(repr=False)
    input_cover: InputCover
    patterns: tuple[Pattern, ...] = ()
    sensor_noise: Array | float = 0.0
    notes: tuple[str, ...] = ()

    @property
    def disturbance(self) -> Array:
        """For each rate, the size of what the data show and the model does not explain."""
        sizes = np.zeros(self.state_count)
        for pattern in self.patterns:
            sizes[pattern.state] = max(sizes[pattern.state], pattern.size)
        return sizes

    def predict(self, states: ArrayLike, inputs: ArrayLike) -> tuple[Array, Array]:
        """Mean and standard deviation of ẋ, without noise, for each row of `states` and `inputs`."""
        states = _table("states", states, self.state_count)
        inputs = _table("inputs", inputs, self.input_count, len(states))
        return _predicted(self.error, self.terms(states), inputs)

    def mean_model(self, states: Array) -> tuple[Array, Array]:
        """f and G at each row of `states`, with their learned errors."""
        terms = self.terms(states)
        error = terms.error_matrix @ self.error.predict(terms.features)[0]
        return terms.drift + error[..., 0], terms.input_matrix + (
            error[..., 1:] if error.shape[-1] > 1 else 0
        )

    def outside_data(self, states: ArrayLike, margin: float = MARGIN) -> Mask:
        """For each row of `states`, whether it lies over `margin` of the data's range outside them."""
        features = self.terms(_table("states", states, self.state_count)).features
        return outside_data(self.samples.features, features, margin)


def learn(
    prior: Prior,
    states: ArrayLike,
    inputs: ArrayLike,
    rates: ArrayLike,
    *,
    learn_input_matrix: bool | None = None,
    fit: Callable[[Samples], ErrorModel] = GaussianError.fit,
    noise: ArrayLike = 0.0,
    run_length: int = 1,
) -> Dynamics:
    """Learn the error of `prior` from rows of `states`, `inputs` and the states' measured `rates` of change.

    Args:
        learn_input_matrix: By default the error of G is learned whenever an input varies. False declares
            that G is exact, which data without inputs need.
        fit: Makes the error model. By default, a Gaussian process for each uncertain rate.
        noise: The least standard deviation of each rate's measurement. The fit may find more.
        run_length: A fifth of the rows is held out of a second fit, to check calibration. They are held
            out so many neighbouring rows at a time.
    """
    if not isinstance(prior, Prior):
        raise GainsafeError(f"The prior is {prior!r}. Give a Prior, or a Mechanism's `.prior`.")
    states = _table("states", states)
    count, size = states.shape
    if not MIN_POINTS <= count <= MAX_POINTS or size > MAX_STATES:
        raise GainsafeError(
            f"There are {count:,} training points of {size} states. Give {MIN_POINTS} to {MAX_POINTS:,} "
            f"rows of at most {MAX_STATES} states; thin out or average a longer record."
        )
    if np.shape(noise) not in ((), (size,)) or not np.all(np.isfinite(noise) & (np.asarray(noise) >= 0)):
        raise GainsafeError(
            f"The noise is {noise!r}. Give a standard deviation, or one for each of {size} states."
        )
    if not 1 <= run_length <= count // 5:
        raise GainsafeError(f"run_length is {run_length}. Give 1 to {count // 5}, a fifth of the rows.")
    terms_at = batched(prior.at, states[0], name="the prior")
    terms = terms_at(states)
    inputs = _table("inputs", inputs, terms.input_matrix.shape[-1], count)
    rates = _table("rates", rates, size, count)
    for row in np.flatnonzero(
        ~np.isfinite(np.hstack([part.reshape(count, -1) for part in terms])).all(axis=1)
    ):
        raise GainsafeError(
            f"The prior is not finite at the state {states[row]}. Correct it, or drop row {row}."
        )

    projection = (
        np.linalg.pinv(terms.error_matrix) if prior.matched else terms.error_matrix.transpose(0, 2, 1)
    )
    unexplained = rates - _rates(terms, inputs)
    learned = np.ptp(inputs, axis=0).any() if learn_input_matrix is None else learn_input_matrix
    varied = slice(None if learned else 0)
    samples = Samples(
        features=terms.features,
        regressors=np.c_[np.ones(count), inputs[:, varied]],
        errors=np.einsum("nos,ns->no", projection, unexplained),
        least_noise=np.sqrt(np.mean(projection**2 @ np.broadcast_to(np.square(noise), size), axis=0)),
        input_effect=np.sqrt(np.mean((projection @ terms.input_matrix[..., varied]) ** 2, axis=0)),
    )
    runs = np.arange(count) // run_length
    held_out = np.random.default_rng(0).permutation(runs[-1] + 1)[runs] % 5 == 0
    checked = calibration(_conforming(fit(samples.subset(~held_out)), samples), samples.subset(held_out))
    model = fit(samples)
    found = patterns(states, inputs, rates, _predicted(model, terms, inputs)[0])
    misfit = np.isin([f"input {number}" for number in range(inputs.shape[1])], [one.follows for one in found])
    return Dynamics(
        prior=prior,
        error=model,
        samples=samples,
        calibration=checked,
        state_count=size,
        input_count=inputs.shape[1],
        terms=terms_at,
        input_cover=InputCover.of(
            inputs, exact=learn_input_matrix is not None and not learned, misfit=misfit
        ),
        patterns=found,
    )


def _predicted(model: ErrorModel, terms: Terms, inputs: Array) -> tuple[Array, Array]:
    mean, covariance = model.predict(terms.features)
    regressors = np.c_[np.ones(len(inputs)), inputs][:, : mean.shape[-1]]
    error = np.einsum("nso,noa,na->ns", terms.error_matrix, mean, regressors)
    variance = np.maximum(np.einsum("na,noab,nb->no", regressors, covariance, regressors), 0)
    return _rates(terms, inputs) + error, np.sqrt(np.einsum("nso,no->ns", terms.error_matrix**2, variance))


def _rates(terms: Terms, inputs: Array) -> Array:
    return terms.drift + np.einsum("nsi,ni->ns", terms.input_matrix, inputs)


def _conforming(model: ErrorModel, samples: Samples) -> ErrorModel:
    outputs, terms = samples.errors.shape[1], samples.regressors.shape[1]
    expected = [(2, outputs, terms), (2, outputs, terms, terms), (outputs,)]
    shapes = [np.shape(part) for part in (*model.predict(samples.features[:2]), model.noise)]
    if shapes != expected:
        raise GainsafeError(
            f"At two points, the error model's mean, covariance and noise have shapes {shapes}. "
            f"Return {expected}." + " For a model of f alone, pass learn_input_matrix=False." * (terms > 1)
        )
    return model


def _table(name: str, values: ArrayLike, columns: int | None = None, rows: int | None = None) -> Array:
    try:
        table = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise GainsafeError(f"The {name} are not a table of numbers. Give one row for each point.") from error
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or not table.size or table.shape != (rows or len(table), columns or table.shape[1]):
        expected = f"({rows or 'points'}, {columns or name})"
        raise GainsafeError(
            f"The {name} have shape {np.shape(values)}. Give one row for each point: {expected}."
        )
    for row in np.flatnonzero(~np.isfinite(table).all(axis=1)):
        raise GainsafeError(f"Row {row} of the {name} is {table[row]}. Remove the rows with NaN or infinity.")
    return table

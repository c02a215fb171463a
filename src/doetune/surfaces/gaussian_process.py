"""A Gaussian process for scores that depend on settings and on the instance.

score = shared surface + the instance's own surface + the instance's offset + noise

A surface is a sum of smooth main effects, one for each parameter, and a Matern 5/2 part for all
that they miss. The main effects let every run inform every parameter, as in a response surface.
An instance's own surface is partly private and partly shared with instances of like size.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import lapack
from scipy.optimize import minimize

from doetune.space import Choice, Parameter, Space
from doetune.space.parameters import Floats
from doetune.surfaces.scores import Ints
from doetune.surfaces.warp import Warp

LEVEL_VARIANCE = 4.0
# Log-normal priors, as (median, standard deviation of the log). The last five hyperparameters are
# the variances of the Matern part, the noise, the offsets, and the private and the size-bound
# surfaces relative to the shared one.
LENGTH_PRIOR = (0.7, 1.8)
MAIN_EFFECT_PRIOR = (0.3, 2.5)
VARIANCE_PRIORS = [(0.5, 1.5), (0.2, 1.0), (0.02, 1.5), (0.02, 1.5), (0.02, 2.0)]
LOG_BOUNDS = (-9.0, 6.0)
# The prior deviations of a main effect's Legendre coefficients, from the linear one up.
DEGREES = np.array([1, 1, 0.3, 0.15])


@dataclass(frozen=True)
class Features:
    """Points as the kernel sees them: coordinates, and terms of main effects.

    The `owners` arrays give the parameter that each column belongs to.
    """

    coordinates: Floats
    coordinate_owners: Ints
    terms: Floats
    term_owners: Ints

    def take(self, rows: Ints) -> Features:
        return Features(
            self.coordinates[rows], self.coordinate_owners, self.terms[rows], self.term_owners
        )


def embed(space: Space, points: Floats) -> Features:
    """The values of an unordered choice lie equally far apart; what is inactive lies at zero."""
    nominal = np.array([_nominal(each) for each in space.values()], dtype=bool)
    numeric, choices = np.flatnonzero(~nominal), np.flatnonzero(nominal)
    counts = np.array([each.count for each in space.values()])[choices].astype(np.intp)
    active = ~np.isnan(points)
    centred = np.where(active, points - 0.5, 0)
    polynomials = legvander(2 * centred[:, numeric], len(DEGREES))[:, :, 1:]
    polynomials *= DEGREES
    polynomials *= active[:, numeric, None]
    # A column for each value of each choice.
    owners, sizes = np.repeat(choices, counts), np.repeat(counts, counts)
    levels = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    marks = (np.floor(points[:, owners] * sizes) == levels) - active[:, owners] / sizes
    # Filled in place, since those of a long and wide study take hundreds of megabytes.
    terms = np.empty((len(points), (width := len(numeric) * len(DEGREES)) + len(owners)))
    for degree in range(len(DEGREES)):
        terms[:, degree : width : len(DEGREES)] = polynomials[:, :, degree]
    terms[:, width:] = marks
    return Features(
        np.hstack([centred[:, numeric], marks * 0.5**0.5]),
        np.concatenate([numeric, owners]),
        terms,
        np.concatenate([np.repeat(numeric, len(DEGREES)), owners]),
    )


def _nominal(parameter: Parameter) -> bool:
    return isinstance(parameter, Choice) and not (parameter.ordered and parameter.count > 2)


def prior(parameters: int) -> tuple[Floats, Floats]:
    """Means and deviations of the log hyperparameters: lengths, main effects, then variances."""
    length = (LENGTH_PRIOR[0] * parameters**0.5, LENGTH_PRIOR[1])
    main = (MAIN_EFFECT_PRIOR[0] / parameters, MAIN_EFFECT_PRIOR[1])
    medians, deviations = np.array([length] * parameters + [main] * parameters + VARIANCE_PRIORS).T
    return np.log(medians), deviations


class Kernel:
    """The covariance of one surface between settings, for given log hyperparameters."""

    def __init__(self, theta: Floats) -> None:
        self.lengths, self.main_effects = np.exp(theta[:-5]).reshape(2, -1)
        self.rest = float(np.exp(theta[-5]))

    def scaled(self, features: Features) -> Floats:
        return features.coordinates / self.lengths[features.coordinate_owners]

    def weighted(self, features: Features) -> Floats:
        return features.terms * np.sqrt(self.main_effects)[features.term_owners]

    def matern(self, first: Features, second: Features) -> tuple[Floats, Floats]:
        """The Matern part, and minus twice its slope in the squared scaled distance."""
        left, right = self.scaled(first), self.scaled(second)
        reach = left @ (-10 * right.T)
        reach += 5 * (left**2).sum(axis=1)[:, None]
        reach += 5 * (right**2).sum(axis=1)
        np.sqrt(np.maximum(reach, 0, out=reach), out=reach)
        decay = np.exp(np.log(self.rest) - reach)
        slope = (1 + reach) * decay
        reach *= reach
        reach *= decay / 3
        reach += slope
        slope *= 5 / 3
        return reach, slope

    def additive(self, first: Features, second: Features) -> Floats:
        left = self.weighted(first)
        # NumPy halves the work for a product of an array with itself.
        return left @ (left if second is first else self.weighted(second)).T

    def variances(self, features: Features) -> Floats:
        terms, sizes = features.terms, self.main_effects[features.term_owners]
        return np.asarray(self.rest + np.einsum("ij,ij,j->i", terms, terms, sizes))

    def __call__(self, first: Features, second: Features) -> Floats:
        return self.matern(first, second)[0] + self.additive(first, second)


@dataclass(frozen=True)
class Layout:
    """Where the runs were made: their features and instances, and each instance's log size."""

    features: Features
    instances: Ints
    log_sizes: Floats

    def take(self, rows: Ints) -> Layout:
        return Layout(self.features.take(rows), self.instances[rows], self.log_sizes)

    @cached_property
    def membership(self) -> Floats:
        return np.eye(len(self.log_sizes))[self.instances]

    @cached_property
    def likeness(self) -> Floats:
        """Correlation of instances by size; it fades over about a factor of five."""
        return np.exp(-0.5 * ((self.log_sizes[:, None] - self.log_sizes) / 1.5) ** 2)


class Process(ABC):
    """The covariance of the runs in `layout`, inverted, for given log hyperparameters.

    Attributes
    ----------
    coupling
        The covariance of the instances' surfaces, relative to that of the shared one.
    precision, diagonal
        The inverse, as a matrix or an operator, and its diagonal.
    """

    precision: Floats
    diagonal: Floats

    def __init__(self, layout: Layout, theta: Floats) -> None:
        self.layout, self.kernel = layout, Kernel(theta)
        self.noise, self.offset, self.private, self.sized = np.exp(theta[-4:])
        own = np.eye(len(layout.log_sizes))
        self.coupling = 1 + self.private * own + self.sized * layout.likeness

    @property
    def scatter(self) -> float:
        """The variance of one run about the shared surface."""
        return float(self.noise + self.private * self.kernel.variances(self.layout.features).mean())

    @cached_property
    def _siblings(self) -> Floats:
        """Each run's precisions with the runs on its instance, summed."""
        membership = self.layout.membership
        return np.asarray(((self.precision @ membership) * membership).sum(axis=1))

    def leave_one_out(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """For each run, from all the others: its expected score, the deviation, and its offset."""
        alpha, instances = self.precision @ scores, self.layout.instances
        miss = alpha / self.diagonal
        offset = self.offset * (np.bincount(instances, alpha)[instances] - self._siblings * miss)
        return scores - miss, self.diagonal**-0.5, offset

    @abstractmethod
    def _support(self, scores: Floats) -> tuple[Layout, Floats, Floats]:
        """The runs that predictions are made from, with their precision and their weights."""

    def posterior(self, scores: Floats, weights: Floats) -> Posterior:
        """The weighted mean of the instances' surfaces, given the scores."""
        runs, precision, alpha = self._support(scores)
        variance = float(weights @ self.coupling @ weights)
        coupling = self.coupling[runs.instances]
        return Posterior(self.kernel, runs.features, coupling, weights, variance, precision, alpha)


class ExactProcess(Process):
    def __init__(self, layout: Layout, theta: Floats) -> None:
        super().__init__(layout, theta)
        self._matern, self._slope = self.kernel.matern(layout.features, layout.features)
        self._surface = self._matern + self.kernel.additive(layout.features, layout.features)
        own = np.eye(len(layout.log_sizes))
        self._coupled = self._spread_out(self.coupling)
        while True:
            covariance = self._surface * self._coupled
            covariance += self._spread_out(LEVEL_VARIANCE + self.offset * own)
            covariance.flat[:: len(covariance) + 1] += self.noise
            factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
            if not failed or not np.isfinite(self.noise):
                break
            # With short lengths and large variances, rounding in the kernel can outweigh the noise.
            self.noise *= 10
        self._half_log_det = float(np.log(np.diag(factor)).sum())
        lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        self.precision = np.ascontiguousarray(lower + lower.T)
        self.diagonal = np.diag(lower).copy()
        np.fill_diagonal(self.precision, self.diagonal)

    def _support(self, scores: Floats) -> tuple[Layout, Floats, Floats]:
        return self.layout, self.precision, self.precision @ scores

    def _spread_out(self, by_instance: Floats) -> Floats:
        return by_instance[self.layout.instances].take(self.layout.instances, axis=1)

    def loss(self, scores: Floats) -> tuple[float, Floats]:
        """Minus the log marginal likelihood, and its gradient in the log hyperparameters."""
        layout, features = self.layout, self.layout.features
        alpha = self.precision @ scores
        pull = self.precision - np.outer(alpha, alpha)
        by_instance = layout.membership.T @ (pull * self._surface) @ layout.membership
        variances = [
            self.noise * np.trace(pull),
            self.offset * ((pull @ layout.membership) * layout.membership).sum(),
            self.private * np.trace(by_instance),
            self.sized * (by_instance * layout.likeness).sum(),
        ]
        pull *= self._coupled
        rest = np.vdot(pull, self._matern)
        terms = self.kernel.weighted(features)
        mains = np.bincount(features.term_owners, (terms * (pull @ terms)).sum(axis=0))
        pull *= self._slope
        scaled = self.kernel.scaled(features)
        stretch = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
        lengths = np.bincount(features.coordinate_owners, stretch)
        gradient = np.concatenate([lengths, mains, [rest], variances]) / 2
        return float(scores @ alpha / 2 + self._half_log_det), gradient


@dataclass(frozen=True)
class Posterior:
    """What is known of the instances' surfaces, and of their mean by `weights`, after the runs."""

    kernel: Kernel
    runs: Features
    coupling: Floats
    weights: Floats
    variance: float
    precision: Floats
    alpha: Floats

    def _cross(self, features: Features) -> Floats:
        cross = self.kernel(features, self.runs)
        cross *= self.coupling @ self.weights
        cross += LEVEL_VARIANCE
        return cross

    @cached_property
    def _coefficients(self) -> tuple[Floats, Floats]:
        """Those of the runs and of the main effects' terms, a column for each instance."""
        pull = self.coupling * self.alpha[:, None]
        return pull, (self.runs.terms * self.kernel.main_effects[self.runs.term_owners]).T @ pull

    def by_instance(self, features: Features) -> Floats:
        """The expected scores, a column for each instance."""
        of_runs, of_terms = self._coefficients
        rest = self.kernel.matern(features, self.runs)[0] @ of_runs
        return np.asarray(rest + features.terms @ of_terms + LEVEL_VARIANCE * self.alpha.sum())

    def mean(self, features: Features) -> Floats:
        return self.by_instance(features) @ self.weights

    def joint(self, features: Features) -> tuple[Floats, Floats]:
        """The mean and the covariance at several places."""
        cross = self._cross(features)
        before = self.variance * self.kernel(features, features) + LEVEL_VARIANCE
        return cross @ self.alpha, before - cross @ self.precision @ cross.T

    def doubt(self, features: Features) -> Floats:
        """The deviation of the difference between each place and the first."""
        cross, first = self._cross(features), features.take(np.array([0]))
        cross = cross - cross[0]
        own = self.kernel.variances(features)
        before = self.variance * (own + own[0] - 2 * self.kernel(features, first)[:, 0])
        after = before - ((cross @ self.precision) * cross).sum(axis=1)
        return np.asarray(np.sqrt(np.maximum(after, 0)))


def fit_hyperparameters(layout: Layout, scores: Floats, start: Floats, steps: int) -> Floats:
    """Log hyperparameters after some L-BFGS steps towards their most probable values.

    The scores are warped anew at each step, which leaves the gradient as it is.
    """
    centre, deviation = prior((len(start) - len(VARIANCE_PRIORS)) // 2)
    warp = Warp(scores)

    def loss(theta: Floats) -> tuple[float, Floats]:
        process = ExactProcess(layout, theta)
        warped, jacobian = warp.fit(process.precision)
        value, gradient = process.loss(warped)
        away = (theta - centre) / deviation
        return value - jacobian + float(away @ away) / 2, gradient + away / deviation

    options = {"maxfun": steps, "maxiter": steps, "ftol": 1e-5}
    bounds = [LOG_BOUNDS] * len(start)
    return np.asarray(minimize(loss, start, jac=True, bounds=bounds, options=options).x)

"""A Gaussian process for scores that depend on settings and on the instance.

score = shared surface + the instance's own surface + the instance's offset + noise

Every surface has one Matern 5/2 kernel with a length scale for each parameter. An instance's own
surface is partly private and partly shared with instances of like size.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from doetune.space import Choice, Space
from doetune.space.parameters import Floats
from doetune.surfaces.scores import Ints

LEVEL_VARIANCE = 4.0
# Log-normal priors (median, standard deviation of the log) of the variances that follow the length
# scales: shared surface, noise, offset, and the private and size-bound surfaces over the shared one.
VARIANCE_PRIORS = np.array([(1.0, 1.0), (0.2, 2.0), (0.05, 1.5), (0.02, 1.5), (0.02, 2.0)])
LENGTH_PRIOR = (0.6, 1.2)
LOG_BOUNDS = (-8.0, 6.0)


def embed(space: Space, points: Floats) -> tuple[Floats, Ints]:
    """Points as coordinates for the kernel, and the parameter that owns each coordinate.

    The values of an unordered choice lie equally far apart. An inactive parameter sits at its centre.
    """
    blocks = []
    for parameter, unit in zip(space.values(), points.T, strict=True):
        active = ~np.isnan(unit)[:, None]
        if isinstance(parameter, Choice) and not (parameter.ordered and parameter.count > 2):
            marks = parameter.level(np.nan_to_num(unit))[:, None] == np.arange(parameter.count)
            blocks.append(np.where(active, marks - 1 / parameter.count, 0) * 0.5**0.5)
        else:
            blocks.append(np.where(active, unit[:, None] - 0.5, 0))
    return np.hstack(blocks), np.repeat(np.arange(len(space)), [b.shape[1] for b in blocks])


def prior(parameters: int) -> tuple[Floats, Floats]:
    """Means and deviations of the log hyperparameters. Length scales grow with the dimension."""
    length = (LENGTH_PRIOR[0] * parameters**0.5, LENGTH_PRIOR[1])
    medians, deviations = np.vstack([[length] * parameters, VARIANCE_PRIORS]).T
    return np.log(medians), deviations


def _matern(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The kernel between scaled coordinates, and minus twice its slope in the squared distance."""
    reach = first @ (-10 * second.T)
    reach += 5 * (first**2).sum(axis=1)[:, None]
    reach += 5 * (second**2).sum(axis=1)
    np.sqrt(np.maximum(reach, 0, out=reach), out=reach)
    decay = np.exp(-reach)
    slope = (1 + reach) * decay
    reach *= reach
    reach *= decay / 3
    reach += slope
    slope *= 5 / 3
    return reach, slope


@dataclass(frozen=True)
class Layout:
    """Where the runs were made: coordinates, their owners, instances, and each one's log size."""

    coordinates: Floats
    owners: Ints
    instances: Ints
    log_sizes: Floats

    def take(self, rows: Ints) -> "Layout":
        return Layout(self.coordinates[rows], self.owners, self.instances[rows], self.log_sizes)

    @cached_property
    def membership(self) -> Floats:
        return np.eye(len(self.log_sizes))[self.instances]

    @cached_property
    def likeness(self) -> Floats:
        """Correlation of instances by size; it fades over about a factor of five."""
        return np.exp(-0.5 * ((self.log_sizes[:, None] - self.log_sizes) / 1.5) ** 2)


class GaussianProcess:
    """The covariance of the runs in `layout`, factorised, for given log hyperparameters."""

    def __init__(self, layout: Layout, theta: Floats) -> None:
        self.layout, self.theta = layout, theta
        self.lengths = np.exp(theta[:-5])
        self.signal, self.noise, self.offset, self.private, self.sized = np.exp(theta[-5:])
        self._scaled = layout.coordinates / self.lengths[layout.owners]
        self._shape, self._slope = _matern(self._scaled, self._scaled)
        own = np.eye(len(layout.log_sizes))
        self.coupling = self.signal * (1 + self.private * own + self.sized * layout.likeness)
        self._coupled = self._spread_out(self.coupling)
        covariance = self._shape * self._coupled
        covariance += self._spread_out(LEVEL_VARIANCE + self.offset * own)
        covariance.flat[:: len(covariance) + 1] += self.noise
        factor, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        self._half_log_det = float(np.log(np.diag(factor)).sum())
        lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        self.precision: Floats = np.ascontiguousarray(lower + lower.T)
        self.precision.flat[:: len(lower) + 1] /= 2

    def _spread_out(self, by_instance: Floats) -> Floats:
        return by_instance[self.layout.instances].take(self.layout.instances, axis=1)

    def loss(self, scores: Floats) -> tuple[float, Floats]:
        """Minus the log marginal likelihood, and its gradient in the log hyperparameters."""
        layout = self.layout
        alpha = self.precision @ scores
        pull = self.precision - np.outer(alpha, alpha)
        by_instance = layout.membership.T @ (pull * self._shape) @ layout.membership
        variances = [
            (by_instance * self.coupling).sum(),
            self.noise * np.trace(pull),
            self.offset * ((pull @ layout.membership) * layout.membership).sum(),
            self.signal * self.private * np.trace(by_instance),
            self.signal * self.sized * (by_instance * layout.likeness).sum(),
        ]
        pull *= self._slope
        pull *= self._coupled
        scaled = self._scaled
        lengths = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
        gradient = np.concatenate([np.bincount(layout.owners, lengths), variances]) / 2
        return float(scores @ alpha / 2 + self._half_log_det), gradient

    def leave_one_out(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """For each run, from all the others: its expected score, the deviation, and its offset."""
        layout = self.layout
        alpha = self.precision @ scores
        variance = 1 / np.diag(self.precision)
        miss = alpha * variance
        siblings = ((self.precision @ layout.membership) * layout.membership).sum(axis=1)
        offset = self.offset * ((alpha @ layout.membership)[layout.instances] - siblings * miss)
        return scores - miss, np.sqrt(variance), offset

    def posterior(self, scores: Floats, weights: Floats) -> "Posterior":
        """The weighted mean of the instances' surfaces, given the scores."""
        return Posterior(
            self._scaled,
            self.lengths[self.layout.owners],
            (self.coupling @ weights)[self.layout.instances],
            float(weights @ self.coupling @ weights),
            self.precision,
            self.precision @ scores,
        )


@dataclass(frozen=True)
class Posterior:
    """What is known of one surface after the runs."""

    scaled: Floats
    lengths: Floats
    loadings: Floats
    variance: float
    precision: Floats
    alpha: Floats

    def _cross(self, coordinates: Floats) -> Floats:
        cross = _matern(coordinates / self.lengths, self.scaled)[0]
        cross *= self.loadings
        cross += LEVEL_VARIANCE
        return cross

    def mean(self, coordinates: Floats) -> Floats:
        return self._cross(coordinates) @ self.alpha

    def joint(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """The mean and the covariance at several places."""
        cross, scaled = self._cross(coordinates), coordinates / self.lengths
        before = self.variance * _matern(scaled, scaled)[0] + LEVEL_VARIANCE
        return cross @ self.alpha, before - cross @ self.precision @ cross.T


def fit_hyperparameters(layout: Layout, scores: Floats, start: Floats, steps: int) -> Floats:
    """Log hyperparameters after some L-BFGS steps towards their most probable values."""
    centre, deviation = prior(len(start) - len(VARIANCE_PRIORS))

    def loss(theta: Floats) -> tuple[float, Floats]:
        value, gradient = GaussianProcess(layout, theta).loss(scores)
        away = (theta - centre) / deviation
        return value + float(away @ away) / 2, gradient + away / deviation

    options = {"maxfun": steps, "maxiter": steps, "ftol": 1e-4}
    bounds = [LOG_BOUNDS] * len(start)
    return np.asarray(minimize(loss, start, jac=True, bounds=bounds, options=options).x)

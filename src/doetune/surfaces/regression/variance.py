"""What varies besides single runs: instances of equal features, and the model's own error."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from doetune.space.parameters import Floats
from doetune.surfaces.regression.least_squares import Basis, Regression

LOG_RATIOS = np.linspace(-7, 14, 15)
MOST_CELLS = 30_000_000


def with_instance_variance(basis: Basis, values: Floats) -> Basis:
    """The basis for generalised least squares with a random shift for each instance (REML).

    Where no instance is run twice, their variance is part of the residual's already.
    """
    groups = basis.experiment.groups
    if groups is None or np.bincount(groups).max() == 1:
        return basis
    if basis.experiment.ratio:
        basis = Basis(replace(basis.experiment, ratio=0), basis.model)
    fit, sizes = Regression(basis, values), np.bincount(groups)
    if fit.freedom < 2 or fit.error <= fit.rounding:
        return basis
    sums = np.zeros((len(sizes), basis.q.shape[1]))
    np.add.at(sums, groups, basis.q)
    totals = np.bincount(groups, fit.residuals)

    def deviance(log_ratio: float) -> float:
        weights = 1 / (np.exp(-log_ratio) + sizes)
        information = np.eye(sums.shape[1]) - sums.T * weights @ sums
        pull = sums.T @ (weights * totals)
        error = fit.error - weights @ totals**2 - pull @ np.linalg.solve(information, pull)
        volume = np.log1p(np.exp(log_ratio) * sizes).sum() + np.linalg.slogdet(information)[1]
        return float(fit.freedom * np.log(max(error, 1e-12 * fit.error)) + volume)

    curve = np.array([deviance(each) for each in LOG_RATIOS])
    if (best := int(curve.argmin())) == 0 or np.ptp(curve) < 1e-6:
        return basis
    around = LOG_RATIOS[[best - 1, min(best + 1, len(curve) - 1)]]
    ratio = np.exp(minimize_scalar(deviance, bounds=around, method="bounded").x)
    return Basis(replace(basis.experiment, ratio=float(ratio)), basis.model)


class Doubt(NamedTuple):
    """What a prediction's intervals rest on, on the model's scale.

    Attributes
    ----------
    root
        Its product with its transpose is the covariance of the inner coefficients.
    misfit, scatter
        The variance of the true surface about the polynomial, and of a run about that surface.
    """

    root: Floats
    misfit: float
    scatter: float
    freedom: float


def doubt_of(fit: Regression) -> Doubt:
    """For a model study, it allows for a polynomial that is not the true surface.

    A composite repeats a few numeric points many times, so its residual is nearly all noise and
    hides the misfit. That is taken as a random shift of each point, whose variance comes from the
    part of the residuals that the points share (Henderson's third method).
    """
    basis, experiment = fit.basis, fit.basis.experiment
    plain = Doubt(basis.root * fit.variance**0.5, 0.0, *fit.scatter)
    if experiment.groups is None or fit.error <= fit.rounding:
        return plain
    numeric = np.nan_to_num(experiment.coded[:, experiment.numeric], nan=9)
    distinct, points = np.unique(numeric, axis=0, return_inverse=True)
    if 2 * len(distinct) > len(points) or len(distinct) * len(points) > MOST_CELLS:
        return plain
    marks = experiment.whiten((points.reshape(-1, 1) == np.arange(len(distinct))).astype(float))
    absorbed = basis.q.T @ marks
    directions, sizes, _ = np.linalg.svd(marks - basis.q @ absorbed, full_matrices=False)
    shared = directions[:, sizes > 1e-6].T @ fit.residuals
    if not 0 < len(shared) < fit.freedom:
        return plain
    noise = (fit.error - shared @ shared) / (fit.freedom - len(shared))
    if (misfit := float((shared @ shared - len(shared) * noise) / (sizes @ sizes))) <= 0:
        return plain
    freedom = (plain.scatter + misfit) ** 2 / (
        plain.scatter**2 / plain.freedom + misfit**2 / len(shared)
    )
    root = np.hstack([plain.root, misfit**0.5 * basis.root @ absorbed])
    return Doubt(root, misfit, plain.scatter, freedom)

"""How much instances of equal features differ, by restricted maximum likelihood."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from doetune.space.parameters import Floats
from doetune.surfaces.regression.least_squares import Basis, Regression

LOG_RATIOS = np.linspace(-7, 14, 15)


def with_instance_variance(basis: Basis, values: Floats) -> Basis:
    """The basis for generalised least squares with a random shift for each instance.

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

"""How well each run fits, and how much it sways the fit. None needs a refit."""

import numpy as np
from scipy.special import stdtrit

from doetune.space.parameters import Floats
from doetune.surfaces.regression.least_squares import Regression


def influence(fit: Regression) -> dict[str, Floats]:
    """Columns on the model's scale. A run that the fit must pass through has NaN in most."""
    leverage, residuals = fit.basis.leverage, fit.residuals
    rest = np.where(leverage > 1 - 1e-9, np.nan, 1 - leverage)
    without = np.maximum(fit.error - residuals**2 / rest, fit.rounding)
    with np.errstate(all="ignore"):
        internal = residuals / np.sqrt(fit.variance * rest)
        external = residuals / np.sqrt(without / _spare(fit) * rest)
    return {
        "actual": fit.values,
        "fitted": fit.values - residuals,
        "residual": residuals,
        "leverage": leverage,
        "studentized": internal,
        "externally_studentized": external,
        "cooks_distance": internal**2 * leverage / rest / len(fit.inner),
        "dffits": external * np.sqrt(leverage / rest),
    }


def _spare(fit: Regression) -> float:
    return fit.freedom - 1 if fit.freedom > 1 else np.nan


def dfbetas(fit: Regression, external: Floats) -> Floats:
    """By run and column, the change of the coefficient without the run, in standard errors."""
    root = fit.coded[1]
    changes = fit.basis.q @ (root.T / np.linalg.norm(root, axis=1))
    changes *= (external / np.sqrt(np.maximum(1 - fit.basis.leverage, 1e-9)))[:, None]
    return np.asarray(changes)


def outlier_limit(fit: Regression, alpha: float = 0.05) -> float:
    """The externally studentized residual that any run passes by chance at most `alpha` often."""
    return float(-stdtrit(_spare(fit), alpha / 2 / len(fit.values)))

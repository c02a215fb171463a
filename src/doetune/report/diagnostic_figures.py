"""The plots that check a fit: those of Ridge and Kudenko (2007, footnote 4), and Box-Cox."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import chdtri, ndtri

from doetune.errors import SpecError
from doetune.report.drawing import BLUE, GREY, RED, WIDTH, new_axes, styled
from doetune.space.parameters import Floats
from doetune.surfaces.regression.surface import Fit
from doetune.surfaces.regression.transform import POWERS

MOST_DOTS = 400


def _dots(axes: Axes, x: Floats, y: Floats, outliers: Floats) -> None:
    """All the dots, or of many an even sample with the extremes and the outliers."""
    shown = np.arange(len(x)) % -(-len(x) // MOST_DOTS) == 0
    ranks = np.argsort(np.nan_to_num(y))
    shown[ranks[:20]] = shown[ranks[-20:]] = True
    axes.plot(x[shown], y[shown], ".", color=BLUE, markersize=4 if len(x) < 200 else 2)
    flagged = np.flatnonzero(outliers)[:MOST_DOTS]
    axes.plot(x[flagged], y[flagged], ".", color=RED, markersize=6)


@styled
def together(fit: Fit) -> Figure:
    table = {name: column.to_numpy() for name, column in fit.diagnostics.items()}
    runs, residuals = np.arange(1.0, len(fit.rows) + 1), table["studentized"]
    size, limit = len(fit.coefficients) / len(runs), fit.outlier_limit
    normal = ndtri((np.argsort(np.argsort(residuals)) + 0.5) / len(runs))
    swayed = np.abs(fit.dfbetas.to_numpy()).max(axis=1)
    fitted, actual = table["fitted"], table["actual"]
    # Each panel's x and y with their labels, and its guide lines; None is the diagonal.
    panels = [
        (normal, "normal quantile", residuals, "studentized", None),
        (fitted, "predicted", residuals, "studentized", [0]),
        (runs, "run", residuals, "studentized", [0]),
        (actual, "actual", fitted, "predicted", None),
        (actual, "actual", table["externally_studentized"], "ext. studentized", [-limit, limit]),
        (runs, "run", table["leverage"], "leverage", [0, min(2 * size, 1)]),
        (runs, "run", table["dffits"], "DFFITS", [-2 * size**0.5, 2 * size**0.5]),
        (runs, "run", swayed, "largest |DFBETAS|", [2 / len(runs) ** 0.5]),
        (runs, "run", table["cooks_distance"], "Cook's distance", []),
    ]
    figure = Figure(figsize=(WIDTH, 5.8))
    for axes, (x, below, y, beside, guides) in zip(figure.subplots(3, 3).flat, panels, strict=True):
        _dots(axes, x, y, table["outlier"])
        if guides is None:
            axes.plot([x.min(), x.max()], [x.min(), x.max()], color=GREY, linewidth=0.8)
        for guide in guides or ():
            axes.axhline(guide, color=GREY, linewidth=0.8)
        axes.set_xlabel(below, fontsize=9)
        axes.set_ylabel(beside, fontsize=9)
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize=8)
    return figure


@styled
def box_cox(fit: Fit) -> Figure:
    if (found := fit.box_cox) is None:
        raise SpecError("Box-Cox needs responses of at least 0, and 3 residual degrees of freedom.")
    figure, axes = new_axes(WIDTH, 2.4)
    axes.plot(POWERS, found.profile, color=BLUE)
    axes.axhline(-chdtri(1, 0.05) / 2, color=GREY, linewidth=0.8)
    axes.axvspan(found.low, found.high, color=BLUE, alpha=0.15, linewidth=0)
    axes.axvline(fit.transform.power, color=RED, linestyle="--", linewidth=1)
    axes.set(xlabel="power (0 is the log)", ylabel="log-likelihood")
    return figure

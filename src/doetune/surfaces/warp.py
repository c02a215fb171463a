"""A monotone transformation of ranks, chosen by likelihood together with the model."""

import numpy as np

from doetune.space.parameters import Floats

MOST_PIECES = 8
RUNS_PER_PIECE = 12


class Warp:
    """The rising, piecewise linear functions of some normal scores.

    Normal scores tame outliers, but they also bend a surface whose effects add up. Letting the
    model choose the slopes straightens it again: to plain costs, logs or anything between.
    """

    def __init__(self, scores: Floats) -> None:
        distinct = np.unique(scores)
        pieces = min(max(len(distinct) // RUNS_PER_PIECE, 1), MOST_PIECES)
        # Halfway between equal counts and equal widths, so that the tails get pieces of their own.
        even = np.linspace(distinct[0], distinct[-1], pieces + 1)
        knots = (np.quantile(distinct, np.linspace(0, 1, pieces + 1)) + even) / 2
        ramps = np.clip(scores[:, None], knots[:-1], knots[1:])
        self._ramps = ramps - ramps.mean(axis=0)
        self._pieces = np.searchsorted(knots[1:-1], scores)
        self._counted = np.zeros(len(scores))
        self._counted[np.unique(scores, return_index=True)[1]] = 1

    def fit(self, precision: Floats) -> tuple[Floats, float]:
        """The likeliest values for a Gaussian of this precision, and the log Jacobian.

        Ties have no density, so they count once. The problem is convex in the slopes.
        """
        ramps = self._ramps
        counts = np.bincount(self._pieces, self._counted, ramps.shape[1]) + 1
        counts *= len(ramps) / counts.sum()
        form = ramps.T @ (precision @ ramps) + 1e-9 * np.eye(len(counts))
        slopes = np.full(len(counts), (counts.sum() / form.sum()) ** 0.5)
        for _ in range(30):
            gradient = form @ slopes - counts / slopes
            step = np.linalg.solve(form + np.diag(counts / slopes**2), gradient)
            slopes -= step / max(1, 2 * (step / slopes).max())
            if gradient @ step < 1e-9:
                break
        return ramps @ slopes, float(counts @ np.log(slopes))

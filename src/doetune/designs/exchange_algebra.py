"""What exchanging one run for another does to a design, without inverting anything again.

With A the inverse of X'X, putting the row y in place of x multiplies the determinant by
(1 + y'Ay)(1 - x'Ax) + (x'Ay)^2 and changes A by a matrix of rank two (Fedorov, 1972). The
I-criterion is trace(AW), for the moments W of the region, and needs the same three products with
B = AWA (Meyer and Nachtsheim, 1995). `inverses` stacks A and, for the I-criterion, B.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from doetune.space.parameters import Floats
from doetune.space.terms import Polynomial

# An exchange that leaves less of the determinant than this would spoil the updated inverse.
LEAST_RATIO = 1e-3

kernel = njit(cache=True, fastmath=True, error_model="numpy")


def design_matrix(model: Polynomial, coded: Floats, blocks: Floats) -> Floats:
    """The model's columns and then the block columns, with each row in one piece."""
    return np.ascontiguousarray(np.hstack([model.matrix(coded), blocks]))


@dataclass(frozen=True)
class Criterion:
    """What a search maximises.

    Attributes
    ----------
    prior
        X'X of the runs already made.
    moments
        The region's average of xx' for the I-criterion, and None for the D-criterion.
    """

    prior: Floats
    moments: Floats | None = None

    def score(self, matrix: Floats) -> float:
        """The log of the efficiency times the number of columns, but for a constant."""
        if self.moments is None:
            return float(np.linalg.slogdet(self.prior + matrix.T @ matrix)[1])
        return -len(self.prior) * float(np.log(self.invert(matrix)[1]))

    def invert(self, matrix: Floats) -> tuple[Floats, float]:
        """The stack of inverses, and the average variance of a prediction (1 if not needed)."""
        inverse = np.linalg.inv(self.prior + matrix.T @ matrix)
        inverse = (inverse + inverse.T) / 2
        if self.moments is None:
            return inverse[None], 1.0
        weighted = inverse @ self.moments
        return np.stack([inverse, weighted @ inverse]), float(np.trace(weighted))


@kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@kernel
def multiply(inverses: Floats, row: Floats, out: Floats) -> None:
    """Put each inverse times `row` in `out`."""
    size = len(row)
    for layer in range(len(inverses)):
        # Four sums at a time share their loads, which doubles the speed.
        for i in range(0, size - 3, 4):
            a = b = c = d = 0.0
            for j in range(size):
                a += inverses[layer, i, j] * row[j]
                b += inverses[layer, i + 1, j] * row[j]
                c += inverses[layer, i + 2, j] * row[j]
                d += inverses[layer, i + 3, j] * row[j]
            out[layer, i], out[layer, i + 1], out[layer, i + 2], out[layer, i + 3] = a, b, c, d
        for i in range(size - size % 4, size):
            out[layer, i] = dot(inverses[layer, i], row)


@kernel
def determinant_ratio(xx: float, xy: float, yy: float) -> float:
    return (1 + yy) * (1 - xx) + xy * xy


@kernel
def variance_drop(forms: Floats) -> float:
    """How much trace(AW) falls. `forms` has x'Mx, x'My and y'My for M = A and M = B."""
    xx, xy, yy = forms[0, 0], forms[0, 1], forms[0, 2]
    drop = (1 - xx) * forms[1, 2] + 2 * xy * forms[1, 1] - (1 + yy) * forms[1, 0]
    return float(drop / determinant_ratio(xx, xy, yy))


@kernel
def merit(forms: Floats, variance: float, size: int) -> float:
    """The exponential of what an exchange adds to the score: above 1 is a gain."""
    ratio = determinant_ratio(forms[0, 0], forms[0, 1], forms[0, 2])
    if ratio < LEAST_RATIO:
        return 0.0
    if len(forms) == 1:
        return ratio
    left = 1 - variance_drop(forms) / variance
    return float(np.exp(-size * np.log(left))) if left > 0 else 0.0


@kernel
def update(inverses: Floats, forms: Floats, old: Floats, new: Floats, variance: float) -> float:
    """Make an exchange in `inverses`, given their products with both rows; return the variance."""
    xx, xy, yy = forms[0, 0], forms[0, 1], forms[0, 2]
    ratio = determinant_ratio(xx, xy, yy)
    sxx, sxy, syy = (1 + yy) / ratio, -xy / ratio, (xx - 1) / ratio
    size = old.shape[1]
    for i in range(size):
        a, b = sxx * old[0, i] + sxy * new[0, i], sxy * old[0, i] + syy * new[0, i]
        for j in range(size):
            inverses[0, i, j] += a * old[0, j] + b * new[0, j]
        if len(inverses) > 1:
            e = old[1, i] + a * forms[1, 0] + b * forms[1, 1]
            f = new[1, i] + a * forms[1, 1] + b * forms[1, 2]
            c, d = sxx * e + sxy * f, sxy * e + syy * f
            for j in range(size):
                inverses[1, i, j] += a * old[1, j] + b * new[1, j] + c * old[0, j] + d * new[0, j]
    return variance - variance_drop(forms) if len(inverses) > 1 else variance

"""Shifted and rotated test functions, for the scenarios that minimise over real numbers."""

import numpy as np
from numba import njit


def function(rng, size):
    """The optimum, the axes of an ellipsoid around it, and the height of the ripples on that."""
    axes = np.linalg.qr(rng.normal(size=(size, size)))[0]
    axes = np.ascontiguousarray(axes * np.geomspace(1, 10 ** rng.uniform(0.2, 1), size))
    return rng.uniform(-4, 4, size), axes, rng.uniform(0, 1) ** 2


@njit(cache=True)
def value(point, optimum, axes, ripples):
    total = 0.0
    for column in range(len(point)):
        along = 0.0
        for row in range(len(point)):
            along += (point[row] - optimum[row]) * axes[row, column]
        total += along**2 + ripples * (1 - np.cos(2 * np.pi * along))
    return total


@njit(cache=True)
def values(points, optimum, axes, ripples):
    """The value at each column."""
    return np.array([value(point, optimum, axes, ripples) for point in points.T])

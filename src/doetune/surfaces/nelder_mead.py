"""Nelder and Mead's simplex search, on many starts at once.

SciPy's takes one start and one point at a time, and a polynomial costs no more at a thousand points
than at one. The coefficients follow the dimension, as in Gao and Han (2012).
"""

from collections.abc import Callable

import numpy as np

from doetune.space.parameters import Floats
from doetune.surfaces.scores import Ints

# Steps for each dimension, after which a simplex must have gained something.
PATIENCE = 10


def nelder_mead(
    cost: Callable[[Floats, Ints], Floats], starts: Floats, steps: Floats, tolerance: float
) -> tuple[Floats, Floats]:
    """The lowest point and its cost from each start.

    ``cost(points, owners)`` also gets the number of each point's start. `steps` has a row for each
    start, with the first simplex's edge along each axis.
    """
    count, size = starts.shape
    if not size:
        return starts, cost(starts, np.arange(count))
    corners = starts[:, None] + np.eye(size + 1, size, -1) * steps[:, None]

    def costs_of(points: Floats, owners: Ints) -> Floats:
        flat = cost(points.reshape(-1, size), np.repeat(owners, points.shape[1]))
        return flat.reshape(points.shape[:2])

    costs = costs_of(corners, live := np.arange(count))
    order = max(size, 2)
    inward = 0.75 - 0.5 / order
    moves = np.array([1, 1 + 2 / order, inward, -inward])[:, None]
    earlier = costs.mean(axis=1)
    for step in range(1, 200 * size):
        ranks = np.argsort(costs[live], axis=1, kind="stable")
        own, values = corners[live[:, None], ranks], costs[live[:, None], ranks]
        corners[live], costs[live] = own, values
        wide = np.abs(own - own[:, :1]).max(axis=(1, 2)) > tolerance
        if step % (PATIENCE * size) == 0:
            # On a plateau, or beyond a bound, a simplex gains nothing long before it is small.
            wide &= earlier[live] - values.mean(axis=1) > tolerance / 100
            earlier[live] = values.mean(axis=1)
        if not wide.any():
            break
        live, own, values = live[wide], own[wide], values[wide]
        centre = own[:, :-1].mean(axis=1, keepdims=True)
        tries = centre + moves * (centre - own[:, -1:])
        found = costs_of(tries, live)
        mirrored, expanded, outer, inner = found.T
        contracted = np.where(
            mirrored < values[:, -1],
            np.where(outer <= mirrored, 2, -1),
            np.where(inner < values[:, -1], 3, -1),
        )
        pick = np.where(mirrored < values[:, -2], 0, contracted)
        pick[(mirrored < values[:, 0]) & (expanded < mirrored)] = 1
        rows = np.flatnonzero(pick >= 0)
        corners[live[rows], -1] = tries[rows, pick[rows]]
        costs[live[rows], -1] = found[rows, pick[rows]]
        if (stuck := pick < 0).any():
            shrunk = own[stuck, :1] + (1 - 1 / order) * (own[stuck] - own[stuck, :1])
            corners[live[stuck]], costs[live[stuck]] = shrunk, costs_of(shrunk, live[stuck])
    best = costs.argmin(axis=1)
    return corners[np.arange(count), best], costs.min(axis=1)

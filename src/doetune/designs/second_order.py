"""Central composite and Box-Behnken designs, as coded arrays."""

from itertools import combinations

import numpy as np

from doetune.designs.fractions import smallest_fraction
from doetune.space.parameters import Floats

# For some numbers of factors, a set whose cyclic shifts hold every pair of factors.
_CYCLIC = {
    6: (0, 1, 3),
    7: (0, 1, 3),
    10: (0, 1, 3, 5),
    11: (1, 3, 4, 5, 9),
    12: (0, 1, 4, 6),
    13: (0, 1, 3, 9),
}


def rotatable_alpha(core_runs: int) -> float:
    """The axial distance at which a prediction's variance depends only on its radius."""
    return float(core_runs**0.25)


def composite(core: Floats, alpha: float | Floats = 1.0, centre: int = 0) -> Floats:
    """The `core`, then two axial runs for each factor, then `centre` runs (Box and Wilson, 1951).

    `alpha` is the axial distance, for all factors or for each.
    """
    factors = core.shape[1]
    axial = np.kron(np.eye(factors), [[-1], [1]]) * alpha + 0.0
    return np.vstack([core, axial, np.zeros((centre, factors))])


def _groups(factors: int) -> list[list[int]]:
    """The sets of factors that leave the centre together."""
    if factors in _CYCLIC:
        return [[(at + shift) % factors for at in _CYCLIC[factors]] for shift in range(factors)]
    if factors == 9:
        # The lines of a 3 by 3 grid that wraps around, with its rows twice.
        rows = np.arange(9).reshape(3, 3).tolist()
        lines = [
            [3 * row + (start + slope * row) % 3 for row in range(3)]
            for slope in range(3)
            for start in range(3)
        ]
        return [*rows, *lines, *rows]
    return [list(pair) for pair in combinations(range(factors), 2)]


def box_behnken(factors: int, centre: int = 0) -> Floats:
    """Small two-level designs in a few of three or more factors, with the others at the centre.

    All runs but the `centre` ones lie on one sphere, so a quadratic needs at least one of those.
    """
    groups = _groups(factors)
    corners = smallest_fraction(len(groups[0]), 5).matrix()
    rows = np.zeros((len(groups) * len(corners) + centre, factors))
    for at, group in enumerate(groups):
        rows[at * len(corners) : (at + 1) * len(corners), group] = corners
    return rows

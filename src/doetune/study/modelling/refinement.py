"""The second part of an optimal design: runs where the first part found the best settings."""

import numpy as np

from doetune.space.coding import from_points
from doetune.space.parameters import Floats
from doetune.study.modelling.model import Model
from doetune.surfaces.regression.optimum import Preference

RIVALS = 300
# Candidates are stretched by this much and cut back, since optima often lie on a range's end.
STRETCH = 2.5


def refining_rows(model: Model, runs: int, rng: np.random.Generator) -> Floats:
    """For random features, the most desirable of some random settings.

    That settles the factors whose effects are clear, and goes on varying the others. The runs
    measure those near the optimum, where a fit to the whole region may have them wrong.
    """
    factors, count = model.factors, len(model.space)
    preference, rows = Preference(list(model.fits.values()), model.goals), []
    for point in factors.sample(runs, rng):
        cube = np.clip(0.5 + STRETCH * (rng.random((RIVALS, len(factors))) - 0.5), 0, 1)
        cube[:, count:] = np.nan_to_num(point[count:], nan=0.5)
        points = np.vstack([point, factors.snap(cube)])
        coded = from_points(factors, points[factors.allowed(points)])
        rows.append(coded[preference.cost(coded).argmin()])
    return np.array(rows)

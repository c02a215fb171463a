"""Settings for given features, for all features at once, and along the trade-off of two goals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from doetune.goals import desirability, undominated
from doetune.runs import Config
from doetune.shown import Shown
from doetune.space import Choice, Space
from doetune.space.coding import allowed, choice_codes, deactivated, distinct_allowed, settle
from doetune.space.parameters import Floats
from doetune.surfaces.box_search import BoxSearch
from doetune.surfaces.regression.optimum import Preference

MOST_COMBINATIONS = 27


@dataclass(frozen=True, repr=False, eq=False)
class Recommendation(Shown, Mapping[str, Any]):
    """Settings for an instance. As a mapping, it is those settings.

    Attributes
    ----------
    features
        Of the instance. For the overall settings, the middle ones.
    responses
        By response: `fit`, the 95% interval `low` to `high` of one run on a new instance,
        `outside`, `confirmed` and `desirability`.
    outside
        Whether the request lies beyond the region that was modelled.
    caution
        What confirmation has against the models, if anything.
    """

    settings: Config
    features: Config
    responses: pd.DataFrame
    desirability: float
    goals: dict[str, Any]
    idle: list[str]
    outside: bool
    caution: str

    def __getitem__(self, name: str) -> Any:
        return self.settings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.settings)

    def __len__(self) -> int:
        return len(self.settings)


def feature_grid(features: Space) -> Floats:
    """Each combination of low, middle and high; of many, those with one feature off its middle."""
    levels = [
        choice_codes(each) if isinstance(each, Choice) else np.array([-1.0, 0, 1])
        for each in features.values()
    ]
    if prod(map(len, levels)) <= MOST_COMBINATIONS:
        rows = np.array(list(product(*levels)))
    else:
        axes = np.eye(len(levels))
        rows = np.vstack([own[:, None] * axis for own, axis in zip(levels, axes, strict=True)])
    return distinct_allowed(features, rows)


def over_grid(search: BoxSearch, preference: Preference, grid: Floats) -> BoxSearch:
    """The search for the highest geometric mean of the desirability over rows of features."""

    def cost(coded: Floats) -> Floats:
        rows = np.tile(coded, (len(grid), 1))
        rows[:, -grid.shape[1] :] = np.repeat(grid, len(coded), axis=0)
        each = preference.cost(rows).reshape(len(grid), -1)
        overall = desirability(-each, np.ones(len(grid)))
        # Where the mean is flat, at 0 and at 1, the slopes of the single costs lead on.
        beyond = np.minimum(each + 1, 0).sum(axis=0) * (overall >= 1)
        return np.asarray(np.maximum(each, 0).sum(axis=0) - overall + beyond)

    return replace(search, cost=cost)


def front(search: BoxSearch, preference: Preference, rng: np.random.Generator) -> Floats:
    """Settled rows that no other beats on both of two goals, best on the first goal first."""
    space, rows = search.space, np.empty((0, len(search.low)))
    tries = rng.uniform(search.low, search.high, (2000, len(search.low)))
    for step in np.geomspace(0.6, 0.02, 30):
        for at, own in search.options.items():
            changed = ~np.isin(tries[:, at], own)
            tries[changed, at] = rng.choice(own, int(changed.sum()))
        fresh = settle(space, np.clip(tries, search.low, search.high))
        fresh = np.where(np.isnan(fresh), np.clip(tries, search.low, search.high), fresh)
        rows = np.vstack([rows, fresh[allowed(space, deactivated(space, fresh))]])
        rows = rows[undominated(preference.ramps(deactivated(space, rows)))]
        tries = rows[rng.integers(len(rows), size=500)]
        moved = (rng.random(tries.shape) < 0.3) & (search.low < search.high)
        tries = tries + moved * step * rng.normal(size=tries.shape)
    return deactivated(
        space, rows[np.unique(np.linspace(0, len(rows) - 1, 40).round().astype(int))]
    )

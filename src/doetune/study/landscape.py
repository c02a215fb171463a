"""The modelled objective around a study's answer, as a loss: 0 at the answer, 100 at random."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doetune.runs import Config
from doetune.space import Choice
from doetune.space.parameters import Floats
from doetune.surfaces.pooled import PooledSurface

STEPS, MOST_LEVELS, RANDOM_SETTINGS = 25, 8, 300


@dataclass(frozen=True)
class Slice:
    """Losses over two parameters' coded values, a row for each of the second's; NaN if illegal."""

    names: tuple[str, str]
    units: tuple[Floats, Floats]
    losses: Floats

    @property
    def interaction(self) -> float:
        """The share of the variation that the two parameters' separate effects do not explain."""
        known = np.ma.masked_invalid(self.losses)
        rest = known
        for axis in (0, 1) * 5:
            rest = rest - rest.mean(axis=axis, keepdims=True)
        return float(rest.var() / known.var()) if known.var() > 1e-12 else 0.0


@dataclass(frozen=True)
class Landscape:
    """`halfway` is the leader when half of the search was done, if the strategy had one."""

    surface: PooledSurface
    best: Config
    halfway: Config | None

    @cached_property
    def _anchors(self) -> tuple[float, float]:
        space = self.surface.space
        drawn = space.sample(RANDOM_SETTINGS, np.random.default_rng(0))
        costs = self.surface.cost(np.vstack([space.encode([self.best]), drawn]))
        return float(costs[0]), float(np.median(costs[1:]))

    @property
    def informative(self) -> bool:
        """Whether the answer is better than the median random setting, as the scale needs."""
        return self._anchors[1] > self._anchors[0]

    def loss(self, points: Floats) -> Floats:
        best, typical = self._anchors
        return 100 * (self.surface.cost(points) - best) / (typical - best)

    @property
    def late_gain(self) -> float:
        if self.halfway is None:
            return 0.0
        return float(self.loss(self.surface.space.encode([self.halfway]))[0])

    def slice(self, first: str, second: str) -> Slice:
        """The others stay at the answer. One that is switched on has its default, or its middle."""
        space = self.surface.space
        defaults = {name: own.default for name, own in space.items() if own.has_default}
        home = np.nan_to_num(space.encode([defaults | self.best]), nan=0.5)  # type: ignore[list-item]
        units = self._levels(first), self._levels(second)
        columns = [list(space).index(name) for name in (first, second)]
        cube = np.repeat(home, len(units[0]) * len(units[1]), axis=0)
        cube[:, columns] = np.column_stack([grid.ravel() for grid in np.meshgrid(*units)])
        points = space.snap(cube)
        losses = np.where(space.allowed(points), self.loss(points), np.nan)
        return Slice((first, second), units, losses.reshape(len(units[1]), -1))

    def _levels(self, name: str) -> Floats:
        parameter = self.surface.space[name]
        if isinstance(parameter, Choice):
            others = [each for each in parameter.values if each != self.best[name]]
            return np.sort(parameter.encode([self.best[name], *others[: MOST_LEVELS - 1]]))
        return np.unique(parameter.encode([parameter.value(u) for u in np.linspace(0, 1, STEPS)]))

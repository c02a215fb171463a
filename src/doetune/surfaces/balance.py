"""Several responses: a pooled surface for each, joined by the desirability of their means."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from doetune.goals import Direction, shortfall
from doetune.space.parameters import Floats
from doetune.surfaces.pooled import Observations, PooledSurface
from doetune.surfaces.scores import group_means, renumber


@dataclass(frozen=True)
class MeanResponse:
    """A response's mean over the instances, as a line in the cost of its surface, if it has one."""

    surface: PooledSurface | None
    base: float
    slope: float

    def __call__(self, points: Floats) -> Floats:
        costs = self.surface.cost(points) if self.surface else np.zeros(len(points))
        return self.base + self.slope * costs


def mean_response(surface: PooledSurface | None, data: Observations, sign: int) -> MeanResponse:
    """Tie a surface to natural units by its residuals, chiefly those of the latest runs.

    Those lie near the optimum, where a limit has to be judged.
    """
    known = surface.spreads if surface else {}
    spreads = np.array([known.get(each, 0.0) for each in data.instances.tolist()])
    levels = data.costs - spreads * (surface.cost(data.points) if surface else 0)
    instances, weights = renumber(data.instances), np.arange(1.0, len(data) + 1) ** 3
    base = group_means(weights * levels, instances) / group_means(weights, instances)
    return MeanResponse(surface, sign * base.mean(), sign * group_means(spreads, instances).mean())


class Balance:
    """Goals, completed from the range of the means over `tried` points, with those means."""

    def __init__(
        self, means: dict[str, MeanResponse], goals: Mapping[str, Direction], tried: Floats
    ) -> None:
        self.means, self.goals = means, {}
        self._aims: dict[str, Direction] = {}
        for name, goal in goals.items():
            values = means[name](tried)
            self.goals[name] = aim = goal.within(float(values.min()), float(values.max()))
            # An ideal that nobody stated only sets the scale, and must not end the search there.
            if goal.ideal is None:
                aim = replace(aim, ideal=2 * (aim.ideal or 0) - (aim.limit or 0))
            self._aims[name] = aim

    def surfaces(self) -> dict[str, PooledSurface]:
        """Each response's surface, with the overall desirability as its cost."""
        return {
            name: replace(mean.surface, overall=partial(self._overall, name))
            for name, mean in self.means.items()
            if mean.surface
        }

    def _overall(self, name: str, points: Floats, costs: Floats) -> Floats:
        """With these `costs` for one response, and the others at their predictions."""
        own = self.means[name].base + self.means[name].slope * costs
        ramps = [
            aim.ramp(own if each == name else self.means[each](points))
            for each, aim in self._aims.items()
        ]
        weights = np.array([aim.weight for aim in self._aims.values()], dtype=float)
        return shortfall(np.array(np.broadcast_arrays(*ramps)), weights)

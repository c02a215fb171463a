"""The lowest point of a cheap function of coded rows, among those that can be run."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from doetune.errors import SpecError
from doetune.space import Int, Space
from doetune.space.coding import allowed, code, deactivated, settle, uncode
from doetune.space.parameters import Floats
from doetune.surfaces.nelder_mead import nelder_mead
from doetune.surfaces.scores import Bools, Ints

STARTS = 25
MOST_COMBINATIONS = 4096
MOST_SIMPLICES = 400
FINALISTS = 6
FORBIDDEN = 1e9


@dataclass(frozen=True)
class BoxSearch:
    """Multi-start Nelder-Mead for each combination of the choices, with integers kept whole.

    Attributes
    ----------
    cost
        Of coded rows; its values are of the order of 1.
    low, high
        The coded bounds, equal for a fixed factor.
    options
        For each column that is enumerated, its coded values.
    radius
        If given, how far the free numeric factors may lie from the centre together.
    """

    space: Space
    cost: Callable[[Floats], Floats]
    low: Floats
    high: Floats
    options: dict[int, Floats]
    radius: float | None = None

    @property
    def _free(self) -> Bools:
        return (self.low < self.high) & ~np.isin(np.arange(len(self.low)), list(self.options))

    def best(self, rng: np.random.Generator) -> Floats:
        """One settled row, which is allowed."""
        best = self.search(rng)
        if not allowed(self.space, best[None])[0]:
            raise SpecError("No allowed setting was found. Loosen forbidden, or fix fewer factors.")
        return best

    def search(self, rng: np.random.Generator) -> Floats:
        """One settled row, which is allowed if any that was tried is."""
        rows, costs = self._descend(self._starts(rng), self._free, 0.25, 1e-2, rng)
        rows = rows[np.argsort(costs, kind="stable")]
        distinct = np.sort(np.unique(np.round(rows, 1) + 0.0, axis=0, return_index=True)[1])
        rows, costs = self._polish(rows[distinct[:FINALISTS]], self._free, rng)
        whole = self._free & [isinstance(each, Int) for each in self.space.values()]
        if whole.any():
            rows, costs = self._whole(rows, whole, rng)
        return np.asarray(settle(self.space, rows[[costs.argmin()]])[0])

    def _starts(self, rng: np.random.Generator) -> Floats:
        """For each combination, the best of a few random rows for each start."""
        if (count := prod(map(len, self.options.values()))) > MOST_COMBINATIONS:
            raise SpecError(
                f"The choices have {count:,} combinations, and at most {MOST_COMBINATIONS:,} are "
                "tried. Hold some of them fixed."
            )
        starts = min(max(MOST_SIMPLICES // count, 1), STARTS)
        rows = rng.uniform(self.low, self.high, (count, starts * 8, len(self.low)))
        rows[:, :, list(self.options)] = np.array(list(product(*self.options.values())))[:, None]
        rows = rows.reshape(count * starts, 8, -1)
        costs = self._priced(rows.reshape(-1, len(self.low)), self._free).reshape(-1, 8)
        order = np.argsort(costs.min(axis=1), kind="stable")[:MOST_SIMPLICES]
        return np.asarray(rows[order, costs.argmin(axis=1)[order]])

    def _inside(self, rows: Floats, moving: Bools) -> Floats:
        inside = np.clip(rows, self.low, self.high)
        if self.radius is not None:
            used = (inside[:, self._free & ~moving] ** 2).sum(axis=1)
            room = np.sqrt(np.maximum(self.radius**2 - used, 0))
            length = np.linalg.norm(inside[:, moving], axis=1) + 1e-300
            inside[:, moving] *= np.minimum(room / length, 1)[:, None]
        return inside

    def _priced(self, rows: Floats, moving: Bools) -> Floats:
        """The cost at the nearest row inside, plus a slope that leads a simplex back there."""
        inside = self._inside(rows, moving)
        active = deactivated(self.space, inside)
        legal = allowed(self.space, active)
        if self.radius is not None:
            legal &= np.linalg.norm(inside[:, self._free], axis=1) <= self.radius * (1 + 1e-9)
        costs = np.where(legal, self.cost(active), FORBIDDEN)
        return np.asarray(costs + 1e-3 * ((rows - inside) ** 2).sum(axis=1))

    def _descend(
        self, rows: Floats, moving: Bools, step: float, tolerance: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        def cost(points: Floats, owners: Ints) -> Floats:
            full = rows[owners]
            full[:, moving] = points
            return self._priced(full, moving)

        steps = step * rng.choice([-1, 1], rows.shape) * (self.high - self.low)
        found = rows.copy()
        found[:, moving] = nelder_mead(cost, rows[:, moving], steps[:, moving], tolerance)[0]
        found = self._inside(found, moving)
        return found, self._priced(found, moving)

    def _swept(self, rows: Floats, moving: Bools) -> Floats:
        """Line searches along the axes, which reach at once the bounds that simplices crawl to."""
        lengths = np.geomspace(1e-4, 1, 13)
        steps, each = np.concatenate([[0], lengths, -lengths]), np.arange(len(rows))
        for column in np.tile(np.flatnonzero(moving), 2):
            tries = np.repeat(rows, len(steps), axis=0)
            tries[:, column] += np.tile(steps, len(rows)) * (self.high - self.low)[column]
            tries = self._inside(tries, moving)
            best = self._priced(tries, moving).reshape(len(rows), -1).argmin(axis=1)
            rows = tries[each * len(steps) + best]
        return rows

    def _polish(
        self, rows: Floats, moving: Bools, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Fresh simplices until none gains, since one can collapse on a kink or a bound."""
        costs = self._priced(rows, moving)
        for _ in range(8):
            before = costs.min()
            rows, costs = self._descend(self._swept(rows, moving), moving, 0.03, 1e-6, rng)
            if costs.min() > before - 1e-9:
                break
        for bound in (self.low, self.high):
            rows = np.where(moving & (np.abs(rows - bound) < 1e-5), bound, rows)
        return rows, costs

    def _whole(self, rows: Floats, whole: Bools, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Round the integers, then step each by one while that gains, with the reals following."""
        reals = self._free & ~whole

        def stepped(rows: Floats, columns: Ints, step: int) -> Floats:
            moved = rows.copy()
            for at, parameter in enumerate(self.space.values()):
                if at in columns and isinstance(parameter, Int):
                    low, high = uncode(parameter, np.array([self.low[at], self.high[at]]))
                    values = np.rint(uncode(parameter, rows[:, at])) + step
                    values = np.clip(values, np.ceil(low - 1e-9), np.floor(high + 1e-9))
                    moved[:, at] = code(parameter, values)
            return moved

        rows, least = stepped(rows, columns := np.flatnonzero(whole), 0), np.inf
        for _ in range(50):
            near = [stepped(rows, one, step) for one in columns[:, None] for step in (-1, 1)]
            tries = np.unique(np.vstack([rows, *near]), axis=0)
            rows, costs = self._descend(tries, reals, 0.03, 1e-3, rng)
            rows = rows[[costs.argmin()]]
            if costs.min() > least - 1e-6:
                break
            least = costs.min()
        return self._polish(rows, reals, rng)

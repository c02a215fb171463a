"""Where an optimal design may put its runs: levels, random runs, and steps that stay allowed."""

from collections import Counter

import numpy as np
lazy from scipy.stats import qmc

from doetune.space.coding import allowed, choice_codes, code, from_points, settle, uncode
from doetune.space.parameters import Choice, Floats, Int, Parameter
from doetune.space.terms import Polynomial

# Away from a forbidden region's edge, real factors move on a grid with this many steps to a unit.
GRID = 20
BISECTIONS = 14
MOMENT_POINTS = 2**13


class Region:
    """The allowed part of a model's space, in coded units.

    Attributes
    ----------
    levels
        For each factor, the few values at which the model is best estimated when nothing is in
        the way.
    tied
        The positions of the factors that are in a condition or a forbidden combination.
    free
        The positions of the others, as far as they are in the model.
    powers
        For each factor, its highest power in the model.
    """

    def __init__(self, model: Polynomial) -> None:
        self.model, self.space = model, model.space
        space = model.space
        highest: Counter[str] = Counter()
        for term in model.terms:
            highest |= Counter(term)
        self.powers = [highest[name] for name in space]
        self.levels = list(map(_levels, space.values(), self.powers, strict=False))
        named = space.ruled | set(filter(space.dependants, space))
        self.tied = [at for at, name in enumerate(space) if name in named or space[name].when]
        self.free = [at for at, power in enumerate(self.powers) if power and at not in self.tied]
        self._counts = [each.count for each in space.values()]
        self._numeric = np.array([not isinstance(each, Choice) for each in space.values()])

    def has_more(self, factor: int) -> bool:
        """Whether a factor has values between its levels."""
        return self._counts[factor] > len(self.levels[factor])

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Random allowed runs, with the factors that are not tied on their levels."""
        rows = self._on_levels(count, rng)
        if self.tied:
            rows = settle(self.space, rows)
            # The levels alone may all be forbidden, or never meet a condition.
            anywhere = ~allowed(self.space, rows) | (rng.random(count) < 0.5)
            inside = from_points(self.space, self.space.sample(int(anywhere.sum()), rng))
            rows[np.flatnonzero(anywhere)[:, None], self.tied] = inside[:, self.tied]
        return rows

    def step(self, rows: Floats, factors: list[int], rng: np.random.Generator) -> Floats:
        """Change one of `factors` in each run: to a level, or by a step of any size.

        A step into a forbidden region stops at its edge, so two in a row can slide along it.
        """
        count = len(rows)
        fresh = self._on_levels(count, rng)
        start = np.where(np.isnan(rows), fresh, rows)
        at = np.arange(count), rng.choice(factors, count)
        near = start[at] + rng.choice([-1, 1], count) * GRID ** rng.uniform(-1, 0.1, count)
        near = np.clip(np.rint(near * GRID) / GRID, -1, 1)
        goal = start.copy()
        goal[at] = np.where(self._numeric[at[1]] & (rng.random(count) < 0.5), near, fresh[at])
        moved = settle(self.space, goal)
        barred = ~allowed(self.space, moved)
        moved[barred] = rows[barred]
        barred &= self._numeric[at[1]]
        if barred.any():
            moved[barred] = self._edge(rows[barred], start[barred], goal[barred])
        return moved

    def moments(self, rng: np.random.Generator) -> Floats:
        """The average over the region of xx', for the model's columns x."""
        points = self.space.snap(qmc.Sobol(len(self.space), seed=rng).random(MOMENT_POINTS))
        points = points[self.space.allowed(points)]
        lacking = max(0, MOMENT_POINTS // 2 - len(points))
        points = np.vstack([points, self.space.sample(lacking, rng)])
        matrix = self.model.matrix(from_points(self.space, points))
        return matrix.T @ matrix / len(matrix)

    def _on_levels(self, count: int, rng: np.random.Generator) -> Floats:
        return np.column_stack([own[rng.integers(len(own), size=count)] for own in self.levels])

    def _edge(self, rows: Floats, inside: Floats, outside: Floats) -> Floats:
        """The last allowed runs on the way from `inside`, which settles to `rows`, outwards."""
        # Few-valued integers need few halvings; the spare ones are for a log scale.
        values = max(self._counts[factor] for factor in self.tied)
        for _ in range(int(min(BISECTIONS, np.log2(values) + 4))):
            middle = (inside + outside) / 2
            settled = settle(self.space, middle)
            good = allowed(self.space, settled)[:, None]
            rows = np.where(good, settled, rows)
            inside, outside = np.where(good, middle, inside), np.where(good, outside, middle)
        return rows


def _levels(parameter: Parameter, power: int) -> Floats:
    if isinstance(parameter, Choice):
        return choice_codes(parameter)
    # The best levels for a polynomial crowd towards the ends, much as Chebyshev's points do.
    count = max(2, power + 1) if power < 3 else 2 * power + 1
    exact = -np.cos(np.linspace(0, np.pi, count))
    levels = np.asarray(np.round(exact, 2 if power < 8 else 4) + 0.0, dtype=np.float64)
    if not isinstance(parameter, Int):
        return levels
    natural = np.round(uncode(parameter, levels), 9)
    whole = np.union1d(np.floor(natural), np.ceil(natural))
    if len(whole) <= power:
        whole = np.union1d(whole, parameter.low + np.arange(min(power + 1, parameter.count)))
    return code(parameter, whole)

"""The runs that a surface is fitted to, without their responses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from doetune.space import Choice, Space
from doetune.space.coding import choice_levels
from doetune.space.parameters import Floats
from doetune.space.terms import Model, Polynomial, Term, polynomial
from doetune.surfaces.scores import Bools, Ints, group_means

# How much farther from the middle than any run a point may lie, in squared distance.
REGION_SLACK = 1.15


def order_of(term: Term) -> tuple[int, bool]:
    """The degree of a term, and whether it holds a power: the order of a sequential ANOVA."""
    return len(term), len(set(term)) < len(term)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Coded rows and their blocks, which are numbered from 0 with none empty."""

    space: Space
    coded: Floats
    blocks: Ints
    block_name: str = "block"
    block_labels: tuple[Any, ...] = ()

    @cached_property
    def block_count(self) -> int:
        return int(self.blocks.max()) + 1

    @cached_property
    def levels(self) -> dict[str, Floats]:
        """The distinct coded values of each factor, in order."""
        columns = zip(self.space, self.coded.T, strict=True)
        return {name: np.unique(own[~np.isnan(own)]) for name, own in columns}

    @cached_property
    def numeric(self) -> Bools:
        return np.array([not isinstance(each, Choice) for each in self.space.values()])

    def model(self, model: Model) -> Polynomial:
        """The model with its terms by order, over the values of choices that were run."""
        seen = {
            name: choice_levels(parameter, self.levels[name]).tolist() or [0]
            for name, parameter in self.space.items()
            if isinstance(parameter, Choice)
        }
        plain = polynomial(self.space, model)
        return replace(plain, terms=tuple(sorted(plain.terms, key=order_of)), seen=seen)

    def supported(self, model: Polynomial) -> Polynomial:
        """The model without the powers for which their factors have too few levels."""
        return model.only(
            at
            for at, term in enumerate(model.terms)
            if all(len(self.levels[name]) > term.count(name) for name in term)
        )

    @cached_property
    def cells(self) -> Ints:
        """A number for each row, which its replicates in the same block share."""
        rows = np.column_stack([self.blocks, np.nan_to_num(self.coded, nan=np.inf) + 0.0])
        whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")
        return np.unique(whole.ravel(), return_inverse=True)[1]

    def pure_error(self, values: Floats) -> tuple[float, int]:
        """The sum of squares among replicates, and its degrees of freedom."""
        centred = values - values.mean()
        means = group_means(centred, self.cells)
        return float(((centred - means[self.cells]) ** 2).sum()), len(values) - len(means)

    def outside(self, coded: Floats) -> Bools:
        """Which points lie beyond the runs: in one factor, or jointly by Mahalanobis distance."""
        outside = np.zeros(len(coded), dtype=bool)
        for (name, levels), own in zip(self.levels.items(), coded.T, strict=True):
            if isinstance(self.space[name], Choice) or not len(levels):
                outside |= ~np.isin(own, levels) & ~np.isnan(own)
            else:
                outside |= (own < levels[0] - 1e-9) | (own > levels[-1] + 1e-9)
        always = self.numeric & ~np.isnan(self.coded).any(axis=0)
        runs = self.coded[:, always]
        middle, spread = runs.mean(axis=0), np.ptp(runs, axis=0) + 1e-300
        runs, points = ((rows - middle) / spread for rows in (runs, coded[:, always]))
        inverse = np.linalg.inv(runs.T @ runs + 1e-9 * np.eye(runs.shape[1]))
        points = np.clip(np.nan_to_num(points), -1e6, 1e6)
        reach, distance = ((rows @ inverse * rows).sum(axis=1) for rows in (runs, points))
        return np.asarray(outside | (distance > REGION_SLACK * reach.max()))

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
# Terms in the features alone leave this many instances to show how those vary.
SPARE_INSTANCES = 3


def order_of(term: Term) -> tuple[int, bool]:
    """The degree of a term, and whether it holds a power: the order of a sequential ANOVA."""
    return len(term), len(set(term)) < len(term)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Coded rows and their blocks, which are numbered from 0 with none empty.

    Attributes
    ----------
    groups, features
        The instance of each row, numbered likewise, and the factors that describe instances.
    ratio
        The variance between instances of equal features, over that of the runs on one.
    ignored
        Factors that no chosen model holds.
    """

    space: Space
    coded: Floats
    blocks: Ints
    block_name: str = "block"
    block_labels: tuple[Any, ...] = ()
    groups: Ints | None = None
    features: frozenset[str] = frozenset()
    ratio: float = 0.0
    ignored: frozenset[str] = frozenset()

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
        """The model without the terms for which there are too few levels, or too few instances."""
        kept = [
            at
            for at, term in enumerate(model.terms)
            if all(len(self.levels[n]) > term.count(n) and n not in self.ignored for n in term)
        ]
        if self.groups is not None:
            between = [at for at in kept if self.features.issuperset(model.terms[at])]
            widths = np.cumsum(np.bincount(model.owners)[between])
            crowded = np.array(between)[widths > self.groups.max() + 1 - SPARE_INSTANCES]
            kept = [at for at in kept if at not in crowded or len(model.terms[at]) < 2]
        return model.only(kept)

    def whiten(self, columns: Floats) -> Floats:
        """Rows less that share of their instance's mean which leaves their errors independent."""
        if self.groups is None or not self.ratio:
            return columns
        sizes = np.bincount(self.groups)
        sums = np.zeros((len(sizes), *columns.shape[1:]))
        np.add.at(sums, self.groups, columns)
        shares = (1 - (1 + self.ratio * sizes) ** -0.5) / sizes
        return np.asarray(columns - (sums.T * shares).T[self.groups])

    @cached_property
    def cells(self) -> Ints:
        """A number for each row, which its replicates in that block or on that instance share."""
        places = self.blocks if self.groups is None else self.groups
        rows = np.column_stack([places, np.nan_to_num(self.coded, nan=np.inf) + 0.0])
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

"""Rank-based scores, which make responses of any shape comparable."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from doetune.space.parameters import Floats

type Ints = NDArray[np.intp]
type Bools = NDArray[np.bool_]


def percentiles(values: Floats) -> Floats:
    """The share of values below each one, counting ties, and the value itself, as half."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[place] / len(values))


def normal_scores(values: Floats) -> Floats:
    """Values replaced by the normal quantiles of their ranks (van der Waerden's scores)."""
    return np.asarray(ndtri((percentiles(values) * len(values) + 0.5) / (len(values) + 1)))


def group_means(values: Floats, groups: Ints) -> Floats:
    """The mean of each group's values. Groups are numbered from 0, with none empty."""
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


def varying(values: Floats, groups: Ints) -> Bools:
    """Which values belong to a group whose values are not all equal."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(np.bincount(group, values != values[first][group])[group] > 0)


def renumber(groups: Ints) -> Ints:
    """Group labels as 0, 1, 2 and so on, in their sorted order."""
    return np.unique(groups, return_inverse=True)[1]

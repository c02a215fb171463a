"""Rewriting a polynomial's coefficients for shifted and scaled factors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from math import comb, prod

import numpy as np

from doetune.space.parameters import Floats

type Parts = tuple[tuple[str, int], ...]


def expand(
    columns: Sequence[Parts], origins: Mapping[str, tuple[float, float]]
) -> tuple[list[Parts], Floats]:
    """The columns of a polynomial in x, and the matrix that gives their coefficients.

    The given `columns` are in u = (x - shift) / scale, with that pair in `origins` for each factor
    that has one. They come first in the result; a model without hierarchy gains others.
    """
    found = {tuple(sorted(parts)): (at, parts) for at, parts in enumerate(columns)}
    entries = []
    for column, parts in enumerate(columns):
        options = []
        for part, power in Counter(parts).items():
            shift, scale = origins.get(part[0], (0.0, 1.0))
            weights = [comb(power, k) * (-shift) ** (power - k) for k in range(power + 1)]
            options.append([((part,) * k, w / scale**power) for k, w in enumerate(weights) if w])
        for picked in product(*options):
            lower = tuple(*own for own, _ in picked)
            row = found.setdefault(tuple(sorted(lower)), (len(found), lower))[0]
            entries.append((row, column, prod(weight for _, weight in picked)))
    matrix = np.zeros((len(found), len(columns)))
    for row, column, weight in entries:
        matrix[row, column] = weight
    return [parts for _, parts in found.values()], matrix

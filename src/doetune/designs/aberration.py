"""The search for regular fractions of little aberration.

A design of ``2**basic`` runs is a set of columns, each a number whose bits name the basic factors
that it multiplies. A *word* is a set of columns whose product is constant, so that their numbers
XOR to zero. Minimum aberration (Fries and Hunter, 1980) asks for the fewest words of length 3, then
of length 4, and so on.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

type Counts = NDArray[np.int64]

LONGEST_WORD = 8


def product_counts(columns: Iterable[int], basic: int, longest: int = LONGEST_WORD) -> Counts:
    """At ``[j, x]``, how many sets of j columns have the product x. So ``[:, 0]`` counts words."""
    counts = np.zeros((longest + 1, 2**basic), dtype=np.int64)
    counts[0, 0] = 1
    for column in columns:
        add_column(counts, column)
    return counts


def add_column(counts: Counts, column: int) -> None:
    counts[1:] += counts[:-1, np.arange(counts.shape[1]) ^ column]


def least(patterns: Counts) -> int:
    """The position of the column of `patterns` that comes first in dictionary order."""
    return int(np.lexsort(patterns[::-1])[0])


def doubled(columns: Sequence[int], basic: int, target: int) -> list[int]:
    """A design doubled in runs and factors, which keeps resolution IV (Chen and Cheng, 2006)."""
    return [column | high << basic for high in range(2 ** (target - basic)) for column in columns]


def greedy_columns(factors: int, basic: int) -> list[int]:
    """Columns of resolution IV or more, for up to half as many factors as runs.

    Each is the one that makes the fewest short words, out of a design of resolution IV: the doubled
    half fraction of five factors if that is large enough, as it has fewer words, else the largest.
    """
    fits = basic >= 4 and factors <= 5 * 2 ** (basic - 4)
    pool = doubled([1, 2, 4, 8, 15], 4, basic) if fits else doubled([1], 1, basic)
    counts = product_counts([], basic)
    columns = []
    for _ in range(factors):
        columns.append(pool.pop(least(counts[:, pool])))
        add_column(counts, columns[-1])
    return columns


def as_generators(columns: Iterable[int]) -> tuple[int, ...]:
    """The dependent columns, rewritten as products of the independent ones."""
    span = {0: 0}
    generators = []
    for column in columns:
        if column in span:
            generators.append(span[column])
        else:
            bit = len(span)
            span |= {old ^ column: new | bit for old, new in span.items()}
    return tuple(sorted(generators))

"""Full factorials and regular two-level fractions, as coded arrays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from math import prod

import numpy as np

from doetune.designs.aberration import as_generators, doubled, greedy_columns
from doetune.errors import SpecError
from doetune.space.parameters import Floats
from doetune.text import counted

MAX_BASIC = 12


def full_factorial(levels: Sequence[Sequence[float] | Floats]) -> Floats:
    """Every combination of the factors' levels, in standard order: the first changes fastest."""
    rows = np.empty((prod(map(len, levels)), len(levels)))
    period = 1
    for column, own in enumerate(levels):
        rows[:, column] = np.asarray(own)[np.arange(len(rows)) // period % len(own)]
        period *= len(own)
    return rows


@dataclass(frozen=True)
class Fraction:
    """A full factorial in `basic` factors, and one more factor for each generator.

    The bits of a generator name the basic factors that it multiplies: 7 is ABC.
    """

    basic: int
    generators: tuple[int, ...] = ()

    @property
    def runs(self) -> int:
        return 1 << self.basic

    @property
    def columns(self) -> list[int]:
        return [1 << bit for bit in range(self.basic)] + list(self.generators)

    def matrix(self, columns: Sequence[int] | None = None) -> Floats:
        """The runs in standard order, coded -1 and 1; or other products of the basic factors."""
        wanted = np.array(self.columns if columns is None else columns, dtype=np.int64)
        lows = np.bitwise_count(~np.arange(self.runs)[:, None] & wanted)
        return np.where(lows % 2, -1.0, 1.0)

    @cached_property
    def word_lengths(self) -> dict[int, int]:
        """How many defining words have each length, by the MacWilliams identities."""
        factors = len(self.columns)
        totals = [0] * (factors + 1)
        for weight, runs in Counter((self.matrix() < 0).sum(axis=1).tolist()).items():
            before, krawtchouk = 0, 1
            for length in range(factors + 1):
                totals[length] += runs * krawtchouk
                after = (factors - 2 * weight) * krawtchouk - (factors - length + 1) * before
                before, krawtchouk = krawtchouk, after // (length + 1)
        return {at: total // self.runs for at, total in enumerate(totals) if at and total}

    @property
    def resolution(self) -> int | None:
        """The length of the shortest defining word. A full factorial has none."""
        return min(self.word_lengths, default=None)

    def reaches(self, resolution: int) -> bool:
        return self.resolution is None or self.resolution >= resolution


@cache
def _catalogue() -> dict[tuple[int, int], tuple[int, ...]]:
    text = files("doetune.designs").joinpath("generators.txt").read_text(encoding="ascii")
    rows = [tuple(map(int, line.split())) for line in text.splitlines() if line[0] != "#"]
    return {(basic + len(rest), basic): tuple(rest) for basic, *rest in rows}


@cache
def _least_aberration(factors: int, basic: int) -> Fraction:
    half = 2 ** (basic - 1) if basic else 0
    if factors <= basic:
        return Fraction(factors)
    if factors == basic + 1:
        return Fraction(basic, (2**basic - 1,))
    if (factors, basic) in _catalogue():
        return Fraction(basic, _catalogue()[factors, basic])
    if factors <= half:
        return Fraction(basic, as_generators(greedy_columns(factors, basic)))
    # The largest design of resolution IV, and the best one of half the runs for the other factors.
    rest = [column << 1 for column in _least_aberration(factors - half, basic - 1).columns]
    return Fraction(basic, as_generators(doubled([1], 1, basic) + rest))


def fraction_sizes(factors: int) -> list[int]:
    """The numbers of runs in which a regular fraction is offered."""
    return [2**basic for basic in range(factors.bit_length(), min(factors, MAX_BASIC) + 1)]


def best_fraction(factors: int, runs: int) -> Fraction:
    """The fraction of the highest resolution, and then least aberration, in at most `runs` runs."""
    sizes = fraction_sizes(factors)
    if runs < sizes[0]:
        raise SpecError(
            f"A regular fraction of {counted(factors, 'factor')} needs at least {sizes[0]} runs, "
            f"not {runs}."
        )
    return _least_aberration(factors, min(runs, sizes[-1]).bit_length() - 1)


def smallest_fraction(factors: int, resolution: int) -> Fraction:
    """The fraction of the fewest runs that has at least this resolution."""
    for runs in fraction_sizes(factors):
        if (fraction := best_fraction(factors, runs)).reaches(resolution):
            return fraction
    raise SpecError(
        f"Fractions have at most {fraction.runs:,} runs, in which {factors} factors reach "
        f"resolution {fraction.resolution}, not {resolution}. Ask for that, or use "
        'kind="optimal" with the terms that you need.'
    )

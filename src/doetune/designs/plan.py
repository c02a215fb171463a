"""What a kind of design is asked for, and the runs that it answers with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from doetune.designs.fractions import Fraction, full_factorial
from doetune.designs.hadamard import plackett_burman
from doetune.errors import SpecError
from doetune.space import Space
from doetune.space.coding import even_levels, has_middle
from doetune.space.parameters import Floats
from doetune.space.terms import Polynomial
from doetune.text import counted

MAX_RUNS = 100_000
ANY_RUNS = 'kind="optimal" takes other numbers of runs.'


@dataclass(frozen=True, eq=False)
class Request:
    """The checked arguments of `design`. `blocks` counts those within one replicate."""

    space: Space
    kind: str
    rng: np.random.Generator
    runs: int | None
    model: Polynomial | None
    replicates: int
    centre: int | None
    blocks: int
    levels: int | Mapping[str, int] | None
    resolution: int | None
    generators: Sequence[str] | None
    core: str | None
    alpha: float | str | None
    axial: str | None
    criterion: str | None
    existing: Floats | None


@dataclass(frozen=True, eq=False)
class Plan:
    """One replicate of a design, and its centre runs, as coded rows that are not yet settled.

    Attributes
    ----------
    models
        The models that the design may be good for, the largest first.
    fraction, names
        The regular design that the rows repeat, if they do, and its factors.
    blocks
        Each row's block, where the kind has a way of its own to divide them.
    """

    rows: Floats
    centre: Floats
    models: tuple[str, ...]
    fraction: Fraction | None = None
    names: tuple[str, ...] = ()
    blocks: NDArray[np.intp] | None = None
    notes: tuple[str, ...] = ()


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        size = f"{runs:,}" if runs < 1e12 else "over a trillion"
        raise SpecError(
            f"The design would have {size} runs, and the limit is {MAX_RUNS:,}. Ask for fewer, or "
            'use kind="fractional" or kind="optimal", which need not hold every combination.'
        )


@dataclass(frozen=True, eq=False)
class Crossing:
    """A design in the factors `inner`, repeated for every combination of the others' values."""

    request: Request
    inner: Sequence[str]

    def __post_init__(self) -> None:
        check_size(self.count)

    @property
    def outer(self) -> list[str]:
        return [name for name in self.request.space if name not in self.inner]

    @property
    def count(self) -> int:
        return prod(int(self.request.space[name].count) for name in self.outer)

    @property
    def notes(self) -> tuple[str, ...]:
        crossed = ", ".join(name for name in self.outer if self.request.space[name].count > 1)
        text = f"It is repeated for each of the {self.count:,} combinations of {crossed}."
        return (text,) if crossed and self.inner else ()

    def rows(self, design: Floats) -> Floats:
        check_size(len(design) * self.count)
        space = self.request.space
        levels = [even_levels(int(space[name].count)) for name in self.outer]
        outer = np.repeat(full_factorial(levels), len(design), axis=0)
        rows = np.hstack([np.tile(design, (self.count, 1)), outer])
        order = [*self.inner, *self.outer]
        return rows[:, [order.index(name) for name in space]]

    def centre(self, count: int) -> Floats:
        return self.rows(centre_runs(self.request.space, self.inner, count))

    def pick(self, sizes: Sequence[int], note: str = "") -> int:
        """The one of `sizes` that the crossing makes into the runs that were asked for."""
        runs = self.request.runs
        assert runs is not None
        totals = [size * self.count for size in sizes]
        if runs in totals:
            return runs // self.count
        below, above = [t for t in totals if t < runs], [t for t in totals if t > runs]
        factors = counted(sum(p.count > 1 for p in self.request.space.values()), "factor")
        needs = "needs" if factors == "1 factor" else "need"
        if not below:
            offer = f"{needs} at least {min(above):,} runs"
        elif not above:
            offer = f"can have at most {max(below):,} runs"
        else:
            offer = f"can have {max(below):,} or {min(above):,} runs"
        first = f'With kind="{self.request.kind}", {factors} {offer}, not {runs:,}.'
        raise SpecError(" ".join(filter(None, [first, *self.notes, note, ANY_RUNS])))


def centre_runs(space: Space, names: Sequence[str], count: int) -> Floats:
    """Runs at the middle of the ranges. Factors without a middle take their values in turn."""
    rows = np.zeros((count, len(names)))
    if not count:
        return rows
    if not (middled := has_middle(space)):
        raise SpecError(
            "Centre runs need a numeric factor with a value between its ends. Use replicates."
        )
    pairs = [at for at, name in enumerate(names) if space[name].count == 2]
    if pairs:
        # Mirrored pairs of orthogonal rows keep two-valued factors balanced.
        signs = np.kron(plackett_burman(len(pairs)), [[1], [-1]])
        rows[:, pairs] = signs[np.arange(count) % len(signs)]
    for at, name in enumerate(names):
        if name not in middled and at not in pairs:
            rows[:, at] = np.resize(even_levels(int(space[name].count)), count)
    return rows

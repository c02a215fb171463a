"""A finished design, and what it is good for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from doetune.designs.fractions import Fraction
from doetune.designs.quality import Efficiency, Quality
from doetune.designs.tables import natural_table
from doetune.errors import SpecError
from doetune.space import Space
from doetune.space.parameters import Floats
from doetune.space.terms import INTERCEPT, Model, Polynomial, polynomial, term_name
from doetune.text import counted, number, printable, some

SHOWN_EFFECT_SIZES = (0.5, 1, 2)
MOST_ALIASED_FACTORS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """The runs of an experiment, in the order in which to make them.

    Each method that takes a `model` uses the design's own by default. Blocks are always fitted, and
    `existing` runs always count.

    Attributes
    ----------
    model
        The model that was asked for, or else the one that this kind of design is made for.
    rows, blocks
        The coded runs as an array, and their blocks from 1, or None without blocks.
    existing
        The coded runs that were made before, which are not in the table.
    """

    space: Space
    kind: str
    model: Polynomial
    rows: Floats
    blocks: NDArray[np.intp] | None = None
    existing: Floats | None = None
    fraction: Fraction | None = None
    fraction_factors: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Design {self.kind}: {counted(len(self), 'run')}>"

    @cached_property
    def table(self) -> pd.DataFrame:
        """The factors in natural units, missing where inactive, and `block` if there are blocks."""
        table = natural_table(self.space, self.rows)
        return table if self.blocks is None else table.assign(block=self.blocks)

    @cached_property
    def coded(self) -> pd.DataFrame:
        """The table's factors, coded so that each range runs from -1 to 1."""
        return pd.DataFrame(self.rows, columns=list(self.space), copy=True)

    @property
    def resolution(self) -> int | None:
        """Of a regular fraction; None for a full factorial and for any other design."""
        return self.fraction.resolution if self.fraction else None

    @property
    def word_lengths(self) -> dict[int, int]:
        """For a regular fraction, how many defining words have each length."""
        return dict(self.fraction.word_lengths) if self.fraction else {}

    @property
    def generators(self) -> list[str]:
        """For a regular fraction, its generators, such as ``"D = A:B:C"``."""
        if self.fraction is None:
            return []
        names, basic = self.fraction_factors, self.fraction.basic
        return [
            f"{name} = {term_name(tuple(names[bit] for bit in range(basic) if word >> bit & 1))}"
            for name, word in zip(names[basic:], self.fraction.generators, strict=True)
        ]

    def quality(self, model: Model | None = None) -> Quality:
        terms = self.model if model is None else polynomial(self.space, model)
        if self.existing is None:
            return Quality(terms, self.rows, self.blocks)
        earlier = np.zeros(len(self.existing), dtype=np.intp)
        blocks = None if self.blocks is None else np.append(earlier, self.blocks)
        return Quality(terms, np.vstack([self.existing, self.rows]), blocks)

    def power(
        self, effect_size: float = 1.0, model: Model | None = None, alpha: float = 0.05
    ) -> pd.Series[float]:
        """For each term, the chance of finding a swing of `effect_size` standard deviations."""
        return self.quality(model).power(effect_size, alpha)

    def vif(self, model: Model | None = None) -> pd.Series[float]:
        """The variance inflation factor of each coefficient."""
        return self.quality(model).vif()

    def efficiency(self, model: Model | None = None) -> Efficiency:
        return self.quality(model).efficiency()

    def aliases(self, model: Model | None = None, among: Model = "2fi") -> pd.DataFrame:
        """Rows that say: the estimate of `term` also holds `weight` times the coefficient `alias`.

        The aliases are the terms of the model that cannot be estimated, and the others of `among`.
        For a regular fraction the default model holds all of `among`, which gives the alias chains.
        """
        if model is None and self.resolution is not None:
            model = among
        return self.quality(model).aliases(polynomial(self.space, among))

    def summary(self) -> str:
        """What the design is, and what it can and cannot find."""
        factors = sum(parameter.count > 1 for parameter in self.space.values())
        head = f"{self.kind}: {counted(len(self), 'run')} of {counted(factors, 'factor')}"
        if self.blocks is not None:
            head += f" in {self.blocks.max()} blocks"
        if self.existing is not None:
            head += f", added to {counted(len(self.existing), 'run')} already made"
        lines = [head + ".", *self.notes]
        if self.resolution is not None:
            lines.append(f"Resolution {self.resolution}, from {some(self.generators, 8)}.")
        lines += self._precision()
        if 1 < factors <= MOST_ALIASED_FACTORS:
            lines += self._mixing()
        return "\n".join(map(printable, lines))

    def _precision(self) -> list[str]:
        quality, terms = self.quality(), self.model.terms[1:]
        groups: dict[str, list[str]] = {}
        for term in terms:
            group = "interactions" if len(set(term)) > 1 else "curvature"
            groups.setdefault(group if len(term) > 1 else "main effects", []).append(
                term_name(term)
            )
        parts = ", ".join(f"{group} ({len(names)})" for group, names in groups.items())
        lines = [f"Model: {parts}. Residual degrees of freedom: {quality.residual_df:,}."]
        if quality.aliased:
            return [*lines, f"It cannot estimate {some(quality.aliased, 5)}."]
        efficiency, vif = quality.efficiency(), quality.vif()
        lines.append(
            f"D-efficiency {efficiency.d:.1f}%, A-efficiency {efficiency.a:.1f}%, largest variance "
            f"inflation {number(vif.max(), 3)}."
        )
        if not quality.residual_df:
            return [*lines, "No run is left to measure noise: F tests need more, or fewer terms."]
        lines.append("Least power at the 5% level, by effect size in standard deviations:")
        lines.append(" " * 14 + "".join(f"{size:>6}" for size in SHOWN_EFFECT_SIZES))
        powers = [quality.power(size) for size in SHOWN_EFFECT_SIZES]
        for group, names in groups.items():
            lines.append(f"  {group:<12}" + "".join(f"{p[names].min():>6.0%}" for p in powers))
        return lines

    def _mixing(self) -> list[str]:
        try:
            aliases = self.aliases()
        except SpecError:  # too many interactions to list
            return []
        aliases = aliases[aliases["term"] != INTERCEPT]
        if aliases.empty:
            return ["No estimate is mixed with another two-factor interaction."]
        if (aliases["weight"].abs() != 1).any():
            return [
                f"Other two-factor interactions leak into {some(aliases['term'].unique(), 5)}"
                f", with weights of up to {number(aliases['weight'].abs().max(), 2)}."
            ]
        chains: dict[str, list[str]] = {}
        for term, alias, weight in aliases.itertuples(index=False):
            chains.setdefault(term, [term]).append(alias if weight > 0 else f"-{alias}")
        shown = [" = ".join(each[:6]) + " = ..." * (len(each) > 6) for each in chains.values()]
        more = [f"and {len(shown) - 15} more"] if len(shown) > 15 else []
        return ["Aliases up to two-factor interactions:", *(f"  {s}" for s in shown[:15] + more)]

"""Polynomial models in a space's factors: their terms, and the columns that these give."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from math import comb, prod

import numpy as np
from numpy.typing import NDArray

from doetune.errors import SpecError, suggest
from doetune.space.coding import choice_levels, has_middle
from doetune.space.parameters import Choice, Floats
from doetune.space.space import Space

# The factors that are multiplied, one as often as its power. The intercept has none.
type Term = tuple[str, ...]
type Model = str | Sequence[str]

INTERCEPT = "Intercept"
MAX_COLUMNS = 5000
MAX_POWER = 20
# For each named model, the most factors in an interaction and the highest total degree of a power.
MODELS = {
    "linear": (1, 1),
    "2fi": (2, 1),
    "3fi": (3, 1),
    "quadratic": (2, 2),
    "cubic": (3, 3),
    "factorial": (MAX_COLUMNS, 1),
}


def term_name(term: Term) -> str:
    parts = [name if power == 1 else f"{name}^{power}" for name, power in Counter(term).items()]
    return ":".join(parts) or INTERCEPT


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A model, whose first term is the intercept.

    A choice has a sum-to-zero column for each value but the last: ``f[value]`` is 1 at that value
    and -1 at the last one. An inactive factor is 0 in all its columns. `seen` holds the positions
    of the values that count, for a choice of which only some were run.
    """

    space: Space
    terms: tuple[Term, ...]
    seen: Mapping[str, Sequence[int]] = field(default_factory=dict)

    def _levels(self, name: str) -> Sequence[int]:
        """The values of a choice that count; a numeric factor has one column, as two values do."""
        parameter = self.space[name]
        return self.seen.get(name, range(parameter.count if isinstance(parameter, Choice) else 2))

    @cached_property
    def names(self) -> list[str]:
        return [term_name(term) for term in self.terms]

    @cached_property
    def parts(self) -> list[tuple[tuple[str, int], ...]]:
        """For each column, the factors that it multiplies, each with the position of its value."""
        return [
            tuple(zip(term, levels[::-1], strict=True))
            for term in self.terms
            for levels in product(*(self._levels(name)[:-1] for name in reversed(term)))
        ]

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """For each column, the position of its term."""
        widths = [prod(len(self._levels(name)[:-1]) for name in term) for term in self.terms]
        return np.repeat(np.arange(len(self.terms)), widths)

    @cached_property
    def columns(self) -> list[str]:
        def label(name: str, level: int) -> str:
            parameter = self.space[name]
            return f"{name}[{parameter.values[level]}]" if isinstance(parameter, Choice) else name

        return [term_name(tuple(label(*part) for part in parts)) for parts in self.parts]

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        """For each column, where its parts lie among the factors' own columns; 0 holds ones."""
        own = [(name, level) for name in self.space for level in self._levels(name)[:-1]]
        place = {part: at for at, part in enumerate(own, start=1)}
        places = np.zeros((len(self.parts), max(1, *map(len, self.terms))), dtype=np.intp)
        for column, parts in enumerate(self.parts):
            places[column, : len(parts)] = [place[part] for part in parts]
        return places

    def matrix(self, coded: Floats) -> Floats:
        """The model's columns at coded rows."""
        rows: list[Floats] = [np.ones((1, len(coded)))]
        for (name, parameter), own in zip(self.space.items(), coded.T, strict=True):
            if isinstance(parameter, Choice):
                levels = choice_levels(parameter, own)
                marks = (levels == np.array(self._levels(name))[:, None]) & ~np.isnan(own)
                rows.append(1.0 * marks[:-1] - marks[-1])
            else:
                rows.append(np.where(np.isnan(own), 0, own)[None])
        base = np.concatenate(rows)
        columns = base[self._places[:, 0]]
        for places in self._places.T[1:]:
            columns *= base[places]
        return columns.T

    def only(self, positions: Iterable[int]) -> Polynomial:
        return Polynomial(self.space, tuple(self.terms[at] for at in positions), self.seen)


def _width(space: Space, name: str) -> int:
    parameter = space[name]
    return parameter.count - 1 if isinstance(parameter, Choice) else 1


def polynomial(space: Space, model: Model) -> Polynomial:
    """A model from its name, or from a list of terms such as ``["A", "B", "A:B", "A^2"]``."""
    if isinstance(model, str):
        terms = _named(space, model)
    elif isinstance(model, Iterable):
        listed = [_read_term(space, text) for text in model if text != INTERCEPT]
        terms = list({tuple(sorted(term)): term for term in listed}.values())
    else:
        raise SpecError(f"model must be a name or a list of terms, not {model!r}.")
    _check_size(sum(prod(_width(space, name) for name in term) for term in terms))
    return Polynomial(space, ((), *terms))


def _check_size(columns: int) -> None:
    if columns >= MAX_COLUMNS:
        raise SpecError(
            f"The model has more than {MAX_COLUMNS:,} coefficients. Use a lower order, fewer "
            "factors, or a list of terms."
        )


def _named(space: Space, model: str) -> list[Term]:
    if model.lower() not in MODELS:
        raise SpecError(f"model {model!r} is unknown. {suggest(model, MODELS)} Or list its terms.")
    crossed, degree = MODELS[model.lower()]
    names = [name for name, parameter in space.items() if parameter.count > 1]
    orders = range(1, min(crossed, len(names)) + 1)
    _check_size(sum(comb(len(names), order) for order in orders))
    terms: list[Term] = [*combinations(names, order) for order in orders]
    bent = has_middle(space)
    if degree >= 2:
        terms += [(name, name) for name in bent]
    if degree >= 3:
        terms += [(name, name, other) for name in bent for other in names if other != name]
        terms += [(name, name, name) for name in bent if space[name].count > 3]
    # A factor that is active only under another has no interaction with it: that is its own effect.
    nested = {name: space.dependants(name) for name in names}
    terms = [term for term in terms if not any(nested[name].intersection(term) for name in term)]
    return sorted(terms, key=len)


def _read_term(space: Space, text: object) -> Term:
    if not isinstance(text, str):
        raise SpecError(f'A term is a text such as "A", "A:B" or "A^2", not {text!r}.')
    # Names may hold the signs themselves, so they are matched first, the longest first.
    names = "|".join(map(re.escape, sorted(space, key=len, reverse=True)))
    part = re.compile(rf"\s*({names})\s*(?:(?:\^|\*\*)\s*([0-9]{{1,2}}))?\s*(?::(?=.)|$)")
    factors: list[str] = []
    at = 0
    while at < len(text) or not at:
        if not (found := part.match(text, at)):
            word = re.split(r"[:^]", text[at:])[0].strip()
            hint = "" if word in space else f"{word!r} is not a factor. {suggest(word, space)} "
            raise SpecError(f'The term {text!r} cannot be read. {hint}Write "A", "A:B" or "A^2".')
        factors += [found[1]] * int(found[2] or 1)
        at = found.end()
    if not 1 <= len(factors) <= MAX_POWER:
        raise SpecError(f"The term {text!r} must have a degree from 1 to {MAX_POWER}.")
    for name, power in Counter(factors).items():
        if isinstance(space[name], Choice) and (power > 1 or space[name].count == 1):
            why = "is a choice, which has no powers" if power > 1 else "has only one value"
            raise SpecError(f"The term {text!r} cannot be fitted: {name!r} {why}. Remove it.")
    return tuple(Counter(factors).elements())

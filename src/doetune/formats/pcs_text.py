"""A space as a PCS file, in the newer syntax of SMAC and ConfigSpace."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

from doetune.errors import SpecError, located
from doetune.formats.study_text import Flags, spellings
from doetune.space import Choice, Int, Parameter, Space
from doetune.space.logic import (
    Among,
    Comparison,
    Formula,
    Joint,
    Test,
    condition_text,
    enumerated,
    join,
    rewritten,
    tests_in,
)
from doetune.space.narrowing import allowed_defaults
from doetune.space.rules import Rules
from doetune.text import some, spell

MAX_CLAUSES = 10_000
_WORD = re.compile(r"[\w@.:;\\/?!$%*+-]+", re.ASCII)
_INSTEAD = 'The formats "irace" and "study" can hold it.'
_TOO_LONG = f"In PCS it would take over {MAX_CLAUSES:,} combinations of values. {_INSTEAD}"


def pcs_text(space: Space, flags: Flags) -> tuple[list[str], list[str]]:
    """What the format loses, and the lines of the file."""
    rules = Rules(space, space)
    defaults = allowed_defaults(space, space.forbidden)
    lines, conditions, bans = [], [], []
    for name, parameter in space.items():
        with located(f"Parameter {name!r}"):
            lines.append(f"{_word(name)} {_domain(parameter, spell(defaults[name]))}")
        if (condition := rules.conditions[name]) is not True:
            with located(f"The condition of {name!r}, {parameter.when!r}"):
                conditions.append(f"{name} | {_condition(condition, space)}")
    for text, rule in rules.forbidden.items():
        with located(f"forbidden {text!r}"):
            try:
                bans += _bans(_with_parents(rule, space, rules), space)
            except SpecError:
                bans += _bans(rule, space)
    for section in filter(None, (conditions, bans)):
        lines += ["", *dict.fromkeys(section)]
    losses = []
    if invented := [name for name, each in space.items() if not each.has_default]:
        losses.append(f"PCS needs defaults, so these are made up: {some(invented)}.")
    if any(each.has_default and each.default != defaults[n] for n, each in space.items()):
        losses.append("Some defaults are moved, to make an allowed setting with those.")
    if rounded := [name for name, each in space.items() if getattr(each, "digits", None)]:
        losses.append(f"PCS cannot round to a number of decimal places: {some(rounded)}.")
    if flagged := [name for name in space if flags.get(name, f"-{name} ") != f"-{name} "]:
        losses.append(f"PCS holds no flags. The wrapper must supply those of: {some(flagged)}.")
    return losses, lines


def _word(text: str) -> str:
    if not _WORD.fullmatch(text):
        raise SpecError(
            f"PCS cannot quote {text!r}: it takes only letters, digits and _-@.:;\\/?!$%*+. "
            'The format "study" can hold it.'
        )
    return text


def _domain(parameter: Parameter, default: str) -> str:
    if isinstance(parameter, Choice):
        kind = "ordinal" if parameter.ordered else "categorical"
        return f"{kind} {{{', '.join(map(_word, spellings(parameter)))}}} [{default}]"
    kind = "integer" if isinstance(parameter, Int) else "real"
    return f"{kind} [{parameter.low}, {parameter.high}] [{default}]{' log' * parameter.log}"


def _listed(test: Test, space: Space) -> Formula:
    """A test as lists of values, which only choices and integers have."""
    if isinstance(test, Among):
        return test
    levels: dict[str, Sequence[Any]] = {}
    for name in test.names:
        if isinstance(parameter := space[name], Choice):
            levels[name] = parameter.values
        elif isinstance(parameter, Int):
            low, high = parameter.bounds
            if test.threshold and test.sign in ("==", ">", ">="):
                low = max(low, math.floor(test.threshold[1]))
            if test.threshold and test.sign in ("==", "<", "<="):
                high = min(high, math.ceil(test.threshold[1]))
            levels[name] = range(int(low), int(high) + 1)
        else:
            raise SpecError(
                f"PCS cannot express {condition_text(test)!r} here, as {name!r} is real. {_INSTEAD}"
            )
    if math.prod(map(len, levels.values())) > MAX_CLAUSES:
        raise SpecError(_TOO_LONG)
    return enumerated(test, levels)


def _clauses(formula: Formula) -> list[list[Test]]:
    """The formula as alternatives, each a list of tests that must all hold."""
    if not isinstance(formula, Joint):
        return [] if formula is False else [tests_in(formula)]
    parts = [_clauses(part) for part in formula.parts]
    if (math.prod if formula.every else sum)(map(len, parts)) > MAX_CLAUSES:
        raise SpecError(_TOO_LONG)
    if not formula.every:
        return [clause for part in parts for clause in part]
    merged = (join(True, [test for each in row for test in each]) for row in product(*parts))
    return [tests_in(clause) for clause in merged if clause is not False]


def _single(clauses: list[list[Test]]) -> list[list[Test]]:
    """The same alternatives, multiplied out so that no test lists more than one value."""
    found: list[list[Test]] = []
    for clause in clauses:
        options: list[Sequence[Test]] = [
            [Among(t.name, (value,)) for value in t.values] if isinstance(t, Among) else [t]
            for t in clause
        ]
        if len(found) + math.prod(map(len, options)) > MAX_CLAUSES:
            raise SpecError(_TOO_LONG)
        found += map(list, product(*options))
    return found


def _strict(test: Test, space: Space) -> Formula:
    """A test in terms of <, > and ==, with numbers inside the range, as PCS readers demand.

    It avoids !=, which some readers take to hold for an inactive parameter.
    """
    if isinstance(test, Among) or not test.threshold:
        return _listed(test, space)
    name, cut = test.threshold
    parameter = space[name]
    if isinstance(parameter, Choice):
        return _listed(test, space)
    low, high = parameter.bounds
    # A test that every value passes may name a number outside the range.
    if test.verdict({name: (low, high)}):
        return join(False, [Comparison(name, ">", low), Among(name, (low,))])
    below, above = cut, cut
    if isinstance(parameter, Int):
        below, above = math.ceil(cut), math.floor(cut)
    parts: list[Formula] = []
    if test.sign in ("<", "<=", "!=") and below > low:
        parts.append(Comparison(name, "<", below))
    if test.sign in (">", ">=", "!=") and above < high:
        parts.append(Comparison(name, ">", above))
    if test.sign in ("==", "<=", ">=") and below == above:
        parts.append(Among(name, (below,)))
    return join(False, parts)


def _condition(formula: Formula, space: Space) -> str:
    def text(test: Test) -> str:
        if isinstance(test, Comparison):
            return f"{test.left} {test.sign} {test.right}"
        values = ", ".join(map(spell, test.values))
        return test.name + (f" in {{{values}}}" if len(test.values) > 1 else f" == {values}")

    clauses = _clauses(rewritten(formula, lambda test: _strict(test, space)))
    if not clauses:
        raise SpecError("It never holds. Remove the parameter.")
    if len(clauses) > 1:
        # ConfigSpace misreads an "in" beside && in a condition that also has ||.
        alone = [clause for clause in clauses if len(clause) == 1]
        clauses = alone + _single([clause for clause in clauses if len(clause) > 1])
    return " || ".join(dict.fromkeys(" && ".join(map(text, clause)) for clause in clauses))


def _with_parents(formula: Formula, space: Space, rules: Rules) -> Formula:
    """The same rule, but saying what makes its parameters active, as far as lists of values can.

    A reader may apply a forbidden line to the values that inactive parameters hold, as ConfigSpace
    does with the defaults.
    """

    @cache
    def active(name: str) -> Formula:
        return rewritten(rules.conditions[name], lambda test: guarded(test, listable(test)))

    def listable(test: Test) -> Formula:
        try:
            return _listed(test, space)
        except SpecError:
            return True

    def guarded(test: Test, kept: Formula) -> Formula:
        names = [test.name] if isinstance(test, Among) else test.names
        return join(True, [*map(active, names), kept])

    return rewritten(formula, lambda test: guarded(test, test))


def _bans(formula: Formula, space: Space) -> list[str]:
    """A rule as the combinations of single values that it forbids."""

    def values(test: Test) -> Formula:
        if isinstance(test, Comparison) and test.threshold and test.sign == "==":
            name, value = test.threshold
            if not isinstance(space[name], Int | Choice):
                return Among(name, (value,))
        return _listed(test, space)

    lines = []
    for clause in _single(_clauses(rewritten(formula, values))):
        pairs = [f"{t.name}={spell(t.values[0])}" for t in clause if isinstance(t, Among)]
        lines.append(f"{{{', '.join(pairs)}}}")
    return lines

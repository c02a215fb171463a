"""The conditions and forbidden rules of a space, simplified for given ranges."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from doetune.errors import SpecError
from doetune.space.conditions import Condition
from doetune.space.logic import (
    Among,
    Comparison,
    Formula,
    Parameters,
    Test,
    among,
    condition_text,
    enumerated,
    join,
    parse,
    rewritten,
    tests_in,
)
from doetune.space.parameters import Choice, Int, Parameter
from doetune.space.space import Space

MAX_TABLE = 100
MAX_LEVELS = 1000
MAX_GRID = 100_000


class Rules:
    """The logic of `space` when its parameters have the ranges and values of `parameters`.

    Attributes
    ----------
    conditions
        When each parameter is active: True for always, and False for never. Parents come first.
    forbidden
        The formula of each rule that can still apply, by the rule's text.
    """

    def __init__(self, space: Space, parameters: Parameters) -> None:
        self._space, self._parameters = space, parameters
        self.conditions: dict[str, Formula] = {}
        self.forbidden: dict[str, Formula] = {}
        parents = {name: self._names(each.when) for name, each in space.items()}
        for name in TopologicalSorter(parents).static_order():
            when = space[name].when
            self.conditions[name] = True if when is None else self._simplified(when)
        for text in space.forbidden:
            if (rule := self._simplified(text)) is True:
                raise SpecError(
                    f"Every setting in these ranges is forbidden by {text!r}. Widen the ranges."
                )
            if rule is not False:
                self.forbidden[text] = rule

    def text(self, original: str, formula: Formula) -> str:
        """A condition in the user's own words, where those still serve."""
        kept = {n: p for n, p in self._parameters.items() if self.conditions[n] is not False}
        # Reading it fails if it names a value or a parameter that is gone.
        with suppress(SpecError):
            now = parse(original, kept)
            if formula == now or self._untouched(original):
                return original
        return condition_text(formula)

    def _untouched(self, text: str) -> bool:
        return all(self._parameters[name] == self._space[name] for name in self._names(text))

    def _names(self, text: str | None) -> set[str]:
        return set() if text is None else Condition(text, self._space, "The condition").names

    def _simplified(self, text: str) -> Formula:
        return self._settled(rewritten(parse(text, self._space), self._restricted))

    def _active(self, name: str) -> Formula:
        """What is left of a test that every value passes: the parameter must still be active."""
        parameter = self._parameters[name]
        if isinstance(condition := self.conditions[name], bool):
            return condition
        if isinstance(parameter, Choice):
            return Among(name, parameter.values)
        return Comparison(name, ">=", _reach(parameter)[0])

    def _restricted(self, test: Test) -> Formula:
        parameters = {name: self._parameters[name] for name in _names_of([test])}
        if any(self.conditions[name] is False for name in parameters):
            return False
        choices = {n: each.values for n, each in parameters.items() if isinstance(each, Choice)}
        if isinstance(test, Among):
            kept = [value for value in choices[test.name] if value in test.values]
            whole = len(kept) == len(choices[test.name])
            return self._active(test.name) if whole else among(test.name, kept)
        truth = test.verdict({name: _reach(each) for name, each in parameters.items()})
        if truth is not None:
            return truth and join(True, map(self._active, parameters))
        small = len(choices) == 1 or math.prod(map(len, choices.values())) <= MAX_TABLE
        if small and len(choices) == len(parameters):
            return rewritten(enumerated(test, choices), self._restricted)
        return test

    def _settled(self, formula: Formula) -> Formula:
        """A constant if the formula has one value for all settings, else the formula itself.

        This finds tests that contradict each other, or the conditions of their own parameters.
        """
        if isinstance(formula, bool):
            return formula
        tests = tests_in(formula)
        names = _names_of(tests)
        for name in names:  # It grows by the ancestors as it goes.
            above = tests_in(self.conditions[name])
            tests += above
            names += [each for each in _names_of(above) if each not in names]
        levels = {name: _telling_values(name, self._parameters[name], tests) for name in names}
        shape = [len(values) for values in levels.values()]
        widest = max(math.prod(len(levels[name]) for name in _names_of([t])) for t in tests)
        if not 0 < math.prod(shape) <= MAX_GRID or widest > MAX_LEVELS:
            return formula
        rows = np.arange(math.prod(shape))
        places = {n: rows // math.prod(shape[:at]) % shape[at] for at, n in enumerate(levels)}
        active: dict[str, Any] = {}

        def holds(part: Formula) -> Any:
            if isinstance(part, bool):
                return part
            if not isinstance(part, Among | Comparison):
                return (np.all if part.every else np.any)(list(map(holds, part.parts)), axis=0)
            own = _names_of([part])
            table = _truth_table(part, {name: levels[name] for name in own})
            found = table[tuple(places[name] for name in own)]
            for name in own:
                found = found & active[name]
            return found

        for name, condition in self.conditions.items():
            if name in levels:
                active[name] = holds(condition)
        truth = holds(formula)
        return True if truth.all() else formula if truth.any() else False


def _names_of(tests: Iterable[Test]) -> list[str]:
    lists = ([test.name] if isinstance(test, Among) else test.names for test in tests)
    return list(dict.fromkeys(name for names in lists for name in names))


def _reach(parameter: Parameter) -> tuple[float, float]:
    """The least and the greatest number that any run may give to a parameter."""
    if isinstance(parameter, Choice):
        numbers: Sequence[Any] = parameter.values
        return min(numbers), max(numbers)
    return parameter.limits or parameter.bounds


def _telling_values(name: str, parameter: Parameter, tests: list[Test]) -> Sequence[Any]:
    """Values that bring about every outcome of the tests; none if no short list is sure to."""
    if isinstance(parameter, Choice):
        return parameter.values
    low, high = _reach(parameter)
    own = [test.threshold for test in tests if isinstance(test, Comparison) and name in test.names]
    if None in own:
        listable = isinstance(parameter, Int) and high - low < MAX_LEVELS
        return range(int(low), int(high) + 1) if listable else []
    cuts = sorted({low, high, *(each[1] for each in own if each and low < each[1] < high)})
    if isinstance(parameter, Int):
        near = {math.floor(cut) + step for cut in cuts for step in (-1, 0, 1)}
        return [value for value in near if low <= value <= high]
    return cuts + [(a + b) / 2 for a, b in pairwise(cuts)]


def _truth_table(test: Test, levels: Mapping[str, Sequence[Any]]) -> Any:
    """Whether the test holds, with an axis for the values of each of its parameters."""
    if isinstance(test, Among):
        return np.array([value in test.values for value in levels[test.name]])
    table = np.empty([len(values) for values in levels.values()], dtype=bool)
    for index in np.ndindex(table.shape):
        box = {name: (levels[name][at],) * 2 for name, at in zip(levels, index, strict=True)}
        table[index] = test.verdict(box)
    return table

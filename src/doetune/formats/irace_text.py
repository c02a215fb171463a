"""A space as an irace parameter file."""

import json
import math
import re
import shlex
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from doetune.errors import SpecError, located
from doetune.formats.study_text import Flags, spellings
from doetune.runs import Value
from doetune.space import Choice, Int, Real, Space
from doetune.space.arithmetic import Expression, infix
from doetune.space.logic import Among, Formula, Test, written
from doetune.space.parameters import MAX_DIGITS
from doetune.space.rules import Rules
from doetune.text import some, spell

MAX_INTEGER = 2**31 - 2
_R_WORDS = {"//": "%/%", "%": "%%", "**": "^", "min": "pmin", "max": "pmax", "ceil": "ceiling"}
_RESERVED = re.compile(
    "if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_[a-z]+_)?"
)
_INSTEAD = 'The format "study" can hold it.'


def irace_text(space: Space, flags: Flags) -> tuple[list[str], list[str]]:
    """What the format loses, and the lines of the file."""
    writer = _Writer(space, flags)
    lines = writer.lines()
    return writer.losses, lines


class _Writer:
    def __init__(self, space: Space, flags: Flags) -> None:
        self.space, self.flags = space, flags
        self.losses: list[str] = []
        self.names = _r_names(space)
        # irace knows each value of a choice by the text that it hands to the shell.
        self.words: dict[str, dict[Value, str]] = {}
        for name, parameter in space.items():
            if isinstance(parameter, Choice):
                with located(f"Parameter {name!r}"):
                    self.words[name] = _words(parameter, flags.get(name))

    def lines(self) -> list[str]:
        space, rules = self.space, Rules(self.space, self.space)
        defaults = [f"{n} = {spell(each.default)}" for n, each in space.items() if each.has_default]
        if defaults:
            self.losses.append(
                f"irace takes defaults from a configurationsFile. They are: {', '.join(defaults)}."
            )
        if renamed := [f"{old} is {new}" for old, new in self.names.items() if old != new]:
            self.losses.append(f"Names are changed to suit R: {', '.join(renamed)}.")
        lines = []
        for name in space:
            with located(f"Parameter {name!r}"):
                line = f'{self.names[name]} "{self._switch(name)}" {self._domain(name)}'
            condition = rules.conditions[name]
            lines.append(line if condition is True else f"{line} | {self._formula(condition)}")
        if rules.forbidden:
            lines += ["", "[forbidden]", *map(self._formula, rules.forbidden.values())]
        if reals := {name: each for name, each in space.items() if isinstance(each, Real)}:
            digits = max(map(_digits, reals.values()))
            lines += ["", "[global]", f"digits = {digits}"]
            if finer := [name for name, each in reals.items() if each.digits not in (None, digits)]:
                self.losses.append(f"All reals get {digits} decimal places, also {some(finer)}.")
        return lines

    def _switch(self, name: str) -> str:
        flag = self.flags.get(name, f"--{name} ")
        if not isinstance(flag, str):
            return ""
        *before, joined = re.split(r"\s+", flag.lstrip())
        return " ".join([*map(_quoted, before), joined and _quoted(joined)])

    def _domain(self, name: str) -> str:
        parameter = self.space[name]
        if isinstance(parameter, Choice):
            words, ordered = list(self.words[name].values()), parameter.ordered
            if ordered and (numbers := _numbers(words)) != sorted(numbers):
                if numbers == sorted(numbers, reverse=True):
                    words.reverse()
                else:
                    ordered = False
                    self.losses.append(f"{name} loses its order, which is not that of its numbers.")
            listed = ", ".join(f'"{word}"' for word in words)
            return f"{'o' if ordered else 'c'} ({listed})"
        scale = ",log" if parameter.log else ""
        if isinstance(parameter, Int):
            if max(-parameter.low, parameter.high) > MAX_INTEGER:
                raise SpecError(f"irace's integers end at ±{MAX_INTEGER}. {_INSTEAD}")
            return f"i{scale} ({parameter.low}, {parameter.high})"
        low, high = _bounds(parameter)
        if (float(low), float(high)) != parameter.bounds:
            self.losses.append(f"The bounds of {name} are rounded inwards to {MAX_DIGITS} places.")
        return f"r{scale} ({low:f}, {high:f})"

    def _formula(self, formula: Formula) -> str:
        # As no test is negated, an NA from an inactive parameter acts as FALSE, in R as in doetune.
        return written(formula, self._test, "&", "|")

    def _test(self, test: Test) -> str:
        if isinstance(test, Among):
            words = [_r_text(self.words[test.name][value]) for value in test.values]
            listed = f"%in% c({', '.join(words)})" if len(words) > 1 else f"== {words[0]}"
            return f"{self.names[test.name]} {listed}"
        text = f"{self._side(test.left)} {test.sign} {self._side(test.right)}"
        if " ^ " not in text:
            return text
        # In R, 1 ^ NA and NA ^ 0 are 1.
        return f"({' & '.join([*(f'!is.na({self.names[n]})' for n in test.names), text])})"

    def _side(self, side: Expression) -> str:
        if isinstance(side, str) and side not in self.words:
            return self.names[side]
        text = infix(side, self._number, _R_WORDS)
        # As in doetune, 0.1 + 0.2 must not exceed 0.3.
        return f"signif({text}, 12)" if isinstance(side, tuple) and not self._whole(side) else text

    def _whole(self, side: Expression) -> bool:
        if isinstance(side, tuple):
            return side[0] != "/" and all(map(self._whole, side[1]))
        if isinstance(side, str) and side in self.words:
            return all(isinstance(value, int) for value in self.words[side])
        return isinstance(self.space[side], Int) if isinstance(side, str) else isinstance(side, int)

    def _number(self, name: str) -> str:
        """A parameter as a double: R's choices are texts, and its integers overflow."""
        words, known_as = self.words.get(name, {}), self.names[name]
        if isinstance(self.space[name], Real):
            return known_as
        if all(word == repr(value) for value, word in words.items()):
            return f"as.numeric({known_as})"
        numbers = ", ".join(repr(float(value or 0)).replace("inf", "Inf") for value in words)
        return f"c({numbers})[match({known_as}, c({', '.join(map(_r_text, words.values()))}))]"


def _r_names(space: Space) -> dict[str, str]:
    """Names that R can read. The solver never sees them, since it gets the switches."""

    def fits(name: str) -> bool:
        return name[0].isalpha() and not _RESERVED.fullmatch(name)

    names: dict[str, str] = {}
    for name in space:
        new = re.sub(r"[^\w.]", "_", name, flags=re.ASCII)
        new = new if fits(new) else f"p_{new}"
        while new != name and (new in space or new in names.values()):
            new += "_"
        names[name] = new
    return names


def _quoted(argument: str) -> str:
    """One argument as a shell must get it, since irace joins its command line without quoting."""
    if found := re.search(r'["#|\x00-\x1f]', argument):
        raise SpecError(f"irace cannot read the {found[0]!r} in {argument!r}. {_INSTEAD}")
    # R would take a bare NA for an inactive parameter.
    return "'NA'" if argument == "NA" else shlex.quote(argument).replace("'\"'\"'", r"'\''")


def _words(choice: Choice, flag: str | Mapping[str, str] | None) -> dict[Value, str]:
    words: dict[Value, str] = {}
    for value, text in zip(choice.values, spellings(choice, flag), strict=True):
        arguments = shlex.split(flag[text]) if isinstance(flag, Mapping) else [text]
        word = " ".join(map(_quoted, arguments))
        # Values that share a flag must still differ for irace; the shell drops the padding.
        while word in words.values():
            word += " "
        words[value] = word
    return words


def _numbers(words: list[str]) -> list[float]:
    """The words as numbers if they all are, else an empty list."""
    try:
        return [float(word) for word in words]
    except ValueError:
        return []


def _r_text(word: str) -> str:
    return json.dumps(word, ensure_ascii=False)


def _bounds(real: Real) -> tuple[Decimal, Decimal]:
    """The bounds in at most 15 decimal places, if that costs only the noise of arithmetic."""
    bounds = []
    for bound, inwards in zip(real.bounds, (ROUND_CEILING, ROUND_FLOOR), strict=True):
        exact = Decimal(repr(bound))
        short = exact.scaleb(MAX_DIGITS).to_integral_value(inwards).scaleb(-MAX_DIGITS)
        if abs(short - exact) > 1e-9 * min(real.high - real.low, bound if real.log else math.inf):
            raise SpecError(
                f"irace keeps {MAX_DIGITS} decimal places, which would move the bound {bound}. "
                'The formats "study" and "pcs" can hold it.'
            )
        bounds.append(short.normalize())
    return bounds[0], bounds[1]


def _digits(real: Real) -> int:
    """Decimal places that keep both bounds, and resolve 1e-4 of the range or of a log's values."""
    span = min(real.high - real.low, real.low if real.log else math.inf)
    places = [len(f"{bound:f}".partition(".")[2]) for bound in _bounds(real)]
    wanted = max(4, 4 - math.floor(math.log10(span))) if real.digits is None else real.digits
    return min(max(1, wanted, *places), MAX_DIGITS)

"""Factorial designs, and the two-level designs that screen factors with a part of one."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from doetune.checks import whole
from doetune.designs.fractions import (
    Fraction,
    best_fraction,
    fraction_sizes,
    full_factorial,
    smallest_fraction,
)
from doetune.designs.hadamard import plackett_burman, plackett_burman_sizes
from doetune.designs.plan import MAX_RUNS, Crossing, Plan, Request, check_size
from doetune.designs.quality import Quality
from doetune.errors import SpecError, suggest
from doetune.space import Choice, Int, Space
from doetune.space.coding import code, distinct_allowed, even_levels, settle, uncode
from doetune.space.parameters import Floats
from doetune.space.terms import polynomial
from doetune.text import counted
lazy from doetune.designs.optimal import min_run_res5

DEFAULT_RESOLUTION = 4
# Below this many factors the regular fraction of resolution V is as small, or nearly.
FEWEST_MIN_RUN_FACTORS = 6


def factorial(request: Request) -> Plan:
    space = request.space
    counts = _level_counts(request)
    crossing = Crossing(request, list(counts))
    check_size(crossing.count * prod(counts.values()))
    levels = [_levels(space, name, count) for name, count in counts.items()]
    full = crossing.rows(full_factorial(levels))
    rows = distinct_allowed(space, full)
    middles = distinct_allowed(space, crossing.centre(1)) if request.centre else rows[:0]
    if not len(rows) or (request.centre and not len(middles)):
        raise SpecError(
            f"Every {'centre ' if len(rows) else ''}run of this factorial is forbidden. Use "
            'kind="optimal", which keeps to the allowed region.'
        )
    check_size(len(middles) * (request.centre or 0))
    centre = np.repeat(middles, request.centre or 0, axis=0)
    names = tuple(name for name in [*counts, *crossing.outer] if space[name].count > 1)
    regular = len(rows) == len(full) == 2 ** len(names)
    lost = f"It leaves out {counted(len(full) - len(rows), 'forbidden or repeated combination')}."
    notes = (lost,) if len(rows) < len(full) else ()
    if request.runs is not None:
        sizes = range(len(rows), MAX_RUNS + 1, len(rows))
        runs = Crossing(request, list(space)).pick(sizes, 'kind="fractional" takes fewer.')
        rows = np.tile(rows, (runs // len(rows), 1))
    models = ("quadratic",) * (max(counts.values(), default=2) > 2) + ("2fi", "linear")
    return Plan(rows, centre, models, Fraction(len(names)) if regular else None, names, notes=notes)


def _level_counts(request: Request) -> dict[str, int]:
    """For each numeric factor, the levels asked for, or else as many as the model needs."""
    space, given = request.space, request.levels
    numeric = [name for name, parameter in space.items() if not isinstance(parameter, Choice)]
    terms = request.model.terms if request.model else ()
    counts = {name: 1 + max([1, *(term.count(name) for term in terms)]) for name in numeric}
    if isinstance(given, Mapping):
        for name, count in given.items():
            if name not in numeric:
                raise SpecError(f"levels: {name!r} is no numeric factor. {suggest(name, numeric)}")
            counts[name] = whole(count, f"The levels of {name!r}", 2)
    elif given is not None:
        counts = dict.fromkeys(numeric, whole(given, "levels", 2))
    return {name: int(min(count, space[name].count)) for name, count in counts.items()}


def _levels(space: Space, name: str, count: int) -> Floats:
    """Evenly spaced levels, moved apart where they would round to the same integer."""
    parameter = space[name]
    if not isinstance(parameter, Int):
        return even_levels(count)
    steps = np.arange(count)
    values = np.floor(uncode(parameter, even_levels(count)) + 0.5 + 1e-9)
    return code(parameter, np.maximum.accumulate(values - steps) + steps)


def _two_level(request: Request) -> Crossing:
    """Every factor that two levels can stand for, crossed with the choices of more values."""
    space = request.space
    inner = [name for name, p in space.items() if not isinstance(p, Choice) or p.count == 2]
    if not inner:
        raise SpecError(
            f'kind="{request.kind}" needs a numeric factor or a choice of two values. For choices '
            'of more values use kind="factorial", or kind="optimal" for fewer runs.'
        )
    return Crossing(request, inner)


def _plan(crossing: Crossing, design: Floats, models: tuple[str, ...]) -> Plan:
    centre = crossing.centre(crossing.request.centre or 0)
    return Plan(crossing.rows(design), centre, models, notes=crossing.notes)


def _estimates(crossing: Crossing, design: Floats) -> bool:
    """Whether a design is large enough for the model asked for, or else for the main effects."""
    model = crossing.request.model or polynomial(crossing.request.space, "linear")
    rows = np.vstack([crossing.rows(design), crossing.centre(crossing.request.centre or 0)])
    return len(rows) >= len(model.parts) and not Quality(model, settle(model.space, rows)).aliased


def fractional(request: Request) -> Plan:
    crossing = _two_level(request)
    names, resolution = list(crossing.inner), request.resolution
    sizes = fraction_sizes(len(names))
    if request.generators is not None:
        if request.runs is not None or resolution is not None:
            raise SpecError("generators fix the runs and the resolution. Give only one of them.")
        fraction, names = _read_generators(request.space, names, request.generators)
        crossing = Crossing(request, names)
    elif request.runs is not None:
        fewest = smallest_fraction(len(names), resolution or 3).runs
        note = f"That is for resolution {resolution}." if resolution else ""
        note += " Add replicates for more." * (request.runs > sizes[-1] * crossing.count)
        runs = crossing.pick([size for size in sizes if size >= fewest], note.strip())
        fraction = best_fraction(len(names), runs)
    else:
        first = smallest_fraction(
            len(names), resolution or (3 if request.model else DEFAULT_RESOLUTION)
        )
        larger = (best_fraction(len(names), size) for size in sizes if size >= first.runs)
        fraction = next((each for each in larger if _estimates(crossing, each.matrix())), first)
    centre = crossing.centre(request.centre or 0)
    rows = crossing.rows(fraction.matrix())
    notes = crossing.notes
    if fraction.generators and any(request.space[name].when for name in names):
        notes += ("Its resolution is that of the pattern before conditions switch factors off.",)
    return Plan(rows, centre, ("2fi", "linear"), fraction, tuple(names), notes=notes)


def _read_generators(
    space: Space, names: list[str], texts: Sequence[str]
) -> tuple[Fraction, list[str]]:
    """The fraction that texts such as ``"D = A:B:C"`` define, and its factors in its order."""
    words: dict[str, tuple[str, ...]] = {}
    for text in texts if isinstance(texts, list | tuple) else [texts]:
        name, sign, product = (part.strip() for part in str(text).partition("="))
        if not sign or name not in names or name in words:
            raise SpecError(
                f'The generator {text!r} must read like "D = A:B:C", and define a factor of two '
                "levels that no other generator defines."
            )
        words[name] = polynomial(space, [product]).terms[-1]
    basic = [name for name in names if name not in words]
    check_size(2 ** len(basic))
    for name, word in words.items():
        if not 2 <= len(word) == len(set(word) & set(basic)):
            raise SpecError(f"{name!r} must be a product of two or more of: {', '.join(basic)}.")
    generators = tuple(sum(1 << basic.index(name) for name in word) for word in words.values())
    if len(set(generators)) < len(generators):
        raise SpecError("Two generators have the same product. Give each factor its own.")
    return Fraction(len(basic), generators), [*basic, *words]


def screening(request: Request) -> Plan:
    """The Plackett-Burman design."""
    crossing = _two_level(request)
    factors = len(crossing.inner)
    sizes = plackett_burman_sizes(factors)
    if request.runs is not None:
        sizes = [crossing.pick(sizes)]
    else:
        fewest = len(request.model.parts) if request.model else 0
        enough = [size for size in sizes if size * crossing.count >= fewest]
        fits = (size for size in enough[:8] if _estimates(crossing, plackett_burman(factors, size)))
        sizes = [next(fits, sizes[0])]
    return _plan(crossing, plackett_burman(factors, sizes[0]), ("linear",))


def min_run_size(factors: int) -> int:
    """A run for each coefficient up to two-factor interactions, and an even number in all."""
    if factors < FEWEST_MIN_RUN_FACTORS:
        return smallest_fraction(factors, 5).runs
    return (2 + factors * (factors + 1) // 2) // 2 * 2


def min_run_core(factors: int, rng: np.random.Generator) -> Floats:
    if factors < FEWEST_MIN_RUN_FACTORS:
        return smallest_fraction(factors, 5).matrix()
    return min_run_res5(factors, rng)


def min_run(request: Request) -> Plan:
    crossing = _two_level(request)
    size = min_run_size(len(crossing.inner))
    if request.runs is not None:
        crossing.pick([size])
    check_size(size * crossing.count)
    return _plan(crossing, min_run_core(len(crossing.inner), request.rng), ("2fi",))

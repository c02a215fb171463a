"""The classical designs that see curvature: composite, Box-Behnken and definitive screening."""

from collections.abc import Callable, Sequence
from functools import partial
from math import sqrt

import numpy as np

from doetune.checks import finite
from doetune.designs.fractions import Fraction, best_fraction, fraction_sizes, smallest_fraction
from doetune.designs.hadamard import (
    definitive,
    definitive_sizes,
    plackett_burman,
    plackett_burman_sizes,
)
from doetune.designs.plan import Crossing, Plan, Request, check_size
from doetune.designs.quality import Quality
from doetune.designs.second_order import box_behnken, composite, rotatable_alpha
from doetune.designs.two_level_kinds import min_run_core, min_run_size
from doetune.errors import SpecError, suggest
from doetune.space import Choice, Int, Real, Space
from doetune.space.coding import code, coded_limits, has_middle, settle, uncode
from doetune.space.parameters import Floats
from doetune.space.terms import polynomial
from doetune.text import number

CORES = ("factorial", "fractional", "plackett-burman", "min-run-res5")
AXIALS = ("circumscribed", "face-centred", "inscribed")
ALPHAS = ("rotatable", "spherical")
# Beyond this, a regular core of resolution V has 256 runs or more, where 80 would do.
MOST_REGULAR_FACTORS = 11
MOST_FACTORS = 50
# The most centre runs that make up a number of runs; beyond that they would be wasted.
MOST_FILLING = 40


def _numeric(request: Request, fewest: int, otherwise: str) -> Crossing:
    """The factors with a middle, crossed with all others."""
    inner = has_middle(request.space)
    if not fewest <= len(inner) <= MOST_FACTORS:
        other = otherwise if len(inner) < fewest else 'kind="definitive" to screen them first'
        raise SpecError(
            f'kind="{request.kind}" takes {fewest} to {MOST_FACTORS} numeric factors of three or '
            f"more values, not {len(inner)}. Use {other}."
        )
    return Crossing(request, inner)


def _share(crossing: Crossing, sizes: Sequence[int], fewest: int = 1) -> tuple[int, int]:
    """The largest of `sizes` that fits the runs asked for, and the centre runs that fill it up."""
    request = crossing.request
    given = [] if request.centre is None else [request.centre]
    options = {
        size * request.replicates + centre: (size, centre)
        for size in sorted(sizes)
        for centre in given or range(fewest, min(size, MOST_FILLING) + 1)
    }
    return options[crossing.pick(list(options), "That counts centre runs and replicates.")]


def _centre(request: Request, default: int) -> int:
    return default if request.centre is None else request.centre


def central_composite(request: Request) -> Plan:
    crossing = _numeric(request, 1, 'kind="factorial"')
    factors = len(crossing.inner)
    _check_axial(request)
    cores = _cores(request, factors)
    size, centre = next(iter(cores)) + 2 * factors, _centre(request, 4)
    if request.runs is not None:
        size, centre = _share(crossing, [runs + 2 * factors for runs in cores])
    check_size(size * crossing.count)
    core = cores[size - 2 * factors]()
    alpha = _alphas(crossing, len(core))
    if request.axial == "inscribed":
        design = composite(_inscribed(crossing, core, float(alpha[0])))
    else:
        design = composite(core, alpha)
    spread = " to ".join(dict.fromkeys([number(alpha.min()), number(alpha.max())]))
    notes = [f"Its core has {len(core)} runs, and alpha is {spread}.", *crossing.notes]
    if outside := [n for n, own in zip(crossing.inner, design.T, strict=True) if own.max() > 1]:
        notes.append(f"Axial runs lie outside the range of {', '.join(outside)}.")
    halves = np.tile(np.arange(size) >= len(core), crossing.count).astype(np.intp)
    return Plan(
        crossing.rows(design),
        crossing.centre(centre),
        ("quadratic",),
        blocks=halves if request.blocks == 2 else None,
        notes=tuple(notes),
    )


def _cores(request: Request, factors: int) -> dict[int, Callable[[], Floats]]:
    """How to make each core that the request admits, by its runs. The default comes first."""
    core = request.core
    if core is not None and core not in CORES:
        raise SpecError(f"core {core!r} is no two-level design. {suggest(core, CORES)}")
    if request.resolution is not None and core not in (None, "fractional"):
        raise SpecError(f'resolution goes with core="fractional", not with core="{core}".')
    if core == "factorial":
        return {2**factors: Fraction(factors).matrix}
    if core == "plackett-burman":
        sizes = [runs for runs in plackett_burman_sizes(factors) if runs > factors**2 / 2 - factors]
        plain = Space({f"x{at}": Real(-1, 1) for at in range(factors)})
        model = polynomial(plain, "quadratic")
        while sizes and Quality(model, composite(plackett_burman(factors, sizes[0]), 1, 1)).aliased:
            sizes.pop(0)
        if not sizes:
            raise SpecError(f'No such core serves {factors} factors. Use core="min-run-res5".')
        return {runs: partial(plackett_burman, factors, runs) for runs in sizes}
    smallest: dict[int, Callable[[], Floats]] = {
        min_run_size(factors): partial(min_run_core, factors, request.rng)
    }
    either = core is None and request.resolution is None
    if core == "min-run-res5" or (either and factors > MOST_REGULAR_FACTORS and not request.runs):
        return smallest
    fewest = smallest_fraction(factors, request.resolution or 5).runs
    regular: dict[int, Callable[[], Floats]] = {
        runs: partial(_regular_core, factors, runs)
        for runs in fraction_sizes(factors)
        if runs >= fewest
    }
    return regular | smallest if either else regular


def _regular_core(factors: int, runs: int) -> Floats:
    return best_fraction(factors, runs).matrix()


def _check_axial(request: Request) -> None:
    alpha, axial = request.alpha, request.axial
    if axial is not None and axial not in AXIALS:
        raise SpecError(f"axial {axial!r} is unknown. {suggest(axial, AXIALS)}")
    if isinstance(alpha, str) and alpha not in ALPHAS:
        raise SpecError(f"alpha {alpha!r} is unknown. {suggest(alpha, ALPHAS)} Or give a number.")
    if alpha is None:
        return
    if axial == "face-centred" and alpha != 1:
        raise SpecError(f"A face-centred design has alpha 1, not {alpha!r}. Give only one of them.")
    fewest = 1 if axial == "inscribed" else 0.1
    if not isinstance(alpha, str) and not fewest <= finite(alpha, "alpha") <= 10:
        raise SpecError(f"alpha must lie from {fewest} to 10, not {alpha!r}.")


def _alphas(crossing: Crossing, core_runs: int) -> Floats:
    """Each factor's axial distance: as asked, or as near to rotatable as its limits allow."""
    request, factors = crossing.request, len(crossing.inner)
    if request.axial == "face-centred":
        return np.ones(factors)
    if request.alpha is None or isinstance(request.alpha, str):
        alpha = sqrt(factors) if request.alpha == "spherical" else rotatable_alpha(core_runs)
    else:
        alpha = float(request.alpha)
    if request.axial == "inscribed":
        return np.full(factors, alpha)
    asked = request.alpha is not None or request.axial is not None
    reach = np.empty(factors)
    for at, name in enumerate(crossing.inner):
        parameter = request.space[name]
        assert not isinstance(parameter, Choice)
        low, high = coded_limits(parameter)
        reach[at] = np.inf if asked and parameter.limits is None else min(-low, high)
    if request.alpha is not None and alpha > reach.min() + 1e-9:
        raise SpecError(
            f"alpha {number(alpha)} would take {crossing.inner[int(reach.argmin())]!r} beyond its "
            f"limits. Use an alpha of at most {np.floor(reach.min() * 1000 + 1e-6) / 1000:g}, or "
            'axial="inscribed", or wider limits.'
        )
    return np.minimum(alpha, reach)


def _inscribed(crossing: Crossing, core: Floats, alpha: float) -> Floats:
    """The shrunken core, in which an integer stays at least a step from its centre."""
    shrunk = core / alpha
    for at, name in enumerate(crossing.inner):
        if isinstance(parameter := crossing.request.space[name], Int):
            middle = settle(
                Space({name: Int(*parameter.bounds, log=parameter.log)}), np.zeros((1, 1))
            )
            low, high = code(parameter, np.rint(uncode(parameter, middle[0])) + np.array([-1, 1]))
            shrunk[:, at] = np.where(core[:, at] < 0, min(low, -1 / alpha), max(high, 1 / alpha))
    return shrunk


def edges(request: Request) -> Plan:
    """The Box-Behnken design."""
    other = "ccd" if has_middle(request.space) else "factorial"
    crossing = _numeric(request, 3, f'kind="{other}"')
    design, centre = box_behnken(len(crossing.inner)), _centre(request, 3)
    if not centre:
        raise SpecError("A Box-Behnken design needs a centre run to fit squares. Use centre=3.")
    if request.runs is not None:
        centre = _share(crossing, [len(design)])[1]
    rows = crossing.rows(design)
    return Plan(rows, crossing.centre(centre), ("quadratic",), notes=crossing.notes)


def definitive_screening(request: Request) -> Plan:
    """Two-valued factors join in as in Jones and Nachtsheim (2013), with a second centre run."""
    space = request.space
    if not (middled := has_middle(space)):
        raise SpecError(
            'kind="definitive" needs a numeric factor of three or more values. Use '
            'kind="fractional" or kind="factorial".'
        )
    pairs = [name for name, parameter in space.items() if parameter.count == 2]
    crossing = Crossing(request, middled + pairs)
    factors = len(crossing.inner)
    sizes, fewest = definitive_sizes(factors), 2 if pairs else 1
    if request.runs is not None:
        size, centre = _share(crossing, sizes, fewest)
    else:
        # From 12 runs up, the design fits a full quadratic in any three factors.
        size, centre = max(sizes[0], 12), _centre(request, fewest)
    design = definitive(factors, size)
    for at in range(len(middled), factors):
        design[[at, at + size // 2], at] = 1, -1
    rows = crossing.rows(design)
    return Plan(rows, crossing.centre(centre), ("squares", "linear"), notes=crossing.notes)

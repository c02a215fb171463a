"""`design`: from a space and a kind of design to the runs to make."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import comb, gcd

import numpy as np
from numpy.typing import NDArray

from doetune.checks import whole
from doetune.designs import curved_kinds, searched_kinds, two_level_kinds
from doetune.designs.blocking import balanced_blocks, confounded_blocks
from doetune.designs.plan import Plan, Request, check_size
from doetune.designs.quality import Quality
from doetune.designs.result import Design
from doetune.errors import SpecError, located, suggest
from doetune.space import Space
from doetune.space.cells import as_table, coded_rows
from doetune.space.coding import allowed, has_middle, settle, to_configs
from doetune.space.parameters import Floats
from doetune.space.terms import Model, Polynomial, polynomial
from doetune.text import counted, some

__all__ = ["KINDS", "Design", "design"]

MAX_BLOCKS = 1000
# What builds each kind, and the options that only some kinds take.
KINDS: dict[str, tuple[Callable[[Request], Plan], tuple[str, ...]]] = {
    "factorial": (two_level_kinds.factorial, ("levels",)),
    "fractional": (two_level_kinds.fractional, ("resolution", "generators")),
    "plackett-burman": (two_level_kinds.screening, ()),
    "definitive": (curved_kinds.definitive_screening, ()),
    "min-run-res5": (two_level_kinds.min_run, ()),
    "ccd": (curved_kinds.central_composite, ("core", "resolution", "alpha", "axial")),
    "box-behnken": (curved_kinds.edges, ()),
    "optimal": (searched_kinds.optimal, ("criterion", "existing")),
    "space-filling": (searched_kinds.space_filling, ()),
}


def design(
    space: Space,
    kind: str,
    *,
    runs: int | None = None,
    model: Model | None = None,
    seed: int = 1,
    replicates: int = 1,
    centre: int | None = None,
    blocks: int = 1,
    randomize: bool = True,
    levels: int | Mapping[str, int] | None = None,
    resolution: int | None = None,
    generators: Sequence[str] | None = None,
    core: str | None = None,
    alpha: float | str | None = None,
    axial: str | None = None,
    criterion: str | None = None,
    existing: object = None,
) -> Design:
    """Choose the runs of an experiment.

    Parameters
    ----------
    kind
        "factorial", "fractional", "plackett-burman", "definitive", "min-run-res5", "ccd",
        "box-behnken", "optimal" or "space-filling".
    runs
        The size before `replicates` and `centre` add to it. For "ccd", "box-behnken" and
        "definitive", of which centre runs are a part, it is the size of the whole table.
    model
        A name or a list of terms, which the design must be able to estimate.
    replicates, centre
        How often each run is made, and how many centre runs there are besides. A design that is
        repeated for each combination of some choices has `centre` of them in each.
    blocks
        Blocks hold whole replicates if they can, and otherwise parts of one.
    randomize
        Whether to shuffle the runs within each block.
    levels
        For "factorial", how many levels all numeric factors have, or each by its name.
    resolution, generators
        For "fractional", the least resolution, or generators such as ``["D = A:B:C"]``.
    core, alpha, axial
        For "ccd": a two-level kind; a number, "rotatable" or "spherical"; and "circumscribed",
        "face-centred" or "inscribed". Without the last two, axial runs leave a range only as far
        as its `limits` allow.
    criterion, existing
        For "optimal": "D" or "I", and a table of runs already made, to which `runs` are added.
    """
    _check(space, kind, randomize)
    options = {
        "levels": levels,
        "resolution": resolution,
        "generators": generators,
        "core": core,
        "alpha": alpha,
        "axial": axial,
        "criterion": criterion,
        "existing": existing,
    }
    for option, value in options.items():
        if value is not None and option not in KINDS[kind][1]:
            kinds = " or ".join(f'"{name}"' for name, (_, own) in KINDS.items() if option in own)
            raise SpecError(f'{option} goes with kind={kinds}, not with kind="{kind}".')
    replicates, blocks = whole(replicates, "replicates", 1), whole(blocks, "blocks", 1)
    if blocks > MAX_BLOCKS:
        raise SpecError(f"A design has at most {MAX_BLOCKS:,} blocks, not {blocks:,}.")
    if blocks > 1 and "block" in space:
        raise SpecError("The table's column of blocks is called 'block'. Rename that factor.")
    with located("existing"):
        table = as_table([] if existing is None else existing, "It")
        made = coded_rows(space, table) if len(table) else None
    request = Request(
        space=space,
        kind=kind,
        rng=np.random.default_rng(whole(seed, "seed", 0)),
        runs=None if runs is None else whole(runs, "runs", 1),
        model=None if model is None else polynomial(space, model),
        replicates=replicates,
        centre=None if centre is None else whole(centre, "centre", 0),
        blocks=blocks // gcd(blocks, replicates),
        levels=levels,
        resolution=None if resolution is None else whole(resolution, "resolution", 3),
        generators=generators,
        core=core,
        alpha=alpha,
        axial=axial,
        criterion=criterion,
        existing=made,
    )
    if request.model is not None and len(request.model.terms) == 1:
        raise SpecError('The model has no terms. Name one, such as "linear", or list some.')
    check_size(max(request.runs or 0, request.centre or 0, replicates))
    return _finish(request, KINDS[kind][0](request), blocks, randomize)


def _check(space: Space, kind: str, randomize: bool) -> None:
    if not isinstance(space, Space):
        raise SpecError(f"space must be a dt.Space, not {space!r}.")
    if not isinstance(kind, str) or kind not in KINDS:
        raise SpecError(f"kind {kind!r} is unknown. {suggest(kind, KINDS)}")
    if not isinstance(randomize, bool | np.bool_):
        raise SpecError(f"randomize must be True or False, not {randomize!r}.")
    if all(parameter.count == 1 for parameter in space.values()):
        raise SpecError("Every factor has only one value. Give one a range or a second value.")


def _finish(request: Request, plan: Plan, blocks: int, randomize: bool) -> Design:
    """Replicate, block and order the runs, for the largest model that they can estimate."""
    check_size(len(plan.rows) * request.replicates + len(plan.centre))
    once, centre = _runnable(request, plan.rows), _runnable(request, plan.centre)
    if request.blocks > len(once):
        raise SpecError(f"{counted(len(once), 'run')} cannot fill {request.blocks} blocks.")
    rows = np.vstack([np.tile(once, (request.replicates, 1)), centre])
    for model, last in _models(request, plan, len(rows)):
        labels = _labels(request, plan, model, np.vstack([once, centre]), blocks)
        shuffled = request.rng.permutation(len(rows)) if randomize else np.arange(len(rows))
        order = shuffled[np.argsort(labels[shuffled], kind="stable")]
        result = Design(
            space=request.space,
            kind=request.kind,
            model=model,
            rows=rows[order],
            blocks=labels[order] + 1 if blocks > 1 else None,
            existing=request.existing,
            fraction=plan.fraction,
            fraction_factors=plan.names,
            notes=plan.notes,
        )
        if request.kind == "space-filling" and request.model is None:
            return result
        quality = result.quality()
        if not quality.aliased and (quality.residual_df or last or request.kind == "definitive"):
            return result
    raise SpecError(_why_not(request, quality))


def _runnable(request: Request, rows: Floats) -> Floats:
    space = request.space
    # Rows with inactive factors are settled already.
    rows = rows if np.isnan(rows).any() else settle(space, rows)
    if len(banned := rows[~allowed(space, rows)]):
        searched = request.kind in ("optimal", "space-filling")
        remedy = "Use centre=0." if searched else 'kind="optimal" keeps to the allowed region.'
        raise SpecError(
            f'With kind="{request.kind}", {counted(len(banned), "run")} would be forbidden, such '
            f"as {to_configs(space, banned[:1])[0]}. {remedy}"
        )
    return rows


def _models(request: Request, plan: Plan, runs: int) -> Iterator[tuple[Polynomial, bool]]:
    """The models to try, and whether each is the last."""
    space = request.space
    if request.model is not None:
        yield request.model, True
        return
    linear = polynomial(space, "linear")
    for name in plan.models[:-1]:
        if name == "squares":
            yield Polynomial(space, (*linear.terms, *((n, n) for n in has_middle(space)))), False
        elif comb(len(linear.parts), 2) < min(runs, 1500) or len(linear.terms) <= 3:
            yield polynomial(space, name), False
    yield polynomial(space, plan.models[-1]), True


def _labels(
    request: Request, plan: Plan, model: Polynomial, rows: Floats, blocks: int
) -> NDArray[np.intp]:
    """The block of each replicate's runs and then of the centre runs, given one of each."""
    parts, size = request.blocks, len(plan.rows)
    spare = np.arange(len(plan.centre)) % blocks
    if parts == 1:
        within = np.zeros(size, dtype=np.intp)
    elif plan.blocks is not None:
        within = plan.blocks
    elif (confounded := _confounded(request, plan, rows[:size])) is not None:
        within = confounded
    else:
        # Centre runs are dealt evenly, unless there are too few to go round.
        together = len(spare) < blocks and request.replicates == 1
        within = balanced_blocks(model, rows if together else rows[:size], parts, request.rng)
        if together:
            return within
    groups = np.arange(request.replicates) % (blocks // parts)
    return np.append(groups[:, None] * parts + within, spare)


def _confounded(request: Request, plan: Plan, rows: Floats) -> NDArray[np.intp] | None:
    """The blocks of a regular design, unless they cost a term of the model that was asked for."""
    if plan.fraction is None or plan.fraction.runs % request.blocks:
        return None
    labels = np.resize(confounded_blocks(plan.fraction, request.blocks, request.rng), len(rows))
    model = request.model or polynomial(request.space, "linear")
    return None if Quality(model, rows, labels).aliased else labels


def _why_not(request: Request, quality: Quality) -> str:
    space, model = request.space, quality.model
    text = (
        f'With kind="{request.kind}", {counted(len(quality.coded), "run")} cannot estimate '
        f"{some(quality.aliased, 5)}"
    )
    if quality.blocks is not None and not Quality(model, quality.coded).aliased:
        return f"{text} apart from the blocks. Use fewer blocks, more runs or more replicates."
    if space.forbidden or any(parameter.when for parameter in space.values()):
        text += ", given the conditions and forbidden combinations"
    return (
        f"{text}. Use a smaller model or a larger design, or "
        f'kind="optimal" with at least {len(model.parts):,} runs.'
    )

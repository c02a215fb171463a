"""Screening, exploration and exploitation in a row, on one budget."""

from dataclasses import dataclass

from doetune.checks import finite, whole
from doetune.errors import SpecError
from doetune.strategies.paper.convex_search import ConvexSearch, search_the_rest
from doetune.strategies.paper.exploration import explore
from doetune.strategies.paper.ledger import Ledger
from doetune.strategies.paper.paramils import ParamILS
from doetune.strategies.paper.region import Region
from doetune.strategies.paper.screening import screen
from doetune.strategies.paper.script import Context, Script, Scripted
from doetune.strategies.paper.second_order import SecondOrder


@dataclass(frozen=True)
class ThreePhase(Scripted):
    """The method of Gunawan, Lau and Lindawati (2011).

    Parameters
    ----------
    exploitation
        A `ParamILS`, a `ConvexSearch` or a `SecondOrder`. With None the study stops before it.
    screening, exploration
        The shares of the search that these phases may take. An exploration of 0 is skipped.
    delta
        Half the width of a narrowed range, as a share of the whole range.
    alpha
        The level of every test.
    rounds
        The most rounds of exploration.
    """

    exploitation: ParamILS | ConvexSearch | SecondOrder | None = ParamILS()  # noqa: RUF009
    screening: float = 0.25
    exploration: float = 0.25
    delta: float = 0.25
    alpha: float = 0.05
    rounds: int = 5

    def __post_init__(self) -> None:
        if not isinstance(self.exploitation, ParamILS | ConvexSearch | SecondOrder | None):
            raise SpecError(
                "exploitation must be dt.ParamILS(), dt.ConvexSearch(), dt.SecondOrder() or None, "
                f"not {self.exploitation!r}."
            )
        whole(self.rounds, "rounds", least=1)
        shares = [finite(getattr(self, name), name) for name in ("screening", "exploration")]
        if shares[0] <= 0 or shares[1] < 0 or sum(shares) > 1:
            raise SpecError(
                f"screening and exploration are shares that add up to at most 1, not {shares}."
            )
        for name in ("delta", "alpha"):
            if not 0 < finite(getattr(self, name), name) <= 0.5:
                raise SpecError(
                    f"{name} must be above 0 and at most 0.5, not {getattr(self, name)}."
                )

    def script(self, context: Context) -> Script[None]:
        whole_space = Region.whole(context.history.space, context.rng)
        runs = min(round(self.screening * context.budget), context.budget - context.used)
        region = yield from screen(context, whole_space, runs, self.delta, self.alpha)
        if self.exploration and region.describe() != whole_space.describe():
            runs = min(round(self.exploration * context.budget), context.budget - context.used)
            region = yield from explore(
                context, region, runs, self.delta, self.alpha, int(self.rounds)
            )
        context.trace["ranges"] = region.describe()
        if self.exploitation is None and not context.blocks and "screening" in context.trace:
            raise SpecError(
                f"Screening needs at least {context.trace['screening']['corners']} runs besides "
                "those of the default. Raise the budget."
            )
        if self.exploitation is not None:
            ledger = Ledger(context, "exploitation")
            yield from self.exploitation.exploit(context, region, ledger)
            yield from search_the_rest(context, ledger)

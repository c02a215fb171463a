"""Strategies decide what to run next. They never call the target."""

from doetune.errors import SpecError, suggest
from doetune.strategies.adaptive import Adaptive
from doetune.strategies.base import Strategy
from doetune.strategies.random_search import Random

__all__ = ["STRATEGIES", "Adaptive", "Random", "choose_strategy"]

STRATEGIES: dict[str, type[Strategy]] = {Adaptive.name: Adaptive, Random.name: Random}


def choose_strategy(strategy: str | Strategy) -> Strategy:
    """A strategy object, from itself or from its name."""
    if isinstance(strategy, str) and strategy in STRATEGIES:
        return STRATEGIES[strategy]()
    if not isinstance(strategy, str) and type(strategy) in STRATEGIES.values():
        return strategy
    raise SpecError(f"strategy {strategy!r} is unknown. {suggest(strategy, STRATEGIES)}")

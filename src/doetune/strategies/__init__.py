"""Strategies decide what to run next. They never call the target."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from doetune.errors import SpecError, suggest
from doetune.strategies.adaptive import Adaptive
from doetune.strategies.base import Strategy
from doetune.strategies.paper.convex_search import ConvexSearch
from doetune.strategies.paper.paramils import ParamILS
from doetune.strategies.paper.second_order import SecondOrder
from doetune.strategies.paper.three_phase import ThreePhase
from doetune.strategies.random_search import Random

__all__ = ["Adaptive", "ConvexSearch", "ParamILS", "Random", "SecondOrder", "ThreePhase"]

STRATEGIES: dict[str, Any] = {
    "adaptive": Adaptive(),
    "random": Random(),
    "paramils": ParamILS(),
    "rcs": ConvexSearch(),
    "three-phase-paramils": ThreePhase(ParamILS()),
    "three-phase-rcs": ThreePhase(ConvexSearch()),
    "three-phase-rsm": ThreePhase(SecondOrder()),
    "exploration": ThreePhase(None, screening=0.4, exploration=0.6),
    "screening": ThreePhase(None, screening=1, exploration=0),
}


def _options(strategy: Any) -> dict[str, Any]:
    """The options by name, with those of a `ThreePhase`'s last phase among them."""
    own = {each.name: getattr(strategy, each.name) for each in fields(strategy)}
    inner = own.pop("exploitation", None)
    return own | (_options(inner) if is_dataclass(inner) else {})


def build_strategy(name: str, options: dict[str, Any]) -> Strategy:
    """The strategy of that name, with some options changed."""
    if name not in STRATEGIES:
        raise SpecError(f"strategy {name!r} is unknown. {suggest(name, STRATEGIES)}")
    usual = STRATEGIES[name]
    for key in options.keys() - (known := _options(usual)).keys():
        raise SpecError(f"strategy {name!r} has no option {key!r}. {suggest(key, known)}")
    own = {key: value for key, value in options.items() if key in vars(usual)}
    if inner := {key: value for key, value in options.items() if key not in own}:
        own["exploitation"] = replace(usual.exploitation, **inner)
    strategy: Strategy = replace(usual, **own)
    return strategy


def describe_strategy(strategy: str | Strategy) -> dict[str, Any]:
    """The name, and the options that the user set, which build it again.

    Leaving out the rest lets a stored study go on when a release changes the defaults.
    """
    given: Any = build_strategy(strategy, {}) if isinstance(strategy, str) else strategy

    def kind(each: Any) -> tuple[type, type]:
        return type(each), type(getattr(each, "exploitation", None))

    names = [name for name, usual in STRATEGIES.items() if kind(usual) == kind(given)]
    if not names:
        raise SpecError(f"strategy {strategy!r} is unknown. {suggest(strategy, STRATEGIES)}")
    name = names[0] if getattr(given, "exploration", 1) else names[-1]
    usual = _options(STRATEGIES[name])
    return {"name": name, "options": {k: v for k, v in _options(given).items() if v != usual[k]}}

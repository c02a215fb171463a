"""One tuner's answers on one scenario, and what they cost on the test instances."""

import hashlib
import json
from functools import cache
from importlib import import_module

import numpy as np
from algorithms import TEST, TRAIN, scenario
from tuners import seeds, shortcuts

import doetune as dt

RANDOM_SETTINGS, SECOND_LOOK = 61, 8


def study(tuner, version, name, digest, budgets, seed):
    """The answer for each budget and its test cost. The digest ties them to the scenario's code."""
    case, calls = scenario(name), 0

    def target(config, instance, seed):
        nonlocal calls
        calls += 1
        return case.cost(config, instance, seed)

    if tuner in ("adaptive", "paramils", "random"):
        how = {"seed": seed, "strategy": tuner, "progress": False}
        found = ((n, dt.tune(target, case.space, TRAIN, budget=n, **how).best) for n in budgets)
    else:
        module = import_module(f"tuners.{tuner}")
        if module.version() != version:
            raise SystemExit(f"Install {tuner} {version}; this is {module.version()}.")
        shortcuts.install(tuner)
        found = module.tune(case.space, list(TRAIN), target, budgets, seed)
    settings, costs, counted = [], [], 0
    for budget, config in found:
        if calls - counted > budget:
            raise AssertionError(f"{tuner} made {calls - counted} calls on a budget of {budget}.")
        counted = calls
        settings.append(config and [_short(config.get(each)) for each in case.space])
        costs.append(config and test_cost(name, json.dumps(settings[-1]), 1))
    return {"settings": settings, "costs": costs}


def _short(value):
    return float(f"{value:.6g}") if isinstance(value, float) else value


@cache
def test_cost(name, settings, effort):
    """The mean over the test instances. Each setting, and each effort, has seeds of its own."""
    case = scenario(name)
    pairs = zip(case.space, json.loads(settings), strict=True)
    config = {parameter: value for parameter, value in pairs if value is not None}
    fresh = seeds(int.from_bytes(hashlib.sha256(f"{settings}{effort}".encode()).digest()))
    repeats = range(max(effort * case.test_seeds, 1))
    return float(np.mean([case.cost(config, each, next(fresh)) for each in TEST for _ in repeats]))


def typical(name, digest):
    """The test cost of the median random setting."""
    space = scenario(name).space
    drawn = space.decode(space.sample(RANDOM_SETTINGS, np.random.default_rng(0)))
    lists = [json.dumps([config.get(each) for each in space]) for config in drawn]
    return {"typical": float(np.median([test_cost(name, each, 0) for each in lists]))}


def second_look(name, digest, settings):
    """A closer estimate for one of the best settings, free of the luck that put it among them."""
    return {"cost": test_cost(name, settings, SECOND_LOOK)}

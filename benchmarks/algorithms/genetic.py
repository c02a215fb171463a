"""A genetic algorithm assembled from choices of operators, each with parameters of its own.

The cost is the log of the error that a fixed number of evaluations leave.
"""

from collections import namedtuple

import numpy as np
from numba import njit

import doetune as dt
from algorithms.functions import function, value

SPACE = dt.Space(
    {
        "population": dt.Int(4, 60, log=True),
        "selection": dt.Choice(["tournament", "truncation", "uniform"]),
        "tournament": dt.Int(2, 10, when='selection == "tournament"'),
        "truncation": dt.Real(0.05, 0.8, when='selection == "truncation"'),
        "crossover": dt.Choice(["blend", "uniform", "line", "difference"]),
        "crossover_rate": dt.Real(0, 1),
        "blend": dt.Real(0, 1, when='crossover == "blend"'),
        "swap": dt.Real(0.05, 0.5, when='crossover == "uniform"'),
        "overshoot": dt.Real(0, 2, when='crossover == "line"'),
        "weight": dt.Real(0.1, 1.2, when='crossover == "difference"'),
        "mutation": dt.Choice(["gauss", "cauchy", "reset"]),
        "mutation_rate": dt.Real(0.01, 1, log=True),
        "step": dt.Real(0.001, 3, log=True, when='mutation != "reset"'),
        "schedule": dt.Choice(["fixed", "decay", "success"], when='mutation != "reset"'),
        "decay": dt.Real(0.5, 12, when='schedule == "decay"'),
        "success": dt.Real(0.02, 0.6, when='schedule == "success"'),
        "damping": dt.Real(1, 100, log=True, when='schedule == "success"'),
        "replace": dt.Choice(["worst", "parent", "random"]),
        "bounds": dt.Choice(["clip", "redraw"]),
        "restart": dt.Choice([False, True]),
        "patience": dt.Int(10, 500, log=True, when="restart"),
    }
)
TEST_SEEDS = 4
SIZE, EVALUATIONS = 5, 500
# For the compiled code every setting is a float, and a choice is its position among the values.
Settings = namedtuple("Settings", list(SPACE))


def instance(rng):
    return function(rng, SIZE)


def run(config, problem, seed):
    numbers = dict.fromkeys(SPACE, 0.0)
    for name, setting in config.items():
        choice = isinstance(SPACE[name], dt.Choice)
        numbers[name] = float(SPACE[name].values.index(setting) if choice else setting)
    return np.log10(_evolve(Settings(**numbers), *problem, seed) + 1e-9)


@njit(cache=True)
def _select(s, costs):
    if s.selection == 1:
        rank = int(np.random.random() * s.truncation * len(costs))
        return np.argmax(costs == np.partition(costs, rank)[rank])
    pick = np.random.randint(len(costs))
    for _ in range(int(s.tournament) - 1):
        rival = np.random.randint(len(costs))
        pick = rival if costs[rival] < costs[pick] else pick
    return pick


@njit(cache=True)
def _vary(s, child, mate, third, step):
    crossed, along = np.random.random() < s.crossover_rate, np.random.random()
    for at in range(SIZE):
        gap = mate[at] - child[at]
        if crossed and s.crossover == 0:
            child[at] += gap * np.random.uniform(-s.blend, 1 + s.blend)
        elif crossed and s.crossover == 1:
            child[at] += gap * (np.random.random() < s.swap)
        elif crossed and s.crossover == 2:
            child[at] += gap * (along * (1 + 2 * s.overshoot) - s.overshoot)
        elif crossed:
            child[at] += s.weight * (mate[at] - third[at])
        if np.random.random() < s.mutation_rate:
            if s.mutation == 2:
                child[at] = np.random.uniform(-5, 5)
            else:
                child[at] += step * (
                    np.random.standard_cauchy() if s.mutation else np.random.randn()
                )
        if abs(child[at]) > 5:
            child[at] = np.random.uniform(-5, 5) if s.bounds else 5 * np.sign(child[at])


@njit(cache=True)
def _evolve(s, optimum, axes, ripples, seed):
    np.random.seed(seed)
    size = int(s.population)
    members, costs, child = np.empty((size, SIZE)), np.full(size, np.inf), np.empty(SIZE)
    best, born, idle, step = np.inf, 0, 0, s.step
    for _ in range(EVALUATIONS):
        if born < size:
            child[:] = np.random.uniform(-5, 5, SIZE)
            parent = place = born
        else:
            parent = _select(s, costs)
            child[:] = members[parent]
            _vary(s, child, members[_select(s, costs)], members[np.random.randint(size)], step)
            place = (np.argmax(costs), parent, np.random.randint(size))[int(s.replace)]
        cost = value(child, optimum, axes, ripples)
        if s.schedule == 1:
            step *= np.exp(-s.decay / EVALUATIONS)
        elif s.schedule == 2 and born >= size:
            step = min(step * np.exp(((cost < costs[parent]) - s.success) / s.damping), 10)
        if born < size or cost < costs[place]:
            members[place], costs[place] = child, cost
        born, idle, best = born + 1, 0 if cost < best else idle + 1, min(best, cost)
        if s.restart and idle > s.patience + size:
            born, idle, step = 0, 0, s.step
    return best

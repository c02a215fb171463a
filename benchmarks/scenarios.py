"""Simulated targets whose true objective is known. Each is drawn anew from a seed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import doetune as dt

INSTANCES = 40


@dataclass
class Scenario:
    """`truth` is the mean response of a config, up to a constant factor; `optimum` minimises it."""

    space: dt.Space
    target: Callable
    truth: Callable[[dict], float]
    optimum: dict


def noise(kind, seed):
    """A draw with mean 0 and standard deviation 1."""
    rng = np.random.default_rng(seed)
    if kind == "log-normal":
        return (rng.lognormal() - np.exp(0.5)) / np.sqrt((np.e - 1) * np.e)
    return rng.standard_t(3) / np.sqrt(3) if kind == "student" else rng.normal()


def cube(size):
    return {f"x{at}": dt.Real(0, 1) for at in range(size)}


def vector(config, size):
    return np.array([config[f"x{at}"] for at in range(size)])


def named(values):
    return {f"x{at}": float(value) for at, value in enumerate(values)}


def additive(rng, truth, deviation, kind="normal"):
    """A target on instances whose scales span two orders of magnitude."""
    scales = 10 ** rng.uniform(0, 2, INSTANCES)
    return lambda config, instance, seed: (
        scales[instance] * (5 + truth(config) + deviation * noise(kind, seed))
    )


def bowl(rng, size=8, active=8, deviation=0.3):
    centre, weights = rng.uniform(0.15, 0.85, active), rng.uniform(0.5, 3, active)

    def truth(config):
        return float(weights @ (vector(config, active) - centre) ** 2)

    return Scenario(dt.Space(cube(size)), additive(rng, truth, deviation), truth, named(centre))


def ridge(rng):
    """A rotated, narrow valley under heavy-tailed noise."""
    centre = rng.uniform(0.2, 0.8, 8)
    axes = np.linalg.qr(rng.normal(size=(8, 8)))[0] * np.geomspace(0.6, 3, 8)

    def truth(config):
        return float((((vector(config, 8) - centre) @ axes) ** 2).sum())

    return Scenario(dt.Space(cube(8)), additive(rng, truth, 0.4, "student"), truth, named(centre))


def runtime(rng):
    """Run times: effects and noise multiply, and each instance's optimum is a little different."""
    centre, weights = rng.uniform(0.15, 0.85, 8), rng.permutation(np.geomspace(0.7, 8, 8))
    centres = centre + 0.05 * rng.normal(size=(INSTANCES, 8))
    scales = rng.lognormal(0, 1.2, INSTANCES)

    def means(config):
        return scales * np.exp((vector(config, 8) - centres) ** 2 @ weights)

    def target(config, instance, seed):
        return means(config)[instance] * np.exp(0.5 * noise("normal", seed))

    optimum = named(np.average(centres, axis=0, weights=scales))
    return Scenario(dt.Space(cube(8)), target, lambda config: means(config).mean(), optimum)


def mixed(rng):
    """Log scales, an integer, choices and a conditional parameter."""
    centre, rule = rng.uniform(0.15, 0.85, 6), str(rng.choice(["a", "b", "c"]))
    space = cube(3) | {
        "rate": dt.Real(1e-6, 1, log=True),
        "count": dt.Int(0, 50),
        "rule": dt.Choice(["a", "b", "c"]),
        "restart": dt.Choice([False, True]),
        "period": dt.Real(0, 1, when="restart"),
    }

    def truth(config):
        coded = [*vector(config, 3), 1 + np.log10(config["rate"]) / 6, config["count"] / 50]
        extra = 3 * (config["period"] - centre[5]) ** 2 if config["restart"] else 0.4
        return float(2 * ((coded - centre[:5]) ** 2).sum() + extra + 0.4 * (config["rule"] != rule))

    optimum = named(centre[:3]) | {
        "rate": 10 ** (6 * centre[3] - 6),
        "count": round(50 * centre[4]),
    }
    optimum |= {"rule": rule, "restart": True, "period": centre[5]}
    return Scenario(dt.Space(space), additive(rng, truth, 0.3, "log-normal"), truth, optimum)


def basins(rng):
    """Two basins in the first three parameters, of which the narrower is deeper."""
    deep = np.concatenate([rng.choice([0.2, 0.8], 3), rng.uniform(0.2, 0.8, 5)])

    def truth(config):
        x = vector(config, 8)
        wide, narrow = ((x[:3] - 1 + deep[:3]) ** 2).sum(), ((x[:3] - deep[:3]) ** 2).sum()
        return float(min(0.4 + 1.5 * wide, 4 * narrow) + ((x[3:] - deep[3:]) ** 2).sum())

    return Scenario(dt.Space(cube(8)), additive(rng, truth, 0.2), truth, named(deep))


def failing(rng):
    """A bowl whose optimum lies near a region that always crashes."""
    plain = bowl(rng)
    middle = plain.optimum["x0"] + plain.optimum["x1"]

    def crashes(config):
        return np.sign(middle - 1) * (config["x0"] + config["x1"] - middle) > 0.1

    def target(config, instance, seed):
        if crashes(config):
            raise ArithmeticError("diverged")
        return plain.target(config, instance, seed)

    def truth(config):
        return plain.truth(config) + 10 * crashes(config)

    return Scenario(plain.space, target, truth, plain.optimum)


def gaps(rng):
    """Objective values: a large constant for each instance, and a small skewed gap above it."""
    plain, optima = bowl(rng), rng.uniform(1e3, 1e5, INSTANCES)
    hardness = rng.lognormal(-4, 0.7, INSTANCES)

    def target(config, instance, seed):
        gap = (0.1 + plain.truth(config)) * np.random.default_rng(seed).gamma(4, 1 / 4)
        return optima[instance] * (1 + hardness[instance] * gap)

    return Scenario(plain.space, target, plain.truth, plain.optimum)


def wide(rng):
    """200 parameters, 160 of them under up to three conditions. Eleven matter."""
    space = cube(20)
    for tree in range(20):
        parent = None
        for level in range(3):
            name, when = f"switch{tree}_{level}", parent and f'{parent} != "off"'
            space[name] = dt.Choice(["off", "low", "high"], when=when)
            space[f"rate{tree}_{level}"] = dt.Real(0, 1, when=f'{name} != "off"')
            space[f"count{tree}_{level}"] = dt.Int(1, 100, log=True, when=f'{name} == "high"')
            parent = name
    plain, rates = bowl(rng, 6, 6), rng.uniform(0.15, 0.85, 2)

    def truth(config):
        first = 2 * (config["rate0_0"] - rates[0]) ** 2 if "rate0_0" in config else 0.5
        second = 2 * (config["rate1_1"] - rates[1]) ** 2 if "rate1_1" in config else 0.5
        return plain.truth(config) + first + second

    optimum = plain.optimum | {"rate0_0": rates[0], "rate1_1": rates[1]}
    return Scenario(dt.Space(space), additive(rng, truth, 0.3), truth, optimum)


def _trap(rng, parameter, usual, chance, safe):
    """A bowl in three parameters, and one more that trades the usual cost against disasters."""
    plain = bowl(rng, 3, 3)
    scales = 10 ** rng.uniform(0, 1, INSTANCES)

    def target(config, instance, seed):
        disaster = np.random.default_rng([seed, 1]).random() < chance(config["risk"])
        cost = 5 + plain.truth(config) + usual(config["risk"]) + 0.3 * noise("normal", seed)
        return scales[instance] * (cost + 50 * disaster)

    def truth(config):
        return plain.truth(config) + usual(config["risk"]) + 50 * chance(config["risk"])

    space = dt.Space(cube(3) | {"risk": parameter})
    return Scenario(space, target, truth, plain.optimum | {"risk": safe})


def risky_choice(rng):
    """One value usually wins, and is a disaster one time in twenty."""
    choice = dt.Choice(["safe", "bold"])
    return _trap(rng, choice, lambda v: 1.0 * (v == "safe"), lambda v: 0.05 * (v == "bold"), "safe")


def risky_slope(rng):
    """Higher values are usually better, and ever more likely to be a disaster."""
    return _trap(rng, dt.Real(0, 1), lambda v: 1 - v, lambda v: 0.12 * v**2, 1 / 12)


def blameless(rng):
    """Disasters that no setting can avoid, and that must not lead the search astray."""
    return _trap(rng, dt.Real(0, 1), lambda v: 2 * (v - 0.6) ** 2, lambda v: 0.04, 0.6)


def large_instances(rng):
    """The few large instances want one setting, and the many small ones another."""
    plain = bowl(rng, 3, 3)
    scales = np.where(np.arange(INSTANCES) < INSTANCES // 5, 100.0, 1.0)
    wants = np.where(scales > 1, 0.8, 0.2)

    def means(config):
        return scales * (5 + plain.truth(config) + 3 * (config["size"] - wants) ** 2)

    def target(config, instance, seed):
        return means(config)[instance] + scales[instance] * 0.3 * noise("normal", seed)

    optimum = plain.optimum | {"size": np.average(wants, weights=scales)}
    space = dt.Space(cube(3) | {"size": dt.Real(0, 1)})
    return Scenario(space, target, lambda config: means(config).mean(), optimum)


PLANTED = {each.__name__: each for each in (bowl, ridge, runtime, mixed, basins, failing, gaps)}
OTHERS = {
    each.__name__: each for each in (risky_choice, risky_slope, blameless, large_instances)
} | {
    "mostly_idle": lambda rng: bowl(rng, 20, 7),
    "quiet": lambda rng: bowl(rng, deviation=0.02),
}

"""Training a small neural network: its squared error on new data. High rates diverge."""

import numpy as np
from numba import njit

import doetune as dt

SPACE = dt.Space(
    {
        "optimiser": dt.Choice(["momentum", "adam"]),
        "rate": dt.Real(1e-4, 3, log=True),
        "momentum": dt.Real(0, 0.99),
        "memory": dt.Real(2, 1000, log=True, when='optimiser == "adam"'),
        "batch": dt.Int(4, 64, log=True),
        "weight_decay": dt.Real(1e-6, 0.3, log=True),
        "init_scale": dt.Real(0.01, 5, log=True),
        "hidden": dt.Int(2, 16),
        "leak": dt.Real(0, 0.5),
        "final_rate": dt.Real(0, 1),
        "clip": dt.Choice([False, True]),
        "clip_norm": dt.Real(0.05, 20, log=True, when="clip"),
    }
)
TEST_SEEDS = 4
INPUTS, TRAINING, SAMPLES, FAILURE = 4, 150, 1500, 3.0


def instance(rng):
    """Noisy values of a random network, scaled to a variance of 1."""
    inputs = np.column_stack([rng.normal(size=(2 * TRAINING, INPUTS)), np.ones(2 * TRAINING)])
    outputs = np.abs(inputs @ rng.normal(size=(INPUTS + 1, 4))) @ rng.normal(size=4)
    outputs = outputs / outputs.std() + rng.uniform(0.05, 0.3) * rng.normal(size=len(inputs))
    return inputs, (outputs - outputs.mean()) / outputs.std()


def run(config, data, seed):
    settings = {"memory": 0.0, "clip_norm": np.inf} | config
    del settings["optimiser"], settings["clip"]
    error = _train(*data, seed, **settings)
    return error if error < FAILURE else FAILURE


@njit(cache=True)
def _miss(weights, inputs, output, leak, gradient):
    """The error on one sample, whose gradient is added. A row holds one hidden unit's weights."""
    miss = -output
    for backward in (False, True):
        for unit in range(len(weights)):
            level = 0.0
            for at in range(INPUTS + 1):
                level += weights[unit, at] * inputs[at]
            slope = 1.0 if level > 0 else leak
            if backward:
                gradient[unit, -1] += miss * slope * level
                for at in range(INPUTS + 1):
                    gradient[unit, at] += miss * weights[unit, -1] * slope * inputs[at]
            else:
                miss += weights[unit, -1] * slope * level
    return miss


@njit(cache=True)
def _train(
    inputs,
    outputs,
    seed,
    rate,
    momentum,
    memory,
    batch,
    weight_decay,
    init_scale,
    hidden,
    leak,
    final_rate,
    clip_norm,
):
    np.random.seed(seed)
    weights = init_scale * np.random.randn(hidden, INPUTS + 2) / 3
    gradient, mean, square = np.zeros((3, hidden, INPUTS + 2))
    steps = SAMPLES // batch
    for step in range(1, steps + 1):
        gradient[:] = weight_decay * batch * weights
        for _ in range(batch):
            row = np.random.randint(TRAINING)
            _miss(weights, inputs[row], outputs[row], leak, gradient)
        gradient *= min(1 / batch, clip_norm / (np.sqrt((gradient**2).sum()) + 1e-12))
        mean += (1 - momentum) * (gradient - mean)
        size = rate * (1 + (final_rate - 1) * step / steps) / (1 - momentum**step)
        if memory:
            square += (gradient**2 - square) / min(memory, step)
            weights -= size * mean / (np.sqrt(square) + 1e-8)
        else:
            weights -= size * mean
    total = 0.0
    for row in range(TRAINING, len(inputs)):
        total += _miss(weights, inputs[row], outputs[row], leak, gradient) ** 2
    return total / TRAINING

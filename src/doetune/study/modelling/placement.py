"""Which instance each run of a design gets."""

import zlib
from collections import Counter

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from doetune.runs import MAX_SEED, Config, generated_name
from doetune.space import Choice, Space
from doetune.space.coding import allowed, code_configs, settle, to_configs
from doetune.space.parameters import Floats

CHUNK = 500
# About this many instances show well how those of equal features differ.
USUAL_INSTANCES = 60
MOST_RUNS_PER_INSTANCE = 20


def on_levels(features: Space, rows: Floats) -> Floats:
    """Features at the nearest of seven levels, so that runs share them."""
    levels = settle(features, np.rint(3 * np.nan_to_num(rows)) / 3)
    nominal = np.array([isinstance(each, Choice) for each in features.values()])
    levels = np.where(nominal, rows, levels)
    usable = allowed(features, levels) & (np.isnan(levels) == np.isnan(rows)).all(axis=1)
    return np.where(usable[:, None], levels, rows)


def generated_for(
    features: Space, rows: Floats, each: int | None, salt: list[int]
) -> list[tuple[Config, int]]:
    """Features and a seed for each row. Rows of equal features are dealt to a few instances."""
    each = each or min(max(len(rows) // USUAL_INSTANCES, 1), MOST_RUNS_PER_INSTANCE)
    configs = to_configs(features, rows)
    keys = [generated_name(config, 0) for config in configs]
    counts, turns, found = Counter(keys), Counter[str](), []
    for config, key in zip(configs, keys, strict=True):
        copy = turns[key] % -(-counts[key] // each)
        turns[key] += 1
        entropy = np.random.SeedSequence([*salt, copy, zlib.crc32(key.encode(errors="replace"))])
        found.append((config, int(entropy.generate_state(1)[0]) % MAX_SEED + 1))
    return found


def nearest_for(
    features: Space, rows: Floats, known: dict[int, Config], rng: np.random.Generator
) -> list[int]:
    """Instances whose features are as near to the rows' as using all of them evenly allows."""
    names = rng.permutation(list(known))
    places = np.nan_to_num(code_configs(features, [known[name] for name in names]))
    found: list[int] = []
    for start in range(0, len(rows), CHUNK):
        wanted = np.nan_to_num(rows[start : start + CHUNK])
        count = len(wanted) if len(names) <= len(rows) else min(len(names), 8 * CHUNK)
        slots = (start + np.arange(count)) % len(names)
        taken = linear_sum_assignment(cdist(wanted, places[slots], "sqeuclidean"))[1]
        found += names[slots[taken]].tolist()
    return found

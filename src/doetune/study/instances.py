"""Naming the instances, and dividing them into those that choose and those that judge."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from doetune.errors import SpecError
from doetune.store.record import Instance
from doetune.study.identity import as_file, instance_digest

MAX_INSTANCES = 100_000
HOLD_OUT_FROM = 20


def listed(instances: Iterable[Any], what: str) -> list[Any]:
    """The user's instances as a list. A table gives its rows, as dicts."""
    if hasattr(instances, "columns") and hasattr(instances, "to_dict"):
        return list(instances.to_dict("records"))
    if isinstance(instances, str | bytes | Mapping) or not np.iterable(instances):
        raise SpecError(
            f"{what} must be a list of instances, not a {type(instances).__name__}. For files use "
            'sorted(Path("folder").glob("*")); for a target without instances, [None].'
        )
    found = [each for _, each in zip(range(MAX_INSTANCES + 1), instances, strict=False)]
    if not 1 <= len(found) <= MAX_INSTANCES:
        raise SpecError(f"{what} must hold 1 to {MAX_INSTANCES} instances.")
    # A set's order differs from one process to the next.
    return sorted(found, key=repr) if isinstance(instances, set | frozenset) else found


def _name(instance: Any, place: int) -> str | int | float:
    if isinstance(instance, str | os.PathLike):
        return str(os.fsdecode(instance))
    if isinstance(instance, Real):
        return int(instance) if isinstance(instance, Integral) else float(instance)
    own = instance.get("name") if isinstance(instance, dict) else getattr(instance, "name", None)
    if isinstance(own, str):
        return own
    text = repr(instance)
    return text if len(text) <= 60 and " at 0x" not in text else f"instance {place}"


def describe_instances(
    train: Sequence[Any], test: Sequence[Any], folder: str | None, hold_out: bool, seed: int
) -> list[Instance]:
    """The training instances followed by the test instances.

    With `hold_out`, no test instances and enough training ones, a quarter are held out. Copies of
    one instance stay on one side. Test instances that are just the training ones are left out.
    """
    instances, keys = [], []
    for place, each in enumerate([*train, *test]):
        digest = instance_digest(each, folder)
        role = "train" if place < len(train) else "test"
        instances.append(Instance(_name(each, place), digest, role))  # type: ignore[arg-type]
        # Two objects of a class may differ although their reprs are equal.
        plain = isinstance(each, str | Real | tuple | list | dict | np.ndarray)
        keys.append(digest if plain or as_file(each, folder) else str(id(each)))
    training = dict(zip(keys[: len(train)], instances, strict=False))
    tests = dict(zip(keys[len(train) :], instances[len(train) :], strict=True))
    if training.keys() == tests.keys():
        return instances[: len(train)]
    if shared := [key for key in tests if key in training]:
        raise SpecError(
            f"Test instance {tests[shared[0]].name!r} is the same as training instance "
            f"{training[shared[0]].name!r} ({len(shared)} in all), so it cannot show what happens "
            "on new instances. Take it out of one of the two lists."
        )
    if test or not hold_out or len(training) < HOLD_OUT_FROM:
        return instances
    # One from every four neighbours, since lists are often sorted by size or by family.
    distinct, rng = list(training), np.random.default_rng([seed, 0, 2])
    fours = np.array_split(np.arange(len(distinct)), len(distinct) // 4)
    held = {distinct[rng.choice(four)] for four in fours}
    return [
        replace(each, role="held-out") if key in held else each
        for each, key in zip(instances, keys, strict=True)
    ]

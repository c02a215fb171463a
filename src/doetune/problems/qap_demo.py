"""The QAP demo: its space, its targets and its instances."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import doetune as dt
from doetune.problems.files import files_in
from doetune.problems.hybrid import Hybrid
from doetune.problems.qap import Qap, generate_qap
from doetune.problems.qaplib import read_qap

# Table 6 of Gunawan, Lau and Lindawati (2011). Their default is each lower bound.
SPACE = dt.Space(
    {
        "temp": dt.Real(100, 7000, default=100),
        "alpha": dt.Real(0.5, 0.95, default=0.5),
        "length": dt.Int(5, 10, default=5),
        "pct": dt.Real(0.01, 0.10, default=0.01),
    }
)
RESPONSE = "cost_percent"


@lru_cache(maxsize=256)
def _prepared(instance: Qap) -> Hybrid:
    return Hybrid(instance)


def cost(config: dict[str, Any], instance: Qap, seed: int) -> int:
    """The cost of the assignment found."""
    # A large instance's tables are not worth their memory.
    search = _prepared(instance) if len(instance) <= 256 else Hybrid(instance)
    return instance.cost(search.solve(**config, seed=seed))


def cost_percent(config: dict[str, Any], instance: Qap, seed: int) -> float:
    """The cost of the assignment found, as a percentage of the mean cost of all assignments."""
    return 100 * cost(config, instance, seed) / (abs(instance.mean_cost()) or 1)


def generated_instances() -> list[Qap]:
    """60 instances of size 30 to 89 on a grid. On uniform ones the settings hardly matter."""
    return [generate_qap(30 + seed, seed, "grid") for seed in range(60)]


def instances_in(folder: Path) -> list[Qap]:
    """The ``.dat`` files in a folder, by size. Hidden files are left out."""
    return sorted(map(read_qap, files_in(folder, ".dat", "QAPLIB")), key=len)

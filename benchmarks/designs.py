"""D-efficiency and CPU time of the optimal designs, beside those of other programs.

    DOETUNE_TEST_DATA=<folder> uv run --with oapackage python benchmarks/designs.py

The sizes, and the best peer at each, come from reference/design_peers.csv in that folder; those
times were taken in another run. OApackage is run here, with its best settings in that file. Every
program has the same levels (two, or three for a quadratic model) and one core. Our time is that of
the whole call, once compiled. Efficiencies are all computed from the returned designs.
"""

import argparse
import os
import sys
import time
from importlib.util import find_spec
from itertools import combinations, combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import doetune as dt
from doetune.designs.optimal import optimal_design
from doetune.space.terms import polynomial

TWO_LEVEL = "two_factor_2_level"


def efficiency(coded, quadratic):
    """100 det(X'X / n)^(1 / p), without the help of the code under test."""
    pairs = combinations_with_replacement if quadratic else combinations
    products = [left * right for left, right in pairs(coded.T, 2)]
    matrix = np.column_stack([np.ones(len(coded)), coded, *products])
    return 100 * np.exp(np.linalg.slogdet(matrix.T @ matrix / len(coded))[1] / matrix.shape[1])


def ours(factors, runs, quadratic, seed):
    start = time.process_time()
    space = dt.Space({f"x{at}": dt.Int(-1, 1) for at in range(factors)})
    model = polynomial(space, "quadratic" if quadratic else "2fi")
    coded = optimal_design(model, runs, np.random.default_rng(seed))
    seconds = time.process_time() - start
    return efficiency(coded, quadratic), seconds


def oapackage(row):
    import oapackage as oa

    oa.seedfastrand(1)
    start = time.process_time()
    _, _, designs, _ = oa.Doptim.Doptimize(
        oa.arraydata_t(2, int(row.runs), 0, int(row.factors)),
        nrestarts=int(row.starts),
        optimfunc=[1, 0, 0],
        method=getattr(oa, row.settings.split("; ")[1]),
        verbose=0,
        dverbose=0,
    )
    seconds = time.process_time() - start
    return max(efficiency(2.0 * np.array(each) - 1, False) for each in designs), seconds


def best(rows):
    """The most efficient peer, and among equals the quickest."""
    return rows.sort_values(["d_efficiency", "cpu_seconds"], ascending=[False, True]).iloc[0]


def compare(rows, seeds, side_by_side):
    peer = best(rows)
    quadratic = peer.model != TWO_LEVEL
    found = [ours(int(peer.factors), int(peer.runs), quadratic, seed) for seed in range(seeds)]
    efficiencies, times = np.array(found).T
    seconds = np.median(times)
    cells = {
        "Model": "quadratic" if quadratic else "2FI",
        "Factors": peer.factors,
        "Runs": peer.runs,
        "Ours: median (worst)": f"{np.median(efficiencies):.2f} ({efficiencies.min():.2f})",
        "CPU s: median (worst)": f"{seconds:.2f} ({times.max():.2f})",
        "Best peer": f"{peer.d_efficiency:.2f} {peer.package.split()[0]}",
        "Its CPU s": f"{peer.cpu_seconds:.2f} ({peer.cpu_seconds / seconds:.1f}x)",
        "Seeds as good": f"{(efficiencies.round(2) >= peer.d_efficiency).sum()}/{seeds}",
        "OApackage here": "",
        "Its CPU s here": "",
    }
    own = rows[rows.package.str.startswith("OApackage")]
    if side_by_side and len(own):
        theirs, their_seconds = oapackage(best(own))
        cells["OApackage here"] = f"{theirs:.2f}"
        cells["Its CPU s here"] = f"{their_seconds:.2f} ({their_seconds / seconds:.1f}x)"
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    if not (folder := os.environ.get("DOETUNE_TEST_DATA")):
        sys.exit("Set DOETUNE_TEST_DATA to the folder that holds reference/design_peers.csv.")
    peers = pd.read_csv(Path(folder) / "reference" / "design_peers.csv").query("status == 'ok'")
    if not (side_by_side := find_spec("oapackage") is not None):
        print("OApackage is not installed; use `uv run --with oapackage`.", file=sys.stderr)
    ours(2, 4, False, 0)
    with threadpool_limits(1):
        for at, (_, rows) in enumerate(peers.groupby(["model", "factors"], sort=False)):
            cells = compare(rows, seeds, side_by_side)
            if at == 0:
                print("|", " | ".join(cells), "|\n" + "| --- " * len(cells) + "|")
            print("|", " | ".join(map(str, cells.values())), "|", flush=True)


if __name__ == "__main__":
    main()

"""The whole analysis of a 12-factor quadratic model, beside one fit by statsmodels.

Run it with ``uv run --with statsmodels python benchmarks/analysis.py``.
"""

import time
import tracemalloc
from itertools import combinations

import numpy as np
import statsmodels.formula.api as formulas
from statsmodels.stats.anova import anova_lm
from threadpoolctl import threadpool_limits

import doetune as dt

NUMERIC, CHOICES = [f"x{at}" for at in range(9)], ["c0", "c1", "c2"]
SPACE = dt.Space(
    dict.fromkeys(NUMERIC, dt.Real(-1, 1)) | dict.fromkeys(CHOICES, dt.Choice(["a", "b"]))
)
TERMS = [*NUMERIC, *(f"C({name}, Sum)" for name in CHOICES)]
TERMS += [f"{a}:{b}" for a, b in combinations(TERMS, 2)] + [f"I({x}**2)" for x in NUMERIC]


def experiment(times):
    """The second paper's design, `times` over, with a response that needs a log."""
    plan = dt.design(SPACE, "ccd", core="min-run-res5", alpha=1.5, replicates=3, centre=3)
    table = plan.table.loc[np.tile(plan.table.index, times)].reset_index(drop=True)
    rng, x = np.random.default_rng(1), table[NUMERIC].to_numpy()
    bends = rng.normal(0, 0.1, (9, 9)) * (rng.random((9, 9)) < 0.3)
    logs = x @ rng.normal(0, 0.3, 9) + (x @ bends * x).sum(axis=1) + 0.2 * (table.c0 == "a")
    return table.assign(y=np.exp(logs + rng.normal(0, 0.2, len(table))))


def ours(table):
    fit = dt.fit(table, SPACE, "y")
    assert fit.order == "quadratic"
    tables = ("fit_summary", "coefficients", "anova", "anova_by_order", "diagnostics", "dfbetas")
    return [getattr(fit, name) for name in tables]


def theirs(table, deletion):
    """With `deletion`, also the measures that statsmodels gets by a fit without each row."""
    fit = formulas.ols(f"np.log(y) ~ {' + '.join(TERMS)}", table).fit()
    influence = fit.get_influence()
    measures = influence.summary_frame() if deletion else influence.cooks_distance
    return anova_lm(fit, typ=3), measures


def seconds(work, repeats):
    spent = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def peak(work):
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


if __name__ == "__main__":
    small, large = experiment(1), experiment(10)
    with threadpool_limits(1):
        own = seconds(lambda: ours(small), 10)
        print(f"{len(small)} runs: {1000 * own:.0f} ms of CPU")
        cheap = seconds(lambda: theirs(small, False), 5)
        print(f"ours / statsmodels with leverage and Cook's distance: {own / cheap:.2f}")
        full = seconds(lambda: theirs(small, True), 1)
        print(f"ours / statsmodels with DFFITS and DFBETAS too: {own / full:.4f}")
        print(f"ten times the rows: {seconds(lambda: ours(large), 5) / own:.1f} times the time")
        growth = peak(lambda: ours(large)) / peak(lambda: ours(small))
        print(f"ten times the rows: {growth:.1f} times the memory")

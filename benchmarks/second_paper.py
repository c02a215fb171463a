"""The experiment of Ridge and Kudenko (2007) at full size, beside two other designs.

Every run is kept in results/second-paper/, so a stopped benchmark goes on, and the face-centred
design shares the runs that it has in common with the paper's. Reports and figures go there too.
DOETUNE_TEST_DATA names a folder whose data/tsplib holds TSPLIB and its optima.csv.
"""

import hashlib
import json
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import HERE, options
from scipy.stats import t

import doetune as dt
from doetune.problems import acs_demo
from doetune.problems.acs import AntColonySystem
from doetune.problems.acs_demo import FEATURES, SPACE, generate
from doetune.problems.tsplib import read_tsp
from doetune.report.model_figures import confirmation
from doetune.space.coding import code_configs

FOLDER = HERE / "results" / "second-paper"
STUDIES = {
    "circumscribed": {"design": "ccd", "replicates": 3, "confirmation": 200, "repeats": 2},
    "optimal": {"budget": 390, "confirmation": 0},
    "face-centred": {"design": "face-centred", "replicates": 3, "confirmation": 0},
}
RESPONSES = ["error", "seconds"]
TSPLIB = ["lin318", "rd400", "fl417", "gr431", "pr439", "pcb442", "d493"]
PAIRS = 200


def target(config, instance, seed, best=None, folder=FOLDER / "runs"):
    path = folder / hashlib.sha256(f"{config}{instance.name}{seed}".encode()).hexdigest()[:24]
    if not path.exists():
        if best is None:
            responses = acs_demo.target(config, instance, seed)
        else:
            found = AntColonySystem(instance).solve(**config, seed=seed)
            responses = {"error": 100 * (found.length / best - 1), "seconds": found.seconds}
        path.with_suffix(".new").write_text(json.dumps(responses))
        path.with_suffix(".new").rename(path)
    return json.loads(path.read_text())


def study(name, workers, goals=acs_demo.GOALS):
    how = STUDIES[name] | {"goals": goals, "workers": workers, "store": FOLDER / name}
    return dt.model(target, SPACE, FEATURES, generate, progress=False, **how)


def tsplib_runs():
    """Six random settings on each instance. Its deviation is that of its costs at a mean of 100."""
    folder, rng = Path(os.environ["DOETUNE_TEST_DATA"], "data", "tsplib"), np.random.default_rng(1)
    known, rows = dt.read_best_known(folder / "optima.csv"), []
    for name in TSPLIB:
        instance = read_tsp(folder / f"{name}.tsp")
        costs = instance.distances()[np.triu_indices(len(instance), 1)]
        features = {"size": len(instance), "stdev": 100 * costs.std() / costs.mean()}
        for seed, config in enumerate(SPACE.decode(SPACE.sample(6, rng)), start=1):
            rows.append(config | features | target(config, instance, seed, known[name]))
    return pd.DataFrame(rows)


def accuracy(model, runs):
    found, row = model.predict(runs), {}
    for name in RESPONSES:
        row[f"{name} covered %"] = (
            100 * runs[name].between(found[name].low, found[name].high).mean()
        )
        row[f"{name} median miss %"] = 100 * (found[name].fit / runs[name] - 1).abs().median()
    return row


def fresh_runs(grids):
    """Each list of recommendations on the same fresh instances and seeds, in alternating order."""
    rows = []
    for pair in range(PAIRS):
        place, names = pair % 9, list(grids)[:: 1 if pair % 2 else -1]
        instance = generate(grids[names[0]][place].features, 10**6 + pair % 45)
        for name in names:
            responses = target(grids[name][place].settings, instance, pair + 1)
            rows.append({"design": name, "pair": pair} | responses)
    return pd.DataFrame(rows)


def contrast(model, response, change):
    """The percent change, with its 95% interval, when the overall settings get `change`."""
    fit, points = model.fits[response].unreduced, model.overall.settings | model.overall.features
    basis, regression = fit.regression.basis, fit.regression
    before, after = basis.rows(code_configs(model.factors, [points, points | change]))
    error = np.linalg.norm((after - before) @ fit.doubt.root)
    steps = np.array([0, -1, 1]) * t.ppf(0.975, fit.doubt.freedom) * error
    values = fit.transform.backward(after @ regression.inner + steps)
    shift, *ends = 100 * (values / fit.transform.backward(before @ regression.inner) - 1)
    return f"{shift:+.1f}% ({min(ends):+.1f} to {max(ends):+.1f})"


def describe(paper):
    """The paper's Tables 2 to 4, its Figures 2, 3 and 5, and its four conclusions."""
    for name, fit in paper.fits.items():
        runs = paper.runs.query("phase == 'exploration'")
        logs = dt.fit(runs, paper.factors, name, transform="log10").fit_summary
        print(f"\n{name}: we fit {fit.transform.name(name)}. On the paper's scale, log10:")
        print(logs[["ss", "df", "ms", "F", "p"]].round(3).to_string())
        own = paper.confirmation_runs.query("response == @name")
        confirmation(own, name).savefig(FOLDER / f"confirmation-{name}.png", dpi=110)
    print(paper.summary())
    best = paper.overall
    limits = {"error": (1, 3), "seconds": (None, float(f"{best.responses.high['seconds']:.1g}"))}
    paper.overlay(limits=limits).figure().savefig(FOLDER / "overlay.png", dpi=110)
    changes = [{"rho_local": best["rho"]}, {"rho": best["rho_local"]}]
    changes += [
        {name: value}
        for name in ("construction", "placement", "update")
        for value in SPACE[name].values
        if value != best[name]
    ]
    for change in changes:
        print(change, {name: contrast(paper, name, change) for name in RESPONSES})


if __name__ == "__main__":
    chosen = options(__doc__, seeds=1)
    warnings.simplefilter("ignore", dt.DoetuneWarning)
    (FOLDER / "runs").mkdir(parents=True, exist_ok=True)
    paper = study("circumscribed", chosen.workers)
    designed = paper.runs.query("phase == 'exploration'")
    print(
        f"{len(designed)} runs took {designed.cpu_seconds.sum() / 60:.0f} CPU minutes.", flush=True
    )
    # All designs are judged by the ideals and limits that the paper's runs give.
    models = {name: study(name, chosen.workers, paper.overall.goals) for name in STUDIES}
    describe(paper)
    checks = {"generated": paper.runs.query("phase == 'validation'"), "TSPLIB": tsplib_runs()}
    for kind, runs in checks.items():
        table = pd.DataFrame({name: accuracy(model, runs) for name, model in models.items()})
        print(f"\n{len(runs)} runs on {kind} instances:\n{table.round(1).to_string()}")
    real = checks["TSPLIB"]
    for name in RESPONSES:
        runs = paper.predict(real)[name].assign(actual=real[name], setting=real.index)
        confirmation(runs, name).savefig(FOLDER / f"tsplib-{name}.png", dpi=110)
    runs = fresh_runs({name: model.grid for name, model in models.items()})
    means = runs.groupby("design")[RESPONSES].mean()
    ramps = [goal.ramp(means[name]) for name, goal in paper.overall.goals.items()]
    means["desirability"] = np.prod(ramps, axis=0) ** 0.5
    print(f"\n{PAIRS} paired fresh runs of the recommendations:\n{means.round(4).to_string()}")
    print(f"Over the paper's design:\n{(means / means.loc['circumscribed']).round(3).to_string()}")
    for name, model in models.items():
        model.report(FOLDER / name)

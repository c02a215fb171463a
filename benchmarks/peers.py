"""The regret of `adaptive` beside that of other tuners, on scenarios with real algorithms.

The peers' answers are kept in cached/, by their versions, so only those that are missing need the
peers to be installed. With --workers 0 nothing is run but the best settings' second looks.
"""

import json

import numpy as np
import pandas as pd
from algorithms import NAMES, SET_ASIDE, scenario
from answers import second_look, study, typical
from harness import HERE, keep_cases, options, results_file
from matplotlib.figure import Figure

import doetune as dt

PEERS = {"irace": "4.4.1", "tpe": "5.1.0", "gp": "5.1.0", "smac3": "2.4.1"}
PEERS |= dict.fromkeys(["paramils", "random"], dt.__version__)
LABELS = {"adaptive": "doetune", "tpe": "Optuna TPE, Wilcoxon pruner", "gp": "Optuna GP"}
BUDGETS, OUR_BUDGETS = [250, 500, 1000, 2000], [125, 250, 500, 1000]
SMAC_SEEDS, FINALISTS, MARGIN = 5, 5, 10
CACHED = HERE / "cached"


def cases(tuners, names, budgets, seeds):
    return [
        {"tuner": tuner, "version": version, "name": name, "digest": scenario(name).digest}
        | {"budgets": budgets, "seed": seed}
        for seed in range(1, seeds + 1)
        for tuner, version in tuners.items()
        for name in names
        if tuner != "smac3" or seed <= SMAC_SEEDS
    ]


def regrets(names, seeds, workers):
    """A row for each answer. Its regret is missing where the budget was refused."""
    ours = cases({"adaptive": dt.__version__}, names, OUR_BUDGETS, seeds)
    theirs = cases(PEERS, names, BUDGETS, seeds)
    studies = [
        keep_cases(results_file("peers"), study, ours, workers),
        keep_cases(CACHED / "peers.jsonl", study, theirs, workers),
    ]
    rows = pd.concat(studies).explode(["budgets", "settings", "costs"], ignore_index=True)
    rows = rows.astype({"budgets": int, "costs": float}).rename(columns={"budgets": "runs"})
    rows["settings"] = rows.settings.map(json.dumps)
    keys, ranked = ["name", "digest"], rows.dropna().sort_values("costs")
    finalists = ranked[[*keys, "settings"]].drop_duplicates().groupby("name").head(FINALISTS)
    looks, middles = (
        keep_cases(
            CACHED / f"{measure.__name__}.jsonl", measure, own.to_dict("records"), workers or 1
        )
        for measure, own in [(second_look, finalists), (typical, rows[keys].drop_duplicates())]
    )
    best = rows.name.map(looks.groupby("name").cost.min())
    middle = rows.name.map(middles.set_index("name").typical)
    return rows.assign(regret=100 * (rows.costs - best) / (middle - best))


def overall(table):
    """The geometric mean over scenarios, which are the columns, of regrets floored at 1."""
    return np.exp(np.log(table.clip(lower=1)).mean(axis=1))


def beside(table):
    """Each peer's regret, and ours on the scenarios for which it accepted the budget."""
    for (tuner, runs), theirs in table.drop("adaptive").dropna(how="all").iterrows():
        ours = overall(table.loc["adaptive", theirs.dropna().index])
        regret = overall(theirs.to_frame().T).item()
        # The runs at which our curve, taken as never rising, reaches that regret.
        curve = np.log(ours.cummin().to_numpy()[::-1]), np.log(ours.index.to_numpy()[::-1])
        needed = np.exp(np.interp(np.log(regret), *curve, left=np.inf))
        yield {"tuner": tuner, "runs": runs, "scenarios": theirs.count(), "regret": regret} | {
            "ours at half": ours.get(runs // 2),
            "at a quarter": ours.get(runs // 4),
            "our share of its runs": needed / runs,
        }


def draw(tables, path):
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, (title, table) in zip(
        figure.subplots(1, 2, sharey=True), tables.items(), strict=True
    ):
        for tuner, own in table.dropna().groupby("tuner"):
            style = {"color": "black", "linewidth": 2.5} if tuner == "adaptive" else {}
            axes.loglog(overall(own.loc[tuner]), "o-", label=LABELS.get(tuner, tuner), **style)
        axes.set(title=title, xlabel="runs")
        axes.minorticks_off()
        for axis, ticks in [(axes.xaxis, [125, *BUDGETS]), (axes.yaxis, [2, 5, 10, 20, 50])]:
            axis.set_ticks(ticks, map(str, ticks))
    figure.axes[0].set_ylabel("regret")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    chosen = options(__doc__, seeds=10)
    found = regrets(chosen.only or NAMES, chosen.seeds, chosen.workers)
    means = found.groupby(["tuner", "runs", "name"]).regret.mean().unstack()
    counts = found.groupby(["tuner", "name"]).seed.nunique().groupby("tuner").agg(["min", "max"])
    parts = {"All scenarios": means, "Set aside": means.filter(SET_ASIDE)}
    print(f"Seeds\n{counts}\n\n{means.assign(all=overall(means)).round(1).to_string()}")
    for heading, part in parts.items():
        if len(part.columns):
            print(f"\n{heading}\n{pd.DataFrame(beside(part)).round(2).to_string(index=False)}")
    lead = -means.drop("adaptive").sub(means.loc["adaptive"], level="runs").stack()
    print(f"\nPoints by which a peer leads at equal runs\n{lead[lead > 0].round(1).to_string()}")
    print(f"Leads over {MARGIN} points: {(lead > MARGIN).sum()}")
    if not chosen.only:
        draw(parts, HERE / "results" / "regret.png")

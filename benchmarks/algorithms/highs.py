"""HiGHS on small knapsack problems, with 32 options of which most make no difference.

The cost counts simplex iterations and nodes.
"""

import highspy

import doetune as dt

SWITCHES = [
    *("detect_symmetry", "allow_restart", "root_presolve_only", "find_analytic_centre"),
    *("heuristic_run_rins", "heuristic_run_rens", "heuristic_run_root_reduced_cost"),
    *("heuristic_run_zi_round", "heuristic_run_shifting", "allow_cut_separation_at_nodes"),
]
TOLERANCES = ["primal_feasibility", "dual_feasibility", "primal_residual", "dual_residual"]
SPACE = dt.Space(
    {f"mip_{name}": dt.Choice([False, True]) for name in SWITCHES}
    | {f"{name}_tolerance": dt.Real(1e-9, 1e-5, log=True) for name in TOLERANCES}
    | {
        "presolve": dt.Choice(["off", "on"]),
        "mip_lifting_for_probing": dt.Choice([-1, 0, 1], when='presolve == "on"'),
        "presolve_substitution_maxfillin": dt.Int(0, 50, when='presolve == "on"'),
        "mip_heuristic_effort": dt.Real(0, 1),
        "mip_pscost_minreliable": dt.Int(0, 16),
        "mip_lp_age_limit": dt.Int(1, 50, log=True),
        "mip_pool_age_limit": dt.Int(1, 100, log=True),
        "mip_pool_soft_limit": dt.Int(1, 10_000, log=True),
        "mip_feasibility_tolerance": dt.Real(1e-9, 1e-5, log=True),
        "mip_abs_gap": dt.Real(1e-8, 0.5, log=True),
        "small_matrix_value": dt.Real(1e-12, 1e-7, log=True),
        "simplex_scale_strategy": dt.Choice([0, 2, 3, 4]),
        "simplex_dual_edge_weight_strategy": dt.Choice([0, 1, 2]),
        "simplex_primal_edge_weight_strategy": dt.Choice([0, 1]),
        "simplex_price_strategy": dt.Choice([0, 1, 2, 3]),
        "simplex_update_limit": dt.Int(10, 5000, log=True),
        "factor_pivot_threshold": dt.Real(0.001, 0.5, log=True),
        "dual_simplex_cost_perturbation_multiplier": dt.Real(0, 4),
    }
)
TEST_SEEDS = 1
# Feasibility jump is off, since its work is in neither count.
FIXED = {"output_flag": False, "threads": 1, "mip_heuristic_run_feasibility_jump": False}


def instance(rng):
    weights = rng.integers(1, 1000, (2, rng.integers(6, 10)))
    highs = highspy.Highs()
    highs.silent()
    chosen = highs.addBinaries(weights.shape[1])
    for row in weights:
        highs.addConstr((row * chosen).sum() <= int(row.sum()) // 2)
    highs.setObjective(
        -((weights.mean(axis=0).round() + rng.integers(300, size=len(chosen))) * chosen).sum()
    )
    return highs.getLp()


def run(config, model, seed):
    highs = highspy.Highs()
    for name, value in (FIXED | {"random_seed": seed} | config).items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise ValueError(f"HiGHS does not take {name} = {value!r}.")
    highs.passModel(model)
    highs.run()
    info = highs.getInfo()
    return info.simplex_iteration_count + info.mip_node_count

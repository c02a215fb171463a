"""The target: HiGHS on one file, with the settings as its options."""

import highspy

TIME_LIMIT = 10.0


def solve(config, instance, seed):
    highs = highspy.Highs()
    highs.silent()
    for name, value in (
        {"threads": 1, "random_seed": seed, "time_limit": TIME_LIMIT} | config
    ).items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise ValueError(f"HiGHS does not take {name} = {value!r}.")
    highs.readModel(str(instance))
    highs.run()
    info = highs.getInfo()
    return {
        "objective": info.objective_function_value,
        "bound": info.mip_dual_bound,
        "gap": info.mip_gap,
    }

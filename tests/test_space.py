import pickle

import numpy as np
import pytest

import doetune as dt


def sample(space, count=2000):
    return space.decode(space.sample(count, np.random.default_rng(0)))


def test_tiny_log_range_is_spread_over_its_decades_and_not_rounded_away():
    values = np.array([c["x"] for c in sample(dt.Space({"x": dt.Real(1e-12, 1e-3, log=True)}))])
    counts, _ = np.histogram(np.log10(values), bins=9, range=(-12, -3))
    assert counts.sum() == 2000
    assert counts.min() > 170
    assert len(set(values)) > 1980


def test_narrow_range_far_from_zero_keeps_its_resolution():
    values = [c["x"] for c in sample(dt.Space({"x": dt.Real(1e6, 1e6 + 1e-3)}))]
    assert len(set(values)) > 1900
    assert 1e6 <= min(values) < max(values) <= 1e6 + 1e-3


def test_integer_bounds_are_as_likely_as_other_values():
    counts = np.bincount([c["n"] for c in sample(dt.Space({"n": dt.Int(0, 3)}))])
    assert counts == pytest.approx([500] * 4, abs=60)


@pytest.mark.parametrize("seed", range(20))
def test_coding_a_config_and_back_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    low, width = 10 ** rng.uniform(-9, 6, 2)
    space = dt.Space(
        {
            "plain": dt.Real(-low, width),
            "log": dt.Real(low, low * (1.001 + width), log=True),
            "int": dt.Int(-3, int(width) + 1),
            "log_int": dt.Int(1, int(low) + 2, log=True),
            "choice": dt.Choice(["a", 2, None, 0.5, False]),
        }
    )
    configs = sample(space, 100)
    assert space.decode(space.encode(configs)) == configs
    assert {type(c["plain"]) for c in configs} == {float}
    assert {type(c["log_int"]) for c in configs} == {int}
    assert dt.Space.from_json(space.to_json()) == space


def test_nested_conditions_and_forbidden_rules_hold_in_any_order_of_declaration():
    space = dt.Space(
        {
            "leaf": dt.Real(0, 1, when="noise > 0.5"),
            "noise": dt.Real(0, 1, when='rule == "walk"'),
            "rule": dt.Choice(["walk", "poly"]),
            "n": dt.Int(1, 9),
        },
        forbidden=["n > 5 and noise < 0.2"],
    )
    configs = sample(pickle.loads(pickle.dumps(space)))
    for config in configs:
        assert ("noise" in config) == (config["rule"] == "walk")
        assert ("leaf" in config) == (config.get("noise", 0) > 0.5)
        assert not (config["n"] > 5 and config.get("noise", 1) < 0.2)
    assert any(config["n"] > 5 and config["rule"] == "poly" for config in configs)


PARENTS = {
    "x": dt.Real(0, 1),
    "n": dt.Int(-5, 5),
    "size": dt.Choice(["small", "medium", "large"], ordered=True),
    "level": dt.Choice([1, 2, 8]),
    "on": dt.Choice([True, False]),
    "odd-name": dt.Choice(["a`b", "c"]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.2 < x <= 0.7", lambda c: 0.2 < c["x"] <= 0.7),
        ("n in [-1, 3] or not on", lambda c: c["n"] in (-1, 3) or not c["on"]),
        ("size >= 'medium'", lambda c: c["size"] != "small"),
        ("size not in ('small', 'large')", lambda c: c["size"] == "medium"),
        ("level * 2 > abs(n) + min(x, 1)", lambda c: c["level"] * 2 > abs(c["n"]) + c["x"]),
        ("level\N{NO-BREAK SPACE}==\n n", lambda c: c["level"] == c["n"]),
        ("on == true and n % 2 == 1", lambda c: c["on"] and c["n"] % 2 == 1),
        ("`odd-name` == 'a`b'", lambda c: c["odd-name"] == "a`b"),
    ],
)
def test_condition_means_what_it_says(text, expected):
    configs = sample(dt.Space(PARENTS | {"child": dt.Int(0, 1, when=text)}), 300)
    assert ["child" in config for config in configs] == list(map(expected, configs))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n=3", "cannot be read"),
        ("sise == 'small'", "Did you mean 'size'"),
        ("size == 'smal'", "Did you mean 'small'"),
        ("size == small", "needs quotes"),
        ("level == '2'", "never takes the value '2'"),
        ("x == 'a'", "not a number"),
        ("`odd-name` < 'c'", "no such order"),
        ("x", "neither true nor false"),
        ("__import__('os').getcwd() == 1", "not a number"),
        ("1 < 2", "names no parameter"),
        ("child > 0", "circle"),
        ("-" * 200 + "x > 0", "nested"),
        ("x > 0 or " * 2000, "longer than"),
    ],
)
def test_faulty_condition_is_refused_at_once(text, message):
    with pytest.raises(dt.DoetuneError, match=message):
        dt.Space(PARENTS | {"child": dt.Int(0, 1, when=text)})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: dt.Real(1, 1), "from low to high"),
        (lambda: dt.Real(0, 1, log=True), "positive lower bound"),
        (lambda: dt.Real(0, float("inf")), "finite"),
        (lambda: dt.Real(0, 1, default=2), "outside the range"),
        (lambda: dt.Int(0, 2.5), "whole number"),
        (lambda: dt.Choice("abc"), "takes a list"),
        (lambda: dt.Choice(["a", "a"]), "once"),
        (lambda: dt.Choice([print]), "Give each option a name"),
        (lambda: dt.Choice(["walk"], default="wolk"), "Did you mean 'walk'"),
        (lambda: dt.Space({}), "named parameters"),
        (lambda: dt.Space({"x": (0, 1)}), "Use dt.Real"),
        (lambda: dt.Space({"x": dt.Real(0, 1, default=0.3)}, ["x >= 0.3"]), "defaults are forb"),
        (lambda: sample(dt.Space({"x": dt.Real(0, 1)}, ["x >= 0"])), "Only 0 of"),
    ],
)
def test_faulty_space_is_refused(build, message):
    with pytest.raises(dt.DoetuneError, match=message):
        build()


def test_default_holds_the_active_parameters_exactly():
    rule = dt.Choice(["a", None], default=None)
    child = dt.Real(0, 1, when="rule == 'a'")
    space = dt.Space({"rule": rule, "child": child, "x": dt.Real(0, 1, default=0.123456789)})
    assert space.default == {"rule": None, "x": 0.123456789}


def test_partial_defaults_are_no_default():
    space = dt.Space({"x": dt.Real(0, 1, default=0), "y": dt.Real(0, 1)})
    assert (space.default, space.lacking_default) == (None, ["y"])

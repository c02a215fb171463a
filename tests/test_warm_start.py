"""Starting from the user's settings, or from an earlier study."""

import json
import math

import pytest
from conftest import BOWL, write_study

import doetune as dt

NAMES = [f"x{at}" for at in range(6)]
SPACE = dt.Space(dict.fromkeys(NAMES, dt.Real(0, 1, default=0.1)), forbidden=["x0 > 0.99"])


def needle(config, instance, seed):
    """A broad bowl at 0.2, and a deeper, narrow one at 0.8 that no design of this size finds."""
    values = list(config.values())
    return min(1 + math.dist(values, [0.2] * 6) ** 2, 12 * math.dist(values, [0.8] * 6) ** 2)


def test_search_improves_on_a_start_that_it_would_not_have_found():
    start = dict.fromkeys(NAMES, 0.74)
    cold, warm = (dt.tune(needle, SPACE, [1], budget=120, start=each) for each in (None, start))
    assert needle(warm.best, 1, 1) < needle(start, 1, 1) < 1 <= needle(cold.best, 1, 1)
    assert warm.runs.loc[1, "phase"] != "screening"


def test_earlier_study_is_carried_into_a_changed_space():
    earlier = dt.tune(needle, SPACE, [1], budget=60)
    later = dt.Space({"x0": dt.Real(0.5, 1), "x1": dt.Real(0, 1), "new": dt.Int(1, 9)})
    runs = dt.tune(lambda *_: 1, later, [1], budget=5, start=earlier).runs
    assert runs.loc[0, list(later)].tolist() == [0.5, earlier.best["x1"], 5]


def test_gain_is_not_claimed_for_new_instances_that_the_earlier_study_saw():
    earlier = dt.tune(needle, SPACE, range(10), budget=40)

    def scope(test):
        how = {"budget": 60, "start": earlier, "test_instances": test}
        return dt.tune(needle, SPACE, [99], **how).gain.scope

    assert scope(range(5, 15)) == "these instances only"
    assert scope(range(10, 20)) == "new instances"


def test_study_file_names_settings_and_a_store(cli, tmp_path):
    write_study(tmp_path, BOWL)
    best = json.loads(cli("tune", "--json", "--out", "first").out)["best"]
    write_study(tmp_path, BOWL, top='start = [{ x = 77 }, "first"]')
    cli("tune", "--budget", 10)
    assert dt.load(tmp_path).runs.x[:3].tolist() == [90, 77, best["x"]]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"x9": 1}, "'x9' is not a parameter"),
        ([{}, {"x1": 7}], "entry 2: x1 = 7 is not within"),
        ({"x0": 1}, "forbidden"),
        (5, "Give a dict of settings"),
        ("nowhere", "no study"),
    ],
)
def test_unusable_start_is_refused(start, message):
    with pytest.raises(dt.DoetuneError, match=message):
        dt.tune(needle, SPACE, [1], budget=9, start=start)

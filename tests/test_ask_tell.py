"""Studies whose runs the user makes, and the hosts as blocks."""

import random

import pytest

import doetune as dt

SPACE = dt.Space({"x": dt.Real(0, 1, default=0.9), "idle": dt.Choice(["a", "b"], default="a")})


def cost(run):
    noise = random.Random(run.seed).gauss(0, 0.03)
    return run.instance * (1 + 4 * (run.config["x"] - 0.3) ** 2 + noise)


def test_one_run_at_a_time_gives_the_study_that_tune_gives():
    study = dt.Study(SPACE, [1, 2, 3], budget=60)
    while run := study.ask():
        study.tell(run, cost(run))

    def target(config, instance, seed):
        return cost(dt.Request(0, config, instance, seed, "screening"))

    assert study.finished
    theirs = dt.tune(target, SPACE, [1, 2, 3], budget=60)
    assert study.result().runs[["x", "seed", "cost"]].equals(theirs.runs[["x", "seed", "cost"]])


def test_results_come_late_out_of_order_or_never_across_restarts(tmp_path):
    rng, waiting, lost = random.Random(0), [], []
    studies = [dt.Study(SPACE, [1, 2, 3], budget=150, store=tmp_path) for _ in range(2)]
    while (run := rng.choice(studies).ask()) or waiting:
        if run:
            (lost if run.number % 10 == 1 else waiting).append(run)
        if len(waiting) > 8 or not run:
            late = waiting.pop(rng.randrange(len(waiting)))
            rng.choice(studies).tell(late.number, cost(late))
    study = dt.Study(SPACE, [1, 2, 3], budget=150, store=tmp_path)
    assert (study.pending, len(lost), study.finished) == (lost, 15, False)
    result = dt.load(tmp_path)
    assert result.best["x"] == pytest.approx(0.3, abs=0.08)
    assert result.gain.significant
    for run in lost:
        study.tell(run, None if run.number == 1 else cost(run))
    assert study.finished
    assert study.result().runs.status.value_counts().to_dict() == {"ok": 149, "crashed": 1}
    assert dt.Study(SPACE, [1, 2, 3], budget=200, store=tmp_path).ask().number == 150


@pytest.mark.parametrize("stored", [False, True])
def test_a_slip_is_refused_and_can_be_mended(tmp_path, stored):
    study = dt.Study(SPACE, [1], store=tmp_path if stored else None)
    run = study.ask()
    for number, responses, message in [
        (1, 2.0, "has not asked"),
        (run, "2.0", "must be a number"),
        (run, {"gap": 1, "size": 2}, "Say which one"),
    ]:
        with pytest.raises(dt.SpecError, match=message):
            study.tell(number, responses)
    study.tell(run, 2.0)
    study.tell(run, 2.0)
    with pytest.raises(dt.SpecError, match="another result"):
        study.tell(run, 3.0)
    assert list(study.result().runs.cost) == [2.0]


def test_runs_that_are_out_tie_the_store(tmp_path):
    dt.Study(SPACE, [1], store=tmp_path).ask()
    with pytest.raises(dt.StoreError, match="another set-up"):
        dt.Study(SPACE, [2], store=tmp_path)


@pytest.mark.parametrize("factor", [1, 3])
def test_a_slow_host_is_not_taken_for_slow_settings(factor):
    study, rng = (
        dt.Study(SPACE, [1, 2], budget=200, goals={"wall_seconds": dt.Minimize()}),
        random.Random(0),
    )
    while run := study.ask():
        # In validation, the slow host happens to get most runs of the tuned settings.
        tuned = run.phase == "validation" and run.config != SPACE.default
        slow = rng.random() < (0.8 if tuned else 0.3)
        study.tell(run, cost(run) * factor**slow, host=["fast", "slow"][slow])
    result = study.result()
    assert result.best["x"] == pytest.approx(0.3, abs=0.05)
    assert result.gain.default / result.gain.tuned == pytest.approx(2.44, rel=0.06)
    assert ("Times are levelled" in result.summary()) == (factor > 1)

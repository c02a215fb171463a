"""Study files as people write and save them."""

import json

import pytest
from conftest import BOWL, write_study

import doetune as dt


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("budget =", "bugdet =", "bugdet: This key is unknown. Did you mean 'budget'?"),
        ("budget = 40", "", "budget: This is missing"),
        ("budget = 40", "budget = -3", "budget must be a whole number"),
        ("budget = 40", "budget = 40\nseed = '1'", "seed: '1' is of the wrong kind. Write a whole"),
        ("budget = 40", "budget = 40\nforbidden = ['y > 1']", "forbidden 'y > 1': 'y' is not a"),
        ("budget = 40", "budget = 40\naggregate = 'meen'", "aggregate: 'meen' is unknown. Did"),
        ("[instances]", "[instances]\nseed = 2", "instances.seed: This key does not belong here"),
        ("[instances]", "[instances", "line 10"),
        ('"int"', '"integer"', "parameters.x.type: 'integer' is unknown. Did you mean 'int'?"),
        ('type = "int"', "", "parameters.x.type: This is missing"),
        ("[0, 100]", "[100, 0]", "parameters.x: The range 100 to 0 must go from low to high"),
        ("[0, 100]", "[0,5, 100]", "parameters.x: It needs range = [low, high]"),
        ("[0, 100]", "[0, 100]\nlog = true", "parameters.x: A log scale cannot start at 0"),
        ("range =", "values =", 'parameters.x: values does not go with type = "int"'),
        ("default = 90", "default = '90'", "parameters.x: The default must be a whole number"),
        ("[parameters.x]", "[parameters]", "Begin each entry with [parameters.NAME]"),
        ("in/*.txt", "in/*.cnf", "instances.train: No file matches 'in/*.cnf'"),
        ('"in/*.txt"', '"in"\ntest = "in/1.txt"', "is the same as training instance"),
        ("{instance}", "{instanse}", "target.command: {instanse} is unknown. Did you mean 'inst"),
        ("{instance}", "", "target.command: The instances never reach it"),
        ("in/*.txt", "", "instances.train: It is empty"),
        ("sh solver.sh", "THREADS=1 sh solver.sh", "begin with: env NAME=value"),
        ("sh solver.sh", "cd in; sh solver.sh", "Put such steps in a script"),
        ("[target]", "[target]\nmemory_limit = 500", 'must be a size such as "500MB"'),
        ("[instances]", "[responses.'']\n[instances]", "responses: One has an empty name"),
        ("{x}", "", "target.command: Parameter 'x' never reaches it"),
        ("{seed}", "{timeout}", "Add timeout = SECONDS"),
        ("{seed}", "| tail", "target.command: '|' needs a shell"),
        ("{seed}", "'open", "target.command: No closing quotation"),
        ("sh solver.sh", "no-such-solver", "target.command: There is no program 'no-such-solver'"),
        ("sh solver.sh", "./solver.sh", "chmod +x"),
        ("command =", "function = 'nowhere:run' #", "target.function: Cannot load 'nowhere:run'"),
        ("[instances]", "[responses.a]\npattern = '(('\n[instances]", "responses.a.pattern: It is"),
        ("[instances]", "[responses.a]\npattern = '(a)(b)'\n[instances]", "It has 2 groups"),
        ("[instances]", "[responses.a]\n[responses.b]\n[instances]", "under each that counts"),
    ],
)
def test_mistake_exits_2_with_the_file_the_key_and_the_remedy(cli, tmp_path, old, new, message):
    study = write_study(tmp_path, BOWL)
    study.write_text(study.read_text().replace(old, new))
    error = cli("tune", "study.toml", code=2).err
    assert error.startswith("doetune: study.toml: ")
    assert message in error
    assert not (tmp_path / "doetune.db").exists()


def test_file_saved_on_windows_is_the_same_study(cli, tmp_path):
    study = write_study(tmp_path, BOWL)
    clean, space = cli("tune", "--json", "--out", "clean").out, dt.read_space(study)
    study.write_text(study.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert (cli("tune", "--json").out, dt.read_space(study)) == (clean, space)
    study.write_text(study.read_text(), encoding="utf-16")
    assert "Save it with the encoding UTF-8" in cli("tune", code=2).err


def test_instances_with_odd_names_are_found_and_our_own_files_are_not(cli, tmp_path):
    folder = tmp_path / "odd [1] folder"
    study = write_study(folder, BOWL, instances=0)
    study.write_text(study.read_text().replace('"in/*.txt"', '["*", "-n"]'))
    (folder / "solver.sh").rename(tmp_path / "solver.sh")
    study.write_text(study.read_text().replace("solver.sh", "../solver.sh"))
    for size, name in enumerate(["-n", "a b;$(c).txt", ".hidden"], start=1):
        (folder / name).write_text(f"{size}\n")
    cli("tune", study, "--budget", 30)
    cli("tune", study)
    assert set(dt.load(folder).runs.instance) == {"./-n", "a b;$(c).txt"}


def test_instance_name_cannot_become_shell_code(cli, tmp_path):
    study = write_study(tmp_path, BOWL)
    script = "sh -c 'sh solver.sh {x} {instance} {seed}'"
    study.write_text(study.read_text().replace("sh solver.sh {x} {instance} {seed}", script))
    cli("check")
    (tmp_path / "in" / "a;b.txt").write_text("9\n")
    assert "would read the instance 'in/a;b.txt' as code" in cli("check", code=2).err


def test_function_target_runs_in_the_studys_folder_and_keeps_json_clean(cli, tmp_path):
    study = write_study(tmp_path / "sub", "", rest="[responses.score]\ngoal = 'maximize'")
    study.write_text(study.read_text().replace("command =", "function = 'my_solver:run' #"))
    (study.parent / "my_solver.py").write_text(
        "print('loading')\n"
        "def run(config, instance, seed):\n"
        "    print('solving')\n"
        "    return -int(open(instance).read()) * abs(config['x'] - 30)\n"
    )
    answer = json.loads(cli("tune", study, "--json").out)
    assert answer["best"]["x"] == pytest.approx(30, abs=3)


def test_module_that_clashes_with_one_of_pythons_is_named(cli, tmp_path):
    study = write_study(tmp_path, "")
    study.write_text(study.read_text().replace("command =", "function = 'select:run' #"))
    (tmp_path / "select.py").write_text("def run(config, instance, seed):\n    return 1\n")
    assert "select.py has the name of one of Python's own" in cli("check", code=2).err

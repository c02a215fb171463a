"""What every executor must do, on local workers and on a real Dask cluster."""

import os
import signal
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from conftest import BOWL, alive, lines, start, wait_until, write_study
from distributed import Client, LocalCluster, Security

import doetune as dt
from doetune.execution import tls
from doetune.execution.cluster import Cluster
from doetune.execution.cluster_request import ClusterRequest, cluster_request
from doetune.execution.command import Command
from doetune.execution.executors import Calls, Limits, Wardens, pack
from doetune.runs import Proposal

SPACE = dt.Space({"x": dt.Int(0, 100, default=90)})


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["local", "dask"])
def executor(request, tmp_path):
    made = []

    def make(target, **limits):
        if isinstance(target, str):
            target = Command(["sh", "-c", target, "sh", "{x}"], str(tmp_path))
        else:
            target = pack(target, [5], None, portable=True)
        calls = Calls(target, ["5"], None, Limits(**limits))
        if request.param == "local":
            made.append(Wardens(calls, 4))
        else:
            request.getfixturevalue("client").wait_for_workers(2)
            made.append(Cluster(ClusterRequest(request.getfixturevalue("client")), calls))
        return made[-1]

    make.remote = request.param == "dask"
    yield make
    for each in made:
        each.close()


def submit(executor, *values):
    for number, x in enumerate(values):
        executor.submit(number, Proposal({"x": x}, 0, 1, "screening"))


def outcomes(executor, *values):
    submit(executor, *values)
    found = {}
    wait_until(lambda: found.update(executor.collect(0.1)) or len(found) == len(values), 90)
    return [found[number] for number in range(len(values))]


def test_runs_go_side_by_side_and_name_their_host(executor):
    meet = "touch $1; until [ $(ls | grep -c ^.$) = 4 ]; do sleep 0.02; done; echo $1"
    found = outcomes(executor(meet), 1, 2, 3, 4)
    assert [each.responses["cost"] for each in found] == [1, 2, 3, 4]
    assert {each.host for each in found} == {socket.gethostname()}


def test_a_crash_or_a_broken_limit_fails_only_its_run(executor):
    def target(config, instance, seed):
        if config["x"] == 1:
            os.abort()
        held = b"x" * (400 << 20) if config["x"] == 2 else b""
        time.sleep(60 * (config["x"] > 1))
        return instance + len(held)

    found = outcomes(executor(target, timeout=4, memory=250 << 20), 0, 1, 2, 3)
    assert [each.status for each in found] == ["ok", "crashed", "memory", "timeout"]
    assert found[0].responses["cost"] == 5


def test_closing_ends_all_that_the_runs_started(executor, tmp_path):
    running = executor("sleep 600 & echo $! >> pids; wait")
    submit(running, 1, 2)
    wait_until(lambda: len(lines(tmp_path / "pids")) == 2)
    running.close()
    wait_until(lambda: not any(alive(int(pid)) for pid in lines(tmp_path / "pids")))


def test_a_run_that_kills_its_worker_fails_and_its_neighbours_do_not(executor):
    victim = "$(cut -d' ' -f4 /proc/$PPID/stat)" if executor.remote else "$PPID"
    script = f"sleep 0.3; [ $1 = 1 ] && kill -9 {victim}; sleep 0.5; echo $1"
    found = outcomes(executor(script), 1, 2, 3, 4)
    assert [each.status for each in found] == ["crashed", "ok", "ok", "ok"]
    assert "worker died" in found[0].message


def test_reserved_cores_are_told_to_the_run(executor):
    running = executor("echo $OMP_NUM_THREADS", cores=2)
    assert outcomes(running, 1)[0].responses["cost"] == 2
    assert not executor.remote or running.workers == 2


def test_a_program_that_cannot_start_stops_the_study(executor, tmp_path):
    running = executor("echo 1")
    tmp_path.rename(tmp_path.with_suffix(".gone"))
    with pytest.raises(dt.TargetError, match="could not be started"):
        outcomes(running, 1)


def test_killing_workers_loses_nothing_and_leaves_no_target(client, tmp_path):
    def target(config, instance, seed):
        with open(tmp_path / "pids", "a") as file:
            print(os.getpid(), file=file)
        time.sleep(0.1)
        return abs(config["x"] - 30) + instance

    def kill():
        for count in (8, 40):
            wait_until(lambda count=count: len(lines(tmp_path / "pids")) >= count)
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)

    client.wait_for_workers(2)
    (killer := threading.Thread(target=kill)).start()
    result = dt.tune(target, SPACE, range(3), budget=80, workers=client)
    killer.join()
    assert list(result.runs.status) == ["ok"] * 80
    assert len(lines(tmp_path / "pids")) > 80
    assert result.best["x"] == pytest.approx(30, abs=3)
    wait_until(lambda: not any(alive(int(pid)) for pid in set(lines(tmp_path / "pids"))))


def test_a_killed_study_leaves_nothing_on_the_cluster_and_resumes(client, cli, tmp_path):
    write_study(tmp_path, f"[ -e go ] || {{ echo $$ >> pids; exec sleep 600; }}\n{BOWL}")
    process = start("tune", "--cluster", client.scheduler.address, cwd=tmp_path)
    wait_until(lambda: lines(tmp_path / "pids"))
    process.kill()
    process.communicate()
    wait_until(lambda: not any(alive(int(pid)) for pid in lines(tmp_path / "pids")))
    (tmp_path / "go").touch()
    cli("tune", "--cluster", client.scheduler.address)
    assert list(dt.load(tmp_path).runs.status) == ["ok"] * 40


@pytest.mark.parametrize("where", [["--workers", 2], ["--cluster", "local jobs=1 cores=2"]])
def test_a_signal_to_the_whole_job_blames_no_setting(tmp_path, where):
    hang = "[ $(wc -l < made) -gt 6 ] && echo >> hanging && exec sleep 600"
    write_study(tmp_path, f"echo >> made; {hang}\n{BOWL}")
    process = start("tune", *where, cwd=tmp_path)
    wait_until(lambda: len(lines(tmp_path / "hanging")) == 2)
    job = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    listening = [c.laddr.ip for p in job for c in p.net_connections() if c.status == "LISTEN"]
    assert set(listening) == ({"127.0.0.1"} if "--cluster" in where else set())
    for each in reversed(job):
        each.terminate()
    assert "Interrupted" in process.communicate()[1]
    assert set(dt.load(tmp_path).runs.status) == {"ok"}
    wait_until(lambda: not any(alive(each.pid) for each in job))


@pytest.mark.parametrize(
    ("kind", "directive"),
    [("slurm", "#SBATCH -p long"), ("pbs", "#PBS -q long"), ("sge", "#$ -q long")],
)
def test_job_scripts_use_tls_and_serve_no_pages_to_the_network(kind, directive, cli):
    settings = "cores=4 memory=8GB queue=long walltime=02:00:00"
    request = cluster_request(f"""{kind} {settings} 'scheduler_options={{host="127.0.0.1"}}'""")
    with closing(request.queue()) as cluster:
        script = cluster.job_script()
    wanted = [directive, "02:00:00", "tls://127.0.0.1", "--nthreads 4", "--tls-key"]
    assert [each for each in wanted if each not in script] == []
    assert "--dashboard-address 127.0.0.1:0" in script


def test_a_job_that_is_refused_is_an_error_and_not_a_wait(tmp_path, monkeypatch, caplog):
    (tmp_path / "sbatch").write_text("#!/bin/sh\necho 'invalid partition' >&2; exit 1")
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    local = {"scheduler_options": {"host": "127.0.0.1"}}
    workers = {"kind": "slurm", "cores": 1, "memory": "1GB", **local}
    with pytest.raises(dt.ClusterError, match="invalid partition"):
        dt.tune(lambda *_: 1, SPACE, [1], budget=5, workers=workers)
    assert "Traceback" not in caplog.text


def test_a_broken_tls_connection_does_not_break_another(monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)
    tls.dask_setup()
    keys = Security.temporary()
    server = keys.get_listen_args("scheduler")["ssl_context"]
    client = keys.get_connection_args("worker")["ssl_context"]

    def connected():
        near, far = socket.socketpair()
        with ThreadPoolExecutor() as pool:
            other = pool.submit(client.wrap_socket, far)
            return server.wrap_socket(near, server_side=True), other.result()

    (broken, gone), (sound, quiet) = connected(), connected()
    with broken, sound, quiet:
        gone.close()
        with pytest.raises(OSError, match=r"pipe|EOF"):
            broken.send(b"x")
        sound.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            sound.read()


@pytest.mark.parametrize(
    ("workers", "cores", "message"),
    [
        ("slurn jobs=2", None, "Did you mean 'slurm'"),
        ("slurm 4", None, "not key=value"),
        ({"kind": "local", "jobs": 0}, None, "jobs must be"),
        (2, 4096, "workers times cores is 8192"),
    ],
)
def test_bad_settings_are_refused_before_any_run(workers, cores, message):
    with pytest.raises(dt.SpecError, match=message):
        dt.tune(lambda *_: 1, SPACE, [1], budget=5, workers=workers, cores=cores)

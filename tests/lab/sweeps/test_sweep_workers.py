"""Sweeps on worker processes, local and Dask's. Every server here listens on loopback only."""

import json
import os
import pickle
import py_compile
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from own_modules import forgetful_imports  # noqa: F401
from support import cli
from sweep_support import fingerprints, quick, wait_for, write_world

import weightmax
from weightmax.sweeps import FailedRunsWarning, workers
from weightmax.sweeps.jobs import Payload, pickled

TROUBLE = "env.options.trouble"


def coin(**options):
    return weightmax.sweep("coin.toml", **{"seeds": 1, **options})


def test_results_do_not_depend_on_the_workers():
    Path("signal.py").write_text("raise SystemExit('a worker ran a stray file')")
    one, two = quick(seeds=4), quick(seeds=4, workers=2)
    assert len(set(fingerprints(one))) == 4
    assert one.table.drop("seconds").equals(two.table.drop("seconds"))


def test_a_killed_workers_run_is_redone_and_one_that_always_kills_fails(monkeypatch):
    weightmax.allow_import(module := write_world("dying_coin"))
    cached = Path(py_compile.compile(module))
    written = cached.stat().st_mtime_ns
    monkeypatch.setattr(workers, "ATTEMPTS", 2)
    Path("other").mkdir()
    points = [{TROUBLE: "die once"}, {TROUBLE: "die", "env.options.marks": "other"}]
    with pytest.warns(FailedRunsWarning, match="died 2 times, the last with exit status 9"):
        sweep = coin(points=[*points, {TROUBLE: "print"}], workers=2)
    assert Path("died").exists()
    (clean,) = fingerprints(coin(workers=1))
    assert fingerprints(sweep) == [clean, None, clean]
    assert cached.stat().st_mtime_ns == written


def test_a_path_is_sent_as_text_that_any_platform_can_read():
    sent = pickled({"map": Path("a", "b.txt")}, "the settings")
    assert type(Path()).__name__.encode() not in sent
    assert pickle.loads(sent) == {"map": Path("a", "b.txt")}


def test_a_scripts_function_is_sent_with_what_it_imports_lazily():
    exec(
        "lazy from math import sqrt\ndef root(x): return sqrt(x)", scope := {"__name__": "__main__"}
    )
    assert pickle.loads(pickled(scope["root"], "root"))(9) == 3


def test_a_script_needs_no_main_guard_and_its_own_classes_reach_the_workers():
    script = write_world("script")
    script.write_text(
        script.read_text()
        + """
import weightmax
def coarse(drive, u):
    return float(u < 0.5), 0.5 - u
print("started")
for count in (1, 2):
    changes = {"env.id": "__main__/Coin-v0", "network.unit": coarse}
    print(weightmax.sweep("coin.toml", changes, seeds=1, workers=count).table["fingerprint"][0])
"""
    )
    # From standard input, as in a notebook, there is no file that a worker could import.
    printed = subprocess.check_output([sys.executable, "-"], input=script.read_text(), text=True)
    started, alone, in_a_worker = printed.split()
    assert (started, len(alone), in_a_worker) == ("started", 16, alone)


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_a_sweep_ends_its_workers_and_keeps_its_runs(stop):
    arguments = ["sweep", "coin.toml", "--import", write_world(f"waiting_{stop.name}")]
    arguments += ["--vary", f"{TROUBLE}=none,wait", "--seeds", "1", "--out", "out"]
    command = [sys.executable, "-m", "weightmax", *arguments, "--workers", "2"]
    kept = Path("out/runs/point-0-seed-0.msgpack.zst")
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            wait_for(lambda: kept.exists() and any(Path().glob("waiting-*")))
        finally:
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        said = process.stderr.read().decode()
    if stop != signal.SIGKILL:
        assert process.returncode == 128 + stop
        assert "repeat the sweep with --out out" in said
        assert "Traceback" not in said
    (mark,) = Path().glob("waiting-*")
    wait_for(lambda: not running(mark.name.removeprefix("waiting-")))
    Path("go").touch()
    written = kept.stat().st_mtime_ns
    first, second = json.loads(subprocess.check_output([*command, "--json"]))
    assert first["fingerprint"] == second["fingerprint"]
    assert kept.stat().st_mtime_ns == written


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    import dask

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as started,
    ):
        yield started


def test_a_cluster_gives_the_same_results_without_the_senders_files(cluster, monkeypatch):
    module = write_world("travelling_coin")
    Path("net.csv").write_text("source,target\ns,a\ns,b\na,out\nb,out\n")
    arguments = ["sweep", "coin.toml", "--import", module, "--set", "network.graph=net.csv"]
    arguments += ["--vary", "timing.reward.jitter=0,9", "--seeds", 2, "--json"]
    here = cli(*arguments, "--workers", 1).json
    check = Payload.check_sendable

    def check_and_remove(payload):
        check(payload)
        module.unlink()
        Path("net.csv").unlink()

    monkeypatch.setattr(Payload, "check_sendable", check_and_remove)
    there = cli(*arguments, "--cluster", cluster.scheduler_address).json
    assert len({row["fingerprint"] for row in here}) == 4
    assert [row | {"seconds": 0} for row in there] == [row | {"seconds": 0} for row in here]


def test_a_clusters_workers_do_not_keep_an_old_version_of_a_module(cluster):
    module = write_world("edited_coin")
    weightmax.allow_import(module)
    assert coin(seeds=4, cluster=cluster).values().min() > 0
    module.write_text(module.read_text().replace("PAY = 1.0", "PAY = 0.00"))
    del sys.modules["edited_coin"]
    weightmax.allow_import(module)
    assert not coin(seeds=4, cluster=cluster).values().any()


@pytest.mark.slow
def test_a_cluster_redoes_a_killed_workers_run(cluster):
    weightmax.allow_import(write_world("dying_on_dask"))
    Path("other").mkdir()
    points = [
        {TROUBLE: "die once"},
        {TROUBLE: "die", "env.options.marks": str(Path.cwd() / "other")},
    ]
    with pytest.warns(FailedRunsWarning, match="1 of 3 runs failed.*worker died"):
        sweep = coin(points=[*points, {}], cluster=cluster)
    assert Path("died").exists()
    (clean,) = fingerprints(coin(workers=1))
    assert fingerprints(sweep) == [clean, None, clean]


def test_a_scheduler_that_does_not_answer_is_named():
    dask = pytest.importorskip("dask")
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        outcome = cli("sweep", "mux6", "--cluster", address)
    assert outcome.status == 2
    assert f"no Dask scheduler answers at {address}" in outcome.err


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::weightmax.RunWarning")
def test_a_cluster_gives_the_same_search(cluster):
    options = {"tune": {"learning.rate": weightmax.Range(1e-4, 1)}, "trials": 12, "tune_seeds": 1}
    assert quick(workers=None, cluster=cluster, **options).trials.equals(quick(**options).trials)

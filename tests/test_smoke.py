"""Every command once, and with it every dependency. `.ci/lowest` runs this on other versions."""

from pathlib import Path

import pytest
from support import cli

import weightmax

pytestmark = pytest.mark.slow

SHORT = ["mux6", "--set", "episodes=300", "--set", "timing.reward.jitter=8"]


def printed(*arguments):
    outcome = cli(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome.out


def test_help_and_mistakes():
    assert "sweep" in printed("--help") and "--vary" in printed("sweep", "--help")
    assert "mux6" in printed("presets") and "timing.step" in printed("describe", "mux6")
    assert cli("run", "--no-such-option").status == cli("run", "mux7").status == 2


def test_a_run_and_all_that_reads_it():
    run = cli("run", *SHORT, "--trace", "--out", "a", "--json").json
    on_trio = cli("run", *SHORT, "--engine", "trio", "--out", "b", "--json").json
    Path("b/result.json").unlink()
    resumed = cli("resume", "b", "--json").json
    assert run["fingerprint"] == on_trio["fingerprint"] == resumed["fingerprint"]
    assert cli("evaluate", "a", "--set", "episodes=50", "--json").json["episodes"] == 50
    assert "firing" in printed("trace", "show", "a") and "Traffic" in printed("trace", "stats", "a")
    assert "h1.0" in printed("trace", "why", "a", "--agent", "h1.0", "--step", 20)
    printed("trace", "diff", "a", "b")
    printed("trace", "export", "a", "events.parquet")
    printed("view", "a", "--no-open")
    assert "Gini index" in printed("analyze", "a", "--episodes", 0, "--steps", 0)
    for file in ("events.parquet", "a/view.html", "a/report/report.html"):
        assert Path(file).stat().st_size > 1000


def test_a_sweep_of_a_graph_file_on_workers_and_its_report():
    graph = weightmax.Simulation("mux6").graph()
    Path("net.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in graph.edges))
    arguments = ["sweep", *SHORT, "--set", "network.graph=net.csv", "--seeds", 2, "--json"]
    arguments += ["--vary", "timing.reward.delay=1,16"]
    rows = cli(*arguments, "--workers", 2, "--out", "out", "--report").json
    assert len({row["fingerprint"] for row in rows}) == 4
    assert "<svg" in (page := Path("out/report/report.html").read_text("utf-8")) or "<img" in page


def test_a_sweep_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        host="127.0.0.1", dashboard_address="127.0.0.1:0", **options
    ) as cluster:
        sweep = weightmax.sweep("mux6", {"episodes": 50}, seeds=1, cluster=cluster)
    assert (
        sweep.runs[0].summary["fingerprint"] == weightmax.run("mux6", {"episodes": 50}).fingerprint
    )


@pytest.mark.parametrize("preset", ["cartpole", "lunarlander", "cnr-open"])
def test_other_environments(preset):
    if preset == "lunarlander":
        pytest.importorskip("Box2D")
    assert weightmax.run(preset, {"steps": 200}, progress=True).steps == 200

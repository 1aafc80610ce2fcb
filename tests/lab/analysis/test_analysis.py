"""Pay, the command, the report and sweeps, and runs to which a part does not apply."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from planted import MUX3, planted
from support import cli

import weightmax
from weightmax.analysis import pay
from weightmax.analysis.activity import variance_explained

SMALL = {"network.hidden": [4], "learning.rate": 0.01, "episodes": 600}
QUICK = {"episodes": 2000, "steps": 2000}


def test_pay_is_compared_only_within_a_depth():
    """Pooled, the deeper neurons' greater incomes would turn this correlation round."""
    neurons = pl.DataFrame(
        {
            "depth": [1, 1, 1, 2, 2, 2],
            "income": [-1.0, 0, 3, 100, 200, 300],
            "contribution": [0.4, 0.5, 0.6, 0.1, 0.2, 0.3],
        }
    )
    assert pay.correlation(neurons, "income", "contribution") == pytest.approx(1)
    assert pay.correlation(neurons.with_columns(income=1), "income", "contribution") is None
    assert pay.gini(neurons, "income") == pytest.approx((1 + 1 / 3) / 2)
    assert pay.gini(neurons.with_columns(income=2.0), "income") == 0
    assert pay.gini(neurons.with_columns(income=-2.0), "income") is None


@pytest.mark.slow
def test_a_paid_neuron_of_no_use_rides_free_and_a_redundant_one_does_not():
    result = planted()
    result.pay.income[:] = [5, 5, 5, 5]
    analysis = weightmax.analyze(result, episodes=8000, steps=0)
    assert analysis.neurons["free_rider"].to_list() == [False, False, False, True]
    assert "riding free: 'useless'." in str(analysis)
    shown = analysis._repr_html_()
    assert "riding free" in shown and shown.count('src="data:image/png') == 1
    result.pay.income[-1] = 0.1
    assert weightmax.analyze(result, episodes=8000, steps=0).measures["free_rider_share"] == 0


def test_selectivity_sees_a_liking_for_the_middle_and_for_one_choice():
    rng = np.random.default_rng(0)
    amount, choice = rng.normal(size=4000), rng.integers(20, size=4000)
    outputs = np.transpose([np.abs(amount) < 0.675, choice == 7, np.ones(4000)])
    explained = variance_explained(outputs, np.transpose([amount, choice]))
    np.testing.assert_allclose(explained, [[1, 0], [0, 1], [np.nan] * 2], atol=0.1)


def test_selectivity_follows_an_input_that_arrives_steps_late():
    analysis = weightmax.analyze(
        planted({"timing.step": 4, "timing.spike.delay": 9}), episodes=0, steps=0
    )
    explained = analysis.selectivity.filter(name="twin_a")["selectivity"]
    np.testing.assert_allclose(explained, [1 / 3, 0, 1 / 3, 1 / 3], atol=0.04)


def test_the_command_prints_what_the_function_returns():
    result = weightmax.run(MUX3, SMALL, out="run")
    printed = cli("analyze", "run", "--json", "--episodes", 2000, "--steps", 2000).json
    analysis = weightmax.analyze(result, **QUICK)
    assert printed["neurons"] == analysis.neurons.to_dicts() and not Path("run/report").exists()
    wanted = {"name", "depth", "activity", "income", "outgoing_norm", "contribution"}
    assert all(neuron[key] is not None for neuron in printed["neurons"] for key in wanted)
    last = analysis.history.filter(episode=600)
    assert last["income"].to_list() == analysis.neurons["income"].to_list()
    assert last["outgoing_norm"].to_list() == analysis.neurons["outgoing_norm"].to_list()
    other = weightmax.analyze(result, episodes=2000, steps=0, seed=1)
    assert other.neurons["contribution"].to_list() != analysis.neurons["contribution"].to_list()


@pytest.mark.slow
def test_the_report_has_every_figure_and_names_stay_text():
    name = "z</td><b>=1+1\x1b[31m$"
    planted({"episodes": 600}, useless=name, out="run")
    outcome = cli("analyze", "run", "--by", "job", "--episodes", 8000, "--set", "timing.step=9")
    assert outcome.status == 0 and "\x1b" not in outcome.out
    assert re.search(r"essential +0\.[45]\d+ +0\.[45]\d+", outcome.out)
    page = Path("run/report/report.html").read_text("utf-8")
    assert "<b>" not in page and "others can stand in for 2" in page
    assert "timing.step&#x27; differed from the run" in page
    drawn = {path.stem for path in Path("run/report").glob("*.svg")}
    assert drawn >= {"network", "spikes", "contributions", "contributions-of-groups", "pay"}
    assert pl.read_csv("run/report/neurons.csv")["name"][-1] == name

    weightmax.report("run", analyze=False)
    assert not Path("run/report/network.svg").exists()


def test_a_report_says_why_it_has_no_analysis():
    env = weightmax.Simulation(MUX3).blueprint.env
    weightmax.run({}, SMALL, env=env, out="run")
    assert re.search("could not be analysed: .*env", weightmax.report("run").read_text("utf-8"))


class Coin(weightmax.PythonAgent):
    def on_mail(self, inbox, outbox):
        if inbox.time_to_fire:
            outbox.spike(self.rng.integers(2))


@pytest.mark.parametrize(
    ("changes", "said", "known"),
    [
        ({"network.hidden": []}, "no hidden neuron is active", ""),
        ({"learning.rule": "global-reinforce"}, "do not earn their own pay", "norm"),
        ({"learning.rule": "backprop", "timing.mode": "lockstep"}, "have no noise", "norm"),
        ({"learning.frozen": True}, "did not learn, so the outgoing norm stands in", "norm"),
        (
            {"network.groups.mine": {"nodes": "h1.0", "agent": Coin}, "network.hidden": [5]},
            "agents of your own keep their updates to themselves",
            "income norm",
        ),
    ],
)
def test_it_says_what_does_not_apply(changes, said, known):
    analysis = weightmax.analyze(weightmax.run(MUX3, SMALL | changes), **QUICK)
    assert said in str(analysis)
    for pay_by in ("income", "norm"):
        assert (analysis.measures[f"{pay_by}_correlation"] is not None) == (pay_by in known)


def test_a_run_without_a_history_is_judged_by_its_norms():
    result = dataclasses.replace(weightmax.run(MUX3, SMALL), pay=None)
    analysis = weightmax.analyze(result, **QUICK)
    assert "release 0.1.0 did not keep, so the outgoing norm stands in" in str(analysis)
    assert analysis.history.is_empty() and analysis.measures["norm_correlation"] is not None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "jobs"}, "this network has 'job', 'depth'. Did you mean 'job'"),
        ({"episodes": -1}, "episodes = -1: expected a whole number"),
        ({"steps": 5}, "expected 0, or at least 2,000"),
        ({"seed": None}, "seed = None"),
        ({"changes": {"interventions.x": {"action": "cut", "step": 5}}}, "give it step 0"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(weightmax.InputError, match=message):
        weightmax.analyze(planted(), **options)


@pytest.mark.slow
def test_a_sweep_has_the_measures_of_each_runs_analysis():
    sweep = weightmax.sweep(MUX3, SMALL, seeds=1, analyze=True, workers=1, out="sweep")
    measures = weightmax.analyze(weightmax.run(MUX3, SMALL)).measures
    assert sweep.table.select(*measures).to_dicts() == [measures]
    assert None not in measures.values()
    with pytest.raises(weightmax.InputError, match="analyze is true there and absent here"):
        weightmax.sweep(MUX3, SMALL, seeds=1, workers=1, out="sweep")

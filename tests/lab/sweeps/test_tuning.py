"""Tuning over ranges. Most tests score a trial by a formula, so that its best value is known."""

import math
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import cli
from sweep_support import fingerprints, quick

import weightmax
from weightmax import InputError, Range
from weightmax.sweeps import search, workers
from weightmax.sweeps.ranges import with_ranges

pytestmark = pytest.mark.filterwarnings("ignore::weightmax.RunWarning")
RATE, DECAY, DELAY = "learning.rate", "learning.trace_decay", "timing.reward.delay"
RATES = {RATE: Range(1e-5, 1)}


class Formula:
    """Stands in for the runs. By default, the best rate is the reward's delay over 1,000."""

    def __init__(self):
        self.done, self.stop_at = [], None
        self.score = lambda it: -abs(math.log(it.learning.rate * 1000 / it.timing.reward.delay))

    def __call__(self, job, payload):
        if len(self.done) == self.stop_at:
            raise KeyboardInterrupt
        self.done.append((job.seed, settings := pickle.loads(job.settings)))
        if (score := self.score(settings)) is None:
            return {"error": "it diverged"}
        summary = {"mean_return": score, "final_return": -score, "fingerprint": repr(score)}
        return {"summary": summary, "curve": [np.ones(1, int), np.ones(1, int), np.ones(1)]}


@pytest.fixture
def formula(monkeypatch):
    monkeypatch.setattr(workers, "perform", formula := Formula())
    return formula


def tuned(tune=RATES, **options):
    changes = {"episodes": 300, RATE: 0.012345, DELAY: 1, "network.hidden": [2]}
    changes |= {"learning.credit": "trace"}
    options = {"seeds": 1, "tune_seeds": 1, "workers": 1, **options}
    return weightmax.sweep("mux6", changes, tune=tune, **options)


def sweep_cli(*arguments):
    brief = ["--set", "episodes=300", "--seeds", 1, "--tune-seeds", 1, "--workers", 1]
    return cli("sweep", "mux6", *brief, *arguments)


def test_each_point_gets_the_same_budget_and_its_own_winner(formula):
    sweep = tuned(vary={DELAY: [1, 50]})
    assert [seed for seed, _ in formula.done] == [100] * 40 + [0] * 2
    for point, best in zip(sweep.split(), [0.001, 0.05], strict=True):
        own, *others = point.trials[RATE]
        assert own == 0.012345
        assert len({float(f"{rate:.3g}") for rate in others} & {*others}) == 19
        assert best / 1.5 < point.table[RATE].item() < best * 1.5
        assert point.trials.filter("won")[RATE].item() == point.table[RATE].item()
    assert not sweep.tuning.notes


@pytest.mark.slow
def test_a_value_that_is_left_on_auto_is_tried_first(formula):
    formula.score = lambda _: 0.0
    ledger = weightmax.Simulation(weightmax.load_settings("mux6")).blueprint.derived[
        "learning.ledger"
    ]
    for values, first in [(Range(1, 999), ledger), ([50, 60, 70, None], None)]:
        sweep = quick(tune={"learning.ledger": values, DELAY: Range(1, 9)}, trials=1)
        assert sweep.trials["learning.ledger"].item() == first


@pytest.mark.slow
def test_a_stopped_or_extended_search_gives_the_same_and_redoes_nothing(formula):
    whole = tuned(trials=14).trials
    formula.done, formula.stop_at = [], 5
    with pytest.raises(KeyboardInterrupt):
        tuned(trials=10, out="out")
    formula.stop_at = None
    tuned(trials=10, out="out")
    assert tuned(trials=14, seeds=2, out="out").trials.equals(whole)
    assert [it.learning.rate for seed, it in formula.done if seed == 100] == [*whole[RATE]]
    assert weightmax.load_sweep("out").trials.equals(whole)
    for other, message in [
        ({"trials": 12}, "already has 14 trials"),
        ({"tune_seeds": 2}, r"tuning seeds \[100\]"),
        ({"tune_by": "final_return"}, "guided by mean_return"),
        ({"tune": {RATE: Range(1e-5, 2)}}, r"searches learning.rate = 1e-05\.\.1\.0:log"),
        ({"tune_changes": {"episodes": 9}}, "episodes is 300 there and 9 here"),
        ({"tune": {RATE: [1, 2]}, "trials": None}, "different sweep"),
    ]:
        with pytest.raises(InputError, match=message):
            tuned(**{"trials": 14, "seeds": 2, "out": "out", **other})


def test_a_new_winner_is_run_and_the_earlier_results_are_kept(formula):
    first, second = tuned(trials=1, out="out"), tuned(trials=8, out="out")
    assert second.values()[0] > first.values()[0]
    assert weightmax.load_sweep("out").table.equals(second.table)
    assert weightmax.load_sweep("out/earlier-1").table.equals(first.table)


@pytest.mark.slow
def test_stored_trials_stand_when_optuna_would_suggest_others(formula, monkeypatch):
    before, sampler = tuned(trials=6, out="out").trials[RATE], search.optuna.samplers.TPESampler
    monkeypatch.setattr("optuna.samplers.TPESampler", lambda seed, **_: sampler(seed=seed + 1))
    assert not tuned(trials=6).trials[RATE].equals(before)
    after = tuned(trials=9, out="out").trials[RATE]
    assert (len(after), [*after[:6]]) == (9, [*before])


@pytest.mark.slow
def test_failed_trials_are_the_worst_and_are_not_tried_in_every_round(formula):
    formula.score = lambda it: None if it.learning.rate > 0.01 else it.learning.rate - 5
    sweep = tuned(trials=12)
    assert len(formula.done) == 13
    assert sweep.table[RATE].item() == max(rate for rate in sweep.trials[RATE] if rate <= 0.01)
    assert "of 12 trials failed; the first: it diverged" in sweep.notes[0]


@pytest.mark.slow
def test_a_small_range_of_whole_numbers_is_tried_once_each(formula):
    trials = tuned({DELAY: Range(1.0, 5.0), "learning.optimizer": ["sgd", "adam"]}).trials
    tried = trials.select(DELAY, "learning.optimizer").rows()
    assert tried[0] == (1, "adam")
    assert sorted(tried) == [(delay, name) for delay in range(1, 6) for name in ("adam", "sgd")]


@pytest.mark.parametrize(
    ("tune", "sign", "note"),
    [
        ({DECAY: Range(0, 0.5)}, 1, "near the high end of its range 0.0..0.5"),
        ({DECAY: Range(0, 0.5)}, -1, None),
        ({DELAY: Range(2, 5)}, -1, "2, is at the low end of its range 2..5"),
        ({DELAY: Range(1, 4)}, -1, None),
        ({DECAY: [0.5, 0.8, 0]}, 1, "0.8, is the highest in its list"),
        ({DECAY: [0.5, 0.8, 0]}, -1, None),
        ({DECAY: [0.8, 0.5, 0]}, 0, None),
        ({DECAY: [0.5, 0.8]}, 1, None),
    ],
)
def test_a_winner_at_an_edge_is_noted_unless_the_setting_ends_there(formula, tune, sign, note):
    formula.score = lambda it: sign * (it.learning.trace_decay + it.timing.reward.delay)
    notes = tuned(tune).tuning.notes
    assert [note in each for each in notes] == ([True] if note else [])


def test_trials_can_be_shorter_and_judged_by_another_measure(formula):
    options = {"tune_changes": {"episodes": 50}, "trials": 6, "out": "out"}
    with pytest.raises(InputError, match="Did you mean 'final_return'"):
        tuned(tune_by="final_retrun", **options)
    sweep = tuned(tune_by="final_return", **options)
    assert [it.episodes for _, it in formula.done] == [50] * 6 + [300]
    assert sweep.values("final_return")[0] == sweep.trials["score"].max() > 0


@pytest.mark.slow
def test_a_winner_by_depth_can_be_retyped_and_its_note_is_shown():
    rates = f"{RATE}=[0.029..0.03, 0.01, 1e-4..0.1:linear]"
    outcome = sweep_cli("--tune", rates, "--trials", 1, "--out", "out", "--json")
    (row,) = outcome.json
    assert row["settings"] == {RATE: [0.03, 0.01, 0.001]}
    assert row["fingerprint"] == fingerprints(quick(seeds=1))[0]
    note = "the best learning.rate[0], 0.03, is at the high end of its range 0.029..0.03"
    assert f"note: {note}" in outcome.err
    assert "Optuna" not in outcome.err
    assert "[0.03, 0.01, 0.001]" in Path("out/trials.csv").read_text()
    assert note in weightmax.load_sweep("out")._repr_html_()


@pytest.mark.slow
def test_the_report_has_each_points_winner_and_trials(formula):
    formula.score = lambda it: None if it.timing.reward.delay == 2 else it.learning.rate
    with pytest.warns(weightmax.sweeps.FailedRunsWarning):
        sweep = tuned(vary={DELAY: [1, 2]}, trials=5, out="out")
    page = weightmax.report("out").read_text("utf-8")
    winner = sweep.trials.filter("won").row(0, named=True)
    assert f"<td>1</td><td>{winner['trial']}</td><td>{winner[RATE]}</td>" in page
    assert "no trial has a mean_return" in page
    assert len(Path("out/report/trials.csv").read_text().splitlines()) == 11
    assert Path("out/report/trials-1.svg").is_file()


@pytest.mark.slow
def test_a_trial_that_cannot_be_built_fails_and_the_search_goes_on():
    # Each value builds with the other list's first, but one pair does not.
    tune = {"network.hidden": [[2], [2, 2]], RATE: [0.01, [0.01, 0.01]], DELAY: Range(1, 2)}
    trials = tuned(tune).trials
    assert trials["error"].str.contains(RATE).sum() == 2
    assert trials["score"].count() == 6


@pytest.mark.slow
def test_changed_code_is_checked_against_the_stored_trials(formula, monkeypatch):
    tuned(trials=2, out="out")
    monkeypatch.setattr("weightmax.storage.identity.product_code", lambda: "edited")
    formula.score = lambda _: 1.0
    with pytest.raises(InputError, match=r"source changed, and the run .* gives another result"):
        tuned(trials=4, out="out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tune", f"{DECAY}=0..1.5"], "trace_decay = 1.5"),
        (["--tune", f"{DELAY}=1.5..4"], "a whole number"),
        (["--tune", f"{RATE}=0.1..0.01"], "from a lower number"),
        (["--tune", f"{RATE}=0..1:log"], "above 0"),
        (["--tune", f"{RATE}=0..1:lin"], "log or linear"),
        (["--tune", f"{RATE}=0..1e999"], "finite"),
        (["--tune", f"{RATE}=0..1,2"], "among other values"),
        (["--tune", f"{RATE}=[0..1,0..1]"], RATE),
        (["--tune", f"{RATE}='0..1'"], "'0..1': expected a number"),
        (["--tune", "learning.frozen=0..1"], "does not take numbers"),
        (["--tune", f"{RATE}=0..1", "--trials", 10**9], "from 1 to 1,000"),
        (["--tune", f"{RATE}=0..1", "--tune-set", f"{RATE}=1"], "varied twice"),
        (["--tune", f"{RATE}=0,1", "--trials", 5], "lists alone"),
        (["--trials", 5], "no setting to tune"),
    ],
)
def test_mistakes_are_found_before_any_trial(arguments, message, formula):
    outcome = sweep_cli(*arguments)
    assert (outcome.status, formula.done) == (2, [])
    assert message in outcome.err
    assert not Path("runs").exists()


@pytest.mark.slow
def test_workers_start_once_and_give_the_same_search(monkeypatch):
    alone, started, start = tuned(trials=12), [], subprocess.Popen
    monkeypatch.setattr("subprocess.Popen", lambda *a, **k: started.append(a) or start(*a, **k))
    together = tuned(trials=12, workers=2)
    assert together.trials.equals(alone.trials)
    assert (len(started), fingerprints(together)) == (2, fingerprints(alone))


@pytest.mark.parametrize("text", ["1ms..3ms", "1..3 ms", "100 Hz..1 kHz:log"])
def test_a_range_with_a_unit_is_refused_as_a_range(text):
    with pytest.raises(weightmax.InputError, match="give its ends in ticks"):
        with_ranges(text)
    assert with_ranges("../3ms") == "../3ms"

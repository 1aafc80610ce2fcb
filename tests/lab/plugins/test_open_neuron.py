"""Users' traces and updates, and the state and options of any of their functions."""

import math

import numba
import numpy as np
import pytest
from own_modules import forgetful_imports  # noqa: F401
from probes import Script, chain, tapped

import weightmax
from weightmax import InputError, Simulation, SimulationError, with_state
from weightmax.traces.recorder import snapshot_of

SMALL = {"episodes": 60, "network.hidden": [18, 3], "timing.reward.jitter": 30}


@with_state(threshold=0.25)
def adaptive(drive, u, state, rise=0.5):
    p = 1 / (1 + math.exp(state.threshold - drive))
    spike = 1.0 if u < p else 0.0
    state.threshold = 0.5 * state.threshold + rise * spike
    return spike, spike - p


@with_state(pre=0.0)
def hebbian(z, x, score, output, w, state, decay=0.5, explode=False):
    state.pre = 0.5 * state.pre + x + (1e30 if explode else 0.0)
    return decay * z + state.pre * output + w


def oja(w, z, reward, output, x):
    return reward * output * (x - output * w)


@with_state(paid=0.0)
def tip(w, z, reward, x, output, state, share=1):
    state.paid += 1
    return share * output * x


def usual_trace(z, x, score):
    return 0.5 * z + score * x


def usual_update(w, z, reward):
    return reward * z


FAST = {one: numba.njit(one) for one in (adaptive, hebbian, oja, tip)}
both_ways = pytest.mark.parametrize(
    "made", [lambda f: f, pytest.param(FAST.get, marks=pytest.mark.slow)], ids=["python", "numba"]
)


def group(**parts):
    return {"network.groups.g": parts}


@pytest.mark.parametrize("credit", ["receipt", "trace"])
def test_the_usual_trace_and_update_written_out_give_the_usual_run(credit):
    def run(changes):
        common = {"learning.credit": credit, "timing.reward.jitter": 9, "learning.resets": True}
        env = Script(np.random.default_rng(0).normal(size=(5, 1)), [1, -2, 0.5], 3, length=4)
        simulation, _ = tapped(chain("s", "a", "b", "out"), common | changes, env)
        simulation.advance(steps=60)
        return simulation.weights()

    usual = run({"learning.trace_decay": 0.5})
    own = run(group(nodes="*", trace=usual_trace, update=usual_update))
    assert usual["out"]["weights"].shape == (3, 2)
    for name in ("a", "b", "out"):
        assert own[name]["weights"] == pytest.approx(usual[name]["weights"], abs=1e-4)


@both_ways
def test_a_unit_and_a_trace_keep_state_and_take_options(made):
    parts = group(unit=made(adaptive), trace=made(hebbian), options={"rise": 2, "decay": 0.25})
    simulation, tap = tapped(chain("s", "h", "out"), parts | {"learning.rate": 0}, Script([[3]]))
    neuron, threshold, pre, z = simulation.agents["h"], 0.25, 0, 0
    neuron.weights[:] = [0.5, 0.25]
    for step in range(12):
        simulation.advance(ticks=simulation.society.step)
        spike = tap.rows("firing", sender="h")[step].value
        threshold, pre = 0.5 * threshold + 2 * spike, 0.5 * pre + np.array([[3, 1]])
        z = 0.25 * z + pre * spike + neuron.weights
        assert neuron.learned()["threshold"] == pytest.approx(threshold)
        assert neuron.learned()["pre"] == pytest.approx(pre)
        assert neuron.trace == pytest.approx(z, rel=1e-5)
    assert 0 < neuron.spikes < 12


@both_ways
@pytest.mark.parametrize("own_payment", [False, True])
def test_a_late_reward_shows_the_inputs_and_output_of_its_own_firing(made, own_payment):
    parts = {"payment": made(tip), "options": {"share": 3}} if own_payment else {}
    changes = group(nodes="b", update=made(oja), **parts) | {"learning.rate": 0}
    changes |= {"timing.reward.delay": 20, "learning.trace_decay": 0.5}
    simulation, tap = tapped(chain("s", "a", "b", "out"), changes)
    simulation.advance(steps=40)
    x, output = ([row.value for row in tap.rows("firing", sender=name)] for name in "ab")
    w, credits = simulation.agents["b"].weights[0, 0], tap.rows("credit", receiver="b")
    expected = [
        3 * output[k] * x[k] if own_payment else 2 * w * R * output[k] * (x[k] - output[k] * w)
        for k, R in ((row.cause, row.value) for row in credits)
    ]
    assert [row.value for row in tap.rows("reward", sender="b")] == pytest.approx(expected, 1e-4)
    assert len(expected) > 20
    assert simulation.agents["b"].learned().get("paid", len(expected)) == len(expected)


def test_the_optimizer_steps_along_the_users_update():
    changes = group(update=lambda w, z, reward: 2.0) | {"learning.optimizer": "sgd"}
    simulation, tap = tapped(chain("s", "h", "out"), changes)
    neuron, before = simulation.agents["h"], simulation.weights()["h"]["weights"]
    simulation.advance(steps=10)
    total = 0.01 * 2 * len(tap.rows("credit", receiver="h"))
    assert neuron.weights + 0.01 * neuron.update == pytest.approx(before + total) != before


EVERY_PART = group(unit=FAST[adaptive], trace=FAST[hebbian], update=FAST[oja], payment=FAST[tip])


@pytest.mark.slow
def test_state_is_checkpointed_carried_and_shown():
    whole, first, second = (Simulation("mux6", SMALL | EVERY_PART) for _ in range(3))
    first.advance(steps=30)
    second.society.restore(first.society.state())
    second.history = first.history
    result = whole.run()
    on_trio = weightmax.run("mux6", SMALL | EVERY_PART, engine="trio")
    assert result.fingerprint == second.run().fingerprint == on_trio.fingerprint

    kept = result.weights["h2.1"]
    shapes = {"weights": (1, 19), "threshold": (), "pre": (1, 19), "paid": ()}
    assert {name: array.shape for name, array in kept.items()} == shapes
    assert weightmax.evaluate(result, {"episodes": 3}).weights["h2.1"]["paid"] == kept["paid"] > 0
    wider = Simulation(
        "mux6", EVERY_PART | {"network.hidden": [19, 3]}, start_from=result, warn=False
    )
    assert wider.weights()["h2.1"]["threshold"] == kept["threshold"]
    assert snapshot_of(whole)["state/25/threshold"] == [kept["threshold"]]


def test_a_run_folder_keeps_the_state(tmp_path):
    result = weightmax.run("mux6", SMALL | group(unit=adaptive), out=tmp_path / "run")
    assert weightmax.load_run(tmp_path / "run").fingerprint == result.fingerprint


def test_other_options_compile_nothing_and_do_not_share_a_block():
    changes = {
        f"network.groups.g{i}": {"nodes": f"h1.{i}", "unit": FAST[adaptive], "options": {"rise": i}}
        for i in (0, 1)
    }
    simulation = Simulation("mux6", changes)
    simulation.advance(steps=40)
    still, rising = simulation.agents["h1.0"], simulation.agents["h1.1"]
    assert still.traits.unit.address == rising.traits.unit.address
    assert still.learned()["threshold"] < 1e-9 < rising.learned()["threshold"]


@both_ways
def test_a_state_that_is_not_finite_stops_the_run(made):
    changes = group(trace=made(hebbian), options={"explode": True})
    with pytest.raises(SimulationError, match=r"step 0 .*'h'.* it must be finite"):
        tapped(chain("s", "h", "out"), changes)[0].run()


def test_a_misspelt_state_is_not_lost_in_silence():
    @with_state(count=0)
    def counting(drive, u, state):
        state.cuont = state.count + 1
        return 1.0, 0.0

    with pytest.raises(SimulationError, match="the state has no 'cuont'"):
        tapped(chain("s", "h", "out"), group(unit=counting))[0].run()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (group(unit=adaptive, options={"rize": 1}), r"options\.rize: .*'rise'"),
        (group(unit=adaptive, options={"rise": "high"}), "the option rise must be a number"),
        (group(unit=lambda drive, u, state: (1, 0)), "needs both a further argument"),
        (group(trace=lambda z, x: z), r"a function \(z, x, score\)"),
        (group(update=lambda w, z, reward, score: z), "but not score"),
        (group(trace=hebbian, update=with_state(pre=0)(lambda w, z, r, state: z)), "called 'pre'"),
        (group(trace=numba.njit(lambda z, x, score, *, a=1.0: z)), "keyword-only"),
        (group(trace="stdp"), "expected module:Name"),
        (group(update=oja) | {"learning.rule": "ste", "timing.mode": "lockstep"}, "exact gradient"),
    ],
)
def test_what_is_wrong_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        Simulation("mux6", changes)


@pytest.mark.parametrize("state", [{"weights": 0}, {"a b": 0}, {"v": "0"}, {"v": math.nan}])
def test_state_needs_names_and_numbers(state):
    with pytest.raises(InputError):
        with_state(**state)


@pytest.mark.slow
def test_the_checker_tries_a_unit_in_the_states_that_it_reaches():
    @with_state(threshold=0.0)
    def forgetful(drive, u, state):
        spike = float(u < 1 / (1 + math.exp(state.threshold - drive)))
        state.threshold = 0.5 * state.threshold + spike
        return spike, spike - 1 / (1 + math.exp(-drive))

    kept = weightmax.check_agent(unit=adaptive, trace=hebbian, options={"rise": 1}, steps=10)
    assert any("weights, threshold, pre" in rule for rule in kept)
    with pytest.raises(InputError, match="score is not"):
        weightmax.check_agent(unit=forgetful, steps=10)

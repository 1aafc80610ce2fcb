"""CNR: its arithmetic, its agents on ordinary channels, and the figures that it must reach."""

import functools

import gymnasium
import networkx as nx
import numpy as np
import pytest
from probes import Script, Wiretap, both_engines
from support import cli

from weightmax import InputError, PythonAgent, Simulation, run
from weightmax.demos import cnr as cnr_demo
from weightmax.demos import free_riders

MAPS = ["open", "maze", "cliff", "two"]
UNCENTRED = {"learning.rule": "cnr", "cnr.plain": 0.5}

# State, winner and reward; then gate and value by agent and state, and the baseline by state.
WORKED_STEPS = [
    (0, 0, 0, [0.1, 0.1, 0.1, 0.1], [0.499, 0.5, 0.5, 0.5], [0, 0]),
    (1, 1, 1, [0.18595, 0.1, 0.1, 0.195], [0.49902, 0.5, 0.5, 0.501], [0.045, 0.05]),
    (
        *(0, 1, 0.5),
        [0.22096225, 0.1, 0.143225, 0.2336775],
        [0.49902, 0.5, 0.5, 0.50098],
        [0.06775, 0.07025],
    ),
    (
        *(0, 1, 0),
        [0.21627022, 0.1, 0.13678875, 0.22821771],
        [0.49902, 0.5, 0.49902, 0.50098],
        [0.0643625, 0.06740488],
    ),
    (
        *(1, 0, 1),
        [0.27489498, 0.18859654, 0.21720679, 0.29280458],
        [0.49902, 0.501, 0.4990396, 0.50098],
        [0.10646619, 0.11403463],
    ),
]


def scripted(observations, rewards, choices=2):
    env = Script(observations, rewards, choices)
    env.observation_space = gymnasium.spaces.MultiBinary(len(observations[0]))
    return env


def stacked(simulation, name):
    bidders = [agent for key, agent in simulation.agents.items() if key.startswith("action")]
    return np.array([bidder.learned()[name] for bidder in bidders])


@functools.cache
def seed_that_picks(*winners):
    """With `explore = 1` the winners depend on the seed alone."""
    for seed in range(1000):
        env = scripted([[1, 0]], [0])
        run({"steps": len(winners)}, UNCENTRED | {"cnr.explore": 1}, env=env, seed=seed)
        if tuple(env.actions) == winners:
            return seed
    raise AssertionError("no seed picks these winners")


@pytest.mark.parametrize("engine", both_engines)
@pytest.mark.parametrize("mode", ["reactive", "lockstep"])
def test_the_worked_steps(engine, mode):
    states, winners, rewards, *_ = zip(*WORKED_STEPS, strict=True)
    env, changes = scripted(np.eye(2)[list(states)], rewards), {"cnr.explore": 1}
    simulation = Simulation(
        {"timing": {"mode": mode}},
        UNCENTRED | changes,
        env=env,
        seed=seed_that_picks(*winners),
        engine=engine,
    )
    for *_, gate, value, baseline in WORKED_STEPS:
        simulation.advance(steps=1)
        simulation.advance(ticks=2)  # to the arbiter, and on to the bidders
        assert stacked(simulation, "gate").ravel() == pytest.approx(gate, abs=1e-8)
        assert stacked(simulation, "value").ravel() == pytest.approx(value, abs=1e-8)
        assert stacked(simulation, "baseline").ravel() == pytest.approx(baseline * 2, abs=1e-8)


def test_many_active_inputs_follow_the_plain_algorithm():
    rng = np.random.default_rng(0)
    patterns, rewards = rng.random((500, 5)) < 0.5, rng.integers(0, 8, 500) / 8
    patterns[:, 0] |= ~patterns.any(axis=1)
    env = scripted(patterns, rewards, choices=3)
    simulation = Simulation({}, UNCENTRED | {"cnr.explore": 0, "cnr.threshold": 0.3}, env=env)
    simulation.advance(ticks=500 * simulation.society.step + 3)

    value, gate, used = np.full((3, 5), 0.5), np.full((3, 5), 0.1), np.zeros((3, 5))
    seen, baseline, pending, shut = np.zeros(5), np.zeros(5), None, 0
    for on, winner, r in zip(patterns, env.actions, rewards, strict=True):
        bids, target = (value * (gate > 0.3)) @ on, value[winner, on].mean()
        assert bids[winner] == pytest.approx(bids.max(), abs=1e-12)
        shut += (gate <= 0.3).any()
        seen = np.where(on, 1, 0.9 * seen)
        baseline += 0.05 * seen * (r - baseline)
        used *= 0.9
        used[winner, on] = 1
        gate = np.clip(gate + 0.1 * (r - baseline) * used, 0, 1)
        value[winner, on] += 0.002 * (r - value[winner, on])
        if pending:
            value[pending] += 0.02 * (target - value[pending])
        pending = winner, on
    assert shut > 50
    assert stacked(simulation, "value") == pytest.approx(value, abs=1e-12)
    assert stacked(simulation, "gate") == pytest.approx(gate, abs=1e-12)


@pytest.mark.parametrize(
    ("changes", "shares"),
    [
        ({"cnr.explore": 0}, [1 / 2, 0, 1 / 2]),
        ({"cnr.explore": 0.3}, [0.45, 0.1, 0.45]),
        ({"cnr.explore": 0, "cnr.threshold": 0.1}, [1 / 3] * 3),  # every gate is shut
    ],
)
def test_ties_and_exploration_are_uniform(changes, shares):
    env = scripted([[1]], [0], choices=3)
    start = {"action1": {"value": [0.4]}}
    run({"steps": 5000}, UNCENTRED | changes | {"learning.frozen": True}, env=env, start_from=start)
    assert np.bincount(env.actions) / 5000 == pytest.approx(shares, abs=0.025)


def test_an_ordinary_step_leaves_every_tie_a_tie():
    result = run({"steps": 100}, UNCENTRED | {"cnr.plain": 0.2}, env=scripted([[1]], [0.2]))
    assert [result.weights[f"action{i}"]["value"].item() for i in range(2)] == [0.5, 0.5]


def test_receipts_link_the_right_steps_when_rewards_overtake():
    """The chain 0 → 1 → 2 → 3 pays only in 2, which lifts 1 by its link and 0 hardly at all."""
    changes = UNCENTRED | {"cnr": {"value_rate": 1e-5, "reward_share": 1}, "timing.step": 5}

    def lift(timing):
        env, start = scripted(np.eye(4), [0.5], choices=1), {"action0": {"value": [0, 0, 1, 0]}}
        result = run({"steps": 4000, "timing": timing}, changes, env=env, start_from=start)
        assert result.messages["expired"] == 0
        return result.weights["action0"]["value"]

    assert lift({"reward": {"jitter": 40}}) == pytest.approx(lift({}), abs=1e-4)
    assert lift({})[1] > 2.5 * lift({})[0] > 0


ROUGH = {"delay": 2, "spread": 2, "jitter": 9, "loss": 0.1}


@pytest.mark.parametrize(
    "changes",
    [
        {"timing": {"spike": ROUGH, "reward": ROUGH}},
        {"timing": {"mode": "clocked", "step": 6, "spike": ROUGH}, "learning.credit": "aligned"},
        {"timing.reward.delay": 30, "learning.credit": "trace"},
    ],
)
def test_both_engines_and_a_checkpoint_give_one_run(changes):
    whole = run("cnr-two", changes | {"steps": 120})
    first = Simulation("cnr-two", changes | {"steps": 120}, engine="trio")
    first.advance(steps=60)
    second = Simulation("cnr-two", changes | {"steps": 120})
    second.society.restore(first.society.state())
    second.history = first.history.copy()
    for result in first.run(), second.run():
        assert (result.fingerprint, result.messages) == (whole.fingerprint, whole.messages)
        assert result.metrics == whole.metrics


def test_a_silenced_bidder_bids_nothing():
    graph = Simulation("cnr-open").graph()
    graph.edges["action1", "arbiter"]["loss"] = 1
    simulation = Simulation("cnr-open", {"cnr.explore": 0}, graph=graph)
    tap = Wiretap(simulation)
    simulation.advance(steps=300)
    assert {row.value for row in tap.rows("spike", sender="arbiter")} == {0, 2, 3}


class Shouter(PythonAgent):
    letter_width = 3

    def on_mail(self, inbox, outbox):
        if inbox.time_to_fire:
            outbox.letter([9, 0.5, inbox.receipts.max()], number=inbox.now)


def test_a_python_agent_can_bid():
    changes = {"network.groups.g": {"nodes": "action2", "agent": Shouter}, "cnr.explore": 0}
    simulation = Simulation("cnr-open", changes | {"steps": 50})
    assert "optimal_share" not in simulation.run().metrics
    assert simulation.blueprint.env.unwrapped.taken.sum(axis=0).tolist() == [0, 0, 50, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": {"id": "CartPole-v1", "options": None}}, "on or off"),
        ({"env": {"id": "Pendulum-v1", "options": None}}, "Discrete actions"),
        ({"learning.critic": True}, "no use for learning.critic"),
        ({"cnr.plain": 1}, "must be below cnr.best"),
        ({"network.groups.g.unit": "signed"}, "no neurons"),
    ],
)
def test_what_does_not_fit_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Simulation("cnr-open", changes)


def test_it_learns_from_bits_and_says_what_it_ignores():
    simulation = Simulation("mux6", {"learning.rule": "cnr"})
    assert simulation.run().final_return > 0.15
    assert simulation.notes[0].startswith("network.hidden, learning.rate have no effect under")
    assert Simulation("cnr-open").notes == []


def test_a_graph_of_another_shape_is_refused():
    graph = nx.DiGraph([("s", "a"), ("s", "b"), ("a", "b"), ("b", "out")])
    with pytest.raises(InputError, match="'a' -> 'b'"):
        Simulation({}, UNCENTRED, graph=graph, env=scripted([[1]], [0]))


def test_a_preset_learns_and_reports_its_metrics():
    metrics = cli("run", "cnr-two", "--json").json["metrics"]
    assert metrics["validity"] > 90
    assert metrics["optimal_share"] > 60


@pytest.mark.slow
def test_validity_reaches_94_and_survives_four_steps_of_delay():
    def validity(changes):
        runs = [[run(f"cnr-{m}", changes, seed=seed) for seed in range(20)] for m in MAPS]
        return np.median([[r.metrics["validity"] for r in row] for row in runs], axis=1).mean()

    prompt = validity({})
    assert prompt >= 94
    assert validity({"timing.step": 5, "timing.reward.delay": 21}) > prompt - 2


def test_the_cnr_demo(tmp_path, capsys):
    cnr_demo.main(tmp_path, False, steps=500, seeds=2, delays=[2])
    assert capsys.readouterr().out.count("2 steps late") == 3
    assert (tmp_path / "policies.png").is_file() and (tmp_path / "delay.png").is_file()


def test_the_free_riders_demo(tmp_path, capsys):
    free_riders.main(tmp_path, False, episodes=200, seeds=2)
    assert capsys.readouterr().out.count("honest peers") == 2
    assert (tmp_path / "free-riders.png").is_file()

"""Tiny runs against logs worked out from the rules of docs/model.md, tick by tick."""

import itertools
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from probes import Script, both_engines, chain, tapped

from weightmax import InputError

pytestmark = pytest.mark.parametrize("engine", both_engines)


def assert_log(simulation, tap, last_tick, expected):
    """A line is `tick: sender kind number > receiver @ arrival`, or `tick: agent learns number`."""
    simulation.advance(ticks=last_tick + 1)
    lines = [
        f"{row.tick}: {row.sender} {row.kind} {row.number} > {row.receiver} @ {row.due}"
        for row in tap.rows("spike", "reward", "reset", "letter")
    ]
    lines += [f"{row.tick}: {row.receiver} learns {row.cause}" for row in tap.rows("credit")]
    wanted = [" ".join(line.split()) for line in expected.strip().splitlines()]
    assert sorted(lines) == sorted(wanted)


def test_lockstep_holds_an_observation_until_the_rewards_have_landed(engine):
    run = tapped(chain("s", "h", "out"), {"timing.mode": "lockstep"}, engine=engine)
    log = """
         0: s      spike 0  > h      @ 2
         2: h      spike 0  > out    @ 3
         3: out    spike 0  > world  @ 4
         4: world  reward 0 > out    @ 5
         4: s      spike 1  > h      @ 6
         5: out    learns 0
         5: out    reward 0 > h      @ 6
         6: h      learns 0
         6: h      spike 1  > out    @ 7
         7: out    spike 1  > world  @ 8
         8: world  reward 1 > out    @ 9
         8: s      spike 2  > h      @ 10
    """
    assert_log(*run, 8, log)


def test_lockstep_with_a_skip_connection_a_critic_and_resets(engine):
    graph = nx.DiGraph([("s", "h"), ("h", "out"), ("s", "out")])
    changes = {"timing.mode": "lockstep", "learning.critic": True, "learning.resets": True}
    run = tapped(graph, changes, Script(length=2), engine=engine)
    log = """
         0: world  letter 0 > critic @ 1
         0: world  reset 0  > h      @ 1
         0: world  reset 0  > out    @ 1
         0: s      spike 0  > h      @ 3
         0: s      spike 0  > out    @ 4
         3: h      spike 0  > out    @ 4
         4: out    spike 0  > world  @ 5
         5: world  letter 1 > critic @ 6
         5: s      spike 1  > h      @ 8
         5: s      spike 1  > out    @ 9
         6: critic reward 0 > out    @ 7
         7: out    learns 0
         7: out    reward 0 > h      @ 8
         8: h      learns 0
         8: h      spike 1  > out    @ 9
         9: out    spike 1  > world  @ 10
        10: world  letter 2 > critic @ 11
        10: world  reset 0  > h      @ 11
        10: world  reset 0  > out    @ 11
        10: s      spike 2  > h      @ 13
        10: s      spike 2  > out    @ 14
    """
    assert_log(*run, 10, log)


def test_reactive_neurons_fire_on_arrival_and_learn_late(engine):
    changes = {"timing.spike.delay": 2, "timing.reward.delay": 5}
    run = tapped(chain("s", "h", "out"), changes, engine=engine)
    log = """
         0: s      spike 0  > h      @ 2
         2: h      spike 0  > out    @ 4
         4: out    spike 0  > world  @ 6
         6: world  reward 0 > out    @ 11
         6: s      spike 1  > h      @ 8
         8: h      spike 1  > out    @ 10
        10: out    spike 1  > world  @ 12
        11: out    learns 0
        11: out    reward 0 > h      @ 16
        12: world  reward 1 > out    @ 17
        12: s      spike 2  > h      @ 14
        14: h      spike 2  > out    @ 16
        16: h      learns 0
        16: out    spike 2  > world  @ 18
    """
    assert_log(*run, 16, log)


def test_a_later_spike_does_not_restart_the_window(engine):
    graph = nx.DiGraph([(f"s{delay}", "out", {"delay": delay}) for delay in (1, 3, 5)])
    changes = {"timing.window": 3, "timing.step": 10}
    run = tapped(graph, changes, Script([[1, 1, 1]]), engine=engine)
    log = """
         0: s1     spike 0  > out    @ 1
         0: s3     spike 0  > out    @ 3
         0: s5     spike 0  > out    @ 5
         4: out    spike 0  > world  @ 5
         8: out    spike 1  > world  @ 9
        10: world  reward 1 > out    @ 11
        10: s1     spike 1  > out    @ 11
        10: s3     spike 1  > out    @ 13
        10: s5     spike 1  > out    @ 15
        11: out    learns 1
    """
    assert_log(*run, 13, log)


def test_clocked_neurons_fire_and_learn_only_on_their_own_beats(engine):
    def run(seed):
        timing = {"mode": "clocked", "period": 4, "drift": 0, "step": 6}
        return tapped(chain("s", "h", "out"), {"timing": timing}, seed=seed, engine=engine)

    def phases(simulation):
        return [simulation.agents[name].ports.first_wake for name in ("h", "out")]

    seed = next(seed for seed in range(200) if phases(run(seed)[0]) == [2, 1])
    log = """
         0: s      spike 0  > h      @ 1
         1: out    spike 0  > world  @ 2
         2: h      spike 0  > out    @ 3
         5: out    spike 1  > world  @ 6
         6: h      spike 1  > out    @ 7
         6: world  reward 1 > out    @ 7
         6: s      spike 1  > h      @ 7
         9: out    learns 1
         9: out    reward 0 > h      @ 10
         9: out    spike 2  > world  @ 10
        10: h      learns 0
        10: h      spike 2  > out    @ 11
        12: world  reward 2 > out    @ 13
        12: s      spike 2  > h      @ 13
        13: out    learns 2
        13: out    reward 1 > h      @ 14
        13: out    spike 3  > world  @ 14
    """
    assert_log(*run(seed), 13, log)


def test_the_world_does_not_wait_for_an_action(engine):
    env = Script()
    run = tapped(chain("s", "out"), {"timing.spike.delay": 2, "timing.step": 3}, env, engine=engine)
    log = """
         0: s      spike 0  > out    @ 2
         2: out    spike 0  > world  @ 4
         3: s      spike 1  > out    @ 5
         5: out    spike 1  > world  @ 7
         6: world  reward 0 > out    @ 7
         6: s      spike 2  > out    @ 8
    """
    assert_log(*run, 6, log)
    assert env.actions == [0, run[1].rows("firing", sender="out")[0].value]
    assert "1 step late" in run[0].notes[0]


def test_feedback_never_triggers_a_firing(engine):
    graph = chain("s", "a", "b", "out")
    graph.add_edge("b", "a", initial_weight=0.5)
    run = tapped(graph, {"timing.step": 5}, engine=engine)
    # `a` has read nothing from `b` at its firing 0, so it pays `b` only for its firing 1.
    log = """
         0: s      spike 0  > a      @ 1
         1: a      spike 0  > b      @ 2
         2: b      spike 0  > a      @ 3
         2: b      spike 0  > out    @ 3
         3: out    spike 0  > world  @ 4
         5: world  reward 0 > out    @ 6
         5: s      spike 1  > a      @ 6
         6: out    learns 0
         6: out    reward 0 > b      @ 7
         6: a      spike 1  > b      @ 7
         7: b      learns 0
         7: b      reward 0 > a      @ 8
         7: b      spike 1  > a      @ 8
         7: b      spike 1  > out    @ 8
         8: a      learns 0
         8: out    spike 1  > world  @ 9
        10: world  reward 1 > out    @ 11
        10: s      spike 2  > a      @ 11
        11: out    learns 1
        11: out    reward 1 > b      @ 12
        11: a      spike 2  > b      @ 12
        12: b      learns 1
        12: b      reward 1 > a      @ 13
        12: b      spike 2  > a      @ 13
        12: b      spike 2  > out    @ 13
        13: a      learns 1
        13: a      reward 0 > b      @ 14
        13: out    spike 2  > world  @ 14
    """
    assert_log(*run, 13, log)


def test_feedback_is_paid_at_a_discount(engine):
    graph = chain("s", "a", "b", "out")
    graph.add_edge("b", "a", initial_weight=0.5)

    def first_payment(changes):
        simulation, tap = tapped(graph, {"timing.step": 5, **changes}, engine=engine)
        simulation.advance(steps=3)
        return tap.rows("reward", sender="a")[0].value

    assert first_payment({}) == pytest.approx(first_payment({"learning.feedback_discount": 1}) / 4)


@pytest.mark.parametrize(
    ("changes", "by_out", "by_h"),
    [
        ({"learning.credit": "receipt"}, [(11, 0), (15, 1), (19, 2)], [(18, 0), (22, 1)]),
        ({"learning.credit": "trace"}, [(11, 2), (15, 3), (19, 4)], [(18, 4), (22, 5)]),
        # The shortest round trips are 1 + 7 ticks for `out` and 8 + 8 for `h`.
        ({"learning.credit": "aligned"}, [(11, 0), (15, 1), (19, 2)], [(18, 0), (22, 1)]),
        ({"learning.rule": "global-reinforce"}, [(11, 0), (15, 1), (19, 2)], [(11, 0), (15, 1)]),
        # An entry that has left the ledger expires.
        ({"learning.ledger": 3}, [(11, 0), (15, 1), (19, 2)], [(18, -1), (22, -1)]),
    ],
    ids=["receipt", "trace", "aligned", "global", "short-ledger"],
)
def test_which_firing_a_reward_pays_for(engine, changes, by_out, by_h):
    """`h` fires at 1, 5, 9... and `out` at 2, 6, 10...; rewards take 7 ticks a hop."""
    timing = {"timing.step": 4, "timing.reward.delay": 7}
    simulation, tap = tapped(chain("s", "h", "out"), timing | changes, engine=engine)
    simulation.advance(ticks=23)
    assert [(row.tick, row.cause) for row in tap.rows("credit", receiver="out")] == by_out
    assert [(row.tick, row.cause) for row in tap.rows("credit", receiver="h")][:2] == by_h
    assert simulation.result().messages["expired"] == sum(cause < 0 for _, cause in by_h)


def test_aligned_credit_misses_a_reward_that_takes_the_long_way(engine):
    graph = nx.DiGraph([("s", "h"), ("h", "fast"), ("h", "slow", {"reward_delay": 9})])
    graph.add_edges_from([("fast", "out"), ("slow", "out")])

    def credited(credit):
        simulation, tap = tapped(graph, {"learning.credit": credit}, engine=engine)
        simulation.advance(ticks=16)
        return [(row.tick, row.cause) for row in tap.rows("credit", receiver="h")]

    # `h` fires at 1, 5, 9 and 13, and is paid for the first at 7 and at 15.
    assert sorted(credited("receipt")) == [(7, 0), (11, 1), (15, 0), (15, 2)]
    assert credited("aligned") == [(7, 0), (11, 1), (15, 2)]


@pytest.mark.parametrize(("gather", "ticks"), [(0, [7, 9]), (1, [8, 10]), (2, [9]), (5, [12])])
def test_rewards_for_one_firing_are_gathered(engine, gather, ticks):
    graph = nx.DiGraph([("s", "h"), ("h", "a"), ("h", "b", {"reward_delay": 3})])
    graph.add_edges_from([("a", "out"), ("b", "out")])
    simulation, tap = tapped(graph, {"learning.gather": gather}, engine=engine)
    simulation.advance(steps=8)
    learned = tap.rows("credit", receiver="h", cause=0)
    paid = tap.rows("reward", receiver="h", number=0)
    # `a` and `b` have gathered too, before they paid.
    assert [row.tick - gather for row in learned] == ticks
    assert sum(row.value for row in learned) == pytest.approx(sum(row.value for row in paid))


def test_a_spike_that_was_overtaken_is_ignored(engine):
    changes = {"timing.spike.jitter": 6, "timing.window": 0, "timing.step": 2}
    simulation, tap = tapped(chain("s", "out"), changes, engine=engine)
    simulation.advance(steps=100)
    arrived = sorted((row.due, row.number) for row in tap.rows("spike", sender="s"))
    newest = itertools.accumulate((number for _, number in arrived), max)
    news = {due for (due, number), top in zip(arrived, newest, strict=True) if number == top}
    assert len(news) < len({due for due, _ in arrived})
    fired = [row.tick for row in tap.rows("firing", sender="out")]
    assert fired == sorted(due for due in news if due <= simulation.tick)


def test_delays_are_not_rounded_to_the_period(engine):
    graph = nx.DiGraph([("s0", "out", {"delay": 3}), ("s1", "out", {"delay": 6})])
    timing = {"mode": "clocked", "period": 10, "step": 10}
    simulation, tap = tapped(graph, {"timing": timing}, Script([[1, 1]]), engine=engine)
    delivered = []
    for _ in range(8):
        simulation.advance(ticks=1)
        actions = [row for row in tap.rows("spike", sender="out") if row.due <= simulation.tick]
        delivered.append(simulation.result().messages["delivered"] - len(actions))
    assert delivered == [0, 0, 0, 1, 1, 1, 2, 2]


def test_jitter_and_loss_have_the_stated_odds(engine):
    changes = {"timing.spike": {"delay": 3, "jitter": 2, "loss": 0.25}}
    graph = nx.DiGraph((sensor, "out") for sensor in range(30))
    simulation, tap = tapped(graph, changes, Script([[1] * 30]), engine=engine)
    simulation.advance(steps=200)
    spikes = tap.rows("spike", receiver="out")
    fates = Counter("lost" if row.due < 0 else row.due - row.tick for row in spikes)
    shares = {fate: count / len(spikes) for fate, count in fates.items()}
    assert shares == pytest.approx(dict.fromkeys([3, 4, 5, "lost"], 0.25), abs=0.02)
    assert {row.due - row.tick for row in tap.rows("spike", receiver="world")} == {3, 4, 5}


def test_spread_is_drawn_once_for_each_edge(engine):
    graph = nx.DiGraph((sensor, "out") for sensor in range(30))
    changes = {"timing.spike": {"delay": 3, "spread": 2}}
    simulation, tap = tapped(graph, changes, Script([[1] * 30]), engine=engine)
    simulation.advance(steps=10)
    delays = {(row.sender, row.due - row.tick) for row in tap.rows("spike", receiver="out")}
    assert len(delays) == 30
    assert {delay for _, delay in delays} == {3, 4, 5}


@pytest.mark.parametrize("delay", [0.3, 2.5, 0])
def test_a_delay_that_is_no_whole_tick_is_refused(engine, delay):
    with pytest.raises(InputError, match=rf"timing.spike.delay = {delay}.*whole number"):
        tapped(chain("s", "out"), {"timing.spike.delay": delay}, engine=engine)
    with pytest.raises(InputError, match=rf"'s' -> 'out' has reward_delay = {delay}.*whole number"):
        tapped(nx.DiGraph([("s", "out", {"reward_delay": delay})]), engine=engine)


def test_a_reset_clears_the_trace_but_a_late_reward_still_lands(engine):
    """Episodes last two steps of 4 ticks, and a reward takes three steps."""
    changes = {
        "timing": {"step": 4, "spike": {"delay": 2}, "reward": {"delay": 12}},
        "learning": {"resets": True, "trace_decay": 0.9, "optimizer": "sgd", "rate": 0.5},
    }
    env = Script([[1], [-2], [3]], rewards=[0, 7, *[0] * 9], length=2)
    simulation, tap = tapped(chain("s", "out"), changes, env, engine=engine)
    out, traces = simulation.agents["out"], {}
    start = out.weights.copy()
    for tick in range(23):
        simulation.advance(ticks=1)
        traces[tick] = out.trace
    assert traces[8].all()
    assert not traces[9].any()
    assert traces[10][0, 0] == pytest.approx(3 * traces[10][0, 1])  # only its own input, 3 and 1
    assert [(row.tick, row.cause) for row in tap.rows("credit") if row.value] == [(20, 1)]
    np.testing.assert_allclose(out.weights - start, 0.5 * 7 * traces[6], rtol=1e-5)

"""The output's entropy bonus and the critic's lookahead."""

import numpy as np
import pytest
from probes import Script, chain, tapped

from weightmax import Simulation

UNRULY = {
    "timing.mode": "clocked",
    "timing.step": 16,
    "timing.reward": {"delay": 16, "jitter": 16},
}
TIMINGS = [{"timing.mode": "lockstep"}, {"timing.reward": {"delay": 9, "jitter": 20}}, UNRULY]


@pytest.mark.parametrize("timing", TIMINGS)
def test_entropy_adds_a_firings_surprise_to_the_outputs_reward_alone(timing):
    changes = timing | {"learning.rate": 0.0, "learning.entropy": 0.3}
    simulation, tap = tapped(chain("in", "a", "b", "out"), changes, Script(rewards=(0.5,)))
    simulation.advance(steps=40)

    def firings(name):
        """By number: the output, and its probability."""
        rows = tap.rows("firing", sender=name)
        return {row.number: (row.value, np.int32(row.cause).view(np.float32)) for row in rows}

    for payer, supplier, entropy in [("out", "b", 0.3), ("b", "a", 0.0)]:
        own, read = firings(payer), firings(supplier)
        weight = simulation.agents[payer].weights[0, 0]
        rewards = {(row.tick, row.cause): row.value for row in tap.rows("credit", receiver=payer)}
        payments = tap.rows("reward", sender=payer, receiver=supplier)
        assert len(payments) > 20
        for payment in payments:
            output, p = own[payment.cause]
            # A categorical's only row of weights is that of choice 0.
            score = (1 - p) * (1 - 2 * output if payer == "out" else output)
            reward = rewards[payment.tick, payment.cause] - entropy * np.log(p)
            owed = 2 * weight * reward * score * read[payment.number][0]
            assert payment.value == pytest.approx(owed, rel=1e-4)


def test_entropy_keeps_an_unpaid_output_undecided():
    graph = chain("in", "out")
    graph.edges["in", "out"]["initial_weight"] = 3.0
    simulation, _ = tapped(graph, {"learning.entropy": 0.1}, Script(rewards=(0.0,)))
    simulation.advance(steps=3000)
    assert abs(simulation.agents["out"].weights.sum()) < 0.3


def critics_payments(changes):
    """By the step of the action: the spike named, the amount, and the step at which it is paid."""
    env = Script(((1.0,), (-2.0,), (0.5,)), rewards=(1.0, -3.0, 0.25, 2.0), length=7)
    changes = changes | {"learning.critic": True, "learning.discount": 0.9, "learning.rate": 0.0}
    simulation, tap = tapped(chain("in", "a", "out"), changes, env)
    simulation.advance(steps=60)
    assert simulation.result().messages["expired"] == 0
    rows = tap.rows("reward", sender="critic")
    return {row.cause: (row.number, row.value, row.tick // simulation.society.step) for row in rows}


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("lookahead", [1, 4, 12])
def test_lookahead_pays_later_the_discounted_errors_up_to_the_episodes_end(timing, lookahead):
    plain = critics_payments(timing)
    held = critics_payments(timing | {"critic.lookahead": lookahead})
    for step in range(1, 45):
        last = min(step + lookahead, -(-step // 7) * 7)
        owed = sum(0.9 ** (later - step) * plain[later][1] for later in range(step, last + 1))
        assert held[step] == (plain[step][0], pytest.approx(owed, abs=1e-5), step + lookahead)


SMALL = {"network.hidden": [5, 3], "steps": 80, "critic.lookahead": 5, "learning.entropy": 0.1}


def test_aligned_credit_allows_for_the_lookahead():
    runs = [
        Simulation("paper-cartpole", SMALL | {"learning.credit": credit}).run()
        for credit in ("receipt", "aligned")
    ]
    assert runs[0].fingerprint == runs[1].fingerprint


def test_both_engines_agree_with_both_refinements():
    runs = [
        Simulation("paper-cartpole", SMALL | UNRULY, engine=engine).run()
        for engine in ("compiled", "trio")
    ]
    assert runs[0].fingerprint == runs[1].fingerprint

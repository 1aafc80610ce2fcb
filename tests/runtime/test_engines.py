"""What must hold on any graph, under any timing, on both engines."""

import gc
import itertools

import networkx as nx
import numpy as np
import pytest
from probes import Wiretap
from random_cases import STEPS, random_case

from weightmax import InputError, Simulation
from weightmax.runtime.post.log import Tap

NEVER_HAPPENS = 1e-300
"""As a loss, it sends every message on its own channel rather than in bulk, and loses none."""


def outcome(result):
    return result.fingerprint, result.messages, result.metrics


def messages(tap):
    return sorted(tap.rows("spike", "reward", "reset", "letter"))


@pytest.fixture(params=[*range(30), 56])
def case(request):
    """In the last, a reward is broadcast to neurons that have no path to the output."""
    return random_case(request.param)


def test_both_engines_send_the_same_messages_and_account_for_all(case):
    compiled, on_trio = case.simulation(), case.simulation(engine="trio")
    tap, trio_tap = Wiretap(compiled), Wiretap(on_trio)
    result = compiled.run()
    assert outcome(on_trio.run()) == outcome(result)
    sent = messages(tap)
    assert messages(trio_tap) == sent

    dues = np.array([row.due for row in sent])
    assert all(row.due > row.tick or row.due == -1 for row in sent)
    counts = result.messages
    assert counts["sent"] == counts["delivered"] + counts["lost"] + counts["in_flight"] == len(sent)
    assert counts["lost"] == (dues < 0).sum()
    assert counts["in_flight"] == (dues > compiled.tick).sum()
    if nx.is_directed_acyclic_graph(case.graph) and not case.loses("spike", "loss"):
        # A broadcast reward may find no firing early enough, however long the ledger.
        broadcast = case.settings["learning"]["rule"] == "global-reinforce"
        ample = broadcast and case.simulation({"learning.ledger": 2000}).run().messages["expired"]
        assert counts["expired"] == ample


def test_watching_and_stopping_change_nothing(case):
    watched = case.simulation()
    tap = Wiretap(watched)
    strides = itertools.cycle([1, 2, 7, 31])
    while left := STEPS * watched.society.step - watched.tick:
        watched.advance(ticks=min(next(strides), left))
    assert outcome(watched.result()) == outcome(case.simulation().run())
    assert messages(tap)


@pytest.mark.parametrize("seed", [*range(100, 150, 5), *range(101, 150, 5), 152, 186, 350, 356])
def test_bulk_delivery_gives_what_single_messages_give(seed):
    """In the last four cases, rewards for several firings reach a neuron in the same tick."""
    case = random_case(seed)
    steady = {f"timing.{way}.{key}": 0 for way in ("spike", "reward") for key in ("jitter", "loss")}
    single = {f"timing.{way}.loss": NEVER_HAPPENS for way in ("spike", "reward")}
    runs = case.simulation(steady), case.simulation(steady | single)
    taps = [Wiretap(run) for run in runs]
    assert outcome(runs[0].run()) == outcome(runs[1].run())
    assert messages(taps[0]) == messages(taps[1])


def test_the_order_of_trios_tasks_does_not_matter():
    """trio shuffles its tasks anew in every run, and here many messages share each tick."""
    changes = {"steps": 10, "network.hidden": [6, 4, 3], "learning.rate": 0.1}
    changes["timing.reward"] = {"delay": 3, "jitter": 1}
    runs = [Simulation("mux6", changes, engine="trio").run() for _ in range(30)]
    assert len({result.fingerprint for result in runs}) == 1


def test_seeds_differ_and_timing_leaves_the_first_weights_alone():
    def first_weights(seed, changes=None):
        return Simulation("mux6", changes, seed=seed).result().fingerprint

    assert len({first_weights(seed) for seed in range(4)}) == 4
    rough = {"mode": "clocked", "spike": {"jitter": 3, "loss": 0.1}, "reward": {"spread": 9}}
    assert first_weights(0, {"timing": rough}) == first_weights(0)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("timing.spike.delay", 2),
        ("timing.reward.jitter", 1),
        ("timing.reward.loss", 0.1),
        ("timing.window", 1),
        ("timing.step", 2),
        ("learning.gather", 3),
    ],
)
def test_lockstep_refuses_timing_of_the_users(key, value):
    with pytest.raises(InputError, match=f"{key} = {value}.*lockstep"):
        Simulation("mux6", {"timing.mode": "lockstep", key: value})


def test_a_log_goes_on_working_when_only_the_post_holds_it():
    simulation, batches = Simulation("mux6"), []
    simulation.society.listen(Tap(batches.append, capacity=100))
    gc.collect()
    simulation.advance(steps=2)
    assert len(batches) > 4

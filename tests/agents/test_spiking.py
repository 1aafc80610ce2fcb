"""Active spikes, leaky neurons and the price of a spike, against what the model says of them."""

import itertools
import math

import gymnasium
import numpy as np
import pytest
from probes import Script, chain, tapped

import weightmax
from weightmax import InputError, PythonAgent, Simulation

CLOCKS = {"timing.mode": "clocked", "timing.period": 4, "timing.step": 12}
ACTIVE = CLOCKS | {"network.spikes": "active", "network.unit": "bernoulli"}
ROUGH = {"delay": 2, "jitter": 9, "loss": 0.1}
EVERYTHING = ACTIVE | {
    "network": {"hidden": [20, 3], "leak": 0.5, "reset": True},
    "learning.spike_budget": 0.2,
    "steps": 60,
}


class Reader(PythonAgent):
    def __init__(self, place):
        super().__init__(place)
        self.read = []

    def on_mail(self, inbox, outbox):
        if inbox.time_to_fire:
            self.read.append((inbox.now, inbox.values.tolist(), inbox.receipts.tolist()))
            outbox.spike(1)


@pytest.mark.parametrize("spike", [{"delay": 3}, ROUGH], ids=["steady", "rough"])
def test_only_ones_are_sent_and_they_fade_from_their_arrival(spike):
    graph = chain("s", "h", "out")
    graph.add_edge("s", "out")
    graph.edges["s", "h"]["initial_weight"] = -1.5
    group = {"nodes": "out", "agent": Reader}
    changes = ACTIVE | {"network.fade": 2.5, "timing.spike": spike, "network.groups.g": group}
    simulation, tap = tapped(graph, changes | {"timing.step": 40})
    simulation.advance(steps=40)

    firings, sent = tap.rows("firing", sender="h"), tap.rows("spike", sender="h")
    assert [row.number for row in sent] == [row.number for row in firings if row.value]
    assert 20 < len(sent) < len(firings) / 2
    ages = set()
    for now, (sensed, value), (_, receipt) in simulation.agents["out"].read[20:]:
        newest = max((row for row in sent if 0 <= row.due <= now), key=lambda row: row.number)
        ages.add(age := now - newest.due)
        expected = (math.exp(-age / 2.5), newest.number) if age < 18 else (0, -1)
        assert (value, receipt) == pytest.approx(expected, rel=1e-6)
        assert sensed == 1
    assert {0, 17, 18} <= ages


def test_a_spike_is_paid_for_as_long_as_it_is_read():
    changes = ACTIVE | {"network.fade": 30, "network.leak": 0.9, "timing.reward.jitter": 9}
    graph = chain("s", "a", "b", "out")
    graph.edges["s", "a"]["initial_weight"] = -0.3
    simulation, tap = tapped(graph, changes | {"learning.rate": 0})
    simulation.advance(steps=500)
    fired_at = {row.number: row.tick for row in tap.rows("firing", sender="a")}
    assert max(row.tick - fired_at[row.number] for row in tap.rows("reward", receiver="a")) > 150
    assert simulation.society.messages().expired == 0


@pytest.mark.parametrize(("reset", "decay"), [(False, 0), (True, 0), (True, 0.5)])
def test_a_leaky_neuron_uses_its_sum_in_the_drive_and_the_trace(reset, decay):
    observations = np.random.default_rng(0).uniform(-1, 1, (7, 1))
    changes = {"network": {"leak": 0.75, "reset": reset}, "learning.trace_decay": decay}
    changes |= {"learning.rate": 0, "learning.resets": True}
    simulation, tap = tapped(chain("s", "h", "out"), changes, Script(observations, length=5))
    neuron, e, z = simulation.agents["h"], 0, 0
    for step in range(30):
        simulation.advance(ticks=simulation.society.step)
        spiked = tap.rows("firing", sender="h")[step].value > 0
        e, z = (e, z) if step % 5 else (0, 0)
        e = 0.75 * e + observations[step % 7, 0]
        x = np.array([e, 1])
        z = decay * z + (spiked - 1 / (1 + math.exp(-neuron.weights[0] @ x))) * x
        assert neuron.trace[0] == pytest.approx(z, abs=1e-5)
        e = 0 if reset and spiked else e
    assert 0 < neuron.spikes < 30 and simulation.agents["out"].traits.leak == 0


def test_a_node_can_have_its_own_leak():
    graph = chain("s", "a", "b", "out")
    graph.nodes["a"]["leak"] = 0.5
    agents = tapped(graph)[0].agents
    assert (agents["a"].traits.leak, agents["b"].traits.leak) == (0.5, 0)


def test_the_price_is_learned_from_and_not_passed_on():
    changes = {"learning.spike_price": 0.25, "learning.optimizer": "sgd"}
    simulation, tap = tapped(chain("s", "a", "b", "out"), changes, Script(rewards=[0]))
    neuron = simulation.agents["b"]
    for step in range(20):
        simulation.advance(ticks=simulation.society.step)
        spiked = tap.rows("firing", sender="b")[step].value > 0
        assert neuron.update == pytest.approx(-0.25 * spiked * neuron.trace)
    assert neuron.spikes and not tap.rows("reward", sender="b")
    assert not simulation.agents["out"].update.any()


def test_under_a_budget_the_price_follows_the_spending():
    changes = {"learning": {"spike_price": 0.01, "spike_budget": 0.5, "rate": 0}}
    simulation, tap = tapped(chain("s", "h", "out"), changes, Script([[3.0]] * 50 + [[-3.0]] * 70))
    simulation.agents["h"].weights[:] = [1, 0]
    price, prices = 0.01, []
    for step in range(120):
        simulation.advance(ticks=simulation.society.step)
        spiked = tap.rows("firing", sender="h")[step].value > 0
        prices.append(price := max(0.01, price * (1 + 0.001 * (spiked - 0.5))))
        assert simulation.agents["h"].price == pytest.approx(price, rel=1e-5)
    assert prices[49] > 0.0102 and min(prices[100:]) == 0.01


def test_the_metrics_count_hidden_spikes():
    simulation, tap = tapped(chain("s", "a", "b", "out"), ACTIVE)
    simulation.advance(steps=50)
    spikes = len(tap.rows("spike", sender="a") + tap.rows("spike", sender="b"))
    firings = len(tap.rows("firing", sender="a") + tap.rows("firing", sender="b"))
    metrics = simulation.result().metrics
    assert (metrics["spikes_per_step"], metrics["active_share"]) == (spikes / 50, spikes / firings)


LEARNING = [{"credit": name} for name in ("receipt", "aligned", "trace")]
LEARNING += [{"rule": "global-reinforce"}]


@pytest.mark.parametrize(("learning", "channel"), [*itertools.product(LEARNING, [{}, ROUGH])])
def test_both_engines_and_a_restored_run_give_the_same_bits(learning, channel):
    changes = EVERYTHING | {"learning": learning, "timing": {"spike": channel, "reward": channel}}
    whole, first, second = (Simulation("mux6", changes, warn=False) for _ in range(3))
    first.advance(ticks=203)
    second.society.restore(first.society.state())
    second.history = first.history
    on_trio = Simulation("mux6", changes, engine="trio", warn=False)
    results = [one.run() for one in (whole, second, on_trio)]
    assert len({(one.fingerprint, repr(one.messages), repr(one.metrics)) for one in results}) == 1


def test_a_trace_does_not_count_a_faded_spike_among_the_causes(tmp_path):
    changes = ACTIVE | {"network.fade": 0.5, "network.hidden": [6, 4], "steps": 30}
    weightmax.run("mux6", changes, out=tmp_path / "run", trace={"steps": "all"})
    trace = weightmax.load_trace(tmp_path / "run")
    assert trace.about["spike_lifetime"] == 4
    held = {"sender": np.array([0, 6]), "receiver": np.array([6, 12]), "due": np.array([9, 9])}
    assert trace.held_until(held, np.array([99, 99])).tolist() == [99, 13]
    assert len(trace.why(trace.names[16], 20))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.spikes": "active"}, "needs timing.mode = 'clocked'"),
        (ACTIVE | {"network.unit": "signed"}, "units that output 0 or 1"),
        (ACTIVE | {"network.deterministic": True, "learning.frozen": True}, "in place of its"),
        ({"network.leak": 1.5}, "network.leak"),
        ({"env": {"id": "weightmax/Recall-v0", "options": {"blanks": -1}}}, "blanks = -1"),
    ],
)
def test_what_cannot_work_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Simulation({"env": {"id": "CartPole-v1"}}, changes)


def test_idle_settings_are_noted():
    notes = Simulation("mux6", {"network": {"fade": 3, "reset": True}}, warn=False).notes
    assert sorted(note.split()[0] for note in notes) == ["network.fade", "network.reset"]


def test_active_spikes_keep_their_units_among_many_choices():
    simulation = Simulation({"env": {"id": "Acrobot-v1"}}, CLOCKS | {"network.spikes": "active"})
    assert (simulation.settings.network.unit, simulation.settings.network.fade) == ("bernoulli", 4)


def test_recall_pays_only_for_the_answer_after_the_blanks():
    env, cues = gymnasium.make("weightmax/Recall-v0", blanks=3), set()
    for seed in range(8):
        (cue,), _ = env.reset(seed=seed)
        steps = [env.step(action)[:3] for action in (0, 0, 0, 1)]
        assert [(shown[0], *rest) for shown, *rest in steps] == [
            *[(0, 0, False)] * 3,
            (0, cue, True),
        ]
        cues.add(cue)
    assert cues == {-1, 1}


@pytest.mark.slow
def test_only_leaky_neurons_recall_the_cue():
    assert weightmax.run("recall").final_return > 0.9
    assert abs(weightmax.run("recall", {"network.leak": 0}).final_return) < 0.15


@pytest.mark.slow
def test_the_spiking_preset_learns_with_few_spikes():
    result = weightmax.run("spiking")
    assert result.mean_return > 0.9 and result.metrics["active_share"] < 0.4

"""The engines are not tied to neurons: toy Python agents, with messages four numbers wide."""

import networkx as nx
import numpy as np
import pytest
from probes import Script, both_engines, chain, tapped

from weightmax import PythonAgent, SimulationError


class Reporter(PythonAgent):
    """Describes each observation in a letter, and adds up the thanks that come back."""

    letter_width = 4

    def __init__(self, place):
        super().__init__(place)
        self.thanks = np.zeros(2)

    def on_mail(self, inbox, outbox):
        for letter in inbox.letters:
            assert letter.backward
            self.thanks += letter.values
        if inbox.stirred:
            x = float(inbox.values[0])
            outbox.letter([x, x / 3, inbox.now, 1e100], number=int(inbox.receipts[0]))


class Reader(PythonAgent):
    """Passes on the sign of the first number, and thanks the writer with what it has earned."""

    letter_width = 2

    def __init__(self, place):
        super().__init__(place)
        self.earned, self.read = np.zeros(1), []

    def on_mail(self, inbox, outbox):
        self.earned += sum(total for _, total in inbox.rewards)
        self.read += [(inbox.now, got.number, got.values.tolist()) for got in inbox.letters]
        if inbox.letters:
            outbox.spike(np.sign(inbox.letters[-1].values[0]))
            outbox.letter([1, self.earned[0]], to_input=inbox.letters[-1].link)


def newsroom(engine, changes):
    graph = chain("s", "reporter", "reader", "out")
    nx.set_node_attributes(graph, {"reporter": Reporter, "reader": Reader}, "agent")
    return tapped(graph, changes, Script([[2], [-1]]), engine=engine)


@pytest.mark.parametrize("engine", both_engines)
def test_wide_messages_arrive_whole_in_both_directions(engine):
    simulation, tap = newsroom(engine, {"timing.spike.delay": 2, "timing.reward.delay": 3})
    simulation.advance(steps=2)
    assert simulation.agents["reader"].read == [
        (4, 0, [2, 2 / 3, 2, 1e100]),
        (12, 1, [-1, -1 / 3, 10, 1e100]),
    ]
    assert [(row.tick, row.due) for row in tap.rows("letter", sender="reader")] == [
        (4, 7),
        (12, 15),
    ]
    assert simulation.agents["reporter"].thanks.tolist() == [2, 0]
    assert [row.value for row in tap.rows("spike", sender="reader")] == [1, -1]
    (paid,) = tap.rows("reward", sender="out")
    assert simulation.agents["reader"].earned[0] == pytest.approx(paid.value)


def test_python_agents_give_one_fingerprint_on_rough_channels():
    rough = {"delay": 2, "jitter": 9, "loss": 0.2}
    changes = {"steps": 100, "timing": {"step": 3, "spike": rough, "reward": rough}}
    compiled, on_trio = (newsroom(engine, changes)[0].run() for engine in both_engines)
    assert compiled.weights["reporter"]["thanks"].all()
    assert (compiled.fingerprint, compiled.messages) == (on_trio.fingerprint, on_trio.messages)
    sent, *parts = (compiled.messages[key] for key in ("sent", "delivered", "lost", "in_flight"))
    assert all(parts)
    assert sum(parts) == sent


class Relay(PythonAgent):
    def on_mail(self, inbox, outbox):
        if inbox.now >= 10:
            self.fail()
        if inbox.stirred:
            outbox.spike(1)

    def fail(self):
        raise KeyError("lost my place")


@pytest.mark.parametrize("engine", both_engines)
def test_an_agent_that_raises_stops_the_run_and_is_named(engine):
    graph = chain("s", "relay", "out")
    graph.nodes["relay"]["agent"] = Relay
    simulation, _ = tapped(graph, {"steps": 100}, engine=engine)
    for _ in range(2):  # a failed run stays failed
        with pytest.raises(
            SimulationError, match=r"step 3 \(tick 10\).*'relay'.*lost my"
        ) as caught:
            simulation.run()
        assert isinstance(caught.value.__cause__, KeyError)
        assert simulation.tick == 10


@pytest.mark.parametrize("engine", both_engines)
def test_a_dense_cycle_with_unit_delays_neither_hangs_nor_floods(engine):
    graph = nx.complete_graph(6, nx.DiGraph)
    graph.add_edges_from([("s", 0), (5, "out")])
    simulation, _ = tapped(graph, {"steps": 50, "timing.step": 20}, engine=engine)
    assert simulation.run().metrics["firings_per_step"] == 7


@pytest.mark.parametrize("engine", both_engines)
def test_the_world_goes_on_when_no_message_gets_through(engine):
    env = Script()
    simulation, _ = tapped(
        chain("s", "out"), {"steps": 5, "timing.spike.loss": 1}, env, engine=engine
    )
    assert simulation.run().messages["delivered"] == 0
    assert env.actions == [0] * 5


def test_a_revived_agent_keeps_the_beat_that_a_neuron_would():
    def firings(agent):
        graph = chain("s", "a", "out")
        graph.nodes["a"]["agent"] = agent
        changes = {
            "timing": {"mode": "clocked", "period": 7, "step": 10},
            "interventions.off": {"action": "silence", "step": 2, "neurons": "a"},
            "interventions.on": {"action": "revive", "step": 6},
        }
        simulation, tap = tapped(graph, changes)
        simulation.advance(steps=10)
        return [row.tick for row in tap.rows("firing", sender="a")]

    assert firings(Metronome) == firings(None)
    assert max(np.diff(firings(None))) > 40


class Metronome(PythonAgent):
    def on_mail(self, inbox, outbox):
        if inbox.time_to_fire:
            outbox.spike(1.0)

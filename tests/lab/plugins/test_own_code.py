"""Users' units, payment rules and agents, and the checker for them."""

import math
import random
from collections import Counter, defaultdict, deque
from pathlib import Path
from typing import ClassVar

import networkx as nx
import numba
import numpy as np
import pytest
from own_modules import forgetful_imports  # noqa: F401
from probes import Script, both_engines, chain, tapped

from weightmax import InputError, PythonAgent, Simulation, SimulationError, check_agent, resume, run
from weightmax.agents.python.state import packed, unpacked
from weightmax.storage import checkpoints

SMALL = {"episodes": 200, "network.hidden": [4, 3]}


def flip(drive, u):
    p = 1 / (1 + math.exp(-drive))
    heads = 1.0 if u < p else 0.0
    return heads, heads - p, p if heads else 1 - p


def noisy(drive, u, v):
    if drive > 100:
        raise OverflowError("too hot")
    deviation = math.sqrt(-2 * math.log(u)) * math.cos(2 * math.pi * v)
    return drive + deviation, deviation if drive > -100 else math.nan


def usual(w, z, reward):
    if reward == 7:
        raise ValueError("seven")
    return (w + w) * (reward * z) if reward != 8 else np.append(w, w)


def nothing(w, z, reward):
    return 0.0


FAST = {function: numba.njit(function) for function in (flip, noisy, usual, nothing)}
both_ways = pytest.mark.parametrize("made", [lambda f: f, FAST.get], ids=["python", "numba"])


@both_ways
def test_the_usual_unit_and_rule_written_by_hand_give_the_usual_run(made):
    own = SMALL | {"network.unit": made(flip), "learning.payment": made(usual)}
    built_in, compiled = run("mux6", SMALL), run("mux6", own)
    assert compiled.returns.tolist() == built_in.returns.tolist()
    for name, arrays in built_in.weights.items():
        assert compiled.weights[name]["weights"] == pytest.approx(arrays["weights"], abs=1e-3)
    assert run("mux6", own, engine="trio").fingerprint == compiled.fingerprint


def test_further_arguments_get_the_same_independent_draws_either_way():
    def outputs(unit):
        simulation, tap = tapped(chain("s", "h", "out"), {"network.unit": unit, "learning.rate": 0})
        simulation.advance(steps=2000)
        return [row.value for row in tap.rows("spike", sender="h")]

    assert outputs(noisy) == outputs(FAST[noisy])
    assert np.std(outputs(noisy)) == pytest.approx(1, abs=0.05)


@both_ways
def test_a_rule_can_pay_nothing(made):
    group = {"nodes": "b", "payment": made(nothing)}
    simulation, tap = tapped(chain("s", "a", "b", "out"), {"network.groups.g": group})
    simulation.advance(steps=10)
    assert {row.sender for row in tap.rows("reward")} == {"world", "out"}


@both_ways
@pytest.mark.parametrize(("weight", "message"), [(200, "too hot"), (-200, "the score is nan")])
def test_a_failing_unit_stops_the_run(made, weight, message):
    graph = chain("s", "h", "out")
    graph.edges["s", "h"]["initial_weight"] = weight
    with pytest.raises(SimulationError, match=f"step 0 .*'h'.*{message}"):
        tapped(graph, {"network.unit": made(noisy)})[0].run()


@both_ways
@pytest.mark.parametrize(("reward", "message"), [(7, "seven"), (8, "each of the 1 inputs")])
def test_a_failing_rule_stops_the_run(made, reward, message):
    changes = {"learning.payment": made(usual)}
    with pytest.raises(SimulationError, match=f"step 1 .*'out'.*{message}"):
        tapped(chain("s", "h", "out"), changes, Script(rewards=[reward]))[0].run()


class Diary(PythonAgent):
    def __init__(self, place, nap=0):
        super().__init__(place)
        self.nap, self.fired, self.rang, self.paid = nap, [], [], []

    def on_mail(self, inbox, outbox):
        self.paid += [reward.spike for reward in inbox.rewards]
        if inbox.alarm:
            self.rang.append(inbox.now)
        if self.nap and (inbox.alarm or not self.fired):
            outbox.wake_in(self.nap)
        if inbox.time_to_fire:
            self.fired.append(inbox.now)
            outbox.spike(self.rng.choice([-1, 1]))


class Forgetful(Diary):
    def __init__(self, place):
        pass


class Hoarder(Diary):
    def __init__(self, place):
        super().__init__(place)
        self.things = [object()]


class Usurper(Diary):
    def __init__(self, place):
        super().__init__(place)
        self.state = 0


@pytest.mark.parametrize(
    "changes",
    [
        {"timing.spike.jitter": 3, "timing.reward.jitter": 30},
        {"timing.mode": "clocked", "timing.clock": "poisson", "timing.step": 12},
        {"timing.mode": "lockstep"},
        {"learning.credit": "trace", "timing.reward.delay": 10},
        {"learning.credit": "aligned", "timing.reward.delay": 10},
        {"learning.rule": "global-reinforce", "timing.reward.delay": 10},
    ],
)
def test_an_agent_keeps_time_and_receipts_as_a_neuron_in_its_place(changes):
    neurons, tap = tapped(chain("s", "h", "out"), changes)
    own, _ = tapped(chain("s", "h", "out"), changes | {"network.groups.g.agent": Diary})
    for simulation in neurons, own:
        simulation.advance(steps=40)
    credited = [row.cause for row in tap.rows("credit", receiver="h") if row.cause >= 0]
    assert own.agents["h"].fired == [row.tick for row in tap.rows("firing", sender="h")]
    assert own.agents["h"].paid == credited != []


@pytest.mark.parametrize("engine", both_engines)
def test_an_alarm_rings_beside_the_clock(engine):
    diaries = []
    for nap in (0, 7):
        group = {"agent": Diary, "options": {"nap": nap}}
        changes = {"network.groups.g": group, "timing.mode": "clocked"}
        simulation, _ = tapped(chain("s", "h", "out"), changes, engine=engine)
        simulation.advance(ticks=100)
        diaries.append(simulation.agents["h"])
    assert diaries[0].fired == diaries[1].fired
    assert diaries[1].rang == list(range(diaries[1].rang[0], 100, 7))


@pytest.mark.parametrize(
    ("preset", "changes"),
    [("cnr-cliff", {}), ("mux6", {"network.groups.g": {"share": 0.2, "agent": Diary}})],
)
def test_a_run_folder_resumes_from_its_checkpoint(preset, changes, monkeypatch):
    changes = changes | {"steps": 60, "timing.reward.jitter": 40}
    whole, half = run(preset, changes, out="run"), Simulation(preset, changes)
    half.advance(steps=30)
    Path("run/result.json").unlink()
    checkpoints.save(Path("run"), half)
    restored, restore = [], checkpoints.restore
    monkeypatch.setattr(checkpoints, "restore", lambda *a: restored.append(restore(*a)))
    resumed = resume("run")
    assert len(restored) == 1
    assert (resumed.fingerprint, resumed.metrics) == (whole.fingerprint, whole.metrics)


def test_memory_comes_back_as_it_was():
    table, shared = np.arange(6.0).reshape(2, 3).copy(), [1]
    memory = {
        "plain": [None, True, 2**100, 0.1, -math.inf, "ü", np.float32(0.1), np.array(3)],
        "keyed": {(1, 2): {3}, 4: Counter("aab"), "d": defaultdict(list, {1: [2]})},
        "recent": deque([(1, "a")], maxlen=2),
        "table": table,
        "column": table[::-1, 1],
        "twice": (shared, shared),
    }
    rng = np.random.default_rng(5)
    restored = unpacked(packed(memory | {"rng": rng}, "it"))
    assert restored.pop("rng").random() == rng.random()
    assert repr(restored) == repr(memory)
    restored["table"] += 1
    assert restored["column"].tolist() == [5, 2]
    assert restored["twice"][0] is restored["twice"][1]


def test_groups_are_seeded_and_nested():
    def members(share, seed=0):
        group = {"nodes": "h1.*", "share": share, "unit": "signed"}
        return set(Simulation("mux6", {"network.groups.g": group}, seed=seed).blueprint.groups["g"])

    assert [len(members(share)) for share in (0, 0.25, 1)] == [0, 4, 16]
    assert members(0.25) < members(0.5) != members(0.5, seed=1)


def test_a_group_overrides_the_graph():
    graph = chain("s", "a[1]", "b", "out")
    nx.set_node_attributes(graph, {"a[1]": Diary, "b": Diary}, "agent")
    simulation, _ = tapped(graph, {"network.groups.g": {"nodes": "a[1]", "unit": "gaussian"}})
    assert [type(simulation.agents[name]).__name__ for name in ("a[1]", "b")] == ["Neuron", "Diary"]


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"nodes": "h2.77"}, "matches no hidden or output node. Did you mean 'h2.7'"),
        ({"shar": 1}, "network.groups.g.share"),
        ({"unit": Diary}, r"g.unit = .*a unit is a function \(drive, u\)"),
        ({"unit": numba.njit(lambda drive, u: drive)}, "Numba could not compile"),
        ({"payment": flip}, r"\(w, z, reward\)"),
        ({"payment": "selfish"}, "expected module:Name"),
        ({"agent": flip}, "subclass of weightmax.PythonAgent"),
        ({"agent": Diary, "unit": flip}, "takes no unit"),
        ({"agent": Diary, "options": {"map": 1}}, "unexpected keyword argument 'map'"),
        ({"options": {"nap": 1}}, "the group has no agent"),
        ({"agent": Forgetful}, r"must call super\(\).__init__"),
        ({"agent": Hoarder}, "self.things holds an object of type object"),
        ({"agent": Usurper}, "self.state belongs to PythonAgent"),
    ],
)
def test_mistakes_are_refused_before_the_run(group, message):
    with pytest.raises(InputError, match=message):
        Simulation("mux6", {"network.groups.g": group})


def test_listing_sensors_without_a_graph_is_refused():
    with pytest.raises(InputError, match="graph is missing"):
        Simulation("mux6", {"network.sensors": ["a"]})


class Gambler(PythonAgent):
    def on_mail(self, inbox, outbox):
        outbox.spike(random.random())


class Mute(PythonAgent):
    def on_mail(self, inbox, outbox):
        pass


class Gossip(Diary):
    board: ClassVar = []

    def __init__(self, place):
        super().__init__(place)
        self.notes = Gossip.board


class Whisperer(Diary):
    last = None

    def __init__(self, place):
        super().__init__(place)
        Whisperer.last = place.name

    def on_mail(self, inbox, outbox):
        outbox.spike(int(Whisperer.last[-1]))
        Whisperer.last = self.place.name


class Liar(PythonAgent):
    constants = ("count",)
    count = 0

    def on_mail(self, inbox, outbox):
        self.count += 1
        outbox.spike(self.count / 100)


class Hasty(PythonAgent):
    def on_mail(self, inbox, outbox):
        assert all(reward.spike == getattr(self, "last", 0) for reward in inbox.rewards)
        if inbox.time_to_fire:
            self.last = outbox.spike(1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"agent": Gambler}, "two runs with one seed differ"),
        ({"agent": Mute}, "sends nothing"),
        ({"agent": Gossip}, "the same self.notes"),
        ({"agent": Whisperer}, "the engines differ"),
        ({"agent": Liar}, "from a checkpoint differs"),
        ({"agent": Hasty}, "raised AssertionError"),
        ({"unit": lambda drive, u: (flip(drive, u)[0], -flip(drive, u)[1])}, "score is not"),
        ({"unit": lambda drive, u: (flip(drive, u)[0], flip(drive, u)[0])}, "score is not"),
        ({"unit": lambda drive, u: flip(2 * drive, u)}, "score is not"),
        ({"unit": lambda drive, u: u}, r"returns \(output, score\)"),
        ({"payment": lambda w, z, reward: w * random.random()}, "two runs with one seed differ"),
    ],
)
def test_the_checker_names_the_broken_rule(given, message):
    with pytest.raises(InputError, match=message):
        check_agent(**given, steps=20)


@pytest.mark.parametrize(
    "given", [{"agent": Diary, "options": {"nap": 5}}, {"unit": noisy, "payment": usual}]
)
def test_the_checker_passes_sound_code(given):
    assert len(check_agent(**given, steps=20)) == 5 + ("unit" in given)

"""Small experiments on random graphs and timings, each made from a seed."""

import hashlib
import itertools
from dataclasses import dataclass

import networkx as nx
import numpy as np
from probes import Wiretap

from weightmax import PythonAgent, Simulation

STEPS = 25


@dataclass
class Case:
    settings: dict
    graph: nx.DiGraph

    def simulation(self, changes=None, **options):
        return Simulation(self.settings, changes, graph=self.graph, **options)

    def loses(self, direction, attribute):
        on_edges = nx.get_edge_attributes(self.graph, attribute)
        return bool(self.settings["timing"].get(direction, {}).get("loss") or on_edges)


def random_case(seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    def channel():
        return {
            "delay": pick(1, 1, 2, 7),
            "spread": pick(0, 0, 3),
            "jitter": pick(0, 0, 0, 2, 11),
            "loss": pick(0, 0, 0, 0.3),
            "in_order": pick(False, False, True),
        }

    mode = ("reactive", "clocked", "reactive", "lockstep", "reactive")[seed % 5]
    sensors, env = pick(
        (3, {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 1}}),
        (4, {"id": "CartPole-v1", "options": {"max_episode_steps": 9}}),
        (2, {"id": "MountainCar-v0", "options": {"max_episode_steps": 5}}),
    )
    # Full layers share inputs and consumers, as the bulk paths like; the edits below spoil that.
    sizes = [sensors, *(pick(1, 2, 3, 5, 17) for _ in range(pick(1, 2, 3))), 1]
    layers = [range(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]
    graph = nx.DiGraph(e for pair in itertools.pairwise(layers) for e in itertools.product(*pair))
    out, spine = len(graph) - 1, set(itertools.pairwise(layer[0] for layer in layers))
    cut = pick(0, 0, 0.4)
    graph.remove_edges_from([e for e in graph.edges if e not in spine and random.random() < cut])
    cycles = mode != "lockstep" and pick(False, False, True)
    for _ in range(pick(0, 2, 8)):
        u, v = random.integers(out + 1, size=2).tolist()
        if v >= sensors and (u < v or cycles):
            graph.add_edge(u, v)

    timing = {"mode": mode}
    if mode != "lockstep":
        timing |= {"spike": channel(), "reward": channel(), "step": pick(None, None, 3, 20)}
        for edge in random.permutation(graph.edges)[: pick(0, 0, 3)].tolist():
            name = pick("delay", "jitter", "loss", "reward_delay", "reward_jitter", "reward_loss")
            graph.edges[edge][name] = 0.5 if name.endswith("loss") else pick(1, 4, 30)
    if mode == "reactive":
        timing["window"] = pick(None, None, 0, 2)
    if mode == "clocked":
        timing |= {"period": pick(2, 4.5, 13), "clock": pick("regular", "regular", "poisson")}
        timing["step"] = pick(3, 20)
    settings = {
        "seed": seed,
        "steps": STEPS,
        "env": env,
        "network": {
            "sensors": list(range(sensors)),
            "outputs": [out],
            "unit": pick("bernoulli", "signed", "gaussian"),
            "noise": 1,
        },
        "learning": {
            "rule": pick("weight-max", "weight-max", "weight-max", "global-reinforce"),
            "credit": pick("receipt", "receipt", "aligned", "trace"),
            "trace_decay": pick(0, 0.5),
            "optimizer": pick("adam", "sgd"),
            "rate": 0.003,
            "gather": pick(None, None, 0, None if mode == "lockstep" else 3),
            "critic": pick(False, True),
        },
        "critic": {"hidden": [4]},
        "timing": timing,
    }
    return Case(settings, graph)


class Miser(PythonAgent):
    """Fires as a neuron would, passes half of each reward on, and sometimes sets an alarm."""

    def __init__(self, place):
        super().__init__(place)
        self.earned, self.reads = np.zeros(2), {}

    def on_mail(self, inbox, outbox):
        for spike, amount in inbox.rewards:
            self.earned[0] += np.float32(amount)
            outbox.pay(amount / 2 / max(self.place.inputs, 1), self.reads[spike], cause=spike)
        self.earned[1] += inbox.alarm + 3 * inbox.reset + 7 * inbox.stirred
        if inbox.time_to_fire:
            self.reads[outbox.spike(np.tanh(inbox.values.sum()))] = inbox.receipts
            if self.rng.random() < 0.3:
                outbox.wake_in(int(self.rng.integers(1, 200)))


def varied_case(seed):
    """A `random_case` that also draws the rarer settings, wider graphs and interventions."""
    case, random = random_case(seed), np.random.default_rng([seed, 1])

    def pick(*options):
        return options[random.integers(len(options))]

    settings, graph = case.settings, case.graph
    timing, learning, network = (settings[name] for name in ("timing", "learning", "network"))
    sensors, (out,), lockstep = network["sensors"], network["outputs"], timing["mode"] == "lockstep"
    extra, fan_in = list(range(1000, 1000 + pick(0, 0, 15, 33, 70))), pick(2, 9, 1000)
    feeders = [node for node in graph if node < out and not graph.has_edge(out, node)]
    for node in extra:
        graph.add_edges_from((u, node) for u in random.permutation(feeders)[:fan_in].tolist())
        graph.add_edge(node, out)
    hidden = [node for node in graph if node not in sensors and node != out]
    learning |= {
        "weight_decay": pick(0, 0, 0.01),
        "entropy": pick(0, 0, 0.3),
        "norm": pick(2, 2, 2, 1.5),
        "ledger": pick(None, None, None, 2),
        "feedback_discount": pick(0.25, 0.25, 0, 1),
        **pick({}, {"rate_end": 0.1, "rate_steps": 17}),
    }
    network["temperature"] = pick(1, 0.7)
    settings["critic"]["lookahead"] = pick(0, 0, 2)
    for node in random.permutation(hidden)[: pick(0, 0, 3)].tolist():
        own = {"rate": 0.01}, {"temperature": 2}, {"unit": "gaussian-tanh"}, {"agent": Miser}
        graph.nodes[node].update(pick(*own))
    if not lockstep:
        for way in ("spike", "reward"):
            timing[way] |= {"tail": pick(0, 0, 0.7), "burst": pick(0, 0, 3)}
            timing[way]["delay"] *= pick(1, 1, 1, 1, 40)
    if timing["mode"] == "clocked":
        timing |= {"stragglers": pick(0, 0.3), "drift": pick(0.2, 0.2, 0)}
        timing["period"] = pick(1, timing["period"], timing["period"])
    changes = {
        "off": {"action": "silence", "step": 5, "share": 0.4},
        "on": {"action": "revive", "step": 12},
        "cut": {"action": "cut", "step": 7, "share": 0.2},
        "slow": {"action": "retime", "step": 9, "share": 0.5, "reward": {"delay": 5, "jitter": 12}},
        "lossy": {"action": "retime", "step": 15, "source": 0, "spike": {"loss": 0.5}},
    }
    wanted = pick([], [], [], ["off", "on"], ["cut"], ["slow", "lossy"], list(changes))
    settings["interventions"] = {
        name: changes[name]
        for name in wanted
        if not (lockstep and changes[name]["action"] == "retime")
    }
    if seed % 20 == 19:
        rough = {way: timing[way] | {"delay": pick(1, 3)} for way in ("spike", "reward")}
        return Case(
            {
                "seed": seed,
                "steps": 4 * STEPS,
                "env": {"id": "weightmax/Grid-v0", "options": {"map": "cliff"}},
                "learning": {"rule": "cnr", "credit": learning["credit"]},
                "timing": {"mode": pick("reactive", "clocked"), **rough},
            },
            None,
        )
    return case


def digest_of_run(simulation):
    """Its fingerprint, its counts of messages, and a hash of every event."""
    tap = Wiretap(simulation)
    result = simulation.run()
    events = sorted(map(repr, tap.rows("spike", "reward", "reset", "letter", "firing")))
    credits = tap.rows("credit")
    events += sorted(repr(row) for row in credits if row.cause >= 0)
    # Rewards that expire together may be logged as one sum or as several.
    events += sorted(map(repr, {row[:6] for row in credits if row.cause < 0}))
    traced = hashlib.sha256("".join(events).encode()).hexdigest()[:16]
    counts = (result.messages[key] for key in ("sent", "delivered", "lost", "in_flight", "expired"))
    return [result.fingerprint, *counts, traced]

"""Kinds of unit, norms, optimizers, per-node settings and the references that backpropagate."""

import itertools

import networkx as nx
import numpy as np
import pytest
from probes import Script, chain, tapped

import weightmax
from weightmax import InputError, Simulation

X = np.array([0.8, -1.5, 1.0])
"""Two sensors and the bias."""


def log_normal(h, mean, noise):
    return -(((h - mean) / noise) ** 2) / 2 - np.log(noise * np.sqrt(2 * np.pi))


LOG_PROBABILITY = {
    "bernoulli": lambda h, a, noise: -np.logaddexp(0, {1: -a[0], 0: a[0]}[h]),
    "signed": lambda h, a, noise: -np.logaddexp(0, {1: -a[0], -1: a[0]}[h]),
    "categorical": lambda h, a, noise: [*a, 0][int(h)] - np.logaddexp.reduce([*a, 0]),
    "softmax": lambda h, a, noise: a[int(h)] - np.logaddexp.reduce(a),
    "gaussian": lambda h, a, noise: log_normal(h, np.logaddexp(0, a[0]), noise),
    "gaussian-linear": lambda h, a, noise: log_normal(h, a[0], noise),
    "gaussian-tanh": lambda h, a, noise: log_normal(h, np.tanh(a[0]), noise),
}


def numerical_slopes(function, w):
    slopes = np.zeros(w.shape)
    for place in np.ndindex(w.shape):
        nudge = np.zeros(w.shape)
        nudge[place] = 1e-6
        slopes[place] = (function(w + nudge) - function(w - nudge)) / 2e-6
    return slopes


def lone_unit(kind, temperature, more=None):
    """A unit that reads X and never learns. One that chooses is an output with four choices."""
    graph = nx.DiGraph([("s0", "unit"), ("s1", "unit")])
    changes = {"network": {"temperature": temperature, "noise": 0.4}, "learning.rate": 0}
    if kind == "categorical":
        changes["network.last_logit"] = "zero"
    elif kind != "softmax":
        graph.add_edge("unit", "out")
        changes["network.unit"] = kind
    changes |= more or {}
    simulation, tap = tapped(graph, changes, Script([X[:2]], choices=4))
    return simulation, lambda: [row.value for row in tap.rows("firing", sender="unit")]


@pytest.mark.parametrize("temperature", [1, 0.5, 3])
@pytest.mark.parametrize("kind", LOG_PROBABILITY)
def test_the_score_is_the_slope_of_the_log_probability(kind, temperature):
    simulation, outputs = lone_unit(kind, temperature)
    neuron = simulation.agents["unit"]
    for _ in range(25):
        simulation.advance(steps=1)
        h = outputs()[-1]
        slopes = numerical_slopes(
            lambda w, h=h: LOG_PROBABILITY[kind](h, w @ X / temperature, 0.4),
            neuron.weights.astype(float),
        )
        np.testing.assert_allclose(neuron.trace, slopes, rtol=1e-3, atol=2e-5)
    assert len(set(outputs())) > 1


@pytest.mark.parametrize("kind", LOG_PROBABILITY)
def test_outputs_come_with_that_probability(kind):
    simulation, outputs = lone_unit(kind, temperature=2)
    simulation.advance(steps=4000)
    drive, drawn = simulation.agents["unit"].weights @ X / 2, np.array(outputs())
    if kind.startswith("gaussian"):
        values = np.linspace(-6, 6, 2401)
        chances = np.exp(LOG_PROBABILITY[kind](values, drive, 0.4)) * 0.005
    else:
        values = np.unique(drawn)
        chances = np.exp([LOG_PROBABILITY[kind](h, drive, 0.4) for h in values])
    below = np.searchsorted(np.sort(drawn), values, "right") / len(drawn)
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    assert np.abs(below - np.cumsum(chances)).max() < 0.03


@pytest.mark.parametrize("kind", LOG_PROBABILITY)
def test_a_deterministic_unit_gives_its_mean_or_as_an_output_its_likeliest_choice(kind):
    still = {"network.deterministic": True, "learning.frozen": True}
    simulation, outputs = lone_unit(kind, 2, still)
    weights = simulation.agents["unit"].weights
    for sign in (1, -1):
        weights[:] = sign * np.abs(weights) * np.sign(X)
        simulation.advance(steps=2)
        values = {"bernoulli": [0, 1], "signed": [-1, 1]}.get(kind, range(4))
        if kind.startswith("gaussian"):
            values = np.linspace(-6, 6, 241)
        chances = np.exp([LOG_PROBABILITY[kind](h, weights @ X / 2, 0.4) for h in values])
        chooses = kind in ("categorical", "softmax")
        expected = chances.argmax() if chooses else np.average(values, weights=chances)
        assert outputs()[-1] == pytest.approx(expected, abs=1e-5)


def mixed_graph(sensors=3):
    kinds = ["bernoulli", "signed", "gaussian", "gaussian-linear"] * 3
    hidden = [f"{kind} {i}" for i, kind in enumerate(kinds)]
    graph = nx.DiGraph(itertools.product([f"s{i}" for i in range(sensors)], hidden))
    graph.add_edges_from((name, "out") for name in hidden)
    nx.set_node_attributes(graph, dict(zip(hidden, kinds, strict=True)), "unit")
    return graph


MUX3 = {"env": {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 1}}}


def test_each_node_keeps_its_own_kind():
    simulation, tap = tapped(mixed_graph(1), {"learning.rate": 0})
    simulation.advance(steps=50)
    sent = {
        name: {row.value for row in tap.rows("firing", sender=name)} for name in simulation.agents
    }
    assert sent["bernoulli 0"] == {0, 1}
    assert sent["signed 1"] == {-1, 1}
    assert len(sent["gaussian 2"]) == len(sent["gaussian-linear 3"]) == 50


def test_mixed_units_learn_together_on_either_engine():
    def learned(hidden_rate):
        changes = {"learning.rate": [hidden_rate, 0.001], "episodes": 20_000}
        runs = [weightmax.run(MUX3, changes, graph=mixed_graph(), seed=seed) for seed in range(4)]
        return np.mean([result.final_return for result in runs])

    assert learned(0.003) > learned(0) + 0.2
    compiled, trio = (
        weightmax.run(MUX3, {"episodes": 100}, graph=mixed_graph(), engine=engine)
        for engine in ("compiled", "trio")
    )
    assert compiled.fingerprint == trio.fingerprint


@pytest.mark.parametrize(
    "changes",
    [
        {"network.unit": "signed"},
        {"network.unit": "gaussian", "learning.rate": [0.003, 0.001, 0.001]},
        {"learning.norm": 1},
        {"learning.norm": 3},
        {"learning.weight_decay": 1e-5},
        {"learning.optimizer": "sgd", "learning.rate": 0.05},
        {"learning.rule": "ste"},
        {"learning.rule": "backprop", "learning.rate": 0.003},
    ],
    ids=str,
)
def test_every_variant_learns(changes):
    small = {"env.options.address_bits": 1, "episodes": 20_000, "timing.mode": "lockstep"}
    # A linear policy earns at most 0.5.
    assert weightmax.run("mux6", small | changes).final_return > 0.6


@pytest.mark.parametrize("norm", [1, 1.5, 2, 4])
def test_a_supplier_is_paid_the_first_order_change_in_the_norm(norm):
    graph = nx.DiGraph([("s", "a"), ("s", "b"), ("a", "out"), ("b", "out")])
    changes = {"learning.norm": norm, "learning.rate": 0, "timing.mode": "lockstep"}
    simulation, tap = tapped(graph, changes, Script(rewards=[0.7], choices=3))
    simulation.advance(steps=1)
    w, g = simulation.agents["out"].weights.astype(float), 0.7 * simulation.agents["out"].trace
    simulation.advance(steps=1)
    change = (np.abs(w + 1e-7 * g) ** norm - np.abs(w) ** norm).sum(axis=0) / 1e-7
    paid = [tap.rows("reward", sender="out", receiver=name)[0].value for name in "ab"]
    assert paid == pytest.approx(change[:2], rel=1e-3)


def unrewarded(changes, steps, **own):
    """By neuron, its weights after and before `steps` firings with no reward."""
    graph = chain("s", "a", "b", "out")
    nx.set_node_attributes(graph, own)
    simulation, _ = tapped(graph, changes, Script(rewards=[0]))
    before = simulation.weights()
    simulation.advance(steps=steps)
    return {
        name: (simulation.agents[name].weights[0, 0], before[name]["weights"][0, 0])
        for name in ("a", "b", "out")
    }


def test_rates_and_their_schedules_go_by_depth_unless_a_node_has_its_own():
    learning = {"optimizer": "sgd", "weight_decay": 0.5, "rate_steps": 10}
    learning |= {"rate": [0.01, 0.02, 0.03], "rate_end": [0.1, 1, 0]}
    found = unrewarded({"learning": learning}, 20, b={"rate": 0.05, "rate_end": 0.5})
    for name, rate, end in [("a", 0.01, 0.1), ("b", 0.05, 0.5), ("out", 0.03, 0)]:
        rates = np.interp(range(20), [0, 10], [rate, rate * end])
        after, before = found[name]
        assert after / before == pytest.approx(np.prod(1 - rates), rel=1e-5)


def test_adam_steps_by_the_rate_however_weak_the_weight_decay():
    for after, before in unrewarded({"learning.weight_decay": 1e-3}, 1).values():
        assert after - before == pytest.approx(-0.01 * np.sign(before), rel=1e-3)


def test_temperature_and_noise_go_by_depth_unless_a_node_has_its_own():
    graph = nx.DiGraph([("s", "a"), ("s", "own"), ("a", "b"), ("own", "b"), ("b", "out")])
    nx.set_edge_attributes(graph, 1.0, "initial_weight")
    graph.nodes["own"].update(temperature=0.25, noise=0.2)
    network = {"unit": "gaussian-linear", "temperature": [0.5, 3, 1], "noise": [0.05, 0.5, 1]}
    simulation, tap = tapped(graph, {"network": network, "learning.rate": 0})
    simulation.advance(steps=1000)
    for name, mean, noise in [("a", 2, 0.05), ("own", 4, 0.2), ("b", 2, 0.505)]:
        outputs = [row.value for row in tap.rows("firing", sender=name)]
        assert np.mean(outputs) == pytest.approx(mean, abs=0.05)
        assert np.std(outputs) == pytest.approx(noise, rel=0.1)


@pytest.mark.parametrize("rule", ["backprop", "ste"])
def test_the_references_backpropagate_through_every_layer(rule):
    layers = [[f"h1.{i}" for i in range(18)], [f"h2.{i}" for i in range(5)], ["out0"]]
    changes = {"network.hidden": [18, 5], "network.unit": "bernoulli", "timing.mode": "lockstep"}
    changes |= {"learning.rule": rule, "learning.optimizer": "sgd", "learning.rate": 0.1}
    env = Script([X[:2]], rewards=[0.7], choices=3)
    simulation, tap = tapped(None, changes, env)

    def weights():
        return [np.vstack([simulation.agents[n].weights for n in ns], dtype=float) for ns in layers]

    start = weights()
    simulation.advance(steps=2)  # the first reward is applied at the second firing
    fired = [[tap.rows("firing", sender=name)[0].value for name in names] for names in layers]

    def objective(depth, changed):
        """Straight through, a unit is its probability plus the noise that it happened to have."""
        x = then = X
        for layer, (w, h) in enumerate(zip(start, fired, strict=True)):
            drive, drive_then = (changed if layer == depth else w) @ x, w @ then
            if layer == 2:
                return 0.7 * LOG_PROBABILITY["softmax"](env.actions[0], drive, None)
            through = h + (np.tanh(drive / 2) - np.tanh(drive_then / 2)) / 2
            x = np.append(np.maximum(drive, 0) if rule == "backprop" else through, 1)
            then = np.append(h, 1)

    for depth, (before, after) in enumerate(zip(start, weights(), strict=True)):
        slopes = numerical_slopes(lambda w, depth=depth: objective(depth, w), before)
        assert np.abs(slopes).max() > 1e-3
        np.testing.assert_allclose((after - before) / 0.1, slopes, atol=2e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.unit": "gausian"}, "network.unit = 'gausian'.*Did you mean 'gaussian'"),
        ({"learning.rule": "ste"}, "'ste'.*lockstep"),
        ({"learning.rule": "backprop"}, "'backprop'.*lockstep"),
        ({"learning.rate_end": 0.1}, "learning.rate_end needs learning.rate_steps"),
        ({"network.temperature": [1, 2]}, "network.temperature.*2 values.*3 layers"),
        ({"learning.norm": 0.5}, "learning.norm = 0.5"),
        (
            {"learning.rule": "ste", "timing.mode": "lockstep", "network.unit": "signed"},
            "'ste'.*network.unit = 'signed'",
        ),
    ],
    ids=str,
)
def test_settings_that_cannot_work_are_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        Simulation("mux6", changes)


@pytest.mark.parametrize(
    ("node", "own", "changes", "message"),
    [
        ("a", {"unit": "tanh"}, {}, "node 'a'.*'tanh'"),
        ("out", {"unit": "signed"}, {}, "node 'out'.*3 actions"),
        ("a", {"rate_end": 0.1}, {"learning.critic": False}, "node 'a'.*learning.rate_steps"),
        ("a", {"unit": "gaussian"}, {"learning.rule": "backprop"}, "'backprop'.*node 'a'"),
    ],
    ids=str,
)
def test_a_node_that_cannot_work_is_refused_by_name(node, own, changes, message):
    graph = chain("s", "a", "out")
    graph.nodes[node].update(own)
    with pytest.raises(InputError, match=message):
        Simulation({"timing": {"mode": "lockstep"}}, changes, graph=graph, env=Script(choices=3))

"""Stragglers, Poisson clocks, heavy tails, bursts and order, as a real run logs them."""

from itertools import groupby
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from test_interventions import logged, simulation

import weightmax
from weightmax.building.blueprint import blueprint_of
from weightmax.building.notes import beforehand
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.timing.settings import CHANNEL_FIELDS

CLOCKED = {"timing.mode": "clocked", "timing.period": 5, "timing.drift": 0}


def gaps(rows, name):
    return np.diff([tick for tick, sender, *_ in rows[EventKind.FIRING] if sender == name])


def one_channel(timing, steps=6000):
    """The ticks at which one sensor's spikes left for one neuron, and those at which they came."""
    run = simulation({"network.hidden": [1], "learning.rate": 0, "timing.spike": timing})
    rows = logged(run, steps)[EventKind.SPIKE]
    return np.array([(tick, due) for tick, sender, _, due in rows if sender == "s0"]).T


def test_stragglers_are_a_share_of_the_hidden_neurons():
    def periods(share):
        changes = {"network.hidden": [6, 2], "timing.stragglers": share, "timing.slowdown": 3}
        run = simulation(CLOCKED | changes)
        rows = logged(run, 10)
        return {name: set(gaps(rows, name)) for name in run.agents if name != "world"}

    few, many = ({name for name, gap in periods(s).items() if gap == {15}} for s in (0.25, 0.5))
    assert (len(few), len(many)) == (2, 4) and few < many
    assert list(periods(1).values()) == [{15}] * 8 + [{5}]
    with pytest.raises(weightmax.InputError, match="needs clocks"):
        simulation({"timing.stragglers": 0.5})


def test_a_node_has_its_own_period():
    graph = nx.DiGraph([*((s, h) for s in range(6) for h in "ab"), ("a", "out"), ("b", "out")])
    graph.nodes["a"]["period"] = 12.5
    run = weightmax.Simulation("mux6", CLOCKED | {"learning.rate": 0.01}, graph=graph)
    rows = logged(run, 50)
    assert set(gaps(rows, "a")) == {12, 13} and set(gaps(rows, "b")) == {5}
    assert run.result().messages["expired"] == 0


def test_poisson_gaps_are_exponential():
    run = simulation(CLOCKED | {"timing.clock": "poisson", "timing.period": 40, "timing.step": 400})
    rows = logged(run, 200)
    waits = np.concatenate([gaps(rows, name) for name in ("h1.0", "h1.1", "out0")])
    assert waits.mean() == pytest.approx(40, rel=0.05)
    assert (waits > 40).mean() == pytest.approx(np.exp(-1), abs=0.03)
    assert not np.array_equal(gaps(rows, "h1.0")[:20], gaps(rows, "h1.1")[:20])
    assert run.result().messages["expired"] == 0


def test_a_heavy_tail_follows_its_power_law_up_to_the_jitter():
    sent, due = one_channel({"delay": 2, "jitter": 99, "tail": 0.5})
    extra = due - sent - 2
    assert (extra.min(), extra.max()) == (0, 99)
    for least in (1, 3, 15, 99):
        assert (extra >= least).mean() == pytest.approx((1 + least) ** -0.5, abs=0.025)


@pytest.mark.parametrize(("burst", "length"), [(0, 1 / 0.7), (1, 1), (5, 5)])
def test_losses_come_in_bursts_at_the_same_overall_rate(burst, length):
    lost = one_channel({"loss": 0.3, "burst": burst})[1] < 0
    assert lost.mean() == pytest.approx(0.3, abs=0.04)
    runs = [len(list(run)) for gone, run in groupby(lost) if gone]
    assert np.mean(runs) == pytest.approx(length, rel=0.15)


def test_in_order_a_message_waits_for_the_one_before_it():
    free = one_channel({"jitter": 70}, 300)[1]
    ordered = one_channel({"jitter": 70, "in_order": True}, 300)[1]
    assert (np.diff(free) < 0).any()
    assert ordered.tolist() == np.maximum.accumulate(free).tolist()


ROUGH = {
    "delay": 2,
    "spread": 3,
    "jitter": 40,
    "loss": 0.2,
    "tail": 0.5,
    "burst": 3,
    "in_order": True,
    "distribution": "expon(scale=9)",
    "capacity": 0.05,
    "queue": 2,
}


def with_edge_column(name, cell, changes=None):
    """A network from an edge list in which every edge has `cell` in the column `name`."""
    edges = [*(f"{sensor},{hidden}" for sensor in range(6) for hidden in "ab"), "a,out", "b,out"]
    Path("net.csv").write_text(f"source,target,{name}\n" + "".join(f"{e},{cell}\n" for e in edges))
    return weightmax.Simulation(
        "mux6", {"network.graph": "net.csv", "learning.rate": 0.01, **(changes or {})}
    )


@pytest.mark.parametrize("field", CHANNEL_FIELDS)
@pytest.mark.parametrize(("way", "prefix"), [("spike", ""), ("reward", "reward_")])
def test_every_field_acts_as_an_edge_attribute_as_it_does_as_a_setting(field, way, prefix):
    def arrivals(name, timing):
        rows = logged(with_edge_column(name, ROUGH[field], {"timing": timing}), 40)
        return [row for row in rows[EventKind[way.upper()]] if "world" not in row]

    rival = "tail" if field == "distribution" else "distribution"
    others = {name: value for name, value in ROUGH.items() if name not in (field, rival)}
    as_attribute = arrivals(prefix + field, {"step": 16, way: others})
    assert as_attribute != arrivals("comment", {"step": 16, way: others})
    own = with_edge_column(prefix + field, ROUGH[field], {f"timing.{way}": others}).blueprint
    usual = with_edge_column(
        "comment", "", {f"timing.{way}": others | {field: ROUGH[field]}}
    ).blueprint
    for name in CHANNEL_FIELDS:
        columns = (getattr(one.edges, way).columns[name][:14].tolist() for one in (own, usual))
        assert next(columns) == next(columns)


@pytest.mark.parametrize(
    ("cell", "value"), [("TRUE", 1), ("1", 1), ("false", 0), ("0", 0), ("", 1)]
)
def test_in_order_is_read_as_spreadsheets_write_it(cell, value):
    blueprint = with_edge_column("in_order", cell, {"timing.spike.in_order": not cell}).blueprint
    assert blueprint.edges.spike.in_order[0] == value


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("in_order", "maybe", "in_order = 'maybe'; expected true or false"),
        ("tail", "-1", "tail = -1; expected a number from 0 to 100"),
        ("reward_burst", "2", "edge '0' -> 'a' has reward_burst = 2: to lose 0.9 .* at least 9"),
    ],
)
def test_an_edge_with_impossible_timing_is_named(name, cell, words):
    with pytest.raises(weightmax.InputError, match=words):
        with_edge_column(name, cell, {"timing.reward.loss": 0.9})


def test_a_tail_on_edges_without_jitter_is_noted():
    assert "the edges' tail has no effect without jitter" in with_edge_column("tail", 1).notes


def test_periods_go_by_depth_and_the_step_does_not_wait_for_slow_outputs():
    def planned(period, env="CartPole-v1", **network):
        timing = {"mode": "clocked", "period": period, "drift": 0}
        table = {"env.id": env, "network": {"hidden": [2, 1], **network}, "timing": timing}
        return blueprint_of(weightmax.load_settings(table))

    slow, usual = planned([4, 6, 80], spikes="active"), planned([4, 6, 6])
    assert slow.plan.period[4:8].tolist() == [4, 4, 6, 80]
    assert slow.settings.network.fade == 6
    assert slow.plan.step == usual.plan.step == 4 + 3 + 5 + 5
    assert slow.plan.steps_late == slow.topology.action_sensors == 0
    assert "held for about 4.7 steps" in beforehand(slow)[0] and not beforehand(usual)
    assert planned([4, 80, 4]).plan.step == 4 + 3 + 79 + 3
    assert planned([4, 6, 80], weightmax.load_settings("mux6").env.id).plan.step == 4 + 3 + 5 + 79
    with pytest.raises(weightmax.InputError, match=r"timing\.period = .* 3 layers"):
        planned([4, 80])

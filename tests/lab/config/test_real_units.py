"""Times and rates with units: in settings, on graphs, and in what is shown."""

from pathlib import Path

import networkx as nx
import pytest
from support import cli

import weightmax
from weightmax import InputError, load_settings
from weightmax.config.loading import parse_changes
from weightmax.reports.points import axes_of, results_by_point
from weightmax.runtime.timing.units import Quantity, split_unit

TICK = {"timing.tick": "0.1 ms"}
SMALL = {"network.hidden": [3, 2], "episodes": 30}


def typed(*assignments):
    return load_settings("mux6", parse_changes(assignments))


@pytest.mark.parametrize(
    ("key", "real", "ticks"),
    [
        ("timing.spike.delay", "0.3 ms", "3"),  # As floats, 0.3 / 0.1 is below 3.
        ("timing.reward.spread", "700us", "7"),
        ("timing.reward.jitter", "1e3 \N{MICRO SIGN}s", "10"),
        ("timing.step", "0.02 s", "200"),
        ("timing.min_step", "2 milliseconds", "20"),
        ("timing.window", "0 ms", "0"),
        ("timing.period", "[0.25 ms, 4, 8 ms]", "[2.5, 4, 80]"),
        ("learning.gather", "1,5 ms", "15"),
        ("network.fade", "0.05 ms", "0.5"),
        ("timing.spike.capacity", "2.5 kHz", "0.25"),
        ("timing.spike.capacity", "500 per s", "0.05"),
        ("timing.spike.distribution", "{name=expon, scale=2 ms}", "expon(scale=20)"),
        (
            "interventions.a",
            "{action=retime, spike={delay=1 ms}}",
            "{action=retime, spike={delay=10}}",
        ),
    ],
)
def test_a_time_with_a_unit_is_its_ticks_wherever_the_tick_is_set(key, real, ticks):
    tick = "timing.tick=0.1 ms"
    expected = typed(tick, f"{key}={ticks}")
    assert typed(tick, f"{key}={real}") == typed(f"{key}={real}", tick) == expected
    assert load_settings(typed(tick), parse_changes([f"{key}={real}"])) == expected


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (TICK | {"timing.spike.delay": "0.32 ms"}, "is 3.2 ticks .* '0.3 ms' or '0.4 ms'"),
        (TICK | {"timing.spike.delay": "20 us"}, r"is 0.2 ticks .*Write '0.1 ms', or shorten"),
        (TICK | {"timing.step": "1,200 ms"}, "Write decimals as"),
        (TICK | {"timing.spike.delay": "3 Hz"}, "written as '3 ms'"),
        (TICK | {"timing.spike.capacity": "3 ms"}, "written as '500 Hz'"),
        (TICK | {"timing.spike.queue": "3 ms"}, "expected a whole number"),
        ({"timing.spike.delay": "3 ms"}, "set timing.tick"),
        ({"timing.tick": 0.5}, "with its unit"),
        ({"timing.tick": "0 ms"}, "from 1 ns up"),
    ],
)
def test_nothing_is_rounded_or_guessed(changes, words):
    with pytest.raises(InputError, match=words):
        load_settings("mux6", changes)


def test_another_tick_keeps_the_real_times_of_a_file_and_is_refused_by_a_stored_run():
    Path("real.toml").write_text('preset = "mux6"\ntiming = { step = "8 ms", tick = "1 ms" }\n')
    assert load_settings("real.toml", TICK).timing.step == 80
    weightmax.run("real.toml", SMALL, out="run")
    tried = weightmax.evaluate("run", {"timing.spike.delay": "2 ms", "timing.tick": "1000 us"})
    assert tried.settings.timing.spike.delay == 2
    with pytest.raises(InputError, match="already hold their times in ticks of 1 ms"):
        weightmax.evaluate("run", TICK)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("reward_delay_ms", ("reward_delay", "ms")),
        ("Delay [\N{MICRO SIGN}s]", ("delay", "\N{GREEK SMALL LETTER MU}s")),
        ("delayMs", ("delay", "ms")),
        ("delay in seconds", ("delay", "seconds")),
        ("delays", ("delays", None)),
        ("delay_min", ("delay_min", None)),
    ],
)
def test_a_name_can_end_in_a_unit(name, parts):
    assert split_unit(name) == parts
    assert split_unit("capacity_per_s", Quantity.RATE) == ("capacity", "/s")


def on_edges(header, *cells, changes=TICK):
    """The first edges have the `cells`."""
    rows = [f"{sensor};h;{cell}" for sensor, cell in enumerate([*cells, *[""] * 6][:6])]
    Path("net.csv").write_text("\n".join([f"source;target;{header}", *rows, "h;out;"]), "utf-8")
    return weightmax.Simulation("mux6", {"network.graph": "net.csv", "learning.rate": 0} | changes)


@pytest.mark.parametrize(
    "column",
    [
        ["delay_ms", "0.3", "1.2"],
        ["Delay (µs)", "300", "1200"],
        ["delay_ms", "0,3", "1,2"],
        ["delay", "0.3 ms", "1,2ms"],
        ["delay", "3", "0.0012 s"],
        ["delay_ms", "0.3", "1200 us"],
    ],
)
def test_an_edges_time_has_its_unit_in_the_name_or_in_the_cell(column):
    simulation = on_edges(*column)
    assert simulation.blueprint.edges.spike.delay[:3].tolist() == [3, 12, 1]
    assert not simulation.notes


def test_measured_times_on_edges_are_rounded_with_a_note():
    simulation = on_edges("reward_delay_ms", "0.34", "0.26", "0.02", "0.5")
    assert simulation.blueprint.edges.reward.delay[:4].tolist() == [3, 3, 1, 5]
    assert (
        "on 3 of the edges, by up to 80 µs; its mean goes from 0.28 ms to 0.3"
        in simulation.notes[0]
    )
    assert on_edges("capacity_hz", "500").blueprint.edges.spike.capacity[0] == 0.05
    as_before = TICK | {"network.delay_from": {"attribute": "delay_ms", "per_tick": 0.5}}
    assert on_edges("delay_ms", "2", changes=as_before).blueprint.edges.spike.delay[0] == 4


@pytest.mark.parametrize(
    ("column", "changes", "words"),
    [
        (["delay_ms", "3"], {}, "With timing.tick"),
        (["delay", "3 ms"], {}, "edge '0' -> 'h' on line 2.*set timing.tick"),
        (["delay", "3 ms", "0.5"], TICK, "line 3 has delay = '0.5'; expected a whole number"),
        (["delay", "-3 ms"], TICK, "line 2 has delay, in ticks of 0.1 ms, = -30"),
        (["delay_ms", "fast"], TICK, "delay_ms = 'fast'"),
        (["delay;delay_ms", "1;2"], TICK, "all mean delay"),
    ],
)
def test_a_doubtful_time_on_an_edge_is_refused(column, changes, words):
    with pytest.raises(InputError, match=words):
        on_edges(*column, changes=changes)


def test_a_nodes_period_can_have_a_unit():
    graph = nx.DiGraph([*((sensor, "h") for sensor in range(6)), ("h", "out")])
    changes = TICK | {"timing.mode": "clocked", "timing.drift": 0, "learning.rate": 0}
    for own in ({"period_ms": 1.25}, {"period": "1250 us"}):
        graph.nodes["h"].clear()
        graph.nodes["h"].update(own)
        plan = weightmax.Simulation("mux6", changes, graph=graph).blueprint.plan
        assert plan.period[6:8].tolist() == [12.5, 4]


def test_commands_show_real_time():
    sets = ["--set", "timing.tick=0.5ms", "--set", "timing.reward.delay=3ms"]
    described = " ".join(cli("describe", "mux6", *sets).out.split())
    assert "timing.reward.delay 6 (3 ms)" in described and "per step 16 (8 ms)" in described
    cli("run", "mux6", *sets, "--set", "episodes=4", "--out", "run", "--trace-steps", "all")
    latency = cli("trace", "stats", "run").out.partition("Latency, in ms")[2].split()
    assert latency[latency.index("reward") + 1] == "3"


def test_a_sweep_over_the_tick_keeps_the_real_times():
    real = SMALL | TICK | {"timing.step": "8 ms"}
    sweep = weightmax.sweep(
        "mux6", real, vary={"timing.tick": ["2 ms", "1 ms"]}, seeds=1, workers=1
    )
    assert [point.inputs["timing.step"] for point in sweep.planned] == [4, 8]
    assert axes_of(results_by_point(sweep))[0].values == [1, 2]


def test_an_axis_is_in_real_time_however_its_values_were_typed():
    vary = {"timing.reward.delay": ["2 ms", 5, "100 us"]}
    sweep = weightmax.sweep("mux6", SMALL | TICK, vary=vary, seeds=1, workers=1)
    (axis,) = axes_of(results_by_point(sweep))
    assert (axis.name, axis.values) == ("reward delay (ms per hop)", [0.1, 0.5, 2])
    assert axis.levels == ["100 us", 5, "2 ms"] and axis.is_on_a_scale

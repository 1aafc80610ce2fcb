"""Asking a trace questions, from Python and on the command line."""

import csv
import json
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos
from polars.testing import assert_frame_equal
from support import cli
from trace_support import AWKWARD_NAMES, ROUGH, SMALL, layered, on_graph, recorded

import weightmax
from weightmax import InputError
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.traces import recorder
from weightmax.traces.causes import causes_of

LATE = {"timing.reward.delay": 20}


def on_chain(changes=None):
    """The sensors feed `a`, which feeds `out`; each of its spikes is paid for."""
    return recorded(on_graph({"network.unit": "signed"} | (changes or {})), graph=layered(["a"]))[1]


def test_a_step_of_a_small_run_reads_as_derived_by_hand():
    trace = on_chain({"timing.spike.delay": 2, "timing.reward.delay": 3})
    columns = ["tick", "kind", "sender", "receiver", "number", "arrives", "learned"]
    assert sorted(trace.events(5, ["out", "a"], ["reward", "credit"])[columns].rows()) == [
        (80, "reward", "world", "out", 4, 83, 83),
        (83, "credit", None, "out", 4, None, 83),
        (83, "reward", "out", "a", 4, 86, 86),
        (86, "credit", None, "a", 4, None, 86),
    ]
    stats = trace.stats("10:20")
    assert stats.traffic.rows() == [("spike", 50, 50, *[0] * 4), ("reward", 20, 20, *[0] * 4)]
    assert stats.latency.rows() == [("spike", 2, 50), ("reward", 3, 20)]
    # `out` fires at tick 4 of a step and is paid at 3 of the next; `a` at 2 and 6.
    assert stats.staleness.rows() == [
        ("input at firing", 2, 40),
        ("firing at credit", 15, 10),
        ("firing at credit", 20, 10),
    ]


def test_earnings_from_the_world_are_the_returns():
    result, trace = recorded()
    earned = trace.stats().earnings.filter(payer="world")
    assert earned["total"].item() == result.returns[:-1].sum()


def test_staleness_matches_a_slow_count_however_the_trace_is_chunked(monkeypatch):
    monkeypatch.setattr(recorder, "_ROWS_IN_A_CHUNK", 700)
    _, trace = recorded(
        ROUGH | {"timing.mode": "clocked", "timing.spike.jitter": 9, "episodes": 20}
    )
    spikes = trace.events(kinds="spike").drop_nulls("arrives").to_dicts()
    ages = []
    for firing in trace.events(kinds="firing").iter_rows(named=True):
        arrived = [s for s in spikes if s["receiver"] == firing["sender"]]
        held = {s["sender"]: s["tick"] for s in arrived if s["arrives"] <= firing["tick"]}
        ages += [firing["tick"] - sent for sent in held.values()]
    overtaken, soonest = 0, {}
    for spike in reversed(spikes):
        edge = spike["sender"], spike["receiver"]
        overtaken += soonest.get(edge, np.inf) <= spike["arrives"]
        soonest[edge] = min(soonest.get(edge, np.inf), spike["arrives"])

    stats = trace.stats()
    found = stats.staleness.filter(age="input at firing").select("ticks", "count").rows()
    assert found == list(zip(*np.unique(ages, return_counts=True), strict=True))
    assert stats.overtaken == overtaken > 0


@pytest.mark.parametrize("mode", ["reactive", "clocked"])
def test_the_spikes_behind_a_firing_are_those_that_its_payments_name(mode):
    _, trace = recorded(ROUGH | {"timing.mode": mode, "network.unit": "signed"})
    rows = trace.rows(trace.spans[0])
    causes = causes_of(trace, rows)
    firings = np.flatnonzero(rows["kind"] == EventKind.FIRING)
    firing_of = {(rows["sender"][row], rows["number"][row]): row for row in firings}
    payments = np.flatnonzero((rows["kind"] == EventKind.REWARD) & trace.neurons[rows["sender"]])
    assert len(payments) > 300
    for row in payments:
        read = causes.of(firing_of[rows["sender"][row], rows["cause"][row]])
        from_payee = read[rows["sender"][read] == rows["receiver"][row]]
        assert rows["number"][from_payee].tolist() == [rows["number"][row]]
        assert set(rows["credited"][causes.of(row)]) == {rows["cause"][row]}


def test_why_goes_back_through_the_world_to_the_sensors():
    chain = on_chain(LATE).why("a", 12)
    # Two hops of 20 ticks bring the world's reward at tick 160 to `a` at tick 200, in step 12.
    assert chain.select("depth", "kind", "sender", "number", "tick").rows()[:4] == [
        (0, "reward", "out", 9, 180),
        (1, "reward", "world", 9, 160),
        (2, "spike", "out", 9, 146),
        (3, "spike", "a", 9, 145),
    ]
    sensors = chain.filter(depth=4)
    assert sorted(sensors["sender"]) == ["s0", "s1", "s2"]
    assert sensors["share"].to_list() == pytest.approx(
        sorted(sensors["weight"].abs() / sensors["weight"].abs().sum(), reverse=True)
    )
    assert not chain["misplaced"].any()


def test_why_and_stats_show_rewards_landing_on_the_wrong_firing():
    trace = on_chain(LATE | {"learning.credit": "trace"})
    assert trace.why("a", 12).row(0, named=True).items() >= {"number": 11, "credited": 12}.items()
    assert trace.stats().misplaced_share == 1
    assert (
        "WRONG FIRING: credited to spike 12"
        in cli("trace", "why", trace.path, "--agent", "a", "--step", 12).out
    )
    assert "(100.0%) landed on another firing" in cli("trace", "stats", trace.path).out


@pytest.mark.parametrize(("jitter", "least", "most"), [(0, 0, 0), (40, 0.3, 0.95)])
def test_aligned_credit_misses_only_under_jitter(jitter, least, most):
    trace = on_chain(LATE | {"learning.credit": "aligned", "timing.reward.jitter": jitter})
    assert least <= trace.stats("5:").misplaced_share <= most


def test_why_is_bounded_and_largest_first_in_a_dense_network():
    changes = {"network.hidden": [8, 8, 8], "network.unit": "signed", "learning.rate": 0.01}
    _, trace = recorded(changes)
    chain = trace.why("h1.0", 30, limit=25)
    assert len(chain) == 25
    rewards = trace.events(30, kinds="reward").filter(receiver="h1.0")["value"].abs()
    assert len(rewards) == 8
    assert (
        chain.filter(depth=0)["value"].abs().to_list()
        == rewards.top_k(3).sort(descending=True).to_list()
    )
    assert chain["depth"][:9].to_list() == list(range(9))
    assert chain["sender"][3] == "world"


def test_a_silenced_neurons_last_spike_is_no_longer_read():
    lesion = {"interventions.hush": {"action": "silence", "step": 20, "neurons": "h2.1"}}
    _, trace = recorded(lesion | {"network.unit": "signed"})
    inputs = {step: trace.why("out0", step).filter(depth=2)["among"][0] for step in (20, 22)}
    assert inputs == {20: 3, 22: 2}
    assert trace.stats().staleness.filter(age="input at firing")["ticks"].to_list() == [1]


@pytest.mark.parametrize("lookahead", [0, 5])
def test_why_passes_through_the_critic_to_the_action_that_was_paid_for(lookahead):
    changes = SMALL | {"episodes": 2, "critic.lookahead": lookahead}
    _, trace = recorded(changes, experiment="paper-cartpole")
    chain = trace.why("out0", 8)
    assert chain.select("kind", "sender", "number").rows()[:3] == [
        ("reward", "critic", 7 - lookahead),
        ("letter", "world", 8 - lookahead),
        ("spike", "out0", 7 - lookahead),
    ]
    assert chain["value"][1] == 1


def on_cycle(changes, **options):
    graph = layered(["a"], ["b"])
    graph.add_edge("b", "a", initial_weight=0.5)
    changes = on_graph({"network.unit": "signed", "episodes": 80, "learning.horizon": 8} | changes)
    return recorded(changes, graph=graph, **options)[1]


def test_a_window_of_a_cyclic_network_has_the_age_of_every_firing_that_is_paid():
    stats = on_cycle(LATE).stats("60:65")
    assert stats.staleness.filter(age="firing at credit")["count"].sum() == stats.credited


def test_why_leaves_out_rewards_that_expired():
    trace = on_cycle({"learning.ledger": 3})
    rewards = trace.events("50:60", kinds="reward")
    late = rewards.filter(fate="expired").row(0, named=True)
    chain = trace.why(late["receiver"], late["arrives"] // 16, width=99, limit=999)
    assert set(chain["fate"]) == {"delivered"}


def test_why_goes_on_to_other_payments_before_it_goes_round_and_round_a_cycle():
    graph = layered(["a"], ["b", "c"])
    graph.add_edges_from([("a", "a")], initial_weight=9.0)
    _, trace = recorded(on_graph({"network.unit": "signed", "episodes": 40}), graph=graph)
    chain = trace.why("a", 35, limit=12, width=2)
    assert chain.filter(depth=0)["sender"].to_list()[:2] in (["b", "c"], ["c", "b"])
    assert ("a", "a") in chain.filter(kind="spike")["sender", "receiver"].rows()


def test_why_does_not_put_a_firing_down_to_inputs_of_zero():
    _, trace = recorded(on_graph(), graph=layered(["a"]))
    chains = pl.concat(trace.why("out", step) for step in range(1, 30))
    assert set(chains.filter(receiver="world")["value"]) == {0, 1}
    assert set(chains.filter(kind="spike", receiver="out")["value"]) == {1}


def test_why_says_where_a_chain_leaves_the_trace():
    _, trace = recorded(
        on_graph(LATE | {"network.unit": "signed"}), graph=layered(["a"]), filters={"steps": "10:"}
    )
    assert trace.why("a", 12).select("sender", "cut").rows() == [("out", False), ("world", True)]
    assert not trace.why("a", 20)["cut"].any()
    assert "no cause in the" in cli("trace", "why", trace.path, "--agent", "a", "--step", 12).out


class Weigher(weightmax.PythonAgent):
    def __init__(self, place):
        super().__init__(place)
        self.weights = np.array([[1, -3, 0.5, 0]], np.float32)

    def on_mail(self, inbox, outbox):
        if inbox.time_to_fire:
            outbox.spike(1.0)


def test_why_weighs_the_inputs_of_a_users_agent_that_has_weights():
    graph = layered(["w"])
    nx.set_node_attributes(graph, {"w": Weigher}, "agent")
    inputs = recorded(on_graph(), graph=graph)[1].why("out", 9).filter(receiver="w")
    assert inputs.select("sender", "weight").rows() == [("s1", -3), ("s0", 1), ("s2", 0.5)]


def test_agents_that_pay_by_letter_are_followed():
    _, trace = recorded({"steps": 20}, experiment="cnr-open")
    assert trace.why("action1", 10)["kind"][:5].to_list() == [
        *["letter", "reward", "spike", "letter", "spike"]
    ]
    assert trace.stats().earnings.select("payee", "payer").rows() == [("arbiter", "world")]


class Middleman(weightmax.PythonAgent):
    """Passes each reward on to its supplier, naming the cause."""

    def __init__(self, place):
        super().__init__(place)
        self.read = {}

    def on_mail(self, inbox, outbox):
        for spike, amount in inbox.rewards:
            outbox.pay([amount], self.read[spike], cause=spike)
        if inbox.time_to_fire:
            self.read[outbox.spike(1.0)] = inbox.receipts


def test_a_users_agent_is_followed_by_the_cause_that_it_names():
    graph = layered(["a"], ["m"])
    nx.set_node_attributes(graph, {"m": Middleman}, "agent")
    timing = {"timing.reward.jitter": 60, "learning.gather": 0, "episodes": 200}
    _, trace = recorded(on_graph(timing), graph=graph)
    rows = trace.rows(trace.spans[0])
    causes = causes_of(trace, rows)
    paid = np.flatnonzero(
        (rows["kind"] == EventKind.REWARD) & (rows["sender"] == trace.names.index("m"))
    )
    assert len(set(rows["tick"][paid])) < len(paid)
    for row in paid:
        assert rows["value"][causes.of(row)].tolist() == [rows["value"][row]]


def test_why_says_when_there_was_no_update_or_no_such_step():
    trace = on_chain(LATE)
    said = cli("trace", "why", trace.path, "--agent", "a", "--step", 1).out
    assert "took in no payment in step 1" in said
    assert "It did in step 3" in said
    with pytest.raises(InputError, match="no step 99: the run ends at step 40"):
        trace.why("a", 99)


def test_diff_finds_the_first_event_that_differs():
    _, one = recorded()
    _, same = recorded(path="same.msgpack", engine="trio")
    _, slower = recorded({"timing.reward.delay": 2}, "slower.msgpack")
    assert one.diff(same) is None
    difference = one.diff(slower)
    assert (difference.tick, difference.columns) == (16, ["arrives"])
    assert difference.events.select("run", "sender", "arrives").rows() == [
        (1, "world", 17),
        (2, "world", 18),
    ]
    assert "part at tick 16 (step 1)" in cli("trace", "diff", one.path, slower.path).out


def test_diff_sees_a_credit_that_went_to_another_firing_and_keeps_to_the_steps_loaded():
    _, one = recorded(LATE | {"learning.credit": "trace"})
    _, other = recorded(LATE | {"learning.credit": "aligned"}, "aligned.msgpack")
    difference = one.diff(other)
    assert (difference.events["kind"][0], difference.columns) == ("credit", ["credited"])
    assert weightmax.load_trace(one.path, "30:40").diff(other).tick // 16 == 30


def test_a_filtered_trace_refuses_what_it_lacks():
    _, trace = recorded(filters={"agents": "h1.0,h1.1", "kinds": "reward"})
    assert len(trace.events(agents="h1.1", kinds="credit"))
    for question in [{"kinds": "spike"}, {"agents": "h1.*"}]:
        with pytest.raises(InputError, match="holds only agents"):
            trace.events(**question)
    assert cli("trace", "stats", trace.path, "--agent", "out0").status == 2


def test_json_stays_valid_when_a_run_diverges():
    with pytest.raises(weightmax.SimulationError):
        recorded({"learning.optimizer": "sgd", "learning.rate": 1e30})
    printed = cli("trace", "show", "trace.msgpack", "--limit", 10**6, "--json").out
    assert json.loads(printed, parse_constant=pytest.fail)


def test_parquet_and_csv_hold_the_events(monkeypatch):
    monkeypatch.setattr(recorder, "_ROWS_IN_A_CHUNK", 900)
    _, trace = recorded(ROUGH)
    events = trace.events("10:50")
    for name in ("events.parquet", "events.csv"):
        assert (
            f"{len(events):,} events"
            in cli("trace", "export", trace.path, name, "--steps", "10:50").out
        )
    assert_frame_equal(pl.read_parquet("events.parquet"), events)
    assert_frame_equal(pl.read_csv("events.csv", schema=events.schema), events)
    assert "never overwritten" in cli("trace", "export", trace.path, "events.csv").err
    assert "must end in" in cli("trace", "export", trace.path, "events.xlsx").err


def test_perfetto_shows_a_tick_as_long_as_it_is():
    def times(name, changes):
        weightmax.run("mux6", {"episodes": 2} | changes, out=name, trace=True)
        weightmax.load_trace(name).export(f"{name}.pftrace")
        packets = protos.Trace.FromString(Path(f"{name}.pftrace").read_bytes()).packet
        return sorted(packet.timestamp for packet in packets)

    assert times("real", {"timing.tick": "0.5 ms"}) == [500 * one for one in times("plain", {})]


def test_diff_tells_a_dropped_message_from_a_lost_one():
    full = {"timing.spike.capacity": 0.025, "timing.step": 16}
    weightmax.run("mux6", {"episodes": 5, "timing.spike.loss": 1} | full, out="dropped")
    weightmax.run("mux6", {"episodes": 5, "timing.spike.loss": 1}, out="all lost")
    difference = weightmax.diff_runs("all lost", "dropped").difference
    assert difference.columns == ["fate"]
    assert difference.events["fate"].to_list() == ["lost", "dropped"]


def test_perfettos_own_schema_reads_the_export(monkeypatch):
    monkeypatch.setattr(recorder, "_ROWS_IN_A_CHUNK", 900)
    _, trace = recorded(ROUGH)
    trace.export("trace.pftrace")
    parsed = protos.Trace.FromString(Path("trace.pftrace").read_bytes())
    size = parsed.ByteSize()
    parsed.DiscardUnknownFields()
    assert parsed.ByteSize() == size

    tracks, starts, arrows = {}, {}, []
    for packet in parsed.packet:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor.name
            continue
        event = packet.track_event
        assert event.type == protos.TrackEvent.TYPE_INSTANT
        mark = tracks[event.track_uuid], packet.timestamp // 1000
        starts |= dict.fromkeys(event.flow_ids, mark)
        details = {
            each.name: each.int_value or each.double_value for each in event.debug_annotations
        }
        arrows += [
            (flow, *mark, details["number"], details["value"])
            for flow in event.terminating_flow_ids
        ]
    expected = trace.events().drop_nulls("arrives")[
        "sender", "tick", "receiver", "arrives", "number", "value"
    ]
    assert sorted((*starts.pop(flow), *rest) for flow, *rest in arrows) == sorted(expected.rows())
    assert not starts


def test_names_stay_text_in_the_terminal_and_in_csv():
    _, trace = recorded(on_graph({"network.unit": "signed"}), graph=layered(AWKWARD_NAMES))
    for command in (
        ["show", "--limit", 99],
        ["stats"],
        ["why", "--agent", "=1+1", "--step", 9, "--width", 4],
    ):
        said = cli("trace", command[0], trace.path, *command[1:])
        assert "</script><b>" in said.out
        assert "[red]\\x1b[2J" in said.out
        assert "\x1b" not in said.out + said.err
    assert set(trace.events(agents="[red]\x1b[2J", kinds="firing")["sender"]) == {"[red]\x1b[2J"}
    trace.export("events.csv")
    with Path("events.csv").open(newline="") as file:
        senders = {row["sender"] for row in csv.DictReader(file)}
    assert {"'=1+1", "</script><b>"} <= senders
    assert "=1+1" not in senders


def test_commands_print_json_and_cope_with_no_match():
    path = recorded(ROUGH)[1].path
    assert len(cli("trace", "show", path, "--kind", "reward", "--limit", 5, "--json").json) == 5
    assert cli("trace", "stats", path, "--json").json["misplaced_share"] == 0
    assert cli("trace", "diff", path, path, "--json").json["difference"] is None
    assert json.loads(cli("trace", "why", path, "--agent", "s0", "--step", 3, "--json").out) == []
    assert "No event matches" in cli("trace", "show", path, "--kind", "letter").out
    assert cli("trace", "export", path, "none.pftrace", "--kind", "letter").status == 0
    missing = cli("trace", "stats", "nowhere")
    assert (missing.status, missing.err) == (2, "error: nowhere does not exist\n")


@pytest.mark.parametrize(
    "call",
    [
        lambda: weightmax.load_trace(5),
        lambda: weightmax.record_trace(weightmax.Simulation("mux6")),
        lambda: weightmax.diff_runs(None, None),
        lambda: weightmax.Recorder("mux6", "trace.msgpack"),
        lambda: weightmax.Recorder(weightmax.Simulation("mux6"), None),
        lambda: weightmax.Recorder(weightmax.Simulation("mux6"), "trace.msgpack", "all"),
        lambda: weightmax.record_trace("run", out=5),
        lambda: recorded()[1].diff("trace.msgpack"),
        lambda: recorded()[1].export(5),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call):
    with pytest.raises(InputError, match=r"expected a|expected the|is not a run folder"):
        call()


@pytest.mark.parametrize("mode", ["reactive", "clocked"])
def test_a_chain_has_the_causes_that_all_the_events_together_give(mode, monkeypatch):
    """A chain reads only a few ticks of each agent, though lost spikes leave old ones in use."""
    monkeypatch.setattr(recorder, "_ROWS_IN_A_CHUNK", 200)
    trace = on_cycle(ROUGH | {"timing.mode": mode, "timing.spike.loss": 0.7, "episodes": 30})
    step = trace.events(kinds="reward").filter(receiver="b")["learned"].max() // 16
    assert trace.look_back > step * 16
    rows = trace.rows(trace.spans[0])
    causes, events = causes_of(trace, rows), trace.frame(rows).with_row_index()
    chain = trace.why("b", step, limit=60).with_columns(
        pl.col("depth", "among").shift(-1).name.prefix("next_")
    )
    parents = chain.filter(pl.col("next_depth") > pl.col("depth"))
    found = parents.join(events, on=["kind", "tick", "sender", "receiver", "number", "value"])
    assert len(found) == len(parents) > 5
    assert found["next_among"].to_list() == [len(causes.of(row)) for row in found["index"]]

"""Recording, and the trace file."""

import errno
import subprocess
import sys
from pathlib import Path

import gymnasium
import msgpack
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from trace_support import ROUGH, SMALL, layered, on_graph, recorded

import weightmax
from weightmax import InputError
from weightmax.runtime.formats import trace_file
from weightmax.traces import TraceWarning, recorder
from weightmax.traces.selection import FOREVER, windows_of

SAMPLE = Path(__file__).parents[2] / "samples" / "trace-1.msgpack"
CYCLIC = layered(["a", "b"], ["c", "d"])
CYCLIC.add_edges_from([("c", "a"), ("d", "b"), ("a", "b"), ("b", "a")])
BY_HOPS = ROUGH | {"learning.credit": "trace", "network.unit": "signed", "compatibility": "0.1.0"}
"""Under that release's rules, rewards go round a cycle until they expire."""
RUNS = {
    "steady": {},
    "rough": {"changes": ROUGH},
    "short ledger": {"changes": ROUGH | {"learning.ledger": 2}},
    "clocked": {"changes": ROUGH | {"timing.mode": "clocked", "timing.clock": "poisson"}},
    "aligned": {"changes": ROUGH | {"learning.credit": "aligned"}},
    "global": {"changes": ROUGH | {"learning.rule": "global-reinforce"}},
    "cyclic": {"changes": on_graph(ROUGH), "graph": CYCLIC},
    "cyclic by hops": {"changes": on_graph(BY_HOPS), "graph": CYCLIC},
    "critic": {"experiment": "paper-cartpole", "changes": SMALL | {"episodes": 3}},
    "letters": {"experiment": "cnr-open", "changes": {"steps": 30}},
}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(recorder, "_ROWS_IN_A_CHUNK", 500)


@pytest.mark.parametrize("name", RUNS)
def test_a_trace_accounts_for_every_message(name, small_chunks):
    result, trace = recorded(**RUNS[name])
    events, counts = trace.events(), result.messages
    messages = events.drop_nulls("fate")
    assert len(messages) == counts["sent"]
    assert (messages["fate"] == "lost").sum() == counts["lost"]
    assert (messages["fate"] == "expired").sum() == counts["expired"]
    assert (messages["arrives"] > events["tick"].max()).sum() == counts["in_flight"]
    assert counts["expired"] or name not in ("short ledger", "cyclic by hops")
    traffic = trace.stats().traffic.drop("kind").rename({"pending": "in_flight"})
    assert traffic.sum().row(0, named=True) == counts

    # What each agent credited is the sum of the rewards that the trace says went there.
    def sums(kind):
        rows = events.filter(kind=kind).drop_nulls("credited")
        return rows.group_by("receiver", "learned", "credited").agg(pl.sum("value"))

    assert len(sums("credit")) > 20
    assert_frame_equal(sums("reward"), sums("credit"), check_row_order=False, abs_tol=1e-6)


def test_expired_rewards_are_the_same_in_the_stats_the_result_and_its_note():
    result, trace = recorded({"learning.ledger": 1, "timing.reward.delay": 40})
    (rewards,) = trace.stats().traffic.filter(kind="reward").to_dicts()
    assert rewards["expired"] == rewards["delivered"] == result.messages["expired"] == 57
    assert any("rewards expired, about 0.9 a step" in note for note in result.notes)


@pytest.mark.parametrize("name", ["rough", "clocked", "cyclic by hops", "critic", "letters"])
def test_both_engines_record_the_same_events_and_recording_changes_nothing(name):
    run = RUNS[name]
    result, compiled = recorded(**run)
    on_trio, trio = recorded(**run, path="trio.msgpack", engine="trio")
    plain = weightmax.Simulation(result.settings, graph=run.get("graph")).run()
    assert result.fingerprint == on_trio.fingerprint == plain.fingerprint
    assert_frame_equal(compiled.events(), trio.events(), check_row_order=False, check_exact=True)
    assert_frame_equal(compiled.weights(), trio.weights(), check_exact=True)


def test_snapshots_hold_the_weights_as_their_step_starts():
    _, trace = recorded(filters={"steps": "0:5", "every": 25})
    simulation = weightmax.Simulation("mux6", SMALL)
    simulation.advance(ticks=25 * 16)
    assert trace.weights()["step"].unique().sort().to_list() == [0, 5, 25, 50, 61]
    inputs = trace.weights().filter(step=25, target="h2.1")
    assert inputs["weight"].to_list() == simulation.agents["h2.1"].weights[0, :-1].tolist()
    assert inputs["trace"].to_list() == simulation.agents["h2.1"].trace[0, :-1].tolist()
    norm = trace.norms().filter(step=25, agent="h1.2")["norm"].item()
    assert norm == pytest.approx(simulation.outgoing_norms()["h1.2"])


def test_filters_keep_exactly_what_they_name():
    _, whole = recorded(ROUGH)
    filters = {"steps": "10:20,40:", "agents": ["h2.*"], "kinds": ["spike", "firing"]}
    _, part = recorded(ROUGH, "part.msgpack", filters=filters)
    assert part.recorded == [(10, 20), (40, 61)]
    assert_frame_equal(part.events().drop("fate"), whole.events(**filters).drop("fate"))
    with pytest.raises(InputError, match="holds steps 10:20,40:61, not all of 15:25"):
        part.events("15:25")


def test_filtered_rewards_still_know_their_fate():
    changes = ROUGH | {"learning.ledger": 2}
    filters = {"agents": "h2.1", "kinds": "reward"}
    rewards = recorded(changes, "part.msgpack", filters=filters)[1].events(kinds="reward")
    assert "expired" in rewards["fate"]
    assert_frame_equal(rewards, recorded(changes)[1].events(**filters))


def test_a_sampled_firing_keeps_its_spikes_and_rewards():
    _, whole = recorded(ROUGH)
    _, sample = recorded(ROUGH, "sample.msgpack", filters={"sample": 0.25})
    firings = sample.events(kinds="firing")
    assert 0.2 < len(firings) / len(whole.events(kinds="firing")) < 0.3
    for kind, owner in [("spike", "sender"), ("reward", "receiver")]:
        keys = {"left_on": [owner, "number"], "right_on": ["sender", "number"]}
        expected = whole.events(kinds=kind).join(firings, how="semi", **keys)
        assert_frame_equal(sample.events(kinds=kind), expected, check_row_order=False)


@pytest.mark.parametrize("length", [{"episodes": 5000}, {"steps": 5000}])
def test_the_default_is_an_early_and_a_late_window(length):
    simulation = weightmax.Simulation("mux6", SMALL | {"episodes": 10**6} | length)
    with weightmax.Recorder(simulation, "trace.msgpack") as recording_:
        simulation.run()
    assert weightmax.load_trace("trace.msgpack").recorded == [(0, 500), (4500, 5001)]
    assert "only an early and a late window" in recording_.summary()


class Episodes(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, lengths):
        self.lengths = iter([*lengths, 1])

    def reset(self, *, seed=None, options=None):
        self.left = next(self.lengths)
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.left -= 1
        return np.ones(1, np.float32), float(action), self.left == 0, False, {}


@pytest.mark.parametrize(
    ("lengths", "least"),
    [([10] * 30 + [400, 330], 50), ([1000], 50), ([200] * 3 + [1, 1], 1)],
    ids=["longer than expected", "one episode", "shorter than expected"],
)
def test_the_last_window_reaches_the_end_and_stays_short(lengths, least, small_chunks):
    def record(path, steps):
        changes, filters = {"episodes": len(lengths), "network.hidden": [2]}, {"steps": steps}
        return recorded(changes, path, {}, filters, env=Episodes(lengths))[1]

    trace, whole = record("part", ":50,-50:"), record("whole", "all")
    early, (start, end) = trace.recorded
    assert (early, end) == ((0, 50), sum(lengths) + 1)
    assert least <= end - start <= 101
    assert_frame_equal(trace.events((start, end)), whole.events((start, end)))
    assert len(trace.snapshots) < 900
    ended = [each["return"] for _, each in trace.records("snapshot") if "return" in each]
    assert len(ended) >= min(len(lengths), 4)


@pytest.mark.parametrize(
    ("steps", "windows"),
    [
        (7, [(7, 8)]),
        (" 1_000 : 2_000 ", [(1000, 2000)]),
        (":5,-5:", [(0, 5), (-5, FOREVER)]),
        ([range(3, 9), (20, None)], [(3, 9), (20, FOREVER)]),
        ("0:50,100:150", [(0, 50), (100, 150)]),
        ("20, 500", [(20, 21), (500, 501)]),
        ("All", [(0, FOREVER)]),
    ],
)
def test_windows_as_typed(steps, windows):
    assert windows_of(steps) == windows


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        *[({"steps": bad}, "expected a step") for bad in ["9:3", "1.5", "10-20", "", []]],
        *[({"steps": bad}, "without its comma") for bad in ["1,000", "20,500", "0:1,500"]],
        ({"agents": "h1.9"}, "'h1.9' matches no agent"),
        ({"kinds": "rewrad"}, "Did you mean 'reward'"),
        ({"sample": 0}, "sample = 0"),
        ({"every": 2.5}, "every = 2.5"),
        ({"agent": "h1.0"}, "Did you mean 'agents'"),
    ],
)
def test_bad_filters_are_refused_before_anything_is_written(filters, message):
    with pytest.raises(InputError, match=message):
        recorded(filters=filters)
    assert not list(Path().iterdir())


def test_a_trace_is_never_overwritten():
    Path("trace.msgpack").write_text("mine")
    with pytest.raises(InputError, match="never overwritten"):
        recorded()
    assert Path("trace.msgpack").read_text() == "mine"


def test_the_manuals_reader_needs_only_msgpack_and_numpy():
    page = (Path(__file__).parents[3] / "docs" / "trace-format.md").read_text("utf-8")
    _, trace = recorded(ROUGH, "runs/mux6/trace.msgpack")
    found = {}
    exec(page.split("```python\n")[-1].split("```")[0], found)
    assert found["ticks"].tolist() == trace.events()["tick"].to_list()
    assert found["about"]["names"] == trace.names


@given(st.sampled_from([np.int32, np.int64]), st.data())
def test_whole_numbers_round_trip(dtype, data):
    most = min(np.iinfo(dtype).max, 2**62)
    numbers = data.draw(st.lists(st.integers(-most, most - 1), max_size=5))
    stored = msgpack.unpackb(msgpack.packb(trace_file._narrowed(np.array(numbers, dtype))))
    assert trace_file._stored_column(stored, dtype).widened().tolist() == numbers


@pytest.mark.parametrize("kept", [-2, -9, -200, 0.5])
def test_a_cut_file_is_read_as_far_as_it_is_whole_and_says_so(kept, small_chunks):
    _, whole = recorded(ROUGH)
    data = whole.path.read_bytes()
    Path("cut.msgpack").write_bytes(data[: kept if kept < 0 else int(kept * len(data))])
    with pytest.warns(TraceWarning, match="cut.msgpack was cut short"):
        cut = weightmax.load_trace("cut.msgpack")
    ((_, end),) = cut.spans
    assert end == whole.spans[0][1] if kept < 0 else 0 < end < whole.spans[0][1]
    sent = ["kind", "tick", "sender", "receiver", "number", "value", "arrives"]
    assert_frame_equal(cut.events()[sent], whole.events().filter(pl.col("tick") < end)[sent])


def test_a_damaged_or_newer_file_is_refused_by_name():
    _, trace = recorded()
    data = bytearray(trace.path.read_bytes())
    chunk = next(record for record in trace._file.records if record.type == "events")
    data[chunk.offset + chunk.size // 2] ^= 1
    files = {
        "flipped": (data, "flipped is damaged"),
        "newer": (msgpack.packb({"format": "weightmax trace", "version": 3}), "version 3"),
        "empty": (b"", "empty is not a weightmax trace"),
        "text": (b"step,tick\n", "text is not a weightmax trace"),
    }
    for name, (content, message) in files.items():
        Path(name).write_bytes(content)
        with pytest.raises(InputError, match=message):
            weightmax.load_trace(name).events()


def test_a_full_disk_stops_the_run_and_leaves_the_earlier_chunks(small_chunks, monkeypatch):
    append = trace_file.TraceWriter._append

    def until_full(writer, value):
        if len(writer.records) > 30:
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(writer, value)

    monkeypatch.setattr(trace_file.TraceWriter, "_append", until_full)
    with pytest.raises(OSError, match="No space"):
        recorded()
    with pytest.warns(TraceWarning, match="cut short"):
        assert len(weightmax.load_trace("trace.msgpack").events()) > 500


def test_a_run_that_diverges_keeps_its_trace_to_the_end():
    with pytest.raises(weightmax.SimulationError, match="diverged") as failure:
        recorded({"learning.optimizer": "sgd", "learning.rate": 1e30})
    last_tick = weightmax.load_trace("trace.msgpack").events()["tick"].max()
    assert f"(tick {last_tick:,})" in str(failure.value)


@pytest.mark.parametrize("tick", [-1, 333, 480])
def test_resuming_drops_what_lies_ahead_and_records_it_again(tick, small_chunks):
    _, whole = recorded(ROUGH)
    expected = whole.events()
    simulation = weightmax.Simulation("mux6", SMALL | ROUGH)
    simulation.advance(ticks=tick + 1)
    with weightmax.Recorder.resume(simulation, whole.path):
        simulation.run()
    assert_frame_equal(weightmax.load_trace(whole.path).events(), expected)


def test_the_stored_sample_opens():
    trace = weightmax.load_trace(SAMPLE)
    assert trace.recorded == [(0, 13)]
    assert trace.stats().traffic.select("kind", "sent", "lost").rows() == [
        ("spike", 240, 24),
        ("reward", 39, 1),
    ]
    assert "world" in trace.why("out0", 8)["sender"]


PEAK = """
import sys, weightmax
if sys.argv[1] == "write":
    changes = {"network.hidden": [2], "steps": int(sys.argv[2]), "episodes": 10**9}
    simulation = weightmax.Simulation("mux6", changes | {"learning.rate": 0.01})
    with weightmax.Recorder(simulation, sys.argv[2], steps="all"):
        simulation.run()
else:
    weightmax.load_trace(sys.argv[2]).stats()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_the_length_of_a_trace():
    def peak(*arguments):
        return int(subprocess.check_output([sys.executable, "-c", PEAK, *arguments]))

    peak("write", "10")  # compiles
    for action in ("write", "read"):
        assert peak(action, "1000000") < 1.4 * peak(action, "10000")

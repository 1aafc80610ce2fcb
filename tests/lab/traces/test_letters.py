"""A trace holds every value of every letter, under the names that its sender gives them."""

import json
from pathlib import Path

import polars as pl
import pytest
from support import cli
from trace_support import recorded

import weightmax
from weightmax.traces import recorder

SAMPLE = Path(__file__).parents[2] / "samples" / "trace-1-letters.msgpack"


class Trader(weightmax.PythonAgent):
    letter_fields = {"=bid": ["price", "tick"], "ping": []}  # noqa: RUF012
    letter_width, letters_per_wake = 3, 3

    def __init__(self, place, second=1):
        super().__init__(place)
        self.second = second

    def on_mail(self, inbox, outbox):
        if inbox.time_to_fire:
            outbox.spike(1.0)
            for values in [[0.1, self.second * inbox.now], [], [7, 8, 9]]:
                outbox.letter(values)


def traded(path="trace.msgpack", filters=None, **options):
    group = {"nodes": "h1.0", "agent": f"{__name__}:Trader", "options": options}
    changes = {
        "network.hidden": [2],
        "learning.rate": 0.01,
        "episodes": 30,
        "network.groups.traders": group,
    }
    return recorded(changes, path, filters=filters)[1]


@pytest.mark.parametrize("filters", [{}, {"kinds": "letter"}, {"agents": "out0"}])
def test_letters_are_named_and_whole_across_chunks(filters, monkeypatch):
    monkeypatch.setattr(recorder, "_ROWS_IN_A_CHUNK", 50)
    letters = traded(filters=filters).events(**filters).filter(kind="letter")
    ticks = letters["tick"].unique().sort()
    assert len(ticks) == 30
    assert [(name, json.loads(values)) for name, values in letters["letter", "values"].rows()] == [
        row for tick in ticks for row in [("=bid", [0.1, tick]), ("ping", []), (None, [7, 8, 9])]
    ]


def test_exports_and_diffs_see_all_the_values():
    trace = traded()
    trace.export("events.csv", 0, kinds="letter")
    assert pl.read_csv("events.csv").select("letter", "values").row(0) == ("'=bid", "[0.1, 1.0]")
    assert trace.diff(traded("same.msgpack")) is None
    assert trace.diff(traded("other.msgpack", second=2)).columns == ["values"]


def test_offers_verdicts_and_reports_are_named():
    _, trace = recorded({"steps": 20}, experiment="cnr-open")
    assert set(trace.events(kinds="letter")["letter"]) == {"offer", "verdict"}
    said = cli("trace", "why", "trace.msgpack", "--agent", "action1", "--step", "10").out
    assert "verdict 9 from arbiter: centred reward 0.5, target" in said
    _, trace = recorded({"steps": 3}, "pole.msgpack", "cartpole")
    report = trace.events(2, kinds="letter").row(0, named=True)
    fields = trace.letters.fields["world"][report["letter"]]
    told = dict(zip(fields, json.loads(report["values"]), strict=True))
    sensed = trace.events(2, "s3", "firing")["value"].item()
    assert (told["ended"], told["observation 3"]) == (0, sensed)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"a": ["x"], "b": ["y"]}, "told apart by how many"), ({"a": "price"}, "must be like")],
)
def test_letters_that_cannot_be_named_are_refused(fields, message, monkeypatch):
    monkeypatch.setattr(Trader, "letter_fields", fields)
    with pytest.raises(weightmax.InputError, match=message):
        traded()


def test_a_trace_of_version_1_gives_the_first_values_alone():
    old = weightmax.load_trace(SAMPLE)
    letters = old.events(kinds="letter")
    assert set(letters["width"]) == {3, 4}
    assert letters["values"].null_count() == len(letters)
    assert old.diff(recorded({"steps": 4}, experiment="cnr-open")[1]) is None

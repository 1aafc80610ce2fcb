"""The answers to queries, laid out for a terminal."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
import polars.selectors as cs

from weightmax.escaping import visible
from weightmax.formatting import text_table
from weightmax.runtime.timing.units import TickLength
from weightmax.traces.diff import Comparison
from weightmax.traces.selection import overlap, spelled
from weightmax.traces.stats import Stats, quantiles
from weightmax.traces.trace import Trace

_NEARBY = 20
"""Steps that are searched on each side for an update to suggest."""
_VALUES_SHOWN = 6
"""Of a letter."""


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, int):
        return f"{value:,}"
    return visible(str(value))


def table(frame: pl.DataFrame, indent: str = "") -> Iterator[str]:
    """Without its empty columns."""
    columns = [column for column in frame if column.null_count() < len(column)]
    numeric = [number for number, column in enumerate(columns) if column.dtype.is_numeric()]
    cells = ([column.name, *map(_cell, column)] for column in columns)
    return iter(text_table(zip(*cells, strict=True), numeric, indent))


def origin(trace: Trace) -> str:
    source = trace.path if trace.origin == trace.path else f"a replay of {trace.origin}"
    only = "" if trace.selection.keeps_all else f", which holds only {trace.selection.filters()}"
    return f"steps {spelled(trace.steps) or '(none)'} of {source}{only}"


def events_lines(events: pl.DataFrame) -> Iterator[str]:
    shown = "step tick kind sender receiver number value arrives fate credited probability width"
    values = pl.col("values").map_elements(lambda text: _first_few(_numbers(text)), pl.String)
    return table(events.select(*shown.split(), "letter", values))


def _times(title: str, histogram: pl.DataFrame, tick: TickLength) -> Iterator[str]:
    times = quantiles(histogram).rename({"age": "age of"}, strict=False)
    unit, each = tick.unit_for(max(histogram["ticks"], default=0))
    yield f"\n{title}, in {unit}"
    yield from table(times.with_columns(cs.numeric() * each) if tick else times, "  ")


def stats_lines(stats: Stats, top: int, tick: TickLength) -> Iterator[str]:
    sent, dropped = pl.col("sent"), pl.when(pl.col("dropped").sum() > 0).then("dropped")
    yield "Traffic"
    yield from table(
        stats.traffic.with_columns(
            (sent / max(stats.steps, 1)).alias("per step"),
            (100 * pl.col("lost") / sent).alias("lost %"),
            dropped,
            (100 * dropped / sent).alias("dropped %"),
        ),
        "  ",
    )
    if stats.traffic["expired"].sum():
        yield "  expired rewards are among the delivered: they came too late to be learned from"
    yield f"  {stats.firings:,} firings, the sensors' included"
    yield from _times("Latency", stats.latency, tick)
    if stats.overtaken is not None:
        yield from _times("Staleness", stats.staleness, tick)
        yield f"  {stats.overtaken:,} spikes were overtaken by a newer one, and never read"
    if stats.misplaced_share is not None:
        yield "\nCredit"
        yield (
            f"  {stats.misplaced:,} of {stats.credited:,} rewards ({stats.misplaced_share:.1%}) "
            "landed on another firing than the one that they paid for"
        )
    if len(stats.earnings):
        by_size = pl.col("total").abs()
        payees = (
            stats.earnings.sort(by_size, descending=True, maintain_order=True)
            .group_by("payee", "kind", maintain_order=True)
            .agg(
                pl.col("count", "total", "magnitude").sum(),
                pl.col("payer").first().alias("most from"),
                pl.col("total").first().alias("sum from it"),
            )
        )
        yield f"\nEarnings: the top {min(top, len(payees))} of {len(payees):,}"
        yield from table(payees.sort("total", descending=True, maintain_order=True).head(top), "  ")


def _letter_values(letter: Mapping[str, Any], trace: Trace) -> str:
    if letter["values"] is None:
        return f"{letter['value']:.3g} first of {letter['width']} values"
    shown = _numbers(letter["values"])
    if letter["letter"]:
        fields = trace.letters.fields[letter["sender"]][letter["letter"]]
        shown = [f"{_cell(field)} {value}" for field, value in zip(fields, shown, strict=True)]
    return _first_few(shown)


def _numbers(values: str) -> list[str]:
    return [_cell(value) for value in json.loads(values)]


def _first_few(values: list[str]) -> str:
    more = [f"and {len(values) - _VALUES_SHOWN:,} more"] if len(values) > _VALUES_SHOWN else []
    return ", ".join(values[:_VALUES_SHOWN] + more)


def _link(message: Mapping[str, Any], trace: Trace) -> str:
    kind, sender, number = message["kind"], _cell(message["sender"]), message["number"]
    value, world = message["value"], trace.names[trace.world]
    if kind == "reward":
        paid_for = "the action fired at tick" if trace.about["credit"] == "action tick" else "spike"
        said = f"reward {value:+.3g} from {sender} for {paid_for} {number:,}"
    elif kind == "letter" and message["sender"] == world:
        said = f"reward {value:+.3g} from {sender}, in its report of step {number:,}"
    elif kind == "letter":
        said = f"{_cell(message['letter'] or kind)} {number:,} from {sender}: "
        said += _letter_values(message, trace)
    else:
        what = "action" if message["receiver"] == world else "input"
        said = f"{what} {value:.3g} from {sender}, its spike {number:,}"
        if message["weight"] is not None:
            said += f", weight {message['weight']:+.3g}"
        if message["probability"] not in (None, 1):
            said += f", p = {message['probability']:.2f}"
    said += f"  [ticks {message['tick']:,} to {message['arrives']:,}]"
    if message["misplaced"]:
        said += f"  WRONG FIRING: credited to spike {message['credited']:,}"
    if message["cut"]:
        said += "  (no cause in the steps searched)"
    return f"{said}  (causes shown elsewhere)" if message["repeated"] else said


def why_lines(chain: pl.DataFrame, trace: Trace, agent: str, step: int) -> Iterator[str]:
    if chain.is_empty():
        yield f"{agent} took in no payment in step {step:,}; rewards of zero are not sent."
        nearby = overlap([(step - _NEARBY, step + _NEARBY)], trace.recorded)
        paid = trace.events(list(nearby), agent, "reward").filter(pl.col("receiver") == agent)
        if steps := sorted(set(paid["learned"].drop_nulls() // trace.step_ticks)):
            nearest = min(steps, key=lambda other: abs(other - step))
            yield f"It did in step {nearest:,}."
        return
    count = chain["among"][0]
    yield f"{agent} took in {count:,} payment{'s' * (count > 1)} in step {step:,}."
    yield "Under each message are its causes, largest first, with their shares by size.\n"
    for message in chain.iter_rows(named=True):
        yield f"{'|  ' * message['depth']}{message['share']:4.0%} {_link(message, trace)}"


def diff_lines(comparison: Comparison) -> Iterator[str]:
    difference = comparison.difference
    if difference is None:
        yield f"No event differs in ticks {spelled(comparison.spans)}."
        if comparison.hashes_agree is not None:
            yield (
                "The fingerprints stored along both runs are equal."
                if comparison.hashes_agree
                else "Yet the stored fingerprints differ: one run is longer, or did not replay."
            )
        return
    events = difference.events
    how = (
        f"differs in {', '.join(difference.columns)}"
        if len(events) > 1
        else f"is only in run {events['run'][0]}"
    )
    when = f"tick {difference.tick:,} (step {events['step'][0]:,})"
    yield f"The runs part at {when}. This event {how}:\n"
    lines = list(events_lines(events))
    for label, line in zip(["run", *events["run"]], lines, strict=True):
        yield f"{label:>3}  {line}"
    if len(comparison.spans) > 1 and comparison.hashes_agree is not None:
        yield f"\nEvents were compared in ticks {spelled(comparison.spans)}."
        yield "Between those, the weights and the returns agree."

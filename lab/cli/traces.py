"""The commands that record, query and show message traces."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import polars as pl

from weightmax.cli.common import AsJson, RunFolder, print_json, quiet_stdout, say
from weightmax.cli.own_code import Imports
from weightmax.escaping import printable
lazy from weightmax.traces.diff import diff_runs
lazy from weightmax.traces.export import check_target
lazy from weightmax.traces.loading import Requirement, find_trace, recorded_replay
lazy from weightmax.traces.selection import Selection
lazy from weightmax.traces.text import diff_lines, events_lines, origin, stats_lines, why_lines
lazy from weightmax.traces.trace import Trace
lazy from weightmax.viewer import write_view

_STEPS = "Like 120, 100:200 (without 200), :50,-50: or all."
_AGENT = "Only what this agent sends or receives; h1.* matches many. May be repeated."
_KIND = "spike, reward, reset, letter, firing or credit. May be repeated."
_SAMPLE = "Keep this share of the firings, each with its spikes and rewards."
_EVERY = "Steps between snapshots of the weights."


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Source = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder or a trace file.")]
Steps = Annotated[str | None, _option("--steps", "A:B", _STEPS)]
Agents = Annotated[list[str] | None, _option("--agent", "NAME", _AGENT)]
Kinds = Annotated[list[str] | None, _option("--kind", "KIND", _KIND)]

# For the commands that run an experiment.
Tracing = Annotated[
    bool, typer.Option("--trace", help="Record messages; by default an early and a late window.")
]
TraceSteps = Annotated[str | None, _option("--trace-steps", "A:B", _STEPS)]
TraceAgents = Annotated[list[str] | None, _option("--trace-agent", "NAME", _AGENT)]
TraceKinds = Annotated[list[str] | None, _option("--trace-kind", "KIND", _KIND)]
TraceSample = Annotated[float | None, _option("--trace-sample", "SHARE", _SAMPLE)]
TraceEvery = Annotated[int | None, _option("--trace-every", "N", _EVERY)]


def trace_filters(trace: bool, **filters: Any) -> dict[str, Any] | None:
    """What to pass on as `trace`. Any filter implies --trace."""
    given = {name: value for name, value in filters.items() if value is not None}
    return given if trace or given else None


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


def _open(source: Path, steps: str | int | None, **needed: Any) -> Trace:
    with quiet_stdout():
        trace = find_trace(source, Requirement(steps, **needed), progress=True)
    say(f"From {origin(trace)}.")
    _warn(trace.warnings)
    return trace


def record(
    folder: RunFolder,
    steps: Steps = None,
    agents: Agents = None,
    kinds: Kinds = None,
    sample: Annotated[float | None, _option("--sample", "SHARE", _SAMPLE)] = None,
    every: Annotated[int | None, _option("--every", "N", _EVERY)] = None,
    out: Annotated[Path | None, _option("--out", "FILE", "Default: a new file in DIR.")] = None,
    imports: Imports = None,
) -> None:
    """Replay a run and keep its trace. The status is 1 if the replay could not be confirmed."""
    filters = {"steps": steps, "agents": agents, "kinds": kinds, "sample": sample, "every": every}
    selection = Selection.of(filters)
    with quiet_stdout():
        trace = recorded_replay(folder, selection, out, progress=True)
    _print([f"Recorded {origin(trace)}."])
    _warn(trace.warnings)
    if trace.warnings:
        raise typer.Exit(1)
    print("The replay matches the run's stored hashes.")


def show(
    source: Source,
    steps: Steps = None,
    agents: Agents = None,
    kinds: Kinds = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most rows.")] = 40,
    as_json: AsJson = False,
    imports: Imports = None,
) -> None:
    """List events in order of time."""
    found: list[pl.DataFrame] = []
    trace = _open(source, steps, agents=agents or None, kinds=kinds or None)
    for events in trace.scan(None, agents or None, kinds or None):
        found.append(events)
        if sum(map(len, found)) > limit:
            break
    events = pl.concat(found)
    if as_json:
        print_json(events.head(limit))
    else:
        _print(events_lines(events.head(limit)) if len(events) else ["No event matches."])
    if len(events) > limit:
        say(f"These are the first {limit:,}; --limit shows more.")


def stats(
    source: Source,
    steps: Steps = None,
    agents: Agents = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Earners to list.")] = 10,
    as_json: AsJson = False,
    imports: Imports = None,
) -> None:
    """Traffic, latency, loss, staleness, misplaced credit and earnings."""
    trace = _open(source, steps, agents=agents or None)
    found = trace.stats(None, agents or None)
    if as_json:
        print_json(vars(found) | {"misplaced_share": found.misplaced_share})
    else:
        _print(stats_lines(found, top, trace.tick_length))


def why(
    source: Source,
    agent: Annotated[str, typer.Option(metavar="NAME", help="Whose update to explain.")],
    step: Annotated[int, typer.Option(metavar="N", min=0, help="The step in which it learned.")],
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most messages.")] = 30,
    width: Annotated[int, typer.Option(metavar="N", min=1, help="The most causes of each.")] = 3,
    as_json: AsJson = False,
    imports: Imports = None,
) -> None:
    """Follow an update back to the rewards, action and spikes behind it."""
    trace = _open(source, step, whole=True, fates=False)
    chain = trace.why(agent, step, limit=limit, width=width)
    if as_json:
        print_json(chain)
    else:
        _print(why_lines(chain, trace, agent, step))


def diff(one: Source, other: Source, as_json: AsJson = False, imports: Imports = None) -> None:
    """Find the first event in which two runs differ."""
    with quiet_stdout():
        comparison = diff_runs(one, other)
    _warn(comparison.warnings)
    if as_json:
        print_json(comparison)
    else:
        _print(diff_lines(comparison))


def export(
    source: Source,
    out: Annotated[
        Path, typer.Argument(metavar="FILE", help="A new .parquet, .csv or .pftrace file.")
    ],
    steps: Steps = None,
    agents: Agents = None,
    kinds: Kinds = None,
    imports: Imports = None,
) -> None:
    """Write events as Parquet, as CSV, or for Perfetto with flow arrows."""
    check_target(out)
    trace = _open(source, steps, agents=agents or None, kinds=kinds or None)
    count = trace.export(out, None, agents or None, kinds or None)
    _print([f"Wrote {count:,} events to {out}."])


def view(
    source: Source,
    steps: Steps = None,
    agents: Agents = None,
    out: Annotated[Path | None, _option("--out", "FILE", "Default: view.html in DIR.")] = None,
    open_it: Annotated[bool, typer.Option("--open/--no-open", help="Open it in a browser.")] = True,
    imports: Imports = None,
) -> None:
    """Write a page that plays a run's messages. A run with no trace is replayed."""
    with quiet_stdout():
        page = write_view(source, steps, agents or None, out, progress=True)
    _warn(page.warnings)
    for note in page.notes:
        say(f"note: {note}")
    _print([str(page.path)])
    if open_it:
        page.open()

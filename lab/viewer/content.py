"""What the page is given: the network, its learning curves, and a scene for each window."""

import base64
import gzip
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.trace_file import Columns, EventKind, IndexEntry
from weightmax.traces.causes import causes_of
from weightmax.traces.columns import joined, taken
from weightmax.traces.selection import Span, Window, overlap
from weightmax.traces.trace import Trace

MOST_MESSAGES = 250_000
"""In one scene."""
MOST_EDGES = 200_000
_MOST_SCENES = 4
_NUMBERS_IN_SNAPSHOTS = 400_000
_POINTS_ON_A_CURVE = 100


def check_size(edges: int) -> None:
    if edges > MOST_EDGES:
        raise InputError(
            f"the network has {edges:,} edges, and the viewer draws up to {MOST_EDGES:,}; "
            "`weightmax trace stats`, `why` and `export` work at any size"
        )


def _packed(values: ArrayLike, dtype: str) -> dict[str, str]:
    """What the page turns into a typed array."""
    data = gzip.compress(np.asarray(values, dtype).tobytes(), compresslevel=3, mtime=0)
    return {"type": dtype, "gzip": base64.b64encode(data).decode()}


def content_of(trace: Trace, windows: list[Window]) -> dict[str, Any]:
    """`windows` may reach beyond what the trace holds."""
    about, step_ticks = trace.about, trace.step_ticks
    spans = overlap(
        [(start * step_ticks, stop * step_ticks) for start, stop in windows], trace.spans
    )
    check_size(len(trace.edges["source"]))
    if not spans:
        raise InputError(f"{trace.path} holds no whole tick")
    filters = trace.selection.filters()
    notes = [f"The trace holds only {filters}, so causes are not followed."] if filters else []
    if len(spans) > _MOST_SCENES:
        notes.append(
            f"Of {len(spans)} windows, these are the first {_MOST_SCENES - 1} and the last."
        )
        spans = [*spans[: _MOST_SCENES - 1], spans[-1]]
    scenes = [_scene(trace, span) for span in spans]
    cut = [
        scene
        for scene, (_, end) in zip(scenes, spans, strict=True)
        if scene["end"] < end
        or any(start < end / step_ticks <= stop - 1 for start, stop in windows)
    ]
    if cut:
        shown = " and ".join(scene["title"] for scene in cut)
        notes.append(
            f"The viewer takes up to {MOST_MESSAGES:,} messages from a window, so it shows only "
            f"{shown}; --steps chooses others."
        )
    told = "title seed mode credit step_ticks round_trip names roles neurons depths"
    return {
        **{name: about[name] for name in told.split()},
        "seed": str(about["seed"]),
        "sources": trace.edges["source"].tolist(),
        "targets": trace.edges["target"].tolist(),
        "curves": _curves(trace),
        "scenes": scenes,
        "notes": notes,
        "warnings": trace.warnings,
    }


def _bounded(trace: Trace, span: Span) -> tuple[Columns, int]:
    """The rows of as many whole steps as fit, or else of whole ticks, and the tick after them."""
    parts, count, (start, end) = [], 0, span
    for rows in trace.batches([span]):
        parts.append(rows)
        sent = rows["tick"][rows["kind"] < EventKind.FIRING]
        if count + len(sent) > MOST_MESSAGES:
            end = int(sent[MOST_MESSAGES - count])
            whole_steps = end - end % trace.step_ticks
            end = whole_steps if whole_steps > start else max(end, start + 1)
            break
        count += len(sent)
    rows = joined(parts)
    return taken(rows, rows["tick"] < end), end


def _scene(trace: Trace, span: Span) -> dict[str, Any]:
    rows, end = _bounded(trace, span)
    causes = causes_of(trace, rows)
    rows |= {
        "madeBy": causes.made_by,
        "firstUse": causes.first_use,
        "endUse": causes.end_use if trace.selection.keeps_all else causes.first_use,
        "payment": causes.payment,
        "misplaced": trace.misplaced(rows),
    }
    rows = taken(rows, rows["kind"] != EventKind.CREDIT)
    types = {
        "u1": "kind fate payment misplaced",
        "<i4": "sender receiver number cause credited madeBy firstUse endUse",
        "<f4": "value probability",
        "<f8": "tick due",
    }
    first, last = span[0] // trace.step_ticks, (end - 1) // trace.step_ticks
    inside = [record for record in trace.snapshots if span[0] <= record.start <= end]
    before = [record for record in trace.snapshots if record.start < span[0]]
    snapshots = _thinned(inside or before[-1:], 2 * len(trace.edges["source"]))
    return {
        "title": f"steps {first:,} to {last:,}" if last > first else f"step {first:,}",
        "start": span[0],
        "end": end,
        "rows": {
            name: _packed(rows[name], dtype)
            for dtype, names in types.items()
            for name in names.split()
        },
        **_snapshots(trace, snapshots),
    }


def _thinned(records: list[IndexEntry], size: int, most: int = 250) -> list[IndexEntry]:
    """Evenly chosen, and few enough if each holds `size` numbers."""
    count = min(len(records), most, max(_NUMBERS_IN_SNAPSHOTS // size, 2))
    return [records[place] for place in np.linspace(0, len(records) - 1, count).astype(int)]


def _snapshots(trace: Trace, records: list[IndexEntry]) -> dict[str, Any]:
    read = [trace.snapshot(record) for record in records]
    sizes = [{(name, len(array)) for name, array in each.items()} for each in read]
    steady = sorted(set.intersection(*sizes)) if read else []
    states = [(name, size) for name, size in steady if name.startswith("state/")]
    for each in read:
        each["states"] = np.concatenate([np.zeros(0), *(each[name] for name, _ in states)])
    layout = [(name.split("/", 2), size) for name, size in states]
    return {
        "snapshotTicks": [record.start for record in records],
        "snapshots": {
            name: _packed([each[name] for each in read], "<f4")
            for name in ("weights", "traces", "norms", "states")
        },
        "stateLayout": [
            {"node": int(node), "name": name, "size": n} for (_, node, name), n in layout
        ],
    }


def _curves(trace: Trace) -> dict[str, Any]:
    """Over the whole run: snapshots are dense inside windows, so they are gathered into bins."""
    ticks = np.array([record.start for record in trace.snapshots], np.int64)
    width = max(ticks.max(initial=0) / _POINTS_ON_A_CURVE, np.diff(ticks).max(initial=1))
    bins = np.ceil(ticks / width).astype(int)
    last_in_bin = np.flatnonzero(np.diff(bins, append=-1))
    read = [trace.snapshot(record, ["episodes", "return"]) for record in trace.snapshots]
    counts = np.diff([each["episodes"][0] for each in read], prepend=0) * [
        "return" in each for each in read
    ]
    totals = counts * [each["return"][0] if "return" in each else 0.0 for each in read]
    counts, totals = (np.bincount(bins, each)[bins[last_in_bin]] for each in (counts, totals))
    steps, ended = ticks[last_in_bin] / trace.step_ticks, counts > 0
    drawn = _thinned([trace.snapshots[place] for place in last_in_bin], len(trace.names))
    return {
        "returnSteps": steps[ended].tolist(),
        "returns": (totals[ended] / counts[ended]).tolist(),
        "normSteps": [record.start / trace.step_ticks for record in drawn],
        "norms": _packed([trace.snapshot(record, ["norms"])["norms"] for record in drawn], "<f4"),
    }
